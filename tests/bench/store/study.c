#include "tests/bench/store/study.h"

#include <stdio.h>

#include "client/ctl/cli/words.h"
#include "tests/bench/service/service.h"
#include "tests/bench/store/estate.h"
#include "tests/bench/store/table_peer.h"

enum {
    SMALL_REGIONS = 10,
    LARGE_REGIONS = 100,
    STANDARD_COLUMNS = 25,
    STANDARD_ROWS = 10,
    NEIGHBOUR_AGENTS = 1000
};

struct bench {
    const struct plan *plan;
    struct private_daemon daemon;
    struct estate small, large;
    sqlite3 *peer;
    uint32_t lap_count; /* in a round */
};

static void keep_least(double *least, double value) {
    if (*least == 0 || value < *least) *least = value;
}

/* ---- Time */

/* Ends a round. */
static bool keep_best(struct estate *estate, struct lap_times *best, struct error *error) {
    const struct lap_times times = {
        laps_percentile_ms(&estate->begins, 50), laps_percentile_ms(&estate->ends, 50),
        laps_percentile_ms(&estate->sums, 50), laps_percentile_ms(&estate->sums, 99)};
    if (best->median_ms == 0 || times.median_ms < best->median_ms) *best = times;
    return estate_sync(estate, error);
}

static void begin_round(struct estate *estate) {
    estate->begins = estate->ends = estate->sums = (struct laps){.added = 0};
}

/* Lap by lap, since the machine's speed drifts by more than the two may differ. */
static bool time_both_stores(struct bench *bench, struct store_study *study, struct error *error) {
    begin_round(&bench->small);
    begin_round(&bench->large);
    for (uint32_t lap = 0; lap < bench->lap_count; lap++)
        if (!estate_lap(&bench->small, false, error) || !estate_lap(&bench->large, false, error))
            return false;
    return keep_best(&bench->small, &study->small, error) && keep_best(&bench->large, &study->large, error);
}

static bool time_churn(struct bench *bench, struct store_study *study, struct error *error) {
    begin_round(&bench->small);
    for (uint32_t lap = 0; lap < bench->lap_count; lap++)
        if (!estate_lap(&bench->small, true, error)) return false;
    return keep_best(&bench->small, &study->churning, error);
}

static bool time_others(const struct bench *bench, uint32_t round, struct store_study *study,
                        struct error *error) {
    const struct trial swarm = plan_trial(bench->plan, SCENE_SWARM, land_region_size(bench->small.land));
    struct progress progress = progress_begin(stderr, "the store's study, swarm", swarm.frame_count, 1);
    struct outcome outcome;
    uint64_t peer_ns = 0;
    if (!play_trial(bench->daemon.socket.text, NULL, &swarm, &progress, &outcome, error) ||
        !table_peer_lap(bench->peer, bench->small.land, round, &peer_ns, error))
        return false;
    keep_least(&study->swarm_ms, outcome.figures.median_ms);
    keep_least(&study->peer_ms, (double)peer_ns / NS_PER_MS);
    return true;
}

/* The frames of a small world at 60 Hz, with laps back to back for as long as it plays, or with none. */
static bool time_neighbour(struct bench *bench, bool has_laps, struct spread *frame_ms, struct error *error) {
    struct troupe troupe = {.count = 1, .games = {service_game(bench->plan, NEIGHBOUR_AGENTS)}};
    troupe.games[0].is_paced = true;
    bool played = troupe_start(&troupe, bench->daemon.socket.text, error);
    const uint64_t end_ns = monotonic_ns() + bench->plan->frame_count * TICK_NS;
    while (played && has_laps && monotonic_ns() < end_ns) played = estate_lap(&bench->small, false, error);
    played = played && troupe_await_end(&troupe, error);
    struct samples samples = {0};
    for (uint32_t i = 0; played && i < troupe.diaries[0]->lap_count; i++)
        samples_add(&samples, troupe.diaries[0]->laps[i].frame_ms);
    *frame_ms = samples_sum_up(&samples);
    troupe_end(&troupe);
    return played;
}

/* ---- Memory */

/* An import leaves nothing in memory. The first region also maps the rows, so it is left out. */
static bool weigh_at_rest(const struct bench *bench, struct store_study *study, struct error *error) {
    const struct estate *estate = &bench->large;
    const double region_size = land_region_size(estate->land);
    struct laps visits = {.added = 0};
    uint64_t first_bytes = 0;
    for (uint32_t region = 0; region < estate->land.region_count; region++) {
        const uint64_t start_ns = monotonic_ns();
        if (!estate_visit(estate, region, error)) return false;
        laps_add(&visits, monotonic_ns() - start_ns);
        if (region == 0) first_bytes = private_daemon_resident_bytes(&bench->daemon);
    }
    study->cold_ms = laps_percentile_ms(&visits, 50);
    study->memory_bytes = (double)(private_daemon_resident_bytes(&bench->daemon) - first_bytes) /
                          (region_size * (LARGE_REGIONS - 1));
    study->file_bytes =
        (double)jostle_store_get_info(estate->store)->file_bytes / (region_size * LARGE_REGIONS);
    return true;
}

/* With the large store closed, whose bulk would hide any growth. */
static bool weigh_churn(struct bench *bench, struct store_study *study, struct error *error) {
    jostle_store_close(bench->large.store);
    bench->large.store = NULL;
    for (uint32_t round = 0; round < 3; round++) {
        if (!time_churn(bench, study, error)) return false;
        *(round == 0 ? &study->early_churn_bytes : &study->late_churn_bytes) =
            private_daemon_resident_bytes(&bench->daemon);
    }
    return true;
}

/* ---- The whole */

static bool measure(struct bench *bench, struct land land, struct store_study *study, struct error *error) {
    const char *socket = bench->daemon.socket.text;
    if (!estate_create(&bench->small, socket, "small", (struct land){land.columns, land.rows, SMALL_REGIONS},
                       error) ||
        !estate_create(&bench->large, socket, "large", (struct land){land.columns, land.rows, LARGE_REGIONS},
                       error) ||
        !(bench->peer = table_peer_create(bench->small.land, error)) || !weigh_at_rest(bench, study, error))
        return false;
    for (uint32_t round = 0; round < bench->plan->round_count; round++)
        if (!time_both_stores(bench, study, error) || !time_others(bench, round, study, error)) return false;
    return time_neighbour(bench, false, &study->alone_ms, error) &&
           time_neighbour(bench, true, &study->beside_ms, error) && weigh_churn(bench, study, error) &&
           importing_measure(&bench->small, &study->importing, error);
}

static void print_times(const char *name, uint32_t entity_count, const struct lap_times *times) {
    printf("    %-22s%11s%8.2f%8.2f%8.2f%8.2f\n", name, words_grouped(entity_count).text, times->begin_ms,
           times->end_ms, times->median_ms, times->p99_ms);
}

static void print_study(const struct store_study *study, uint32_t region_size) {
    printf("\nStore: a region of %s entities\n", words_grouped(region_size).text);
    printf("    %-22s%11s%8s%8s%8s%8s\n", "ms", "store of", "begin", "end", "both", "p99");
    print_times("all move", region_size * SMALL_REGIONS, &study->small);
    print_times("all move", region_size * LARGE_REGIONS, &study->large);
    print_times("a tenth are replaced", region_size * SMALL_REGIONS, &study->churning);
    printf("    %-22s%11s%8.2f\n", "read from the file",
           words_grouped((uint64_t)region_size * LARGE_REGIONS).text, study->cold_ms);
    printf("    %-22s%11s%24.2f\n", "SQLite with an R*Tree",
           words_grouped((uint64_t)region_size * SMALL_REGIONS).text, study->peer_ms);
    printf("    %-33s%24.2f\n", "a frame of swarm", study->swarm_ms);
    printf("    %-33s%24.2f%8.2f\n", "a small world's frame, alone", study->alone_ms.median,
           study->alone_ms.p99);
    printf("    %-33s%24.2f%8.2f\n", "the same, beside such regions", study->beside_ms.median,
           study->beside_ms.p99);
    printf("    an import of %s rows takes %.2f s; at worst, another region then takes %.1f ms to begin, "
           "%.1f to end "
           "and %.0f to sync\n",
           words_grouped((uint64_t)region_size * SMALL_REGIONS).text, study->importing.import_s,
           study->importing.worst_begin_ms, study->importing.worst_end_ms, study->importing.worst_sync_ms);
}

bool store_study_run(const struct plan *plan, struct store_study *study, struct error *error) {
    const struct land land =
        plan_largest_size(plan) >= LARGE_CROWD
            ? (struct land){.columns = STANDARD_COLUMNS, .rows = STANDARD_ROWS}
            : (struct land){.columns = 1 + plan_largest_size(plan) / CHUNK_ENTITIES, .rows = 1};
    struct bench bench = {.plan = plan,
                          .lap_count = plan->frame_count < SCENE_TIMED_FRAMES ? plan->frame_count
                                                                              : SCENE_TIMED_FRAMES};
    *study = (struct store_study){.ran = true,
                                  .is_standard = plan_largest_size(plan) >= LARGE_CROWD &&
                                                 plan->frame_count == SCENE_FRAMES && plan->substeps == 0 &&
                                                 plan->solver == 0};
    if (!contest_start_daemon(&bench.daemon, error)) return false;
    const bool measured = measure(&bench, land, study, error);
    sqlite3_close(bench.peer);
    jostle_store_close(bench.small.store);
    jostle_store_close(bench.large.store);
    if (measured) print_study(study, land_region_size(bench.small.land));
    return private_daemon_stop(&bench.daemon, error) && measured;
}
