/* What a block stands and leans on. */
#pragma once
#include "daemon/physics/ground/footing.h"
#include "daemon/physics/kernels/block.h"

INLINE words stands_on_floor(const struct rules *rules, lanes above_floor, lanes rising) {
    return lanes_under(lanes_abs(above_floor), rules->touch_distance) & ~lanes_over(rising, 0.0f);
}

/* On the floor or on geometry, at the start of a substep. */
INLINE words is_grounded(const struct crowd *crowd, uint32_t slot, lanes moved_z, lanes rising) {
    const words on_floor =
        stands_on_floor(&crowd->rules, moved_z - lanes_load(OWN(crowd, slot, floor)), rising);
    if (!crowd->has_scenery) return on_floor;
    return on_floor | words_have(words_load(OWN(crowd, slot, status)), STATUS_ON_FLOOR | STATUS_ON_GROUND);
}

INLINE lanes3 ground_velocity(const struct crowd *crowd, uint32_t slot) {
    const struct footing_group *group = &crowd->footing_groups[slot / GROUP_SLOTS];
    return (lanes3){lanes_load(&group->ground_velocity[0][slot % GROUP_SLOTS]),
                    lanes_load(&group->ground_velocity[1][slot % GROUP_SLOTS]), lanes_zero()};
}

/* A push, less what the ground and the walls bear. */
INLINE lanes3 unblocked(const struct crowd *crowd, uint32_t slot, words grounded, lanes3 push) {
    push.z = lanes_select(grounded, lanes_positive(push.z), push.z);
    if (!crowd->has_scenery) return push;
    const struct footing_group *group = &crowd->footing_groups[slot / GROUP_SLOTS];
    for (size_t wall = 0; wall < 2; wall++) {
        const lanes x = lanes_load(&group->walls[2 * wall][slot % GROUP_SLOTS]),
                    y = lanes_load(&group->walls[2 * wall + 1][slot % GROUP_SLOTS]);
        const lanes into = lanes_at_most(push.x * x + push.y * y, 0.0f);
        push.x -= x * into;
        push.y -= y * into;
    }
    return push;
}

INLINE vec3 lane_of(float parts[3][GROUP_SLOTS], uint32_t lane) {
    return (vec3){parts[0][lane], parts[1][lane], parts[2][lane]};
}

INLINE void set_lane(float parts[3][GROUP_SLOTS], uint32_t lane, vec3 value) {
    parts[0][lane] = value.x;
    parts[1][lane] = value.y;
    parts[2][lane] = value.z;
}
