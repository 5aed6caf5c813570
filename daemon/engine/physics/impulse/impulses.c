/* Applies the game's pushes (impulses addressed to an agent's id) and blasts (blasts.h) to the copied agent
 * records. Pushes are summed by id in a hash table. Sums are integers based on the fixed unit of params.h, so
 * the order of the records cannot change them. */
#include "daemon/engine/physics/impulse/impulses.h"

#include <math.h>

#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/impulse/blasts.h"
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
    return hash_to_range(mix64(id ^ crowd->setup.hash_seed), pushes->cell_count);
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

/* ---- The pass ---- */

enum { STAGE_COPY, STAGE_MERGE };

struct impulses {
    alignas(64) struct pushes pushes;
    struct blasts blasts;
    bool has_bad_push;
};

static size_t lay_out(struct impulses *impulses, char *memory, const struct record_counts *counts) {
    struct bump_allocator allocator = bump_after_header(memory, sizeof *impulses);
    pushes_allocate(&impulses->pushes, &allocator, counts->pushes);
    blasts_allocate(&impulses->blasts, &allocator, counts);
    return allocator.used_bytes;
}

size_t impulses_bytes(const struct solver_setup *setup) {
    struct impulses unused;
    return lay_out(&unused, NULL, &setup->capacity);
}

uint32_t impulses_plan_stage(struct crowd *crowd) {
    if (crowd->frame.counts.pushes + crowd->frame.counts.blasts == 0) return 0;
    struct impulses *impulses = crowd->impulses;
    const uint32_t chunks = pushes_chunk_count(crowd->frame.counts.pushes);
    if (crowd->stage == STAGE_COPY) {
        (void)lay_out(impulses, (char *)impulses, &crowd->frame.counts);
        crowd->blasts = &impulses->blasts;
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
        blasts_build(crowd);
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
        const bool blasted = has_blasts && blasts_add(crowd, (uint32_t)(staged - crowd->input.staged), added);
        if (pushed || blasted) add_impulse(&crowd->params, staged, added);
    }
}
