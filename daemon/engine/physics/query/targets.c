/* Selects the targets, sorts them into their grid, and fills the arrays that searches read. */
#include "daemon/engine/physics/query/targets.h"

#include "daemon/engine/physics/query/final_agents.h"

enum {
    CHUNK_BATCHES = 4,
    CHUNK_TARGETS = CHUNK_BATCHES * TASK_SLOTS,
    JOINED_SLOTS = 48,
    PREFETCH_TARGETS = 24
};

/* ---- Coverage ---- */

/* Cells are 2 to 4 m wide. A query's mark is widened so that an agent up to SMALL_REACH tests a single bit. A
 * query or an agent that is larger than MAX_TILES is taken to reach everything. */
static const struct map_shape coverage_shape = {.per_cell = 1 << 21, .tile_bits = {6, 6}};
#define SMALL_REACH 1024.0f
enum { MAX_TILES = 256 };

static int32_t coarse_of(const struct step_params *params, double coordinate) {
    return (int32_t)dclamp(coordinate * (double)params->coarse_per_unit, INT32_MIN, INT32_MAX);
}

static struct map_box box_of_query(const struct step_params *params, const jostle_query *query) {
    const double from[2] = {query->position[0], query->position[params->y_axis]};
    double to[2] = {from[0], from[1]};
    float radius = query->distance;
    if (query->kind == JOSTLE_QUERY_SWEEP || query->kind == JOSTLE_QUERY_BOX) {
        struct prepared_query shape;
        query_prepare(params, NULL, query, &shape);
        const double length = query->kind == JOSTLE_QUERY_SWEEP ? shape.distance : 0.0f;
        to[0] += shape.direction.x * length;
        to[1] += shape.direction.y * length;
        radius = query->kind == JOSTLE_QUERY_SWEEP ? shape.radius : shape.distance;
    }
    int32_t low[2], high[2];
    for (uint32_t axis = 0; axis < 2; axis++) {
        low[axis] = coarse_of(params, dmin(from[axis], to[axis]));
        high[axis] = coarse_of(params, dmax(from[axis], to[axis]));
    }
    return map_box_of(&coverage_shape, low, high,
                      radius * params->coarse_per_unit + SMALL_REACH + REACH_PADDING);
}

void targets_cover(struct targets *targets, const struct step_params *params, const jostle_query *query) {
    if (!query_finds_agents(query)) return;
    const struct map_box box = box_of_query(params, query);
    if (map_has_small_box(&coverage_shape, targets->coverage, box)) return;
    if (map_box_tiles(box) > MAX_TILES)
        raise_flag(&targets->covers_all);
    else
        (void)map_mark(&coverage_shape, targets->coverage, box);
}

INLINE bool is_covered(const struct targets *targets, int32_t x, int32_t y, float reach) {
    if (reach <= SMALL_REACH) return map_has_bit(targets->coverage, map_bit(&coverage_shape, x, y));
    const struct map_box box = map_box_around(&coverage_shape, x, y, reach);
    return map_box_tiles(box) > MAX_TILES || map_has_any(&coverage_shape, targets->coverage, box);
}

/* ---- Selecting ---- */

static uint32_t chunks_for(uint32_t count) { return (count + CHUNK_TARGETS - 1) / CHUNK_TARGETS; }

INLINE float reach_of_target(const struct targets *targets, float radius) {
    return radius * targets->coarse_per_unit + REACH_PADDING;
}

struct selection {
    const struct targets *targets;
    bool covers_all;
    struct target *next;
    struct grid_stats stats;
};

/* Returns where to store the rest of the target, or NULL if no query comes near it. */
INLINE struct target *select_body(struct selection *selection, const struct step_params *params,
                                  struct capsule body) {
    const int32_t centre[2] = {to_coarse(to_fixed(params, body.feet[0])),
                               to_coarse(to_fixed(params, body.feet[1]))};
    const float reach = reach_of_target(selection->targets, body.radius);
    if (!selection->covers_all && !is_covered(selection->targets, centre[0], centre[1], reach)) return NULL;
    grid_stats_include(&selection->stats, centre, centre, reach);
    selection->stats.bin_counts[reach_bin(reach)]++;
    selection->next->body = body;
    selection->next->x = centre[0];
    selection->next->y = centre[1];
    return selection->next++;
}

INLINE void select_batch(struct selection *selection, const struct crowd *crowd, const struct batch *batch) {
    const struct step_params params = crowd->params;
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot++) {
        if (slot % GROUP_SLOTS == 0) {
            prefetch_lines(&crowd->slots.starts[slot / GROUP_SLOTS + 4], offsetof(struct start_group, mass));
            prefetch_lines(&crowd->slots.groups[slot / GROUP_SLOTS + 4], sizeof crowd->slots.groups->moved);
        }
        PREFETCH(&crowd->slots.entries[slot] + 4 * GROUP_SLOTS);
        PREFETCH(&crowd->slots.spine_traits[slot] + 4 * GROUP_SLOTS);
        PREFETCH_TO_WRITE(selection->next + PREFETCH_TARGETS);
        struct target *target = select_body(selection, &params, final_capsule(crowd, slot));
        if (!target) continue;
        const uint32_t traits = crowd->slots.spine_traits[slot].traits;
        target->id = crowd->slots.entries[slot].id;
        target->index = crowd->slots.entries[slot].index;
        target->profile = traits & TRAIT_PROFILE;
        target->team = (uint16_t)(traits >> TRAIT_TEAM_SHIFT);
    }
}

/* The first test is on the footprint, which holds the capsule, so that most records need not be read. */
INLINE void select_skipped(struct selection *selection, const struct crowd *crowd, uint32_t first) {
    const struct footprints footprints = crowd->input.footprints;
    uint32_t indices[CHUNK_TARGETS + PREFETCH_TARGETS] = {0}, count = 0;
    for (uint32_t i = first, end = min_u32(first + CHUNK_TARGETS, crowd->frame.counts.agents); i < end; i++) {
        indices[count] = i;
        count += resting_is_skipped(crowd, i) &&
                 (selection->covers_all ||
                  is_covered(selection->targets, footprints.x[i], footprints.y[i], footprints.reach[i]));
    }
    for (const uint32_t *index = indices; index < indices + count; index++) {
        prefetch_lines(&crowd->input.staged[index[PREFETCH_TARGETS]], sizeof(struct staged_agent));
        const jostle_agent *agent = &crowd->input.staged[*index].agent;
        struct target *target = select_body(selection, &crowd->params, skipped_capsule(crowd, *index));
        if (!target) continue;
        target->id = agent->id;
        target->index = *index;
        target->profile = agent->profile;
        target->team = agent->team;
    }
}

static void select_chunk(struct targets *targets, const struct crowd *crowd, uint32_t chunk) {
    struct target *first = targets->selected + (size_t)chunk * CHUNK_TARGETS;
    struct selection selection = {targets, atomic_load(&targets->covers_all), first, .stats.max_reach = 0.0f};
    grid_stats_clear(&selection.stats);
    const uint32_t slot_chunks = chunks_for(crowd->batch_count * TASK_SLOTS);
    if (chunk >= slot_chunks) select_skipped(&selection, crowd, (chunk - slot_chunks) * CHUNK_TARGETS);
    for (uint32_t i = chunk * CHUNK_BATCHES; i < min_u32((chunk + 1) * CHUNK_BATCHES, crowd->batch_count);
         i++)
        select_batch(&selection, crowd, &crowd->batches[i]);
    targets->chunk_stats[chunk] = selection.stats;
    targets->chunk_counts[chunk] = (uint32_t)(selection.next - first);
}

/* ---- Sorting ---- */

static void partition_targets(const struct targets *targets, uint32_t chunk) {
    struct sort_entry entries[CHUNK_TARGETS];
    const uint32_t first = chunk * CHUNK_TARGETS, count = targets->chunk_counts[chunk];
    for (uint32_t i = 0; i < count; i++) {
        const struct target *target = &targets->selected[first + i];
        PREFETCH(target + PREFETCH_TARGETS);
        PREFETCH_TO_WRITE(&targets->partition.entries[first + i]); /* partition_chunk writes here */
        const struct tier *tier = tier_for(&targets->grid, reach_of_target(targets, target->body.radius));
        entries[i] = (struct sort_entry){
            target->id, grid_bucket_at(&targets->grid, tier, target->x, target->y), first + i};
    }
    partition_chunk(&targets->partition, chunk, entries, count);
}

/* ---- Filling ---- */

static bool continues_run(const struct targets *targets, uint32_t slot) {
    return ((targets->teams[slot] ^ targets->teams[slot - 1]) |
            (targets->layers[slot] ^ targets->layers[slot - 1])) == 0;
}

/* Returns the end of the slots in use among the TASK_SLOTS from `first`. */
static uint32_t used_end(const struct grid *grid, uint32_t first) {
    const struct tier *tier = grid->tiers;
    while (first >= tier->first_slot + tier->count) tier++;
    return min_u32(first + TASK_SLOTS, tier->first_slot + tier->count);
}

static void fill_slots(const struct targets *shared, const struct crowd *crowd, uint32_t first) {
    const struct targets *restrict targets = shared;
    const uint32_t end = used_end(&targets->grid, first);
    for (uint32_t slot = first; slot < end; slot++) {
        const struct target *target = target_in(targets, slot);
        if (slot + PREFETCH_TARGETS < end) PREFETCH(target_in(targets, slot + PREFETCH_TARGETS));
        const float radius = target->body.radius * targets->coarse_per_unit,
                    spine = target->body.spine * targets->coarse_per_unit;
        const float x = to_grid_space(targets, 0, target->body.feet[0]),
                    y = to_grid_space(targets, 1, target->body.feet[1]),
                    low = to_grid_height(targets, target->body.feet[2]) + radius;
        targets->x[slot] = x;
        targets->y[slot] = y;
        targets->low[slot] = low;
        targets->high[slot] = low + spine;
        targets->radius[slot] = radius + ROUNDING_PADDING(fabsf(x) + fabsf(y) + fabsf(low) + spine + radius);
        targets->teams[slot] = target->team;
        targets->layers[slot] = crowd->profiles[target->profile].body.layer;
    }
    uint32_t run = 1;
    targets->run_lengths[end - 1] = 1;
    for (uint32_t slot = end - 1; slot > first; slot--) {
        run = run * continues_run(targets, slot) + 1;
        targets->run_lengths[slot - 1] = (uint16_t)run;
    }
}

/* Extends the runs that end one task's slots into the next's, so that a row spanning both can be skipped. */
static void join_runs(const struct targets *targets, uint32_t next_first) {
    for (uint32_t slot = next_first; slot > next_first - JOINED_SLOTS && continues_run(targets, slot); slot--)
        targets->run_lengths[slot - 1] = (uint16_t)(targets->run_lengths[slot] + 1);
}

static void finish_tiers(const struct targets *targets) {
    const struct grid *grid = &targets->grid;
    for (const struct tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        const uint32_t end = tier->first_slot + tier->count;
        for (uint32_t first = tier->first_slot + TASK_SLOTS; first < end; first += TASK_SLOTS)
            join_runs(targets, first);
        /* An empty row may start just past a tier's last slot. Clear that slot, unless the next tier owns it.
         */
        if (end % TASK_SLOTS != 0 || end == grid->slot_count)
            targets->teams[end] = targets->layers[end] = targets->run_lengths[end] = 0;
    }
}

/* ---- The steps ---- */

void targets_allocate(struct targets *targets, struct bump_allocator *allocator, uint32_t agent_count) {
    const size_t slots = (size_t)max_slots(agent_count) + 2 * GROUP_SLOTS,
                 chunks = (size_t)chunks_for(max_slots(agent_count)) + chunks_for(agent_count);
    BUMP_ARRAY(allocator, targets->coverage, map_tile_count(&coverage_shape));
    BUMP_ARRAY(allocator, targets->chunk_stats, chunks);
    BUMP_ARRAY(allocator, targets->chunk_counts, chunks);
    BUMP_ARRAY(allocator, targets->partition.starts, chunks * (MAX_BANDS + 1));
    BUMP_ARRAY(allocator, targets->bucket_starts, grid_max_buckets(agent_count));
    BUMP_ARRAY(allocator, targets->entries, slots);
    BUMP_ARRAY(allocator, targets->x, slots);
    BUMP_ARRAY(allocator, targets->y, slots);
    BUMP_ARRAY(allocator, targets->low, slots);
    BUMP_ARRAY(allocator, targets->high, slots);
    BUMP_ARRAY(allocator, targets->radius, slots);
    BUMP_ARRAY(allocator, targets->teams, slots);
    BUMP_ARRAY(allocator, targets->layers, slots);
    BUMP_ARRAY(allocator, targets->run_lengths, slots);
    BUMP_ARRAY(allocator, targets->partition.entries, chunks * CHUNK_TARGETS);
    BUMP_ARRAY(allocator, targets->selected, chunks * CHUNK_TARGETS);
}

void targets_begin(struct targets *targets, const struct crowd *crowd, bool covers_all) {
    targets->coarse_per_unit = crowd->params.coarse_per_unit;
    atomic_init(&targets->covers_all, covers_all);
    if (!covers_all) map_clear(&coverage_shape, targets->coverage);
}

uint32_t targets_plan_first_step(struct targets *targets, const struct crowd *crowd) {
    targets->partition.chunk_agents = CHUNK_TARGETS;
    targets->partition.chunk_count = chunks_for(crowd->batch_count * TASK_SLOTS) +
                                     (crowd->has.resting ? chunks_for(crowd->frame.counts.agents) : 0);
    targets->count = 0;
    targets->step = targets->partition.chunk_count > 0 ? TARGETS_SELECTING : TARGETS_BUILT;
    return targets->partition.chunk_count;
}

static uint32_t plan_partition(struct targets *targets) {
    struct grid_stats total;
    grid_stats_clear(&total);
    for (uint32_t chunk = 0; chunk < targets->partition.chunk_count; chunk++) {
        grid_stats_merge(&total, &targets->chunk_stats[chunk]);
        targets->count += targets->chunk_counts[chunk];
    }
    const struct grid *grid = &targets->grid;
    grid_plan(&targets->grid, &total, total.bin_counts);
    targets->main_tier = 0;
    for (uint32_t tier = 1; tier < grid->tier_count; tier++)
        if (grid->tiers[tier].count > grid->tiers[targets->main_tier].count) targets->main_tier = tier;
    targets->partition.band_shift = grid->band_shift;
    targets->partition.band_count = grid->band_count;
    memset(targets->bands, 0, grid->band_count * sizeof *targets->bands);
    targets->step = targets->count > 0 ? TARGETS_PARTITIONING : TARGETS_BUILT;
    return targets->count > 0 ? targets->partition.chunk_count : 0;
}

uint32_t targets_plan_next_step(struct targets *targets, struct crowd *crowd) {
    if (targets->step == TARGETS_SELECTING) return plan_partition(targets);
    if (targets->step == TARGETS_PARTITIONING || atomic_exchange(&crowd->flags.unfinished, false)) {
        targets->step = TARGETS_SORTING;
        return targets->grid.band_count;
    }
    if (targets->step == TARGETS_SORTING) {
        targets->step = TARGETS_FILLING;
        return targets->grid.slot_count / TASK_SLOTS;
    }
    finish_tiers(targets);
    targets->step = TARGETS_BUILT;
    return 0;
}

void targets_run_task(struct targets *targets, struct crowd *crowd, uint32_t task) {
    const struct grid_sort sort = {&targets->grid, &targets->partition, targets->bands,
                                   targets->bucket_starts, targets->entries};
    if (targets->step == TARGETS_SELECTING)
        select_chunk(targets, crowd, task);
    else if (targets->step == TARGETS_PARTITIONING)
        partition_targets(targets, task);
    else if (targets->step == TARGETS_FILLING)
        fill_slots(targets, crowd, task * TASK_SLOTS);
    else if (!grid_sort_band(&sort, task))
        raise_flag(&crowd->flags.unfinished);
}
