#include "daemon/world/desks.h"

enum { DESK_BYTES = 64 << 20, DESK_BUSY_BYTES = 2 << 20 };

/* A frame that is overtaken keeps its desk. Those that are never needed take no memory. */
enum { DESKS_PER_WORKER = 4 };

void desks_init(struct desks *desks, uint32_t worker_count) {
    *desks = (struct desks){0};
    struct error unused;
    while (desks->count < MAX_DESKS && desks->count < DESKS_PER_WORKER * worker_count &&
           arena_reserve(&desks->desks[desks->count].memory, DESK_BYTES, DESK_BUSY_BYTES, &unused))
        desks->count++;
}

void desks_destroy(struct desks *desks) {
    while (desks->count > 0) arena_release(&desks->desks[--desks->count].memory);
}

static bool try_take(struct desk *desk) {
    return !atomic_load_explicit(&desk->taken, memory_order_relaxed) &&
           !atomic_exchange_explicit(&desk->taken, true, memory_order_acquire);
}

void desks_enter(struct desks *desks) {
    if (desks) atomic_fetch_add(&desks->world_count, 1);
}

void desks_leave(struct desks *desks) {
    if (!desks || atomic_fetch_sub(&desks->world_count, 1) > 1) return;
    for (struct desk *desk = desks->desks; desk < desks->desks + desks->count; desk++) {
        if (!try_take(desk)) continue; /* a new world has come meanwhile */
        arena_empty(&desk->memory);
        desk_give_back(desk);
    }
}

bool desk_fit(struct solver_setup *setup) {
    if (setup->max_agents > SMALL_FRAME_AGENTS) setup->max_agents = SMALL_FRAME_AGENTS;
    return solver_memory_needed(setup).total_bytes <= DESK_BYTES;
}

/* The first that is free, since that is the warmest. */
struct desk *desks_borrow(struct desks *desks) {
    for (struct desk *desk = desks->desks; desk < desks->desks + desks->count; desk++)
        if (try_take(desk)) return desk;
    return NULL;
}

void desk_give_back(struct desk *desk) {
    if (desk) atomic_store_explicit(&desk->taken, false, memory_order_release);
}
