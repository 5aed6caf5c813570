/* Collides a block's movement with the geometry and the floor. This comes last in a substep, so that no
 * crowd can press an agent through them. It is a header so that contact/substep_simd.c can inline it.
 *
 * An agent on unmoving ground keeps its height for the frame, and slides along the cached lines of the
 * walls that it touches. The character controller then moves it from its anchor, where it was last
 * collided, to that position. That happens once the agent has passed its distance limit, and at the end of
 * the frame unless the agent has stayed within its clearance and clear of the nearest part. */
#pragma once
#include "daemon/engine/physics/character/ground_simd.h"
#include "daemon/engine/physics/contact/integrate_simd.h"
#include "daemon/engine/physics/events/record_contacts_simd.h"

/* What the blocks of one task share. */
struct substep_task {
    struct crowd *crowd;
    struct batch *batch;
    const struct step_params *params;
    struct character *character;
};

INLINE bool is_last_substep(const struct substep_task *task) {
    return task->crowd->substep + 1 == task->params->substeps;
}

INLINE words is_past(lanes distance_squared, lanes limit) {
    return lanes_less(limit * lanes_abs(limit), distance_squared);
}

/* ---- Walls ---- */

/* The nearest point that is on the open side of the lines, where they apply. */
INLINE lanes3 project_onto_lines(const struct wall_lines lines[CACHED_WALLS],
                                 const words applies[CACHED_WALLS], uint32_t count, lanes3 point) {
    lanes3 on_line[CACHED_WALLS];
    words crosses[CACHED_WALLS] = {words_splat(0), words_splat(0)};
    for (uint32_t i = 0; i < count; i++) {
        const lanes gap = gap_to_lines(&lines[i], point);
        crosses[i] = applies[i] & lanes_under(gap, 0.0f);
        on_line[i] = (lanes3){point.x - lines[i].x * gap, point.y - lines[i].y * gap, point.z};
    }
    if (count == 1) return select3(crosses[0], on_line[0], point);
    const words first_serves =
        crosses[0] & ~(applies[1] & lanes_under(gap_to_lines(&lines[1], on_line[0]), 0.0f));
    const words second_serves =
        crosses[1] & ~(applies[0] & lanes_under(gap_to_lines(&lines[0], on_line[1]), 0.0f));
    const lanes3 slid = select3(crosses[0] & (first_serves | ~crosses[1]), on_line[0],
                                select3(crosses[1], on_line[1], point));
    const lanes sine = lines[0].x * lines[1].y - lines[0].y * lines[1].x;
    const words cornered =
        (crosses[0] | crosses[1]) & ~first_serves & ~second_serves & lanes_over(lanes_abs(sine), 1e-3f);
    if (!mask_any(cornered)) return slid;
    const lanes3 corner = {(lines[0].offset * lines[1].y - lines[1].offset * lines[0].y) / sine,
                           (lines[1].offset * lines[0].x - lines[0].offset * lines[1].x) / sine, point.z};
    return select3(cornered, corner, slid);
}

/* Adds restitution and friction to the change that walls have made to a velocity. Returns their impulse, over
 * the mass, if there are events. */
INLINE lanes apply_wall_response(const struct crowd *crowd, uint32_t slot, words held, lanes3 change,
                                 lanes3 *velocity) {
    const words traits = load_traits(crowd, slot);
    const lanes restitution = load_motion_params(crowd, traits, true).restitution,
                friction = load_surface(crowd, traits).friction;
    if (!crowd->has.events && !mask_any(lanes_over(restitution + friction, 0.0f))) return lanes_zero();
    const lanes speed = length_of(true, change);
    const lanes bounce = lanes_where(held & lanes_over(speed, crowd->params.bounce_speed), restitution);
    const lanes grip = lanes_where(held, friction) * speed;
    const lanes kept =
        1.0f - lanes_at_most(grip / lanes_at_least(length_of(true, *velocity), TINY_LENGTH), 1.0f);
    velocity->x = lanes_select(held, velocity->x * kept + change.x * bounce, velocity->x);
    velocity->y = lanes_select(held, velocity->y * kept + change.y * bounce, velocity->y);
    return speed * (1.0f + bounce);
}

/* Lines past the count are unused in every lane. */
INLINE void slide_along_lines(struct crowd *crowd, uint32_t slot, words follows,
                              struct wall_lines lines[CACHED_WALLS], uint32_t count, struct motion *motion) {
    words touches[CACHED_WALLS] = {follows, follows};
    const lanes3 wanted = motion->moved;
    motion->moved = project_onto_lines(lines, touches, count, wanted);
    const words held = ~(lanes_equal(wanted.x, motion->moved.x) & lanes_equal(wanted.y, motion->moved.y));
    if (!mask_any(held)) return;

    for (uint32_t i = 0; i < CACHED_WALLS; i++) {
        touches[i] = held & lanes_under(gap_to_lines(&lines[i], motion->moved),
                                        SLOP_SHARE * crowd->params.touch_distance);
        lines[i].offset = lanes_zero();
    }
    const lanes3 before = motion->velocity;
    motion->velocity = project_onto_lines(lines, touches, count, before);
    const lanes3 change = {motion->velocity.x - before.x, motion->velocity.y - before.y, lanes_zero()};
    const lanes speed = apply_wall_response(crowd, slot, held, change, &motion->velocity);
    uint32_t *status = STATE(crowd, slot, status);
    words_store(status, words_load(status) | (held & JOSTLE_RESULT_TOUCHED_WALL));
    if (crowd->has.events)
        record_walls(crowd, slot, lines, touches,
                     scale3(change, speed / lanes_at_least(length_of(true, change), TINY_LENGTH)));
}

/* For the agents that follow their ground. It takes no block_context, since passing one would make every
 * block load all its rows. */
NEVER_INLINE static void slide_along_walls(struct crowd *crowd, uint32_t slot,
                                           const struct wall_lines *first_walls, words follows,
                                           struct motion *motion) {
    struct wall_lines lines[CACHED_WALLS] = {*first_walls};
    if (mask_any(lines[0].has_next)) {
        lines[1] = load_wall_lines(crowd, slot, 1);
        slide_along_lines(crowd, slot, follows, lines, CACHED_WALLS, motion);
    } else {
        slide_along_lines(crowd, slot, follows, lines, 1, motion);
    }
}

/* ---- Ground ---- */

/* The chosen began the frame on edges. Each ends it on the higher of its edge and the face under its feet. */
INLINE void take_higher_edges(const struct crowd *crowd, const struct block_context *context, words chosen,
                              lanes3 moved, struct mesh_ground *ground) {
    const uint32_t slot = context->slot;
    const lanes slope_cosine = load_body_params(crowd, context->own.traits).walkable_cosine;
    const struct edges edges = {load3(GROUND(crowd, slot, normal[0])),
                                {lanes_load(GROUND(crowd, slot, across[0])),
                                 lanes_load(GROUND(crowd, slot, across[1])), lanes_zero()},
                                lanes_load(START(crowd, slot, radius))};
    const struct edge_landing edge = land_on_edges(&edges, slope_cosine, moved);
    const words on_edge = chosen & ~(ground->is_found & lanes_less(edge.height, ground->height));
    *ground = (struct mesh_ground){
        ground->is_blocked, words_select(chosen, edge.is_found & ~ground->is_blocked, ground->is_found),
        lanes_select(on_edge, edge.height, ground->height), select3(on_edge, edge.normal, ground->normal),
        words_select(on_edge, words_load(GROUND(crowd, slot, id)), ground->id)};
}

/* Returns which of the chosen found no ground. */
NEVER_INLINE static words land_on_meshes(const struct substep_task *task, const struct block_context *context,
                                         words chosen, struct motion *motion) {
    struct crowd *crowd = task->crowd;
    const words mask = load_body_params(crowd, context->own.traits).mask;
    const lanes distance = lanes_where(chosen, length_of(true, motion->moved));
    const lanes tolerance = distance * GENTLE_TANGENT + 2.0f * FLUSH_SHARE * task->params->touch_distance;
    const struct ground_search search = {context->slot, chosen & lanes_over(distance, 0.0f),
                                         mask,          {motion->moved.x, motion->moved.y},
                                         tolerance,     tolerance};
    if (!mask_any(search.chosen)) return search.chosen;
    struct mesh_ground ground;
    task->character->body.work += LANES_NAME(find_mesh_ground)(crowd, &search, &ground);
    const words on_edge = search.chosen & words_equal(words_load(GROUND(crowd, context->slot, surface)),
                                                      words_splat(EDGE_SURFACE));
    if (mask_any(on_edge)) take_higher_edges(crowd, context, on_edge, motion->moved, &ground);
    motion->moved.z = landed_height(task->params, ground.is_found, ground.height, motion->moved.z);
    store_ground_normal(crowd, context->slot, ground.is_found, ground.normal);
    store_where(ground.is_found, GROUND(crowd, context->slot, id), ground.id);
    return search.chosen & ~ground.is_found;
}

/* A clearance, and the line of a wall that leans, hold on the plane of the ground. Returns which of the
 * chosen have left that plane for a place that may not be clear. */
INLINE words leave_plane(const struct crowd *crowd, uint32_t slot, words chosen, const lanes ground[4],
                         lanes3 moved) {
    const float slop = SLOP_SHARE * crowd->params.touch_distance;
    const lanes over_plane = moved.z - (ground[0] * moved.x + ground[1] * moved.y);
    chosen &= lanes_over(lanes_abs(over_plane), 0.5f * slop);
    if (!mask_any(chosen)) return chosen;
    lanes row[4];
    load_cache_row(crowd, slot, STATUS_NEAR_GEOMETRY, &crowd->characters.caches->uneven_clearance, row);
    words may_touch = is_past(dot_of(true, moved, moved), row[0]);
    for (uint32_t i = 0; i < CACHED_WALLS; i++) {
        const struct wall_lines lines = load_wall_lines(crowd, slot, i);
        may_touch |=
            lanes_under(lanes_positive(gap_to_lines(&lines, moved)) + row[1 + i] * over_plane, -slop);
    }
    return chosen & may_touch;
}

INLINE words may_touch_nearest(const struct crowd *crowd, uint32_t slot, lanes3 moved) {
    lanes row[4];
    load_cache_row(crowd, slot, STATUS_NEAR_GEOMETRY, &crowd->characters.caches->nearest_part, row);
    return lanes_under(dot3((lanes3){row[0], row[1], row[2]}, moved), -1.0f);
}

/* Gives the chosen the height of their ground, at the end of the frame. Returns which need the controller. */
INLINE words land_on_ground(const struct substep_task *task, const struct block_context *context,
                            words chosen, lanes3 offset, struct motion *motion) {
    struct crowd *crowd = task->crowd;
    const uint32_t slot = context->slot;
    const words status = load_status(crowd, slot);
    const words on_surface = chosen & words_have(status, STATUS_ON_SURFACE);
    const words on_mesh = on_surface & ~is_heightfield_surface(crowd, slot);
    const words near = chosen & words_have(status, STATUS_NEAR_GEOMETRY), on_plane = near & ~on_surface;
    words_store(STATE(crowd, slot, status), status & ~(uint32_t)STATUS_ON_SURFACE);
    if (mask_any(on_surface & ~on_mesh)) {
        lanes3 normal = load3(GROUND(crowd, slot, normal[0]));
        land_on_heightfields(crowd, slot, on_surface & ~on_mesh, &motion->moved, &normal);
        store3(GROUND(crowd, slot, normal[0]), normal);
    }
    const words lost = mask_any(on_mesh) ? land_on_meshes(task, context, on_mesh, motion) : words_splat(0);
    if (!mask_any(near)) return lost;
    lanes ground[4];
    load_cache_row(crowd, slot, STATUS_NEAR_GEOMETRY, &crowd->characters.caches->ground, ground);
    motion->moved.z = lanes_select(on_plane, motion->moved.z + (ground[0] * offset.x + ground[1] * offset.y),
                                   motion->moved.z);
    return lost | (near & may_touch_nearest(crowd, slot, motion->moved)) |
           leave_plane(crowd, slot, near & on_surface, ground, motion->moved);
}

/* ---- The controller ---- */

NEVER_INLINE static void call_controller(const struct substep_task *task, const struct block_context *context,
                                         uint32_t chosen, lanes3 before, struct motion *motion) {
    const lanes floor = lanes_load(STATE(task->crowd, context->slot, floor));
    const uint32_t on_floor =
        mask_bits(stands_on_floor(task->params, before.z - floor, context->own.velocity.z));
    FOR_EACH_BIT (lane, chosen) {
        struct slot_move move = {vector_in(&before, lane), vector_in(&motion->moved, lane),
                                 vector_in(&motion->velocity, lane), vector_in(&context->own.velocity, lane),
                                 on_floor >> lane & 1U};
        slot_move(task->crowd, context->slot + lane, &move, task->character);
        set_vector_in(&motion->moved, lane, move.to);
        set_vector_in(&motion->velocity, lane, move.velocity);
    }
}

/* For a block that is all STATUS_RESTING: whether it needs nothing but its walls. Those only shorten its way,
 * so it may be asked before they act. */
INLINE bool stays_within_limits(const struct substep_task *task, uint32_t slot, const struct motion *motion) {
    const struct crowd *crowd = task->crowd;
    const lanes limit =
        lanes_load(is_last_substep(task) ? GROUND(crowd, slot, end_limit) : GROUND(crowd, slot, limit));
    return !mask_any(is_past(1.001f * dot_of(true, motion->moved, motion->moved), limit));
}

/* Returns which lanes the floor need not be tried for. */
INLINE words collide_with_geometry(const struct substep_task *task, const struct block_context *context,
                                   lanes3 before, struct motion *motion) {
    struct crowd *crowd = task->crowd;
    const uint32_t slot = context->slot;
    const words status = load_status(crowd, slot);
    const words grounded = words_have(status, STATUS_FOLLOWS_GROUND),
                follows = grounded & ~lanes_over(motion->velocity.z, task->params->takeoff_speed);
    if (crowd->has.events)
        record_ground(context, motion->moved, lanes_where(follows, -motion->velocity.z), follows);
    motion->moved.z = lanes_select(follows, before.z, motion->moved.z);
    motion->velocity.z = lanes_where(~follows, motion->velocity.z);
    if (mask_any(follows & words_have(status, STATUS_AT_WALL)))
        slide_along_walls(crowd, slot, context->first_walls, follows, motion);

    const words near = words_have(status, STATUS_NEAR_GEOMETRY);
    lanes3 offset = motion->moved;
    lanes limit = lanes_load(GROUND(crowd, slot, limit));
    /* The floor will stop a fall, so that part of it is no distance. */
    offset.z = lanes_max(offset.z, lanes_load(STATE(crowd, slot, floor)));
    if (mask_any(near)) {
        lanes anchor[4];
        load_cache_row(crowd, slot, STATUS_NEAR_GEOMETRY, &crowd->characters.caches->anchor, anchor);
        offset = sub3(offset, (lanes3){anchor[0], anchor[1], anchor[2]});
        if (is_last_substep(task)) limit = lanes_select(near & follows, anchor[3], limit);
    }
    words controlled = is_past(dot3(offset, offset), limit) | (grounded & ~follows);
    if (is_last_substep(task))
        controlled |= land_on_ground(task, context, follows & ~controlled, offset, motion);
    if (mask_any(controlled)) call_controller(task, context, mask_bits(controlled), before, motion);
    return follows | controlled;
}

/* Returns which lanes stand on the floor. */
INLINE words collide_with_ground(const struct substep_task *task, const struct block_context *context,
                                 lanes3 before, struct motion *motion) {
    struct crowd *crowd = task->crowd;
    const struct motion_params motion_params = load_motion_params(crowd, context->own.traits, false);
    const words free = words_lack(context->own.traits, TRAIT_KINEMATIC);
    const words done =
        crowd->has.geometry ? collide_with_geometry(task, context, before, motion) : words_splat(0);
    const lanes rising = motion->velocity.z;
    const words on_floor = land(context->params, &motion_params, free & ~done,
                                lanes_load(STATE(crowd, context->slot, floor)), motion);
    if (crowd->has.events) record_ground(context, motion->moved, motion->velocity.z - rising, words_splat(0));
    return on_floor & words_lack(load_status(crowd, context->slot), STATUS_ON_GROUND);
}
