/* Generates four large levels, and measures the time and memory that a daemon needs to build each. */
#include "tests/bench/studies/levels.h"

#include <math.h>
#include <string.h>

#include "client/ctl/cli/format.h"
#include "tests/bench/generated_level.h"
#include "tests/bench/samples.h"
#include "tests/support/random.h"

enum { FULL_HEIGHTFIELD_CELLS = 4096, FIXED_BYTES = 4 << 20 };

/* A level's geometry, in metres with y up, and the arrays that it owns. */
struct source {
    jostle_geometry geometry;
    jostle_mesh mesh;
    jostle_heightfield heightfield;
    float *floats;
    uint32_t *indices;
    double feet[3]; /* a point on the level's ground */
};

static bool use_model(struct source *source, const struct model *model, struct level_cost *cost,
                      struct error *error) {
    source->floats = model->corners;
    source->indices = mesh_from_model(model, &source->mesh);
    source->geometry =
        (jostle_geometry){.size = sizeof source->geometry, .mesh_count = 1, .meshes = &source->mesh};
    for (int i = 0; i < 9; i++) source->feet[i % 3] += model->corners[i] / 3.0;
    cost->geometry_bytes = model->triangle_count * (sizeof(float[9]) + sizeof(uint32_t[3]));
    return source->indices || error_set(error, "out of memory");
}

static bool make_generated_mesh(struct source *source, uint32_t triangle_count, struct level_cost *cost,
                                struct error *error) {
    struct model model;
    if (!generate_level(triangle_count, &model, error)) return false;
    (void)snprintf(cost->name, sizeof cost->name, "%s triangles", format_number(model.triangle_count).text);
    return use_model(source, &model, cost, error);
}

static bool make_wide_plane(struct source *source, struct level_cost *cost, struct error *error) {
    static const float corners[] = {-5e4f, 0, -5e4f, -5e4f, 0, 5e4f, 5e4f, 0, 5e4f,
                                    -5e4f, 0, -5e4f, 5e4f,  0, 5e4f, 5e4f, 0, -5e4f};
    const struct model model = {.triangle_count = 2, .corners = malloc(sizeof corners)};
    if (!model.corners) return error_set(error, "out of memory");
    memcpy(model.corners, corners, sizeof corners);
    (void)snprintf(cost->name, sizeof cost->name, "a plane of 100 km");
    return use_model(source, &model, cost, error);
}

/* Rough hills on a 1 m grid. Some slopes are too steep to walk on. */
static bool make_heightfield(struct source *source, uint32_t side, struct level_cost *cost,
                             struct error *error) {
    cost->geometry_bytes = (uint64_t)side * side * sizeof(float);
    float *heights = source->floats = malloc(cost->geometry_bytes);
    if (!heights) return error_set(error, "out of memory");
    uint64_t random = 1;
    for (size_t row = 0; row < side; row++)
        for (size_t column = 0; column < side; column++) {
            const double x = (double)column, z = (double)row;
            heights[row * side + column] = (float)(60 * cos(x / 70) * cos(z / 90) + 4 * cos(x / 9 + z / 13) +
                                                   random_uniform(&random, 0, 0.1));
        }
    source->heightfield =
        (jostle_heightfield){.spacing = {1, 1}, .columns = side, .rows = side, .heights = heights, .id = 1};
    source->geometry = (jostle_geometry){
        .size = sizeof source->geometry, .heightfield_count = 1, .heightfields = &source->heightfield};
    source->feet[0] = source->feet[2] = 1;
    source->feet[1] = heights[side + 1];
    (void)snprintf(cost->name, sizeof cost->name, "a heightfield of %s squared", format_number(side).text);
    return true;
}

/* `size` is the triangle count of the smaller mesh. The heightfield's area is proportional to it. */
static bool make_sources(uint32_t size, struct source *sources, struct level_cost *costs,
                         struct error *error) {
    const uint32_t side = 1 + (uint32_t)ceil(FULL_HEIGHTFIELD_CELLS * sqrt((double)size / LARGE_CROWD));
    return make_generated_mesh(&sources[LEVEL_SMALL_MESH], size, &costs[LEVEL_SMALL_MESH], error) &&
           make_generated_mesh(&sources[LEVEL_LARGE_MESH],
                               PLAN_SIZE_STEP * sources[LEVEL_SMALL_MESH].mesh.triangle_count,
                               &costs[LEVEL_LARGE_MESH], error) &&
           make_heightfield(&sources[LEVEL_HEIGHTFIELD], side, &costs[LEVEL_HEIGHTFIELD], error) &&
           make_wide_plane(&sources[LEVEL_WIDE_PLANE], &costs[LEVEL_WIDE_PLANE], error);
}

/* Plays one frame in which an agent falls 5 cm, and checks that it lands. */
static bool drop_walker(jostle_world *world, const jostle_level *level, const double feet[3],
                        struct error *error) {
    jostle_frame *frame;
    if (jostle_begin_frame(world, &frame) != JOSTLE_OK) return error_from_library(error);
    frame->level = level;
    frame->agent_count = 1;
    frame->agents[0] = (jostle_agent){.id = 1,
                                      .position = {feet[0], feet[1] + 0.05, feet[2]},
                                      .velocity = {0, -6, 0},
                                      .radius = 0.4f,
                                      .height = 1.8f,
                                      .mass = 80};
    frame->handoffs[0] = (jostle_handoff){0};
    const jostle_output *output;
    if (!submit_and_wait(world, &output, error)) return false;
    return (output->results[0].flags & JOSTLE_RESULT_GROUNDED) ||
           error_set(error, "a walker found no ground in a level that was just built");
}

/* The time includes the level's first frame, so that any work deferred until then is counted. */
static bool build_in_world(const struct private_daemon *daemon, jostle_world *world,
                           const struct source *source, struct level_cost *cost, struct samples *seconds,
                           struct error *error) {
    if (!drop_walker(world, NULL, (const double[3]){0}, error)) return false;
    const uint64_t before_bytes = private_daemon_resident_bytes(daemon), start_ns = monotonic_ns();
    jostle_level *level;
    if (jostle_create_level(world, &source->geometry, &level) != JOSTLE_OK) return error_from_library(error);
    if (!drop_walker(world, level, source->feet, error)) return false;
    samples_add(seconds, (double)(monotonic_ns() - start_ns) / NS_PER_S);

    const uint64_t after_bytes = private_daemon_resident_bytes(daemon);
    if (after_bytes > before_bytes + cost->resident_bytes) cost->resident_bytes = after_bytes - before_bytes;
    cost->size_bytes = jostle_get_level_info(level)->size_bytes;
    return true;
}

/* Each build uses a new daemon, which has neither a cached copy of the level nor freed memory to reuse. */
static bool build(const struct source *source, struct level_cost *cost, struct samples *seconds,
                  struct error *error) {
    struct private_daemon daemon = {0};
    if (!start_built_daemon(&daemon, error)) return false;
    const jostle_options options = {
        .size = sizeof options, .socket = daemon.socket.text, .max_agents = 1, .up_axis = JOSTLE_UP_Y};
    jostle_world *world = NULL;
    const bool built = (jostle_open(&options, &world) == JOSTLE_OK || error_from_library(error)) &&
                       build_in_world(&daemon, world, source, cost, seconds, error);
    jostle_close(world);
    return private_daemon_stop(&daemon, error) && built;
}

static void print_costs(const struct level_cost *costs) {
    printf("\nLevels, from jostle_create_level to the first frame's results\n");
    printf("  %-34s%10s%12s%12s%18s\n", "", "median s", "geometry", "size_bytes", "resident growth");
    for (const struct level_cost *cost = costs; cost < costs + LEVEL_KIND_COUNT; cost++)
        printf("  %-34s%10.4f%12s%12s%18s\n", cost->name, cost->seconds,
               format_bytes(cost->geometry_bytes).text, format_bytes(cost->size_bytes).text,
               format_bytes(cost->resident_bytes).text);
    (void)fflush(stdout);
}

bool levels_study_run(const struct plan *plan, struct levels_study *study, struct error *error) {
    const uint32_t size = plan_largest_size(plan) < LARGE_CROWD ? plan_largest_size(plan) : LARGE_CROWD;
    *study = (struct levels_study){.ran = true, .is_standard = size == LARGE_CROWD};
    struct source sources[LEVEL_KIND_COUNT] = {0};
    struct samples seconds[LEVEL_KIND_COUNT] = {0};
    bool built = make_sources(size, sources, study->costs, error);
    for (uint32_t round = 0; round < plan->round_count; round++)
        for (int kind = 0; built && kind < LEVEL_KIND_COUNT; kind++)
            built = build(&sources[kind], &study->costs[kind], &seconds[kind], error);
    for (int kind = 0; kind < LEVEL_KIND_COUNT; kind++) {
        study->costs[kind].seconds = samples_summarise(&seconds[kind]).median;
        free(sources[kind].floats);
        free(sources[kind].indices);
    }
    if (built) print_costs(study->costs);
    return built;
}

const char *const levels_target_descriptions[LEVELS_TARGET_COUNT] = {
    [TARGET_BUILD_TIME] =
        "a million triangles, a heightfield of 4,097 squared, a plane of 100 km: each built in under 5 s",
    [TARGET_BUILD_GROWTH] = "a million triangles: at most 12 times the time and the size of 100,000",
    [TARGET_BUILD_MEMORY] = "each of those levels: at most 4 MiB and 10 times the bytes of its geometry",
};

static struct judgement judge_time(const struct level_cost *costs) {
    const struct level_cost *slowest = costs;
    for (const struct level_cost *cost = costs; cost < costs + LEVEL_KIND_COUNT; cost++)
        if (cost->seconds > slowest->seconds) slowest = cost;
    return make_judgement(verdict_of(slowest->seconds < 5), "at worst %.2f s, for %s", slowest->seconds,
                          slowest->name);
}

static struct judgement judge_growth(const struct level_cost *small, const struct level_cost *large) {
    const double time = large->seconds / small->seconds,
                 size = (double)large->size_bytes / (double)small->size_bytes;
    return make_judgement(verdict_of(time <= 12 && size <= 12),
                          "%.2f times the time, and %.2f times the size", time, size);
}

static uint64_t used_bytes(const struct level_cost *cost) {
    return cost->size_bytes > cost->resident_bytes ? cost->size_bytes : cost->resident_bytes;
}

static uint64_t allowed_bytes(const struct level_cost *cost) {
    return FIXED_BYTES + 10 * cost->geometry_bytes;
}

static double used_share(const struct level_cost *cost) {
    return (double)used_bytes(cost) / (double)allowed_bytes(cost);
}

static struct judgement judge_memory(const struct level_cost *costs) {
    if (costs[LEVEL_LARGE_MESH].resident_bytes == 0)
        return make_judgement(VERDICT_NOT_JUDGED, "/proc does not give the daemon's memory");
    const struct level_cost *worst = costs;
    for (const struct level_cost *cost = costs; cost < costs + LEVEL_KIND_COUNT; cost++)
        if (used_share(cost) > used_share(worst)) worst = cost;
    return make_judgement(verdict_of(used_share(worst) <= 1), "at worst %s of the %s allowed, for %s",
                          format_bytes(used_bytes(worst)).text, format_bytes(allowed_bytes(worst)).text,
                          worst->name);
}

struct judgement levels_target_judge(enum levels_target target, const struct levels_study *study) {
    if (!study->ran) return not_judged_without_study("levels");
    if (!study->is_standard) return make_judgement(VERDICT_NOT_JUDGED, "it ran with smaller levels");
    if (target == TARGET_BUILD_TIME) return judge_time(study->costs);
    if (target == TARGET_BUILD_MEMORY) return judge_memory(study->costs);
    return judge_growth(&study->costs[LEVEL_SMALL_MESH], &study->costs[LEVEL_LARGE_MESH]);
}
