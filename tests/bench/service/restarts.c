/* The matches and a shared world, while the daemon is killed and started again. */
#include <stdio.h>

#include "client/ctl/cli/words.h"
#include "tests/bench/service/service.h"

enum {
    JUDGED_MATCHES = 12,
    RESTARTS_PER_ROUND = 4,
    SHARED_AGENTS = 12000,
    NOTED_FRAMES = 60 * SCENE_FRAMES_PER_S
};

/* Long enough for every game to have a frame in flight, and to have found the daemon gone. */
#define OUTAGE_NS (3 * TICK_NS)
#define RECOVERY_NS (200 * NS_PER_MS)

struct tally {
    uint32_t restart_count; /* in each round */
    struct samples private_ms, shared_ms;
};

static bool note_resumption(const struct diary *diary, uint64_t start_ns, struct samples *ms,
                            struct error *error) {
    for (uint32_t i = 0, count = diary->lap_count; i < count; i++) {
        if (diary->laps[i].done_ns <= start_ns) continue;
        samples_add(ms, (double)(diary->laps[i].done_ns - start_ns) / NS_PER_MS);
        return true;
    }
    return error_set(error, "the restarts took more than a minute");
}

static bool restart(struct troupe *troupe, struct private_daemon *daemon, struct tally *tally,
                    struct error *error) {
    struct program_path program;
    if (!contest_find_daemon(&program, error) || !troupe_await_frame(troupe, 0, error)) return false;
    private_daemon_kill(daemon);
    timing_sleep_until(monotonic_ns() + OUTAGE_NS);
    const uint64_t start_ns = monotonic_ns();
    if (!private_daemon_revive(daemon, program.text, error) || !troupe_await_frame(troupe, start_ns, error))
        return false;
    for (uint32_t i = 0; i < troupe->count; i++) {
        struct samples *ms = troupe->games[i].trial.member_count ? &tally->shared_ms : &tally->private_ms;
        if (!note_resumption(troupe->diaries[i], start_ns, ms, error)) return false;
    }
    return true;
}

static bool watch(struct troupe *troupe, struct private_daemon *daemon, void *context, struct error *error) {
    struct tally *tally = context;
    for (uint32_t i = 0; i < tally->restart_count; i++) {
        if (i > 0) timing_sleep_until(monotonic_ns() + RECOVERY_NS);
        if (!restart(troupe, daemon, tally, error)) return false;
    }
    return true;
}

static void print_row(uint32_t match_count, const char *name, const struct spread *ms) {
    printf("    %-20s%u %-15s%8.2f%8.2f%8.2f\n", name, match_count, "private worlds", ms->median, ms->p99,
           ms->most);
}

static bool restart_under(const struct plan *plan, uint32_t match_count, struct resumption *found,
                          struct error *error) {
    struct troupe troupe = {0};
    service_add_matches(plan, &troupe, match_count, false);
    service_add_members(&troupe, service_game(plan, SHARED_AGENTS));
    for (struct game *game = troupe.games; game < troupe.games + troupe.count; game++) {
        game->is_paced = game->is_endless = true;
        game->trial.frame_count = NOTED_FRAMES;
    }
    struct tally tally = {.restart_count = service_shorten(plan, RESTARTS_PER_ROUND)};
    bool played = true;
    for (uint32_t round = 0; played && round < plan->round_count; round++)
        played = service_stage(&troupe, watch, &tally, error);
    *found = (struct resumption){samples_sum_up(&tally.private_ms), samples_sum_up(&tally.shared_ms)};
    if (!played) return false;
    print_row(match_count, "each of", &found->private_ms);
    print_row(match_count, "the shared, beside", &found->shared_ms);
    return true;
}

bool study_restarts(const struct plan *plan, struct service *service, struct error *error) {
    printf("  %s under such worlds, and one of %d members\n",
           words_counted(plan->round_count * service_shorten(plan, RESTARTS_PER_ROUND), "restart").text,
           SHARING_MEMBERS);
    printf("    %-38s%8s%8s%8s\n", "ms from the start to results", "median", "p99", "most");
    struct resumption unjudged;
    return restart_under(plan, JUDGED_MATCHES, &service->resumption, error) &&
           restart_under(plan, MATCH_COUNT, &unjudged, error);
}
