/* Collides a copy of the agent at the end of a sidestep, unless the geometry's grids show that nothing is
 * there. */
#include "daemon/engine/navigation/avoidance/sidestep_probe.h"

#include "daemon/engine/physics/character/contact_cache.h"

/* ---- The quick tests. Each may raise a false alarm. */

/* A bucket's key covers all its parts but the gentle triangles, and those are plain ground unless they are
 * steep. */
static bool has_features(const struct part_grid *grid, const int32_t at[2], float slope_cosine) {
    for (const struct part_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        const int32_t column = part_cell(tier, at[0]), row = part_cell(tier, at[1]);
        const struct grid_bucket *bucket = &tier->buckets[bucket_index(tier, column, row)];
        if (bucket->tag != 0 && bucket->tag != CELL_TAG((uint32_t)column, (uint32_t)row)) continue;
        if (bucket->key != 0 || UINT8_MAX - (uint32_t)bucket->steepness <= steep_flatness(slope_cosine))
            return true;
    }
    return false;
}

static bool is_plain_terrain(const struct heightfield *field, const double at[3], float radius,
                             float slope_cosine) {
    uint32_t cell[2];
    for (uint32_t axis = 0; axis < 2; axis++) {
        const double coordinate = heightfield_coordinate(field, axis, at, 0.0f);
        if (radius * field->per_spacing[axis] > SQUARE_CELL_MARGIN - 1 || coordinate < 0.0 ||
            coordinate > heightfield_cells(field, axis))
            return false;
        cell[axis] = heightfield_cell(field, axis, coordinate);
    }
    return heightfield_square_flatness(field, cell[0], cell[1]) > steep_flatness(slope_cosine);
}

static bool is_level_plain(const struct crowd *crowd, uint32_t slot, const double at[3],
                           const int32_t coarse[2]) {
    const struct level_set *levels = crowd->geometry.levels;
    const float radius = *START(crowd, slot, radius), slope_cosine = profile_of(crowd, slot)->walkable_cosine;
    for (uint32_t i = 0; i < levels->plane_count; i++)
        if (levels->planes[i].normal.z < slope_cosine &&
            plane_height(&levels->planes[i], at) < 2.0f * radius + crowd->slots.spine_traits[slot].spine)
            return false;
    if (levels->heightfield_count > 0) {
        const bool samples_ground = *STATE(crowd, slot, status) & STATUS_SAMPLES_GROUND;
        if (!samples_ground || *GROUND(crowd, slot, surface) >= levels->heightfield_count) return false;
        const struct heightfield *field = &levels->heightfields[*GROUND(crowd, slot, surface)];
        if (field->is_stacked || !is_plain_terrain(field, at, radius, slope_cosine)) return false;
    }
    const struct bounds box = {{coarse[0] - PART_CELL_MARGIN, coarse[1] - PART_CELL_MARGIN},
                               {coarse[0] + PART_CELL_MARGIN, coarse[1] + PART_CELL_MARGIN}};
    FOR_EACH_PART_LEVEL (owner, levels, &box)
        if (has_features(&owner->level->parts, coarse, slope_cosine)) return false;
    return true;
}

static bool is_plain_ground(const struct crowd *crowd, uint32_t slot, const double at[3]) {
    const int32_t coarse[2] = {to_coarse(to_fixed(&crowd->params, at[0])),
                               to_coarse(to_fixed(&crowd->params, at[1]))};
    return *START(crowd, slot, radius) * crowd->params.coarse_per_unit <= PART_CELL_MARGIN &&
           !has_features(&crowd->geometry.obstacle_parts[STILL_OBSTACLES], coarse, 0.0f) &&
           !has_features(&crowd->geometry.obstacle_parts[MOVING_OBSTACLES], coarse, 0.0f) &&
           (!crowd->geometry.levels || is_level_plain(crowd, slot, at, coarse));
}

void prefetch_probe(const struct crowd *crowd, uint32_t slot) {
    if (!crowd->geometry.levels || crowd->geometry.levels->part_level_count != 1) return;
    const struct part_grid *grid = &crowd->geometry.levels->part_levels->level->parts;
    for (const struct part_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++)
        PREFETCH(&tier->buckets[bucket_index(tier, part_cell(tier, crowd->broad.footprints.x[slot]),
                                             part_cell(tier, crowd->broad.footprints.y[slot]))]);
}

/* ---- The full test */

/* Whether a walkable face is under the copy, no more than a step below where that face's slope would
 * put it. */
static bool has_ground(const struct character *character, vec3 step) {
    const struct collider *body = &character->body;
    if (body->face == NO_CONTACT) return false;
    const float along_slope = minf(vec_dot(gradient_of(contact_normal(body, body->face)), step), 0.0f);
    return body->contacts.point[2][body->face] >=
           along_slope - character->step_height - touch_distance(character);
}

float clear_fraction(const struct crowd *crowd, uint32_t slot, vec3 step, struct character *character) {
    double *origin = character->view.origin;
    start_position(crowd, slot, origin);
    if (is_plain_ground(crowd, slot,
                        (double[3]){origin[0] + (double)step.x, origin[1] + (double)step.y, origin[2]}))
        return 1.0f;

    /* The copy is raised by a step and shortened by as much, so that only walls and ceilings touch it. */
    load_character(crowd, slot, character);
    struct collider *body = &character->body;
    const float length = vec_length(step), lift = character->flies ? 0.0f : character->step_height;
    const float drop = 2.0f * lift + length * minf(body->shape.slope_tangent, MAX_FOLLOWED_TANGENT) +
                       touch_distance(character);
    body->shape.spine = maxf(body->shape.spine - lift, 0.0f);
    const vec3 feet = vec_raised(step, lift);
    const struct collider_range range =
        range_around(body, feet, touch_distance(character), touch_distance(character), drop);
    if (!collider_gather(body, &range) || !collider_collide(body, feet, drop, 0.0f)) return 0.0f;
    if (!character->flies && !has_ground(character, step)) return 0.0f;

    float fraction = 1.0f;
    for (uint32_t n = 0; n < body->near_count; n++) {
        const uint32_t i = body->near[n];
        if (body->contacts.gap[i] >= 0.0f || is_ground_contact(body, i)) continue;
        const float closing =
            body->contacts.kind[i] == CONTACT_INSIDE ? length : -vec_dot(contact_normal(body, i), step);
        if (closing > 0.1f * length)
            fraction = minf(fraction, maxf(1.0f + body->contacts.gap[i] / closing, 0.0f));
    }
    return fraction;
}
