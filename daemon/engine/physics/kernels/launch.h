/* What a block of staged records amounts to at the start of the frame. Admitting and filling both work it
 * out, which is cheaper than carrying it through the sort. */
#pragma once
#include "daemon/engine/physics/kernels/block.h"

/* A struct staged in each lane, less its id and position, and in the solver's axes. */
struct inputs {
    lanes3 velocity, desired, impulse;
    lanes radius, height, mass, max_acceleration, floor_height;
    words profile, team, flags, carry;
};

struct launch {
    lanes3 velocity, desired;
    lanes speed, steering, travel;
    words traits;
};

INLINE lanes3 from_game_axes(const struct rules *rules, const lanes parts[3]) {
    return rules->z_axis == 2 ? (lanes3){parts[0], parts[1], parts[2]}
                              : (lanes3){parts[0], parts[2], parts[1]};
}

INLINE struct inputs load_inputs(const struct rules *rules, const struct staged *staged,
                                 const uint32_t *list) {
    const char *first = (const char *)staged;
    lanes moving[4], body[4], wish[4], knock[4];
    rows_load4(rows_at(first + offsetof(struct staged, agent.velocity), list, sizeof *staged), moving);
    rows_load4(rows_at(first + offsetof(struct staged, agent.height), list, sizeof *staged), body);
    rows_load4(rows_at(first + offsetof(struct staged, handoff), list, sizeof *staged), wish);
    rows_load4(rows_at(first + offsetof(struct staged, handoff.impulse), list, sizeof *staged), knock);
    return (struct inputs){
        .velocity = from_game_axes(rules, moving),
        .desired = from_game_axes(rules, wish),
        .impulse = from_game_axes(rules, knock),
        .radius = moving[3],
        .height = body[0],
        .mass = body[1],
        .max_acceleration = wish[3],
        .floor_height = knock[3],
        .profile = lanes_bits(body[2]) & 0xffffU,
        .team = lanes_bits(body[2]) >> 16,
        .flags = lanes_bits(body[3]) & 0xffffU,
        .carry = lanes_bits(body[3]) >> 16,
    };
}

/* Every profile must be in range. A lane with other bad values gives nonsense, and no harm. */
INLINE struct launch launch_from(const struct crowd *crowd, const struct inputs *in) {
    const struct rules *rules = &crowd->rules;
    const words free = words_lack(in->flags, JOSTLE_AGENT_KINEMATIC);
    struct launch launch;
    launch.traits = in->profile | in->team << TRAIT_TEAM_SHIFT |
                    (in->flags & (JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_FLYING)) << TRAIT_AGENT_FLAG_SHIFT;
    const struct mobility mobility = load_mobility(crowd, launch.traits, false);

    const lanes3 knock = {in->impulse.x / in->mass, in->impulse.y / in->mass, in->impulse.z / in->mass};
    launch.velocity = limit3(add3(in->velocity, where3(free, knock)), mobility.max_speed);
    launch.speed = length3(launch.velocity);
    launch.desired = in->desired;
    launch.desired.z = lanes_where(words_have(in->flags, JOSTLE_AGENT_FLYING), in->desired.z);
    launch.desired = limit3(launch.desired, mobility.max_speed);
    launch.steering = lanes_where(free, in->max_acceleration * rules->h);

    const lanes substeps = lanes_splat((float)rules->substeps);
    const lanes steered =
        lanes_min(launch.steering * substeps, lanes_positive(length3(launch.desired) - launch.speed));
    const lanes fastest = launch.speed + steered + lanes_abs(mobility.fall_speed) * substeps;
    launch.travel = lanes_min(fastest, mobility.max_speed) * rules->dt + jostling_room(rules, in->radius);
    return launch;
}
