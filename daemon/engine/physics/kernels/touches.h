/* Tells the events of the contacts of agents that ask for them. */
#pragma once
#include "daemon/engine/physics/events.h"
#include "daemon/engine/physics/kernels/capsules.h"
#include "daemon/engine/physics/kernels/ground_contact.h"

INLINE void note_pair(const struct pair_source *source, const uint32_t *list, const struct full_pair *pair,
                      lanes push) {
    const uint32_t chosen = mask_bits(pair->listens & lanes_over(push + pair->stop, 0.0f));
    if (chosen == 0) return;
    const struct bodies *own = &source->own;
    const lanes3 normal = pair->contact.normal;
    lanes3 point = add3(load3(OWN3(source->crowd, source->slot, moved)),
                        scale3(own->velocity, pair->time * source->rules->h));
    point = sub3(point, scale3(normal, own->radius));
    point.z += own->radius + pair->beside;

    const lanes stop = pair->stop * own->mass * source->rules->per_h,
                impulse = push * own->mass * source->rules->per_h;
    for (uint32_t left = chosen; left; left &= left - 1) {
        const uint32_t lane = lowest_bit(left);
        const struct touch touch = {JOSTLE_KIND_AGENT,       list[lane],
                                    vector_in(&point, lane), vector_in(&normal, lane),
                                    float_in(&stop, lane),   float_in(&impulse, lane)};
        events_note(source->crowd, source->slot + lane, &touch);
    }
}

/* On the floor, or for the lanes that follow it, on their ground. */
INLINE void note_ground(const struct pair_source *source, lanes3 moved, lanes speed_gained, words follows) {
    struct crowd *crowd = source->crowd;
    const uint32_t chosen =
        mask_bits(load_surface(crowd, source->own.traits).listens & lanes_over(speed_gained, 0.0f));
    if (chosen == 0) return;
    const uint32_t on_geometry =
        mask_bits(follows & words_have(words_load(OWN(crowd, source->slot, status)), STATUS_ON_GROUND));
    for (uint32_t left = chosen; left; left &= left - 1) {
        const uint32_t lane = lowest_bit(left), slot = source->slot + lane;
        struct touch touch = {JOSTLE_KIND_GEOMETRY, .point = vector_in(&moved, lane),
                              .normal = {0.0f, 0.0f, 1.0f}};
        if (on_geometry >> lane & 1U) {
            touch.other = *GROUND(crowd, slot, id);
            touch.normal = ground_normal_of(crowd, slot);
        }
        touch.impulse = float_in(&speed_gained, lane) * touch.normal.z * own_mass(crowd, slot);
        events_note(crowd, slot, &touch);
    }
}

/* Shares a change of velocity between the wall lines that gave it. */
INLINE void note_walls(struct crowd *crowd, uint32_t first_slot, const struct wall_lines lines[KEPT_WALLS],
                       const words touches[KEPT_WALLS], lanes3 change) {
    const lanes sine = lines[0].x * lines[1].y - lines[0].y * lines[1].x;
    const words cornered = touches[0] & touches[1] & lanes_over(lanes_abs(sine), 1e-3f);
    const words listens = load_surface(crowd, load_traits(crowd, first_slot)).listens;
    for (uint32_t wall = 0; wall < KEPT_WALLS; wall++) {
        const struct wall_lines *line = &lines[wall], *other = &lines[1 - wall];
        const lanes speed =
            lanes_select(cornered, (change.x * other->y - change.y * other->x) / (wall ? -sine : sine),
                         change.x * line->x + change.y * line->y);
        float speeds[LANE_COUNT];
        lanes_store(speeds, speed);
        for (uint32_t left = mask_bits(listens & touches[wall] & lanes_over(speed, 0.0f)); left;
             left &= left - 1) {
            const uint32_t slot = first_slot + lowest_bit(left);
            const struct contact_cache *cache = &crowd->contact_caches[slot];
            events_note(crowd, slot,
                        &(struct touch){JOSTLE_KIND_GEOMETRY,
                                        cache->wall_sources[wall].id,
                                        cache->wall_sources[wall].point,
                                        {cache->walls[wall].x, cache->walls[wall].y, 0.0f},
                                        speeds[lowest_bit(left)] * own_mass(crowd, slot),
                                        0.0f});
        }
    }
}
