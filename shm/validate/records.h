/* Validates the records of a frame. The library runs these checks so that a game hears of a mistake at once.
 * The daemon runs them again on its own copy, because it trusts no game. Every error names the field and its
 * value. */
#pragma once
#include "shm/base/error.h"
#include "shm/validate/ranges.h"
#include "shm/validate/settings.h"

/* Checks the count of each input array. */
bool check_record_counts(const struct record_counts *counts, const struct record_counts *capacity,
                         struct error *error);

/* Checks records first to end - 1 of one array. Agents and queries always pass, because the solver rejects a
 * bad one without failing the frame. */
bool check_records(const struct frame *frame, enum frame_array array, uint32_t first, uint32_t end,
                   const struct world_settings *settings, struct error *error);

/* The index is used only in the message. The up axis says which of a cylinder's half_extents is its half
 * height. */
bool check_profile(const jostle_profile *profile, uint32_t index, float units_per_metre, struct error *error);
bool check_obstacle(const jostle_obstacle *obstacle, uint32_t index, float units_per_metre, uint32_t up_axis,
                    float dt, struct error *error);

/* These messages start with the field's name, as in "impulse[2] is nan; ...". */
bool check_push(const jostle_push *push, float units_per_metre, struct error *error);
bool check_blast(const jostle_blast *blast, float units_per_metre, struct error *error);
bool check_hostility(const jostle_hostility *hostility, struct error *error);
bool check_goal(const jostle_goal *goal, float units_per_metre, struct error *error);
bool check_area(const jostle_area *area, struct error *error);

enum {
    KNOWN_AGENT_FLAGS = JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_FLYING | JOSTLE_AGENT_DISABLED |
                        JOSTLE_AGENT_OWN_FLOOR | JOSTLE_AGENT_GHOST | JOSTLE_AGENT_HOLDS
};

/* One agent's records, and what they are checked against. */
struct agent_records {
    jostle_agent agent;
    jostle_handoff handoff;
    jostle_order order;  /* all zero in a frame without goals */
    uint32_t goal_count; /* of the frame's goals with the id that the order names */
    uint32_t profile_count;
};

/* Finds out why the solver rejected an agent. The solver checks agents in SIMD blocks, and keeps only a flag.
 */
void explain_rejection(const struct agent_records *records, float units_per_metre, struct error *reason);
