/* The brute-force half of landscape.h. */
#include "tests/support/physics/landscape.h"

struct v {
    double at[3];
};

static struct v of(const double a[3]) { return (struct v){{a[0], a[1], a[2]}}; }
static struct v of_floats(const float a[3]) { return (struct v){{a[0], a[1], a[2]}}; }
static double dot(struct v a, struct v b) {
    return a.at[0] * b.at[0] + a.at[1] * b.at[1] + a.at[2] * b.at[2];
}
static double norm(struct v a) { return sqrt(dot(a, a)); }

static struct v plus(struct v a, double times, struct v b) {
    return (struct v){{a.at[0] + times * b.at[0], a.at[1] + times * b.at[1], a.at[2] + times * b.at[2]}};
}

static struct v cross(struct v a, struct v b) {
    return (struct v){{a.at[1] * b.at[2] - a.at[2] * b.at[1], a.at[2] * b.at[0] - a.at[0] * b.at[2],
                       a.at[0] * b.at[1] - a.at[1] * b.at[0]}};
}

/* By the inverse of the quaternion (axis, w), of any length. */
static struct v turned_back(struct v vector, struct v axis, double w) {
    const double size = dot(axis, axis) + w * w;
    if (size == 0.0) return vector;
    return plus(vector, 2.0 / size, cross(axis, plus(cross(axis, vector), -w, vector)));
}

static struct v in_own_axes(const jostle_obstacle *obstacle, double time, struct v vector) {
    const struct v spin = of_floats(obstacle->angular_velocity);
    const double rate = norm(spin), half_angle = rate * time / 2.0;
    if (rate > 0.0)
        vector = turned_back(vector, plus((struct v){{0}}, sin(half_angle) / rate, spin), cos(half_angle));
    return turned_back(vector, of_floats(obstacle->rotation), obstacle->rotation[3]);
}

static struct v centre_at(const jostle_obstacle *obstacle, double time) {
    return plus(of(obstacle->position), time, of_floats(obstacle->velocity));
}

static double distance_beyond(double a, double b, double c) {
    const double deepest = fmax(a, fmax(b, c));
    return deepest <= 0.0 ? deepest : norm((struct v){{fmax(a, 0.0), fmax(b, 0.0), fmax(c, 0.0)}});
}

static double obstacle_distance(const jostle_obstacle *obstacle, int up, struct v point) {
    const struct v offset = plus(point, -1.0, centre_at(obstacle, LANDSCAPE_DT_S));
    const struct v own = in_own_axes(obstacle, LANDSCAPE_DT_S, offset),
                   half = of_floats(obstacle->half_extents);
    if (obstacle->shape == JOSTLE_SHAPE_SPHERE) return norm(own) - half.at[0];
    if (obstacle->shape == JOSTLE_SHAPE_BOX)
        return distance_beyond(fabs(own.at[0]) - half.at[0], fabs(own.at[1]) - half.at[1],
                               fabs(own.at[2]) - half.at[2]);
    return distance_beyond(hypot(own.at[0], own.at[3 - up]) - half.at[0], fabs(own.at[up]) - half.at[up],
                           -HUGE_VAL);
}

static double segment_distance(struct v a, struct v b, struct v point) {
    const struct v along = plus(b, -1.0, a), offset = plus(point, -1.0, a);
    return norm(plus(offset, -fmin(fmax(dot(offset, along) / dot(along, along), 0.0), 1.0), along));
}

/* Where a line meets the triangle, by Cramer's rule; NaN if it does not. */
static double line_crossing(const struct landscape_part *part, struct v from, struct v direction) {
    const struct v a = of(part->corners[0]), offset = plus(from, -1.0, a);
    const struct v ab = plus(of(part->corners[1]), -1.0, a), ac = plus(of(part->corners[2]), -1.0, a);
    const double volume = dot(cross(ab, ac), direction);
    const double u = dot(cross(offset, ac), direction) / volume,
                 w = dot(cross(ab, offset), direction) / volume;
    return u >= 0.0 && w >= 0.0 && u + w <= 1.0 ? -dot(cross(ab, ac), offset) / volume : (double)NAN;
}

static double triangle_distance(const struct landscape_part *part, struct v point) {
    const struct v a = of(part->corners[0]), b = of(part->corners[1]), c = of(part->corners[2]);
    const struct v normal = cross(plus(b, -1.0, a), plus(c, -1.0, a));
    const double crossing = line_crossing(part, point, normal);
    if (!isnan(crossing)) return fabs(crossing) * norm(normal);
    return fmin(segment_distance(a, b, point),
                fmin(segment_distance(b, c, point), segment_distance(c, a, point)));
}

double part_distance(const struct landscape_part *part, const double point[3]) {
    if (part->obstacle) return obstacle_distance(part->obstacle, part->up, of(point));
    if (!part->plane) return triangle_distance(part, of(point));
    const struct v normal = of_floats(part->plane->normal);
    return dot(plus(of(point), -1.0, of(part->plane->position)), normal) / norm(normal);
}

void part_extent(const struct landscape_part *part, double time, int axis, double *low, double *high) {
    const jostle_obstacle *obstacle = part->obstacle;
    if (!obstacle) {
        *low = fmin(part->corners[0][axis], fmin(part->corners[1][axis], part->corners[2][axis]));
        *high = fmax(part->corners[0][axis], fmax(part->corners[1][axis], part->corners[2][axis]));
        return;
    }
    const struct v way = in_own_axes(obstacle, time, (struct v){{axis == 0, axis == 1, axis == 2}});
    const struct v half = of_floats(obstacle->half_extents);
    double reach = half.at[0];
    if (obstacle->shape == JOSTLE_SHAPE_BOX)
        reach = dot(half, (struct v){{fabs(way.at[0]), fabs(way.at[1]), fabs(way.at[2])}});
    if (obstacle->shape == JOSTLE_SHAPE_CYLINDER)
        reach = reach * hypot(way.at[0], way.at[3 - part->up]) + half.at[part->up] * fabs(way.at[part->up]);
    *low = centre_at(obstacle, time).at[axis] - reach;
    *high = centre_at(obstacle, time).at[axis] + reach;
}

double part_radius(const struct landscape_part *part) {
    return norm(of_floats(part->obstacle->half_extents));
}

static bool is_far_from(const struct landscape_part *part, struct v from, struct v to, double radius) {
    if (part->plane) return false;
    if (part->obstacle)
        return segment_distance(from, to, centre_at(part->obstacle, LANDSCAPE_DT_S)) >
               part_radius(part) + radius;
    const struct v a = of(part->corners[0]);
    const double size =
        fmax(norm(plus(of(part->corners[1]), -1.0, a)), norm(plus(of(part->corners[2]), -1.0, a)));
    return segment_distance(from, to, a) > size + fabs(radius);
}

static double distance_after(const struct landscape_part *part, const double from[3],
                             const double direction[3], double gone) {
    const struct v point = plus(of(from), gone, of(direction));
    return part_distance(part, point.at);
}

/* The distance to a convex part has one minimum along a line, so thirds find it and halves find the touch. */
double part_first_touch(const struct landscape_part *part, const double from[3], const double direction[3],
                        double distance, double radius) {
    if (is_far_from(part, of(from), plus(of(from), distance, of(direction)), radius)) return HUGE_VAL;
    if (!part->obstacle && !part->plane && radius <= 0.0) {
        const double crossing = line_crossing(part, of(from), of(direction));
        return crossing >= 0.0 && crossing <= distance ? crossing : HUGE_VAL;
    }
    if (part_distance(part, from) <= radius) return 0.0;

    double low = 0.0, high = distance;
    for (int step = 0; distance_after(part, from, direction, high) > radius; step++) {
        if (step == 50) return HUGE_VAL;
        const double a = low + (high - low) / 3.0, b = high - (high - low) / 3.0;
        if (distance_after(part, from, direction, a) <= distance_after(part, from, direction, b))
            high = b;
        else
            low = a;
    }
    low = 0.0;
    for (int step = 0; step < 36; step++) {
        const double middle = (low + high) / 2.0;
        *(distance_after(part, from, direction, middle) > radius ? &low : &high) = middle;
    }
    return high;
}
