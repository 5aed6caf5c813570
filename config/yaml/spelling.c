#include "config/yaml/spelling.h"

#include <stdbool.h>
#include <string.h>

enum { MAX_LETTERS = 40, MIN_PART_LETTERS = 4 };

struct letters {
    size_t count;
    char text[MAX_LETTERS + 1];
};

/* Without case or separators, ringSlots and ring-slots are the same as ring_slots. */
static struct letters letters_of(const char *word) {
    struct letters letters = {0};
    for (; *word && letters.count < MAX_LETTERS; word++) {
        if (strchr("_- ", *word)) continue;
        letters.text[letters.count++] = (char)(*word >= 'A' && *word <= 'Z' ? *word - 'A' + 'a' : *word);
    }
    return letters;
}

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* How many letters must be added, dropped, changed or swapped with their neighbour. */
static size_t edit_distance(const struct letters *a, const struct letters *b) {
    size_t cost[MAX_LETTERS + 1][MAX_LETTERS + 1] = {{0}};
    for (size_t j = 0; j <= b->count; j++) cost[0][j] = j;
    for (size_t i = 1; i <= a->count; i++) {
        cost[i][0] = i;
        for (size_t j = 1; j <= b->count; j++) {
            const size_t change = cost[i - 1][j - 1] + (a->text[i - 1] != b->text[j - 1]);
            cost[i][j] = smaller(change, smaller(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a->text[i - 1] == b->text[j - 2] && a->text[i - 2] == b->text[j - 1])
                cost[i][j] = smaller(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a->count][b->count];
}

static bool is_part_of(const struct letters *part, const struct letters *whole) {
    return part->count >= MIN_PART_LETTERS && strstr(whole->text, part->text);
}

void suggestion_offer(struct suggestion *suggestion, const char *word) {
    const struct letters typed = letters_of(suggestion->typed), right = letters_of(word);
    const size_t distance = edit_distance(&typed, &right);
    const bool close =
        distance <= right.count / 3 || is_part_of(&typed, &right) || is_part_of(&right, &typed);
    if (!close || (suggestion->best && suggestion->distance <= distance)) return;
    suggestion->best = word;
    suggestion->distance = distance;
}
