/* Builds a level: converts each kind of geometry to parts, then indexes the parts in a BVH and in grids. */
#include "daemon/engine/physics/geometry/level.h"

#include <stdlib.h>

#include "daemon/engine/physics/geometry/bvh.h"
#include "daemon/engine/physics/geometry/heightfield.h"
#include "daemon/engine/physics/geometry/parts.h"
#include "daemon/engine/physics/math/float_mode.h"
#include "daemon/engine/physics/math/vec.h"

/* A triangle is degenerate if it is no wider than this share of its length, which is what rounding makes of
 * three points on a line, or than this length. */
#define MIN_WIDTH_RATIO 2.5e-7
#define MIN_WIDTH_M 1e-7

/* A level's arrays are blocks in a chain, so that any failure has one way out. */
struct block {
    struct block *next;
    max_align_t bytes[];
};

struct owned_level {
    struct level level; /* first */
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
    struct triangle_source *sources; /* of the triangles that are kept */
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
                                   .layer = layer_or_first(source->layer)};
        place_from_game(&builder->params, source->position, planes[i].point);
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

/* False if it is degenerate. */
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

/* As for a heightfield's cell. Rounding in the normal does not make a level triangle slope. */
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
        meshes[i] = (struct mesh){.id = source->id, .layer = layer_or_first(source->layer)};
        place_from_game(&builder->params, source->position, meshes[i].origin);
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

/* The gentle ones come last, so that a search lists them together or leaves them out. Each kind is in the
 * order of the leaves, so that triangles near each other are near in memory. */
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

/* Boundaries come first, then primitives and then triangles, so that parts rise along the parts. */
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
        {.per_part = 4, .spare = 12 * (level->primitive_count + level->triangle_count) + (1 << 17)}};
    const struct part_source ground = {outline_gentle,
                                       builder,
                                       level->triangle_count - level->first_gentle,
                                       0,
                                       {.per_part = 6, .spare = 1 << 16}};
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

static struct level *build(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis,
                           const struct level_budget *budget, struct error *error) {
    const struct world_settings settings = {
        .substeps = 1, .solver = JOSTLE_SOLVER_PBD, .units_per_metre = units_per_metre, .up_axis = up_axis};
    if (!check_world_settings(&settings, error) ||
        !check_level_geometry(geometry, units_per_metre, up_axis, error))
        return NULL;

    struct owned_level *owned = calloc(1, sizeof *owned);
    if (owned) {
        /* Nothing in a level moves, so any dt will do. */
        struct builder builder = {.geometry = geometry,
                                  .budget = budget,
                                  .error = error,
                                  .params = params_for_frame(&settings, 1.0f),
                                  .owned = owned,
                                  .level = &owned->level};
        owned->level.size_bytes = sizeof *owned;
        if (add_all(&builder)) return &owned->level;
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
