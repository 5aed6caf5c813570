/* Plays seeded frames, makes a game's mistakes, and prints all that the library answers. Every build of
 * either library must print the same. Usage: transcript FRAMES */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/system/embedded/skirmish.h"

static void print_terms(const struct skirmish *game) {
    const jostle_info *info = jostle_get_info(game->world);
    const jostle_level_info *level = jostle_get_level_info(game->level);
    const jostle_options *in = info->options;
    printf("world %016" PRIx64
           ", version %u, %u slots, %u substeps, %u sweeps, gravity %.9g, room %u %u %u %u %u %u %u\n",
           info->settings_hash, info->simulation_version, info->ring_slots, in->substeps, in->sweeps,
           (double)in->gravity, in->max_agents, in->max_obstacles, in->max_pushes, in->max_blasts,
           in->max_queries, in->max_hits, in->max_events);
    printf("level %016" PRIx64 ", %" PRIu64 " bytes, %u triangles, %u skipped\n", level->hash,
           level->size_bytes, level->triangle_count, level->skipped_count);
}

/* Equal outputs show little unless something happened in them. */
static void print_output(const jostle_output *output) {
    uint32_t hit_count = 0, wall_contact_count = 0, on_level_count = 0;
    for (uint32_t i = 0; i < output->query_count; i++) hit_count += output->answers[i].hit_count;
    for (uint32_t i = 0; i < output->agent_count; i++) {
        wall_contact_count += (output->results[i].flags & JOSTLE_RESULT_TOUCHED_WALL) != 0;
        on_level_count += output->results[i].ground_id != 0;
    }
    printf("frame %" PRIu64 " tick %" PRIu64 " hash %016" PRIx64 " all %016" PRIx64
           " members %u flags %u rejected %u ",
           output->sequence, output->tick, output->hash, digest_output(output), output->member_count,
           output->flags, output->rejected_count);
    printf("%s\n",
           hit_count && wall_contact_count && on_level_count && output->event_count ? "lively" : "dull");
}

static void play(jostle_options options, uint32_t agent_count, uint32_t frame_count) {
    struct skirmish game = skirmish_open(options, agent_count, agent_count);
    print_terms(&game);
    for (uint32_t i = 0; i < frame_count; i++) print_output(skirmish_finish(&game, skirmish_submit(&game)));
    const char *reason;
    require_ok(jostle_explain_rejection(game.world, frame_count, agent_count - 1, &reason));
    printf("rejected: %s\n", reason);

    /* Two in flight, whose level is destroyed under them, and then one with nothing in it. */
    const uint64_t first = skirmish_submit(&game), second = skirmish_submit(&game);
    jostle_destroy_level(game.level);
    print_output(skirmish_finish(&game, second));
    print_output(skirmish_finish(&game, first));
    jostle_frame *frame;
    require_ok(jostle_begin_frame(game.world, &frame));
    require_ok(jostle_submit(game.world, NULL));
    print_output(skirmish_finish(&game, second + 1));
    skirmish_close(&game);
}

static void print_error(jostle_status status) {
    if (status == JOSTLE_OK) exit(1);
    printf("error %d: %s\n", status, jostle_last_error());
}

static void open_wrongly(void) {
    const jostle_options bad[] = {{.substeps = 65},
                                  {.solver = 3},
                                  {.gravity = -1},
                                  {.units_per_metre = NAN},
                                  {.up_axis = 2},
                                  {.flags = 1 << 9},
                                  {.reserved = 1},
                                  {.members = 2},
                                  {.max_obstacles = 65537},
                                  {.max_hits = UINT32_MAX},
                                  {.solver = JOSTLE_SOLVER_AVBD, .avbd_alpha = 1}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        jostle_options options = bad[i];
        options.size = sizeof options;
        jostle_world *world;
        print_error(jostle_open(&options, &world));
    }
    print_error(jostle_set_threads(257));
}

static void build_wrongly(struct skirmish *game) {
    for (int mistake = 0; mistake < 5; mistake++) {
        struct field_of_battle field;
        skirmish_lay_out(game, &field);
        if (mistake == 0) field.indices[4] = 4;
        if (mistake == 1) field.heights[40] = INFINITY;
        if (mistake == 2) field.pillar.velocity[0] = 1.5f;
        if (mistake == 3) field.ramp.vertices = NULL;
        if (mistake == 4) field.geometry.size = 0;
        jostle_level *level;
        print_error(jostle_create_level(game->world, &field.geometry, &level));
    }
}

static void submit_wrongly(struct skirmish *game) {
    print_error(jostle_submit(game->world, NULL));
    for (int mistake = 0; mistake < 4; mistake++) {
        jostle_frame *frame = skirmish_fill(game);
        if (mistake == 0) frame->dt = 1;
        if (mistake == 1) frame->agent_count++;
        if (mistake == 2) frame->profiles[1].friction = -1;
        if (mistake == 3) frame->obstacles[0].shape = 9;
        print_error(jostle_submit(game->world, NULL));
    }
    jostle_frame *frame = skirmish_fill(game);
    print_error(jostle_add_blast(frame, &(jostle_blast){.radius = 1}));
    print_error(jostle_add_push(frame, &(jostle_push){.id = 1, .impulse = {NAN}}));
}

static void wait_wrongly(struct skirmish *game) {
    print_error(jostle_wait(game->world, 1, 0, NULL));
    const uint64_t first = skirmish_submit(game), second = skirmish_submit(game);
    jostle_frame *frame;
    print_error(jostle_begin_frame(game->world, &frame));
    skirmish_finish(game, second);
    skirmish_fill(game);
    print_error(jostle_wait(game->world, first, 0, NULL));
    jostle_destroy_level(game->level);
    print_error(jostle_submit(game->world, NULL));
}

int main(int argc, char **argv) {
    const uint32_t frame_count = argc == 2 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0;
    if (frame_count == 0) return 2;
    for (uint32_t solver = JOSTLE_SOLVER_PBD; solver <= JOSTLE_SOLVER_AVBD; solver++) {
        /* Small, middling and large frames each reach the threads in a way of their own. */
        play((jostle_options){.solver = solver}, 101, 4 * frame_count);
        play(
            (jostle_options){
                .solver = solver, .units_per_metre = 100, .up_axis = JOSTLE_UP_Y, .max_events = 50},
            503, frame_count);
        play((jostle_options){.solver = solver, .substeps = 2}, 4201, frame_count / 4 + 1);
    }
    open_wrongly();
    struct skirmish game = skirmish_open((jostle_options){.max_blasts = 1}, 20, 1);
    build_wrongly(&game);
    submit_wrongly(&game);
    wait_wrongly(&game);
    skirmish_close(&game);
    return 0;
}
