/* Seidel's incremental method: if the best point so far breaks the next plane, the new best lies on that
 * plane, which leaves the same problem with one dimension fewer. */
#include "daemon/engine/physics/character/plane_solver.h"

/* Directions whose angle has a smaller sine count as parallel. */
#define PARALLEL_SINE 1e-3f

struct plane_problem {
    const struct half_space *planes;
    vec3 target;
    float tolerance;
};

static float depth_behind(const struct half_space *plane, vec3 point) {
    return plane->offset - vec_dot(plane->normal, point);
}

/* The solution is on the first two of its active planes, which meet along the direction. Only the planes
 * before the second remain to be kept. */
static bool solve_on_line(const struct plane_problem *error, vec3 direction,
                          struct plane_solution *solution) {
    float low = -INFINITY, high = INFINITY, travel = 0.0f;
    for (uint32_t i = 0; i < solution->active[1]; i++) {
        const float rate = vec_dot(error->planes[i].normal, direction),
                    depth = depth_behind(&error->planes[i], solution->point);
        if (fabsf(rate) < PARALLEL_SINE) {
            if (depth > error->tolerance) return false;
            continue;
        }
        const float bound = (depth - error->tolerance) / rate;
        low = rate > 0.0f ? most(low, bound) : low;
        high = rate < 0.0f ? least(high, bound) : high;
        if (depth - rate * travel <= error->tolerance) continue;
        travel = clamp(depth / rate, low, high);
        solution->active[2] = i;
        solution->active_count = 3;
    }
    solution->point = vec_add_scaled(solution->point, direction, travel);
    return low <= high;
}

static bool solve_on_plane(const struct plane_problem *error, uint32_t index,
                           struct plane_solution *solution) {
    const struct half_space *plane = &error->planes[index];
    if (vec_dot(plane->normal, plane->normal) == 0.0f) return false;
    const vec3 projected = vec_add_scaled(error->target, plane->normal, depth_behind(plane, error->target));
    *solution = (struct plane_solution){projected, 1, {index}};
    for (uint32_t i = 0; i < index; i++) {
        const struct half_space *other = &error->planes[i];
        if (depth_behind(other, solution->point) <= error->tolerance) continue;
        const vec3 line = vec_cross(plane->normal, other->normal);
        const float sine = vec_length(line);
        if (sine < PARALLEL_SINE) return false;
        const vec3 direction = vec_scale(line, 1.0f / sine), toward = vec_cross(direction, plane->normal);
        *solution = (struct plane_solution){
            vec_add_scaled(projected, toward, depth_behind(other, projected) / sine), 2, {index, i}};
        if (!solve_on_line(error, direction, solution)) return false;
    }
    return true;
}

bool solve_planes(const struct half_space *planes, uint32_t count, vec3 target, float tolerance,
                  struct plane_solution *solution) {
    const struct plane_problem error = {planes, target, tolerance};
    *solution = (struct plane_solution){.point = target};
    for (uint32_t i = 0; i < count; i++)
        if (depth_behind(&planes[i], solution->point) > tolerance && !solve_on_plane(&error, i, solution))
            return false;
    return true;
}

/* By Cramer's rule. Where a normal is missing, a direction at right angles to the others stands in. */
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
