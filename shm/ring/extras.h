/* FORWARD */
#pragma once
#include "shm/ring/frame_arrays.h"
enum extra { EXTRA_OBSTACLES, EXTRA_PUSHES, EXTRA_BLASTS, EXTRA_QUERIES, EXTRA_HITS, EXTRA_EVENTS, EXTRA_COUNT };
struct extra_rule { const char *name; uint32_t most; };
static inline struct extra_rule extra_rule(enum extra extra) {
    return (struct extra_rule){array_info((enum frame_array)extra)->name, array_info((enum frame_array)extra)->max_count};
}
