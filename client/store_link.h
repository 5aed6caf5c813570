/* A store handle's tie to its daemon: one request at a time, through restarts.
 *
 * Threads: one at a time. */
#pragma once
#include <sys/types.h>

#include "jostle/store.h"
#include "shm/message.h"
#include "shm/segment.h"
#include "shm/socket_path.h"
#include "shm/store_protocol.h"

struct store_link {
    int socket; /* -1 while the daemon is away */
    pid_t opener;
    struct socket_path path;
    struct store_hello hello; /* after the first reply, it asks for exactly that store */
    struct store_reply reply; /* the last */
    jostle_store_info info;
    jostle_component components[JOSTLE_MAX_COMPONENTS];
    struct segment memory;
    bool holds_rows; /* the daemon has a region, an export or an import open for it */
    bool lost_rows;  /* it had, until the connection ended */
};

struct store_call {
    const void *request;
    size_t size_bytes;
    /* May be NULL. Gets the progress and the entries that come before the reply. */
    void (*listen)(void *context, const struct message *message);
    void *context;
    int *received_fd; /* may be NULL; gets a descriptor that comes with the reply */
};

/* Sends the hello, which the caller has filled in along with the path, as the call's request. After a failure
 * there is nothing to close. */
jostle_status store_link_open(struct store_link *link, const struct store_call *call);
void store_link_close(struct store_link *link);

/* Gives the reply's own status too. If the request needs more memory, that is made first. */
jostle_status store_link_call(struct store_link *link, const struct store_call *call);
jostle_status store_link_ask(struct store_link *link, enum store_message_type type, uint64_t value);

/* Lets go of the rows. It seeks no daemon, since one that has gone has let go of them. */
void store_link_abandon(struct store_link *link);
