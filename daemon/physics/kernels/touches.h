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

/* On the floor, or on open terrain. */
INLINE void note_ground(const struct pair_source *source, lanes3 moved, lanes speed_gained, bool terrain) {
    const uint32_t chosen =
        mask_bits(load_surface(source->crowd, source->own.traits).listens & lanes_over(speed_gained, 0.0f));
    if (chosen == 0) return;
    float points[3][GROUP_SLOTS], speeds[LANE_COUNT];
    store3(points[0], moved);
    lanes_store(speeds, speed_gained);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        if (!(chosen >> lane & 1U)) continue;
        const uint32_t slot = source->slot + lane;
        struct footing_group *group = &source->crowd->footing_groups[slot / GROUP_SLOTS];
        const vec3 normal =
            terrain ? lane_of(group->ground_normal, slot % GROUP_SLOTS) : (vec3){0.0f, 0.0f, 1.0f};
        const struct touch touch = {JOSTLE_KIND_GEOMETRY,
                                    terrain ? group->ground_id[slot % GROUP_SLOTS] : 0,
                                    lane_of(points, lane),
                                    normal,
                                    speeds[lane] * normal.z * own_mass(source->crowd, slot),
                                    0.0f};
        events_note(source->crowd, slot, &touch);
    }
}
