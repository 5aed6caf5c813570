/* Generates the sample game's level and frames from its seed. */
#include "tests/system/embedded/sample_game.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/support/random.h"

void require_ok(jostle_status status) {
    if (status == JOSTLE_OK) return;
    (void)fprintf(stderr, "error %d: %s\n", status, jostle_last_error());
    exit(1);
}

static const jostle_options *options_of(const struct sample_game *game) {
    return jostle_get_info(game->world)->options;
}

/* Returns a number from -1 to 1. */
static float random_signed(struct sample_game *game) {
    return (float)random_below(&game->random, 2001) / 1000 - 1;
}

/* set_vector and set_point convert from metres with z up to the world's units and axes. */
static void set_vector(const struct sample_game *game, float vector[3], float x, float y, float z) {
    const jostle_options *options = options_of(game);
    const bool y_is_up = options->up_axis == JOSTLE_UP_Y;
    vector[0] = x * options->units_per_metre;
    vector[1] = (y_is_up ? z : y) * options->units_per_metre;
    vector[2] = (y_is_up ? y : z) * options->units_per_metre;
}

static void set_point(const struct sample_game *game, double point[3], float x, float y, float z) {
    float vector[3];
    set_vector(game, vector, x, y, z);
    for (int axis = 0; axis < 3; axis++) point[axis] = vector[axis];
}

static void set_random_point(struct sample_game *game, double point[3], float z) {
    const float x = 4 * random_signed(game), y = 4 * random_signed(game);
    set_point(game, point, x, y, z);
}

static void make_ground(struct sample_game *game, struct sample_geometry *sample) {
    const float metre = options_of(game)->units_per_metre;
    for (int i = 0; i < GROUND_SAMPLES * GROUND_SAMPLES; i++)
        sample->heights[i] = (random_signed(game) + 1) * 0.1f * metre;
    sample->holes[sizeof sample->holes / 2 + GROUND_SAMPLES / 2] = 1;
    sample->ground = (jostle_heightfield){.spacing = {2 * metre, 2 * metre},
                                          .columns = GROUND_SAMPLES,
                                          .rows = GROUND_SAMPLES,
                                          .heights = sample->heights,
                                          .holes = sample->holes,
                                          .id = 3};
    set_point(game, sample->ground.position, -32, -32, 0);
}

/* The ramp's last triangle is degenerate, so the level has one to skip. */
static void make_ramp(const struct sample_game *game, struct sample_geometry *sample) {
    static const uint32_t indices[] = {0, 1, 3, 0, 3, 2, 1, 1, 2};
    memcpy(sample->indices, indices, sizeof indices);
    for (int corner = 0; corner < 4; corner++)
        set_vector(game, sample->vertices + 3 * corner, corner % 2 ? 6 : 1, corner / 2 ? -1 : -5,
                   corner % 2 ? 0.5f : 0);
    sample->ramp = (jostle_mesh){.vertices = sample->vertices,
                                 .indices = sample->indices,
                                 .vertex_count = 4,
                                 .triangle_count = 3,
                                 .id = 4};
}

void sample_game_make_geometry(struct sample_game *game, struct sample_geometry *sample) {
    *sample = (struct sample_geometry){
        .geometry = {.size = sizeof sample->geometry,
                     .obstacle_count = 1,
                     .plane_count = 1,
                     .heightfield_count = 1,
                     .mesh_count = 1,
                     .obstacles = &sample->pillar,
                     .planes = &sample->wall,
                     .heightfields = &sample->ground,
                     .meshes = &sample->ramp},
        .pillar = {.rotation = {0.1f, 0.2f, 0.3f, 1}, .id = 1, .shape = JOSTLE_SHAPE_BOX},
        .wall = {.normal = {1, 0, 0}, .id = 2}};
    set_point(game, sample->pillar.position, -2, 2, 1);
    set_vector(game, sample->pillar.half_extents, 0.5f, 0.5f, 1);
    set_point(game, sample->wall.position, -4.2f, 0, 0);
    make_ground(game, sample);
    make_ramp(game, sample);
}

static void place_crowd(struct sample_game *game) {
    const float metre = options_of(game)->units_per_metre;
    uint32_t side = 1;
    while (side * side < game->agent_count) side++;
    for (uint32_t i = 0; i < game->agent_count; i++) {
        const uint32_t column = i % side, row = i / side;
        jostle_agent *agent = &game->agents[i];
        *agent = (jostle_agent){.id = i + 1,
                                .height = 1.8f * metre,
                                .mass = i % 7 ? 80 : 900,
                                .profile = i % 2,
                                .team = (uint16_t)(i % 3)};
        agent->radius = (0.4f + 0.05f * random_signed(game)) * metre;
        set_point(game, agent->position, 0.75f * (float)column - 4, 0.75f * (float)row - 4, 0.2f);
    }
    game->agents[game->agent_count - 1].mass = -1;
}

/* Every third agent follows its handoff. */
static void give_orders(struct sample_game *game) {
    const float metre = options_of(game)->units_per_metre;
    for (uint32_t i = 0; i < game->agent_count; i++)
        game->orders[i] = (jostle_order){.goal = i % 3, .speed = 3 * metre, .offset = {0, i % 4 ? 0 : metre}};
}

struct sample_game sample_game_open(jostle_options options, uint32_t agent_count, uint64_t seed) {
    struct sample_game game = {.agents = calloc(agent_count, sizeof *game.agents),
                               .orders = calloc(agent_count, sizeof *game.orders),
                               .agent_count = agent_count,
                               .random = seed};
    if (!game.agents || !game.orders) abort();
    options.size = sizeof options;
    options.max_agents = agent_count;
    require_ok(jostle_open(&options, &game.world));
    struct sample_geometry sample;
    sample_game_make_geometry(&game, &sample);
    require_ok(jostle_create_level(game.world, &sample.geometry, &game.level));
    place_crowd(&game);
    if (options.max_goals > 0) give_orders(&game);
    return game;
}

void sample_game_close(const struct sample_game *game) {
    jostle_close(game->world);
    free(game->agents);
    free(game->orders);
}

static void add_crowd(struct sample_game *game, jostle_frame *frame) {
    const float metre = options_of(game)->units_per_metre;
    frame->agent_count = game->agent_count;
    memcpy(frame->agents, game->agents, game->agent_count * sizeof *game->agents);
    for (uint32_t i = 0; i < game->agent_count; i++) {
        frame->handoffs[i] = (jostle_handoff){.max_acceleration = 10 * metre};
        set_vector(game, frame->handoffs[i].desired_velocity, -2, 2 * random_signed(game), 0);
    }
    frame->profile_count = 2;
    frame->profiles[0] = frame->profiles[1] = jostle_default_profile(metre);
    frame->profiles[1].flags = JOSTLE_PROFILE_EVENTS;
    frame->profiles[1].friction = 0.3f;
}

static void add_obstacle_and_impulses(struct sample_game *game, jostle_frame *frame) {
    const float metre = options_of(game)->units_per_metre;
    jostle_obstacle *cart = &frame->obstacles[frame->obstacle_count++];
    *cart = (jostle_obstacle){.half_extents = {metre, metre, metre},
                              .velocity = {-3 * metre},
                              .angular_velocity = {0.5f, 1, 2},
                              .id = 5,
                              .shape = JOSTLE_SHAPE_CYLINDER};
    set_random_point(game, cart->position, 1);
    for (int i = 0; i < 5; i++) {
        const jostle_push push = {.id = 1 + random_below(&game->random, game->agent_count),
                                  .impulse = {300 * metre, 90 * metre, 90 * metre}};
        require_ok(jostle_add_push(frame, &push));
    }
    jostle_blast blast = {.radius = 3 * metre, .impulse = 400 * metre, .lift = 100 * metre};
    set_random_point(game, blast.position, 1);
    require_ok(jostle_add_blast(frame, &blast));
}

/* Adds one query of each kind, and an invalid one of kind 0. */
static void add_queries(struct sample_game *game, jostle_frame *frame) {
    for (uint32_t kind = 0; kind <= JOSTLE_QUERY_SWEEP; kind++) {
        jostle_query *query = &frame->queries[frame->query_count++];
        *query = (jostle_query){.kind = kind,
                                .distance = 6 * options_of(game)->units_per_metre,
                                .half_angle = 0.7f,
                                .max_hits = 6};
        set_random_point(game, query->position, 2);
        set_vector(game, query->direction, 1, random_signed(game), -1);
    }
}

/* Goal 1 jumps about among the crowd, and goal 2 is behind a fence that the path query goes around too. */
static void add_navigation(struct sample_game *game, jostle_frame *frame) {
    const float metre = options_of(game)->units_per_metre;
    memcpy(frame->orders, game->orders, game->agent_count * sizeof *game->orders);
    frame->profiles[1].flags |= JOSTLE_PROFILE_AVOIDS;
    frame->agents[3].flags |= JOSTLE_AGENT_HOLDS;
    frame->areas[frame->area_count++] = (jostle_area){.layer = 1, .cost = 2};
    for (uint32_t id = 1; id <= 2; id++) frame->goals[frame->goal_count++] = (jostle_goal){.id = id};
    set_random_point(game, frame->goals[0].position, 0.5f);
    set_point(game, frame->goals[1].position, 0, -14, 0.5f);
    jostle_obstacle *fence = &frame->obstacles[frame->obstacle_count++];
    *fence = (jostle_obstacle){.id = 6, .shape = JOSTLE_SHAPE_BOX};
    set_point(game, fence->position, 0, -10, 1);
    set_vector(game, fence->half_extents, 6, 0.2f, 1);
    jostle_query *path = &frame->queries[frame->query_count++];
    *path = (jostle_query){
        .kind = JOSTLE_QUERY_PATH, .radius = 0.4f * metre, .distance = 1.8f * metre, .max_hits = 6};
    set_point(game, path->position, 0, -7, 0.3f);
    set_vector(game, path->direction, 0, -7, 0);
}

jostle_frame *sample_game_fill(struct sample_game *game) {
    jostle_frame *frame;
    require_ok(jostle_begin_frame(game->world, &frame));
    frame->level = game->level;
    add_crowd(game, frame);
    add_obstacle_and_impulses(game, frame);
    add_queries(game, frame);
    if (frame->max_goals > 0) add_navigation(game, frame);
    return frame;
}

uint64_t sample_game_submit(struct sample_game *game) {
    uint64_t sequence;
    sample_game_fill(game);
    require_ok(jostle_submit(game->world, &sequence));
    return sequence;
}

const jostle_output *sample_game_finish(struct sample_game *game, uint64_t sequence) {
    const jostle_output *output;
    require_ok(jostle_wait(game->world, sequence, sequence % 2 ? -1 : 60000, &output));
    jostle_apply(game->agents, output->results, output->agent_count);
    if (output->orders) memcpy(game->orders, output->orders, output->agent_count * sizeof *game->orders);
    return output;
}

static uint64_t digest_words(uint64_t digest, const void *records, size_t size_bytes) {
    for (size_t at = 0; at < size_bytes; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)records + at, sizeof word);
        digest = mix64(digest + GOLDEN_GAMMA + word);
    }
    return digest;
}

uint64_t digest_output(const jostle_output *output) {
    uint64_t digest =
        digest_words(output->hash, output->results, output->agent_count * sizeof *output->results);
    if (output->orders)
        digest = digest_words(digest, output->orders, output->agent_count * sizeof *output->orders);
    digest = digest_words(digest, output->events, output->event_count * sizeof *output->events);
    digest = digest_words(digest, output->answers, output->query_count * sizeof *output->answers);
    for (const jostle_answer *answer = output->answers; answer < output->answers + output->query_count;
         answer++)
        digest =
            digest_words(digest, output->hits + answer->first_hit, answer->hit_count * sizeof *output->hits);
    return digest;
}

uint64_t sample_game_play(jostle_options options, uint32_t agent_count, uint32_t frame_count) {
    struct sample_game game = sample_game_open(options, agent_count, 1);
    uint64_t digest = 0;
    for (uint32_t i = 0; i < frame_count; i++)
        digest = digest_output(sample_game_finish(&game, sample_game_submit(&game)));
    sample_game_close(&game);
    return digest;
}
