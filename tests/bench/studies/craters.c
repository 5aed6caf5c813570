/* Plays the same second of a march again and again from one snapshot, in turns after a new crater and after
 * none. The difference is all that the crater costs the solver: joining the level, and finding the routes
 * again. */
#include "tests/bench/studies/craters.h"

#include <math.h>

#include "client/ctl/cli/format.h"
#include "tests/bench/samples.h"
#include "tests/support/random.h"

enum { PATCH_SIDE = 16, SOLDIERS = 100, FRAMES = 30, CRATERS_PER_ROUND = 7 };

#define MARCH_M 160.0
#define WALKABLE_DEPTH_M 1.0
#define STEEP_DEPTH_M 6.0

struct battlefield {
    uint32_t side;
    float *heights;
    jostle_world *world;
    jostle_level *base, *level;
    uint64_t random;
};

static double ms_since(uint64_t start_ns) { return (double)(monotonic_ns() - start_ns) / NS_PER_MS; }

/* The origin is the terrain's centre. */
static double hill_height(double x, double y) {
    return 12 * cos(x / 40) * cos(y / 55) + 1.5 * cos(x / 9 + y / 13);
}

static bool create_terrain(struct battlefield *field, struct crater_cost *cost, struct error *error) {
    const size_t side = field->side;
    const double corner = -0.5 * (double)(side - 1);
    field->heights = malloc(side * side * sizeof *field->heights);
    if (!field->heights) return error_set(error, "out of memory");
    for (size_t row = 0; row < side; row++)
        for (size_t column = 0; column < side; column++)
            field->heights[row * side + column] =
                (float)hill_height(corner + (double)column, corner + (double)row);
    const jostle_heightfield terrain = {{corner, corner, 0}, {1, 1},         field->side,
                                        field->side,         field->heights, .id = 1};
    const jostle_geometry geometry = {sizeof geometry, .heightfield_count = 1, .heightfields = &terrain};
    const uint64_t start_ns = monotonic_ns();
    if (jostle_create_level(field->world, &geometry, &field->base) != JOSTLE_OK)
        return error_from_library(error);
    cost->create_ms = ms_since(start_ns);
    return true;
}

static bool begin_march(const struct battlefield *field, struct error *error) {
    jostle_frame *frame;
    if (jostle_begin_frame(field->world, &frame) != JOSTLE_OK) return error_from_library(error);
    frame->dt = 1.0f / FRAMES;
    frame->level = field->level;
    frame->goals[frame->goal_count++] =
        (jostle_goal){.position = {MARCH_M / 2, 0, hill_height(MARCH_M / 2, 0)}, .id = 1};
    for (uint32_t i = 0; i < SOLDIERS; i++) {
        const uint32_t file = i % 10, rank = i / 10;
        const double x = -MARCH_M / 2 - 2.0 * rank, y = 2.0 * file - 9;
        frame->agents[i] =
            (jostle_agent){i + 1, {x, y, hill_height(x, y)}, .radius = 0.4f, .height = 1.8f, .mass = 80};
        frame->handoffs[i] = (jostle_handoff){.max_acceleration = 10};
        frame->orders[i] = (jostle_order){.goal = 1, .speed = 3};
    }
    frame->agent_count = SOLDIERS;
    return true;
}

static bool play_second(const struct battlefield *field, double *solve_ms, struct error *error) {
    const jostle_output *output = NULL;
    *solve_ms = 0;
    if (!begin_march(field, error)) return false;
    for (uint32_t i = 0; i < FRAMES; i++) {
        jostle_frame *frame;
        if (i > 0 && jostle_continue_frame(field->world, &frame) != JOSTLE_OK)
            return error_from_library(error);
        if (!submit_and_wait(field->world, &output, error)) return false;
        *solve_ms += (double)output->solve_ns / NS_PER_MS;
    }
    return (output->results[0].velocity[0] > 0 && !(output->results[0].flags & JOSTLE_RESULT_NO_ROUTE)) ||
           error_set(error, "the army is not marching");
}

static void replace_level(struct battlefield *field, jostle_level *level) {
    if (field->level != field->base) jostle_destroy_level(field->level);
    field->level = level;
}

/* A round's craters are bowls in a row along the army's way, and do not overlap. */
static bool dig_crater(struct battlefield *field, uint32_t number, double depth_m, double *patch_ms,
                       struct error *error) {
    const uint32_t middle = (field->side - PATCH_SIDE) / 2;
    float heights[PATCH_SIDE][PATCH_SIDE];
    const jostle_patch patch = {heights[0], .column = middle - 57 + 19 * number,
                                .row = middle - 12 + random_below(&field->random, 24), .columns = PATCH_SIDE,
                                .rows = PATCH_SIDE};
    for (uint32_t row = 0; row < PATCH_SIDE; row++)
        for (uint32_t column = 0; column < PATCH_SIDE; column++) {
            const double from_centre = hypot(row - 7.5, column - 7.5) / 7.5;
            heights[row][column] =
                field->heights[(size_t)(patch.row + row) * field->side + patch.column + column] -
                (float)(depth_m * fmax(1 - from_centre * from_centre, 0));
        }
    jostle_level *patched;
    const uint64_t start_ns = monotonic_ns();
    if (jostle_patch_level(field->level, &patch, 1, &patched) != JOSTLE_OK) return error_from_library(error);
    *patch_ms = ms_since(start_ns);
    replace_level(field, patched);
    return true;
}

static bool time_craters(struct battlefield *field, uint32_t count, struct crater_cost *cost,
                         struct error *error) {
    struct samples patches = {0}, frames = {0}, totals = {0}, sizes = {0};
    double patch_ms = 0, first_ms = 0, again_ms = 0;
    const double depth_m = cost->is_steep ? STEEP_DEPTH_M : WALKABLE_DEPTH_M;
    bool is_played = true;
    for (uint32_t i = 0; i < count && is_played; i++) {
        const uint32_t number = i % CRATERS_PER_ROUND;
        if (number == 0) replace_level(field, field->base);
        is_played = (number > 0 || play_second(field, &first_ms, error)) &&
                    dig_crater(field, number, depth_m, &patch_ms, error) &&
                    play_second(field, &first_ms, error) && play_second(field, &again_ms, error);
        samples_add(&patches, patch_ms);
        samples_add(&frames, first_ms - again_ms);
        samples_add(&totals, patch_ms + first_ms - again_ms);
        samples_add(&sizes, (double)jostle_get_level_info(field->level)->size_bytes);
    }
    cost->patch_ms = samples_summarise(&patches).median;
    cost->frames_ms = samples_summarise(&frames).median;
    cost->total_ms = samples_summarise(&totals).median;
    cost->version_bytes = samples_summarise(&sizes).median;
    return is_played;
}

static bool measure(const struct plan *plan, struct crater_cost *cost, struct error *error) {
    struct private_daemon daemon = {0};
    if (!start_built_daemon(&daemon, error)) return false;
    const jostle_options options = {
        .size = sizeof options, .socket = daemon.socket.text, .max_agents = SOLDIERS, .max_goals = 1};
    struct battlefield field = {.side = cost->side, .random = 1};
    const bool is_measured =
        (jostle_open(&options, &field.world) == JOSTLE_OK || error_from_library(error)) &&
        create_terrain(&field, cost, error) &&
        time_craters(&field, plan->round_count * CRATERS_PER_ROUND, cost, error);
    jostle_close(field.world);
    free(field.heights);
    return private_daemon_stop(&daemon, error) && is_measured;
}

bool craters_study_run(const struct plan *plan, struct craters_study *study, struct error *error) {
    static const uint32_t full_sides[] = {257, 2049, 8193}, small_sides[] = {257, 321, 385};
    *study = (struct craters_study){.ran = true, .is_standard = plan_largest_size(plan) >= LARGE_CROWD};
    for (uint32_t i = 0; i < CRATER_CASES; i++) {
        study->costs[i].side = (study->is_standard ? full_sides : small_sides)[i / 2];
        study->costs[i].is_steep = i % 2;
        if (!measure(plan, &study->costs[i], error)) return false;
    }
    printf("\nCraters of 16 by 16 heights, on the route of %d agents\n", SOLDIERS);
    printf("  %-16s%-10s%12s%12s%12s%12s%16s%12s\n", "heights a side", "crater", "create ms", "patch ms",
           "frames ms", "total ms", "create / total", "a version");
    for (const struct crater_cost *cost = study->costs; cost < study->costs + CRATER_CASES; cost++)
        printf("  %-16s%-10s%12.1f%12.3f%12.3f%12.3f%16.0f%12s\n", format_number(cost->side).text,
               cost->is_steep ? "steep" : "walkable", cost->create_ms, cost->patch_ms, cost->frames_ms,
               cost->total_ms, cost->create_ms / cost->total_ms,
               format_bytes((uint64_t)cost->version_bytes).text);
    (void)fflush(stdout);
    return true;
}

const char craters_target_description[] =
    "a patch of 16 by 16 heights, with its routes: under 1 ms on a terrain of any size";

struct judgement craters_target_judge(const struct craters_study *study) {
    if (!study->ran) return not_judged_without_study("craters");
    if (!study->is_standard) return make_judgement(VERDICT_NOT_JUDGED, "it ran with smaller terrains");
    const struct crater_cost *worst = study->costs;
    for (const struct crater_cost *cost = study->costs; cost < study->costs + CRATER_CASES; cost++)
        if (cost->total_ms > worst->total_ms) worst = cost;
    return make_judgement(verdict_of(worst->total_ms < 1), "at worst %.2f ms, at %s squared", worst->total_ms,
                          format_number(worst->side).text);
}
