/* Plays the sample game, makes invalid calls, and prints every output and error. Every build of either
 * library must print the same text. With WORKERS, it lends the library a job system with that many threads.
 * Usage: transcript FRAMES [WORKERS] */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/system/embedded/job_queue.h"
#include "tests/system/embedded/sample_game.h"

static void print_settings(const struct sample_game *game) {
    const jostle_info *info = jostle_get_info(game->world);
    const jostle_level_info *level = jostle_get_level_info(game->level);
    const jostle_options *options = info->options;
    printf("world %016" PRIx64
           ", version %u, %u slots, %u substeps, %u sweeps, gravity %.9g, capacity %u %u %u %u %u %u %u\n",
           info->settings_hash, info->simulation_version, info->ring_slots, options->substeps,
           options->sweeps, (double)options->gravity, options->max_agents, options->max_obstacles,
           options->max_pushes, options->max_blasts, options->max_queries, options->max_hits,
           options->max_events);
    printf("%u goals, %u areas, %u MiB of routes\n", options->max_goals, options->max_areas,
           options->route_cache_mib);
    printf("level %016" PRIx64 ", %" PRIu64 " bytes, %u triangles, %u skipped\n", level->hash,
           level->size_bytes, level->triangle_count, level->skipped_count);
}

/* Equal outputs prove little if nothing happened, so a frame is marked "lively" if it has hits, contacts and
 * events. */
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

/* The path query is the last one. */
static void print_path(const jostle_output *output) {
    const jostle_answer *answer = &output->answers[output->query_count - 1];
    const jostle_hit *corners = output->hits + answer->first_hit;
    printf("%s of length %.9g\n", answer->hit_count > 1 ? "detour" : "path",
           answer->hit_count ? (double)corners[answer->hit_count - 1].distance : 0.0);
}

static void play(jostle_options options, uint32_t agent_count, uint32_t frame_count) {
    struct sample_game game = sample_game_open(options, agent_count, agent_count);
    print_settings(&game);
    for (uint32_t i = 0; i < frame_count; i++) {
        const jostle_output *output = sample_game_finish(&game, sample_game_submit(&game));
        print_output(output);
        if (options.max_goals > 0) print_path(output);
    }
    const char *reason;
    require_ok(jostle_explain_rejection(game.world, frame_count, agent_count - 1, &reason));
    printf("rejected: %s\n", reason);

    jostle_frame *frame;
    require_ok(jostle_continue_frame(game.world, &frame));
    require_ok(jostle_submit(game.world, NULL));
    const jostle_output *continued = sample_game_finish(&game, frame_count + 1);
    print_output(continued);
    printf("first moved: %u\n", jostle_next_moved(continued, 0));

    /* Destroy the level while two frames that use it are in flight, and then play an empty frame. */
    const uint64_t first = sample_game_submit(&game), second = sample_game_submit(&game);
    jostle_destroy_level(game.level);
    print_output(sample_game_finish(&game, second));
    print_output(sample_game_finish(&game, first));
    require_ok(jostle_begin_frame(game.world, &frame));
    require_ok(jostle_submit(game.world, NULL));
    print_output(sample_game_finish(&game, second + 1));
    sample_game_close(&game);
}

static void add_combat(jostle_frame *frame) {
    frame->flags = JOSTLE_FRAME_HASH_INPUTS;
    frame->hostilities[frame->hostility_count++] =
        (jostle_hostility){frame->agents[0].team, frame->agents[1].team, 0};
    frame->obstacles[frame->obstacle_count++] =
        (jostle_obstacle){.half_extents = {3, 3, 9},
                          .velocity = {20, 0, 0},
                          .id = 90,
                          .shape = JOSTLE_SHAPE_CYLINDER,
                          .flags = JOSTLE_OBSTACLE_SENSOR | JOSTLE_OBSTACLE_STARTS_EMPTY};
    require_ok(jostle_add_blast(
        frame,
        &(jostle_blast){{1, 1, 1.5}, 9, 60, 20, JOSTLE_BLAST_SHIELDED | JOSTLE_BLAST_REPORTS, .id = 91}));
    const uint32_t kinds[] = {JOSTLE_QUERY_NEAREST, JOSTLE_QUERY_SPHERE, JOSTLE_QUERY_BOX,
                              JOSTLE_QUERY_GROUND};
    for (uint32_t i = 0; i < 64; i++) {
        const uint32_t looks = kinds[i % 4] == JOSTLE_QUERY_GROUND ? 0 : i / 4 % 4 * JOSTLE_QUERY_IN_SIGHT;
        const jostle_query query = {
            .direction = {2, 1, 0},
            .distance = 6,
            .radius = 1,
            .filter = {frame->agents[i].id, .team = frame->agents[i].team, .team_rule = JOSTLE_TEAM_HOSTILE},
            .kind = kinds[i % 4],
            .flags = JOSTLE_QUERY_FROM_AGENT | looks,
            .max_hits = i % 4 ? 8 : 1};
        require_ok(jostle_add_query(frame, &query, NULL));
    }
}

/* Each frame has a new crater, and a second level. A recorded run also saves its flight recorder. */
static void play_combat(uint32_t frame_count) {
    struct sample_game game = sample_game_open((jostle_options){.flight_seconds = 60}, 301, 3);
    const jostle_obstacle keep = {
        .position = {4, -3, 1}, .half_extents = {1, 2, 3}, .id = 80, .shape = JOSTLE_SHAPE_BOX};
    jostle_level *second;
    require_ok(jostle_start_level(
        game.world, &(jostle_geometry){sizeof(jostle_geometry), .obstacle_count = 1, .obstacles = &keep},
        &second));
    require_ok(jostle_wait_level(second, -1));
    for (uint32_t i = 1; i <= frame_count; i++) {
        jostle_level *earlier = game.level;
        require_ok(jostle_patch_level(earlier,
                                      &(jostle_patch){(const float[]){-0.4f, -0.5f}, .column = 12 + i % 8,
                                                      .row = 16, .columns = 2, .rows = 1},
                                      1, &game.level));
        jostle_destroy_level(earlier);
        jostle_frame *frame = sample_game_fill(&game);
        frame->levels[frame->level_count++] = second;
        frame->game_tick = i;
        add_combat(frame);
        require_ok(jostle_submit(game.world, NULL));
        const jostle_output *output = sample_game_finish(&game, i);
        print_output(output);
        printf("level %016" PRIx64 ", inputs %016" PRIx64 ", first event of kind %u\n",
               jostle_get_level_info(game.level)->hash, output->input_hash, output->events[0].other_kind);
    }
    char path[1024];
    const char *recording = getenv("JOSTLE_RECORD");
    if (recording && snprintf(path, sizeof path, "%s-flight.jrec", recording) < (int)sizeof path)
        require_ok(jostle_save_flight_recording(game.world, path, NULL));
    sample_game_close(&game);
}

static void print_error(jostle_status status) {
    if (status == JOSTLE_OK) exit(1);
    printf("error %d: %s\n", status, jostle_last_error());
}

static void print_open_errors(void) {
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
                                  {.max_goals = UINT32_MAX},
                                  {.max_goals = 1, .route_cache_mib = 1},
                                  {.max_hostilities = UINT32_MAX},
                                  {.flight_seconds = UINT32_MAX},
                                  {.solver = JOSTLE_SOLVER_AVBD, .avbd_alpha = 1}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        jostle_options options = bad[i];
        options.size = sizeof options;
        jostle_world *world;
        print_error(jostle_open(&options, &world));
    }
    print_error(jostle_set_threads(257));
    print_error(jostle_set_job_system(&(jostle_job_system){.size = sizeof(jostle_job_system)}));
}

static void print_level_errors(struct sample_game *game) {
    for (int mistake = 0; mistake < 5; mistake++) {
        struct sample_geometry sample;
        sample_game_make_geometry(game, &sample);
        if (mistake == 0) sample.indices[4] = 4;
        if (mistake == 1) sample.heights[40] = INFINITY;
        if (mistake == 2) sample.pillar.velocity[0] = 1.5f;
        if (mistake == 3) sample.ramp.vertices = NULL;
        if (mistake == 4) sample.geometry.size = 0;
        jostle_level *level;
        print_error(jostle_create_level(game->world, &sample.geometry, &level));
    }
}

static void print_submit_errors(struct sample_game *game) {
    print_error(jostle_submit(game->world, NULL));
    for (int mistake = 0; mistake < 7; mistake++) {
        jostle_frame *frame = sample_game_fill(game);
        if (mistake == 0) frame->dt = 1;
        if (mistake == 1) frame->agent_count++;
        if (mistake == 2) frame->profiles[1].friction = -1;
        if (mistake == 3) frame->obstacles[0].shape = 9;
        if (mistake == 4) frame->goal_count++;
        if (mistake == 5) frame->goals[1].radius = -1;
        if (mistake == 6) frame->areas[0].cost = 0;
        print_error(jostle_submit(game->world, NULL));
    }
    jostle_frame *frame = sample_game_fill(game);
    print_error(jostle_add_blast(frame, &(jostle_blast){.radius = 1}));
    print_error(jostle_add_push(frame, &(jostle_push){.id = 1, .impulse = {NAN}}));
}

static void print_wait_errors(struct sample_game *game) {
    print_error(jostle_wait(game->world, 1, 0, NULL));
    const uint64_t first = sample_game_submit(game), second = sample_game_submit(game);
    jostle_frame *frame;
    print_error(jostle_begin_frame(game->world, &frame));
    sample_game_finish(game, second);
    sample_game_fill(game);
    print_error(jostle_wait(game->world, first, 0, NULL));
    jostle_destroy_level(game->level);
    print_error(jostle_submit(game->world, NULL));
}

int main(int argc, char **argv) {
    const uint32_t frame_count = argc >= 2 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0;
    if (frame_count == 0) return 2;
    static struct job_queue queue = {.capacity = JOB_QUEUE_SLOTS};
    if (argc > 2) {
        job_queue_start(&queue, (uint32_t)strtoul(argv[2], NULL, 10));
        job_queue_lend(&queue, queue.thread_count + 1);
    }
    for (uint32_t solver = JOSTLE_SOLVER_PBD; solver <= JOSTLE_SOLVER_AVBD; solver++) {
        /* The frame runner schedules these three sizes differently: see TINY_FRAME_AGENTS and
         * SMALL_FRAME_AGENTS. */
        play((jostle_options){.solver = solver}, 101, 4 * frame_count);
        play(
            (jostle_options){
                .solver = solver, .units_per_metre = 100, .up_axis = JOSTLE_UP_Y, .max_events = 50},
            503, frame_count);
        play((jostle_options){.solver = solver, .substeps = 2}, 4201, frame_count / 4 + 1);
        play((jostle_options){.solver = solver, .max_goals = 2}, 101, 2 * frame_count);
    }
    play((jostle_options){.units_per_metre = 100, .up_axis = JOSTLE_UP_Y, .max_goals = 2}, 1503, frame_count);
    play_combat(2 * frame_count);
    print_open_errors();
    struct sample_game game = sample_game_open((jostle_options){.max_blasts = 1, .max_goals = 2}, 20, 1);
    print_level_errors(&game);
    print_submit_errors(&game);
    print_wait_errors(&game);
    sample_game_close(&game);
    if (argc > 2) job_queue_stop(&queue);
    if (queue.fault) printf("%s\n", queue.fault);
    return 0;
}
