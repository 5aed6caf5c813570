/* Builds the engine's geometry for a recorded frame: its levels, with their patches, and its obstacles.
 *
 * Trust: a frame's obstacles may hold anything. */
#pragma once
#include "client/ctl/recording/built_levels.h"
#include "daemon/engine/physics/geometry/static_geometry.h"

enum { NO_LEVELS = 0 };

/* Returns NO_LEVELS, or a hash that is equal for frames whose levels are the same. */
static inline uint64_t frame_levels_key(const struct recorded_frame *head) {
    return head->flags & FRAME_HAS_LEVEL ? mix64(head->level_hash) | 1 : NO_LEVELS;
}

struct frame_geometry {
    struct recording *recording;
    struct world_settings settings;
    uint32_t max_obstacles;
    void *memory;
    struct built_levels levels;
    struct level_set *level_set;
    uint64_t levels_key; /* of the last frame that had levels */
    bool has_valid_levels;

    /* These are of the last frame that frame_geometry_update accepted. */
    struct step_params params;
    struct static_geometry built;
};

/* The world's settings must be valid. The recording may be NULL if no frame has levels. Returns false if
 * memory runs out. */
bool frame_geometry_init(struct frame_geometry *geometry, const struct world_settings *settings,
                         struct recording *recording, uint32_t max_obstacles);

/* Accepts a zeroed struct. */
void frame_geometry_free(struct frame_geometry *geometry);

/* Frames may come in any order. The cost depends on what differs from the last, and a new level can take
 * seconds. Returns false if a level or an obstacle is damaged or invalid. */
bool frame_geometry_update(struct frame_geometry *geometry, const struct recording_frame *frame);

/* The engine's arrays need this alignment. Pages that are never touched take no memory. */
static inline void *allocate_aligned(size_t size_bytes) {
    return aligned_alloc(64, (size_bytes / 64 + 1) * 64);
}
