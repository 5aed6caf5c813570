#include "shm/validate/rejection.h"

#include <inttypes.h>
#include <stdio.h>

#include "shm/validate/ranges.h"

static bool check_part(const char *name, int axis, double value, double most, struct error *error) {
    char field[32];
    (void)snprintf(field, sizeof field, "%s[%d]", name, axis);
    return check_field(field, value, -most, most, error);
}

static bool check_parts(const char *name, const float parts[3], float most, struct error *error) {
    for (int axis = 0; axis < 3; axis++)
        if (!check_part(name, axis, parts[axis], most, error)) return false;
    return true;
}

static bool check_body(const jostle_agent *agent, uint32_t profile_count, float metre, struct error *error) {
    const uint32_t unknown_flags = agent->flags & ~(uint32_t)KNOWN_AGENT_FLAGS;
    if (agent->id == 0) return error_set(error, "id must not be 0");
    if (unknown_flags) return error_set(error, "flags has the unknown bits 0x%x", unknown_flags);
    if (agent->profile >= profile_count)
        return error_set(error, "profile is %u, which the frame does not have", (unsigned)agent->profile);
    for (int axis = 0; axis < 3; axis++)
        if (!check_part("position", axis, agent->position[axis], MAX_COORDINATE_M * (double)metre, error))
            return false;
    return check_field("radius", agent->radius, MIN_RADIUS_M * metre, MAX_RADIUS_M * metre, error) &&
           check_field("height", agent->height, 0.0, MAX_HEIGHT_M * metre, error) &&
           check_field("mass", agent->mass, MIN_MASS_KG, MAX_MASS_KG, error) &&
           check_parts("velocity", agent->velocity, MAX_INPUT_SPEED * metre, error);
}

static bool check_handoff(const jostle_agent *agent, const jostle_handoff *handoff, float metre,
                          struct error *error) {
    const float speed = MAX_INPUT_SPEED * metre, edge = (float)MAX_COORDINATE_M * metre;
    return check_parts("desired_velocity", handoff->desired_velocity, speed, error) &&
           check_field("max_acceleration", handoff->max_acceleration, 0.0, MAX_ACCELERATION * metre, error) &&
           check_parts("impulse", handoff->impulse, speed * agent->mass, error) &&
           (!(agent->flags & JOSTLE_AGENT_OWN_FLOOR) ||
            check_field("floor_height", handoff->floor_height, -edge, edge, error));
}

static bool check_kinematic_speed(const jostle_agent *agent, float metre, struct error *error) {
    const float *velocity = agent->velocity, most = MAX_SPEED * metre;
    return !(agent->flags & JOSTLE_AGENT_KINEMATIC) ||
           velocity[0] * velocity[0] + velocity[1] * velocity[1] + velocity[2] * velocity[2] <= most * most ||
           error_set(error, "velocity is over %g, the most for a kinematic agent", (double)most);
}

void explain_rejection(const jostle_agent *agent, const jostle_handoff *handoff, uint32_t profile_count,
                       float units_per_metre, struct error *reason) {
    struct error field;
    const bool sound =
        check_body(agent, profile_count ? profile_count : 1, units_per_metre, &field) &&
        (agent->flags & JOSTLE_AGENT_GHOST || (check_handoff(agent, handoff, units_per_metre, &field) &&
                                               check_kinematic_speed(agent, units_per_metre, &field)));
    (void)error_set(reason, "agent %" PRIu64 ": %s", agent->id,
                    sound ? "another agent of the world has the same id" : field.text);
}
