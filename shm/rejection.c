#include "shm/rejection.h"

#include <inttypes.h>
#include <stdio.h>

#include "shm/ranges.h"

static bool check_part(const char *name, int axis, double value, double most, struct problem *problem) {
    char field[32];
    (void)snprintf(field, sizeof field, "%s[%d]", name, axis);
    return check_field(field, value, -most, most, problem);
}

static bool check_parts(const char *name, const float parts[3], float most, struct problem *problem) {
    for (int axis = 0; axis < 3; axis++)
        if (!check_part(name, axis, parts[axis], most, problem)) return false;
    return true;
}

static bool check_body(const jostle_agent *agent, uint32_t profile_count, float metre,
                       struct problem *problem) {
    const uint32_t unknown_flags = agent->flags & ~(uint32_t)KNOWN_AGENT_FLAGS;
    if (agent->id == 0) return refuse(problem, "id must not be 0");
    if (unknown_flags) return refuse(problem, "flags has the unknown bits 0x%x", unknown_flags);
    if (agent->profile >= profile_count)
        return refuse(problem, "profile is %u, which the frame does not have", (unsigned)agent->profile);
    for (int axis = 0; axis < 3; axis++)
        if (!check_part("position", axis, agent->position[axis], MAX_COORDINATE_M * (double)metre, problem))
            return false;
    return check_field("radius", agent->radius, MIN_RADIUS_M * metre, MAX_RADIUS_M * metre, problem) &&
           check_field("height", agent->height, 0.0, MAX_HEIGHT_M * metre, problem) &&
           check_field("mass", agent->mass, MIN_MASS_KG, MAX_MASS_KG, problem) &&
           check_parts("velocity", agent->velocity, MAX_INPUT_SPEED * metre, problem);
}

static bool check_handoff(const jostle_agent *agent, const jostle_handoff *handoff, float metre,
                          struct problem *problem) {
    const float speed = MAX_INPUT_SPEED * metre, edge = (float)MAX_COORDINATE_M * metre;
    return check_parts("desired_velocity", handoff->desired_velocity, speed, problem) &&
           check_field("max_acceleration", handoff->max_acceleration, 0.0, MAX_ACCELERATION * metre,
                       problem) &&
           check_parts("impulse", handoff->impulse, speed * agent->mass, problem) &&
           (!(agent->flags & JOSTLE_AGENT_OWN_FLOOR) ||
            check_field("floor_height", handoff->floor_height, -edge, edge, problem));
}

static bool check_kinematic_speed(const jostle_agent *agent, float metre, struct problem *problem) {
    const float *velocity = agent->velocity, most = MAX_SPEED * metre;
    return !(agent->flags & JOSTLE_AGENT_KINEMATIC) ||
           velocity[0] * velocity[0] + velocity[1] * velocity[1] + velocity[2] * velocity[2] <= most * most ||
           refuse(problem, "velocity is over %g, the most for a kinematic agent", (double)most);
}

void explain_rejection(const jostle_agent *agent, const jostle_handoff *handoff, uint32_t profile_count,
                       float units_per_metre, struct problem *reason) {
    struct problem field;
    const bool sound =
        check_body(agent, profile_count ? profile_count : 1, units_per_metre, &field) &&
        (agent->flags & JOSTLE_AGENT_GHOST || (check_handoff(agent, handoff, units_per_metre, &field) &&
                                               check_kinematic_speed(agent, units_per_metre, &field)));
    (void)refuse(reason, "agent %" PRIu64 ": %s", agent->id,
                 sound ? "another agent of the world has the same id" : field.text);
}
