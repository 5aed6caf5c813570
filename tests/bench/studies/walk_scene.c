/* Chooses where the walkers start on a mesh, and the direction of each in every frame. */
#include "tests/bench/studies/walk_scene.h"

#include <math.h>
#include <stdlib.h>

#include "client/ctl/bench/scene.h"
#include "tests/bench/vector.h"
#include "tests/support/random.h"

/* A start keeps CLEARANCE from the mesh, which exceeds Jolt's character padding. DROP_HEIGHT above the ground
 * gives that clearance on any walkable slope. */
#define CLEARANCE 0.025
#define DROP_HEIGHT 0.05
#define FALL_DEPTH 1.0f
#define FLOOR_SIDE 100.0

enum { MAX_FAILED_TRIES = 1000, AXIS_SAMPLES = 11 };

/* The normal is not normalised: its length is twice the triangle's area. */
static struct vector normal_of(const float *triangle) {
    const struct vector a = vector_load(triangle);
    return vector_cross(vector_sub(vector_load(triangle + 3), a), vector_sub(vector_load(triangle + 6), a));
}

static double length_of(struct vector v) { return sqrt(vector_dot(v, v)); }

static double distance_to_segment(struct vector point, struct vector from, struct vector to) {
    const struct vector edge = vector_sub(to, from), offset = vector_sub(point, from);
    const double square = vector_dot(edge, edge);
    const double along = square > 0 ? fmin(fmax(vector_dot(offset, edge) / square, 0), 1) : 0;
    return length_of(vector_add_scaled(offset, -along, edge));
}

static double distance_to_triangle(struct vector point, const float *triangle) {
    const struct vector normal = normal_of(triangle);
    bool is_over_face = true;
    double nearest = INFINITY;
    for (int i = 0; i < 3; i++) {
        const struct vector from = vector_load(triangle + 3 * i),
                            to = vector_load(triangle + 3 * ((i + 1) % 3));
        is_over_face &= vector_dot(vector_cross(vector_sub(to, from), vector_sub(point, from)), normal) > 0;
        nearest = fmin(nearest, distance_to_segment(point, from, to));
    }
    if (!is_over_face) return nearest;
    return fabs(vector_dot(vector_sub(point, vector_load(triangle)), normal)) / length_of(normal);
}

static bool is_outside_span(const float *coordinates, double min, double max) {
    return (coordinates[0] < min && coordinates[3] < min && coordinates[6] < min) ||
           (coordinates[0] > max && coordinates[3] > max && coordinates[6] > max);
}

/* Tests the capsule as a row of spheres 0.1 m apart, which misses at most 3 mm of its radius. */
static bool is_clear(struct vector feet, const float *corners, uint32_t triangle_count) {
    const double reach = WALK_RADIUS + CLEARANCE;
    for (const float *triangle = corners; triangle < corners + 9 * (size_t)triangle_count; triangle += 9) {
        if (is_outside_span(triangle, feet.x - reach, feet.x + reach) ||
            is_outside_span(triangle + 2, feet.z - reach, feet.z + reach))
            continue;
        for (int i = 0; i < AXIS_SAMPLES; i++) {
            const double rise = WALK_RADIUS + (WALK_HEIGHT - 2.0 * WALK_RADIUS) * i / (AXIS_SAMPLES - 1);
            if (distance_to_triangle((struct vector){feet.x, feet.y + rise, feet.z}, triangle) < reach)
                return false;
        }
    }
    return true;
}

/* Returns the cumulative walkable area at each triangle, or NULL if memory runs out. */
static double *sum_walkable_areas(const struct walk_scene *walk, const float *corners) {
    double *sums = calloc(walk->triangle_count, sizeof *sums), sum = 0;
    for (size_t i = 0; sums && i < walk->triangle_count; i++) {
        const struct vector normal = normal_of(corners + 9 * i);
        if (normal.y > cosf(walk->max_slope) * length_of(normal)) sum += length_of(normal) / 2;
        sums[i] = sum;
    }
    return sums;
}

static size_t random_triangle(const double *sums, size_t count, uint64_t *random) {
    const double area = random_uniform(random, 0, sums[count - 1]);
    size_t first = 0, last = count - 1;
    while (first < last) {
        const size_t middle = (first + last) / 2;
        if (sums[middle] > area)
            last = middle;
        else
            first = middle + 1;
    }
    return first;
}

/* Picks a uniform point on the triangle. On a slope of angle a, a capsule touches the face when its feet are
 * r (1 / cos a - 1) above it. */
static struct vector random_feet_position(const float *triangle, uint64_t *random) {
    const struct vector a = vector_load(triangle), b = vector_load(triangle + 3),
                        c = vector_load(triangle + 6);
    const struct vector on_edge = vector_add_scaled(b, random_uniform(random, 0, 1), vector_sub(c, b));
    struct vector feet = vector_add_scaled(a, sqrt(random_uniform(random, 0, 1)), vector_sub(on_edge, a));
    const struct vector normal = normal_of(triangle);
    feet.y += WALK_RADIUS * (length_of(normal) / normal.y - 1) + DROP_HEIGHT;
    return feet;
}

static bool place_on_mesh(struct walk_scene *walk, const float *corners, const double *sums,
                          uint64_t *random) {
    uint32_t placed = 0;
    for (int failed = 0; placed < walk->walker_count && failed < MAX_FAILED_TRIES; failed++) {
        const struct vector feet =
            random_feet_position(corners + 9 * random_triangle(sums, walk->triangle_count, random), random);
        if (!is_clear(feet, corners, walk->triangle_count)) continue;
        float *start = walk->starts[placed++];
        start[0] = (float)feet.x;
        start[1] = (float)feet.y;
        start[2] = (float)feet.z;
        failed = 0;
    }
    return placed == walk->walker_count;
}

static void place_on_floor(struct walk_scene *walk, uint64_t *random) {
    for (uint32_t i = 0; i < walk->walker_count; i++) {
        walk->starts[i][0] = (float)random_uniform(random, -FLOOR_SIDE / 2, FLOOR_SIDE / 2);
        walk->starts[i][1] = (float)DROP_HEIGHT;
        walk->starts[i][2] = (float)random_uniform(random, -FLOOR_SIDE / 2, FLOOR_SIDE / 2);
    }
}

bool walk_place_walkers(struct walk_scene *walk, const float *corners) {
    uint64_t random = 1;
    float lowest = walk->triangle_count > 0 ? INFINITY : 0;
    for (size_t i = 0; i < 3 * (size_t)walk->triangle_count; i++) lowest = fminf(lowest, corners[3 * i + 1]);
    walk->fall_y = lowest - FALL_DEPTH;
    if (walk->triangle_count == 0) {
        place_on_floor(walk, &random);
        return true;
    }
    double *sums = sum_walkable_areas(walk, corners);
    const bool placed =
        sums && sums[walk->triangle_count - 1] > 0 && place_on_mesh(walk, corners, sums, &random);
    free(sums);
    return placed;
}

void walk_heading(uint32_t walker, uint32_t frame, float velocity[2]) {
    uint64_t random = mix64((uint64_t)(walker + 1) << 32 | frame / SCENE_FRAMES_PER_S);
    const double angle = random_uniform(&random, 0, 2 * M_PI);
    velocity[0] = (float)(WALK_SPEED * cos(angle));
    velocity[1] = (float)(WALK_SPEED * sin(angle));
}
