#include "tests/store/keeper.h"

#include <stdio.h>

jostle_status try_store(jostle_store_options options, jostle_store **store) {
    jostle_store *opened = NULL;
    options.size = sizeof options;
    if (!options.name) options.name = "land";
    const jostle_status status = jostle_store_open(&options, &opened);
    if (store)
        *store = opened;
    else
        jostle_store_close(opened);
    return status;
}

jostle_store *open_land(void) {
    jostle_store *store = NULL;
    assert_ok(try_store((jostle_store_options){.chunk_size = 10, .max_entities = 4096}, &store));
    return store;
}

jostle_region_options box(double min_x, double min_y, double max_x, double max_y) {
    return (jostle_region_options){
        .size = sizeof(jostle_region_options), .min = {min_x, min_y}, .max = {max_x, max_y}};
}

jostle_region *begin(jostle_store *store, jostle_region_options options) {
    jostle_region *region = NULL;
    assert_ok(jostle_store_begin(store, &options, &region));
    return region;
}

jostle_region *begin_optimistic(jostle_store *store, jostle_region_options options) {
    options.flags = JOSTLE_REGION_OPTIMISTIC;
    return begin(store, options);
}

jostle_status try_begin(jostle_store *store, jostle_region_options options) {
    jostle_region *region = NULL;
    const jostle_status status = jostle_store_begin(store, &options, &region);
    jostle_region_abandon(region);
    return status;
}

uint64_t end(jostle_region *region) {
    uint64_t commit = 0;
    assert_ok(jostle_region_end(region, &commit));
    return commit;
}

jostle_agent agent_at(uint64_t id, double x, double y) {
    return (jostle_agent){.id = id, .position = {x, y}, .radius = 0.4f, .height = 1.8f, .mass = 80};
}

uint32_t spawn(jostle_region *region, uint64_t id, double x, double y) {
    const jostle_agent agent = agent_at(id, x, y);
    uint32_t row = 0;
    assert_ok(jostle_region_spawn(region, &agent, &row));
    return row;
}

static jostle_region *begin_far_off(jostle_store *store) { return begin(store, box(-9e5, 9e5, -9e5, 9e5)); }

uint64_t plant(jostle_store *store, uint64_t id, double x, double y) {
    jostle_region *region = begin_far_off(store);
    spawn(region, id, x, y);
    return end(region);
}

void plant_field(jostle_store *store, uint64_t first_id, uint32_t count) {
    for (uint32_t done = 0; done < count;) {
        jostle_region *region = begin_far_off(store);
        for (; done < count && region->count < region->max_entities; done++) {
            const uint32_t row = done / 100;
            spawn(region, first_id + done, done % 100 + 0.5, row + 0.5);
        }
        end(region);
    }
}

jostle_agent *agent_of(const jostle_region *region, uint64_t id) {
    uint32_t row = 0;
    assert_ok(jostle_region_find(region, id, &row));
    return &region->agents[row];
}

jostle_agent stored(jostle_store *store, uint64_t id) {
    jostle_agent agent;
    assert_ok(jostle_store_find(store, id, &agent));
    return agent;
}

const jostle_store_info *refreshed(jostle_store *store) {
    assert_ok(jostle_store_refresh(store));
    return jostle_store_get_info(store);
}

uint32_t define(jostle_store *store, const char *name, uint32_t size_bytes) {
    uint32_t component = 0;
    assert_ok(jostle_store_define(store, name, size_bytes, &component));
    return component;
}

void *value_of(const jostle_region *region, uint32_t component, uint32_t row) {
    const jostle_column *column = &region->columns[component];
    return (char *)column->values + (size_t)row * column->size_bytes;
}

void assert_sound(jostle_store *store, uint64_t entity_count) {
    struct store_totals totals;
    assert_ok(store_check(store, NULL, &totals));
    assert_int_equal(totals.entity_count, entity_count);
}

const char *state_file(const struct test_daemon *daemon, const char *name) {
    static char path[400];
    (void)snprintf(path, sizeof path, "%s/jostle/%s", daemon->folder, name);
    return path;
}
