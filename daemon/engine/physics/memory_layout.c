/* Sizes and places the arrays of crowd.h. Add a new array to one of the allocate_*_arrays functions. */
#include "daemon/engine/physics/memory_layout.h"

#include "daemon/engine/navigation/navigation.h"
#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/character/contact_cache.h"
#include "daemon/engine/physics/duplicate_ids.h"
#include "daemon/engine/physics/events/events.h"
#include "daemon/engine/physics/impulse/impulses.h"
#include "daemon/engine/physics/query/queries.h"
#include "daemon/engine/physics/resting/resting.h"

static struct footprints allocate_footprints(struct bump_allocator *allocator, size_t count) {
    struct footprints footprints;
    BUMP_ARRAY(allocator, footprints.x, count);
    BUMP_ARRAY(allocator, footprints.y, count);
    BUMP_ARRAY(allocator, footprints.reach, count);
    return footprints;
}

enum { WANTED_CHUNKS = 32 };

static uint32_t chunk_agents(uint32_t agent_count) {
    uint32_t agents = MIN_CHUNK_AGENTS;
    while (agents < MAX_CHUNK_AGENTS && agent_count > 2 * WANTED_CHUNKS * agents) agents *= 2;
    return agents;
}

static size_t max_chunks(uint32_t agent_count) {
    const size_t small = agent_count / MIN_CHUNK_AGENTS, large = agent_count / MAX_CHUNK_AGENTS;
    const size_t usual = (size_t)2 * WANTED_CHUNKS;
    return 1 + (small < usual ? small : large > usual ? large : usual);
}

/* Allocates the arrays that are needed before the grid is planned. */
static void allocate_first_arrays(struct crowd *crowd, struct bump_allocator *allocator,
                                  uint32_t agent_count) {
    const size_t inputs = (size_t)agent_count + GROUP_SLOTS, slots = (size_t)max_slots(agent_count) + 1;
    BUMP_ARRAY(allocator, crowd->input.staged, inputs); /* first, so that cached records stay in place */
    BUMP_ARRAY(allocator, crowd->input.changes, inputs);
    BUMP_ARRAY(allocator, crowd->input.footprints.reach, inputs);
    BUMP_ARRAY(allocator, crowd->input.chunks, max_chunks(agent_count));
    BUMP_ARRAY(allocator, crowd->input.partition.starts, max_chunks(agent_count) * (MAX_BANDS + 1));
    BUMP_ARRAY(allocator, crowd->input.bands, MAX_BANDS);
    BUMP_ARRAY(allocator, crowd->slots.planar[1], slots);
    BUMP_ARRAY(allocator, crowd->slots.vertical[1], slots);
    BUMP_ARRAY(allocator, crowd->slots.radius_mass, slots);
    BUMP_ARRAY(allocator, crowd->slots.spine_traits, slots);
}

/* Sharing memory shrinks the frame's working set. Each array on the
 * left is last read by PASS_SORT or earlier, and its host is first written after that pass. */
static void alias_early_arrays(struct crowd *crowd, struct bump_allocator *rest) {
    struct input_state *input = &crowd->input;
    const struct slots *slots = &crowd->slots;
    _Static_assert(sizeof *input->partition.entries <= sizeof **slots->planar &&
                       sizeof *input->ids <= sizeof **slots->vertical &&
                       sizeof *input->footprints.x <= sizeof *slots->radius_mass &&
                       sizeof *input->footprints.y <= sizeof *slots->spine_traits,
                   "an early array outgrows its host");
    input->partition.entries = (void *)slots->planar[1];
    input->ids = (void *)slots->vertical[1];
    input->footprints.x = (void *)slots->radius_mass;
    input->footprints.y = (void *)slots->spine_traits;
    /* layout_grid allocates from this address again, beginning with the larger broad.hot_pairs. */
    input->id_table = bump_alloc(rest, crowd->frame.counts.agents, sizeof(uint32_t[CELLS_PER_ID]));
}

/* Allocates the arrays that are sized by the grid, packed because a gap in a huge page wastes memory. */
static void allocate_grid_arrays(struct crowd *crowd, struct bump_allocator *allocator, size_t slots,
                                 uint32_t buckets) {
    BUMP_ARRAY(allocator, crowd->broad.hot_pairs, slots / TASK_SLOTS * HOT_PAIR_WORDS);
    BUMP_ARRAY(allocator, crowd->batches, slots / TASK_SLOTS);
    BUMP_ARRAY(allocator, crowd->slots.entries, slots + GROUP_SLOTS);
    crowd->broad.footprints = allocate_footprints(allocator, slots);
    BUMP_ARRAY(allocator, crowd->broad.extra_reaches, slots);
    BUMP_ARRAY(allocator, crowd->broad.pair_filters, slots + GROUP_SLOTS);
    BUMP_ARRAY(allocator, crowd->broad.extents, slots);
    BUMP_ARRAY(allocator, crowd->slots.planar[0], slots);
    BUMP_ARRAY(allocator, crowd->slots.vertical[0], slots);
    BUMP_ARRAY(allocator, crowd->slots.groups, slots / GROUP_SLOTS);
    BUMP_ARRAY(allocator, crowd->slots.starts, slots / GROUP_SLOTS);
    BUMP_ARRAY(allocator, crowd->broad.bucket_starts, buckets);
}

/* Allocates the arrays for AVBD, materials, geometry and steering. A frame without those features
 * never touches them. */
static void allocate_optional_arrays(struct crowd *crowd, struct bump_allocator *allocator, size_t slots) {
    const size_t avbd_slots = crowd->has.avbd ? slots : 0;
    for (uint32_t i = 0; i < 2; i++) BUMP_ARRAY(allocator, crowd->avbd.displacements[i], avbd_slots);
    crowd->avbd.hot_states =
        bump_alloc(allocator, avbd_slots / TASK_SLOTS * HOT_PAIR_WORDS, sizeof(float[PAIR_STATE_FLOATS]));
    BUMP_ARRAY(allocator, crowd->slots.activity, slots);
    BUMP_ARRAY(allocator, crowd->slots.materials, slots);
    BUMP_ARRAY(allocator, crowd->characters.ground, slots / GROUP_SLOTS);
    BUMP_ARRAY(allocator, crowd->characters.caches, slots);
    BUMP_ARRAY(allocator, crowd->steering.views, slots);
    BUMP_ARRAY(allocator, crowd->steering.slot_intents, slots);
}

/* Allocates the arrays that are sized by the world's capacity, after space for the largest frame's arrays. */
static struct solver_memory allocate_fixed_arrays(struct crowd *crowd, char *memory) {
    const struct solver_setup *setup = &crowd->setup;
    struct bump_allocator allocator = {NULL, 0};
    const size_t slot_capacity = (size_t)max_slots(setup->capacity.agents) + 1;
    allocate_first_arrays(crowd, &allocator, setup->capacity.agents);
    allocate_grid_arrays(crowd, &allocator, slot_capacity, grid_max_buckets(setup->capacity.agents));
    allocate_optional_arrays(crowd, &allocator, slot_capacity);
    allocator.base = memory;
    resting_allocate(&crowd->rest, &allocator, setup->capacity.agents, max_chunks(setup->capacity.agents));
    BUMP_ARRAY(&allocator, crowd->steering.intents, setup->capacity.goals > 0 ? setup->capacity.agents : 0);
    crowd->geometry_memory = bump_alloc(&allocator, static_geometry_bytes(setup->capacity.obstacles), 1);
    hostilities_allocate(&crowd->hostilities, &allocator, setup);
    crowd->impulses = bump_alloc(&allocator, impulses_bytes(setup), 1);
    /* The events are written before the first query is read, so these two share memory. */
    const size_t query_bytes = queries_bytes(setup), side_bytes = events_side_row_bytes(setup);
    void *shared = bump_alloc(&allocator, query_bytes > side_bytes ? query_bytes : side_bytes, 1);
    crowd->queries.work = shared;
    crowd->events.side_rows = shared;

    crowd->navigation =
        bump_alloc(&allocator, navigation_bytes(setup), 1); /* its cache fills from the start */
    const size_t dense_bytes = allocator.used_bytes;

    const size_t slots = (size_t)setup->capacity.agents + (size_t)MAX_TIERS * GROUP_SLOTS;
    const size_t spill_words =
        slots * (BASE_NEIGHBOURS + 1 + ROW_SLACK) + spare_neighbours(setup->capacity.agents);

    crowd->events.work = bump_alloc(&allocator, events_bytes(setup), 1);
    BUMP_ARRAY(&allocator, crowd->broad.spill_pairs, spill_words);
    crowd->avbd.spill_states =
        bump_alloc(&allocator, crowd->has.avbd ? spill_words : 0, sizeof(float[PAIR_STATE_FLOATS]));
    return (struct solver_memory){dense_bytes, allocator.used_bytes};
}

struct solver_memory layout_size(const struct solver_setup *setup) {
    struct crowd unused = {.setup = *setup, .has.avbd = setup->settings.solver == JOSTLE_SOLVER_AVBD};
    return allocate_fixed_arrays(&unused, NULL);
}

void layout_world(struct crowd *crowd, char *memory) {
    (void)allocate_fixed_arrays(crowd, memory);
    static_geometry_init(crowd->geometry_memory, crowd->setup.capacity.obstacles);
    if (crowd->setup.capacity.events > 0) events_init(crowd, crowd->events.work);
    crowd->navigation = navigation_init(crowd->navigation, &crowd->setup);
}

void layout_frame(struct crowd *crowd, char *memory) {
    const uint32_t agent_count = crowd->frame.counts.agents;
    struct bump_allocator allocator = {memory, 0};
    allocate_first_arrays(crowd, &allocator, agent_count);
    alias_early_arrays(crowd, &allocator);
    crowd->input.partition.chunk_agents = chunk_agents(agent_count);
    crowd->input.partition.chunk_count =
        (agent_count + chunk_agents(agent_count) - 1) / chunk_agents(agent_count);
}

void layout_null_slot(struct crowd *crowd) {
    struct slots *slots = &crowd->slots;
    const uint32_t slot = slots->null_slot = crowd->broad.grid.slot_count;
    for (uint32_t version = 0; version < 2; version++) {
        /* A real agent is likely to stand at the origin, and coincident agents take a slow path. */
        slots->planar[version][slot] = (struct planar_state){.x = 0x55555555U};
        slots->vertical[version][slot] = (struct vertical_state){0};
        if (crowd->has.avbd) crowd->avbd.displacements[version][slot] = (struct displacement){0};
    }
    slots->radius_mass[slot] = (struct radius_mass){.radius = -1e15f, .mass = 1.0f};
    if (crowd->has.materials) slots->materials[slot] = (struct material){.radius = -1e15f, .mass = 1.0f};
    slots->spine_traits[slot] = (struct spine_traits){0};
    slots->entries[slot] = (struct sort_entry){0};
    crowd->broad.pair_filters[slot] =
        (struct pair_filter){INT32_MIN, INT32_MAX & ~FILTER_FLAGS, UINT32_MAX, UINT32_MAX};
}

static void place_pair_states(const struct crowd *crowd, struct batch *batch) {
    batch->pair_states = crowd->avbd.hot_states + (batch->pairs - crowd->broad.hot_pairs) * PAIR_STATE_FLOATS;
    batch->spilled_pair_states =
        crowd->avbd.spill_states + (batch->spilled_pairs - crowd->broad.spill_pairs) * PAIR_STATE_FLOATS;
}

static void plan_batches(struct crowd *crowd) {
    uint32_t *spill = crowd->broad.spill_pairs;
    crowd->batch_count = 0;
    for (uint32_t i = 0; i < crowd->broad.grid.tier_count; i++) {
        const struct tier *tier = &crowd->broad.grid.tiers[i];
        for (uint32_t done = 0; done < tier->count; done += TASK_SLOTS) {
            const uint32_t count = min_u32(tier->count - done, TASK_SLOTS);
            crowd->batches[crowd->batch_count] = (struct batch){
                .first_slot = tier->first_slot + done,
                .end_slot = tier->first_slot + done + count,
                .tier = i,
                .neighbour_limit = tier->neighbour_limit,
                .pairs = crowd->broad.hot_pairs + (size_t)crowd->batch_count * HOT_PAIR_WORDS,
                .spilled_pairs = spill,
                .stale = true,
            };
            if (crowd->has.avbd) place_pair_states(crowd, &crowd->batches[crowd->batch_count]);
            crowd->batch_count++;
            spill += (size_t)round_up(count, GROUP_SLOTS) * (tier->neighbour_limit + 1 + ROW_SLACK);
        }
    }
}

void layout_grid(struct crowd *crowd) {
    const struct grid *grid = &crowd->broad.grid;
    struct bump_allocator allocator = {(char *)crowd->input.id_table, 0};
    allocate_grid_arrays(crowd, &allocator, (size_t)grid->slot_count + 1, grid_bucket_count(grid));
    allocate_optional_arrays(crowd, &allocator, (size_t)grid->slot_count + 1);
    plan_batches(crowd);
    if (crowd->has.events) events_plan_batches(crowd);
}
