/* Hashes a frame's inputs, for jostle_output.input_hash. The hash is a sum over the records, so their order
 * is irrelevant.
 *
 * Threads: its tasks may run at once. */
#pragma once
#include <stdatomic.h>

#include "daemon/engine/frame_input.h"
#include "shm/validate/ranges.h"
#include "shm/validate/settings.h"

struct input_hash {
    const struct frame *frame;
    uint64_t profile_hashes[MAX_PROFILES];
    /* An order means one of its own member's goals, so it is hashed together with those. */
    struct member_goals {
        uint32_t agent_end;
        uint64_t hash;
    } members[MAX_MEMBERS];
    _Atomic uint64_t sum;
};

/* Borrows a frame whose counts have been checked. Returns the task count, which is at least 1. */
uint32_t input_hash_begin(struct input_hash *hash, const struct frame_input *input,
                          const struct world_settings *settings);
void input_hash_run_task(struct input_hash *hash, uint32_t task);

/* Never returns 0. */
uint64_t input_hash_result(const struct input_hash *hash);
