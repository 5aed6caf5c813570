#include "daemon/engine/physics/character/stride.h"

#include "daemon/engine/physics/character/attempt.h"
#include "daemon/engine/physics/character/depenetration.h"

/* ---- The result ---- */

static void keep_touching_walls(const struct attempt *attempt, struct stride_result *result) {
    const struct constraints *all = &attempt->constraints;
    struct constraints *touching = &result->touching;
    const vec3 movement = vec_sub(attempt->feet, attempt->stride->from);
    const float max_gap = 4.0f * character_slop(attempt->character);
    touching->mode = all->mode;
    touching->height = all->height;
    touching->gradient = all->gradient;
    touching->count = 0;
    for (const struct wall *wall = all->walls; wall < all->walls + all->count; wall++)
        if ((all->mode == MOTION_WALKING ? vec_dot(wall->line.normal, movement) - wall->line.offset
                                         : vec_dot(wall->contact.normal, movement) - wall->offset) <= max_gap)
            touching->walls[touching->count++] = *wall;
}

/* Whether keep_support applies. A walker that starts on a face could use it to get up a slope, and be thrown
 * back. */
static bool is_steadied(const struct attempt *attempt) {
    const struct stride *stride = attempt->stride;
    return stride->ledges.holds || (stride->mode == MOTION_WALKING && !starts_on_face(stride));
}

/* A walker that has lost its ground steps down to any within its drop. If there is none, it stays at its
 * height. One on a step is judged afresh at its final place, as the next frame will judge it. False if that
 * meets too many parts. */
static bool finish_attempt(const struct attempt *attempt, struct stride_result *result) {
    struct character *character = attempt->character;
    const struct collider *body = &character->body;
    keep_touching_walls(attempt, result);
    result->feet = attempt->feet;
    if (attempt->ground != NO_CONTACT && is_ground_contact(body, attempt->ground)) {
        result->support = support_on(body, attempt->ground, attempt->feet.z);
        result->feet.z = result->support.height;
        return true;
    }
    const float touch = character_touch(character);
    const float drop = drop_from(attempt, attempt->feet.z);
    result->support = is_steadied(attempt) ? keep_support(character, drop) : find_support(character, drop);
    if (attempt->stride->mode == MOTION_WALKING && is_standing(&result->support)) {
        result->feet.z = result->support.height;
        return true;
    }
    const bool touches = fabsf(body->feet.z - attempt->feet.z) <= touch;
    const bool is_on_slope =
        result->support.kind == SUPPORT_STEEP && (touches || body->feet.z > attempt->stride->from.z);
    result->has_climbed =
        (attempt->ground != NO_CONTACT || is_on_slope) && attempt->feet.z > attempt->stride->from.z;
    if (touches && !body->overflows) {
        collider_shift(&character->body, attempt->feet);
        return true;
    }
    result->support.kind = SUPPORT_NONE;
    return character_collide(character, attempt->feet, touch, attempt->stride->time) ||
           character->overlaps.count > 0;
}

/* ---- A stride ---- */

/* Makes overlaps of what the character is inside at the stride's start, with parts in their poses at a time.
 */
static bool gather_overlaps(struct character *character, const struct stride *stride, float time,
                            float min_depth, bool with_ground, struct overlap_summary *summary) {
    const struct character_shape *shape = &character->body.shape;
    const float vertical = stride_drop(character, stride->movement) +
                           shape->radius * most(least(shape->slope_tangent, MAX_FOLLOWED_TANGENT), 1.0f);
    character->overlaps.count = 0;
    const struct collider_range range =
        range_around(&character->body, stride->from, shape->radius, vertical, vertical);
    if (!collider_gather(&character->body, &range) ||
        !collider_collide(&character->body, stride->from, 0.0f, time))
        return false;
    *summary = find_overlaps(character, min_depth, with_ground, stride->duration);
    return true;
}

static bool meets_moving_wall(const struct attempt *attempt) {
    for (uint32_t i = 0; i < attempt->constraints.count; i++)
        if (attempt->constraints.walls[i].contact.moves) return true;
    return false;
}

/* An overlap's plane is a tangent, which goes on where the part curves away. If the overlaps were only
 * rounding, the parts themselves must say whether a walker that stays on the ground still stands. */
static enum outcome drop_overlaps(struct attempt *attempt) {
    attempt->character->overlaps.count = 0;
    attempt->ground = NO_CONTACT;
    return character_collide(attempt->character, attempt->feet, drop_from(attempt, attempt->feet.z),
                             attempt->stride->time)
               ? OUTCOME_CLEAR
               : OUTCOME_OVERFLOW;
}

/* Whatever has closed in on the character becomes an overlap, which it need only not go deeper into. Still
 * overlaps that pinch it push more gently instead. */
static enum outcome retry_with_overlaps(struct attempt *attempt, enum outcome first,
                                        struct stride_result *result) {
    struct character *character = attempt->character;
    if (first == OUTCOME_PINCHED && !meets_moving_wall(attempt)) {
        character->overlaps.scale = 0.9f * MAX_PUSH_RATIO / attempt->push_ratio;
        if (run_attempt(attempt, attempt->wanted) == OUTCOME_CLEAR) return OUTCOME_CLEAR;
    }
    struct overlap_summary summary;
    if (!gather_overlaps(character, attempt->stride, attempt->stride->time, 0.0f, true, &summary))
        return OUTCOME_OVERFLOW;
    if (character->overlaps.count == 0) return first;
    character->overlaps.scale = 0.0f;
    const bool is_deep = summary.max_depth > character_touch(character);
    /* Still parts cannot close in on a character that was clear of them. */
    result->is_crushed |= is_deep && (result->may_overlap || character->body.top_speed > 0.0f);
    result->may_overlap |= is_deep;
    const enum outcome outcome = run_attempt(attempt, attempt->wanted);
    return outcome == OUTCOME_CLEAR && attempt->stride->ledges.holds && !result->may_overlap
               ? drop_overlaps(attempt)
               : outcome;
}

/* Nothing has moved under a walker that stops among still parts. Finding an edge again would take probes. */
static bool can_stay_on_edge(const struct attempt *attempt, const struct stride_result *result) {
    return attempt->stride->mode == MOTION_WALKING && !starts_on_face(attempt->stride) &&
           attempt->wanted.z == 0.0f && attempt->character->body.top_speed == 0.0f && !result->may_overlap;
}

/* It can still fall, or be lifted. Failing that it stays where it was, and stands so that it can steer. */
static bool stop(struct attempt *attempt, struct stride_result *result) {
    const struct stride *stride = attempt->stride;
    result->is_stopped = true;
    if (can_stay_on_edge(attempt, result)) {
        result->feet = stride->from;
        result->support = *stride->support;
        result->touching.count = 0;
        return true;
    }
    if (run_attempt(attempt, (vec3){0.0f, 0.0f, attempt->wanted.z}) == OUTCOME_CLEAR) {
        if (!finish_attempt(attempt, result)) return false;
        if (stride->mode != MOTION_WALKING || is_standing(&result->support) || is_pushed(attempt))
            return true;
    }
    struct character *character = attempt->character;
    const float touch = character_touch(character);
    result->feet = stride->from;
    result->touching.count = 0;
    if (!character_collide(character, stride->from, touch, stride->time)) return false;
    result->support = find_support(character, touch);
    collider_shift(&character->body, stride->from);
    uint32_t indices[MAX_SOLVER_PLANES];
    if (is_standing(&result->support) || character->flies ||
        list_touching(&character->body, touch, true, indices) == 0)
        return true;
    result->support = support_on(&character->body, indices[0], stride->from.z);
    result->support.kind = SUPPORT_EDGE;
    result->support.height = stride->from.z;
    result->support.normal = result->support.contact.normal = (vec3){0.0f, 0.0f, 1.0f};
    result->support.contact.velocity = (vec3){0.0f, 0.0f, 0.0f};
    return true;
}

/* Whatever pushes a buried character, it goes at a walking pace. */
static vec3 limit_level(vec3 movement, float limit) {
    const vec3 level = vec_limit((vec3){movement.x, movement.y, 0.0f}, limit);
    return (vec3){level.x, level.y, movement.z};
}

/* A walker does not climb onto what turns out not to bear it. One that stays on the ground is held even where
 * no ledge is plain to see, as at the end of a groove. */
static bool may_leave_ground(const struct attempt *attempt, const struct stride_result *result) {
    const struct stride *stride = attempt->stride;
    if (stride->mode != MOTION_WALKING || is_pushed(attempt)) return true;
    return !result->has_climbed && (!stride->ledges.holds || stride->ledges.is_knocked);
}

/* Tries the stride at its own length and then at longer ones, from the first given. False if none gets on and
 * ends standing. One that falls more steeply than ground does not count, since it may lead into a pit. */
static bool try_lengths(struct attempt *attempt, uint32_t first, struct stride_result *result) {
    const struct stride *stride = attempt->stride;
    const float radius = attempt->character->body.shape.radius;
    const float lengths[] = {vec_level_length(stride->movement), 0.1f * radius, 0.25f * radius};
    const vec3 way = vec_level_direction(stride->movement);
    if (attempt->character->overlaps.count > 0 || lengths[0] < character_slop(attempt->character))
        return false;
    for (uint32_t i = first; i < sizeof lengths / sizeof *lengths; i++) {
        if (i > 0 && lengths[i] <= lengths[0]) continue;
        if (run_attempt(attempt, vec_raised(vec_scale(way, lengths[i]), stride->movement.z)) ==
                OUTCOME_CLEAR &&
            vec_dot(vec_sub(attempt->feet, stride->from), way) > 0.5f * lengths[i] &&
            finish_attempt(attempt, result) && is_standing(&result->support) &&
            stride->from.z - result->feet.z <= lengths[i] * attempt->character->body.shape.slope_tangent)
            return true;
    }
    return false;
}

/* A long stride can carry a walker over a narrow strip that would not bear it. One that stays on the ground
 * cannot get back over that from rest, so it tries longer strides before it stops. */
static bool stride_over(struct attempt *attempt, struct stride_result *result) {
    return attempt->stride->ledges.holds && !starts_on_face(attempt->stride) &&
           try_lengths(attempt, 1, result);
}

/* A groove that curves may end in a short stretch that is too steep to stand in. Any walker can step down
 * that, and must be able to get back up. */
static bool climb_steep_groove(struct attempt *attempt, struct stride_result *result) {
    attempt->follows_steep_grooves = true;
    const bool has_climbed = try_lengths(attempt, 0, result);
    attempt->follows_steep_grooves = false;
    return has_climbed;
}

/* An attempt begins at the height that the slope of its support suggests, and keeps that if it finds no
 * ground. It would then be refused as a climb, though the walker could step off at its own height. */
static bool retry_without_rise(struct attempt *attempt, struct stride_result *result) {
    const struct stride *stride = attempt->stride;
    if (attempt->ground != NO_CONTACT || attempt->has_groove || starts_on_face(stride) ||
        stride->ledges.holds)
        return false;
    struct stride flat = *stride;
    flat.gradient = (vec3){0.0f, 0.0f, 0.0f};
    attempt->stride = &flat;
    const bool has_left = run_attempt(attempt, attempt->wanted) == OUTCOME_CLEAR &&
                          finish_attempt(attempt, result) &&
                          (is_standing(&result->support) || !result->has_climbed);
    attempt->stride = stride;
    return has_left;
}

bool take_stride(struct character *character, const struct stride *stride, struct stride_result *result) {
    struct overlap_summary summary = {.is_buried = false};
    character->overlaps.count = 0;
    if (stride->may_overlap && !gather_overlaps(character, stride, stride->time - stride->duration,
                                                character_touch(character), false, &summary))
        return false;
    result->is_stopped = false;
    result->is_buried = summary.is_buried;
    result->is_crushed = summary.is_trapped;
    result->may_overlap = character->overlaps.count > 0;

    struct attempt attempt;
    attempt.character = character;
    attempt.stride = stride;
    attempt.follows_steep_grooves = false;
    const float pace = character->view.rules->escape_speed * stride->duration;
    const vec3 wanted = summary.is_buried ? limit_level(stride->movement, pace) : stride->movement;
    enum outcome outcome = run_attempt(&attempt, wanted);
    if (attempt.meets_steep_groove) {
        if (climb_steep_groove(&attempt, result)) return true;
        outcome = run_attempt(&attempt, wanted);
    }
    if (outcome == OUTCOME_NO_ROOM || outcome == OUTCOME_PINCHED)
        outcome = retry_with_overlaps(&attempt, outcome, result);
    if (outcome == OUTCOME_OVERFLOW) return false;
    if (outcome != OUTCOME_CLEAR) return stop(&attempt, result);
    if (!finish_attempt(&attempt, result)) return false;
    return is_standing(&result->support) || may_leave_ground(&attempt, result) ||
           retry_without_rise(&attempt, result) || stride_over(&attempt, result) || stop(&attempt, result);
}
