/* Compares two records bit for bit, and says in words where they first differ. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

enum field_type { FIELD_U16, FIELD_U32, FIELD_U64, FIELD_HASH, FIELD_SUBSTEPS, FIELD_FLOAT, FIELD_DOUBLE };

struct field_rule {
    const char *name;
    size_t offset;
    enum field_type type;
    unsigned count; /* more than 1 for an array */
};

/* Each ends with a rule that has no name. */
extern const struct field_rule agent_rules[], handoff_rules[], result_rules[], profile_rules[],
    obstacle_rules[], push_rules[], blast_rules[], query_rules[], settings_rules[], frame_input_rules[],
    frame_result_rules[];

struct difference {
    char subject[64]; /* such as "agent 7" */
    char field[48];   /* such as "position[1]" */
    char values[2][48];
};

/* False if they agree. Otherwise it fills in all but the subject. */
bool fields_differ(const struct field_rule *rules, const void *a, const void *b,
                   struct difference *difference);

/* Three lines. The labels name the two sides. */
void difference_print(const struct difference *difference, const char *const labels[2]);
