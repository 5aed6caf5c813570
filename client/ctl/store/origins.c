#include "client/ctl/store/origins.h"

#include <stdlib.h>

struct stretch {
    uint64_t first_row, first_line, lines_per_row;
};

static uint64_t line_in(const struct stretch *stretch, uint64_t row) {
    return stretch->first_line + (row - stretch->first_row) * stretch->lines_per_row;
}

static bool extend(struct stretch *last, uint64_t row, uint64_t line) {
    if (row == last->first_row + 1) last->lines_per_row = line - last->first_line;
    return line_in(last, row) == line;
}

bool origins_add(struct origins *origins, uint64_t line) {
    const uint64_t row = origins->row_count;
    if (row == 0 || !extend(&origins->stretches[origins->stretch_count - 1], row, line)) {
        if (origins->stretch_count == origins->capacity) {
            const size_t capacity = 2 * origins->capacity + 16;
            struct stretch *grown = reallocarray(origins->stretches, capacity, sizeof *grown);
            if (!grown) return false;
            origins->stretches = grown;
            origins->capacity = capacity;
        }
        origins->stretches[origins->stretch_count++] = (struct stretch){.first_row = row, .first_line = line};
    }
    origins->row_count++;
    return true;
}

uint64_t origins_line(const struct origins *origins, uint64_t row) {
    size_t at = origins->stretch_count - 1;
    while (origins->stretches[at].first_row > row) at--;
    return line_in(&origins->stretches[at], row);
}

void origins_free(struct origins *origins) { free(origins->stretches); }
