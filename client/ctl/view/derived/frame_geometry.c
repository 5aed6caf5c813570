/* One level set lasts through all the frames, so the caches that read it can follow its log of changes. */
#include "client/ctl/view/derived/frame_geometry.h"

bool frame_geometry_init(struct frame_geometry *geometry, const struct world_settings *settings,
                         struct recording *recording, uint32_t max_obstacles) {
    *geometry = (struct frame_geometry){.recording = recording,
                                        .settings = *settings,
                                        .max_obstacles = max_obstacles,
                                        .memory = allocate_aligned(static_geometry_bytes(max_obstacles)),
                                        .level_set = level_set_create()};
    if (geometry->memory) static_geometry_init(geometry->memory, max_obstacles);
    return geometry->memory && geometry->level_set;
}

void frame_geometry_free(struct frame_geometry *geometry) {
    level_set_destroy(geometry->level_set);
    built_levels_free(&geometry->levels);
    free(geometry->memory);
}

/* A failure is remembered too, so that a damaged level is not read again for every frame. */
static bool update_levels(struct frame_geometry *geometry, const struct recorded_frame *head) {
    if (frame_levels_key(head) == geometry->levels_key) return geometry->has_valid_levels;
    const struct array *levels = &geometry->levels.levels;
    struct error ignored;
    geometry->levels_key = frame_levels_key(head);
    geometry->has_valid_levels =
        built_levels_load(&geometry->levels, geometry->recording, head, &ignored) &&
        level_set_update(geometry->level_set, levels->items, (uint32_t)levels->count, &ignored);
    return geometry->has_valid_levels;
}

bool frame_geometry_update(struct frame_geometry *geometry, const struct recording_frame *frame) {
    const bool has_levels = frame->head.flags & FRAME_HAS_LEVEL;
    if (has_levels && !update_levels(geometry, &frame->head)) return false;
    const struct frame input = {.dt = frame->head.dt,
                                .counts.obstacles = frame->head.obstacle_count,
                                .obstacles = frame->obstacles,
                                .levels = has_levels ? geometry->level_set : NULL};
    geometry->params = params_for_frame(&geometry->settings, input.dt);
    geometry->params.has_floor &= !has_levels;
    struct error ignored;
    return static_geometry_build(&geometry->built, geometry->memory, &input, &geometry->params, &ignored);
}
