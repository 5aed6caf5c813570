/* Turns a solved frame into the next one, for jostle_continue_frame. The cost follows the agents that
 * changed, which the solver has flagged. */
#pragma once
#include "jostle.h"
#include "shm/ring/frame_arrays.h"

/* Returns the first index in [from, count) whose changes have one of the flags, or else `count`. */
uint32_t next_change(const uint8_t *changes, uint8_t flags, uint32_t from, uint32_t count);

/* Gives an empty frame the dt and the lasting records of `last`. They are copied unless `arrays`, which are
 * the frame's, are the same arrays. */
void continuation_keep_state(jostle_frame *frame, const struct frame *arrays, const struct frame *last);

void continuation_apply_results(const jostle_frame *frame, const struct frame *last);
