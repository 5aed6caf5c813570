/* Compares two recorded frames, and describes their first difference. It ignores what cannot affect the
 * solver: the order of records, the numbering of profiles, which member submitted what, goals that several
 * members repeat, and fields that the solver does not read. */
#pragma once
#include "shm/recording/codec.h"

struct difference {
    char subject[64]; /* such as "agent 7" */
    char field[48];   /* such as "position[1]" */
    char values[2][48];
};

/* Prints three lines. The labels name the two things that were compared. */
void difference_print(const struct difference *difference, const char *const labels[2]);

bool settings_differ(const struct world_settings *a, const struct world_settings *b,
                     struct difference *difference);

/* What differs between two frames. If several things differ, the earliest in this list is reported. */
enum mismatch { MISMATCH_NO_MEMORY, MISMATCH_INPUT, MISMATCH_RESULT, MISMATCH_QUERY, MISMATCH_NONE };

/* Zero this and set units_per_metre before the first comparison. It can be reused for every frame. */
struct comparison {
    float units_per_metre;
    struct difference difference; /* in the record with the lowest id that differs */
    uint32_t agent_count;         /* agents with this kind of mismatch; 0 if it is not in an agent */
    struct array entries[2], goal_entries[2]; /* scratch space for sorting each frame's records */
};

enum mismatch compare_frames(struct comparison *comparison, const struct recording_frame *const frames[2]);
void comparison_free(struct comparison *comparison);
