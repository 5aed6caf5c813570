/* Generates or loads a level for walkers, and indexes its parts for the brute-force checks. */
#include "tests/support/physics/walking_level.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shm/base/integer_hash.h"

#define HALF_SIDE_M 12.0
#define BUCKET_REACH_M 2.0

enum { MAX_SAMPLES = 81, MESH_ID = 100, HEIGHTFIELD_ID = 200 };

struct generator {
    struct walking_level *walking;
    uint64_t random;
    uint32_t samples; /* height samples along each side of the ground */
    double spacing;
    float heights[MAX_SAMPLES * MAX_SAMPLES];
};

static double random_real(struct generator *generator, double min, double max) {
    return random_between(&generator->random, (float)min, (float)max);
}

static bool one_in(struct generator *generator, uint32_t count) {
    return random_below(&generator->random, count) == 0;
}

static void *append(struct array *array, size_t item_bytes) {
    void *item = array_add(array, item_bytes);
    if (!item) abort();
    return item;
}

static struct oracle_part *add_part(struct walking_level *walking) {
    struct oracle_part *part = append(&walking->parts, sizeof *part);
    *part = (struct oracle_part){.up = 2, .layer = 1};
    return part;
}

/* Adds a triangle unless it is degenerate. A mesh's corners are rounded to float, as the level stores
 * them. */
static void add_triangle(struct walking_level *walking, const double *a, const double *b, const double *c,
                         bool in_heightfield) {
    struct oracle_part *part = add_part(walking);
    part->in_heightfield = in_heightfield;
    for (uint32_t i = 0; i < 9; i++) {
        const double value = (i < 3 ? a : i < 6 ? b : c)[i % 3];
        const volatile float rounded = (float)value;
        part->corners[i / 3][i % 3] = in_heightfield ? value : rounded;
    }
    double normal[3];
    face_normal(part, normal);
    if (isnan(normal[2])) walking->parts.count--;
}

/* ---- Ground ---- */

/* Generates hills, and randomly adds noise, terraces about one step high, and folds that meet in sharp
 * creases. */
static void generate_heights(struct generator *generator) {
    const double hills = random_real(generator, 0, 2.2), rate = random_real(generator, 0.25, 0.7),
                 phase = random_real(generator, 0, 6);
    const double noise = one_in(generator, 3) ? 0 : random_real(generator, 0, 0.9) * generator->spacing;
    const double terrace = one_in(generator, 4) ? random_real(generator, 0.15, 0.6) : 0;
    const double fold = one_in(generator, 3) ? random_real(generator, 0.5, 2.5) : 0,
                 angle = random_real(generator, 0, 3);
    for (uint32_t i = 0; i < generator->samples * generator->samples; i++) {
        const uint32_t row = i / generator->samples;
        const double x = generator->spacing * (i % generator->samples), y = generator->spacing * row;
        const double across = fabs(fmod(x * cos(angle) + y * sin(angle) + 100, 9) - 4.5);
        double height = hills * sin(rate * x + phase) * cos(0.8 * rate * y) + fold * fmin(across, 1.2);
        if (terrace > 0) height = terrace * floor(height / terrace);
        generator->heights[i] = (float)(height + random_real(generator, 0, noise));
    }
}

static void add_ground(struct generator *generator, bool as_heightfield, bool flips_diagonals) {
    const uint32_t side = generator->samples;
    double(*points)[3] = calloc((size_t)side * side, sizeof *points);
    if (!points) abort();
    for (uint32_t i = 0; i < side * side; i++) {
        const uint32_t row = i / side;
        points[i][0] =
            generator->spacing * (i % side + (as_heightfield ? 0 : random_real(generator, -0.24, 0.24))) -
            HALF_SIDE_M;
        points[i][1] =
            generator->spacing * (row + (as_heightfield ? 0 : random_real(generator, -0.24, 0.24))) -
            HALF_SIDE_M;
        points[i][2] = generator->heights[i];
    }
    for (uint32_t cell = 0; cell < (side - 1) * (side - 1); cell++) {
        const uint32_t first = cell + cell / (side - 1);
        const uint32_t ring[4] = {first, first + 1, first + side + 1, first + side};
        const uint32_t from = as_heightfield ? flips_diagonals : one_in(generator, 2);
        add_triangle(generator->walking, points[ring[from]], points[ring[from + 1]], points[ring[from + 2]],
                     as_heightfield);
        add_triangle(generator->walking, points[ring[from]], points[ring[from + 2]],
                     points[ring[(from + 3) % 4]], as_heightfield);
    }
    free(points);
}

/* ---- Clutter ---- */

/* Returns a box of zero size at a random ground sample, with a random rotation about the vertical. */
static jostle_obstacle box_on_ground(struct generator *generator) {
    const uint32_t column = random_below(&generator->random, generator->samples),
                   row = random_below(&generator->random, generator->samples);
    const double angle = one_in(generator, 3) ? 0 : random_real(generator, 0, 3.2);
    return (jostle_obstacle){.shape = JOSTLE_SHAPE_BOX,
                             .position = {column * generator->spacing - HALF_SIDE_M,
                                          row * generator->spacing - HALF_SIDE_M,
                                          generator->heights[row * generator->samples + column]},
                             .rotation = {0, 0, (float)sin(angle), (float)cos(angle)}};
}

/* Adds the box faces that the bit mask `faces` selects. Bit 2 * axis is the face on the negative side of that
 * axis, and the next bit is the face on the positive side. */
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

/* Adds eight steps. One time in three their treads are too shallow to stand on, which makes a stepped
 * wall. */
static void add_stairs(struct generator *generator) {
    const jostle_obstacle base = box_on_ground(generator);
    const double rise = random_real(generator, 0.08, 0.4), width = random_real(generator, 0.5, 2);
    const double tread =
        one_in(generator, 3) ? random_real(generator, 0.005, 0.03) : random_real(generator, 0.25, 0.6);
    const bool is_primitive = one_in(generator, 3);
    for (uint32_t i = 0; i < 8; i++) {
        jostle_obstacle step = base;
        double shift[3] = {(i - 8.0) * tread / 2, 0, (i + 0.5) * rise};
        memcpy(step.half_extents,
               (float[]){(float)((8 - i) * tread / 2 + 0.5), (float)width, (float)(rise / 2)},
               sizeof step.half_extents);
        rotate_by_obstacle(&base, shift, false, shift);
        for (uint32_t axis = 0; axis < 3; axis++) step.position[axis] += shift[axis];
        if (is_primitive)
            add_primitive(generator->walking, step);
        else
            add_box_faces(generator->walking, &step, 0x3f);
    }
}

/* Adds a primitive, a mesh box, a thin plate or a thin wall. It may be tilted, and may float above the
 * ground. */
static void add_prop(struct generator *generator) {
    jostle_obstacle prop = box_on_ground(generator);
    for (uint32_t axis = 0; axis < 3; axis++) {
        prop.half_extents[axis] = (float)random_real(generator, 0.02, one_in(generator, 2) ? 0.35 : 1.6);
        if (axis < 2 && one_in(generator, 3)) prop.rotation[axis] = (float)random_real(generator, -0.5, 0.5);
    }
    prop.position[2] +=
        one_in(generator, 6) ? random_real(generator, 0, 2.5) : random_real(generator, -0.4, 0.2);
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
    const double fraction = (coordinate - walking->low[axis]) / (walking->high[axis] - walking->low[axis]);
    return (uint32_t)fmin(fmax(fraction * WALKING_LEVEL_BUCKETS, 0), WALKING_LEVEL_BUCKETS - 1);
}

static void fill_buckets(struct walking_level *walking) {
    const struct oracle_part *parts = walking->parts.items;
    for (const struct oracle_part *part = parts; part < parts + walking->parts.count; part++) {
        uint32_t first[2], last[2];
        for (uint32_t axis = 0; axis < 2; axis++) {
            double low, high;
            part_extent(part, 0, (int)axis, &low, &high);
            first[axis] = bucket_along(walking, axis, low - BUCKET_REACH_M);
            last[axis] = bucket_along(walking, axis, high + BUCKET_REACH_M);
        }
        for (uint32_t row = first[1]; row <= last[1]; row++) {
            for (uint32_t column = first[0]; column <= last[0]; column++) {
                const struct oracle_part **entry = append(&walking->buckets[row][column], sizeof(void *));
                *entry = part;
            }
        }
    }
}

static void find_bounds(struct walking_level *walking) {
    const struct oracle_part *parts = walking->parts.items;
    for (int axis = 0; axis < 3; axis++) {
        walking->low[axis] = HUGE_VAL;
        walking->high[axis] = -HUGE_VAL;
        for (size_t i = 0; i < walking->parts.count; i++) {
            double low, high;
            part_extent(&parts[i], 0, axis, &low, &high);
            walking->low[axis] = fmin(walking->low[axis], low);
            walking->high[axis] = fmax(walking->high[axis], high);
        }
    }
}

/* Builds the level from the parts. The caller has already put any heightfield in `geometry`. */
static void build_level(struct walking_level *walking, jostle_geometry geometry) {
    struct array vertices = {0}, indices = {0};
    uint32_t count = 0;
    const struct oracle_part *parts = walking->parts.items;
    for (const struct oracle_part *part = parts; part < parts + walking->parts.count; part++) {
        for (uint32_t i = 0; i < 3 && !part->obstacle && !part->in_heightfield; i++, count++) {
            *(uint32_t *)append(&indices, sizeof count) = count;
            float *vertex = append(&vertices, sizeof(float[3]));
            for (uint32_t axis = 0; axis < 3; axis++) vertex[axis] = (float)part->corners[i][axis];
        }
    }
    const jostle_mesh mesh = {.vertices = vertices.items,
                              .indices = indices.items,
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
    array_free(&vertices);
    array_free(&indices);
    walking->heightfield_half_side = geometry.heightfield_count > 0 ? HALF_SIDE_M : HUGE_VAL;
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
    if (seed % 4 != 3) generate_heights(&generator);
    const bool as_heightfield = seed % 2 == 0, flips_diagonals = seed % 4 == 2;
    add_ground(&generator, as_heightfield, flips_diagonals);
    const uint32_t props =
        seed % 4 == 3 || !one_in(&generator, 3) ? 40 + random_below(&generator.random, 60) : 0;
    for (uint32_t i = 0; i < props / 12; i++) add_stairs(&generator);
    for (uint32_t i = 0; i < props; i++) add_prop(&generator);

    const jostle_heightfield field = {.position = {-HALF_SIDE_M, -HALF_SIDE_M, 0},
                                      .spacing = {(float)generator.spacing, (float)generator.spacing},
                                      .columns = generator.samples,
                                      .rows = generator.samples,
                                      .heights = generator.heights,
                                      .id = HEIGHTFIELD_ID};
    generator.walking->frame_primitive_count = generator.walking->primitive_count / 2;
    build_level(generator.walking,
                (jostle_geometry){.heightfield_count = as_heightfield,
                                  .heightfields = &field,
                                  .flags = flips_diagonals ? JOSTLE_GEOMETRY_FLIP_DIAGONALS : 0});
    return generator.walking;
}

/* Triangulates one polygon as a fan. */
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
    struct array vertices = {0};
    for (char line[1024]; fgets(line, sizeof line, file);) {
        if (strncmp(line, "f ", 2) == 0) add_obj_face(walking, line + 2, vertices.items, vertices.count);
        if (strncmp(line, "v ", 2) != 0) continue;
        double *vertex = append(&vertices, sizeof(double[3]));
        char *rest = line + 2;
        for (uint32_t i = 0; i < 3; i++) vertex[(3 - i) % 3] = strtod(rest, &rest);
    }
    array_free(&vertices);
    (void)fclose(file);
    build_level(walking, (jostle_geometry){.flags = 0});
    return walking;
}

void walking_level_free(struct walking_level *walking) {
    for (uint32_t i = 0; i < WALKING_LEVEL_BUCKETS * WALKING_LEVEL_BUCKETS; i++)
        array_free(&walking->buckets[i / WALKING_LEVEL_BUCKETS][i % WALKING_LEVEL_BUCKETS]);
    level_free(walking->level);
    array_free(&walking->parts);
    free(walking);
}

struct part_list walking_level_parts_near(const struct walking_level *walking, const double point[3]) {
    const struct array *bucket =
        &walking->buckets[bucket_along(walking, 1, point[1])][bucket_along(walking, 0, point[0])];
    return (struct part_list){bucket->count, bucket->items};
}
