#include "tests/bench/store/importing.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#define LAP_NS (NS_PER_S / 60)
enum { GAME_CHUNKS = 10, LAPS_PER_SYNC = 30 };

struct importer {
    struct estate estate;
    uint32_t first_region;
    _Atomic bool is_done;
    bool has_succeeded;
    struct error error;
};

static void *import_main(void *argument) {
    struct importer *importer = argument;
    importer->has_succeeded = estate_import(&importer->estate, importer->first_region) == JOSTLE_OK ||
                              error_set(&importer->error, "%s", jostle_last_error());
    importer->is_done = true;
    return NULL;
}

static void keep_worst(double *worst_ms, uint64_t start_ns) {
    *worst_ms = fmax(*worst_ms, (double)(monotonic_ns() - start_ns) / NS_PER_MS);
}

static jostle_status play_lap(const struct estate *estate, struct importing *figures) {
    const uint32_t columns = estate->land.columns < GAME_CHUNKS ? estate->land.columns : GAME_CHUNKS;
    const struct plot plot = {{0, 0}, {columns * CHUNK_M - 0.001, CHUNK_M - 0.001}};
    const jostle_region_options options = {.size = sizeof options, .max = {plot.max[0], plot.max[1]}};
    jostle_region *region = NULL;
    uint64_t start_ns = monotonic_ns();
    jostle_status status = jostle_store_begin(estate->store, &options, &region);
    if (status != JOSTLE_OK) return status;
    keep_worst(&figures->worst_begin_ms, start_ns);
    for (uint32_t row = 0; row < region->count; row++)
        land_stroll(&region->agents[row], &plot, figures->lap_count);
    start_ns = monotonic_ns();
    status = jostle_region_end(region, NULL);
    keep_worst(&figures->worst_end_ms, start_ns);
    if (status != JOSTLE_OK || ++figures->lap_count % LAPS_PER_SYNC != 0) return status;
    start_ns = monotonic_ns();
    status = jostle_store_sync(estate->store);
    keep_worst(&figures->worst_sync_ms, start_ns);
    return status;
}

static bool play_beside(const struct estate *estate, struct importer *importer, struct importing *figures,
                        struct error *error) {
    pthread_t thread;
    jostle_status status = JOSTLE_OK;
    const uint64_t start_ns = monotonic_ns();
    if (pthread_create(&thread, NULL, import_main, importer) != 0)
        return error_set(error, "cannot start a thread");
    while (status == JOSTLE_OK && !importer->is_done) {
        const uint64_t next_ns = monotonic_ns() + LAP_NS;
        status = play_lap(estate, figures);
        timing_sleep_until(next_ns);
    }
    pthread_join(thread, NULL);
    figures->import_s = (double)(monotonic_ns() - start_ns) / NS_PER_S;
    if (status != JOSTLE_OK) return error_set(error, "%s", jostle_last_error());
    return importer->has_succeeded || error_set(error, "%s", importer->error.text);
}

bool importing_measure(const struct estate *estate, struct importing *figures, struct error *error) {
    struct importer importer = {.estate.land = estate->land, .first_region = estate->land.region_count};
    importer.estate.land.region_count *= 2;
    if (jostle_store_open(jostle_store_get_info(estate->store)->options, &importer.estate.store) != JOSTLE_OK)
        return error_set(error, "%s", jostle_last_error());
    const bool is_measured = play_beside(estate, &importer, figures, error);
    jostle_store_close(importer.estate.store);
    return is_measured;
}
