/* Thirty games at 60 Hz. */
#include <stdio.h>

#include "client/ctl/cli/words.h"
#include "tests/bench/service/service.h"

struct tally {
    struct samples late_ms;
    uint32_t missed_count;
    uint64_t cpu_ns, resident_bytes; /* the daemon's */
};

static bool watch(struct troupe *troupe, struct private_daemon *daemon, void *context, struct error *error) {
    struct tally *tally = context;
    const uint64_t cpu_before_ns = private_daemon_cpu_ns(daemon);
    if (!troupe_await_end(troupe, error)) return false;
    tally->cpu_ns += private_daemon_cpu_ns(daemon) - cpu_before_ns;
    tally->resident_bytes = private_daemon_resident_bytes(daemon);
    for (uint32_t i = 0; i < troupe->count; i++) {
        const struct diary *diary = troupe->diaries[i];
        for (const struct lap *lap = diary->laps; lap < diary->laps + diary->lap_count; lap++) {
            samples_add(&tally->late_ms, (double)(lap->done_ns - lap->due_ns) / NS_PER_MS);
            tally->missed_count += lap->done_ns - lap->due_ns > TICK_NS;
        }
    }
    return true;
}

static bool play_round(const struct plan *plan, enum pacing pacing, struct tally *tally,
                       struct error *error) {
    struct troupe troupe = {0};
    service_add_matches(plan, &troupe, MATCH_COUNT, pacing == PACING_IN_STEP);
    for (uint32_t i = 0; pacing == PACING_NO_WORLDS && i < troupe.count; i++)
        troupe.games[i].trial.agent_count = 0;
    return service_stage(&troupe, watch, tally, error);
}

static void print_row(enum pacing pacing, const struct punctuality *row, const struct tally *tally) {
    static const char *const names[PACING_COUNT] = {"ticks spread over the frame", "all ticks at one moment",
                                                    "the machine's timer, with no worlds"};
    printf("    %-38s%8.2f%8.2f%8.2f%8u", names[pacing], row->late_ms.median, row->late_ms.p99,
           row->late_ms.most, row->missed_count);
    if (pacing != PACING_NO_WORLDS)
        printf("  daemon: %.2f cores, %.0f MiB",
               (double)tally->cpu_ns * MATCH_COUNT / (double)(row->late_ms.count * TICK_NS),
               (double)tally->resident_bytes / (1 << 20));
    putchar('\n');
}

bool study_matches(const struct plan *plan, struct service *service, struct error *error) {
    struct tally tallies[PACING_COUNT] = {0};
    bool played = true;
    for (uint32_t turn = 0; played && turn < plan->round_count * PACING_COUNT; turn++)
        played = play_round(plan, (enum pacing)(turn % PACING_COUNT), &tallies[turn % PACING_COUNT], error);
    for (int pacing = 0; pacing < PACING_COUNT; pacing++)
        service->matches[pacing] =
            (struct punctuality){samples_sum_up(&tallies[pacing].late_ms), tallies[pacing].missed_count};
    if (!played) return false;

    printf("  %d worlds of %s at 60 Hz, %s each way\n", MATCH_COUNT,
           words_counted(service_game(plan, MATCH_AGENTS).trial.agent_count, "agent").text,
           words_counted(service->matches[0].late_ms.count, "frame").text);
    printf("    %-38s%8s%8s%8s%8s\n", "ms from tick to results", "median", "p99", "most", "missed");
    for (enum pacing pacing = 0; pacing < PACING_COUNT; pacing++)
        print_row(pacing, &service->matches[pacing], &tallies[pacing]);
    return true;
}
