/* The members that take part in one frame, and the state of each one's part. */
#pragma once
#include <stdatomic.h>

#include "daemon/engine/frame_input.h"
#include "daemon/world/members.h"
#include "shm/validate/ranges.h"

struct participant {
    struct member *member;
    enum member_state state;
    struct frame_header header;
    uint64_t
        sequence; /* of the frame that the header belongs to, which is the previous one for a late member */
    struct frame frame;                /* that frame in the member's ring, once it is validated */
    uint32_t first_level, level_count; /* among the participants' */
    struct error error;                /* why it has failed */

    /* Merging and splitting use the rest. */
    struct record_counts first; /* the index of its first record in each merged array */
    uint32_t first_task;
    uint8_t merged_profiles[MAX_PROFILES]; /* the merged index of each of its profiles */
    atomic_bool has_invalid_record;
    _Atomic uint32_t rejected_count;
    uint32_t event_count, scanned_event_count;
    bool events_truncated;
};

struct participants {
    uint32_t count;
    bool awaits_rejoin; /* a member from before a restart has not rejoined in time */
    struct participant *each;
    struct array held;          /* of references to the levels that they name */
    struct array levels, blobs; /* of those that are in the frame; see participants_list_levels */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here. */
#define FOR_EACH_PARTICIPANT(name, participants)             \
    for (struct participant * (name) = (participants)->each; \
         (name) < (participants)->each + (participants)->count; (name)++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool participant_missed_frame(const struct participant *participant) {
    return participant->state == MEMBER_GHOSTED || participant->state == MEMBER_ABSENT;
}

static inline bool participant_has_agents(const struct participant *participant) {
    return participant->state == MEMBER_ACTIVE || participant->state == MEMBER_GHOSTED;
}

/* Removes the participant from the frame. The caller has set its error. */
static inline void participant_fail(struct participant *participant) {
    participant->state = participant_missed_frame(participant) ? MEMBER_ABSENT : MEMBER_FAILED;
}

/* Checks the headers, takes references to the levels, and fails those that disagree with the others about dt.
 */
void participants_validate(struct participants *participants);

/* Gives the input the levels of all who are still in the frame. */
void participants_list_levels(struct participants *participants, struct frame_input *input);

/* This must come before any fence moves, so that a level which the game then destroys is freed at once. */
void participants_release_levels(struct participants *participants);

void participants_free(struct participants *participants);

/* Returns NULL if none is active. */
const struct participant *participants_first_active(const struct participants *participants);

/* Whether only new members are active, while one that has had a valid frame is late. */
bool participants_only_newcomers_active(const struct participants *participants);

/* Whether the frame lacks the input of a member that belongs in it. */
bool participants_are_partial(const struct participants *participants);
