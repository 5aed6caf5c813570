/* The collide-and-slide loop. It collides the character at its target, snaps it to the ground, adds the
 * planes that it penetrates to a small set, and projects the movement onto that set. It repeats until the
 * position is clear. character.h and walkable.h define the terms, such as slop, step, groove and ledge. */
#include "daemon/engine/physics/character/controller.h"

enum { MAX_ITERATIONS = 12 };

/* Under one radius, since a longer movement could take the capsule's axis through a wall. */
#define MAX_TRAVEL_RADII 0.95f

/* A ledge stops the feet this many touch distances past its boundary, so every segment detects it again. */
#define LEDGE_MARGIN_SHARE 0.5f

/* A boundary and a wall form a narrow wedge if they meet at under 45 degrees. */
#define MIN_WEDGE_COSINE 0.7f

/* A step's contact plane predicts the lift well only if the plane is not too steep and the lift is small. */
#define MIN_LIFTING_NORMAL 0.3f
#define MAX_PLANE_LIFT_RADII 0.05f

#define SAME_WALL_COSINE 0.9999f

/* Two solutions for the same position may differ by this fraction of the slop. */
#define ROUNDING_SHARE 0.02f

/* ---- Steps ---- */

static const struct step *known_step(const struct slide *slide, uint32_t index) {
    for (uint32_t i = 0; i < slide->step_count; i++)
        if (slide->steps[i].index == index) return &slide->steps[i];
    return NULL;
}

/* Probes are costly, so a wall that was met before or during the segment is not tested as a step again. */
static bool is_known_wall(const struct slide *slide, uint32_t index) {
    const vec3 normal = contact_normal(&slide->character->body, index);
    for (uint32_t i = 0; i < slide->segment->known_count; i++)
        if (vec_dot(normal, slide->segment->known_walls[i]) > SAME_WALL_COSINE) return true;
    const struct constraints *walls_met = &slide->constraints;
    for (const struct wall *wall = walls_met->walls; wall < walls_met->walls + walls_met->count; wall++)
        if (!wall->is_ledge && vec_dot(normal, wall->contact.normal) > SAME_WALL_COSINE) return true;
    return false;
}

/* A walker on a step is first lowered to the ground beside it. Measured from there, the step could seem too
 * high and act as a wall, so it is measured from the height at which the segment started. */
static bool probe_step(const struct slide *slide, uint32_t index, struct tread *tread) {
    const struct move_segment *segment = slide->segment;
    return starts_on_face(segment) ? find_tread(slide->character, index, segment->gradient, tread)
                                   : find_tread_from_edge(slide->character, index, segment->from.z, tread);
}

/* Records the contact if it is a step. Parts that share an edge give one contact, and share one probe. */
static bool detect_step(struct slide *slide, uint32_t index) {
    struct character *character = slide->character;
    if (slide->step_count == MAX_STEPS || is_known_wall(slide, index)) return false;
    struct step *step = &slide->steps[slide->step_count];
    *step = (struct step){.index = index, .point = contact_point(&character->body, index)};
    const struct step *duplicate = slide->steps;
    while (vec_length(vec_sub(duplicate->point, step->point)) > touch_distance(character)) duplicate++;
    if (duplicate < step)
        step->tread = duplicate->tread;
    else if (!probe_step(slide, index, &step->tread))
        return false;
    slide->step_count++;
    return true;
}

/* ---- Ground ---- */

struct ground_choice {
    uint32_t index;
    float height; /* of the feet, when they rest on that contact */
};

static float height_on(const struct collider *body, uint32_t index) {
    return body->feet.z - body->contacts.gap[index] / body->contacts.normal[2][index];
}

/* Returns whether a ledge-bound walker hangs on the side of an edge, with no face at its feet. It may not
 * drop off, so it must be able to climb back, whatever its step height. */
static bool hangs_on_edge(const struct slide *slide, uint32_t index) {
    const struct move_segment *segment = slide->segment;
    const struct collider *body = &slide->character->body;
    return segment->ledges.is_enforced && !starts_on_face(segment) &&
           vec_dot(segment->gradient, contact_normal(body, index)) < 0.0f &&
           (body->face == NO_CONTACT ||
            body->contacts.point[2][body->face] < segment->from.z - touch_distance(slide->character));
}

/* An edge may touch a wide capsule with a walkable normal, and yet be above the step height. */
static bool is_too_high(struct slide *slide, uint32_t index) {
    const struct character *character = slide->character;
    const struct collider *body = &character->body;
    const float from = slide->segment->from.z, slop = character_slop(character);
    return slide->segment->mode == MOTION_WALKING && body->contacts.kind[index] == CONTACT_EDGE &&
           body->contacts.point[2][index] > from + character->step_height + touch_distance(character) &&
           height_on(body, index) > from + slop && !hangs_on_edge(slide, index) &&
           !known_step(slide, index) && !detect_step(slide, index);
}

/* The height of the feet on a step. A steep contact plane would lift far too much, so the lower sphere is set
 * on the edge, at edge.z + sqrt(radius^2 - distance^2) - radius. If the edge slopes, that is too low, and the
 * next iteration adds the rest. */
static float height_on_step(const struct slide *slide, const struct step *step) {
    const struct collider *body = &slide->character->body;
    const float gap = body->contacts.gap[step->index], normal_z = body->contacts.normal[2][step->index];
    const float slop = character_slop(slide->character), radius = body->shape.radius;
    if (gap >= FAR_GAP || (normal_z <= 0.0f && gap >= -slop)) return -FAR_GAP;
    if (fabsf(gap) <= slop && normal_z < MIN_LIFTING_NORMAL) return body->feet.z;
    const float on_plane = normal_z > 0.0f ? height_on(body, step->index) : FAR_GAP;
    if (on_plane - body->feet.z < MAX_PLANE_LIFT_RADII * radius) return on_plane;

    const vec3 point = contact_point(body, step->index);
    const bool is_edge = body->contacts.kind[step->index] == CONTACT_EDGE && normal_z > MIN_SLOPE_NORMAL;
    const float distance = minf(vec_planar_length(vec_sub(point, body->feet)), radius);
    const float on_edge =
        (is_edge ? point.z : step->tread.height) + sqrtf(radius * radius - distance * distance) - radius;
    return minf(on_plane, maxf(on_edge, body->feet.z - gap));
}

/* Returns the highest ground or step. An edge that is too high becomes a cone contact, and so a wall. */
static struct ground_choice highest_ground(struct slide *slide) {
    struct collider *body = &slide->character->body;
    uint32_t index = nearest_ground(body).index;
    for (; index != NO_CONTACT && is_too_high(slide, index); index = nearest_ground(body).index)
        body->contacts.kind[index] = CONTACT_FOOT_CONE;
    struct ground_choice best = {index, index != NO_CONTACT ? height_on(body, index) : -FAR_GAP};
    for (const struct step *step = slide->steps; step < slide->steps + slide->step_count; step++) {
        const float height = height_on_step(slide, step);
        if (height > best.height) best = (struct ground_choice){step->index, height};
    }
    return best;
}

static float height_in_groove(const struct slide *slide, const struct half_space *groove, vec3 movement) {
    return slide->segment->from.z +
           (groove->offset - groove->normal.x * movement.x - groove->normal.y * movement.y) /
               groove->normal.z;
}

static float groove_height(const struct slide *slide) {
    return height_in_groove(slide, &slide->groove, vec_sub(slide->feet, slide->segment->from));
}

static void update_wall_lines(struct constraints *constraints) {
    for (uint32_t i = 0; i < constraints->count; i++) set_wall_line(&constraints->walls[i], constraints);
}

/* Puts the feet at `height`, and makes the walker follow the plane with this normal from there. */
static void set_ground_plane(struct slide *slide, vec3 normal, float height) {
    struct constraints *constraints = &slide->constraints;
    normal.z = maxf(normal.z, MIN_SLOPE_NORMAL);
    const bool lands = constraints->mode != MOTION_WALKING;
    constraints->mode = MOTION_WALKING;
    constraints->gradient = gradient_of(normal);
    slide->feet.z = height;
    const vec3 movement = vec_sub(slide->feet, slide->segment->from);
    constraints->height = movement.z - vec_dot(constraints->gradient, movement);
    if (lands) update_wall_lines(constraints);
}

/* Ground below this height is not the slope that the walker was on, but finish_slide may step down to it. */
static float min_snap_height(const struct slide *slide) {
    const struct move_segment *segment = slide->segment;
    const struct character *character = slide->character;
    if (slide->constraints.mode != MOTION_WALKING) return slide->feet.z;
    const float distance =
        segment->mode == MOTION_WALKING ? vec_planar_length(vec_sub(slide->feet, segment->from)) : 0.0f;
    const float fall = distance * minf(character->body.shape.slope_tangent, MAX_FOLLOWED_TANGENT);
    return minf(segment->from.z + minf(slide->wanted.z, 0.0f) - fall, slide->feet.z) -
           character_slop(character);
}

/* An edge's contact plane lifts the shape slightly too far, where the contact may become a cone contact,
 * which is not ground. Unless that is recorded as a step, the feet would drop and rise without end. */
static void follow_lifting_edge(struct slide *slide) {
    const uint32_t index = slide->lifting_edge;
    if (index != NO_CONTACT && slide->character->body.contacts.kind[index] == CONTACT_FOOT_CONE &&
        !known_step(slide, index))
        (void)detect_step(slide, index);
    slide->lifting_edge = NO_CONTACT;
}

/* Sets the feet on any ground that is near. Returns false if the new height must be collided again. */
static bool snap_to_ground(struct slide *slide) {
    struct collider *body = &slide->character->body;
    if (slide->segment->mode == MOTION_FREE) return true;
    follow_lifting_edge(slide);
    struct ground_choice ground = highest_ground(slide);
    /* Until the feet are on their face, parts under the face are not hidden, and may seem to be support. */
    const uint32_t face = body->face;
    const bool is_under_face = face != NO_CONTACT && face != ground.index &&
                               body->contacts.kind[face] == CONTACT_FEET &&
                               body->contacts.gap[face] < -touch_distance(slide->character);
    if (is_under_face) ground = (struct ground_choice){face, height_on(body, face)};
    const float before = slide->feet.z, slop = character_slop(slide->character);
    slide->ground = NO_CONTACT;
    if (slide->has_groove && groove_height(slide) > ground.height) {
        set_ground_plane(slide, slide->groove.normal, groove_height(slide));
    } else if (ground.height >= min_snap_height(slide)) {
        slide->ground = ground.index;
        set_ground_plane(slide, contact_normal(body, ground.index), ground.height);
    } else if (slide->segment->mode == MOTION_FALLING) {
        slide->constraints.mode = MOTION_FALLING;
    } else {
        set_ground_plane(slide, VEC_UP, before);
    }
    const float shift = fabsf(slide->feet.z - before);
    if (shift > 0.0f) collider_shift(body, slide->feet);
    if (shift <= slop || is_under_face) return !is_under_face;
    if (slide->ground == NO_CONTACT) return false;
    const uint32_t kind = body->contacts.kind[slide->ground];
    if (kind == CONTACT_EDGE && slide->feet.z > before && slide->segment->mode == MOTION_WALKING)
        slide->lifting_edge = slide->ground;
    return kind == CONTACT_FEET && shift < body->reach;
}

/* ---- Walls ---- */

static bool is_same_wall(const struct wall *a, const struct wall *b, enum motion_mode mode) {
    return vec_dot(a->contact.normal, b->contact.normal) > 0.99999f && a->is_ledge == b->is_ledge &&
           (mode != MOTION_WALKING || vec_length(vec_sub(a->line.normal, b->line.normal)) < 0.005f);
}

/* A wall that is met again replaces its older plane. Returns false if there are too many walls. */
static bool add_wall(struct slide *slide, struct wall wall) {
    struct constraints *constraints = &slide->constraints;
    if (constraints->mode == MOTION_WALKING) set_wall_line(&wall, constraints);
    uint32_t i = 0;
    while (i < constraints->count && !is_same_wall(&constraints->walls[i], &wall, constraints->mode)) i++;
    if (i == MAX_SOLVER_PLANES) return false;
    constraints->walls[i] = wall;
    constraints->count += i == constraints->count;
    return true;
}

static struct wall wall_of(const struct slide *slide, uint32_t index) {
    const struct character *character = slide->character;
    const struct overlap *overlap = overlap_of(character, index);
    struct wall wall = {.contact = collider_contact(&character->body, index)};
    wall.offset = vec_dot(wall.contact.normal, vec_sub(slide->feet, slide->segment->from)) - wall.contact.gap;
    wall.pushes = overlap || wall.contact.moves;
    /* A character that is leaving a deep overlap gets a real velocity, so that other agents make way. */
    if (overlap && overlap->depth > 0.25f * character->body.shape.radius)
        wall.contact.velocity = vec_add_scaled(wall.contact.velocity, overlap->normal,
                                               character->view.params->depenetration_speed);
    if (overlap) wall.contact.velocity = vec_scale(wall.contact.velocity, character->overlaps.scale);
    return wall;
}

/* Among the grooves formed by pairs of static walls, follows the one that is highest at the target. */
static void look_for_groove(struct slide *slide) {
    const struct constraints *constraints = &slide->constraints;
    const struct character_shape *shape = &slide->character->body.shape;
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
                height_in_groove(slide, &groove, slide->wanted) <= highest)
                continue;
            const bool is_steep =
                vec_planar_length(groove.normal) > max_groove_sine(shape) + GROOVE_SINE_SLACK;
            slide->meets_steep_groove |= is_steep;
            if (is_steep && !slide->follows_steep_grooves) continue;
            highest = height_in_groove(slide, &groove, slide->wanted);
            slide->groove = groove;
            slide->has_groove = true;
        }
    }
    if (!slide->has_groove || (slide->ground != NO_CONTACT && groove_height(slide) <= slide->feet.z)) return;
    set_ground_plane(slide, slide->groove.normal, groove_height(slide));
    update_wall_lines(&slide->constraints);
}

static bool solve_movement(const struct slide *slide, vec3 wanted, struct plane_solution *solution) {
    const struct character *character = slide->character;
    return constrain_movement(&slide->constraints, &character->body.shape, wanted, slide->segment->coasting,
                              character_slop(character), solution);
}

/* Returns whether the body's contacts are still valid at the slide's feet. Parts that are hidden under the
 * supporting face may touch the shape once the feet pass that face's boundary. */
static bool can_shift(const struct slide *slide) {
    const struct collider *body = &slide->character->body;
    const float distance = vec_length(vec_sub(slide->feet, body->feet)),
                slop = character_slop(slide->character);
    return distance <= slop && (distance <= ROUNDING_SHARE * slop || !body->hides_parts ||
                                distance <= collider_inset(body, body->face));
}

/* Moves the feet to the position nearest to the target that the walls allow. */
static enum slide_outcome project_onto_walls(struct slide *slide) {
    struct collider *body = &slide->character->body;
    if (slide->segment->mode == MOTION_WALKING && slide->constraints.count > 1) look_for_groove(slide);
    struct plane_solution solution;
    if (!solve_movement(slide, slide->wanted, &solution)) return OUTCOME_NO_SPACE;
    slide->feet = vec_add(slide->segment->from, solution.point);
    const vec3 travel = {solution.point.x, solution.point.y,
                         slide->constraints.mode == MOTION_WALKING ? 0.0f : solution.point.z};
    if (vec_length(travel) > MAX_TRAVEL_RADII * body->shape.radius) return OUTCOME_NO_SPACE;
    if (!can_shift(slide)) return OUTCOME_AGAIN;
    collider_shift(body, slide->feet);
    return OUTCOME_CLEAR;
}

/* Sorts the touching contacts into steps and walls, and projects the movement onto the walls. */
static enum slide_outcome resolve_walls(struct slide *slide, bool was_shifted) {
    const struct collider *body = &slide->character->body;
    const float slop = character_slop(slide->character);
    uint32_t indices[MAX_SOLVER_PLANES];
    const uint32_t count = list_touching(body, slop, slide->segment->mode == MOTION_FREE, indices);
    uint32_t wall_count = 0;
    float deepest = 0.0f;
    for (uint32_t i = 0; i < count; i++) {
        const float gap = body->contacts.gap[indices[i]];
        /* After collider_shift the gaps are only lower bounds, so this penetration may not be real. */
        if (was_shifted && gap < -slop) return OUTCOME_AGAIN;
        if (known_step(slide, indices[i])) continue;
        if (slide->segment->mode == MOTION_WALKING && detect_step(slide, indices[i])) {
            if (gap >= -slop) continue;
            (void)snap_to_ground(slide);
            return OUTCOME_AGAIN;
        }
        if (!add_wall(slide, wall_of(slide, indices[i]))) return OUTCOME_NO_SPACE;
        wall_count++;
        deepest = minf(deepest, gap);
    }
    if (wall_count == 0) return OUTCOME_CLEAR;
    const enum slide_outcome outcome = project_onto_walls(slide);
    return outcome == OUTCOME_CLEAR && deepest < -2.0f * slop ? OUTCOME_NO_SPACE : outcome;
}

/* ---- Ledges ---- */

bool is_pushed(const struct slide *slide) {
    const struct constraints *constraints = &slide->constraints;
    for (const struct wall *wall = constraints->walls; wall < constraints->walls + constraints->count; wall++)
        if (wall->pushes && wall->offset > character_slop(slide->character)) return true;
    return false;
}

static bool passes_ledge(const struct slide *slide, vec3 outward) {
    const struct ledge_rule *rule = &slide->segment->ledges;
    return rule->is_knocked_back &&
           vec_dot(rule->velocity, outward) > maxf(vec_dot(rule->desired_velocity, outward), 0.0f) +
                                                  slide->character->view.params->takeoff_speed;
}

/* A bare ridge or a groove may pass above a face that is too low to step down to. That face's boundaries must
 * not act as ledges, since they would let the walker in and never let it out. */
static bool passes_above_ledge(const struct slide *slide, const struct ledge *ledge) {
    return !starts_on_face(slide->segment) && (slide->ground != NO_CONTACT || slide->has_groove) &&
           !ledge->touches;
}

/* Returns whether a wall is just inside the boundary. A convex wall may be near but never be touched. */
static bool is_near_wall(const struct slide *slide, const struct ledge *ledge) {
    const struct collider *body = &slide->character->body;
    for (uint32_t n = 0; n < body->near_count; n++) {
        const uint32_t i = body->near[n];
        if (body->contacts.gap[i] < NEAR_GAP_RADII * body->shape.radius &&
            body->contacts.normal[2][i] < MIN_LIFTING_NORMAL && !known_step(slide, i) &&
            vec_dot(contact_normal(body, i), ledge->outward) > MIN_WEDGE_COSINE)
            return true;
    }
    return false;
}

/* A walker that is beyond a boundary may follow any wall, since the wall may block every direct way back. A
 * walker may also follow a wall out through a narrow wedge, since it could have come in that way. */
static bool follows_wall(const struct slide *slide, const struct ledge *ledge, bool is_beyond) {
    const struct constraints *constraints = &slide->constraints;
    for (const struct wall *wall = constraints->walls; wall < constraints->walls + constraints->count; wall++)
        if (!wall->is_ledge && (is_beyond || vec_dot(wall->line.normal, ledge->outward) > MIN_WEDGE_COSINE))
            return true;
    return is_beyond && is_near_wall(slide, ledge);
}

/* Adds a ledge that the feet have passed as a wall. A character that starts well beyond the boundary is not
 * pulled back. It only goes no farther, unless something else supports it. */
static enum slide_outcome resolve_ledge(struct slide *slide) {
    struct character *character = slide->character;
    struct ledge ledge;
    if (!slide->segment->ledges.is_enforced || is_pushed(slide) || !find_ledge(character, &ledge) ||
        passes_ledge(slide, ledge.outward))
        return OUTCOME_CLEAR;
    const vec3 inward = vec_scale(ledge.outward, -1.0f), from = slide->segment->from;
    const float limit =
        vec_dot(inward, vec_sub(ledge.point, from)) - LEDGE_MARGIN_SHARE * touch_distance(character);
    const bool is_beyond = limit > touch_distance(character);
    if (!ledge.supports && (is_beyond || passes_above_ledge(slide, &ledge))) return OUTCOME_CLEAR;
    if (follows_wall(slide, &ledge, is_beyond)) return OUTCOME_CLEAR;
    const struct wall wall = {.contact = {.normal = inward, .point = ledge.point, .index = NO_CONTACT},
                              .offset = is_beyond ? 0.0f : limit,
                              .is_ledge = true};
    return add_wall(slide, wall) ? project_onto_walls(slide) : OUTCOME_NO_SPACE;
}

/* ---- The loop ---- */

/* A tangent plane from the middle of a segment may cut off the segment's start, although the wall does not. A
 * character with no movement is exempt, so that it can still be moved out of a wall that it starts in. */
static bool is_pushed_backward(const struct slide *slide) {
    const vec3 wanted = slide->wanted,
               correction = vec_sub(vec_sub(slide->feet, slide->segment->from), wanted);
    const float squared = wanted.x * wanted.x + wanted.y * wanted.y;
    if (correction.x * correction.x + correction.y * correction.y <= squared) return false;
    return slide->segment->mode == MOTION_WALKING && squared > 0.0f &&
           vec_planar_length(correction) > sqrtf(squared) + 2.0f * touch_distance(slide->character);
}

static bool nears_target(vec3 wanted, vec3 correction, float slack) {
    const float length = vec_length(wanted);
    return vec_length(correction) <= length + slack && vec_dot(correction, wanted) <= slack * length;
}

/* Rejects a result that is farther from the target than the start was: planes found elsewhere can be wrong at
 * the start, and would make a wedged character jitter. Also rejects one beyond the target, which has been
 * pushed through a gap. Steep slopes may cancel a falling character's steering, so that widens the slack. */
static bool makes_progress(const struct slide *slide) {
    if (slide->constraints.count < 2) return slide->constraints.count == 0 || !is_pushed_backward(slide);
    float slack = character_slop(slide->character);
    if (slide->constraints.mode == MOTION_FALLING)
        slack += vec_planar_length(vec_sub(slide->wanted, slide->segment->coasting));
    const vec3 wanted = slide->wanted,
               correction = vec_sub(vec_sub(slide->feet, slide->segment->from), wanted);
    /* The vertical movement of a landing character may rightly deflect it sideways. */
    if (slide->segment->mode != MOTION_WALKING && nears_target(wanted, correction, slack)) return true;
    return slide->constraints.mode == MOTION_WALKING &&
           nears_target(vec_planar(wanted), vec_planar(correction), slack);
}

/* How far the walls would move a character at rest, divided by the largest advance of any one wall. */
static float push_ratio(const struct slide *slide) {
    const struct constraints *constraints = &slide->constraints;
    float push = TINY_LENGTH;
    for (const struct wall *wall = constraints->walls; wall < constraints->walls + constraints->count;
         wall++) {
        const float own_rise = constraints->mode == MOTION_WALKING ? constraints->height : 0.0f;
        push = maxf(push, wall->offset - wall->contact.normal.z * own_rise);
    }
    struct plane_solution solution;
    if (!solve_movement(slide, VEC_ZERO, &solution)) return FAR_GAP;
    if (constraints->mode == MOTION_WALKING) solution.point.z = 0.0f;
    return vec_length(solution.point) / push;
}

static enum slide_outcome classify_outcome(struct slide *slide) {
    if (!is_pushed(slide)) return makes_progress(slide) ? OUTCOME_CLEAR : OUTCOME_BLOCKED;
    slide->push_ratio = push_ratio(slide);
    const struct overlaps *overlaps = &slide->character->overlaps;
    return slide->push_ratio * (overlaps->count > 0 ? overlaps->scale : 1.0f) > MAX_PUSH_RATIO
               ? OUTCOME_PINCHED
               : OUTCOME_CLEAR;
}

float drop_from(const struct slide *slide, float height) {
    const struct move_segment *segment = slide->segment;
    if (segment->mode != MOTION_WALKING) return touch_distance(slide->character);
    return maxf(height - segment->from.z + segment_drop(slide->character, slide->wanted), 0.0f);
}

static enum slide_outcome iterate(struct slide *slide) {
    struct character *character = slide->character;
    if (!character_collide(character, slide->feet, drop_from(slide, slide->feet.z), slide->segment->time))
        return character->overlaps.count > 0 ? OUTCOME_NO_SPACE : OUTCOME_OVERFLOW;
    if (slide->steps_gather_count != character->body.gather_count) {
        slide->step_count = 0;
        slide->lifting_edge = NO_CONTACT;
    }
    slide->steps_gather_count = character->body.gather_count;

    const float before = slide->feet.z;
    if (!snap_to_ground(slide)) return OUTCOME_AGAIN;
    const enum slide_outcome outcome =
        resolve_walls(slide, fabsf(slide->feet.z - before) > touch_distance(character));
    return outcome == OUTCOME_CLEAR ? resolve_ledge(slide) : outcome;
}

/* Predicts the change of height, which often saves an iteration. A character that is not on a face is most
 * likely rolling over a horizontal edge, as on stairs, so its lower sphere follows a circle. */
static float expected_rise(const struct slide *slide) {
    const vec3 gradient = slide->constraints.gradient;
    const float on_plane = vec_dot(gradient, slide->wanted), slope = vec_planar_length(gradient);
    if (starts_on_face(slide->segment) || slope < 0.01f) return on_plane;
    const float radius = slide->character->body.shape.radius, height = radius / sqrtf(1.0f + slope * slope);
    const float advance = on_plane / slope,
                squared = height * height + advance * (2.0f * slope * height - advance);
    return squared > 0.2f * radius * radius ? sqrtf(squared) - height : on_plane;
}

enum slide_outcome collide_and_slide(struct slide *slide, vec3 wanted) {
    /* cppcheck-suppress ctuuninitvar ; the caller sets the character and the segment, and this the rest */
    const struct move_segment *segment = slide->segment;
    struct constraints *constraints = &slide->constraints;
    slide->wanted = wanted;
    slide->feet = vec_add(segment->from, wanted);
    slide->ground = slide->lifting_edge = NO_CONTACT;
    slide->has_groove = slide->meets_steep_groove = false;
    slide->step_count = slide->steps_gather_count = constraints->count = 0;
    constraints->mode = segment->mode;
    constraints->height = wanted.z;
    constraints->gradient = vec_limit(segment->gradient, slide->character->body.shape.slope_tangent);
    slide->feet.z += expected_rise(slide);
    for (uint32_t i = 0; i < MAX_ITERATIONS; i++) {
        const enum slide_outcome outcome = iterate(slide);
        if (outcome != OUTCOME_AGAIN) return outcome == OUTCOME_CLEAR ? classify_outcome(slide) : outcome;
    }
    return OUTCOME_NO_SPACE;
}
