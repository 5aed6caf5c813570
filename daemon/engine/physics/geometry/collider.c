/* Gathers the parts near one character, and computes its contacts with them. collider.h defines the terms.
 * The narrow phase is in collider_simd.c for triangles, and in primitive_contact.c for primitives. */
#include "daemon/engine/physics/geometry/collider.h"

#include <string.h>

/* ---- Gathering ---- */

enum {
    MAX_GRID_RADIUS = 8 << PART_CELL_SHIFT, /* a wider search uses static_geometry_find instead */
    MAX_HEIGHTFIELD_CELLS = 16384,          /* the most cells of one heightfield that a search examines */
    GATHER_WORK = 4,
};

/* The vertical cylinder that the shape can occupy, relative to the view's origin. */
struct volume {
    float x, y, radius;
    float bottom, top;
};

struct gather_state {
    struct collider *collider;
    const struct geometry_view *view;
    struct volume volume;
    struct bounds box; /* around the volume */
    uint32_t triangle_count;
    bool overflows;
};

static bool has_capacity(struct gather_state *gather, uint32_t count) {
    gather->overflows |= gather->collider->first_triangle + gather->triangle_count + count > MAX_NEARBY_PARTS;
    return !gather->overflows;
}

static void add_part(struct gather_state *gather, uint32_t ref, uint32_t id,
                     const struct primitive *primitive) {
    struct collider *collider = gather->collider;
    if (has_capacity(gather, 1))
        collider->parts[collider->first_triangle++] = (struct non_triangle_part){ref, id, primitive, 0.0f};
}

/* Corners arrive as doubles, so that a shared corner rounds to the same floats in every triangle. */
INLINE void add_triangle(struct gather_state *gather, const dvec3 corners[3], vec3 normal, uint32_t id) {
    if (!has_capacity(gather, 1)) return;
    struct nearby_triangles *triangles = &gather->collider->triangles;
    const uint32_t index = gather->triangle_count++;
    for (uint32_t i = 0; i < 3; i++) {
        triangles->corners[i][0][index] = (float)corners[i].x;
        triangles->corners[i][1][index] = (float)corners[i].y;
        triangles->corners[i][2][index] = (float)corners[i].z;
    }
    triangles->normal[0][index] = normal.x;
    triangles->normal[1][index] = normal.y;
    triangles->normal[2][index] = normal.z;
    triangles->offset[index] = (float)-dvec_dot(corners[0], dvec_from(normal));
    triangles->id[index] = id;
}

/* Adds the triangle refs[0] and the following ones of the same mesh. Returns how many refs it consumed. */
INLINE uint32_t add_mesh_triangles(struct gather_state *gather, const struct level *level,
                                   const uint32_t *refs, uint32_t count) {
    const uint32_t mesh = level->mesh_count > 1 ? level->triangles[refs[0] & PART_INDEX_MASK].mesh : 0;
    uint32_t run = level->mesh_count == 1 && level->parts.tier_count == 1 ? count : 1;
    while (run < count && refs[run] >> PART_KIND_SHIFT == PART_TRIANGLE &&
           (level->mesh_count == 1 || level->triangles[refs[run] & PART_INDEX_MASK].mesh == mesh))
        run++;
    if (!(level->meshes[mesh].layer & gather->view->mask) || !has_capacity(gather, run)) return run;
    gather->view->kernels->load_triangles(gather->collider, gather->triangle_count, refs, run,
                                          level->triangles, &level->meshes[mesh]);
    gather->triangle_count += run;
    return run;
}

/* The broad phase is conservative, and its false positives must not contribute to top_speed. */
static bool can_come_near(const struct gather_state *gather, const struct primitive *primitive) {
    const struct volume *volume = &gather->volume;
    struct posed_primitive posed;
    pose_primitive(&posed, primitive, gather->view->origin, 0.0f);
    return primitive_planar_distance(&posed, (vec3){volume->x, volume->y, 0.0f}) <=
           volume->radius + primitive_top_speed(primitive) * gather->view->params->dt;
}

static void add_primitive(struct gather_state *gather, uint32_t ref, const struct primitive *primitive) {
    if (!(primitive->layer & gather->view->mask) || (primitive->moving && !can_come_near(gather, primitive)))
        return;
    add_part(gather, ref, primitive->id, primitive);
    gather->collider->top_speed = maxf(gather->collider->top_speed, primitive_top_speed(primitive));
}

/* ---- Heightfields ---- */

/* An inclusive rectangle of cells. */
struct heightfield_window {
    uint32_t first[2], last[2];
    bool reaches_border;
};

static struct heightfield_window window_of(const struct gather_state *gather,
                                           const struct heightfield *field) {
    const struct volume *volume = &gather->volume;
    struct heightfield_window window = {.reaches_border = false};
    for (uint32_t axis = 0; axis < 2; axis++) {
        const double centre = heightfield_coordinate(field, axis, gather->view->origin,
                                                     axis ? volume->y : volume->x),
                     side = (double)(volume->radius * field->per_spacing[axis]);
        window.first[axis] = heightfield_cell(field, axis, centre - side);
        window.last[axis] = heightfield_cell(field, axis, centre + side);
        window.reaches_border |= centre < side || centre + side > heightfield_cells(field, axis);
    }
    return window;
}

static void add_heightfield_triangle(struct gather_state *gather, const struct heightfield *field,
                                     uint32_t column, uint32_t row, bool is_north, bool steep_only) {
    const vec3 normal = heightfield_triangle_normal(field, column, row, is_north);
    if (steep_only && normal.z >= gather->collider->shape.slope_cosine) return;
    const dvec3 shift = dvec_sub(dvec_at(field->origin), dvec_at(gather->view->origin));
    const uint8_t(*offsets)[2] = heightfield_triangle_corners(field, is_north);
    const struct cell_heights heights = heightfield_corners(field, column, row);
    dvec3 corners[3];
    for (uint32_t i = 0; i < 3; i++) {
        const uint32_t x = column + offsets[i][0], y = row + offsets[i][1];
        corners[i] = dvec_add(shift, (dvec3){x * (double)field->spacing[0], y * (double)field->spacing[1],
                                             corner_height(heights, offsets[i])});
    }
    if (dmax(dmax(corners[0].z, corners[1].z), corners[2].z) >= (double)gather->volume.bottom &&
        dmin(dmin(corners[0].z, corners[1].z), corners[2].z) <= (double)gather->volume.top)
        add_triangle(gather, corners, normal, field->id);
}

static void add_heightfield_cells(struct gather_state *gather, const struct heightfield *field,
                                  const struct heightfield_window *window, bool steep_only) {
    const uint32_t flattest = steep_only ? steep_flatness(gather->collider->shape.slope_cosine) : UINT8_MAX;
    for (uint32_t row = window->first[1]; row <= window->last[1] && !gather->overflows; row++) {
        for (uint32_t column = window->first[0]; column <= window->last[0]; column++) {
            const uint32_t flatness = heightfield_flatness(field, column, row);
            if (flatness == 0 || flatness > flattest) continue;
            add_heightfield_triangle(gather, field, column, row, false, steep_only);
            add_heightfield_triangle(gather, field, column, row, true, steep_only);
        }
    }
}

/* A character below a one-sided heightfield still belongs on top. For a two-sided one, its centre decides. */
static bool is_over_heightfield(const struct gather_state *gather, const struct heightfield *field) {
    const struct collider *collider = gather->collider;
    if (!field->is_two_sided) return true;
    const vec3 feet = collider->range.centre;
    return feet.z + collider->shape.radius + 0.5f * collider->shape.spine >=
           sample_heightfield(field, gather->view->origin, feet.x, feet.y).height;
}

/* For a character above it, a heightfield is a single part, whose contact is with the triangle under the
 * feet. No other walkable triangle can enter the cone unless the surface is discontinuous, at a hole, a
 * border or a ledge. So only the steep triangles are usually gathered individually. */
static void add_heightfield(struct gather_state *gather, uint32_t ref) {
    const struct heightfield *field = &gather->view->geometry->levels->heightfields[ref & PART_INDEX_MASK];
    if (!(field->layer & gather->view->mask) || !bounds_overlap(&field->bounds, &gather->box)) return;
    const bool over = is_over_heightfield(gather, field);
    if (over) add_part(gather, ref, field->id, NULL);

    const struct heightfield_window window = window_of(gather, field);
    const uint64_t cell_count =
        (uint64_t)(window.last[0] - window.first[0] + 1) * (window.last[1] - window.first[1] + 1);
    if (cell_count > MAX_HEIGHTFIELD_CELLS) {
        gather->overflows |= !over; /* from above, the single part still supports the character */
        return;
    }
    gather->collider->work += (uint32_t)cell_count / 16;
    const uint32_t flatness = heightfield_min_flatness(field, window.first, window.last);
    const bool has_steep = flatness <= steep_flatness(gather->collider->shape.slope_cosine);
    const bool is_discontinuous =
        flatness == 0 || window.reaches_border || (has_steep && gather->view->needs_ledges);
    const bool wants_all = !over || (is_discontinuous && 2 * cell_count <= MAX_NEARBY_PARTS / 2);
    const uint32_t count_before = gather->triangle_count;
    if (wants_all || has_steep) add_heightfield_cells(gather, field, &window, !wants_all);
    gather->collider->has_steep_terrain_only |= !wants_all && gather->triangle_count > count_before;
}

/* ---- Searching ---- */

static void add_planes(struct gather_state *gather, const struct level_set *levels) {
    const struct volume *volume = &gather->volume;
    for (uint32_t i = 0; i < levels->plane_count; i++) {
        const struct plane *plane = &levels->planes[i];
        const vec3 normal = plane->normal,
                   end = {volume->x, volume->y, normal.z > 0.0f ? volume->bottom : volume->top};
        if (plane->layer & gather->view->mask &&
            plane_height(plane, gather->view->origin) + vec_dot(normal, end) <= volume->radius)
            add_part(gather, part_ref(PART_PLANE, i), plane->id, NULL);
    }
}

/* Adds the part refs[0], and any that can be loaded with it. Returns how many refs it consumed. */
INLINE uint32_t add_next_parts(struct gather_state *gather, const struct part_level *owner,
                               const uint32_t *refs, uint32_t count) {
    const uint32_t kind = refs[0] >> PART_KIND_SHIFT, index = refs[0] & PART_INDEX_MASK;
    if (kind == PART_OBSTACLE) add_primitive(gather, refs[0], &gather->view->geometry->obstacles[index]);
    if (kind == PART_HEIGHTFIELD) add_heightfield(gather, refs[0]);
    if (!owner) return 1;
    if (kind == PART_PRIMITIVE)
        add_primitive(gather, refs[0] + owner->first_index, &owner->level->primitives[index]);
    return kind == PART_TRIANGLE ? add_mesh_triangles(gather, owner->level, refs, count) : 1;
}

/* Adds the results of one search. Triangles and a level's primitives have the indices of their `owner`, which
 * is otherwise NULL. `refs` must be readable for one SIMD vector past its end. */
INLINE void add_parts(struct gather_state *gather, const struct part_level *owner, const uint32_t *refs,
                      uint32_t count) {
    gather->overflows |= count > MAX_NEARBY_PARTS;
    for (uint32_t i = 0; i < count && !gather->overflows;)
        i += add_next_parts(gather, owner, refs + i, count - i);
}

static void add_from_grid(struct gather_state *gather, const struct part_grid *grid,
                          const struct part_level *owner, const struct part_search *search) {
    uint32_t refs[PART_CAPACITY];
    add_parts(
        gather, owner, refs,
        gather->view->kernels->find_parts(grid, search, refs, MAX_NEARBY_PARTS, &gather->collider->work));
}

static struct bounds bounds_of(const struct part_search *search) {
    return (struct bounds){{search->x - search->radius, search->y - search->radius, search->bottom},
                           {search->x + search->radius, search->y + search->radius, search->top}};
}

static void add_from_grids(struct gather_state *gather, const struct part_search *search) {
    const struct static_geometry *geometry = gather->view->geometry;
    const struct level_set *levels = geometry->levels;
    for (enum obstacle_set set = 0; set < OBSTACLE_SET_COUNT; set++)
        if (geometry->obstacle_parts[set].tier_count > 0)
            add_from_grid(gather, &geometry->obstacle_parts[set], NULL, search);
    if (!levels) return;
    FOR_EACH_PART_LEVEL (owner, levels, &gather->box) {
        add_from_grid(gather, &owner->level->parts, owner, search);
        gather->collider->work++;
    }
    if (levels->heightfield_count > 1) add_from_grid(gather, &levels->heightfield_parts, NULL, search);
    if (levels->heightfield_count == 1) add_heightfield(gather, part_ref(PART_HEIGHTFIELD, 0));
}

NEVER_INLINE static void add_from_trees(struct gather_state *gather) {
    const struct geometry_view *view = gather->view;
    struct part_proxy found[MAX_NEARBY_PARTS];
    const uint32_t count =
        static_geometry_find(view->geometry, view->params, &gather->box, view->mask, found, MAX_NEARBY_PARTS);
    gather->overflows |= count > MAX_NEARBY_PARTS;
    for (uint32_t i = 0; i < count && !gather->overflows; i++) {
        const uint32_t ref = found[i].ref, kind = ref >> PART_KIND_SHIFT;
        const struct part_level *owner = kind == PART_PRIMITIVE || kind == PART_TRIANGLE
                                             ? part_level_of(view->geometry->levels, ref & PART_INDEX_MASK)
                                             : NULL;
        add_parts(gather, owner, (const uint32_t[GROUP_SLOTS]){ref - (owner ? owner->first_index : 0)}, 1);
    }
}

static struct part_search search_for(const struct volume *volume, const struct geometry_view *view) {
    const double coarse_per_unit = view->params->coarse_per_unit;
    /* Each conversion truncates by less than one coarse unit, which the added constants cover. */
    return (struct part_search){
        .x = (int32_t)((view->origin[0] + (double)volume->x) * coarse_per_unit),
        .y = (int32_t)((view->origin[1] + (double)volume->y) * coarse_per_unit),
        .radius = (int32_t)((double)volume->radius * coarse_per_unit) + 3,
        .bottom = (int32_t)((view->origin[2] + (double)volume->bottom) * coarse_per_unit) - 1,
        .top = (int32_t)((view->origin[2] + (double)volume->top) * coarse_per_unit) + 1};
}

/* Empties the list of parts, then adds the floor and the planes, which no grid or tree holds. */
static void begin_parts(struct gather_state *gather) {
    const struct geometry_view *view = gather->view;
    gather->collider->first_triangle = gather->triangle_count = 0;
    gather->collider->top_speed = 0.0f;
    gather->overflows = gather->collider->has_steep_terrain_only = false;
    if (view->floor >= gather->volume.bottom) add_part(gather, FLOOR_REF, 0, NULL);
    if (view->geometry->levels) add_planes(gather, view->geometry->levels);
}

bool collider_gather(struct collider *collider, const struct collider_range *range) {
    const struct geometry_view *view = collider->view;
    const struct character_shape *shape = &collider->shape;
    const vec3 centre = range->centre;
    struct gather_state gather = {.collider = collider,
                                  .view = view,
                                  .volume = {centre.x, centre.y, shape->radius + range->radius,
                                             centre.z - range->below,
                                             centre.z + range->above + shape->spine + 2.0f * shape->radius}};
    collider->range = *range;
    collider->gather_count++;
    const struct part_search search = search_for(&gather.volume, view);
    gather.box = bounds_of(&search);
    begin_parts(&gather);
    if (search.radius <= MAX_GRID_RADIUS) add_from_grids(&gather, &search);
    /* A 2D grid cell can overflow with parts far above or below, which the 3D search excludes. */
    if (RARELY(search.radius > MAX_GRID_RADIUS || gather.overflows)) {
        begin_parts(&gather);
        add_from_trees(&gather);
    }
    collider->count = collider->first_triangle + gather.triangle_count;
    collider->work += GATHER_WORK + (gather.overflows ? MAX_NEARBY_PARTS : collider->count);
    collider->overflows = gather.overflows;
    if (!gather.overflows) return true;
    collider->first_triangle = collider->count = collider->near_count = 0;
    collider->range.below = -FAR_GAP; /* an empty range, so the next collider_collide gathers again */
    return false;
}

/* ---- Contacts ---- */

static const struct part_contact no_contact = {.gap = FAR_GAP, .kind = CONTACT_EDGE};

static struct part_contact feet_contact(vec3 feet, float height, vec3 normal, float inset) {
    return (struct part_contact){
        (feet.z - height) * normal.z, normal, {feet.x, feet.y, height}, CONTACT_FEET, inset};
}

static struct part_contact plane_contact(const struct collider *collider, const struct plane *plane) {
    const struct character_shape *shape = &collider->shape;
    const vec3 normal = plane->normal, feet = collider->feet;
    const float offset = plane_height(plane, collider->view->origin);
    if (normal.z >= shape->slope_cosine)
        return feet_contact(feet, -(offset + normal.x * feet.x + normal.y * feet.y) / normal.z, normal,
                            FAR_GAP);
    const vec3 centre = vec_raised(feet, shape->radius + (normal.z < 0.0f ? shape->spine : 0.0f));
    const float height = offset + vec_dot(normal, centre);
    return (struct part_contact){height - shape->radius, normal, vec_add_scaled(centre, normal, -height),
                                 CONTACT_FACE, 0.0f};
}

/* Handles only a walkable triangle under the feet. The steep triangles were gathered individually. */
static struct part_contact heightfield_contact(const struct collider *collider,
                                               const struct heightfield *field) {
    const vec3 feet = collider->feet;
    const struct heightfield_sample sample =
        sample_heightfield(field, collider->view->origin, feet.x, feet.y);
    const vec3 normal = normal_of_slope(sample.slope[0], sample.slope[1]);
    if (!sample.has_surface || normal.z < collider->shape.slope_cosine) return no_contact;
    return feet_contact(feet, sample.height, normal, sample.inset);
}

/* The broad phase is conservative, and its false positives must not produce contacts. */
static bool is_out_of_reach(const struct collider *collider, const struct posed_primitive *posed,
                            vec3 point) {
    const vec3 offset = vec_sub(point, collider->feet);
    return offset.x * offset.x + offset.y * offset.y > collider->planar_limit * collider->planar_limit &&
           primitive_planar_distance(posed, collider->feet) > collider->planar_limit;
}

static struct part_contact part_contact(const struct collider *collider,
                                        const struct non_triangle_part *part) {
    const struct geometry_view *view = collider->view;
    if (part->primitive) {
        struct posed_primitive posed;
        pose_primitive(&posed, part->primitive, view->origin, collider->time);
        const struct part_contact contact = primitive_contact(&posed, &collider->shape, collider->feet);
        return !part->primitive->moving && is_out_of_reach(collider, &posed, contact.point) ? no_contact
                                                                                            : contact;
    }
    if (part->ref == FLOOR_REF) return feet_contact(collider->feet, view->floor, VEC_UP, FAR_GAP);
    const uint32_t index = part->ref & PART_INDEX_MASK;
    return part->ref >> PART_KIND_SHIFT == PART_PLANE
               ? plane_contact(collider, &view->geometry->levels->planes[index])
               : heightfield_contact(collider, &view->geometry->levels->heightfields[index]);
}

/* Computes the contacts of all parts but triangles, and appends the faces under the feet to `near`. */
static void collide_non_triangles(struct collider *collider) {
    struct part_contacts *contacts = &collider->contacts;
    for (uint32_t i = 0; i < collider->first_triangle; i++) {
        const struct part_contact contact = part_contact(collider, &collider->parts[i]);
        contacts->gap[i] = contact.gap;
        contacts->normal[0][i] = contact.normal.x;
        contacts->normal[1][i] = contact.normal.y;
        contacts->normal[2][i] = contact.normal.z;
        contacts->point[0][i] = contact.point.x;
        contacts->point[1][i] = contact.point.y;
        contacts->point[2][i] = contact.point.z;
        contacts->kind[i] = contact.kind;
        collider->parts[i].inset = contact.inset;
        collider->near[collider->near_count] = i;
        collider->near_count += contact.kind == CONTACT_FEET;
    }
}

INLINE vec3 triangle_corner(const struct collider *collider, uint32_t index, uint32_t corner) {
    const float(*components)[PART_CAPACITY] = collider->triangles.corners[corner];
    index -= collider->first_triangle;
    return (vec3){components[0][index], components[1][index], components[2][index]};
}

/* ---- Hidden parts ---- */

static struct half_space cull_plane_at(const struct collider *collider, vec3 normal, vec3 point) {
    return (struct half_space){normal, vec_dot(normal, point) +
                                           COPLANAR_TOUCH_DISTANCES * collider->view->params->touch_distance};
}

static bool hide_primitives(struct collider *collider, const struct half_space *cull_plane) {
    struct part_contacts *contacts = &collider->contacts;
    bool hides = false;
    for (uint32_t i = 0; i < collider->first_triangle; i++) {
        const struct primitive *primitive = collider->parts[i].primitive;
        if (!primitive || primitive->moving || contacts->gap[i] >= FAR_GAP ||
            contacts->kind[i] == CONTACT_FEET ||
            vec_dot(cull_plane->normal, vec_between(collider->view->origin, primitive->centre)) +
                    primitive_extent(primitive, primitive->axes, cull_plane->normal) >
                cull_plane->offset)
            continue;
        contacts->gap[i] = FAR_GAP;
        hides = true;
    }
    return hides;
}

bool collider_hide_behind(struct collider *collider, vec3 normal, vec3 point) {
    const struct half_space cull_plane = cull_plane_at(collider, normal, point);
    const bool hides_primitives = hide_primitives(collider, &cull_plane);
    return (collider->count > collider->first_triangle &&
            collider->view->kernels->hide_triangles(collider, &cull_plane)) ||
           hides_primitives;
}

static void choose_face(struct collider *collider) {
    struct contact_choice highest = {NO_CONTACT, FAR_GAP};
    for (uint32_t i = 0; i < collider->near_count; i++)
        choose_min(collider, &highest, collider->near[i], -collider->contacts.point[2][collider->near[i]]);
    collider->face = highest.index;
}

/* Whether the feet are on the face. If they are well above it, its plane might hide their real support. */
static bool is_at_face(const struct collider *collider, uint32_t face) {
    const float gap = collider->contacts.gap[face], touch = collider->view->params->touch_distance;
    return gap >= -touch && gap <= maxf(NEAR_GAP_RADII * collider->shape.radius, touch);
}

/* On a slope the capsule sinks into the ground, and would catch on buried geometry, such as the far side of a
 * ramp. So a part that is wholly below the plane of the face under the feet is hidden: it has no contact. */
static void collide_all(struct collider *collider, float drop) {
    const struct collider_kernels *kernels = collider->view->kernels;
    const bool has_triangles = collider->count > collider->first_triangle;
    collider->near_count = 0;
    collide_non_triangles(collider);
    if (has_triangles) kernels->find_faces(collider);
    choose_face(collider);

    const uint32_t face = collider->face;
    /* Nothing below the face under the feet can support the shape, so that face limits the drop. */
    const float fall =
        face != NO_CONTACT ? minf(drop, collider->feet.z - collider->contacts.point[2][face]) : drop;
    const float near_gap = maxf(fall, 0.0f) + maxf(NEAR_GAP_RADII * collider->shape.radius,
                                                   2.0f * collider->view->params->touch_distance);
    collider->max_gap = maxf(near_gap, collider->slack);
    const bool uses_cull_plane = face != NO_CONTACT && is_at_face(collider, face);
    if (uses_cull_plane && face >= collider->first_triangle) {
        /* Culling first skips the narrow phase for most of a mesh floor, so assume it hid a contact. */
        const struct half_space cull_plane =
            cull_plane_at(collider, contact_normal(collider, face), contact_point(collider, face));
        kernels->collide_triangles(collider, &cull_plane);
        (void)hide_primitives(collider, &cull_plane);
        collider->hides_parts = true;
    } else {
        if (has_triangles) kernels->collide_triangles(collider, NULL);
        collider->hides_parts =
            uses_cull_plane && collider->count > 1 &&
            collider_hide_behind(collider, contact_normal(collider, face), contact_point(collider, face));
    }
    collider_list_near(collider, near_gap);
}

/* ---- Colliding ---- */

INLINE float planar_slack(const struct collider *collider) {
    const float x = collider->feet.x - collider->range.centre.x,
                y = collider->feet.y - collider->range.centre.y;
    return collider->range.radius - sqrtf(x * x + y * y);
}

INLINE float vertical_slack(const struct collider *collider, float drop) {
    const float offset = collider->feet.z - collider->range.centre.z;
    return minf(collider->range.above - offset, collider->range.below + offset - drop);
}

void collider_list_near(struct collider *collider, float max_gap) {
    collider->min_unlisted_gap = collider->view->kernels->list_near(collider, max_gap);
    collider->reach = minf(collider->min_unlisted_gap, collider->slack);
}

bool collider_collide(struct collider *collider, vec3 feet, float drop, float time) {
    const float touch = collider->view->params->touch_distance;
    /* Parts within the slope penetration are always gathered, so hiding does not depend on the drop. */
    const float depth = maxf(drop, slope_penetration(&collider->shape));
    collider->feet = feet;
    collider->time = time;
    if (RARELY(minf(planar_slack(collider), vertical_slack(collider, depth)) < touch)) {
        const float margin = maxf(collider->range.radius, 2.0f * touch);
        const struct collider_range range = range_around(collider, feet, margin, margin, drop);
        if (!collider_gather(collider, &range)) return false;
    }
    collider->slack = minf(planar_slack(collider), vertical_slack(collider, depth));
    collider->planar_limit = collider->shape.radius + planar_slack(collider);
    collider->work += collider->count + 1;
    collide_all(collider, drop);
    return true;
}

void collider_shift(struct collider *collider, vec3 feet) {
    const vec3 shift = vec_sub(feet, collider->feet);
    const float distance = fabsf(shift.x) + fabsf(shift.y) + fabsf(shift.z);
    for (uint32_t i = 0; i < collider->near_count; i++)
        collider->contacts.gap[collider->near[i]] +=
            vec_dot(shift, contact_normal(collider, collider->near[i]));
    collider->reach -= distance;
    collider->min_unlisted_gap -= distance;
    collider->slack -= distance;
    collider->feet = feet;
}

float collider_terrain_depth(const struct collider *collider, vec3 feet) {
    float depth = -FAR_GAP;
    for (const struct non_triangle_part *part = collider->parts;
         part < collider->parts + collider->first_triangle; part++) {
        if (part->ref >> PART_KIND_SHIFT != PART_HEIGHTFIELD) continue;
        const struct heightfield *field =
            &collider->view->geometry->levels->heightfields[part->ref & PART_INDEX_MASK];
        const struct heightfield_sample sample =
            sample_heightfield(field, collider->view->origin, feet.x, feet.y);
        if (sample.has_surface) depth = maxf(depth, sample.height - feet.z);
    }
    return depth;
}

/* ---- One contact ---- */

vec3 collider_velocity(const struct collider *collider, uint32_t index) {
    /* Ground carries a character for the next substep, so use its mean velocity. Walls act at once. */
    struct posed_primitive posed;
    pose_primitive(&posed, collider->parts[index].primitive, collider->view->origin, collider->time);
    return primitive_point_velocity(&posed, contact_point(collider, index),
                                    collider->contacts.kind[index] == CONTACT_FEET ? collider->view->params->h
                                                                                   : 0.0f);
}

bool collider_breaks_tie(const struct collider *collider, uint32_t index, uint32_t other) {
    const struct surface_contact contacts[2] = {collider_contact(collider, index),
                                                collider_contact(collider, other)};
    if (contacts[0].id != contacts[1].id) return contacts[0].id < contacts[1].id;
    float keys[2][12];
    for (uint32_t i = 0; i < 2; i++) {
        const struct surface_contact *contact = &contacts[i];
        const vec3 vectors[3] = {contact->normal, contact->point, contact->velocity};
        keys[i][0] = (float)contact->kind;
        keys[i][1] = contact->gap;
        keys[i][2] = contact->kind == CONTACT_FEET ? -collider_inset(collider, contact->index) : 0.0f;
        memcpy(&keys[i][3], vectors, sizeof vectors);
    }
    for (uint32_t i = 0; i < 12; i++)
        if (keys[0][i] != keys[1][i]) return keys[0][i] < keys[1][i];
    return false;
}

float collider_inset(const struct collider *collider, uint32_t index) {
    if (index < collider->first_triangle) return collider->parts[index].inset;
    float min_squared = FAR_GAP;
    vec3 from = vec_sub(triangle_corner(collider, index, 2), collider->feet);
    for (uint32_t i = 0; i < 3; i++) {
        const vec3 to = vec_sub(triangle_corner(collider, index, i), collider->feet),
                   edge = vec_sub(to, from);
        const float area = maxf(from.x * to.y - from.y * to.x, 0.0f);
        min_squared = minf(min_squared, area * area / (edge.x * edge.x + edge.y * edge.y + TINY_LENGTH));
        from = to;
    }
    return sqrtf(min_squared);
}

/* Returns the point on a triangle's edges that is horizontally closest to the feet. */
static vec3 nearest_on_boundary(const struct collider *collider, uint32_t index) {
    vec3 nearest = collider->feet;
    float min_distance = FAR_GAP;
    for (uint32_t i = 0; i < 3; i++) {
        const vec3 from = triangle_corner(collider, index, i), offset = vec_sub(collider->feet, from),
                   edge = vec_sub(triangle_corner(collider, index, (i + 1) % 3), from);
        const float t =
            (offset.x * edge.x + offset.y * edge.y) / (edge.x * edge.x + edge.y * edge.y + TINY_LENGTH);
        const vec3 point = vec_add_scaled(from, edge, clamp(t, 0.0f, 1.0f));
        const float distance = vec_planar_length(vec_sub(point, collider->feet));
        if (distance < min_distance) nearest = point;
        min_distance = minf(min_distance, distance);
    }
    return nearest;
}

bool collider_walkable_point(const struct collider *collider, uint32_t index, vec3 *point) {
    *point = contact_point(collider, index);
    if (collider->contacts.kind[index] == CONTACT_FEET) return true;
    if (index >= collider->first_triangle) {
        if (collider->triangles.normal[2][index - collider->first_triangle] < collider->shape.slope_cosine)
            return false;
        *point = nearest_on_boundary(collider, index);
        return true;
    }
    if (!collider->parts[index].primitive) return false;
    struct posed_primitive posed;
    pose_primitive(&posed, collider->parts[index].primitive, collider->view->origin, collider->time);
    const struct part_contact face = primitive_walkable_face(&posed, &collider->shape, collider->feet);
    *point = face.point;
    return face.gap != -FAR_GAP;
}
