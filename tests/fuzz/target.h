/* What a fuzz target provides, and what it may use. A failed cmocka assertion is a finding like a crash. */
#pragma once
#include <stdbool.h>

#include "tests/support/test.h"

struct input {
    const unsigned char *bytes;
    size_t size_bytes;
};

/* ---- Each target has these two */

/* Whether the product accepted the input all the way. */
bool target_run(struct input input);
void target_make_seeds(void);

/* ---- For them */

/* Takes so many bytes from the front, or as many as there are. */
struct input input_split(struct input *input, size_t size_bytes);

/* What the input lacks becomes zero. */
void input_take(struct input *input, void *record, size_t record_bytes);

void seed_add(const void *bytes, size_t size_bytes);

/* Saves what was added. It must be accepted, so a seed that has gone stale cannot leave the fuzzer at the
 * first check. */
void seed_save(void);
