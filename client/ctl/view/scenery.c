#include "client/ctl/view/scenery.h"

/* What the page draws in a fraction of a second, and about what each takes of it. */
enum { MOST_SAMPLES = 4500000, MOST_TRIANGLES = 500000, MOST_SHAPES = 50000 };
enum { BYTES_PER_SAMPLE = 3, BYTES_PER_TRIANGLE = 24, BYTES_PER_SHAPE = 48 };

static size_t affordable(uint64_t room_bytes, uint64_t item_bytes, size_t most) {
    const uint64_t count = room_bytes / 3 / item_bytes;
    return count < most ? (size_t)count : most;
}

/* ---- Shapes */

/* An extent that a shape does not use may hold anything. */
static float extent_of(const jostle_obstacle *shape, int axis, const struct axes *axes) {
    const bool is_used = axis == 0 || shape->shape == JOSTLE_SHAPE_BOX ||
                         (shape->shape == JOSTLE_SHAPE_CYLINDER && axis == axes->up);
    return is_used ? metres(axes, shape->half_extents[axis]) : 0.0f;
}

void scenery_add_shapes(struct parcel *parcel, const jostle_obstacle *shapes, size_t count,
                        const struct axes *axes) {
    static const char *const halves[] = {"halfX", "halfY", "halfZ"}, *const spins[] = {"spinX", "spinY",
                                                                                       "spinZ"};
    static const char *const turns[] = {"turnX", "turnY", "turnZ", "turnW"};
    ADD_UINTS(parcel, "shape", count, shapes[i].shape);
    ADD_INTS(parcel, "shapeX", count, millimetres(axes, shapes[i].position[0]));
    ADD_INTS(parcel, "shapeY", count, millimetres(axes, shapes[i].position[axes->y]));
    ADD_INTS(parcel, "shapeUp", count, millimetres(axes, shapes[i].position[axes->up]));
    ADD_FLOATS(parcel, "driftX", count, metres(axes, shapes[i].velocity[0]));
    ADD_FLOATS(parcel, "driftY", count, metres(axes, shapes[i].velocity[axes->y]));
    for (int axis = 0; axis < 3; axis++) {
        ADD_FLOATS(parcel, halves[axis], count, extent_of(&shapes[i], axis, axes));
        ADD_FLOATS(parcel, spins[axis], count, shapes[i].angular_velocity[axis]);
    }
    for (int part = 0; part < 4; part++) ADD_FLOATS(parcel, turns[part], count, shapes[i].rotation[part]);
}

static float size_of(const jostle_obstacle *shape, const struct axes *axes) {
    return fmaxf(extent_of(shape, 0, axes), fmaxf(extent_of(shape, 1, axes), extent_of(shape, 2, axes)));
}

static int larger_first(const void *left, const void *right, void *axes) {
    const float a = size_of(left, axes), b = size_of(right, axes);
    return (a < b) - (a > b);
}

static bool add_largest_shapes(struct parcel *parcel, const jostle_geometry *level, struct axes axes,
                               size_t most, struct coarsening *coarsening) {
    const size_t count = level->obstacle_count;
    if (count <= most) {
        scenery_add_shapes(parcel, level->obstacles, count, &axes);
        return true;
    }
    jostle_obstacle *sorted = malloc(count * sizeof *sorted);
    if (!sorted) return false;
    memcpy(sorted, level->obstacles, count * sizeof *sorted);
    qsort_r(sorted, count, sizeof *sorted, larger_first, &axes);
    scenery_add_shapes(parcel, sorted, most, &axes);
    coarsening->dropped_shapes = (uint32_t)(count - most);
    free(sorted);
    return true;
}

/* ---- Planes */

static float normal_part(const jostle_plane *plane, int axis) {
    const double x = plane->normal[0], y = plane->normal[1], z = plane->normal[2];
    return (float)(plane->normal[axis] / sqrt(x * x + y * y + z * z));
}

static void add_planes(struct parcel *parcel, const jostle_plane *planes, size_t count,
                       const struct axes *axes) {
    ADD_INTS(parcel, "planeX", count, millimetres(axes, planes[i].position[0]));
    ADD_INTS(parcel, "planeY", count, millimetres(axes, planes[i].position[axes->y]));
    ADD_INTS(parcel, "planeUp", count, millimetres(axes, planes[i].position[axes->up]));
    ADD_FLOATS(parcel, "normalX", count, normal_part(&planes[i], 0));
    ADD_FLOATS(parcel, "normalY", count, normal_part(&planes[i], axes->y));
    ADD_FLOATS(parcel, "normalUp", count, normal_part(&planes[i], axes->up));
}

/* ---- Heightfields */

/* Of the samples along one side. The first and the last always stay. */
static uint32_t kept_of(uint32_t samples, uint32_t stride) { return (samples + stride - 2) / stride + 1; }

static size_t source_of(uint32_t kept, uint32_t samples, uint32_t stride) {
    const size_t cells = kept_of(samples, stride) - 1;
    return ((size_t)kept * (samples - 1) + cells / 2) / cells;
}

static double step_of(float spacing, uint32_t samples, uint32_t stride) {
    return (double)spacing * (samples - 1) / (kept_of(samples, stride) - 1);
}

static size_t count_samples(const jostle_geometry *level, uint32_t stride) {
    size_t count = 0;
    for (uint32_t i = 0; i < level->heightfield_count; i++)
        count += (size_t)kept_of(level->heightfields[i].columns, stride) *
                 kept_of(level->heightfields[i].rows, stride);
    return count;
}

typedef int32_t sampler(const jostle_heightfield *field, size_t column, size_t row, const struct axes *axes);

static int32_t height_at(const jostle_heightfield *field, size_t column, size_t row,
                         const struct axes *axes) {
    return millimetres(axes, field->position[axes->up] + field->heights[row * field->columns + column]);
}

/* Of the cell that begins at the sample. */
static int32_t hole_at(const jostle_heightfield *field, size_t column, size_t row, const struct axes *axes) {
    (void)axes;
    return field->holes && column + 1 < field->columns && row + 1 < field->rows &&
           field->holes[row * (field->columns - 1) + column];
}

static void add_samples(struct parcel *parcel, const char *name, sampler *sample,
                        const jostle_geometry *level, uint32_t stride, const struct axes *axes) {
    if (!parcel_open_column(parcel, name, COLUMN_INT, count_samples(level, stride))) return;
    for (uint32_t i = 0; i < level->heightfield_count; i++) {
        const jostle_heightfield *field = &level->heightfields[i];
        for (uint32_t row = 0; row < kept_of(field->rows, stride); row++)
            for (uint32_t column = 0; column < kept_of(field->columns, stride); column++)
                parcel_put_uint(parcel, (uint32_t)sample(field, source_of(column, field->columns, stride),
                                                         source_of(row, field->rows, stride), axes));
    }
}

static void add_terrain(struct parcel *parcel, const jostle_geometry *level, const struct axes *axes,
                        size_t most, struct coarsening *coarsening) {
    const jostle_heightfield *fields = level->heightfields;
    const size_t count = level->heightfield_count;
    const double metre = axes->metres_per_unit;
    uint32_t stride = 1;
    while (count_samples(level, stride) > most && count_samples(level, stride) > 4 * count) stride *= 2;
    coarsening->skipped_samples = stride - 1;
    ADD_UINTS(parcel, "fieldColumns", count, kept_of(fields[i].columns, stride));
    ADD_UINTS(parcel, "fieldRows", count, kept_of(fields[i].rows, stride));
    ADD_DOUBLES(parcel, "fieldX", count, fields[i].position[0] * metre);
    ADD_DOUBLES(parcel, "fieldY", count, fields[i].position[axes->y] * metre);
    ADD_DOUBLES(parcel, "fieldStepX", count,
                step_of(fields[i].spacing[0], fields[i].columns, stride) * metre);
    ADD_DOUBLES(parcel, "fieldStepY", count, step_of(fields[i].spacing[1], fields[i].rows, stride) * metre);
    ADD_UINTS(parcel, "fieldIsFlipped", count, (level->flags & JOSTLE_GEOMETRY_FLIP_DIAGONALS) != 0);
    add_samples(parcel, "sampleUp", height_at, level, stride, axes);
    add_samples(parcel, "sampleHole", hole_at, level, stride, axes);
}

/* ---- Meshes */

struct corner {
    int32_t x, y, up;
};

/* To the middle of a cell of 2 to the power of `shift`. */
static int32_t snap(int32_t mm, int shift) {
    const int64_t cell = INT64_C(1) << shift;
    return (int32_t)((mm & -cell) + cell / 2);
}

static struct corner corner_of(const jostle_mesh *mesh, size_t index, int shift, const struct axes *axes) {
    const float *vertex = &mesh->vertices[3 * (size_t)mesh->indices[index]];
    return (struct corner){snap(millimetres(axes, mesh->position[0] + vertex[0]), shift),
                           snap(millimetres(axes, mesh->position[axes->y] + vertex[axes->y]), shift),
                           millimetres(axes, mesh->position[axes->up] + vertex[axes->up])};
}

static bool share_cell(struct corner a, struct corner b, int shift) {
    return a.x == b.x && a.y == b.y && snap(a.up, shift) == snap(b.up, shift);
}

/* Moves corners to a grid and drops the triangles that collapse, which leaves no holes. Gives how many are
 * left, and stops at one more than the most. */
static size_t weld(const jostle_geometry *level, int shift, const struct axes *axes, struct corner *corners,
                   size_t most) {
    size_t count = 0;
    for (uint32_t i = 0; i < level->mesh_count; i++) {
        for (size_t triangle = 0; triangle < level->meshes[i].triangle_count && count <= most; triangle++) {
            struct corner *at = &corners[3 * count];
            for (size_t k = 0; k < 3; k++)
                at[k] = corner_of(&level->meshes[i], 3 * triangle + k, shift, axes);
            count += !share_cell(at[0], at[1], shift) && !share_cell(at[1], at[2], shift) &&
                     !share_cell(at[2], at[0], shift);
        }
    }
    return count;
}

static bool add_meshes(struct parcel *parcel, const jostle_geometry *level, const struct axes *axes,
                       size_t most, struct coarsening *coarsening) {
    enum { COARSEST_SHIFT = 30 };
    struct corner *corners = malloc(3 * (most + 1) * sizeof *corners);
    if (!corners) return false;
    int shift = 0;
    size_t count;
    while ((count = weld(level, shift, axes, corners, most)) > most && shift < COARSEST_SHIFT) shift++;
    if (shift > 0) coarsening->grid_mm = UINT32_C(1) << shift;
    ADD_INTS(parcel, "cornerX", 3 * count, corners[i].x);
    ADD_INTS(parcel, "cornerY", 3 * count, corners[i].y);
    ADD_INTS(parcel, "cornerUp", 3 * count, corners[i].up);
    free(corners);
    return true;
}

bool scenery_pack_level(struct parcel *parcel, const jostle_geometry *level, const struct axes *axes,
                        uint64_t room_bytes, struct coarsening *coarsening) {
    *coarsening = (struct coarsening){0};
    parcel_clear(parcel);
    add_planes(parcel, level->planes, level->plane_count, axes);
    add_terrain(parcel, level, axes, affordable(room_bytes, BYTES_PER_SAMPLE, MOST_SAMPLES), coarsening);
    return add_meshes(parcel, level, axes, affordable(room_bytes, BYTES_PER_TRIANGLE, MOST_TRIANGLES),
                      coarsening) &&
           add_largest_shapes(parcel, level, *axes, affordable(room_bytes, BYTES_PER_SHAPE, MOST_SHAPES),
                              coarsening) &&
           parcel_seal(parcel);
}
