/* The messages of a connection that holds a store. Each request is answered by one store_reply, perhaps after
 * other messages. docs/internals/protocol.md has the conversation. */
#pragma once
#include "jostle/records.h"
#include "jostle/store_records.h"
#include "shm/protocol/protocol.h"

/* Stands for exactly these messages. A library and a daemon that differ in it cannot share a store. */
#define FEATURE_STORE (UINT64_C(1) << 9)

enum store_message_type {
    MESSAGE_STORE_HELLO = 32, /* this and the next are a store_hello, and come first */
    MESSAGE_STORE_LIST,

    /* From the daemon. */
    MESSAGE_STORE_REPLY,
    MESSAGE_STORE_PROGRESS,
    MESSAGE_STORE_ENTRY,
    MESSAGE_STORE_CLAIM,
    MESSAGE_STORE_VALUES,

    MESSAGE_STORE_PING,      /* the event loop sends it back, even while a request is being served */
    MESSAGE_STORE_COMPONENT, /* from a client: a column of its next import */
    MESSAGE_STORE_DEFINE,    /* a store_component */
    MESSAGE_STORE_BEGIN,     /* a store_begin */
    MESSAGE_STORE_RESUME,    /* a store_resume */
    MESSAGE_STORE_IMPORT,    /* a store_import */
    MESSAGE_STORE_ALTER,     /* a store_alter; the rest are a store_request */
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

enum { MAX_LEASED_IDS = 1 << 16 };

#define NO_ROW UINT64_MAX
#define EVERY_PROCESS UINT64_MAX

enum { STORE_OPTION_FLAGS = JOSTLE_STORE_MUST_EXIST | JOSTLE_STORE_ANY_AXES };

/* Beside those. */
enum {
    STORE_HELLO_TENTATIVE = 1 << 16, /* a store that this creates goes again unless it gets a commit */
    STORE_HELLO_OPERATOR = 1 << 17,  /* root and the daemon's user may open any store */
    STORE_HELLO_OFFLINE = 1 << 18,   /* opens nothing: for restoring, deleting and altering the store */
    STORE_HELLO_FLAGS =
        STORE_OPTION_FLAGS | STORE_HELLO_TENTATIVE | STORE_HELLO_OPERATOR | STORE_HELLO_OFFLINE
};

/* What a handle opens with. In a hello zero means what it does in jostle_store_options. */
struct store_terms {
    uint32_t max_entities;
    float chunk_size, units_per_metre;
    uint32_t up_axis;
};

/* An epoch is a random number for one period in which a store is open. The earlier one made the commit that
 * the store had when it was opened, and is 0 if there was none. */
struct store_epochs {
    uint64_t present, earlier;
    uint64_t opened_commit;
};

struct store_hello {
    uint32_t type, magic;
    uint32_t protocol_version, flags;
    uint32_t pid; /* as the client sees it; used where the daemon's PID namespace has none for it */
    uint32_t reserved;
    uint64_t required_features;
    struct store_epochs epochs; /* of the connection that this one replaces, or 0 */
    struct store_terms terms;
    char name[JOSTLE_STORE_NAME_BYTES];
};

struct store_request {
    uint32_t type, reserved;
    uint64_t value;
};

struct store_component {
    uint32_t type, index;
    jostle_component component;
};

/* Tokens are under this, so that each is an offset in a file. */
#define CLAIM_TOKENS_END (UINT64_C(1) << 62)

struct store_begin {
    uint32_t type, flags;
    double min[3], max[3];
    double apron;
    int32_t timeout_ms;
    uint32_t thread; /* of the client, which cannot end its other claims while it waits for this one */
    uint64_t token;  /* the client locks this byte of the claims file for as long as it wants the claim */
};

/* Asks a new daemon for a claimed region that is still in the client's memory. */
struct store_resume {
    uint32_t type, ghost_count, column_count, chunk_count;
    struct store_begin begin;
};

struct store_import {
    uint32_t type, column_count;
    uint32_t updated_fields; /* 0: every id must be new. Otherwise a bit for each enum agent_field given. */
    uint32_t reserved;
};

enum alteration { ALTER_DROP, ALTER_RENAME, ALTER_RESIZE };

struct store_alter {
    uint32_t type, alteration;
    char name[JOSTLE_STORE_NAME_BYTES];
    jostle_component wanted; /* its name for a rename; its size and type for a resize */
};

struct store_progress_message {
    uint32_t type, reserved;
    uint64_t done, total;
};

struct store_entry_message {
    uint32_t type, reserved;
    struct store_row row;
};

enum claim_state { CLAIM_HELD, CLAIM_AWAITED, CLAIM_HOLDER_AWAY /* since before the daemon restarted */ };

struct store_claim_message {
    uint32_t type, state;
    uint32_t pid, uid;
    uint64_t age_ns;
    double min[2], max[2]; /* on the ground */
};

/* The next piece of an entity's components, each a byte of its index plus one and then its value. */
struct store_values_message {
    uint32_t type, size_bytes;
    unsigned char bytes[MAX_MESSAGE_BYTES - 8];
};

/* As in jostle_store_info. */
struct store_figures {
    struct store_epochs epochs;
    uint64_t entity_limit, chunk_count;
    uint64_t schema_commit; /* the last in this epoch that changed a component, or 0 */
    uint32_t component_count, reserved;
    struct store_row row;
};

/* Which fields a request fills in is in docs/internals/protocol.md. The rest are zero. */
struct store_reply {
    uint32_t type;
    int32_t refusal;       /* a jostle_status; if not 0: the text says why, and the connection goes on */
    uint64_t needed_bytes; /* not 0: nothing was done; offer so much memory, and ask again */
    uint64_t value;
    uint64_t bad_row; /* or NO_ROW */
    uint64_t commit, entity_count, chunk_count;
    uint32_t row_count, ghost_count, column_count, is_complete;
    double min[3], max[3];
    struct store_terms terms;
    jostle_agent agent;
    struct store_figures figures;
    char text[512];
};

/* A daemon of any release must find these two, to say that it differs. */
_Static_assert(offsetof(struct store_hello, magic) == 4 &&
                   offsetof(struct store_hello, required_features) == 24,
               "wire layout moved");
_Static_assert(sizeof(jostle_component) == 72, "wire layout moved");
