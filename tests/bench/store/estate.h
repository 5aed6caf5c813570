/* A store that holds a land, used as a game would. */
#pragma once
#include "client/ctl/cli/timing.h"
#include "jostle/store.h"
#include "shm/base/error.h"
#include "tests/bench/store/land.h"

struct estate {
    struct land land;
    jostle_store *store;
    uint32_t lap_count;
    struct laps begins, ends, sums;
};

/* Imports it. The handle is to be closed even after a failure. */
bool estate_create(struct estate *estate, const char *socket, const char *name, struct land land,
                   struct error *error);

/* Imports the regions of its land from that one on. */
jostle_status estate_import(const struct estate *estate, uint32_t first_region);

/* Begins the first region, strolls, and ends it. A lap that churns replaces a tenth of the entities too. */
bool estate_lap(struct estate *estate, bool churns, struct error *error);

/* Begins and abandons a region, which leaves it in the daemon's memory. */
bool estate_visit(const struct estate *estate, uint32_t region, struct error *error);
bool estate_sync(const struct estate *estate, struct error *error);
