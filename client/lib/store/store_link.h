/* A store handle's tie to its daemon: one request at a time, through restarts and silence.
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
    int socket; /* -1 while the daemon is away */
    pid_t opener;
    struct socket_path path;
    struct store_hello hello; /* after the first reply, it asks for exactly that store */
    struct store_reply reply; /* the last */
    jostle_store_info info;
    jostle_component components[JOSTLE_MAX_COMPONENTS];
    char error[sizeof(struct store_row){0}.error];
    bool is_outdated; /* the store's components are no longer those that the game knows */
    struct segment memory;

    bool is_silent;      /* the last wait for the daemon has ended without a word from it */
    bool is_unanswered;  /* the reply to the last request is still to come */
    bool is_ending;      /* that request was an end, whose outcome the game does not know */
    bool is_end_queued;  /* the end has not been sent yet, since that reply is to an earlier request */
    uint32_t ended_rows; /* that end's count of rows */

    bool holds_rows;       /* a region, an export or an import is open */
    const char *rows_name; /* for messages: what is open, or last was */
    bool lost_rows;        /* one was, until the connection ended; the next call says so */
    jostle_status loss;    /* why the last was closed, if the game did not ask for that */

    /* A claim stays with the handle while the daemon is away, for as long as its token is locked. */
    bool has_claim;
    struct store_resume claim;
    int claims_fd; /* -1 if the daemon has given none */
};

/* What a request does to the store, which decides what is said and done when no reply comes. */
enum effect {
    EFFECT_NONE,
    EFFECT_REPEATABLE, /* it changes the store, and may be sent again */
    EFFECT_ONCE,
};

struct store_call {
    const void *request;
    size_t size_bytes;
    enum effect effect;
    /* May be NULL. Gets NULL whenever the request is sent, and then the messages that come before the reply.
     */
    void (*listen)(void *context, const struct message *message);
    void *context;
};

/* Sends the hello, which the caller has filled in along with the path, as the call's request. After a failure
 * there is nothing to close. */
jostle_status store_link_open(struct store_link *link, const struct store_call *call);
void store_link_close(struct store_link *link);

/* Gives the reply's own status too. If the request needs more memory, that is made first. */
jostle_status store_link_call(struct store_link *link, const struct store_call *call);
jostle_status store_link_ask(struct store_link *link, enum store_message_type type, uint64_t value);

/* Gives the daemon shared memory of at least that size. What was in it may be lost. */
jostle_status store_link_offer_memory(struct store_link *link, uint64_t size_bytes);

/* Fills in the request's thread and token. */
jostle_status store_link_begin(struct store_link *link, const struct store_begin *request);

/* Closes the rows, unless the region stays open. */
jostle_status store_link_end(struct store_link *link, uint32_t row_count);

/* Learns the outcome of an end that is in doubt, if there is one, and closes its region. */
jostle_status store_link_settle(struct store_link *link);

/* For a link with a claim: if the daemon has gone and another is there, takes the claim to that one. */
jostle_status store_link_keep_claim(struct store_link *link);

/* Lets go of the rows. It seeks no daemon, since one that has gone has let go of them. */
void store_link_abandon(struct store_link *link);
