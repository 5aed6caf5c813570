/* Validates the members' parts of a frame, and answers questions about the frame as a whole. */
#include "daemon/world/participants.h"

#include <inttypes.h>

#include "shm/base/integer_hash.h"

/* A late member's last frame has been solved once, so its commands and queries are not repeated. */
static void keep_only_state(struct frame *frame) {
    for (enum frame_array array = 0; array < (int)COUNTED_ARRAY_COUNT; array++)
        if (array_is_input(array) && !array_is_state(array)) frame->counts.of[array] = 0;
}

static bool reserve_levels(struct participants *participants, size_t count) {
    return count == 0 || (array_reserve(&participants->held, count, sizeof(struct held_level *)) &&
                          array_reserve(&participants->levels, count, sizeof(struct level *)) &&
                          array_reserve(&participants->blobs, count, sizeof(struct level_blob *)));
}

/* A late member's levels stay in the world, except those that it has destroyed. */
static bool hold_levels(struct participants *participants, struct participant *participant) {
    const struct member *member = participant->member;
    if (!reserve_levels(participants, participants->held.count + participant->header.level_count))
        return error_set_status(&participant->error, JOSTLE_E_SYSTEM, "the daemon is out of memory");
    const volatile uint64_t *ids = ring_level_ids(&member->ring, participant->sequence);
    for (uint32_t i = 0; i < participant->header.level_count; i++) {
        const uint64_t id = ids[i];
        struct held_level *held = client_levels_get(member->levels, id);
        if (!held && !participant_missed_frame(participant))
            return error_set(&participant->error,
                             "the frame names level %" PRIu64 ", which the world does not have", id);
        if (!held) continue;
        ((struct held_level **)participants->held.items)[participants->held.count++] = held;
        participant->level_count++;
    }
    return true;
}

static bool validate(struct participants *participants, struct participant *participant) {
    const struct member *member = participant->member;
    if (!member_check_header(member, &participant->header, &participant->error)) return false;
    participant->frame = ring_frame(&member->ring, &participant->header, participant->sequence);
    if (participant_missed_frame(participant)) keep_only_state(&participant->frame);
    return hold_levels(participants, participant);
}

static bool agree(const struct participant *a, const struct participant *b) {
    return float_bits(a->header.dt) == float_bits(b->header.dt);
}

static void fail_for_disagreement(struct participant *participant, const struct participant *other) {
    error_set_status(&participant->error, JOSTLE_E_MISMATCH,
                     "the world's members disagree on dt: it is %.9g here, and %.9g in process %u",
                     (double)participant->header.dt, (double)other->header.dt, other->member->pid);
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

void participants_validate(struct participants *participants) {
    participants_release_levels(participants);
    FOR_EACH_PARTICIPANT (participant, participants) {
        participant->first_level = (uint32_t)participants->held.count;
        participant->level_count = 0;
        if (participant_has_agents(participant) && !validate(participants, participant))
            participant_fail(participant);
    }
    resolve_disagreement(participants);
}

void participants_list_levels(struct participants *participants, struct frame_input *input) {
    struct held_level *const *held = participants->held.items;
    const struct level **levels = participants->levels.items;
    struct level_blob **blobs = participants->blobs.items;
    uint32_t count = 0;
    FOR_EACH_PARTICIPANT (participant, participants) {
        for (uint32_t i = 0; i < participant->level_count && participant_has_agents(participant); i++) {
            levels[count] = held[participant->first_level + i]->level;
            blobs[count++] = held[participant->first_level + i]->blob;
        }
    }
    input->level_count = count;
    input->levels = levels;
    input->level_blobs = blobs;
}

void participants_release_levels(struct participants *participants) {
    while (participants->held.count > 0)
        held_level_release(((struct held_level **)participants->held.items)[--participants->held.count]);
}

void participants_free(struct participants *participants) {
    array_free(&participants->held);
    array_free(&participants->levels);
    array_free(&participants->blobs);
    free(participants->each);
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
