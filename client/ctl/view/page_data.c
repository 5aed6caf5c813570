/* Converts agents, obstacles, goals and levels to the columns that the scripts in page/ read by name. */
#include "client/ctl/view/page_data.h"

#include <math.h>

#include "shm/validate/ranges.h"
#include "shm/validate/settings.h"

/* ---- Units */

struct map_axes map_axes_of(const struct world_settings *settings) {
    const int up = settings->up_axis == JOSTLE_UP_Y ? 1 : 2;
    return (struct map_axes){.y = 3 - up, .up = up, .metres_per_unit = 1.0 / settings->units_per_metre};
}

/* NaN becomes 0. */
static int32_t round_saturating(double value) {
    if (fabs(value) < INT32_MAX - 1) return (int32_t)(value + copysign(0.5, value));
    return value > 0 ? INT32_MAX : value < 0 ? -INT32_MAX : 0;
}

static int32_t millimetres(const struct map_axes *axes, double length) {
    return round_saturating(length * axes->metres_per_unit * 1000.0);
}

static int32_t centimetres(const struct map_axes *axes, double length) {
    return round_saturating(length * axes->metres_per_unit * 100.0);
}

static float metres(const struct map_axes *axes, float length) {
    return (float)(length * axes->metres_per_unit);
}

enum { MAX_FINITE_BFLOAT16 = 0x7f7f };

/* Rounds with a relative error of at most 0.4%. Negative values and NaN become 0. */
static uint32_t to_bfloat16(float value) {
    if (!(value > 0.0f)) return 0;
    const uint32_t rounded = (bits_of_float(value) + 0x8000) >> 16;
    return rounded < MAX_FINITE_BFLOAT16 ? rounded : MAX_FINITE_BFLOAT16;
}

float histogram_quantile(const struct histogram *histogram, double fraction) {
    uint64_t total = 0, cumulative = 0;
    for (uint32_t bin = 1; bin <= MAX_FINITE_BFLOAT16; bin++) total += histogram->counts[bin];
    uint32_t bin = 0;
    while ((double)cumulative < fraction * (double)total) cumulative += histogram->counts[++bin];
    const uint32_t bits = bin << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* ---- Shapes: a frame's moving obstacles, and a level's static ones */

/* Returns 0 for an axis that the shape does not use, because the game may have left any value there. */
static float half_extent(const jostle_obstacle *shape, int axis, const struct map_axes *axes) {
    const bool is_used = axis == 0 || shape->shape == JOSTLE_SHAPE_BOX ||
                         (shape->shape == JOSTLE_SHAPE_CYLINDER && axis == axes->up);
    return is_used ? metres(axes, shape->half_extents[axis]) : 0.0f;
}

/* Half extents, rotations and angular velocities stay in the world's axes. */
static void add_shapes(struct section *section, const jostle_obstacle *shapes, size_t count,
                       const struct map_axes *axes) {
    static const char *const extent_names[] = {"halfX", "halfY", "halfZ"};
    static const char *const angular_names[] = {"angularX", "angularY", "angularZ"};
    static const char *const rotation_names[] = {"rotationX", "rotationY", "rotationZ", "rotationW"};
    ADD_UINTS(section, "shape", count, shapes[i].shape);
    ADD_UINTS(section, "shapeLayer", count, shapes[i].layer ? shapes[i].layer : 1);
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

/* ---- Snapshots */

struct agent_key {
    uint64_t id;
    uint32_t index; /* in the frame's arrays */
};

/* The agents of a frame that can be drawn, sorted by id. */
struct agent_list {
    const struct recording_frame *frame;
    const struct agent_key *keys;
    size_t count, off_map_count;
};

static const jostle_agent *agent_at(const struct agent_list *list, size_t i) {
    return &list->frame->agents[list->keys[i].index];
}

static const jostle_result *result_at(const struct agent_list *list, size_t i) {
    return &list->frame->results[list->keys[i].index];
}

static int compare_keys(const void *left, const void *right) {
    const struct agent_key *a = left, *b = right;
    return a->id != b->id ? ORDER_OF(a->id, b->id) : ORDER_OF(a->index, b->index);
}

/* A rejected agent's position may be out of range or NaN. */
static bool is_on_map(const jostle_result *result, const struct map_axes *axes) {
    const double limit = 1.05 * MAX_COORDINATE_M / axes->metres_per_unit;
    return fabs(result->position[0]) <= limit && fabs(result->position[axes->y]) <= limit;
}

static struct agent_list list_agents(const struct recording_frame *frame, const struct map_axes *axes,
                                     struct agent_key *keys) {
    struct agent_list list = {.frame = frame, .keys = keys};
    bool is_sorted = true;
    for (uint32_t i = 0; i < frame->head.agent_count; i++) {
        if (frame->agents[i].flags & JOSTLE_AGENT_DISABLED) continue;
        if (!is_on_map(&frame->results[i], axes)) {
            list.off_map_count++;
            continue;
        }
        if (list.count > 0 && frame->agents[i].id < keys[list.count - 1].id) is_sorted = false;
        keys[list.count++] = (struct agent_key){frame->agents[i].id, i};
    }
    if (!is_sorted) qsort(keys, list.count, sizeof *keys, compare_keys);
    return list;
}

static void update_histograms(struct snapshot *snapshot, const struct agent_list *list,
                              const struct map_axes *axes) {
    for (size_t i = 0; i < list->count; i++) {
        const jostle_result *result = result_at(list, i);
        if (result->flags & JOSTLE_RESULT_REJECTED) continue;
        const float *v = result->velocity;
        snapshot->speeds.counts[to_bfloat16(metres(axes, sqrtf(v[0] * v[0] + v[1] * v[1] + v[2] * v[2])))]++;
        snapshot->pressures.counts[to_bfloat16(metres(axes, result->pressure))]++;
    }
}

static bool pack_attributes(struct section *section, const struct agent_list *list) {
    const size_t count = list->count;
    section_clear(section);
    ADD_UINTS(section, "idHigh", count, (uint32_t)(list->keys[i].id >> 32));
    ADD_UINTS(section, "idLow", count, (uint32_t)list->keys[i].id);
    ADD_FLOATS(section, "radiusUnits", count, agent_at(list, i)->radius);
    ADD_FLOATS(section, "heightUnits", count, agent_at(list, i)->height);
    ADD_FLOATS(section, "mass", count, agent_at(list, i)->mass);
    ADD_INTS(section, "team", count, agent_at(list, i)->team);
    ADD_INTS(section, "profile", count, agent_at(list, i)->profile);
    ADD_INTS(section, "flags", count, agent_at(list, i)->flags);
    return section_compress(section);
}

static void add_goals(struct section *section, const jostle_goal *goals, size_t count,
                      const struct map_axes *axes) {
    ADD_UINTS(section, "goalId", count, goals[i].id);
    ADD_INTS(section, "goalX", count, millimetres(axes, goals[i].position[0]));
    ADD_INTS(section, "goalY", count, millimetres(axes, goals[i].position[axes->y]));
    ADD_INTS(section, "goalRadius", count, millimetres(axes, goals[i].radius));
}

/* Returns the layers that have a cost and that block no profile. A shape in only those layers marks out an
 * area, and is not drawn as a solid. A results-only recording has neither profiles nor areas. */
static uint32_t area_layers(const struct recording_frame *frame) {
    if (!frame->areas || !frame->profiles || frame->head.profile_count == 0) return 0;
    uint32_t layers = 0;
    for (uint32_t i = 0; i < frame->head.area_count; i++) layers |= frame->areas[i].layer;
    for (uint32_t i = 0; i < frame->head.profile_count; i++) layers &= ~frame->profiles[i].mask;
    return layers;
}

static bool pack_motion(struct section *section, const struct agent_list *list, const struct map_axes *axes) {
    const size_t count = list->count;
    section_clear(section);
    ADD_INTS(section, "x", count, millimetres(axes, result_at(list, i)->position[0]));
    ADD_INTS(section, "y", count, millimetres(axes, result_at(list, i)->position[axes->y]));
    ADD_INTS(section, "vx", count, centimetres(axes, result_at(list, i)->velocity[0]));
    ADD_INTS(section, "vy", count, centimetres(axes, result_at(list, i)->velocity[axes->y]));
    ADD_INTS(section, "vUp", count, centimetres(axes, result_at(list, i)->velocity[axes->up]));
    ADD_BFLOAT16S(section, "pressure", count, to_bfloat16(metres(axes, result_at(list, i)->pressure)));
    ADD_UINTS(section, "resultFlags", count, result_at(list, i)->flags);
    section_add_number(section, "offMapCount", (double)list->off_map_count);
    add_shapes(section, list->frame->obstacles, list->frame->head.obstacle_count, axes);
    add_goals(section, list->frame->goals, list->frame->head.goal_count, axes);
    section_add_number(section, "areaLayers", area_layers(list->frame));
    return section_compress(section);
}

/* A results-only recording has no handoffs or orders, and a frame without goals has no orders. Their columns
 * are then empty. */
static bool pack_detail(struct section *section, const struct agent_list *list, const struct map_axes *axes) {
    static const char *const desired_names[] = {"desiredX", "desiredY", "desiredUp"};
    const int world_axes[] = {0, axes->y, axes->up};
    const jostle_handoff *handoffs = list->frame->handoffs;
    const size_t count = list->count, handoff_count = handoffs ? count : 0;
    section_clear(section);
    ADD_INTS(section, "up", count, millimetres(axes, result_at(list, i)->position[axes->up]));
    ADD_INTS(section, "contacts", count, result_at(list, i)->contacts);
    ADD_UINTS(section, "groundId", count, result_at(list, i)->ground_id);
    for (int k = 0; k < 3; k++)
        ADD_INTS(section, desired_names[k], handoff_count,
                 centimetres(axes, handoffs[list->keys[i].index].desired_velocity[world_axes[k]]));
    const jostle_order *orders = list->frame->orders;
    const size_t order_count = orders && list->frame->head.goal_count > 0 ? count : 0;
    ADD_UINTS(section, "orderGoal", order_count, orders[list->keys[i].index].goal);
    ADD_INTS(section, "orderSpeed", order_count, centimetres(axes, orders[list->keys[i].index].speed));
    return section_compress(section);
}

bool snapshot_pack(struct snapshot *snapshot, const struct recording_frame *frame,
                   const struct map_axes *axes) {
    if (!array_reserve(&snapshot->sorted_agents, frame->head.agent_count, sizeof(struct agent_key)))
        return false;
    const struct agent_list list = list_agents(frame, axes, snapshot->sorted_agents.items);
    update_histograms(snapshot, &list, axes);
    snapshot->has_seen_goals |= frame->head.goal_count > 0;
    return pack_attributes(&snapshot->attributes, &list) && pack_motion(&snapshot->motion, &list, axes) &&
           pack_detail(&snapshot->detail, &list, axes);
}

void snapshot_free(struct snapshot *snapshot) {
    section_free(&snapshot->attributes);
    section_free(&snapshot->motion);
    section_free(&snapshot->detail);
    array_free(&snapshot->sorted_agents);
}

/* ---- A level's shapes and planes */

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
                        const jostle_geometry *level, uint32_t stride, const struct map_axes *axes) {
    if (!section_begin_column(section, name, COLUMN_INT, total_kept(level, stride))) return;
    for (uint32_t i = 0; i < level->heightfield_count; i++) {
        const jostle_heightfield *field = &level->heightfields[i];
        for (uint32_t row = 0; row < kept_count(field->rows, stride); row++)
            for (uint32_t column = 0; column < kept_count(field->columns, stride); column++)
                section_put_uint(section,
                                 (uint32_t)sample(field, source_index(column, field->columns, stride),
                                                  source_index(row, field->rows, stride), axes));
    }
}

static void add_heightfields(struct section *section, const jostle_geometry *level,
                             const struct map_axes *axes, size_t max_samples,
                             struct simplification *simplification) {
    const jostle_heightfield *fields = level->heightfields;
    const size_t count = level->heightfield_count, corner_count = 4 * count;
    const double scale = axes->metres_per_unit;
    uint32_t stride = 1;
    while (total_kept(level, stride) > max_samples && total_kept(level, stride) > corner_count) stride *= 2;
    simplification->skipped_samples = stride - 1;
    ADD_UINTS(section, "terrainColumns", count, kept_count(fields[i].columns, stride));
    ADD_UINTS(section, "terrainRows", count, kept_count(fields[i].rows, stride));
    ADD_DOUBLES(section, "terrainX", count, fields[i].position[0] * scale);
    ADD_DOUBLES(section, "terrainY", count, fields[i].position[axes->y] * scale);
    ADD_DOUBLES(section, "terrainSpacingX", count,
                kept_spacing(fields[i].spacing[0], fields[i].columns, stride) * scale);
    ADD_DOUBLES(section, "terrainSpacingY", count,
                kept_spacing(fields[i].spacing[1], fields[i].rows, stride) * scale);
    ADD_UINTS(section, "terrainIsFlipped", count, (level->flags & JOSTLE_GEOMETRY_FLIP_DIAGONALS) != 0);
    add_samples(section, "sampleUp", height_at, level, stride, axes);
    add_samples(section, "sampleHole", hole_at, level, stride, axes);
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

/* ---- A whole level */

/* A browser can draw this many of each in a fraction of a second. */
enum { MAX_DRAWN_SAMPLES = 4500000, MAX_DRAWN_TRIANGLES = 500000, MAX_DRAWN_SHAPES = 50000 };

/* These are typical sizes in the page, after compression. */
enum { BYTES_PER_SAMPLE = 3, BYTES_PER_TRIANGLE = 24, BYTES_PER_SHAPE = 48 };

/* Heightfields, meshes and shapes each get a third of the budget. */
static size_t item_limit(uint64_t budget_bytes, uint64_t item_bytes, size_t max_drawn) {
    const uint64_t count = budget_bytes / 3 / item_bytes;
    return count < max_drawn ? (size_t)count : max_drawn;
}

bool pack_level(struct section *section, const jostle_geometry *level, const struct map_axes *axes,
                uint64_t budget_bytes, struct simplification *simplification) {
    const size_t max_samples = item_limit(budget_bytes, BYTES_PER_SAMPLE, MAX_DRAWN_SAMPLES);
    const size_t max_triangles = item_limit(budget_bytes, BYTES_PER_TRIANGLE, MAX_DRAWN_TRIANGLES);
    const size_t max_shapes = item_limit(budget_bytes, BYTES_PER_SHAPE, MAX_DRAWN_SHAPES);
    *simplification = (struct simplification){0};
    section_clear(section);
    add_planes(section, level->planes, level->plane_count, axes);
    add_heightfields(section, level, axes, max_samples, simplification);
    return add_meshes(section, level, axes, max_triangles, simplification) &&
           add_largest_shapes(section, level, *axes, max_shapes, simplification) && section_compress(section);
}
