#include "tests/bench/service/bars.h"

#include "client/ctl/cli/words.h"

/* With fewer, one stall of the machine, which every match misses, would decide it. */
enum { LEAST_MATCH_FRAMES = 30000 };

static struct judgement judge_matches(const struct service *service) {
    const struct punctuality *games = &service->matches[PACING_SPREAD],
                             *timer = &service->matches[PACING_NO_WORLDS];
    const size_t count = games->late_ms.count;
    if (service->worker_count != 2)
        return conclude(VERDICT_NOT_JUDGED, "it needs 2 cores, not %u; try `taskset -c 0,1 make bench`",
                        service->worker_count);
    if (count < LEAST_MATCH_FRAMES)
        return conclude(VERDICT_NOT_JUDGED, "it needs %s frames; run more rounds",
                        words_grouped(LEAST_MATCH_FRAMES).text);
    return conclude(verdict_of((size_t)games->missed_count * 1000 < count),
                    "%.3f%%, %u of %s; the machine's timer alone missed %u, and was up to %.2f ms late",
                    100.0 * games->missed_count / (double)count, games->missed_count,
                    words_grouped(count).text, timer->missed_count, timer->late_ms.most);
}

static struct judgement judge_neighbours(const struct service *service) {
    const double small_ms = service->neighbours.small_ms.p99, large_ms = service->neighbours.large_ms.median;
    return conclude(verdict_of(20.0 * small_ms < large_ms), "%.2f ms against %.1f ms, which is 1/%.1f",
                    small_ms, large_ms, large_ms / small_ms);
}

static double ratio_of(const struct round_trip *trip) { return trip->frame_us.median / trip->bare_us.median; }

/* Left to itself, the kernel may place the frame's ends one way and the ping-pong's another. */
static struct judgement judge_round_trip(const struct service *service) {
    const struct round_trip *trip = &service->round_trips[PLACEMENT_TWO_CORES];
    if (trip->bare_us.count == 0) return conclude(VERDICT_NOT_JUDGED, "it needs 2 cores");
    return conclude(verdict_of(ratio_of(trip) <= 1.3),
                    "%.2f times, %.2f against %.2f microseconds; on one core %.2f times", ratio_of(trip),
                    trip->frame_us.median, trip->bare_us.median,
                    ratio_of(&service->round_trips[PLACEMENT_ONE_CORE]));
}

static struct judgement judge_restarts(const struct service *service) {
    const double private_ms = service->resumption.private_ms.most,
                 shared_ms = service->resumption.shared_ms.most;
    return conclude(verdict_of(private_ms <= 100.0 && shared_ms <= 100.0),
                    "the slowest private world in %.1f ms, and the shared one in %.1f ms", private_ms,
                    shared_ms);
}

static struct judgement judge_idling(const struct service *service) {
    return conclude(verdict_of(service->idle_cpu_ns == 0), "%s ns in %.1f s",
                    words_grouped(service->idle_cpu_ns).text, (double)service->idle_span_ns / NS_PER_S);
}

const struct service_bar service_bars[SERVICE_BAR_COUNT] = {
    [BAR_MATCHES] = {"30 worlds of 3,000 at 60 Hz on two cores: under 0.1% of frames missed", judge_matches},
    [BAR_NEIGHBOURS] =
        {"a world of 1,000 beside one of 500,000: p99 under a twentieth of the large one's frame",
         judge_neighbours},
    [BAR_ROUND_TRIP] =
        {"an empty frame, back to back between two cores: at most 1.3 times a bare Unix-socket ping-pong",
         judge_round_trip},
    [BAR_RESTARTS] = {"after a crash under 12 private worlds and a shared one: every game resumes within 100 "
                      "ms of the new daemon's start",
                      judge_restarts},
    [BAR_IDLING] = {"an idle daemon with open worlds: no processor time", judge_idling},
};

struct judgement service_bar_judge(const struct service_bar *bar, const struct service *service) {
    if (!service->ran) return conclude(VERDICT_NOT_JUDGED, "no run of the study service");
    if (!service->is_standard)
        return conclude(VERDICT_NOT_JUDGED, "it ran with other agents, frames, substeps or solver");
    return bar->judge(service);
}
