/* Builds a level: converts each kind of geometry to parts, finds the meshes' boundary edges, and indexes the
 * parts in a BVH and in grids. It also makes patched versions. level.h defines the terms. */
#include "daemon/engine/physics/geometry/level.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/physics/geometry/bvh.h"
#include "daemon/engine/physics/math/float_mode.h"
#include "daemon/engine/physics/math/state_hash.h"
#include "shm/validate/ranges.h"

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
        void *memory = allocate(builder, 1, heightfield_bytes(source->columns, source->rows));
        if (!memory) return false;
        heightfield_build(&heightfields[i], memory, source,
                          builder->geometry->flags & JOSTLE_GEOMETRY_FLIP_DIAGONALS, &builder->params);
    }
    builder->level->heightfields = heightfields;
    builder->level->heightfield_count = count;
    return true;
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

    const bool added = add_grid(builder, &parts, &level->parts) && add_grid(builder, &ground, &level->ground);
    free(builder->boundaries.refs);
    return added;
}

static bool add_all(struct builder *builder) {
    const jostle_geometry *geometry = builder->geometry;
    size_t triangle_count = 0;
    for (uint32_t i = 0; i < geometry->mesh_count; i++) triangle_count += geometry->meshes[i].triangle_count;

    builder->proxies = allocate(builder, triangle_count + geometry->obstacle_count, sizeof *builder->proxies);
    builder->sources = calloc(triangle_count + 1, sizeof *builder->sources);
    const bool added = builder->proxies && builder->sources && add_primitives(builder) &&
                       add_planes(builder) && add_heightfields(builder) && add_meshes(builder) &&
                       add_bvh(builder) && add_triangles(builder) && add_grids(builder);
    free(builder->sources);
    return added;
}

/* ---- Hashes ---- */

static uint64_t hash_field_shape(uint64_t hash, const jostle_heightfield *field) {
    const uint32_t words[] = {field->columns, field->rows, field->id, field->layer};
    hash = hash_bytes(hash, field->position, sizeof field->position);
    hash = hash_bytes(hash_bytes(hash, field->spacing, sizeof field->spacing), words, sizeof words);
    for (uint32_t i = 0; field->holes && i < (field->columns - 1) * (field->rows - 1); i++)
        if (field->holes[i]) hash = hash_bytes(hash, &i, sizeof i);
    return hash;
}

static uint64_t hash_mesh(uint64_t hash, const jostle_mesh *mesh) {
    const uint32_t words[] = {mesh->vertex_count, mesh->triangle_count, mesh->id, mesh->layer};
    hash = hash_bytes(hash_bytes(hash, mesh->position, sizeof mesh->position), words, sizeof words);
    hash = hash_bytes(hash, mesh->vertices, mesh->vertex_count * sizeof(float[3]));
    return hash_bytes(hash, mesh->indices, mesh->triangle_count * sizeof(uint32_t[3]));
}

static uint64_t hash_shape(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis) {
    const uint32_t words[] = {geometry->obstacle_count,
                              geometry->plane_count,
                              geometry->heightfield_count,
                              geometry->mesh_count,
                              geometry->flags,
                              float_bits(units_per_metre),
                              up_axis};
    uint64_t hash = hash_bytes(0, words, sizeof words);
    hash = hash_bytes(hash, geometry->obstacles, geometry->obstacle_count * sizeof *geometry->obstacles);
    hash = hash_bytes(hash, geometry->planes, geometry->plane_count * sizeof *geometry->planes);
    for (uint32_t i = 0; i < geometry->heightfield_count; i++)
        hash = hash_field_shape(hash, &geometry->heightfields[i]);
    for (uint32_t i = 0; i < geometry->mesh_count; i++) hash = hash_mesh(hash, &geometry->meshes[i]);
    return hash;
}

static uint64_t hash_samples(const jostle_geometry *geometry) {
    uint64_t sum = 0;
    for (uint32_t i = 0; i < geometry->heightfield_count; i++) {
        const jostle_heightfield *field = &geometry->heightfields[i];
        const float *height = field->heights;
        for (uint32_t row = 0; row < field->rows; row++)
            for (uint32_t column = 0; column < field->columns; column++)
                sum += sample_hash(i, column, row, *height++);
    }
    return sum;
}

static uint64_t next_serial(void) {
    static _Atomic uint64_t level_count;
    return atomic_fetch_add(&level_count, 1) + 1;
}

/* ---- Base levels ---- */

static void identify(struct level *level, const jostle_geometry *geometry, uint32_t up_axis) {
    level->base = level;
    level->serial = next_serial();
    level->shape_hash = hash_shape(geometry, level->params.metre, up_axis);
    level->hash = level->shape_hash + hash_samples(geometry);
    level->bounds = level->parts.bounds;
    for (uint32_t i = 0; i < level->heightfield_count; i++) {
        if (i == 0 && !level_has_parts(level)) level->bounds = level->heightfields[0].bounds;
        bounds_include(&level->bounds, &level->heightfields[i].bounds);
    }
    level->bounds = bounds_at_any_height(level->bounds);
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
            owned->level.params = builder.params;
            identify(&owned->level, geometry, up_axis);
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

static size_t free_base(struct owned_level *owned) {
    const size_t size_bytes = owned->level.size_bytes;
    while (owned->blocks) {
        struct block *block = owned->blocks;
        owned->blocks = block->next;
        free(block);
    }
    free(owned->bvh);
    free(owned);
    return size_bytes;
}

/* Each triangle or primitive needs a proxy, its share of a BVH with full nodes, and at least four grid
 * entries, because the cell margin is over half a cell. */
enum {
    BYTES_PER_PART = sizeof(struct part_proxy) + sizeof(struct bvh_node) / (BVH_WIDTH - 1) / BVH_LEAF_PARTS +
                     4 * sizeof(struct part_entry),
};

uint64_t level_build_estimate(const jostle_geometry *geometry) {
    uint64_t bytes = sizeof(struct level) +
                     (uint64_t)geometry->obstacle_count * (sizeof(struct primitive) + BYTES_PER_PART) +
                     (uint64_t)geometry->plane_count * sizeof(struct plane);
    for (uint32_t i = 0; i < geometry->heightfield_count; i++)
        bytes += sizeof(struct heightfield) + (uint64_t)geometry->heightfields[i].columns *
                                                  geometry->heightfields[i].rows * (sizeof(float) + 1);
    for (uint32_t i = 0; i < geometry->mesh_count; i++)
        bytes += sizeof(struct mesh) + (uint64_t)geometry->meshes[i].triangle_count *
                                           (sizeof(struct mesh_triangle) + BYTES_PER_PART);
    return bytes;
}

/* ---- Versions ---- */

struct version {
    struct level level; /* must be first, since level_free casts back from it */
    size_t own_bytes;   /* all that it has but its trees */
    struct field_link *roots[];
};

/* The areas that one call patches, which become the newest entries of the version's history. */
struct patched_areas {
    uint32_t count; /* over MAX_HISTORY if they did not fit */
    struct patch_record each[MAX_HISTORY];
};

/* The tiles of one patch touch each other, and are joined again here. */
static void add_area(struct patched_areas *areas, uint32_t heightfield, struct field_range cells) {
    for (uint32_t i = 0; i < areas->count && areas->count <= MAX_HISTORY; i++) {
        struct field_range *other = &areas->each[i].cells;
        if (areas->each[i].heightfield != heightfield || cells.first[0] > other->last[0] ||
            cells.first[1] > other->last[1] || other->first[0] > cells.last[0] ||
            other->first[1] > cells.last[1])
            continue;
        for (uint32_t axis = 0; axis < 2; axis++) {
            other->first[axis] = min_u32(other->first[axis], cells.first[axis]);
            other->last[axis] = max_u32(other->last[axis], cells.last[axis]);
        }
        return;
    }
    if (areas->count < MAX_HISTORY) areas->each[areas->count] = (struct patch_record){0, heightfield, cells};
    areas->count += areas->count <= MAX_HISTORY;
}

static bool set_history(struct version *version, const struct level *parent, struct patched_areas *areas) {
    if (areas->count > MAX_HISTORY) return true;
    const uint32_t count = min_u32(areas->count + parent->history_count, MAX_HISTORY);
    if (count == 0) return true;
    struct patch_record *history = malloc(count * sizeof *history);
    if (!history) return false;
    if (areas->count > 0) areas->each[areas->count - 1].hash_before = parent->hash;
    for (uint32_t i = 0; i < count; i++)
        history[i] = i < areas->count ? areas->each[i] : parent->history[i - areas->count];
    version->level.history = history;
    version->level.history_count = count;
    version->own_bytes += count * sizeof *history;
    return true;
}

static bool apply_edits(struct version *version, const struct level *parent, const struct edit_tile *edits,
                        size_t count) {
    struct level *level = &version->level;
    struct patched_areas areas;
    areas.count = 0;
    for (const struct edit_tile *edit = edits; edit < edits + count; edit++) {
        const struct heightfield *base = &level->heightfields[edit->heightfield];
        struct heightfield field = *base;
        struct field_change change;
        field.root = version->roots[edit->heightfield];
        const bool is_applied = heightfield_edit(&field, base, edit, &change);
        version->roots[edit->heightfield] = field.root;
        if (!is_applied) return false;
        level->hash += change.hash_change;
        level->size_bytes += change.size_bytes;
        if (change.sample_count > 0) add_area(&areas, edit->heightfield, change.cells);
    }
    return set_history(version, parent, &areas);
}

static bool check_edits(const struct level *level, const struct edit_tile *edits, size_t count,
                        struct error *error) {
    for (const struct edit_tile *edit = edits; edit < edits + count; edit++) {
        const struct heightfield *field =
            edit->heightfield < level->heightfield_count ? &level->heightfields[edit->heightfield] : NULL;
        const struct field_size size = {field ? field->columns : 0, field ? field->rows : 0};
        if (!check_edit_tile(edit, size, level->params.metre, error)) return false;
    }
    return true;
}

static struct level *patch(const struct level *parent, const struct edit_tile *edits, size_t count) {
    const size_t own_bytes = sizeof(struct version) + parent->heightfield_count * sizeof(struct field_link *);
    struct version *version = malloc(own_bytes);
    if (!version) return NULL;
    struct level *level = &version->level;
    *version = (struct version){*parent, own_bytes};
    for (uint32_t i = 0; i < parent->heightfield_count; i++)
        version->roots[i] = field_link_retain(level_root(parent, i));
    level->roots = version->roots;
    level->serial = next_serial();
    level->size_bytes = level->history_count = 0;
    level->history = NULL;
    if (!apply_edits(version, parent, edits, count)) {
        (void)level_free(level);
        return NULL;
    }
    level->size_bytes += version->own_bytes;
    return level;
}

struct level *level_patch(const struct level *parent, const struct edit_tile *edits, size_t count,
                          struct error *error) {
    const float_mode before = float_mode_enter();
    const bool is_valid = check_edits(parent, edits, count, error);
    struct level *level = is_valid ? patch(parent, edits, count) : NULL;
    float_mode_leave(&before);
    if (is_valid && !level)
        error_set_status(error, JOSTLE_E_SYSTEM, "there is not enough memory for the patch");
    return level;
}

static size_t free_version(struct version *version) {
    size_t size_bytes = version->own_bytes;
    for (uint32_t i = 0; i < version->level.heightfield_count; i++)
        size_bytes += field_link_release(version->roots[i]);
    free((void *)version->level.history);
    free(version);
    return size_bytes;
}

size_t level_free(struct level *level) {
    if (!level) return 0;
    return level->roots ? free_version((struct version *)level) : free_base((struct owned_level *)level);
}
