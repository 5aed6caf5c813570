#include "tests/bench/scaling/study.h"

#include "client/ctl/bench/report.h"
#include "client/ctl/cli/words.h"
#include "tests/bench/scaling/floor.h"

static void print_legs(const char *title, const struct leg *legs, size_t count) {
    printf("\n%s, in turns of %d frames\n", title, TURN_FRAMES);
    printf("  %-26s%8s%11s%8s%11s%7s%10s\n", "", "workers", "median ms", "ratio", "overlap %", "p99 %",
           "core m/s");
    for (const struct leg *leg = legs; leg < legs + count; leg++) {
        const struct figures *figures = &leg->outcome.figures;
        printf("  %-26s%8u%11.2f%8.2f%11.2f%7.2f%10.3f\n", trial_label(&leg->trial).text, leg->worker_count,
               leg->median_ms, leg->median_ms / legs[0].median_ms, figures->overlap.mean_percent,
               figures->overlap.p99_percent, figures->core_speed);
    }
    for (const struct leg *leg = legs; leg < legs + count; leg++) {
        printf("%s, %s\n", trial_label(&leg->trial).text, words_counted(leg->worker_count, "worker").text);
        report_findings(&leg->trial, &leg->outcome);
        report_passes(&leg->trial, &leg->outcome);
        report_memory(leg->outcome.resident_bytes, leg->trial.agent_count);
    }
    (void)fflush(stdout);
}

static bool run_legs(const struct plan *plan, const char *title, struct leg *legs, size_t count,
                     struct error *error) {
    if (!relay_run(plan, title, legs, count, error)) return false;
    print_legs(title, legs, count);
    return true;
}

static void print_limits(const struct scaling_study *study) {
    const struct leg *swarm = &study->workers[0];
    const struct serial_part *serial = &study->serial;
    printf("\nLimits of %s\n", trial_label(&swarm->trial).text);
    printf("  serial      %.3f of %.2f ms on one thread, in %u passes: %.2f%%\n", serial->serial_ms,
           serial->frame_ms, serial->pass_count, serial->percent);
    printf("  floor       %.3f ms to copy %d bytes an agent on %s; a frame takes %.1f times that\n",
           study->floor_ms, FRAME_BYTES_PER_AGENT, words_counted(swarm->worker_count, "thread").text,
           swarm->median_ms / study->floor_ms);
    (void)fflush(stdout);
}

static bool run_scaling(const struct plan *plan, uint32_t count, struct scaling_study *study,
                        struct error *error) {
    study->sizes[0].trial = plan_trial(plan, SCENE_CLASH, count);
    study->sizes[1].trial = plan_trial(plan, SCENE_CLASH, PLAN_SIZE_STEP * count);
    struct leg *swarm = &study->workers[0], *alone = &study->workers[1];
    swarm->trial = alone->trial = plan_trial(plan, SCENE_SWARM, count);
    alone->has_one_worker = true;
    if (!run_legs(plan, "Ten times the agents", study->sizes, 2, error) ||
        !run_legs(plan, "Workers", study->workers, 2, error))
        return false;
    if (swarm->outcome.hash != alone->outcome.hash)
        return error_set(error, "one worker and %u ended in different hashes", swarm->worker_count);
    if (!floor_measure(count, swarm->worker_count, &study->floor_ms, error) ||
        !serial_part_measure(&swarm->trial, &swarm->outcome, &study->serial, error))
        return false;
    print_limits(study);
    return true;
}

static bool run_hard(const struct plan *plan, uint32_t count, struct scaling_study *study,
                     struct error *error) {
    study->hard[0].trial = plan_trial(plan, SCENE_SWARM, count);
    for (int i = 0; i < HARD_SCENE_COUNT; i++)
        study->hard[1 + i].trial = plan_trial(plan, (enum scene_kind)(SCENE_CHURN + i), count);
    return run_legs(plan, "Hard crowds", study->hard, 1 + HARD_SCENE_COUNT, error);
}

static bool run_siege(const struct plan *plan, uint32_t count, struct scaling_study *study,
                      struct error *error) {
    study->siege[0].trial = plan_trial(plan, SCENE_SWARM, count);
    study->siege[1].trial = plan_trial(plan, SCENE_SIEGE, count);
    return run_legs(plan, "Siege", study->siege, 2, error);
}

bool scaling_study_run(const struct plan *plan, struct scaling_study *study, struct error *error) {
    const uint32_t count = plan_largest_size(plan);
    *study =
        (struct scaling_study){.is_standard = count == LARGE_CROWD && plan->frame_count == SCENE_FRAMES &&
                                              plan->substeps == 0 && plan->solver == 0,
                               .ran_scaling = plan->studies[STUDY_SCALING],
                               .ran_hard = plan->studies[STUDY_HARD],
                               .ran_siege = plan->studies[STUDY_SIEGE]};
    return (!study->ran_scaling || run_scaling(plan, count, study, error)) &&
           (!study->ran_hard || run_hard(plan, count, study, error)) &&
           (!study->ran_siege || run_siege(plan, count, study, error));
}
