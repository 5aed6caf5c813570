/* The messages of a connection that uses a store. The client sends one request at a time. The daemon answers
 * each with one store_reply, which other messages may precede. docs/internals/protocol.md describes the
 * exchange.
 *
 * The protocol is private between a library and a daemon of the same release. Members named `padding` fill
 * alignment gaps, so that no uninitialised bytes are sent. */
#pragma once
#include "jostle/records.h"
#include "jostle/store_records.h"
#include "shm/protocol/protocol.h"

enum store_message_type {
    /* A connection starts with one of these two. */
    MESSAGE_STORE_HELLO = 32,
    MESSAGE_STORE_LIST,

    /* From the daemon. */
    MESSAGE_STORE_REPLY,
    MESSAGE_STORE_PROGRESS,
    MESSAGE_STORE_ENTRY,
    MESSAGE_STORE_CLAIM,
    MESSAGE_STORE_VALUES,

    /* In both directions. */
    MESSAGE_STORE_PING,      /* only a type; the event loop echoes it, even while a request is being served */
    MESSAGE_STORE_COMPONENT, /* from the daemon, part of the schema; from a client, a column of its import */

    /* Requests. store_request_size shows which struct each one is. */
    MESSAGE_STORE_DEFINE,
    MESSAGE_STORE_BEGIN,
    MESSAGE_STORE_RESUME,
    MESSAGE_STORE_IMPORT,
    MESSAGE_STORE_ALTER,
    MESSAGE_STORE_MEMORY,
    MESSAGE_STORE_DESCRIBE,
    MESSAGE_STORE_FIND,
    MESSAGE_STORE_GET,
    MESSAGE_STORE_SYNC,
    MESSAGE_STORE_LEASE,
    MESSAGE_STORE_END,
    MESSAGE_STORE_ABANDON,
    MESSAGE_STORE_CLAIMS,
    MESSAGE_STORE_EVICT,
    MESSAGE_STORE_CHECK,
    MESSAGE_STORE_ACCEPT_LOSS,
    MESSAGE_STORE_BACKUP,
    MESSAGE_STORE_BACKUP_NEXT,
    MESSAGE_STORE_EXPORT,
    MESSAGE_STORE_EXPORT_NEXT,
    MESSAGE_STORE_IMPORT_ROWS,
    MESSAGE_STORE_IMPORT_COMMIT,
    MESSAGE_STORE_RESTORE,
    MESSAGE_STORE_RESTORE_ROWS,
    MESSAGE_STORE_RESTORE_CHECK,
    MESSAGE_STORE_RESTORE_COMMIT,
    MESSAGE_STORE_DELETE,
    MESSAGE_STORE_TYPES_END
};

/* A lease reserves a run of unused ids, which the client then gives to the entities that it spawns. */
enum { MAX_LEASED_IDS = 1 << 16 };

#define NO_BAD_ROW UINT64_MAX
#define EVERY_PROCESS UINT64_MAX

/* A hello's flags are the public ones of jostle_store_options, and three private ones. */
enum { STORE_OPTION_FLAGS = JOSTLE_STORE_MUST_EXIST | JOSTLE_STORE_ANY_AXES };

enum {
    STORE_HELLO_TENTATIVE = 1 << 16, /* if this creates the store, delete it again unless it gets a commit */
    STORE_HELLO_OPERATOR = 1 << 17,  /* root and the daemon's user may open any store */
    STORE_HELLO_OFFLINE = 1 << 18,   /* do not open the store, but restore, delete or alter it */
    STORE_HELLO_FLAGS =
        STORE_OPTION_FLAGS | STORE_HELLO_TENTATIVE | STORE_HELLO_OPERATOR | STORE_HELLO_OFFLINE
};

/* The parameters of a handle. In a hello, zero has the same meaning as in jostle_store_options. */
struct store_params {
    uint32_t max_entities;
    float chunk_size, units_per_metre;
    uint32_t up_axis;
};

/* An epoch is one period during which a daemon has a store open, and is identified by a random number. Epochs
 * let a client that reconnects find out which of the commits it has seen have survived. */
struct store_epochs {
    uint64_t current;
    uint64_t previous;      /* the epoch that made `opened_commit`, or 0 */
    uint64_t opened_commit; /* the store's last commit when the current epoch began */
};

/* ---- Requests */

struct store_hello {
    /* These three keep their places in every release, so that any daemon can refuse another version. */
    uint32_t type, magic, protocol_version;
    uint32_t flags;
    uint32_t pid; /* as the client sees it; used if the client is outside the daemon's PID namespace */
    uint32_t padding;
    struct store_epochs epochs; /* when reconnecting, those of the previous connection; otherwise zero */
    struct store_params params;
    char name[JOSTLE_STORE_NAME_BYTES];
};

/* A request whose only argument, if any, is one number. */
struct store_request {
    uint32_t type, padding;
    uint64_t value;
};

struct store_component {
    uint32_t type, index;
    jostle_component component;
};

/* A claim is a lock on a region's chunks, and its token is an offset in the store's claims file. Tokens are
 * below this, so that each is a valid file offset. */
#define CLAIM_TOKENS_END (UINT64_C(1) << 62)
struct store_begin {
    uint32_t type, flags;
    double min[3], max[3];
    double apron;
    int32_t timeout_ms;
    uint32_t thread; /* the client's thread id, which the daemon uses to avoid deadlocks */
    uint64_t token;  /* the client locks this byte of the claims file for as long as it wants the claim */
};

/* Asks a restarted daemon to take over a claimed region whose rows are still in the client's memory. */
struct store_resume {
    uint32_t type, ghost_count, column_count, chunk_count;
    struct store_begin begin;
};

struct store_import {
    uint32_t type, column_count;
    /* 0 if every id must be new. For an import that updates, a bit for each enum agent_field in its rows. */
    uint32_t updated_fields;
};

enum alteration { ALTER_DROP, ALTER_RENAME, ALTER_RESIZE };

struct store_alter {
    uint32_t type, alteration;
    char name[JOSTLE_STORE_NAME_BYTES];
    jostle_component wanted; /* the new name for a rename; the new size and type for a resize */
};

/* The size that a request of this type must have. */
static inline size_t store_request_size(uint32_t type) {
    switch (type) {
    case MESSAGE_STORE_HELLO:
    case MESSAGE_STORE_LIST:
        return sizeof(struct store_hello);
    case MESSAGE_STORE_COMPONENT:
    case MESSAGE_STORE_DEFINE:
        return sizeof(struct store_component);
    case MESSAGE_STORE_BEGIN:
        return sizeof(struct store_begin);
    case MESSAGE_STORE_RESUME:
        return sizeof(struct store_resume);
    case MESSAGE_STORE_IMPORT:
        return sizeof(struct store_import);
    case MESSAGE_STORE_ALTER:
        return sizeof(struct store_alter);
    default:
        return sizeof(struct store_request);
    }
}

/* ---- Messages from the daemon */

struct store_progress_message {
    uint32_t type, padding;
    uint64_t done, total;
};

/* One store of a listing. */
struct store_entry_message {
    uint32_t type, padding;
    struct store_status row;
};

enum claim_state {
    CLAIM_HELD,
    CLAIM_AWAITED,
    CLAIM_ORPHANED /* the holder has not reconnected since the daemon restarted */
};

struct store_claim_message {
    uint32_t type, state;
    uint32_t pid, uid;
    uint64_t age_ns;
    double min[2], max[2]; /* along the two ground axes */
};

/* The next piece of an entity's components. Each component is one byte, its index plus one, followed by its
 * value. Only the first size_bytes of `bytes` are sent. */
struct store_values_message {
    uint32_t type, size_bytes;
    unsigned char bytes[MAX_MESSAGE_BYTES - 8];
};

/* The source of jostle_store_info. */
struct store_stats {
    struct store_epochs epochs;
    uint64_t entity_limit, chunk_count;
    uint64_t schema_commit; /* the last commit of this epoch that changed the schema, or 0 */
    uint32_t component_count, padding;
    struct store_status row;
};

/* docs/internals/protocol.md lists the fields that each request fills in. The others are zero. */
struct store_reply {
    uint32_t type;
    int32_t status; /* a jostle_status; after an error, `text` says why, and the connection stays open */
    uint64_t needed_bytes; /* if not 0, supply this much shared memory and repeat the request */
    uint64_t value;
    uint64_t bad_row; /* the row that made an import fail, or NO_BAD_ROW */
    uint64_t commit, entity_count, chunk_count;
    uint32_t row_count, ghost_count, column_count, is_complete;
    double min[3], max[3];
    struct store_params params;
    jostle_agent agent;
    struct store_stats stats;
    char text[512];
};

_Static_assert(offsetof(struct store_hello, magic) == 4 &&
                   offsetof(struct store_hello, protocol_version) == 8,
               "a daemon of any release must find the version");
_Static_assert(sizeof(jostle_component) == 72, "jostle_component is part of the public ABI");
