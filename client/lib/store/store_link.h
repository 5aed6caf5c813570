/* A store handle's connection to the daemon. It sends one request at a time, reconnects after a restart,
 * and works out what the restart has lost. It also detects a daemon that has stopped responding, which the
 * code calls silent.
 *
 * Threads: one at a time. */
#pragma once
#include <sys/types.h>

#include "jostle/store.h"
#include "shm/protocol/message.h"
#include "shm/protocol/socket_path.h"
#include "shm/protocol/store_protocol.h"
#include "shm/ring/segment.h"

struct store_link {
    int socket;       /* -1 while disconnected */
    pid_t opener_pid; /* to detect use from a forked child */
    struct socket_path path;
    struct store_hello hello; /* updated from the first reply, so that reconnecting finds the same store */
    struct store_reply reply; /* the latest */
    jostle_store_info info;
    jostle_component components[JOSTLE_MAX_COMPONENTS];
    char error[sizeof(struct store_status){0}.error];
    bool has_schema_changed; /* an operator has altered components that the game has already seen */
    struct segment memory;

    bool is_silent;         /* the last wait timed out without any message from the daemon */
    bool is_reply_pending;  /* the last request has not been answered yet */
    bool is_end_in_doubt;   /* the game has tried to end its region, and does not know the outcome */
    bool is_end_queued;     /* that end has not been sent yet, because an earlier reply is pending */
    uint32_t end_row_count; /* the argument of that end */

    /* The operation is whatever is using the shared memory: a region, export, import, backup or restore. */
    bool has_open_operation;
    const char *operation_name; /* which of those it is or last was, for messages */
    bool lost_operation;        /* it was lost with the connection, and the next call must report that */
    jostle_status close_reason; /* why they were last closed; JOSTLE_OK if the game asked for it */

    /* A claim is a lock on the region's chunks. It survives a restart of the daemon for as long as this
     * process keeps the claim's token, one byte of the claims file, locked. */
    bool has_claim;
    struct store_resume claim;
    int claims_fd; /* -1 if the daemon has not sent the claims file */
};

/* What a request does to the store. This decides what happens when no reply comes. */
enum effect {
    EFFECT_NONE,       /* changes nothing, so it can be sent again */
    EFFECT_IDEMPOTENT, /* changes the store, but can be sent again */
    EFFECT_ONCE,       /* must not be sent again, so the outcome is JOSTLE_E_IN_DOUBT */
};

struct store_call {
    const void *request;
    size_t size_bytes;
    enum effect effect;
    /* Optional. Receives the messages that precede the reply. It is called with NULL each time the request
     * is sent, so that it can discard what an earlier attempt delivered. */
    void (*on_message)(void *context, const struct message *message);
    void *context;
};

/* The caller sets `path` and `hello`, and passes the hello as the call's request. After a failure there is
 * nothing to close. */
jostle_status store_link_open(struct store_link *link, const struct store_call *call);
void store_link_close(struct store_link *link);

/* Sends a request and waits for its reply, whose status this returns. Supplies more shared memory if the
 * daemon asks for it. */
jostle_status store_link_call(struct store_link *link, const struct store_call *call);

/* The same for a struct store_request with EFFECT_NONE. */
jostle_status store_link_request(struct store_link *link, enum store_message_type type, uint64_t value);

/* Gives the daemon shared memory of at least that size. The memory's contents may be lost. */
jostle_status store_link_offer_memory(struct store_link *link, uint64_t size_bytes);

/* Begins a region. Fills in the request's thread and token. */
jostle_status store_link_begin(struct store_link *link, const struct store_begin *request);

/* Ends the region. has_open_operation is still set afterwards if the region has stayed open. */
jostle_status store_link_end(struct store_link *link, uint32_t row_count);

/* If an end is in doubt, finds out its outcome and closes its region. */
jostle_status store_link_resolve_end(struct store_link *link);

/* If the daemon has gone and its successor is listening, moves the claim to the successor. */
jostle_status store_link_keep_claim(struct store_link *link);

/* Abandons the operation. This never reconnects, since a daemon that has gone no longer has it. */
void store_link_abandon(struct store_link *link);
