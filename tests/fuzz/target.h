/* The interface between a fuzz target and the shared harness. A failed cmocka assertion counts as a crash. */
#pragma once
#include <stdbool.h>

#include "tests/support/test.h"

struct input {
    const unsigned char *bytes;
    size_t size_bytes;
};

/* ---- Each target defines these */

/* Returns whether the product accepted the whole input. */
bool target_run(struct input input);
void target_make_seeds(void);

/* ---- The harness provides these */

/* Removes up to size_bytes from the front of the input, and returns them. */
struct input input_split(struct input *input, size_t size_bytes);

/* Removes one record from the front of the input. Missing bytes are zero. */
void input_take(struct input *input, void *record, size_t record_bytes);

void seed_add(const void *bytes, size_t size_bytes);

/* Saves the added bytes as one seed. The target must accept the seed, so that an outdated seed cannot leave
 * the fuzzer stuck at the first check. */
void seed_save(void);
