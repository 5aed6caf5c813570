/* Answers the requests of one connection that holds a store.
 *
 * Threads: the session's.
 * Trust:   none in the requests. */
#pragma once
#include "daemon/store/dump.h"
#include "daemon/store/export.h"
#include "daemon/store/import.h"
#include "daemon/store/region.h"
#include "daemon/store/restore.h"
#include "daemon/store/store_line.h"
#include "daemon/store/store_session.h"

struct clerk {
    struct depot *depot;
    struct store_line line;
    struct name_list shared_names;
    struct store_handle handle;                 /* has no store until a hello has succeeded */
    char offline_name[JOSTLE_STORE_NAME_BYTES]; /* not empty: the hello was for offline work on that store */
    struct segment memory;
    uint64_t told_schema_commit; /* UINT64_MAX at first */
    bool has_claimed;
    struct schema import_columns;

    /* One of these five at a time uses the memory. */
    struct region region;
    struct export *export;
    struct import *import;
    struct dump *dump;
    struct restore *restore;
    bool has_region;
};

/* One request, and what is to be sent back. */
struct exchange {
    struct clerk *clerk;
    const struct store_post *post;
    uint64_t value; /* of a store_request */
    struct store_reply reply;
    int fd;
    bool has_committed;
    struct failure failure;
};

static inline uint32_t exchange_row_count(const struct exchange *exchange) {
    return exchange->value > UINT32_MAX ? UINT32_MAX : (uint32_t)exchange->value;
}

enum clerk_state {
    HAS_NO_STORE = 1 << 0,
    IS_IDLE = 1 << 1,
    HAS_REGION = 1 << 2,
    EXPORTS = 1 << 3,
    IMPORTS = 1 << 4,
    BACKS_UP = 1 << 5,
    IS_OFFLINE = 1 << 6,
    RESTORES = 1 << 7,
    HAS_RESTORED_DRAFT = 1 << 8,
};

/* A table of these ends with one that is zero. */
struct store_route {
    enum store_message_type type;
    uint32_t states; /* in which it may come */
    bool (*handle)(struct exchange *exchange);
};

/* The requests that only jostlectl makes. */
extern const struct store_route operator_routes[];

/* For a zeroed one. */
void clerk_init(struct clerk *clerk, struct depot *depot, int socket, const struct credentials *caller,
                const struct name_list *shared_names);

void clerk_serve(struct clerk *clerk, const struct store_post *post);

/* Gives up its region, export, import, backup or restore. */
void clerk_abandon(struct clerk *clerk);

/* Lets go of everything. */
void clerk_finish(struct clerk *clerk);
