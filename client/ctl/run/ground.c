/* Obstacles and blasts are placed first, because agents and goals may be on top of the obstacles. */
#include "client/ctl/run/ground.h"

#include <math.h>

#include "client/ctl/run/obstacles.h"

/* ---- Rays */

enum { RAYS_PER_FRAME = 16384 };

_Static_assert((int)RAYS_PER_FRAME >= SCENE_MAX_OBSTACLES + SCENE_MAX_BLASTS,
               "the rays of all obstacles and blasts fit in one frame");

/* A ray that started exactly on a surface could miss it. */
#define RAY_CLEARANCE_M 0.05

struct ray_caster {
    struct loaded_scene *scene;
    jostle_world *world;
    jostle_level *level;
    jostle_frame *frame;
    const jostle_output *output;
    struct error *error;
};

static bool begin_rays(struct ray_caster *caster) {
    if (jostle_begin_frame(caster->world, &caster->frame) != JOSTLE_OK)
        return error_from_library(caster->error);
    caster->frame->level = caster->level;
    return true;
}

/* The ray goes straight down, to below the lowest geometry. */
static jostle_query *add_ray(const struct ray_caster *caster, double x, double y, double z) {
    const double drop = z - caster->scene->bottom;
    jostle_query *query = &caster->frame->queries[caster->frame->query_count++];
    *query = (jostle_query){.kind = JOSTLE_QUERY_SWEEP,
                            .flags = JOSTLE_QUERY_SKIP_AGENTS | JOSTLE_QUERY_FIRST_HITS,
                            .position = {x, y, z + RAY_CLEARANCE_M},
                            .direction = {0, 0, -1},
                            .distance = (float)((drop > 0 ? drop : 0) + 1)};
    return query;
}

/* If the ray hit nothing, the error names `part` as the culprit. */
static bool read_hit_height(const struct ray_caster *caster, uint32_t ray, const struct scene_part *part,
                            double *height) {
    const jostle_answer *answer = &caster->output->answers[ray];
    const double *start = caster->frame->queries[ray].position;
    if (answer->hit_count == 0)
        return scene_part_error(caster->error, caster->scene->file, part,
                                "there is no ground under [%.1f, %.1f]; move it onto the level%s", start[0],
                                start[1], caster->scene->level.has_floor ? "" : ", or add floor: yes");
    *height = caster->output->hits[answer->first_hit].point[2];
    return true;
}

/* ---- Obstacles, blasts and agents */

static bool ground_obstacles_and_blasts(struct ray_caster *caster) {
    struct loaded_scene *scene = caster->scene;
    const struct scene_file *file = scene->file;
    if (!begin_rays(caster)) return false;
    for (uint32_t i = 0; i < file->obstacle_count; i++)
        add_ray(caster, file->obstacles[i].position.at[0], file->obstacles[i].position.at[1],
                caster->scene->top);
    for (uint32_t i = 0; i < file->blast_count; i++)
        add_ray(caster, file->blasts[i].position.at[0], file->blasts[i].position.at[1], caster->scene->top);
    if (!submit_and_wait(caster->world, &caster->output, caster->error)) return false;

    for (uint32_t i = 0; i < file->obstacle_count; i++)
        if (file->obstacles[i].position.count == 2 &&
            !read_hit_height(caster, i, &file->obstacles[i].part, &scene->obstacle_ground_heights[i]))
            return false;
    for (uint32_t i = 0; i < file->blast_count; i++)
        if (file->blasts[i].position.count == 2 &&
            !read_hit_height(caster, file->obstacle_count + i, &file->blasts[i].part,
                             &scene->blast_ground_heights[i]))
            return false;
    return true;
}

static void extend_height_range(struct loaded_scene *scene) {
    for (uint32_t i = 0; i < scene->file->obstacle_count; i++) {
        const jostle_obstacle obstacle =
            obstacle_record(scene->file, i, scene->obstacle_ground_heights[i], 0);
        scene->top = fmax(scene->top, obstacle.position[2] + obstacle_half_height(&obstacle));
        scene->bottom = fmin(scene->bottom, obstacle.position[2] - obstacle_half_height(&obstacle));
    }
}

/* Queries see obstacles where they are at the end of the frame, so these have their velocities removed. */
static void add_first_obstacles(const struct ray_caster *caster) {
    const struct loaded_scene *scene = caster->scene;
    for (uint32_t i = 0; i < scene->file->obstacle_count; i++) {
        if (!obstacle_is_present(scene->file, i, 0)) continue;
        jostle_obstacle *obstacle = &caster->frame->obstacles[caster->frame->obstacle_count++];
        *obstacle = obstacle_record(scene->file, i, scene->obstacle_ground_heights[i], 0);
        for (int axis = 0; axis < 3; axis++) obstacle->velocity[axis] = obstacle->angular_velocity[axis] = 0;
    }
}

/* If a group's position has a third number, its rays start at that height, for example inside a building. */
static bool ground_agents(struct ray_caster *caster, jostle_agent *agents, uint32_t count) {
    const struct scene_group *groups = caster->scene->file->groups;
    if (!begin_rays(caster)) return false;
    add_first_obstacles(caster);
    for (uint32_t i = 0; i < count; i++) {
        const struct scene_vector *start = &groups[agents[i].profile].position;
        add_ray(caster, agents[i].position[0], agents[i].position[1],
                start->count == 3 ? start->at[2] : caster->scene->top);
    }
    if (!submit_and_wait(caster->world, &caster->output, caster->error)) return false;
    for (uint32_t i = 0; i < count; i++)
        if (!read_hit_height(caster, i, &groups[agents[i].profile].part, &agents[i].position[2]))
            return false;
    return true;
}

/* ---- Goals and waypoints
 *
 * A point may lie under a roof, an arch or the top of a wall, and its author then means the ground below. So
 * it goes on the highest surface to which its group has a route, or failing that on the lowest. A point that
 * states a height goes on the first surface below it. */

enum { MAX_SURFACES = 32, HITS_PER_RAY = 8 };

/* A route that ends farther than this from a surface's height has ended on another surface. */
#define STOREY_TOLERANCE_M 0.5

struct goal_search {
    jostle_goal *goal;
    double start_height; /* of its next ray */
    bool has_stated_height, is_done;
};

static bool obstacle_is_moving(const jostle_obstacle *obstacle) {
    const float *velocity = obstacle->velocity;
    return velocity[0] != 0 || velocity[1] != 0 || velocity[2] != 0 || obstacle->angular_velocity[2] != 0;
}

/* Doors may open during the scene, so the frame has the obstacles as they stand at its end. It also has one
 * of the group's agents, whose size and profile path queries use. */
static bool begin_goal_frame(struct ray_caster *caster, const jostle_agent *walker) {
    const struct loaded_scene *scene = caster->scene;
    const uint32_t end = scene_frame_at(scene->file, scene->file->duration_ms), last = end > 0 ? end - 1 : 0;
    if (!begin_rays(caster)) return false;
    jostle_frame *frame = caster->frame;
    for (uint32_t i = 0; i < scene->file->obstacle_count; i++) {
        const jostle_obstacle obstacle =
            obstacle_record(scene->file, i, scene->obstacle_ground_heights[i], last);
        if (obstacle_is_present(scene->file, i, last) && !obstacle_is_moving(&obstacle))
            frame->obstacles[frame->obstacle_count++] = obstacle;
    }
    frame->agent_count = frame->profile_count = 1;
    frame->profiles[0] = group_profile(scene->file, walker->profile);
    frame->agents[0] = *walker;
    frame->agents[0].profile = 0;
    frame->handoffs[0] = (jostle_handoff){0};
    return true;
}

/* Moves a goal down to the next surface. A hit at distance 0 is only the solid that the ray starts in. */
static void read_next_surface(struct goal_search *search, const jostle_output *output, uint32_t ray) {
    const jostle_hit *hit = output->hits + output->answers[ray].first_hit,
                     *end = hit + output->answers[ray].hit_count;
    while (hit < end && hit->distance == 0) hit++;
    search->is_done = hit == end || search->has_stated_height;
    if (hit == end) return;
    search->goal->position[2] = hit->point[2];
    search->start_height = hit->point[2] - 2 * RAY_CLEARANCE_M;
}

static bool descend(struct ray_caster *caster, const jostle_agent *walker, struct goal_search *searches,
                    uint32_t count) {
    if (!begin_goal_frame(caster, walker)) return false;
    for (uint32_t i = 0; i < count; i++) {
        const double *position = searches[i].goal->position;
        add_ray(caster, position[0], position[1], searches[i].start_height)->max_hits = HITS_PER_RAY;
    }
    if (!submit_and_wait(caster->world, &caster->output, caster->error)) return false;
    for (uint32_t i = 0; i < count; i++) read_next_surface(&searches[i], caster->output, i);
    return true;
}

/* Ends the search of each goal that the walker can reach where it is now. */
static bool try_routes(struct ray_caster *caster, const jostle_agent *walker, struct goal_search *searches,
                       uint32_t count) {
    if (!begin_goal_frame(caster, walker)) return false;
    for (uint32_t i = 0; i < count; i++) {
        jostle_query *query = &caster->frame->queries[caster->frame->query_count++];
        *query = (jostle_query){.kind = JOSTLE_QUERY_PATH, .filter.ignore_id = walker->id};
        for (int axis = 0; axis < 3; axis++) {
            query->position[axis] = walker->position[axis];
            query->direction[axis] = (float)(searches[i].goal->position[axis] - walker->position[axis]);
        }
    }
    if (!submit_and_wait(caster->world, &caster->output, caster->error)) return false;
    for (uint32_t i = 0; i < count; i++) {
        const jostle_answer *answer = &caster->output->answers[i];
        searches[i].is_done =
            answer->hit_count > 0 && fabs(caster->output->hits[answer->first_hit].point[2] -
                                          searches[i].goal->position[2]) <= STOREY_TOLERANCE_M;
    }
    return true;
}

/* Removes the searches that are done, and returns the count of the others. */
static uint32_t keep_unfinished(struct goal_search *searches, uint32_t count) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!searches[i].is_done) searches[kept++] = searches[i];
    return kept;
}

/* A point with no ground under it stays at its stated height, or else at the walker's. */
static bool ground_goals(struct ray_caster *caster, const jostle_agent *walker) {
    const struct loaded_scene *scene = caster->scene;
    const struct scene_group *group = &scene->file->groups[walker->profile];
    struct goal_search searches[2 * SCENE_MAX_POINTS];
    uint32_t count = group_point_count(group);
    for (uint32_t i = 0; i < count; i++) {
        const struct scene_vector *point = group_point(group, i);
        searches[i] =
            (struct goal_search){.goal = &scene->agents.goals[scene->agents.first_goals[walker->profile] + i],
                                 .start_height = point->count == 3 ? point->at[2] : scene->top,
                                 .has_stated_height = point->count == 3};
        searches[i].goal->position[2] = point->count == 3 ? point->at[2] : walker->position[2];
    }
    for (uint32_t surface = 0; count > 0 && surface < MAX_SURFACES; surface++) {
        if (!descend(caster, walker, searches, count)) return false;
        count = keep_unfinished(searches, count);
        if (count > 0 && !try_routes(caster, walker, searches, count)) return false;
        count = keep_unfinished(searches, count);
    }
    return true;
}

/* ---- The whole scene */

static bool ground_all(struct ray_caster *caster) {
    struct loaded_scene *scene = caster->scene;
    const struct scene_file *file = scene->file;
    if (!ground_obstacles_and_blasts(caster)) return false;
    extend_height_range(scene);
    for (uint32_t first = 0; first < file->agent_count; first += RAYS_PER_FRAME) {
        const uint32_t remaining = file->agent_count - first;
        if (!ground_agents(caster, scene->agents.records + first,
                           remaining < RAYS_PER_FRAME ? remaining : RAYS_PER_FRAME))
            return false;
    }
    for (uint32_t i = 0, first = 0; i < file->group_count; first += file->groups[i++].count)
        if (file->groups[i].pathfinding && !ground_goals(caster, &scene->agents.records[first])) return false;
    return true;
}

bool scene_find_ground(const char *socket, struct loaded_scene *scene, struct error *error) {
    const jostle_options options = {.size = sizeof options,
                                    .socket = socket,
                                    .max_agents = 1,
                                    .max_obstacles = scene->file->obstacle_count,
                                    .flags = scene->level.has_floor ? 0 : JOSTLE_WORLD_NO_FLOOR,
                                    .max_queries = RAYS_PER_FRAME,
                                    .max_hits = RAYS_PER_FRAME,
                                    .max_goals = scene->agents.goal_count > 0 /* for path queries */};
    struct ray_caster caster = {.scene = scene, .error = error};
    scene->bottom = scene->level.bottom;
    scene->top = scene->level.top;
    if (jostle_open(&options, &caster.world) != JOSTLE_OK) return error_from_library(error);
    const bool ok =
        scene_create_level(scene, caster.world, NULL, 0, &caster.level, error) && ground_all(&caster);
    jostle_close(caster.world);
    return ok;
}
