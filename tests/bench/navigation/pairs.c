/* Walks between random places on each mesh, asks Detour about the same pairs, and judges the target. */
#include "tests/bench/navigation/pairs.h"

#include <stdlib.h>

#include "client/ctl/cli/format.h"
#include "tests/bench/generated_level.h"
#include "tests/bench/navigation/detour.h"
#include "tests/bench/navigation/trips.h"
#include "tests/bench/studies/walk_scene.h"

/* Many places are on roofs that nothing reaches, so batches are walked until as many pairs have had a route
 * as a batch holds. */
enum { BATCH_PAIRS = 500, MAX_BATCHES = 20, MIN_ROUTES = 200 };
enum { VILLAGE_TRIANGLES = 16 * LOT_TRIANGLES };
#define TIME_LIMIT_S 300.0

/* A finer grid than Recast's default, so that its navmesh loses few narrow passages and steps. */
#define RECAST_CELL_SIZE_M 0.1f
#define RECAST_CELL_HEIGHT_M 0.05f

struct run {
    const struct plan *plan;
    struct pairs_study *study;
    uint32_t batch_size;
    double time_limit_s;
    struct detour_report detour;
};

struct pairs {
    const struct model *model;
    struct walk_scene places;
    struct trip *trips;
    uint32_t count, given_count, arrived_count;
    uint32_t detour_count, only_detour_count, only_jostle_count; /* pairs with a route */
    struct trip only_detour[TRIP_PRINTED_FAILURES];              /* the first few that only Detour connects */
    uint32_t kept_count;
};

/* The places are independent, so any two different ones form a random pair. */
static struct trip nth_pair(const struct walk_scene *places, uint32_t index) {
    const uint32_t count = places->walker_count;
    const float *start = places->starts[index % count],
                *goal = places->starts[(index + 1 + index / count) % count];
    return (struct trip){.start = {start[0], start[1], start[2]}, .goal = {goal[0], goal[1], goal[2]}};
}

static bool walk_batch(const struct run *run, const jostle_geometry *geometry, struct pairs *pairs,
                       struct error *error) {
    struct trip *batch = pairs->trips + pairs->count;
    for (uint32_t i = 0; i < run->batch_size; i++) batch[i] = nth_pair(&pairs->places, pairs->count++);
    const struct trip_rules rules = {geometry, JOSTLE_UP_Y, WALK_RADIUS, WALK_SPEED, run->time_limit_s};
    if (!trips_walk(run->plan, &rules, batch, run->batch_size, error)) return false;
    for (uint32_t i = 0; i < run->batch_size; i++) {
        pairs->given_count += batch[i].outcome != TRIP_NO_ROUTE;
        pairs->arrived_count += batch[i].outcome == TRIP_ARRIVED;
    }
    return true;
}

static bool walk_batches(const struct run *run, struct pairs *pairs, struct error *error) {
    jostle_mesh mesh;
    uint32_t *indices = mesh_from_model(pairs->model, &mesh);
    if (!indices) return error_set(error, "out of memory");
    const jostle_geometry geometry = {.size = sizeof geometry, .mesh_count = 1, .meshes = &mesh};
    bool walked = true;
    for (int batch = 0; walked && batch < MAX_BATCHES && pairs->given_count < run->batch_size; batch++)
        walked = walk_batch(run, &geometry, pairs, error);
    free(indices);
    return walked;
}

static void compare_routes(struct pairs *pairs, const uint8_t *has_path) {
    for (uint32_t i = 0; i < pairs->count; i++) {
        const bool has_route = pairs->trips[i].outcome != TRIP_NO_ROUTE;
        if (has_path[i] && !has_route && pairs->kept_count < TRIP_PRINTED_FAILURES)
            pairs->only_detour[pairs->kept_count++] = pairs->trips[i];
        pairs->detour_count += has_path[i];
        pairs->only_detour_count += has_path[i] && !has_route;
        pairs->only_jostle_count += !has_path[i] && has_route;
    }
}

static bool ask_detour(struct run *run, struct pairs *pairs, struct error *error) {
    struct detour_agent *agents = calloc((size_t)MAX_BATCHES * run->batch_size, sizeof *agents);
    if (!agents) return error_set(error, "out of memory");
    for (uint32_t i = 0; i < pairs->count; i++)
        for (int axis = 0; axis < 3; axis++) {
            agents[i].start[axis] = (float)pairs->trips[i].start[axis];
            agents[i].goal[axis] = (float)pairs->trips[i].goal[axis];
        }
    const struct detour_setup setup = {.triangle_count = pairs->model->triangle_count,
                                       .agent_count = pairs->count,
                                       .radius = WALK_RADIUS,
                                       .height = WALK_HEIGHT,
                                       .step_height = pairs->places.step_height,
                                       .max_slope = pairs->places.max_slope,
                                       .cell_size = RECAST_CELL_SIZE_M,
                                       .cell_height = RECAST_CELL_HEIGHT_M};
    struct detour detour = {0};
    const bool ok = detour_start(&detour, &setup, pairs->model->corners, agents, error);
    if (ok) compare_routes(pairs, detour.has_path);
    run->detour = detour.report;
    detour_stop(&detour);
    free(agents);
    return ok;
}

void pairs_study_add(struct pairs_study *study, const struct pairs_row *row) {
    const bool is_first = study->mesh_count++ == 0;
    study->given_count += row->given_count;
    study->stuck_count += row->stuck_count;
    if (is_first || row->stuck_count > study->most_stuck.stuck_count) study->most_stuck = *row;
    if (is_first || row->given_count < study->fewest_given.given_count) study->fewest_given = *row;
}

static void report(const struct run *run, const char *name, const struct pairs *pairs) {
    struct pairs_row row = {.given_count = pairs->given_count,
                            .stuck_count = pairs->given_count - pairs->arrived_count};
    (void)snprintf(row.mesh, sizeof row.mesh, "%.47s", name);
    pairs_study_add(run->study, &row);
    printf("  %-22s%7u%7u%9u%7u", row.mesh, pairs->count, row.given_count, pairs->arrived_count,
           row.stuck_count);
    if (plan_has_study_peer(run->plan, PEER_DETOUR))
        printf("%8u%13u%13u", pairs->detour_count, pairs->only_detour_count, pairs->only_jostle_count);
    putchar('\n');
    trips_print_failures(pairs->trips, pairs->count, false);
    trips_print_failures(pairs->only_detour, pairs->kept_count, true);
    (void)fflush(stdout);
}

static bool walk_mesh(struct run *run, const char *name, const struct model *model, struct error *error) {
    const jostle_profile profile = jostle_default_profile(1);
    struct pairs pairs = {.model = model,
                          .places = {.triangle_count = model->triangle_count,
                                     .walker_count = 2 * run->batch_size,
                                     .step_height = profile.step_height,
                                     .max_slope = profile.max_slope}};
    _Static_assert(2 * BATCH_PAIRS <= WALK_WALKERS, "the places do not fit");
    if (!walk_place_walkers(&pairs.places, model->corners))
        return error_set(error, "%s has no place for a walker to stand; it must be in metres, with y up",
                         name);
    pairs.trips = calloc((size_t)MAX_BATCHES * run->batch_size, sizeof *pairs.trips);
    if (!pairs.trips) return error_set(error, "out of memory");
    const bool walked = walk_batches(run, &pairs, error) &&
                        (!plan_has_study_peer(run->plan, PEER_DETOUR) || ask_detour(run, &pairs, error));
    if (walked) report(run, name, &pairs);
    free(pairs.trips);
    return walked;
}

static bool walk_file(void *run, const char *path, const char *name, struct error *error) {
    struct model model;
    struct error reason;
    /* MESH_UP_Z leaves the file's axes unchanged, so y stays up. */
    if (!model_read(path, MESH_UP_Z, &model, &reason)) return error_set(error, "%s: %s", path, reason.text);
    const bool walked = walk_mesh(run, name, &model, error);
    free(model.corners);
    return walked;
}

static bool walk_generated_level(struct run *run, struct error *error) {
    struct model model;
    if (!generate_level(plan_size_up_to(run->plan, VILLAGE_TRIANGLES), &model, error)) return false;
    const bool walked = walk_mesh(run, "the village", &model, error);
    free(model.corners);
    return walked;
}

static void print_heading(const struct plan *plan) {
    puts("\nPairs: trips between random places, and how many are given a route");
    plan_print_if_absent(plan, PEER_DETOUR);
    if (!plan->meshes.path) puts("  absent:   meshes from files; set WALK_MESHES to a folder of .obj files");
    printf("  %-22s%7s%7s%9s%7s%8s%13s%13s\n", "", "pairs", "given", "arrived", "stuck", "Detour",
           "only Detour", "only jostle");
}

bool pairs_study_run(const struct plan *plan, struct pairs_study *study, struct error *error) {
    *study = (struct pairs_study){.ran = true, .is_standard = plan_is_standard(plan, VILLAGE_TRIANGLES)};
    struct run run = {.plan = plan,
                      .study = study,
                      .batch_size = plan_tenth_up_to(plan, BATCH_PAIRS),
                      .time_limit_s = plan_scaled_time_s(plan, TIME_LIMIT_S)};
    print_heading(plan);
    if ((plan->meshes.path && !data_folder_visit(&plan->meshes, ".obj", walk_file, &run, error)) ||
        !walk_generated_level(&run, error))
        return false;
    if (plan_has_study_peer(plan, PEER_DETOUR)) printf("  Detour: %s\n", run.detour.description);
    return true;
}

const char pairs_target_description[] = "pairs, on each mesh: every agent that is given a route arrives";

/* Refusing every route would leave nobody stuck, so the target also needs enough routes on each mesh. */
struct judgement pairs_target_judge(const struct pairs_study *study) {
    if (!study->ran) return not_judged_without_study("pairs");
    if (!study->is_standard) return not_judged_with_other_settings();
    if (study->stuck_count > 0)
        return make_judgement(VERDICT_MISSED, "%u of %u are stuck; at worst %u of %u, on %s",
                              study->stuck_count, study->given_count, study->most_stuck.stuck_count,
                              study->most_stuck.given_count, study->most_stuck.mesh);
    if (study->fewest_given.given_count < MIN_ROUTES)
        return make_judgement(VERDICT_NOT_JUDGED, "only %u were given a route on %s",
                              study->fewest_given.given_count, study->fewest_given.mesh);
    return make_judgement(VERDICT_MET, "all %u arrived, on the village and %s", study->given_count,
                          format_count(study->mesh_count - 1, "file").text);
}
