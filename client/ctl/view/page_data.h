/* Packs recorded frames and levels into a page's sections.
 *
 * Whatever the world's units and up axis, the page works in map coordinates: x and y along the ground, and
 * up. Positions are whole millimetres, which in 32 bits reach every part of a world. Agents' velocities are
 * whole centimetres per second. */
#pragma once
#include "client/ctl/view/page_encoder.h"
#include "jostle/geometry.h"
#include "shm/recording/format.h"

/* The conversion from world coordinates to map coordinates. */
struct map_axes {
    int y, up; /* indices of the world's axes; x is always axis 0 */
    double metres_per_unit;
};

struct map_axes map_axes_of(const struct world_settings *settings);

/* Counts positive values, with one bin for each bfloat16. */
struct histogram {
    uint64_t counts[1 << 15];
};

/* Returns the value at or below which that fraction of the values lie, or 0 if the histogram is empty. */
float histogram_quantile(const struct histogram *histogram, double fraction);

/* A snapshot is the state at the end of one frame, with the agents sorted by id. No snapshot is encoded
 * relative to another, so a page can omit any frame and seek to any frame. Zero this before its first use,
 * and reuse it for every frame. */
struct snapshot {
    struct section attributes; /* ids, sizes and teams, which consecutive frames can often share */
    struct section motion;     /* what is needed to draw the frame */
    struct section detail;     /* what is needed only to inspect an agent */
    struct array sorted_agents;
    struct histogram speeds, pressures; /* in m/s and N, over every frame packed so far */
    bool has_seen_goals;                /* in any frame packed so far */
};

/* Fills and compresses the three sections. Returns false if memory runs out. */
bool snapshot_pack(struct snapshot *snapshot, const struct recording_frame *frame,
                   const struct map_axes *axes);
void snapshot_free(struct snapshot *snapshot);

/* How a level was simplified. Every field is 0 if the level is exact. */
struct simplification {
    uint32_t skipped_samples; /* heightfield samples omitted between two that were kept */
    uint32_t grid_mm;         /* spacing of the grid to which mesh vertices were snapped */
    uint32_t dropped_shapes;  /* the smallest shapes are dropped first */
};

/* Fills and compresses the section. The level is simplified if it would be slow to draw or would much exceed
 * the budget. Returns false if memory runs out. */
bool pack_level(struct section *section, const jostle_geometry *level, const struct map_axes *axes,
                uint64_t budget_bytes, struct simplification *simplification);
