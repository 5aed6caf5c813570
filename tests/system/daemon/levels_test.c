/* Tests levels through the daemon: their results, sharing between worlds, limits, destruction and daemon
 * restarts. */
#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/lib/world.h"
#include "tests/support/fixture.h"
#include "tests/support/test_level.h"

enum { SIDE = 40 }; /* a test level of this size takes most of a MiB */

static const jostle_options defaults = {0};

static jostle_level *create_level(const struct game *game, const struct test_level *test_level) {
    jostle_level *level = NULL;
    assert_ok(jostle_create_level(game->world, &test_level->geometry, &level));
    return level;
}

static void each_frame_is_solved_with_its_own_level(void **state) {
    start_daemon(*state, NULL);
    struct test_level *test_levels[] = {test_level_make(4, 1), test_level_make(6, 2)};
    for (uint32_t solver = JOSTLE_SOLVER_PBD; solver <= JOSTLE_SOLVER_AVBD; solver++) {
        struct game game = game_open(200, (jostle_options){.solver = solver});
        const jostle_level *levels[] = {create_level(&game, test_levels[0]),
                                        create_level(&game, test_levels[1])};
        const jostle_output *output = NULL;
        play_busy_frame(&game, NULL, NULL);
        for (int i = 0; i < 8; i++) output = play_busy_frame(&game, test_levels[i % 2], levels[i % 2]);
        uint32_t on_deck = 0;
        for (uint32_t i = 0; i < 200; i++) on_deck += output->results[i].ground_id == test_levels[1]->deck.id;
        assert_in_range(on_deck, 1, 199);
        game_close(&game);
    }
    test_level_free(test_levels[0]);
    test_level_free(test_levels[1]);
}

/* Opens `game`, creates a test level in it, and returns the level's information. */
static jostle_level_info open_with_level(jostle_options options, uint64_t seed, struct game *game) {
    *game = game_open(1, options);
    jostle_level *level = NULL;
    assert_ok(test_level_create(game->world, 10, seed, &level));
    return *jostle_get_level_info(level);
}

static void worlds_share_a_level_only_if_content_units_and_axis_agree(void **state) {
    const struct test_daemon *daemon = *state;
    start_daemon(*state, NULL);
    struct game games[5];
    const jostle_level_info first = open_with_level(defaults, 1, &games[0]);
    assert_int_equal(first.triangle_count, 200);
    assert_int_equal(first.skipped_count, TEST_LEVEL_DEGENERATE_COUNT);
    assert_int_equal(open_with_level((jostle_options){.substeps = 9}, 1, &games[1]).hash, first.hash);
    assert_int_equal(summary_of(daemon).level_count, 1);
    assert_int_equal(summary_of(daemon).level_bytes, first.size_bytes);

    assert_int_not_equal(open_with_level(defaults, 2, &games[2]).hash, first.hash);
    assert_int_not_equal(open_with_level((jostle_options){.units_per_metre = 2}, 1, &games[3]).hash,
                         first.hash);
    assert_int_not_equal(open_with_level((jostle_options){.up_axis = JOSTLE_UP_Y}, 1, &games[4]).hash,
                         first.hash);
    assert_int_equal(summary_of(daemon).level_count, 4);
    assert_int_equal(count_mappings(daemon->pid, "jostle-level"), COUNT_OF(games));
    for (size_t i = 0; i < COUNT_OF(games); i++) game_close(&games[i]);
    AWAIT(summary_of(daemon).level_count == 0 && summary_of(daemon).level_bytes == 0);
}

static void flipped_diagonals_make_another_level_and_unknown_flags_are_refused(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(1, defaults);
    struct test_level *test_level = test_level_make(4, 1);
    const uint64_t plain_hash = jostle_get_level_info(create_level(&game, test_level))->hash;
    test_level->geometry.flags = JOSTLE_GEOMETRY_FLIP_DIAGONALS;
    assert_int_not_equal(jostle_get_level_info(create_level(&game, test_level))->hash, plain_hash);
    assert_int_equal(summary_of(*state).level_count, 2);

    jostle_level *level = NULL;
    test_level->geometry.flags |= 4;
    assert_fails(jostle_create_level(game.world, &test_level->geometry, &level), JOSTLE_E_INVALID,
                 "geometry.flags has the unknown bits 0x4");
    test_level_free(test_level);
    game_close(&game);
}

static void a_shared_level_outlives_the_world_that_created_it(void **state) {
    start_daemon(*state, NULL);
    struct test_level *test_level = test_level_make(4, 1);
    struct game first = game_open(1, defaults), second = game_open(100, defaults);
    create_level(&first, test_level);
    const jostle_level *level = create_level(&second, test_level);
    game_close(&first);
    play_busy_frame(&second, test_level, level);
    struct daemon_status status;
    assert_ok(daemon_status_fetch(NULL, &status));
    assert_int_equal(status.world_count, 1);
    assert_int_equal(status.worlds[0].level_count, 1);
    daemon_status_free(&status);
    game_close(&second);
    test_level_free(test_level);
}

static void assert_geometry_refused(const struct game *game, const jostle_geometry *geometry,
                                    const char *words) {
    jostle_level *level = NULL;
    assert_fails(jostle_create_level(game->world, geometry, &level), JOSTLE_E_INVALID, words);
    assert_null(level);
}

static void invalid_geometry_gets_an_error_that_names_the_element_and_leaks_nothing(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(50, defaults);
    const unsigned descriptor_count = count_descriptors(getpid());
    struct test_level *test_level = test_level_make(4, 1);
    /* The faults accumulate. Each new one is checked earlier than the ones before it, so it is the one
     * reported. */
    test_level->indices[7] = 999;
    assert_geometry_refused(&game, &test_level->geometry, "meshes[0].indices[7]");
    test_level->heights[5] = NAN;
    assert_geometry_refused(&game, &test_level->geometry, "heightfields[0].heights[5]");
    test_level->pillar.shape = 0;
    assert_geometry_refused(&game, &test_level->geometry, "obstacles[0].shape");
    test_level->deck.triangle_count = UINT32_MAX;
    assert_geometry_refused(&game, &test_level->geometry, "meshes[0].indices takes the geometry past");
    test_level->deck.vertices = NULL;
    assert_geometry_refused(&game, &test_level->geometry, "meshes[0].vertices is NULL");
    test_level->geometry.heightfields = NULL;
    assert_geometry_refused(&game, &test_level->geometry, "heightfields is NULL");
    test_level->geometry.size = 0;
    assert_geometry_refused(&game, &test_level->geometry, "sizeof(jostle_geometry)");
    assert_geometry_refused(&game, NULL, "geometry is NULL");

    assert_int_equal(count_descriptors(getpid()), descriptor_count);
    assert_int_equal(summary_of(*state).level_bytes, 0);
    game_play(&game, 1);
    assert_int_equal(game.hash, expected_hash(50, 1));
    test_level_free(test_level);
    game_close(&game);
}

static void level_limits_are_enforced_and_a_destroy_frees_capacity(void **state) {
    start_daemon(*state, "capacity: {level_mib: 1, levels_per_world: 2}");
    struct game game = game_open(1, defaults), other = game_open(1, defaults);
    jostle_level *large = NULL, *level = NULL;
    assert_fails(test_level_create(game.world, 200, 1, &level), JOSTLE_E_CAPACITY,
                 "the geometry has 1.4 MiB");
    assert_ok(test_level_create(game.world, SIDE, 1, &large));
    assert_fails(test_level_create(game.world, SIDE, 2, &level), JOSTLE_E_CAPACITY, "capacity.level_mib");
    assert_ok(test_level_create(other.world, SIDE, 1, &level)); /* the same level counts only once */
    game_close(&other);
    assert_ok(test_level_create(game.world, 2, 1, &level));
    assert_fails(test_level_create(game.world, 2, 2, &level), JOSTLE_E_CAPACITY, "capacity.levels_per_world");
    for (uint64_t seed = 2; seed < 8; seed++) {
        jostle_destroy_level(large);
        assert_ok(test_level_create(game.world, SIDE, seed, &large));
    }
    game_close(&game);
}

static void a_frame_cannot_use_a_destroyed_level_or_that_of_another_world(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(10, defaults), other = game_open(10, defaults);
    jostle_level *own = NULL, *foreign = NULL;
    assert_ok(test_level_create(game.world, 2, 1, &own));
    assert_ok(test_level_create(other.world, 2, 1, &foreign));
    jostle_frame *frame = game_fill(&game);
    frame->level = foreign;
    assert_fails(jostle_submit(game.world, NULL), JOSTLE_E_INVALID, "another world");
    frame->level = own;
    jostle_destroy_level(own);
    assert_fails(jostle_submit(game.world, NULL), JOSTLE_E_INVALID, "destroyed");
    jostle_destroy_level(NULL);
    game_close(&game);
    game_close(&other);
}

/* Submits frame 1 with the level, and kills the daemon before it can solve the frame. */
static struct busy_frame submit_and_kill_daemon(struct test_daemon *daemon, const struct game *game,
                                                const jostle_level *level) {
    test_daemon_pause(daemon);
    const struct busy_frame busy = fill_busy_frame(game, level);
    assert_ok(jostle_submit(game->world, NULL));
    test_daemon_kill(daemon);
    return busy;
}

static void assert_first_frame_is_solved(const struct game *game, const struct test_level *test_level,
                                         const struct busy_frame *busy) {
    const jostle_output *output = NULL;
    assert_ok(jostle_wait(game->world, 1, -1, &output));
    assert_matches_solver(game, test_level, busy, output);
}

static void a_frame_in_flight_keeps_its_destroyed_level_even_through_a_restart(void **state) {
    start_daemon(*state, NULL);
    struct test_level *test_level = test_level_make(4, 1);
    struct game game = game_open(100, defaults);
    jostle_level *level = create_level(&game, test_level);
    const struct busy_frame busy = submit_and_kill_daemon(*state, &game, level);
    jostle_destroy_level(level);
    start_daemon(*state, NULL);
    assert_first_frame_is_solved(&game, test_level, &busy);
    assert_int_equal(game.world->backend->levels.all.count, 0);
    AWAIT(summary_of(*state).level_count == 0);
    game_close(&game);
    test_level_free(test_level);
}

static void a_game_that_only_polls_gets_its_levels_through_a_restart(void **state) {
    start_daemon(*state, NULL);
    struct test_level *test_levels[] = {test_level_make(4, 1), test_level_make(4, 2), test_level_make(4, 3)};
    struct game game = game_open(100, defaults);
    const int fd = jostle_fd(game.world);
    const jostle_level *levels[] = {create_level(&game, test_levels[0]), create_level(&game, test_levels[1]),
                                    create_level(&game, test_levels[2])};
    struct busy_frame busy = submit_and_kill_daemon(*state, &game, levels[1]);
    start_daemon(*state, NULL);
    for (uint64_t sequence = 1; sequence <= 6; sequence++) {
        const jostle_output *output = NULL;
        assert_ok(wait_by_descriptor(&game, fd, sequence));
        assert_ok(jostle_wait(game.world, sequence, 0, &output));
        assert_matches_solver(&game, test_levels[sequence % 3], &busy, output);
        busy = fill_busy_frame(&game, levels[(sequence + 1) % 3]);
        assert_ok(jostle_submit(game.world, NULL));
    }
    game_close(&game);
    for (size_t i = 0; i < 3; i++) test_level_free(test_levels[i]);
}

static void a_wait_fails_until_the_new_daemon_has_capacity_for_the_level(void **state) {
    start_daemon(*state, NULL);
    struct test_level *test_level = test_level_make(SIDE, 1);
    struct game game = game_open(100, defaults);
    const struct busy_frame busy = submit_and_kill_daemon(*state, &game, create_level(&game, test_level));
    start_daemon(*state, "capacity: {level_mib: 1}");
    struct game other = game_open(1, defaults);
    jostle_level *level = NULL;
    assert_ok(test_level_create(other.world, SIDE, 2, &level));
    for (int i = 0; i < 2; i++)
        assert_fails(jostle_wait(game.world, 1, -1, NULL), JOSTLE_E_CAPACITY, "capacity.level_mib");
    game_close(&other);
    AWAIT(summary_of(*state).level_count == 0);
    assert_first_frame_is_solved(&game, test_level, &busy);
    game_close(&game);
    test_level_free(test_level);
}

static void after_a_restart_small_levels_are_built_before_large_ones(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(1, defaults);
    jostle_level *large = NULL, *small = NULL;
    assert_ok(test_level_create(game.world, 40, 1, &large));
    assert_ok(test_level_create(game.world, 4, 1, &small));
    test_daemon_kill(*state);
    const jostle_output *output;
    jostle_frame *frame;
    assert_ok(jostle_begin_frame(game.world, &frame));
    assert_ok(jostle_submit(game.world, NULL));
    assert_int_equal(jostle_wait(game.world, 1, 50, &output), JOSTLE_E_TIMEOUT);
    start_daemon(*state, NULL);
    assert_ptr_equal(levels_next_to_send(&game.world->backend->levels, false), small);
    assert_ok(jostle_wait(game.world, 1, TEST_TIMEOUT_MS, &output));
    game_close(&game);
}

static void a_level_can_be_created_across_a_restart(void **state) {
    start_daemon(*state, NULL);
    struct test_level *test_level = test_level_make(4, 1);
    struct game game = game_open(100, defaults);
    test_daemon_kill(*state);
    start_daemon(*state, NULL);
    play_busy_frame(&game, test_level, create_level(&game, test_level));
    game_close(&game);
    test_level_free(test_level);
}

static void a_game_that_dies_while_its_level_is_built_leaks_nothing(void **state) {
    const struct test_daemon *daemon = *state;
    start_daemon(*state, NULL);
    const unsigned descriptor_count = count_descriptors(daemon->pid);
    pid_t children[3];
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        children[i] = fork_child();
        if (children[i] != 0) continue;
        jostle_level *level = NULL;
        (void)test_level_create(game_open(1, defaults).world, 250, i, &level);
        _exit(pause());
    }
    /* The daemon reserves a level's capacity when its build starts. */
    AWAIT(summary_of(daemon).level_bytes > 0);
    for (size_t i = 0; i < COUNT_OF(children); i++) kill(children[i], SIGKILL);
    for (size_t i = 0; i < COUNT_OF(children); i++) await_exit(children[i]);
    assert_daemon_serves();
    AWAIT(summary_of(daemon).worlds.used == 0 && count_mappings(daemon->pid, "memfd:") == 0 &&
          summary_of(daemon).level_bytes == 0);
    AWAIT(count_descriptors(daemon->pid) == descriptor_count);
}

static void levels_are_built_at_a_lower_priority_than_frames(void **state) {
    const struct test_daemon *daemon = *state;
    start_daemon(*state, NULL);
    const int workers = getpriority(PRIO_PROCESS, (id_t)find_thread(daemon->pid, "worker-0"));
    skip_unless(workers != PRIO_MAX - 1, "lower-priority");
    const pid_t builder = find_thread(daemon->pid, "builder-2");
    assert_int_not_equal(builder, 0);
    AWAIT(getpriority(PRIO_PROCESS, (id_t)builder) > workers);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(each_frame_is_solved_with_its_own_level),
        DAEMON_TEST(worlds_share_a_level_only_if_content_units_and_axis_agree),
        DAEMON_TEST(flipped_diagonals_make_another_level_and_unknown_flags_are_refused),
        DAEMON_TEST(a_shared_level_outlives_the_world_that_created_it),
        DAEMON_TEST(invalid_geometry_gets_an_error_that_names_the_element_and_leaks_nothing),
        DAEMON_TEST(level_limits_are_enforced_and_a_destroy_frees_capacity),
        DAEMON_TEST(a_frame_cannot_use_a_destroyed_level_or_that_of_another_world),
        DAEMON_TEST(a_frame_in_flight_keeps_its_destroyed_level_even_through_a_restart),
        DAEMON_TEST(a_game_that_only_polls_gets_its_levels_through_a_restart),
        DAEMON_TEST(a_wait_fails_until_the_new_daemon_has_capacity_for_the_level),
        DAEMON_TEST(after_a_restart_small_levels_are_built_before_large_ones),
        DAEMON_TEST(a_level_can_be_created_across_a_restart),
        DAEMON_TEST(a_game_that_dies_while_its_level_is_built_leaks_nothing),
        DAEMON_TEST(levels_are_built_at_a_lower_priority_than_frames),
    };
    return run_with_each_loop(tests, COUNT_OF(tests));
}
