/* Double-precision distances from a capsule to each kind of part, by brute force. */
#include "tests/support/physics/body_oracle.h"

#include <math.h>
#include <string.h>

#include "tests/support/physics/test_geometry.h"

bool part_moves(const struct oracle_part *part) {
    for (int axis = 0; part->obstacle && axis < 3; axis++)
        if (part->obstacle->velocity[axis] != 0 || part->obstacle->angular_velocity[axis] != 0) return true;
    return false;
}

static double current_distance(const struct oracle_part *part, const double point[3]) {
    if (!part_moves(part)) return part_distance(part, point);
    jostle_obstacle stationary = *part->obstacle;
    memset(stationary.velocity, 0, sizeof stationary.velocity);
    memset(stationary.angular_velocity, 0, sizeof stationary.angular_velocity);
    return part_distance(&(struct oracle_part){.obstacle = &stationary, .up = part->up}, point);
}

double axis_point_distance(const struct oracle_part *part, const jostle_agent *agent, double height) {
    double point[3] = {agent->position[0], agent->position[1], agent->position[2]};
    point[part->up] += height;
    return current_distance(part, point);
}

void face_normal(const struct oracle_part *part, double normal[3]) {
    const double *a = part->corners[0], *b = part->corners[1], *c = part->corners[2];
    for (int i = 0; i < 3; i++) {
        const int j = (i + 1) % 3, k = (i + 2) % 3;
        normal[i] = part->plane ? part->plane->normal[i]
                                : (b[j] - a[j]) * (c[k] - a[k]) - (b[k] - a[k]) * (c[j] - a[j]);
    }
    const double size = sqrt(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2]);
    const double scale = (part->plane || normal[part->up] >= 0 ? 1 : -1) / size;
    for (int i = 0; i < 3; i++) normal[i] *= scale;
}

double height_above_face(const struct oracle_part *part, const double point[3]) {
    double normal[3], height = 0;
    face_normal(part, normal);
    for (int i = 0; i < 3; i++) height += (point[i] - part->corners[0][i]) * normal[i];
    return height / normal[part->up];
}

bool may_be_near(const struct oracle_part *part, const double feet[3], double distance) {
    if (part->plane) return true;
    for (int axis = 0; axis < 3; axis++) {
        if (axis == part->up) continue;
        const double first = part->corners[0][axis] - feet[axis],
                     second = part->corners[1][axis] - feet[axis],
                     third = part->corners[2][axis] - feet[axis];
        if (part->obstacle ? fabs(part->obstacle->position[axis] - feet[axis]) > part_radius(part) + distance
                           : (first > distance && second > distance && third > distance) ||
                                 (first < -distance && second < -distance && third < -distance))
            return false;
    }
    return true;
}

/* The gap between the part and a union of spheres whose centres run up the agent's axis from height `low`.
 * Each sphere's radius is min(agent radius, taper * height of its centre). The gap to a convex part has one
 * minimum along the axis, which a golden-section search finds. */
static double gap_along_axis(const struct oracle_part *part, const jostle_agent *agent, double low,
                             double taper) {
    const double golden = (sqrt(5) - 1) / 2;
    double high = fmaxf(agent->height - agent->radius, agent->radius), best = low + (high - low) * golden;
    double min = axis_point_distance(part, agent, best) - fmin(agent->radius, taper * best);
    for (int step = 0; step < 22; step++) {
        const double other = low + high - best,
                     gap = axis_point_distance(part, agent, other) - fmin(agent->radius, taper * other);
        const double worse = gap < min ? best : other;
        if (gap < min) best = other;
        min = fmin(min, gap);
        *(worse < best ? &low : &high) = worse;
    }
    return min;
}

double body_gap(const struct oracle_part *part, const jostle_agent *agent, double reach) {
    if (!may_be_near(part, agent->position, agent->radius + reach)) return HUGE_VAL;
    const double middle = fmaxf(agent->height / 2, agent->radius);
    if (axis_point_distance(part, agent, middle) > middle + reach) return HUGE_VAL;
    return gap_along_axis(part, agent, agent->radius, 1);
}

bool has_walkable_slope(const struct oracle_part *part, double max_slope) {
    double axis[3] = {0, 0, 0};
    if (!part->obstacle) {
        face_normal(part, axis);
        return axis[part->up] >= cos(max_slope) - 1e-4 && axis[part->up] < 1;
    }
    axis[part->up] = 1;
    rotate_by_obstacle(part->obstacle, axis, true, axis);
    const bool is_upright = fabs(axis[part->up]) > 1 - 1e-9,
               is_axis_vertical = fmax(fmax(fabs(axis[0]), fabs(axis[1])), fabs(axis[2])) > 1 - 1e-9;
    return part->obstacle->shape == JOSTLE_SHAPE_SPHERE ||
           !(part->obstacle->shape == JOSTLE_SHAPE_BOX ? is_axis_vertical : is_upright);
}

static bool is_horizontal_triangle(const struct oracle_part *part) {
    double normal[3];
    if (part->obstacle) return false;
    face_normal(part, normal);
    return normal[part->up] == 1;
}

/* Whether the part acts as a ceiling: the capsule's upper sphere would get closer to it by rising. */
static bool is_overhead(const struct oracle_part *part, const jostle_agent *agent, double max_slope) {
    const double top = fmaxf(agent->height - agent->radius, agent->radius);
    return top > agent->radius * tan(max_slope) &&
           axis_point_distance(part, agent, top * 1.01) < axis_point_distance(part, agent, top);
}

double body_depth(const struct oracle_part *const *parts, const double *gaps, uint32_t count,
                  const jostle_agent *agent, double max_slope) {
    bool is_on_slope = false;
    for (uint32_t i = 0; i < count; i++)
        is_on_slope |= gaps[i] < 0.15 * agent->radius && has_walkable_slope(parts[i], max_slope);
    double depth = -HUGE_VAL;
    for (uint32_t i = 0; i < count; i++) {
        if (-gaps[i] <= depth || part_moves(parts[i])) continue;
        const bool uses_cone = gaps[i] < 0 && (is_on_slope || is_horizontal_triangle(parts[i])) &&
                               !is_overhead(parts[i], agent, max_slope);
        depth = fmax(depth, uses_cone ? -gap_along_axis(parts[i], agent, 0, cos(max_slope)) : -gaps[i]);
    }
    return depth;
}
