/* A frame names at most one level, by its hash. */
#include "client/ctl/view/derived/frame_geometry.h"

uint64_t frame_levels_key(const struct recording_frame *frame) {
    return frame->head.flags & FRAME_HAS_LEVEL ? mix64(frame->head.level_hash) | 1 : NO_LEVELS;
}

bool frame_levels_visit(struct recording *recording, const struct recording_frame *frame,
                        level_visitor *visit, void *context) {
    if (!(frame->head.flags & FRAME_HAS_LEVEL)) return true;
    struct error ignored;
    const jostle_geometry *level = recording_level(recording, frame->head.level_hash, &ignored);
    if (level) visit(context, level, frame->head.level_hash);
    return level != NULL;
}

bool frame_geometry_init(struct frame_geometry *geometry, struct recording *recording,
                         uint32_t max_obstacles) {
    *geometry = (struct frame_geometry){.recording = recording,
                                        .settings = recording_info(recording)->world.settings,
                                        .max_obstacles = max_obstacles,
                                        .memory = allocate_aligned(static_geometry_bytes(max_obstacles))};
    if (geometry->memory) static_geometry_init(geometry->memory, max_obstacles);
    return geometry->memory != NULL;
}

void frame_geometry_free(struct frame_geometry *geometry) {
    level_free(geometry->level);
    free(geometry->memory);
}

static void build_level(void *context, const jostle_geometry *level, uint64_t hash) {
    (void)hash;
    struct frame_geometry *geometry = context;
    struct error ignored;
    geometry->level =
        level_build(level, geometry->settings.units_per_metre, geometry->settings.up_axis, &ignored);
}

bool frame_geometry_update(struct frame_geometry *geometry, const struct recording_frame *frame) {
    if (frame_levels_key(frame) != geometry->levels_key) {
        level_free(geometry->level);
        geometry->level = NULL;
        geometry->levels_key = frame_levels_key(frame);
        (void)frame_levels_visit(geometry->recording, frame, build_level, geometry);
    }
    if (geometry->levels_key != NO_LEVELS && !geometry->level) return false;

    const struct frame input = {.dt = frame->head.dt,
                                .counts.obstacles = frame->head.obstacle_count,
                                .obstacles = frame->obstacles,
                                .level = geometry->level};
    geometry->params = params_for_frame(&geometry->settings, input.dt);
    geometry->params.has_floor &= !input.level;
    struct error ignored;
    return static_geometry_build(&geometry->built, geometry->memory, &input, &geometry->params, &ignored);
}
