#include "tests/bench/walk/study.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/cli/interrupt.h"
#include "client/ctl/cli/words.h"
#include "shm/validate/settings.h"
#include "tests/bench/cores.h"
#include "tests/bench/round.h"
#include "tests/bench/service/samples.h"
#include "tests/bench/village.h"
#include "tests/bench/walk/driver.h"
#include "tests/bench/walk/walkers.h"

enum { JOSTLE, JOLT, ENGINE_COUNT };

/* The engines take different paths, so chance decides how many are falling off an edge in the last frame. */
enum { GROUNDED_TOLERANCE = WALK_WALKERS / 100 };

/* What the meshes of one run of the study share. */
struct run {
    const struct plan *plan;
    struct walk_study *study;
    struct library embedded;
    uint32_t walker_count, frame_count;
    struct driver_description jolt;
};

struct tally {
    struct samples walker_us;
    double speed_sum;
    uint32_t grounded_count;
};

static uint32_t min_u32(uint32_t a, uint32_t b) { return a < b ? a : b; }

static void tally_frame(const struct run *run, struct tally *tally, const struct walk_frame *frame) {
    samples_add(&tally->walker_us, (double)frame->duration_ns / 1000 / run->walker_count);
    tally->speed_sum += frame->distance * SCENE_FRAMES_PER_S / run->walker_count;
    tally->grounded_count = frame->grounded_count;
}

static struct walk_figures sum_up(struct tally *tally) {
    const struct spread times = samples_sum_up(&tally->walker_us);
    return (struct walk_figures){times.median, tally->speed_sum / (double)times.count, tally->grounded_count};
}

static bool take_turns(const struct run *run, struct walkers *walkers, struct driver *driver,
                       struct tally tallies[ENGINE_COUNT], struct error *error) {
    const int engine_count = driver->pid != 0 ? ENGINE_COUNT : 1;
    for (uint32_t first = 0; first < run->frame_count; first += TURN_FRAMES)
        for (int engine = 0; engine < engine_count; engine++)
            for (uint32_t i = first; i < min_u32(first + TURN_FRAMES, run->frame_count); i++) {
                struct walk_frame frame;
                if (interrupt_pending() || !(engine == JOSTLE ? walkers_play_frame(walkers, &frame, error)
                                                              : driver_play_frame(driver, &frame, error)))
                    return false;
                if (i + SCENE_TIMED_FRAMES >= run->frame_count) tally_frame(run, &tallies[engine], &frame);
            }
    return true;
}

static bool has_jolt(const struct run *run, const struct model *model) {
    return run->plan->wants_jolt && !run->plan->is_jolt_absent && model->triangle_count > 0;
}

static bool run_round(struct run *run, const struct course *course, const struct model *model,
                      struct tally tallies[ENGINE_COUNT], struct error *error) {
    struct walkers walkers = {.library = &run->embedded, .course = course};
    struct driver driver = {0};
    const bool played = walkers_open(&walkers, model, run->plan->substeps, run->plan->solver, error) &&
                        (!has_jolt(run, model) || driver_start(&driver, course, model->corners, error)) &&
                        take_turns(run, &walkers, &driver, tallies, error);
    if (driver.pid != 0) run->jolt = driver.description;
    driver_stop(&driver);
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

static void print_figures(const struct walk_figures *figures) {
    printf("%12.2f%10u%6.2f", figures->walker_us, figures->grounded_count, figures->speed);
}

static bool walk_mesh(struct run *run, const char *name, const struct model *model, struct error *error) {
    const jostle_profile profile = jostle_default_profile(1);
    struct course course = {.triangle_count = model->triangle_count,
                            .walker_count = run->walker_count,
                            .step_height = profile.step_height,
                            .max_slope = profile.max_slope,
                            .gravity = DEFAULT_GRAVITY};
    if (!course_place_walkers(&course, model->corners))
        return error_set(error, "%s has no place for a walker to stand; it must be in metres, with y up",
                         name);

    struct tally tallies[ENGINE_COUNT] = {0};
    bool played = true;
    for (uint32_t round = 0; played && round < run->plan->round_count; round++)
        played = run_round(run, &course, model, tallies, error);
    struct walk_row row = {.jostle = sum_up(&tallies[JOSTLE]), .jolt = sum_up(&tallies[JOLT])};
    if (!played) return false;

    (void)snprintf(row.mesh, sizeof row.mesh, "%.47s", name);
    printf("  %-22s%10s", row.mesh, words_grouped(model->triangle_count).text);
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

/* Jolt's positions are floats, which are coarse far from the origin. */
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

static bool walk_file(struct run *run, const char *name, struct error *error) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", run->plan->mesh_folder, name);
    struct model model;
    struct error reason;
    /* Calling z up leaves the axes as the file has them, with y up. */
    if (!model_read(path, MESH_UP_Z, &model, &reason)) return error_set(error, "%s: %s", path, reason.text);
    centre(&model);
    const bool walked = walk_mesh(run, name, &model, error);
    free(model.corners);
    return walked;
}

static int is_obj(const struct dirent *entry) {
    return fnmatch("*.obj", entry->d_name, FNM_CASEFOLD | FNM_PERIOD) == 0;
}

static bool walk_folder(struct run *run, struct error *error) {
    const char *folder = run->plan->mesh_folder;
    struct dirent **entries;
    const int count = scandir(folder, &entries, is_obj, alphasort);
    if (count < 0) return error_set(error, "WALK_MESHES: cannot read %s: %s", folder, strerror(errno));
    bool walked = count > 0 || error_set(error, "WALK_MESHES: %s has no .obj file", folder);
    for (int i = 0; i < count; i++) {
        walked = walked && walk_file(run, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return walked;
}

static bool walk_village(struct run *run, struct error *error) {
    struct model model;
    if (!village_generate(min_u32(plan_largest_size(run->plan), LARGE_CROWD), &model, error)) return false;
    const bool walked = walk_mesh(run, "the village", &model, error);
    free(model.corners);
    return walked;
}

static void print_heading(const struct run *run) {
    printf("\nWalk: %s on one core, in turns of %d frames; us for a walker and frame\n",
           words_counted(run->walker_count, "walker").text, TURN_FRAMES);
    if (run->plan->is_jolt_absent)
        puts("  absent:   Jolt, which is not measured; set JOLT_PREFIX to an installed copy");
    if (!run->plan->mesh_folder)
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
        (plan->mesh_folder && !walk_folder(&run, error)) || !walk_village(&run, error))
        return false;
    if (study->row_count > 0) printf("  Jolt: %s\n", run.jolt.text);
    return true;
}

/* The library's thread and Jolt's process inherit the one core, so both engines meet the same noise. */
bool walk_study_run(const struct plan *plan, struct walk_study *study, struct error *error) {
    cpu_set_t allowed;
    if (!keep_to_one_core(&allowed, error)) return false;
    const bool walked = walk_all(plan, study, error);
    (void)sched_setaffinity(0, sizeof allowed, &allowed);
    return walked;
}

const char walk_claim[] =
    "walk, on each mesh: at least 10 times as fast as Jolt, with as many on the ground to 1%";

struct judgement walk_bar_judge(const struct walk_study *study) {
    if (!study->ran) return conclude(VERDICT_NOT_JUDGED, "no run of the study walk");
    if (study->row_count == 0) return conclude(VERDICT_NOT_JUDGED, "Jolt did not run");
    if (!study->is_standard)
        return conclude(VERDICT_NOT_JUDGED, "it ran with other agents, frames, substeps or solver");
    const struct walk_row *slowest = &study->slowest, *airborne = &study->least_grounded;
    return conclude(verdict_of(ratio_of(slowest) >= 10 && grounded_lead(airborne) >= -GROUNDED_TOLERANCE),
                    "at worst of %u: %.2f times as fast, on %s; %u on the ground against %u, on %s",
                    study->row_count, ratio_of(slowest), slowest->mesh, airborne->jostle.grounded_count,
                    airborne->jolt.grounded_count, airborne->mesh);
}
