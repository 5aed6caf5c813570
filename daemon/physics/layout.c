#include "daemon/physics/layout.h"

struct arena {
    char *base; /* NULL while only measuring */
    size_t used_bytes;
};

/* The extra line lets a vector load start at any element, and staggers the arrays in the cache. */
static void *take(struct arena *arena, size_t count, size_t element_bytes) {
    void *array = arena->base ? arena->base + arena->used_bytes : NULL;
    arena->used_bytes += (count * element_bytes + 63) / 64 * 64 + 64;
    return array;
}

static struct footprints take_footprints(struct arena *arena, size_t count) {
    struct footprints footprints;
    footprints.x = take(arena, count, sizeof(int32_t));
    footprints.y = take(arena, count, sizeof(int32_t));
    footprints.reach = take(arena, count, sizeof(float));
    return footprints;
}

enum { LEAST_CHUNK_AGENTS = 512, WANTED_CHUNKS = 32 };

static uint32_t chunk_agents(uint32_t agent_count) {
    uint32_t agents = LEAST_CHUNK_AGENTS;
    while (agents < MAX_CHUNK_AGENTS && agent_count > 2 * WANTED_CHUNKS * agents) agents *= 2;
    return agents;
}

/* Never falls as the count grows, so that a smaller frame always fits. */
static size_t most_chunks(uint32_t agent_count) {
    const size_t small = agent_count / LEAST_CHUNK_AGENTS, large = agent_count / MAX_CHUNK_AGENTS;
    const size_t usual = (size_t)2 * WANTED_CHUNKS;
    return 1 + (small < usual ? small : large > usual ? large : usual);
}

static uint32_t most_slots(uint32_t agent_count) {
    const uint32_t tiers = agent_count < MAX_TIERS ? agent_count : MAX_TIERS;
    return round_up(agent_count, TASK_SLOTS) + tiers * TASK_SLOTS;
}

static void take_busy_arrays(struct crowd *crowd, struct arena *arena, uint32_t agent_count) {
    const size_t inputs = (size_t)agent_count + GROUP_SLOTS, slots = (size_t)most_slots(agent_count) + 1;
    crowd->staged = take(arena, inputs, sizeof *crowd->staged);
    crowd->ids = take(arena, inputs, sizeof *crowd->ids);
    crowd->inputs = take_footprints(arena, inputs);
    crowd->chunks = take(arena, most_chunks(agent_count), sizeof *crowd->chunks);
    crowd->partition.entries = take(arena, inputs, sizeof(struct entry));
    crowd->partition.starts = take(arena, most_chunks(agent_count) * (MAX_BANDS + 1), sizeof(uint16_t));
    crowd->batches = take(arena, slots / TASK_SLOTS, sizeof *crowd->batches);
    crowd->members = take(arena, slots, sizeof *crowd->members);
    crowd->footprints = take_footprints(arena, slots);
    crowd->lookouts = take(arena, slots, sizeof *crowd->lookouts);
    crowd->stances = take(arena, slots, sizeof *crowd->stances);
    crowd->extents = take(arena, slots, sizeof *crowd->extents);
    crowd->slots = take(arena, slots, sizeof *crowd->slots);
    crowd->groups = take(arena, slots / GROUP_SLOTS, sizeof *crowd->groups);
    crowd->busy_pairs = take(arena, slots / TASK_SLOTS * BUSY_PAIR_WORDS, sizeof(uint32_t));
    crowd->bucket_starts = take(arena, grid_most_buckets(agent_count), sizeof(uint32_t));
}

static size_t busy_bytes(uint32_t max_agents) {
    struct crowd unused;
    struct arena arena = {NULL, 0};
    take_busy_arrays(&unused, &arena, max_agents);
    return arena.used_bytes;
}

struct solver_memory layout_size(uint32_t max_agents) {
    const size_t slots = (size_t)max_agents + (size_t)MAX_TIERS * GROUP_SLOTS;
    const size_t spare_words = slots * (LEAST_NEIGHBOURS + 1 + ROW_SLACK) +
                               (size_t)max_agents * SPARE_NEIGHBOURS_PER_AGENT + SPARE_NEIGHBOURS;
    const size_t busy = busy_bytes(max_agents);
    return (struct solver_memory){busy, busy + spare_words * sizeof(uint32_t)};
}

void layout_arrays(struct crowd *crowd, char *memory, uint32_t max_agents) {
    const uint32_t agent_count = crowd->frame.agent_count;
    struct arena arena = {memory, 0};
    take_busy_arrays(crowd, &arena, agent_count);
    crowd->spare_pairs = (void *)(memory + busy_bytes(max_agents));
    crowd->partition.chunk_agents = chunk_agents(agent_count);
    crowd->partition.chunk_count = (agent_count + chunk_agents(agent_count) - 1) / chunk_agents(agent_count);
}

static void place_nobody(struct crowd *crowd) {
    crowd->nobody = crowd->grid.slot_count;
    /* Off the origin, where a real agent is likely to stand and would take the slow path for one spot. */
    const uint32_t aside = 0x55555555U;
    crowd->slots[crowd->nobody] =
        (struct slot){.across = {{.x = aside}, {.x = aside}}, .radius = -1e15f, .mass = 1.0f};
    crowd->stances[crowd->nobody] = (struct stance){INT32_MIN, INT32_MAX, UINT32_MAX, UINT32_MAX};
    crowd->members[crowd->nobody] = (struct entry){0};
}

void layout_batches(struct crowd *crowd) {
    uint32_t *spare = crowd->spare_pairs;
    crowd->batch_count = 0;
    for (uint32_t i = 0; i < crowd->grid.tier_count; i++) {
        const struct tier *tier = &crowd->grid.tiers[i];
        for (uint32_t done = 0; done < tier->count; done += TASK_SLOTS) {
            const uint32_t count = tier->count - done < TASK_SLOTS ? tier->count - done : TASK_SLOTS;
            crowd->batches[crowd->batch_count] = (struct batch){
                .first_slot = tier->first_slot + done,
                .end_slot = tier->first_slot + done + count,
                .neighbour_limit = tier->neighbour_limit,
                .pairs = crowd->busy_pairs + (size_t)crowd->batch_count * BUSY_PAIR_WORDS,
                .spilled_pairs = spare,
            };
            crowd->batch_count++;
            spare += (size_t)round_up(count, GROUP_SLOTS) * (tier->neighbour_limit + 1 + ROW_SLACK);
        }
    }
    place_nobody(crowd);
}
