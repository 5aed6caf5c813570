/* A crowd's agents, with their profiles and destinations. This is the whole state between two steps.
 *
 * From one step to the next the records stay in the solver's frame, so that a step copies none of them. They
 * move to memory of their own while there is no such frame, so the world can be closed at any time.
 *
 * The arrays have no gaps. An id has a slot's number in its low half, and in its high half how often the slot
 * has been used before, so a removed agent's id names no other. */
#pragma once
#include "client/bindings/godot/crowd/destinations.h"
#include "client/bindings/godot/crowd/resources.h"

#define NO_AGENT UINT32_MAX

/* The rest of a frame's 256 profiles are for the layers of characters. */
enum { MAX_AGENT_PROFILES = 224 };

/* What drawing and scripts read. Facings are unit vectors along x and z. */
struct agent_state {
    vector3 previous_position, position;
    vector2 previous_facing, facing, wanted_facing;
    uint32_t result_flags;
    float pressure;
};

struct agent_colors {
    color tint, custom_data;
};

struct used_profile {
    variant resource; /* null for the built-in default, and while the entry is free */
    struct profile_settings settings;
    size_t user_count;
};

/* A zeroed one is empty. */
struct agents {
    uint32_t count, capacity;
    jostle_frame *frame; /* the frame that has the next three arrays, or NULL */
    jostle_agent *records;
    jostle_handoff *handoffs;
    jostle_order *orders;
    struct agent_state *states;
    struct agent_colors *colors;
    struct array slots, free_slots;
    struct destinations destinations;
    struct used_profile profiles[MAX_AGENT_PROFILES]; /* the first follows the crowd's default_profile */
    uint32_t profile_count;
};

/* The frame is a new one if the agents have none, and otherwise theirs or its continuation. */
void agents_use_frame(struct agents *agents, jostle_frame *frame);
void agents_leave_frame(struct agents *agents);

/* Returns an agent's index, or NO_AGENT. */
uint32_t agents_find(const struct agents *agents, int64_t id);

/* Returns the new agent's id. */
int64_t agents_spawn(struct agents *agents, vector3 position, uint16_t profile, uint16_t team);

/* Moves the last agent into the gap. */
void agents_remove(struct agents *agents, uint32_t index);

void agents_teleport(struct agents *agents, uint32_t index, vector3 position);

/* Goal 0 leaves the agent to its desired velocity. An order that it has already goes on undisturbed. */
void agents_set_order(struct agents *agents, uint32_t index, uint32_t goal, vector2 offset, vector3 velocity);

/* Gives the index for a JostleProfile, or for null. It stays valid until the next call, or while it is used.
 */
bool agents_find_profile(struct agents *agents, variant resource, uint16_t *profile, struct error *error);
void agents_set_profile(struct agents *agents, uint32_t index, uint16_t profile);

/* Takes up changes to the resources, and lets go of those that no agent uses. */
void agents_update_profiles(struct agents *agents, variant default_resource);

/* Which agents have a team and a profile, where -1 and null mean any. */
struct agent_filter {
    int32_t team;
    bool has_profile[MAX_AGENT_PROFILES];
};

struct agent_filter agents_filter(const struct agents *agents, int32_t team, variant profile);

static inline bool filter_selects(const struct agent_filter *filter, const jostle_agent *agent) {
    return filter->has_profile[agent->profile] && (filter->team < 0 || filter->team == agent->team);
}

size_t agents_count(const struct agents *agents, const struct agent_filter *filter);

/* The ids of the agents that have gained one of these results in a step, as int64_t. */
struct agent_changes {
    struct array arrived, without_route;
    uint32_t first_rejected; /* an index, or NO_AGENT */
};

/* Leaves the records, which jostle_continue_frame updates. */
void agents_update_states(struct agents *agents, const jostle_result *results, float dt,
                          struct agent_changes *changes);

/* They must have left their frame. */
void agents_free(struct agents *agents);
