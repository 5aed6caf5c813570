/* Packs a recorded frame into a page's sections. */
#pragma once
#include "client/ctl/view/derived/frame_orders.h"
#include "client/ctl/view/map_units.h"

/* Counts positive values, with one bin for each bfloat16. */
struct histogram {
    uint64_t counts[1 << 15];
};

/* Returns the value at or below which that fraction of the values lie, or 0 if the histogram is empty. */
float histogram_quantile(const struct histogram *histogram, double fraction);

struct height_span {
    int32_t low_mm, high_mm;
    bool is_set;
};

struct agent_key {
    uint64_t id;
    uint32_t index; /* in the frame's arrays */
    float desired_velocity[3];
};

/* The agents of a frame that can be drawn, sorted by id. Every column of agents is in this order. */
struct agent_list {
    const struct recording_frame *frame;
    const struct agent_key *keys;
    size_t count, off_map_count;
};

/* A snapshot is the state at the end of one frame. No snapshot is encoded relative to another, so a page can
 * omit any frame and seek to any frame. Zero this before its first use, and reuse it for every frame. */
struct snapshot {
    struct section attributes; /* ids, sizes and teams, which consecutive frames can often share */
    struct section motion;     /* what is needed to draw the frame */
    struct section detail;     /* what is needed only to inspect an agent */
    struct agent_list agents;
    struct array keys; /* the memory of that list */

    /* These cover every frame packed so far. */
    struct histogram speeds, pressures;                     /* in m/s and N */
    struct height_span supported_heights, airborne_heights; /* a supported agent stands or flies */
    bool has_seen_goals;
};

/* Fills and compresses the three sections. The orders must have been read from the same frame. Returns false
 * if memory runs out. */
bool snapshot_pack(struct snapshot *snapshot, const struct recording_frame *frame,
                   const struct frame_orders *orders, const struct map_axes *axes);
void snapshot_free(struct snapshot *snapshot);
