/* Runs each workload of the golden hashes, and hashes everything that the solver writes. */
#include "tests/golden/workloads.h"

#include <stdlib.h>

#include "client/ctl/bench/scene.h"
#include "shm/base/integer_hash.h"
#include "tests/support/physics/mixed_scene.h"
#include "tests/support/physics/orders_scene.h"
#include "tests/support/physics/random_scene.h"

enum { MIXED_AGENTS = 101, MIXED_FRAMES = 20, MIXED_EVENTS = 4096, HITS_PER_QUERY = 4, QUERY_KINDS = 4 };

/* The running hash. Events and hits are counted too, to assert that the hash covers some of each. */
struct digest {
    uint64_t hash;
    uint32_t event_count, hit_counts[JOSTLE_QUERY_PATH];
};

static void hash_bytes(struct digest *digest, const void *items, size_t size_bytes) {
    for (size_t at = 0; at < size_bytes; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)items + at, sizeof word);
        digest->hash = mix64(digest->hash + word);
    }
}

static void step_frame(struct sim *sim, struct digest *digest) {
    sim_run(sim, 1);
    digest->hash = mix64(digest->hash + sim->report.hash + sim_digest(sim));
    hash_bytes(digest, sim->events, sim->report.event_count * sizeof *sim->events);
    digest->event_count += sim->report.event_count;
    for (uint32_t i = 0; i < sim->query_count; i++) {
        const jostle_answer *answer = &sim->answers[i];
        hash_bytes(digest, answer, sizeof *answer);
        hash_bytes(digest, sim->hits + answer->first_hit, answer->hit_count * sizeof *sim->hits);
        digest->hit_counts[sim->queries[i].kind - 1] += answer->hit_count;
    }
}

static struct sim *with_variant(struct sim *sim, struct solver_variant variant) {
    sim->setup.isa = variant.isa;
    if (variant.avbd) sim_use_avbd(sim);
    return sim;
}

static struct sim *new_scene(enum scene_kind kind, uint32_t count, struct solver_variant variant) {
    struct sim *sim = with_variant(sim_new(count), variant);
    sim->count = count;
    scene_place(kind, sim->agents, count);
    return sim;
}

static void run_scene(enum scene_kind kind, uint32_t count, uint32_t frames, struct solver_variant variant,
                      struct digest *digest) {
    struct sim *sim = new_scene(kind, count, variant);
    for (uint32_t frame = 1; frame <= frames; frame++) {
        scene_steer(kind, sim->agents, sim->handoffs, count);
        step_frame(sim, digest);
        scene_advance(kind, sim->agents, count, frame);
    }
    sim_free(sim);
}

/* A jam of two teams stops, and some of it comes to rest. One team has soft allies and friction. */
static void run_stopping_jam(struct solver_variant variant, struct digest *digest) {
    struct sim *sim = new_scene(SCENE_ALLIES, 101, variant);
    sim->profile_count = 2;
    sim->profiles[1].ally_softness = 0.1f;
    sim->profiles[1].friction = 0.5f;
    for (uint32_t i = 0; i < sim->count; i++) sim->agents[i].profile = sim->agents[i].team - 1;
    for (uint32_t frame = 0; frame < 150; frame++) {
        scene_steer(SCENE_ALLIES, sim->agents, sim->handoffs, sim->count);
        for (uint32_t i = 0; i < sim->count && frame >= 20; i++) sim_steer(sim, i, 0, 0);
        step_frame(sim, digest);
    }
    sim_free(sim);
}

uint64_t hash_scenes(struct solver_variant variant) {
    struct digest digest = {0};
    for (enum scene_kind kind = 0; kind <= SCENE_FLYERS; kind++)
        if (!scene_has_town(kind)) run_scene(kind, 303, kind == SCENE_CLASH ? 70 : 30, variant, &digest);
    run_stopping_jam(variant, &digest);
    return digest.hash;
}

uint64_t hash_large_crowd(struct solver_variant variant) {
    struct digest digest = {0};
    run_scene(SCENE_FLYERS, 33003, 2, variant, &digest);
    return digest.hash;
}

uint64_t hash_mixed_agents(struct solver_variant variant) {
    struct digest digest = {0};
    for (uint64_t seed = 1; seed <= 12; seed++) {
        const bool is_piled = seed == 1; /* this scene costs as much as all the others together */
        struct sim *sim = with_variant(is_piled ? piled_scene(seed) : random_scene(seed, 303), variant);
        for (int frame = 0; frame < (is_piled ? 1 : 4); frame++) step_frame(sim, &digest);
        sim_free(sim);
    }
    return digest.hash;
}

static jostle_query random_query(const struct mixed_scene *scene, const jostle_agent *agent,
                                 uint64_t *random) {
    const float metre = (float)scene->metre;
    jostle_query query = {.filter = {.ignore_id = agent->id, .team = agent->team}};
    query.kind = JOSTLE_QUERY_SPHERE + random_below(random, QUERY_KINDS);
    query.filter.team_rule = (uint16_t)random_below(random, 3);
    query.max_hits = 1 + random_below(random, HITS_PER_QUERY);
    query.distance = random_between(random, 0.5f, 8) * metre;
    query.radius = (float)random_below(random, 3) * 0.3f * metre;
    query.half_angle = random_between(random, 0.1f, 3);
    for (int axis = 0; axis < 3; axis++) {
        query.position[axis] = agent->position[axis] + (axis == scene->up ? metre : 0);
        query.direction[axis] = random_between(random, -1, 1);
    }
    return query;
}

static void add_queries_and_impulses(const struct mixed_scene *scene, uint64_t *random) {
    struct sim *sim = scene->sim;
    const float metre = (float)scene->metre;
    sim->query_count = sim->count;
    for (uint32_t i = 0; i < sim->count; i++) sim->queries[i] = random_query(scene, &sim->agents[i], random);

    const jostle_agent *target = &sim->agents[random_below(random, sim->count)];
    sim->push_count = sim->blast_count = 1;
    sim->pushes[0] = (jostle_push){.id = target->id, .impulse = {200 * metre}};
    sim->blasts[0] = (jostle_blast){.radius = 3 * metre, .impulse = 150 * metre, .lift = 50 * metre};
    memcpy(sim->blasts[0].position, target->position, sizeof target->position);
}

uint64_t hash_mixed_scenes(struct solver_variant variant) {
    struct digest digest = {0};
    for (uint64_t seed = 0; seed < MIXED_GROUNDS; seed++) {
        struct mixed_scene *scene =
            mixed_scene_new((struct mixed_scene_options){seed, MIXED_AGENTS, .moving = true});
        struct sim *sim = with_variant(scene->sim, variant);
        sim_reserve(sim, (struct record_counts){.obstacles = sim->obstacle_count,
                                                .pushes = 1,
                                                .blasts = 1,
                                                .queries = MIXED_AGENTS,
                                                .hits = HITS_PER_QUERY * MIXED_AGENTS,
                                                .events = MIXED_EVENTS});
        sim->profiles[0].flags |= JOSTLE_PROFILE_EVENTS;
        scene_assign_teams(SCENE_SWARM, sim->agents, sim->count);
        uint64_t random = seed;
        for (uint32_t frame = 0; frame < MIXED_FRAMES; frame++) {
            mixed_scene_perturb(scene, sim, frame);
            add_queries_and_impulses(scene, &random);
            step_frame(sim, &digest);
        }
        mixed_scene_free(scene);
    }
    assert_true(digest.event_count > 1000);
    for (int kind = 0; kind < QUERY_KINDS; kind++) assert_true(digest.hit_counts[kind] > 1000);
    return digest.hash;
}

/* The level is built once and never freed, because building it takes longer than running the workload. */
static const struct level *town_level(struct sim *sim) {
    static const struct level *level;
    if (level) return level;
    jostle_geometry *town = town_build();
    assert_non_null(town);
    sim_set_level(sim, *town);
    free(town);
    return level = sim->level;
}

uint64_t hash_siege(struct solver_variant variant) {
    enum { COUNT = 1003 };
    struct sim *sim = new_scene(SCENE_SIEGE, COUNT, variant);
    sim_reserve(sim, (struct record_counts){.obstacles = TOWN_OBSTACLES, .queries = COUNT, .hits = COUNT});
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
    sim->level = town_level(sim);
    sim->obstacle_count = TOWN_OBSTACLES;
    sim->query_count = COUNT;
    scene_assign_teams(SCENE_SIEGE, sim->agents, COUNT);

    struct digest digest = {0};
    for (uint32_t frame = 0; frame < 20; frame++) {
        scene_steer(SCENE_SIEGE, sim->agents, sim->handoffs, COUNT);
        town_place_obstacles(sim->obstacles, frame);
        for (uint32_t i = 0; i < COUNT; i++) sim->queries[i] = scene_query(&sim->agents[i]);
        step_frame(sim, &digest);
    }
    assert_true(sim_count_flagged(sim, JOSTLE_RESULT_GROUNDED) > COUNT * 9 / 10);
    assert_true(sim_count_flagged(sim, JOSTLE_RESULT_TOUCHED_WALL) > 0);
    assert_true(digest.hit_counts[JOSTLE_QUERY_NEAREST - 1] > COUNT);
    sim_free(sim);
    return digest.hash;
}

uint64_t hash_orders(struct solver_variant variant) {
    struct sim *sim = with_variant(orders_scene_new(1, 203), variant);
    struct digest digest = {0};
    uint64_t random = 1;
    for (uint32_t frame = 0; frame < 60; frame++) {
        orders_scene_change(sim, &random);
        step_frame(sim, &digest);
    }
    assert_true(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED) > 0);
    assert_true(sim_count_flagged(sim, JOSTLE_RESULT_NO_ROUTE) > 0);
    assert_true(digest.hit_counts[JOSTLE_QUERY_PATH - 1] > 300);
    sim_free_with_level(sim);
    return digest.hash;
}
