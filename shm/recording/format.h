/* A recording's bytes: a series of blocks, each a header, a head and a body. docs/internals/recording-format.md says
 * the same in words.
 *
 * Files depend on every number and offset here for ever. A head grows only at its end, where zero means what
 * absence meant, and a reader skips kinds of block that it does not know. Any other change is a new format.
 */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "jostle/gameplay.h"
#include "jostle/records.h"
#include "shm/protocol/status.h"
#include "shm/validate/settings.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Recordings are little-endian, and this code does not swap bytes."
#endif

#define BLOCK_MAGIC "\x89JOSTLE\n"

enum {
    RECORDING_FORMAT = 1,
    BLOCK_MAGIC_BYTES = 8,
    MAX_BLOCK_FRONT_BYTES = 1024, /* of a header with its head */
    LEVEL_PIECE_BYTES = 1 << 20,
    CODED_GROUP_RECORDS = 1024,
};

enum block_kind { BLOCK_WORLD = 1, BLOCK_LEVEL = 2, BLOCK_FRAME = 3, BLOCK_GAP = 4, BLOCK_END = 5 };
enum block_codec { CODEC_STORED = 0, CODEC_ZSTD = 1 };

struct block_header {
    unsigned char magic[BLOCK_MAGIC_BYTES];
    uint64_t front_checksum; /* from the next field to the end of the head */
    uint16_t format;
    uint8_t kind, codec;
    uint32_t head_bytes;
    uint64_t session; /* one writer's blocks; a file has another after each restart of the daemon */
    uint64_t stored_bytes, plain_bytes; /* of the body */
    uint64_t body_checksum;             /* of the stored bytes */
};

/* The head of BLOCK_WORLD, which begins a session and comes again before later keyframes. */
struct recorded_world {
    uint32_t simulation_version;
    uint32_t max_rate; /* not 0: frames were left out, to keep to so many a second */
    uint64_t settings_hash;
    char release[32];               /* of the writer */
    char name[64];                  /* any bytes, with a terminator; empty for a private world */
    struct world_settings settings; /* last, so that it can grow */
};

/* The head of BLOCK_LEVEL, whose body is a piece of a blob of shm/protocol/level_blob.h. A level's pieces
 * come in order, before the first frame that names it. */
struct recorded_level_piece {
    uint64_t hash; /* as in jostle_level_info */
    uint64_t blob_bytes, offset;
};

enum {
    FRAME_KEY = 1 << 0,          /* it is coded against zeros, not against the frame before */
    FRAME_PARTIAL = 1 << 1,      /* as JOSTLE_OUTPUT_PARTIAL */
    FRAME_REFUSED = 1 << 2,      /* it used up a tick and was not solved; it has members and nothing else */
    FRAME_RESULTS_ONLY = 1 << 3, /* it lacks handoffs, profiles, pushes, blasts and queries */
    FRAME_HAS_LEVEL = 1 << 4,
};

/* The head of BLOCK_FRAME. */
struct recorded_frame {
    uint64_t tick, hash; /* as in jostle_output */
    uint64_t level_hash;
    uint64_t serial; /* counts the session's frame blocks from 0 */
    uint32_t flags;
    float dt;
    uint32_t member_count, profile_count, obstacle_count, push_count, blast_count, query_count, agent_count;
    uint32_t rejected_count, event_count, event_room;
    uint64_t unix_ns; /* when it ended; 0 if unknown */
    uint64_t solve_ns, pass_ns[TIMED_PASS_COUNT];
};

enum recorded_part {
    PART_PLAYING = 0,
    PART_REFUSED = 1,  /* it has no agents in the frame */
    PART_STANDING = 2, /* it was late, and its agents are ghosts */
    PART_MISSING = 3,  /* it was late, and has none */
};

/* The members' agents follow each other in the frame's arrays, and so do their queries. */
struct recorded_member {
    uint32_t pid; /* 0 if unknown */
    uint32_t part;
    uint32_t agent_count, query_count;
    uint32_t hit_room, reserved;
};

/* The head of BLOCK_GAP: frames that the writer could not keep up with. */
struct recorded_gap {
    uint64_t first_tick, last_tick;
};

_Static_assert(sizeof(struct block_header) == 56 && sizeof(struct recorded_world) == 152 &&
                   sizeof(struct recorded_level_piece) == 24 && sizeof(struct recorded_frame) == 136 &&
                   sizeof(struct recorded_member) == 24 && sizeof(struct recorded_gap) == 16,
               "the format moved");

/* A frame in memory: what the solver read, and what it gave. An array whose count is 0 may be NULL. */
struct recording_frame {
    struct recorded_frame head;
    const struct recorded_member *members;
    const jostle_profile *profiles;
    const jostle_obstacle *obstacles;
    const jostle_push *pushes;
    const jostle_blast *blasts;
    const jostle_query *queries;
    const jostle_agent *agents;
    const jostle_handoff *handoffs; /* NULL with FRAME_RESULTS_ONLY */
    const jostle_result *results;
};
