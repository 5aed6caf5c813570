/* The members of one frame, and what becomes of each one's part in it. */
#pragma once
#include <stdatomic.h>

#include "daemon/world/roster.h"

enum role_kind {
    ROLE_PLAYING,  /* its frame is solved */
    ROLE_REFUSED,  /* its frame ends with the role's refusal */
    ROLE_STANDING, /* it is late, and the agents of its last frame stand in as ghosts */
    ROLE_MISSING,  /* it is late, and has none */
};

struct role {
    struct member *member;
    enum role_kind kind;
    struct frame_header header;
    uint64_t sequence; /* of the frame that the header is of */
    const struct level *level;
    jostle_status refusal;
    struct error error;

    /* Where its records stand among the merged ones, and what came of them. */
    uint32_t first_agent, first_obstacle, first_push, first_blast, first_task;
    uint8_t profiles[MAX_PROFILES];
    atomic_bool has_bad_record;
    _Atomic uint32_t rejected_count;
    uint32_t event_count, events_seen;
    bool events_truncated;
};

struct cast {
    uint32_t count;
    bool has_absentee; /* a member of the last daemon's has not come back in time */
    struct role *roles;
};

static inline bool role_is_late(const struct role *role) { return role->kind >= ROLE_STANDING; }

/* Whether the solver gets its agents. */
static inline bool role_is_on_stage(const struct role *role) {
    return role->kind == ROLE_PLAYING || role->kind == ROLE_STANDING;
}

/* Takes a role out of the frame, for the reason in its problem. */
static inline void role_dismiss(struct role *role, jostle_status refusal) {
    role->kind = role_is_late(role) ? ROLE_MISSING : ROLE_REFUSED;
    role->refusal = refusal;
}

/* Checks the headers, borrows the levels, and dismisses those who disagree with the rest. */
void cast_vet(const struct cast *cast);

/* Before any fence moves, since a game may then drop its level. */
void cast_give_back_levels(const struct cast *cast);

/* NULL if nobody is playing. */
const struct role *cast_lead(const struct cast *cast);

/* Whether only newcomers are playing, and someone who is under way is late. */
bool cast_lacks_elders(const struct cast *cast);

/* Whether the frame lacks the moves of someone who belongs in it. */
bool cast_is_partial(const struct cast *cast);
