/* Runs the store study and judges its targets. Most figures time a cycle, in which a game begins a region,
 * moves every entity in it, and ends the region. Only the begin and the end are timed. */
#include "tests/bench/studies/store.h"

#include <math.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/bench/measure.h"
#include "client/ctl/cli/format.h"
#include "client/ctl/cli/process.h"
#include "client/lib/store/store_admin.h"
#include "daemon/engine/port/thread.h"
#include "jostle.h"
#include "jostle/store.h"
#include "shm/base/clock.h"
#include "shm/base/error.h"
#include "shm/base/integer_hash.h"
#include "tests/bench/game_group.h"

/* ---- The entities */

enum { CHUNK_M = 32, CHUNK_ENTITIES = 400 };

/* The two components that each entity has. */
struct components {
    uint64_t health;
    uint64_t pack[3];
};
enum { PAYLOAD_BYTES = sizeof(jostle_agent) + sizeof(struct components) };

/* A store is filled with equal regions, laid side by side. Each is `columns` by `rows` chunks. */
struct store_layout {
    uint32_t columns, rows, region_count;
};

struct region_bounds {
    double min[2], max[2];
};

/* A chunk has CHUNK_SIDE * CHUNK_SIDE entities, on a jittered grid. */
enum { CHUNK_SIDE = 20, REGIONS_IN_A_ROW = 10 };
#define STEP_M 0.3

static uint32_t region_entity_count(struct store_layout layout) {
    return layout.rows * layout.columns * CHUNK_ENTITIES;
}

static struct region_bounds bounds_of_region(struct store_layout layout, uint32_t region) {
    const double width = layout.columns * CHUNK_M, depth = layout.rows * CHUNK_M;
    const uint32_t column = region % REGIONS_IN_A_ROW, row = region / REGIONS_IN_A_ROW;
    return (struct region_bounds){{column * width, row * depth},
                                  {(column + 1) * width - 0.001, (row + 1) * depth - 0.001}};
}

static double unit_of(uint64_t bits) { return (double)(bits & 0xffff) / 65536.0; }

/* Entities are numbered region by region. The ids are scrambled, so that they are unrelated to position. */
static jostle_agent make_entity(struct store_layout layout, uint32_t number) {
    const uint32_t within = number % region_entity_count(layout), columns = layout.columns * CHUNK_SIDE,
                   row = within / columns;
    const struct region_bounds bounds = bounds_of_region(layout, number / region_entity_count(layout));
    const double spacing = (double)CHUNK_M / CHUNK_SIDE;
    const uint64_t bits = mix64(number + GOLDEN_GAMMA);
    return (jostle_agent){.id = (uint32_t)((number + 1) * 2654435761U),
                          .position = {bounds.min[0] + (within % columns + 0.99 * unit_of(bits)) * spacing,
                                       bounds.min[1] + (row + 0.99 * unit_of(bits >> 16)) * spacing},
                          .radius = 0.4f,
                          .height = 1.8f,
                          .mass = 80};
}

/* Moves the agent up to 0.3 m along each axis, within the bounds. About one step in a hundred crosses into
 * another chunk. */
static void take_random_step(jostle_agent *agent, const struct region_bounds *bounds, uint32_t cycle) {
    const uint64_t bits = mix64(agent->id + cycle * GOLDEN_GAMMA);
    for (int axis = 0; axis < 2; axis++) {
        const double step = STEP_M * (2 * unit_of(bits >> 16 * axis) - 1), to = agent->position[axis] + step;
        agent->position[axis] += to < bounds->min[axis] || to > bounds->max[axis] ? -step : step;
        agent->velocity[axis] = (float)step;
    }
}

/* ---- A store that is filled with those entities */

struct filled_store {
    struct store_layout layout;
    jostle_store *store;
    uint32_t cycle_count;
    struct duration_window begins, ends, sums;
};

static bool succeeded(jostle_status status, struct error *error) {
    return (status == JOSTLE_OK && !interrupt_pending()) || error_from_library(error);
}

static jostle_status spawn_with_components(jostle_region *region, const jostle_agent *agent) {
    uint32_t row = 0;
    const jostle_status status = jostle_region_spawn(region, agent, &row);
    if (status == JOSTLE_OK) region->columns[0].present[row] = region->columns[1].present[row] = 1;
    return status;
}

/* Imports the layout's regions from `first_region` onward. */
static jostle_status filled_store_import(const struct filled_store *filled, uint32_t first_region) {
    const struct components sized;
    const jostle_component components[] = {{"health", sizeof sized.health, 0},
                                           {"pack", sizeof sized.pack, 0}};
    jostle_region *batch = NULL;
    struct import_outcome outcome;
    jostle_status status = store_import_begin(filled->store, components, 2, 0, &batch);
    for (uint32_t i = first_region * region_entity_count(filled->layout);
         status == JOSTLE_OK && i < filled->layout.region_count * region_entity_count(filled->layout); i++) {
        const jostle_agent agent = make_entity(filled->layout, i);
        status = spawn_with_components(batch, &agent);
        if (status == JOSTLE_OK && batch->count == batch->max_entities)
            status = store_import_send(batch, &outcome.bad_row);
    }
    return status == JOSTLE_OK ? store_import_commit(batch, NULL, &outcome) : status;
}

/* Opens and fills the store. The caller closes filled->store, even after a failure. */
static bool filled_store_create(struct filled_store *filled, const char *socket, const char *name,
                                struct store_layout layout, struct error *error) {
    const jostle_store_options options = {.size = sizeof options,
                                          .socket = socket,
                                          .name = name,
                                          .max_entities = region_entity_count(layout),
                                          .chunk_size = CHUNK_M};
    *filled = (struct filled_store){.layout = layout};
    return succeeded(jostle_store_open(&options, &filled->store), error) &&
           succeeded(filled_store_import(filled, 0), error);
}

static bool begin_region(const struct filled_store *filled, uint32_t number, jostle_region **region,
                         struct error *error) {
    const struct region_bounds bounds = bounds_of_region(filled->layout, number);
    const jostle_region_options options = {
        .size = sizeof options, .min = {bounds.min[0], bounds.min[1]}, .max = {bounds.max[0], bounds.max[1]}};
    return succeeded(jostle_store_begin(filled->store, &options, region), error) &&
           ((*region)->count == region_entity_count(filled->layout) ||
            error_set(error, "a region has %u entities", (*region)->count));
}

static jostle_status replace_a_tenth(jostle_region *region, uint32_t cycle) {
    jostle_status status = JOSTLE_OK;
    for (uint32_t row = cycle % 10; status == JOSTLE_OK && row < region->count; row += 10) {
        jostle_agent replacement = region->agents[row];
        replacement.id = 0;
        status = jostle_region_remove(region, row);
        if (status == JOSTLE_OK) status = spawn_with_components(region, &replacement);
    }
    return status;
}

/* Runs one cycle on the first region. With `churns`, the cycle also replaces a tenth of the entities. */
static bool filled_store_cycle(struct filled_store *filled, bool churns, struct error *error) {
    const struct region_bounds bounds = bounds_of_region(filled->layout, 0);
    const uint32_t cycle = filled->cycle_count++;
    jostle_region *region = NULL;
    const uint64_t start_ns = monotonic_ns();
    if (!begin_region(filled, 0, &region, error)) return false;
    const uint64_t begin_ns = monotonic_ns() - start_ns;
    uint64_t *health = region->columns[0].values;
    for (uint32_t row = 0; row < region->count; row++) {
        take_random_step(&region->agents[row], &bounds, cycle);
        health[row]++;
    }
    if (churns && !succeeded(replace_a_tenth(region, cycle), error)) return false;
    const uint64_t resume_ns = monotonic_ns();
    if (!succeeded(jostle_region_end(region, NULL), error)) return false;
    const uint64_t end_ns = monotonic_ns() - resume_ns;
    duration_window_add(&filled->begins, begin_ns);
    duration_window_add(&filled->ends, end_ns);
    duration_window_add(&filled->sums, begin_ns + end_ns);
    return true;
}

/* Begins and abandons a region, which leaves its chunks cached in the daemon. */
static bool filled_store_load_region(const struct filled_store *filled, uint32_t region,
                                     struct error *error) {
    jostle_region *visited = NULL;
    const bool begun = begin_region(filled, region, &visited, error);
    jostle_region_abandon(visited);
    return begun;
}

static bool filled_store_sync(const struct filled_store *filled, struct error *error) {
    return succeeded(jostle_store_sync(filled->store), error);
}

/* ---- The baseline: an SQLite table in memory, with an R*Tree of positions */

/* SQLite gets its best case: no journal, and each entity stored as one blob. */
static const char tables[] = "PRAGMA journal_mode = OFF;"
                             "CREATE TABLE entities (id INTEGER PRIMARY KEY, bytes BLOB);"
                             "CREATE VIRTUAL TABLE places USING rtree(id, min_x, max_x, min_y, max_y);";
static const char *const inserts[] = {"INSERT INTO entities VALUES (?1, ?2)",
                                      "INSERT INTO places VALUES (?1, ?2, ?2, ?3, ?3)"};
static const char *const updates[] = {
    "UPDATE entities SET bytes = ?2 WHERE id = ?1",
    "UPDATE places SET min_x = ?2, max_x = ?2, min_y = ?3, max_y = ?3 WHERE id = ?1"};
static const char query[] = "SELECT bytes FROM places CROSS JOIN entities USING (id) "
                            "WHERE max_x >= ? AND max_y >= ? AND min_x <= ? AND min_y <= ?";

struct sqlite_row {
    jostle_agent agent;
    struct components components;
};

static bool check_sqlite(sqlite3 *database, bool succeeded, struct error *error) {
    return succeeded || error_set(error, "SQLite: %s", sqlite3_errmsg(database));
}

static bool write_row(sqlite3_stmt *const statements[2], const struct sqlite_row *row) {
    sqlite3_bind_blob(statements[0], 2, row, sizeof *row, SQLITE_STATIC);
    sqlite3_bind_double(statements[1], 2, row->agent.position[0]);
    sqlite3_bind_double(statements[1], 3, row->agent.position[1]);
    for (int i = 0; i < 2; i++) {
        sqlite3_bind_int64(statements[i], 1, (sqlite3_int64)row->agent.id);
        if (sqlite3_step(statements[i]) != SQLITE_DONE || sqlite3_reset(statements[i]) != SQLITE_OK)
            return false;
    }
    return true;
}

static bool write_rows(sqlite3 *database, const char *const texts[2], const struct sqlite_row *rows,
                       uint32_t count, struct error *error) {
    sqlite3_stmt *statements[2] = {NULL, NULL};
    bool written = sqlite3_exec(database, "BEGIN", NULL, NULL, NULL) == SQLITE_OK;
    for (int i = 0; i < 2; i++)
        written = written && sqlite3_prepare_v2(database, texts[i], -1, &statements[i], NULL) == SQLITE_OK;
    for (uint32_t i = 0; written && i < count; i++) written = write_row(statements, &rows[i]);
    written = check_sqlite(database,
                           written && sqlite3_exec(database, "COMMIT", NULL, NULL, NULL) == SQLITE_OK, error);
    for (int i = 0; i < 2; i++) sqlite3_finalize(statements[i]);
    return written;
}

/* Returns NULL after a failure. The caller closes the database with sqlite3_close. */
static sqlite3 *sqlite_peer_create(struct store_layout layout, struct error *error) {
    const uint32_t count = layout.region_count * region_entity_count(layout);
    struct sqlite_row *rows = calloc(count, sizeof *rows);
    sqlite3 *database = NULL;
    for (uint32_t i = 0; rows && i < count; i++) rows[i].agent = make_entity(layout, i);
    const bool opened = sqlite3_open_v2(":memory:", &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                                        NULL) == SQLITE_OK &&
                        sqlite3_exec(database, tables, NULL, NULL, NULL) == SQLITE_OK;
    const bool filled = (rows || error_set(error, "out of memory")) &&
                        check_sqlite(database, opened, error) &&
                        write_rows(database, inserts, rows, count, error);
    free(rows);
    if (filled) return database;
    sqlite3_close(database);
    return NULL;
}

/* The R*Tree rounds coordinates outward, so the query can return a few entities beyond the bounds. */
static bool read_rows(sqlite3 *database, const struct region_bounds *bounds, struct sqlite_row *rows,
                      uint32_t count, struct error *error) {
    sqlite3_stmt *statement = NULL;
    if (!check_sqlite(database, sqlite3_prepare_v2(database, query, -1, &statement, NULL) == SQLITE_OK,
                      error))
        return false;
    for (int axis = 0; axis < 2; axis++) {
        sqlite3_bind_double(statement, 1 + axis, bounds->min[axis]);
        sqlite3_bind_double(statement, 3 + axis, bounds->max[axis]);
    }
    uint32_t found = 0;
    while (found < count && sqlite3_step(statement) == SQLITE_ROW) {
        memcpy(&rows[found], sqlite3_column_blob(statement, 0), sizeof *rows);
        const double *position = rows[found].agent.position;
        found += position[0] <= bounds->max[0] && position[1] <= bounds->max[1];
    }
    sqlite3_finalize(statement);
    return found == count || error_set(error, "SQLite found %u entities of %u", found, count);
}

/* Reads the first region into an array, moves the entities, and writes them back in one transaction. The move
 * is not timed. */
static bool sqlite_peer_cycle(sqlite3 *database, struct store_layout layout, uint32_t cycle,
                              uint64_t *duration_ns, struct error *error) {
    const uint32_t count = region_entity_count(layout);
    const struct region_bounds bounds = bounds_of_region(layout, 0);
    struct sqlite_row *rows = calloc(count, sizeof *rows);
    if (!rows) return error_set(error, "out of memory");
    const uint64_t start_ns = monotonic_ns();
    bool succeeded = read_rows(database, &bounds, rows, count, error);
    const uint64_t read_ns = monotonic_ns() - start_ns;
    for (uint32_t i = 0; i < count; i++) {
        take_random_step(&rows[i].agent, &bounds, cycle);
        rows[i].components.health++;
    }
    const uint64_t resume_ns = monotonic_ns();
    succeeded = succeeded && write_rows(database, updates, rows, count, error);
    *duration_ns = read_ns + monotonic_ns() - resume_ns;
    free(rows);
    return succeeded;
}

/* ---- A game's delays during a large import */

#define CYCLE_NS (NS_PER_S / 60)
enum { GAME_CHUNKS = 10, CYCLES_PER_SYNC = 30 };

struct importer {
    struct filled_store filled;
    uint32_t first_region;
    _Atomic bool is_done;
    bool has_succeeded;
    struct error error;
};

static void *import_main(void *argument) {
    struct importer *importer = argument;
    importer->has_succeeded = filled_store_import(&importer->filled, importer->first_region) == JOSTLE_OK ||
                              error_from_library(&importer->error);
    importer->is_done = true;
    return NULL;
}

static void keep_worst(double *worst_ms, uint64_t start_ns) {
    *worst_ms = fmax(*worst_ms, (double)(monotonic_ns() - start_ns) / NS_PER_MS);
}

static jostle_status play_cycle_during_import(const struct filled_store *filled,
                                              struct import_delays *stats) {
    const uint32_t columns = filled->layout.columns < GAME_CHUNKS ? filled->layout.columns : GAME_CHUNKS;
    const struct region_bounds bounds = {{0, 0}, {columns * CHUNK_M - 0.001, CHUNK_M - 0.001}};
    const jostle_region_options options = {.size = sizeof options, .max = {bounds.max[0], bounds.max[1]}};
    jostle_region *region = NULL;
    uint64_t start_ns = monotonic_ns();
    jostle_status status = jostle_store_begin(filled->store, &options, &region);
    if (status != JOSTLE_OK) return status;
    keep_worst(&stats->worst_begin_ms, start_ns);
    for (uint32_t row = 0; row < region->count; row++)
        take_random_step(&region->agents[row], &bounds, stats->cycle_count);
    start_ns = monotonic_ns();
    status = jostle_region_end(region, NULL);
    keep_worst(&stats->worst_end_ms, start_ns);
    if (status != JOSTLE_OK || ++stats->cycle_count % CYCLES_PER_SYNC != 0) return status;
    start_ns = monotonic_ns();
    status = jostle_store_sync(filled->store);
    keep_worst(&stats->worst_sync_ms, start_ns);
    return status;
}

static bool play_beside(const struct filled_store *filled, struct importer *importer,
                        struct import_delays *stats, struct error *error) {
    pthread_t thread;
    jostle_status status = JOSTLE_OK;
    const uint64_t start_ns = monotonic_ns();
    if (thread_start(&thread, "importer", 0, import_main, importer) != 0)
        return error_set(error, "cannot start a thread");
    while (status == JOSTLE_OK && !importer->is_done) {
        const uint64_t next_ns = monotonic_ns() + CYCLE_NS;
        status = play_cycle_during_import(filled, stats);
        sleep_until(next_ns);
    }
    pthread_join(thread, NULL);
    stats->import_s = (double)(monotonic_ns() - start_ns) / NS_PER_S;
    if (status != JOSTLE_OK) return error_from_library(error);
    return importer->has_succeeded || error_set(error, "%s", importer->error.text);
}

/* Doubles the store with an import on another thread, while a game runs a cycle on the first ten chunks at 60
 * Hz. */
static bool measure_import_delays(const struct filled_store *filled, struct import_delays *stats,
                                  struct error *error) {
    struct importer importer = {.filled.layout = filled->layout, .first_region = filled->layout.region_count};
    importer.filled.layout.region_count *= 2;
    if (jostle_store_open(jostle_store_get_info(filled->store)->options, &importer.filled.store) != JOSTLE_OK)
        return error_from_library(error);
    const bool is_measured = play_beside(filled, &importer, stats, error);
    jostle_store_close(importer.filled.store);
    return is_measured;
}

/* ---- Measuring time */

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
    struct filled_store small, large;
    sqlite3 *peer;
    uint32_t cycle_count; /* in a round */
};

static void keep_min(double *min, double value) {
    if (*min == 0 || value < *min) *min = value;
}

/* Ends a round, and keeps its times if its median is the best so far. */
static bool keep_best(struct filled_store *filled, struct cycle_times *best, struct error *error) {
    const struct cycle_times times = {
        duration_window_percentile_ms(&filled->begins, 50), duration_window_percentile_ms(&filled->ends, 50),
        duration_window_percentile_ms(&filled->sums, 50), duration_window_percentile_ms(&filled->sums, 99)};
    if (best->median_ms == 0 || times.median_ms < best->median_ms) *best = times;
    return filled_store_sync(filled, error);
}

static void begin_round(struct filled_store *filled) {
    filled->begins = filled->ends = filled->sums = (struct duration_window){.added = 0};
}

/* Alternates between the stores after every cycle, because the machine's speed drifts by more than they may
 * differ. */
static bool time_both_stores(struct bench *bench, struct store_study *study, struct error *error) {
    begin_round(&bench->small);
    begin_round(&bench->large);
    for (uint32_t cycle = 0; cycle < bench->cycle_count; cycle++)
        if (!filled_store_cycle(&bench->small, false, error) ||
            !filled_store_cycle(&bench->large, false, error))
            return false;
    return keep_best(&bench->small, &study->small, error) && keep_best(&bench->large, &study->large, error);
}

static bool time_churn(struct bench *bench, struct store_study *study, struct error *error) {
    begin_round(&bench->small);
    for (uint32_t cycle = 0; cycle < bench->cycle_count; cycle++)
        if (!filled_store_cycle(&bench->small, true, error)) return false;
    return keep_best(&bench->small, &study->churning, error);
}

static bool time_others(const struct bench *bench, uint32_t round, struct store_study *study,
                        struct error *error) {
    const struct run_spec swarm =
        plan_trial(bench->plan, SCENE_SWARM, region_entity_count(bench->small.layout));
    struct progress progress = progress_begin(stderr, "the store's study, swarm", swarm.frame_count, 1);
    struct run_result outcome;
    uint64_t peer_ns = 0;
    if (!run_bench_scene(bench->daemon.socket.text, NULL, &swarm, &progress, &outcome, error) ||
        !sqlite_peer_cycle(bench->peer, bench->small.layout, round, &peer_ns, error))
        return false;
    keep_min(&study->swarm_ms, outcome.stats.median_ms);
    keep_min(&study->peer_ms, (double)peer_ns / NS_PER_MS);
    return true;
}

/* Times the frames of a small world at 60 Hz. With `has_cycles`, store cycles run back to back meanwhile. */
static bool time_neighbour(struct bench *bench, bool has_cycles, struct summary *frame_ms,
                           struct error *error) {
    struct game_group group = {.count = 1, .games = {scaled_swarm_game(bench->plan, NEIGHBOUR_AGENTS)}};
    group.games[0].is_paced = true;
    bool played = game_group_start(&group, bench->daemon.socket.text, error);
    const uint64_t end_ns = monotonic_ns() + bench->plan->frame_count * TICK_NS;
    while (played && has_cycles && monotonic_ns() < end_ns)
        played = filled_store_cycle(&bench->small, false, error);
    played = played && game_group_await_end(&group, error);
    struct samples samples = {0};
    for (uint32_t i = 0; played && i < group.logs[0]->frame_count; i++)
        samples_add(&samples, group.logs[0]->frames[i].frame_ms);
    *frame_ms = samples_summarise(&samples);
    game_group_end(&group);
    return played;
}

/* ---- Measuring memory */

/* An import caches nothing, so loading every region shows what a resting entity costs. The first region is
 * left out, because it also faults in the memory that is shared with the game. */
static bool measure_resting_memory(const struct bench *bench, struct store_study *study,
                                   struct error *error) {
    const struct filled_store *filled = &bench->large;
    const double region_size = region_entity_count(filled->layout);
    struct duration_window visits = {.added = 0};
    uint64_t first_bytes = 0;
    for (uint32_t region = 0; region < filled->layout.region_count; region++) {
        const uint64_t start_ns = monotonic_ns();
        if (!filled_store_load_region(filled, region, error)) return false;
        duration_window_add(&visits, monotonic_ns() - start_ns);
        if (region == 0) first_bytes = private_daemon_resident_bytes(&bench->daemon);
    }
    study->cold_ms = duration_window_percentile_ms(&visits, 50);
    study->memory_bytes = (double)(private_daemon_resident_bytes(&bench->daemon) - first_bytes) /
                          (region_size * (LARGE_REGIONS - 1));
    study->file_bytes =
        (double)jostle_store_get_info(filled->store)->file_bytes / (region_size * LARGE_REGIONS);
    return true;
}

/* The large store is closed first, because its size would hide any growth. */
static bool measure_churn_memory(struct bench *bench, struct store_study *study, struct error *error) {
    jostle_store_close(bench->large.store);
    bench->large.store = NULL;
    for (uint32_t round = 0; round < 3; round++) {
        if (!time_churn(bench, study, error)) return false;
        *(round == 0 ? &study->early_churn_bytes : &study->late_churn_bytes) =
            private_daemon_resident_bytes(&bench->daemon);
    }
    return true;
}

/* ---- The whole study and its targets */

static bool measure(struct bench *bench, struct store_layout layout, struct store_study *study,
                    struct error *error) {
    const char *socket = bench->daemon.socket.text;
    if (!filled_store_create(&bench->small, socket, "small",
                             (struct store_layout){layout.columns, layout.rows, SMALL_REGIONS}, error) ||
        !filled_store_create(&bench->large, socket, "large",
                             (struct store_layout){layout.columns, layout.rows, LARGE_REGIONS}, error) ||
        !(bench->peer = sqlite_peer_create(bench->small.layout, error)) ||
        !measure_resting_memory(bench, study, error))
        return false;
    for (uint32_t round = 0; round < bench->plan->round_count; round++)
        if (!time_both_stores(bench, study, error) || !time_others(bench, round, study, error)) return false;
    return time_neighbour(bench, false, &study->alone_ms, error) &&
           time_neighbour(bench, true, &study->beside_ms, error) &&
           measure_churn_memory(bench, study, error) &&
           measure_import_delays(&bench->small, &study->importing, error);
}

static void print_times(const char *name, uint32_t entity_count, const struct cycle_times *times) {
    printf("    %-22s%11s%8.2f%8.2f%8.2f%8.2f\n", name, format_number(entity_count).text, times->begin_ms,
           times->end_ms, times->median_ms, times->p99_ms);
}

static void print_study(const struct store_study *study, uint32_t region_size) {
    printf("\nStore: a region of %s entities\n", format_number(region_size).text);
    printf("    %-22s%11s%8s%8s%8s%8s\n", "ms", "store of", "begin", "end", "both", "p99");
    print_times("all move", region_size * SMALL_REGIONS, &study->small);
    print_times("all move", region_size * LARGE_REGIONS, &study->large);
    print_times("a tenth are replaced", region_size * SMALL_REGIONS, &study->churning);
    printf("    %-22s%11s%8.2f\n", "read from the file",
           format_number((uint64_t)region_size * LARGE_REGIONS).text, study->cold_ms);
    printf("    %-22s%11s%24.2f\n", "SQLite with an R*Tree",
           format_number((uint64_t)region_size * SMALL_REGIONS).text, study->peer_ms);
    printf("    %-33s%24.2f\n", "a frame of swarm", study->swarm_ms);
    printf("    %-33s%24.2f%8.2f\n", "a small world's frame, alone", study->alone_ms.median,
           study->alone_ms.p99);
    printf("    %-33s%24.2f%8.2f\n", "the same, beside such regions", study->beside_ms.median,
           study->beside_ms.p99);
    printf("    an import of %s rows takes %.2f s; at worst, another region then takes %.1f ms to begin, "
           "%.1f to end "
           "and %.0f to sync\n",
           format_number((uint64_t)region_size * SMALL_REGIONS).text, study->importing.import_s,
           study->importing.worst_begin_ms, study->importing.worst_end_ms, study->importing.worst_sync_ms);
}

bool store_study_run(const struct plan *plan, struct store_study *study, struct error *error) {
    const struct store_layout layout =
        plan_largest_size(plan) >= LARGE_CROWD
            ? (struct store_layout){.columns = STANDARD_COLUMNS, .rows = STANDARD_ROWS}
            : (struct store_layout){.columns = 1 + plan_largest_size(plan) / CHUNK_ENTITIES, .rows = 1};
    struct bench bench = {.plan = plan,
                          .cycle_count = plan->frame_count < TIMED_FRAMES ? plan->frame_count : TIMED_FRAMES};
    *study = (struct store_study){.ran = true,
                                  .is_standard = plan_largest_size(plan) >= LARGE_CROWD &&
                                                 plan->frame_count == SCENE_FRAMES && plan->substeps == 0 &&
                                                 plan->solver == 0};
    if (!start_built_daemon(&bench.daemon, error)) return false;
    const bool measured = measure(&bench, layout, study, error);
    sqlite3_close(bench.peer);
    jostle_store_close(bench.small.store);
    jostle_store_close(bench.large.store);
    if (measured) print_study(study, region_entity_count(bench.small.layout));
    return private_daemon_stop(&bench.daemon, error) && measured;
}

const char *const store_target_descriptions[STORE_TARGET_COUNT] = {
    [TARGET_REGION] = "begin and end of a region of 100,000: at most one frame of swarm 100,000",
    [TARGET_SQLITE] = "the same: at least 20 times as fast as SQLite in memory with an R*Tree",
    [TARGET_STORE_SIZE] = "the same in a store of 10 million: within 20% of that in a store of 1 million",
    [TARGET_RESTING] = "a resting entity: at most 1.5 times its payload",
    [TARGET_CHURN] = "steady churn: memory grows by under 5% from the first third to the last",
    [TARGET_IMPORT] = "during an import of a million rows, another region's commit waits under 100 ms",
};

struct judgement store_target_judge(enum store_target target, const struct store_study *study) {
    if (!study->ran) return not_judged_without_study("store");
    if (!study->is_standard) return not_judged_with_other_settings();
    const double small_ms = study->small.median_ms, large_ms = study->large.median_ms;
    const double early_mib = (double)study->early_churn_bytes / (1 << 20),
                 late_mib = (double)study->late_churn_bytes / (1 << 20);
    switch (target) {
    case TARGET_REGION:
        return make_judgement(verdict_of(small_ms <= study->swarm_ms), "%.2f times, %.2f against %.2f ms",
                              small_ms / study->swarm_ms, small_ms, study->swarm_ms);
    case TARGET_SQLITE:
        return make_judgement(verdict_of(study->peer_ms >= 20 * small_ms), "%.0f times, %.2f against %.0f ms",
                              study->peer_ms / small_ms, small_ms, study->peer_ms);
    case TARGET_STORE_SIZE:
        return make_judgement(verdict_of(fabs(large_ms / small_ms - 1) <= 0.2),
                              "%.2f times, %.2f against %.2f ms", large_ms / small_ms, large_ms, small_ms);
    case TARGET_RESTING:
        return make_judgement(verdict_of(fmax(study->memory_bytes, study->file_bytes) <= 1.5 * PAYLOAD_BYTES),
                              "%.2f times its %d bytes in memory, and %.2f times on disk",
                              study->memory_bytes / PAYLOAD_BYTES, PAYLOAD_BYTES,
                              study->file_bytes / PAYLOAD_BYTES);
    case TARGET_IMPORT:
        return make_judgement(verdict_of(study->importing.worst_end_ms < 100),
                              "%.1f ms at worst, in %u commits over %.1f s", study->importing.worst_end_ms,
                              study->importing.cycle_count, study->importing.import_s);
    default:
        return make_judgement(verdict_of(late_mib < 1.05 * early_mib), "from %.1f to %.1f MiB", early_mib,
                              late_mib);
    }
}
