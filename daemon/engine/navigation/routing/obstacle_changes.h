/* Notices which motionless obstacles have appeared or gone since routes were last found. */
#pragma once
#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/geometry/static_geometry.h"

struct still_obstacle {
    uint64_t hash;
    struct bounds bounds;
    uint32_t layer;
};

struct obstacle_history {
    uint64_t hash; /* of the known obstacles, in any order */
    uint32_t count;
    struct still_obstacle *known, *spare; /* sorted by hash */
};

void obstacle_history_allocate(struct obstacle_history *history, struct bump_allocator *allocator,
                               uint32_t max_obstacles);

typedef void change_listener(void *context, const struct still_obstacle *obstacle, bool is_added);

/* Reports each difference between the known obstacles and the geometry's, which then become the known ones.
 * Returns whether there was any. */
bool obstacle_history_update(struct obstacle_history *history, const struct static_geometry *geometry,
                             change_listener *listener, void *context);
