#include "daemon/engine/physics/character/controller.h"

#include "daemon/engine/physics/character/response.h"

enum {
    MAX_STRIDES = 64,
    MAX_SUBSTEP_WORK = 65536, /* in parts found and tested; past that a character stops short */
};

/* The margin of the smallest search, for a stride that leaves no substep to prepare for. */
#define NARROW_MARGIN_RADII 0.05f

/* A character so near the rim of its face may be held at a crease. */
#define CREASE_RADII 0.02f

static const vec3 zero = {0.0f, 0.0f, 0.0f};

static bool falls(const struct character *character, const struct profile_rules *profile) {
    return !character->flies && profile->motion.fall_speed > 0.0f;
}

static vec3 gradient_of_support(const struct support *support) {
    vec3 normal = support->contact.normal;
    normal.z = most(normal.z, MIN_SLOPE_NORMAL);
    return is_standing(support) ? gradient_of(normal) : zero;
}

/* A range that holds the feet wherever walkable ground takes them within the margin. */
static struct collider_range walking_range(const struct character *character, vec3 feet, float margin,
                                           float drop) {
    const float vertical = margin * clamp(character->body.shape.slope_tangent, 1.0f, MAX_FOLLOWED_TANGENT);
    return range_around(&character->body, feet, margin, vertical, drop);
}

/* ---- What comes next ---- */

/* Walkable terrain has a contact only under the feet, yet it may rise from the rim of any steep triangle. It
 * then closes in faster than that rim does, and may come through a face that hides the rim. */
static float share_clear_of_terrain(const struct collider *body, uint32_t ground) {
    if (!body->omits_terrain || contact_is_field(body, ground)) return 1.0f;
    return body->hides_parts && !contact_is_field(body, body->face) ? 0.0f : body->shape.slope_cosine;
}

/* From the body's contacts, for a character whose height changes by up to `slope` for each unit that it
 * moves. */
static float find_clearance(const struct character *character, uint32_t ground, float slope, float range) {
    const struct collider *body = &character->body;
    /* The slope lengthens its way, but by no more than that. */
    float clearance = least(body->rest_gap, body->max_gap) / sqrtf(1.0f + slope * slope);
    for (uint32_t n = 0; n < body->near_count; n++) {
        const uint32_t i = body->near[n];
        float gap = body->contacts.gap[i], upward = body->contacts.normal[2][i];
        if (gap >= FAR_GAP) continue;
        if (contact_moves(body, i))
            gap -= solid_top_speed(contact_solid(body, i)) * character->view.rules->dt;
        if (i == ground || (ground == NO_CONTACT && contact_is_floor(body, i))) continue;
        /* One triangle stands for all of a field, which may rise beyond it. */
        if (contact_is_field(body, i)) gap *= body->shape.slope_cosine / upward;
        clearance = least(clearance, gap / (1.0f + fabsf(upward) * slope));
    }
    return clamp(clearance * share_clear_of_terrain(body, ground), 0.0f, range);
}

/* How far the moving parts that can come within the range travel in the frame, at most. */
static float travel_of_parts(const struct character *character, float range) {
    const struct collider *body = &character->body;
    float max_travel = 0.0f;
    for (uint32_t i = 0; i < body->first_triangle && body->top_speed > 0.0f; i++) {
        const float travel = contact_moves(body, i)
                                 ? solid_top_speed(contact_solid(body, i)) * character->view.rules->dt
                                 : 0.0f;
        if (body->contacts.gap[i] - travel < range) max_travel = most(max_travel, travel);
    }
    return max_travel;
}

/* Whether the kernels may slide the character along its walls' lines. A ledge's line leads off the ground at
 * a corner. The line of a wall that leans changes at each crease of the ground. In a groove the walls are
 * the ground, and where one begins their lines would bar the way into it. */
static bool has_lasting_lines(const struct collider *body, const struct character_state *state) {
    if (state->wall_count > KEPT_WALLS || state->support.kind == SUPPORT_GROOVE) return false;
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
static void plan_ahead(const struct character *character, const struct profile_rules *profile,
                       struct character_state *state, float range, bool is_on_open_ground) {
    const struct collider *body = &character->body;
    const struct support *support = &state->support;
    const bool stands = is_standing(support);
    state->mode = CONTACT_MODE_EXACT;
    state->clearance = 0.0f;
    if (state->may_overlap || state->takes_off || !has_lasting_lines(body, state) ||
        (stands && !falls(character, profile)))
        return;

    const float slope = is_on_open_ground ? least(body->shape.slope_tangent, MAX_FOLLOWED_TANGENT)
                                          : vec_level_length(state->gradient);
    const float part_travel = travel_of_parts(character, range * (1.0f + slope));
    const bool may_meet_late = stands && !support->contact.moves && profile->surface.friction == 0.0f;
    if (part_travel > (may_meet_late ? SLOW_PART_RADII * body->shape.radius : 0.0f)) return;
    state->mode = stands ? CONTACT_MODE_GROUNDED : CONTACT_MODE_AIRBORNE;
    if (part_travel > 0.0f) state->clearance = -1.0f;
    if (part_travel > 0.0f || (stands && support->kind != SUPPORT_FACE)) return;
    const float clearance =
        find_clearance(character, stands ? support->contact.index : NO_CONTACT, slope, range);
    state->clearance = least(clearance, is_on_open_ground ? range : body->room / most(slope, 1.0f));
    if (state->clearance == 0.0f) return;
    if (stands && !is_on_open_ground)
        state->clearance = least(state->clearance, collider_inset(body, support->contact.index));
    if (body->hides_parts && (is_on_open_ground || !stands || body->face != support->contact.index))
        state->clearance = least(state->clearance, collider_inset(body, body->face));
}

/* The line is measured from the feet. Past the capacity it only counts. */
static void keep_wall(struct character_state *state, const struct surface_contact *contact,
                      struct half_space line, bool is_ledge) {
    if (!is_standing(&state->support) && fabsf(contact->normal.z) > MIN_SLOPE_NORMAL) return;
    if ((line.normal.x == 0.0f && line.normal.y == 0.0f) || draws_away(contact->normal, contact->velocity))
        return;
    line.offset += vec_dot(line.normal, state->feet);
    if (state->wall_count < KEPT_WALLS)
        state->walls[state->wall_count] =
            (struct wall_line){line, 0.0f, contact->point, contact->normal, contact->id, is_ledge};
    state->wall_count++;
}

/* ---- The start of a frame ---- */

struct survey_of_contacts {
    bool has_others; /* than the floor and the open ground */
    float min_gap;
};

static struct survey_of_contacts survey_contacts(const struct collider *body, uint32_t open_ground) {
    struct survey_of_contacts survey = {body->hides_parts || body->rest_gap < FAR_GAP, body->rest_gap};
    for (uint32_t n = 0; n < body->near_count; n++) {
        const uint32_t i = body->near[n];
        const float gap = body->contacts.gap[i];
        if (gap >= FAR_GAP) continue;
        survey.min_gap = least(survey.min_gap, gap);
        survey.has_others |= !contact_is_floor(body, i) && !contact_is_piece(body, i, open_ground);
    }
    return survey;
}

/* For a character whose contacts cannot be trusted: it stands if it stood, until its first substep tells. */
static void assume_support(struct character_state *state, bool stands) {
    const vec3 up = {0.0f, 0.0f, 1.0f};
    state->support = (struct support){stands ? SUPPORT_EDGE : SUPPORT_NONE,
                                      state->feet.z,
                                      {.normal = up, .point = state->feet, .index = NO_CONTACT},
                                      up};
    state->gradient = zero;
    state->wall_count = 0;
    state->mode = CONTACT_MODE_EXACT;
    state->clearance = 0.0f;
}

/* A wall's line keeps the character off all that lies behind the wall's plane, so that need not limit its
 * clearance. On uneven ground that holds only for an upright wall. */
static void find_walls(struct character *character, bool is_ground_even, struct character_state *state) {
    struct collider *body = &character->body;
    const vec3 gradient = state->support.kind == SUPPORT_FACE ? state->gradient : zero;
    uint32_t indices[MAX_SOLVER_PLANES];
    const uint32_t count = list_touching(body, LINE_GAP_RADII * body->shape.radius, false, indices);
    uint32_t screen_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct tread tread;
        if (is_standing(&state->support) && find_tread(character, indices[i], gradient, &tread)) continue;
        const struct surface_contact contact = collider_contact(body, indices[i]);
        const uint32_t count_before = state->wall_count;
        keep_wall(state, &contact,
                  wall_along_ground(contact.normal, -most(contact.gap, 0.0f), state->gradient, 0.0f), false);
        if (state->wall_count > count_before && contact.kind != CONTACT_CONE &&
            (is_ground_even || fabsf(contact.normal.z) < UPRIGHT_NORMAL))
            indices[screen_count++] = indices[i];
    }
    if (screen_count == 0 || state->support.kind != SUPPORT_FACE) return;
    for (uint32_t i = 0; i < screen_count; i++)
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
    const bool touches = shift <= character_touch(character),
               is_settled = shift <= FLUSH_SHARE * character_touch(character);
    state->gradient = gradient_of_support(support);
    if (is_standing(support) ? !keeps_to(character, start->profile, support, start->rising) : !touches) {
        state->takes_off =
            start->stood && touches && is_standing(support) && falls(character, start->profile);
        support->kind = SUPPORT_NONE;
    }
    state->mode = CONTACT_MODE_EXACT;
    state->clearance = 0.0f;
    if (!is_settled || body->overflows) return;

    const bool is_on_open_ground = is_standing(support) && start->open_ground != FLOOR_PIECE &&
                                   contact_is_piece(body, support->contact.index, start->open_ground);
    if (body->near_count > 1 || !is_standing(support)) find_walls(character, !is_on_open_ground, state);
    /* Only a stride can tell whether an edge is a ledge. */
    if (!character->view.needs_ledges || support->kind != SUPPORT_EDGE)
        plan_ahead(character, start->profile, state, start->range, is_on_open_ground);
}

bool character_begin(struct character *character, const struct character_start *start,
                     struct character_state *state) {
    struct collider *body = &character->body;
    const float touch = character_touch(character);
    const bool follows = start->stood && falls(character, start->profile);
    const float drop = follows ? stride_drop(character, zero) : touch;
    state->feet = zero;
    state->may_overlap = state->takes_off = false;
    state->wall_count = 0;
    const struct collider_range range = walking_range(character, zero, start->range, drop);
    if (!collider_gather(body, &range) || !collider_collide(body, zero, drop, 0.0f)) {
        assume_support(state, follows);
        return true;
    }
    const struct survey_of_contacts survey = survey_contacts(body, start->open_ground);
    const bool is_under_terrain =
        start->open_ground == FLOOR_PIECE && collider_terrain_depth(body, zero) > touch;
    if (!survey.has_others && !is_under_terrain) return false;

    state->may_overlap = survey.min_gap < -touch || is_under_terrain;
    if (state->may_overlap)
        assume_support(state,
                       !character->flies && start->rising <= character->view.rules->takeoff_speed &&
                           (follows || (body->face != NO_CONTACT && body->contacts.gap[body->face] < touch)));
    else
        begin_among_contacts(character, start,
                             start->rising > character->view.rules->takeoff_speed ? touch : drop, state);
    return true;
}

/* ---- A move ---- */

/* What is left of a move. */
struct journey {
    vec3 movement;
    float time;
    uint32_t strides;
};

static enum motion_mode mode_of(const struct character *character, const struct character_move *move,
                                const struct character_state *state) {
    if (character->flies || move->profile->motion.fall_speed < 0.0f) return MOTION_FREE;
    const bool walks = falls(character, move->profile) &&
                       keeps_to(character, move->profile, &state->support, move->velocity.z);
    return walks ? MOTION_WALKING : MOTION_FALLING;
}

/* Cuts the next stride from what is left, given how fast the parts around it move. */
static void plan_stride(const struct character *character, const struct character_move *move,
                        const struct character_state *state, const struct journey *left, float part_speed,
                        struct stride *stride) {
    const enum motion_mode mode = mode_of(character, move, state);
    const bool walks = mode == MOTION_WALKING;
    const float longest = STRIDE_RADII * character->body.shape.radius;
    const vec3 movement = {left->movement.x, left->movement.y,
                           walks ? state->support.contact.velocity.z * left->time : left->movement.z};
    const float needed = (vec_length(movement) + part_speed * left->time) / longest;
    const float share = 1.0f / (float)(1 + (uint32_t)least(needed, (float)(left->strides - 1))),
                duration = left->time * share;
    *stride = (struct stride){.from = state->feet,
                              .movement = vec_limit(vec_scale(movement, share), longest),
                              .coasting = vec_scale(move->coasting_velocity, duration),
                              .time = move->end_time - (left->time - duration),
                              .duration = duration,
                              .mode = mode,
                              .support = &state->support,
                              .gradient = walks ? state->gradient : zero,
                              .may_overlap = state->may_overlap,
                              .ledges = move->ledges};
    stride->ledges.holds &= walks;
    for (uint32_t i = 0; walks && i < state->wall_count && i < KEPT_WALLS; i++)
        if (!state->walls[i].is_ledge)
            stride->known_walls[stride->known_count++] = state->walls[i].line.normal;
}

/* Where parts are too many, it looks only from the stride's end onward. So geometry that is too fine stops a
 * character from going in, and never from going away. */
static bool gather_for(struct character *character, const struct stride *stride, float range) {
    const float narrow =
        most(NARROW_MARGIN_RADII * character->body.shape.radius, 4.0f * character_touch(character));
    const float drop = stride->mode == MOTION_WALKING ? stride_drop(character, stride->movement)
                                                      : character_touch(character);
    const float length = vec_length(stride->movement);
    vec3 end = vec_add(stride->from, stride->movement);
    struct collider_range wide = walking_range(character, end, most(range, narrow) + 0.5f * length, drop);
    wide.above += stride->mode == MOTION_WALKING ? character->step_height : 0.0f;
    if (collider_gather(&character->body, &wide)) return true;
    end = vec_add_scaled(end, vec_level_direction(stride->movement),
                         narrow - 2.0f * character_touch(character));
    wide.centre = end;
    wide.radius = narrow;
    return collider_gather(&character->body, &wide);
}

static void absorb_stride(const struct character *character, struct character_move *move,
                          const struct stride_result *result, struct character_state *state) {
    state->feet = result->feet;
    state->support = result->support;
    if (is_standing(&state->support) &&
        !keeps_to(character, move->profile, &state->support, move->velocity.z))
        state->support.kind = SUPPORT_NONE;
    state->gradient = gradient_of_support(&state->support);
    state->may_overlap = result->may_overlap;
    state->wall_count = 0;
    for (uint32_t i = 0; i < result->touching.count; i++) {
        const struct wall *wall = &result->touching.walls[i];
        const vec3 normal = result->touching.mode == MOTION_WALKING
                                ? wall->line.normal
                                : wall_along_ground(wall->contact.normal, 0.0f, zero, 0.0f).normal;
        keep_wall(state, &wall->contact, (struct half_space){normal, 0.0f}, wall->is_ledge);
    }
}

/* False if the parts were too many. */
static bool advance(struct character *character, struct character_move *move, struct character_state *state,
                    struct journey *left) {
    struct stride stride;
    plan_stride(character, move, state, left, 0.0f, &stride);
    if (!gather_for(character, &stride, move->range)) return false;
    if (character->body.top_speed > 0.0f)
        plan_stride(character, move, state, left, character->body.top_speed, &stride);
    struct stride_result result;
    if (!take_stride(character, &stride, &result)) return false;

    const vec3 before = move->velocity;
    respond_to_stride(character, move, &stride, &result);
    absorb_stride(character, move, &result, state);
    const float time = left->time - stride.duration;
    left->movement =
        vec_add_scaled(vec_scale(left->movement, time / left->time), vec_sub(move->velocity, before), time);
    if (result.is_stopped) left->movement.x = left->movement.y = 0.0f;
    left->time = time;
    left->strides--;
    return true;
}

/* A jump is relative to the slope that the character is running up. */
static void take_off(struct character_move *move, struct character_state *state, float duration) {
    const float rate =
        most(vec_dot(state->gradient, vec_sub(move->velocity, state->support.contact.velocity)), 0.0f);
    move->velocity.z += rate;
    move->target.z += rate * duration;
    state->takes_off = false;
}

/* It rises at the top speed at most, which keeps its offsets in range. True while it is still under. */
static bool rise_through_terrain(struct character *character, struct character_move *move,
                                 struct character_state *state) {
    const struct rules *rules = character->view.rules;
    const struct collider_range range = walking_range(character, state->feet, rules->touch_distance, 0.0f);
    if (!collider_gather(&character->body, &range)) return false;
    const float depth = collider_terrain_depth(&character->body, state->feet),
                max_rise = rules->top_speed * rules->h;
    if (depth <= rules->touch_distance) return false;
    state->feet.z += least(depth, max_rise);
    move->target.z += least(depth, max_rise);
    return depth > max_rise;
}

/* A fast character with nothing along its way needs no strides. */
static bool flies_freely(struct character *character, const struct character_move *move,
                         struct character_state *state) {
    const vec3 movement = vec_sub(move->target, state->feet);
    const float half = 0.5f * vec_length(movement), touch = character_touch(character);
    if (half < 2.0f * character->body.shape.radius || is_standing(&state->support)) return false;
    /* A triangle has a contact only within the least of the margins, so each must span half the way. */
    const float margin = half + 2.0f * touch;
    const struct collider_range range =
        range_around(&character->body, vec_add_scaled(state->feet, movement, 0.5f), margin, margin, 0.0f);
    if (!collider_gather(&character->body, &range) ||
        !collider_collide(&character->body, range.centre, 0.0f, move->end_time) ||
        survey_contacts(&character->body, FLOOR_PIECE).min_gap < FAR_GAP)
        return false;
    state->feet = move->target;
    assume_support(state, false);
    state->may_overlap = false;
    return true;
}

/* The kernels may have slid a walker along one wall of a wedge, and the strides back along the other. It then
 * has speed but has gone nowhere. */
static bool is_wedged(const struct character *character, const struct character_move *move,
                      const struct character_state *state, vec3 from) {
    return state->wall_count > 0 && is_standing(&state->support) && character->body.top_speed == 0.0f &&
           move->profile->motion.restitution == 0.0f && !state->may_overlap &&
           vec_level_length(vec_sub(state->feet, from)) <
               0.1f * character->view.rules->h * vec_level_length(move->velocity);
}

void character_move(struct character *character, struct character_move *move, struct character_state *state) {
    const struct rules *rules = character->view.rules;
    const uint32_t work_before = character_work(character);
    const float max_height = state->feet.z + rules->top_speed * rules->h;
    move->result_flags = move->impact_count = 0;
    if (state->takes_off) take_off(move, state, rules->h);
    if (state->may_overlap && rise_through_terrain(character, move, state)) {
        move->velocity = zero;
        assume_support(state, false);
        return;
    }
    if (flies_freely(character, move, state)) return;

    const vec3 from = state->feet;
    struct journey left = {vec_sub(move->target, state->feet), rules->h, MAX_STRIDES};
    while (left.time > 0.0f) {
        if (character_work(character) - work_before <= MAX_SUBSTEP_WORK &&
            advance(character, move, state, &left))
            continue;
        /* It counts as standing, so that it can steer away. */
        move->velocity = zero;
        move->result_flags |= JOSTLE_RESULT_OVERCROWDED;
        assume_support(state, !character->flies);
        return;
    }
    if (is_wedged(character, move, state, from)) move->velocity.x = move->velocity.y = 0.0f;
    move->velocity = vec_limit(move->velocity, rules->top_speed);
    state->may_overlap |= state->feet.z > max_height;
    state->feet.z = least(state->feet.z, max_height);
    state->mode = CONTACT_MODE_EXACT;
    state->clearance = 0.0f;
    if (move->range > 0.0f) plan_ahead(character, move->profile, state, move->range, false);
}
