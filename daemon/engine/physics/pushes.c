#include "daemon/engine/physics/pushes.h"

#include "daemon/engine/physics/compiler.h"
#include "shm/validate/gameplay_check.h"

enum { CHUNK_PUSHES = 1024, CELLS_PER_PUSH = 4, PREFETCH_PUSHES = 16 };

/* An impulse is counted in parts of a tick, which take up to 85 bits. Cut in two at LIMB, MAX_PUSHES of them
 * can be summed with no carry. */
#define IMPULSE_PARTS 0x1p15
#define LIMB 0x1p42

struct tally {
    jostle_push push;
    _Atomic int64_t high[3], low[3];
};

uint32_t pushes_chunk_count(uint32_t count) { return (count + CHUNK_PUSHES - 1) / CHUNK_PUSHES; }

void pushes_carve(struct pushes *pushes, struct carver *carver, uint32_t count) {
    pushes->cell_count = pushes_chunk_count(count) * CHUNK_PUSHES * CELLS_PER_PUSH;
    pushes->cells = carve(carver, pushes->cell_count, sizeof *pushes->cells);
    pushes->tallies = carve(carver, count, sizeof *pushes->tallies);
    atomic_init(&pushes->first_bad, UINT32_MAX);
}

static uint32_t end_of(const struct crowd *crowd, uint32_t chunk) {
    const uint32_t end = (chunk + 1) * CHUNK_PUSHES;
    return end < crowd->frame.push_count ? end : crowd->frame.push_count;
}

static void note_bad(struct pushes *pushes, uint32_t index) {
    uint32_t seen = atomic_load(&pushes->first_bad);
    while (index < seen && !atomic_compare_exchange_weak(&pushes->first_bad, &seen, index)) {
    }
}

void pushes_copy_chunk(struct pushes *pushes, const struct crowd *crowd, uint32_t chunk) {
    const uint32_t cells = CHUNK_PUSHES * CELLS_PER_PUSH;
    for (uint32_t i = 0; i < cells; i++) atomic_init(&pushes->cells[chunk * cells + i], 0);

    struct error error;
    for (uint32_t i = chunk * CHUNK_PUSHES, end = end_of(crowd, chunk); i < end; i++) {
        struct tally *tally = &pushes->tallies[i];
        memcpy(&tally->push, &crowd->frame.pushes[i], sizeof tally->push);
        /* The compiler must not go back to the game's memory in place of the copy. */
        atomic_signal_fence(memory_order_seq_cst);
        if (!check_push(&tally->push, crowd->rules.metre, &error)) {
            note_bad(pushes, i);
            return;
        }
        for (uint32_t axis = 0; axis < 3; axis++) {
            const double parts = (double)tally->push.impulse[axis] * crowd->rules.per_tick * IMPULSE_PARTS;
            const int64_t high = (int64_t)(parts / LIMB);
            atomic_init(&tally->high[axis], high);
            atomic_init(&tally->low[axis], (int64_t)(parts - (double)high * LIMB));
        }
    }
}

void pushes_refuse(const struct pushes *pushes, struct crowd *crowd) {
    const uint32_t index = atomic_load(&pushes->first_bad);
    struct error field, error;
    (void)check_push(&pushes->tallies[index].push, crowd->rules.metre, &field);
    (void)error_set(&error, "pushes[%u].%s", index, field.text);
    crowd_refuse(crowd, &error);
}

static uint32_t home_cell(const struct pushes *pushes, const struct crowd *crowd, uint64_t id) {
    return (uint32_t)((mix64(id ^ crowd->setup.secret) >> 32) * pushes->cell_count >> 32);
}

static uint32_t next_cell(const struct pushes *pushes, uint32_t cell) {
    return cell + 1 < pushes->cell_count ? cell + 1 : 0;
}

/* Relaxed order will do throughout, since the pass before wrote every tally. */
static int64_t value_of(const _Atomic int64_t *limb) {
    return atomic_load_explicit(limb, memory_order_relaxed);
}

static void merge(struct pushes *pushes, const struct crowd *crowd, uint32_t index) {
    const struct tally *own = &pushes->tallies[index];
    for (uint32_t cell = home_cell(pushes, crowd, own->push.id);; cell = next_cell(pushes, cell)) {
        uint32_t holder = 0;
        if (atomic_compare_exchange_strong(&pushes->cells[cell], &holder, index + 1)) return;
        struct tally *sum = &pushes->tallies[holder - 1];
        if (sum->push.id != own->push.id) continue;
        for (uint32_t axis = 0; axis < 3; axis++) {
            atomic_fetch_add_explicit(&sum->high[axis], value_of(&own->high[axis]), memory_order_relaxed);
            atomic_fetch_add_explicit(&sum->low[axis], value_of(&own->low[axis]), memory_order_relaxed);
        }
        return;
    }
}

void pushes_merge_chunk(struct pushes *pushes, const struct crowd *crowd, uint32_t chunk) {
    for (uint32_t i = chunk * CHUNK_PUSHES, end = end_of(crowd, chunk); i < end; i++) {
        if (i + PREFETCH_PUSHES < end)
            PREFETCH((const void *)&pushes
                         ->cells[home_cell(pushes, crowd, pushes->tallies[i + PREFETCH_PUSHES].push.id)]);
        merge(pushes, crowd, i);
    }
}

void pushes_prefetch(const struct pushes *pushes, const struct crowd *crowd, const struct staged *staged,
                     uint32_t count) {
    if (crowd->frame.push_count <= CHUNK_PUSHES) return; /* so few stay in the cache */
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t cell = home_cell(pushes, crowd, staged[i].agent.id);
        const uint32_t holder = atomic_load_explicit(&pushes->cells[cell], memory_order_relaxed);
        const struct tally *tally = &pushes->tallies[holder - (holder > 0)];
        PREFETCH(tally);
        PREFETCH((const char *)(tally + 1) - 1);
    }
}

bool pushes_add(const struct pushes *pushes, const struct crowd *crowd, uint64_t id, double impulse[3]) {
    for (uint32_t cell = home_cell(pushes, crowd, id);; cell = next_cell(pushes, cell)) {
        const uint32_t holder = atomic_load_explicit(&pushes->cells[cell], memory_order_relaxed);
        if (holder == 0) return false;
        const struct tally *sum = &pushes->tallies[holder - 1];
        if (sum->push.id != id) continue;
        for (uint32_t axis = 0; axis < 3; axis++) {
            const double parts =
                (double)value_of(&sum->high[axis]) * LIMB + (double)value_of(&sum->low[axis]);
            impulse[axis] += parts * crowd->rules.tick / IMPULSE_PARTS;
        }
        return true;
    }
}
