#include "daemon/world/muster.h"

/* Nothing announces that a member who has yet to come back has closed the world or died. */
#define ABSENTEE_POLL_NS (10 * NS_PER_MS)

static void cast_role(struct role *role, struct member *member, uint64_t tick) {
    /* The last daemon finished this frame for everyone, and died before it had moved every fence. */
    if (member->pending_tick != 0 && member->pending_tick <= tick) member_advance(member);
    const enum member_state state = member_look(member, &role->header);
    role->member = member;
    role->sequence = member->solved + 1;
    role->kind = state == MEMBER_READY ? ROLE_PLAYING : state == MEMBER_IDLE ? ROLE_MISSING : ROLE_STANDING;
}

/* A game leaves a frame's slot alone until it has submitted the next. */
static void stand_in(struct role *role) {
    const struct member *member = role->member;
    if (role->kind != ROLE_MISSING || member->solved == 0) return;
    role->kind = ROLE_STANDING;
    role->sequence = member->solved;
    ring_read_header(&member->ring, role->sequence, &role->header);
}

static uint32_t count_unfilled_places(const struct lineup *lineup) {
    uint32_t wanted = lineup->count;
    for (uint32_t i = 0; i < lineup->count; i++)
        if (lineup->members[i]->wanted_members > wanted) wanted = lineup->members[i]->wanted_members;
    return wanted - lineup->count;
}

static void count_awaited(const struct cast *cast, struct muster_verdict *verdict) {
    for (const struct role *role = cast->roles; role < cast->roles + cast->count; role++) {
        if (!role_is_late(role) || role->member->lagging) continue;
        verdict->awaited_count++;
        verdict->awaited_pid = role->member->pid;
    }
}

/* Until a frame starts, only a member that awaits its level is standing. */
static bool awaits_a_return(const struct muster *muster, const struct cast *cast) {
    for (const struct role *role = cast->roles; role < cast->roles + cast->count; role++)
        if (role->kind == ROLE_STANDING && !role->member->lagging) return true;
    return cast->has_absentee && !muster->absentees_lag;
}

/* A restart must not make stragglers of punctual members. 0: there is none. */
static uint64_t find_deadline(struct muster *muster, const struct cast *cast, uint64_t now_ns) {
    if (muster->timeout_ns == 0) return 0;
    if (awaits_a_return(muster, cast)) {
        muster->all_back_ns = 0;
        return muster->first_submit_ns +
               (muster->timeout_ns > RETURN_GRACE_NS ? muster->timeout_ns : RETURN_GRACE_NS);
    }
    if (muster->all_back_ns == 0) muster->all_back_ns = now_ns;
    return muster->all_back_ns + muster->timeout_ns;
}

static struct muster_verdict start(struct muster *muster, const struct cast *cast, uint64_t now_ns) {
    for (struct role *role = cast->roles; role < cast->roles + cast->count; role++) {
        role->member->lagging = role_is_late(role);
        stand_in(role);
    }
    const uint64_t waited_ns = now_ns - muster->first_submit_ns;
    muster->absentees_lag = cast->has_absentee;
    muster->first_submit_ns = muster->all_back_ns = 0;
    return (struct muster_verdict){.action = MUSTER_START, .start_ns = now_ns, .waited_ns = waited_ns};
}

struct muster_verdict muster_call(struct muster *muster, struct roster *roster, uint64_t tick,
                                  struct cast *cast) {
    const struct lineup *lineup = &roster->pinned;
    struct muster_verdict verdict = {.action = MUSTER_WAIT};
    cast->count = lineup->count;
    for (uint32_t i = 0; i < lineup->count; i++) cast_role(&cast->roles[i], lineup->members[i], tick);
    if (!cast_lead(cast)) {
        muster->first_submit_ns = muster->all_back_ns = 0;
        return verdict;
    }
    /* Only now, so that whoever joined before these frames were submitted is seen. */
    const struct attendance attendance = roster_attendance(roster);
    if (attendance.changed) return (struct muster_verdict){.action = MUSTER_AGAIN};
    cast->has_absentee = attendance.has_absentee;
    if (tick == 0) verdict.awaited_count = count_unfilled_places(lineup);
    if (verdict.awaited_count > 0) return verdict;

    const uint64_t now_ns = monotonic_ns();
    if (muster->first_submit_ns == 0) muster->first_submit_ns = now_ns;
    const uint64_t deadline_ns = find_deadline(muster, cast, now_ns);
    verdict.wake_ns = deadline_ns;
    if (attendance.has_absentee && !muster->absentees_lag) {
        verdict.awaited_count = 1;
        verdict.awaited_pid = attendance.absentee_pid;
        if (deadline_ns == 0 || deadline_ns > now_ns + ABSENTEE_POLL_NS)
            verdict.wake_ns = now_ns + ABSENTEE_POLL_NS;
    }
    count_awaited(cast, &verdict);
    const bool is_overdue = deadline_ns != 0 && now_ns >= deadline_ns;
    return verdict.awaited_count == 0 || is_overdue ? start(muster, cast, now_ns) : verdict;
}
