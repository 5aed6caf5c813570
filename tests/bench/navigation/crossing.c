/* Places, steers and measures the agents of cross and circle. */
#include "tests/bench/navigation/crossing.h"

#include <math.h>
#include <stdlib.h>

#include "client/ctl/bench/measure.h"
#include "client/ctl/bench/scene.h"
#include "shm/base/array.h"

const char *const crossing_names[CROSSING_KIND_COUNT] = {"cross", "circle"};

enum { CROSS_RANKS = 20 };
#define CROSS_SPACING_M 1.5
#define CROSS_DISTANCE_M 50.0
#define JITTER_M 0.2
#define RADIUS_M 0.4f
#define ARRIVAL_DISTANCE_M 2.0
#define MIXING_SQUARE_M 3.0

struct crossing_agent {
    double target[2];
    float velocity[2]; /* in the previous frame */
    bool goes_east, has_arrived;
};

/* ---- The scenes. `position` holds the agent's jitter beforehand. */

static void place_in_cross(uint32_t site, double position[2], double target[2]) {
    const double side = site % 2 == 1 ? 1.0 : -1.0;
    const uint32_t rank = site / 2 % CROSS_RANKS, row = site / 2 / CROSS_RANKS;
    position[0] += side * (2.0 + CROSS_SPACING_M * rank);
    position[1] += CROSS_SPACING_M * row;
    target[0] = position[0] - side * CROSS_DISTANCE_M;
    target[1] = position[1];
}

static void place_on_circle(uint32_t site, uint32_t count, double position[2], double target[2]) {
    const double radius = count / 4.0, angle = 2.0 * M_PI * site / count;
    position[0] += radius * cos(angle);
    position[1] += radius * sin(angle);
    target[0] = -position[0];
    target[1] = -position[1];
}

bool crossing_begin(struct crossing *crossing, enum crossing_kind kind, jostle_agent *agents,
                    uint32_t count) {
    *crossing = (struct crossing){.agent_count = count, .states = calloc(count, sizeof *crossing->states)};
    if (!crossing->states) return false;
    for (uint32_t i = 0; i < count; i++) {
        struct crossing_agent *state = &crossing->states[i];
        agents[i] = (jostle_agent){.id = (uint64_t)i + 1, .radius = RADIUS_M, .height = 1.8f, .mass = 80.0f};
        scene_jitter(i, JITTER_M, agents[i].position);
        if (kind == CROSSING_CROSS)
            place_in_cross(scene_site(i, count), agents[i].position, state->target);
        else
            place_on_circle(scene_site(i, count), count, agents[i].position, state->target);
        state->goes_east = state->target[0] > agents[i].position[0];
    }
    return true;
}

void crossing_end(const struct crossing *crossing) { free(crossing->states); }

static double length(double x, double y) { return sqrt(x * x + y * y); }

void crossing_steer(const struct crossing *crossing, const jostle_agent *agents, jostle_handoff *handoffs) {
    for (uint32_t i = 0; i < crossing->agent_count; i++) {
        const double *target = crossing->states[i].target;
        const double x = target[0] - agents[i].position[0], y = target[1] - agents[i].position[1];
        const double scale = CROSSING_SPEED / fmax(length(x, y), 1.0);
        handoffs[i].desired_velocity[0] = (float)(scale * x);
        handoffs[i].desired_velocity[1] = (float)(scale * y);
    }
}

/* ---- The measures */

static int compare_keys(const void *left, const void *right) {
    return ORDER_OF(*(const uint64_t *)left, *(const uint64_t *)right);
}

static uint64_t square_index(double coordinate) {
    return (uint32_t)(int32_t)floor(coordinate / MIXING_SQUARE_M);
}

/* A key is the agent's square and then its direction, so a square is mixed if its sorted keys are not all
 * equal. */
static bool measure_mixing(struct crossing *crossing, const jostle_agent *agents) {
    const uint32_t count = crossing->agent_count;
    if (count == 0) return true;
    uint64_t *keys = calloc(count, sizeof *keys);
    if (!keys) return false;
    for (uint32_t i = 0; i < count; i++)
        keys[i] = square_index(agents[i].position[0]) << 33 | square_index(agents[i].position[1]) << 1 |
                  crossing->states[i].goes_east;
    qsort(keys, count, sizeof *keys, compare_keys);
    uint32_t mixed_count = 0;
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && keys[end] >> 1 == keys[first] >> 1) end++;
        if (keys[first] != keys[end - 1]) mixed_count += end - first;
    }
    free(keys);
    crossing->stats.mixed_percent = 100.0 * mixed_count / count;
    return true;
}

static bool look(struct crossing *crossing, const jostle_agent *agents) {
    struct overlap overlap;
    if (!measure_overlap(agents, crossing->agent_count, &overlap)) return false;
    const uint32_t look_count = crossing->frames_done / CROSSING_FRAMES_PER_S;
    crossing->overlap_sum += overlap.mean_percent * (double)overlap.pair_count / crossing->agent_count;
    crossing->stats.overlap = crossing->overlap_sum / look_count;
    return measure_mixing(crossing, agents);
}

static void follow(struct crossing *crossing, struct crossing_agent *state, const jostle_agent *agent) {
    crossing->acceleration_sum += CROSSING_FRAMES_PER_S * length(agent->velocity[0] - state->velocity[0],
                                                                 agent->velocity[1] - state->velocity[1]);
    state->velocity[0] = agent->velocity[0];
    state->velocity[1] = agent->velocity[1];
    if (state->has_arrived) return;
    state->has_arrived = length(state->target[0] - agent->position[0],
                                state->target[1] - agent->position[1]) <= ARRIVAL_DISTANCE_M;
    crossing->arrived_count += state->has_arrived;
}

bool crossing_measure(struct crossing *crossing, const jostle_agent *agents) {
    const uint32_t count = crossing->agent_count, frames_done = ++crossing->frames_done;
    for (uint32_t i = 0; i < count; i++) follow(crossing, &crossing->states[i], &agents[i]);
    crossing->stats.seconds = (double)frames_done / CROSSING_FRAMES_PER_S;
    crossing->stats.arrived_percent = 100.0 * crossing->arrived_count / count;
    crossing->stats.twitch = crossing->acceleration_sum / count / frames_done;
    return frames_done % CROSSING_FRAMES_PER_S != 0 || look(crossing, agents);
}
