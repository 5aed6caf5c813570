#include "client/ctl/scene.h"

#include <math.h>

#include "shm/mix.h"

enum { CLASH_RANKS = 40 };

/* Which of an agent's random numbers decides what. */
enum draw { DRAW_RADIUS, DRAW_JITTER_X, DRAW_JITTER_Y, DRAW_PACE, DRAW_DRIFT, DRAW_MASS };

struct point {
    double x, y;
};

const char *const scene_names[SCENE_COUNT] = {"march", "clash", "swarm", "press"};

static double uniform(uint32_t index, enum draw draw) {
    const uint64_t bits = mix64((8 * (uint64_t)index + (uint64_t)draw + 1) * GOLDEN_GAMMA);
    return (double)(bits >> 40) / (1 << 24);
}

/* Shuffles the agents, so that array order says nothing about place. A prime stride visits every site
 * unless it divides the count; no count that a world can hold is a multiple of both of these. */
static uint32_t site_of(uint32_t index, uint32_t count) {
    const uint64_t stride = count % 7919 != 0 ? 7919 : 7927;
    return (uint32_t)(stride * index % count);
}

static double clash_sign(uint32_t site) { return site % 2 == 1 ? 1.0 : -1.0; }

static struct point jittered(double x, double y, double reach, uint32_t index) {
    return (struct point){x + reach * (2.0 * uniform(index, DRAW_JITTER_X) - 1.0),
                          y + reach * (2.0 * uniform(index, DRAW_JITTER_Y) - 1.0)};
}

static struct point clash_start(uint32_t index, uint32_t count) {
    const uint32_t site = site_of(index, count);
    const uint32_t rank = site / 2 % CLASH_RANKS, file = site / 2 / CLASH_RANKS;
    return jittered(clash_sign(site) * (2 + rank), file - count / (4.0 * CLASH_RANKS), 0.08, index);
}

static struct point start_of(enum scene_kind kind, uint32_t index, uint32_t count) {
    if (kind == SCENE_CLASH) return clash_start(index, count);

    const uint32_t side = (uint32_t)ceil(sqrt((double)count)), site = site_of(index, count);
    const uint32_t column = site % side, row = site / side;
    const double across = column - side / 2.0, along = row - side / 2.0;
    if (kind == SCENE_MARCH) return jittered(1.5 * across, 1.5 * along, 0.2, index);
    return jittered(0.84 * (across + (row % 2) / 2.0), 0.73 * along, 0.01, index);
}

void scene_place(enum scene_kind kind, jostle_agent *agents, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const struct point start = start_of(kind, i, count);
        agents[i] = (jostle_agent){
            .id = (uint64_t)i + 1,
            .position = {start.x, start.y, 0.0},
            .radius = (float)(0.35 + 0.05 * uniform(i, DRAW_RADIUS)),
            .height = 1.8f,
            .mass = kind == SCENE_PRESS && uniform(i, DRAW_MASS) < 0.1 ? 8000.0f : 80.0f,
        };
    }
}

static struct point toward_origin(const jostle_agent *agent) {
    const double x = agent->position[0], y = agent->position[1];
    const double distance = sqrt(x * x + y * y);
    const double scale = -3.0 / (distance > 1.0 ? distance : 1.0);
    return (struct point){scale * x, scale * y};
}

static struct point desired_velocity(enum scene_kind kind, const jostle_agent *agent, uint32_t index,
                                     uint32_t count) {
    if (kind == SCENE_MARCH)
        return (struct point){1.2 + 0.6 * uniform(index, DRAW_PACE), 0.8 * uniform(index, DRAW_DRIFT) - 0.4};
    if (kind == SCENE_CLASH) return (struct point){-4.0 * clash_sign(site_of(index, count)), 0.0};
    return toward_origin(agent);
}

void scene_steer(enum scene_kind kind, const jostle_agent *agents, jostle_handoff *handoffs, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const struct point desired = desired_velocity(kind, &agents[i], i, count);
        handoffs[i] = (jostle_handoff){.desired_velocity = {(float)desired.x, (float)desired.y, 0.0f},
                                       .max_acceleration = 10.0f};
    }
}
