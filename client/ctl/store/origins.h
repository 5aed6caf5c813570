/* Remembers the line of every row, for when the store finds fault with one long after it was read.
 * Evenly spaced rows share a record, so memory grows only with stray blank lines. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zero: no rows yet. */
struct origins {
    struct stretch *stretches;
    size_t stretch_count, capacity;
    uint64_t row_count;
};

/* Adds the next row. False if out of memory. */
bool origins_add(struct origins *origins, uint64_t line);

/* The row is one that was added, counted from 0. */
uint64_t origins_line(const struct origins *origins, uint64_t row);

void origins_free(struct origins *origins);
