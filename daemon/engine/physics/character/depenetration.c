/* Moves a character out of geometry that it overlaps, such as a building that has appeared around it.
 * character.h declares these functions and defines the terms. */
#include "daemon/engine/physics/character/walkable.h"

/* Exits are tried through each side of at most this many primitives. */
enum { MAX_EMBEDDING_PARTS = 4, PRIMITIVE_EXITS = 6 };

/* Multiplies the distance of an exit that leads a walker down, or up by more than its own height. */
#define VERTICAL_EXIT_COST 10.0f

/* A direction counts as sideways while its |z| is at most this. */
#define SIDEWAYS_NORMAL 0.7f

/* ---- Ways out of primitives ---- */

struct exit {
    vec3 direction;
    float distance, cost;
};

struct exits {
    uint32_t count;
    struct exit list[MAX_EMBEDDING_PARTS * PRIMITIVE_EXITS]; /* sorted by rising cost */
};

static bool collide_probe(struct character *character, struct character_shape shape, vec3 feet, float drop) {
    const float margin = 2.0f * touch_distance(character);
    character->probe.shape = shape;
    const struct collider_range range = range_around(&character->probe, feet, margin, margin, drop);
    return collider_gather(&character->probe, &range) &&
           collider_collide(&character->probe, feet, drop, character->body.time);
}

/* Returns whether the character fits at `feet`. Parts low enough to step onto do not count. */
static bool is_free(struct character *character, vec3 feet) {
    struct character_shape shape = character->body.shape;
    const float step = minf(character->step_height, shape.spine);
    shape.spine -= step;
    if (!collide_probe(character, shape, vec_raised(feet, step), 0.0f)) return false;
    for (uint32_t i = 0; i < character->probe.count; i++)
        if (character->probe.contacts.gap[i] < -0.1f * shape.radius) return false;
    return true;
}

/* Returns whether there is a face to stand on, from a step above the feet to the character's height below. */
static bool has_ground(struct character *character) {
    const struct character_shape shape = character->body.shape;
    const struct collider *probe = &character->probe;
    const float height = shape.spine + 2.0f * shape.radius;
    if (!collide_probe(character, shape, character->body.feet, height)) return false;
    for (uint32_t n = 0; n < probe->near_count; n++) {
        const uint32_t i = probe->near[n];
        if (probe->contacts.kind[i] == CONTACT_FEET && probe->contacts.gap[i] >= -character->step_height &&
            probe->contacts.gap[i] <= height)
            return true;
    }
    return false;
}

/* For a sphere or an upright cylinder, the first axis points horizontally from its centre toward the feet. */
static void find_exit_axes(const struct posed_primitive *posed, vec3 feet, vec3 axes[3]) {
    const struct primitive *primitive = posed->primitive;
    for (uint32_t i = 0; i < 3; i++) axes[i] = posed->axes[i];
    if (primitive->shape == JOSTLE_SHAPE_BOX) return;
    if (primitive->shape == JOSTLE_SHAPE_SPHERE) axes[2] = VEC_UP;
    axes[0] =
        vec_planar_direction(primitive->upright ? vec_sub(feet, posed->centre) : vec_cross(axes[2], VEC_UP));
    axes[1] = vec_cross(axes[2], axes[0]);
}

static void add_exit(struct exits *exits, struct exit exit) {
    uint32_t at = exits->count++;
    for (; at > 0 && exits->list[at - 1].cost > exit.cost; at--) exits->list[at] = exits->list[at - 1];
    exits->list[at] = exit;
}

/* Adds an exit through each side of a primitive. A grounded walker never exits down, or up by over a step. */
static void add_exits(const struct character *character, const struct posed_primitive *posed,
                      bool is_grounded, struct exits *exits) {
    const struct character_shape *shape = &character->body.shape;
    const vec3 base = vec_raised(character->body.feet, shape->radius);
    vec3 axes[3];
    find_exit_axes(posed, character->body.feet, axes);
    for (uint32_t i = 0; i < PRIMITIVE_EXITS; i++) {
        const vec3 direction = vec_scale(axes[i / 2], i % 2 ? -1.0f : 1.0f);
        const float distance = shape->radius + primitive_extent(posed->primitive, posed->axes, direction) -
                               vec_dot(vec_sub(base, posed->centre), direction) -
                               minf(direction.z * shape->spine, 0.0f);
        const bool climbs = is_walkable(shape, direction.z), sinks = direction.z < -SIDEWAYS_NORMAL;
        if (is_grounded &&
            (sinks || (climbs && distance > character->step_height + touch_distance(character))))
            continue;
        const bool is_costly =
            !character->flies && (sinks || (climbs && distance > shape->spine + 2.0f * shape->radius));
        add_exit(exits,
                 (struct exit){direction, distance, is_costly ? VERTICAL_EXIT_COST * distance : distance});
    }
}

/* Finds the cheapest exit that ends in free space. If none does, gives the cheapest and returns false. */
static bool find_exit(struct character *character, const uint32_t *indices, uint32_t count,
                      struct exit *exit) {
    const struct collider *body = &character->body;
    const bool is_grounded = !character->flies && has_ground(character);
    struct exits exits = {.count = 0};
    for (uint32_t i = 0; i < count; i++) {
        struct posed_primitive posed;
        pose_primitive(&posed, contact_primitive(body, indices[i]), character->view.origin, body->time);
        add_exits(character, &posed, is_grounded, &exits);
    }
    for (uint32_t i = 0; i < exits.count; i++) {
        *exit = exits.list[i];
        /* Looking no farther than one second's travel keeps the coordinates in range. */
        const float distance = minf(exit->distance, character->view.params->top_speed);
        if (is_free(character, vec_add_scaled(body->feet, exit->direction, distance))) return true;
    }
    *exit = exits.count > 0 ? exits.list[0] : (struct exit){.direction = {1.0f, 0.0f, 0.0f}};
    return false;
}

/* ---- Overlaps ---- */

/* A character is embedded if its axis is inside a primitive, or the top is too high to step onto. */
static bool is_embedded(const struct character *character, uint32_t index) {
    const struct collider *body = &character->body;
    if (body->contacts.kind[index] == CONTACT_INSIDE) return true;
    return !character->flies && contact_primitive(body, index) && is_ground_contact(body, index) &&
           body->contacts.gap[index] < -touch_distance(character) &&
           body->contacts.point[2][index] > body->feet.z + character->step_height + touch_distance(character);
}

/* If the primitive is a ceiling, being above the lower sphere, points the overlap's normal out below it. */
static bool find_underside(const struct collider *body, struct overlap *overlap) {
    struct posed_primitive posed;
    pose_primitive(&posed, contact_primitive(body, overlap->index), body->view->origin, body->time);
    const vec3 centre = vec_raised(body->feet, body->shape.radius),
               offset = offset_from_primitive(&posed, centre);
    const float distance = vec_length(offset);
    if (offset.z >= -SIDEWAYS_NORMAL * distance) return false;
    overlap->normal = vec_scale(offset, 1.0f / distance);
    overlap->point = vec_sub(centre, offset);
    overlap->is_face = true;
    return true;
}

/* Lists the first primitives that embed the character, in an order that does not depend on their indices. */
static uint32_t choose_embedding_parts(const struct character *character,
                                       uint32_t indices[MAX_EMBEDDING_PARTS]) {
    const struct overlaps *overlaps = &character->overlaps;
    uint32_t count = 0;
    for (const struct overlap *overlap = overlaps->list; overlap < overlaps->list + overlaps->count;
         overlap++) {
        if (!overlap->embedded) continue;
        uint32_t at = count;
        for (; at > 0 && collider_breaks_tie(&character->body, overlap->index, indices[at - 1]); at--)
            if (at < MAX_EMBEDDING_PARTS) indices[at] = indices[at - 1];
        if (at < MAX_EMBEDDING_PARTS) indices[at] = overlap->index;
        count += count < MAX_EMBEDDING_PARTS;
    }
    return count;
}

/* Gives one common exit direction to all the primitives that embed the character. Under a ceiling, the
 * character is pushed down instead, unless a free exit is within two radii. */
static void choose_exit_directions(struct character *character, struct overlap_summary *summary) {
    uint32_t indices[MAX_EMBEDDING_PARTS];
    const uint32_t count = choose_embedding_parts(character, indices);
    if (count == 0) return;
    struct exit exit;
    const bool is_free_exit = find_exit(character, indices, count, &exit);
    const bool is_near = is_free_exit && exit.distance <= 2.0f * character->body.shape.radius;
    for (uint32_t i = 0; i < character->overlaps.count; i++) {
        struct overlap *overlap = &character->overlaps.list[i];
        if (!overlap->embedded) continue;
        overlap->embedded = is_near || !find_underside(&character->body, overlap);
        if (overlap->embedded) overlap->normal = exit.direction;
        summary->is_embedded |= overlap->embedded;
    }
    summary->is_trapped = summary->is_embedded && !is_free_exit;
}

/* Makes cull planes of the deepest static faces, and drops the other overlaps that lie behind them. */
static void choose_cull_planes(struct character *character) {
    struct collider *body = &character->body;
    struct overlaps *overlaps = &character->overlaps;
    for (overlaps->cull_plane_count = 0; overlaps->cull_plane_count < MAX_CULL_PLANES;
         overlaps->cull_plane_count++) {
        struct contact_choice deepest = {NO_CONTACT, -touch_distance(character)};
        struct overlap *cull_plane = NULL;
        for (struct overlap *overlap = overlaps->list; overlap < overlaps->list + overlaps->count;
             overlap++) {
            if (!overlap->is_face || contact_moves(body, overlap->index)) continue;
            choose_min(body, &deepest, overlap->index, -overlap->depth);
            if (deepest.index == overlap->index) cull_plane = overlap;
        }
        if (!cull_plane) return;
        cull_plane->is_face = false;
        overlaps->cull_planes[overlaps->cull_plane_count].normal = cull_plane->normal;
        overlaps->cull_planes[overlaps->cull_plane_count].point = cull_plane->point;
        collider_hide_behind(body, cull_plane->normal, cull_plane->point);
        body->contacts.gap[cull_plane->index] = -cull_plane->depth;
        uint32_t kept = 0;
        for (uint32_t i = 0; i < overlaps->count; i++)
            if (body->contacts.gap[overlaps->list[i].index] < FAR_GAP)
                overlaps->list[kept++] = overlaps->list[i];
        overlaps->count = kept;
    }
}

struct overlap_summary find_overlaps(struct character *character, float min_depth, bool with_ground,
                                     float duration) {
    const struct collider *body = &character->body;
    struct overlaps *overlaps = &character->overlaps;
    struct overlap_summary summary = {.max_depth = 0.0f};
    overlaps->count = 0;
    overlaps->gather_count = body->gather_count;
    overlaps->feet = body->feet;
    overlaps->scale = 1.0f;
    for (uint32_t n = 0; n < body->near_count; n++) {
        const uint32_t i = body->near[n];
        const float depth = -body->contacts.gap[i];
        /* A heightfield is not convex, so no plane can replace it. */
        if (depth <= min_depth || contact_is_heightfield(body, i)) continue;
        const bool embedded = is_embedded(character, i);
        if (!with_ground && !embedded && !character->flies && is_ground_contact(body, i) &&
            depth <= character->step_height * body->contacts.normal[2][i] + touch_distance(character))
            continue;
        overlaps->list[overlaps->count++] =
            (struct overlap){.index = i,
                             .normal = contact_normal(body, i),
                             .depth = depth,
                             .embedded = embedded,
                             .is_face = !embedded && body->contacts.kind[i] == CONTACT_FACE,
                             .is_cone = body->contacts.kind[i] == CONTACT_FOOT_CONE,
                             .point = contact_point(body, i)};
        summary.max_depth = maxf(summary.max_depth, depth);
    }
    choose_exit_directions(character, &summary);
    choose_cull_planes(character);

    const float max_push = character->view.params->depenetration_speed * duration;
    for (struct overlap *overlap = overlaps->list; overlap < overlaps->list + overlaps->count; overlap++) {
        const float approach = contact_moves(body, overlap->index)
                                   ? vec_dot(collider_contact(body, overlap->index).velocity, overlap->normal)
                                   : 0.0f;
        overlap->push =
            maxf((overlap->embedded ? max_push : minf(overlap->depth, max_push)) + approach * duration, 0.0f);
    }
    return summary;
}

bool character_collide(struct character *character, vec3 feet, float drop, float time) {
    struct collider *body = &character->body;
    const struct overlaps *overlaps = &character->overlaps;
    if (!collider_collide(body, feet, drop, time)) return false;
    if (overlaps->count == 0) return true;
    if (overlaps->gather_count != body->gather_count) return false;

    for (uint32_t i = 0; i < overlaps->cull_plane_count; i++)
        collider_hide_behind(body, overlaps->cull_planes[i].normal, overlaps->cull_planes[i].point);
    struct part_contacts *contacts = &body->contacts;
    for (const struct overlap *overlap = overlaps->list; overlap < overlaps->list + overlaps->count;
         overlap++) {
        const uint32_t i = overlap->index;
        const vec3 normal = overlap->normal;
        const vec3 point = vec_add_scaled(
            vec_raised(feet, body->shape.radius + (normal.z < 0.0f ? body->shape.spine : 0.0f)), normal,
            -body->shape.radius);
        contacts->gap[i] = vec_dot(normal, vec_sub(feet, overlaps->feet)) - overlaps->scale * overlap->push;
        contacts->kind[i] = overlap->is_cone ? CONTACT_FOOT_CONE : CONTACT_FACE;
        contacts->normal[0][i] = normal.x;
        contacts->normal[1][i] = normal.y;
        contacts->normal[2][i] = normal.z;
        contacts->point[0][i] = point.x;
        contacts->point[1][i] = point.y;
        contacts->point[2][i] = point.z;
    }
    collider_list_near(body, FAR_GAP);
    return true;
}
