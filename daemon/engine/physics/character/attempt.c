#include "daemon/engine/physics/character/attempt.h"

#include "daemon/engine/physics/character/depenetration.h"

enum { MAX_ITERATIONS = 12 };

/* Short of a whole radius, past which the spine could be through a wall. */
#define MAX_TRAVEL_RADII 0.95f

/* Of the touching distance: how far past its rim a ledge holds the feet. There it is seen in every stride. */
#define LEDGE_MARGIN_SHARE 0.5f

/* A rim and a wall form a narrow wedge if they meet at under 45 degrees. */
#define MIN_WEDGE_COSINE 0.7f

/* A step's plane tells how far it lifts a shape only if it is not too steep, and the lift is small. */
#define MIN_LIFTING_NORMAL 0.3f
#define MAX_PLANE_LIFT_RADII 0.05f

#define SAME_WALL_COSINE 0.9999f

/* Of the slop: a place that is solved for twice may differ by so much. */
#define ROUNDING_SHARE 0.02f

/* ---- Steps ---- */

static const struct step *known_step(const struct attempt *attempt, uint32_t index) {
    for (uint32_t i = 0; i < attempt->step_count; i++)
        if (attempt->steps[i].index == index) return &attempt->steps[i];
    return NULL;
}

/* Probes are costly, so a wall that has been met before or during the stride is not probed again. */
static bool is_known_wall(const struct attempt *attempt, uint32_t index) {
    const vec3 normal = contact_normal(&attempt->character->body, index);
    for (uint32_t i = 0; i < attempt->stride->known_count; i++)
        if (vec_dot(normal, attempt->stride->known_walls[i]) > SAME_WALL_COSINE) return true;
    const struct constraints *met = &attempt->constraints;
    for (const struct wall *wall = met->walls; wall < met->walls + met->count; wall++)
        if (!wall->is_ledge && vec_dot(normal, wall->contact.normal) > SAME_WALL_COSINE) return true;
    return false;
}

/* A walker that is already on a step is first lowered to the ground beside it. Measured from there, the step
 * that bears it could seem too high, and would throw it back as a wall. */
static bool probe_step(const struct attempt *attempt, uint32_t index, struct tread *tread) {
    const struct stride *stride = attempt->stride;
    return starts_on_face(stride) ? find_tread(attempt->character, index, stride->gradient, tread)
                                  : find_tread_from_edge(attempt->character, index, stride->from.z, tread);
}

/* Parts that share an edge give the same contact, and need only one probe between them. */
static bool learn_step(struct attempt *attempt, uint32_t index) {
    struct character *character = attempt->character;
    if (attempt->step_count == MAX_STEPS || is_known_wall(attempt, index)) return false;
    struct step *step = &attempt->steps[attempt->step_count];
    *step = (struct step){.index = index, .point = contact_point(&character->body, index)};
    const struct step *twin = attempt->steps;
    while (vec_length(vec_sub(twin->point, step->point)) > character_touch(character)) twin++;
    if (twin < step)
        step->tread = twin->tread;
    else if (!probe_step(attempt, index, &step->tread))
        return false;
    attempt->step_count++;
    return true;
}

/* ---- Ground ---- */

struct bearing {
    uint32_t index;
    float height; /* of the feet on it */
};

static float height_on(const struct collider *body, uint32_t index) {
    return body->feet.z - body->contacts.gap[index] / body->contacts.normal[2][index];
}

/* Whether a walker that stays on the ground hangs on the side of an edge, with no face at its feet. It may
 * not drop off, so the way back up must be open, whatever its step height. */
static bool hangs_on(const struct attempt *attempt, uint32_t index) {
    const struct stride *stride = attempt->stride;
    const struct collider *body = &attempt->character->body;
    return stride->ledges.holds && !starts_on_face(stride) &&
           vec_dot(stride->gradient, contact_normal(body, index)) < 0.0f &&
           (body->face == NO_CONTACT ||
            body->contacts.point[2][body->face] < stride->from.z - character_touch(attempt->character));
}

/* An edge may bear a wide shape with a gentle normal, and yet be too high to climb. */
static bool is_too_high(struct attempt *attempt, uint32_t index) {
    const struct character *character = attempt->character;
    const struct collider *body = &character->body;
    const float from = attempt->stride->from.z, slop = character_slop(character);
    return attempt->stride->mode == MOTION_WALKING && body->contacts.kind[index] == CONTACT_EDGE &&
           body->contacts.point[2][index] > from + character->step_height + character_touch(character) &&
           height_on(body, index) > from + slop && !hangs_on(attempt, index) && !known_step(attempt, index) &&
           !learn_step(attempt, index);
}

/* A steep contact's plane lifts far too much, so the sphere is set on the step's edge instead. Where that
 * edge slopes it is too little, and the next iteration adds the rest. */
static float height_on_step(const struct attempt *attempt, const struct step *step) {
    const struct collider *body = &attempt->character->body;
    const float gap = body->contacts.gap[step->index], upward = body->contacts.normal[2][step->index];
    const float slop = character_slop(attempt->character), radius = body->shape.radius;
    if (gap >= FAR_GAP || (upward <= 0.0f && gap >= -slop)) return -FAR_GAP;
    if (fabsf(gap) <= slop && upward < MIN_LIFTING_NORMAL) return body->feet.z;
    const float on_plane = upward > 0.0f ? height_on(body, step->index) : FAR_GAP;
    if (on_plane - body->feet.z < MAX_PLANE_LIFT_RADII * radius) return on_plane;

    const vec3 point = contact_point(body, step->index);
    const bool is_edge = body->contacts.kind[step->index] == CONTACT_EDGE && upward > MIN_SLOPE_NORMAL;
    const float distance = least(vec_level_length(vec_sub(point, body->feet)), radius);
    const float on_edge =
        (is_edge ? point.z : step->tread.height) + sqrtf(radius * radius - distance * distance) - radius;
    return least(on_plane, most(on_edge, body->feet.z - gap));
}

/* The highest ground or step. An edge that is too high to climb is turned into a wall. */
static struct bearing highest_bearing(struct attempt *attempt) {
    struct collider *body = &attempt->character->body;
    uint32_t index = nearest_ground(body).index;
    for (; index != NO_CONTACT && is_too_high(attempt, index); index = nearest_ground(body).index)
        body->contacts.kind[index] = CONTACT_CONE;
    struct bearing best = {index, index != NO_CONTACT ? height_on(body, index) : -FAR_GAP};
    for (const struct step *step = attempt->steps; step < attempt->steps + attempt->step_count; step++) {
        const float height = height_on_step(attempt, step);
        if (height > best.height) best = (struct bearing){step->index, height};
    }
    return best;
}

static float height_in(const struct attempt *attempt, const struct half_space *groove, vec3 movement) {
    return attempt->stride->from.z +
           (groove->offset - groove->normal.x * movement.x - groove->normal.y * movement.y) /
               groove->normal.z;
}

static float groove_height(const struct attempt *attempt) {
    return height_in(attempt, &attempt->groove, vec_sub(attempt->feet, attempt->stride->from));
}

static void redraw_lines(struct constraints *constraints) {
    for (uint32_t i = 0; i < constraints->count; i++) set_wall_line(&constraints->walls[i], constraints);
}

static void walk_on(struct attempt *attempt, vec3 normal, float height) {
    struct constraints *constraints = &attempt->constraints;
    normal.z = most(normal.z, MIN_SLOPE_NORMAL);
    const bool lands = constraints->mode != MOTION_WALKING;
    constraints->mode = MOTION_WALKING;
    constraints->gradient = gradient_of(normal);
    attempt->feet.z = height;
    const vec3 movement = vec_sub(attempt->feet, attempt->stride->from);
    constraints->height = movement.z - vec_dot(constraints->gradient, movement);
    if (lands) redraw_lines(constraints);
}

/* Ground below this is no longer the slope that a walker was on, and is left to a step down. */
static float lowest_followed(const struct attempt *attempt) {
    const struct stride *stride = attempt->stride;
    const struct character *character = attempt->character;
    if (attempt->constraints.mode != MOTION_WALKING) return attempt->feet.z;
    const float distance =
        stride->mode == MOTION_WALKING ? vec_level_length(vec_sub(attempt->feet, stride->from)) : 0.0f;
    const float fall = distance * least(character->body.shape.slope_tangent, MAX_FOLLOWED_TANGENT);
    return least(stride->from.z + least(attempt->wanted.z, 0.0f) - fall, attempt->feet.z) -
           character_slop(character);
}

/* An edge's plane lifts the shape a little too far, and there the contact may be the cone's, which is no
 * ground. Unless that is known as a step, the feet would drop back into the edge, and so on without end. */
static void follow_lifting_edge(struct attempt *attempt) {
    const uint32_t index = attempt->lifting_edge;
    if (index != NO_CONTACT && attempt->character->body.contacts.kind[index] == CONTACT_CONE &&
        !known_step(attempt, index))
        (void)learn_step(attempt, index);
    attempt->lifting_edge = NO_CONTACT;
}

/* Sets the feet on the ground, if that is near. False if their height is only an estimate. */
static bool meet_ground(struct attempt *attempt) {
    struct collider *body = &attempt->character->body;
    if (attempt->stride->mode == MOTION_FREE) return true;
    follow_lifting_edge(attempt);
    struct bearing bearing = highest_bearing(attempt);
    /* Until the feet are on their face, what lies under it is not hidden, and may seem to bear them. */
    const uint32_t face = body->face;
    const bool is_under_face = face != NO_CONTACT && face != bearing.index &&
                               body->contacts.kind[face] == CONTACT_FEET &&
                               body->contacts.gap[face] < -character_touch(attempt->character);
    if (is_under_face) bearing = (struct bearing){face, height_on(body, face)};
    const float before = attempt->feet.z, slop = character_slop(attempt->character);
    attempt->ground = NO_CONTACT;
    if (attempt->has_groove && groove_height(attempt) > bearing.height) {
        walk_on(attempt, attempt->groove.normal, groove_height(attempt));
    } else if (bearing.height >= lowest_followed(attempt)) {
        attempt->ground = bearing.index;
        walk_on(attempt, contact_normal(body, bearing.index), bearing.height);
    } else if (attempt->stride->mode == MOTION_FALLING) {
        attempt->constraints.mode = MOTION_FALLING;
    } else {
        walk_on(attempt, (vec3){0.0f, 0.0f, 1.0f}, before);
    }
    const float shift = fabsf(attempt->feet.z - before);
    if (shift > 0.0f) collider_shift(body, attempt->feet);
    if (shift <= slop || is_under_face) return !is_under_face;
    if (attempt->ground == NO_CONTACT) return false;
    const uint32_t kind = body->contacts.kind[attempt->ground];
    if (kind == CONTACT_EDGE && attempt->feet.z > before && attempt->stride->mode == MOTION_WALKING)
        attempt->lifting_edge = attempt->ground;
    return kind == CONTACT_FEET && shift < body->reach;
}

/* ---- Walls ---- */

static bool is_same_wall(const struct wall *a, const struct wall *b, enum motion_mode mode) {
    return vec_dot(a->contact.normal, b->contact.normal) > 0.99999f && a->is_ledge == b->is_ledge &&
           (mode != MOTION_WALKING || vec_length(vec_sub(a->line.normal, b->line.normal)) < 0.005f);
}

/* A wall that is met again takes the place of its older plane. False if there are too many. */
static bool add_wall(struct attempt *attempt, struct wall wall) {
    struct constraints *constraints = &attempt->constraints;
    if (constraints->mode == MOTION_WALKING) set_wall_line(&wall, constraints);
    uint32_t i = 0;
    while (i < constraints->count && !is_same_wall(&constraints->walls[i], &wall, constraints->mode)) i++;
    if (i == MAX_SOLVER_PLANES) return false;
    constraints->walls[i] = wall;
    constraints->count += i == constraints->count;
    return true;
}

static struct wall wall_of(const struct attempt *attempt, uint32_t index) {
    const struct character *character = attempt->character;
    const struct overlap *overlap = overlap_of(character, index);
    struct wall wall = {.contact = collider_contact(&character->body, index)};
    wall.offset =
        vec_dot(wall.contact.normal, vec_sub(attempt->feet, attempt->stride->from)) - wall.contact.gap;
    wall.pushes = overlap || wall.contact.moves;
    /* One that is walking out of a solid has that speed, so that others make way for it. */
    if (overlap && overlap->depth > 0.25f * character->body.shape.radius)
        wall.contact.velocity =
            vec_add_scaled(wall.contact.velocity, overlap->normal, character->view.rules->escape_speed);
    if (overlap) wall.contact.velocity = vec_scale(wall.contact.velocity, character->overlaps.scale);
    return wall;
}

/* Of the grooves that pairs of still walls form, takes the one that is highest where the character is going.
 */
static void look_for_groove(struct attempt *attempt) {
    const struct constraints *constraints = &attempt->constraints;
    const struct character_shape *shape = &attempt->character->body.shape;
    float highest = -FAR_GAP;
    for (const struct wall *a = constraints->walls + 1; a < constraints->walls + constraints->count; a++) {
        for (const struct wall *b = constraints->walls; b < a; b++) {
            const struct half_space sides[2] = {{a->contact.normal, a->offset},
                                                {b->contact.normal, b->offset}};
            struct half_space groove;
            const bool curves = a->contact.kind != CONTACT_FACE || b->contact.kind != CONTACT_FACE;
            if (a->is_ledge || a->pushes || b->is_ledge || b->pushes ||
                sides[0].normal.z + sides[1].normal.z <= 0.0f ||
                !find_groove(sides, 2, curves ? slope_sine(shape) : max_groove_sine(shape), &groove) ||
                height_in(attempt, &groove, attempt->wanted) <= highest)
                continue;
            const bool is_steep =
                vec_level_length(groove.normal) > max_groove_sine(shape) + GROOVE_SINE_SLACK;
            attempt->meets_steep_groove |= is_steep;
            if (is_steep && !attempt->follows_steep_grooves) continue;
            highest = height_in(attempt, &groove, attempt->wanted);
            attempt->groove = groove;
            attempt->has_groove = true;
        }
    }
    if (!attempt->has_groove || (attempt->ground != NO_CONTACT && groove_height(attempt) <= attempt->feet.z))
        return;
    walk_on(attempt, attempt->groove.normal, groove_height(attempt));
    redraw_lines(&attempt->constraints);
}

static bool solve_movement(const struct attempt *attempt, vec3 wanted, struct plane_solution *solution) {
    const struct character *character = attempt->character;
    return constrain_movement(&attempt->constraints, &character->body.shape, wanted,
                              attempt->stride->coasting, character_slop(character), solution);
}

/* Whether the body's contacts still hold at the feet. Parts that are hidden under its face may touch it once
 * the feet pass that face's rim. */
static bool can_shift(const struct attempt *attempt) {
    const struct collider *body = &attempt->character->body;
    const float distance = vec_length(vec_sub(attempt->feet, body->feet)),
                slop = character_slop(attempt->character);
    return distance <= slop && (distance <= ROUNDING_SHARE * slop || !body->hides_parts ||
                                distance <= collider_inset(body, body->face));
}

/* Moves the feet to the nearest place that the walls allow. */
static enum outcome keep_to_walls(struct attempt *attempt) {
    struct collider *body = &attempt->character->body;
    if (attempt->stride->mode == MOTION_WALKING && attempt->constraints.count > 1) look_for_groove(attempt);
    struct plane_solution solution;
    if (!solve_movement(attempt, attempt->wanted, &solution)) return OUTCOME_NO_ROOM;
    attempt->feet = vec_add(attempt->stride->from, solution.point);
    const vec3 travel = {solution.point.x, solution.point.y,
                         attempt->constraints.mode == MOTION_WALKING ? 0.0f : solution.point.z};
    if (vec_length(travel) > MAX_TRAVEL_RADII * body->shape.radius) return OUTCOME_NO_ROOM;
    if (!can_shift(attempt)) return OUTCOME_AGAIN;
    collider_shift(body, attempt->feet);
    return OUTCOME_CLEAR;
}

static enum outcome meet_walls(struct attempt *attempt, bool was_shifted) {
    const struct collider *body = &attempt->character->body;
    const float slop = character_slop(attempt->character);
    uint32_t indices[MAX_SOLVER_PLANES];
    const uint32_t count = list_touching(body, slop, attempt->stride->mode == MOTION_FREE, indices);
    uint32_t wall_count = 0;
    float deepest = 0.0f;
    for (uint32_t i = 0; i < count; i++) {
        const float gap = body->contacts.gap[indices[i]];
        /* A shift leaves only lower bounds on the gaps. */
        if (was_shifted && gap < -slop) return OUTCOME_AGAIN;
        if (known_step(attempt, indices[i])) continue;
        if (attempt->stride->mode == MOTION_WALKING && learn_step(attempt, indices[i])) {
            if (gap >= -slop) continue;
            (void)meet_ground(attempt);
            return OUTCOME_AGAIN;
        }
        if (!add_wall(attempt, wall_of(attempt, indices[i]))) return OUTCOME_NO_ROOM;
        wall_count++;
        deepest = least(deepest, gap);
    }
    if (wall_count == 0) return OUTCOME_CLEAR;
    const enum outcome outcome = keep_to_walls(attempt);
    return outcome == OUTCOME_CLEAR && deepest < -2.0f * slop ? OUTCOME_NO_ROOM : outcome;
}

/* ---- Ledges ---- */

bool is_pushed(const struct attempt *attempt) {
    const struct constraints *constraints = &attempt->constraints;
    for (const struct wall *wall = constraints->walls; wall < constraints->walls + constraints->count; wall++)
        if (wall->pushes && wall->offset > character_slop(attempt->character)) return true;
    return false;
}

static bool passes_ledge(const struct attempt *attempt, vec3 outward) {
    const struct ledge_rule *rule = &attempt->stride->ledges;
    return rule->is_knocked &&
           vec_dot(rule->velocity, outward) > most(vec_dot(rule->desired_velocity, outward), 0.0f) +
                                                  attempt->character->view.rules->takeoff_speed;
}

/* A bare ridge or a groove may cross over a face that the walker cannot step down to. The rims of that face
 * would let the walker in and never let it out. */
static bool passes_over(const struct attempt *attempt, const struct ledge *ledge) {
    return !starts_on_face(attempt->stride) && (attempt->ground != NO_CONTACT || attempt->has_groove) &&
           !ledge->touches;
}

/* Whether a wall is just behind the rim. One that curves away is near, though no stride along it touches it.
 */
static bool is_near_wall(const struct attempt *attempt, const struct ledge *ledge) {
    const struct collider *body = &attempt->character->body;
    for (uint32_t n = 0; n < body->near_count; n++) {
        const uint32_t i = body->near[n];
        if (body->contacts.gap[i] < NEAR_GAP_RADII * body->shape.radius &&
            body->contacts.normal[2][i] < MIN_LIFTING_NORMAL && !known_step(attempt, i) &&
            vec_dot(contact_normal(body, i), ledge->outward) > MIN_WEDGE_COSINE)
            return true;
    }
    return false;
}

/* A wall may bar every way straight in from beyond a rim, so there a walker may follow any wall. It may also
 * follow one out over a rim that meets it in a narrow wedge, since it could have come in that way. */
static bool follows_wall(const struct attempt *attempt, const struct ledge *ledge, bool is_beyond) {
    const struct constraints *constraints = &attempt->constraints;
    for (const struct wall *wall = constraints->walls; wall < constraints->walls + constraints->count; wall++)
        if (!wall->is_ledge && (is_beyond || vec_dot(wall->line.normal, ledge->outward) > MIN_WEDGE_COSINE))
            return true;
    return is_beyond && is_near_wall(attempt, ledge);
}

/* A character that starts well beyond the rim goes no farther, unless it stands on something else. */
static enum outcome meet_ledge(struct attempt *attempt) {
    struct character *character = attempt->character;
    struct ledge ledge;
    if (!attempt->stride->ledges.holds || is_pushed(attempt) || !find_ledge(character, &ledge) ||
        passes_ledge(attempt, ledge.outward))
        return OUTCOME_CLEAR;
    const vec3 inward = vec_scale(ledge.outward, -1.0f), from = attempt->stride->from;
    const float limit =
        vec_dot(inward, vec_sub(ledge.point, from)) - LEDGE_MARGIN_SHARE * character_touch(character);
    const bool is_beyond = limit > character_touch(character);
    if (!ledge.bears && (is_beyond || passes_over(attempt, &ledge))) return OUTCOME_CLEAR;
    if (follows_wall(attempt, &ledge, is_beyond)) return OUTCOME_CLEAR;
    const struct wall wall = {.contact = {.normal = inward, .point = ledge.point, .index = NO_CONTACT},
                              .offset = is_beyond ? 0.0f : limit,
                              .is_ledge = true};
    return add_wall(attempt, wall) ? keep_to_walls(attempt) : OUTCOME_NO_ROOM;
}

/* ---- An attempt ---- */

/* The plane of a wall that is met during a stride may pass behind the stride's start, though the wall does
 * not. A character that wants to stand is exempt, so that it can still be moved out of a wall that it starts
 * in. */
static bool is_thrown_back(const struct attempt *attempt) {
    const vec3 wanted = attempt->wanted,
               correction = vec_sub(vec_sub(attempt->feet, attempt->stride->from), wanted);
    const float squared = wanted.x * wanted.x + wanted.y * wanted.y;
    if (correction.x * correction.x + correction.y * correction.y <= squared) return false;
    return attempt->stride->mode == MOTION_WALKING && squared > 0.0f &&
           vec_level_length(correction) > sqrtf(squared) + 2.0f * character_touch(attempt->character);
}

static bool nears_goal(vec3 wanted, vec3 correction, float slack) {
    const float length = vec_length(wanted);
    return vec_length(correction) <= length + slack && vec_dot(correction, wanted) <= slack * length;
}

/* Planes from other places than the start can be wrong about it, and would make a wedged character shake.
 * And one that ends beyond its goal has been pushed out on the far side of a gap. Steep slopes rightly undo a
 * falling character's steering, so its goal is uncertain by that much. */
static bool makes_progress(const struct attempt *attempt) {
    if (attempt->constraints.count < 2) return attempt->constraints.count == 0 || !is_thrown_back(attempt);
    float slack = character_slop(attempt->character);
    if (attempt->constraints.mode == MOTION_FALLING)
        slack += vec_level_length(vec_sub(attempt->wanted, attempt->stride->coasting));
    const vec3 wanted = attempt->wanted,
               correction = vec_sub(vec_sub(attempt->feet, attempt->stride->from), wanted);
    /* One that lands may rightly be turned aside by its fall. */
    if (attempt->stride->mode != MOTION_WALKING && nears_goal(wanted, correction, slack)) return true;
    return attempt->constraints.mode == MOTION_WALKING &&
           nears_goal((vec3){wanted.x, wanted.y, 0.0f}, (vec3){correction.x, correction.y, 0.0f}, slack);
}

/* How far the walls would move a character that wanted to stand, over how far the farthest of them comes. */
static float push_ratio(const struct attempt *attempt) {
    const struct constraints *constraints = &attempt->constraints;
    float push = TINY_LENGTH;
    for (const struct wall *wall = constraints->walls; wall < constraints->walls + constraints->count;
         wall++) {
        const float own_rise = constraints->mode == MOTION_WALKING ? constraints->height : 0.0f;
        push = most(push, wall->offset - wall->contact.normal.z * own_rise);
    }
    struct plane_solution solution;
    if (!solve_movement(attempt, (vec3){0.0f, 0.0f, 0.0f}, &solution)) return FAR_GAP;
    if (constraints->mode == MOTION_WALKING) solution.point.z = 0.0f;
    return vec_length(solution.point) / push;
}

static enum outcome judge(struct attempt *attempt) {
    if (!is_pushed(attempt)) return makes_progress(attempt) ? OUTCOME_CLEAR : OUTCOME_BLOCKED;
    attempt->push_ratio = push_ratio(attempt);
    const struct overlaps *overlaps = &attempt->character->overlaps;
    return attempt->push_ratio * (overlaps->count > 0 ? overlaps->scale : 1.0f) > MAX_PUSH_RATIO
               ? OUTCOME_PINCHED
               : OUTCOME_CLEAR;
}

float drop_from(const struct attempt *attempt, float height) {
    const struct stride *stride = attempt->stride;
    if (stride->mode != MOTION_WALKING) return character_touch(attempt->character);
    return most(height - stride->from.z + stride_drop(attempt->character, attempt->wanted), 0.0f);
}

static enum outcome iterate(struct attempt *attempt) {
    struct character *character = attempt->character;
    if (!character_collide(character, attempt->feet, drop_from(attempt, attempt->feet.z),
                           attempt->stride->time))
        return character->overlaps.count > 0 ? OUTCOME_NO_ROOM : OUTCOME_OVERFLOW;
    if (attempt->steps_gather_count != character->body.gather_count) {
        attempt->step_count = 0;
        attempt->lifting_edge = NO_CONTACT;
    }
    attempt->steps_gather_count = character->body.gather_count;

    const float before = attempt->feet.z;
    if (!meet_ground(attempt)) return OUTCOME_AGAIN;
    const enum outcome outcome =
        meet_walls(attempt, fabsf(attempt->feet.z - before) > character_touch(character));
    return outcome == OUTCOME_CLEAR ? meet_ledge(attempt) : outcome;
}

/* Off a face the lower sphere is most likely to roll over a level edge, as on stairs. A good guess spares an
 * iteration. */
static float expected_rise(const struct attempt *attempt) {
    const vec3 gradient = attempt->constraints.gradient;
    const float on_plane = vec_dot(gradient, attempt->wanted), slope = vec_level_length(gradient);
    if (starts_on_face(attempt->stride) || slope < 0.01f) return on_plane;
    const float radius = attempt->character->body.shape.radius, height = radius / sqrtf(1.0f + slope * slope);
    const float nearer = on_plane / slope,
                squared = height * height + nearer * (2.0f * slope * height - nearer);
    return squared > 0.2f * radius * radius ? sqrtf(squared) - height : on_plane;
}

enum outcome run_attempt(struct attempt *attempt, vec3 wanted) {
    /* cppcheck-suppress ctuuninitvar ; the caller sets the character and the stride, and this the rest */
    const struct stride *stride = attempt->stride;
    struct constraints *constraints = &attempt->constraints;
    attempt->wanted = wanted;
    attempt->feet = vec_add(stride->from, wanted);
    attempt->ground = attempt->lifting_edge = NO_CONTACT;
    attempt->has_groove = attempt->meets_steep_groove = false;
    attempt->step_count = attempt->steps_gather_count = constraints->count = 0;
    constraints->mode = stride->mode;
    constraints->height = wanted.z;
    constraints->gradient = vec_limit(stride->gradient, attempt->character->body.shape.slope_tangent);
    attempt->feet.z += expected_rise(attempt);
    for (uint32_t i = 0; i < MAX_ITERATIONS; i++) {
        const enum outcome outcome = iterate(attempt);
        if (outcome != OUTCOME_AGAIN) return outcome == OUTCOME_CLEAR ? judge(attempt) : outcome;
    }
    return OUTCOME_NO_ROOM;
}
