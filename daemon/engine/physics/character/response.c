#include "daemon/engine/physics/character/response.h"

static void note_impact(struct character_move *move, const struct surface_contact *contact, vec3 normal,
                        float speed) {
    if (speed > 0.0f && move->impact_count < MAX_IMPACTS)
        move->impacts[move->impact_count++] = (struct impact){contact->id, contact->point, normal, speed};
}

/* The share of a speed that comes back. What gravity added in this substep is not an impact. */
static float bounce_of(const struct character *character, const struct profile_rules *profile, float speed,
                       vec3 normal) {
    const float impact = speed - (character->flies ? 0.0f : profile->motion.fall_speed * normal.z);
    return impact > character->view.rules->bounce_speed ? profile->motion.restitution : 0.0f;
}

/* A wall's friction acts on a walker only along its level direction, so it never holds one up. */
static void apply_friction(const struct character *character, struct character_move *move,
                           const struct surface_contact *wall, vec3 normal, float speed) {
    vec3 slip = vec_sub(move->velocity, wall->velocity);
    slip = vec_add_scaled(slip, normal, -vec_dot(slip, normal));
    if (!character->flies && normal.z > -MIN_SLOPE_NORMAL) {
        const vec3 along = vec_level_direction((vec3){-normal.y, normal.x, 0.0f});
        slip = vec_scale(along, vec_dot(slip, along));
    }
    const float share = move->profile->surface.friction * speed / most(vec_length(slip), TINY_LENGTH);
    move->velocity = vec_add_scaled(move->velocity, slip, -least(share, 1.0f));
}

static float top_wall_speed(const struct constraints *touching) {
    float speed = 0.0f;
    for (uint32_t i = 0; i < touching->count; i++)
        speed = most(speed, vec_length(touching->walls[i].contact.velocity));
    return speed;
}

static void respond_to_walls(const struct character *character, struct character_move *move,
                             const struct constraints *touching) {
    const struct velocity_change change =
        constrain_velocity(touching, &character->body.shape, move->velocity, move->coasting_velocity,
                           character_slop(character) * character->view.rules->per_h);
    /* Steep slopes undo steering against a slide, which gives back the coasting speed. */
    const vec3 coasting = {move->coasting_velocity.x, move->coasting_velocity.y, move->velocity.z};
    const float own_speed =
        most(vec_length(move->velocity), touching->mode == MOTION_FALLING ? vec_length(coasting) : 0.0f);
    const float wall_speed = top_wall_speed(touching), max_speed = most(own_speed, 2.0f * wall_speed);
    move->velocity =
        change.count > 1 || wall_speed > 0.0f ? vec_limit(change.velocity, max_speed) : change.velocity;
    for (uint32_t i = 0; i < change.count; i++) {
        const struct wall *wall = &touching->walls[change.walls[i]];
        const float speed = change.speeds[i];
        if (wall->is_ledge || speed <= 0.0f) continue;
        if (move->profile->surface.friction > 0.0f && change.count == 1)
            apply_friction(character, move, &wall->contact, change.normals[i], speed);
        const float impact = least(speed, max_speed),
                    bounce = impact * bounce_of(character, move->profile, impact, change.normals[i]);
        vec3 away = change.normals[i];
        if (touching->mode == MOTION_FALLING && move->coasting_velocity.z >= 0.0f)
            away.z = least(away.z, 0.0f);
        move->velocity = vec_add_scaled(move->velocity, away, bounce);
        note_impact(move, &wall->contact, change.normals[i], speed + bounce);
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
        note_impact(move, ground, support->normal, speed * (1.0f + bounce));
    } else if (was_standing || keeps_to(character, move->profile, support, move->velocity.z)) {
        move->velocity.z = ground->velocity.z;
        note_impact(move, ground, support->normal, -relative.z * support->normal.z);
    }
}

/* An edge that lifts a rising character takes that height out of its jump: v^2 falls by 2 g lift. */
static void pay_for_lift(const struct character *character, struct character_move *move, float lift) {
    const float rising = move->velocity.z,
                gravity = move->profile->motion.fall_speed * character->view.rules->per_h;
    if (rising > 0.0f && lift > 0.0f)
        move->velocity.z = sqrtf(most(rising * rising - 2.0f * gravity * lift, 0.0f));
}

static bool is_held_by_wall(const struct character *character, const struct stride_result *result) {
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

void respond_to_stride(const struct character *character, struct character_move *move,
                       const struct stride *stride, const struct stride_result *result) {
    const bool stands = is_standing(&result->support);
    if (result->is_buried) {
        const vec3 level =
            vec_limit((vec3){move->velocity.x, move->velocity.y, 0.0f}, character->view.rules->escape_speed);
        move->velocity = (vec3){level.x, level.y, move->velocity.z};
    }
    if (result->is_stopped) {
        const vec3 carried = stands ? result->support.contact.velocity : (vec3){0.0f, 0.0f, 0.0f};
        const bool is_stuck = result->feet.z == stride->from.z && stride->movement.z != 0.0f;
        move->velocity = (vec3){carried.x, carried.y, is_stuck ? carried.z : move->velocity.z};
    }
    if (result->touching.count > 0) respond_to_walls(character, move, &result->touching);
    /* A jump that an overhang turns back onto the ground is over. */
    if (stands && stride->mode == MOTION_FALLING && touches_overhang(&result->touching))
        move->velocity.z = least(move->velocity.z, result->support.contact.velocity.z);
    if (stride->mode == MOTION_FALLING && result->support.kind == SUPPORT_EDGE)
        pay_for_lift(character, move, result->feet.z - stride->from.z - stride->movement.z);
    if (stands && stride->mode != MOTION_FREE)
        respond_to_ground(character, move, &result->support, stride->mode == MOTION_WALKING);
    if (is_held_by_wall(character, result) || (result->is_stopped && !stride->ledges.holds))
        move->result_flags |= JOSTLE_RESULT_TOUCHED_WALL;
    if (result->is_crushed) move->result_flags |= JOSTLE_RESULT_CRUSHED;
}
