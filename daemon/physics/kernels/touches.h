/* Tells the events of the contacts of agents that ask for them. */
#pragma once
#include "daemon/physics/events.h"
#include "daemon/physics/kernels/capsules.h"
#include "daemon/physics/kernels/footing_lanes.h"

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

    float points[3][GROUP_SLOTS], normals[3][GROUP_SLOTS], stops[LANE_COUNT], pushes[LANE_COUNT];
    store3(points[0], point);
    store3(normals[0], normal);
    lanes_store(stops, pair->stop * own->mass * source->rules->per_h);
    lanes_store(pushes, push * own->mass * source->rules->per_h);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        if (!(chosen >> lane & 1U)) continue;
        const struct touch touch = {JOSTLE_KIND_AGENT,      list[lane],  lane_of(points, lane),
                                    lane_of(normals, lane), stops[lane], pushes[lane]};
        events_note(source->crowd, source->slot + lane, &touch);
    }
}

INLINE void note_floor(const struct pair_source *source, lanes3 moved, lanes speed_gained) {
    const uint32_t chosen =
        mask_bits(load_surface(source->crowd, source->own.traits).listens & lanes_over(speed_gained, 0.0f));
    if (chosen == 0) return;
    float points[3][GROUP_SLOTS], speeds[LANE_COUNT];
    store3(points[0], moved);
    lanes_store(speeds, speed_gained);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        if (!(chosen >> lane & 1U)) continue;
        const float impulse = speeds[lane] * own_mass(source->crowd, source->slot + lane);
        const struct touch touch = {JOSTLE_KIND_GEOMETRY, 0,       lane_of(points, lane),
                                    {0.0f, 0.0f, 1.0f},   impulse, 0.0f};
        events_note(source->crowd, source->slot + lane, &touch);
    }
}
