/* The scene of the city study: where on a grid map the agents, the goals and the buildings are. z is up. */
#pragma once
#include "tests/bench/navigation/game.h"
#include "tests/bench/navigation/grid_map.h"

enum { CITY_GOALS = 50, CITY_BUILDINGS = 9 };
#define CITY_SPEED 3.0f
#define CITY_ACCELERATION 10.0f

/* The ways in which a tenth of the agents are chosen for a new goal. */
enum city_order {
    CITY_ORDER_ARMY,      /* those nearest one corner go to the opposite corner */
    CITY_ORDER_SCATTERED, /* agents from all over the map go to a third corner */
    CITY_ORDER_COUNT
};

struct city_scene {
    struct grid_map map;
    jostle_geometry geometry;
    /* Cells as y * width + x, of uint32_t. The free ones are shuffled. The others are the largest connected
     * region. */
    struct array free_cells, main_region;
};

/* `scene` must be zeroed. Call city_scene_free even after a failure. */
bool city_scene_load(struct city_scene *scene, const char *path, struct error *error);
void city_scene_free(struct city_scene *scene);

/* Opens a game with the agents in place and under orders. */
bool city_open_game(const struct city_scene *scene, const struct plan *plan, uint32_t agent_count,
                    struct game *game, struct error *error);

/* Each of these changes the game's next frame. The first may be called CITY_BUILDINGS times, and the second
 * once for each kind. */
bool city_add_building(const struct city_scene *scene, struct game *game, struct error *error);
bool city_give_order(const struct city_scene *scene, struct game *game, enum city_order kind,
                     struct error *error);

/* Appends the free ground to the array as triangles of nine floats, with y up. Returns false if memory runs
 * out. */
bool city_ground_triangles(const struct city_scene *scene, struct array *triangles);
