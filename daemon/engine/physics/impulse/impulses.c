/* Applies the game's pushes (impulses addressed to an agent's id) and blasts (radial impulses) to the copied
 * agent records. Pushes are summed by id in a hash table, and blasts are indexed in hash grids. Sums are
 * integers based on the fixed unit of params.h, so the order of the records cannot change them. */
#include "daemon/engine/physics/impulse/impulses.h"

#include <math.h>

#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/query/query_kinds.h"
#include "daemon/engine/physics/resting/resting.h"
#include "daemon/engine/physics/simd/compiler.h"
#include "shm/validate/records.h"

/* ---- Pushes ----
 *
 * Threads: one stage copies the pushes in chunks, and the next merges the chunks. The table is then
 * read-only. */

struct pushes {
    struct push_sum *sums;   /* one for each push; the first inserted for an id accumulates the rest */
    _Atomic uint32_t *cells; /* a table with linear probing: 1 + an index into `sums`, or 0 if empty */
    uint32_t cell_count;
    _Atomic uint32_t first_bad; /* the lowest index of an invalid push, or UINT32_MAX */
};

enum { CHUNK_PUSHES = 1024, CELLS_PER_PUSH = 4, PREFETCH_PUSHES = 16 };

/* In these units an impulse needs up to 85 bits. It is stored as high * LIMB + low, so that MAX_PUSHES of
 * them can be summed in two 64-bit integers without a carry. */
#define IMPULSE_UNITS_PER_FIXED 0x1p15
#define LIMB 0x1p42

struct push_sum {
    jostle_push push;
    _Atomic int64_t high[3], low[3];
};

static uint32_t pushes_chunk_count(uint32_t count) { return (count + CHUNK_PUSHES - 1) / CHUNK_PUSHES; }

static void pushes_allocate(struct pushes *pushes, struct bump_allocator *allocator, uint32_t count) {
    pushes->cell_count = pushes_chunk_count(count) * CHUNK_PUSHES * CELLS_PER_PUSH;
    BUMP_ARRAY(allocator, pushes->cells, pushes->cell_count);
    BUMP_ARRAY(allocator, pushes->sums, count);
    atomic_init(&pushes->first_bad, UINT32_MAX);
}

static uint32_t push_chunk_end(const struct crowd *crowd, uint32_t chunk) {
    return min_u32((chunk + 1) * CHUNK_PUSHES, crowd->frame.counts.pushes);
}

static void report_bad_push(struct pushes *pushes, uint32_t index) {
    uint32_t seen = atomic_load(&pushes->first_bad);
    while (index < seen && !atomic_compare_exchange_weak(&pushes->first_bad, &seen, index)) {
    }
}

static void pushes_copy_chunk(struct pushes *pushes, const struct crowd *crowd, uint32_t chunk) {
    const uint32_t cells = CHUNK_PUSHES * CELLS_PER_PUSH;
    for (uint32_t i = 0; i < cells; i++) atomic_init(&pushes->cells[chunk * cells + i], 0);

    struct error error;
    for (uint32_t i = chunk * CHUNK_PUSHES, end = push_chunk_end(crowd, chunk); i < end; i++) {
        struct push_sum *entry = &pushes->sums[i];
        memcpy(&entry->push, &crowd->frame.pushes[i], sizeof entry->push);
        compiler_barrier();
        if (!check_push(&entry->push, crowd->params.metre, &error)) {
            report_bad_push(pushes, i);
            return;
        }
        for (uint32_t axis = 0; axis < 3; axis++) {
            const double units =
                (double)entry->push.impulse[axis] * crowd->params.per_fixed * IMPULSE_UNITS_PER_FIXED;
            const int64_t high = (int64_t)(units / LIMB);
            atomic_init(&entry->high[axis], high);
            atomic_init(&entry->low[axis], (int64_t)(units - (double)high * LIMB));
        }
    }
}

/* Runs instead of the merge if a push was invalid, and fails the frame with that push's error. */
static void pushes_report_error(const struct pushes *pushes, struct crowd *crowd) {
    const uint32_t index = atomic_load(&pushes->first_bad);
    struct error detail, error;
    (void)check_push(&pushes->sums[index].push, crowd->params.metre, &detail);
    (void)error_set(&error, "pushes[%u].%s", index, detail.text);
    crowd_fail(crowd, &error);
}

static uint32_t home_cell(const struct pushes *pushes, const struct crowd *crowd, uint64_t id) {
    return (uint32_t)((mix64(id ^ crowd->setup.hash_seed) >> 32) * pushes->cell_count >> 32);
}

static uint32_t next_cell(const struct pushes *pushes, uint32_t cell) {
    return cell + 1 < pushes->cell_count ? cell + 1 : 0;
}

/* Relaxed ordering is enough, because the barrier between passes publishes the values that are read. */
static int64_t load_limb(const _Atomic int64_t *limb) {
    return atomic_load_explicit(limb, memory_order_relaxed);
}

static void merge_push(struct pushes *pushes, const struct crowd *crowd, uint32_t index) {
    const struct push_sum *own = &pushes->sums[index];
    for (uint32_t cell = home_cell(pushes, crowd, own->push.id);; cell = next_cell(pushes, cell)) {
        uint32_t occupant = 0;
        if (atomic_compare_exchange_strong(&pushes->cells[cell], &occupant, index + 1)) return;
        struct push_sum *sum = &pushes->sums[occupant - 1];
        if (sum->push.id != own->push.id) continue;
        for (uint32_t axis = 0; axis < 3; axis++) {
            atomic_fetch_add_explicit(&sum->high[axis], load_limb(&own->high[axis]), memory_order_relaxed);
            atomic_fetch_add_explicit(&sum->low[axis], load_limb(&own->low[axis]), memory_order_relaxed);
        }
        return;
    }
}

static void pushes_merge_chunk(struct pushes *pushes, const struct crowd *crowd, uint32_t chunk) {
    for (uint32_t i = chunk * CHUNK_PUSHES, end = push_chunk_end(crowd, chunk); i < end; i++) {
        if (i + PREFETCH_PUSHES < end)
            PREFETCH((const void *)&pushes
                         ->cells[home_cell(pushes, crowd, pushes->sums[i + PREFETCH_PUSHES].push.id)]);
        merge_push(pushes, crowd, i);
    }
}

/* Prefetches the sums for agents that are about to be looked up. */
static void pushes_prefetch(const struct pushes *pushes, const struct crowd *crowd,
                            const struct staged_agent *staged, uint32_t count) {
    if (crowd->frame.counts.pushes <= CHUNK_PUSHES) return; /* a table this small stays in the cache */
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t cell = home_cell(pushes, crowd, staged[i].agent.id);
        const uint32_t occupant = atomic_load_explicit(&pushes->cells[cell], memory_order_relaxed);
        const struct push_sum *entry = &pushes->sums[occupant - (occupant > 0)];
        PREFETCH(entry);
        PREFETCH((const char *)(entry + 1) - 1);
    }
}

/* Adds the id's summed pushes to `impulse`, in the game's axes. Returns false if the id has none. */
static bool pushes_add(const struct pushes *pushes, const struct crowd *crowd, uint64_t id,
                       double impulse[3]) {
    for (uint32_t cell = home_cell(pushes, crowd, id);; cell = next_cell(pushes, cell)) {
        const uint32_t occupant = atomic_load_explicit(&pushes->cells[cell], memory_order_relaxed);
        if (occupant == 0) return false;
        const struct push_sum *sum = &pushes->sums[occupant - 1];
        if (sum->push.id != id) continue;
        for (uint32_t axis = 0; axis < 3; axis++) {
            const double units =
                (double)load_limb(&sum->high[axis]) * LIMB + (double)load_limb(&sum->low[axis]);
            impulse[axis] += units * crowd->params.fixed_unit / IMPULSE_UNITS_PER_FIXED;
        }
        return true;
    }
}

/* ---- Blasts ----
 *
 * Each blast is stored in a hash grid whose cell size (its scale) suits the blast's radius, so that an agent
 * tests only nearby blasts.
 *
 * Threads: one task builds the grids, which are then read-only. */

struct blasts {
    struct blast *all;
    struct cell_entry *entries; /* sorted by bucket */
    uint32_t *bucket_starts;
    uint32_t bucket_count;
    uint32_t scales; /* a bit for each scale that is in use */
};

enum {
    FINEST_SHIFT = 23, /* cells of 8 to 16 m; those of each further scale are four times as wide */
    CELLS_PER_BLAST = 4,
    BUCKETS_PER_BLAST = 8,
    MIN_BUCKETS = 1024,
};

/* Velocity changes are summed in 1/256 fixed units per second, in which MAX_BLASTS cannot overflow. */
#define SPEED_UNITS_PER_FIXED 256.0

/* A horizontal bounding square in fixed units, offset so that all coordinates are positive. */
struct square {
    uint64_t low[2], high[2];
};

struct blast {
    struct square square;
    double centre[3]; /* in the solver's axes */
    float radius, impulse, lift;
    uint32_t flags;
    struct filter filter;
    uint32_t scale;
};

/* Records that a blast overlaps a cell. */
struct cell_entry {
    uint64_t cell;
    uint32_t blast;
};

/* One agent, and the velocity change that it has accumulated from blasts so far. */
struct blast_target {
    const jostle_agent *agent;
    struct capsule body;
    struct square square;
    uint32_t layer;
    bool reached;
    int64_t delta_v[3];
};

static void blasts_allocate(struct blasts *blasts, struct bump_allocator *allocator, uint32_t count) {
    blasts->bucket_count = count > 0 ? MIN_BUCKETS + BUCKETS_PER_BLAST * count : 0;
    BUMP_ARRAY(allocator, blasts->all, count);
    BUMP_ARRAY(allocator, blasts->entries, (size_t)count * CELLS_PER_BLAST);
    BUMP_ARRAY(allocator, blasts->bucket_starts, blasts->bucket_count + 1);
    blasts->scales = 0;
}

static struct square square_around(const struct step_params *params, const double centre[3], float radius) {
    const int64_t origin = INT64_C(1) << 44, reach = to_fixed(params, radius) + 4;
    const int64_t x = origin + to_fixed(params, centre[0]), y = origin + to_fixed(params, centre[1]);
    return (struct square){{(uint64_t)(x - reach), (uint64_t)(y - reach)},
                           {(uint64_t)(x + reach), (uint64_t)(y + reach)}};
}

static uint32_t shift_of(uint32_t scale) { return FINEST_SHIFT + 2 * scale; }

static struct square cells_of(const struct square *square, uint32_t scale) {
    const uint32_t shift = shift_of(scale);
    return (struct square){{square->low[0] >> shift, square->low[1] >> shift},
                           {square->high[0] >> shift, square->high[1] >> shift}};
}

static uint64_t cell_key(uint32_t scale, uint64_t column, uint64_t row) {
    return (uint64_t)scale << 56 | row << 28 | column;
}

static uint32_t bucket_of(const struct blasts *blasts, uint64_t cell) {
    return (uint32_t)((mix64(cell) >> 32) * blasts->bucket_count >> 32);
}

static struct blast blast_from(const struct step_params *params, const jostle_blast *raw) {
    struct blast blast = {
        .centre = {raw->position[0], raw->position[params->y_axis], raw->position[params->z_axis]},
        .radius = raw->radius,
        .impulse = raw->impulse,
        .lift = raw->lift,
        .flags = raw->flags,
        .filter = filter_from(&raw->filter),
    };
    blast.square = square_around(params, blast.centre, blast.radius);
    /* Choose cells wider than the blast, so that it overlaps at most four. */
    const uint64_t width = blast.square.high[0] - blast.square.low[0];
    while (width >> shift_of(blast.scale)) blast.scale++;
    return blast;
}

/* The two halves of a counting sort: counts the blast's cells, or if `placing`, stores their entries. */
static void insert_blast(struct blasts *blasts, uint32_t index, bool placing) {
    const struct blast *blast = &blasts->all[index];
    const struct square cells = cells_of(&blast->square, blast->scale);
    for (uint64_t row = cells.low[1]; row <= cells.high[1]; row++) {
        for (uint64_t column = cells.low[0]; column <= cells.high[0]; column++) {
            const uint64_t cell = cell_key(blast->scale, column, row);
            uint32_t *start = &blasts->bucket_starts[bucket_of(blasts, cell)];
            if (placing)
                blasts->entries[--*start] = (struct cell_entry){cell, index};
            else
                ++*start;
        }
    }
}

static bool copy_blast(struct blasts *blasts, struct crowd *crowd, uint32_t index) {
    jostle_blast raw;
    memcpy(&raw, &crowd->frame.blasts[index], sizeof raw);
    compiler_barrier();
    struct error detail, error;
    if (!check_blast(&raw, crowd->params.metre, &detail)) {
        (void)error_set(&error, "blasts[%u].%s", index, detail.text);
        crowd_fail(crowd, &error);
        return false;
    }
    blasts->all[index] = blast_from(&crowd->params, &raw);
    if (crowd->has.resting) resting_mark_blast(crowd, blasts->all[index].centre, raw.radius);
    blasts->scales |= 1U << blasts->all[index].scale;
    return true;
}

/* Copies, checks and indexes the frame's blasts. An invalid blast fails the frame. */
static void blasts_build(struct blasts *blasts, struct crowd *crowd) {
    const uint32_t count = crowd->frame.counts.blasts;
    for (uint32_t i = 0; i < count; i++)
        if (!copy_blast(blasts, crowd, i)) return;

    uint32_t *starts = blasts->bucket_starts;
    memset(starts, 0, (blasts->bucket_count + 1) * sizeof *starts);
    for (uint32_t i = 0; i < count; i++) insert_blast(blasts, i, false);
    for (uint32_t bucket = 0; bucket < blasts->bucket_count; bucket++) starts[bucket + 1] += starts[bucket];
    for (uint32_t i = 0; i < count; i++) insert_blast(blasts, i, true);
}

/* Returns the direction away from the blast. For a blast on the capsule's axis, the agent's id picks one. */
static dvec3 blast_direction(const struct step_params *params, const struct blast_target *target,
                             dvec3 offset) {
    const dvec3 outward = capsule_outward(&target->body, offset);
    const double length = dvec_length(outward);
    if (length >= (double)params->fixed_unit) return dvec_scale(outward, -1.0 / length);
    float planar[2];
    separation_direction(target->agent->id, 0, planar);
    return (dvec3){planar[0], planar[1], 0.0};
}

static double to_speed_units(const struct step_params *params, double speed) {
    const double max = MAX_INPUT_SPEED * params->metre;
    return dclamp(speed, -max, max) * params->per_fixed * SPEED_UNITS_PER_FIXED;
}

static void apply_blast(const struct step_params *params, const struct blast *blast,
                        struct blast_target *target) {
    const jostle_agent *agent = target->agent;
    const dvec3 offset = capsule_offset(&target->body, blast->centre);
    const double distance = capsule_distance(&target->body, offset), radius = blast->radius;
    if (distance > radius || agent->id == blast->filter.ignore_id ||
        !filter_accepts(&blast->filter, target->layer, agent->team))
        return;

    double share = blast->flags & JOSTLE_BLAST_NO_FALLOFF ? 1.0 : 1.0 - distance / radius;
    if (!(blast->flags & JOSTLE_BLAST_IGNORE_MASS)) share /= (double)agent->mass;
    const dvec3 radial =
        dvec_scale(blast_direction(params, target, offset), to_speed_units(params, share * blast->impulse));
    target->delta_v[0] += (int64_t)radial.x;
    target->delta_v[1] += (int64_t)radial.y;
    target->delta_v[2] += (int64_t)(radial.z + to_speed_units(params, share * blast->lift));
    target->reached = true;
}

/* This is branchless, since each comparison alone is unpredictable. */
static bool squares_overlap(const struct square *a, const struct square *b) {
    return (a->low[0] <= b->high[0]) & (b->low[0] <= a->high[0]) & (a->low[1] <= b->high[1]) &
           (b->low[1] <= a->high[1]);
}

static uint64_t max_u64(uint64_t a, uint64_t b) { return a > b ? a : b; }

/* An agent and a blast may share several cells, so the blast is applied only in the lowest of them. */
static void apply_blasts_in_cell(const struct blasts *blasts, const struct step_params *params, uint64_t cell,
                                 const struct square *own_cells, struct blast_target *target) {
    const uint32_t *starts = &blasts->bucket_starts[bucket_of(blasts, cell)];
    for (uint32_t i = starts[0]; i < starts[1]; i++) {
        const struct blast *blast = &blasts->all[blasts->entries[i].blast];
        if (!squares_overlap(&blast->square, &target->square) || blasts->entries[i].cell != cell) continue;
        const struct square cells = cells_of(&blast->square, blast->scale);
        const uint64_t first = cell_key(blast->scale, max_u64(cells.low[0], own_cells->low[0]),
                                        max_u64(cells.low[1], own_cells->low[1]));
        if (cell == first) apply_blast(params, blast, target);
    }
}

/* Adds the blasts' effect on an agent to `impulse`, in the game's axes. Returns false if none reaches it. */
static bool blasts_add(const struct blasts *blasts, const struct crowd *crowd, const jostle_agent *agent,
                       double impulse[3]) {
    const struct step_params *params = &crowd->params;
    struct blast_target target = {.agent = agent,
                                  .body = capsule_from_agent(params, agent),
                                  .layer = crowd->profiles[agent->profile].body.layer};
    target.square = square_around(params, target.body.feet, agent->radius);
    for (uint32_t scale = 0; blasts->scales >> scale; scale++) {
        if (!(blasts->scales >> scale & 1U)) continue;
        const struct square cells = cells_of(&target.square, scale);
        for (uint64_t row = cells.low[1]; row <= cells.high[1]; row++)
            for (uint64_t column = cells.low[0]; column <= cells.high[0]; column++)
                apply_blasts_in_cell(blasts, params, cell_key(scale, column, row), &cells, &target);
    }
    if (!target.reached) return false;

    const double unit = (double)agent->mass * params->fixed_unit / SPEED_UNITS_PER_FIXED;
    impulse[0] += (double)target.delta_v[0] * unit;
    impulse[params->y_axis] += (double)target.delta_v[1] * unit;
    impulse[params->z_axis] += (double)target.delta_v[2] * unit;
    return true;
}

/* ---- The pass ---- */

enum { STAGE_COPY, STAGE_MERGE };

struct impulses {
    alignas(64) struct pushes pushes;
    struct blasts blasts;
    bool has_bad_push;
};

static size_t lay_out(struct impulses *impulses, char *memory, uint32_t push_count, uint32_t blast_count) {
    struct bump_allocator allocator = bump_after_header(memory, sizeof *impulses);
    blasts_allocate(&impulses->blasts, &allocator, blast_count);
    pushes_allocate(&impulses->pushes, &allocator, push_count);
    return allocator.used_bytes;
}

size_t impulses_bytes(const struct solver_setup *setup) {
    struct impulses unused;
    return lay_out(&unused, NULL, setup->capacity.pushes, setup->capacity.blasts);
}

uint32_t impulses_plan_stage(struct crowd *crowd) {
    if (crowd->frame.counts.pushes + crowd->frame.counts.blasts == 0) return 0;
    struct impulses *impulses = crowd->impulses;
    const uint32_t chunks = pushes_chunk_count(crowd->frame.counts.pushes);
    if (crowd->stage == STAGE_COPY) {
        (void)lay_out(impulses, (char *)impulses, crowd->frame.counts.pushes, crowd->frame.counts.blasts);
        return chunks + (crowd->frame.counts.blasts > 0);
    }
    if (crowd->stage != STAGE_MERGE) return 0;
    impulses->has_bad_push = atomic_load(&impulses->pushes.first_bad) != UINT32_MAX;
    return impulses->has_bad_push ? 1 : chunks;
}

void impulses_run_task(struct crowd *crowd, uint32_t task) {
    struct impulses *impulses = crowd->impulses;
    if (crowd->stage == STAGE_MERGE && impulses->has_bad_push)
        pushes_report_error(&impulses->pushes, crowd);
    else if (crowd->stage == STAGE_MERGE)
        pushes_merge_chunk(&impulses->pushes, crowd, task);
    else if (task < pushes_chunk_count(crowd->frame.counts.pushes))
        pushes_copy_chunk(&impulses->pushes, crowd, task);
    else
        blasts_build(&impulses->blasts, crowd);
}

/* True if the fields that a blast reads are safe to use. Otherwise validation will reject the agent. */
static bool can_be_blasted(const struct crowd *crowd, const jostle_agent *agent) {
    const float metre = crowd->params.metre;
    const double edge = MAX_COORDINATE_M * (double)metre;
    return fabs(agent->position[0]) <= edge && fabs(agent->position[1]) <= edge &&
           fabs(agent->position[2]) <= edge && agent->radius >= 0.0f &&
           agent->radius <= MAX_RADIUS_M * metre && agent->height <= MAX_HEIGHT_M * metre &&
           agent->mass >= MIN_MASS_KG && agent->profile < crowd->profile_count;
}

/* Adds to the agent's impulse, and scales the sum down into the valid range. An impulse that was already
 * invalid is left unchanged, so that validation still rejects it. */
static void add_impulse(const struct step_params *params, struct staged_agent *staged,
                        const double added[3]) {
    if (!(staged->agent.mass >= MIN_MASS_KG && staged->agent.mass <= MAX_MASS_KG)) return;
    const double max = MAX_INPUT_SPEED * params->metre * staged->agent.mass;
    float *impulse = staged->handoff.impulse;
    double sum[3], largest = max;
    for (uint32_t axis = 0; axis < 3; axis++) {
        if (!(fabs((double)impulse[axis]) <= max)) return;
        sum[axis] = (double)impulse[axis] + added[axis];
        if (fabs(sum[axis]) > largest) largest = fabs(sum[axis]);
    }
    for (uint32_t axis = 0; axis < 3; axis++) impulse[axis] = (float)(sum[axis] * (max / largest));
}

bool impulses_has_push(const struct crowd *crowd, uint64_t id) {
    double unused[3] = {0.0, 0.0, 0.0};
    return pushes_add(&crowd->impulses->pushes, crowd, id, unused);
}

void impulses_apply(const struct crowd *crowd, struct staged_agent *first, uint32_t count) {
    const bool has_raw_impulses = crowd->frame.counts.pushes > 0, has_blasts = crowd->frame.counts.blasts > 0;
    if (!has_raw_impulses && !has_blasts) return;
    const struct impulses *impulses = crowd->impulses;
    pushes_prefetch(&impulses->pushes, crowd, first, count);
    for (struct staged_agent *staged = first; staged < first + count; staged++) {
        const jostle_agent *agent = &staged->agent;
        if (agent->flags & (JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_DISABLED)) continue;
        double added[3] = {0.0, 0.0, 0.0};
        const bool pushed = has_raw_impulses && pushes_add(&impulses->pushes, crowd, agent->id, added);
        const bool blasted =
            has_blasts && can_be_blasted(crowd, agent) && blasts_add(&impulses->blasts, crowd, agent, added);
        if (pushed || blasted) add_impulse(&crowd->params, staged, added);
    }
}
