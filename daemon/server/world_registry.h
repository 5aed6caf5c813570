/* The open worlds. One is listed from the welcome of its first client until its last has gone.
 *
 * Threads: the event loop's. */
#pragma once
#include <sys/queue.h>
#include <sys/types.h>

#include "daemon/world/world.h"

struct connection;

struct listing {
    TAILQ_ENTRY(listing) link;
    uint64_t id;
    char name[WIRE_NAME_BYTES]; /* empty for a private world */
    char preset[WIRE_NAME_BYTES];
    uid_t owner;
    struct world_params params; /* its first client's */
    struct world *world;
    uint64_t table_version;                      /* counts the rolls that it has had */
    TAILQ_HEAD(holder_list, connection) holders; /* oldest first; not all have attached */
};

struct directory {
    struct world_setup setup;                   /* what all worlds have in common */
    TAILQ_HEAD(listing_list, listing) listings; /* by rising id */
    uint64_t last_id;
};

void directory_init(struct directory *directory, const struct world_setup *setup);

/* Makes a world with no holders. NULL if the system has not the memory or descriptors. */
struct listing *directory_add(struct directory *directory, const struct hello *hello, uid_t owner,
                              const struct world_params *params, struct error *error);
void directory_remove(struct directory *directory, struct listing *listing);

/* The first with that name, or the next after the one given. Two can have a name only if a restart has come
 * between them. */
struct listing *directory_find(const struct directory *directory, const char *name,
                               const struct listing *after);
