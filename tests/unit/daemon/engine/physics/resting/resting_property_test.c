/* Seeded games in which most agents stand still, and which do everything that could wake them. In every
 * frame, a solver that skips resting agents must write the same bytes as one that skips nothing.
 *
 * `resting_property_test FIRST_SEED SEEDS` runs other seeds. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/physics/mixed_scene.h"
#include "tests/support/physics/orders_sim.h"
#include "tests/support/physics/query_oracle.h"
#include "tests/support/physics/walking_level.h"

enum { SPARE_AGENTS = 64, MAX_TEST_OBSTACLES = 300, MAX_TEST_QUERIES = 16, RESULT_COPIES = 3 };

static uint64_t first_seed = 1;
static uint32_t seed_count; /* 0 for each test's own */

/* ---- Solving twice ---- */

struct game {
    struct sim *sim;
    struct sim *reference; /* skips nothing */
    uint64_t seed, random, next_id;
    jostle_result *results[RESULT_COPIES];
    jostle_agent *saved; /* for a rollback */
    uint32_t saved_count;
    const struct level *other_level;
};

struct totals {
    uint64_t agents, skipped, retries;
};

static struct game game_begin(struct sim *sim, uint64_t seed) {
    struct record_counts capacity = sim->setup.capacity;
    capacity.obstacles = MAX_TEST_OBSTACLES;
    capacity.pushes = capacity.blasts = 4;
    capacity.queries = capacity.queries > MAX_TEST_QUERIES ? capacity.queries : MAX_TEST_QUERIES;
    capacity.hits = 8192;
    capacity.events = 20000;
    sim_reserve(sim, capacity);

    struct game game = {sim,  sim_copy(sim), seed,
                        seed, 1U << 20,      .saved = calloc(capacity.agents, sizeof *game.saved)};
    game.reference->setup.skips_nothing = true;
    game.results[0] = sim->results;
    for (uint32_t i = 1; i < RESULT_COPIES; i++)
        game.results[i] = calloc(capacity.agents, sizeof *sim->results);
    return game;
}

static void game_end(const struct game *game) {
    game->sim->results = game->results[0];
    for (uint32_t i = 1; i < RESULT_COPIES; i++) free(game->results[i]);
    free(game->saved);
    sim_free(game->reference);
}

static void assert_same(const struct game *game, const char *what, const void *ours, const void *theirs,
                        uint32_t count, size_t record_bytes) {
    for (size_t i = 0; i < count; i++)
        if (memcmp((const char *)ours + i * record_bytes, (const char *)theirs + i * record_bytes,
                   record_bytes) != 0)
            fail_msg("seed %lu, frame %lu: %s %zu differs", (unsigned long)game->seed,
                     (unsigned long)game->sim->sequence, what, i);
}

static void solve_twice(struct game *game, struct totals *totals) {
    struct sim *sim = game->sim, *reference = game->reference;
    sim_copy_inputs(reference, sim);
    sim_solve(reference);
    sim->result_copies = game->seed % 4 == 0 ? 0 : RESULT_COPIES;
    sim->results = game->results[sim->sequence % RESULT_COPIES];

    sim_run(sim, 1);
    assert_int_equal(reference->report.skipped_count, 0);
    assert_same(game, "result", sim->results, reference->results, sim->count, sizeof *sim->results);
    for (uint32_t i = 0; i < sim->count; i++)
        assert_int_equal(sim->changes[i] & CHANGE_MOVED, reference->changes[i] & CHANGE_MOVED);
    assert_same(game, "order", sim->next_orders, reference->next_orders, sim->goal_count ? sim->count : 0,
                sizeof *sim->orders);
    assert_same(game, "hash", &sim->report.hash, &reference->report.hash, 1, sizeof sim->report.hash);
    assert_int_equal(sim->report.rejected_count, reference->report.rejected_count);
    assert_int_equal(sim->report.event_count, reference->report.event_count);
    assert_int_equal(sim->report.events_truncated, reference->report.events_truncated);
    assert_same(game, "event", sim->events, reference->events, sim->report.event_count, sizeof *sim->events);
    assert_same(game, "answer", sim->answers, reference->answers, sim->query_count, sizeof *sim->answers);
    for (const jostle_answer *answer = sim->answers; answer < sim->answers + sim->query_count; answer++)
        assert_same(game, "hit", sim->hits + answer->first_hit, reference->hits + answer->first_hit,
                    answer->hit_count, sizeof *sim->hits);
    totals->agents += sim->count;
    totals->skipped += sim->report.skipped_count;
    totals->retries += sim->report.retry_count;
}

/* ---- What the game does between frames. Each action takes a random agent. ---- */

static float length(struct game *game, float min_m, float max_m) {
    return random_between(&game->random, min_m, max_m) * game->sim->setup.settings.units_per_metre;
}

static uint32_t up_of(const struct game *game) {
    return game->sim->setup.settings.up_axis == JOSTLE_UP_Y ? 1 : 2;
}

static void level_vector(struct game *game, float max_m, float vector[3]) {
    vector[0] = length(game, -max_m, max_m);
    vector[3 - up_of(game)] = length(game, -max_m, max_m);
}

static void place_near(struct game *game, uint32_t index, float distance_m, double position[3]) {
    float offset[3] = {0};
    level_vector(game, distance_m, offset);
    for (uint32_t axis = 0; axis < 3; axis++)
        position[axis] = game->sim->agents[index].position[axis] + offset[axis];
}

static uint32_t any_agent(struct game *game) { return random_below(&game->random, game->sim->count); }

static void walk(struct game *game, uint32_t index) {
    level_vector(game, 4, game->sim->handoffs[index].desired_velocity);
}

static void knock(struct game *game, uint32_t index) {
    level_vector(game, (random_below(&game->random, 3) ? 8.0f : 90.0f) * game->sim->agents[index].mass,
                 game->sim->handoffs[index].impulse);
}

static void charge(struct game *game, uint32_t index) {
    game->sim->agents[index].mass = 1e5f;
    game->sim->agents[index].velocity[0] = length(game, -30, 30);
}

static void push(struct game *game, uint32_t index) {
    struct sim *sim = game->sim;
    sim->pushes[0] = (jostle_push){.id = sim->agents[index].id};
    level_vector(game, 3 * sim->agents[index].mass, sim->pushes[0].impulse);
    sim->push_count = 1;
}

static void blast(struct game *game, uint32_t index) {
    jostle_blast *blast = &game->sim->blasts[0];
    *blast = (jostle_blast){.flags = JOSTLE_BLAST_IGNORE_MASS};
    place_near(game, index, 2, blast->position);
    blast->radius = length(game, 0.1f, 3);
    blast->impulse = length(game, -2, 12);
    game->sim->blast_count = 1;
}

/* It keeps its carry, although the manual asks for 0, because the carry must not be what wakes its
 * neighbours. */
static void teleport(struct game *game, uint32_t index) {
    place_near(game, any_agent(game), 1, game->sim->agents[index].position);
}

static void copy_agent(struct sim *sim, uint32_t to, uint32_t from) {
    sim->agents[to] = sim->agents[from];
    sim->handoffs[to] = sim->handoffs[from];
    sim->orders[to] = sim->orders[from];
}

static void spawn(struct game *game, uint32_t index) {
    struct sim *sim = game->sim;
    if (sim->count == sim->setup.capacity.agents) return;
    copy_agent(sim, sim->count, index);
    jostle_agent *agent = &sim->agents[sim->count++];
    place_near(game, index, 1, agent->position);
    const uint32_t kind = random_below(&game->random, 16);
    if (kind > 1) agent->id = game->next_id++;
    if (kind == 1 || kind == 2) agent->flags |= JOSTLE_AGENT_GHOST;
    if (kind == 3) agent->position[up_of(game)] += length(game, 2, 3);
}

static void remove_agent(struct game *game, uint32_t index) {
    if (game->sim->count > 2) copy_agent(game->sim, index, --game->sim->count);
}

static void alter(struct game *game, uint32_t index) {
    jostle_agent *agent = &game->sim->agents[index];
    switch (random_below(&game->random, 8)) {
    case 0:
        agent->flags ^= JOSTLE_AGENT_DISABLED;
        break;
    case 1:
        agent->flags ^= JOSTLE_AGENT_HOLDS;
        break;
    case 2:
        agent->flags ^= JOSTLE_AGENT_FLYING;
        break;
    case 3:
        agent->radius = length(game, 0.1f, 1.5f);
        break;
    case 4:
        agent->team = (uint16_t)random_below(&game->random, 3);
        break;
    case 5:
        agent->profile = (uint16_t)random_below(&game->random, game->sim->profile_count + 1);
        break;
    case 6:
        agent->id = game->next_id++;
        break;
    default:
        game->sim->orders[index].goal = 0;
    }
}

static void add_obstacle(struct game *game, uint32_t index) {
    struct sim *sim = game->sim;
    if (sim->obstacle_count == MAX_TEST_OBSTACLES) return;
    jostle_obstacle *obstacle = &sim->obstacles[sim->obstacle_count++];
    *obstacle = (jostle_obstacle){.id = random_below(&game->random, 50), .rotation[3] = 1};
    obstacle->shape = JOSTLE_SHAPE_SPHERE + random_below(&game->random, 3);
    place_near(game, index, 2, obstacle->position);
    obstacle->rotation[up_of(game)] = random_between(&game->random, -1, 1);
    for (uint32_t axis = 0; axis < 3; axis++)
        obstacle->half_extents[axis] = length(game, 0.1f, axis == up_of(game) ? 0.6f : 2);
    if (random_below(&game->random, 3) == 0) level_vector(game, 5, obstacle->velocity);
}

/* An obstacle throws a resting agent farther than the solver allows for at first. */
static void bat(struct game *game, uint32_t index) {
    struct sim *sim = game->sim;
    if (sim->obstacle_count == MAX_TEST_OBSTACLES) return;
    const float side = length(game, 0.5f, 0.6f);
    jostle_obstacle *obstacle = &sim->obstacles[sim->obstacle_count++];
    *obstacle = (jostle_obstacle){
        .half_extents = {side, side, side}, .velocity = {length(game, 200, 600)}, .shape = JOSTLE_SHAPE_BOX};
    place_near(game, index, 0.3f, obstacle->position);
    obstacle->position[0] -= 4 * side;
    obstacle->position[up_of(game)] += side;
}

static void remove_obstacle(struct game *game, uint32_t index) {
    struct sim *sim = game->sim;
    if (sim->obstacle_count == 0) return;
    index %= sim->obstacle_count--;
    sim->obstacles[index] = sim->obstacles[sim->obstacle_count];
}

/* Each of these affects every agent at once. */
static void change_everything(struct game *game, uint32_t index) {
    struct sim *sim = game->sim;
    switch (random_below(&game->random, 9)) {
    case 0:
        sim->dt = 1.0f / (float)(30 * (1 + index % 3));
        break;
    case 1:
        sim->profiles[index % sim->profile_count].ally_softness = (float)(index % 5) / 4;
        break;
    case 2:
        memset(game->results[sim->sequence++ % RESULT_COPIES], 0, sim->count * sizeof *sim->results);
        break;
    case 3:
        for (uint32_t i = index; i + 1 < sim->count; i++) copy_agent(sim, i, i + 1);
        sim->count -= sim->count > 2;
        break;
    case 4:
        if (!game->other_level) break;
        const struct level *level = sim->level;
        sim->level = game->other_level;
        game->other_level = level;
        break;
    case 5:
        sim->count -= index / 2;
        break;
    default:
        if (game->saved_count == sim->count)
            memcpy(sim->agents, game->saved, sim->count * sizeof *sim->agents);
    }
}

/* Whatever is under way ends after a while, so that agents come to rest again. */
static void calm_down(struct game *game) {
    struct sim *sim = game->sim;
    for (uint32_t i = 0; i < sim->count; i++) memset(sim->handoffs[i].desired_velocity, 0, sizeof(float[3]));
    for (jostle_obstacle *obstacle = sim->obstacles; obstacle < sim->obstacles + sim->obstacle_count;
         obstacle++) {
        memset(obstacle->velocity, 0, sizeof obstacle->velocity);
        memset(obstacle->angular_velocity, 0, sizeof obstacle->angular_velocity);
    }
}

static void ask(struct game *game) {
    struct sim *sim = game->sim;
    sim->query_count = 0;
    add_random_queries(sim, game->random, random_below(&game->random, 4));
    if (sim->goal_count == 0) return;
    jostle_query *path = &sim->queries[sim->query_count++];
    const uint32_t index = any_agent(game);
    *path = (jostle_query){
        .direction = {5, 3}, .filter.ignore_id = sim->agents[index].id, .kind = JOSTLE_QUERY_PATH};
    place_near(game, index, 0, path->position);
}

static void play(struct game *game, uint32_t frames, uint32_t frames_per_action, struct totals *totals) {
    static void (*const actions[])(struct game *, uint32_t) = {
        walk,         walk,  knock,    knock,        charge,          bat,
        push,         blast, teleport, spawn,        spawn,           remove_agent,
        remove_agent, alter, alter,    add_obstacle, remove_obstacle, remove_obstacle};
    for (uint32_t frame = 0; frame < frames; frame++) {
        if (frame % 40 == 0) calm_down(game);
        if (frame % 16 == 0) {
            game->saved_count = game->sim->count;
            memcpy(game->saved, game->sim->agents, game->saved_count * sizeof *game->saved);
        }
        if (random_below(&game->random, frames_per_action) == 0) {
            const uint32_t action = random_below(&game->random, sizeof actions / sizeof *actions);
            actions[action](game, any_agent(game));
        }
        if (random_below(&game->random, 60) == 0) change_everything(game, any_agent(game));
        ask(game);
        solve_twice(game, totals);
    }
}

/* ---- The scenes ---- */

static void vary_profiles(struct sim *sim, uint64_t seed) {
    sim->profile_count = 4;
    sim->profiles[1].ally_softness = 0.3f;
    sim->profiles[1].friction = 0.5f;
    sim->profiles[2].flags = JOSTLE_PROFILE_EVENTS | JOSTLE_PROFILE_STACKS;
    sim->profiles[2].event_impulse = seed % 3 ? 60 : 0;
    sim->profiles[3].flags = seed % 2 ? JOSTLE_PROFILE_AVOIDS : JOSTLE_PROFILE_STAYS_ON_GROUND;
}

/* Squads of one size each, loose or shoulder to shoulder, with room between them. */
static struct sim *new_camp(uint64_t seed) {
    enum { SQUADS = 16, SIDE = 7 };
    static const float gaps_m[] = {0.0f, 0.0005f, 0.05f, 0.7f};
    struct sim *sim = sim_new(SQUADS * SIDE * SIDE + SPARE_AGENTS);
    uint64_t random = seed;
    sim->setup.settings.substeps = 1 + random_below(&random, 8);
    vary_profiles(sim, seed);
    for (uint32_t squad = 0; squad < SQUADS; squad++) {
        const float radius = squad == 0   ? 1.0f
                             : squad == 1 ? 0.125f
                                          : 0.375f,
                    spacing = 2 * radius + gaps_m[random_below(&random, 4)];
        const uint16_t profile = (uint16_t)random_below(&random, 4);
        for (uint32_t i = 0; i < SIDE * SIDE; i++) {
            const uint32_t x = squad % 4, y = squad / 4, row = i / SIDE;
            jostle_agent *agent = &sim->agents[sim_add(sim, 19.0 * x + (double)spacing * (i % SIDE),
                                                       19.0 * y + (double)spacing * row, 0)];
            agent->radius = radius;
            agent->profile = profile;
            agent->team = (uint16_t)(squad % 3);
            if (seed % 5 == 0) agent->id = mix64(agent->id);
        }
    }
    return sim;
}

#define FOR_EACH_SEED(seed, count) \
    for (uint64_t seed = first_seed; (seed) < first_seed + (seed_count ? seed_count : (count)); (seed)++)

/* A comparison in which nothing is skipped would prove nothing. */
static void assert_skipped(const struct totals *totals, double min_share) {
    if (seed_count)
        print_message("%.1f%% skipped, %lu retries\n",
                      100.0 * (double)totals->skipped / (double)totals->agents,
                      (unsigned long)totals->retries);
    assert_real_in_range((double)totals->skipped / (double)totals->agents, min_share, 1);
}

static void play_camp(uint64_t seed, uint32_t thread_count, uint32_t frames, struct totals *totals) {
    struct sim *sim = new_camp(seed);
    sim->thread_count = thread_count;
    if (seed % 6 == 5) sim->setup.isa = ISA_SCALAR;
    struct game game = game_begin(sim, seed);
    play(&game, frames, 6, totals);
    game_end(&game);
    sim_free(sim);
}

static void camps_give_the_bits_of_a_solver_that_skips_nothing(void **state) {
    (void)state;
    struct totals totals = {0};
    FOR_EACH_SEED (seed, scaled_count(12)) play_camp(seed, 0, 240, &totals);

    assert_skipped(&totals, 0.2);
}

/* Pushes along ranks of large agents outrun the solver's margins, which suit the many small ones. */
static void frames_that_are_solved_again_give_those_bits(void **state) {
    (void)state;
    enum { RANKS = 5, RANK = 40, BYSTANDERS = 256 };
    struct totals totals = {0};
    FOR_EACH_SEED (seed, scaled_count(6)) {
        struct sim *sim = sim_new(RANKS * RANK + BYSTANDERS + SPARE_AGENTS);
        sim->setup.settings.substeps = 12;
        vary_profiles(sim, seed);
        for (uint32_t i = 0; i < RANKS * RANK; i++) {
            const uint32_t rank = i / RANK, radius = 1 + rank;
            jostle_agent *agent = &sim->agents[sim_add(sim, 2.0 * radius * (i % RANK), 40.0 * rank, 0)];
            agent->radius = (float)radius;
            agent->profile = (uint16_t)((rank + seed) % 4);
        }
        sim_add_square(sim, BYSTANDERS, 2, 0, -60);
        struct game game = game_begin(sim, seed);
        play(&game, 120, 8, &totals);
        game_end(&game);
        sim_free(sim);
    }
    assert_skipped(&totals, 0.2);
    assert_int_not_equal(totals.retries, 0);
}

static void a_camp_gives_those_bits_on_several_threads(void **state) {
    (void)state;
    struct totals totals = {0};
    play_camp(first_seed, 3, 60, &totals);
    assert_skipped(&totals, 0.1);
}

static void walkers_on_levels_give_those_bits(void **state) {
    (void)state;
    enum { COUNT = 60 };
    struct totals totals = {0};
    /* Few walkers come to rest in some levels, so even a sanitized build plays two. */
    FOR_EACH_SEED (seed, 2 * scaled_count(3)) {
        struct walking_level *levels[2] = {walking_level_generate(seed), walking_level_generate(seed + 1)};
        const struct walking_level *level = levels[0];
        struct sim *sim = sim_new(COUNT + SPARE_AGENTS);
        vary_profiles(sim, seed);
        sim->level = level->level;
        uint64_t random = seed;
        for (uint32_t i = 0; i < COUNT; i++) {
            const float x = random_between(&random, (float)level->low[0], (float)level->high[0]),
                        y = random_between(&random, (float)level->low[1], (float)level->high[1]);
            sim->agents[sim_add(sim, x, y, level->high[2])].profile = (uint16_t)(i % 4);
        }
        sim->obstacle_count = level->frame_primitive_count;
        memcpy(sim->obstacles, level->primitives, sim->obstacle_count * sizeof *sim->obstacles);
        struct game game = game_begin(sim, seed);
        game.other_level = levels[1]->level;
        sim_run(sim, 120);
        play(&game, 300, 5, &totals);
        game_end(&game);
        sim_free(sim);
        for (uint32_t i = 0; i < 2; i++) walking_level_free(levels[i]);
    }
    assert_skipped(&totals, 0.05);
}

static void rooms_in_any_units_and_axes_give_those_bits(void **state) {
    (void)state;
    struct totals totals = {0};
    FOR_EACH_SEED (seed, scaled_count(12)) {
        struct mixed_scene *scene =
            mixed_scene_new((struct mixed_scene_options){seed, 40, .distant = seed % 2});
        struct game game = game_begin(scene->sim, seed);
        calm_down(&game);
        for (uint32_t i = 0; i < scene->sim->count; i++)
            scene->sim->handoffs[i].max_acceleration = length(&game, 5, 20);
        sim_run(scene->sim, 120);
        play(&game, 200, 10, &totals);
        game_end(&game);
        mixed_scene_free(scene);
    }
    assert_skipped(&totals, 0.05);
}

/* Squads that stand around their goals, beside buildings. Now and then a goal moves, or a soldier changes
 * squad. */
static void agents_that_have_arrived_give_those_bits(void **state) {
    (void)state;
    enum { SQUADS = 8, SOLDIERS = 20 };
    struct totals totals = {0};
    FOR_EACH_SEED (seed, scaled_count(3)) {
        struct sim *sim = orders_sim_new(SQUADS * SOLDIERS + SPARE_AGENTS);
        uint64_t random = seed;
        if (seed % 3 == 0) sim->profiles[0].flags = 0;
        for (uint32_t goal = 1; goal <= SQUADS; goal++) {
            add_goal(sim, goal, 25.0 * goal, 0, 0);
            add_block_obstacle(sim, 25.0 * goal + 1, 1.5, 0, 25.0 * goal + 4, 4, 3);
            for (uint32_t i = 0; i < SOLDIERS; i++)
                add_ordered(sim, 25.0 * goal + random_between(&random, -4, 4), -1 - 0.3 * i, goal);
        }
        struct game game = game_begin(sim, seed);
        run_for(sim, 10);
        for (uint32_t round = 0; round < 4; round++) {
            play(&game, 80, 10, &totals);
            sim->goals[random_below(&random, SQUADS)].position[1] -= random_between(&random, 0, 3);
            sim->orders[any_agent(&game)].goal = 1 + random_below(&random, SQUADS);
        }
        game_end(&game);
        sim_free(sim);
    }
    assert_skipped(&totals, 0.05);
}

int main(int argc, char **argv) {
    if (argc == 3) {
        first_seed = strtoull(argv[1], NULL, 10);
        seed_count = (uint32_t)strtoul(argv[2], NULL, 10);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(camps_give_the_bits_of_a_solver_that_skips_nothing),
        cmocka_unit_test(frames_that_are_solved_again_give_those_bits),
        cmocka_unit_test(a_camp_gives_those_bits_on_several_threads),
        cmocka_unit_test(walkers_on_levels_give_those_bits),
        cmocka_unit_test(rooms_in_any_units_and_axes_give_those_bits),
        cmocka_unit_test(agents_that_have_arrived_give_those_bits),
    };
    return run_with_both_solvers(tests);
}
