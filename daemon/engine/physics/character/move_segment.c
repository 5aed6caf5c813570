/* Runs collide_and_slide for a segment, and chooses the fallback when the character is blocked, pinched or
 * left without support. controller.h describes segments, and walkable.h defines the kinds of ground. */
#include "daemon/engine/physics/character/controller.h"

/* ---- The result ---- */

static void keep_touching_walls(const struct slide *slide, struct segment_result *result) {
    const struct constraints *all = &slide->constraints;
    struct constraints *touching = &result->touching;
    const vec3 movement = vec_sub(slide->feet, slide->segment->from);
    const float max_gap = 4.0f * character_slop(slide->character);
    touching->mode = all->mode;
    touching->height = all->height;
    touching->gradient = all->gradient;
    touching->count = 0;
    for (const struct wall *wall = all->walls; wall < all->walls + all->count; wall++)
        if ((all->mode == MOTION_WALKING ? vec_dot(wall->line.normal, movement) - wall->line.offset
                                         : vec_dot(wall->contact.normal, movement) - wall->offset) <= max_gap)
            touching->walls[touching->count++] = *wall;
}

/* A walker that starts on a face could use keep_support to creep up a steep slope, and be thrown back. */
static bool should_keep_support(const struct slide *slide) {
    const struct move_segment *segment = slide->segment;
    return segment->ledges.is_enforced || (segment->mode == MOTION_WALKING && !starts_on_face(segment));
}

/* Fills in the result of a clear slide. A walker that has lost its ground steps down to any ground within its
 * drop, or else keeps its height. Support on a step is found again at the final position, as the next frame
 * will find it. Returns false if there are too many parts. */
static bool finish_slide(const struct slide *slide, struct segment_result *result) {
    struct character *character = slide->character;
    const struct collider *body = &character->body;
    keep_touching_walls(slide, result);
    result->feet = slide->feet;
    if (slide->ground != NO_CONTACT && is_ground_contact(body, slide->ground)) {
        result->support = support_on(body, slide->ground, slide->feet.z);
        result->feet.z = result->support.height;
        return true;
    }
    const float touch = touch_distance(character);
    const float drop = drop_from(slide, slide->feet.z);
    result->support =
        should_keep_support(slide) ? keep_support(character, drop) : find_support(character, drop);
    if (slide->segment->mode == MOTION_WALKING && is_standing(&result->support)) {
        result->feet.z = result->support.height;
        return true;
    }
    const bool touches = fabsf(body->feet.z - slide->feet.z) <= touch;
    const bool is_on_slope =
        result->support.kind == SUPPORT_STEEP && (touches || body->feet.z > slide->segment->from.z);
    result->has_climbed =
        (slide->ground != NO_CONTACT || is_on_slope) && slide->feet.z > slide->segment->from.z;
    if (touches && !body->overflows) {
        collider_shift(&character->body, slide->feet);
        return true;
    }
    result->support.kind = SUPPORT_NONE;
    return character_collide(character, slide->feet, touch, slide->segment->time) ||
           character->overlaps.count > 0;
}

/* ---- A segment ---- */

/* Finds what the character overlaps at the segment's start, with moving parts in their poses at `time`. */
static bool gather_overlaps(struct character *character, const struct move_segment *segment, float time,
                            float min_depth, bool with_ground, struct overlap_summary *summary) {
    const struct character_shape *shape = &character->body.shape;
    const float vertical = segment_drop(character, segment->movement) +
                           shape->radius * maxf(minf(shape->slope_tangent, MAX_FOLLOWED_TANGENT), 1.0f);
    character->overlaps.count = 0;
    const struct collider_range range =
        range_around(&character->body, segment->from, shape->radius, vertical, vertical);
    if (!collider_gather(&character->body, &range) ||
        !collider_collide(&character->body, segment->from, 0.0f, time))
        return false;
    *summary = find_overlaps(character, min_depth, with_ground, segment->duration);
    return true;
}

static bool meets_moving_wall(const struct slide *slide) {
    for (uint32_t i = 0; i < slide->constraints.count; i++)
        if (slide->constraints.walls[i].contact.moves) return true;
    return false;
}

/* An overlap's plane is a tangent, which continues where the part curves away. So if the overlaps were only
 * rounding errors, the real parts must decide whether a ledge-bound walker still stands. */
static enum slide_outcome drop_overlaps(struct slide *slide) {
    slide->character->overlaps.count = 0;
    slide->ground = NO_CONTACT;
    return character_collide(slide->character, slide->feet, drop_from(slide, slide->feet.z),
                             slide->segment->time)
               ? OUTCOME_CLEAR
               : OUTCOME_OVERFLOW;
}

/* Turns whatever has closed in on the character into overlaps with no push, so that it need only avoid going
 * deeper. If static overlaps pinch the character, weaker pushes are tried first. */
static enum slide_outcome retry_with_overlaps(struct slide *slide, enum slide_outcome first,
                                              struct segment_result *result) {
    struct character *character = slide->character;
    if (first == OUTCOME_PINCHED && !meets_moving_wall(slide)) {
        character->overlaps.scale = 0.9f * MAX_PUSH_RATIO / slide->push_ratio;
        if (collide_and_slide(slide, slide->wanted) == OUTCOME_CLEAR) return OUTCOME_CLEAR;
    }
    struct overlap_summary summary;
    if (!gather_overlaps(character, slide->segment, slide->segment->time, 0.0f, true, &summary))
        return OUTCOME_OVERFLOW;
    if (character->overlaps.count == 0) return first;
    character->overlaps.scale = 0.0f;
    const bool is_deep = summary.max_depth > touch_distance(character);
    /* Static parts cannot crush a character that was clear of them. */
    result->is_crushed |= is_deep && (result->may_overlap || character->body.top_speed > 0.0f);
    result->may_overlap |= is_deep;
    const enum slide_outcome outcome = collide_and_slide(slide, slide->wanted);
    return outcome == OUTCOME_CLEAR && slide->segment->ledges.is_enforced && !result->may_overlap
               ? drop_overlaps(slide)
               : outcome;
}

/* A walker that stops among static parts keeps its edge, which saves the probes to find the edge again. */
static bool can_stay_on_edge(const struct slide *slide, const struct segment_result *result) {
    return slide->segment->mode == MOTION_WALKING && !starts_on_face(slide->segment) &&
           slide->wanted.z == 0.0f && slide->character->body.top_speed == 0.0f && !result->may_overlap;
}

/* Cancels the planar movement, but lets the character fall or be lifted. If that fails too, the character
 * stays where it was, and counts as standing on whatever it touches so that it can steer away. */
static bool stop_in_place(struct slide *slide, struct segment_result *result) {
    const struct move_segment *segment = slide->segment;
    result->is_stopped = true;
    if (can_stay_on_edge(slide, result)) {
        result->feet = segment->from;
        result->support = *segment->support;
        result->touching.count = 0;
        return true;
    }
    if (collide_and_slide(slide, (vec3){0.0f, 0.0f, slide->wanted.z}) == OUTCOME_CLEAR) {
        if (!finish_slide(slide, result)) return false;
        if (segment->mode != MOTION_WALKING || is_standing(&result->support) || is_pushed(slide)) return true;
    }
    struct character *character = slide->character;
    const float touch = touch_distance(character);
    result->feet = segment->from;
    result->touching.count = 0;
    if (!character_collide(character, segment->from, touch, segment->time)) return false;
    result->support = find_support(character, touch);
    collider_shift(&character->body, segment->from);
    uint32_t indices[MAX_SOLVER_PLANES];
    if (is_standing(&result->support) || character->flies ||
        list_touching(&character->body, touch, true, indices) == 0)
        return true;
    result->support = support_on(&character->body, indices[0], segment->from.z);
    result->support.kind = SUPPORT_EDGE;
    result->support.height = segment->from.z;
    result->support.normal = result->support.contact.normal = VEC_UP;
    result->support.contact.velocity = VEC_ZERO;
    return true;
}

/* A walker may not climb onto something that turns out not to support it. A ledge-bound walker is stopped
 * even where no ledge was detected, such as at the end of a groove. */
static bool may_leave_ground(const struct slide *slide, const struct segment_result *result) {
    const struct move_segment *segment = slide->segment;
    if (segment->mode != MOTION_WALKING || is_pushed(slide)) return true;
    return !result->has_climbed && (!segment->ledges.is_enforced || segment->ledges.is_knocked_back);
}

/* Tries the segment at its own length and then at longer ones, from lengths[first], until one makes progress
 * and ends standing. A descent beyond the slope limit is rejected, since it may lead into a pit. */
static bool try_lengths(struct slide *slide, uint32_t first, struct segment_result *result) {
    const struct move_segment *segment = slide->segment;
    const float radius = slide->character->body.shape.radius;
    const float lengths[] = {vec_planar_length(segment->movement), 0.1f * radius, 0.25f * radius};
    const vec3 direction = vec_planar_direction(segment->movement);
    if (slide->character->overlaps.count > 0 || lengths[0] < character_slop(slide->character)) return false;
    for (uint32_t i = first; i < sizeof lengths / sizeof *lengths; i++) {
        if (i > 0 && lengths[i] <= lengths[0]) continue;
        if (collide_and_slide(slide, vec_raised(vec_scale(direction, lengths[i]), segment->movement.z)) ==
                OUTCOME_CLEAR &&
            vec_dot(vec_sub(slide->feet, segment->from), direction) > 0.5f * lengths[i] &&
            finish_slide(slide, result) && is_standing(&result->support) &&
            segment->from.z - result->feet.z <= lengths[i] * slide->character->body.shape.slope_tangent)
            return true;
    }
    return false;
}

/* A long segment can carry a walker over a narrow strip that would not support it. A ledge-bound walker could
 * never cross back from rest, so it tries longer segments before it stops. */
static bool cross_narrow_gap(struct slide *slide, struct segment_result *result) {
    return slide->segment->ledges.is_enforced && !starts_on_face(slide->segment) &&
           try_lengths(slide, 1, result);
}

/* A curved groove may end in a short stretch that is too steep to stand in. Any walker can step down that
 * stretch, so it must also be able to climb back up. */
static bool climb_steep_groove(struct slide *slide, struct segment_result *result) {
    slide->follows_steep_grooves = true;
    const bool has_climbed = try_lengths(slide, 0, result);
    slide->follows_steep_grooves = false;
    return has_climbed;
}

/* A slide starts at the height that the support's gradient predicts, and stays there if it finds no ground.
 * That would be rejected as a climb, although the walker could step off at its current height. */
static bool retry_without_rise(struct slide *slide, struct segment_result *result) {
    const struct move_segment *segment = slide->segment;
    if (slide->ground != NO_CONTACT || slide->has_groove || starts_on_face(segment) ||
        segment->ledges.is_enforced)
        return false;
    struct move_segment flat = *segment;
    flat.gradient = VEC_ZERO;
    slide->segment = &flat;
    const bool has_left = collide_and_slide(slide, slide->wanted) == OUTCOME_CLEAR &&
                          finish_slide(slide, result) &&
                          (is_standing(&result->support) || !result->has_climbed);
    slide->segment = segment;
    return has_left;
}

bool move_by_segment(struct character *character, const struct move_segment *segment,
                     struct segment_result *result) {
    struct overlap_summary summary = {.is_embedded = false};
    character->overlaps.count = 0;
    if (segment->may_overlap && !gather_overlaps(character, segment, segment->time - segment->duration,
                                                 touch_distance(character), false, &summary))
        return false;
    result->is_stopped = false;
    result->is_embedded = summary.is_embedded;
    result->is_crushed = summary.is_trapped;
    result->may_overlap = character->overlaps.count > 0;

    struct slide slide;
    slide.character = character;
    slide.segment = segment;
    slide.follows_steep_grooves = false;
    const float speed_limit = character->view.params->depenetration_speed * segment->duration;
    /* However hard an embedded character is pushed, it moves no faster than the depenetration speed. */
    const vec3 wanted =
        summary.is_embedded ? vec_limit_planar(segment->movement, speed_limit) : segment->movement;
    enum slide_outcome outcome = collide_and_slide(&slide, wanted);
    if (slide.meets_steep_groove) {
        if (climb_steep_groove(&slide, result)) return true;
        outcome = collide_and_slide(&slide, wanted);
    }
    if (outcome == OUTCOME_NO_SPACE || outcome == OUTCOME_PINCHED)
        outcome = retry_with_overlaps(&slide, outcome, result);
    if (outcome == OUTCOME_OVERFLOW) return false;
    if (outcome != OUTCOME_CLEAR) return stop_in_place(&slide, result);
    if (!finish_slide(&slide, result)) return false;
    return is_standing(&result->support) || may_leave_ground(&slide, result) ||
           retry_without_rise(&slide, result) || cross_narrow_gap(&slide, result) ||
           stop_in_place(&slide, result);
}
