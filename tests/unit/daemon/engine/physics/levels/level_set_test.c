/* Tests frames with many levels: walking and routes across their seams, and caches that follow their changes.
 */
#include "tests/support/physics/tiled_world.h"

enum { WORLD_SIDE_M = TILES_ACROSS * TILE_SIDE_M, MARCHERS = 24 };

struct tiles {
    struct tile_source sources[TILE_COUNT];
    const struct level *levels[TILE_COUNT];
};

static void tiles_make(struct tiles *tiles, enum tile_ground ground, uint32_t box_count, uint64_t *random) {
    for (uint32_t i = 0; i < TILE_COUNT; i++) {
        tiles->sources[i] = tile_source_make(i, ground, box_count, random);
        tiles->levels[i] = tile_build_level(i, &tiles->sources[i]);
    }
}

static void tiles_free(const struct tiles *tiles) {
    for (uint32_t i = 0; i < TILE_COUNT; i++) (void)level_free((struct level *)tiles->levels[i]);
}

/* The marchers start in one corner, and are sent to the opposite one. */
static struct sim *army_new(const struct tiles *tiles, uint32_t max_agents) {
    struct sim *sim = sim_new(max_agents);
    sim_reserve(sim, (struct record_counts){.obstacles = 1, .goals = 1, .queries = 64, .hits = 256});
    sim->levels = tiles->levels;
    sim->level_count = TILE_COUNT;
    sim->profile_count = 1;
    sim->profiles[0].flags = JOSTLE_PROFILE_AVOIDS;
    sim->goals[sim->goal_count++] =
        (jostle_goal){{66, 66, tiled_ground_height(66, 66)}, .radius = 3, .id = 1};
    for (uint32_t i = 0; i < MARCHERS; i++) {
        const uint32_t column = i % 6, row = i / 6;
        const double x = 2.0 + column, y = 2.0 + row;
        sim->orders[sim_add(sim, x, y, tiled_ground_height(x, y))] = (jostle_order){.goal = 1, .speed = 5};
    }
    return sim;
}

static void an_army_walks_across_seams_with_its_feet_on_the_ground(void **state) {
    (void)state;
    for (enum tile_ground ground = 0; ground <= GROUND_MIXED; ground++) {
        struct tiles tiles;
        tiles_make(&tiles, ground, 0, &(uint64_t){2});
        struct sim *sim = army_new(&tiles, MARCHERS);
        uint32_t trodden = 0;
        for (uint32_t frame = 0; frame < 30 * 60; frame++) {
            sim_run(sim, 1);
            for (const jostle_result *result = sim->results; result < sim->results + MARCHERS; result++) {
                assert_near(result->position[2],
                            tiled_ground_height(result->position[0], result->position[1]), 0.002);
                assert_int_equal(result->flags & (JOSTLE_RESULT_GROUNDED | JOSTLE_RESULT_NO_ROUTE),
                                 JOSTLE_RESULT_GROUNDED);
                trodden |= 1U << result->ground_id;
            }
        }
        assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), MARCHERS);
        assert_int_equal(trodden & (1 << 1 | 1 << 5 | 1 << 9), 1 << 1 | 1 << 5 | 1 << 9);
        sim_free(sim);
        tiles_free(&tiles);
    }
}

static void routes_go_round_a_missing_tile_and_end_where_the_ground_does(void **state) {
    (void)state;
    struct tiles tiles;
    tiles_make(&tiles, GROUND_MIXED, 0, &(uint64_t){3});
    struct sim *sim = army_new(&tiles, MARCHERS);
    sim->levels = (const struct level *[]){tiles.levels[0], tiles.levels[8], tiles.levels[5], tiles.levels[2],
                                           tiles.levels[1]};
    sim->level_count = 4;
    sim_run(sim, 2);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_NO_ROUTE), MARCHERS);
    sim->level_count = 5;
    sim_run(sim, 40 * 60);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), MARCHERS);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_GROUNDED), MARCHERS);
    sim_free(sim);
    tiles_free(&tiles);
}

static void walls_of_every_tile_hold_and_casts_find_what_one_level_would(void **state) {
    (void)state;
    uint64_t random = 4;
    struct tiles tiles;
    tiles_make(&tiles, GROUND_MIXED, 3, &random);
    struct sim *sim = army_new(&tiles, 400), *whole = army_new(&tiles, 400);
    whole->level = tiles_build_one_level(tiles.sources);
    whole->level_count = 0;
    sim->count = sim->goal_count = 0;
    for (uint32_t i = 0; i < 3 * TILE_COUNT; i++) {
        const jostle_obstacle *box = &tiles.sources[i / 3].boxes[i % 3];
        if (box->position[1] < 3) continue;
        sim_steer(sim, sim_add(sim, box->position[0], box->position[1] - 1, box->position[2] + 0.2), 0, 6);
    }
    sim->profiles[0].flags = 0;
    sim_run(sim, 60);
    assert_in_range(sim_count_flagged(sim, JOSTLE_RESULT_TOUCHED_WALL), sim->count - 3, sim->count);

    sim->query_count = whole->query_count = 64;
    for (uint32_t i = 0; i < 64; i++)
        sim->queries[i] = whole->queries[i] = (jostle_query){
            .position = {random_between(&random, 0, 72), random_between(&random, 0, 72), 4},
            .direction = {random_between(&random, -1, 1), random_between(&random, -1, 1), -0.1f},
            .distance = 90,
            .radius = (float)(i % 2) * 0.3f,
            .kind = JOSTLE_QUERY_SWEEP,
            .flags = JOSTLE_QUERY_SKIP_AGENTS | JOSTLE_QUERY_FIRST_HITS,
            .max_hits = 4};
    sim_solve(sim);
    sim_solve(whole);
    assert_memory_equal(sim->answers, whole->answers, 64 * sizeof *sim->answers);
    for (const jostle_answer *answer = sim->answers; answer < sim->answers + 64; answer++)
        assert_memory_equal(&sim->hits[answer->first_hit], &whole->hits[answer->first_hit],
                            answer->hit_count * sizeof *sim->hits);
    (void)level_free((struct level *)whole->level);
    sim_free(whole);
    sim_free(sim);
    tiles_free(&tiles);
}

/* ---- A seeded game that streams tiles, digs craters and rolls back ---- */

enum { IDLERS = 400, MAX_VERSIONS = 64 };

struct version {
    uint32_t tile;
    struct test_version built;
    struct tile_source source;
};

struct open_world {
    uint64_t random;
    struct version versions[MAX_VERSIONS];
    uint32_t version_count, current[TILE_COUNT];
    bool is_loaded[TILE_COUNT];
    const struct level *named[2 * TILE_COUNT];
    struct level *rebuilt[TILE_COUNT]; /* from the current heights */
};

static void choose_version(struct open_world *world, uint32_t index) {
    const struct version *version = &world->versions[index];
    world->current[version->tile] = index;
    (void)level_free(world->rebuilt[version->tile]);
    world->rebuilt[version->tile] = tile_build_level(version->tile, &version->source);
}

/* Most craters are within the tile's range of heights. Some have walls that are too steep to walk on. */
static void dig_crater(struct open_world *world, uint32_t tile) {
    const struct version *parent = &world->versions[world->current[tile]];
    if (parent->source.is_mesh || world->version_count == MAX_VERSIONS) return;
    struct version *version = &world->versions[world->version_count];
    *version = *parent;
    const uint32_t side = 1 + random_below(&world->random, 6),
                   column = random_below(&world->random, TILE_SAMPLES - side),
                   row = random_below(&world->random, TILE_SAMPLES - side);
    const float height = random_below(&world->random, 4) ? random_between(&world->random, 0.9f, 2.4f)
                                                         : random_between(&world->random, -5, 6);
    float *first = &version->source.heights[row * TILE_SAMPLES + column];
    for (uint32_t i = 0; i < side * side; i++) first[i / side * TILE_SAMPLES + i % side] = height;
    version->built =
        patch_version(parent->built, &(jostle_patch){first, TILE_SAMPLES, 0, column, row, side, side}, 1);
    choose_version(world, world->version_count++);
}

static void change_world(struct open_world *world) {
    const uint32_t tile = random_below(&world->random, TILE_COUNT), action = random_below(&world->random, 16);
    if (action < 11) dig_crater(world, tile);
    if (action == 10) dig_crater(world, tile);
    if (action >= 11 && action < 15)
        choose_version(world, random_below(&world->random, world->version_count));
    if (action == 15 && tile != 0) world->is_loaded[tile] = !world->is_loaded[tile];
}

/* The warm solver gets the levels in another order in each frame, and some of them twice. */
static void name_levels(struct open_world *world, struct sim *warm, struct sim *cold) {
    const uint32_t start = random_below(&world->random, TILE_COUNT);
    static const struct level *rebuilt[TILE_COUNT];
    warm->level_count = cold->level_count = 0;
    warm->levels = world->named;
    cold->levels = rebuilt;
    for (uint32_t i = 0; i < TILE_COUNT + start; i++) {
        const uint32_t tile = (start + i) % TILE_COUNT;
        if (world->is_loaded[tile])
            world->named[warm->level_count++] = world->versions[world->current[tile]].built.level;
        if (i < TILE_COUNT && world->is_loaded[i]) rebuilt[cold->level_count++] = world->rebuilt[i];
    }
}

struct savings {
    uint64_t skipped_count, warm_tiles, cold_tiles; /* in the frames that followed a change */
};

static void play(struct open_world *world, struct sim *warm, struct savings *savings) {
    for (uint32_t frame = 0; frame < 400; frame++) {
        const bool changes = frame > 20 && frame % 10 == 0;
        if (changes) change_world(world);
        if (frame % 10 > 1) {
            sim_run(warm, 1);
            continue;
        }
        struct sim *cold = sim_copy(warm);
        cold->setup.skips_nothing = true;
        name_levels(world, warm, cold);
        sim_run(cold, 1);
        sim_run(warm, 1);
        assert_int_equal(sim_digest(warm), sim_digest(cold));
        assert_int_equal(warm->report.hash, cold->report.hash);
        if (changes)
            *savings = (struct savings){savings->skipped_count + warm->report.skipped_count,
                                        savings->warm_tiles + warm->report.tile_count,
                                        savings->cold_tiles + cold->report.tile_count};
        sim_free(cold);
    }
}

static void play_seed(uint64_t seed, struct savings *savings) {
    struct open_world *world = calloc(1, sizeof *world);
    world->random = seed;
    struct tiles tiles;
    for (uint32_t i = 0; i < TILE_COUNT; i++) {
        struct version *base = &world->versions[world->version_count++];
        *base =
            (struct version){i, .source = tile_source_make(i, seed % 2 ? GROUND_MIXED : GROUND_HEIGHTFIELD,
                                                           (uint32_t)(seed % 3), &world->random)};
        base->source.has_plane = seed % 4 == 3;
        tiles.levels[i] = base->built.level = tile_build_level(i, &base->source);
        world->is_loaded[i] = true;
        choose_version(world, i);
    }
    struct sim *warm = army_new(&tiles, MARCHERS + IDLERS);
    for (uint32_t i = 0; i < IDLERS; i++) {
        const double x = random_between(&world->random, 1, 71), y = random_between(&world->random, 9, 71);
        (void)sim_add(warm, x, y, tiled_ground_height(x, y));
    }
    play(world, warm, savings);
    sim_free(warm);
    for (uint32_t i = world->version_count; i-- > 0;) {
        (void)level_free(world->versions[i].built.level);
        (void)edits_release(world->versions[i].built.edits);
    }
    for (uint32_t i = 0; i < TILE_COUNT; i++) (void)level_free(world->rebuilt[i]);
    free(world);
}

static void caches_that_follow_patches_and_streaming_change_no_result(void **state) {
    (void)state;
    struct savings savings = {0};
    const uint32_t seed_count = scaled_count(6);
    for (uint64_t seed = 0; seed < seed_count; seed++) play_seed(seed, &savings);
    assert_in_range(savings.skipped_count, seed_count * 10 * IDLERS / 2, UINT32_MAX);
    assert_in_range(savings.warm_tiles, 1, savings.cold_tiles / 2);
}

static void too_many_planes_fail_the_frame_and_equal_ones_count_once(void **state) {
    (void)state;
    jostle_plane planes[200];
    const struct level *levels[3];
    struct error error;
    for (uint32_t i = 0; i < 3; i++) {
        for (uint32_t k = 0; k < 200; k++)
            planes[k] = (jostle_plane){{0, 0, i == 2 ? 1 : 0}, {0, 0, 1}, .id = k};
        levels[i] =
            level_build(&(jostle_geometry){.plane_count = 200 - i, .planes = planes}, 1, JOSTLE_UP_Z, &error);
    }
    struct level_set *set = level_set_create();
    assert_false(level_set_update(set, levels, 3, &error));
    assert_int_equal(error.status, JOSTLE_E_CAPACITY);
    assert_contains(error.text, "more than 256 different planes");
    assert_true(level_set_update(set, levels, 2, &error));
    assert_int_equal(set->plane_count, 200);
    level_set_destroy(set);
    for (uint32_t i = 0; i < 3; i++) (void)level_free((struct level *)levels[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_army_walks_across_seams_with_its_feet_on_the_ground),
        cmocka_unit_test(routes_go_round_a_missing_tile_and_end_where_the_ground_does),
        cmocka_unit_test(walls_of_every_tile_hold_and_casts_find_what_one_level_would),
        cmocka_unit_test(caches_that_follow_patches_and_streaming_change_no_result),
        cmocka_unit_test(too_many_planes_fail_the_frame_and_equal_ones_count_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
