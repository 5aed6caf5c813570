/* Builds a level: validates the game's geometry, converts each kind to parts, finds the meshes' boundary
 * edges, and indexes the parts in a BVH and in grids. level.h defines gentle triangles and boundaries. */
#include "daemon/engine/physics/geometry/level.h"

#include <float.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/physics/geometry/bvh.h"
#include "daemon/engine/physics/geometry/heightfield.h"
#include "daemon/engine/physics/math/float_mode.h"
#include "daemon/engine/physics/math/state_hash.h"
#include "shm/validate/ranges.h"
#include "shm/validate/records.h"

/* ---- Validation ----
 * Every range check is written so that NaN fails it. */

struct level_check {
    float metre;
    uint32_t up_axis;
    double coordinate_limit;
    uint64_t samples, vertices, triangles; /* running totals */
    struct error *error;
};

static bool check_array(const char *name, const void *array, const char *count_name, uint32_t count,
                        uint32_t limit, struct error *error) {
    if (count <= limit && (array || count == 0)) return true;
    if (count > limit)
        error_set(error, "%s is %u; it must be at most %u", count_name, count, limit);
    else
        error_set(error, "%s is NULL, but %s is %u", name, count_name, count);
    return false;
}

static bool check_arrays(const jostle_geometry *geometry, struct error *error) {
    return check_array("obstacles", geometry->obstacles, "obstacle_count", geometry->obstacle_count,
                       MAX_LEVEL_OBSTACLES, error) &&
           check_array("planes", geometry->planes, "plane_count", geometry->plane_count, MAX_LEVEL_PLANES,
                       error) &&
           check_array("heightfields", geometry->heightfields, "heightfield_count",
                       geometry->heightfield_count, MAX_LEVEL_HEIGHTFIELDS, error) &&
           check_array("meshes", geometry->meshes, "mesh_count", geometry->mesh_count, MAX_LEVEL_MESHES,
                       error);
}

static bool check_position(const struct level_check *check, const char *array, uint32_t index,
                           const double position[3]) {
    const double limit = check->coordinate_limit;
    for (int i = 0; i < 3; i++)
        if (!(fabs(position[i]) <= limit))
            return error_set(check->error, "%s[%u].position[%d] is %g; it must be from %g to %g", array,
                             index, i, position[i], -limit, limit);
    return true;
}

static bool check_zero_motion(const float motion[3], const char *name, uint32_t index, struct error *error) {
    for (int i = 0; i < 3; i++)
        if (motion[i] != 0.0f)
            return error_set(error, "obstacles[%u].%s[%d] is %g; it must be 0, because a level cannot move",
                             index, name, i, (double)motion[i]);
    return true;
}

static bool check_static_obstacle(const struct level_check *check, const jostle_obstacle *obstacle,
                                  uint32_t index) {
    struct error *error = check->error;
    return check_zero_motion(obstacle->velocity, "velocity", index, error) &&
           check_zero_motion(obstacle->angular_velocity, "angular_velocity", index, error) &&
           check_obstacle(obstacle, index, check->metre, check->up_axis, 0.0f, error);
}

static bool check_plane(const struct level_check *check, const jostle_plane *plane, uint32_t index) {
    const float *normal = plane->normal;
    const double size = fabs((double)normal[0]) + fabs((double)normal[1]) + fabs((double)normal[2]);
    if (!(size > 0.0 && size <= DBL_MAX))
        return error_set(check->error, "planes[%u].normal is (%g, %g, %g); it must be finite and not zero",
                         index, (double)normal[0], (double)normal[1], (double)normal[2]);
    if (plane->reserved)
        return error_set(check->error, "planes[%u].reserved is %u; it must be 0", index, plane->reserved);
    return check_position(check, "planes", index, plane->position);
}

/* Side 0 is the columns, along x, and side 1 is the rows. */
static bool check_heightfield_side(const struct level_check *check, const jostle_heightfield *field,
                                   uint32_t index, int side) {
    const char *name = side == 0 ? "columns" : "rows";
    const uint32_t count = side == 0 ? field->columns : field->rows;
    if (count < 2 || count > MAX_FIELD_SIDE)
        return error_set(check->error, "heightfields[%u].%s is %u; it must be from 2 to %d", index, name,
                         count, MAX_FIELD_SIDE);

    const float spacing = field->spacing[side];
    const float min = MIN_FIELD_SPACING_M * check->metre, max = MAX_FIELD_SPACING_M * check->metre;
    if (!(spacing >= min && spacing <= max))
        return error_set(check->error, "heightfields[%u].spacing[%d] is %g; it must be from %g to %g", index,
                         side, (double)spacing, (double)min, (double)max);

    const int axis = side == 0 ? 0 : check->up_axis == JOSTLE_UP_Y ? 2 : 1;
    const double end = field->position[axis] + (double)spacing * (count - 1);
    if (end > check->coordinate_limit)
        return error_set(check->error, "heightfields[%u].%s end at %g; no coordinate may exceed %g", index,
                         name, end, check->coordinate_limit);
    return true;
}

static bool check_heights(const struct level_check *check, const jostle_heightfield *field, uint32_t index) {
    const float limit = MAX_FIELD_HEIGHT_M * check->metre;
    if (!field->heights) return error_set(check->error, "heightfields[%u].heights is NULL", index);
    for (uint32_t i = 0; i < field->columns * field->rows; i++)
        if (!(fabsf(field->heights[i]) <= limit))
            return error_set(
                check->error,
                "heightfields[%u].heights[%u] is %g, in column %u of row %u; it must be from %g to %g", index,
                i, (double)field->heights[i], i % field->columns, i / field->columns, (double)-limit,
                (double)limit);
    return true;
}

static bool check_heightfield(struct level_check *check, const jostle_heightfield *field, uint32_t index) {
    if (!check_position(check, "heightfields", index, field->position) ||
        !check_heightfield_side(check, field, index, 0) || !check_heightfield_side(check, field, index, 1))
        return false;
    check->samples += (uint64_t)field->columns * field->rows;
    if (check->samples > MAX_LEVEL_SAMPLES)
        return error_set(check->error,
                         "heightfields[%u] has %u by %u samples; a level may have at most %d in all", index,
                         field->columns, field->rows, MAX_LEVEL_SAMPLES);
    return check_heights(check, field, index);
}

static bool check_vertices(struct level_check *check, const jostle_mesh *mesh, uint32_t index) {
    const double limit = check->coordinate_limit;
    check->vertices += mesh->vertex_count;
    if (check->vertices > MAX_LEVEL_VERTICES)
        return error_set(check->error, "meshes[%u].vertex_count is %u; a level may have at most %d in all",
                         index, mesh->vertex_count, MAX_LEVEL_VERTICES);
    if (mesh->vertex_count > 0 && !mesh->vertices)
        return error_set(check->error, "meshes[%u].vertices is NULL", index);
    for (uint32_t i = 0; i < 3 * mesh->vertex_count; i++)
        if (!(fabs(mesh->position[i % 3] + (double)mesh->vertices[i]) <= limit))
            return error_set(
                check->error,
                "meshes[%u].vertices[%u] is %g, in vertex %u; with the mesh's position it must be "
                "from %g to %g",
                index, i, (double)mesh->vertices[i], i / 3, -limit, limit);
    return true;
}

static bool check_indices(struct level_check *check, const jostle_mesh *mesh, uint32_t index) {
    check->triangles += mesh->triangle_count;
    if (check->triangles > MAX_LEVEL_TRIANGLES)
        return error_set(check->error, "meshes[%u].triangle_count is %u; a level may have at most %d in all",
                         index, mesh->triangle_count, MAX_LEVEL_TRIANGLES);
    if (mesh->triangle_count > 0 && !mesh->indices)
        return error_set(check->error, "meshes[%u].indices is NULL", index);
    for (uint32_t i = 0; i < 3 * mesh->triangle_count; i++)
        if (mesh->indices[i] >= mesh->vertex_count)
            return error_set(
                check->error,
                "meshes[%u].indices[%u] is %u, in triangle %u; it must be below vertex_count, %u", index, i,
                mesh->indices[i], i / 3, mesh->vertex_count);
    return true;
}

static bool check_mesh(struct level_check *check, const jostle_mesh *mesh, uint32_t index) {
    return check_position(check, "meshes", index, mesh->position) && check_vertices(check, mesh, index) &&
           check_indices(check, mesh, index);
}

bool check_level_geometry(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis,
                          struct error *error) {
    struct level_check check = {.metre = units_per_metre,
                                .up_axis = up_axis,
                                .coordinate_limit = MAX_COORDINATE_M * (double)units_per_metre,
                                .error = error};
    const uint32_t unknown_flags = geometry->flags & ~(uint32_t)JOSTLE_GEOMETRY_FLIP_DIAGONALS;
    if (unknown_flags) return error_set(error, "geometry.flags has the unknown bits 0x%x", unknown_flags);
    if (!check_arrays(geometry, error)) return false;
    for (uint32_t i = 0; i < geometry->obstacle_count; i++)
        if (!check_static_obstacle(&check, &geometry->obstacles[i], i)) return false;
    for (uint32_t i = 0; i < geometry->plane_count; i++)
        if (!check_plane(&check, &geometry->planes[i], i)) return false;
    for (uint32_t i = 0; i < geometry->heightfield_count; i++)
        if (!check_heightfield(&check, &geometry->heightfields[i], i)) return false;
    for (uint32_t i = 0; i < geometry->mesh_count; i++)
        if (!check_mesh(&check, &geometry->meshes[i], i)) return false;
    return true;
}

/* ---- Boundary edges ----
 * Shared edges are matched by the positions of their ends, in a hash table with linear probing. */

_Static_assert(MAX_LEVEL_TRIANGLES <= PART_INDEX_MASK >> BOUNDARY_TRIANGLE_SHIFT,
               "a boundary's ref must have enough bits for any triangle's index");

/* A lookup gives up after this many probes. The edge then counts as a boundary, which is safe but slower. */
enum { MAX_PROBES = 64 };

/* A slot holds an edge's hash, with these flags in the low bits to say how triangles use it. 0 is empty. */
enum { EDGE_FORWARD = 1, EDGE_BACKWARD = 2, EDGE_STEEP = 4, EDGE_USES = 7 };

struct edge_table {
    uint64_t *slots;
    size_t mask;
};

static uint64_t hash_corner(const struct mesh *mesh, vec3 corner) {
    /* Adding 0 turns -0 into 0. */
    const double position[3] = {mesh->origin[0] + (double)corner.x + 0.0,
                                mesh->origin[1] + (double)corner.y + 0.0,
                                mesh->origin[2] + (double)corner.z + 0.0};
    uint64_t bits[3];
    memcpy(bits, position, sizeof bits);
    return mix64(mix64(mix64(bits[0] + mesh->layer * GOLDEN_GAMMA) + bits[1]) + bits[2]);
}

/* Hashes a triangle's edges. An edge's two directions differ only in EDGE_FORWARD and EDGE_BACKWARD. */
static void hash_edges(const struct level *level, uint32_t index, uint64_t edges[3]) {
    const struct mesh_triangle *triangle = &level->triangles[index];
    uint64_t corners[3];
    for (uint32_t i = 0; i < 3; i++)
        corners[i] = hash_corner(&level->meshes[triangle->mesh], triangle->triangle.corners[i]);
    for (uint32_t i = 0; i < 3; i++) {
        const uint64_t from = corners[i], to = corners[(i + 1) % 3];
        edges[i] = ((from + to) & ~(uint64_t)EDGE_USES) | (from < to ? EDGE_FORWARD : EDGE_BACKWARD);
    }
}

/* Returns the slot that holds the edge, or else an empty slot for it, or NULL after MAX_PROBES. */
static uint64_t *find_edge_slot(const struct edge_table *table, uint64_t edge) {
    for (size_t i = 0; i < MAX_PROBES; i++) {
        uint64_t *slot = &table->slots[((size_t)(edge >> 32) + i) & table->mask];
        if (*slot == 0 || (*slot ^ edge) <= EDGE_USES) return slot;
    }
    return NULL;
}

/* Iterates backward, so that the gentle triangles insert their edges before the steep ones look them up. */
static void insert_edges(const struct level *level, const struct edge_table *table) {
    for (uint32_t index = level->triangle_count; index-- > 0;) {
        uint64_t edges[3];
        hash_edges(level, index, edges);
        for (uint32_t i = 0; i < 3; i++) {
            uint64_t *slot = find_edge_slot(table, edges[i]);
            if (slot && index >= level->first_gentle)
                *slot |= edges[i];
            else if (slot && *slot != 0)
                *slot |= EDGE_STEEP;
        }
    }
}

/* Returns a bit for each boundary edge of a gentle triangle. Corners run anticlockwise as seen from above, so
 * a neighbour that continues the surface has the shared edge in the opposite direction. */
static uint32_t boundary_edges(const struct level *level, const struct edge_table *table, uint32_t index) {
    uint64_t edges[3];
    hash_edges(level, index, edges);
    uint32_t boundaries = 0;
    for (uint32_t i = 0; i < 3; i++) {
        const uint64_t *slot = find_edge_slot(table, edges[i]);
        if (!slot || *slot == edges[i]) boundaries |= 1U << i;
    }
    return boundaries;
}

bool find_boundary_edges(const struct level *level, struct boundary_list *boundaries) {
    const size_t gentle_count = level->triangle_count - level->first_gentle;
    size_t slot_count = 1;
    while (slot_count < 4 * gentle_count) slot_count *= 2;
    const struct edge_table table = {calloc(slot_count, sizeof(uint64_t)), slot_count - 1};
    if (!table.slots) return false;
    *boundaries = (struct boundary_list){.refs = calloc(gentle_count + 1, sizeof(uint32_t))};
    if (boundaries->refs) {
        insert_edges(level, &table);
        for (uint32_t index = level->first_gentle; index < level->triangle_count; index++) {
            const uint32_t edges = boundary_edges(level, &table, index);
            if (edges)
                boundaries->refs[boundaries->count++] =
                    part_ref(PART_BOUNDARY, index << BOUNDARY_TRIANGLE_SHIFT | edges);
        }
    }
    free(table.slots);
    return boundaries->refs != NULL;
}

/* ---- Building ---- */

/* A triangle is degenerate if its width is at most MIN_WIDTH_M, or at most MIN_WIDTH_RATIO times its length,
 * which is the width that rounding can give to three collinear points. */
#define MIN_WIDTH_RATIO 2.5e-7
#define MIN_WIDTH_M 1e-7

/* A level's allocations form a linked list, so that level_free can clean up after a failure at any point. */
struct block {
    struct block *next;
    max_align_t bytes[];
};

struct owned_level {
    struct level level; /* must be first, since level_free casts back from it */
    struct block *blocks;
    struct bvh *bvh;
};

struct triangle_source {
    uint32_t mesh, triangle;
};

struct builder {
    const jostle_geometry *geometry;
    const struct level_budget *budget; /* or NULL */
    struct error *error;
    bool is_over_budget;
    struct step_params params;
    struct owned_level *owned;
    struct level *level;
    struct part_proxy *proxies;
    uint32_t proxy_count;
    struct boundary_list boundaries;
    struct triangle_source *sources; /* where each non-degenerate triangle is in the game's geometry */
};

static bool within_budget(struct builder *builder, size_t more_bytes) {
    const struct level_budget *budget = builder->budget;
    builder->is_over_budget =
        budget && !budget->allows(budget->context, builder->level->size_bytes + more_bytes, builder->error);
    return !builder->is_over_budget;
}

static void *allocate(struct builder *builder, size_t count, size_t element_bytes) {
    const size_t size_bytes = sizeof(struct block) + count * element_bytes;
    struct block *block = within_budget(builder, size_bytes) ? malloc(size_bytes) : NULL;
    if (!block) return NULL;
    block->next = builder->owned->blocks;
    builder->owned->blocks = block;
    builder->level->size_bytes += size_bytes;
    return block->bytes;
}

static void add_proxy(struct builder *builder, struct bounds bounds, uint32_t ref, uint32_t layer) {
    builder->proxies[builder->proxy_count++] = (struct part_proxy){bounds, ref, layer};
}

static bool add_primitives(struct builder *builder) {
    const uint32_t count = builder->geometry->obstacle_count;
    struct primitive *primitives = allocate(builder, count, sizeof *primitives);
    if (!primitives) return false;
    for (uint32_t i = 0; i < count; i++) {
        primitive_from_obstacle(&primitives[i], &builder->geometry->obstacles[i], &builder->params);
        struct bounds bounds;
        primitive_bounds(&bounds, &primitives[i], &builder->params);
        add_proxy(builder, bounds, part_ref(PART_PRIMITIVE, i), primitives[i].layer);
    }
    builder->level->primitives = primitives;
    builder->level->primitive_count = count;
    return true;
}

static bool add_planes(struct builder *builder) {
    const uint32_t count = builder->geometry->plane_count;
    struct plane *planes = allocate(builder, count, sizeof *planes);
    if (!planes) return false;
    for (uint32_t i = 0; i < count; i++) {
        const jostle_plane *source = &builder->geometry->planes[i];
        const dvec3 normal = dvec_from(vec_from_game(&builder->params, source->normal));
        planes[i] = (struct plane){.normal = dvec_rounded(dvec_unit(normal)),
                                   .id = source->id,
                                   .layer = layer_or_default(source->layer)};
        position_from_game(&builder->params, source->position, planes[i].point);
    }
    builder->level->planes = planes;
    builder->level->plane_count = count;
    return true;
}

static bool add_heightfields(struct builder *builder) {
    const uint32_t count = builder->geometry->heightfield_count;
    struct heightfield *heightfields = allocate(builder, count, sizeof *heightfields);
    if (!heightfields) return false;
    for (uint32_t i = 0; i < count; i++) {
        const jostle_heightfield *source = &builder->geometry->heightfields[i];
        void *memory = allocate(builder, 1, heightfield_bytes(source));
        if (!memory) return false;
        heightfield_build(&heightfields[i], memory, source,
                          builder->geometry->flags & JOSTLE_GEOMETRY_FLIP_DIAGONALS, &builder->params);
        if (i == 0) builder->level->heightfield_bounds = heightfields[i].bounds;
        bounds_include(&builder->level->heightfield_bounds, &heightfields[i].bounds);
        add_proxy(builder, heightfields[i].bounds, part_ref(PART_HEIGHTFIELD, i), heightfields[i].layer);
    }
    builder->level->heightfields = heightfields;
    builder->level->heightfield_count = count;
    return mark_two_sided(heightfields, count);
}

/* Converts a triangle, and winds it so that its normal has z >= 0. Returns false if it is degenerate. */
static bool read_triangle(const struct builder *builder, struct triangle_source source,
                          struct triangle *triangle) {
    const jostle_mesh *mesh = &builder->geometry->meshes[source.mesh];
    dvec3 corners[3];
    for (uint32_t i = 0; i < 3; i++) {
        const size_t vertex = mesh->indices[3 * source.triangle + i];
        triangle->corners[i] = vec_from_game(&builder->params, mesh->vertices + 3 * vertex);
        corners[i] = dvec_from(triangle->corners[i]);
    }
    const dvec3 a = dvec_sub(corners[1], corners[0]), b = dvec_sub(corners[2], corners[0]),
                c = dvec_sub(b, a);
    const double length = sqrt(dmax(dmax(dvec_dot(a, a), dvec_dot(b, b)), dvec_dot(c, c)));
    const double min_width = dmax(MIN_WIDTH_RATIO * length, MIN_WIDTH_M * (double)builder->params.metre);
    const dvec3 area = dvec_cross(a, b);
    if (dvec_length(area) <= min_width * length) return false;
    triangle->normal = dvec_rounded(dvec_unit(area));
    if (triangle->normal.z < 0.0f)
        *triangle = (struct triangle){{triangle->corners[0], triangle->corners[2], triangle->corners[1]},
                                      vec_scale(triangle->normal, -1.0f)};
    return true;
}

static bool is_gentle(const struct triangle *triangle) { return triangle->normal.z >= GENTLE_COSINE; }

/* Flatness as in heightfield.h. The bias keeps a horizontal triangle at 255 despite rounding. */
static uint8_t triangle_flatness(const struct triangle *triangle) {
    return (uint8_t)(1.00003f + 254.0f * triangle->normal.z);
}

static void list_triangles(struct builder *builder, const struct mesh *mesh, uint32_t index) {
    struct level *level = builder->level;
    for (uint32_t i = 0; i < builder->geometry->meshes[index].triangle_count; i++) {
        const struct triangle_source source = {index, i};
        struct triangle triangle;
        if (!read_triangle(builder, source, &triangle)) {
            level->skipped_count++;
            continue;
        }
        add_proxy(builder, triangle_bounds(&triangle, mesh->origin, &builder->params),
                  part_ref(PART_TRIANGLE, level->triangle_count), mesh->layer);
        builder->sources[level->triangle_count++] = source;
        level->first_gentle += !is_gentle(&triangle);
    }
}

static void split_origin(struct mesh *mesh, const struct step_params *params) {
    const double cell = (double)part_cell_length(params);
    double whole[3];
    for (uint32_t axis = 0; axis < 3; axis++) whole[axis] = (int32_t)(mesh->origin[axis] / cell) * cell;
    mesh->whole = dvec_rounded(dvec_at(whole));
    mesh->rest = vec_between(whole, mesh->origin);
}

static bool add_meshes(struct builder *builder) {
    const uint32_t count = builder->geometry->mesh_count;
    struct mesh *meshes = allocate(builder, count, sizeof *meshes);
    if (!meshes) return false;
    for (uint32_t i = 0; i < count; i++) {
        const jostle_mesh *source = &builder->geometry->meshes[i];
        meshes[i] = (struct mesh){.id = source->id, .layer = layer_or_default(source->layer)};
        position_from_game(&builder->params, source->position, meshes[i].origin);
        split_origin(&meshes[i], &builder->params);
        list_triangles(builder, &meshes[i], i);
    }
    builder->level->meshes = meshes;
    builder->level->mesh_count = count;
    return true;
}

static bool add_bvh(struct builder *builder) {
    struct bvh *bvh = bvh_build(builder->proxies, builder->proxy_count);
    if (!bvh) return false;
    builder->level->bvh = builder->owned->bvh = bvh;
    if (!within_budget(builder, bvh_bytes(bvh->node_count))) return false;
    builder->level->size_bytes += bvh_bytes(bvh->node_count);
    return true;
}

/* Stores the steep triangles and then the gentle ones, so that a search can skip the gentle ones as a range.
 * Each group is in BVH leaf order, so that triangles that are close in space are close in memory. */
static bool add_triangles(struct builder *builder) {
    struct mesh_triangle *triangles = allocate(builder, builder->level->triangle_count, sizeof *triangles);
    if (!triangles) return false;
    uint32_t next[2] = {0, builder->level->first_gentle};
    for (uint32_t i = 0; i < builder->proxy_count; i++) {
        uint32_t *ref = &builder->proxies[i].ref;
        if (*ref >> PART_KIND_SHIFT != PART_TRIANGLE) continue;
        const struct triangle_source source = builder->sources[*ref & PART_INDEX_MASK];
        struct mesh_triangle triangle = {.mesh = source.mesh};
        read_triangle(builder, source, &triangle.triangle);
        const uint32_t index = next[is_gentle(&triangle.triangle)]++;
        triangles[index] = triangle;
        *ref = part_ref(PART_TRIANGLE, index);
    }
    builder->level->triangles = triangles;
    return true;
}

static void outline_boundary_part(const struct builder *builder, uint32_t ref, struct part_outline *outline) {
    const struct level *level = builder->level;
    const struct mesh_triangle *triangle =
        &level->triangles[(ref & PART_INDEX_MASK) >> BOUNDARY_TRIANGLE_SHIFT];
    outline_boundary(outline, &triangle->triangle, ref & ALL_EDGES, level->meshes[triangle->mesh].origin,
                     &builder->params);
    outline->ref = ref;
}

/* Enumerates boundaries, then primitives, then triangles, so that refs ascend with `index`. */
static void outline_part(const void *context, uint32_t index, struct part_outline *outline) {
    const struct builder *builder = context;
    const struct level *level = builder->level;
    if (index < builder->boundaries.count) {
        outline_boundary_part(builder, builder->boundaries.refs[index], outline);
        return;
    }
    index -= builder->boundaries.count;
    if (index < level->primitive_count) {
        outline_primitive(outline, &level->primitives[index], &builder->params);
        outline->ref = part_ref(PART_PRIMITIVE, index);
        return;
    }
    const struct mesh_triangle *triangle = &level->triangles[index - level->primitive_count];
    outline_triangle(outline, &triangle->triangle, level->meshes[triangle->mesh].origin, &builder->params);
    outline->ref = part_ref(PART_TRIANGLE, index - level->primitive_count);
    if (is_gentle(&triangle->triangle)) outline->flatness = triangle_flatness(&triangle->triangle);
}

static void outline_gentle(const void *context, uint32_t index, struct part_outline *outline) {
    const struct builder *builder = context;
    const struct level *level = builder->level;
    const struct mesh_triangle *triangle = &level->triangles[level->first_gentle + index];
    outline_ground(outline, &triangle->triangle, level->meshes[triangle->mesh].origin, &builder->params);
    outline->ref = part_ref(PART_TRIANGLE, level->first_gentle + index);
}

static void outline_heightfield(const void *context, uint32_t index, struct part_outline *outline) {
    const struct builder *builder = context;
    outline_box(outline, &builder->level->heightfields[index].bounds);
    outline->ref = part_ref(PART_HEIGHTFIELD, index);
}

static bool add_grid(struct builder *builder, const struct part_source *source, struct part_grid *grid) {
    struct part_grid_plan plan;
    part_grid_plan(source, &plan);
    void *memory = allocate(builder, 1, plan.size_bytes);
    if (memory) part_grid_build(grid, memory, source, &plan);
    return memory != NULL;
}

static bool add_grids(struct builder *builder) {
    struct level *level = builder->level;
    if (!find_boundary_edges(level, &builder->boundaries)) return false;
    const struct part_source parts = {
        outline_part,
        builder,
        builder->boundaries.count + level->primitive_count + level->triangle_count,
        PART_CELL_MARGIN,
        {.per_part = 4, .extra = 12 * (level->primitive_count + level->triangle_count) + (1 << 17)}};
    const struct part_source ground = {outline_gentle,
                                       builder,
                                       level->triangle_count - level->first_gentle,
                                       0,
                                       {.per_part = 6, .extra = 1 << 16}};
    const struct part_source heightfields = {
        outline_heightfield, builder, level->heightfield_count, PART_CELL_MARGIN, {.per_part = 16}};
    const bool added = add_grid(builder, &parts, &level->parts) &&
                       add_grid(builder, &ground, &level->ground) &&
                       add_grid(builder, &heightfields, &level->heightfield_parts);
    free(builder->boundaries.refs);
    return added;
}

static bool add_all(struct builder *builder) {
    const jostle_geometry *geometry = builder->geometry;
    size_t triangle_count = 0;
    for (uint32_t i = 0; i < geometry->mesh_count; i++) triangle_count += geometry->meshes[i].triangle_count;

    builder->proxies =
        allocate(builder, triangle_count + geometry->obstacle_count + geometry->heightfield_count,
                 sizeof *builder->proxies);
    builder->sources = calloc(triangle_count + 1, sizeof *builder->sources);
    const bool added = builder->proxies && builder->sources && add_primitives(builder) &&
                       add_planes(builder) && add_heightfields(builder) && add_meshes(builder) &&
                       add_bvh(builder) && add_triangles(builder) && add_grids(builder);
    free(builder->sources);
    return added;
}

static uint64_t hash_heightfield(uint64_t hash, const struct heightfield *field) {
    hash = hash_bytes(hash_bytes(hash, field->origin, sizeof field->origin), field->spacing,
                      sizeof field->spacing);
    hash = hash_word(hash_word(hash, (uint64_t)field->columns << 32 | field->layer), field->flips_diagonals);
    hash = hash_bytes(hash, field->heights, (size_t)field->columns * field->rows * sizeof *field->heights);
    for (uint32_t i = 0; field->has_holes && i < (field->columns - 1) * (field->rows - 1); i++)
        if (field->flatness[i] == 0) hash = hash_word(hash, i);
    return hash;
}

static uint64_t hash_parts(const struct level *level) {
    uint64_t hash = 1;
    for (uint32_t i = 0; i < level->primitive_count; i++)
        hash = hash_word(hash, primitive_hash(&level->primitives[i]));
    for (uint32_t i = 0; i < level->plane_count; i++)
        hash = hash_word(hash_bytes(hash, &level->planes[i], offsetof(struct plane, id)),
                         level->planes[i].layer);
    for (uint32_t i = 0; i < level->heightfield_count; i++)
        hash = hash_heightfield(hash, &level->heightfields[i]);
    hash = hash_bytes(hash, level->meshes, level->mesh_count * sizeof *level->meshes);
    return mix64(hash_bytes(hash, level->triangles, level->triangle_count * sizeof *level->triangles));
}

static struct level *build(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis,
                           const struct level_budget *budget, struct error *error) {
    const struct world_settings settings = {
        .substeps = 1, .solver = JOSTLE_SOLVER_PBD, .units_per_metre = units_per_metre, .up_axis = up_axis};
    if (!check_world_settings(&settings, error) ||
        !check_level_geometry(geometry, units_per_metre, up_axis, error))
        return NULL;

    struct owned_level *owned = calloc(1, sizeof *owned);
    if (owned) {
        /* Nothing in a level moves, so dt is arbitrary. */
        struct builder builder = {.geometry = geometry,
                                  .budget = budget,
                                  .error = error,
                                  .params = params_for_frame(&settings, 1.0f),
                                  .owned = owned,
                                  .level = &owned->level};
        owned->level.size_bytes = sizeof *owned;
        if (add_all(&builder)) {
            static _Atomic uint64_t built_count;
            owned->level.serial = atomic_fetch_add(&built_count, 1) + 1;
            owned->level.hash = hash_parts(&owned->level);
            return &owned->level;
        }
        level_free(&owned->level);
        if (builder.is_over_budget) return NULL;
    }
    error_set(error, "there is not enough memory for the level");
    return NULL;
}

struct level *level_build_within(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis,
                                 const struct level_budget *budget, struct error *error) {
    const float_mode before = float_mode_enter();
    struct level *level = build(geometry, units_per_metre, up_axis, budget, error);
    float_mode_leave(&before);
    return level;
}

struct level *level_build(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis,
                          struct error *error) {
    return level_build_within(geometry, units_per_metre, up_axis, NULL, error);
}

void level_free(struct level *level) {
    struct owned_level *owned = (struct owned_level *)level;
    if (!owned) return;
    while (owned->blocks) {
        struct block *block = owned->blocks;
        owned->blocks = block->next;
        free(block);
    }
    free(owned->bvh);
    free(owned);
}

/* Each triangle or primitive needs a proxy, its share of a BVH with full nodes, and at least four grid
 * entries, because the cell margin is over half a cell. Each sample needs a height and a flatness byte. */
enum {
    BYTES_PER_PART = sizeof(struct part_proxy) + sizeof(struct bvh_node) / (BVH_WIDTH - 1) / BVH_LEAF_PARTS +
                     4 * sizeof(struct part_entry),
    BYTES_PER_SAMPLE = sizeof(float) + 1,
};

uint64_t level_build_estimate(const jostle_geometry *geometry) {
    uint64_t bytes = sizeof(struct level) +
                     (uint64_t)geometry->obstacle_count * (sizeof(struct primitive) + BYTES_PER_PART) +
                     (uint64_t)geometry->plane_count * sizeof(struct plane);
    for (uint32_t i = 0; i < geometry->heightfield_count; i++)
        bytes += sizeof(struct heightfield) + (uint64_t)geometry->heightfields[i].columns *
                                                  geometry->heightfields[i].rows * BYTES_PER_SAMPLE;
    for (uint32_t i = 0; i < geometry->mesh_count; i++)
        bytes += sizeof(struct mesh) + (uint64_t)geometry->meshes[i].triangle_count *
                                           (sizeof(struct mesh_triangle) + BYTES_PER_PART);
    return bytes;
}
