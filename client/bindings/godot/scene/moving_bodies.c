#include "client/bindings/godot/scene/moving_bodies.h"

#include "shm/validate/records.h"

/* Anything faster has been placed rather than moved, and must not throw the agents on its way. */
#define TELEPORT_SPEED 100.0

/* A kinematic agent is never pushed, so its mass does not matter. */
#define CHARACTER_MASS_KG 80.0f

/* ---- Obstacles */

static bool is_valid(const jostle_obstacle *obstacle, float dt) {
    struct error error;
    return check_obstacle(obstacle, 0, 1, JOSTLE_UP_Y, dt, &error);
}

static void add_shape(struct body *body, struct shape shape, struct array *obstacles) {
    /* Each of a capsule's three parts would report an agent by itself. */
    if (body->role == ROLE_SENSOR && shape.kind == SHAPE_CAPSULE) shape.kind = SHAPE_CYLINDER;
    if (shape.kind == SHAPE_PLANE) {
        body_warn(body, "has a world boundary, which agents ignore unless its body is static.");
    } else if (!add_exact_obstacles(&shape, obstacles)) {
        add_bounding_obstacle(&shape, obstacles);
        body_warn(
            body,
            "has a shape that jostle cannot move, so agents use its box. Use boxes, or spheres, cylinders "
            "and capsules that are not stretched.");
    }
}

static void add_poses(struct body *body, struct array *obstacles) {
    size_t kept = obstacles->count;
    for (size_t i = 0; i < body->shapes.count; i++)
        add_shape(body, ((const struct shape *)body->shapes.items)[i], obstacles);
    jostle_obstacle *poses = obstacles->items;
    for (size_t i = kept; i < obstacles->count; i++) {
        poses[i].id = body->id;
        poses[i].layer = body->layer;
        poses[i].flags = body->role == ROLE_SENSOR ? JOSTLE_OBSTACLE_SENSOR : 0;
        if (is_valid(&poses[i], MIN_DT_S))
            poses[kept++] = poses[i];
        else
            body_warn(body, "has a shape that agents ignore, because it is over 200 km long.");
    }
    obstacles->count = kept;
}

/* Leaves the obstacle at rest, and returns false, if it cannot have come from there. */
static bool move_from(const jostle_obstacle *last, float dt, jostle_obstacle *obstacle) {
    const point velocity =
        point_scale(point_sub(point_at(obstacle->position), point_at(last->position)), 1.0 / dt);
    jostle_obstacle moving = *obstacle;
    memcpy(moving.position, last->position, sizeof moving.position);
    memcpy(moving.rotation, last->rotation, sizeof moving.rotation);
    store_floats(velocity, moving.velocity);
    store_floats(point_scale(rotation_between(last->rotation, obstacle->rotation), 1.0 / dt),
                 moving.angular_velocity);
    if (last->shape != obstacle->shape || point_length(velocity) > TELEPORT_SPEED || !is_valid(&moving, dt))
        return false;
    *obstacle = moving;
    return true;
}

static void add_obstacles(struct body *body, float dt, struct array *obstacles) {
    const size_t first = obstacles->count;
    add_poses(body, obstacles);
    const size_t count = obstacles->count - first;
    const bool has_same_shapes = count == body->last_obstacles.count;
    body->last_obstacles.count = 0;
    jostle_obstacle *last = array_grow(&body->last_obstacles, count, sizeof *last);
    for (size_t i = 0; i < count; i++) {
        jostle_obstacle *obstacle = (jostle_obstacle *)obstacles->items + first + i;
        const jostle_obstacle pose = *obstacle;
        if (!(has_same_shapes && move_from(&last[i], dt, obstacle)) && body->role == ROLE_SENSOR)
            obstacle->flags |= JOSTLE_OBSTACLE_STARTS_EMPTY;
        last[i] = pose;
    }
}

/* ---- Characters */

/* Returns the radius of an upright cylinder around the shape. A round shape keeps its radius as it turns. */
static double upright_radius(const struct shape *shape) {
    const struct affine rotation = affine_rotation(&shape->transform);
    const bool is_upright = fabs(rotation.axes[1].at[1]) > 0.7;
    const point half =
        affine_half_extents(&shape->transform, shape->bounds.half, is_upright ? &rotation : &world_axes);
    return fmax(half.at[0], half.at[2]);
}

static double clamp(double value, double min, double max) { return fmin(fmax(value, min), max); }

/* The capsule is around all of the body's shapes, on the axis of the first. */
static void add_character(struct body *body, float dt, struct array *characters) {
    const struct shape *shapes = body->shapes.items;
    point feet = shape_world_bounds(&shapes[0]).centre;
    double radius = 0, top = feet.at[1];
    for (size_t i = 0; i < body->shapes.count; i++) {
        const struct box box = shape_world_bounds(&shapes[i]);
        point offset = point_sub(box.centre, feet);
        offset.at[1] = 0;
        radius = fmax(radius, point_length(offset) + upright_radius(&shapes[i]));
        feet.at[1] = fmin(feet.at[1], box.centre.at[1] - box.half.at[1]);
        top = fmax(top, box.centre.at[1] + box.half.at[1]);
    }
    const bool has_moved =
        body->has_last_feet && point_length(point_sub(feet, body->last_feet)) <= TELEPORT_SPEED * dt;
    const point start = has_moved ? body->last_feet : feet;
    struct character *character = APPEND(characters, struct character);
    *character = (struct character){.agent = {.id = -(uint64_t)body->id,
                                              .position = {start.at[0], start.at[1], start.at[2]},
                                              .radius = (float)clamp(radius, MIN_RADIUS_M, MAX_RADIUS_M),
                                              .height = (float)clamp(top - feet.at[1], 0, MAX_HEIGHT_M),
                                              .mass = CHARACTER_MASS_KG,
                                              .team = body->team,
                                              .flags = JOSTLE_AGENT_KINEMATIC},
                                    .layer = body->layer};
    store_floats(point_scale(point_sub(feet, start), 1.0 / dt), character->agent.velocity);
    body->last_feet = feet;
    body->has_last_feet = true;
}

/* ---- All of them */

void collect_moving_bodies(struct bodies *bodies, float dt, struct array *obstacles,
                           struct array *characters) {
    obstacles->count = characters->count = 0;
    for (size_t i = 0; i < bodies->moving.count; i++) {
        struct body *body = body_at(&bodies->moving, i);
        if (body->role != ROLE_CHARACTER)
            add_obstacles(body, dt, obstacles);
        else if (body->shapes.count > 0)
            add_character(body, dt, characters);
        else
            body->has_last_feet = false;
    }
}

void collect_still_obstacles(struct bodies *bodies, struct array *obstacles) {
    obstacles->count = 0;
    for (size_t i = 0; i < bodies->moving.count; i++)
        if (body_at(&bodies->moving, i)->role == ROLE_OBSTACLE)
            add_poses(body_at(&bodies->moving, i), obstacles);
}
