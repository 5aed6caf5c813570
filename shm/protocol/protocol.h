/* The messages on the daemon's socket, one in each packet. docs/internals/protocol.md describes the
 * exchanges.
 *
 * The protocol is private between a library and a daemon of one release. Every release raises
 * PROTOCOL_VERSION, and may change any message or the ring. Only struct greeting and struct error_message
 * stay the same in every version, so that a client of another release can be told what to upgrade. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "jostle/status.h"
#include "shm/protocol/status.h"
#include "shm/ring/ring.h"
#include "shm/validate/settings.h"

enum {
    /* Version 1 had flags of up to 7 in place of the version in one request, so 2 to 7 are not used. */
    PROTOCOL_VERSION = 11,
    PROTOCOL_MAGIC = 0x4c54534a, /* "JSTL" */
    MAX_MESSAGE_BYTES = 4096,
    WIRE_NAME_BYTES = 64, /* with the terminator */
};

/* Every message starts with its type. Those that have no struct below consist of the type alone. */
enum message_type {
    MESSAGE_HELLO = 1,
    MESSAGE_WELCOME = 2,
    MESSAGE_ERROR = 3,
    MESSAGE_ATTACH = 4,
    MESSAGE_ATTACHED = 5,
    MESSAGE_SUBMITTED = 6,
    MESSAGE_SOLVED = 7,
    MESSAGE_STATUS_REQUEST = 8,
    MESSAGE_STATUS = 9,
    MESSAGE_LEVEL_UPLOAD = 10,
    MESSAGE_LEVEL_REPLY = 11,
    MESSAGE_LEVEL_DROP = 12,
    MESSAGE_REJOIN_TOKEN = 13,
    MESSAGE_RECORD = 14,
    MESSAGE_RECORD_STATUS = 15,
};

/* The first message on any connection starts with these three words. */
struct greeting {
    uint32_t type, magic, protocol_version;
};

/* Fails with JOSTLE_E_MISMATCH, and says which side to upgrade, unless the client's version is this
 * release's. */
bool protocol_check_version(uint32_t client_version, struct error *error);

/* Every release reads this number in an error message as JOSTLE_E_MISMATCH. */
enum { WIRE_MISMATCH = 5 };

/* The daemon closes the connection after sending this. */
struct error_message {
    uint32_t type;
    int32_t status; /* a jostle_status, with WIRE_MISMATCH in place of JOSTLE_E_MISMATCH */
    char text[504];
};

/* ---- Worlds */

/* Opens or joins a world. A member that rejoins a shared world sends its rejoin token's descriptor with it.
 */
struct hello {
    uint32_t type, magic, protocol_version;
    uint32_t simulation_version; /* not 0: the client accepts no other */
    uint32_t is_resuming;        /* 1: the parameters come from an earlier welcome, so no default applies */
    uint32_t members;
    uint32_t token_index;
    char name[WIRE_NAME_BYTES], preset[WIRE_NAME_BYTES];
    struct world_params params;
};

struct welcome {
    uint32_t type, simulation_version;
    uint64_t settings_hash;
    uint64_t world_key;         /* unlike its id, it is not that of another world after a restart */
    struct world_params params; /* with every default filled in */
};

/* Comes with the descriptors of the ring's two segments. */
struct attach {
    uint32_t type, padding;
    struct ring_progress progress;
    uint64_t
        last_level_id; /* a frame that names a level with an id up to this waits until it is uploaded again */
};

/* Comes with one descriptor, which replaces any token that the member had. */
struct token_message {
    uint32_t type, index;
};

/* ---- Levels */

/* Comes with the descriptor of a base's blob, or of a version's struct edit_tile array. The client waits for
 * the reply before it uploads another of the same kind. */
struct level_upload {
    uint32_t type, padding;
    uint64_t level_id; /* the client's choice, but not 0 */
    uint64_t size_bytes;
    uint64_t parent_id; /* the level that the edits are applied to; 0 for a base */
};

struct level_reply {
    uint32_t type;
    int32_t status; /* a jostle_status. After an error the text says why, and the world goes on without the
                       level. */
    uint64_t level_id;
    uint64_t hash, size_bytes;
    uint32_t triangle_count, skipped_count;
    char text[512];
};

/* Frees a level, once no frame or version needs it. It has no reply. */
struct level_drop {
    uint32_t type, padding;
    uint64_t level_id;
};

/* ---- Status */

struct status_request {
    uint32_t type, magic, protocol_version, padding;
    uint64_t after_id;                /* of the last world that the client has received, or 0 */
    char after_name[WIRE_NAME_BYTES]; /* of the last store that it has received, or empty */
};

enum { WORLDS_PER_PAGE = 8, STORES_PER_PAGE = 5 };

/* A page lists worlds or, after the last world, stores. The last page lists neither. Unused rows are not
 * sent. */
struct status_page {
    uint32_t type, padding;
    uint32_t world_count, store_count;
    struct daemon_summary summary;
    union {
        struct world_status worlds[WORLDS_PER_PAGE];
        struct store_status stores[STORES_PER_PAGE];
    };
};
_Static_assert(sizeof(struct status_page) <= MAX_MESSAGE_BYTES, "a page must fit in a message");

static inline size_t status_page_bytes(const struct status_page *page) {
    return offsetof(struct status_page, worlds) + page->world_count * sizeof *page->worlds +
           page->store_count * sizeof *page->stores;
}

/* ---- Recording */

enum {
    RECORD_RESULTS_ONLY = 1 << 0, /* enough to draw the world, but not to solve it again */
    RECORD_PROGRESS = 1 << 1,     /* send a status four times a second, which the client must read */
    RECORD_LIVE = 1 << 2,         /* with RECORD_RESULTS_ONLY: skip frames rather than queue them */
    RECORD_FLIGHT = 1 << 3,       /* write what the world's flight recorder holds, and no later frames */
};

/* Comes with two descriptors: the output, and one end of a packet socket pair, called the control socket. The
 * daemon sends every status to the control socket, and stops recording when the client shuts that socket
 * down.
 *
 * A connection may send one request. It takes the place of a hello, or it follows the welcome, to record the
 * client's own world from its first frame. */
struct record_request {
    uint32_t type, magic, protocol_version;
    uint32_t flags;
    uint32_t max_rate, max_frames; /* 0: no limit */
    char world[WIRE_NAME_BYTES];   /* in place of a hello: the world's name, or its id in decimal */
    uint64_t world_key;            /* if not 0, this names the world instead */
};

enum record_state {
    RECORD_RUNNING = 1,
    RECORD_ENDED = 2,       /* no status follows this state or the next */
    RECORD_INTERRUPTED = 3, /* the daemon is stopping, and the world may continue after a restart */
};

struct record_status {
    uint32_t type, state;
    int32_t status; /* a jostle_status. After an error the text says why. */
    uint32_t padding;
    uint64_t frame_count, lost_count, written_bytes;
    char name[WIRE_NAME_BYTES]; /* of the world */
    char text[256];
};
