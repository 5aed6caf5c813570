/* A property test of the character controller. Walkers roam, jump and stop on seeded levels, and every frame
 * is checked by brute force: no walker may penetrate geometry, gain height for free, jitter or get stuck. A
 * run is divided into legs of LEG_FRAMES frames, and each walker keeps one desired velocity during a leg.
 *
 *     roaming_test [FIRST_SEED SEEDS [MESH.obj]...]
 *
 * If meshes are given, each seed runs on each mesh instead of on a generated level. Their up axis is y. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/physics/params.h"
#include "shm/base/integer_hash.h"
#include "tests/support/physics/walking_level.h"

enum { WALKERS = 48, LEGS = 8, LEG_FRAMES = 60, HEADINGS = 16, MAX_REVERSALS = 12, MAX_NEAR = 4096 };
enum profile { DEFAULT_LIMITS, AIR_CONTROL, OTHER_LIMITS, STAYS_ON_GROUND, PROFILES };

#define TOUCH_M 0.0012 /* the solver's touch distance, plus an allowance for rounding */
#define MIN_JITTER_M 0.005
#define TOP_SPEED 6.0
#define JUMP_SPEED 4.5f

static struct {
    uint64_t first_seed;
    uint32_t seed_count, mesh_count;
    char **meshes;
    uint32_t fault_count;
} run = {.seed_count = 16};

/* What the checks remember about one walker from frame to frame. */
struct history {
    bool is_placed;
    uint32_t stopped_frames; /* frames on the ground since it was told to stop; 0 if it was not */
    uint32_t still_frames;   /* frames since it last moved */
    bool walked_here;        /* the walker has neither jumped nor dropped in this leg */
    double leg_start[3], leg_max_height;
    double max_height; /* the greatest height that it could legitimately have reached */
    double last_step[3];
    uint32_t reversals; /* changes to the opposite direction in this leg */
};

struct roam {
    const struct walking_level *walking;
    struct sim *sim;
    uint64_t seed, random;
    uint32_t frame;
    bool is_crowd; /* the walkers collide with each other */
    struct history histories[WALKERS];
};

/* One walker at the end of a frame, with the parts (primitives and triangles) near its capsule. */
struct observation {
    struct roam *roam;
    uint32_t index;
    const jostle_agent *agent;
    jostle_agent before;
    const jostle_result *result;
    const jostle_profile *profile;
    struct history *history;
    uint32_t count;
    const struct oracle_part *parts[MAX_NEAR];
    double gaps[MAX_NEAR];
};

/* Reports a fault without ending the test, so that a long run lists them all. The walker is then placed
 * again. */
static void expect(const struct observation *observed, bool condition, const char *message, double value) {
    if (condition || !observed->history->is_placed) return;
    const double *feet = observed->agent->position;
    print_error("seed %u, frame %u: walker %u %s: %g, at (%.4f, %.4f, %.4f)\n",
                (unsigned)observed->roam->seed, observed->roam->frame, observed->index, message, value,
                feet[0], feet[1], feet[2]);
    run.fault_count++;
    observed->history->is_placed = false;
}

static double planar_distance(const double a[3], const double b[3]) {
    return hypot(a[0] - b[0], a[1] - b[1]);
}
static double distance(const double a[3], const double b[3]) {
    return hypot(planar_distance(a, b), a[2] - b[2]);
}

static void find_parts(struct observation *observed, double reach) {
    const struct part_list nearby =
        walking_level_parts_near(observed->roam->walking, observed->agent->position);
    observed->count = 0;
    for (uint32_t i = 0; i < nearby.count; i++) {
        observed->parts[observed->count] = nearby.parts[i];
        observed->gaps[observed->count] = body_gap(nearby.parts[i], observed->agent, reach);
        observed->count += observed->gaps[observed->count] < reach;
        assert_true(observed->count < MAX_NEAR);
    }
}

/* ---- Checks ---- */

static void check_no_penetration(const struct observation *observed) {
    const double depth = body_depth(observed->parts, observed->gaps, observed->count, observed->agent,
                                    observed->profile->max_slope);
    expect(observed, depth < TOUCH_M, "is inside geometry", depth);
    const uint32_t flags = observed->result->flags & (JOSTLE_RESULT_CRUSHED | JOSTLE_RESULT_OVERCROWDED);
    expect(observed, flags == 0, "is crushed or overcrowded", flags);

    double from[3], direction[3];
    const double length = distance(observed->before.position, observed->agent->position);
    for (int axis = 0; axis < 3; axis++) {
        from[axis] = observed->before.position[axis] + (axis == 2 ? 0.55 * observed->agent->height : 0);
        direction[axis] = (observed->agent->position[axis] - observed->before.position[axis]) / length;
    }
    for (uint32_t i = 0; i < observed->count && length > 0; i++)
        expect(observed, part_cast_distance(observed->parts[i], from, direction, length, 0) > length,
               "has passed through geometry", length);
}

/* Returns the height of the highest tread within `depth` below a point, or -HUGE_VAL. A tread is a walkable
 * surface with a little free space above it. */
static double tread_under(const struct observation *observed, const double point[3], double depth) {
    const struct part_list nearby = walking_level_parts_near(observed->roam->walking, point);
    double highest = -HUGE_VAL;
    for (uint32_t i = 0; i < nearby.count; i++) {
        const struct oracle_part *part = nearby.parts[i];
        const double drop = may_be_near(part, point, 0)
                                ? part_cast_distance(part, point, (double[]){0, 0, -1}, depth, 0)
                                : HUGE_VAL;
        if (drop > depth || drop <= 0 || point[2] - drop <= highest) continue;
        const double over[3] = {point[0], point[1], point[2] - drop + 0.06};
        bool has_headroom = true;
        for (uint32_t j = 0; j < nearby.count && has_headroom; j++)
            has_headroom = !may_be_near(nearby.parts[j], over, 0.06) ||
                           part_distance(nearby.parts[j], over) > 0.059 * cosf(observed->profile->max_slope);
        if (has_headroom) highest = point[2] - drop;
    }
    return highest;
}

/* Like tread_under, but finds a rail or ridge: an edge on which a ball as wide as a tread would rest. */
static double rail_under(const struct observation *observed, const double point[3], double depth) {
    const double radius = 0.075, lift = 1e-4;
    const struct part_list nearby = walking_level_parts_near(observed->roam->walking, point);
    const struct oracle_part *first = NULL;
    for (uint32_t i = 0; i < nearby.count; i++) {
        if (!may_be_near(nearby.parts[i], point, radius)) continue;
        const double drop = part_cast_distance(nearby.parts[i], point, (double[]){0, 0, -1}, depth, radius);
        if (drop < depth) first = nearby.parts[i];
        depth = fmin(depth, drop);
    }
    if (!first || depth <= 0) return -HUGE_VAL;
    const double centre[3] = {point[0], point[1], point[2] - depth},
                 over[3] = {point[0], point[1], centre[2] + lift};
    const double upward = (part_distance(first, over) - part_distance(first, centre)) / lift;
    return upward >= cosf(observed->profile->max_slope) ? centre[2] - radius : -HUGE_VAL;
}

typedef double surface_finder(const struct observation *observed, const double point[3], double depth);

/* Returns the height of the highest surface under the capsule or just beyond it. The samples follow a
 * golden-angle spiral, and stop once one reaches the height of the feet. */
static double highest_surface(const struct observation *observed, surface_finder *surface_under) {
    const double *feet = observed->agent->position, radius = observed->agent->radius;
    const double above = radius + observed->profile->step_height;
    double highest = surface_under(observed, (double[]){feet[0], feet[1], feet[2] + above}, 2 * above);
    for (uint32_t i = 1; i < 120 && highest < feet[2] - TOUCH_M; i++) {
        const double out = (radius + 0.2) * sqrt(i / 120.0), angle = 2.39996 * i;
        const double point[3] = {feet[0] + out * cos(angle), feet[1] + out * sin(angle), feet[2] + above};
        highest = fmax(highest, surface_under(observed, point, 2 * above));
    }
    return highest;
}

static double highest_tread(const struct observation *observed) {
    return highest_surface(observed, tread_under);
}

/* Whether the walker touches the rounded top of another walker, which can push it upward. */
static bool is_over_another(const struct observation *observed) {
    const struct sim *sim = observed->roam->sim;
    const jostle_agent *agent = observed->agent;
    for (const jostle_agent *other = sim->agents; other < sim->agents + sim->count; other++) {
        const double rise =
            agent->position[2] + agent->radius - (other->position[2] + other->height - other->radius);
        const double gap =
            hypot(planar_distance(agent->position, other->position), rise) - agent->radius - other->radius;
        if (rise > 0 && gap < distance(agent->position, observed->before.position)) return true;
    }
    return false;
}

/* A walker may rise above the last nearby tread or rail by at most its step height, plus an allowance for its
 * rounded base. It may go higher only by jumping, or by following a groove or ridge at a walkable slope. In
 * the air, the apex of its trajectory may rise only when another walker pushes it. */
static void check_height(const struct observation *observed) {
    const jostle_agent *agent = observed->agent, *before = &observed->before;
    struct history *history = observed->history;
    const bool is_grounded = observed->result->flags & JOSTLE_RESULT_GROUNDED;
    const double allowance = observed->profile->step_height + 1.25 * agent->radius;
    const double apex = agent->position[2] + pow(fmaxf(agent->velocity[2], 0), 2) / (2 * DEFAULT_GRAVITY);
    const double path = planar_distance(agent->position, before->position);
    if (is_grounded) history->max_height += tanf(observed->profile->max_slope) * path;
    if (apex > history->max_height)
        history->max_height = fmax(history->max_height, highest_tread(observed) + allowance);
    if (is_grounded && apex > history->max_height)
        history->max_height = fmax(history->max_height, highest_surface(observed, rail_under) + allowance);
    if (observed->roam->sim->handoffs[observed->index].impulse[2] > 0)
        history->max_height = fmax(history->max_height, apex);
    if (!is_grounded && observed->roam->is_crowd && apex > history->max_height && is_over_another(observed))
        history->max_height = apex;
    /* A rising walker that touches walkable ground is lifted along that ground. */
    if (!is_grounded && agent->velocity[2] > 0 && apex > history->max_height &&
        highest_tread(observed) > agent->position[2] - allowance)
        history->max_height = apex;
    expect(observed, apex <= history->max_height + 0.01, "has gained height", apex - history->max_height);
    history->max_height = fmin(history->max_height, apex + allowance);
}

static void check_at_rest(const struct observation *observed) {
    struct history *history = observed->history;
    const double moved = distance(observed->agent->position, observed->before.position);
    const double speed = sim_speed(observed->roam->sim, observed->index);
    const bool is_grounded = observed->result->flags & JOSTLE_RESULT_GROUNDED;
    /* A walker that lands faster than the top walking speed needs longer to brake. */
    const bool brakes = is_grounded && speed <= TOP_SPEED;
    history->stopped_frames =
        brakes && history->stopped_frames > 0 ? history->stopped_frames + 1 : history->stopped_frames > 0;
    if (history->stopped_frames > LEG_FRAMES * 3 / 4) {
        expect(observed, moved < 1e-5, "moves at rest", moved);
        expect(observed, speed < 1e-4, "reports speed at rest", speed);
    }
    history->still_frames = moved < 1e-6 ? history->still_frames + 1 : 0;
    if (history->still_frames > 1) expect(observed, speed < 0.05, "reports speed while still", speed);
}

/* A walker that steers into geometry may swing slowly from side to side, as in a concave corner, but must not
 * jitter. */
static void check_jitter(const struct observation *observed) {
    struct history *history = observed->history;
    double step[3], step_dot = 0;
    for (int axis = 0; axis < 3; axis++) {
        step[axis] = observed->agent->position[axis] - observed->before.position[axis];
        step_dot += step[axis] * history->last_step[axis];
    }
    if (distance(observed->agent->position, observed->before.position) < MIN_JITTER_M) return;
    memcpy(history->last_step, step, sizeof step);
    history->reversals += step_dot < 0;
    expect(observed, history->reversals < MAX_REVERSALS, "jitters against geometry", history->reversals);
}

static void check_walker(struct observation *observed, bool was_grounded) {
    find_parts(observed, distance(observed->agent->position, observed->before.position) +
                             0.2 * observed->agent->radius);
    check_no_penetration(observed);
    check_height(observed);
    if (!observed->roam->is_crowd) check_at_rest(observed);
    if (!observed->roam->is_crowd) check_jitter(observed);
    const bool is_grounded = observed->result->flags & JOSTLE_RESULT_GROUNDED;
    if (observed->agent->profile == STAYS_ON_GROUND && was_grounded &&
        observed->roam->sim->handoffs[observed->index].impulse[2] == 0)
        expect(observed, is_grounded, "has left the ground", observed->result->flags);
    struct history *history = observed->history;
    history->leg_max_height = fmax(history->leg_max_height, observed->agent->position[2]);
    history->walked_here &= is_grounded && history->leg_max_height - observed->agent->position[2] <
                                               0.5 * observed->profile->step_height;
}

/* ---- Getting stuck ---- */

/* Sends copies of a walker off in different directions, and returns the greatest distance that any of them
 * covers. */
static double farthest_escape(const struct observation *observed, bool jumps) {
    struct sim *sim = sim_copy(observed->roam->sim);
    sim->count = HEADINGS;
    for (uint32_t i = 0; i < PROFILES; i++) sim->profiles[i].layer = 2;
    for (uint32_t i = 0; i < HEADINGS; i++) {
        sim->agents[i] = *observed->agent;
        sim->agents[i].id = i + 1;
        sim->handoffs[i] = (jostle_handoff){.desired_velocity = {2 * cosf((float)(2 * M_PI * i / HEADINGS)),
                                                                 2 * sinf((float)(2 * M_PI * i / HEADINGS))},
                                            .max_acceleration = 20,
                                            .impulse[2] = jumps ? JUMP_SPEED * observed->agent->mass : 0};
    }
    double farthest = 0;
    for (uint32_t frame = 0; frame < 20; frame++) {
        sim_run(sim, 1);
        for (uint32_t i = 0; i < HEADINGS; i++)
            farthest = fmax(farthest, distance(sim->agents[i].position, observed->agent->position));
    }
    sim_free(sim);
    return farthest;
}

/* A walker that walked to its position must be able to walk away. One that fell into a pit must at least be
 * able to jump. */
static void check_can_leave(const struct observation *observed) {
    const struct history *history = observed->history;
    if (sim_speed(observed->roam->sim, observed->index) > 0.05) return;
    const bool walked =
        history->walked_here && planar_distance(history->leg_start, observed->agent->position) > 0.3;
    const double by_walking = farthest_escape(observed, false);
    if (by_walking >= 0.1) return;
    expect(observed, !walked, "walked here but cannot walk away", by_walking);
    const double by_jumping = farthest_escape(observed, true);
    expect(observed, by_jumping > 0.1, "can neither walk nor jump away", by_jumping);
}

/* ---- Running ---- */

static double random_real(struct roam *roam, double min, double max) {
    return min + (max - min) * random_between(&roam->random, 0, 1);
}

/* Places the walker slightly above a random triangle, touching nothing and not under a heightfield. */
static void place_walker(struct observation *observed) {
    struct roam *roam = observed->roam;
    const struct walking_level *walking = roam->walking;
    const struct oracle_part *parts = walking->parts.items;
    jostle_agent *agent = &roam->sim->agents[observed->index];
    for (bool is_clear = false; !is_clear;) {
        const struct oracle_part *part = &parts[random_below(&roam->random, (uint32_t)walking->parts.count)];
        if (part->obstacle) continue;
        for (int axis = 0; axis < 3; axis++)
            agent->position[axis] =
                (part->corners[0][axis] + part->corners[1][axis] + part->corners[2][axis]) / 3;
        agent->position[2] += random_real(roam, 0.05, 0.6);
        find_parts(observed, 0.01);
        is_clear = observed->count == 0 && highest_tread(observed) > -HUGE_VAL;
        const struct part_list nearby = walking_level_parts_near(walking, agent->position);
        for (uint32_t i = 0; i < nearby.count; i++)
            is_clear &=
                !nearby.parts[i]->in_heightfield ||
                part_cast_distance(nearby.parts[i], agent->position, (double[]){0, 0, 1}, 100, 0) > 100;
    }
    memset(agent->velocity, 0, sizeof agent->velocity);
    agent->carry = 0;
    roam->sim->results[observed->index].flags = 0;
    *observed->history = (struct history){.is_placed = true, .max_height = agent->position[2]};
}

static void begin_leg(struct roam *roam, uint32_t index) {
    jostle_handoff *handoff = &roam->sim->handoffs[index];
    struct history *history = &roam->histories[index];
    const bool stops = random_below(&roam->random, 4) == 0;
    const double heading = random_real(roam, 0, 2 * M_PI),
                 speed = stops ? 0 : random_real(roam, 0.3, TOP_SPEED);
    handoff->desired_velocity[0] = (float)(speed * cos(heading));
    handoff->desired_velocity[1] = (float)(speed * sin(heading));
    history->stopped_frames = stops;
    history->reversals = 0;
    history->walked_here = true;
    history->leg_max_height = -HUGE_VAL;
    memcpy(history->leg_start, roam->sim->agents[index].position, sizeof history->leg_start);
}

static void maybe_jump(struct roam *roam, uint32_t index) {
    struct history *history = &roam->histories[index];
    roam->sim->handoffs[index].impulse[2] = 0;
    if (history->stopped_frames || !(roam->sim->results[index].flags & JOSTLE_RESULT_GROUNDED) ||
        random_below(&roam->random, 150) != 0)
        return;
    roam->sim->handoffs[index].impulse[2] = JUMP_SPEED * roam->sim->agents[index].mass;
}

static struct sim *make_walkers(struct roam *roam) {
    struct sim *sim = sim_new(WALKERS);
    const struct walking_level *walking = roam->walking;
    if (roam->seed % 3 == 1) sim_use_avbd(sim);
    sim->setup.settings.substeps = JOSTLE_SUBSTEPS_AUTO;
    sim->dt = roam->seed % 5 == 4 ? 1.0f / 30 : 1.0f / 60;
    sim->level = walking->level;
    sim->obstacle_count = walking->frame_primitive_count;
    memcpy(sim->obstacles, walking->primitives, sim->obstacle_count * sizeof *sim->obstacles);
    sim->profile_count = PROFILES;
    sim->profiles[AIR_CONTROL].air_control = 1;
    sim->profiles[AIR_CONTROL].friction = (float)random_real(roam, 0, 1.5);
    sim->profiles[OTHER_LIMITS].max_slope = (float)random_real(roam, 0.45, 1.1);
    sim->profiles[OTHER_LIMITS].step_height = (float)random_real(roam, 0.05, 0.6);
    sim->profiles[STAYS_ON_GROUND].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
    for (uint32_t i = 0; i < PROFILES; i++) {
        sim->profiles[i].layer = roam->is_crowd ? 1 : 2;
        sim->profiles[i].mask = 1;
    }
    for (uint32_t i = 0; i < WALKERS; i++) {
        jostle_agent *agent = &sim->agents[sim_add(sim, 0, 0, 0)];
        agent->profile = (uint16_t)(i % PROFILES);
        if (i >= WALKERS / 2) agent->radius = (float)random_real(roam, 0.15, 0.8);
        if (i >= WALKERS / 2) agent->height = agent->radius * (float)random_real(roam, 2, 6);
        sim->handoffs[i].max_acceleration = i % 3 ? 10 : 40;
    }
    return sim;
}

static void select_walker(struct observation *observed, uint32_t index) {
    struct sim *sim = observed->roam->sim;
    observed->index = index;
    observed->agent = &sim->agents[index];
    observed->result = &sim->results[index];
    observed->profile = &sim->profiles[observed->agent->profile];
    observed->history = &observed->roam->histories[index];
}

/* A walker counts as fallen once it passes the heightfield's edge. If it came back underneath, the solver
 * would correctly lift it on top, and check_height would report that. */
static bool has_fallen_off(const struct observation *observed) {
    const struct walking_level *walking = observed->roam->walking;
    const double *feet = observed->agent->position;
    return feet[2] < walking->low[2] - 2 ||
           (fmax(fabs(feet[0]), fabs(feet[1])) > walking->heightfield_half_side + TOUCH_M);
}

static void steer_walkers(struct observation *observed) {
    struct roam *roam = observed->roam;
    for (uint32_t i = 0; i < WALKERS; i++) {
        select_walker(observed, i);
        if (!observed->history->is_placed || has_fallen_off(observed)) place_walker(observed);
        if (roam->frame % LEG_FRAMES == 0) begin_leg(roam, i);
        maybe_jump(roam, i);
    }
}

static void step_frame(struct observation *observed) {
    struct sim *sim = observed->roam->sim;
    const uint32_t count = sim->count;
    jostle_agent before[WALKERS];
    bool was_grounded[WALKERS];
    for (uint32_t i = 0; i < count; i++) {
        before[i] = sim->agents[i];
        was_grounded[i] = sim->results[i].flags & JOSTLE_RESULT_GROUNDED;
    }
    sim_solve(sim);
    jostle_apply(sim->agents, sim->results, count);
    for (uint32_t i = 0; i < count; i++) {
        select_walker(observed, i);
        observed->before = before[i];
        check_walker(observed, was_grounded[i]);
        if (observed->roam->frame % LEG_FRAMES == LEG_FRAMES - 1) check_can_leave(observed);
    }
}

static struct roam begin_roam(const struct walking_level *walking, uint64_t seed) {
    struct roam roam = {.walking = walking, .seed = seed, .random = mix64(~seed), .is_crowd = seed % 7 == 6};
    roam.sim = make_walkers(&roam);
    return roam;
}

static struct observation shared_observation;

static void roam_on(const struct walking_level *walking, uint64_t seed) {
    struct roam roam = begin_roam(walking, seed);
    shared_observation.roam = &roam;
    for (roam.frame = 0; roam.frame < LEGS * LEG_FRAMES; roam.frame++) {
        steer_walkers(&shared_observation);
        step_frame(&shared_observation);
    }
    shared_observation.roam = NULL;
    sim_free(roam.sim);
}

static void roam_on_generated(uint64_t seed) {
    struct walking_level *walking = walking_level_generate(seed);
    roam_on(walking, seed);
    walking_level_free(walking);
}

/* ---- Regression cases ---- */

/* The test's state is a seed whose run reaches a rare case. */
static void roam_on_seed(void **state) {
    run.fault_count = 0;
    roam_on_generated(*(const uint64_t *)*state);
    assert_int_equal(run.fault_count, 0);
}

#define SEED_TEST(seed, title)                                                           \
    {                                                                                    \
        .name = #title, .test_func = roam_on_seed, .initial_state = &(uint64_t) { seed } \
    }

/* The state of one walker on a seed's level, just before a rare case. A change to the physics can send a
 * whole run along a different path, but a snapshot still reaches the same spot. */
struct snapshot {
    uint64_t seed;
    uint32_t walker;
    double position[3];
    float velocity[2], desired_velocity[2];
};

static void load_snapshot(struct roam *roam, const struct snapshot *snapshot) {
    struct sim *sim = roam->sim;
    sim->count = 1;
    sim->agents[0] = sim->agents[snapshot->walker];
    sim->handoffs[0] = sim->handoffs[snapshot->walker];
    sim->agents[0].carry = CARRY_ON_GROUND;
    memcpy(sim->agents[0].position, snapshot->position, sizeof snapshot->position);
    memcpy(sim->agents[0].velocity, snapshot->velocity, sizeof snapshot->velocity);
    memcpy(sim->handoffs[0].desired_velocity, snapshot->desired_velocity, sizeof snapshot->desired_velocity);
    roam->is_crowd = false;
    roam->histories[0] = (struct history){.is_placed = true,
                                          .walked_here = true,
                                          .leg_start = {HUGE_VAL},
                                          .leg_max_height = -HUGE_VAL,
                                          .max_height = snapshot->position[2]};
}

/* The test's state is a snapshot, which is run for one leg. */
static void run_snapshot(void **state) {
    const struct snapshot *snapshot = *state;
    struct walking_level *walking = walking_level_generate(snapshot->seed);
    struct roam roam = begin_roam(walking, snapshot->seed);
    load_snapshot(&roam, snapshot);
    run.fault_count = 0;
    shared_observation.roam = &roam;
    for (roam.frame = 0; roam.frame < LEG_FRAMES; roam.frame++) step_frame(&shared_observation);
    shared_observation.roam = NULL;
    sim_free(roam.sim);
    walking_level_free(walking);
    assert_int_equal(run.fault_count, 0);
}

#define SNAPSHOT_TEST(title, ...)                                                                      \
    {                                                                                                  \
        .name = #title, .test_func = run_snapshot, .initial_state = &(struct snapshot) { __VA_ARGS__ } \
    }

/* ---- Any level ---- */

static void walkers_never_penetrate_jitter_or_get_stuck_on_any_level(void **state) {
    (void)state;
    run.fault_count = 0;
    const uint64_t end = run.first_seed + scaled_count(run.seed_count);
    for (uint64_t seed = run.first_seed; seed < end && run.mesh_count == 0; seed++) roam_on_generated(seed);
    for (uint32_t i = 0; i < run.mesh_count; i++) {
        struct walking_level *walking = walking_level_load(run.meshes[i]);
        print_message("%s\n", run.meshes[i]);
        for (uint64_t seed = run.first_seed; seed < end; seed++) roam_on(walking, seed);
        walking_level_free(walking);
    }
    assert_int_equal(run.fault_count, 0);
}

int main(int argc, char **argv) {
    if (argc >= 3) {
        run.first_seed = strtoull(argv[1], NULL, 10);
        run.seed_count = (uint32_t)strtoul(argv[2], NULL, 10);
        run.mesh_count = (uint32_t)argc - 3;
        run.meshes = argv + 3;
    }
    const struct CMUnitTest tests[] = {
        SEED_TEST(119, a_boundary_supports_a_walker_beside_a_pillar),
        SEED_TEST(101, a_walker_between_a_wall_and_an_overhang_reports_no_speed),
        SEED_TEST(509, a_walker_that_stays_on_the_ground_keeps_to_the_boundary_of_a_sloping_plank),
        SEED_TEST(370, a_wall_just_behind_a_step_counts_at_the_end_of_a_segment),
        SEED_TEST(174, a_walker_that_is_pushed_down_a_gully_does_not_stand_in_it),
        SNAPSHOT_TEST(a_walker_climbs_back_up_a_groove_that_has_steepened, 553, 35,
                      {6.05299, -0.27306, -0.44001}, {1.069f, -2.648f}, {2.59f, -2.92f}),
        SNAPSHOT_TEST(a_walker_leaves_the_pocket_at_the_foot_of_a_groove, 796, 11,
                      {-6.23388, 1.86616, 0.80353}, {1.137f, 1.698f}, {0.65f, 3.71f}),
        SNAPSHOT_TEST(a_walker_gets_back_over_the_steep_end_of_a_groove, 471, 12, {2.80491, -6.89694, 0.0},
                      {0.0f, 0.0f}, {-2.58f, 3.37f}),
        SNAPSHOT_TEST(a_walker_leaves_a_small_face_between_steep_edges, 549, 46, {3.58949, 4.56926, -0.13985},
                      {0.0f, 0.0f}, {1.99f, 5.25f}),
        SNAPSHOT_TEST(a_walker_settles_on_an_edge_in_a_blunt_corner, 689, 3, {-5.64494, -5.06628, 1.03858},
                      {0.505f, 0.105f}, {1.72f, -3.25f}),
        SNAPSHOT_TEST(a_walker_settles_between_a_wall_and_a_ledge, 644, 3, {4.95184, 11.56068, 2.81392},
                      {0.143f, -0.086f}, {2.38f, 2.0f}),
        SNAPSHOT_TEST(a_walker_settles_between_a_boundary_and_the_steep_face_beside_it, 884, 27,
                      {6.49461, -5.84625, 2.79161}, {0.04f, 0.072f}, {-4.86f, 3.13f}),
        SNAPSHOT_TEST(a_walker_stands_where_a_face_hides_the_edge_that_supported_it, 789, 30,
                      {-9.99298, 1.60131, -0.09547}, {0.0f, 0.0f}, {2.33f, -4.89f}),
        SNAPSHOT_TEST(a_walker_is_not_thrown_back_from_a_step_that_it_climbed, 362, 18,
                      {-7.4874, 1.25993, -1.08141}, {-0.393f, 0.0f}, {-0.39f, -2.4f}),
        SNAPSHOT_TEST(a_walker_does_not_hop_up_an_edge_that_cannot_support_it, 819, 21,
                      {-0.23107, 2.24163, 0.07777}, {0.0f, 0.0f}, {5.2f, -1.2f}),
        SNAPSHOT_TEST(a_walker_stops_on_its_face_before_geometry_hidden_by_that_face, 701, 46,
                      {6.3729, -6.03283, 0.32561}, {0.013f, 0.082f}, {0.6f, 2.29f}),
        SNAPSHOT_TEST(a_walker_settles_where_a_crease_meets_a_wall_that_leans, 1324, 27,
                      {0.01778, -10.97341, 1.1573}, {-0.038f, 0.391f}, {-2.03f, -1.12f}),
        SNAPSHOT_TEST(a_walker_keeps_out_of_a_ceiling_whose_nearest_boundary_is_beside_it, 1561, 9,
                      {-2.62555, 0.13624, 0.22117}, {-1.161f, -3.125f}, {-1.44f, -3.87f}),
        SNAPSHOT_TEST(a_walker_on_an_edge_settles_between_two_walls, 1019, 36, {-5.89534, 6.71789, 0.69347},
                      {0.0f, 0.0f}, {4.83f, -3.08f}),
        SNAPSHOT_TEST(a_walker_is_not_taken_up_a_straight_groove_that_it_cannot_come_down, 1262, 7,
                      {-1.47394, -7.77805, 0.29944}, {-0.867f, -0.124f}, {-0.87f, -0.11f}),
        SNAPSHOT_TEST(a_walker_leaves_a_groove_along_the_side_that_it_has_climbed, 1153, 16,
                      {3.74920, 3.49591, 0.70542}, {0.111f, -0.011f}, {2.53f, -3.41f}),
        SEED_TEST(3444, a_walker_that_stays_on_the_ground_does_not_hop_down_into_a_pit),
        SEED_TEST(3280, a_walker_that_lands_beside_a_steep_edge_stays_on_the_ground),
        SEED_TEST(474, a_jumper_keeps_out_of_terrain_that_rises_beyond_a_steep_bank),
        SEED_TEST(1462, a_crowd_does_not_shake_a_walker_off_the_very_side_of_a_step),
        SEED_TEST(974, a_small_walker_settles_in_a_tight_bay),
        SEED_TEST(1406, a_walker_that_slides_down_beside_a_wall_does_not_stand_there),
        cmocka_unit_test(walkers_never_penetrate_jitter_or_get_stuck_on_any_level)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
