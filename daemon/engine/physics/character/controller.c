/* Splits a character's move into segments, applies each segment's contacts to its velocity, and decides
 * whether the SIMD fast path may handle its next substeps. */
#include "daemon/engine/physics/character/controller.h"

/* ---- Velocity response ---- */

/* Whether a character with this upward speed stays on its support. */
static inline bool stays_on_support(const struct character *character, const struct profile_params *profile,
                                    const struct support *support, float rising) {
    const float limit = profile->motion.fall_speed < 0.0f ? 0.0f : character->view.params->takeoff_speed;
    return is_standing(support) && rising - support->contact.velocity.z <= limit;
}

static void record_impact(struct character_move *move, const struct surface_contact *contact, vec3 normal,
                          float speed) {
    if (speed > 0.0f && move->impact_count < MAX_IMPACTS)
        move->impacts[move->impact_count++] = (struct impact){contact->id, contact->point, normal, speed};
}

/* The share of a speed that comes back. What gravity added in this substep is not an impact. */
static float bounce_of(const struct character *character, const struct profile_params *profile, float speed,
                       vec3 normal) {
    const float impact = speed - (character->flies ? 0.0f : profile->motion.fall_speed * normal.z);
    return impact > character->view.params->bounce_speed ? profile->motion.restitution : 0.0f;
}

/* A wall's friction acts on a walker only along its level direction, so it never holds one up. */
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

static void respond_to_walls(const struct character *character, struct character_move *move,
                             const struct constraints *touching) {
    const struct velocity_change change =
        constrain_velocity(touching, &character->body.shape, move->velocity, move->coasting_velocity,
                           character_slop(character) * character->view.params->per_h);
    /* Steep slopes undo steering against a slide, which gives back the coasting speed. */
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
                    bounce = impact * bounce_of(character, move->profile, impact, change.normals[i]);
        vec3 away = change.normals[i];
        if (touching->mode == MOTION_FALLING && move->coasting_velocity.z >= 0.0f)
            away.z = minf(away.z, 0.0f);
        move->velocity = vec_add_scaled(move->velocity, away, bounce);
        record_impact(move, &wall->contact, change.normals[i], speed + bounce);
    }
}

/* A walker keeps its level speed on a slope, and its upward speed is that of the ground. */
static void respond_to_ground(const struct character *character, struct character_move *move,
                              const struct support *support, bool was_standing) {
    const struct surface_contact *ground = &support->contact;
    const vec3 relative = vec_sub(move->velocity, ground->velocity);
    const float speed = -vec_dot(relative, ground->normal);
    const float bounce = was_standing || relative.z >= 0.0f
                             ? 0.0f
                             : bounce_of(character, move->profile, speed, ground->normal);
    if (bounce > 0.0f) {
        move->velocity = vec_add_scaled(move->velocity, ground->normal, speed * (1.0f + bounce));
        record_impact(move, ground, support->normal, speed * (1.0f + bounce));
    } else if (was_standing || stays_on_support(character, move->profile, support, move->velocity.z)) {
        move->velocity.z = ground->velocity.z;
        record_impact(move, ground, support->normal, -relative.z * support->normal.z);
    }
}

/* An edge that lifts a rising character takes that height out of its jump: v^2 falls by 2 g lift. */
static void subtract_lift_energy(const struct character *character, struct character_move *move, float lift) {
    const float rising = move->velocity.z,
                gravity = move->profile->motion.fall_speed * character->view.params->per_h;
    if (rising > 0.0f && lift > 0.0f)
        move->velocity.z = sqrtf(maxf(rising * rising - 2.0f * gravity * lift, 0.0f));
}

static bool is_held_by_wall(const struct character *character, const struct segment_result *result) {
    const struct constraints *touching = &result->touching;
    for (const struct wall *wall = touching->walls; wall < touching->walls + touching->count; wall++) {
        const float upward = wall->contact.normal.z;
        if (touching->mode == MOTION_WALKING ? !wall->is_ledge
            : character->flies               ? !is_walkable(&character->body.shape, upward)
                                             : upward < MIN_SLOPE_NORMAL)
            return true;
    }
    return false;
}

static bool touches_overhang(const struct constraints *touching) {
    for (uint32_t i = 0; i < touching->count; i++)
        if (touching->walls[i].contact.normal.z < -MIN_SLOPE_NORMAL) return true;
    return false;
}

/* Corrects the move's velocity, and adds to its flags and impacts. */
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
    /* A jump that an overhang turns back onto the ground is over. */
    if (stands && segment->mode == MOTION_FALLING && touches_overhang(&result->touching))
        move->velocity.z = minf(move->velocity.z, result->support.contact.velocity.z);
    if (segment->mode == MOTION_FALLING && result->support.kind == SUPPORT_EDGE)
        subtract_lift_energy(character, move, result->feet.z - segment->from.z - segment->movement.z);
    if (stands && segment->mode != MOTION_FREE)
        respond_to_ground(character, move, &result->support, segment->mode == MOTION_WALKING);
    if (is_held_by_wall(character, result) || (result->is_stopped && !segment->ledges.holds))
        move->result_flags |= JOSTLE_RESULT_TOUCHED_WALL;
    if (result->is_crushed) move->result_flags |= JOSTLE_RESULT_CRUSHED;
}

/* ---- Support ---- */

enum {
    MAX_SEGMENTS = 64,
    MAX_SUBSTEP_WORK = 65536, /* in parts found and tested; past that a character stops short */
};

/* The margin of the smallest search, for a segment that leaves no substep to prepare for. */
#define NARROW_MARGIN_RADII 0.05f

/* A character so near the boundary of its face may be held at a crease. */
#define CREASE_RADII 0.02f

static bool falls(const struct character *character, const struct profile_params *profile) {
    return !character->flies && profile->motion.fall_speed > 0.0f;
}

static vec3 gradient_of_support(const struct support *support) {
    vec3 normal = support->contact.normal;
    normal.z = maxf(normal.z, MIN_SLOPE_NORMAL);
    return is_standing(support) ? gradient_of(normal) : VEC_ZERO;
}

/* A range that holds the feet wherever walkable ground takes them within the margin. */
static struct collider_range walking_range(const struct character *character, vec3 feet, float margin,
                                           float drop) {
    const float vertical = margin * clamp(character->body.shape.slope_tangent, 1.0f, MAX_FOLLOWED_TANGENT);
    return range_around(&character->body, feet, margin, vertical, drop);
}

/* ---- What comes next ---- */

/* Walkable terrain has a contact only under the feet, yet it may rise from the boundary of any steep
 * triangle. It then closes in faster than that boundary does, and may come through a face that hides the
 * boundary. */
static float share_clear_of_terrain(const struct collider *body, uint32_t ground) {
    if (!body->omits_terrain || contact_is_heightfield(body, ground)) return 1.0f;
    return body->hides_parts && !contact_is_heightfield(body, body->face) ? 0.0f : body->shape.slope_cosine;
}

/* From the body's contacts, for a character whose height changes by up to `slope` for each unit that it
 * moves. */
static float find_clearance(const struct character *character, uint32_t ground, float slope, float range) {
    const struct collider *body = &character->body;
    /* The slope lengthens its way, but by no more than that. */
    float clearance = minf(body->rest_gap, body->max_gap) / sqrtf(1.0f + slope * slope);
    for (uint32_t n = 0; n < body->near_count; n++) {
        const uint32_t i = body->near[n];
        float gap = body->contacts.gap[i], upward = body->contacts.normal[2][i];
        if (gap >= FAR_GAP) continue;
        if (contact_moves(body, i))
            gap -= primitive_top_speed(contact_primitive(body, i)) * character->view.params->dt;
        if (i == ground || (ground == NO_CONTACT && contact_is_floor(body, i))) continue;
        /* One triangle stands for all of a field, which may rise beyond it. */
        if (contact_is_heightfield(body, i)) gap *= body->shape.slope_cosine / upward;
        clearance = minf(clearance, gap / (1.0f + fabsf(upward) * slope));
    }
    return clamp(clearance * share_clear_of_terrain(body, ground), 0.0f, range);
}

/* How far the moving parts that can come within the range travel in the frame, at most. */
static float travel_of_parts(const struct character *character, float range) {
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

/* Whether the kernels may slide the character along its walls' lines. A ledge's line leads off the ground at
 * a corner. The line of a wall that leans changes at each crease of the ground. In a groove the walls are
 * the ground, and where one begins their lines would bar the way into it. */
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

/* Sets the mode and the clearance, from the body's contacts at the state's feet. */
static void choose_contact_mode(const struct character *character, const struct profile_params *profile,
                                struct character_state *state, float range, bool is_on_base_ground) {
    const struct collider *body = &character->body;
    const struct support *support = &state->support;
    const bool stands = is_standing(support);
    state->mode = CONTACT_MODE_EXACT;
    state->clearance = 0.0f;
    if (state->may_overlap || state->takes_off || !can_cache_walls(body, state) ||
        (stands && !falls(character, profile)))
        return;

    const float slope = is_on_base_ground ? minf(body->shape.slope_tangent, MAX_FOLLOWED_TANGENT)
                                          : vec_planar_length(state->gradient);
    const float part_travel = travel_of_parts(character, range * (1.0f + slope));
    const bool may_meet_late = stands && !support->contact.moves && profile->surface.friction == 0.0f;
    if (part_travel > (may_meet_late ? SLOW_PART_RADII * body->shape.radius : 0.0f)) return;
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

/* The line is measured from the feet. Past the capacity it only counts. */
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
    bool has_others; /* than the floor and the base ground */
    float min_gap;
};

static struct contact_summary summarise_contacts(const struct collider *body, uint32_t base_ground) {
    struct contact_summary summary = {body->hides_parts || body->rest_gap < FAR_GAP, body->rest_gap};
    for (uint32_t n = 0; n < body->near_count; n++) {
        const uint32_t i = body->near[n];
        const float gap = body->contacts.gap[i];
        if (gap >= FAR_GAP) continue;
        summary.min_gap = minf(summary.min_gap, gap);
        summary.has_others |= !contact_is_floor(body, i) && !contact_is_part(body, i, base_ground);
    }
    return summary;
}

/* For a character whose contacts cannot be trusted: it stands if it stood, until its first substep tells. */
static void assume_support(struct character_state *state, bool stands) {
    state->support = (struct support){stands ? SUPPORT_EDGE : SUPPORT_NONE,
                                      state->feet.z,
                                      {.normal = VEC_UP, .point = state->feet, .index = NO_CONTACT},
                                      VEC_UP};
    state->gradient = VEC_ZERO;
    state->wall_count = 0;
    state->mode = CONTACT_MODE_EXACT;
    state->clearance = 0.0f;
}

/* A wall's line keeps the character off all that lies behind the wall's plane, so that need not limit its
 * clearance. On uneven ground that holds only for an upright wall. */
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
        if (state->wall_count > count_before && contact.kind != CONTACT_CONE &&
            (is_ground_even || fabsf(contact.normal.z) < UPRIGHT_NORMAL))
            indices[cull_plane_count++] = indices[i];
    }
    if (cull_plane_count == 0 || state->support.kind != SUPPORT_FACE) return;
    for (uint32_t i = 0; i < cull_plane_count; i++)
        (void)collider_hide_behind(body, contact_normal(body, indices[i]), contact_point(body, indices[i]));
    collider_list_near(body, NEAR_GAP_RADII * body->shape.radius);
}

static void begin_among_contacts(struct character *character, const struct character_start *start, float drop,
                                 struct character_state *state) {
    const struct collider *body = &character->body;
    struct support *support = &state->support;
    /* The usual case is a walker on a face, with nothing else near. */
    const bool is_alone = body->near_count == 1 && body->near[0] == body->face &&
                          fabsf(body->contacts.gap[body->face]) < character_slop(character);
    *support = is_alone       ? support_on(body, body->face, 0.0f)
               : start->stood ? find_support_again(character, drop)
                              : find_support(character, drop);
    const float shift = fabsf(body->feet.z);
    const bool touches = shift <= touch_distance(character),
               is_settled = shift <= FLUSH_SHARE * touch_distance(character);
    state->gradient = gradient_of_support(support);
    if (is_standing(support) ? !stays_on_support(character, start->profile, support, start->rising)
                             : !touches) {
        state->takes_off =
            start->stood && touches && is_standing(support) && falls(character, start->profile);
        support->kind = SUPPORT_NONE;
    }
    state->mode = CONTACT_MODE_EXACT;
    state->clearance = 0.0f;
    if (!is_settled || body->overflows) return;

    const bool is_on_base_ground = is_standing(support) && start->base_ground != FLOOR_REF &&
                                   contact_is_part(body, support->contact.index, start->base_ground);
    if (body->near_count > 1 || !is_standing(support)) find_walls(character, !is_on_base_ground, state);
    /* Only a segment can tell whether an edge is a ledge. */
    if (!character->view.needs_ledges || support->kind != SUPPORT_EDGE)
        choose_contact_mode(character, start->profile, state, start->range, is_on_base_ground);
}

bool character_begin(struct character *character, const struct character_start *start,
                     struct character_state *state) {
    struct collider *body = &character->body;
    const float touch = touch_distance(character);
    const bool follows = start->stood && falls(character, start->profile);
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
                       !character->flies && start->rising <= character->view.params->takeoff_speed &&
                           (follows || (body->face != NO_CONTACT && body->contacts.gap[body->face] < touch)));
    else
        begin_among_contacts(character, start,
                             start->rising > character->view.params->takeoff_speed ? touch : drop, state);
    return true;
}

/* ---- A move ---- */

/* What is left of a move. */
struct remaining_move {
    vec3 movement;
    float time;
    uint32_t segments;
};

static enum motion_mode mode_of(const struct character *character, const struct character_move *move,
                                const struct character_state *state) {
    if (character->flies || move->profile->motion.fall_speed < 0.0f) return MOTION_FREE;
    const bool walks = falls(character, move->profile) &&
                       stays_on_support(character, move->profile, &state->support, move->velocity.z);
    return walks ? MOTION_WALKING : MOTION_FALLING;
}

/* Cuts the next segment from what is left, given how fast the parts around it move. */
static void plan_segment(const struct character *character, const struct character_move *move,
                         const struct character_state *state, const struct remaining_move *left,
                         float part_speed, struct move_segment *segment) {
    const enum motion_mode mode = mode_of(character, move, state);
    const bool walks = mode == MOTION_WALKING;
    const float longest = SEGMENT_RADII * character->body.shape.radius;
    const vec3 movement = {left->movement.x, left->movement.y,
                           walks ? state->support.contact.velocity.z * left->time : left->movement.z};
    const float needed = (vec_length(movement) + part_speed * left->time) / longest;
    const float share = 1.0f / (float)(1 + (uint32_t)minf(needed, (float)(left->segments - 1))),
                duration = left->time * share;
    *segment = (struct move_segment){.from = state->feet,
                                     .movement = vec_limit(vec_scale(movement, share), longest),
                                     .coasting = vec_scale(move->coasting_velocity, duration),
                                     .time = move->end_time - (left->time - duration),
                                     .duration = duration,
                                     .mode = mode,
                                     .support = &state->support,
                                     .gradient = walks ? state->gradient : VEC_ZERO,
                                     .may_overlap = state->may_overlap,
                                     .ledges = move->ledges};
    segment->ledges.holds &= walks;
    for (uint32_t i = 0; walks && i < state->wall_count && i < CACHED_WALLS; i++)
        if (!state->walls[i].is_ledge)
            segment->known_walls[segment->known_count++] = state->walls[i].line.normal;
}

/* Where parts are too many, it looks only from the segment's end onward. So geometry that is too fine stops a
 * character from going in, and never from going away. */
static bool gather_for(struct character *character, const struct move_segment *segment, float range) {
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

/* False if the parts were too many. */
static bool advance(struct character *character, struct character_move *move, struct character_state *state,
                    struct remaining_move *left) {
    struct move_segment segment;
    plan_segment(character, move, state, left, 0.0f, &segment);
    if (!gather_for(character, &segment, move->range)) return false;
    if (character->body.top_speed > 0.0f)
        plan_segment(character, move, state, left, character->body.top_speed, &segment);
    struct segment_result result;
    if (!move_by_segment(character, &segment, &result)) return false;

    const vec3 before = move->velocity;
    respond_to_segment(character, move, &segment, &result);
    apply_segment_result(character, move, &result, state);
    const float time = left->time - segment.duration;
    left->movement =
        vec_add_scaled(vec_scale(left->movement, time / left->time), vec_sub(move->velocity, before), time);
    if (result.is_stopped) left->movement.x = left->movement.y = 0.0f;
    left->time = time;
    left->segments--;
    return true;
}

/* A jump is relative to the slope that the character is running up. */
static void take_off(struct character_move *move, struct character_state *state, float duration) {
    const float rate =
        maxf(vec_dot(state->gradient, vec_sub(move->velocity, state->support.contact.velocity)), 0.0f);
    move->velocity.z += rate;
    move->target.z += rate * duration;
    state->takes_off = false;
}

/* It rises at the top speed at most, which keeps its offsets in range. True while it is still under. */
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

/* A fast character with nothing along its way needs no segments. */
static bool flies_freely(struct character *character, const struct character_move *move,
                         struct character_state *state) {
    const vec3 movement = vec_sub(move->target, state->feet);
    const float half = 0.5f * vec_length(movement), touch = touch_distance(character);
    if (half < 2.0f * character->body.shape.radius || is_standing(&state->support)) return false;
    /* A triangle has a contact only within the least of the margins, so each must span half the way. */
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

/* The kernels may have slid a walker along one wall of a wedge, and the segments back along the other. It
 * then has speed but has gone nowhere. */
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
    if (flies_freely(character, move, state)) return;

    const vec3 from = state->feet;
    struct remaining_move left = {vec_sub(move->target, state->feet), params->h, MAX_SEGMENTS};
    while (left.time > 0.0f) {
        if (character_work(character) - work_before <= MAX_SUBSTEP_WORK &&
            advance(character, move, state, &left))
            continue;
        /* It counts as standing, so that it can steer away. */
        move->velocity = VEC_ZERO;
        move->result_flags |= JOSTLE_RESULT_OVERCROWDED;
        assume_support(state, !character->flies);
        return;
    }
    if (is_wedged(character, move, state, from)) move->velocity.x = move->velocity.y = 0.0f;
    move->velocity = vec_limit(move->velocity, params->top_speed);
    state->may_overlap |= state->feet.z > max_height;
    state->feet.z = minf(state->feet.z, max_height);
    state->mode = CONTACT_MODE_EXACT;
    state->clearance = 0.0f;
    if (move->range > 0.0f) choose_contact_mode(character, move->profile, state, move->range, false);
}
