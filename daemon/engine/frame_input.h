/* Everything that one frame is solved from. A frame source fills it in, and the frame runner reads it. */
#pragma once
#include "shm/recording/format.h"

struct level;
struct level_blob;

/* One process's part in the frame. A private world has one member. */
struct frame_member {
    uint32_t pid;
    enum member_state state;
    /* Its counts of agents and goals in the solve, and its arrays of scope MEMBER. Only an active member has
     * records in those. */
    struct frame frame;
};

struct frame_input {
    struct frame frame; /* its arrays of scope WORLD hold the records of all members, in the members' order */
    bool is_merged;     /* those arrays are private to this process, rather than in a game's ring */
    bool is_skipped;    /* no member is active, so there is nothing to solve */
    bool is_partial;    /* as JOSTLE_OUTPUT_PARTIAL */
    /* In any order, and with any duplicates. The runner makes frame.levels from them. */
    uint32_t level_count;
    const struct level *const *levels;
    struct level_blob *const *level_blobs; /* one for each level; read only if the frame is recorded */
    uint32_t member_count;
    struct frame_member *members;
};
