#include "client/bindings/godot/crowd/agents.h"

#include "client/bindings/godot/scene/affine.h"

/* Below this speed, the direction of an agent in a jam is mostly noise. */
#define MIN_FACING_SPEED 0.2f

/* Scripts see negative ids as bodies, so a slot is retired before its ids would be. */
#define LAST_GENERATION INT32_MAX

/* The solver has emptied the cache by the time that its results are read. */
enum { PREFETCH_DISTANCE = 48 };

struct slot {
    uint32_t index; /* NO_AGENT while it is free */
    uint32_t generation;
};

#define FRAME_ARRAYS_OF_AGENTS(ROW) ROW(records) ROW(handoffs) ROW(orders)
#define OWN_ARRAYS(ROW) ROW(states) ROW(colors)

/* ---- Where the records are */

static void *copy_of(const void *items, size_t count, size_t capacity, size_t item_bytes) {
    return capacity > 0 ? memcpy(allocated(malloc(capacity * item_bytes)), items, count * item_bytes) : NULL;
}

void agents_leave_frame(struct agents *agents) {
    if (!agents->frame) return;
#define COPY(name) \
    agents->name = copy_of(agents->name, agents->count, agents->capacity, sizeof *agents->name);
    FRAME_ARRAYS_OF_AGENTS(COPY)
#undef COPY
    agents->frame = NULL;
}

#define FREE(name) free(agents->name);

void agents_use_frame(struct agents *agents, jostle_frame *frame) {
    if (!agents->frame && agents->capacity > 0) {
        memcpy(frame->agents, agents->records, agents->count * sizeof *agents->records);
        memcpy(frame->handoffs, agents->handoffs, agents->count * sizeof *agents->handoffs);
        memcpy(frame->orders, agents->orders, agents->count * sizeof *agents->orders);
        FRAME_ARRAYS_OF_AGENTS(FREE)
    }
    agents->frame = frame;
    agents->records = frame->agents;
    agents->handoffs = frame->handoffs;
    agents->orders = frame->orders;
}

/* ---- Spawning and removing */

static struct slot *slot_of(const struct agents *agents, uint64_t id) {
    return (struct slot *)agents->slots.items + ((uint32_t)id - 1);
}

uint32_t agents_find(const struct agents *agents, int64_t id) {
    if (id <= 0 || (uint32_t)id - 1 >= agents->slots.count) return NO_AGENT;
    const struct slot *slot = slot_of(agents, (uint64_t)id);
    return slot->generation == id >> 32 ? slot->index : NO_AGENT;
}

static void make_space(struct agents *agents) {
    if (agents->frame && agents->count == agents->frame->max_agents) agents_leave_frame(agents);
    if (agents->count < agents->capacity) return;
    agents->capacity += agents->capacity / 2 + 256;
#define GROW(name) agents->name = allocated(realloc(agents->name, agents->capacity * sizeof *agents->name));
    OWN_ARRAYS(GROW)
    if (agents->frame) return;
    FRAME_ARRAYS_OF_AGENTS(GROW)
#undef GROW
}

static uint64_t take_slot(struct agents *agents, uint32_t index) {
    if (agents->free_slots.count == 0) {
        *APPEND(&agents->slots, struct slot) = (struct slot){.index = index};
        return agents->slots.count;
    }
    const uint32_t number = ((const uint32_t *)agents->free_slots.items)[--agents->free_slots.count];
    struct slot *slot = slot_of(agents, number);
    slot->index = index;
    return (uint64_t)++slot->generation << 32 | number;
}

static void apply_profile(struct agents *agents, uint32_t index) {
    jostle_agent *agent = &agents->records[index];
    const struct profile_settings *settings = &agents->profiles[agent->profile].settings;
    agent->radius = settings->radius;
    agent->height = settings->height;
    agent->mass = settings->mass;
    agent->flags = (uint16_t)((agent->flags & JOSTLE_AGENT_HOLDS) | settings->agent_flags);
    agents->handoffs[index].max_acceleration = settings->acceleration;
    agents->orders[index].speed = settings->speed;
}

int64_t agents_spawn(struct agents *agents, vector3 position, uint16_t profile, uint16_t team) {
    const vector2 forward = {0, -1};
    make_space(agents);
    const uint32_t index = agents->count++;
    agents->records[index] = (jostle_agent){.id = take_slot(agents, index), .profile = profile, .team = team};
    agents->handoffs[index] = (jostle_handoff){0};
    agents->orders[index] = (jostle_order){0};
    agents->states[index] =
        (struct agent_state){.previous_facing = forward, .facing = forward, .wanted_facing = forward};
    agents->colors[index] = (struct agent_colors){.tint = {1, 1, 1, 1}};
    agents->profiles[profile].user_count++;
    apply_profile(agents, index);
    agents_teleport(agents, index, position);
    return (int64_t)agents->records[index].id;
}

void agents_remove(struct agents *agents, uint32_t index) {
    const uint64_t id = agents->records[index].id;
    const uint32_t last = --agents->count;
    agents->profiles[agents->records[index].profile].user_count--;
    destinations_release(&agents->destinations, agents->orders[index].goal);
#define MOVE(name) agents->name[index] = agents->name[last];
    FRAME_ARRAYS_OF_AGENTS(MOVE)
    OWN_ARRAYS(MOVE)
#undef MOVE
    slot_of(agents, agents->records[index].id)->index = index;
    slot_of(agents, id)->index = NO_AGENT;
    if (id >> 32 < LAST_GENERATION) *APPEND(&agents->free_slots, uint32_t) = (uint32_t)id;
}

void agents_free(struct agents *agents) {
    FRAME_ARRAYS_OF_AGENTS(FREE)
    OWN_ARRAYS(FREE)
    array_free(&agents->slots);
    array_free(&agents->free_slots);
    destinations_free(&agents->destinations);
    for (uint32_t i = 0; i < agents->profile_count; i++) retain(&agents->profiles[i].resource, NIL);
}

/* ---- Commands */

void agents_teleport(struct agents *agents, uint32_t index, vector3 position) {
    jostle_agent *agent = &agents->records[index];
    memcpy(agent->position, point_of(position).at, sizeof agent->position);
    memset(agent->velocity, 0, sizeof agent->velocity);
    agent->carry = 0;
    agents->orders[index].memory = 0;
    agents->states[index].previous_position = agents->states[index].position = position;
}

void agents_set_order(struct agents *agents, uint32_t index, uint32_t goal, vector2 offset,
                      vector3 velocity) {
    jostle_order *order = &agents->orders[index];
    memcpy(agents->handoffs[index].desired_velocity, &velocity, sizeof velocity);
    if (order->goal == goal && order->offset[0] == offset.x && order->offset[1] == offset.y) return;
    destinations_add_user(&agents->destinations, goal);
    destinations_release(&agents->destinations, order->goal);
    *order = (jostle_order){goal, order->speed, {offset.x, offset.y}, .memory = 0};
    agents->states[index].result_flags &= ~(uint32_t)(JOSTLE_RESULT_ARRIVED | JOSTLE_RESULT_NO_ROUTE);
}

/* ---- Profiles */

static struct profile_settings settings_of(variant resource) {
    const struct profile_resource *profile = instance_of(resource, &profile_class);
    return profile ? profile->settings : default_profile_settings();
}

bool agents_find_profile(struct agents *agents, variant resource, uint16_t *profile, struct error *error) {
    const void *wanted = to_object(resource);
    uint32_t unused = agents->profile_count;
    *profile = 0;
    for (uint32_t i = agents->profile_count - 1; wanted && i > 0; i--) {
        if (agents->profiles[i].user_count == 0) unused = i;
        if (to_object(agents->profiles[i].resource) == wanted) *profile = (uint16_t)i;
    }
    if (!wanted || *profile) return true;
    if (unused == MAX_AGENT_PROFILES)
        return error_set(error,
                         "a crowd can use %d profiles beside its default; share one among similar agents",
                         MAX_AGENT_PROFILES - 1);
    if (unused == agents->profile_count) agents->profile_count++;
    retain(&agents->profiles[unused].resource, resource);
    agents->profiles[unused].settings = settings_of(resource);
    *profile = (uint16_t)unused;
    return true;
}

void agents_set_profile(struct agents *agents, uint32_t index, uint16_t profile) {
    agents->profiles[agents->records[index].profile].user_count--;
    agents->profiles[profile].user_count++;
    if (agents->records[index].profile != profile) agents->orders[index].memory = 0;
    agents->records[index].profile = profile;
    apply_profile(agents, index);
}

void agents_update_profiles(struct agents *agents, variant default_resource) {
    bool has_changed = false;
    if (agents->profile_count == 0) agents->profile_count = 1;
    retain(&agents->profiles[0].resource, default_resource);
    for (uint32_t i = 0; i < agents->profile_count; i++) {
        struct used_profile *used = &agents->profiles[i];
        /* A free entry keeps its settings, since a frame whose profiles change solves every resting agent. */
        if (i > 0 && used->user_count == 0) {
            retain(&used->resource, NIL);
            continue;
        }
        const struct profile_settings settings = settings_of(used->resource);
        has_changed |= memcmp(&settings, &used->settings, sizeof settings) != 0;
        used->settings = settings;
    }
    for (uint32_t i = 0; has_changed && i < agents->count; i++) apply_profile(agents, i);
}

struct agent_filter agents_filter(const struct agents *agents, int32_t team, variant profile) {
    const void *wanted = to_object(profile);
    struct agent_filter filter = {.team = team};
    for (uint32_t i = 0; i < agents->profile_count; i++)
        filter.has_profile[i] = !wanted || to_object(agents->profiles[i].resource) == wanted;
    return filter;
}

size_t agents_count(const struct agents *agents, const struct agent_filter *filter) {
    size_t count = 0;
    for (uint32_t i = 0; i < agents->count; i++) count += filter_selects(filter, &agents->records[i]);
    return count;
}

/* ---- The results of a step */

/* Returns the cosine and sine of about that angle. Queries use the facing, so libm must not decide it. */
static vector2 turn_of(float angle) {
    if (angle > 3) return (vector2){-1, 0};
    const float half = angle / 2, tangent = half + half * half * half / 3, square = tangent * tangent;
    return (vector2){(1 - square) / (1 + square), 2 * tangent / (1 + square)};
}

static vector2 turn_toward(vector2 from, vector2 to, vector2 turn) {
    if (from.x * to.x + from.y * to.y >= turn.x) return to;
    const float sine = from.x * to.y >= from.y * to.x ? turn.y : -turn.y;
    return (vector2){from.x * turn.x - from.y * sine, from.x * sine + from.y * turn.x};
}

static bool wants_to_move(const struct agents *agents, uint32_t index, uint32_t result_flags) {
    const float *desired = agents->handoffs[index].desired_velocity;
    return agents->orders[index].goal ? !(result_flags & JOSTLE_RESULT_ARRIVED)
                                      : desired[0] != 0 || desired[2] != 0;
}

/* An agent that wants to stand still does not turn when it is pushed or carried. */
static vector2 wanted_facing(const struct agents *agents, uint32_t index, const jostle_result *result) {
    const float x = result->velocity[0], z = result->velocity[2], speed_squared = x * x + z * z;
    if (speed_squared <= MIN_FACING_SPEED * MIN_FACING_SPEED || !wants_to_move(agents, index, result->flags))
        return agents->states[index].wanted_facing;
    const float scale = 1 / sqrtf(speed_squared);
    return (vector2){x * scale, z * scale};
}

static void note_changes(uint32_t gained, uint32_t index, uint64_t id, struct agent_changes *changes) {
    if (gained & JOSTLE_RESULT_ARRIVED) *APPEND(&changes->arrived, int64_t) = (int64_t)id;
    if (gained & JOSTLE_RESULT_NO_ROUTE) *APPEND(&changes->without_route, int64_t) = (int64_t)id;
    if (gained & JOSTLE_RESULT_REJECTED && changes->first_rejected == NO_AGENT)
        changes->first_rejected = index;
}

static void update_state(struct agents *agents, uint32_t index, const jostle_result *result,
                         const vector2 *turns, struct agent_changes *changes) {
    struct agent_state *state = &agents->states[index];
    const vector2 wanted = wanted_facing(agents, index, result), facing = state->facing;
    const uint32_t gained = result->flags & ~state->result_flags;
    note_changes(gained, index, agents->records[index].id, changes);
    state->previous_position = state->position;
    state->position = vector3_of(result->position);
    state->previous_facing = facing;
    state->facing = turn_toward(facing, wanted, turns[agents->records[index].profile]);
    state->wanted_facing = wanted;
    state->result_flags = result->flags;
    state->pressure = result->pressure;
}

void agents_update_states(struct agents *agents, const jostle_result *results, float dt,
                          struct agent_changes *changes) {
    vector2 turns[MAX_AGENT_PROFILES];
    for (uint32_t i = 0; i < agents->profile_count; i++)
        turns[i] = turn_of(agents->profiles[i].settings.turn_speed * dt);
    *changes = (struct agent_changes){.first_rejected = NO_AGENT};
    for (uint32_t i = 0; i < agents->count; i++) {
        if (i + PREFETCH_DISTANCE < agents->count) {
            __builtin_prefetch(&results[i + PREFETCH_DISTANCE]);
            __builtin_prefetch(&agents->records[i + PREFETCH_DISTANCE], 1);
            __builtin_prefetch(&agents->states[i + PREFETCH_DISTANCE], 1);
        }
        update_state(agents, i, &results[i], turns, changes);
    }
}
