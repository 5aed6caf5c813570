/* Validates the members' parts of a frame, and answers questions about the frame as a whole. */
#include "daemon/world/participants.h"

#include <inttypes.h>

#include "shm/base/integer_hash.h"

/* A late member's last frame has been solved once, so its commands and queries are not repeated. */
static void keep_only_state(struct frame *frame) {
    for (enum frame_array array = 0; array < (int)COUNTED_ARRAY_COUNT; array++)
        if (array_is_input(array) && !array_is_state(array)) frame->counts.of[array] = 0;
}

static bool validate(struct participant *participant) {
    const struct member *member = participant->member;
    if (!member_check_header(member, &participant->header, &participant->error)) return false;
    participant->frame = ring_frame(&member->ring, &participant->header, participant->sequence);
    if (participant_missed_frame(participant)) keep_only_state(&participant->frame);
    const uint64_t id = participant->header.level_id;
    if (participant_missed_frame(participant) || id == 0) return true;
    participant->level = client_levels_borrow(member->levels, id, &participant->level_blob);
    return participant->level ||
           error_set(&participant->error, "the frame names level %" PRIu64 ", which the world does not have",
                     id);
}

/* Levels with the same content are one object, so their addresses can be compared. */
static bool agree(const struct participant *a, const struct participant *b) {
    return float_bits(a->header.dt) == float_bits(b->header.dt) && a->level == b->level;
}

static void fail_for_disagreement(struct participant *participant, const struct participant *other) {
    const uint32_t pid = other->member->pid;
    const char *other_level = !other->level ? "none" : participant->level ? "one with other geometry" : "one";
    if (float_bits(participant->header.dt) != float_bits(other->header.dt))
        error_set_status(&participant->error, JOSTLE_E_MISMATCH,
                         "the world's members disagree on dt: it is %.9g here, and %.9g in process %u",
                         (double)participant->header.dt, (double)other->header.dt, pid);
    else
        error_set_status(&participant->error, JOSTLE_E_MISMATCH,
                         "the world's members disagree on the level: this frame names %s, and process %u %s",
                         participant->level ? "one" : "none", pid, other_level);
    participant_fail(participant);
}

/* Returns the first active participant that meets the conditions. `disagreeing_with` may be NULL. */
static const struct participant *find_active(const struct participants *participants,
                                             bool only_with_valid_frame,
                                             const struct participant *disagreeing_with) {
    FOR_EACH_PARTICIPANT (participant, participants)
        if (participant->state == MEMBER_ACTIVE &&
            (participant->member->has_had_valid_frame || !only_with_valid_frame) &&
            !(disagreeing_with && agree(participant, disagreeing_with)))
            return participant;
    return NULL;
}

/* If the members that have had a valid frame agree with each other, only new members that differ fail.
 * Otherwise nothing says who is right, and all fail. */
static void resolve_disagreement(const struct participants *participants) {
    const struct participant *first = participants_first_active(participants);
    const struct participant *other = first ? find_active(participants, false, first) : NULL;
    if (!other) return;
    const struct participant *authority = find_active(participants, true, NULL);
    if (authority && find_active(participants, true, authority)) authority = NULL;
    FOR_EACH_PARTICIPANT (participant, participants) {
        if (participant->state != MEMBER_ACTIVE || (authority && agree(participant, authority))) continue;
        fail_for_disagreement(participant, authority ? authority : agree(participant, first) ? other : first);
    }
}

void participants_validate(const struct participants *participants) {
    FOR_EACH_PARTICIPANT (participant, participants) {
        participant->level = NULL;
        participant->level_blob = NULL;
        if (participant_has_agents(participant) && !validate(participant)) participant_fail(participant);
    }
    resolve_disagreement(participants);
}

void participants_return_levels(const struct participants *participants) {
    FOR_EACH_PARTICIPANT (participant, participants)
        if (participant->level) client_levels_return(participant->member->levels);
}

const struct participant *participants_first_active(const struct participants *participants) {
    return find_active(participants, false, NULL);
}

bool participants_only_newcomers_active(const struct participants *participants) {
    if (find_active(participants, true, NULL)) return false;
    FOR_EACH_PARTICIPANT (participant, participants)
        if (participant_missed_frame(participant) && participant->member->has_had_valid_frame) return true;
    return false;
}

bool participants_are_partial(const struct participants *participants) {
    FOR_EACH_PARTICIPANT (participant, participants)
        if (participant_missed_frame(participant) ||
            (participant->state == MEMBER_FAILED && participant->member->has_had_valid_frame))
            return true;
    return participants->awaits_rejoin;
}
