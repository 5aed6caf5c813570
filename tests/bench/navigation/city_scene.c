/* Chooses the places of the city study on its map, from fixed seeds. */
#include "tests/bench/navigation/city_scene.h"

#include "client/ctl/cli/format.h"
#include "tests/support/random.h"

enum { BUILDING_CELLS = 8, MAX_BUILDING_TRIES = 100000 };
#define BUILDING_HEIGHT_M 3.0f

/* Recast takes in every voxel that a triangle touches, so the ground stops just short of the walls. */
#define GROUND_INSET_M 0.01f

/* ---- The map's cells */

static uint32_t cell_at(const struct array *cells, size_t index) {
    return ((const uint32_t *)cells->items)[index];
}

static void centre_of(const struct grid_map *map, uint32_t cell, double position[2]) {
    const uint32_t row = cell / map->width;
    position[0] = cell % map->width + 0.5;
    position[1] = row + 0.5;
}

/* Lists the cells that are connected to `first`, breadth first, and returns their number. */
static size_t flood_fill(const struct grid_map *map, uint32_t first, bool *is_seen, uint32_t *region) {
    static const int steps[4][2] = {{1, 0}, {-1, 0}, {0, 1}, {0, -1}};
    const int64_t width = map->width;
    size_t count = 0;
    is_seen[first] = true;
    region[count++] = first;
    for (size_t i = 0; i < count; i++)
        for (int step = 0; step < 4; step++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a map with a cell has a nonzero width. */
            const int64_t x = region[i] % width + steps[step][0], y = region[i] / width + steps[step][1];
            const int64_t cell = y * width + x;
            if (!grid_map_is_free(map, x, y) || is_seen[cell]) continue;
            is_seen[cell] = true;
            region[count++] = (uint32_t)cell;
        }
    return count;
}

static void list_regions(struct city_scene *scene, bool *is_seen) {
    const struct grid_map *map = &scene->map;
    for (uint32_t cell = 0; cell < map->width * map->height; cell++) {
        if (!map->is_free[cell] || is_seen[cell]) continue;
        uint32_t *region = (uint32_t *)scene->free_cells.items + scene->free_cells.count;
        const size_t count = flood_fill(map, cell, is_seen, region);
        scene->free_cells.count += count;
        if (count <= scene->main_region.count) continue;
        memcpy(scene->main_region.items, region, count * sizeof *region);
        scene->main_region.count = count;
    }
}

static void shuffle(const struct array *array) {
    uint32_t *cells = array->items;
    uint64_t random = 1;
    for (uint32_t i = (uint32_t)array->count; i > 1; i--) {
        const uint32_t chosen = random_below(&random, i), last = cells[i - 1];
        cells[i - 1] = cells[chosen];
        cells[chosen] = last;
    }
}

bool city_scene_load(struct city_scene *scene, const char *path, struct error *error) {
    if (!grid_map_read(path, &scene->map, error) ||
        !grid_map_make_level(&scene->map, &scene->geometry, error))
        return false;
    const size_t count = (size_t)scene->map.width * scene->map.height;
    bool *is_seen = calloc(count, sizeof *is_seen);
    const bool ok = is_seen && array_reserve(&scene->free_cells, count, sizeof(uint32_t)) &&
                    array_reserve(&scene->main_region, count, sizeof(uint32_t));
    if (ok) list_regions(scene, is_seen);
    free(is_seen);
    shuffle(&scene->free_cells);
    return ok || error_set(error, "%s: out of memory", path);
}

void city_scene_free(struct city_scene *scene) {
    free(scene->map.is_free);
    free((void *)scene->geometry.obstacles);
    array_free(&scene->free_cells);
    array_free(&scene->main_region);
}

static uint32_t random_main_cell(const struct city_scene *scene, uint64_t *random) {
    return cell_at(&scene->main_region, random_below(random, (uint32_t)scene->main_region.count));
}

/* ---- Agents and goals */

/* Returns an order to the new goal. */
static jostle_order add_goal(const struct city_scene *scene, struct game *game, uint32_t cell) {
    jostle_goal *goal = &game->goals[game->goal_count++];
    *goal = (jostle_goal){.id = game->goal_count};
    centre_of(&scene->map, cell, goal->position);
    return (jostle_order){.goal = goal->id, .speed = CITY_SPEED};
}

static void place_agents(const struct city_scene *scene, struct game *game, uint32_t count) {
    jostle_order orders[CITY_GOALS];
    uint64_t random = 2;
    for (int i = 0; i < CITY_GOALS; i++) orders[i] = add_goal(scene, game, random_main_cell(scene, &random));
    scene_place(SCENE_SWARM, game->runner.agents, count);
    for (uint32_t i = 0; i < count; i++) {
        centre_of(&scene->map, cell_at(&scene->free_cells, i), game->runner.agents[i].position);
        game->orders[i] = orders[i % CITY_GOALS];
    }
}

bool city_open_game(const struct city_scene *scene, const struct plan *plan, uint32_t agent_count,
                    struct game *game, struct error *error) {
    if (agent_count > scene->free_cells.count)
        return error_set(error, "--agents: the city has room for %s agents",
                         format_number(scene->free_cells.count).text);
    const struct game_setup setup = {.name = "city",
                                     .agent_count = agent_count,
                                     .max_goals = CITY_GOALS + CITY_ORDER_COUNT,
                                     .max_obstacles = CITY_BUILDINGS,
                                     .dt = SCENE_DT_S,
                                     .max_acceleration = CITY_ACCELERATION,
                                     .geometry = &scene->geometry};
    if (!game_open(game, plan, &setup, error)) return false;
    game->profile.flags = JOSTLE_PROFILE_AVOIDS;
    place_agents(scene, game, agent_count);
    return true;
}

/* Returns the cell of the main region that lies furthest along the direction. */
static uint32_t furthest_cell(const struct city_scene *scene, double x, double y) {
    uint32_t best = 0;
    double best_along = 0;
    for (size_t i = 0; i < scene->main_region.count; i++) {
        double position[2];
        centre_of(&scene->map, cell_at(&scene->main_region, i), position);
        const double along = x * position[0] + y * position[1];
        if (i > 0 && along <= best_along) continue;
        best = cell_at(&scene->main_region, i);
        best_along = along;
    }
    return best;
}

static double diagonal_of(const jostle_agent *agent) { return agent->position[0] + agent->position[1]; }

static bool order_army(struct game *game, jostle_order order, struct error *error) {
    const uint32_t count = game->runner.spec.agent_count;
    double *diagonals = calloc(count, sizeof *diagonals);
    if (!diagonals) return error_set(error, "not enough memory for %u agents", count);
    for (uint32_t i = 0; i < count; i++) diagonals[i] = diagonal_of(&game->runner.agents[i]);
    const double limit = measure_percentile(diagonals, count, 100 / PLAN_SIZE_STEP);
    free(diagonals);
    for (uint32_t i = 0; i < count; i++)
        if (diagonal_of(&game->runner.agents[i]) <= limit) game->orders[i] = order;
    return true;
}

bool city_give_order(const struct city_scene *scene, struct game *game, enum city_order kind,
                     struct error *error) {
    if (kind == CITY_ORDER_ARMY)
        return order_army(game, add_goal(scene, game, furthest_cell(scene, 1, 1)), error);
    const jostle_order order = add_goal(scene, game, furthest_cell(scene, -1, 1));

    /* The first agents are a random sample of the map, and come from all the goals alike. */
    for (uint32_t i = 0; i * PLAN_SIZE_STEP < game->runner.spec.agent_count; i++) game->orders[i] = order;
    return true;
}

/* ---- Buildings */

static bool is_free_lot(const struct grid_map *map, uint32_t x, uint32_t y) {
    for (uint32_t row = y; row < y + BUILDING_CELLS; row++)
        if (!grid_map_is_free(map, x, row) || grid_map_run_end(map, x, row) < x + BUILDING_CELLS)
            return false;
    return true;
}

bool city_add_building(const struct city_scene *scene, struct game *game, struct error *error) {
    const float half = BUILDING_CELLS / 2.0f;
    uint64_t random = mix64(game->obstacle_count + 1);
    for (int i = 0; i < MAX_BUILDING_TRIES; i++) {
        const uint32_t cell = random_main_cell(scene, &random), x = cell % scene->map.width,
                       y = cell / scene->map.width;
        if (!is_free_lot(&scene->map, x, y)) continue;
        const uint32_t index = game->obstacle_count++;
        game->obstacles[index] =
            (jostle_obstacle){.position = {(double)x + half, (double)y + half, BUILDING_HEIGHT_M / 2},
                              .half_extents = {half, half, BUILDING_HEIGHT_M / 2},
                              .id = scene->geometry.obstacle_count + 1 + index,
                              .shape = JOSTLE_SHAPE_BOX};
        return true;
    }
    return error_set(error, "the city has no free square of %d m for a building", BUILDING_CELLS);
}

/* ---- The ground, for Recast */

static bool add_rectangle(struct array *triangles, uint32_t first_x, uint32_t end_x, uint32_t y) {
    const float x0 = (float)first_x + GROUND_INSET_M, x1 = (float)end_x - GROUND_INSET_M;
    const float z0 = (float)y + GROUND_INSET_M, z1 = (float)(y + 1) - GROUND_INSET_M;
    const float halves[2][9] = {{x0, 0, z0, x0, 0, z1, x1, 0, z1}, {x0, 0, z0, x1, 0, z1, x1, 0, z0}};
    for (int i = 0; i < 2; i++) {
        float *corners = array_add(triangles, sizeof halves[i]);
        if (!corners) return false;
        memcpy(corners, halves[i], sizeof halves[i]);
    }
    return true;
}

bool city_ground_triangles(const struct city_scene *scene, struct array *triangles) {
    const struct grid_map *map = &scene->map;
    for (uint32_t y = 0; y < map->height; y++)
        for (uint32_t x = 0, end; x < map->width; x = end) {
            end = grid_map_run_end(map, x, y);
            if (grid_map_is_free(map, x, y) && !add_rectangle(triangles, x, end, y)) return false;
        }
    return true;
}
