/* The file format of a recording: a series of blocks. Each block has a header that is common to all kinds, a
 * head that is particular to its kind, and a body that may be compressed. docs/internals/recording-format.md
 * describes it.
 *
 * Stored files depend on every number and offset here. A head may grow at its end, if zero in the new field
 * means what its absence meant. A reader skips kinds of block that it does not know. Any other change is a
 * new format. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "shm/protocol/level_edits.h"
#include "shm/ring/ring.h"
#include "shm/validate/settings.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Recordings are little-endian, and this code does not swap bytes."
#endif

#define BLOCK_MAGIC "\x89JOSTLE\n"

enum {
    RECORDING_FORMAT = 1,
    BLOCK_MAGIC_BYTES = 8,
    MAX_BLOCK_PREFIX_BYTES = 1024, /* a block's prefix is its header and its head */
    LEVEL_PIECE_BYTES = 1 << 20,
    CODED_GROUP_RECORDS = 1024,
};

enum block_kind {
    BLOCK_WORLD = 1,
    BLOCK_LEVEL = 2,
    BLOCK_FRAME = 3,
    BLOCK_GAP = 4,
    BLOCK_END = 5,
    BLOCK_EDITS = 6,
    BLOCK_LEVEL_SET = 7
};
enum block_codec { CODEC_STORED = 0, CODEC_ZSTD = 1 };

struct block_header {
    unsigned char magic[BLOCK_MAGIC_BYTES];
    uint64_t prefix_checksum; /* from the next field to the end of the head */
    uint16_t format;
    uint8_t kind, codec;
    uint32_t head_bytes;
    uint64_t session; /* identifies the writer; a restarted daemon starts a new session in the same file */
    uint64_t stored_bytes, plain_bytes; /* the body's size after and before compression */
    uint64_t body_checksum;             /* of the stored bytes */
};

/* The head of BLOCK_WORLD, which starts a session and is repeated before each later keyframe. */
struct recorded_world {
    uint32_t simulation_version;
    uint32_t max_rate; /* not 0: frames were skipped to keep to this many a second */
    uint64_t settings_hash;
    char release[32];               /* of the writer */
    char name[64];                  /* any bytes, with a terminator; empty for a private world */
    struct world_settings settings; /* last, so that it can grow */
};

/* The head of BLOCK_LEVEL, whose body is a piece of a level's blob. The pieces come in order, before the
 * first frame that names the level. */
struct recorded_level_piece {
    uint64_t hash; /* as in jostle_level_info */
    uint64_t blob_bytes, offset;
};

/* The head of BLOCK_EDITS, which defines a patched version of a level. Its body is an array of struct
 * edit_tile, which turns the edits of its parent into its own. */
struct recorded_edits {
    uint64_t hash, base_hash;
    uint64_t parent_hash; /* the base's, or that of an earlier version with the same base */
};

/* The head of BLOCK_LEVEL_SET, whose body is an array of recorded_set_member. A frame's level_hash names a
 * set, or else one unpatched level. */
struct recorded_set {
    uint64_t hash;
};

struct recorded_set_member {
    uint64_t hash, base_hash; /* they are equal unless it is patched */
};

enum {
    FRAME_KEY = 1 << 0,          /* it is coded against zeros, rather than against the previous frame */
    FRAME_PARTIAL = 1 << 1,      /* as JOSTLE_OUTPUT_PARTIAL */
    FRAME_REFUSED = 1 << 2,      /* it used up a tick but was not solved, and its body has only members */
    FRAME_RESULTS_ONLY = 1 << 3, /* its body has only members, obstacles, goals, agents and results */
    FRAME_HAS_LEVEL = 1 << 4,
};

/* The head of BLOCK_FRAME. It has a <record>_count for each input in the table of a frame's arrays. */
struct recorded_frame {
    uint64_t tick, hash; /* as in jostle_output */
    uint64_t level_hash;
    uint64_t serial; /* counts the session's frame blocks from 0 */
    uint32_t flags;
    float dt;
    uint32_t member_count, profile_count, obstacle_count, push_count, blast_count, query_count, agent_count;
    uint32_t rejected_count, event_count, event_capacity;
    uint64_t unix_ns; /* when the frame ended; 0 if unknown */
    uint64_t solve_ns, pass_ns[PHASE_COUNT];
    uint32_t goal_count, area_count;
    uint32_t hostility_count, padding;
    uint64_t game_tick; /* as in jostle_frame; the highest of the active members' */
};

/* How one member of a world took part in a frame. */
enum member_state {
    MEMBER_ACTIVE = 0,  /* its frame is solved */
    MEMBER_FAILED = 1,  /* its frame was invalid, and it has no agents in the solve */
    MEMBER_GHOSTED = 2, /* it was late, and the agents of its previous frame stand still as ghosts */
    MEMBER_ABSENT = 3,  /* it was late, and has no agents in the solve */
};

/* The frame's agents, queries and goals are those of its members, concatenated in order. */
struct recorded_member {
    uint32_t pid;   /* 0 if unknown */
    uint32_t state; /* an enum member_state */
    uint32_t agent_count, query_count;
    uint32_t hit_capacity, goal_count;
};

/* The head of BLOCK_GAP, which stands for frames that the writer could not keep up with. */
struct recorded_gap {
    uint64_t first_tick, last_tick;
};

_Static_assert(sizeof(struct block_header) == 56 && sizeof(struct recorded_world) == 152 &&
                   sizeof(struct recorded_level_piece) == 24 && sizeof(struct recorded_frame) == 160 &&
                   sizeof(struct recorded_member) == 24 && sizeof(struct recorded_gap) == 16,
               "the format moved");

/* A recorded level in memory. */
struct recorded_level {
    uint64_t hash, base_hash;
    struct level_edits *edits; /* borrowed */
    /* The base, as the encoder takes it, and as a reader gives it. */
    const void *blob;
    uint64_t blob_bytes;
    const jostle_geometry *geometry;
};

/* A recorded frame in memory. It has the inputs, the results and the next orders, and its other outputs are
 * NULL. */
struct recording_frame {
    struct recorded_frame head;
    const struct recorded_member *members;
    FRAME_POINTERS;
};
