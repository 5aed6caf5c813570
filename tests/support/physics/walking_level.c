/* Generates or loads a level for walkers, and indexes its parts for the brute-force checks. */
#include "tests/support/physics/walking_level.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shm/base/mix.h"

#define HALF_SIDE_M 12.0
#define BUCKET_REACH_M 2.0

enum { MAX_SAMPLES = 81, MESH_ID = 100, FIELD_ID = 200 };

struct generator {
    struct walking_level *walking;
    uint64_t random;
    uint32_t samples; /* along each side of the ground */
    double spacing;
    float heights[MAX_SAMPLES * MAX_SAMPLES];
};

static double between(struct generator *generator, double min, double max) {
    return random_between(&generator->random, (float)min, (float)max);
}

static bool one_in(struct generator *generator, uint32_t count) {
    return random_below(&generator->random, count) == 0;
}

static void *resized(void *array, size_t count, size_t element_bytes) {
    void *larger = realloc(array, (count + 1) * element_bytes);
    if (!larger) abort();
    return larger;
}

static struct oracle_part *add_part(struct walking_level *walking) {
    if (walking->part_count == walking->part_capacity) {
        walking->part_capacity = 2 * walking->part_capacity + 1024;
        walking->parts = resized(walking->parts, walking->part_capacity, sizeof *walking->parts);
    }
    walking->parts[walking->part_count] = (struct oracle_part){.up = 2, .layer = 1};
    return &walking->parts[walking->part_count++];
}

/* A mesh's corners are rounded as the level will hold them. */
static void add_triangle(struct walking_level *walking, const double *a, const double *b, const double *c,
                         bool of_field) {
    struct oracle_part *part = add_part(walking);
    part->of_field = of_field;
    for (uint32_t i = 0; i < 9; i++) {
        const double value = (i < 3 ? a : i < 6 ? b : c)[i % 3];
        const volatile float rounded = (float)value;
        part->corners[i / 3][i % 3] = of_field ? value : rounded;
    }
    double normal[3];
    face_normal(part, normal);
    if (isnan(normal[2])) walking->part_count--;
}

/* ---- Ground ---- */

/* Hills, with some of: noise, terraces whose risers are about a step high, and folds that meet in creases. */
static void raise_ground(struct generator *generator) {
    const double hills = between(generator, 0, 2.2), rate = between(generator, 0.25, 0.7),
                 phase = between(generator, 0, 6);
    const double noise = one_in(generator, 3) ? 0 : between(generator, 0, 0.9) * generator->spacing;
    const double terrace = one_in(generator, 4) ? between(generator, 0.15, 0.6) : 0;
    const double fold = one_in(generator, 3) ? between(generator, 0.5, 2.5) : 0,
                 angle = between(generator, 0, 3);
    for (uint32_t i = 0; i < generator->samples * generator->samples; i++) {
        const uint32_t row = i / generator->samples;
        const double x = generator->spacing * (i % generator->samples), y = generator->spacing * row;
        const double across = fabs(fmod(x * cos(angle) + y * sin(angle) + 100, 9) - 4.5);
        double height = hills * sin(rate * x + phase) * cos(0.8 * rate * y) + fold * fmin(across, 1.2);
        if (terrace > 0) height = terrace * floor(height / terrace);
        generator->heights[i] = (float)(height + between(generator, 0, noise));
    }
}

static void add_ground(struct generator *generator, bool as_field, bool flips) {
    const uint32_t side = generator->samples;
    double(*points)[3] = calloc((size_t)side * side, sizeof *points);
    if (!points) abort();
    for (uint32_t i = 0; i < side * side; i++) {
        const uint32_t row = i / side;
        points[i][0] =
            generator->spacing * (i % side + (as_field ? 0 : between(generator, -0.24, 0.24))) - HALF_SIDE_M;
        points[i][1] =
            generator->spacing * (row + (as_field ? 0 : between(generator, -0.24, 0.24))) - HALF_SIDE_M;
        points[i][2] = generator->heights[i];
    }
    for (uint32_t cell = 0; cell < (side - 1) * (side - 1); cell++) {
        const uint32_t first = cell + cell / (side - 1);
        const uint32_t ring[4] = {first, first + 1, first + side + 1, first + side};
        const uint32_t from = as_field ? flips : one_in(generator, 2);
        add_triangle(generator->walking, points[ring[from]], points[ring[from + 1]], points[ring[from + 2]],
                     as_field);
        add_triangle(generator->walking, points[ring[from]], points[ring[from + 2]],
                     points[ring[(from + 3) % 4]], as_field);
    }
    free(points);
}

/* ---- Clutter ---- */

/* A box of no size on the ground, turned about the vertical. */
static jostle_obstacle box_on_ground(struct generator *generator) {
    const uint32_t column = random_below(&generator->random, generator->samples),
                   row = random_below(&generator->random, generator->samples);
    const double angle = one_in(generator, 3) ? 0 : between(generator, 0, 3.2);
    return (jostle_obstacle){.shape = JOSTLE_SHAPE_BOX,
                             .position = {column * generator->spacing - HALF_SIDE_M,
                                          row * generator->spacing - HALF_SIDE_M,
                                          generator->heights[row * generator->samples + column]},
                             .rotation = {0, 0, (float)sin(angle), (float)cos(angle)}};
}

/* Some of its faces: bit 2 * axis + 1 is the one on that axis's positive side. */
static void add_box_faces(struct walking_level *walking, const jostle_obstacle *box, uint32_t faces) {
    for (uint32_t face = 0; face < 6; face++) {
        double corners[4][3];
        for (uint32_t i = 0; i < 4; i++) {
            const bool is_high[3] = {face % 2, i == 1 || i == 2, i >= 2};
            for (uint32_t j = 0; j < 3; j++)
                corners[i][(face / 2 + j) % 3] =
                    (is_high[j] ? 1 : -1) * (double)box->half_extents[(face / 2 + j) % 3];
            rotate_by_obstacle(box, corners[i], false, corners[i]);
            for (uint32_t axis = 0; axis < 3; axis++) corners[i][axis] += box->position[axis];
        }
        if (!(faces >> face & 1U)) continue;
        add_triangle(walking, corners[0], corners[1], corners[2], false);
        add_triangle(walking, corners[0], corners[2], corners[3], false);
    }
}

static void add_primitive(struct walking_level *walking, jostle_obstacle primitive) {
    if (walking->primitive_count == WALKING_LEVEL_PRIMITIVES) return;
    primitive.id = 1 + walking->primitive_count;
    walking->primitives[walking->primitive_count] = primitive;
    add_part(walking)->obstacle = &walking->primitives[walking->primitive_count++];
}

/* Stairs, or with a shallow tread a wall of set-back courses. */
static void add_flight(struct generator *generator) {
    const jostle_obstacle foot = box_on_ground(generator);
    const double rise = between(generator, 0.08, 0.4), width = between(generator, 0.5, 2);
    const double tread =
        one_in(generator, 3) ? between(generator, 0.005, 0.03) : between(generator, 0.25, 0.6);
    const bool is_primitive = one_in(generator, 3);
    for (uint32_t i = 0; i < 8; i++) {
        jostle_obstacle step = foot;
        double shift[3] = {(i - 8.0) * tread / 2, 0, (i + 0.5) * rise};
        memcpy(step.half_extents,
               (float[]){(float)((8 - i) * tread / 2 + 0.5), (float)width, (float)(rise / 2)},
               sizeof step.half_extents);
        rotate_by_obstacle(&foot, shift, false, shift);
        for (uint32_t axis = 0; axis < 3; axis++) step.position[axis] += shift[axis];
        if (is_primitive)
            add_primitive(generator->walking, step);
        else
            add_box_faces(generator->walking, &step, 0x3f);
    }
}

/* A solid, a mesh box, a thin plate or a thin wall, upright or tilted, on the ground or over it. */
static void add_prop(struct generator *generator) {
    jostle_obstacle prop = box_on_ground(generator);
    for (uint32_t axis = 0; axis < 3; axis++) {
        prop.half_extents[axis] = (float)between(generator, 0.02, one_in(generator, 2) ? 0.35 : 1.6);
        if (axis < 2 && one_in(generator, 3)) prop.rotation[axis] = (float)between(generator, -0.5, 0.5);
    }
    prop.position[2] += one_in(generator, 6) ? between(generator, 0, 2.5) : between(generator, -0.4, 0.2);
    const uint32_t kind = random_below(&generator->random, 8);
    if (kind < 3) {
        prop.shape = JOSTLE_SHAPE_SPHERE + kind;
        add_primitive(generator->walking, prop);
    } else {
        add_box_faces(generator->walking, &prop, kind == 3 ? 0x20 : kind == 4 ? 0x01 : 0x3f);
    }
}

/* ---- The level ---- */

static uint32_t bucket_along(const struct walking_level *walking, uint32_t axis, double coordinate) {
    const double share = (coordinate - walking->low[axis]) / (walking->high[axis] - walking->low[axis]);
    return (uint32_t)fmin(fmax(share * WALKING_LEVEL_BUCKETS, 0), WALKING_LEVEL_BUCKETS - 1);
}

static void fill_buckets(struct walking_level *walking) {
    for (const struct oracle_part *part = walking->parts; part < walking->parts + walking->part_count;
         part++) {
        uint32_t first[2], last[2];
        for (uint32_t axis = 0; axis < 2; axis++) {
            double low, high;
            part_extent(part, 0, (int)axis, &low, &high);
            first[axis] = bucket_along(walking, axis, low - BUCKET_REACH_M);
            last[axis] = bucket_along(walking, axis, high + BUCKET_REACH_M);
        }
        for (uint32_t row = first[1]; row <= last[1]; row++) {
            for (uint32_t column = first[0]; column <= last[0]; column++) {
                struct part_bucket *bucket = &walking->buckets[row][column];
                if (bucket->count % 32 == 0)
                    bucket->parts = resized(bucket->parts, bucket->count + 32, sizeof(void *));
                bucket->parts[bucket->count++] = part;
            }
        }
    }
}

static void find_bounds(struct walking_level *walking) {
    for (int axis = 0; axis < 3; axis++) {
        walking->low[axis] = HUGE_VAL;
        walking->high[axis] = -HUGE_VAL;
        for (uint32_t i = 0; i < walking->part_count; i++) {
            double low, high;
            part_extent(&walking->parts[i], 0, axis, &low, &high);
            walking->low[axis] = fmin(walking->low[axis], low);
            walking->high[axis] = fmax(walking->high[axis], high);
        }
    }
}

/* The geometry holds its heightfield, if it has one. */
static void build_level(struct walking_level *walking, jostle_geometry geometry) {
    float *vertices = resized(NULL, walking->part_count, sizeof(float[9]));
    uint32_t *indices = resized(NULL, walking->part_count, sizeof(uint32_t[3])), count = 0;
    for (const struct oracle_part *part = walking->parts; part < walking->parts + walking->part_count;
         part++) {
        for (uint32_t i = 0; i < 3 && !part->obstacle && !part->of_field; i++, count++) {
            indices[count] = count;
            for (uint32_t axis = 0; axis < 3; axis++)
                vertices[3 * count + axis] = (float)part->corners[i][axis];
        }
    }
    const jostle_mesh mesh = {.vertices = vertices,
                              .indices = indices,
                              .vertex_count = count,
                              .triangle_count = count / 3,
                              .id = MESH_ID};
    geometry.size = sizeof geometry;
    geometry.mesh_count = 1;
    geometry.meshes = &mesh;
    geometry.obstacle_count = walking->primitive_count - walking->frame_primitive_count;
    geometry.obstacles = walking->primitives + walking->frame_primitive_count;
    struct error error;
    walking->level = level_build(&geometry, 1, JOSTLE_UP_Z, &error);
    if (!walking->level) fail_msg("%s", error.text);
    free(vertices);
    free(indices);
    walking->field_reach = geometry.heightfield_count > 0 ? HALF_SIDE_M : HUGE_VAL;
    find_bounds(walking);
    fill_buckets(walking);
}

static struct walking_level *walking_level_new(void) {
    struct walking_level *walking = calloc(1, sizeof *walking);
    if (!walking) abort();
    return walking;
}

struct walking_level *walking_level_generate(uint64_t seed) {
    static const uint32_t sample_counts[] = {13, 25, 33, 49, 65};
    struct generator generator = {.walking = walking_level_new(), .random = mix64(seed)};
    generator.samples = sample_counts[random_below(&generator.random, 5)];
    generator.spacing = 2 * HALF_SIDE_M / (generator.samples - 1);
    if (seed % 4 != 3) raise_ground(&generator);
    const bool as_field = seed % 2 == 0, flips = seed % 4 == 2;
    add_ground(&generator, as_field, flips);
    const uint32_t props =
        seed % 4 == 3 || !one_in(&generator, 3) ? 40 + random_below(&generator.random, 60) : 0;
    for (uint32_t i = 0; i < props / 12; i++) add_flight(&generator);
    for (uint32_t i = 0; i < props; i++) add_prop(&generator);

    const jostle_heightfield field = {.position = {-HALF_SIDE_M, -HALF_SIDE_M, 0},
                                      .spacing = {(float)generator.spacing, (float)generator.spacing},
                                      .columns = generator.samples,
                                      .rows = generator.samples,
                                      .heights = generator.heights,
                                      .id = FIELD_ID};
    generator.walking->frame_primitive_count = generator.walking->primitive_count / 2;
    build_level(generator.walking, (jostle_geometry){.heightfield_count = as_field,
                                                     .heightfields = &field,
                                                     .flags = flips ? JOSTLE_GEOMETRY_FLIP_DIAGONALS : 0});
    return generator.walking;
}

/* A polygon becomes a fan. */
static void add_obj_face(struct walking_level *walking, char *text, double (*vertices)[3],
                         size_t vertex_count) {
    const double *first = NULL, *last = NULL;
    char *rest;
    for (char *word = strtok_r(text, " \t\r\n", &rest); word; word = strtok_r(NULL, " \t\r\n", &rest)) {
        const size_t number = strtoul(word, NULL, 10);
        if (number < 1 || number > vertex_count) abort();
        if (last != first) add_triangle(walking, first, last, vertices[number - 1], false);
        last = vertices[number - 1];
        if (!first) first = last;
    }
}

struct walking_level *walking_level_load(const char *path) {
    struct walking_level *walking = walking_level_new();
    FILE *file = fopen(path, "r");
    if (!file) abort();
    double(*vertices)[3] = NULL;
    size_t count = 0;
    for (char line[1024]; fgets(line, sizeof line, file);) {
        if (strncmp(line, "f ", 2) == 0) add_obj_face(walking, line + 2, vertices, count);
        if (strncmp(line, "v ", 2) != 0) continue;
        vertices = resized(vertices, count + 1, sizeof *vertices);
        char *rest = line + 2;
        for (uint32_t i = 0; i < 3; i++) vertices[count][(3 - i) % 3] = strtod(rest, &rest);
        count++;
    }
    free(vertices);
    (void)fclose(file);
    build_level(walking, (jostle_geometry){.flags = 0});
    return walking;
}

void walking_level_free(struct walking_level *walking) {
    for (uint32_t i = 0; i < WALKING_LEVEL_BUCKETS * WALKING_LEVEL_BUCKETS; i++)
        free((void *)walking->buckets[i / WALKING_LEVEL_BUCKETS][i % WALKING_LEVEL_BUCKETS].parts);
    level_free(walking->level);
    free(walking->parts);
    free(walking);
}

const struct part_bucket *walking_level_parts_near(const struct walking_level *walking,
                                                   const double place[3]) {
    return &walking->buckets[bucket_along(walking, 1, place[1])][bucket_along(walking, 0, place[0])];
}
