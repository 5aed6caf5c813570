#include "client/bindings/godot/scene/static_levels.h"

#include "client/bindings/godot/scene/level_geometry.h"

struct placed_shape {
    struct body *body;
    const struct shape *shape;
};

static void sort_into_stale_levels(const struct bodies *bodies, struct array members[LEVEL_COUNT]) {
    for (size_t i = 0; i < bodies->used.bodies.count; i++) {
        struct body *body = body_at(&bodies->used.bodies, i);
        for (size_t k = 0; body->role == ROLE_STATIC && k < body->shapes.count; k++) {
            const struct shape *shape = (const struct shape *)body->shapes.items + k;
            const uint32_t level = level_of_shape(body, shape);
            if (bodies->level_is_stale[level])
                *APPEND(&members[level], struct placed_shape) = (struct placed_shape){body, shape};
        }
    }
}

static bool create_level(const struct array *members, bool flips_diagonals, const struct library *library,
                         jostle_world *world, jostle_level **level, struct error *error) {
    const struct placed_shape *placed = members->items;
    struct level_geometry collected = {0};
    for (size_t i = 0; i < members->count; i++)
        if (!level_geometry_add(&collected, placed[i].shape, placed[i].body->id, placed[i].body->layer))
            body_warn(placed[i].body,
                      "has a convex shape with over 4,096 corners, so agents collide with its box.");
    jostle_geometry geometry = level_geometry_finish(&collected);
    if (flips_diagonals && geometry.heightfield_count > 0) geometry.flags = JOSTLE_GEOMETRY_FLIP_DIAGONALS;
    const jostle_status status = library->create_level(world, &geometry, level);
    level_geometry_free(&collected);
    return status == JOSTLE_OK ||
           error_set(error, "cannot build the level from %s%s: %s",
                     to_text(CALL(from_instance_id(placed->body->node), "get_path")),
                     members->count > 1 ? " and the shapes near it" : "", library->last_error());
}

bool static_levels_build(struct static_levels *levels, struct bodies *bodies, const struct library *library,
                         jostle_world *world, struct error *error) {
    if (!memchr(bodies->level_is_stale, 1, LEVEL_COUNT)) return true;
    struct array *members = allocated(calloc(LEVEL_COUNT, sizeof *members));
    bool is_built = true;
    sort_into_stale_levels(bodies, members);
    for (uint32_t i = 0; i < LEVEL_COUNT; i++) {
        if (is_built && bodies->level_is_stale[i]) {
            library->destroy_level(levels->levels[i]);
            levels->levels[i] = NULL;
            is_built = members[i].count == 0 ||
                       create_level(&members[i], i % 2 == 1, library, world, &levels->levels[i], error);
            bodies->level_is_stale[i] = !is_built;
        }
        array_free(&members[i]);
    }
    free(members);
    return is_built;
}

bool static_levels_add_to_frame(struct static_levels *levels, bool has_floor, const struct library *library,
                                jostle_world *world, jostle_frame *frame, struct error *error) {
    static const jostle_plane plane = {.normal = {0, 1, 0}};
    static const jostle_geometry floor = {.size = sizeof floor, .plane_count = 1, .planes = &plane};
    frame->level = NULL;
    frame->level_count = 0;
    for (uint32_t i = 0; i < LEVEL_COUNT; i++)
        if (levels->levels[i]) frame->levels[frame->level_count++] = levels->levels[i];
    if (!has_floor) return true;
    if (!levels->floor && library->create_level(world, &floor, &levels->floor) != JOSTLE_OK)
        return error_set(error, "cannot build the floor: %s", library->last_error());
    frame->level = levels->floor;
    return true;
}
