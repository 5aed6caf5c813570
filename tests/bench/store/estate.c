#include "tests/bench/store/estate.h"

#include "client/ctl/cli/interrupt.h"
#include "client/lib/store/store_admin.h"

static bool check(jostle_status status, struct error *error) {
    return (status == JOSTLE_OK && !interrupt_pending()) || error_set(error, "%s", jostle_last_error());
}

static jostle_status spawn_with_components(jostle_region *region, const jostle_agent *agent) {
    uint32_t row = 0;
    const jostle_status status = jostle_region_spawn(region, agent, &row);
    if (status == JOSTLE_OK) region->columns[0].present[row] = region->columns[1].present[row] = 1;
    return status;
}

jostle_status estate_import(const struct estate *estate, uint32_t first_region) {
    const struct belongings sized;
    const jostle_component components[] = {{"health", sizeof sized.health, 0},
                                           {"pack", sizeof sized.pack, 0}};
    jostle_region *batch = NULL;
    struct import_outcome outcome;
    jostle_status status = store_import_begin(estate->store, components, 2, 0, &batch);
    for (uint32_t i = first_region * land_region_size(estate->land);
         status == JOSTLE_OK && i < estate->land.region_count * land_region_size(estate->land); i++) {
        const jostle_agent agent = land_entity(estate->land, i);
        status = spawn_with_components(batch, &agent);
        if (status == JOSTLE_OK && batch->count == batch->max_entities)
            status = store_import_send(batch, &outcome.bad_row);
    }
    return status == JOSTLE_OK ? store_import_commit(batch, NULL, &outcome) : status;
}

bool estate_create(struct estate *estate, const char *socket, const char *name, struct land land,
                   struct error *error) {
    const jostle_store_options options = {.size = sizeof options,
                                          .socket = socket,
                                          .name = name,
                                          .max_entities = land_region_size(land),
                                          .chunk_size = CHUNK_M};
    *estate = (struct estate){.land = land};
    return check(jostle_store_open(&options, &estate->store), error) &&
           check(estate_import(estate, 0), error);
}

static bool begin(const struct estate *estate, uint32_t number, jostle_region **region, struct error *error) {
    const struct plot plot = land_plot(estate->land, number);
    const jostle_region_options options = {
        .size = sizeof options, .min = {plot.min[0], plot.min[1]}, .max = {plot.max[0], plot.max[1]}};
    return check(jostle_store_begin(estate->store, &options, region), error) &&
           ((*region)->count == land_region_size(estate->land) ||
            error_set(error, "a region has %u entities", (*region)->count));
}

static jostle_status replace_a_tenth(jostle_region *region, uint32_t lap) {
    jostle_status status = JOSTLE_OK;
    for (uint32_t row = lap % 10; status == JOSTLE_OK && row < region->count; row += 10) {
        jostle_agent heir = region->agents[row];
        heir.id = 0;
        status = jostle_region_remove(region, row);
        if (status == JOSTLE_OK) status = spawn_with_components(region, &heir);
    }
    return status;
}

bool estate_lap(struct estate *estate, bool churns, struct error *error) {
    const struct plot plot = land_plot(estate->land, 0);
    const uint32_t lap = estate->lap_count++;
    jostle_region *region = NULL;
    const uint64_t start_ns = monotonic_ns();
    if (!begin(estate, 0, &region, error)) return false;
    const uint64_t begin_ns = monotonic_ns() - start_ns;
    uint64_t *health = region->columns[0].values;
    for (uint32_t row = 0; row < region->count; row++) {
        land_stroll(&region->agents[row], &plot, lap);
        health[row]++;
    }
    if (churns && !check(replace_a_tenth(region, lap), error)) return false;
    const uint64_t resume_ns = monotonic_ns();
    if (!check(jostle_region_end(region, NULL), error)) return false;
    const uint64_t end_ns = monotonic_ns() - resume_ns;
    laps_add(&estate->begins, begin_ns);
    laps_add(&estate->ends, end_ns);
    laps_add(&estate->sums, begin_ns + end_ns);
    return true;
}

bool estate_visit(const struct estate *estate, uint32_t region, struct error *error) {
    jostle_region *visited = NULL;
    const bool begun = begin(estate, region, &visited, error);
    jostle_region_abandon(visited);
    return begun;
}

bool estate_sync(const struct estate *estate, struct error *error) {
    return check(jostle_store_sync(estate->store), error);
}
