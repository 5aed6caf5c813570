/* The narrow phase for all but triangles, which kernels/triangle_contacts.c takes in lanes. */
#include "daemon/physics/geometry/collider.h"

#include <string.h>

#include "daemon/physics/geometry/heightfield_surface.h"
#include "daemon/physics/geometry/solid_contact.h"

static const struct part_contact no_contact = {.gap = FAR_GAP, .kind = CONTACT_EDGE};

static struct part_contact feet_contact(vec3 feet, float height, vec3 normal, float inset) {
    return (struct part_contact){(feet.z - height) * normal.z, normal, {feet.x, feet.y, height}, CONTACT_FEET, inset};
}

static struct part_contact plane_contact(const struct collider *collider, const struct plane *plane) {
    const struct character_shape *shape = &collider->shape;
    const vec3 normal = plane->normal, feet = collider->feet;
    const float offset = plane_height(plane, collider->view->origin);
    if (normal.z >= shape->slope_cosine)
        return feet_contact(feet, -(offset + normal.x * feet.x + normal.y * feet.y) / normal.z, normal, FAR_GAP);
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
        return !part->solid->moving && is_out_of_reach(collider, &posed, contact.point) ? no_contact : contact;
    }
    if (part->piece == FLOOR_PIECE)
        return feet_contact(collider->feet, view->floor, (vec3){0.0f, 0.0f, 1.0f}, FAR_GAP);
    const uint32_t index = part->piece & PIECE_INDEX;
    return part->piece >> PIECE_KIND_SHIFT == PIECE_PLANE
               ? plane_contact(collider, &view->scenery->level->planes[index])
               : field_contact(collider, &view->scenery->level->fields[index]);
}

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
    }
}

INLINE const struct triangle_packet *packet_of(const struct collider *collider, uint32_t index, uint32_t *lane) {
    *lane = (index - collider->first_triangle) % GROUP_SLOTS;
    return &collider->packets[(index - collider->first_triangle) / GROUP_SLOTS];
}

INLINE vec3 triangle_corner(const struct collider *collider, uint32_t index, uint32_t corner) {
    uint32_t lane;
    const float(*parts)[GROUP_SLOTS] = packet_of(collider, index, &lane)->corners[corner];
    return (vec3){parts[0][lane], parts[1][lane], parts[2][lane]};
}

/* ---- Hidden parts ---- */

/* How far a part reaches along a direction, or FAR_GAP if that is endless or will change. */
static float part_extent(const struct collider *collider, uint32_t index, vec3 direction) {
    if (index >= collider->first_triangle)
        return most(most(vec_dot(direction, triangle_corner(collider, index, 0)),
                         vec_dot(direction, triangle_corner(collider, index, 1))),
                    vec_dot(direction, triangle_corner(collider, index, 2)));
    const struct solid *solid = collider->parts[index].solid;
    if (!solid || solid->moving) return FAR_GAP;
    return vec_dot(direction, vec_between(collider->view->origin, solid->centre)) +
           solid_reach(solid, solid->axes, direction);
}

bool collider_hide_behind(struct collider *collider, vec3 normal, vec3 point, float max_gap) {
    struct part_contacts *contacts = &collider->contacts;
    const float surface = vec_dot(normal, point) + FLUSH_SHARE * collider->view->rules->touch_distance;
    bool hides = false;
    for (uint32_t i = 0; i < collider->count; i++) {
        if (contacts->gap[i] > max_gap || contacts->kind[i] == CONTACT_FEET ||
            vec_dot(normal, contact_point(collider, i)) > surface || part_extent(collider, i, normal) > surface)
            continue;
        contacts->gap[i] = FAR_GAP;
        hides = true;
    }
    return hides;
}

static uint32_t highest_face(const struct collider *collider) {
    struct contact_choice highest = {NO_CONTACT, FAR_GAP};
    for (uint32_t i = 0; i < collider->count; i++)
        if (collider->contacts.kind[i] == CONTACT_FEET)
            choose_least(collider, &highest, i, -collider->contacts.point[2][i]);
    return highest.index;
}

/* ---- Colliding ---- */

static float reach_within(const struct collider_range *range, vec3 feet, float drop) {
    const vec3 offset = vec_sub(feet, range->centre);
    return least(range->radius - vec_level_length(offset),
                 least(range->above - offset.z, range->below + offset.z - drop));
}

bool collider_collide(struct collider *collider, vec3 feet, float drop, float time) {
    const float touch = collider->view->rules->touch_distance;
    /* Which parts are hidden must not depend on how deep the search went. */
    drop = most(drop, shape_dip(&collider->shape));
    collider->reach = reach_within(&collider->range, feet, drop);
    if (collider->reach < touch) {
        const float margin = most(collider->range.radius, 2.0f * touch);
        const struct collider_range range = range_around(collider, feet, margin, margin, drop);
 if (!collider_gather(collider, &range)) return false;
        collider->reach = margin;
    }
    collider->level_limit =
 collider->shape.radius + collider->range.radius - vec_level_length(vec_sub(feet, collider->range.centre));
    collider->feet = feet;
    collider->time = time;
    collider->work += collider->count + 1;
    collide_parts(collider);
    if (collider->count > collider->first_triangle) collider->view->collide_triangles(collider);
    collider->face = highest_face(collider);
    /* On a slope the capsule dips into the ground, and would catch on what lies under the surface, such as the
     * far side of a ramp. */
    collider->hides_parts = collider->face != NO_CONTACT && collider->contacts.gap[collider->face] >= -touch &&
        collider_hide_behind(collider, contact_normal(collider, collider->face), contact_point(collider, collider->face), collider->reach);
    return true;
}

void collider_shift(struct collider *collider, vec3 feet) {
    const vec3 shift = vec_sub(feet, collider->feet);
    for (uint32_t i = 0; i < collider->count; i++)
        collider->contacts.gap[i] += vec_dot(shift, contact_normal(collider, i));
    collider->reach = least(collider->reach, reach_within(&collider->range, feet, 0.0f));
    collider->feet = feet;
}

float collider_terrain_depth(const struct collider *collider, vec3 feet) {
    float depth = -FAR_GAP;
    for (const struct nearby_part *part = collider->parts; part < collider->parts + collider->first_triangle; part++) {
        if (part->piece >> PIECE_KIND_SHIFT != PIECE_FIELD) continue;
        const struct field *field = &collider->view->scenery->level->fields[part->piece & PIECE_INDEX];
        const struct field_sample sample = sample_field(field, collider->view->origin, feet.x, feet.y);
        if (sample.solid) depth = most(depth, sample.height - feet.z);
    }
    return depth;
}

/* ---- One contact ---- */

static uint32_t contact_id(const struct collider *collider, uint32_t index) {
    if (index < collider->first_triangle) return collider->parts[index].id;
    uint32_t lane;
    const struct triangle_packet *packet = packet_of(collider, index, &lane);
    return packet->id[lane];
}

struct surface_contact collider_contact(const struct collider *collider, uint32_t index) {
    struct surface_contact contact = {.gap = collider->contacts.gap[index],
                                      .normal = contact_normal(collider, index),
                                      .point = contact_point(collider, index),
                                      .kind = (enum contact_kind)collider->contacts.kind[index],
                                      .id = contact_id(collider, index),
                                      .index = index,
                                      .moves = contact_moves(collider, index),
                                      .is_floor = contact_is_floor(collider, index)};
    if (!contact.moves) return contact;
    /* Ground carries a character through the next substep, while a wall acts at once. */
    struct posed_solid posed;
    pose_solid(&posed, collider->parts[index].solid, collider->view->origin, collider->time);
    contact.velocity =
        solid_point_velocity(&posed, contact.point, contact.kind == CONTACT_FEET ? collider->view->rules->h : 0.0f);
    return contact;
}

bool collider_breaks_tie(const struct collider *collider, uint32_t index, uint32_t other) {
    float keys[2][12];
    for (uint32_t i = 0; i < 2; i++) {
        const struct surface_contact contact = collider_contact(collider, i ? other : index);
        const vec3 vectors[3] = {contact.normal, contact.point, contact.velocity};
        keys[i][0] = (float)contact.kind;
        keys[i][1] = contact.gap;
        keys[i][2] = contact.kind == CONTACT_FEET ? -collider_inset(collider, contact.index) : 0.0f;
        memcpy(&keys[i][3], vectors, sizeof vectors);
    }
    if (contact_id(collider, index) != contact_id(collider, other))
        return contact_id(collider, index) < contact_id(collider, other);
    for (uint32_t i = 0; i < 12; i++)
        if (keys[0][i] != keys[1][i]) return keys[0][i] < keys[1][i];
    return false;
}

float collider_inset(const struct collider *collider, uint32_t index) {
    if (index < collider->first_triangle) return collider->parts[index].inset;
    float min_squared = FAR_GAP;
    vec3 from = vec_sub(triangle_corner(collider, index, 2), collider->feet);
    for (uint32_t i = 0; i < 3; i++) {
        const vec3 to = vec_sub(triangle_corner(collider, index, i), collider->feet), edge = vec_sub(to, from);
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
        uint32_t lane;
        const struct triangle_packet *packet = packet_of(collider, index, &lane);
        if (packet->normal[2][lane] < collider->shape.slope_cosine) return false;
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
