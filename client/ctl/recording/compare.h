/* Compares two recorded frames, and describes their first difference. It ignores what cannot affect the
 * solver: the order of records, the numbering of profiles, which member submitted what, and fields that the
 * solver does not read. */
#pragma once
#include "shm/recording/codec.h"

struct difference {
    char subject[64]; /* such as "agent 7" */
    char field[48];   /* such as "position[1]" */
    char values[2][48];
};

/* Prints three lines. The labels name the two sides. */
void difference_print(const struct difference *difference, const char *const labels[2]);

bool settings_differ(const struct world_settings *a, const struct world_settings *b,
                     struct difference *difference);

/* What differs. If several do, it is the first of them in this list. */
enum mismatch { MISMATCH_NO_MEMORY, MISMATCH_INPUT, MISMATCH_RESULT, MISMATCH_QUERY, MISMATCH_NONE };

/* It starts zeroed, except for the units. */
struct comparison {
    float units_per_metre;
    struct difference difference; /* for the lowest id */
    uint32_t agent_count;   /* how many agents differ in that way; 0 if the difference is not in an agent */
    struct array orders[2]; /* scratch space for sorting each side's records */
};

enum mismatch compare_frames(struct comparison *comparison, const struct recording_frame *const frames[2]);
void comparison_free(struct comparison *comparison);
