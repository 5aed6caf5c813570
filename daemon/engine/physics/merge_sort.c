#include "daemon/engine/physics/merge_sort.h"

#include <stdbool.h>
#include <string.h>

enum { SHORT_RUN = 8 };

static uint32_t lesser(uint32_t a, uint32_t b) { return a < b ? a : b; }

/* How many of the first `taken` of two merged runs come from the left one. */
static uint32_t taken_from_left(const struct ranked *left, uint32_t left_count, const struct ranked *right,
                                uint32_t right_count, uint32_t taken) {
    uint32_t low = taken > right_count ? taken - right_count : 0, high = lesser(taken, left_count);
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        if (left[middle].id < right[taken - middle - 1].id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void merge_piece(const struct ranked *from, struct ranked *to, uint32_t count, uint32_t width, uint32_t first,
                 uint32_t end) {
    const uint32_t start = first - first % (2 * width);
    const uint32_t middle = lesser(start + width, count), stop = lesser(middle + width, count);
    uint32_t left =
        start + taken_from_left(from + start, middle - start, from + middle, stop - middle, first - start);
    uint32_t right = middle + first - left, next = first;
    for (; next < end && left < middle && right < stop; next++) {
        const bool from_left = from[left].id < from[right].id;
        to[next] = from[from_left ? left : right];
        left += from_left;
        right += !from_left;
    }
    memcpy(to + next, from + (left < middle ? left : right), (end - next) * sizeof *to);
}

static void insertion_sort(struct ranked *records, uint32_t count) {
    for (uint32_t i = 1; i < count; i++) {
        const struct ranked record = records[i];
        uint32_t place = i;
        for (; place > 0 && records[place - 1].id > record.id; place--) records[place] = records[place - 1];
        records[place] = record;
    }
}

void merge_sort(struct ranked *records, struct ranked *spare, uint32_t count) {
    for (uint32_t first = 0; first < count; first += SHORT_RUN)
        insertion_sort(records + first, lesser(SHORT_RUN, count - first));
    struct ranked *from = records, *to = spare;
    for (uint32_t width = SHORT_RUN; width < count; width *= 2) {
        for (uint32_t first = 0; first < count; first += 2 * width)
            merge_piece(from, to, count, width, first, lesser(first + 2 * width, count));
        struct ranked *merged = to;
        to = from;
        from = merged;
    }
    if (from != records) memcpy(records, from, count * sizeof *records);
}
