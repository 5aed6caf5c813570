/* The messages of a connection that holds a store. The rules of shm/protocol.h hold here too. Each request is
 * answered by one store_reply, perhaps after other messages. */
#pragma once
#include "jostle/records.h"
#include "jostle/store_records.h"
#include "shm/protocol.h"

#define FEATURE_STORE (UINT64_C(1) << 8)

enum store_message_type {
    MESSAGE_STORE_HELLO = 32, /* this and the next are a store_hello, and come first */
    MESSAGE_STORE_LIST = 33,
    MESSAGE_STORE_REPLY = 34,
    MESSAGE_STORE_PROGRESS = 35,
    MESSAGE_STORE_ENTRY = 36,
    MESSAGE_STORE_COMPONENT = 37, /* from a client: a column of its next import */
    MESSAGE_STORE_DEFINE = 38,    /* a store_component */
    MESSAGE_STORE_BEGIN = 39,     /* a store_begin; the rest are a store_request */
    MESSAGE_STORE_MEMORY = 40,
    MESSAGE_STORE_DESCRIBE = 41,
    MESSAGE_STORE_FIND = 42,
    MESSAGE_STORE_SYNC = 43,
    MESSAGE_STORE_LEASE = 44,
    MESSAGE_STORE_END = 45,
    MESSAGE_STORE_ABANDON = 46,
    MESSAGE_STORE_CHECK = 47,
    MESSAGE_STORE_BACKUP = 48,
    MESSAGE_STORE_EXPORT = 49,
    MESSAGE_STORE_EXPORT_NEXT = 50,
    MESSAGE_STORE_IMPORT = 51,
    MESSAGE_STORE_IMPORT_ROWS = 52,
    MESSAGE_STORE_IMPORT_COMMIT = 53,
};

enum { MAX_LEASED_IDS = 1 << 16 };

#define NO_ROW UINT64_MAX

enum { STORE_OPTION_FLAGS = JOSTLE_STORE_MUST_EXIST | JOSTLE_STORE_ANY_AXES };

/* Beside those. */
enum { STORE_HELLO_TENTATIVE = 1 << 16 /* a store that this creates goes again unless it gets a commit */ };

/* What a handle opens with. In a hello zero means what it does in jostle_store_options. */
struct store_terms {
    uint32_t max_entities;
    float chunk_size, units_per_metre;
    uint32_t up_axis;
};

struct store_hello {
    uint32_t type, magic;
    uint32_t protocol_version, flags;
    uint64_t features, required_features;
    uint64_t epoch; /* of the connection that this one replaces, or 0 */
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

struct store_begin {
    uint32_t type, flags;
    double min[3], max[3];
    double apron;
    int32_t timeout_ms;
    uint32_t reserved;
};

struct store_progress_message {
    uint32_t type, reserved;
    uint64_t done, total;
};

struct store_entry_message {
    uint32_t type, owner, handle_count, reserved;
    uint64_t entity_count, commit, file_bytes;
    char name[JOSTLE_STORE_NAME_BYTES];
    char problem[256];
};

/* As in jostle_store_info. An epoch is a random number for one spell of a store's being open. */
struct store_figures {
    uint64_t epoch;
    uint64_t commit, saved_commit;
    uint64_t entity_count, entity_limit, chunk_count;
    uint64_t memory_bytes, file_bytes;
    uint32_t component_count, flags, owner;
    uint32_t handle_count, region_count;
    uint32_t reserved[11];
};

/* Which fields a request fills in is in docs/protocol.md. The rest are zero. */
struct store_reply {
    uint32_t type;
    uint32_t refusal;      /* 0, or REFUSAL_*: the text says why, and the connection goes on */
    uint64_t features;     /* that both sides have */
    uint64_t needed_bytes; /* not 0: nothing was done; offer so much memory, and ask again */
    uint64_t value;
    uint64_t bad_row; /* or NO_ROW */
    uint64_t commit, entity_count, chunk_count;
    uint32_t row_count, ghost_count, column_count, reserved;
    double min[3], max[3];
    struct store_terms terms;
    jostle_agent agent;
    struct store_figures figures;
    char text[512];
};

_Static_assert(sizeof(jostle_component) == 72 && sizeof(struct store_hello) == 120, "wire layout moved");
_Static_assert(sizeof(struct store_begin) == 72 && sizeof(struct store_entry_message) == 360,
               "wire layout moved");
_Static_assert(offsetof(struct store_reply, figures) == 208 && offsetof(struct store_reply, text) == 336,
               "wire layout moved");
