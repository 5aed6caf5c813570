/* Plays the soak test's checked games, in private worlds and in a shared one. */
#include "tests/soak/checked_games.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shm/base/integer_hash.h"
#include "tests/support/fixture.h"
#include "tests/support/test_level.h"

struct shared_state *shared_state_create(const struct shared_state *earlier) {
    struct shared_state *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(shared, MAP_FAILED);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    assert_int_equal(pthread_barrier_init(&shared->member_barrier, &attributes, MEMBER_COUNT), 0);
    for (uint32_t game = 0; game < CHECKED_GAME_COUNT; game++)
        shared->logs[game].planned_length = earlier ? earlier->logs[game].length : MAX_FRAMES;
    jostle_agent *crowd = make_crowd(SHARED_AGENTS);
    memcpy(shared->crowd[0], crowd, sizeof shared->crowd[0]);
    free(crowd);
    jostle_order *orders = make_orders(SHARED_AGENTS);
    memcpy(shared->orders[0], orders, sizeof shared->orders[0]);
    free(orders);
    return shared;
}

void shared_state_destroy(struct shared_state *shared) { munmap(shared, sizeof *shared); }

jostle_world *open_with_retry(jostle_options options) {
    jostle_world *world = NULL;
    jostle_status status = JOSTLE_OK;
    options.size = sizeof options;
    AWAIT((status = jostle_open(&options, &world)) != JOSTLE_E_UNAVAILABLE);
    assert_ok(status);
    return world;
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size_bytes) {
    for (size_t at = 0; at < size_bytes; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        hash = mix64(hash ^ word);
    }
    return hash;
}

static void log_output(struct hash_log *log, const jostle_output *output) {
    const uint64_t figures[] = {output->hash, output->tick, output->flags, output->member_count};
    uint64_t hash = hash_bytes(0, figures, sizeof figures);
    hash = hash_bytes(hash, output->results, output->agent_count * sizeof *output->results);
    if (output->orders) hash = hash_bytes(hash, output->orders, output->agent_count * sizeof *output->orders);
    hash = hash_bytes(hash, output->events, output->event_count * sizeof *output->events);
    for (const jostle_answer *answer = output->answers; answer < output->answers + output->query_count;
         answer++)
        hash = hash_bytes(hash, output->hits + answer->first_hit, answer->hit_count * sizeof *output->hits);
    log->hashes[log->length] = hash;
    log->length++;
}

/* Half of the games block in jostle_wait, and half poll the descriptor as an event loop would. */
static const jostle_output *solve(const struct game *game, bool polls) {
    uint64_t sequence = 0;
    const jostle_output *output = NULL;
    assert_ok(jostle_submit(game->world, &sequence));
    if (polls) assert_ok(wait_by_descriptor(game, jostle_fd(game->world), sequence));
    assert_ok(jostle_wait(game->world, sequence, -1, &output));
    return output;
}

/* ---- A private world */

static void play_private_world(struct shared_state *shared, uint32_t number) {
    struct hash_log *log = &shared->logs[number];
    const uint32_t agent_count = 10 * number * number;
    const bool has_orders = number % 5 < 2;
    struct game game = {.world = open_with_retry(
                            (jostle_options){.max_agents = agent_count,
                                             .max_goals = has_orders ? BUSY_GOAL_COUNT : 0,
                                             .solver = number % 4 ? JOSTLE_SOLVER_PBD : JOSTLE_SOLVER_AVBD}),
                        .agent_count = agent_count,
                        .agents = make_crowd(agent_count),
                        .orders = has_orders ? make_orders(agent_count) : NULL};
    jostle_level *level = NULL;
    while (log->length < log->planned_length && !shared->should_stop) {
        if (number % 3 == 0 && log->length % 50 == 0) {
            jostle_destroy_level(level);
            assert_ok(test_level_create(game.world, 4, log->length, &level));
        }
        (void)fill_busy_frame(&game, level);
        const jostle_output *output = solve(&game, number % 2);
        log_output(log, output);
        game_apply(&game, output);
    }
    game_close(&game);
}

/* ---- A member of the shared world */

/* Each agent moves to a random member every eight frames. */
static void select_own_agents(struct game *game, const struct shared_state *shared, uint32_t number,
                              uint32_t frame) {
    game->agent_count = 0;
    for (uint64_t i = 0; i < SHARED_AGENTS; i++) {
        if (mix64(i << 32 | (frame + i) / 8) % MEMBER_COUNT != number) continue;
        game->orders[game->agent_count] = shared->orders[frame % 2][i];
        game->agents[game->agent_count++] = shared->crowd[frame % 2][i];
    }
}

static void hand_over_agents(const struct game *game, struct shared_state *shared, uint32_t next_frame) {
    for (uint32_t i = 0; i < game->agent_count; i++) {
        shared->crowd[next_frame % 2][game->agents[i].id - 1] = game->agents[i];
        shared->orders[next_frame % 2][game->agents[i].id - 1] = game->orders[i];
    }
}

/* Member 0 calls this before the barrier, and the others read their planned length only after it. */
static void plan_common_last_frame(struct shared_state *shared) {
    const uint32_t length = shared->logs[0].length + 1;
    for (uint32_t member = 0; member < MEMBER_COUNT; member++)
        if (length < shared->logs[member].planned_length) shared->logs[member].planned_length = length;
}

static void play_as_member(struct shared_state *shared, uint32_t number) {
    struct hash_log *log = &shared->logs[number];
    struct game game = {.world = open_with_retry((jostle_options){.name = "checked",
                                                                  .members = MEMBER_COUNT,
                                                                  .max_agents = SHARED_AGENTS,
                                                                  .max_events = 8 * SHARED_AGENTS,
                                                                  .max_goals = BUSY_GOAL_COUNT}),
                        .agents = make_crowd(SHARED_AGENTS),
                        .orders = make_orders(SHARED_AGENTS)};
    jostle_level *level = NULL;
    assert_ok(test_level_create(game.world, 8, 1, &level));
    for (uint32_t frame = 0; frame < log->planned_length; frame++) {
        select_own_agents(&game, shared, number, frame);
        (void)fill_busy_frame(&game, level);
        const jostle_output *output = solve(&game, number % 2);
        log_output(log, output);
        game_apply(&game, output);
        hand_over_agents(&game, shared, frame + 1);
        if (number == 0 && shared->should_stop) plan_common_last_frame(shared);
        (void)pthread_barrier_wait(&shared->member_barrier);
    }
    game_close(&game);
}

void play_checked_game(struct shared_state *shared, uint32_t game) {
    const unsigned descriptor_count = count_descriptors(getpid());
    (game < MEMBER_COUNT ? play_as_member : play_private_world)(shared, game);
    assert_int_equal(count_descriptors(getpid()), descriptor_count);
    assert_int_equal(count_mappings(getpid(), "memfd:"), 0);
}
