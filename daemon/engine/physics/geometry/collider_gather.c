/* Finds the parts near a character, and copies their triangles for the lanes. */
#include "daemon/engine/physics/dvec.h"
#include "daemon/engine/physics/geometry/collider.h"
#include "daemon/engine/physics/geometry/heightfield_surface.h"
#include "daemon/engine/physics/geometry/solid_contact.h"

enum {
    MAX_GRID_RADIUS =
        8 << PART_CELL_SHIFT, /* a wider search would read too many cells, so it uses the trees */
    MAX_FIELD_CELLS = 16384,  /* of one heightfield, in one search */
    GATHER_WORK = 4,
};

/* The cylinder that the shape can occupy, from the view's origin. */
struct volume {
    float x, y, radius;
    float bottom, top;
};

struct gatherer {
    struct collider *collider;
    const struct geometry_view *view;
    struct volume volume;
    uint32_t triangle_count;
    bool overflows;
};

static bool has_capacity(struct gatherer *gatherer, uint32_t count) {
    gatherer->overflows |=
        gatherer->collider->first_triangle + gatherer->triangle_count + count > MAX_NEARBY_PARTS;
    return !gatherer->overflows;
}

static void add_part(struct gatherer *gatherer, uint32_t piece, uint32_t id, const struct solid *solid) {
    struct collider *collider = gatherer->collider;
    if (has_capacity(gatherer, 1))
        collider->parts[collider->first_triangle++] = (struct nearby_part){piece, id, solid, 0.0f};
}

/* Corners are in doubles until here, so that one which triangles share is the same point in each. */
INLINE void add_triangle(struct gatherer *gatherer, const dvec3 corners[3], vec3 normal, uint32_t id) {
    if (!has_capacity(gatherer, 1)) return;
    struct nearby_triangles *triangles = &gatherer->collider->triangles;
    const uint32_t place = gatherer->triangle_count++;
    for (uint32_t i = 0; i < 3; i++) {
        triangles->corners[i][0][place] = (float)corners[i].x;
        triangles->corners[i][1][place] = (float)corners[i].y;
        triangles->corners[i][2][place] = (float)corners[i].z;
    }
    triangles->normal[0][place] = normal.x;
    triangles->normal[1][place] = normal.y;
    triangles->normal[2][place] = normal.z;
    triangles->offset[place] = (float)-dvec_dot(corners[0], dvec_from(normal));
    triangles->id[place] = id;
}

/* Takes the first piece, which is a mesh's triangle, and those of the same mesh that follow it. Returns how
 * many those are. */
INLINE uint32_t add_mesh_triangles(struct gatherer *gatherer, const struct level *level,
                                   const uint32_t *pieces, uint32_t count) {
    const uint32_t mesh = level->mesh_count > 1 ? level->triangles[pieces[0] & PIECE_INDEX].mesh : 0;
    uint32_t run = level->mesh_count == 1 && level->parts.tier_count == 1 ? count : 1;
    while (run < count && pieces[run] >> PIECE_KIND_SHIFT == PIECE_TRIANGLE &&
           (level->mesh_count == 1 || level->triangles[pieces[run] & PIECE_INDEX].mesh == mesh))
        run++;
    if (!(level->meshes[mesh].layer & gatherer->view->mask) || !has_capacity(gatherer, run)) return run;
    gatherer->view->kernels->load_triangles(gatherer->collider, gatherer->triangle_count, pieces, run,
                                            &level->meshes[mesh]);
    gatherer->triangle_count += run;
    return run;
}

/* A search may find more parts than it was asked for. The speeds of those must have no effect. */
static bool can_come_near(const struct gatherer *gatherer, const struct solid *solid) {
    const struct volume *volume = &gatherer->volume;
    struct posed_solid posed;
    pose_solid(&posed, solid, gatherer->view->origin, 0.0f);
    return solid_level_distance(&posed, (vec3){volume->x, volume->y, 0.0f}) <=
           volume->radius + solid_top_speed(solid) * gatherer->view->rules->dt;
}

static void add_solid(struct gatherer *gatherer, uint32_t piece, const struct solid *solid) {
    if (!(solid->layer & gatherer->view->mask) || (solid->moving && !can_come_near(gatherer, solid))) return;
    add_part(gatherer, piece, solid->id, solid);
    gatherer->collider->top_speed = most(gatherer->collider->top_speed, solid_top_speed(solid));
}

/* ---- Heightfields ---- */

/* Both ends included. */
struct field_window {
    uint32_t first[2], last[2];
    bool reaches_border;
};

static struct field_window window_of(const struct gatherer *gatherer, const struct field *field) {
    const struct volume *volume = &gatherer->volume;
    struct field_window window = {.reaches_border = false};
    for (uint32_t axis = 0; axis < 2; axis++) {
        const double centre =
                         field_coordinate(field, axis, gatherer->view->origin, axis ? volume->y : volume->x),
                     side = (double)(volume->radius * field->per_spacing[axis]);
        window.first[axis] = field_cell(field, axis, centre - side);
        window.last[axis] = field_cell(field, axis, centre + side);
        window.reaches_border |= centre < side || centre + side > field_cells(field, axis);
    }
    return window;
}

static void add_field_triangle(struct gatherer *gatherer, const struct field *field, uint32_t column,
                               uint32_t row, bool is_north, bool steep_only) {
    const vec3 normal = field_triangle_normal(field, column, row, is_north);
    if (steep_only && normal.z >= gatherer->collider->shape.slope_cosine) return;
    const dvec3 shift = dvec_sub(dvec_at(field->origin), dvec_at(gatherer->view->origin));
    const uint8_t(*offsets)[2] = field_triangle_corners(field, is_north);
    dvec3 corners[3];
    for (uint32_t i = 0; i < 3; i++) {
        const uint32_t x = column + offsets[i][0], y = row + offsets[i][1];
        corners[i] = dvec_add(shift, (dvec3){x * (double)field->spacing[0], y * (double)field->spacing[1],
                                             field->heights[(size_t)y * field->columns + x]});
    }
    if (dmost(dmost(corners[0].z, corners[1].z), corners[2].z) >= (double)gatherer->volume.bottom &&
        dleast(dleast(corners[0].z, corners[1].z), corners[2].z) <= (double)gatherer->volume.top)
        add_triangle(gatherer, corners, normal, field->id);
}

static void add_field_cells(struct gatherer *gatherer, const struct field *field,
                            const struct field_window *window, bool steep_only) {
    const uint32_t flattest = steep_only ? steep_flatness(gatherer->collider->shape.slope_cosine) : UINT8_MAX;
    for (uint32_t row = window->first[1]; row <= window->last[1] && !gatherer->overflows; row++) {
        for (uint32_t column = window->first[0]; column <= window->last[0]; column++) {
            const uint32_t flatness = field->flatness[(size_t)row * (field->columns - 1) + column];
            if (flatness == 0 || flatness > flattest) continue;
            add_field_triangle(gatherer, field, column, row, false, steep_only);
            add_field_triangle(gatherer, field, column, row, true, steep_only);
        }
    }
}

/* A character that is put inside a field with no caves belongs on top. */
static bool is_over_field(const struct gatherer *gatherer, const struct field *field) {
    const struct collider *collider = gatherer->collider;
    if (!field->has_caves) return true;
    const vec3 feet = collider->range.centre;
    return feet.z + collider->shape.radius + 0.5f * collider->shape.spine >=
           sample_field(field, gatherer->view->origin, feet.x, feet.y).height;
}

/* From above, the triangle under the feet stands for all the walkable ones, since none of those can reach
 * into the cone unless the surface is broken. */
static void add_field(struct gatherer *gatherer, const struct level *level, uint32_t piece) {
    const struct field *field = &level->fields[piece & PIECE_INDEX];
    if (!(field->layer & gatherer->view->mask)) return;
    const bool over = is_over_field(gatherer, field);
    if (over) add_part(gatherer, piece, field->id, NULL);

    const struct field_window window = window_of(gatherer, field);
    const uint64_t cell_count =
        (uint64_t)(window.last[0] - window.first[0] + 1) * (window.last[1] - window.first[1] + 1);
    if (cell_count > MAX_FIELD_CELLS) {
        gatherer->overflows |= !over; /* from above, the surface still holds so large a character */
        return;
    }
    gatherer->collider->work += (uint32_t)cell_count / 16;
    const uint32_t flatness = field_min_flatness(field, window.first, window.last);
    const bool has_steep = flatness <= steep_flatness(gatherer->collider->shape.slope_cosine);
    const bool is_broken =
        flatness == 0 || window.reaches_border || (has_steep && gatherer->view->needs_ledges);
    const bool wants_all = !over || (is_broken && 2 * cell_count <= MAX_NEARBY_PARTS / 2);
    const uint32_t count_before = gatherer->triangle_count;
    if (wants_all || has_steep) add_field_cells(gatherer, field, &window, !wants_all);
    gatherer->collider->omits_terrain |= !wants_all && gatherer->triangle_count > count_before;
}

/* ---- Searching ---- */

static void add_planes(struct gatherer *gatherer, const struct level *level) {
    const struct volume *volume = &gatherer->volume;
    for (uint32_t i = 0; i < level->plane_count; i++) {
        const struct plane *plane = &level->planes[i];
        const vec3 normal = plane->normal,
                   end = {volume->x, volume->y, normal.z > 0.0f ? volume->bottom : volume->top};
        if (plane->layer & gatherer->view->mask &&
            plane_height(plane, gatherer->view->origin) + vec_dot(normal, end) <= volume->radius)
            add_part(gatherer, piece_of(PIECE_PLANE, i), plane->id, NULL);
    }
}

/* Takes the first piece, which is the level's, and any that are loaded with it. Returns how many it took. */
INLINE uint32_t add_level_pieces(struct gatherer *gatherer, const struct level *level, const uint32_t *pieces,
                                 uint32_t count) {
    const uint32_t kind = pieces[0] >> PIECE_KIND_SHIFT;
    if (kind == PIECE_TRIANGLE) return add_mesh_triangles(gatherer, level, pieces, count);
    if (kind == PIECE_FIELD) add_field(gatherer, level, pieces[0]);
    if (kind == PIECE_SOLID) add_solid(gatherer, pieces[0], &level->solids[pieces[0] & PIECE_INDEX]);
    return 1;
}

/* The pieces are of one grid. Their array may be read a vector past its end. */
INLINE void add_pieces(struct gatherer *gatherer, const uint32_t *pieces, uint32_t count) {
    const struct scenery *scenery = gatherer->view->scenery;
    gatherer->overflows |= count > MAX_NEARBY_PARTS;
    for (uint32_t i = 0; i < count && !gatherer->overflows; i++) {
        if (pieces[i] >> PIECE_KIND_SHIFT == PIECE_OBSTACLE)
            add_solid(gatherer, pieces[i], &scenery->obstacles[pieces[i] & PIECE_INDEX]);
        else if (scenery->level)
            i += add_level_pieces(gatherer, scenery->level, pieces + i, count - i) - 1;
    }
}

static void add_from_grid(struct gatherer *gatherer, const struct part_grid *grid,
                          const struct part_search *search) {
    uint32_t pieces[PART_CAPACITY];
    add_pieces(gatherer, pieces,
               gatherer->view->kernels->find_parts(grid, search, pieces, MAX_NEARBY_PARTS,
                                                   &gatherer->collider->work));
}

static struct bounds bounds_of(const struct part_search *search) {
    return (struct bounds){{search->x - search->radius, search->y - search->radius, search->bottom},
                           {search->x + search->radius, search->y + search->radius, search->top}};
}

static void add_from_grids(struct gatherer *gatherer, const struct part_search *search) {
    const struct scenery *scenery = gatherer->view->scenery;
    const struct level *level = scenery->level;
    if (scenery->obstacle_count > 0) add_from_grid(gatherer, &scenery->obstacle_parts, search);
    if (!level) return;
    if (level->parts.tier_count > 0) add_from_grid(gatherer, &level->parts, search);
    if (level->field_count > 1) add_from_grid(gatherer, &level->field_parts, search);
    const struct bounds box = bounds_of(search);
    if (level->field_count == 1 && bounds_overlap(&level->fields->bounds, &box))
        add_field(gatherer, level, piece_of(PIECE_FIELD, 0));
}

NEVER_INLINE static void add_from_trees(struct gatherer *gatherer, const struct part_search *search) {
    const struct geometry_view *view = gatherer->view;
    const struct bounds box = bounds_of(search);
    struct found_piece found[MAX_NEARBY_PARTS];
    const uint32_t count =
        scenery_find(view->scenery, view->rules, &box, view->mask, found, MAX_NEARBY_PARTS);
    gatherer->overflows |= count > MAX_NEARBY_PARTS;
    for (uint32_t i = 0; i < count && !gatherer->overflows; i++)
        add_pieces(gatherer, (const uint32_t[GROUP_SLOTS]){found[i].piece}, 1);
}

static struct part_search search_for(const struct volume *volume, const struct geometry_view *view) {
    const double per_tick = view->rules->per_coarse_tick;
    /* Each conversion drops less than a tick. */
    return (struct part_search){.x = (int32_t)((view->origin[0] + (double)volume->x) * per_tick),
                                .y = (int32_t)((view->origin[1] + (double)volume->y) * per_tick),
                                .radius = (int32_t)((double)volume->radius * per_tick) + 3,
                                .bottom =
                                    (int32_t)((view->origin[2] + (double)volume->bottom) * per_tick) - 1,
                                .top = (int32_t)((view->origin[2] + (double)volume->top) * per_tick) + 1};
}

/* Forgets the parts so far, and adds those that are in no grid or tree. */
static void begin_parts(struct gatherer *gatherer) {
    const struct geometry_view *view = gatherer->view;
    gatherer->collider->first_triangle = gatherer->triangle_count = 0;
    gatherer->collider->top_speed = 0.0f;
    gatherer->overflows = gatherer->collider->omits_terrain = false;
    if (view->floor >= gatherer->volume.bottom) add_part(gatherer, FLOOR_PIECE, 0, NULL);
    if (view->scenery->level) add_planes(gatherer, view->scenery->level);
}

bool collider_gather(struct collider *collider, const struct collider_range *range) {
    const struct geometry_view *view = collider->view;
    const struct character_shape *shape = &collider->shape;
    const vec3 centre = range->centre;
    struct gatherer gatherer = {.collider = collider,
                                .view = view,
                                .volume = {centre.x, centre.y, shape->radius + range->radius,
                                           centre.z - range->below,
                                           centre.z + range->above + shape->spine + 2.0f * shape->radius}};
    collider->range = *range;
    collider->gather_count++;
    const struct part_search search = search_for(&gatherer.volume, view);
    begin_parts(&gatherer);
    if (search.radius <= MAX_GRID_RADIUS) add_from_grids(&gatherer, &search);
    /* A grid's cell may be too full of parts that are far above or below, which the trees leave out. */
    if (RARELY(search.radius > MAX_GRID_RADIUS || gatherer.overflows)) {
        begin_parts(&gatherer);
        add_from_trees(&gatherer, &search);
    }
    collider->count = collider->first_triangle + gatherer.triangle_count;
    collider->work += GATHER_WORK + (gatherer.overflows ? MAX_NEARBY_PARTS : collider->count);
    collider->overflows = gatherer.overflows;
    if (!gatherer.overflows) return true;
    collider->first_triangle = collider->count = collider->near_count = 0;
    collider->range.below = -FAR_GAP; /* so that it covers no place */
    return false;
}
