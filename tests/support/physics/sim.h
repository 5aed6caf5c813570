/* A test fixture that plays the part of a game: it owns a frame's arrays and calls the solver directly, with
 * no daemon in between. */
#pragma once
#include "daemon/engine/physics/geometry/level_set.h"
#include "daemon/engine/physics/solver.h"
#include "shm/ring/ring.h"
#include "shm/validate/ranges.h"
#include "tests/support/test.h"

/* Scales down a count of seeds or frames under a sanitizer, which makes the kernels fifteen times slower. */
static inline uint32_t scaled_count(uint32_t full) { return IS_SANITIZED ? (full + 11) / 12 : full; }

struct sim {
    struct solver_setup setup;
    /* 0 runs the tasks in order on the calling thread. Otherwise that many threads take them in reverse. */
    uint32_t thread_count;
    float dt;
    uint32_t count, profile_count;
    jostle_agent *agents;
    jostle_handoff *handoffs;
    jostle_result *results;
    uint8_t *changes;
    uint64_t sequence;      /* of the last frame */
    uint32_t result_copies; /* as in struct frame; a test that sets it must turn `results` itself */
    jostle_profile profiles[MAX_PROFILES];
    /* The lengths of these arrays are in setup.capacity. A test may lower a capacity there directly, but must
     * call sim_reserve to raise one. */
    uint32_t obstacle_count, push_count, blast_count, query_count, goal_count, area_count, hostility_count;
    jostle_obstacle *obstacles;
    jostle_push *pushes;
    jostle_blast *blasts;
    jostle_query *queries;
    jostle_answer *answers;
    jostle_hit *hits;
    jostle_event *events;
    jostle_goal *goals;
    jostle_area *areas;
    jostle_hostility *hostilities;
    jostle_order *orders, *next_orders; /* one for each agent */
    const struct level *level;          /* borrowed */
    const struct level *const *levels;  /* borrowed: more levels */
    uint32_t level_count;
    struct level_set *level_set;
    struct solver_report report;
    void *memory;
    struct solver *solver; /* created at the first frame, so a test can change the setup until then */
};

/* Creates a world with default settings at 60 Hz, on the widest instruction set. The substep count is fixed
 * at 4, so a longer dt gives longer substeps. `profiles` is filled with the default profile, and
 * profile_count is 0. */
struct sim *sim_new(uint32_t max_agents);

/* Sets the capacity of every array except the agents. Call it before the first frame. A new sim has capacity
 * for 256 obstacles and for no other optional records. */
void sim_reserve(struct sim *sim, struct record_counts capacity);

/* Switches from PBD (position-based dynamics) to AVBD (augmented vertex block descent), with its default
 * settings. */
void sim_use_avbd(struct sim *sim);

/* Runs the tests twice: first sim_new selects PBD, then it selects AVBD. */
int sim_run_with_both_solvers(const struct CMUnitTest *tests, size_t count);
#define run_with_both_solvers(tests) sim_run_with_both_solvers(tests, sizeof(tests) / sizeof *(tests))

/* Copies the settings and input records into a sim with a new solver and a different hash seed. */
struct sim *sim_copy(const struct sim *sim);

/* Copies the next frame's inputs to a sim with the same capacities. */
void sim_copy_inputs(struct sim *copy, const struct sim *sim);

/* Hashes every field of every result. The order of the agents does not affect the hash. */
uint64_t sim_digest(const struct sim *sim);

void sim_free(struct sim *sim);

/* Adds an idle agent, of radius 0.4, height 1.8 and 80 kg, that steers at 10 m/s². Returns its index. */
uint32_t sim_add(struct sim *sim, double x, double y, double z);

/* Adds an agent that moves along x and does not steer. */
uint32_t sim_add_coasting(struct sim *sim, double x, double y, float vx);

/* Adds idle agents on a slightly jittered square grid, centred on (x, y). */
void sim_add_square(struct sim *sim, uint32_t count, double spacing, double x, double y);

/* Steers the agents from index `first` onward toward (x, y), at up to 3 m/s. */
void sim_seek(struct sim *sim, uint32_t first, double x, double y);

/* Solves one frame without applying its results to the agents. */
void sim_solve(struct sim *sim);

/* Sets an agent's desired horizontal velocity. */
void sim_steer(struct sim *sim, uint32_t index, double x, double y);

/* Solves frames and applies their results. Impulses, pushes and blasts act in the first frame only. Obstacles
 * advance by their velocities after each frame. */
void sim_run(struct sim *sim, uint32_t frames);

double sim_distance(const struct sim *sim, uint32_t a, uint32_t b); /* horizontal */
double sim_speed(const struct sim *sim, uint32_t index);
double sim_top_speed(const struct sim *sim);
uint32_t sim_count_flagged(const struct sim *sim, uint32_t result_flag);
uint64_t sim_work(const struct sim *sim); /* neighbour candidates plus pairs, in the last frame */

/* Estimates the last frame's cost without timing it. The unit is one broad-phase candidate. Profiling puts a
 * pair at about 2 units, and the fixed work for each agent at over 100. */
static inline uint64_t sim_cost(const struct sim *sim) {
    return sim->report.candidate_count + 2 * sim->report.pair_count + UINT64_C(100) * sim->count;
}

/* Compares two results bit for bit. */
bool same_result(const jostle_result *a, const jostle_result *b);

/* A seeded random number generator (SplitMix64). */
uint32_t random_below(uint64_t *state, uint32_t bound);
float random_between(uint64_t *state, float min, float max);

#define assert_near(value, expected, tolerance) \
    assert_real_in_range(value, (expected) - (tolerance), (expected) + (tolerance))
