/* jostlectl demo: plays a scene in real time, and draws it in the terminal. Two armies cross a field and each
 * other, through the gates of two walls, and one of the gates closes on the way. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/cli/private_daemon.h"
#include "client/ctl/cli/process.h"
#include "client/ctl/commands.h"
#include "client/ctl/run/loaded_scene.h"
#include "client/ctl/run/obstacles.h"
#include "client/ctl/term/picture.h"

enum { DEFAULT_AGENTS = 1000, PROGRESS_LOG_LINES = 6, FRAMES_PER_PICTURE = 2, MAX_CATCH_UP_MS = 100 };

/* ---- The scene. Its layout is measured in blocks, where a block is the width of one army. */

#define SPEED 5.0f
#define SPACING_M 1.4f
#define MIN_BLOCK_M 12.0f
#define WALK_BLOCKS 12.0f /* the scene lasts at most as long as a lone agent needs to go this far */

/* Each wall runs from south to north. The last one closes a gate. */
static const struct {
    float x, south, north;
    float appears_after; /* the distance that a lone agent has gone by then */
} walls[] = {{-0.6f, -1.3f, -0.8f, 0}, {-0.6f, -0.35f, 0.35f, 0}, {-0.6f, 0.8f, 1.3f, 0},
             {0.6f, -1.3f, -1.15f, 0}, {0.6f, -0.75f, -0.3f, 0},  {0.6f, 0.3f, 0.75f, 0},
             {0.6f, 1.15f, 1.3f, 0},   {0.6f, -0.3f, 0.3f, 2.8f}};

enum { WALL_COUNT = sizeof walls / sizeof *walls };

static float block_width_m(uint32_t agent_count) {
    return fmaxf(SPACING_M * sqrtf((float)agent_count / 2), MIN_BLOCK_M);
}

static uint32_t walk_time_ms(float distance_m) { return (uint32_t)(1000 * distance_m / SPEED); }

/* The army starts on the side of the origin that `side`, 1 or -1, selects along y, and ends on the other. */
static void add_army(struct scene_file *file, uint32_t count, float side, float block_m) {
    file->agent_count += count;
    file->groups[file->group_count] =
        (struct scene_group){.count = count,
                             .team = file->group_count + 1,
                             .position = {2, {-1.6f * block_m, side * 0.6f * block_m}},
                             .facing = {1, {0}},
                             .spacing = SPACING_M,
                             .jitter = 0.15f,
                             .radius = 0.4f,
                             .height = 1.8f,
                             .mass = 80,
                             .speed = SPEED,
                             .acceleration = 20,
                             .goals = {1, {{2, {1.6f * block_m, side * -0.6f * block_m}}}},

                             .pathfinding = true,
                             .avoidance = true,
                             .push_resistance = 1,
                             .step_height = 0.35f,
                             .max_slope = 50};
    file->group_count++;
}

static void add_walls(struct scene_file *file, float block_m) {
    for (size_t i = 0; i < WALL_COUNT; i++)
        file->obstacles[file->obstacle_count++] = (struct scene_obstacle){
            .shape = JOSTLE_SHAPE_BOX,
            .position = {2, {walls[i].x * block_m, (walls[i].south + walls[i].north) / 2 * block_m}},
            .size = {3, {0.03f * block_m, (walls[i].north - walls[i].south) * block_m, 3}},
            .stop_ms = SCENE_NEVER,
            .reverse_every_ms = SCENE_NEVER,
            .appear_ms = walk_time_ms(walls[i].appears_after * block_m),
            .disappear_ms = SCENE_NEVER};
}

/* Returns NULL if memory runs out. */
static struct scene_file *create_scene(uint32_t agent_count) {
    struct scene_file *file = calloc(1, sizeof *file);
    if (!file) return NULL;
    const float block_m = block_width_m(agent_count);
    file->path = "demo";
    file->frame_rate = SCENE_FRAMES_PER_S;
    file->duration_ms = walk_time_ms(WALK_BLOCKS * block_m);
    file->physics.gravity = -1;
    add_army(file, agent_count - agent_count / 2, -1, block_m);
    if (agent_count > 1) add_army(file, agent_count / 2, 1, block_m);
    add_walls(file, block_m);
    return file;
}

/* ---- Playing it */

struct demo {
    struct run_spec spec;
    struct loaded_scene scene;
    bool ends_on_arrival; /* false if --frames was given */
};

static uint32_t count_arrived(const struct scene_runner *runner) {
    const struct loaded_scene *scene = runner->context;
    return runner->output
               ? agents_count_arrivals(scene->file, &scene->agents, runner->output->results).arrived_count
               : 0;
}

static bool is_over(const struct demo *demo, const struct scene_runner *runner) {
    return runner->frames_done == demo->spec.frame_count ||
           (demo->ends_on_arrival && count_arrived(runner) == demo->spec.agent_count);
}

static bool draw(const struct screen *screen, const struct scene_runner *runner, struct error *error) {
    const struct loaded_scene *scene = runner->context;
    char title[128], status[128];
    (void)snprintf(title, sizeof title, " jostle: %s in two armies find their goals%s",
                   format_count(runner->spec.agent_count, "agent").text,
                   screen->style.colours == COLOURS_NONE ? ", as x and o" : "");
    (void)snprintf(status, sizeof status, " %.1f s  %s arrived  %.2f ms per frame  %s stops",
                   (double)runner->frames_done / SCENE_FRAMES_PER_S,

                   format_number(count_arrived(runner)).text,
                   duration_window_percentile_ms(&runner->frames, 50), screen->has_keyboard ? "q" : "Ctrl-C");
    jostle_obstacle obstacles[WALL_COUNT];
    uint32_t obstacle_count = 0;
    for (uint32_t i = 0; i < WALL_COUNT; i++)
        if (obstacle_is_present(scene->file, i, runner->frames_done - 1))
            obstacles[obstacle_count++] = obstacle_record(scene->file, i, 0, 0);
    const double block_m = block_width_m(runner->spec.agent_count);
    const struct picture_content content = {.title = title,
                                            .status = status,
                                            .view.extent = {4.4 * block_m, 2.4 * block_m},
                                            .agents = runner->agents,
                                            .results = runner->output->results,
                                            .count = runner->spec.agent_count,
                                            .obstacles = obstacles,
                                            .obstacle_count = obstacle_count,
                                            .goals = scene->agents.goals,
                                            .goal_count = scene->agents.goal_count};
    return picture_show(screen, &content) || error_set(error, "cannot draw on the terminal");
}

/* The demo catches up after a short delay. After a long one, such as Ctrl-Z, it resumes at normal speed. */
static void wait_for_next_frame(uint64_t *deadline_ns) {
    *deadline_ns += NS_PER_S / SCENE_FRAMES_PER_S;
    const uint64_t now_ns = monotonic_ns();
    if (now_ns > *deadline_ns + MAX_CATCH_UP_MS * NS_PER_MS) *deadline_ns = now_ns;
    sleep_until(*deadline_ns);
}

static bool run_on_screen(const struct demo *demo, struct scene_runner *runner, struct error *error) {
    struct screen screen = {0};
    screen_open(&screen);
    bool ok = true;
    for (uint64_t deadline_ns = monotonic_ns(); !is_over(demo, runner);) {
        const bool should_draw = runner->frames_done % FRAMES_PER_PICTURE == 0;
        ok = runner_step(runner, error) && (!should_draw || draw(&screen, runner, error));
        if (!ok) break;
        const char key = screen_poll(&screen);
        if (key == 'q' || key == 'Q') break;
        wait_for_next_frame(&deadline_ns);
    }
    screen_close(&screen);
    return ok;
}

static bool run_without_screen(const struct demo *demo, struct scene_runner *runner, struct error *error) {
    struct progress progress =
        progress_begin(stdout, run_label(&runner->spec).text, runner->spec.frame_count, PROGRESS_LOG_LINES);
    bool ok = true;
    while (ok && !is_over(demo, runner)) {
        ok = runner_step(runner, error);
        progress_show(&progress, runner->frames_done);
    }
    progress_end(&progress);
    return ok;
}

static bool run_and_report(const struct command_daemon *server, void *context, struct error *error) {
    struct demo *demo = context;
    struct scene_runner runner;
    if (!scene_open_runner(&demo->scene, server->socket.text, &demo->spec, &runner, error)) return false;

    struct run_result result;
    const bool ok =
        (screen_available(STDOUT_FILENO) ? run_on_screen : run_without_screen)(demo, &runner, error) &&
        runner_measure(&runner, &result, error);
    if (ok) {
        putchar('\n');
        report_summary(&demo->spec, &result);
        agents_report_arrivals(demo->scene.file, &demo->scene.agents, runner.output->results);
    }
    jostle_close(runner.world);
    return ok;
}

static bool load_and_run(const struct arguments *arguments, struct demo *demo, struct error *error) {
    struct scene_file *file = create_scene(demo->spec.agent_count);
    if (!file) return error_set(error, "out of memory");
    if (!scene_load(file, demo->spec.frame_count, &demo->scene, error)) return false;
    demo->ends_on_arrival = demo->spec.frame_count == 0;
    demo->spec.frame_count = demo->scene.frame_count;
    interrupt_catch();
    return with_daemon(arguments_text(arguments, "--socket"), arguments_text(arguments, "--private") != NULL,
                       run_and_report, demo, error);
}

static enum exit_code run_demo(const struct arguments *arguments, struct error *error) {
    struct demo demo = {.spec = {.name = "demo", .agent_count = DEFAULT_AGENTS}};
    if (!read_run_flags(arguments, &demo.spec, error)) return CODE_USAGE;
    const bool ok = load_and_run(arguments, &demo, error);
    scene_unload(&demo.scene);
    return ok ? CODE_DONE : CODE_FAILED;
}

const struct command demo_command = {
    .name = "demo",
    .summary = "Send two armies to their goals, live in the terminal",
    .details = "If no daemon is running, a private one is started. Counts may be written as 100k.\n",
    .flags = {{"--agents", "N", "agents in both armies together (default: 1000)", true},
              {"--frames", "N", "frames of 1/60 s (default: until all have arrived)", false},
              {"--substeps", "N", "substeps per frame, or auto (default: the daemon's setting)", false},
              PRIVATE_FLAG,
              SOCKET_FLAG},
    .run = run_demo,
};
