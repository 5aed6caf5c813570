#include "client/ctl/run/survey.h"

#include <math.h>

#include "client/ctl/bench/play.h"
#include "client/ctl/run/props.h"

enum { RAYS_PER_FRAME = 16384 };

/* A ray that starts on a surface could miss it. */
#define CLEARANCE_M 0.05
#define NO_GROUND "there is no ground under [%.1f, %.1f]; move it onto the level%s"

_Static_assert((int)RAYS_PER_FRAME >= SCENE_MAX_OBSTACLES + SCENE_MAX_BLASTS, "props take one frame");

struct survey {
    struct stage *stage;
    struct error *error;
    jostle_world *world;
    jostle_level *level;
    double top; /* of all that the rays can hit */
    jostle_frame *frame;
    const jostle_output *output;
};

static bool begin_rays(struct survey *survey) {
    if (jostle_begin_frame(survey->world, &survey->frame) != JOSTLE_OK)
        return refuse_as_library(survey->error);
    survey->frame->level = survey->level;
    return true;
}

static void add_ray(const struct survey *survey, double x, double y, double z) {
    const double drop = z - survey->stage->bottom;
    survey->frame->queries[survey->frame->query_count++] =
        (jostle_query){.kind = JOSTLE_QUERY_SWEEP,
                       .flags = JOSTLE_QUERY_SKIP_AGENTS | JOSTLE_QUERY_FIRST_HITS,
                       .position = {x, y, z + CLEARANCE_M},
                       .direction = {0, 0, -1},
                       .distance = (float)((drop > 0 ? drop : 0) + 1)};
}

static bool find_ground(const struct survey *survey, uint32_t ray, const struct part *part, double *ground) {
    const jostle_answer *answer = &survey->output->answers[ray];
    const double *start = survey->frame->queries[ray].position;
    if (answer->hit_count == 0)
        return refuse_part(survey->error, survey->stage->scene, part, NO_GROUND, start[0], start[1],
                           survey->stage->land.has_floor ? "" : ", or add floor: yes");
    *ground = survey->output->hits[answer->first_hit].point[2];
    return true;
}

static bool ground_props(struct survey *survey) {
    struct stage *stage = survey->stage;
    const struct scene_file *scene = stage->scene;
    if (!begin_rays(survey)) return false;
    for (uint32_t i = 0; i < scene->obstacle_count; i++)
        add_ray(survey, scene->obstacles[i].position.at[0], scene->obstacles[i].position.at[1], survey->top);
    for (uint32_t i = 0; i < scene->blast_count; i++)
        add_ray(survey, scene->blasts[i].position.at[0], scene->blasts[i].position.at[1], survey->top);
    if (!solve_begun_frame(survey->world, &survey->output, survey->error)) return false;

    for (uint32_t i = 0; i < scene->obstacle_count; i++)
        if (scene->obstacles[i].position.count == 2 &&
            !find_ground(survey, i, &scene->obstacles[i].part, &stage->obstacle_grounds[i]))
            return false;
    for (uint32_t i = 0; i < scene->blast_count; i++)
        if (scene->blasts[i].position.count == 2 &&
            !find_ground(survey, scene->obstacle_count + i, &scene->blasts[i].part, &stage->blast_grounds[i]))
            return false;
    return true;
}

/* Rays see obstacles where the frame leaves them, so these stand still. */
static void add_obstacles(struct survey *survey) {
    struct stage *stage = survey->stage;
    survey->frame->obstacle_count = stage->scene->obstacle_count;
    for (uint32_t i = 0; i < stage->scene->obstacle_count; i++) {
        jostle_obstacle *obstacle = &survey->frame->obstacles[i];
        *obstacle = prop_at(stage->scene, i, stage->obstacle_grounds[i], 0);
        for (int axis = 0; axis < 3; axis++) obstacle->velocity[axis] = obstacle->angular_velocity[axis] = 0;
        survey->top = fmax(survey->top, obstacle->position[2] + prop_half_height(obstacle));
        stage->bottom = fmin(stage->bottom, obstacle->position[2] - prop_half_height(obstacle));
    }
}

static bool ground_agents(struct survey *survey, jostle_agent *agents, uint32_t count) {
    const struct scene_group *groups = survey->stage->scene->groups;
    if (!begin_rays(survey)) return false;
    add_obstacles(survey);
    for (uint32_t i = 0; i < count; i++) {
        const struct numbers *start = &groups[agents[i].profile].position;
        add_ray(survey, agents[i].position[0], agents[i].position[1],
                start->count == 3 ? start->at[2] : survey->top);
    }
    if (!solve_begun_frame(survey->world, &survey->output, survey->error)) return false;
    for (uint32_t i = 0; i < count; i++)
        if (!find_ground(survey, i, &groups[agents[i].profile].part, &agents[i].position[2])) return false;
    return true;
}

static bool ground_all(struct survey *survey) {
    struct stage *stage = survey->stage;
    if (!stage_build_level(stage, survey->world, NULL, 0, &survey->level, survey->error) ||
        !ground_props(survey))
        return false;
    for (uint32_t first = 0; first < stage->scene->agent_count; first += RAYS_PER_FRAME) {
        const uint32_t left = stage->scene->agent_count - first;
        if (!ground_agents(survey, stage->army.agents + first, left < RAYS_PER_FRAME ? left : RAYS_PER_FRAME))
            return false;
    }
    return true;
}

bool survey_stage(const char *socket, struct stage *stage, struct error *error) {
    const jostle_options options = {.size = sizeof options,
                                    .socket = socket,
                                    .max_agents = 1,
                                    .max_obstacles = stage->scene->obstacle_count,
                                    .flags = stage->land.has_floor ? 0 : JOSTLE_WORLD_NO_FLOOR,
                                    .max_queries = RAYS_PER_FRAME,
                                    .max_hits = RAYS_PER_FRAME};
    struct survey survey = {.stage = stage, .error = error, .top = stage->land.top};
    stage->bottom = stage->land.bottom;
    if (jostle_open(&options, &survey.world) != JOSTLE_OK) return refuse_as_library(error);
    const bool ok = ground_all(&survey);
    jostle_close(survey.world);
    return ok;
}
