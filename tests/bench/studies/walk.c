/* Plays the walk scene on each mesh in jostle and in Jolt, prints the figures, and judges the target. */
#include "tests/bench/studies/walk.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/bench/measure.h"
#include "client/ctl/cli/format.h"
#include "client/ctl/cli/process.h"
#include "client/ctl/run/level.h"
#include "shm/validate/settings.h"
#include "tests/bench/comparison.h"
#include "tests/bench/driver_process.h"
#include "tests/bench/environment.h"
#include "tests/bench/generated_level.h"
#include "tests/bench/samples.h"
#include "tests/bench/studies/walk_scene.h"

/* ---- The scene in jostle, through libjostle-embedded */

struct walkers {
    const struct library *library;
    const struct walk_scene *walk;
    jostle_world *world;
    jostle_level *level; /* or NULL */
    jostle_profile profile;
    uint32_t frames_done;
    jostle_agent agents[WALK_WALKERS];
    jostle_handoff handoffs[WALK_WALKERS];
};

/* Enough acceleration to reverse within one frame, because Jolt's walkers are given their velocity
 * directly. */
#define TURN_ACCELERATION (2 * WALK_SPEED * SCENE_FRAMES_PER_S)

static void put_at_start(struct walkers *walkers, uint32_t index) {
    const float *start = walkers->walk->starts[index];
    walkers->agents[index] = (jostle_agent){.id = index + 1,
                                            .position = {start[0], start[1], start[2]},
                                            .radius = WALK_RADIUS,
                                            .height = WALK_HEIGHT,
                                            .mass = 80};
}

static bool create_level(struct walkers *walkers, const struct model *model, struct error *error) {
    jostle_mesh mesh;
    uint32_t *indices = mesh_from_model(model, &mesh);
    if (!indices) return error_set(error, "out of memory");
    const jostle_geometry geometry = {.size = sizeof geometry, .mesh_count = 1, .meshes = &mesh};
    const jostle_status status = walkers->library->create_level(walkers->world, &geometry, &walkers->level);
    free(indices);
    return library_check(walkers->library, status, error);
}

/* Set `library` and `walk` beforehand, and zero the rest. Call walkers_close even after a failure. `substeps`
 * and `solver` may be 0, for the defaults. */
static bool walkers_open(struct walkers *walkers, const struct model *model, uint32_t substeps,
                         uint32_t solver, struct error *error) {
    const struct walk_scene *walk = walkers->walk;
    for (uint32_t i = 0; i < walk->walker_count; i++) put_at_start(walkers, i);

    /* The walkers collide with the level, which is in layer 1, but not with each other. */
    walkers->profile = jostle_default_profile(1);
    walkers->profile.layer = 2;
    walkers->profile.mask = 1;
    walkers->profile.step_height = walk->step_height;
    walkers->profile.max_slope = walk->max_slope;

    const jostle_options options = {.size = sizeof options,
                                    .max_agents = walk->walker_count,
                                    .substeps = substeps,
                                    .solver = solver,
                                    .gravity = walk->gravity,
                                    .up_axis = JOSTLE_UP_Y};
    return library_check(walkers->library, walkers->library->open(&options, &walkers->world), error) &&
           (walk->triangle_count == 0 || create_level(walkers, model, error));
}

static void walkers_close(const struct walkers *walkers) { walkers->library->close(walkers->world); }

static void steer(struct walkers *walkers) {
    for (uint32_t i = 0; i < walkers->walk->walker_count; i++) {
        if (walkers->agents[i].position[1] < walkers->walk->fall_y) put_at_start(walkers, i);
        float heading[2];
        walk_heading(i, walkers->frames_done, heading);
        walkers->handoffs[i] = (jostle_handoff){.desired_velocity = {heading[0], 0, heading[1]},
                                                .max_acceleration = TURN_ACCELERATION};
    }
}

/* This is the timed part: everything that a game does to get a frame solved. `*submitted` keeps the old
 * positions. */
static jostle_status solve_frame(struct walkers *walkers, jostle_frame **submitted,
                                 const jostle_output **output) {
    const uint32_t count = walkers->walk->walker_count;
    jostle_status status = walkers->library->begin_frame(walkers->world, submitted);
    if (status != JOSTLE_OK) return status;
    jostle_frame *frame = *submitted;
    frame->dt = SCENE_DT_S;
    frame->level = walkers->level;
    frame->profile_count = 1;
    frame->profiles[0] = walkers->profile;
    frame->agent_count = count;
    memcpy(frame->agents, walkers->agents, count * sizeof *frame->agents);
    memcpy(frame->handoffs, walkers->handoffs, count * sizeof *frame->handoffs);

    uint64_t sequence;
    status = walkers->library->submit(walkers->world, &sequence);
    if (status == JOSTLE_OK) status = walkers->library->wait(walkers->world, sequence, -1, output);
    if (status == JOSTLE_OK) jostle_apply(walkers->agents, (*output)->results, count);
    return status;
}

static bool walkers_play_frame(struct walkers *walkers, struct walk_frame *result, struct error *error) {
    steer(walkers);
    jostle_frame *frame;
    const jostle_output *output;
    const uint64_t start_ns = monotonic_ns();
    const jostle_status status = solve_frame(walkers, &frame, &output);
    if (status != JOSTLE_OK) return library_check(walkers->library, status, error);
    *result = (struct walk_frame){.duration_ns = monotonic_ns() - start_ns};

    for (uint32_t i = 0; i < output->agent_count; i++) {
        const double *from = frame->agents[i].position, *to = output->results[i].position;
        result->grounded_count += (output->results[i].flags & JOSTLE_RESULT_GROUNDED) != 0;
        result->distance += hypot(to[0] - from[0], to[2] - from[2]);
    }
    walkers->frames_done++;
    return output->rejected_count == 0 ||
           error_set(error, "jostle rejected %u walkers", output->rejected_count);
}

/* ---- The scene in Jolt, whose driver is a child process */

/* Call driver_stop even after a failure. */
static bool jolt_start(struct driver_process *jolt, const struct walk_scene *walk, const float *corners,
                       struct jolt_description *description, struct error *error) {
    return driver_start(jolt, PEER_JOLT, NULL, error) && driver_send(jolt, walk, sizeof *walk, error) &&
           driver_send(jolt, corners, walk->triangle_count * sizeof(float[9]), error) &&
           driver_receive(jolt, description, sizeof *description, error);
}

/* ---- The study */

enum { JOSTLE, JOLT, ENGINE_COUNT };

/* The engines' walkers follow different paths, so the number that are falling off an edge in the last frame
 * varies by chance. */
enum { GROUNDED_TOLERANCE = WALK_WALKERS / 100 };

/* The state that is shared by all the meshes of the study. */
struct run {
    const struct plan *plan;
    struct walk_study *study;
    struct library embedded;
    uint32_t walker_count, frame_count;
    struct jolt_description jolt;
};

struct measurements {
    struct samples walker_us;
    double speed_sum;
    uint32_t grounded_count;
};

static uint32_t min_u32(uint32_t a, uint32_t b) { return a < b ? a : b; }

static void record_frame(const struct run *run, struct measurements *measured,
                         const struct walk_frame *frame) {
    samples_add(&measured->walker_us, (double)frame->duration_ns / 1000 / run->walker_count);
    measured->speed_sum += frame->distance * SCENE_FRAMES_PER_S / run->walker_count;
    measured->grounded_count = frame->grounded_count;
}

static struct walk_figures summarise(struct measurements *measured) {
    const struct summary times = samples_summarise(&measured->walker_us);
    return (struct walk_figures){times.median, measured->speed_sum / (double)times.count,
                                 measured->grounded_count};
}

static bool take_turns(const struct run *run, struct walkers *walkers, struct driver_process *jolt,
                       struct measurements measurements[ENGINE_COUNT], struct error *error) {
    const int engine_count = jolt->pid != 0 ? ENGINE_COUNT : 1;
    for (uint32_t first = 0; first < run->frame_count; first += TURN_FRAMES)
        for (int engine = 0; engine < engine_count; engine++)
            for (uint32_t i = first; i < min_u32(first + TURN_FRAMES, run->frame_count); i++) {
                struct walk_frame frame;
                if (interrupt_pending() ||
                    !(engine == JOSTLE ? walkers_play_frame(walkers, &frame, error)
                                       : driver_play_frame(jolt, &frame, sizeof frame, error)))
                    return false;
                if (i + TIMED_FRAMES >= run->frame_count) record_frame(run, &measurements[engine], &frame);
            }
    return true;
}

static bool has_jolt(const struct run *run, const struct model *model) {
    return plan_has_study_peer(run->plan, PEER_JOLT) && model->triangle_count > 0;
}

static bool run_round(struct run *run, const struct walk_scene *walk, const struct model *model,
                      struct measurements measurements[ENGINE_COUNT], struct error *error) {
    struct walkers walkers = {.library = &run->embedded, .walk = walk};
    struct driver_process jolt = {0};
    const bool played =
        walkers_open(&walkers, model, run->plan->substeps, run->plan->solver, error) &&
        (!has_jolt(run, model) || jolt_start(&jolt, walk, model->corners, &run->jolt, error)) &&
        take_turns(run, &walkers, &jolt, measurements, error);
    driver_stop(&jolt);
    walkers_close(&walkers);
    return played;
}

static double ratio_of(const struct walk_row *row) { return row->jolt.walker_us / row->jostle.walker_us; }

static int64_t grounded_lead(const struct walk_row *row) {
    return (int64_t)row->jostle.grounded_count - row->jolt.grounded_count;
}

void walk_study_add(struct walk_study *study, const struct walk_row *row) {
    const bool is_first = study->row_count++ == 0;
    if (is_first || ratio_of(row) < ratio_of(&study->slowest)) study->slowest = *row;
    if (is_first || grounded_lead(row) < grounded_lead(&study->least_grounded)) study->least_grounded = *row;
}

static void print_figures(const struct walk_figures *stats) {
    printf("%12.2f%10u%6.2f", stats->walker_us, stats->grounded_count, stats->speed);
}

static bool walk_mesh(struct run *run, const char *name, const struct model *model, struct error *error) {
    const jostle_profile profile = jostle_default_profile(1);
    struct walk_scene walk = {.triangle_count = model->triangle_count,
                              .walker_count = run->walker_count,
                              .step_height = profile.step_height,
                              .max_slope = profile.max_slope,
                              .gravity = DEFAULT_GRAVITY};
    if (!walk_place_walkers(&walk, model->corners))
        return error_set(error, "%s has no place for a walker to stand; it must be in metres, with y up",
                         name);

    struct measurements measurements[ENGINE_COUNT] = {0};
    bool played = true;
    for (uint32_t round = 0; played && round < run->plan->round_count; round++)
        played = run_round(run, &walk, model, measurements, error);
    struct walk_row row = {.jostle = summarise(&measurements[JOSTLE]),
                           .jolt = summarise(&measurements[JOLT])};
    if (!played) return false;

    (void)snprintf(row.mesh, sizeof row.mesh, "%.47s", name);
    printf("  %-22s%10s", row.mesh, format_number(model->triangle_count).text);
    print_figures(&row.jostle);
    if (has_jolt(run, model)) {
        print_figures(&row.jolt);
        printf("%8.1f", ratio_of(&row));
        walk_study_add(run->study, &row);
    }
    putchar('\n');
    (void)fflush(stdout);
    return true;
}

/* Moves the mesh to the origin, because Jolt's positions are floats and lose precision far from it. */
static void centre(const struct model *model) {
    const size_t count = 9 * (size_t)model->triangle_count;
    for (size_t axis = 0; axis < 3; axis++) {
        float min = INFINITY, max = -INFINITY;
        for (size_t i = axis; i < count; i += 3) {
            min = fminf(min, model->corners[i]);
            max = fmaxf(max, model->corners[i]);
        }
        for (size_t i = axis; i < count; i += 3) model->corners[i] -= roundf((min + max) / 2);
    }
}

static bool walk_file(void *run, const char *path, const char *name, struct error *error) {
    struct model model;
    struct error reason;
    /* MESH_UP_Z leaves the file's axes unchanged, so y stays up. */
    if (!model_read(path, MESH_UP_Z, &model, &reason)) return error_set(error, "%s: %s", path, reason.text);
    centre(&model);
    const bool walked = walk_mesh(run, name, &model, error);
    free(model.corners);
    return walked;
}

static bool walk_generated_level(struct run *run, struct error *error) {
    struct model model;
    if (!generate_level(min_u32(plan_largest_size(run->plan), LARGE_CROWD), &model, error)) return false;
    const bool walked = walk_mesh(run, "the village", &model, error);
    free(model.corners);
    return walked;
}

static void print_heading(const struct run *run) {
    printf("\nWalk: %s on one core, in turns of %d frames; us for a walker and frame\n",
           format_count(run->walker_count, "walker").text, TURN_FRAMES);
    plan_print_if_absent(run->plan, PEER_JOLT);
    if (!run->plan->meshes.path)
        puts("  absent:   meshes from files; set WALK_MESHES to a folder of .obj files");
    printf("  %-22s%10s%12s%10s%6s%12s%10s%6s%8s\n", "", "triangles", "jostle us", "grounded", "m/s",
           "Jolt us", "grounded", "m/s", "ratio");
}

static bool walk_all(const struct plan *plan, struct walk_study *study, struct error *error) {
    struct run run = {.plan = plan,
                      .study = study,
                      .walker_count = min_u32(plan_largest_size(plan), WALK_WALKERS),
                      .frame_count = min_u32(plan->frame_count, WALK_FRAMES)};
    *study = (struct walk_study){.ran = true,
                                 .is_standard = plan_largest_size(plan) >= LARGE_CROWD &&
                                                run.frame_count == WALK_FRAMES && plan->substeps == 0 &&
                                                plan->solver == 0};
    if (!library_load_embedded(&run.embedded, error) ||
        !library_check(&run.embedded, run.embedded.set_threads(1), error))
        return false;
    print_heading(&run);
    if (!walk_mesh(&run, "the endless floor", &(struct model){0}, error) ||
        (plan->meshes.path && !data_folder_visit(&plan->meshes, ".obj", walk_file, &run, error)) ||
        !walk_generated_level(&run, error))
        return false;
    if (study->row_count > 0) printf("  Jolt: %s\n", run.jolt.text);
    return true;
}

/* The library's thread and Jolt's process inherit the affinity, so both engines run on the same core. */
bool walk_study_run(const struct plan *plan, struct walk_study *study, struct error *error) {
    cpu_set_t allowed;
    if (!pin_to_one_core(&allowed, error)) return false;
    const bool walked = walk_all(plan, study, error);
    (void)sched_setaffinity(0, sizeof allowed, &allowed);
    return walked;
}

const char walk_target_description[] =
    "walk, on each mesh: at least 10 times as fast as Jolt, with as many on the ground to 1%";

struct judgement walk_target_judge(const struct walk_study *study) {
    if (!study->ran) return not_judged_without_study("walk");
    if (study->row_count == 0) return make_judgement(VERDICT_NOT_JUDGED, "Jolt did not run");
    if (!study->is_standard) return not_judged_with_other_settings();
    const struct walk_row *slowest = &study->slowest, *airborne = &study->least_grounded;
    return make_judgement(
        verdict_of(ratio_of(slowest) >= 10 && grounded_lead(airborne) >= -GROUNDED_TOLERANCE),
        "at worst of %u: %.2f times as fast, on %s; %u on the ground against %u, on %s", study->row_count,
        ratio_of(slowest), slowest->mesh, airborne->jostle.grounded_count, airborne->jolt.grounded_count,
        airborne->mesh);
}
