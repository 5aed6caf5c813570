/* Cuts queries that have been partitioned by band of the grid into tasks, and orders each task's. */
#pragma once
#include "daemon/engine/physics/partition.h"

enum { QUERY_BANDS = 256 };

/* A task takes about a band's worth of queries, and up to twice as many again so as to start where a band
 * does. */
enum { LEAST_TASK_QUERIES = 256, MOST_TASK_QUERIES = 4096, TASK_ROOM = 3 * MOST_TASK_QUERIES };

struct query_order {
    const struct partition *partition;
    uint32_t query_count, task_count;
    uint32_t band_firsts[QUERY_BANDS + 1];
};

/* Once every chunk is partitioned. */
void query_order_plan(struct query_order *order, const struct partition *partition, uint32_t query_count);

/* Gives a task's entries, nearly in order of key. Returns how many they are. */
uint32_t query_order_list(const struct query_order *order, uint32_t task, struct entry entries[TASK_ROOM]);
