/* An agent's place and capsule in a packed body. Inline, since they are most of the work of a region. */
#pragma once
#include "daemon/store/packed.h"

enum {
    VELOCITY_AT = 0,
    RADIUS_AT = 12,
    HEIGHT_AT = 16,
    MASS_AT = 20,
    PROFILE_AT = 24,
    TEAM_AT = 26,
    FLAGS_AT = 28,
    CARRY_AT = 30,
};

/* This and body_write_agent give the offset in the body at which its components start. */
static inline size_t body_read_agent(struct body body, uint16_t added_flags, jostle_agent *agent) {
    *agent = (jostle_agent){
        .id = body_id(body),
        .position = {body_coordinate(body, 0), body_coordinate(body, 1), body_coordinate(body, 2)},
        .flags = JOSTLE_AGENT_DISABLED | added_flags};
    if (body.size_bytes == PLACE_BYTES || body.bytes[PLACE_BYTES] != CAPSULE_TAG) return PLACE_BYTES;
    const unsigned char *capsule = body.bytes + PLACE_BYTES + 1;
    for (size_t axis = 0; axis < 3; axis++)
        agent->velocity[axis] = get_f32(capsule + VELOCITY_AT + axis * sizeof(float));
    agent->radius = get_f32(capsule + RADIUS_AT);
    agent->height = get_f32(capsule + HEIGHT_AT);
    agent->mass = get_f32(capsule + MASS_AT);
    agent->profile = get_u16(capsule + PROFILE_AT);
    agent->team = get_u16(capsule + TEAM_AT);
    agent->flags = get_u16(capsule + FLAGS_AT) | added_flags;
    agent->carry = get_u16(capsule + CARRY_AT);
    return PLACE_BYTES + 1 + CAPSULE_BYTES;
}

/* An entity without a radius may still have a team, say, and that is kept. */
static inline bool is_only_a_place(const jostle_agent *agent) {
    return !(float_bits(agent->radius) || float_bits(agent->height) || float_bits(agent->mass) ||
             float_bits(agent->velocity[0]) || float_bits(agent->velocity[1]) ||
             float_bits(agent->velocity[2]) || agent->profile || agent->team ||
             agent->flags & ~JOSTLE_AGENT_DISABLED || agent->carry);
}

static inline size_t body_write_agent(unsigned char *bytes, const jostle_agent *agent) {
    put_u64(bytes, agent->id);
    for (size_t axis = 0; axis < 3; axis++)
        put_f64(bytes + sizeof(uint64_t) + axis * sizeof(double), agent->position[axis]);
    if (is_only_a_place(agent)) return PLACE_BYTES;
    bytes[PLACE_BYTES] = CAPSULE_TAG;
    unsigned char *capsule = bytes + PLACE_BYTES + 1;
    for (size_t axis = 0; axis < 3; axis++)
        put_f32(capsule + VELOCITY_AT + axis * sizeof(float), agent->velocity[axis]);
    put_f32(capsule + RADIUS_AT, agent->radius);
    put_f32(capsule + HEIGHT_AT, agent->height);
    put_f32(capsule + MASS_AT, agent->mass);
    put_u16(capsule + PROFILE_AT, agent->profile);
    put_u16(capsule + TEAM_AT, agent->team);
    put_u16(capsule + FLAGS_AT, agent->radius == 0 ? agent->flags | JOSTLE_AGENT_DISABLED : agent->flags);
    put_u16(capsule + CARRY_AT, agent->carry);
    return PLACE_BYTES + 1 + CAPSULE_BYTES;
}
