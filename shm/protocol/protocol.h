/* The messages on the daemon's socket, one to a packet. docs/internals/protocol.md has the conversation.
 *
 * Released libraries depend on every number and offset here. A message grows only at its end, and a new field
 * must mean at zero what its absence meant: a reader takes a missing tail as zero and skips an unknown one.
 * Anything that the other side has to understand takes a feature bit. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "jostle/status.h"
#include "shm/protocol/status.h"
#include "shm/ring/layout.h"
#include "shm/validate/settings.h"

enum {
    PROTOCOL_VERSION = 1,
    PROTOCOL_MAGIC = 0x4c54534a, /* "JSTL" */
    MAX_MESSAGE_BYTES = 4096,
    WIRE_NAME_BYTES = 64, /* with the terminator */
};

/* Fails with JOSTLE_E_MISMATCH, and says which side to upgrade, unless the client's version is this
 * release's. */
bool protocol_check_version(uint32_t client_version, struct error *error);

/* The optional abilities of this release. */
#define FEATURE_EXTRAS UINT64_C(1) /* room for the records of shm/ring/extras.h */
#define FEATURE_LEVELS UINT64_C(2)
#define FEATURE_NAMES UINT64_C(4)
#define PROTOCOL_FEATURES (FEATURE_EXTRAS | FEATURE_LEVELS | FEATURE_NAMES) /* of a world */
/* Asked for only by a game that records, and never required, so that it can go on without. */
#define FEATURE_RECORDING UINT64_C(16)

enum message_type {
    MESSAGE_HELLO = 1,
    MESSAGE_WELCOME = 2,
    MESSAGE_REFUSAL = 3,
    MESSAGE_ATTACH = 4,
    MESSAGE_ATTACHED = 5, /* this and the next two are a bare type */
    MESSAGE_SUBMITTED = 6,
    MESSAGE_SOLVED = 7,
    MESSAGE_STATUS_REQUEST = 8,
    MESSAGE_STATUS = 9,
    MESSAGE_LEVEL_OFFER = 10,
    MESSAGE_LEVEL_ANSWER = 11,
    MESSAGE_LEVEL_DROP = 12,
    MESSAGE_SEAT = 13,
    MESSAGE_RECORD = 14,
    MESSAGE_RECORD_NEWS = 15,
};

/* What a world opens with. In a first hello zero means the daemon's choice. The welcome has them filled in,
 * and a client that resumes sends those back byte for byte, so that settings which it has never heard of
 * also stay fixed through a restart. */
struct world_terms {
    uint32_t max_agents, ring_slots;
    uint32_t substeps, solver;
    float gravity, units_per_metre;
    uint32_t up_axis, flags;
    uint32_t room[EXTRA_COUNT]; /* zero without FEATURE_EXTRAS */
    struct avbd_settings avbd;
    uint32_t straggler_timeout_ms; /* UINT32_MAX: off. Zero in a private world. */
    uint32_t later[29];            /* zero in this release */
};

enum { HELLO_RESUME = 1 << 0 /* the terms come from a welcome */ };

/* A member that resumes sends its seat's descriptor along. */
struct hello {
    uint32_t type, magic;
    uint32_t protocol_version;   /* the newest that the client speaks */
    uint32_t simulation_version; /* not 0: refuse any other */
    uint64_t features;           /* that the client can use */
    uint64_t required_features;  /* that it cannot do without */
    uint32_t flags, members;
    char name[WIRE_NAME_BYTES], preset[WIRE_NAME_BYTES];
    struct world_terms terms;
    uint32_t seat, reserved;
};

struct welcome {
    uint32_t type;
    uint32_t protocol_version; /* that both sides now speak */
    uint32_t simulation_version;
    uint32_t reserved;
    uint64_t features; /* that both sides have */
    uint64_t settings_hash;
    struct world_terms terms;
};

/* The daemon hangs up after it. */
struct refusal_message {
    uint32_t type;
    int32_t refusal;
    char text[504];
};

/* Comes with one descriptor for each segment. A table of sections follows. */
struct attach {
    uint32_t type;
    uint32_t table_offset, section_bytes, section_count;
    uint64_t solved; /* where the fence stands: the daemon goes on with the next frame */
    /* A frame that names a level with an id up to this waits until it has been offered and built. */
    uint64_t last_level_id;
    uint64_t tick, pending_tick; /* these three are those of struct ring_standing */
    uint32_t has_results, reserved;
};

/* Comes with one descriptor, in place of any that the member had. It belongs to the named world for as long
 * as it keeps that open. */
struct seat_message {
    uint32_t type, seat;
};

/* Comes with one descriptor, laid out as shm/protocol/level_blob.h says. The next must wait for its answer.
 */
struct level_offer {
    uint32_t type, reserved;
    uint64_t level_id; /* the client's choice; not 0 */
    uint64_t size_bytes;
};

struct level_answer {
    uint32_t type;
    int32_t
        refusal; /* a jostle_status; if not 0: the text says why, and the world goes on without the level */
    uint64_t level_id;
    uint64_t hash, size_bytes;
    uint32_t triangle_count, skipped_count;
    char text[512];
};

/* For a level that the daemon holds and that no unsolved frame names. It has no answer. */
struct level_drop {
    uint32_t type, reserved;
    uint64_t level_id;
};

struct status_request {
    uint32_t type, magic;
    uint64_t after_id;                /* of the last world that the client has, or 0 */
    char after_name[WIRE_NAME_BYTES]; /* of the last store that it has, or empty */
};

enum { WORLDS_PER_PAGE = 8, STORES_PER_PAGE = 5 };

/* A page has further worlds or, once there are none, further stores. A page with neither is the last. Only
 * the rows that are in use are sent. */
struct status_page {
    uint32_t type, reserved;
    uint32_t world_count, store_count;
    struct daemon_summary summary;
    union {
        struct world_row worlds[WORLDS_PER_PAGE];
        struct store_row stores[STORES_PER_PAGE];
    };
};
_Static_assert(sizeof(struct status_page) <= MAX_MESSAGE_BYTES, "a page must fit in a message");

static inline size_t status_page_bytes(const struct status_page *page) {
    return offsetof(struct status_page, worlds) + page->world_count * sizeof *page->worlds +
           page->store_count * sizeof *page->stores;
}

enum {
    RECORD_RESULTS_ONLY = 1 << 0, /* enough to draw the world, and not to solve it again */
    RECORD_PROGRESS = 1 << 1,     /* news four times a second, which the client must read */
    RECORD_LIVE = 1 << 2,         /* with results only: fresh frames, and few of a large world */
};

/* Comes with two descriptors: what to write to, and the line, which is one of a pair of packet sockets. Every
 * answer goes to the line, and the recording stops when the client shuts that. A connection may send one: in
 * place of a hello, or between its welcome and its attach message to record its own world. */
struct record_request {
    uint32_t type, magic;
    uint32_t flags;
    uint32_t max_rate, max_frames; /* 0: no limit */
    uint32_t reserved;
    char world[WIRE_NAME_BYTES]; /* in place of a hello: a name, or else an id in decimal */
};

enum record_state {
    RECORD_RUNNING = 1,
    RECORD_ENDED = 2,       /* this and any later state is the last news */
    RECORD_INTERRUPTED = 3, /* the daemon is stopping, and the world may go on with the next */
};

struct record_news {
    uint32_t type, state;
    int32_t refusal; /* a jostle_status; if not 0: it has failed, and the text says why */
    uint32_t reserved;
    uint64_t frame_count, lost_count, written_bytes;
    char name[WIRE_NAME_BYTES]; /* of the world */
    char text[256];
};

_Static_assert(sizeof(struct record_request) == 88 && sizeof(struct record_news) == 360, "wire layout moved");
_Static_assert(sizeof(struct world_terms) == 192, "wire layout moved");
_Static_assert(offsetof(struct hello, terms) == 168 && offsetof(struct welcome, terms) == 32,
               "wire layout moved");
_Static_assert(offsetof(struct attach, solved) == 16, "wire layout moved");
_Static_assert(sizeof(struct level_offer) == 24 && offsetof(struct level_answer, text) == 40,
               "wire layout moved");

static inline struct world_settings settings_of_terms(const struct world_terms *terms) {
    return (struct world_settings){.substeps = terms->substeps,
                                   .solver = terms->solver,
                                   .gravity = terms->gravity,
                                   .units_per_metre = terms->units_per_metre,
                                   .up_axis = terms->up_axis,
                                   .flags = terms->flags,
                                   .avbd = terms->avbd};
}

static inline struct ring_shape shape_of_terms(const struct world_terms *terms) {
    struct ring_shape shape = {.slot_count = terms->ring_slots, .max_agents = terms->max_agents};
    for (int extra = 0; extra < EXTRA_COUNT; extra++) shape.room[extra] = terms->room[extra];
    return shape;
}
