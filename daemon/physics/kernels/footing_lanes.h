/* What a block stands and leans on. */
#pragma once
#include "daemon/physics/ground/footing.h"
#include "daemon/physics/kernels/block.h"

INLINE words stands_on_floor(const struct rules *rules, lanes above_floor, lanes rising) {
    return lanes_under(lanes_abs(above_floor), rules->touch_distance) & ~lanes_over(rising, 0.0f);
}

/* On the floor or on geometry, at the start of a substep. */
INLINE words is_grounded(const struct crowd *crowd, uint32_t slot, lanes rising) {
    const lanes moved_z = load3(OWN3(crowd, slot, moved)).z;
    const words on_floor =
        stands_on_floor(&crowd->rules, moved_z - lanes_load(OWN(crowd, slot, floor)), rising);
    if (!crowd->has_scenery) return on_floor;
    return on_floor | words_have(words_load(OWN(crowd, slot, status)), STATUS_ON_FLOOR | STATUS_ON_GROUND);
}

/* Whether any of the block can have a wall or moving ground. Most blocks need not load them. */
INLINE bool is_near_parts(const struct crowd *crowd, uint32_t slot) {
    return crowd->has_scenery &&
           mask_any(words_have(words_load(OWN(crowd, slot, status)), STATUS_AMONG_PARTS | STATUS_SLIDING));
}

INLINE lanes3 ground_velocity(const struct crowd *crowd, uint32_t slot) {
    const struct footing_group *group = &crowd->footing_groups[slot / GROUP_SLOTS];
    return (lanes3){lanes_load(&group->ground_velocity[0][slot % GROUP_SLOTS]),
                    lanes_load(&group->ground_velocity[1][slot % GROUP_SLOTS]), lanes_zero()};
}

/* A push, less what the ground and the walls bear. */
INLINE lanes3 unblocked(const struct crowd *crowd, uint32_t slot, words grounded, lanes3 push) {
    push.z = lanes_select(grounded, lanes_positive(push.z), push.z);
    if (!is_near_parts(crowd, slot)) return push;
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

/* The terrain under a block's agents, from their present cells. */
struct terrain_lanes {
    lanes height, slope[2];
    words outside; /* its place is not in that cell */
};

INLINE struct terrain_lanes sample_cells(const struct crowd *crowd, uint32_t slot, lanes3 moved) {
    const struct terrain_cells *cells = &crowd->footing_groups[slot / GROUP_SLOTS].cells;
    const uint32_t i = slot % GROUP_SLOTS;
    const lanes per_x = lanes_load(&cells->per_spacing[0][i]), per_y = lanes_load(&cells->per_spacing[1][i]);
    const lanes across = lanes_load(&cells->place[0][i]) + moved.x * per_x,
                along = lanes_load(&cells->place[1][i]) + moved.y * per_y;
    const lanes3 rises = load3(&cells->rises[0][i]);
    const words far_half = lanes_less(across, along);
    const lanes rise_x = lanes_select(far_half, rises.z - rises.y, rises.x),
                rise_y = lanes_select(far_half, rises.y, rises.z - rises.x);
    return (struct terrain_lanes){lanes_load(&cells->height[i]) + (rise_x * across + rise_y * along),
                                  {rise_x * per_x, rise_y * per_y},
                                  ~(lanes_within(across, 0.0f, 1.0f) & lanes_within(along, 0.0f, 1.0f))};
}

/* Lanes that are not `open` get nonsense. */
INLINE struct terrain_lanes sample_terrain(struct crowd *crowd, uint32_t slot, words open, lanes3 moved) {
    const struct terrain_lanes terrain = sample_cells(crowd, slot, moved);
    const uint32_t leavers = mask_bits(open & terrain.outside);
    if (leavers == 0) return terrain;
    float x[LANE_COUNT], y[LANE_COUNT];
    lanes_store(x, moved.x);
    lanes_store(y, moved.y);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        if (leavers >> lane & 1U) footing_enter_cell(crowd, slot + lane, x[lane], y[lane]);
    return sample_cells(crowd, slot, moved);
}

INLINE void store_terrain_normal(struct crowd *crowd, uint32_t slot, words open,
                                 const struct terrain_lanes *terrain) {
    float *stored = &crowd->footing_groups[slot / GROUP_SLOTS].ground_normal[0][slot % GROUP_SLOTS];
    const lanes3 normal = {-terrain->slope[0], -terrain->slope[1], lanes_one()};
    store3(stored, select3(open, scale3(normal, 1.0f / length3(normal)), load3(stored)));
}

INLINE vec3 lane_of(float parts[3][GROUP_SLOTS], uint32_t lane) {
    return (vec3){parts[0][lane], parts[1][lane], parts[2][lane]};
}

INLINE void set_lane(float parts[3][GROUP_SLOTS], uint32_t lane, vec3 value) {
    parts[0][lane] = value.x;
    parts[1][lane] = value.y;
    parts[2][lane] = value.z;
}
