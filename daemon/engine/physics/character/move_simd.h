/* The SIMD fast path that collides a block's movement with the geometry and the floor. It runs last in a
 * substep, so that no crowd can press an agent through them. contact/substep_simd.c inlines it.
 *
 * An agent on static ground keeps its height during the frame, and slides along its cached wall lines. The
 * character controller later moves it from its anchor to that position. That happens once the agent exceeds
 * its distance limit, and at the end of the frame unless it has stayed within its clearance and clear of the
 * nearest part. contact_cache.h and ground_simd.h define the terms. */
#pragma once
#include "daemon/engine/physics/character/ground_simd.h"
#include "daemon/engine/physics/contact/integrate_simd.h"
#include "daemon/engine/physics/events/record_contacts_simd.h"

struct substep_task {
    struct crowd *crowd;
    struct batch *batch;
    const struct step_params *params;
    struct character *character;
};

INLINE bool is_last_substep(const struct substep_task *task) {
    return task->crowd->substep + 1 == task->params->substeps;
}

/* A negative limit is exceeded by every distance, including zero. */
INLINE words exceeds_limit(lanes distance_squared, lanes limit) {
    return lanes_less(limit * lanes_abs(limit), distance_squared);
}

/* ---- Walls ---- */

/* Returns the nearest point on the open side of the lines. `applies` masks the lanes of each line. */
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
    const words first_suffices =
        crosses[0] & ~(applies[1] & lanes_under(gap_to_lines(&lines[1], on_line[0]), 0.0f));
    const words second_suffices =
        crosses[1] & ~(applies[0] & lanes_under(gap_to_lines(&lines[0], on_line[1]), 0.0f));
    const lanes3 slid = select3(crosses[0] & (first_suffices | ~crosses[1]), on_line[0],
                                select3(crosses[1], on_line[1], point));
    const lanes sine = lines[0].x * lines[1].y - lines[0].y * lines[1].x;
    const words cornered =
        (crosses[0] | crosses[1]) & ~first_suffices & ~second_suffices & lanes_over(lanes_abs(sine), 1e-3f);
    if (!mask_any(cornered)) return slid;
    const lanes3 corner = {(lines[0].offset * lines[1].y - lines[1].offset * lines[0].y) / sine,
                           (lines[1].offset * lines[0].x - lines[0].offset * lines[1].x) / sine, point.z};
    return select3(cornered, corner, slid);
}

/* Adds restitution and friction to a velocity that walls have changed by `change`. Returns the walls' impulse
 * per unit of mass, which is valid only if the frame has events. */
INLINE lanes apply_wall_response(const struct crowd *crowd, uint32_t slot, words blocked, lanes3 change,
                                 lanes3 *velocity) {
    const words traits = load_traits(crowd, slot);
    const lanes restitution = load_motion_params(crowd, traits, true).restitution,
                friction = load_surface(crowd, traits).friction;
    if (!crowd->has.events && !mask_any(lanes_over(restitution + friction, 0.0f))) return lanes_zero();
    const lanes speed = length_of(true, change);
    const lanes bounce = lanes_where(blocked & lanes_over(speed, crowd->params.bounce_speed), restitution);
    const lanes friction_loss = lanes_where(blocked, friction) * speed;
    const lanes kept =
        1.0f - lanes_at_most(friction_loss / lanes_at_least(length_of(true, *velocity), TINY_LENGTH), 1.0f);
    velocity->x = lanes_select(blocked, velocity->x * kept + change.x * bounce, velocity->x);
    velocity->y = lanes_select(blocked, velocity->y * kept + change.y * bounce, velocity->y);
    return speed * (1.0f + bounce);
}

/* Clips the movement and the velocity to the first `count` lines. Any others must be unused in every lane. */
INLINE void slide_along_lines(struct crowd *crowd, uint32_t slot, words follows,
                              struct wall_lines lines[CACHED_WALLS], uint32_t count, struct motion *motion) {
    words touches[CACHED_WALLS] = {follows, follows};
    const lanes3 wanted = motion->moved;
    motion->moved = project_onto_lines(lines, touches, count, wanted);
    const words blocked = ~(lanes_equal(wanted.x, motion->moved.x) & lanes_equal(wanted.y, motion->moved.y));
    if (!mask_any(blocked)) return;

    for (uint32_t i = 0; i < CACHED_WALLS; i++) {
        touches[i] = blocked & lanes_under(gap_to_lines(&lines[i], motion->moved),
                                           SLOP_SHARE * crowd->params.touch_distance);
        lines[i].offset = lanes_zero();
    }
    const lanes3 before = motion->velocity;
    motion->velocity = project_onto_lines(lines, touches, count, before);
    const lanes3 change = {motion->velocity.x - before.x, motion->velocity.y - before.y, lanes_zero()};
    const lanes speed = apply_wall_response(crowd, slot, blocked, change, &motion->velocity);
    uint32_t *status = STATE(crowd, slot, status);
    words_store(status, words_load(status) | (blocked & JOSTLE_RESULT_TOUCHED_WALL));
    if (crowd->has.events)
        record_walls(crowd, slot, lines, touches,
                     scale3(change, speed / lanes_at_least(length_of(true, change), TINY_LENGTH)));
}

/* `follows` masks the agents that follow their ground. This takes no block_context, since passing one out of
 * line would force every block to load all of that struct. */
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

/* The chosen lanes began the frame on edges. Each ends on the higher of its edge and the face below. */
INLINE void prefer_higher_edges(const struct crowd *crowd, const struct block_context *context, words chosen,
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

/* Sets the chosen lanes on their triangles or edges, and returns those that found no ground. */
NEVER_INLINE static words land_on_meshes(const struct substep_task *task, const struct block_context *context,
                                         words chosen, struct motion *motion) {
    struct crowd *crowd = task->crowd;
    const words mask = load_body_params(crowd, context->own.traits).mask;
    const lanes distance = lanes_where(chosen, length_of(true, motion->moved));
    const lanes tolerance =
        distance * GENTLE_TANGENT + 2.0f * COPLANAR_TOUCH_DISTANCES * task->params->touch_distance;
    const struct ground_search search = {context->slot, chosen & lanes_over(distance, 0.0f),
                                         mask,          {motion->moved.x, motion->moved.y},
                                         tolerance,     tolerance};
    if (!mask_any(search.chosen)) return search.chosen;
    struct mesh_ground ground;
    task->character->body.work += LANES_NAME(find_mesh_ground)(crowd, &search, &ground);
    const words on_edge = search.chosen & words_equal(words_load(GROUND(crowd, context->slot, surface)),
                                                      words_splat(EDGE_SURFACE));
    if (mask_any(on_edge)) prefer_higher_edges(crowd, context, on_edge, motion->moved, &ground);
    motion->moved.z = landed_height(task->params, ground.is_found, ground.height, motion->moved.z);
    store_ground_normal(crowd, context->slot, ground.is_found, ground.normal);
    store_where(ground.is_found, GROUND(crowd, context->slot, id), ground.id);
    return search.chosen & ~ground.is_found;
}

/* A clearance and a sloping wall's line are valid on the ground plane, whose gradient is in `ground`. Returns
 * the chosen lanes that have left that plane for a position that may not be clear. */
INLINE words may_touch_off_plane(const struct crowd *crowd, uint32_t slot, words chosen,
                                 const lanes ground[4], lanes3 moved) {
    const float slop = SLOP_SHARE * crowd->params.touch_distance;
    const lanes over_plane = moved.z - (ground[0] * moved.x + ground[1] * moved.y);
    chosen &= lanes_over(lanes_abs(over_plane), 0.5f * slop);
    if (!mask_any(chosen)) return chosen;
    lanes row[4];
    load_cache_row(crowd, slot, STATUS_NEAR_GEOMETRY, &crowd->characters.caches->off_plane_clearance, row);
    words may_touch = exceeds_limit(dot_of(true, moved, moved), row[0]);
    for (uint32_t i = 0; i < CACHED_WALLS; i++) {
        const struct wall_lines lines = load_wall_lines(crowd, slot, i);
        may_touch |=
            lanes_under(lanes_max_zero(gap_to_lines(&lines, moved)) + row[1 + i] * over_plane, -slop);
    }
    return chosen & may_touch;
}

INLINE words may_touch_nearest(const struct crowd *crowd, uint32_t slot, lanes3 moved) {
    lanes row[4];
    load_cache_row(crowd, slot, STATUS_NEAR_GEOMETRY, &crowd->characters.caches->nearest_normal_over_gap,
                   row);
    return lanes_under(dot3((lanes3){row[0], row[1], row[2]}, moved), -1.0f);
}

/* Sets the chosen lanes on their ground at the end of the frame. Returns those that need the controller. */
INLINE words land_on_ground(const struct substep_task *task, const struct block_context *context,
                            words chosen, lanes3 offset, struct motion *motion) {
    struct crowd *crowd = task->crowd;
    const uint32_t slot = context->slot;
    const words status = load_status(crowd, slot);
    const words on_surface = chosen & words_have(status, STATUS_SAMPLES_GROUND);
    const words on_mesh = on_surface & ~is_heightfield_surface(crowd, slot);
    const words near = chosen & words_have(status, STATUS_NEAR_GEOMETRY), on_plane = near & ~on_surface;
    words_store(STATE(crowd, slot, status), status & ~(uint32_t)STATUS_SAMPLES_GROUND);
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
           may_touch_off_plane(crowd, slot, near & on_surface, ground, motion->moved);
}

/* ---- The controller ---- */

/* Moves each lane in the bit mask `chosen` with the scalar controller, one at a time. */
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

/* For a block that is all STATUS_HEIGHT_UNCHANGED: returns whether wall lines are the only collision that it
 * needs. Walls only shorten a movement, so this may be called before they are applied. */
INLINE bool stays_within_limits(const struct substep_task *task, uint32_t slot, const struct motion *motion) {
    const struct crowd *crowd = task->crowd;
    const lanes limit =
        lanes_load(is_last_substep(task) ? GROUND(crowd, slot, end_limit) : GROUND(crowd, slot, limit));
    return !mask_any(exceeds_limit(1.001f * dot_of(true, motion->moved, motion->moved), limit));
}

/* Returns the lanes that need no test against the floor. */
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
    /* The floor will stop a fall, so movement below it does not count toward the limit. */
    offset.z = lanes_max(offset.z, lanes_load(STATE(crowd, slot, floor)));
    if (mask_any(near)) {
        lanes anchor[4];
        load_cache_row(crowd, slot, STATUS_NEAR_GEOMETRY, &crowd->characters.caches->anchor, anchor);
        offset = sub3(offset, (lanes3){anchor[0], anchor[1], anchor[2]});
        if (is_last_substep(task)) limit = lanes_select(near & follows, anchor[3], limit);
    }
    words controlled = exceeds_limit(dot3(offset, offset), limit) | (grounded & ~follows);
    if (is_last_substep(task))
        controlled |= land_on_ground(task, context, follows & ~controlled, offset, motion);
    if (mask_any(controlled)) call_controller(task, context, mask_bits(controlled), before, motion);
    return follows | controlled;
}

/* Returns the lanes that stand on the floor. */
INLINE words collide_with_ground(const struct substep_task *task, const struct block_context *context,
                                 lanes3 before, struct motion *motion) {
    struct crowd *crowd = task->crowd;
    const struct motion_params motion_params = load_motion_params(crowd, context->own.traits, false);
    const words is_dynamic = words_lack(context->own.traits, TRAIT_KINEMATIC);
    const words done =
        crowd->has.geometry ? collide_with_geometry(task, context, before, motion) : words_splat(0);
    const lanes up_speed = motion->velocity.z;
    const words on_floor = land(context->params, &motion_params, is_dynamic & ~done,
                                lanes_load(STATE(crowd, context->slot, floor)), motion);
    if (crowd->has.events)
        record_ground(context, motion->moved, motion->velocity.z - up_speed, words_splat(0));
    return on_floor & words_lack(load_status(crowd, context->slot), STATUS_ON_GROUND);
}
