/* Decides whether a hello gets a world, and on what terms. Does no I/O. */
#pragma once
#include <stdint.h>

#include "config/config.h"
#include "shm/protocol.h"

struct ledger {
    uint32_t agents, worlds, clients; /* in use */
    uint32_t extras[EXTRA_COUNT];
    uint32_t client_room; /* how many clients the daemon's descriptor limit allows */
};

/* Enters the world in the ledger and fills in the welcome, or gives a refusal and its words. */
enum refusal admit(const struct config *config, const struct hello *hello, struct ledger *ledger,
                   struct welcome *welcome, struct problem *problem);

/* Takes an admitted world out of the ledger. */
void discharge(struct ledger *ledger, const struct world_terms *terms);
