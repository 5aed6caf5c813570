#include "daemon/engine/physics/level.h"

#include <stdlib.h>

#include "daemon/engine/physics/bvh.h"
#include "daemon/engine/physics/caves.h"
#include "daemon/engine/physics/dvec.h"
#include "daemon/engine/physics/field.h"
#include "daemon/engine/physics/float_mode.h"
#include "daemon/engine/physics/geometry/outlines.h"
#include "daemon/engine/physics/geometry/rims.h"
#include "daemon/engine/physics/level_check.h"
#include "daemon/engine/physics/solids.h"

/* A triangle is degenerate if it is no wider than this share of its length, which is what rounding makes of
 * three points on a line, or than this length. */
#define THINNEST_SHARE 2.5e-7
#define THINNEST_M 1e-7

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
    struct rules rules;
    struct owned_level *owned;
    struct level *level;
    struct found_piece *pieces;
    uint32_t piece_count;
    struct rims rims;
    struct triangle_source *sources; /* of the triangles that are kept */
};

static bool may_keep(struct builder *builder, size_t more_bytes) {
    const struct level_budget *budget = builder->budget;
    builder->is_over_budget =
        budget && !budget->allows(budget->context, builder->level->size_bytes + more_bytes, builder->error);
    return !builder->is_over_budget;
}

static void *allocate(struct builder *builder, size_t count, size_t element_bytes) {
    const size_t size_bytes = sizeof(struct block) + count * element_bytes;
    struct block *block = may_keep(builder, size_bytes) ? malloc(size_bytes) : NULL;
    if (!block) return NULL;
    block->next = builder->owned->blocks;
    builder->owned->blocks = block;
    builder->level->size_bytes += size_bytes;
    return block->bytes;
}

static void add_piece(struct builder *builder, struct bounds bounds, uint32_t piece, uint32_t layer) {
    builder->pieces[builder->piece_count++] = (struct found_piece){bounds, piece, layer};
}

static bool add_solids(struct builder *builder) {
    const uint32_t count = builder->geometry->obstacle_count;
    struct solid *solids = allocate(builder, count, sizeof *solids);
    if (!solids) return false;
    for (uint32_t i = 0; i < count; i++) {
        solid_from_obstacle(&solids[i], &builder->geometry->obstacles[i], &builder->rules);
        struct bounds bounds;
        solid_bounds(&bounds, &solids[i], &builder->rules);
        add_piece(builder, bounds, piece_of(PIECE_SOLID, i), solids[i].layer);
    }
    builder->level->solids = solids;
    builder->level->solid_count = count;
    return true;
}

static bool add_planes(struct builder *builder) {
    const uint32_t count = builder->geometry->plane_count;
    struct plane *planes = allocate(builder, count, sizeof *planes);
    if (!planes) return false;
    for (uint32_t i = 0; i < count; i++) {
        const jostle_plane *source = &builder->geometry->planes[i];
        const dvec3 normal = dvec_from(vec_from_game(&builder->rules, source->normal));
        planes[i] = (struct plane){.normal = dvec_rounded(dvec_unit(normal)),
                                   .id = source->id,
                                   .layer = layer_or_first(source->layer)};
        place_from_game(&builder->rules, source->position, planes[i].point);
    }
    builder->level->planes = planes;
    builder->level->plane_count = count;
    return true;
}

static bool add_fields(struct builder *builder) {
    const uint32_t count = builder->geometry->heightfield_count;
    struct field *fields = allocate(builder, count, sizeof *fields);
    if (!fields) return false;
    for (uint32_t i = 0; i < count; i++) {
        const jostle_heightfield *source = &builder->geometry->heightfields[i];
        void *memory = allocate(builder, 1, field_bytes(source));
        if (!memory) return false;
        field_build(&fields[i], memory, source, builder->geometry->flags & JOSTLE_GEOMETRY_FLIP_DIAGONALS,
                    &builder->rules);
        if (i == 0) builder->level->field_bounds = fields[i].bounds;
        bounds_include(&builder->level->field_bounds, &fields[i].bounds);
        add_piece(builder, fields[i].bounds, piece_of(PIECE_FIELD, i), fields[i].layer);
    }
    builder->level->fields = fields;
    builder->level->field_count = count;
    return find_caves(fields, count);
}

/* False if it is degenerate. */
static bool read_triangle(const struct builder *builder, struct triangle_source source,
                          struct triangle *triangle) {
    const jostle_mesh *mesh = &builder->geometry->meshes[source.mesh];
    dvec3 corners[3];
    for (uint32_t i = 0; i < 3; i++) {
        const size_t vertex = mesh->indices[3 * source.triangle + i];
        triangle->corners[i] = vec_from_game(&builder->rules, mesh->vertices + 3 * vertex);
        corners[i] = dvec_from(triangle->corners[i]);
    }
    const dvec3 a = dvec_sub(corners[1], corners[0]), b = dvec_sub(corners[2], corners[0]),
                c = dvec_sub(b, a);
    const double length = sqrt(dmost(dmost(dvec_dot(a, a), dvec_dot(b, b)), dvec_dot(c, c)));
    const double thinnest = dmost(THINNEST_SHARE * length, THINNEST_M * (double)builder->rules.metre);
    const dvec3 area = dvec_cross(a, b);
    if (dvec_length(area) <= thinnest * length) return false;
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
        add_piece(builder, triangle_bounds(&triangle, mesh->origin, &builder->rules),
                  piece_of(PIECE_TRIANGLE, level->triangle_count), mesh->layer);
        builder->sources[level->triangle_count++] = source;
        level->first_gentle += !is_gentle(&triangle);
    }
}

static void split_origin(struct mesh *mesh, const struct rules *rules) {
    const double cell = (double)part_cell_length(rules);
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
        place_from_game(&builder->rules, source->position, meshes[i].origin);
        split_origin(&meshes[i], &builder->rules);
        list_triangles(builder, &meshes[i], i);
    }
    builder->level->meshes = meshes;
    builder->level->mesh_count = count;
    return true;
}

static bool add_bvh(struct builder *builder) {
    struct bvh *bvh = bvh_build(builder->pieces, builder->piece_count);
    if (!bvh) return false;
    builder->level->bvh = builder->owned->bvh = bvh;
    if (!may_keep(builder, bvh_bytes(bvh->node_count))) return false;
    builder->level->size_bytes += bvh_bytes(bvh->node_count);
    return true;
}

/* The gentle ones come last, so that a search lists them together or leaves them out. Each kind is in the
 * order of the leaves, so that triangles near each other are near in memory. */
static bool add_triangles(struct builder *builder) {
    struct mesh_triangle *triangles = allocate(builder, builder->level->triangle_count, sizeof *triangles);
    if (!triangles) return false;
    uint32_t next[2] = {0, builder->level->first_gentle};
    for (uint32_t i = 0; i < builder->piece_count; i++) {
        uint32_t *piece = &builder->pieces[i].piece;
        if (*piece >> PIECE_KIND_SHIFT != PIECE_TRIANGLE) continue;
        const struct triangle_source source = builder->sources[*piece & PIECE_INDEX];
        struct mesh_triangle triangle = {.mesh = source.mesh};
        read_triangle(builder, source, &triangle.triangle);
        const uint32_t index = next[is_gentle(&triangle.triangle)]++;
        triangles[index] = triangle;
        *piece = piece_of(PIECE_TRIANGLE, index);
    }
    builder->level->triangles = triangles;
    return true;
}

static void outline_rim_piece(const struct builder *builder, uint32_t piece, struct part_outline *outline) {
    const struct level *level = builder->level;
    const struct mesh_triangle *triangle = &level->triangles[(piece & PIECE_INDEX) >> RIM_TRIANGLE_SHIFT];
    outline_rim(outline, &triangle->triangle, piece & ALL_EDGES, level->meshes[triangle->mesh].origin,
                &builder->rules);
    outline->piece = piece;
}

/* Rims come first, then solids and then triangles, so that pieces rise along the parts. */
static void outline_part(const void *context, uint32_t index, struct part_outline *outline) {
    const struct builder *builder = context;
    const struct level *level = builder->level;
    if (index < builder->rims.count) {
        outline_rim_piece(builder, builder->rims.pieces[index], outline);
        return;
    }
    index -= builder->rims.count;
    if (index < level->solid_count) {
        outline_solid(outline, &level->solids[index], &builder->rules);
        outline->piece = piece_of(PIECE_SOLID, index);
        return;
    }
    const struct mesh_triangle *triangle = &level->triangles[index - level->solid_count];
    outline_triangle(outline, &triangle->triangle, level->meshes[triangle->mesh].origin, &builder->rules);
    outline->piece = piece_of(PIECE_TRIANGLE, index - level->solid_count);
    if (is_gentle(&triangle->triangle)) outline->flatness = triangle_flatness(&triangle->triangle);
}

static void outline_gentle(const void *context, uint32_t index, struct part_outline *outline) {
    const struct builder *builder = context;
    const struct level *level = builder->level;
    const struct mesh_triangle *triangle = &level->triangles[level->first_gentle + index];
    outline_ground(outline, &triangle->triangle, level->meshes[triangle->mesh].origin, &builder->rules);
    outline->piece = piece_of(PIECE_TRIANGLE, level->first_gentle + index);
}

static void outline_field(const void *context, uint32_t index, struct part_outline *outline) {
    const struct builder *builder = context;
    outline_box(outline, &builder->level->fields[index].bounds);
    outline->piece = piece_of(PIECE_FIELD, index);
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
    if (!find_rims(level, &builder->rims)) return false;
    const struct part_source parts = {
        outline_part,
        builder,
        builder->rims.count + level->solid_count + level->triangle_count,
        PART_APRON,
        {.per_part = 4, .spare = 12 * (level->solid_count + level->triangle_count) + (1 << 17)}};
    const struct part_source ground = {outline_gentle,
                                       builder,
                                       level->triangle_count - level->first_gentle,
                                       0,
                                       {.per_part = 6, .spare = 1 << 16}};
    const struct part_source fields = {
        outline_field, builder, level->field_count, PART_APRON, {.per_part = 16}};
    const bool added = add_grid(builder, &parts, &level->parts) &&
                       add_grid(builder, &ground, &level->ground) &&
                       add_grid(builder, &fields, &level->field_parts);
    free(builder->rims.pieces);
    return added;
}

static bool add_all(struct builder *builder) {
    const jostle_geometry *geometry = builder->geometry;
    size_t triangle_count = 0;
    for (uint32_t i = 0; i < geometry->mesh_count; i++) triangle_count += geometry->meshes[i].triangle_count;

    builder->pieces =
        allocate(builder, triangle_count + geometry->obstacle_count + geometry->heightfield_count,
                 sizeof *builder->pieces);
    builder->sources = calloc(triangle_count + 1, sizeof *builder->sources);
    const bool added = builder->pieces && builder->sources && add_solids(builder) && add_planes(builder) &&
                       add_fields(builder) && add_meshes(builder) && add_bvh(builder) &&
                       add_triangles(builder) && add_grids(builder);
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
                                  .rules = rules_for_frame(&settings, 1.0f),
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
