/* Between a slot and the code that takes one agent at a time. */
#pragma once
#include "daemon/physics/ground/footing.h"
#include "daemon/physics/ground/stride.h"

static inline void set_up_footing(struct crowd *crowd, uint32_t slot) {
    const struct nature nature = crowd->slots.natures[slot];
    const float radius = *START(crowd, slot, radius),
                step = crowd->profiles[nature.traits & TRAIT_PROFILE].body.step_height;
    crowd->footings[slot] = (struct footing){.radius = radius,
                                             .spine = nature.spine,
                                             .step = least(step, 0.45f * (nature.spine + 2.0f * radius)),
                                             .sole = NO_FLOOR};
    start_of(crowd, slot, crowd->footings[slot].origin);
}

/* If a slot whose parts have just been listed stands on flat ground, sets its cell up and takes the fences
 * from the parts that it therefore cannot touch. Returns how many those are, the ground included, or 0. */
uint32_t find_flat_ground(struct crowd *crowd, uint32_t slot, const struct walker *walker,
                          const struct surroundings *around);

/* Makes a slot whose parts have just been listed a sliding one, if it can be. */
bool try_sliding(struct crowd *crowd, uint32_t slot, const struct walker *walker, bool on_open_terrain);

static inline float cell_height(const struct terrain_cells *cells, uint32_t i, float across, float along) {
    const float shared = least(across, along);
    return cells->height[i] + cells->rises[0][i] * (across - shared) + cells->rises[1][i] * (along - shared) +
           cells->rises[2][i] * shared;
}

/* Of the slot's present cell, carried on past its edges. */
static inline float open_terrain_height(const struct crowd *crowd, uint32_t slot, float x, float y) {
    const struct terrain_cells *cells = &crowd->footing_groups[slot / GROUP_SLOTS].cells;
    const uint32_t i = slot % GROUP_SLOTS;
    return cell_height(cells, i, cells->place[0][i] + x * cells->per_spacing[0][i],
                       cells->place[1][i] + y * cells->per_spacing[1][i]);
}

static inline struct walker walker_of(const struct crowd *crowd, uint32_t slot) {
    const struct footing *footing = &crowd->footings[slot];
    const uint32_t traits = crowd->slots.natures[slot].traits;
    return (struct walker){&crowd->scenery,
                           &crowd->rules,
                           &crowd->profiles[traits & TRAIT_PROFILE],
                           footing->origin,
                           footing->radius,
                           footing->spine,
                           footing->step,
                           *OWN(crowd, slot, floor),
                           traits & TRAIT_FLYING};
}

/* What a slot's list of parts covers. */
static inline struct range listed_range(const struct walker *walker, float travel) {
    return (struct range){.across = travel, .up = walker->step + 2.0f * travel};
}

static inline struct part_ref *listed_parts(const struct crowd *crowd, uint32_t slot) {
    return crowd->part_refs + (size_t)(slot / TASK_SLOTS) * BATCH_PARTS + *FOOTING(crowd, slot, first_part);
}

static inline struct fence *listed_fences(const struct crowd *crowd, uint32_t slot) {
    return crowd->fences + (listed_parts(crowd, slot) - crowd->part_refs);
}

static inline void surround(const struct walker *walker, const struct part_ref *refs, uint32_t count,
                            struct surroundings *around) {
    around->count = count;
    for (uint32_t i = 0; i < count; i++)
        part_from_ref(&around->parts[i], walker->scenery, refs[i], walker->origin);
}

/* Records the ground, which is NULL in the air. */
static inline void stand_on(struct crowd *crowd, uint32_t slot, const struct support *ground) {
    static const struct surface_contact nothing;
    const struct surface_contact *contact = ground ? &ground->contact : &nothing;
    struct footing_group *group = &crowd->footing_groups[slot / GROUP_SLOTS];
    uint32_t *status = OWN(crowd, slot, status);
    *status &= ~(uint32_t)(STATUS_ON_FLOOR | STATUS_ON_GROUND | JOSTLE_RESULT_ON_STEEP);
    if (ground)
        *status |= !ground->walkable  ? JOSTLE_RESULT_ON_STEEP
                   : ground->is_floor ? STATUS_ON_FLOOR
                                      : STATUS_ON_GROUND;
    group->ground_normal[0][slot % GROUP_SLOTS] = contact->normal.x;
    group->ground_normal[1][slot % GROUP_SLOTS] = contact->normal.y;
    group->ground_normal[2][slot % GROUP_SLOTS] = contact->normal.z;
    crowd->footings[slot].sole = ground ? contact->point.z : NO_FLOOR;
    group->ground_id[slot % GROUP_SLOTS] = contact->id;
    group->ground_velocity[0][slot % GROUP_SLOTS] = contact->velocity.x;
    group->ground_velocity[1][slot % GROUP_SLOTS] = contact->velocity.y;
}

/* Records the first two of the walls that are upright. */
static inline void lean_on(struct crowd *crowd, uint32_t slot, const struct surface_contact *walls,
                           uint32_t count) {
    float normals[4] = {0};
    for (uint32_t i = 0, kept = 0; i < count && kept < 4; i++) {
        const vec3 normal = walls[i].normal;
        if (fabsf(normal.z) > LEAST_GROUND_NORMAL || normal.x * normals[0] + normal.y * normals[1] > 0.99f)
            continue;
        normals[kept++] = normal.x;
        normals[kept++] = normal.y;
    }
    for (uint32_t i = 0; i < 4; i++)
        crowd->footing_groups[slot / GROUP_SLOTS].walls[i][slot % GROUP_SLOTS] = normals[i];
}
