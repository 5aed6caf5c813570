#include "tests/system/embedded/skirmish.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/support/random.h"

void require_ok(jostle_status status) {
    if (status == JOSTLE_OK) return;
    (void)fprintf(stderr, "error %d: %s\n", status, jostle_last_error());
    exit(1);
}

static const jostle_options *options_of(const struct skirmish *game) {
    return jostle_get_info(game->world)->options;
}

/* From -1 to 1. */
static float draw(struct skirmish *game) { return (float)random_below(&game->random, 2001) / 1000 - 1; }

/* These two take metres with z up, and give the world's units and axes. */
static void set_vector(const struct skirmish *game, float vector[3], float x, float y, float z) {
    const jostle_options *options = options_of(game);
    const bool y_is_up = options->up_axis == JOSTLE_UP_Y;
    vector[0] = x * options->units_per_metre;
    vector[1] = (y_is_up ? z : y) * options->units_per_metre;
    vector[2] = (y_is_up ? y : z) * options->units_per_metre;
}

static void set_point(const struct skirmish *game, double point[3], float x, float y, float z) {
    float vector[3];
    set_vector(game, vector, x, y, z);
    for (int axis = 0; axis < 3; axis++) point[axis] = vector[axis];
}

static void scatter(struct skirmish *game, double point[3], float z) {
    const float x = 4 * draw(game), y = 4 * draw(game);
    set_point(game, point, x, y, z);
}

static void lay_ground(struct skirmish *game, struct field_of_battle *field) {
    const float metre = options_of(game)->units_per_metre;
    for (int i = 0; i < SKIRMISH_SAMPLES * SKIRMISH_SAMPLES; i++)
        field->heights[i] = (draw(game) + 1) * 0.1f * metre;
    field->holes[sizeof field->holes / 2 + SKIRMISH_SAMPLES / 2] = 1;
    field->ground = (jostle_heightfield){.spacing = {2 * metre, 2 * metre},
                                         .columns = SKIRMISH_SAMPLES,
                                         .rows = SKIRMISH_SAMPLES,
                                         .heights = field->heights,
                                         .holes = field->holes,
                                         .id = 3};
    set_point(game, field->ground.position, -32, -32, 0);
}

/* Its last triangle is degenerate. */
static void lay_ramp(const struct skirmish *game, struct field_of_battle *field) {
    static const uint32_t indices[] = {0, 1, 3, 0, 3, 2, 1, 1, 2};
    memcpy(field->indices, indices, sizeof indices);
    for (int corner = 0; corner < 4; corner++)
        set_vector(game, field->vertices + 3 * corner, corner % 2 ? 6 : 1, corner / 2 ? -1 : -5,
                   corner % 2 ? 0.5f : 0);
    field->ramp = (jostle_mesh){.vertices = field->vertices,
                                .indices = field->indices,
                                .vertex_count = 4,
                                .triangle_count = 3,
                                .id = 4};
}

void skirmish_lay_out(struct skirmish *game, struct field_of_battle *field) {
    *field = (struct field_of_battle){
        .geometry = {.size = sizeof field->geometry,
                     .obstacle_count = 1,
                     .plane_count = 1,
                     .heightfield_count = 1,
                     .mesh_count = 1,
                     .obstacles = &field->pillar,
                     .planes = &field->wall,
                     .heightfields = &field->ground,
                     .meshes = &field->ramp},
        .pillar = {.rotation = {0.1f, 0.2f, 0.3f, 1}, .id = 1, .shape = JOSTLE_SHAPE_BOX},
        .wall = {.normal = {1, 0, 0}, .id = 2}};
    set_point(game, field->pillar.position, -2, 2, 1);
    set_vector(game, field->pillar.half_extents, 0.5f, 0.5f, 1);
    set_point(game, field->wall.position, -4.2f, 0, 0);
    lay_ground(game, field);
    lay_ramp(game, field);
}

static void place_crowd(struct skirmish *game) {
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
        agent->radius = (0.4f + 0.05f * draw(game)) * metre;
        set_point(game, agent->position, 0.75f * (float)column - 4, 0.75f * (float)row - 4, 0.2f);
    }
    game->agents[game->agent_count - 1].mass = -1;
}

struct skirmish skirmish_open(jostle_options options, uint32_t agent_count, uint64_t seed) {
    struct skirmish game = {
        .agents = calloc(agent_count, sizeof *game.agents), .agent_count = agent_count, .random = seed};
    if (!game.agents) abort();
    options.size = sizeof options;
    options.max_agents = agent_count;
    require_ok(jostle_open(&options, &game.world));
    struct field_of_battle field;
    skirmish_lay_out(&game, &field);
    require_ok(jostle_create_level(game.world, &field.geometry, &game.level));
    place_crowd(&game);
    return game;
}

void skirmish_close(const struct skirmish *game) {
    jostle_close(game->world);
    free(game->agents);
}

static void add_crowd(struct skirmish *game, jostle_frame *frame) {
    const float metre = options_of(game)->units_per_metre;
    frame->agent_count = game->agent_count;
    memcpy(frame->agents, game->agents, game->agent_count * sizeof *game->agents);
    for (uint32_t i = 0; i < game->agent_count; i++) {
        frame->handoffs[i] = (jostle_handoff){.max_acceleration = 10 * metre};
        set_vector(game, frame->handoffs[i].desired_velocity, -2, 2 * draw(game), 0);
    }
    frame->profile_count = 2;
    frame->profiles[0] = frame->profiles[1] = jostle_default_profile(metre);
    frame->profiles[1].flags = JOSTLE_PROFILE_EVENTS;
    frame->profiles[1].friction = 0.3f;
}

static void add_knocks(struct skirmish *game, jostle_frame *frame) {
    const float metre = options_of(game)->units_per_metre;
    jostle_obstacle *cart = &frame->obstacles[frame->obstacle_count++];
    *cart = (jostle_obstacle){.half_extents = {metre, metre, metre},
                              .velocity = {-3 * metre},
                              .angular_velocity = {0.5f, 1, 2},
                              .id = 5,
                              .shape = JOSTLE_SHAPE_CYLINDER};
    scatter(game, cart->position, 1);
    for (int i = 0; i < 5; i++) {
        const jostle_push push = {.id = 1 + random_below(&game->random, game->agent_count),
                                  .impulse = {300 * metre, 90 * metre, 90 * metre}};
        require_ok(jostle_add_push(frame, &push));
    }
    jostle_blast blast = {.radius = 3 * metre, .impulse = 400 * metre, .lift = 100 * metre};
    scatter(game, blast.position, 1);
    require_ok(jostle_add_blast(frame, &blast));
}

/* Kind 0 is a bad one. */
static void add_queries(struct skirmish *game, jostle_frame *frame) {
    for (uint32_t kind = 0; kind <= JOSTLE_QUERY_SWEEP; kind++) {
        jostle_query *query = &frame->queries[frame->query_count++];
        *query = (jostle_query){.kind = kind,
                                .distance = 6 * options_of(game)->units_per_metre,
                                .half_angle = 0.7f,
                                .max_hits = 6};
        scatter(game, query->position, 2);
        set_vector(game, query->direction, 1, draw(game), -1);
    }
}

jostle_frame *skirmish_fill(struct skirmish *game) {
    jostle_frame *frame;
    require_ok(jostle_begin_frame(game->world, &frame));
    frame->level = game->level;
    add_crowd(game, frame);
    add_knocks(game, frame);
    add_queries(game, frame);
    return frame;
}

uint64_t skirmish_submit(struct skirmish *game) {
    uint64_t sequence;
    skirmish_fill(game);
    require_ok(jostle_submit(game->world, &sequence));
    return sequence;
}

const jostle_output *skirmish_finish(struct skirmish *game, uint64_t sequence) {
    const jostle_output *output;
    require_ok(jostle_wait(game->world, sequence, sequence % 2 ? -1 : 60000, &output));
    jostle_apply(game->agents, output->results, output->agent_count);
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
    digest = digest_words(digest, output->events, output->event_count * sizeof *output->events);
    digest = digest_words(digest, output->answers, output->query_count * sizeof *output->answers);
    for (const jostle_answer *answer = output->answers; answer < output->answers + output->query_count;
         answer++)
        digest =
            digest_words(digest, output->hits + answer->first_hit, answer->hit_count * sizeof *output->hits);
    return digest;
}

uint64_t skirmish_play(jostle_options options, uint32_t agent_count, uint32_t frame_count) {
    struct skirmish game = skirmish_open(options, agent_count, 1);
    uint64_t digest = 0;
    for (uint32_t i = 0; i < frame_count; i++)
        digest = digest_output(skirmish_finish(&game, skirmish_submit(&game)));
    skirmish_close(&game);
    return digest;
}
