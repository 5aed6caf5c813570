/* Walkers roam, jump and halt on seeded levels, and brute force checks every frame of each.
 *
 *     roaming_test [FIRST_SEED SEEDS [MESH.obj]...]
 *
 * With meshes, which have y up, each seed plays on each of them in place of a generated level. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/physics/params.h"
#include "shm/base/mix.h"
#include "tests/support/physics/walking_level.h"

enum { WALKERS = 48, LEGS = 8, LEG_FRAMES = 60, HEADINGS = 16, MAX_REVERSALS = 12, MAX_NEAR = 4096 };
enum profile { PLAIN, AIR_CONTROL, OTHER_LIMITS, STAYS_ON_GROUND, PROFILES };

#define TOUCH_M 0.0012 /* the solver's touch distance, and rounding */
#define MIN_RATTLE_M 0.005
#define TOP_SPEED 6.0
#define JUMP_SPEED 4.5f

static struct {
    uint64_t first_seed;
    uint32_t seed_count, mesh_count;
    char **meshes;
    uint32_t fault_count;
} run = {.seed_count = 16};

/* What is known of one walker's past. */
struct history {
    bool is_placed;
    uint32_t halted_frames, still_frames; /* on the ground since it was told to halt; since it last moved */
    bool walked_here;                     /* it has neither jumped nor dropped in this leg */
    double leg_start[3], leg_top;
    double ceiling; /* the highest that it could have got, by now */
    double last_step[3];
    uint32_t reversals; /* of its movement, in this leg */
};

struct roam {
    const struct walking_level *walking;
    struct sim *sim;
    uint64_t seed, random;
    uint32_t frame;
    bool is_crowd; /* the walkers collide with each other */
    struct history histories[WALKERS];
};

/* One walker at the end of a frame, with the parts that its capsule is near. */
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

/* A long run reports every fault, and places that walker anew. */
static void expect(const struct observation *seen, bool holds, const char *fault, double value) {
    if (holds || !seen->history->is_placed) return;
    const double *feet = seen->agent->position;
    print_error("seed %u, frame %u: walker %u %s: %g, at (%.4f, %.4f, %.4f)\n", (unsigned)seen->roam->seed,
                seen->roam->frame, seen->index, fault, value, feet[0], feet[1], feet[2]);
    run.fault_count++;
    seen->history->is_placed = false;
}

static double planar_distance(const double a[3], const double b[3]) {
    return hypot(a[0] - b[0], a[1] - b[1]);
}
static double distance(const double a[3], const double b[3]) {
    return hypot(planar_distance(a, b), a[2] - b[2]);
}

static void find_parts(struct observation *seen, double reach) {
    const struct part_bucket *bucket = walking_level_parts_near(seen->roam->walking, seen->agent->position);
    seen->count = 0;
    for (uint32_t i = 0; i < bucket->count; i++) {
        seen->parts[seen->count] = bucket->parts[i];
        seen->gaps[seen->count] = body_gap(bucket->parts[i], seen->agent, reach);
        seen->count += seen->gaps[seen->count] < reach;
        assert_true(seen->count < MAX_NEAR);
    }
}

/* ---- Checks ---- */

static void check_clear(const struct observation *seen) {
    const double depth =
        body_depth(seen->parts, seen->gaps, seen->count, seen->agent, seen->profile->max_slope);
    expect(seen, depth < TOUCH_M, "is inside something", depth);
    const uint32_t flags = seen->result->flags & (JOSTLE_RESULT_CRUSHED | JOSTLE_RESULT_OVERCROWDED);
    expect(seen, flags == 0, "is crushed or overcrowded", flags);

    double from[3], way[3];
    const double length = distance(seen->before.position, seen->agent->position);
    for (int axis = 0; axis < 3; axis++) {
        from[axis] = seen->before.position[axis] + (axis == 2 ? 0.55 * seen->agent->height : 0);
        way[axis] = (seen->agent->position[axis] - seen->before.position[axis]) / length;
    }
    for (uint32_t i = 0; i < seen->count && length > 0; i++)
        expect(seen, part_first_touch(seen->parts[i], from, way, length, 0) > length,
               "has passed through something", length);
}

/* The height of the highest walkable surface under a point, within a depth, that has a little room over it.
 */
static double tread_under(const struct observation *seen, const double point[3], double depth) {
    const struct part_bucket *bucket = walking_level_parts_near(seen->roam->walking, point);
    double highest = -HUGE_VAL;
    for (uint32_t i = 0; i < bucket->count; i++) {
        const struct oracle_part *part = bucket->parts[i];
        const double drop = is_beside(part, point, 0)
                                ? part_first_touch(part, point, (double[]){0, 0, -1}, depth, 0)
                                : HUGE_VAL;
        if (drop > depth || drop <= 0 || point[2] - drop <= highest) continue;
        const double over[3] = {point[0], point[1], point[2] - drop + 0.06};
        bool has_capacity = true;
        for (uint32_t j = 0; j < bucket->count && has_capacity; j++)
            has_capacity = !is_beside(bucket->parts[j], over, 0.06) ||
                           part_distance(bucket->parts[j], over) > 0.059 * cosf(seen->profile->max_slope);
        if (has_capacity) highest = point[2] - drop;
    }
    return highest;
}

/* The same for a rail or a ridge, on which a ball as wide as a tread would rest. */
static double rail_under(const struct observation *seen, const double point[3], double depth) {
    const double radius = 0.075, lift = 1e-4;
    const struct part_bucket *bucket = walking_level_parts_near(seen->roam->walking, point);
    const struct oracle_part *first = NULL;
    for (uint32_t i = 0; i < bucket->count; i++) {
        if (!is_beside(bucket->parts[i], point, radius)) continue;
        const double drop = part_first_touch(bucket->parts[i], point, (double[]){0, 0, -1}, depth, radius);
        if (drop < depth) first = bucket->parts[i];
        depth = fmin(depth, drop);
    }
    if (!first || depth <= 0) return -HUGE_VAL;
    const double centre[3] = {point[0], point[1], point[2] - depth},
                 over[3] = {point[0], point[1], centre[2] + lift};
    const double upward = (part_distance(first, over) - part_distance(first, centre)) / lift;
    return upward >= cosf(seen->profile->max_slope) ? centre[2] - radius : -HUGE_VAL;
}

typedef double surface_finder(const struct observation *seen, const double point[3], double depth);

/* The highest under the body or just beyond it. */
static double highest_surface(const struct observation *seen, surface_finder *surface_under) {
    const double *feet = seen->agent->position, radius = seen->agent->radius;
    const double above = radius + seen->profile->step_height;
    double highest = surface_under(seen, (double[]){feet[0], feet[1], feet[2] + above}, 2 * above);
    for (uint32_t i = 1; i < 120 && highest < feet[2] - TOUCH_M; i++) {
        const double out = (radius + 0.2) * sqrt(i / 120.0), angle = 2.39996 * i;
        const double point[3] = {feet[0] + out * cos(angle), feet[1] + out * sin(angle), feet[2] + above};
        highest = fmax(highest, surface_under(seen, point, 2 * above));
    }
    return highest;
}

static double highest_tread(const struct observation *seen) { return highest_surface(seen, tread_under); }

/* Whether it touches the rounded top of another walker, which may then strike it upward. */
static bool is_over_another(const struct observation *seen) {
    const struct sim *sim = seen->roam->sim;
    const jostle_agent *agent = seen->agent;
    for (const jostle_agent *other = sim->agents; other < sim->agents + sim->count; other++) {
        const double rise =
            agent->position[2] + agent->radius - (other->position[2] + other->height - other->radius);
        const double gap =
            hypot(planar_distance(agent->position, other->position), rise) - agent->radius - other->radius;
        if (rise > 0 && gap < distance(agent->position, seen->before.position)) return true;
    }
    return false;
}

/* A walker gets no higher than a step and its own roundness over the last tread or rail that it was near,
 * unless by a jump, or up a groove or ridge of a walkable slope. In the air it gains no energy upward, except
 * from another walker. */
static void check_height(const struct observation *seen) {
    const jostle_agent *agent = seen->agent, *before = &seen->before;
    struct history *history = seen->history;
    const bool stands = seen->result->flags & JOSTLE_RESULT_GROUNDED;
    const double allowance = seen->profile->step_height + 1.25 * agent->radius;
    const double apex = agent->position[2] + pow(fmaxf(agent->velocity[2], 0), 2) / (2 * DEFAULT_GRAVITY);
    const double path = planar_distance(agent->position, before->position);
    if (stands) history->ceiling += tanf(seen->profile->max_slope) * path;
    if (apex > history->ceiling) history->ceiling = fmax(history->ceiling, highest_tread(seen) + allowance);
    if (stands && apex > history->ceiling)
        history->ceiling = fmax(history->ceiling, highest_surface(seen, rail_under) + allowance);
    if (seen->roam->sim->handoffs[seen->index].impulse[2] > 0)
        history->ceiling = fmax(history->ceiling, apex);
    if (!stands && seen->roam->is_crowd && apex > history->ceiling && is_over_another(seen))
        history->ceiling = apex;
    /* A rising walker that meets walkable ground is lifted along it. */
    if (!stands && agent->velocity[2] > 0 && apex > history->ceiling &&
        highest_tread(seen) > agent->position[2] - allowance)
        history->ceiling = apex;
    expect(seen, apex <= history->ceiling + 0.01, "has gained height", apex - history->ceiling);
    history->ceiling = fmin(history->ceiling, apex + allowance);
}

static void check_stillness(const struct observation *seen) {
    struct history *history = seen->history;
    const double moved = distance(seen->agent->position, seen->before.position);
    const double speed = sim_speed(seen->roam->sim, seen->index);
    const bool stands = seen->result->flags & JOSTLE_RESULT_GROUNDED;
    /* One that lands faster than it ever walks needs longer to brake. */
    const bool brakes = stands && speed <= TOP_SPEED;
    history->halted_frames =
        brakes && history->halted_frames > 0 ? history->halted_frames + 1 : history->halted_frames > 0;
    if (history->halted_frames > LEG_FRAMES * 3 / 4)
        expect(seen, moved < 1e-5 && speed < 1e-4, "shakes at rest", moved);
    history->still_frames = moved < 1e-6 ? history->still_frames + 1 : 0;
    if (history->still_frames > 1) expect(seen, speed < 0.05, "reports speed while still", speed);
}

/* One that presses on against something may swing slowly to and fro, as in a bay, but must not rattle. */
static void check_rattle(const struct observation *seen) {
    struct history *history = seen->history;
    double step[3], agreement = 0;
    for (int axis = 0; axis < 3; axis++) {
        step[axis] = seen->agent->position[axis] - seen->before.position[axis];
        agreement += step[axis] * history->last_step[axis];
    }
    if (distance(seen->agent->position, seen->before.position) < MIN_RATTLE_M) return;
    memcpy(history->last_step, step, sizeof step);
    history->reversals += agreement < 0;
    expect(seen, history->reversals < MAX_REVERSALS, "rattles against something", history->reversals);
}

static void check_walker(struct observation *seen, bool was_grounded) {
    find_parts(seen, distance(seen->agent->position, seen->before.position) + 0.2 * seen->agent->radius);
    check_clear(seen);
    check_height(seen);
    if (!seen->roam->is_crowd) check_stillness(seen);
    if (!seen->roam->is_crowd) check_rattle(seen);
    const bool stands = seen->result->flags & JOSTLE_RESULT_GROUNDED;
    if (seen->agent->profile == STAYS_ON_GROUND && was_grounded &&
        seen->roam->sim->handoffs[seen->index].impulse[2] == 0)
        expect(seen, stands, "has left the ground", seen->result->flags);
    struct history *history = seen->history;
    history->leg_top = fmax(history->leg_top, seen->agent->position[2]);
    history->walked_here &=
        stands && history->leg_top - seen->agent->position[2] < 0.5 * seen->profile->step_height;
}

/* ---- Leaving ---- */

/* The farthest that copies of a walker get, each on its own heading. */
static double farthest_escape(const struct observation *seen, bool jumps) {
    struct sim *sim = sim_copy(seen->roam->sim);
    sim->count = HEADINGS;
    for (uint32_t i = 0; i < PROFILES; i++) sim->profiles[i].layer = 2;
    for (uint32_t i = 0; i < HEADINGS; i++) {
        sim->agents[i] = *seen->agent;
        sim->agents[i].id = i + 1;
        sim->handoffs[i] = (jostle_handoff){.desired_velocity = {2 * cosf((float)(2 * M_PI * i / HEADINGS)),
                                                                 2 * sinf((float)(2 * M_PI * i / HEADINGS))},
                                            .max_acceleration = 20,
                                            .impulse[2] = jumps ? JUMP_SPEED * seen->agent->mass : 0};
    }
    double farthest = 0;
    for (uint32_t frame = 0; frame < 20; frame++) {
        sim_run(sim, 1);
        for (uint32_t i = 0; i < HEADINGS; i++)
            farthest = fmax(farthest, distance(sim->agents[i].position, seen->agent->position));
    }
    sim_free(sim);
    return farthest;
}

/* One that walked to its place can walk away. One that fell into a pit can at least jump. */
static void check_can_leave(const struct observation *seen) {
    const struct history *history = seen->history;
    if (sim_speed(seen->roam->sim, seen->index) > 0.05) return;
    const bool walked =
        history->walked_here && planar_distance(history->leg_start, seen->agent->position) > 0.3;
    const double by_walking = farthest_escape(seen, false);
    if (by_walking < 0.1)
        expect(seen, !walked && farthest_escape(seen, true) > 0.1, "cannot leave its place", by_walking);
}

/* ---- Playing ---- */

static double between(struct roam *roam, double min, double max) {
    return min + (max - min) * random_between(&roam->random, 0, 1);
}

/* A little over a part, and clear of all. */
static void place_walker(struct observation *seen) {
    struct roam *roam = seen->roam;
    const struct walking_level *walking = roam->walking;
    jostle_agent *agent = &roam->sim->agents[seen->index];
    for (bool is_clear = false; !is_clear;) {
        const struct oracle_part *part = &walking->parts[random_below(&roam->random, walking->part_count)];
        if (part->obstacle) continue;
        for (int axis = 0; axis < 3; axis++)
            agent->position[axis] =
                (part->corners[0][axis] + part->corners[1][axis] + part->corners[2][axis]) / 3;
        agent->position[2] += between(roam, 0.05, 0.6);
        find_parts(seen, 0.01);
        is_clear = seen->count == 0 && highest_tread(seen) > -HUGE_VAL;
        const struct part_bucket *bucket = walking_level_parts_near(walking, agent->position);
        for (uint32_t i = 0; i < bucket->count; i++)
            is_clear &= !bucket->parts[i]->of_field || part_first_touch(bucket->parts[i], agent->position,
                                                                        (double[]){0, 0, 1}, 100, 0) > 100;
    }
    memset(agent->velocity, 0, sizeof agent->velocity);
    agent->carry = 0;
    roam->sim->results[seen->index].flags = 0;
    *seen->history = (struct history){.is_placed = true, .ceiling = agent->position[2]};
}

static void begin_leg(struct roam *roam, uint32_t index) {
    jostle_handoff *handoff = &roam->sim->handoffs[index];
    struct history *history = &roam->histories[index];
    const bool halts = random_below(&roam->random, 4) == 0;
    const double heading = between(roam, 0, 2 * M_PI), speed = halts ? 0 : between(roam, 0.3, TOP_SPEED);
    handoff->desired_velocity[0] = (float)(speed * cos(heading));
    handoff->desired_velocity[1] = (float)(speed * sin(heading));
    history->halted_frames = halts;
    history->reversals = 0;
    history->walked_here = true;
    history->leg_top = -HUGE_VAL;
    memcpy(history->leg_start, roam->sim->agents[index].position, sizeof history->leg_start);
}

static void maybe_jump(struct roam *roam, uint32_t index) {
    struct history *history = &roam->histories[index];
    roam->sim->handoffs[index].impulse[2] = 0;
    if (history->halted_frames || !(roam->sim->results[index].flags & JOSTLE_RESULT_GROUNDED) ||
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
    sim->profiles[AIR_CONTROL].friction = (float)between(roam, 0, 1.5);
    sim->profiles[OTHER_LIMITS].max_slope = (float)between(roam, 0.45, 1.1);
    sim->profiles[OTHER_LIMITS].step_height = (float)between(roam, 0.05, 0.6);
    sim->profiles[STAYS_ON_GROUND].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
    for (uint32_t i = 0; i < PROFILES; i++) {
        sim->profiles[i].layer = roam->is_crowd ? 1 : 2;
        sim->profiles[i].mask = 1;
    }
    for (uint32_t i = 0; i < WALKERS; i++) {
        jostle_agent *agent = &sim->agents[sim_add(sim, 0, 0, 0)];
        agent->profile = (uint16_t)(i % PROFILES);
        if (i >= WALKERS / 2) agent->radius = (float)between(roam, 0.15, 0.8);
        if (i >= WALKERS / 2) agent->height = agent->radius * (float)between(roam, 2, 6);
        sim->handoffs[i].max_acceleration = i % 3 ? 10 : 40;
    }
    return sim;
}

static void look_at(struct observation *seen, uint32_t index) {
    struct sim *sim = seen->roam->sim;
    seen->index = index;
    seen->agent = &sim->agents[index];
    seen->result = &sim->results[index];
    seen->profile = &sim->profiles[seen->agent->profile];
    seen->history = &seen->roam->histories[index];
}

/* One that came back in under a heightfield would rightly be put on top. */
static bool has_fallen_off(const struct observation *seen) {
    const struct walking_level *walking = seen->roam->walking;
    const double *feet = seen->agent->position;
    return feet[2] < walking->low[2] - 2 ||
           (fmax(fabs(feet[0]), fabs(feet[1])) > walking->field_reach + TOUCH_M);
}

static void steer_walkers(struct observation *seen) {
    struct roam *roam = seen->roam;
    for (uint32_t i = 0; i < WALKERS; i++) {
        look_at(seen, i);
        if (!seen->history->is_placed || has_fallen_off(seen)) place_walker(seen);
        if (roam->frame % LEG_FRAMES == 0) begin_leg(roam, i);
        maybe_jump(roam, i);
    }
}

static void runner_step(struct observation *seen) {
    struct sim *sim = seen->roam->sim;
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
        look_at(seen, i);
        seen->before = before[i];
        check_walker(seen, was_grounded[i]);
        if (seen->roam->frame % LEG_FRAMES == LEG_FRAMES - 1) check_can_leave(seen);
    }
}

static struct roam begin_roam(const struct walking_level *walking, uint64_t seed) {
    struct roam roam = {.walking = walking, .seed = seed, .random = mix64(~seed), .is_crowd = seed % 7 == 6};
    roam.sim = make_walkers(&roam);
    return roam;
}

static struct observation sighting;

static void roam_on(const struct walking_level *walking, uint64_t seed) {
    struct roam roam = begin_roam(walking, seed);
    sighting.roam = &roam;
    for (roam.frame = 0; roam.frame < LEGS * LEG_FRAMES; roam.frame++) {
        steer_walkers(&sighting);
        runner_step(&sighting);
    }
    sighting.roam = NULL;
    sim_free(roam.sim);
}

static void roam_on_generated(uint64_t seed) {
    struct walking_level *walking = walking_level_generate(seed);
    roam_on(walking, seed);
    walking_level_free(walking);
}

/* ---- Rare cases ---- */

/* The state is a seed that plays out a rare case. */
static void roam_on_seed(void **state) {
    run.fault_count = 0;
    roam_on_generated(*(const uint64_t *)*state);
    assert_int_equal(run.fault_count, 0);
}

#define SEED_TEST(seed, title)                                                           \
    {                                                                                    \
        .name = #title, .test_func = roam_on_seed, .initial_state = &(uint64_t) { seed } \
    }

/* One walker of a seed, as it stands on that seed's level. Unlike a whole seed, this still meets its place
 * after a change to the physics. */
struct approach {
    uint64_t seed;
    uint32_t walker;
    double position[3];
    float velocity[2], desired_velocity[2];
};

static void begin_approach(struct roam *roam, const struct approach *approach) {
    struct sim *sim = roam->sim;
    sim->count = 1;
    sim->agents[0] = sim->agents[approach->walker];
    sim->handoffs[0] = sim->handoffs[approach->walker];
    sim->agents[0].carry = CARRY_ON_GROUND;
    memcpy(sim->agents[0].position, approach->position, sizeof approach->position);
    memcpy(sim->agents[0].velocity, approach->velocity, sizeof approach->velocity);
    memcpy(sim->handoffs[0].desired_velocity, approach->desired_velocity, sizeof approach->desired_velocity);
    roam->is_crowd = false;
    roam->histories[0] = (struct history){.is_placed = true,
                                          .walked_here = true,
                                          .leg_start = {HUGE_VAL},
                                          .leg_top = -HUGE_VAL,
                                          .ceiling = approach->position[2]};
}

/* The state is an approach, which is played for one leg. */
static void walk_approach(void **state) {
    const struct approach *approach = *state;
    struct walking_level *walking = walking_level_generate(approach->seed);
    struct roam roam = begin_roam(walking, approach->seed);
    begin_approach(&roam, approach);
    run.fault_count = 0;
    sighting.roam = &roam;
    for (roam.frame = 0; roam.frame < LEG_FRAMES; roam.frame++) runner_step(&sighting);
    sighting.roam = NULL;
    sim_free(roam.sim);
    walking_level_free(walking);
    assert_int_equal(run.fault_count, 0);
}

#define APPROACH_TEST(title, ...)                                                                       \
    {                                                                                                   \
        .name = #title, .test_func = walk_approach, .initial_state = &(struct approach) { __VA_ARGS__ } \
    }

/* ---- Any level ---- */

static void walkers_keep_clear_still_and_free_on_any_level(void **state) {
    (void)state;
    run.fault_count = 0;
    const uint64_t end = run.first_seed + effort(run.seed_count);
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
        APPROACH_TEST(a_walker_climbs_back_up_a_groove_that_has_steepened, 553, 35,
                      {6.05299, -0.27306, -0.44001}, {1.069f, -2.648f}, {2.59f, -2.92f}),
        APPROACH_TEST(a_walker_leaves_the_pocket_at_the_foot_of_a_groove, 796, 11,
                      {-6.23388, 1.86616, 0.80353}, {1.137f, 1.698f}, {0.65f, 3.71f}),
        APPROACH_TEST(a_walker_gets_back_over_the_steep_end_of_a_groove, 471, 12, {2.80491, -6.89694, 0.0},
                      {0.0f, 0.0f}, {-2.58f, 3.37f}),
        APPROACH_TEST(a_walker_leaves_a_small_face_between_steep_edges, 549, 46, {3.58949, 4.56926, -0.13985},
                      {0.0f, 0.0f}, {1.99f, 5.25f}),
        APPROACH_TEST(a_walker_settles_on_an_edge_in_a_blunt_corner, 689, 3, {-5.64494, -5.06628, 1.03858},
                      {0.505f, 0.105f}, {1.72f, -3.25f}),
        APPROACH_TEST(a_walker_settles_between_a_wall_and_a_ledge, 644, 3, {4.95184, 11.56068, 2.81392},
                      {0.143f, -0.086f}, {2.38f, 2.0f}),
        APPROACH_TEST(a_walker_settles_between_a_boundary_and_the_steep_face_beside_it, 884, 27,
                      {6.49461, -5.84625, 2.79161}, {0.04f, 0.072f}, {-4.86f, 3.13f}),
        APPROACH_TEST(a_walker_stands_where_a_face_hides_the_edge_that_supported_it, 789, 30,
                      {-9.99298, 1.60131, -0.09547}, {0.0f, 0.0f}, {2.33f, -4.89f}),
        APPROACH_TEST(a_walker_is_not_thrown_back_from_a_step_that_it_took, 362, 18,
                      {-7.4874, 1.25993, -1.08141}, {-0.393f, 0.0f}, {-0.39f, -2.4f}),
        APPROACH_TEST(a_walker_does_not_hop_up_an_edge_that_cannot_support_it, 819, 21,
                      {-0.23107, 2.24163, 0.07777}, {0.0f, 0.0f}, {5.2f, -1.2f}),
        APPROACH_TEST(a_walker_stops_on_its_face_before_what_that_hides, 701, 46, {6.3729, -6.03283, 0.32561},
                      {0.013f, 0.082f}, {0.6f, 2.29f}),
        APPROACH_TEST(a_walker_settles_where_a_crease_meets_a_wall_that_leans, 1324, 27,
                      {0.01778, -10.97341, 1.1573}, {-0.038f, 0.391f}, {-2.03f, -1.12f}),
        APPROACH_TEST(a_walker_keeps_out_of_a_ceiling_whose_nearest_boundary_is_beside_it, 1561, 9,
                      {-2.62555, 0.13624, 0.22117}, {-1.161f, -3.125f}, {-1.44f, -3.87f}),
        APPROACH_TEST(a_walker_on_an_edge_settles_between_two_walls, 1019, 36, {-5.89534, 6.71789, 0.69347},
                      {0.0f, 0.0f}, {4.83f, -3.08f}),
        APPROACH_TEST(a_walker_is_not_taken_up_a_straight_groove_that_it_cannot_come_down, 1262, 7,
                      {-1.47394, -7.77805, 0.29944}, {-0.867f, -0.124f}, {-0.87f, -0.11f}),
        APPROACH_TEST(a_walker_leaves_a_groove_along_the_side_that_it_has_climbed, 1153, 16,
                      {3.74920, 3.49591, 0.70542}, {0.111f, -0.011f}, {2.53f, -3.41f}),
        SEED_TEST(3444, a_walker_that_stays_on_the_ground_does_not_hop_down_into_a_pit),
        SEED_TEST(3280, a_walker_that_lands_beside_a_steep_edge_stays_on_the_ground),
        SEED_TEST(474, a_jumper_keeps_out_of_terrain_that_rises_beyond_a_steep_bank),
        SEED_TEST(1462, a_crowd_does_not_shake_a_walker_off_the_very_side_of_a_step),
        SEED_TEST(974, a_small_walker_settles_in_a_tight_bay),
        SEED_TEST(1406, a_walker_that_slides_down_beside_a_wall_does_not_stand_there),
        cmocka_unit_test(walkers_keep_clear_still_and_free_on_any_level)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
