#include "daemon/engine/physics/scenery.h"

#include <stdatomic.h>

#include "daemon/engine/physics/bvh.h"
#include "daemon/engine/physics/geometry/outlines.h"
#include "daemon/engine/physics/obstacle_grid.h"
#include "daemon/engine/physics/solids.h"
#include "shm/validate/obstacle_check.h"

/* A step looks at one node, leaf, row or obstacle. Even with no room, a search must get to the leaves. */
enum { STEPS_PER_PIECE = 64, LEAST_STEPS = 4096 };

/* Small, since the grid is built in every frame, by one task. */
static const struct part_allowance obstacle_allowance = {.per_part = 4, .spare = 16384, .first_tier = 1};

static size_t outline_bytes(uint32_t count) { return (count * sizeof(struct part_outline) + 63) / 64 * 64; }

size_t scenery_bytes(uint32_t max_obstacles) {
    return max_obstacles ? obstacle_grid_bytes(max_obstacles) + outline_bytes(max_obstacles) +
                               part_grid_max_bytes(max_obstacles, obstacle_allowance)
                         : 0;
}

static bool stage_obstacles(struct solid *staged, const struct solver_frame *frame, const struct rules *rules,
                            struct error *error) {
    const uint32_t up_axis = rules->z_axis == 1 ? JOSTLE_UP_Y : JOSTLE_UP_Z;
    for (uint32_t i = 0; i < frame->obstacle_count; i++) {
        const jostle_obstacle obstacle = frame->obstacles[i];
        /* Keeps the compiler from reading the game's memory again in place of the copy. */
        atomic_signal_fence(memory_order_seq_cst);
        if (!check_obstacle(&obstacle, i, rules->metre, up_axis, rules->dt, error)) return false;
        solid_from_obstacle(&staged[i], &obstacle, rules);
    }
    return true;
}

static void copy_outline(const void *outlines, uint32_t index, struct part_outline *outline) {
    *outline = ((const struct part_outline *)outlines)[index];
}

/* Building a grid asks for each outline several times, so they are made once, at the start of the memory. */
static void list_obstacle_parts(struct scenery *scenery, char *memory, const struct rules *rules) {
    struct part_outline *outlines = (void *)memory;
    for (uint32_t i = 0; i < scenery->obstacle_count; i++) {
        outline_solid(&outlines[i], &scenery->obstacles[i], rules);
        outlines[i].piece = piece_of(PIECE_OBSTACLE, i);
    }
    const struct part_source source = {copy_outline, outlines, scenery->obstacle_count, PART_APRON,
                                       obstacle_allowance};
    struct part_grid_plan plan;
    part_grid_plan(&source, &plan);
    part_grid_build(&scenery->obstacle_parts, memory + outline_bytes(scenery->obstacle_count), &source,
                    &plan);
}

bool scenery_build(struct scenery *scenery, void *memory, const struct solver_frame *frame,
                   const struct rules *rules, struct error *error) {
    *scenery = (struct scenery){.level = frame->level};
    if (frame->obstacle_count == 0) return true;

    struct obstacle_grid *grid = obstacle_grid_init(memory, frame->obstacle_count);
    if (!stage_obstacles(grid->staged, frame, rules, error)) return false;
    obstacle_grid_build(grid, rules);
    scenery->obstacle_count = grid->count;
    scenery->obstacles = grid->solids;
    scenery->grid = grid;
    list_obstacle_parts(scenery, (char *)memory + obstacle_grid_bytes(grid->count), rules);
    return true;
}

static bool reaches_behind(const struct bounds *box, const struct plane *plane, const struct rules *rules) {
    const double coarse_tick = (double)rules->tick * (1 << COARSE_SHIFT);
    const float normal[3] = {plane->normal.x, plane->normal.y, plane->normal.z};
    double height = 0.0;
    for (int i = 0; i < 3; i++) {
        const int32_t deepest = normal[i] > 0.0f ? box->low[i] : box->high[i];
        height += ((double)deepest * coarse_tick - plane->point[i]) * (double)normal[i];
    }
    return height <= coarse_tick;
}

static bool find_planes(const struct level *level, const struct rules *rules, struct piece_search *search) {
    const struct bounds everywhere = {{INT32_MIN, INT32_MIN, INT32_MIN}, {INT32_MAX, INT32_MAX, INT32_MAX}};
    for (uint32_t i = 0; i < level->plane_count; i++) {
        const struct plane *plane = &level->planes[i];
        if (!reaches_behind(&search->box, plane, rules)) continue;
        const struct found_piece piece = {everywhere, piece_of(PIECE_PLANE, i), plane->layer};
        if (!piece_search_offer(search, &piece)) return false;
    }
    return true;
}

uint32_t scenery_find(const struct scenery *scenery, const struct rules *rules, const struct bounds *box,
                      uint32_t mask, struct found_piece *found, uint32_t room) {
    const struct level *level = scenery->level;
    struct piece_search search = {.box = *box,
                                  .mask = mask,
                                  .found = found,
                                  .room = room,
                                  .steps_left = LEAST_STEPS + STEPS_PER_PIECE * (int64_t)room};
    if (scenery->grid && !obstacle_grid_find(scenery->grid, &search)) return room + 1;
    if (level && !(find_planes(level, rules, &search) && bvh_find(level->bvh, &search))) return room + 1;
    return search.count;
}
