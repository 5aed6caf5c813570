/* Answers the requests of one connection that holds a store.
 *
 * Threads: the session's.
 * Trust:   none in the requests. */
#pragma once
#include "daemon/store/export.h"
#include "daemon/store/import.h"
#include "daemon/store/region.h"
#include "daemon/store_line.h"
#include "daemon/store_session.h"

struct clerk {
    struct depot *depot;
    struct store_line line;
    uid_t user;
    struct name_list shared_names;
    struct store_handle handle; /* has no store until a hello has succeeded */
    struct segment memory;
    uint32_t told_component_count;
    struct schema import_columns;

    /* One of these three at a time uses the memory. */
    struct region region;
    struct export *export;
    struct import *import;
    bool has_region;
};

/* For a zeroed one. */
void clerk_init(struct clerk *clerk, struct depot *depot, int socket, uid_t user,
                const struct name_list *shared_names);

void clerk_serve(struct clerk *clerk, const struct store_post *post);

/* Gives up its region, export or import. */
void clerk_abandon(struct clerk *clerk);

/* Lets go of everything. */
void clerk_finish(struct clerk *clerk);
