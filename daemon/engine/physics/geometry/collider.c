/* The narrow phase for all but triangles, which kernels/triangle_contacts.c takes in lanes. */
#include "daemon/engine/physics/geometry/collider.h"

#include <string.h>

#include "daemon/engine/physics/geometry/heightfield_surface.h"
#include "daemon/engine/physics/geometry/solid_contact.h"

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

/* Its steep triangles are among the collider's own. */
static struct part_contact field_contact(const struct collider *collider, const struct field *field) {
    const vec3 feet = collider->feet;
    const struct field_sample sample = sample_field(field, collider->view->origin, feet.x, feet.y);
    const vec3 normal = normal_of_slope(sample.slope[0], sample.slope[1]);
    if (!sample.solid || normal.z < collider->shape.slope_cosine) return no_contact;
    return feet_contact(feet, sample.height, normal, sample.inset);
}

/* A search may find more parts than it was asked for. Those must have no effect. */
static bool is_out_of_reach(const struct collider *collider, const struct posed_solid *posed, vec3 point) {
    const vec3 offset = vec_sub(point, collider->feet);
    return offset.x * offset.x + offset.y * offset.y > collider->level_limit * collider->level_limit &&
           solid_level_distance(posed, collider->feet) > collider->level_limit;
}

static struct part_contact part_contact(const struct collider *collider, const struct nearby_part *part) {
    const struct geometry_view *view = collider->view;
    if (part->solid) {
        struct posed_solid posed;
        pose_solid(&posed, part->solid, view->origin, collider->time);
        const struct part_contact contact = solid_contact(&posed, &collider->shape, collider->feet);
        return !part->solid->moving && is_out_of_reach(collider, &posed, contact.point) ? no_contact
                                                                                        : contact;
    }
    if (part->piece == FLOOR_PIECE)
        return feet_contact(collider->feet, view->floor, (vec3){0.0f, 0.0f, 1.0f}, FAR_GAP);
    const uint32_t index = part->piece & PIECE_INDEX;
    return part->piece >> PIECE_KIND_SHIFT == PIECE_PLANE
               ? plane_contact(collider, &view->scenery->level->planes[index])
               : field_contact(collider, &view->scenery->level->fields[index]);
}

/* Adds the faces that are under the feet to the near contacts. */
static void collide_parts(struct collider *collider) {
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
    const float(*parts)[PART_CAPACITY] = collider->triangles.corners[corner];
    index -= collider->first_triangle;
    return (vec3){parts[0][index], parts[1][index], parts[2][index]};
}

/* ---- Hidden parts ---- */

static struct half_space screen_at(const struct collider *collider, vec3 normal, vec3 point) {
    return (struct half_space){normal,
                               vec_dot(normal, point) + FLUSH_SHARE * collider->view->rules->touch_distance};
}

static bool hide_solids(struct collider *collider, const struct half_space *screen) {
    struct part_contacts *contacts = &collider->contacts;
    bool hides = false;
    for (uint32_t i = 0; i < collider->first_triangle; i++) {
        const struct solid *solid = collider->parts[i].solid;
        if (!solid || solid->moving || contacts->gap[i] >= FAR_GAP || contacts->kind[i] == CONTACT_FEET ||
            vec_dot(screen->normal, vec_between(collider->view->origin, solid->centre)) +
                    solid_reach(solid, solid->axes, screen->normal) >
                screen->offset)
            continue;
        contacts->gap[i] = FAR_GAP;
        hides = true;
    }
    return hides;
}

bool collider_hide_behind(struct collider *collider, vec3 normal, vec3 point) {
    const struct half_space screen = screen_at(collider, normal, point);
    const bool hides_solids = hide_solids(collider, &screen);
    return (collider->count > collider->first_triangle &&
            collider->view->kernels->hide_triangles(collider, &screen)) ||
           hides_solids;
}

static void choose_face(struct collider *collider) {
    struct contact_choice highest = {NO_CONTACT, FAR_GAP};
    for (uint32_t i = 0; i < collider->near_count; i++)
        choose_least(collider, &highest, collider->near[i], -collider->contacts.point[2][collider->near[i]]);
    collider->face = highest.index;
}

/* Feet that something else holds well over a face must not lose that support to the face's plane. */
static bool is_at_face(const struct collider *collider, uint32_t face) {
    const float gap = collider->contacts.gap[face], touch = collider->view->rules->touch_distance;
    return gap >= -touch && gap <= most(NEAR_GAP_RADII * collider->shape.radius, touch);
}

/* On a slope the capsule dips into the ground, and would catch on what lies under the surface, such as the
 * far side of a ramp. So what is wholly under the plane of the face beneath the feet has no contact. */
static void collide_all(struct collider *collider, float drop) {
    const struct collider_kernels *kernels = collider->view->kernels;
    const bool has_triangles = collider->count > collider->first_triangle;
    collider->near_count = 0;
    collide_parts(collider);
    if (has_triangles) kernels->find_faces(collider);
    choose_face(collider);

    const uint32_t face = collider->face;
    /* Nothing under the face beneath the feet can bear the shape. */
    const float fall =
        face != NO_CONTACT ? least(drop, collider->feet.z - collider->contacts.point[2][face]) : drop;
    const float near_gap = most(fall, 0.0f) + most(NEAR_GAP_RADII * collider->shape.radius,
                                                   2.0f * collider->view->rules->touch_distance);
    collider->max_gap = most(near_gap, collider->room);
    const bool screens = face != NO_CONTACT && is_at_face(collider, face);
    if (screens && face >= collider->first_triangle) {
        /* Hiding first spares most of a mesh's floor the costly tests, but cannot tell whether it mattered.
         */
        const struct half_space screen =
            screen_at(collider, contact_normal(collider, face), contact_point(collider, face));
        kernels->collide_triangles(collider, &screen);
        (void)hide_solids(collider, &screen);
        collider->hides_parts = true;
    } else {
        if (has_triangles) kernels->collide_triangles(collider, NULL);
        collider->hides_parts =
            screens && collider->count > 1 &&
            collider_hide_behind(collider, contact_normal(collider, face), contact_point(collider, face));
    }
    collider_list_near(collider, near_gap);
}

/* ---- Colliding ---- */

INLINE float level_room(const struct collider *collider) {
    const float x = collider->feet.x - collider->range.centre.x,
                y = collider->feet.y - collider->range.centre.y;
    return collider->range.radius - sqrtf(x * x + y * y);
}

INLINE float vertical_room(const struct collider *collider, float drop) {
    const float offset = collider->feet.z - collider->range.centre.z;
    return least(collider->range.above - offset, collider->range.below + offset - drop);
}

void collider_list_near(struct collider *collider, float max_gap) {
    collider->rest_gap = collider->view->kernels->list_near(collider, max_gap);
    collider->reach = least(collider->rest_gap, collider->room);
}

bool collider_collide(struct collider *collider, vec3 feet, float drop, float time) {
    const float touch = collider->view->rules->touch_distance;
    /* Which parts are hidden must not depend on how deep the search went. */
    const float depth = most(drop, shape_dip(&collider->shape));
    collider->feet = feet;
    collider->time = time;
    if (RARELY(least(level_room(collider), vertical_room(collider, depth)) < touch)) {
        const float margin = most(collider->range.radius, 2.0f * touch);
        const struct collider_range range = range_around(collider, feet, margin, margin, drop);
        if (!collider_gather(collider, &range)) return false;
    }
    collider->room = least(level_room(collider), vertical_room(collider, depth));
    collider->level_limit = collider->shape.radius + level_room(collider);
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
    collider->rest_gap -= distance;
    collider->room -= distance;
    collider->feet = feet;
}

float collider_terrain_depth(const struct collider *collider, vec3 feet) {
    float depth = -FAR_GAP;
    for (const struct nearby_part *part = collider->parts; part < collider->parts + collider->first_triangle;
         part++) {
        if (part->piece >> PIECE_KIND_SHIFT != PIECE_FIELD) continue;
        const struct field *field = &collider->view->scenery->level->fields[part->piece & PIECE_INDEX];
        const struct field_sample sample = sample_field(field, collider->view->origin, feet.x, feet.y);
        if (sample.solid) depth = most(depth, sample.height - feet.z);
    }
    return depth;
}

/* ---- One contact ---- */

vec3 collider_velocity(const struct collider *collider, uint32_t index) {
    /* Ground carries a character through the next substep, while a wall acts at once. */
    struct posed_solid posed;
    pose_solid(&posed, collider->parts[index].solid, collider->view->origin, collider->time);
    return solid_point_velocity(&posed, contact_point(collider, index),
                                collider->contacts.kind[index] == CONTACT_FEET ? collider->view->rules->h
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
        const float area = most(from.x * to.y - from.y * to.x, 0.0f);
        min_squared = least(min_squared, area * area / (edge.x * edge.x + edge.y * edge.y + TINY_LENGTH));
        from = to;
    }
    return sqrtf(min_squared);
}

/* Seen from above. */
static vec3 nearest_on_rim(const struct collider *collider, uint32_t index) {
    vec3 nearest = collider->feet;
    float min_distance = FAR_GAP;
    for (uint32_t i = 0; i < 3; i++) {
        const vec3 from = triangle_corner(collider, index, i), offset = vec_sub(collider->feet, from),
                   edge = vec_sub(triangle_corner(collider, index, (i + 1) % 3), from);
        const float share =
            (offset.x * edge.x + offset.y * edge.y) / (edge.x * edge.x + edge.y * edge.y + TINY_LENGTH);
        const vec3 point = vec_add_scaled(from, edge, clamp(share, 0.0f, 1.0f));
        const float distance = vec_level_length(vec_sub(point, collider->feet));
        if (distance < min_distance) nearest = point;
        min_distance = least(min_distance, distance);
    }
    return nearest;
}

bool collider_walkable_point(const struct collider *collider, uint32_t index, vec3 *point) {
    *point = contact_point(collider, index);
    if (collider->contacts.kind[index] == CONTACT_FEET) return true;
    if (index >= collider->first_triangle) {
        if (collider->triangles.normal[2][index - collider->first_triangle] < collider->shape.slope_cosine)
            return false;
        *point = nearest_on_rim(collider, index);
        return true;
    }
    if (!collider->parts[index].solid) return false;
    struct posed_solid posed;
    pose_solid(&posed, collider->parts[index].solid, collider->view->origin, collider->time);
    const struct part_contact face = solid_walkable_face(&posed, &collider->shape, collider->feet);
    *point = face.point;
    return face.gap != -FAR_GAP;
}
