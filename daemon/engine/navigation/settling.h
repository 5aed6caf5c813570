/* What an agent does when it stalls, which means that it hardly gains on its waypoint. That depends on who is
 * in its way:
 *
 * - It settles, or stops, behind a blocker: a settled agent with the same place, or anyone who stands on that
 *   place. It also settles at the end of its route. It sets off again once neither holds.
 * - A stall is a setback if it is beside such a settled agent, or near its place and behind anyone else.
 *   After a few it no longer waits to stall, and near its place any settled agent is a blocker.
 * - Behind a packed crowd of allies, it forces its way through.
 * - Behind anyone else it waits, and behind nobody it is stuck, and plan.c tries a detour. */
#pragma once
#include "daemon/engine/navigation/order_memory.h"
#include "daemon/engine/physics/math/vec.h"

#define STALL_UNIT_S (1.0f / 15.0f)

/* In STALL_UNIT_S. After the first it looks for a blocker, and after the second it is stuck. */
enum { SETTLE_UNITS = 24, STUCK_UNITS = 28 };

enum { GIVE_UP_SETBACKS = 3 };

static inline void settle(union order_memory *memory, bool is_settled) {
    if (memory->is_settled == is_settled) return;
    memory->stall = 0;
    memory->shoulders = false;
    memory->is_settled = is_settled;
}

static inline bool is_stuck(union order_memory memory) {
    return !memory.is_settled && memory.stall >= STUCK_UNITS;
}

/* Whether avoidance must find out who is in its way. */
static inline bool needs_blocker(union order_memory memory) {
    if (memory.is_settled) return !memory.is_at_end;
    return memory.stall >= SETTLE_UNITS || memory.setbacks >= GIVE_UP_SETBACKS || memory.shoulders;
}

/* A frame counts as `units` of a stall if the agent's timer has none of the mask's bits. */
struct stall_clock {
    uint32_t frame_mask, units;
};

struct stall_clock stall_clock_for(float dt);

/* An agent that gains at under the first fraction of its desired speed is stalling, and one that gains at
 * over the second winds the count back. The gap between them lets one that only sways to and fro count up. */
#define STALL_SPEED_SHARE 0.1f
#define PROGRESS_SPEED_SHARE 0.3f

static inline void count_stall(const struct stall_clock *clock, union order_memory *memory, float gain,
                               float desired_speed) {
    const uint32_t units = (memory->timer & clock->frame_mask) == 0 ? clock->units : 0, stall = memory->stall;
    if (memory->is_settled || gain < STALL_SPEED_SHARE * desired_speed)
        memory->stall = min_u32(stall + units, MAX_STALL) & MAX_STALL;
    else if (gain >= PROGRESS_SPEED_SHARE * desired_speed)
        memory->stall = (stall - min_u32(stall, 2 * units)) & MAX_STALL;
}

/* In rising order of precedence. */
enum blockage {
    BLOCKAGE_NONE, /* nobody is close */
    BLOCKAGE_BESIDE,
    BLOCKAGE_IN_FRONT, /* or it is walking round a barrier of agents */
    BLOCKAGE_PACKED,   /* the one in front would give way if it had room */
    BLOCKAGE_NEAR_END, /* it is beside a settled peer, or near its place with someone in front */
    BLOCKAGE_SETTLED,  /* near its place, the one in front has settled for another place */
    BLOCKAGE_AT_GOAL,  /* the one in front has settled for the same place, or stands on it */
};

/* For an agent that needs a blocker. Returns its new memory. */
union order_memory react_to_blockage(union order_memory memory, enum blockage blockage);
