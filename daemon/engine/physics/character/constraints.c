/* Projects movements and velocities onto a few half-spaces, with special rules for walking and for steep
 * slopes. character.h declares these functions and defines the terms. */
#include "daemon/engine/physics/character/character.h"

/* ---- The plane solver ----
 *
 * Seidel's incremental method: if the best point so far violates the next plane, the new best point lies on
 * that plane, which leaves the same problem with one dimension fewer. */

/* Two directions count as parallel if the sine of their angle is below this. */
#define PARALLEL_SINE 1e-3f

struct plane_problem {
    const struct half_space *planes;
    vec3 target;
    float tolerance;
};

static float depth_behind(const struct half_space *plane, vec3 point) {
    return plane->offset - vec_dot(plane->normal, point);
}

/* Moves the solution along `direction`, where its two active planes meet, to satisfy the earlier planes. */
static bool solve_on_line(const struct plane_problem *problem, vec3 direction,
                          struct plane_solution *solution) {
    float low = -INFINITY, high = INFINITY, travel = 0.0f;
    for (uint32_t i = 0; i < solution->active[1]; i++) {
        const float rate = vec_dot(problem->planes[i].normal, direction),
                    depth = depth_behind(&problem->planes[i], solution->point);
        if (fabsf(rate) < PARALLEL_SINE) {
            if (depth > problem->tolerance) return false;
            continue;
        }
        const float bound = (depth - problem->tolerance) / rate;
        low = rate > 0.0f ? maxf(low, bound) : low;
        high = rate < 0.0f ? minf(high, bound) : high;
        if (depth - rate * travel <= problem->tolerance) continue;
        travel = clamp(depth / rate, low, high);
        solution->active[2] = i;
        solution->active_count = 3;
    }
    solution->point = vec_add_scaled(solution->point, direction, travel);
    return low <= high;
}

/* Finds the best point on plane `index` that satisfies the planes before it. */
static bool solve_on_plane(const struct plane_problem *problem, uint32_t index,
                           struct plane_solution *solution) {
    const struct half_space *plane = &problem->planes[index];
    if (vec_dot(plane->normal, plane->normal) == 0.0f) return false;
    const vec3 projected =
        vec_add_scaled(problem->target, plane->normal, depth_behind(plane, problem->target));
    *solution = (struct plane_solution){projected, 1, {index}};
    for (uint32_t i = 0; i < index; i++) {
        const struct half_space *other = &problem->planes[i];
        if (depth_behind(other, solution->point) <= problem->tolerance) continue;
        const vec3 line = vec_cross(plane->normal, other->normal);
        const float sine = vec_length(line);
        if (sine < PARALLEL_SINE) return false;
        const vec3 direction = vec_scale(line, 1.0f / sine), toward = vec_cross(direction, plane->normal);
        *solution = (struct plane_solution){
            vec_add_scaled(projected, toward, depth_behind(other, projected) / sine), 2, {index, i}};
        if (!solve_on_line(problem, direction, solution)) return false;
    }
    return true;
}

bool solve_planes(const struct half_space *planes, uint32_t count, vec3 target, float tolerance,
                  struct plane_solution *solution) {
    const struct plane_problem problem = {planes, target, tolerance};
    *solution = (struct plane_solution){.point = target};
    for (uint32_t i = 0; i < count; i++)
        if (depth_behind(&planes[i], solution->point) > tolerance && !solve_on_plane(&problem, i, solution))
            return false;
    return true;
}

/* Uses Cramer's rule. With only two active planes, their cross product stands in for the third normal. */
void plane_weights(const struct half_space *planes, vec3 target, const struct plane_solution *solution,
                   float weights[3]) {
    const vec3 change = vec_sub(solution->point, target);
    weights[0] = weights[1] = weights[2] = 0.0f;
    if (solution->active_count == 1) weights[0] = vec_dot(change, planes[solution->active[0]].normal);
    if (solution->active_count < 2) return;
    vec3 normals[3] = {planes[solution->active[0]].normal, planes[solution->active[1]].normal};
    normals[2] =
        solution->active_count == 3 ? planes[solution->active[2]].normal : vec_cross(normals[0], normals[1]);
    const float volume = vec_dot(normals[2], vec_cross(normals[0], normals[1]));
    for (uint32_t i = 0; i < solution->active_count; i++)
        weights[i] = vec_dot(change, vec_cross(normals[(i + 1) % 3], normals[(i + 2) % 3])) / volume;
}

/* ---- Walls ---- */

/* A wall counts as parallel to the ground if the sine of their angle is below this. */
#define MIN_WALL_SINE 0.02f

struct half_space wall_along_ground(vec3 normal, float offset, vec3 gradient, float height) {
    const vec3 planar = {normal.x + normal.z * gradient.x, normal.y + normal.z * gradient.y, 0.0f};
    const float length = vec_planar_length(planar), remainder = offset - normal.z * height;
    if (length < MIN_WALL_SINE) return (struct half_space){.offset = remainder};
    return (struct half_space){vec_scale(planar, 1.0f / length), remainder / length};
}

void set_wall_line(struct wall *wall, const struct constraints *constraints) {
    const vec3 normal = wall->contact.normal;
    wall->line = wall_along_ground(normal, wall->offset, constraints->gradient, constraints->height);
    const bool is_parallel = wall->line.normal.x == 0.0f && wall->line.normal.y == 0.0f;
    const float speed = is_parallel ? 0.0f : vec_dot(normal, wall->contact.velocity);
    wall->line_speed = wall_along_ground(normal, speed, constraints->gradient, 0.0f).offset;
}

/* Tries a tight tolerance first. The full one is for walls that are exactly the character's width apart. */
static bool solve(const struct half_space *planes, uint32_t count, vec3 wanted, float tolerance,
                  struct plane_solution *solution) {
    return solve_planes(planes, count, wanted, 0.02f * tolerance, solution) ||
           solve_planes(planes, count, wanted, tolerance, solution);
}

/* Clips the coasting movement to the vertical walls. A character that coasts from one side of a gully into
 * the other could otherwise keep its speed away from the first side only by shooting out along the crease. */
static vec3 clip_coasting(const struct half_space *vertical, uint32_t count, vec3 coasting, float tolerance) {
    struct half_space stationary[MAX_SOLVER_PLANES];
    for (uint32_t i = 0; i < count; i++)
        stationary[i] = (struct half_space){vertical[i].normal, minf(vertical[i].offset, 0.0f)};
    struct plane_solution solution;
    return solve(stationary, count, coasting, tolerance, &solution) ? solution.point : coasting;
}

/* Projecting onto a steep slope would turn planar movement into lift. So each slope first acts as a vertical
 * wall, which may push the character away no farther than it was already coasting. */
static vec3 remove_slope_lift(const struct half_space *planes, uint32_t count,
                              const struct character_shape *shape, vec3 wanted, vec3 coasting,
                              float tolerance) {
    struct half_space vertical[MAX_SOLVER_PLANES];
    uint32_t slopes[MAX_SOLVER_PLANES], slope_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        vertical[i] = wall_along_ground(planes[i].normal, planes[i].offset, VEC_ZERO, wanted.z);
        const float normal_z = planes[i].normal.z;
        if (fabsf(normal_z) < VERTICAL_WALL_NORMAL_Z) continue;
        if (normal_z < 0.0f ||
            vertical[i].normal.x * vertical[i].normal.x + vertical[i].normal.y * vertical[i].normal.y ==
                0.0f ||
            normal_z > shape->slope_cosine) {
            vertical[i] = (struct half_space){.offset = 0.0f};
            continue;
        }
        slopes[slope_count++] = i;
    }
    if (slope_count == 0) return wanted;
    if (count > 1) coasting = clip_coasting(vertical, count, coasting, tolerance);
    for (uint32_t i = 0; i < slope_count; i++) {
        struct half_space *slope = &vertical[slopes[i]];
        slope->offset = minf(slope->offset, maxf(vec_dot(slope->normal, coasting), 0.0f));
    }
    struct plane_solution planar;
    return solve(vertical, count, wanted, tolerance, &planar) ? planar.point : wanted;
}

static bool constrain(const struct constraints *constraints, struct half_space *planes,
                      const struct character_shape *shape, vec3 *wanted, vec3 coasting, float tolerance,
                      struct plane_solution *solution) {
    if (constraints->mode == MOTION_FALLING)
        *wanted = remove_slope_lift(planes, constraints->count, shape, *wanted, coasting, tolerance);
    return solve(planes, constraints->count, *wanted, tolerance, solution);
}

bool constrain_movement(const struct constraints *constraints, const struct character_shape *shape,
                        vec3 wanted, vec3 coasting, float slop, struct plane_solution *solution) {
    struct half_space planes[MAX_SOLVER_PLANES];
    const bool walks = constraints->mode == MOTION_WALKING;
    for (uint32_t i = 0; i < constraints->count; i++) {
        const struct wall *wall = &constraints->walls[i];
        planes[i] = walks ? wall->line : (struct half_space){wall->contact.normal, wall->offset};
    }
    if (!constrain(constraints, planes, shape, &wanted, coasting, slop, solution)) return false;
    if (walks) solution->point.z = constraints->height + vec_dot(constraints->gradient, solution->point);
    return true;
}

/* If walls close in from both sides, no velocity avoids them all, and they are then treated as static. */
struct velocity_change constrain_velocity(const struct constraints *constraints,
                                          const struct character_shape *shape, vec3 wanted, vec3 coasting,
                                          float tolerance) {
    struct half_space planes[MAX_SOLVER_PLANES];
    for (uint32_t i = 0; i < constraints->count; i++) {
        const struct surface_contact *contact = &constraints->walls[i].contact;
        planes[i] = (struct half_space){contact->normal, vec_dot(contact->normal, contact->velocity)};
        if (constraints->mode != MOTION_WALKING) continue;
        planes[i] = (struct half_space){constraints->walls[i].line.normal, constraints->walls[i].line_speed};
    }
    struct plane_solution solution;
    vec3 start = wanted;
    if (!constrain(constraints, planes, shape, &start, coasting, tolerance, &solution)) {
        for (uint32_t i = 0; i < constraints->count; i++) planes[i].offset = minf(planes[i].offset, 0.0f);
        if (!constrain(constraints, planes, shape, &start, coasting, tolerance, &solution))
            return (struct velocity_change){.count = 0};
    }
    /* A slope that acted only as a vertical wall must still be reported as hit. */
    if (solution.active_count == 0 && (start.x != wanted.x || start.y != wanted.y))
        solution.active[solution.active_count++] = 0;

    struct velocity_change change = {.velocity = solution.point, .count = solution.active_count};
    plane_weights(planes, wanted, &solution, change.speeds);
    for (uint32_t i = 0; i < change.count; i++) {
        change.walls[i] = solution.active[i];
        change.normals[i] = planes[solution.active[i]].normal;
    }
    return change;
}
