/* Decides when a world's next frame starts, and who is late for it. Does no I/O but ask the roster. */
#pragma once
#include "daemon/world/cast.h"
#include "shm/base/clock.h"

/* However short the timeout, members get this long to find a new daemon and offer it their level. */
#define RETURN_GRACE_NS (250 * NS_PER_MS)

struct muster {
    uint64_t timeout_ns;      /* 0: members are waited for without end */
    uint64_t first_submit_ns; /* when the coming frame was first seen; 0 until then */
    uint64_t all_back_ns;     /* since when none that it waits for has been on its way back; 0 until then */
    bool absentees_lag;       /* as for a member */
};

struct muster_verdict {
    enum { MUSTER_WAIT, MUSTER_START, MUSTER_AGAIN /* with the roster pinned anew */ } action;
    uint32_t awaited_count, awaited_pid;
    uint64_t wake_ns; /* not 0: ask again by then, even if nothing happens */
    uint64_t start_ns, waited_ns;
};

/* For a pinned roster. The cast has a role for each of its members, and is filled in for a start. */
struct muster_verdict muster_call(struct muster *muster, struct roster *roster, uint64_t tick,
                                  struct cast *cast);
