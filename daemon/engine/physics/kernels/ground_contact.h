/* What a block stands and leans on, as the controller last found it. */
#pragma once
#include "daemon/engine/physics/character/slot_state.h"
#include "daemon/engine/physics/kernels/block.h"

INLINE words stands_on_floor(const struct rules *rules, lanes above_floor, lanes rising) {
    return lanes_under(lanes_abs(above_floor), rules->touch_distance) & ~lanes_over(rising, 0.0f);
}

/* On the floor or on geometry, at the start of a substep. */
INLINE words is_grounded(const struct crowd *crowd, uint32_t slot, lanes rising) {
    const lanes moved_z = load3(OWN3(crowd, slot, moved)).z;
    const words on_floor =
        stands_on_floor(&crowd->rules, moved_z - lanes_load(OWN(crowd, slot, floor)), rising);
    if (!crowd->has_scenery) return on_floor;
    return on_floor | words_have(words_load(OWN(crowd, slot, status)), STATUS_ON_GROUND);
}

/* Whether any of the block has one of these STATUS_* bits, which only geometry sets. */
INLINE bool any_with_status(const struct crowd *crowd, uint32_t slot, uint32_t bits) {
    return crowd->has_scenery && mask_any(words_have(words_load(OWN(crowd, slot, status)), bits));
}

/* One row of the contact_cache of each lane that has a STATUS_* bit, given that row of the first. The others
 * get zeros. Most blocks have few such lanes, so they are loaded one by one. */
INLINE void load_cache_row(const struct crowd *crowd, uint32_t slot, uint32_t status_bit,
                           const void *first_row, lanes out[4]) {
    const words chosen = words_have(words_load(OWN(crowd, slot, status)), status_bit);
    out[0] = out[1] = out[2] = out[3] = lanes_zero();
    for (uint32_t left = mask_bits(chosen); left; left &= left - 1) {
        const words is_own = words_equal(words_counting(), words_splat(lowest_bit(left)));
        lanes own[4];
        splat_row((const char *)first_row + (slot + lowest_bit(left)) * sizeof(struct contact_cache), own);
#pragma GCC unroll 4
        for (uint32_t i = 0; i < 4; i++) out[i] = lanes_select(is_own, own[i], out[i]);
    }
}

INLINE lanes3 ground_velocity(const struct crowd *crowd, uint32_t slot) {
    lanes row[4];
    load_cache_row(crowd, slot, STATUS_MOVING_GROUND, &crowd->contact_caches->ground, row);
    return (lanes3){row[2], row[3], lanes_zero()};
}

/* A struct cached_wall in each lane. */
struct wall_lines {
    lanes x, y, offset;
    words has_next;
};

INLINE struct wall_lines load_wall_lines(const struct crowd *crowd, uint32_t slot, uint32_t wall) {
    lanes row[4];
    load_cache_row(crowd, slot, STATUS_AT_WALL, &crowd->contact_caches->walls[wall], row);
    return (struct wall_lines){row[0], row[1], row[2], words_have(lanes_bits(row[3]), UINT32_MAX)};
}

INLINE lanes gap_to_lines(const struct wall_lines *lines, lanes3 place) {
    return lines->x * place.x + lines->y * place.y - lines->offset;
}

INLINE void bear_push(const struct rules *rules, const struct wall_lines *lines, lanes3 place, lanes3 *push) {
    const words leans = lanes_under(gap_to_lines(lines, place), FLUSH_SHARE * rules->touch_distance);
    const lanes into = lanes_where(leans, lanes_at_most(push->x * lines->x + push->y * lines->y, 0.0f));
    push->x -= lines->x * into;
    push->y -= lines->y * into;
}

/* A push, less what the ground and the walls bear. The first walls are NULL if there are none. */
INLINE lanes3 unblocked(const struct crowd *crowd, uint32_t slot, const struct wall_lines *first_walls,
                        words grounded, lanes3 push) {
    push.z = lanes_select(grounded, lanes_positive(push.z), push.z);
    if (!first_walls) return push;
    const lanes3 place = load3(OWN3(crowd, slot, moved));
    bear_push(&crowd->rules, first_walls, place, &push);
    if (!mask_any(first_walls->has_next)) return push;
    const struct wall_lines second_walls = load_wall_lines(crowd, slot, 1);
    bear_push(&crowd->rules, &second_walls, place, &push);
    return push;
}
