/* Finds the levels that a recorded frame names, and builds the engine's geometry for that frame. No other
 * part of the viewer knows how a frame refers to its levels.
 *
 * Trust: a frame's obstacles may hold anything. */
#pragma once
#include "client/ctl/recording/reader.h"
#include "daemon/engine/physics/geometry/static_geometry.h"

enum { NO_LEVELS = 0 };

/* Returns NO_LEVELS, or a hash that is equal for frames whose levels are the same. */
uint64_t frame_levels_key(const struct recording_frame *frame);

/* The level is valid only during the call. */
typedef void level_visitor(void *context, const jostle_geometry *level, uint64_t hash);

/* Calls the visitor with each level of the frame. Returns false if one is damaged. */
bool frame_levels_visit(struct recording *recording, const struct recording_frame *frame,
                        level_visitor *visit, void *context);

struct frame_geometry {
    struct recording *recording;
    struct world_settings settings;
    uint32_t max_obstacles;
    void *memory;
    struct level *level;
    uint64_t levels_key;

    /* These are of the last frame that frame_geometry_update accepted. */
    struct step_params params;
    struct static_geometry built;
};

/* The world's settings must be valid. Returns false if memory runs out. */
bool frame_geometry_init(struct frame_geometry *geometry, struct recording *recording,
                         uint32_t max_obstacles);

/* Accepts a zeroed struct. */
void frame_geometry_free(struct frame_geometry *geometry);

/* Does little unless something has changed, but a new level can take seconds. Returns false if a level or an
 * obstacle is damaged or invalid. */
bool frame_geometry_update(struct frame_geometry *geometry, const struct recording_frame *frame);

/* The engine's arrays need this alignment. Pages that are never touched take no memory. */
static inline void *allocate_aligned(size_t size_bytes) {
    return aligned_alloc(64, (size_bytes / 64 + 1) * 64);
}
