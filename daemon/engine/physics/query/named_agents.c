#include "daemon/engine/physics/query/named_agents.h"

enum { TASK_CELLS = 4096, CELLS_PER_ID = 2, PREFETCH_AGENTS = 16 };

void named_agents_allocate(struct named_agents *table, struct bump_allocator *allocator, uint32_t max_count) {
    BUMP_ARRAY(allocator, table->cells, (size_t)max_count * CELLS_PER_ID);
}

uint32_t named_agents_begin(struct named_agents *table, uint32_t count, uint64_t seed) {
    table->cell_count = count * CELLS_PER_ID;
    table->factor = mix64(seed + GOLDEN_GAMMA) | 1;
    return (table->cell_count + TASK_CELLS - 1) / TASK_CELLS;
}

void named_agents_clear(const struct named_agents *table, uint32_t task) {
    for (uint32_t i = task * TASK_CELLS; i < min_u32((task + 1) * TASK_CELLS, table->cell_count); i++) {
        atomic_init(&table->cells[i].id, 0);
        table->cells[i].index = NO_AGENT;
    }
}

static struct named_agent *next_cell(const struct named_agents *table, struct named_agent *cell) {
    return cell + 1 < table->cells + table->cell_count ? cell + 1 : table->cells;
}

void named_agents_add(const struct named_agents *table, uint64_t id) {
    for (struct named_agent *cell = named_agent_home(table, id);; cell = next_cell(table, cell)) {
        uint64_t occupant = atomic_load_explicit(&cell->id, memory_order_relaxed);
        if (occupant == 0 && atomic_compare_exchange_strong(&cell->id, &occupant, id)) return;
        if (occupant == id) return;
    }
}

struct named_agent *named_agents_get(const struct named_agents *table, uint64_t id) {
    for (struct named_agent *cell = named_agent_home(table, id);; cell = next_cell(table, cell)) {
        const uint64_t occupant = atomic_load_explicit(&cell->id, memory_order_relaxed);
        if (occupant == 0 || occupant == id) return cell;
    }
}

/* Accepted agents have distinct ids, so no two tasks write one cell. */
void named_agents_find(const struct named_agents *table, const struct crowd *crowd, uint32_t task) {
    struct final_agent agent, ahead;
    for (uint32_t cursor = 0; find_final_agent(crowd, task, &cursor, &agent); cursor++) {
        uint32_t later = cursor + PREFETCH_AGENTS;
        if (agent.slot != NO_SLOT && find_final_agent(crowd, task, &later, &ahead))
            PREFETCH(named_agent_home(table, ahead.id));
        struct named_agent *cell = named_agents_get(table, agent.id);
        if (atomic_load_explicit(&cell->id, memory_order_relaxed) == 0) continue;
        const struct capsule body = final_agent_capsule(crowd, &agent);
        memcpy(cell->feet, body.feet, sizeof cell->feet);
        cell->head_height = body.radius + body.spine;
        cell->index = agent.index;
    }
}
