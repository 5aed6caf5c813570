#include "daemon/engine/physics/layout.h"

#include "daemon/engine/physics/carve.h"
#include "daemon/engine/physics/character/slot_state.h"
#include "daemon/engine/physics/events.h"
#include "daemon/engine/physics/ids.h"
#include "daemon/engine/physics/knocks.h"
#include "daemon/engine/physics/queries.h"

static struct footprints carve_footprints(struct carver *carver, size_t count) {
    struct footprints footprints;
    footprints.x = carve(carver, count, sizeof(int32_t));
    footprints.y = carve(carver, count, sizeof(int32_t));
    footprints.reach = carve(carver, count, sizeof(float));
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

/* What a frame needs before its grid is planned. */
static void carve_first_arrays(struct crowd *crowd, struct carver *carver, uint32_t agent_count) {
    const size_t inputs = (size_t)agent_count + GROUP_SLOTS, slots = (size_t)most_slots(agent_count) + 1;
    crowd->staged = carve(carver, inputs, sizeof *crowd->staged);
    crowd->inputs.reach = carve(carver, inputs, sizeof *crowd->inputs.reach);
    crowd->chunks = carve(carver, most_chunks(agent_count), sizeof *crowd->chunks);
    crowd->partition.starts = carve(carver, most_chunks(agent_count) * (MAX_BANDS + 1), sizeof(uint16_t));
    crowd->bands = carve(carver, MAX_BANDS, sizeof *crowd->bands);
    crowd->slots.across[1] = carve(carver, slots, sizeof(struct across));
    crowd->slots.up[1] = carve(carver, slots, sizeof(struct up));
    crowd->slots.builds = carve(carver, slots, sizeof *crowd->slots.builds);
    crowd->slots.natures = carve(carver, slots, sizeof *crowd->slots.natures);

    /* These are done with before the slots are filled. */
    _Static_assert(sizeof(struct entry) == sizeof(struct across), "entries fit");
    crowd->partition.entries = (void *)crowd->slots.across[1];
    crowd->ids = (void *)crowd->slots.up[1];
    crowd->inputs.x = (void *)crowd->slots.builds;
    crowd->inputs.y = (void *)crowd->slots.natures;
}

/* These go on from busy_pairs, and are only as long as the grid needs: a gap in a huge page costs memory. */
static void carve_grid_arrays(struct crowd *crowd, struct carver *carver, size_t slots, uint32_t buckets) {
    crowd->busy_pairs = carve(carver, slots / TASK_SLOTS * BUSY_PAIR_WORDS, sizeof(uint32_t));
    crowd->batches = carve(carver, slots / TASK_SLOTS, sizeof *crowd->batches);
    crowd->members = carve(carver, slots + GROUP_SLOTS, sizeof *crowd->members);
    crowd->footprints = carve_footprints(carver, slots);
    crowd->lookouts = carve(carver, slots, sizeof *crowd->lookouts);
    crowd->stances = carve(carver, slots + GROUP_SLOTS, sizeof *crowd->stances);
    crowd->extents = carve(carver, slots, sizeof *crowd->extents);
    crowd->slots.across[0] = carve(carver, slots, sizeof(struct across));
    crowd->slots.up[0] = carve(carver, slots, sizeof(struct up));
    crowd->groups = carve(carver, slots / GROUP_SLOTS, sizeof *crowd->groups);
    crowd->starts = carve(carver, slots / GROUP_SLOTS, sizeof *crowd->starts);
    crowd->bucket_starts = carve(carver, buckets, sizeof(uint32_t));
}

/* A frame that does not use these never touches them. */
static void carve_optional_arrays(struct crowd *crowd, struct carver *carver, size_t slots) {
    const size_t avbd_slots = crowd->uses_avbd ? slots : 0;
    for (uint32_t i = 0; i < 2; i++) crowd->nudges[i] = carve(carver, avbd_slots, sizeof(struct nudge));
    crowd->busy_pair_states =
        carve(carver, avbd_slots / TASK_SLOTS * BUSY_PAIR_WORDS, sizeof(float[PAIR_STATE_FLOATS]));
    for (uint32_t i = 0; i < 2; i++) crowd->felt[i] = carve(carver, slots, sizeof(float));
    crowd->ground_groups = carve(carver, slots / GROUP_SLOTS, sizeof *crowd->ground_groups);
    crowd->contact_caches = carve(carver, slots, sizeof *crowd->contact_caches);
}

/* Places what is sized for the world rather than the frame, after room for the largest frame. */
static struct solver_memory carve_fixed_arrays(struct crowd *crowd, char *memory) {
    const struct solver_setup *setup = &crowd->setup;
    struct carver carver = {NULL, 0};
    const size_t most = (size_t)most_slots(setup->max_agents) + 1;
    carve_first_arrays(crowd, &carver, setup->max_agents);
    carve_grid_arrays(crowd, &carver, most, grid_most_buckets(setup->max_agents));
    carve_optional_arrays(crowd, &carver, most);
    carver.base = memory;
    crowd->scenery_memory = carve(&carver, scenery_bytes(setup->room.obstacles), 1);
    crowd->knocks = carve(&carver, knocks_bytes(setup), 1);
    crowd->queries = carve(&carver, queries_bytes(setup), 1);
    const size_t busy_bytes = carver.used_bytes;

    const size_t slots = (size_t)setup->max_agents + (size_t)MAX_TIERS * GROUP_SLOTS;
    const size_t spare_words = slots * (LEAST_NEIGHBOURS + 1 + ROW_SLACK) +
                               (size_t)setup->max_agents * SPARE_NEIGHBOURS_PER_AGENT + SPARE_NEIGHBOURS;
    crowd->events = carve(&carver, events_bytes(setup), 1);
    crowd->spare_pairs = carve(&carver, spare_words, sizeof(uint32_t));
    crowd->spare_pair_states =
        carve(&carver, crowd->uses_avbd ? spare_words : 0, sizeof(float[PAIR_STATE_FLOATS]));
    return (struct solver_memory){busy_bytes, carver.used_bytes};
}

struct solver_memory layout_size(const struct solver_setup *setup) {
    struct crowd unused = {.setup = *setup, .uses_avbd = setup->settings.solver == JOSTLE_SOLVER_AVBD};
    return carve_fixed_arrays(&unused, NULL);
}

void layout_world(struct crowd *crowd, char *memory) { (void)carve_fixed_arrays(crowd, memory); }

void layout_frame(struct crowd *crowd, char *memory) {
    const uint32_t agent_count = crowd->frame.agent_count;
    struct carver carver = {memory, 0};
    carve_first_arrays(crowd, &carver, agent_count);
    crowd->busy_pairs = carve(&carver, agent_count, sizeof(uint32_t[CELLS_PER_ID]));
    crowd->partition.chunk_agents = chunk_agents(agent_count);
    crowd->partition.chunk_count = (agent_count + chunk_agents(agent_count) - 1) / chunk_agents(agent_count);
}

void layout_nobody(struct crowd *crowd) {
    crowd->nobody = crowd->grid.slot_count;
    /* Off the origin, where a real agent is likely to stand and would take the slow path for one spot. */
    const uint32_t aside = 0x55555555U;
    for (uint32_t version = 0; version < 2; version++) {
        crowd->slots.across[version][crowd->nobody] = (struct across){.x = aside};
        crowd->slots.up[version][crowd->nobody] = (struct up){0};
    }
    crowd->slots.builds[crowd->nobody] = (struct build){.radius = -1e15f, .mass = 1.0f};
    crowd->slots.natures[crowd->nobody] = (struct nature){0};
    crowd->stances[crowd->nobody] = (struct stance){INT32_MIN, INT32_MAX, UINT32_MAX, UINT32_MAX};
    crowd->members[crowd->nobody] = (struct entry){0};
    if (crowd->uses_avbd)
        crowd->nudges[0][crowd->nobody] = crowd->nudges[1][crowd->nobody] = (struct nudge){0};
}

static void place_pair_states(const struct crowd *crowd, struct batch *batch) {
    batch->pair_states = crowd->busy_pair_states + (batch->pairs - crowd->busy_pairs) * PAIR_STATE_FLOATS;
    batch->spilled_pair_states =
        crowd->spare_pair_states + (batch->spilled_pairs - crowd->spare_pairs) * PAIR_STATE_FLOATS;
}

static void plan_batches(struct crowd *crowd) {
    uint32_t *spare = crowd->spare_pairs;
    crowd->batch_count = 0;
    for (uint32_t i = 0; i < crowd->grid.tier_count; i++) {
        const struct tier *tier = &crowd->grid.tiers[i];
        for (uint32_t done = 0; done < tier->count; done += TASK_SLOTS) {
            const uint32_t count = tier->count - done < TASK_SLOTS ? tier->count - done : TASK_SLOTS;
            crowd->batches[crowd->batch_count] = (struct batch){
                .first_slot = tier->first_slot + done,
                .end_slot = tier->first_slot + done + count,
                .tier = i,
                .neighbour_limit = tier->neighbour_limit,
                .pairs = crowd->busy_pairs + (size_t)crowd->batch_count * BUSY_PAIR_WORDS,
                .spilled_pairs = spare,
                .stale = true,
            };
            if (crowd->uses_avbd) place_pair_states(crowd, &crowd->batches[crowd->batch_count]);
            crowd->batch_count++;
            spare += (size_t)round_up(count, GROUP_SLOTS) * (tier->neighbour_limit + 1 + ROW_SLACK);
        }
    }
}

void layout_grid(struct crowd *crowd) {
    const struct grid *grid = &crowd->grid;
    struct carver carver = {(char *)crowd->busy_pairs, 0};
    carve_grid_arrays(crowd, &carver, (size_t)grid->slot_count + 1, grid_bucket_count(grid));
    carve_optional_arrays(crowd, &carver, (size_t)grid->slot_count + 1);
    plan_batches(crowd);
}
