/* Converts shapes, planes, heightfields and meshes to the columns that the scripts in page/ read by name. */
#include "client/ctl/view/geometry_data.h"

/* ---- Shapes and planes */

/* Returns 0 for an axis that the shape does not use, because the game may have left any value there. */
static float half_extent(const jostle_obstacle *shape, int axis, const struct map_axes *axes) {
    const bool is_used = axis == 0 || shape->shape == JOSTLE_SHAPE_BOX ||
                         (shape->shape == JOSTLE_SHAPE_CYLINDER && axis == axes->up);
    return is_used ? metres(axes, shape->half_extents[axis]) : 0.0f;
}

void add_shapes(struct section *section, const jostle_obstacle *shapes, size_t count,
                const struct map_axes *axes) {
    static const char *const extent_names[] = {"halfX", "halfY", "halfZ"};
    static const char *const angular_names[] = {"angularX", "angularY", "angularZ"};
    static const char *const rotation_names[] = {"rotationX", "rotationY", "rotationZ", "rotationW"};
    ADD_UINTS(section, "shape", count, shapes[i].shape);
    ADD_UINTS(section, "shapeLayer", count, shapes[i].layer ? shapes[i].layer : 1);
    ADD_UINTS(section, "isSensor", count, (shapes[i].flags & JOSTLE_OBSTACLE_SENSOR) != 0);
    ADD_INTS(section, "shapeX", count, millimetres(axes, shapes[i].position[0]));
    ADD_INTS(section, "shapeY", count, millimetres(axes, shapes[i].position[axes->y]));
    ADD_INTS(section, "shapeUp", count, millimetres(axes, shapes[i].position[axes->up]));
    ADD_FLOATS(section, "shapeVx", count, metres(axes, shapes[i].velocity[0]));
    ADD_FLOATS(section, "shapeVy", count, metres(axes, shapes[i].velocity[axes->y]));
    for (int axis = 0; axis < 3; axis++) {
        ADD_FLOATS(section, extent_names[axis], count, half_extent(&shapes[i], axis, axes));
        ADD_FLOATS(section, angular_names[axis], count, shapes[i].angular_velocity[axis]);
    }
    for (int k = 0; k < 4; k++) ADD_FLOATS(section, rotation_names[k], count, shapes[i].rotation[k]);
}

static float max_half_extent(const jostle_obstacle *shape, const struct map_axes *axes) {
    return fmaxf(half_extent(shape, 0, axes),
                 fmaxf(half_extent(shape, 1, axes), half_extent(shape, 2, axes)));
}

static int compare_larger_first(const void *left, const void *right, void *axes) {
    const float a = max_half_extent(left, axes), b = max_half_extent(right, axes);
    return ORDER_OF(b, a);
}

static bool add_largest_shapes(struct section *section, const jostle_geometry *level, struct map_axes axes,
                               size_t max_shapes, struct simplification *simplification) {
    const size_t count = level->obstacle_count;
    if (count <= max_shapes) {
        add_shapes(section, level->obstacles, count, &axes);
        return true;
    }
    jostle_obstacle *sorted = malloc(count * sizeof *sorted);
    if (!sorted) return false;
    memcpy(sorted, level->obstacles, count * sizeof *sorted);
    qsort_r(sorted, count, sizeof *sorted, compare_larger_first, &axes);
    add_shapes(section, sorted, max_shapes, &axes);
    simplification->dropped_shapes = (uint32_t)(count - max_shapes);
    free(sorted);
    return true;
}

static float unit_normal(const jostle_plane *plane, int axis) {
    const double x = plane->normal[0], y = plane->normal[1], z = plane->normal[2];
    return (float)(plane->normal[axis] / sqrt(x * x + y * y + z * z));
}

static void add_planes(struct section *section, const jostle_plane *planes, size_t count,
                       const struct map_axes *axes) {
    ADD_INTS(section, "planeX", count, millimetres(axes, planes[i].position[0]));
    ADD_INTS(section, "planeY", count, millimetres(axes, planes[i].position[axes->y]));
    ADD_INTS(section, "planeUp", count, millimetres(axes, planes[i].position[axes->up]));
    ADD_FLOATS(section, "normalX", count, unit_normal(&planes[i], 0));
    ADD_FLOATS(section, "normalY", count, unit_normal(&planes[i], axes->y));
    ADD_FLOATS(section, "normalUp", count, unit_normal(&planes[i], axes->up));
}

/* ---- Heightfields, downsampled by a stride. The first and last samples on each side are always kept. */

static uint32_t kept_count(uint32_t samples, uint32_t stride) { return (samples + stride - 2) / stride + 1; }

/* Returns the original sample nearest to kept sample number `kept`. */
static size_t source_index(uint32_t kept, uint32_t samples, uint32_t stride) {
    const size_t cells = kept_count(samples, stride) - 1;
    return ((size_t)kept * (samples - 1) + cells / 2) / cells;
}

/* The inverse of source_index. Returns false if the sample is not kept, or does not exist. */
static bool find_kept(uint32_t source, uint32_t samples, uint32_t stride, uint32_t *kept) {
    const size_t cells = kept_count(samples, stride) - 1;
    *kept = (uint32_t)((source * cells + (samples - 1) / 2) / (samples - 1));
    return source < samples && source_index(*kept, samples, stride) == source;
}

bool find_kept_sample(const jostle_heightfield *field, uint32_t stride, uint32_t column, uint32_t row,
                      uint32_t *index) {
    uint32_t kept_column, kept_row;
    if (!find_kept(column, field->columns, stride, &kept_column) ||
        !find_kept(row, field->rows, stride, &kept_row))
        return false;
    *index = kept_row * kept_count(field->columns, stride) + kept_column;
    return true;
}

static double kept_spacing(float spacing, uint32_t samples, uint32_t stride) {
    return (double)spacing * (samples - 1) / (kept_count(samples, stride) - 1);
}

static size_t total_kept(const jostle_geometry *level, uint32_t stride) {
    size_t count = 0;
    for (uint32_t i = 0; i < level->heightfield_count; i++)
        count += (size_t)kept_count(level->heightfields[i].columns, stride) *
                 kept_count(level->heightfields[i].rows, stride);
    return count;
}

typedef int32_t sample_function(const jostle_heightfield *field, size_t column, size_t row,
                                const struct map_axes *axes);

static int32_t height_at(const jostle_heightfield *field, size_t column, size_t row,
                         const struct map_axes *axes) {
    return millimetres(axes, field->position[axes->up] + field->heights[row * field->columns + column]);
}

/* Returns 1 if the cell whose first corner is this sample is a hole. */
static int32_t hole_at(const jostle_heightfield *field, size_t column, size_t row,
                       const struct map_axes *axes) {
    (void)axes;
    return field->holes && column + 1 < field->columns && row + 1 < field->rows &&
           field->holes[row * (field->columns - 1) + column];
}

static void add_samples(struct section *section, const char *name, sample_function *sample,
                        const jostle_heightfield *field, uint32_t stride, const struct map_axes *axes) {
    const uint32_t columns = kept_count(field->columns, stride), rows = kept_count(field->rows, stride);
    if (!section_begin_column(section, name, COLUMN_INT, (size_t)columns * rows)) return;
    for (uint32_t row = 0; row < rows; row++)
        for (uint32_t column = 0; column < columns; column++)
            section_put_uint(section, (uint32_t)sample(field, source_index(column, field->columns, stride),
                                                       source_index(row, field->rows, stride), axes));
}

bool pack_heightfield(struct section *section, const jostle_geometry *level, uint32_t index,
                      const struct map_axes *axes, uint32_t stride) {
    const jostle_heightfield *field = &level->heightfields[index];
    const double scale = axes->metres_per_unit;
    section_clear(section);
    section_add_number(section, "columns", kept_count(field->columns, stride));
    section_add_number(section, "x", field->position[0] * scale);
    section_add_number(section, "y", field->position[axes->y] * scale);
    section_add_number(section, "spacingX", kept_spacing(field->spacing[0], field->columns, stride) * scale);
    section_add_number(section, "spacingY", kept_spacing(field->spacing[1], field->rows, stride) * scale);
    section_add_number(section, "isFlipped", (level->flags & JOSTLE_GEOMETRY_FLIP_DIAGONALS) != 0);
    add_samples(section, "heights", height_at, field, stride, axes);
    add_samples(section, "holes", hole_at, field, stride, axes);
    return section_compress(section);
}

/* ---- Meshes, simplified by vertex clustering on a grid whose spacing is 2^shift millimetres */

struct map_vertex {
    int32_t x, y, up;
};

static int32_t snap_to_cell_centre(int32_t mm, int shift) {
    const int64_t cell = INT64_C(1) << shift;
    return (int32_t)((mm & -cell) + cell / 2);
}

/* The height is left exact, so that slopes are still shaded smoothly. */
static struct map_vertex snapped_vertex(const jostle_mesh *mesh, size_t index, int shift,
                                        const struct map_axes *axes) {
    const float *vertex = &mesh->vertices[3 * (size_t)mesh->indices[index]];
    return (struct map_vertex){
        snap_to_cell_centre(millimetres(axes, mesh->position[0] + vertex[0]), shift),
        snap_to_cell_centre(millimetres(axes, mesh->position[axes->y] + vertex[axes->y]), shift),
        millimetres(axes, mesh->position[axes->up] + vertex[axes->up])};
}

static bool share_cell(struct map_vertex a, struct map_vertex b, int shift) {
    return a.x == b.x && a.y == b.y && snap_to_cell_centre(a.up, shift) == snap_to_cell_centre(b.up, shift);
}

/* Snaps the vertices and drops the triangles that collapse, which leaves no holes in the surface. Returns the
 * number of triangles that remain, but stops counting at max_triangles + 1. */
static size_t cluster_vertices(const jostle_geometry *level, int shift, const struct map_axes *axes,
                               struct map_vertex *vertices, size_t max_triangles) {
    size_t count = 0;
    for (uint32_t i = 0; i < level->mesh_count; i++) {
        const jostle_mesh *mesh = &level->meshes[i];
        for (size_t triangle = 0; triangle < mesh->triangle_count && count <= max_triangles; triangle++) {
            struct map_vertex *v = &vertices[3 * count];
            for (size_t k = 0; k < 3; k++) v[k] = snapped_vertex(mesh, 3 * triangle + k, shift, axes);
            count += !share_cell(v[0], v[1], shift) && !share_cell(v[1], v[2], shift) &&
                     !share_cell(v[2], v[0], shift);
        }
    }
    return count;
}

static bool add_meshes(struct section *section, const jostle_geometry *level, const struct map_axes *axes,
                       size_t max_triangles, struct simplification *simplification) {
    enum { MAX_SHIFT = 30 };
    struct map_vertex *vertices = malloc(3 * (max_triangles + 1) * sizeof *vertices);
    if (!vertices) return false;
    int shift = 0;
    size_t count;
    while ((count = cluster_vertices(level, shift, axes, vertices, max_triangles)) > max_triangles &&
           shift < MAX_SHIFT)
        shift++;
    if (shift > 0) simplification->grid_mm = UINT32_C(1) << shift;
    ADD_INTS(section, "vertexX", 3 * count, vertices[i].x);
    ADD_INTS(section, "vertexY", 3 * count, vertices[i].y);
    ADD_INTS(section, "vertexUp", 3 * count, vertices[i].up);
    free(vertices);
    return true;
}

bool pack_solids(struct section *section, const jostle_geometry *level, const struct map_axes *axes,
                 const struct level_detail *detail, struct simplification *simplification) {
    section_clear(section);
    add_planes(section, level->planes, level->plane_count, axes);
    return add_meshes(section, level, axes, detail->max_triangles, simplification) &&
           add_largest_shapes(section, level, *axes, detail->max_shapes, simplification) &&
           section_compress(section);
}

/* ---- The level of detail */

/* A browser can draw this many of each in a fraction of a second. */
enum { MAX_DRAWN_SAMPLES = 4500000, MAX_DRAWN_TRIANGLES = 500000, MAX_DRAWN_SHAPES = 50000 };

/* These are typical sizes in the page, after compression. */
enum { BYTES_PER_SAMPLE = 3, BYTES_PER_TRIANGLE = 24, BYTES_PER_SHAPE = 48, BYTES_PER_PIECE = 512 };

uint64_t typical_heightfield_bytes(const jostle_heightfield *field) {
    return BYTES_PER_PIECE + (uint64_t)BYTES_PER_SAMPLE * field->columns * field->rows;
}

uint64_t typical_solids_bytes(const jostle_geometry *level) {
    uint64_t size_bytes =
        BYTES_PER_PIECE + BYTES_PER_SHAPE * ((uint64_t)level->obstacle_count + level->plane_count);
    for (uint32_t i = 0; i < level->mesh_count; i++)
        size_bytes += (uint64_t)BYTES_PER_TRIANGLE * level->meshes[i].triangle_count;
    return size_bytes;
}

static size_t item_limit(uint64_t budget_bytes, uint64_t item_bytes, size_t max_drawn) {
    const uint64_t count = budget_bytes / item_bytes;
    return count < max_drawn ? (size_t)count : max_drawn;
}

struct level_detail level_detail_within(const jostle_geometry *level, uint64_t budget_bytes) {
    const size_t max_samples = item_limit(budget_bytes, BYTES_PER_SAMPLE, MAX_DRAWN_SAMPLES);
    const size_t corner_count = 4 * (size_t)level->heightfield_count;
    uint32_t stride = 1;
    while (total_kept(level, stride) > max_samples && total_kept(level, stride) > corner_count) stride *= 2;
    return (struct level_detail){stride, item_limit(budget_bytes, BYTES_PER_TRIANGLE, MAX_DRAWN_TRIANGLES),
                                 item_limit(budget_bytes, BYTES_PER_SHAPE, MAX_DRAWN_SHAPES)};
}
