/* Adds a block's contacts with agents, ground and walls to the sums of events.h, for the lanes that want
 * events. A block has one agent in each SIMD lane; crowd.h defines the other terms. */
#pragma once
#include "daemon/engine/physics/character/ground_simd.h"
#include "daemon/engine/physics/contact/narrow_phase_simd.h"
#include "daemon/engine/physics/events/side_rows_simd.h"

/* ---- Contacts between agents. A push is a distance in one substep, so its impulse is push * mass / h. */

/* Returns how far above the base of the agent's spine a contact is: as near the other's middle as can be. */
INLINE lanes contact_height(const struct crowd *crowd, uint32_t slot, const uint32_t *row) {
    const struct bodies own = load_block(&crowd->slots, slot, crowd->substep & 1U),
                        other = load_bodies(&crowd->slots, 0, row, crowd->substep & 1U);
    const lanes below = words_int_to_float(other.z - own.z) * crowd->params.fixed_unit;
    return lanes_min(lanes_max_zero(below + 0.5f * other.spine), own.spine);
}

struct agent_contacts {
    lanes3 point, normal;
    lanes impulse, raw_impulse;
};

static inline void accumulate_lanes(struct crowd *crowd, uint32_t slot, const uint32_t *row, uint32_t chosen,
                                    const struct agent_contacts *contacts) {
    FOR_EACH_BIT (lane, chosen) {
        const struct contact_impulse contact = {JOSTLE_KIND_AGENT,
                                                row[lane],
                                                vector_in(&contacts->point, lane),
                                                vector_in(&contacts->normal, lane),
                                                float_in(&contacts->impulse, lane),
                                                float_in(&contacts->raw_impulse, lane)};
        events_add_contact(crowd, slot + lane, &contact);
    }
}

/* What the side contacts of a block have in common in one substep. */
struct side_recorder {
    struct crowd *crowd;
    const struct block_pairs *pairs;
    struct side_rows rows;
    words wants_events, packed_xy, packed_z;
    lanes mass_per_h;
    bool has_first_list; /* the side rows are a whole copy of the present pair list */
};

INLINE struct side_recorder side_recorder_of(const struct block_context *context) {
    const lanes3 moved = load3(STATE3(context->crowd, context->slot, moved));
    return (struct side_recorder){context->crowd,
                                  context->pairs,
                                  side_rows_of(context->crowd, context->slot),
                                  words_have(context->own.traits, TRAIT_EVENTS),
                                  pack_halves(moved.x, moved.y),
                                  pack_halves(lanes_zero(), moved.z),
                                  context->own.mass * context->params->per_h,
                                  context->crowd->broad.regather_count == 0 &&
                                      context->pairs->end - context->pairs->first <= SIDE_ROWS * LANE_COUNT};
}

/* Prefetches the side row that is about a block ahead of this row's.  */
INLINE void prefetch_side_row(const struct block_context *context, const uint32_t *row) {
    enum { ROWS_AHEAD = 8 };
    const struct side_rows rows = side_rows_of(context->crowd, context->slot);
    uint32_t *ahead = side_row(&rows, (uint32_t)(row - context->pairs->first) / LANE_COUNT + ROWS_AHEAD);
    prefetch_lines(side_field(ahead, SIDE_IMPULSE), sizeof(words[SIDE_FIELD_COUNT - SIDE_IMPULSE]));
}

INLINE void add_to_side_row(const struct side_recorder *recorder, uint32_t *fields, words chosen,
                            lanes3 normal, lanes impulse) {
    impulse = lanes_where(chosen, impulse);
    store_side(fields, SIDE_IMPULSE, lanes_bits(words_as_lanes(load_side(fields, SIDE_IMPULSE)) + impulse));
    const words strength = pack_halves(impulse, lanes_zero()),
                is_strongest = words_less(load_side(fields, SIDE_STRENGTH_Z), strength);
    store_where(is_strongest, side_field(fields, SIDE_STRENGTH_Z), strength | recorder->packed_z);
    store_where(is_strongest, side_field(fields, SIDE_XY), recorder->packed_xy);
    store_where(is_strongest, side_field(fields, SIDE_NORMAL), pack_normal(normal));
}

/* Returns the lanes in `active` whose neighbour in `row` is the one in the side row. */
INLINE words is_listed_in(uint32_t *fields, const uint32_t *row, words active) {
    return active & words_equal(load_side(fields, SIDE_OTHER), words_load(row));
}

/* For a pair that has moved to another row since the first pair list, or that has no side row. */
NEVER_INLINE static void record_unlisted(const struct side_recorder *recorder, const uint32_t *row,
                                         words active, lanes3 normal, lanes impulse) {
    struct crowd *crowd = recorder->crowd;
    const uint32_t slot = recorder->pairs->slot;
    for (uint32_t i = 0; i < recorder->rows.count && mask_any(active); i++) {
        const words listed = is_listed_in(side_row(&recorder->rows, i), row, active);
        add_to_side_row(recorder, side_row(&recorder->rows, i), listed, normal, impulse);
        active &= ~listed;
    }
    if (!mask_any(active)) return;
    const lanes radius = load_block(&crowd->slots, slot, 0).radius;
    struct agent_contacts contacts = {sub3(load3(STATE3(crowd, slot, moved)), scale3(normal, radius)), normal,
                                      lanes_zero(), impulse};
    contacts.point.z += radius + contact_height(crowd, slot, row);
    accumulate_lanes(crowd, slot, row, mask_bits(active), &contacts);
}

INLINE void record_side_contact(const struct side_recorder *recorder, const uint32_t *row, lanes3 normal,
                                lanes push) {
    const uint32_t index = (uint32_t)(row - recorder->pairs->first) / LANE_COUNT;
    const lanes impulse = push * recorder->mass_per_h;
    words active = recorder->wants_events & lanes_over(impulse, 0.0f);
    if (index < recorder->rows.count) {
        uint32_t *fields = side_row(&recorder->rows, index);
        const words listed = recorder->has_first_list ? active : is_listed_in(fields, row, active);
        add_to_side_row(recorder, fields, listed, normal, impulse);
        active &= ~listed;
    }
    if (!RARELY(mask_any(active))) return;
    const struct side_recorder copy = *recorder; /* lets the usual path keep it in registers */
    record_unlisted(&copy, row, active, normal, impulse);
}

INLINE void record_full_pair(const struct block_context *context, const uint32_t *row,
                             const struct full_pair *pair, lanes push) {
    const struct bodies *own = &context->own;
    const struct side_recorder recorder = side_recorder_of(context);
    const lanes3 normal = pair->contact.normal;
    record_side_contact(&recorder, row, (lanes3){normal.x, normal.y, lanes_zero()},
                        lanes_where(pair->is_side_contact, push));
    const uint32_t chosen =
        mask_bits(recorder.wants_events & ~pair->is_side_contact & lanes_over(push + pair->ccd_push, 0.0f));
    if (chosen == 0) return;
    const lanes3 centre = add3(load3(STATE3(context->crowd, context->slot, moved)),
                               scale3(own->velocity, pair->time * context->params->h));
    struct agent_contacts contacts = {sub3(centre, scale3(normal, own->radius)), normal,
                                      pair->ccd_push * recorder.mass_per_h, push * recorder.mass_per_h};
    contacts.point.z += own->radius + pair->height;
    accumulate_lanes(context->crowd, context->slot, row, chosen, &contacts);
}

/* Adds a substep to the sums that give the velocity fractions. `load` is that of struct response. */
INLINE void record_load(const struct block_context *context, const struct contact_sums *sums, lanes load) {
    float *pushed = EVENT(context->crowd, context->slot, pushed),
          *dropped = EVENT(context->crowd, context->slot, dropped);
    const float unit = context->params->push_unit;
    lanes_store(pushed, lanes_load(pushed) + words_int_to_float(sums->load - sums->ccd_load) * unit);
    lanes_store(dropped, lanes_load(dropped) + (words_int_to_float(sums->load) * unit - load));
}

/* ---- Contacts with geometry ---- */

NEVER_INLINE static void accumulate_ground(struct crowd *crowd, uint32_t first_slot, words chosen,
                                           words on_geometry, lanes3 moved, lanes speed_gained) {
    FOR_EACH_BIT (lane, mask_bits(chosen)) {
        const uint32_t slot = first_slot + lane;
        struct contact_impulse contact = {JOSTLE_KIND_GEOMETRY, .point = vector_in(&moved, lane),
                                          .normal = {0.0f, 0.0f, 1.0f}};
        if (word_in(&on_geometry, lane)) {
            contact.other = *GROUND(crowd, slot, id);
            contact.normal = ground_normal_of(crowd, slot);
        }
        contact.impulse = float_in(&speed_gained, lane) * contact.normal.z * agent_mass(crowd, slot);
        events_add_contact(crowd, slot, &contact);
    }
}

/* Records the upward `speed_gained` from the floor or, for the lanes in `follows`, from their ground. Call it
 * before the substep's movement is stored. */
INLINE void record_ground(const struct block_context *context, lanes3 moved, lanes speed_gained,
                          words follows) {
    struct crowd *crowd = context->crowd;
    const uint32_t slot = context->slot;
    const words chosen = words_have(context->own.traits, TRAIT_EVENTS) & lanes_over(speed_gained, 0.0f);
    if (!mask_any(chosen)) return;
    const words on_geometry = follows & has_status(crowd, slot, STATUS_ON_GROUND);
    const words id =
        mask_any(on_geometry) ? on_geometry & words_load(GROUND(crowd, slot, id)) : words_splat(0);
    const words is_steady = chosen & lanes_equal(context->own.velocity.z, lanes_zero()) &
                            lanes_equal(lanes_load(STATE(crowd, slot, moved[2])), lanes_zero()) &
                            words_equal(id, words_load(EVENT(crowd, slot, ground_id)));
    float *sum = EVENT(crowd, slot, ground_sum);
    lanes_store(sum, lanes_load(sum) + lanes_where(is_steady, speed_gained));
    if (mask_any(chosen & ~is_steady))
        accumulate_ground(crowd, slot, chosen & ~is_steady, on_geometry, moved, speed_gained);
}

/* Records a velocity change from walls. In a corner, change = s0 * n0 + s1 * n1 gives each wall's part. */
INLINE void record_walls(struct crowd *crowd, uint32_t first_slot,
                         const struct wall_lines lines[CACHED_WALLS], const words touches[CACHED_WALLS],
                         lanes3 change) {
    const lanes sine = lines[0].x * lines[1].y - lines[0].y * lines[1].x;
    const words cornered = touches[0] & touches[1] & lanes_over(lanes_abs(sine), 1e-3f);
    const words wants_events = words_have(load_traits(crowd, first_slot), TRAIT_EVENTS);
    for (uint32_t wall = 0; wall < CACHED_WALLS; wall++) {
        const struct wall_lines *line = &lines[wall], *other = &lines[1 - wall];
        const lanes speed =
            lanes_select(cornered, (change.x * other->y - change.y * other->x) / (wall ? -sine : sine),
                         change.x * line->x + change.y * line->y);
        float speeds[LANE_COUNT];
        lanes_store(speeds, speed);
        FOR_EACH_BIT (lane, mask_bits(wants_events & touches[wall] & lanes_over(speed, 0.0f))) {
            const uint32_t slot = first_slot + lane;
            const struct contact_cache *cache = &crowd->characters.caches[slot];
            events_add_contact(crowd, slot,
                               &(struct contact_impulse){JOSTLE_KIND_GEOMETRY,
                                                         cache->wall_sources[wall].id,
                                                         cache->wall_sources[wall].point,
                                                         {cache->walls[wall].x, cache->walls[wall].y, 0.0f},
                                                         speeds[lane] * agent_mass(crowd, slot),
                                                         0.0f});
        }
    }
}
