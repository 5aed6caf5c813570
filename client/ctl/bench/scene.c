#include "client/ctl/bench/scene.h"

#include <math.h>
#include <stdbool.h>

#include "client/ctl/bench/scene_hard.h"
#include "client/ctl/bench/scene_plan.h"

enum { CLASH_RANKS = 40 };

/* Of siege. One agent in VANGUARD_SHARE starts inside the wall. */
enum { WARD_AGENTS = 4000, WARD_FILES = 44, VANGUARD_SHARE = 5 };
#define ELBOW_ROOM_M 0.45
#define STREET_HALF_M 2.0

const char *const scene_names[ALL_SCENE_COUNT] = {"march", "clash", "swarm",  "press", "siege",
                                                  "churn", "sizes", "clumps", "flyers"};

static double clash_sign(uint32_t site) { return site % 2 == 1 ? 1.0 : -1.0; }

static struct point clash_start(uint32_t index, uint32_t count) {
    const uint32_t site = site_of(index, count);
    const uint32_t rank = site / 2 % CLASH_RANKS, file = site / 2 / CLASH_RANKS;
    return jittered(clash_sign(site) * (2 + rank), file - count / (4.0 * CLASH_RANKS), 0.08, index);
}

static struct point start_of(enum scene_kind kind, uint32_t index, uint32_t count) {
    if (kind == SCENE_CLASH) return clash_start(index, count);
    const uint32_t site = site_of(index, count);
    if (kind != SCENE_MARCH) return swarm_start(index, site, count);

    const uint32_t side = side_for(count), column = site % side, row = site / side;
    return jittered(1.5 * (column - side / 2.0), 1.5 * (row - side / 2.0), 0.2, index);
}

/* The point is from the gate of its ward. */
static bool is_free_ground(struct point at) {
    const double engine_reach = ENGINE_REACH_M + ELBOW_ROOM_M, house_reach = HOUSE_REACH_M + ELBOW_ROOM_M;
    if (fabs(fabs(at.x) - ENGINE_ASIDE_M) < engine_reach && fabs(at.y + ENGINE_START_M) < engine_reach)
        return false;
    const double first_lots = at.y < 0.0 ? -SUBURB_M : TOWN_M, out = fabs(at.y) - fabs(first_lots);
    if (out < 0.0 || out > LOT_ROWS * LOT_M) return true;

    const double x = plan_offset(at.x + LOT_M / 2.0, LOT_M);
    const double y = plan_offset(at.y - first_lots + LOT_M / 2.0, LOT_M);
    for (int i = 0; i < LOT_PROPS; i++) {
        const double dx = x - prop_spots[i][0], dy = y - prop_spots[i][1];
        if (sqrt(dx * dx + dy * dy) < PROP_REACH_M + ELBOW_ROOM_M) return false;
    }
    return fabs(x) > house_reach || fabs(y) > house_reach;
}

/* Goes through a lattice over one side of a ward, row by row from the wall. */
static struct point next_free_ground(uint32_t *cursor, double side) {
    const double pitch = (double)WARD_M / WARD_FILES;
    for (;;) {
        const uint32_t file = *cursor % WARD_FILES, rank = *cursor / WARD_FILES;
        const struct point at = {pitch * (file + 0.5) - WARD_M / 2.0,
                                 side * (WALL_REACH_M + ELBOW_ROOM_M + pitch * rank)};
        ++*cursor;
        if (is_free_ground(at)) return at;
    }
}

/* A smaller crowd fills fewer wards, as deeply. */
static void deploy_for_siege(jostle_agent *agents, uint32_t count) {
    const uint32_t wanted = (count + WARD_AGENTS - 1) / WARD_AGENTS, wards = wanted < WARDS ? wanted : WARDS;
    uint32_t cursors[2] = {0, 0};
    struct point in_ward = {0.0, 0.0};
    for (uint32_t i = 0; i < count; i++) {
        const bool inside = i / wards % VANGUARD_SHARE == VANGUARD_SHARE - 1;
        if (i % wards == 0) in_ward = next_free_ground(&cursors[inside], inside ? 1.0 : -1.0);
        const int ward = (int)(i % wards) - (int)(wards / 2);
        const uint32_t index = site_of(i, count);
        const struct point start = jittered(in_ward.x + WARD_M * ward, in_ward.y, 0.03, index);
        double *feet = agents[index].position;
        feet[0] = start.x;
        feet[1] = start.y;
        feet[2] = plan_ground(start.x, start.y) + 0.03;
    }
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
    if (kind == SCENE_SIEGE) deploy_for_siege(agents, count);
    if (kind == SCENE_SIZES) hard_place_sizes(agents, count);
    if (kind == SCENE_CLUMPS) hard_place_clumps(agents, count);
    if (kind == SCENE_FLYERS) hard_place_flyers(agents, count);
}

void scene_advance(enum scene_kind kind, jostle_agent *agents, uint32_t count, uint32_t frames_done) {
    if (kind == SCENE_CHURN) hard_churn(agents, count, frames_done);
    if (kind == SCENE_FLYERS) hard_drive_flyers(agents, count, frames_done);
}

void scene_enlist(enum scene_kind kind, jostle_agent *agents, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const bool second =
            kind == SCENE_CLASH ? clash_sign(site_of(i, count)) > 0.0 : uniform(i, DRAW_TEAM) < 0.5;
        agents[i].team = second ? 2 : 1;
    }
}

static struct point toward(struct point centre, const jostle_agent *agent) {
    const double x = agent->position[0] - centre.x, y = agent->position[1] - centre.y;
    const double distance = sqrt(x * x + y * y);
    const double scale = -3.0 / (distance > 1.0 ? distance : 1.0);
    return (struct point){scale * x, scale * y};
}

/* North along the streets, and over the open ground to the nearest gate. */
static struct point into_town(const jostle_agent *agent) {
    const double x = agent->position[0], y = agent->position[1];
    struct point way = {-plan_offset(x, WARD_M), 1.0 - y};
    if (y < -SUBURB_M || y > 0.0) {
        const double aside = plan_offset(x, LOT_M), astray = fabs(aside) - STREET_HALF_M;
        way = (struct point){astray <= 0.0 ? 0.0 : aside > 0.0 ? -astray : astray, 3.0};
    }
    const double scale = 3.0 / sqrt(way.x * way.x + way.y * way.y);
    return (struct point){scale * way.x, scale * way.y};
}

static struct point desired_velocity(enum scene_kind kind, const jostle_agent *agent, uint32_t index,
                                     uint32_t count) {
    if (kind == SCENE_MARCH)
        return (struct point){1.2 + 0.6 * uniform(index, DRAW_PACE), 0.8 * uniform(index, DRAW_DRIFT) - 0.4};
    if (kind == SCENE_CLASH) return (struct point){-4.0 * clash_sign(site_of(index, count)), 0.0};
    if (kind == SCENE_SIEGE) return into_town(agent);
    return toward(kind == SCENE_CLUMPS ? hard_clump_centre(index, count) : (struct point){0.0, 0.0}, agent);
}

void scene_steer(enum scene_kind kind, const jostle_agent *agents, jostle_handoff *handoffs, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const struct point desired = desired_velocity(kind, &agents[i], i, count);
        handoffs[i] = (jostle_handoff){.desired_velocity = {(float)desired.x, (float)desired.y, 0.0f},
                                       .max_acceleration = 10.0f};
    }
}
