/* Drives the solver as a game would, on one thread or several. */
#include "tests/support/physics/sim.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "shm/base/integer_hash.h"

enum { MAX_THREADS = 8 };

static bool prefers_avbd;

#ifdef __SANITIZE_THREAD__
/* A single-threaded test has no race to find, and would take thirty times as long under ThreadSanitizer. */
__attribute__((constructor)) static void run_only_threaded_tests(void) {
    cmocka_set_test_filter("*threads*");
}
#endif

int sim_run_with_both_solvers(const struct CMUnitTest *tests, size_t count) {
    int failures = _cmocka_run_group_tests("PBD", tests, count, NULL, NULL);
    prefers_avbd = true;
    failures += _cmocka_run_group_tests("AVBD", tests, count, NULL, NULL);
    prefers_avbd = false;
    return failures;
}

void sim_use_avbd(struct sim *sim) {
    sim->setup.settings.solver = JOSTLE_SOLVER_AVBD;
    sim->setup.settings.avbd =
        (struct avbd_settings){DEFAULT_SWEEPS, DEFAULT_AVBD_PENALTY, DEFAULT_AVBD_ALPHA, DEFAULT_AVBD_BETA};
}

static void *resized(void *array, uint32_t count, size_t element_bytes) {
    void *reallocated = realloc(array, ((size_t)count + 1) * element_bytes);
    if (!reallocated) abort();
    return reallocated;
}

void sim_reserve(struct sim *sim, struct record_counts capacity) {
    assert_null(sim->solver);
    capacity.agents = sim->setup.capacity.agents;
    sim->setup.capacity = capacity;
    sim->obstacles = resized(sim->obstacles, capacity.obstacles, sizeof *sim->obstacles);
    sim->pushes = resized(sim->pushes, capacity.pushes, sizeof *sim->pushes);
    sim->blasts = resized(sim->blasts, capacity.blasts, sizeof *sim->blasts);
    sim->queries = resized(sim->queries, capacity.queries, sizeof *sim->queries);
    sim->answers = resized(sim->answers, capacity.queries, sizeof *sim->answers);
    sim->hits = resized(sim->hits, capacity.hits, sizeof *sim->hits);
    sim->events = resized(sim->events, capacity.events, sizeof *sim->events);
    sim->goals = resized(sim->goals, capacity.goals, sizeof *sim->goals);
    sim->areas = resized(sim->areas, capacity.areas, sizeof *sim->areas);
    sim->hostilities = resized(sim->hostilities, capacity.hostilities, sizeof *sim->hostilities);
}

struct sim *sim_new(uint32_t max_agents) {
    struct sim *sim = calloc(1, sizeof *sim);
    if (!sim) abort();
    sim->setup = (struct solver_setup){
        .settings = {.substeps = 4,
                     .solver = JOSTLE_SOLVER_PBD,
                     .gravity = DEFAULT_GRAVITY,
                     .units_per_metre = 1.0f},
        .capacity.agents = max_agents,
        .route_cache_mib = DEFAULT_ROUTE_CACHE_MIB,
    };
    struct error error;
    assert_true(isa_choose("auto", &sim->setup.isa, &error));
    sim->dt = 1.0f / 60.0f;
    sim->agents = calloc(max_agents, sizeof *sim->agents);
    sim->handoffs = calloc(max_agents, sizeof *sim->handoffs);
    sim->results = calloc(max_agents, sizeof *sim->results);
    sim->changes = calloc(max_agents, sizeof *sim->changes);
    sim->orders = calloc(max_agents, sizeof *sim->orders);
    sim->next_orders = calloc(max_agents, sizeof *sim->next_orders);
    if (!sim->agents || !sim->handoffs || !sim->results || !sim->changes || !sim->orders || !sim->next_orders)
        abort();
    for (uint32_t i = 0; i < MAX_PROFILES; i++) sim->profiles[i] = jostle_default_profile(1.0f);
    sim_reserve(sim, (struct record_counts){.obstacles = 256});
    if (prefers_avbd) sim_use_avbd(sim);
    return sim;
}

struct sim *sim_copy(const struct sim *sim) {
    struct sim *copy = sim_new(sim->setup.capacity.agents);
    copy->setup = sim->setup;
    copy->setup.hash_seed = mix64(sim->setup.hash_seed + 1);
    sim_reserve(copy, sim->setup.capacity);
    sim_copy_inputs(copy, sim);
    return copy;
}

void sim_copy_inputs(struct sim *copy, const struct sim *sim) {
    copy->dt = sim->dt;
    copy->count = sim->count;
    copy->profile_count = sim->profile_count;
    memcpy(copy->agents, sim->agents, sim->count * sizeof *sim->agents);
    memcpy(copy->handoffs, sim->handoffs, sim->count * sizeof *sim->handoffs);
    memcpy(copy->profiles, sim->profiles, sizeof sim->profiles);
    copy->level = sim->level;
    copy->levels = sim->levels;
    copy->level_count = sim->level_count;
    copy->obstacle_count = sim->obstacle_count;
    copy->push_count = sim->push_count;
    copy->blast_count = sim->blast_count;
    copy->query_count = sim->query_count;
    memcpy(copy->obstacles, sim->obstacles, sim->obstacle_count * sizeof *sim->obstacles);
    memcpy(copy->pushes, sim->pushes, sim->push_count * sizeof *sim->pushes);
    memcpy(copy->blasts, sim->blasts, sim->blast_count * sizeof *sim->blasts);
    memcpy(copy->queries, sim->queries, sim->query_count * sizeof *sim->queries);
    copy->goal_count = sim->goal_count;
    copy->area_count = sim->area_count;
    memcpy(copy->goals, sim->goals, sim->goal_count * sizeof *sim->goals);
    memcpy(copy->areas, sim->areas, sim->area_count * sizeof *sim->areas);
    copy->hostility_count = sim->hostility_count;
    memcpy(copy->hostilities, sim->hostilities, sim->hostility_count * sizeof *sim->hostilities);
    memcpy(copy->orders, sim->orders, sim->count * sizeof *sim->orders);
}

void sim_free(struct sim *sim) {
    void *const arrays[] = {sim->agents, sim->handoffs,   sim->results, sim->changes, sim->obstacles,
                            sim->pushes, sim->blasts,     sim->queries, sim->answers, sim->hits,
                            sim->events, sim->goals,      sim->areas,   sim->orders,  sim->next_orders,
                            sim->memory, sim->hostilities};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) free(arrays[i]);
    level_set_destroy(sim->level_set);
    free(sim);
}

uint32_t sim_add(struct sim *sim, double x, double y, double z) {
    const uint32_t index = sim->count++;
    assert_true(index < sim->setup.capacity.agents);
    sim->agents[index] =
        (jostle_agent){.id = index + 1, .position = {x, y, z}, .radius = 0.4f, .height = 1.8f, .mass = 80.0f};
    sim->handoffs[index] = (jostle_handoff){.max_acceleration = 10.0f};
    return index;
}

uint32_t sim_add_coasting(struct sim *sim, double x, double y, float vx) {
    const uint32_t index = sim_add(sim, x, y, 0.0);
    sim->agents[index].velocity[0] = vx;
    sim->handoffs[index].max_acceleration = 0.0f;
    return index;
}

void sim_add_square(struct sim *sim, uint32_t count, double spacing, double x, double y) {
    const uint32_t side = (uint32_t)ceil(sqrt(count));
    uint64_t seed = count;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t row = i / side;
        const double column_offset = i % side - (side - 1) / 2.0 + random_between(&seed, -0.02f, 0.02f);
        const double row_offset = row - (side - 1) / 2.0 + random_between(&seed, -0.02f, 0.02f);
        sim_add(sim, x + spacing * column_offset, y + spacing * row_offset, 0.0);
    }
}

void sim_seek(struct sim *sim, uint32_t first, double x, double y) {
    for (uint32_t i = first; i < sim->count; i++) {
        const double dx = x - sim->agents[i].position[0], dy = y - sim->agents[i].position[1];
        const double scale = 3.0 / fmax(sqrt(dx * dx + dy * dy), 1.0);
        sim->handoffs[i].desired_velocity[0] = (float)(dx * scale);
        sim->handoffs[i].desired_velocity[1] = (float)(dy * scale);
    }
}

static void make_solver(struct sim *sim) {
    const struct solver_memory size = solver_memory_needed(&sim->setup);
    sim->memory = aligned_alloc(64, (size.total_bytes + 63) / 64 * 64);
    if (!sim->memory) abort();
    /* Fill each solver's memory with a different byte, so that a result that depends on uninitialised memory
     * differs between a sim and its copy. The route cache comes last, and filling all of it would be slow. */
    const size_t skipped_mib = sim->setup.capacity.goals > 0 ? sim->setup.route_cache_mib - 2 : 0;
    memset(sim->memory, (int)(sim->setup.hash_seed & 0xff), size.dense_bytes - (skipped_mib << 20));
    sim->solver = solver_init(sim->memory, &sim->setup);
}

struct shared_pass {
    struct solver *solver;
    atomic_int tasks_left;
};

static void *take_tasks(void *argument) {
    struct shared_pass *pass = argument;
    for (int left; (left = atomic_fetch_sub_explicit(&pass->tasks_left, 1, memory_order_relaxed)) > 0;)
        solver_run_task(pass->solver, (uint32_t)left - 1);
    return NULL;
}

static void run_pass(const struct sim *sim, uint32_t task_count) {
    if (sim->thread_count == 0) {
        for (uint32_t task = 0; task < task_count; task++) solver_run_task(sim->solver, task);
        return;
    }
    struct shared_pass pass = {sim->solver, (int)task_count};
    pthread_t threads[MAX_THREADS];
    const uint32_t count = sim->thread_count;
    if (count > MAX_THREADS) abort();
    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, take_tasks, &pass), 0);
    for (uint32_t i = 0; i < count; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
}

static const struct level_set *join_levels(struct sim *sim) {
    const struct level *levels[MAX_FRAME_LEVELS] = {sim->level};
    uint32_t count = sim->level != NULL;
    for (uint32_t i = 0; i < sim->level_count; i++) levels[count++] = sim->levels[i];
    if (count == 0) return NULL;
    if (!sim->level_set) sim->level_set = level_set_create();
    struct error error;
    if (!level_set_is_current(sim->level_set, levels, count) &&
        !level_set_update(sim->level_set, levels, count, &error))
        fail_msg("%s", error.text);
    return sim->level_set;
}

void sim_solve(struct sim *sim) {
    if (!sim->solver) make_solver(sim);
    const struct frame frame = {.dt = sim->dt,
                                .counts.agents = sim->count,
                                .counts.profiles = sim->profile_count,
                                .agents = sim->agents,
                                .handoffs = sim->handoffs,
                                .profiles = sim->profiles,
                                .results = sim->results,
                                .changes = sim->changes,
                                .sequence = ++sim->sequence,
                                .result_copies = sim->result_copies,
                                .levels = join_levels(sim),
                                .counts.obstacles = sim->obstacle_count,
                                .counts.pushes = sim->push_count,
                                .counts.blasts = sim->blast_count,
                                .counts.queries = sim->query_count,
                                .obstacles = sim->obstacles,
                                .pushes = sim->pushes,
                                .blasts = sim->blasts,
                                .queries = sim->queries,
                                .answers = sim->answers,
                                .hits = sim->hits,
                                .events = sim->events,
                                .counts.goals = sim->goal_count,
                                .counts.areas = sim->area_count,
                                .goals = sim->goals,
                                .areas = sim->areas,
                                .counts.hostilities = sim->hostility_count,
                                .hostilities = sim->hostilities,
                                .orders = sim->orders,
                                .next_orders = sim->next_orders};
    struct error error;
    if (!solver_begin(sim->solver, &frame, &error)) fail_msg("%s", error.text);
    for (uint32_t count; (count = solver_next_pass(sim->solver)) > 0;) run_pass(sim, count);
    sim->report = solver_report(sim->solver);
}

static void move_obstacle(jostle_obstacle *obstacle, double dt) {
    for (uint32_t axis = 0; axis < 3; axis++) obstacle->position[axis] += obstacle->velocity[axis] * dt;
    const float *omega = obstacle->angular_velocity;
    float *q = obstacle->rotation;
    if (omega[0] == 0 && omega[1] == 0 && omega[2] == 0) return;
    if (q[0] == 0 && q[1] == 0 && q[2] == 0) q[3] = 1;
    /* Build the frame's rotation as the unnormalised quaternion (axis * tan(angle / 2), 1). The tangent is a
     * Taylor series, because libm's tan gives different bits on different machines. */
    const double squared = (omega[0] * omega[0] + omega[1] * omega[1] + omega[2] * omega[2]) * dt * dt / 4;
    const double scale = dt / 2 * (1 + squared / 3 + 2 * squared * squared / 15);
    const double x = omega[0] * scale, y = omega[1] * scale, z = omega[2] * scale;
    const double rotated[4] = {q[0] + x * q[3] + y * q[2] - z * q[1], q[1] + y * q[3] + z * q[0] - x * q[2],
                               q[2] + z * q[3] + x * q[1] - y * q[0], q[3] - x * q[0] - y * q[1] - z * q[2]};
    for (uint32_t i = 0; i < 4; i++) q[i] = (float)(rotated[i] / sqrt(1 + x * x + y * y + z * z));
}

void sim_steer(struct sim *sim, uint32_t index, double x, double y) {
    sim->handoffs[index].desired_velocity[0] = (float)x;
    sim->handoffs[index].desired_velocity[1] = (float)y;
}

void sim_run(struct sim *sim, uint32_t frames) {
    for (uint32_t frame = 0; frame < frames; frame++) {
        sim_solve(sim);
        if (sim->report.error) fail_msg("%s", sim->report.error->text);
        sim->push_count = sim->blast_count = 0;
        for (uint32_t i = 0; i < sim->obstacle_count; i++) move_obstacle(&sim->obstacles[i], sim->dt);
        jostle_apply(sim->agents, sim->results, sim->count);
        if (sim->goal_count > 0) memcpy(sim->orders, sim->next_orders, sim->count * sizeof *sim->orders);
        for (uint32_t i = 0; i < sim->count; i++) memset(sim->handoffs[i].impulse, 0, sizeof(float[3]));
    }
}

double sim_distance(const struct sim *sim, uint32_t a, uint32_t b) {
    const double *from = sim->agents[a].position, *to = sim->agents[b].position;
    return hypot(from[0] - to[0], from[1] - to[1]);
}

double sim_speed(const struct sim *sim, uint32_t index) {
    const float *velocity = sim->agents[index].velocity;
    return hypotf(hypotf(velocity[0], velocity[1]), velocity[2]);
}

double sim_top_speed(const struct sim *sim) {
    double top = 0.0;
    for (uint32_t i = 0; i < sim->count; i++) top = fmax(top, sim_speed(sim, i));
    return top;
}

uint32_t sim_count_flagged(const struct sim *sim, uint32_t result_flag) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < sim->count; i++) count += (sim->results[i].flags & result_flag) != 0;
    return count;
}

uint64_t sim_work(const struct sim *sim) { return sim->report.candidate_count + sim->report.pair_count; }

bool same_result(const jostle_result *a, const jostle_result *b) {
    return memcmp((const unsigned char *)a, (const unsigned char *)b, sizeof *a) == 0;
}

uint32_t random_below(uint64_t *state, uint32_t bound) {
    *state += GOLDEN_GAMMA;
    return (uint32_t)((mix64(*state) >> 32) * bound >> 32);
}

float random_between(uint64_t *state, float min, float max) {
    return min + (max - min) * (float)random_below(state, 1U << 24) / 16777216.0f;
}

uint64_t sim_digest(const struct sim *sim) {
    uint64_t total = 0;
    for (uint32_t i = 0; i < sim->count; i++) {
        uint64_t words[sizeof(jostle_result) / sizeof(uint64_t)], hash = sim->agents[i].id;
        memcpy(words, &sim->results[i], sizeof words);
        for (size_t word = 0; word < sizeof words / sizeof *words; word++) hash = mix64(hash + words[word]);
        total += sim->goal_count > 0 ? mix64(hash + sim->next_orders[i].memory) : hash;
    }
    return total;
}
