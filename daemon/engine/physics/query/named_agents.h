/* Finds the agents that queries name by id. The ids go into a hash table, in which every agent then looks
 * itself up. So the cost of a few queries is one lookup for each agent in a table that stays in the cache.
 *
 * Threads: the tasks of one step may run at once. The steps are clear, add, find and get. */
#pragma once
#include "daemon/engine/physics/query/final_agents.h"

#define NO_AGENT UINT32_MAX

struct named_agent {
    _Atomic uint64_t id; /* 0 if the cell is empty */
    double feet[3];
    float head_height; /* above the feet */
    uint32_t index;    /* in the game's arrays, or NO_AGENT if the frame has not accepted it */
};

struct named_agents {
    struct named_agent *cells;
    uint32_t cell_count;
    uint64_t factor;
};

void named_agents_allocate(struct named_agents *table, struct bump_allocator *allocator, uint32_t max_count);

/* Sizes the table for `count` ids, and returns the task count for named_agents_clear. */
uint32_t named_agents_begin(struct named_agents *table, uint32_t count, uint64_t seed);
void named_agents_clear(const struct named_agents *table, uint32_t task);

/* The id must not be 0. It may be added again. */
void named_agents_add(const struct named_agents *table, uint64_t id);

/* It has final_agent_tasks tasks. */
void named_agents_find(const struct named_agents *table, const struct crowd *crowd, uint32_t task);

static inline struct named_agent *named_agent_home(const struct named_agents *table, uint64_t id) {
    return &table->cells[hash_to_range(mix64(id) * table->factor, table->cell_count)];
}

/* Returns the id's cell, or an empty one. */
struct named_agent *named_agents_get(const struct named_agents *table, uint64_t id);
