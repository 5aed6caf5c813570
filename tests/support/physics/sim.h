/* A game and a solver in one process, for tests of the physics alone. */
#pragma once
#include "daemon/engine/physics/solver.h"
#include "shm/validate/ranges.h"
#include "tests/support/test.h"

/* For a count of seeds or frames. A sanitizer makes the kernels fifteen times slower. */
static inline uint32_t effort(uint32_t full) { return IS_SANITIZED ? (full + 11) / 12 : full; }

struct sim {
    struct solver_setup setup;
    uint32_t thread_count; /* 0: this thread alone; more also take the tasks out of order */
    float dt;
    uint32_t count, profile_count;
    jostle_agent *agents;
    jostle_handoff *handoffs;
    jostle_result *results;
    jostle_profile profiles[MAX_PROFILES];
    /* These hold as many as the setup has room for, which a test may only lower; sim_reserve raises it. */
    uint32_t obstacle_count, push_count, blast_count, query_count;
    jostle_obstacle *obstacles;
    jostle_push *pushes;
    jostle_blast *blasts;
    jostle_query *queries;
    jostle_answer *answers;
    jostle_hit *hits;
    jostle_event *events;
    const struct level *level; /* borrowed */
    struct solver_report report;
    void *memory;
    struct solver *solver; /* made at the first frame, so that a test can change the setup until then */
};

/* Default settings at 60 Hz, on the widest instruction set. The 4 substeps are fixed, so a longer dt tests
 * longer substeps. Every profile is the default, and none is in use. */
struct sim *sim_new(uint32_t max_agents);

/* Before the first frame. A new sim has room for 256 obstacles, and nothing else beside agents. */
void sim_reserve(struct sim *sim, struct record_counts capacity);

/* Switches to AVBD, with its default settings. */
void sim_use_avbd(struct sim *sim);

/* Runs the tests once with each solver as the one that new sims have. */
int sim_run_with_both_solvers(const struct CMUnitTest *tests, size_t count);
#define run_with_both_solvers(tests) sim_run_with_both_solvers(tests, sizeof(tests) / sizeof *(tests))

/* The same settings and records in a new solver. */
struct sim *sim_copy(const struct sim *sim);

/* Covers every field of every result, whatever their order. */
uint64_t sim_digest(const struct sim *sim);

void sim_free(struct sim *sim);

/* Adds an idle agent, of radius 0.4, height 1.8 and 80 kg, that steers at 10 m/s². Returns its index. */
uint32_t sim_add(struct sim *sim, double x, double y, double z);

/* Adds one that does not steer. */
uint32_t sim_add_coasting(struct sim *sim, double x, double y, float vx);

/* Adds idle agents in rows, centred on a point. */
void sim_add_square(struct sim *sim, uint32_t count, double spacing, double x, double y);

/* Has the agents from the first on wish to reach a point, at up to 3 m/s. */
void sim_seek(struct sim *sim, uint32_t first, double x, double y);

/* Solves a frame, and leaves the agents as they were. */
void sim_solve(struct sim *sim);

/* Sets the level velocity that an agent desires. */
void sim_steer(struct sim *sim, uint32_t index, double x, double y);

/* Solves frames and applies their results. Impulses, pushes and blasts act in the first only, and obstacles
 * move on. */
void sim_run(struct sim *sim, uint32_t frames);

double sim_distance(const struct sim *sim, uint32_t a, uint32_t b); /* on the ground */
double sim_speed(const struct sim *sim, uint32_t index);
double sim_top_speed(const struct sim *sim);
uint32_t sim_count_flagged(const struct sim *sim, uint32_t result_flag);
uint64_t sim_work(const struct sim *sim); /* of the last frame */

/* Of the last frame, in candidates. A profile puts a pair at about two, and the passes that every agent goes
 * through at over 100. */
static inline uint64_t sim_cost(const struct sim *sim) {
    return sim->report.candidate_count + 2 * sim->report.pair_count + UINT64_C(100) * sim->count;
}

/* Bit for bit. */
bool same_result(const jostle_result *a, const jostle_result *b);

/* A seeded generator. */
uint32_t random_below(uint64_t *state, uint32_t bound);
float random_between(uint64_t *state, float min, float max);

#define assert_between(value, min, max) check_between(value, min, max, #value, __FILE__, __LINE__)
#define assert_near(value, wanted, err) assert_between(value, (wanted) - (err), (wanted) + (err))
void check_between(double value, double min, double max, const char *text, const char *file, int line);
