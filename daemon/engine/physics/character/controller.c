/* Splits a character's move into segments, applies each segment's contacts to its velocity, and decides
 * whether the SIMD fast path may handle its next substeps. controller.h has the overview and the terms. */
#include "daemon/engine/physics/character/controller.h"

/* ---- Velocity response ---- */

static inline bool stays_on_support(const struct character *character, const struct profile_params *profile,
                                    const struct support *support, float up_speed) {
    const float limit =
        profile->motion.gravity_per_substep < 0.0f ? 0.0f : character->view.params->takeoff_speed;
    return is_standing(support) && up_speed - support->contact.velocity.z <= limit;
}

static void record_impact(struct character_move *move, const struct surface_contact *contact, vec3 normal,
                          float speed) {
    if (speed > 0.0f && move->impact_count < MAX_IMPACTS)
        move->impacts[move->impact_count++] = (struct impact){contact->id, contact->point, normal, speed};
}

/* The restitution for an impact, or 0 for a slow one. The speed that gravity just added does not count. */
static float restitution_for(const struct character *character, const struct profile_params *profile,
                             float speed, vec3 normal) {
    const float impact = speed - (character->flies ? 0.0f : profile->motion.gravity_per_substep * normal.z);
    return impact > character->view.params->bounce_speed ? profile->motion.restitution : 0.0f;
}

/* Coulomb friction. On a walker a wall's friction is only horizontal, so it never slows a fall. */
static void apply_friction(const struct character *character, struct character_move *move,
                           const struct surface_contact *wall, vec3 normal, float speed) {
    vec3 slip = vec_sub(move->velocity, wall->velocity);
    slip = vec_add_scaled(slip, normal, -vec_dot(slip, normal));
    if (!character->flies && normal.z > -MIN_SLOPE_NORMAL) {
        const vec3 along = vec_planar_direction((vec3){-normal.y, normal.x, 0.0f});
        slip = vec_scale(along, vec_dot(slip, along));
    }
    const float share = move->profile->surface.friction * speed / maxf(vec_length(slip), TINY_LENGTH);
    move->velocity = vec_add_scaled(move->velocity, slip, -minf(share, 1.0f));
}

static float top_wall_speed(const struct constraints *touching) {
    float speed = 0.0f;
    for (uint32_t i = 0; i < touching->count; i++)
        speed = maxf(speed, vec_length(touching->walls[i].contact.velocity));
    return speed;
}

/* Clips the velocity to the touching walls, then applies friction and restitution. */
static void respond_to_walls(const struct character *character, struct character_move *move,
                             const struct constraints *touching) {
    const struct velocity_change change =
        constrain_velocity(touching, &character->body.shape, move->velocity, move->coasting_velocity,
                           character_slop(character) * character->view.params->per_h);
    /* Steep slopes cancel steering against a slide, which can restore the coasting speed. */
    const vec3 coasting = {move->coasting_velocity.x, move->coasting_velocity.y, move->velocity.z};
    const float own_speed =
        maxf(vec_length(move->velocity), touching->mode == MOTION_FALLING ? vec_length(coasting) : 0.0f);
    const float wall_speed = top_wall_speed(touching), max_speed = maxf(own_speed, 2.0f * wall_speed);
    move->velocity =
        change.count > 1 || wall_speed > 0.0f ? vec_limit(change.velocity, max_speed) : change.velocity;
    for (uint32_t i = 0; i < change.count; i++) {
        const struct wall *wall = &touching->walls[change.walls[i]];
        const float speed = change.speeds[i];
        if (wall->is_ledge || speed <= 0.0f) continue;
        if (move->profile->surface.friction > 0.0f && change.count == 1)
            apply_friction(character, move, &wall->contact, change.normals[i], speed);
        const float impact = minf(speed, max_speed),
                    bounce = impact * restitution_for(character, move->profile, impact, change.normals[i]);
        vec3 away = change.normals[i];
        if (touching->mode == MOTION_FALLING && move->coasting_velocity.z >= 0.0f)
            away.z = minf(away.z, 0.0f);
        move->velocity = vec_add_scaled(move->velocity, away, bounce);
        record_impact(move, &wall->contact, change.normals[i], speed + bounce);
    }
}

/* A walker keeps its planar speed on a slope, and takes the vertical velocity of the ground. */
static void respond_to_ground(const struct character *character, struct character_move *move,
                              const struct support *support, bool was_standing) {
    const struct surface_contact *ground = &support->contact;
    const vec3 relative = vec_sub(move->velocity, ground->velocity);
    const float speed = -vec_dot(relative, ground->normal);
    const float bounce = was_standing || relative.z >= 0.0f
                             ? 0.0f
                             : restitution_for(character, move->profile, speed, ground->normal);
    if (bounce > 0.0f) {
        move->velocity = vec_add_scaled(move->velocity, ground->normal, speed * (1.0f + bounce));
        record_impact(move, ground, support->normal, speed * (1.0f + bounce));
    } else if (was_standing || stays_on_support(character, move->profile, support, move->velocity.z)) {
        move->velocity.z = ground->velocity.z;
        record_impact(move, ground, support->normal, -relative.z * support->normal.z);
    }
}

/* An edge that lifts a rising character must not add height to its jump, so v^2 is reduced by 2 g lift. */
static void subtract_lift_energy(const struct character *character, struct character_move *move, float lift) {
    const float up_speed = move->velocity.z,
                gravity = move->profile->motion.gravity_per_substep * character->view.params->per_h;
    if (up_speed > 0.0f && lift > 0.0f)
        move->velocity.z = sqrtf(maxf(up_speed * up_speed - 2.0f * gravity * lift, 0.0f));
}

static bool is_held_by_wall(const struct character *character, const struct segment_result *result) {
    const struct constraints *touching = &result->touching;
    for (const struct wall *wall = touching->walls; wall < touching->walls + touching->count; wall++) {
        const float normal_z = wall->contact.normal.z;
        if (touching->mode == MOTION_WALKING ? !wall->is_ledge
            : character->flies               ? !is_walkable(&character->body.shape, normal_z)
                                             : normal_z < MIN_SLOPE_NORMAL)
            return true;
    }
    return false;
}

static bool touches_overhang(const struct constraints *touching) {
    for (uint32_t i = 0; i < touching->count; i++)
        if (touching->walls[i].contact.normal.z < -MIN_SLOPE_NORMAL) return true;
    return false;
}

/* Corrects the move's velocity, and adds to its result flags and impacts. */
static void respond_to_segment(const struct character *character, struct character_move *move,
                               const struct move_segment *segment, const struct segment_result *result) {
    const bool stands = is_standing(&result->support);
    if (result->is_embedded)
        move->velocity = vec_limit_planar(move->velocity, character->view.params->depenetration_speed);
    if (result->is_stopped) {
        const vec3 carried = stands ? result->support.contact.velocity : VEC_ZERO;
        const bool is_stuck = result->feet.z == segment->from.z && segment->movement.z != 0.0f;
        move->velocity = (vec3){carried.x, carried.y, is_stuck ? carried.z : move->velocity.z};
    }
    if (result->touching.count > 0) respond_to_walls(character, move, &result->touching);
    /* A jump ends if an overhang deflects the character back onto the ground. */
    if (stands && segment->mode == MOTION_FALLING && touches_overhang(&result->touching))
        move->velocity.z = minf(move->velocity.z, result->support.contact.velocity.z);
    if (segment->mode == MOTION_FALLING && result->support.kind == SUPPORT_EDGE)
        subtract_lift_energy(character, move, result->feet.z - segment->from.z - segment->movement.z);
    if (stands && segment->mode != MOTION_FREE)
        respond_to_ground(character, move, &result->support, segment->mode == MOTION_WALKING);
    if (is_held_by_wall(character, result) || (result->is_stopped && !segment->ledges.is_enforced))
        move->result_flags |= JOSTLE_RESULT_TOUCHED_WALL;
    if (result->is_crushed) move->result_flags |= JOSTLE_RESULT_CRUSHED;
}

/* ---- Support ---- */

enum {
    MAX_SEGMENTS = 64,
    MAX_SUBSTEP_WORK = 65536, /* in parts found and tested; beyond it, the character stops short */
};

/* The smallest margin for gathering parts, used when no clearance is needed or parts are too many. */
#define NARROW_MARGIN_RADII 0.05f

/* A character this near the boundary of its face may be at a crease in the ground. */
#define CREASE_RADII 0.02f

static bool has_gravity(const struct character *character, const struct profile_params *profile) {
    return !character->flies && profile->motion.gravity_per_substep > 0.0f;
}

static vec3 gradient_of_support(const struct support *support) {
    vec3 normal = support->contact.normal;
    normal.z = maxf(normal.z, MIN_SLOPE_NORMAL);
    return is_standing(support) ? gradient_of(normal) : VEC_ZERO;
}

/* A range that contains the feet wherever walkable ground takes them within the planar `margin`. */
static struct collider_range walking_range(const struct character *character, vec3 feet, float margin,
                                           float drop) {
    const float vertical = margin * clamp(character->body.shape.slope_tangent, 1.0f, MAX_FOLLOWED_TANGENT);
    return range_around(&character->body, feet, margin, vertical, drop);
}

/* ---- Clearance and contact mode ---- */

/* Walkable terrain has a contact only under the feet, yet it may rise from the edge of any steep triangle. It
 * then closes in faster than that edge does, and may even emerge through a face that hides the edge. */
static float terrain_clearance_scale(const struct collider *body, uint32_t ground) {
    if (!body->has_steep_terrain_only || contact_is_heightfield(body, ground)) return 1.0f;
    return body->hides_parts && !contact_is_heightfield(body, body->face) ? 0.0f : body->shape.slope_cosine;
}

/* The clearance of a character whose height changes by at most `slope` per unit of planar movement. */
static float find_clearance(const struct character *character, uint32_t ground, float slope, float range) {
    const struct collider *body = &character->body;
    /* Only the least gap of the distant contacts is known, so assume a path straight toward it. */
    float clearance = minf(body->min_unlisted_gap, body->max_gap) / sqrtf(1.0f + slope * slope);
    for (uint32_t n = 0; n < body->near_count; n++) {
        const uint32_t i = body->near[n];
        float gap = body->contacts.gap[i], normal_z = body->contacts.normal[2][i];
        if (gap >= FAR_GAP) continue;
        if (contact_moves(body, i))
            gap -= primitive_top_speed(contact_primitive(body, i)) * character->view.params->dt;
        if (i == ground || (ground == NO_CONTACT && contact_is_floor(body, i))) continue;
        /* One triangle represents the whole heightfield, which may rise more steeply beyond it. */
        if (contact_is_heightfield(body, i)) gap *= body->shape.slope_cosine / normal_z;
        clearance = minf(clearance, gap / (1.0f + fabsf(normal_z) * slope));
    }
    return clamp(clearance * terrain_clearance_scale(body, ground), 0.0f, range);
}

/* The farthest that any moving part travels in this frame, among those that can come within the range. */
static float max_part_travel(const struct character *character, float range) {
    const struct collider *body = &character->body;
    float max_travel = 0.0f;
    for (uint32_t i = 0; i < body->first_triangle && body->top_speed > 0.0f; i++) {
        const float travel = contact_moves(body, i) ? primitive_top_speed(contact_primitive(body, i)) *
                                                          character->view.params->dt
                                                    : 0.0f;
        if (body->contacts.gap[i] - travel < range) max_travel = maxf(max_travel, travel);
    }
    return max_travel;
}

/* Returns whether the fast path may slide the character along its wall lines. A ledge's line leads off the
 * ground at a corner. A sloping wall's line changes at each crease of the ground. A groove's walls are its
 * ground, and their lines would block the way in. */
static bool can_cache_walls(const struct collider *body, const struct character_state *state) {
    if (state->wall_count > CACHED_WALLS || state->support.kind == SUPPORT_GROOVE) return false;
    if (state->wall_count == 2 && forms_groove(&body->shape, state->walls[0].normal, state->walls[1].normal))
        return false;
    for (const struct wall_line *wall = state->walls; wall < state->walls + state->wall_count; wall++) {
        if (wall->is_ledge) return false;
        if (fabsf(wall->normal.z) > MIN_SLOPE_NORMAL && state->support.kind == SUPPORT_FACE &&
            collider_inset(body, state->support.contact.index) < CREASE_RADII * body->shape.radius)
            return false;
    }
    return true;
}

/* Sets the state's mode and clearance, from the body's contacts at the state's feet. */
static void choose_contact_mode(const struct character *character, const struct profile_params *profile,
                                struct character_state *state, float range, bool is_on_base_ground) {
    const struct collider *body = &character->body;
    const struct support *support = &state->support;
    const bool stands = is_standing(support);
    state->mode = CONTACT_MODE_CONTROLLER_ONLY;
    state->clearance = 0.0f;
    if (state->may_overlap || state->takes_off || !can_cache_walls(body, state) ||
        (stands && !has_gravity(character, profile)))
        return;

    const float slope = is_on_base_ground ? minf(body->shape.slope_tangent, MAX_FOLLOWED_TANGENT)
                                          : vec_planar_length(state->gradient);
    const float part_travel = max_part_travel(character, range * (1.0f + slope));
    const bool may_defer = stands && !support->contact.moves && profile->surface.friction == 0.0f;
    if (part_travel > (may_defer ? SLOW_PART_RADII * body->shape.radius : 0.0f)) return;
    state->mode = stands ? CONTACT_MODE_GROUNDED : CONTACT_MODE_AIRBORNE;
    if (part_travel > 0.0f) state->clearance = -1.0f;
    if (part_travel > 0.0f || (stands && support->kind != SUPPORT_FACE)) return;
    const float clearance =
        find_clearance(character, stands ? support->contact.index : NO_CONTACT, slope, range);
    state->clearance = minf(clearance, is_on_base_ground ? range : body->slack / maxf(slope, 1.0f));
    if (state->clearance == 0.0f) return;
    if (stands && !is_on_base_ground)
        state->clearance = minf(state->clearance, collider_inset(body, support->contact.index));
    if (body->hides_parts && (is_on_base_ground || !stands || body->face != support->contact.index))
        state->clearance = minf(state->clearance, collider_inset(body, body->face));
}

/* `line` is relative to the feet. Walls beyond CACHED_WALLS are counted but not stored. */
static void cache_wall(struct character_state *state, const struct surface_contact *contact,
                       struct half_space line, bool is_ledge) {
    if (!is_standing(&state->support) && fabsf(contact->normal.z) > MIN_SLOPE_NORMAL) return;
    if ((line.normal.x == 0.0f && line.normal.y == 0.0f) || is_receding(contact->normal, contact->velocity))
        return;
    line.offset += vec_dot(line.normal, state->feet);
    if (state->wall_count < CACHED_WALLS)
        state->walls[state->wall_count] =
            (struct wall_line){line, 0.0f, contact->point, contact->normal, contact->id, is_ledge};
    state->wall_count++;
}

/* ---- The start of a frame ---- */

struct contact_summary {
    bool has_others; /* there are contacts other than the floor and the base ground */
    float min_gap;
};

static struct contact_summary summarise_contacts(const struct collider *body, uint32_t base_ground) {
    struct contact_summary summary = {body->hides_parts || body->min_unlisted_gap < FAR_GAP,
                                      body->min_unlisted_gap};
    for (uint32_t n = 0; n < body->near_count; n++) {
        const uint32_t i = body->near[n];
        const float gap = body->contacts.gap[i];
        if (gap >= FAR_GAP) continue;
        summary.min_gap = minf(summary.min_gap, gap);
        summary.has_others |= !contact_is_floor(body, i) && !contact_is_part(body, i, base_ground);
    }
    return summary;
}

/* For a character whose contacts are unreliable: assumes a support until the next move finds the real one. */
static void assume_support(struct character_state *state, bool stands) {
    state->support = (struct support){stands ? SUPPORT_EDGE : SUPPORT_NONE,
                                      state->feet.z,
                                      {.normal = VEC_UP, .point = state->feet, .index = NO_CONTACT},
                                      VEC_UP};
    state->gradient = VEC_ZERO;
    state->wall_count = 0;
    state->mode = CONTACT_MODE_CONTROLLER_ONLY;
    state->clearance = 0.0f;
}

/* Caches the touching walls as lines, and hides the parts behind them, which the lines keep out of reach and
 * so need not limit the clearance. On uneven ground that is true only of a vertical wall. */
static void find_walls(struct character *character, bool is_ground_even, struct character_state *state) {
    struct collider *body = &character->body;
    const vec3 gradient = state->support.kind == SUPPORT_FACE ? state->gradient : VEC_ZERO;
    uint32_t indices[MAX_SOLVER_PLANES];
    const uint32_t count = list_touching(body, LINE_GAP_RADII * body->shape.radius, false, indices);
    uint32_t cull_plane_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct tread tread;
        if (is_standing(&state->support) && find_tread(character, indices[i], gradient, &tread)) continue;
        const struct surface_contact contact = collider_contact(body, indices[i]);
        const uint32_t count_before = state->wall_count;
        cache_wall(state, &contact,
                   wall_along_ground(contact.normal, -maxf(contact.gap, 0.0f), state->gradient, 0.0f), false);
        if (state->wall_count > count_before && contact.kind != CONTACT_FOOT_CONE &&
            (is_ground_even || fabsf(contact.normal.z) < VERTICAL_WALL_NORMAL_Z))
            indices[cull_plane_count++] = indices[i];
    }
    if (cull_plane_count == 0 || state->support.kind != SUPPORT_FACE) return;
    for (uint32_t i = 0; i < cull_plane_count; i++)
        (void)collider_hide_behind(body, contact_normal(body, indices[i]), contact_point(body, indices[i]));
    collider_list_near(body, NEAR_GAP_RADII * body->shape.radius);
}

/* The rest of character_begin, for a character that has parts nearby and overlaps none. */
static void begin_among_contacts(struct character *character, const struct character_start *start, float drop,
                                 struct character_state *state) {
    const struct collider *body = &character->body;
    struct support *support = &state->support;
    /* The usual case is a walker on a face, with nothing else near. */
    const bool has_only_face = body->near_count == 1 && body->near[0] == body->face &&
                               fabsf(body->contacts.gap[body->face]) < character_slop(character);
    *support = has_only_face  ? support_on(body, body->face, 0.0f)
               : start->stood ? find_support_again(character, drop)
                              : find_support(character, drop);
    const float shift = fabsf(body->feet.z);
    const bool touches = shift <= touch_distance(character),
               is_settled = shift <= COPLANAR_TOUCH_DISTANCES * touch_distance(character);
    state->gradient = gradient_of_support(support);
    if (is_standing(support) ? !stays_on_support(character, start->profile, support, start->up_speed)
                             : !touches) {
        state->takes_off =
            start->stood && touches && is_standing(support) && has_gravity(character, start->profile);
        support->kind = SUPPORT_NONE;
    }
    state->mode = CONTACT_MODE_CONTROLLER_ONLY;
    state->clearance = 0.0f;
    if (!is_settled || body->overflows) return;

    const bool is_on_base_ground = is_standing(support) && start->base_ground != FLOOR_REF &&
                                   contact_is_part(body, support->contact.index, start->base_ground);
    if (body->near_count > 1 || !is_standing(support)) find_walls(character, !is_on_base_ground, state);
    /* Only a segment tests for ledges, so a ledge-bound walker on an edge stays with the controller. */
    if (!character->view.needs_ledges || support->kind != SUPPORT_EDGE)
        choose_contact_mode(character, start->profile, state, start->range, is_on_base_ground);
}

bool character_begin(struct character *character, const struct character_start *start,
                     struct character_state *state) {
    struct collider *body = &character->body;
    const float touch = touch_distance(character);
    const bool follows = start->stood && has_gravity(character, start->profile);
    const float drop = follows ? segment_drop(character, VEC_ZERO) : touch;
    state->feet = VEC_ZERO;
    state->may_overlap = state->takes_off = false;
    state->wall_count = 0;
    const struct collider_range range = walking_range(character, VEC_ZERO, start->range, drop);
    if (!collider_gather(body, &range) || !collider_collide(body, VEC_ZERO, drop, 0.0f)) {
        assume_support(state, follows);
        return true;
    }
    const struct contact_summary summary = summarise_contacts(body, start->base_ground);
    const bool is_under_terrain =
        start->base_ground == FLOOR_REF && collider_terrain_depth(body, VEC_ZERO) > touch;
    if (!summary.has_others && !is_under_terrain) return false;

    state->may_overlap = summary.min_gap < -touch || is_under_terrain;
    if (state->may_overlap)
        assume_support(state,
                       !character->flies && start->up_speed <= character->view.params->takeoff_speed &&
                           (follows || (body->face != NO_CONTACT && body->contacts.gap[body->face] < touch)));
    else
        begin_among_contacts(character, start,
                             start->up_speed > character->view.params->takeoff_speed ? touch : drop, state);
    return true;
}

/* ---- A move ---- */

struct remaining_move {
    vec3 movement;
    float time;
    uint32_t segments;
};

static enum motion_mode mode_of(const struct character *character, const struct character_move *move,
                                const struct character_state *state) {
    if (character->flies || move->profile->motion.gravity_per_substep < 0.0f) return MOTION_FREE;
    const bool walks = has_gravity(character, move->profile) &&
                       stays_on_support(character, move->profile, &state->support, move->velocity.z);
    return walks ? MOTION_WALKING : MOTION_FALLING;
}

/* Takes the next segment from the remaining move. Faster parts nearby make the segments shorter. */
static void plan_segment(const struct character *character, const struct character_move *move,
                         const struct character_state *state, const struct remaining_move *rest,
                         float part_speed, struct move_segment *segment) {
    const enum motion_mode mode = mode_of(character, move, state);
    const bool walks = mode == MOTION_WALKING;
    const float longest = SEGMENT_RADII * character->body.shape.radius;
    const vec3 movement = {rest->movement.x, rest->movement.y,
                           walks ? state->support.contact.velocity.z * rest->time : rest->movement.z};
    const float needed = (vec_length(movement) + part_speed * rest->time) / longest;
    const float share = 1.0f / (float)(1 + (uint32_t)minf(needed, (float)(rest->segments - 1))),
                duration = rest->time * share;
    *segment = (struct move_segment){.from = state->feet,
                                     .movement = vec_limit(vec_scale(movement, share), longest),
                                     .coasting = vec_scale(move->coasting_velocity, duration),
                                     .time = move->end_time - (rest->time - duration),
                                     .duration = duration,
                                     .mode = mode,
                                     .support = &state->support,
                                     .gradient = walks ? state->gradient : VEC_ZERO,
                                     .may_overlap = state->may_overlap,
                                     .ledges = move->ledges};
    segment->ledges.is_enforced &= walks;
    for (uint32_t i = 0; walks && i < state->wall_count && i < CACHED_WALLS; i++)
        if (!state->walls[i].is_ledge)
            segment->known_walls[segment->known_count++] = state->walls[i].line.normal;
}

/* If there are too many parts, this gathers only a small range from the segment's end onward. Geometry that
 * is too detailed can therefore stop a character from entering, but never from leaving. */
static bool gather_for_segment(struct character *character, const struct move_segment *segment, float range) {
    const float narrow =
        maxf(NARROW_MARGIN_RADII * character->body.shape.radius, 4.0f * touch_distance(character));
    const float drop = segment->mode == MOTION_WALKING ? segment_drop(character, segment->movement)
                                                       : touch_distance(character);
    const float length = vec_length(segment->movement);
    vec3 end = vec_add(segment->from, segment->movement);
    struct collider_range wide = walking_range(character, end, maxf(range, narrow) + 0.5f * length, drop);
    wide.above += segment->mode == MOTION_WALKING ? character->step_height : 0.0f;
    if (collider_gather(&character->body, &wide)) return true;
    end = vec_add_scaled(end, vec_planar_direction(segment->movement),
                         narrow - 2.0f * touch_distance(character));
    wide.centre = end;
    wide.radius = narrow;
    return collider_gather(&character->body, &wide);
}

static void apply_segment_result(const struct character *character, struct character_move *move,
                                 const struct segment_result *result, struct character_state *state) {
    state->feet = result->feet;
    state->support = result->support;
    if (is_standing(&state->support) &&
        !stays_on_support(character, move->profile, &state->support, move->velocity.z))
        state->support.kind = SUPPORT_NONE;
    state->gradient = gradient_of_support(&state->support);
    state->may_overlap = result->may_overlap;
    state->wall_count = 0;
    for (uint32_t i = 0; i < result->touching.count; i++) {
        const struct wall *wall = &result->touching.walls[i];
        const vec3 normal = result->touching.mode == MOTION_WALKING
                                ? wall->line.normal
                                : wall_along_ground(wall->contact.normal, 0.0f, VEC_ZERO, 0.0f).normal;
        cache_wall(state, &wall->contact, (struct half_space){normal, 0.0f}, wall->is_ledge);
    }
}

/* Makes one segment of the move. Returns false if there were too many parts. */
static bool advance_one_segment(struct character *character, struct character_move *move,
                                struct character_state *state, struct remaining_move *rest) {
    struct move_segment segment;
    plan_segment(character, move, state, rest, 0.0f, &segment);
    if (!gather_for_segment(character, &segment, move->range)) return false;
    if (character->body.top_speed > 0.0f)
        plan_segment(character, move, state, rest, character->body.top_speed, &segment);
    struct segment_result result;
    if (!move_by_segment(character, &segment, &result)) return false;

    const vec3 before = move->velocity;
    respond_to_segment(character, move, &segment, &result);
    apply_segment_result(character, move, &result, state);
    const float time = rest->time - segment.duration;
    rest->movement =
        vec_add_scaled(vec_scale(rest->movement, time / rest->time), vec_sub(move->velocity, before), time);
    if (result.is_stopped) rest->movement.x = rest->movement.y = 0.0f;
    rest->time = time;
    rest->segments--;
    return true;
}

/* A jump adds to the vertical speed that the character has from running up a slope. */
static void take_off(struct character_move *move, struct character_state *state, float duration) {
    const float rate =
        maxf(vec_dot(state->gradient, vec_sub(move->velocity, state->support.contact.velocity)), 0.0f);
    move->velocity.z += rate;
    move->target.z += rate * duration;
    state->takes_off = false;
}

/* Lifts a character that is under terrain, at no more than the top speed so that its offsets stay in range.
 * Returns whether it is still under. */
static bool rise_through_terrain(struct character *character, struct character_move *move,
                                 struct character_state *state) {
    const struct step_params *params = character->view.params;
    const struct collider_range range = walking_range(character, state->feet, params->touch_distance, 0.0f);
    if (!collider_gather(&character->body, &range)) return false;
    const float depth = collider_terrain_depth(&character->body, state->feet),
                max_rise = params->top_speed * params->h;
    if (depth <= params->touch_distance) return false;
    state->feet.z += minf(depth, max_rise);
    move->target.z += minf(depth, max_rise);
    return depth > max_rise;
}

/* Moves a fast airborne character in one go, without segments, if nothing is near its path. */
static bool try_free_flight(struct character *character, const struct character_move *move,
                            struct character_state *state) {
    const vec3 movement = vec_sub(move->target, state->feet);
    const float half = 0.5f * vec_length(movement), touch = touch_distance(character);
    if (half < 2.0f * character->body.shape.radius || is_standing(&state->support)) return false;
    /* A triangle has a contact only within the smaller margin, so both must span half of the path. */
    const float margin = half + 2.0f * touch;
    const struct collider_range range =
        range_around(&character->body, vec_add_scaled(state->feet, movement, 0.5f), margin, margin, 0.0f);
    if (!collider_gather(&character->body, &range) ||
        !collider_collide(&character->body, range.centre, 0.0f, move->end_time) ||
        summarise_contacts(&character->body, FLOOR_REF).min_gap < FAR_GAP)
        return false;
    state->feet = move->target;
    assume_support(state, false);
    state->may_overlap = false;
    return true;
}

/* The fast path may have slid a walker along one wall of a wedge, and the segments back along the other. The
 * walker then has a velocity but has not moved. */
static bool is_wedged(const struct character *character, const struct character_move *move,
                      const struct character_state *state, vec3 from) {
    return state->wall_count > 0 && is_standing(&state->support) && character->body.top_speed == 0.0f &&
           move->profile->motion.restitution == 0.0f && !state->may_overlap &&
           vec_planar_length(vec_sub(state->feet, from)) <
               0.1f * character->view.params->h * vec_planar_length(move->velocity);
}

void character_move(struct character *character, struct character_move *move, struct character_state *state) {
    const struct step_params *params = character->view.params;
    const uint32_t work_before = character_work(character);
    const float max_height = state->feet.z + params->top_speed * params->h;
    move->result_flags = move->impact_count = 0;
    if (state->takes_off) take_off(move, state, params->h);
    if (state->may_overlap && rise_through_terrain(character, move, state)) {
        move->velocity = VEC_ZERO;
        assume_support(state, false);
        return;
    }
    if (try_free_flight(character, move, state)) return;

    const vec3 from = state->feet;
    struct remaining_move rest = {vec_sub(move->target, state->feet), params->h, MAX_SEGMENTS};
    while (rest.time > 0.0f) {
        if (character_work(character) - work_before <= MAX_SUBSTEP_WORK &&
            advance_one_segment(character, move, state, &rest))
            continue;
        /* The character counts as standing, so that it can steer away. */
        move->velocity = VEC_ZERO;
        move->result_flags |= JOSTLE_RESULT_OVERCROWDED;
        assume_support(state, !character->flies);
        return;
    }
    if (is_wedged(character, move, state, from)) move->velocity.x = move->velocity.y = 0.0f;
    move->velocity = vec_limit(move->velocity, params->top_speed);
    state->may_overlap |= state->feet.z > max_height;
    state->feet.z = minf(state->feet.z, max_height);
    state->mode = CONTACT_MODE_CONTROLLER_ONLY;
    state->clearance = 0.0f;
    if (move->range > 0.0f) choose_contact_mode(character, move->profile, state, move->range, false);
}
