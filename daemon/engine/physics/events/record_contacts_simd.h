/* Passes a block's contacts with agents, ground and walls to events_add_contact, for the lanes that want
 * events. A block has one agent in each SIMD lane; crowd.h defines the other terms. */
#pragma once
#include "daemon/engine/physics/character/ground_simd.h"
#include "daemon/engine/physics/contact/narrow_phase_simd.h"
#include "daemon/engine/physics/events/events.h"

/* Records a row of agent contacts. A push is a distance in one substep, so its impulse is push * mass / h. */
INLINE void record_pair(const struct block_context *context, const uint32_t *row,
                        const struct full_pair *pair, lanes push) {
    const uint32_t chosen = mask_bits(pair->wants_events & lanes_over(push + pair->ccd_push, 0.0f));
    if (chosen == 0) return;
    const struct bodies *own = &context->own;
    const lanes3 normal = pair->contact.normal;
    lanes3 point = add3(load3(STATE3(context->crowd, context->slot, moved)),
                        scale3(own->velocity, pair->time * context->params->h));
    point = sub3(point, scale3(normal, own->radius));
    point.z += own->radius + pair->height;

    const lanes ccd_push = pair->ccd_push * own->mass * context->params->per_h,
                impulse = push * own->mass * context->params->per_h;
    FOR_EACH_BIT (lane, chosen) {
        const struct contact_impulse contact = {JOSTLE_KIND_AGENT,         row[lane],
                                                vector_in(&point, lane),   vector_in(&normal, lane),
                                                float_in(&ccd_push, lane), float_in(&impulse, lane)};
        events_add_contact(context->crowd, context->slot + lane, &contact);
    }
}

/* Records the upward `speed_gained` from the floor or, for the lanes in `follows`, from their ground. */
INLINE void record_ground(const struct block_context *context, lanes3 moved, lanes speed_gained,
                          words follows) {
    struct crowd *crowd = context->crowd;
    const uint32_t chosen =
        mask_bits(load_surface(crowd, context->own.traits).wants_events & lanes_over(speed_gained, 0.0f));
    if (chosen == 0) return;
    const uint32_t on_geometry = mask_bits(follows & has_status(crowd, context->slot, STATUS_ON_GROUND));
    FOR_EACH_BIT (lane, chosen) {
        const uint32_t slot = context->slot + lane;
        struct contact_impulse contact = {JOSTLE_KIND_GEOMETRY, .point = vector_in(&moved, lane),
                                          .normal = {0.0f, 0.0f, 1.0f}};
        if (on_geometry >> lane & 1U) {
            contact.other = *GROUND(crowd, slot, id);
            contact.normal = ground_normal_of(crowd, slot);
        }
        contact.impulse = float_in(&speed_gained, lane) * contact.normal.z * agent_mass(crowd, slot);
        events_add_contact(crowd, slot, &contact);
    }
}

/* Records a velocity change from walls. In a corner, change = s0 * n0 + s1 * n1 gives each wall's part. */
INLINE void record_walls(struct crowd *crowd, uint32_t first_slot,
                         const struct wall_lines lines[CACHED_WALLS], const words touches[CACHED_WALLS],
                         lanes3 change) {
    const lanes sine = lines[0].x * lines[1].y - lines[0].y * lines[1].x;
    const words cornered = touches[0] & touches[1] & lanes_over(lanes_abs(sine), 1e-3f);
    const words wants_events = load_surface(crowd, load_traits(crowd, first_slot)).wants_events;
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
