#include <math.h>

#include "tests/bench/scaling/study.h"

const char *const scaling_claims[SCALING_BAR_COUNT] = {
    [BAR_MILLION] = "clash 1,000,000 on two cores: at most 11.5 times the time of 100,000",
    [BAR_WORKERS] = "swarm 100,000: two workers at least 1.85 times as fast as one",
    [BAR_SERIAL] = "swarm 100,000: under 3% of a frame is serial",
    [BAR_HARD_CHURN] = "churn 100,000 on two cores: at most 1.5 times the time of swarm",
    [BAR_HARD_SIZES] = "sizes 100,000 on two cores: at most 1.5 times the time of swarm",
    [BAR_HARD_CLUMPS] = "clumps 100,000 on two cores: at most 1.5 times the time of swarm",
    [BAR_HARD_FLYERS] = "flyers 100,000 on two cores: at most 1.5 times the time of swarm",
    [BAR_SIEGE] = "siege 100,000: at most 1.5 times the time of swarm",
};

/* Of the other's time over the base's. The base has the daemon's usual workers. */
static struct judgement judge_ratio(const struct leg *base, const struct leg *other, double least,
                                    double most) {
    if (base->worker_count != 2) return conclude_without_two_cores(base->worker_count);
    const double ratio = other->median_ms / base->median_ms;
    return conclude(verdict_of(ratio >= least && ratio <= most), "%.2f times, %.2f ms against %.2f ms", ratio,
                    other->median_ms, base->median_ms);
}

static struct judgement judge_serial(const struct scaling_study *study) {
    const struct serial_part *serial = &study->serial;
    return conclude(verdict_of(serial->percent < 3.0),
                    "%.2f%%, %.3f of %.2f ms on one thread; that is %.2f%% of a frame with %u workers",
                    serial->percent, serial->serial_ms, serial->frame_ms,
                    100.0 * serial->serial_ms / study->workers[0].median_ms, study->workers[0].worker_count);
}

/* A crowd that has fallen through the terrain, or met no wall, would be cheap. */
static struct judgement judge_siege(const struct leg *swarm, const struct leg *siege) {
    const double ratio = siege->median_ms / swarm->median_ms;
    const double grounded = 100.0 * siege->outcome.grounded_count / siege->trial.agent_count;
    return conclude(verdict_of(ratio <= 1.5 && grounded >= 90.0 && siege->outcome.walled_count > 0),
                    "%.2f times, %.2f ms against %.2f ms; %.1f%% on the ground, %u against a wall", ratio,
                    siege->median_ms, swarm->median_ms, grounded, siege->outcome.walled_count);
}

/* The name of the study that the bar needs, or NULL if it ran. */
static const char *missing_study(enum scaling_bar bar, const struct scaling_study *study) {
    if (bar == BAR_SIEGE) return study->ran_siege ? NULL : "siege";
    if (bar >= BAR_HARD_CHURN) return study->ran_hard ? NULL : "hard";
    return study->ran_scaling ? NULL : "scaling";
}

struct judgement scaling_bar_judge(enum scaling_bar bar, const struct scaling_study *study) {
    const char *missing = missing_study(bar, study);
    if (missing) return conclude(VERDICT_NOT_JUDGED, "no run of the study %s", missing);
    if (!study->is_standard)
        return conclude(VERDICT_NOT_JUDGED, "it ran with other agents, frames, substeps or solver");
    if (bar == BAR_SIEGE) return judge_siege(&study->siege[0], &study->siege[1]);
    if (bar >= BAR_HARD_CHURN)
        return judge_ratio(&study->hard[0], &study->hard[1 + bar - BAR_HARD_CHURN], 0.0, 1.5);
    if (bar == BAR_MILLION) return judge_ratio(&study->sizes[0], &study->sizes[1], 0.0, 11.5);
    if (bar == BAR_WORKERS) return judge_ratio(&study->workers[0], &study->workers[1], 1.85, INFINITY);
    return judge_serial(study);
}
