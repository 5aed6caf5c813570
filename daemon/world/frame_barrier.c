/* Polls a world's members, and applies the straggler timeout and the grace period after a restart. */
#include "daemon/world/frame_barrier.h"

/* No event says that a member which has not rejoined has closed the world or died, so that is polled. */
#define REJOIN_POLL_NS (10 * NS_PER_MS)

/* Until the frame starts, MEMBER_GHOSTED means that the member has submitted but its level is not built yet.
 */
static void poll_member(struct participant *participant, struct member *member, uint64_t tick) {
    /* The previous daemon may have completed this frame for all members, and died before it moved every
     * fence. */
    if (member->progress.unpublished_tick != 0 && member->progress.unpublished_tick <= tick)
        member_advance(member);
    const enum member_readiness readiness = member_poll(member, &participant->header);
    participant->member = member;
    participant->sequence = member->progress.solved + 1;
    participant->state = readiness == MEMBER_READY  ? MEMBER_ACTIVE
                         : readiness == MEMBER_IDLE ? MEMBER_ABSENT
                                                    : MEMBER_GHOSTED;
}

/* A game does not touch a frame's slot until it has submitted the next frame, so the previous one is still
 * there. */
static void use_previous_frame(struct participant *participant) {
    const struct member *member = participant->member;
    if (participant->state != MEMBER_ABSENT || member->progress.solved == 0) return;
    participant->state = MEMBER_GHOSTED;
    participant->sequence = member->progress.solved;
    participant->header = ring_read_header(&member->ring, participant->sequence);
}

static uint32_t count_members_yet_to_join(const struct member_set *set) {
    uint32_t wanted = set->count;
    for (uint32_t i = 0; i < set->count; i++)
        if (set->members[i]->wanted_members > wanted) wanted = set->members[i]->wanted_members;
    return wanted - set->count;
}

static void count_awaited(const struct participants *participants, struct barrier_decision *decision) {
    FOR_EACH_PARTICIPANT (participant, participants) {
        if (!participant_missed_frame(participant) || participant->member->missed_last_frame) continue;
        decision->awaited_count++;
        decision->awaited_pid = participant->member->pid;
    }
}

static bool awaits_recovery(const struct frame_barrier *barrier, const struct participants *participants) {
    FOR_EACH_PARTICIPANT (participant, participants)
        if (participant->state == MEMBER_GHOSTED && !participant->member->missed_last_frame) return true;
    return participants->awaits_rejoin && !barrier->has_given_up_rejoin;
}

/* Returns 0 if there is no deadline. The timeout starts again once members have recovered from a restart, so
 * that a restart does not make punctual members late. */
static uint64_t find_deadline(struct frame_barrier *barrier, const struct participants *participants,
                              uint64_t now_ns) {
    if (barrier->timeout_ns == 0) return 0;
    if (awaits_recovery(barrier, participants)) {
        barrier->timeout_start_ns = 0;
        return barrier->first_submit_ns +
               (barrier->timeout_ns > REJOIN_GRACE_NS ? barrier->timeout_ns : REJOIN_GRACE_NS);
    }
    if (barrier->timeout_start_ns == 0) barrier->timeout_start_ns = now_ns;
    return barrier->timeout_start_ns + barrier->timeout_ns;
}

static struct barrier_decision start(struct frame_barrier *barrier, const struct participants *participants,
                                     uint64_t now_ns) {
    FOR_EACH_PARTICIPANT (participant, participants) {
        participant->member->missed_last_frame = participant_missed_frame(participant);
        use_previous_frame(participant);
    }
    const uint64_t waited_ns = now_ns - barrier->first_submit_ns;
    barrier->has_given_up_rejoin = participants->awaits_rejoin;
    barrier->first_submit_ns = barrier->timeout_start_ns = 0;
    return (struct barrier_decision){.action = BARRIER_START, .waited_ns = waited_ns};
}

struct barrier_decision frame_barrier_check(struct frame_barrier *barrier, struct member_list *list,
                                            uint64_t tick, struct participants *participants) {
    const struct member_set *set = &list->pinned;
    struct barrier_decision decision = {.action = BARRIER_WAIT};
    participants->count = set->count;
    for (uint32_t i = 0; i < set->count; i++) poll_member(&participants->each[i], set->members[i], tick);
    if (!participants_first_active(participants)) {
        barrier->first_submit_ns = barrier->timeout_start_ns = 0;
        return decision;
    }
    /* This follows the polling, so that it sees every member that joined before these frames were submitted.
     */
    const struct membership membership = member_list_check(list);
    if (membership.has_changed) return (struct barrier_decision){.action = BARRIER_RETRY};
    participants->awaits_rejoin = membership.awaits_rejoin;
    if (tick == 0) decision.awaited_count = count_members_yet_to_join(set);
    if (decision.awaited_count > 0) return decision;

    const uint64_t now_ns = monotonic_ns();
    if (barrier->first_submit_ns == 0) barrier->first_submit_ns = now_ns;
    const uint64_t deadline_ns = find_deadline(barrier, participants, now_ns);
    decision.wake_ns = deadline_ns;
    if (membership.awaits_rejoin && !barrier->has_given_up_rejoin) {
        decision.awaited_count = 1;
        decision.awaited_pid = membership.awaited_pid;
        if (deadline_ns == 0 || deadline_ns > now_ns + REJOIN_POLL_NS)
            decision.wake_ns = now_ns + REJOIN_POLL_NS;
    }
    count_awaited(participants, &decision);
    const bool is_overdue = deadline_ns != 0 && now_ns >= deadline_ns;
    return decision.awaited_count == 0 || is_overdue ? start(barrier, participants, now_ns) : decision;
}
