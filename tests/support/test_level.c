/* Builds the test level and the busy frame, and checks a daemon's output against the solver's. */
#include "tests/support/test_level.h"

#include <stdlib.h>

#include "daemon/engine/physics/geometry/level_set.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"

static void make_deck(struct test_level *source, uint32_t side) {
    const uint32_t stride = side + 1;
    source->deck = (jostle_mesh){.position = {1, -4, -0.01},
                                 .vertex_count = stride * stride,
                                 .triangle_count = 2 * side * side + TEST_LEVEL_DEGENERATE_COUNT,
                                 .id = 4};
    source->deck.vertices = source->vertices = calloc(source->deck.vertex_count, 3 * sizeof(float));
    source->deck.indices = source->indices = calloc(source->deck.triangle_count, 3 * sizeof(uint32_t));
    assert_non_null(source->vertices);
    assert_non_null(source->indices);
    for (uint32_t row = 0; row < stride; row++)
        for (uint32_t column = 0; column < stride; column++) {
            const uint32_t at = row * stride + column;
            source->vertices[3 * at] = (float)column;
            source->vertices[3 * at + 1] = (float)row;
            const uint32_t square[6] = {at, at + 1, at + stride + 1, at, at + stride + 1, at + stride};
            if (row < side && column < side)
                memcpy(source->indices + 6 * (row * side + column), square, sizeof square);
        }
}

struct test_level *test_level_make(uint32_t side, uint64_t seed) {
    struct test_level *source = calloc(1, sizeof *source);
    assert_non_null(source);
    for (size_t i = 0; i < COUNT_OF(source->heights); i++)
        source->heights[i] = (float)random_below(&seed, 1000) * -2e-5f;
    source->holes[27] = 1;
    source->pillar = (jostle_obstacle){
        .position = {-2, 2, 1}, .half_extents = {0.5f, 0.5f, 1}, .id = 1, .shape = JOSTLE_SHAPE_BOX};
    source->wall = (jostle_plane){.position = {-6, 0, 0}, .normal = {1, 0, 0}, .id = 2};
    source->ground = (jostle_heightfield){.position = {-16, -16, 0},
                                          .spacing = {4, 4},
                                          .columns = 9,
                                          .rows = 9,
                                          .heights = source->heights,
                                          .holes = source->holes,
                                          .id = 3};
    make_deck(source, side);
    source->geometry = (jostle_geometry){.size = sizeof source->geometry,
                                         .obstacle_count = 1,
                                         .plane_count = 1,
                                         .heightfield_count = 1,
                                         .mesh_count = 1,
                                         .obstacles = &source->pillar,
                                         .planes = &source->wall,
                                         .heightfields = &source->ground,
                                         .meshes = &source->deck};
    return source;
}

void test_level_free(struct test_level *source) {
    free(source->vertices);
    free(source->indices);
    free(source);
}

jostle_status test_level_create(jostle_world *world, uint32_t side, uint64_t seed, jostle_level **level) {
    struct test_level *source = test_level_make(side, seed);
    const jostle_status status = jostle_create_level(world, &source->geometry, level);
    test_level_free(source);
    return status;
}

static void add_queries(jostle_frame *frame) {
    const jostle_query queries[] = {
        {.kind = JOSTLE_QUERY_SPHERE, .distance = 3, .max_hits = 8},
        {.kind = JOSTLE_QUERY_NEAREST, .position = {2, 2, 1}, .distance = 5, .max_hits = 2},
        {.kind = JOSTLE_QUERY_SWEEP,
         .position = {2, 0, 9},
         .direction = {0, 0, -1},
         .distance = 20,
         .max_hits = 4}};
    memcpy(frame->queries, queries, sizeof queries);
    frame->query_count = COUNT_OF(queries);
}

static void add_navigation(jostle_frame *frame, uint32_t frame_number) {
    enum { MUD = 2 };
    const jostle_goal goals[BUSY_GOAL_COUNT] = {{.id = 1, .position = {12, 0.25 * (frame_number % 32)}},
                                                {.id = 2, .position = {-4, -12}, .radius = 2},
                                                {.id = 2, .position = {-4, 14}},
                                                {.id = 3, .position = {-9, 1}}};
    memcpy(frame->goals, goals, sizeof goals);
    frame->goal_count = BUSY_GOAL_COUNT;
    frame->profiles[0].flags |= JOSTLE_PROFILE_AVOIDS;
    frame->areas[frame->area_count++] = (jostle_area){.layer = MUD, .cost = 6};
    frame->obstacles[frame->obstacle_count++] = (jostle_obstacle){.position = {-3, -7},
                                                                  .half_extents = {2, 2, 0.05f},
                                                                  .id = 6,
                                                                  .shape = JOSTLE_SHAPE_BOX,
                                                                  .layer = MUD};
    if (frame_number / 3 % 2 == 0)
        frame->obstacles[frame->obstacle_count++] = (jostle_obstacle){
            .position = {9, 0, 1}, .half_extents = {0.2f, 5, 1}, .id = 7, .shape = JOSTLE_SHAPE_BOX};
    frame->queries[frame->query_count++] = (jostle_query){
        .kind = JOSTLE_QUERY_PATH, .position = {5}, .direction = {8}, .filter.ignore_id = 1, .max_hits = 8};
}

struct busy_frame fill_busy_frame(const struct game *game, const jostle_level *level) {
    jostle_frame *frame = game_fill(game);
    frame->level = level;
    frame->profiles[frame->profile_count++] = jostle_default_profile(1.0f);
    frame->profiles[0].flags = JOSTLE_PROFILE_EVENTS;
    frame->obstacles[frame->obstacle_count++] = (jostle_obstacle){
        .position = {2, 2, 1}, .half_extents = {1}, .velocity = {-3}, .id = 5, .shape = JOSTLE_SHAPE_SPHERE};
    add_queries(frame);
    if (game->orders) add_navigation(frame, game->applied_count);
    struct busy_frame busy = {.frame = frame, .blast = {.position = {0, -2, 1}, .radius = 3, .impulse = 40}};
    for (uint32_t i = 0; i < BUSY_PUSH_COUNT; i++) {
        busy.pushes[i] = (jostle_push){.id = 2 * i + 1, .impulse = {30, -20}};
        assert_ok(jostle_add_push(frame, &busy.pushes[i]));
    }
    assert_ok(jostle_add_blast(frame, &busy.blast));
    return busy;
}

static struct solver_setup setup_of(const jostle_options *options) {
    return (struct solver_setup){.settings = {.substeps = options->substeps,
                                              .solver = options->solver,
                                              .gravity = options->gravity,
                                              .units_per_metre = options->units_per_metre,
                                              .up_axis = options->up_axis,
                                              .flags = options->flags,
                                              .avbd = {options->sweeps, options->avbd_penalty,
                                                       options->avbd_alpha, options->avbd_beta}},
                                 .capacity = {.agents = options->max_agents,
                                              .obstacles = options->max_obstacles,
                                              .pushes = options->max_pushes,
                                              .blasts = options->max_blasts,
                                              .queries = options->max_queries,
                                              .hits = options->max_hits,
                                              .events = options->max_events,
                                              .goals = options->max_goals,
                                              .areas = options->max_areas},
                                 .route_cache_mib = options->route_cache_mib,
                                 .isa = ISA_SCALAR};
}

static struct frame frame_of(const struct busy_frame *busy) {
    const jostle_frame *frame = busy->frame;
    return (struct frame){.dt = frame->dt,
                          .counts.agents = frame->agent_count,
                          .counts.profiles = frame->profile_count,
                          .counts.obstacles = frame->obstacle_count,
                          .counts.pushes = BUSY_PUSH_COUNT,
                          .counts.blasts = 1,
                          .counts.queries = frame->query_count,
                          .counts.goals = frame->goal_count,
                          .counts.areas = frame->area_count,
                          .agents = frame->agents,
                          .handoffs = frame->handoffs,
                          .profiles = frame->profiles,
                          .obstacles = frame->obstacles,
                          .pushes = busy->pushes,
                          .blasts = &busy->blast,
                          .queries = frame->queries,
                          .goals = frame->goals,
                          .areas = frame->areas,
                          .orders = frame->orders};
}

static void assert_same_output(const jostle_output *output, const struct frame *frame,
                               const struct solver_report *report) {
    assert_null(report->error);
    assert_int_equal(output->hash, report->hash);
    assert_memory_equal(output->results, frame->results, frame->counts.agents * sizeof *frame->results);
    if (frame->counts.goals > 0)
        assert_memory_equal(output->orders, frame->next_orders, frame->counts.agents * sizeof *frame->orders);
    assert_int_equal(output->event_count, report->event_count);
    assert_int_equal(output->flags, report->events_truncated ? JOSTLE_OUTPUT_EVENTS_TRUNCATED : 0);
    assert_memory_equal(output->events, frame->events, report->event_count * sizeof *frame->events);
    assert_int_equal(output->query_count, frame->counts.queries);
    assert_memory_equal(output->answers, frame->answers, frame->counts.queries * sizeof *frame->answers);
    for (uint32_t i = 0; i < frame->counts.queries; i++) {
        const jostle_answer *answer = &frame->answers[i];
        assert_memory_equal(output->hits + answer->first_hit, frame->hits + answer->first_hit,
                            answer->hit_count * sizeof *frame->hits);
    }
}

void assert_matches_solver(const struct game *game, const struct test_level *source,
                           const struct busy_frame *busy, const jostle_output *output) {
    const struct solver_setup setup = setup_of(jostle_get_info(game->world)->options);
    struct error error;
    struct level *level = source ? level_build(&source->geometry, setup.settings.units_per_metre,
                                               setup.settings.up_axis, &error)
                                 : NULL;
    void *memory = NULL;
    assert_int_equal(posix_memalign(&memory, 64, solver_memory_needed(&setup).total_bytes), 0);
    struct frame frame = frame_of(busy);
    struct level_set *levels = level ? level_set_create() : NULL;
    if (level) assert_true(level_set_update(levels, &(const struct level *){level}, 1, &error));
    frame.levels = levels;
    frame.results = calloc(setup.capacity.agents, sizeof *frame.results);
    frame.next_orders = calloc(setup.capacity.agents, sizeof *frame.next_orders);
    frame.answers = calloc(setup.capacity.queries, sizeof *frame.answers);
    frame.hits = calloc(setup.capacity.hits, sizeof *frame.hits);
    frame.events = calloc(setup.capacity.events, sizeof *frame.events);
    const struct solver_report report = solve_in_process(solver_init(memory, &setup), &frame);
    assert_same_output(output, &frame, &report);
    free(memory);
    free(frame.results);
    free(frame.next_orders);
    free(frame.answers);
    free(frame.hits);
    free(frame.events);
    level_set_destroy(levels);
    level_free(level);
}

const jostle_output *play_busy_frame(struct game *game, const struct test_level *source,
                                     const jostle_level *level) {
    const struct busy_frame busy = fill_busy_frame(game, level);
    uint64_t sequence = 0;
    const jostle_output *output = NULL;
    assert_ok(jostle_submit(game->world, &sequence));
    assert_ok(jostle_wait(game->world, sequence, TEST_TIMEOUT_MS, &output));
    assert_matches_solver(game, source, &busy, output);
    game_apply(game, output);
    return output;
}
