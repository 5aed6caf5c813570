/* Decides when a world's next frame starts: when every member has submitted it, or when the straggler timeout
 * has passed. It never blocks. */
#pragma once
#include "daemon/world/members.h"
#include "daemon/world/participants.h"
#include "shm/base/clock.h"

/* However short the timeout is, members get this long to find a restarted daemon and upload their level. */
#define REJOIN_GRACE_NS (250 * NS_PER_MS)

struct frame_barrier {
    uint64_t timeout_ns; /* 0: members are waited for without limit */
    uint64_t
        first_submit_ns; /* when the first member was seen to have submitted the next frame; 0 until then */
    uint64_t
        timeout_start_ns; /* since when no awaited member has been recovering from a restart; 0 until then */
    bool has_given_up_rejoin; /* a frame has started without members that had not rejoined */
};

struct barrier_decision {
    enum { BARRIER_WAIT, BARRIER_START, BARRIER_RETRY /* after pinning the member list again */ } action;
    uint32_t awaited_count, awaited_pid;
    uint64_t wake_ns;   /* not 0: check again at this time, even if nothing happens */
    uint64_t waited_ns; /* for BARRIER_START: since the first member submitted */
};

/* The list must be pinned. For BARRIER_START it fills in one participant for each member. */
struct barrier_decision frame_barrier_check(struct frame_barrier *barrier, struct member_list *list,
                                            uint64_t tick, struct participants *participants);
