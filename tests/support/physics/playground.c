#include "tests/support/physics/playground.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shm/base/mix.h"

#define HALF_SIDE_M 12.0
#define BUCKET_REACH_M 2.0

enum { MAX_SAMPLES = 81, MESH_ID = 100, FIELD_ID = 200 };

struct maker {
    struct playground *playground;
    uint64_t random;
    uint32_t samples; /* along each side of the ground */
    double spacing;
    float heights[MAX_SAMPLES * MAX_SAMPLES];
};

static double between(struct maker *maker, double min, double max) {
    return random_between(&maker->random, (float)min, (float)max);
}

static bool one_in(struct maker *maker, uint32_t count) { return random_below(&maker->random, count) == 0; }

static void *resized(void *array, size_t count, size_t element_bytes) {
    void *larger = realloc(array, (count + 1) * element_bytes);
    if (!larger) abort();
    return larger;
}

static struct landscape_part *add_part(struct playground *playground) {
    if (playground->part_count == playground->part_capacity) {
        playground->part_capacity = 2 * playground->part_capacity + 1024;
        playground->parts = resized(playground->parts, playground->part_capacity, sizeof *playground->parts);
    }
    playground->parts[playground->part_count] = (struct landscape_part){.up = 2, .layer = 1};
    return &playground->parts[playground->part_count++];
}

/* A mesh's corners are rounded as the level will hold them. */
static void add_triangle(struct playground *playground, const double *a, const double *b, const double *c,
                         bool of_field) {
    struct landscape_part *part = add_part(playground);
    part->of_field = of_field;
    for (uint32_t i = 0; i < 9; i++) {
        const double value = (i < 3 ? a : i < 6 ? b : c)[i % 3];
        const volatile float rounded = (float)value;
        part->corners[i / 3][i % 3] = of_field ? value : rounded;
    }
    double normal[3];
    face_normal(part, normal);
    if (isnan(normal[2])) playground->part_count--;
}

/* ---- Ground ---- */

/* Hills, with some of: noise, terraces whose risers are about a step high, and folds that meet in creases. */
static void raise_ground(struct maker *maker) {
    const double hills = between(maker, 0, 2.2), rate = between(maker, 0.25, 0.7),
                 phase = between(maker, 0, 6);
    const double noise = one_in(maker, 3) ? 0 : between(maker, 0, 0.9) * maker->spacing;
    const double terrace = one_in(maker, 4) ? between(maker, 0.15, 0.6) : 0;
    const double fold = one_in(maker, 3) ? between(maker, 0.5, 2.5) : 0, angle = between(maker, 0, 3);
    for (uint32_t i = 0; i < maker->samples * maker->samples; i++) {
        const uint32_t row = i / maker->samples;
        const double x = maker->spacing * (i % maker->samples), y = maker->spacing * row;
        const double across = fabs(fmod(x * cos(angle) + y * sin(angle) + 100, 9) - 4.5);
        double height = hills * sin(rate * x + phase) * cos(0.8 * rate * y) + fold * fmin(across, 1.2);
        if (terrace > 0) height = terrace * floor(height / terrace);
        maker->heights[i] = (float)(height + between(maker, 0, noise));
    }
}

static void add_ground(struct maker *maker, bool as_field, bool flips) {
    const uint32_t side = maker->samples;
    double(*points)[3] = calloc((size_t)side * side, sizeof *points);
    if (!points) abort();
    for (uint32_t i = 0; i < side * side; i++) {
        const uint32_t row = i / side;
        points[i][0] =
            maker->spacing * (i % side + (as_field ? 0 : between(maker, -0.24, 0.24))) - HALF_SIDE_M;
        points[i][1] = maker->spacing * (row + (as_field ? 0 : between(maker, -0.24, 0.24))) - HALF_SIDE_M;
        points[i][2] = maker->heights[i];
    }
    for (uint32_t cell = 0; cell < (side - 1) * (side - 1); cell++) {
        const uint32_t first = cell + cell / (side - 1);
        const uint32_t ring[4] = {first, first + 1, first + side + 1, first + side};
        const uint32_t from = as_field ? flips : one_in(maker, 2);
        add_triangle(maker->playground, points[ring[from]], points[ring[from + 1]], points[ring[from + 2]],
                     as_field);
        add_triangle(maker->playground, points[ring[from]], points[ring[from + 2]],
                     points[ring[(from + 3) % 4]], as_field);
    }
    free(points);
}

/* ---- Clutter ---- */

/* A box of no size on the ground, turned about the vertical. */
static jostle_obstacle box_on_ground(struct maker *maker) {
    const uint32_t column = random_below(&maker->random, maker->samples),
                   row = random_below(&maker->random, maker->samples);
    const double angle = one_in(maker, 3) ? 0 : between(maker, 0, 3.2);
    return (jostle_obstacle){.shape = JOSTLE_SHAPE_BOX,
                             .position = {column * maker->spacing - HALF_SIDE_M,
                                          row * maker->spacing - HALF_SIDE_M,
                                          maker->heights[row * maker->samples + column]},
                             .rotation = {0, 0, (float)sin(angle), (float)cos(angle)}};
}

/* Some of its faces: bit 2 * axis + 1 is the one on that axis's positive side. */
static void add_box_faces(struct playground *playground, const jostle_obstacle *box, uint32_t faces) {
    for (uint32_t face = 0; face < 6; face++) {
        double corners[4][3];
        for (uint32_t i = 0; i < 4; i++) {
            const bool is_high[3] = {face % 2, i == 1 || i == 2, i >= 2};
            for (uint32_t j = 0; j < 3; j++)
                corners[i][(face / 2 + j) % 3] =
                    (is_high[j] ? 1 : -1) * (double)box->half_extents[(face / 2 + j) % 3];
            site_rotate(box, corners[i], false, corners[i]);
            for (uint32_t axis = 0; axis < 3; axis++) corners[i][axis] += box->position[axis];
        }
        if (!(faces >> face & 1U)) continue;
        add_triangle(playground, corners[0], corners[1], corners[2], false);
        add_triangle(playground, corners[0], corners[2], corners[3], false);
    }
}

static void add_solid(struct playground *playground, jostle_obstacle solid) {
    if (playground->solid_count == PLAYGROUND_SOLIDS) return;
    solid.id = 1 + playground->solid_count;
    playground->solids[playground->solid_count] = solid;
    add_part(playground)->obstacle = &playground->solids[playground->solid_count++];
}

/* Stairs, or with a shallow tread a wall of set-back courses. */
static void add_flight(struct maker *maker) {
    const jostle_obstacle foot = box_on_ground(maker);
    const double rise = between(maker, 0.08, 0.4), width = between(maker, 0.5, 2);
    const double tread = one_in(maker, 3) ? between(maker, 0.005, 0.03) : between(maker, 0.25, 0.6);
    const bool is_solid = one_in(maker, 3);
    for (uint32_t i = 0; i < 8; i++) {
        jostle_obstacle step = foot;
        double shift[3] = {(i - 8.0) * tread / 2, 0, (i + 0.5) * rise};
        memcpy(step.half_extents,
               (float[]){(float)((8 - i) * tread / 2 + 0.5), (float)width, (float)(rise / 2)},
               sizeof step.half_extents);
        site_rotate(&foot, shift, false, shift);
        for (uint32_t axis = 0; axis < 3; axis++) step.position[axis] += shift[axis];
        if (is_solid)
            add_solid(maker->playground, step);
        else
            add_box_faces(maker->playground, &step, 0x3f);
    }
}

/* A solid, a mesh box, a thin plate or a thin wall, upright or tilted, on the ground or over it. */
static void add_prop(struct maker *maker) {
    jostle_obstacle prop = box_on_ground(maker);
    for (uint32_t axis = 0; axis < 3; axis++) {
        prop.half_extents[axis] = (float)between(maker, 0.02, one_in(maker, 2) ? 0.35 : 1.6);
        if (axis < 2 && one_in(maker, 3)) prop.rotation[axis] = (float)between(maker, -0.5, 0.5);
    }
    prop.position[2] += one_in(maker, 6) ? between(maker, 0, 2.5) : between(maker, -0.4, 0.2);
    const uint32_t kind = random_below(&maker->random, 8);
    if (kind < 3) {
        prop.shape = JOSTLE_SHAPE_SPHERE + kind;
        add_solid(maker->playground, prop);
    } else {
        add_box_faces(maker->playground, &prop, kind == 3 ? 0x20 : kind == 4 ? 0x01 : 0x3f);
    }
}

/* ---- The level ---- */

static uint32_t bucket_along(const struct playground *playground, uint32_t axis, double coordinate) {
    const double share =
        (coordinate - playground->low[axis]) / (playground->high[axis] - playground->low[axis]);
    return (uint32_t)fmin(fmax(share * PLAYGROUND_BUCKETS, 0), PLAYGROUND_BUCKETS - 1);
}

static void fill_buckets(struct playground *playground) {
    for (const struct landscape_part *part = playground->parts;
         part < playground->parts + playground->part_count; part++) {
        uint32_t first[2], last[2];
        for (uint32_t axis = 0; axis < 2; axis++) {
            double low, high;
            part_extent(part, 0, (int)axis, &low, &high);
            first[axis] = bucket_along(playground, axis, low - BUCKET_REACH_M);
            last[axis] = bucket_along(playground, axis, high + BUCKET_REACH_M);
        }
        for (uint32_t row = first[1]; row <= last[1]; row++) {
            for (uint32_t column = first[0]; column <= last[0]; column++) {
                struct part_bucket *bucket = &playground->buckets[row][column];
                if (bucket->count % 32 == 0)
                    bucket->parts = resized(bucket->parts, bucket->count + 32, sizeof(void *));
                bucket->parts[bucket->count++] = part;
            }
        }
    }
}

static void find_bounds(struct playground *playground) {
    for (int axis = 0; axis < 3; axis++) {
        playground->low[axis] = HUGE_VAL;
        playground->high[axis] = -HUGE_VAL;
        for (uint32_t i = 0; i < playground->part_count; i++) {
            double low, high;
            part_extent(&playground->parts[i], 0, axis, &low, &high);
            playground->low[axis] = fmin(playground->low[axis], low);
            playground->high[axis] = fmax(playground->high[axis], high);
        }
    }
}

/* The geometry holds its heightfield, if it has one. */
static void build_level(struct playground *playground, jostle_geometry geometry) {
    float *vertices = resized(NULL, playground->part_count, sizeof(float[9]));
    uint32_t *indices = resized(NULL, playground->part_count, sizeof(uint32_t[3])), count = 0;
    for (const struct landscape_part *part = playground->parts;
         part < playground->parts + playground->part_count; part++) {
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
    geometry.obstacle_count = playground->solid_count - playground->frame_solid_count;
    geometry.obstacles = playground->solids + playground->frame_solid_count;
    struct error error;
    playground->level = level_build(&geometry, 1, JOSTLE_UP_Z, &error);
    if (!playground->level) fail_msg("%s", error.text);
    free(vertices);
    free(indices);
    playground->field_reach = geometry.heightfield_count > 0 ? HALF_SIDE_M : HUGE_VAL;
    find_bounds(playground);
    fill_buckets(playground);
}

static struct playground *playground_new(void) {
    struct playground *playground = calloc(1, sizeof *playground);
    if (!playground) abort();
    return playground;
}

struct playground *playground_generate(uint64_t seed) {
    static const uint32_t sample_counts[] = {13, 25, 33, 49, 65};
    struct maker maker = {.playground = playground_new(), .random = mix64(seed)};
    maker.samples = sample_counts[random_below(&maker.random, 5)];
    maker.spacing = 2 * HALF_SIDE_M / (maker.samples - 1);
    if (seed % 4 != 3) raise_ground(&maker);
    const bool as_field = seed % 2 == 0, flips = seed % 4 == 2;
    add_ground(&maker, as_field, flips);
    const uint32_t props = seed % 4 == 3 || !one_in(&maker, 3) ? 40 + random_below(&maker.random, 60) : 0;
    for (uint32_t i = 0; i < props / 12; i++) add_flight(&maker);
    for (uint32_t i = 0; i < props; i++) add_prop(&maker);

    const jostle_heightfield field = {.position = {-HALF_SIDE_M, -HALF_SIDE_M, 0},
                                      .spacing = {(float)maker.spacing, (float)maker.spacing},
                                      .columns = maker.samples,
                                      .rows = maker.samples,
                                      .heights = maker.heights,
                                      .id = FIELD_ID};
    maker.playground->frame_solid_count = maker.playground->solid_count / 2;
    build_level(maker.playground, (jostle_geometry){.heightfield_count = as_field,
                                                    .heightfields = &field,
                                                    .flags = flips ? JOSTLE_GEOMETRY_FLIP_DIAGONALS : 0});
    return maker.playground;
}

/* A polygon becomes a fan. */
static void add_obj_face(struct playground *playground, char *text, double (*vertices)[3],
                         size_t vertex_count) {
    const double *first = NULL, *last = NULL;
    char *rest;
    for (char *word = strtok_r(text, " \t\r\n", &rest); word; word = strtok_r(NULL, " \t\r\n", &rest)) {
        const size_t number = strtoul(word, NULL, 10);
        if (number < 1 || number > vertex_count) abort();
        if (last != first) add_triangle(playground, first, last, vertices[number - 1], false);
        last = vertices[number - 1];
        if (!first) first = last;
    }
}

struct playground *playground_load(const char *path) {
    struct playground *playground = playground_new();
    FILE *file = fopen(path, "r");
    if (!file) abort();
    double(*vertices)[3] = NULL;
    size_t count = 0;
    for (char line[1024]; fgets(line, sizeof line, file);) {
        if (strncmp(line, "f ", 2) == 0) add_obj_face(playground, line + 2, vertices, count);
        if (strncmp(line, "v ", 2) != 0) continue;
        vertices = resized(vertices, count + 1, sizeof *vertices);
        char *rest = line + 2;
        for (uint32_t i = 0; i < 3; i++) vertices[count][(3 - i) % 3] = strtod(rest, &rest);
        count++;
    }
    free(vertices);
    (void)fclose(file);
    build_level(playground, (jostle_geometry){.flags = 0});
    return playground;
}

void playground_free(struct playground *playground) {
    for (uint32_t i = 0; i < PLAYGROUND_BUCKETS * PLAYGROUND_BUCKETS; i++)
        free((void *)playground->buckets[i / PLAYGROUND_BUCKETS][i % PLAYGROUND_BUCKETS].parts);
    level_free(playground->level);
    free(playground->parts);
    free(playground);
}

const struct part_bucket *playground_parts_near(const struct playground *playground, const double place[3]) {
    return &playground->buckets[bucket_along(playground, 1, place[1])][bucket_along(playground, 0, place[0])];
}
