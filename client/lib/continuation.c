#include "client/lib/continuation.h"

#include <string.h>

uint32_t next_change(const uint8_t *changes, uint8_t flags, uint32_t from, uint32_t count) {
    const uint64_t wanted = flags * UINT64_C(0x0101010101010101);
    for (; from < count && count - from >= sizeof wanted; from += sizeof wanted) {
        uint64_t found;
        memcpy(&found, changes + from, sizeof found);
        /* Every supported machine is little-endian. */
        if (found & wanted) return from + (uint32_t)__builtin_ctzll(found & wanted) / 8;
    }
    while (from < count && !(changes[from] & flags)) from++;
    return from < count ? from : count;
}

void continuation_keep_state(jostle_frame *frame, const struct frame *arrays, const struct frame *last) {
    frame->dt = last->dt;
    frame->flags = last->flags;
#define KEEP_COUNT(id, name, record, access, ...) \
    IF_IN_PLACE_##access(if (array_is_state(ARRAY_##id)) frame->record##_count = last->counts.name;)
    COUNTED_ARRAYS(KEEP_COUNT)
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
        const struct array_info *info = array_info(array);
        /* The orders are kept even in a frame without goals. */
        if (array_is_state(array) && arrays->arrays[array] != last->arrays[array])
            memcpy(arrays->arrays[array], last->arrays[array],
                   (size_t)last->counts.of[info->counted_by] * info->record_bytes);
    }
}

static void apply_result(const jostle_frame *frame, const struct frame *last, uint32_t index) {
    if (last->changes[index] & CHANGE_MOVED) jostle_apply(&frame->agents[index], &last->results[index], 1);
    memset(frame->handoffs[index].impulse, 0, sizeof frame->handoffs[index].impulse);
    if (last->counts.goals > 0) frame->orders[index] = last->next_orders[index];
}

/* Scattered agents would each wait for memory in turn, so a run of them is listed and prefetched first. */
void continuation_apply_results(const jostle_frame *frame, const struct frame *last) {
    enum { RUN = 32 };
    const uint32_t count = last->counts.agents;
    for (uint32_t next = next_change(last->changes, CHANGE_FLAGS, 0, count); next < count;) {
        uint32_t indices[RUN], listed = 0;
        for (; listed < RUN && next < count;
             next = next_change(last->changes, CHANGE_FLAGS, next + 1, count)) {
            __builtin_prefetch(&last->results[next]);
            __builtin_prefetch(&frame->agents[next], 1);
            __builtin_prefetch(&frame->handoffs[next], 1);
            indices[listed++] = next;
        }
        for (uint32_t i = 0; i < listed; i++) apply_result(frame, last, indices[i]);
    }
}
