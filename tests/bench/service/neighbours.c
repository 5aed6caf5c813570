/* A small world at 60 Hz, beside one that takes all the time that it can get. */
#include <stdio.h>

#include "client/ctl/cli/words.h"
#include "shm/validate/ranges.h"
#include "tests/bench/service/service.h"

enum { SMALL_AGENTS = 1000 };

static const struct neighbour {
    const char *manner;
    uint32_t agent_count;
    bool is_piled, has_queries, is_thorough;
} neighbours[] = {
    {"", 500000, false, false, false},
    {" on one spot", 200000, true, false, false},
    {" there, each with a query", 200000, true, true, false},
    {", 64 substeps of 64 sweeps", 20000, false, false, true},
};

struct tally {
    struct samples small_ms, large_ms;
};

static void add_frames(struct samples *samples, const struct diary *diary) {
    for (uint32_t i = 0, count = diary->lap_count; i < count; i++)
        samples_add(samples, diary->laps[i].frame_ms);
}

static bool watch(struct troupe *troupe, struct private_daemon *daemon, void *context, struct error *error) {
    (void)daemon;
    struct tally *tally = context;
    if (!troupe_await_end(troupe, error)) return false;
    add_frames(&tally->small_ms, troupe->diaries[0]);
    add_frames(&tally->large_ms, troupe->diaries[1]);
    return true;
}

static struct game large_game(const struct plan *plan, const struct neighbour *neighbour) {
    struct game game = service_game(plan, neighbour->agent_count);
    game.is_endless = true;
    game.starts_cold = neighbour != neighbours;
    game.is_piled = neighbour->is_piled;
    game.trial.has_queries = neighbour->has_queries;
    if (!neighbour->is_thorough) return game;
    game.trial.solver = JOSTLE_SOLVER_AVBD;
    game.trial.substeps = MAX_SUBSTEPS;
    game.trial.sweeps = MAX_SWEEPS;
    return game;
}

static bool live_beside(const struct plan *plan, const struct neighbour *neighbour, uint32_t round_count,
                        struct neighbours *found, struct error *error) {
    struct troupe troupe = {.count = 2,
                            .games = {service_game(plan, SMALL_AGENTS), large_game(plan, neighbour)}};
    troupe.games[0].is_paced = true;
    struct tally tally = {0};
    bool played = true;
    for (uint32_t round = 0; played && round < round_count; round++)
        played = service_stage(&troupe, watch, &tally, error);
    *found = (struct neighbours){samples_sum_up(&tally.small_ms), samples_sum_up(&tally.large_ms)};
    if (!played) return false;

    char name[96];
    (void)snprintf(name, sizeof name, "%s%s", words_grouped(troupe.games[1].trial.agent_count).text,
                   neighbour->manner);
    printf("    %-38s%8.2f%8.2f%8.2f", name, found->small_ms.median, found->small_ms.p99,
           found->small_ms.most);
    if (found->large_ms.count > 0)
        printf("%18.1f\n", found->large_ms.median);
    else
        printf("%18s\n", "none ended");
    return true;
}

bool study_neighbours(const struct plan *plan, struct service *service, struct error *error) {
    printf("  A world of %s at 60 Hz\n",
           words_counted(service_game(plan, SMALL_AGENTS).trial.agent_count, "agent").text);
    printf("    %-38s%8s%8s%8s%18s\n", "ms a frame, beside a world of", "median", "p99", "most",
           "that one's median");
    if (!live_beside(plan, neighbours, plan->round_count, &service->neighbours, error)) return false;
    struct neighbours unjudged;
    for (size_t i = 1; i < sizeof neighbours / sizeof *neighbours; i++)
        if (!live_beside(plan, &neighbours[i], 1, &unjudged, error)) return false;
    return true;
}
