#include "daemon/engine/physics/query_order.h"

#include <string.h>

#include "daemon/engine/physics/compiler.h"

static uint32_t task_queries(uint32_t query_count) {
    const uint32_t share = query_count / QUERY_BANDS;
    return share < LEAST_TASK_QUERIES  ? LEAST_TASK_QUERIES
           : share < MOST_TASK_QUERIES ? share
                                       : MOST_TASK_QUERIES;
}

void query_order_plan(struct query_order *order, const struct partition *partition, uint32_t query_count) {
    const uint32_t share = task_queries(query_count);
    *order = (struct query_order){
        .partition = partition, .query_count = query_count, .task_count = (query_count + share - 1) / share};
    for (uint32_t chunk = 0; chunk < partition->chunk_count; chunk++) {
        const uint16_t *starts = partition->starts + (size_t)chunk * (partition->band_count + 1);
        for (uint32_t band = 0; band <= partition->band_count; band++)
            order->band_firsts[band] += starts[band];
    }
}

/* A place among all the entries, taken in order of band. */
struct cut {
    uint32_t band, entry;
};

static struct cut cut_before(const struct query_order *order, uint32_t task) {
    const uint32_t *firsts = order->band_firsts, count = order->query_count;
    const uint32_t share = task_queries(count), entry = task * share;
    if (entry >= count) return (struct cut){0, count};
    uint32_t band = 0;
    while (firsts[band + 1] <= entry) band++;
    return (struct cut){band, entry - firsts[band] < 2 * share ? firsts[band] : entry};
}

/* Collects a task's entries. Returns how many they are. */
static uint32_t collect_entries(const struct query_order *order, uint32_t task, struct entry *entries) {
    const struct partition *partition = order->partition;
    const struct cut cut = cut_before(order, task);
    const uint32_t wanted = cut_before(order, task + 1).entry - cut.entry;
    uint32_t skipped = cut.entry - order->band_firsts[cut.band], count = 0;
    for (uint32_t band = cut.band; count < wanted; band++) {
        if (order->band_firsts[band] == order->band_firsts[band + 1]) continue;
        for (uint32_t chunk = 0; chunk < partition->chunk_count && count < wanted; chunk++) {
            const struct entry_run run = partition_run(partition, chunk, band);
            PREFETCH(run.end + 4); /* for the next band */
            const uint32_t length = (uint32_t)(run.end - run.begin),
                           passed = skipped < length ? skipped : length;
            skipped -= passed;
            for (uint32_t i = passed; i < length && count < wanted; i++) entries[count++] = run.begin[i];
        }
    }
    return count;
}

/* Orders entries by key, nearly. Queries then sweep along the rows, which the processor sees coming. */
static void order_entries(const struct entry *entries, uint32_t count, struct entry *ordered) {
    uint32_t low = UINT32_MAX, high = 0, shift = 0;
    for (uint32_t i = 0; i < count; i++) {
        low = entries[i].key < low ? entries[i].key : low;
        high = entries[i].key > high ? entries[i].key : high;
    }
    while ((high - low) >> shift >= count) shift++;
    const uint32_t place_count = ((high - low) >> shift) + 1;
    uint16_t places[TASK_ROOM + 1];
    memset(places, 0, (place_count + 1) * sizeof *places);
    for (uint32_t i = 0; i < count; i++) places[((entries[i].key - low) >> shift) + 1]++;
    for (uint32_t i = 0; i < place_count; i++) places[i + 1] += places[i];
    for (uint32_t i = 0; i < count; i++) ordered[places[(entries[i].key - low) >> shift]++] = entries[i];
}

uint32_t query_order_list(const struct query_order *order, uint32_t task, struct entry entries[TASK_ROOM]) {
    struct entry collected[TASK_ROOM];
    const uint32_t count = collect_entries(order, task, collected);
    if (count > 0) order_entries(collected, count, entries);
    return count;
}
