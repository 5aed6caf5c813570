/* Compares two frames' motionless obstacles by their hashes. */
#include "daemon/engine/navigation/routing/obstacle_changes.h"

#include "daemon/engine/physics/math/sort.h"

void obstacle_history_allocate(struct obstacle_history *history, struct bump_allocator *allocator,
                               uint32_t max_obstacles) {
    BUMP_ARRAY(allocator, history->known, max_obstacles);
    BUMP_ARRAY(allocator, history->spare, max_obstacles);
}

static bool has_lower_hash(const void *a, const void *b, const void *unused) {
    (void)unused;
    return ((const struct still_obstacle *)a)->hash < ((const struct still_obstacle *)b)->hash;
}

bool obstacle_history_update(struct obstacle_history *history, const struct static_geometry *geometry,
                             change_listener *listener, void *context) {
    struct obstacle_history next = {.known = history->spare, .spare = history->known};
    for (uint32_t i = 0; i < geometry->obstacle_count; i++) {
        const struct primitive *obstacle = &geometry->obstacles[i];
        if (obstacle->moving) continue;
        next.known[next.count] = (struct still_obstacle){primitive_hash(obstacle),
                                                         geometry->grid->proxies[i].bounds, obstacle->layer};
        next.hash += next.known[next.count++].hash;
    }
    if (next.hash == history->hash) return false;

    heap_sort(next.known, next.count, sizeof *next.known, has_lower_hash, NULL);
    const struct still_obstacle *before = history->known, *before_end = before + history->count,
                                *after = next.known, *after_end = after + next.count;
    while (before < before_end || after < after_end) {
        if (after == after_end || (before < before_end && before->hash < after->hash)) {
            listener(context, before++, false);
        } else if (before == before_end || after->hash < before->hash) {
            listener(context, after++, true);
        } else {
            before++;
            after++;
        }
    }
    *history = next;
    return true;
}
