/* Every comparison here is written so that NaN fails it. */
#include "client/ctl/view/derived/valid_records.h"

#include "shm/validate/records.h"

bool is_dynamic_agent(const struct recording_frame *frame, uint32_t index, float metre) {
    const jostle_agent *agent = &frame->agents[index];
    if (agent->flags & (JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_DISABLED | JOSTLE_AGENT_GHOST) ||
        frame->results[index].flags & JOSTLE_RESULT_REJECTED)
        return false;
    for (int axis = 0; axis < 3; axis++)
        if (!(fabs(agent->position[axis]) <= MAX_COORDINATE_M * metre)) return false;
    return agent->radius >= MIN_RADIUS_M * metre && agent->radius <= MAX_RADIUS_M * metre &&
           agent->height >= 0 && agent->height <= MAX_HEIGHT_M * metre && agent->mass >= MIN_MASS_KG &&
           agent->mass <= MAX_MASS_KG && agent->profile < max_u32(frame->head.profile_count, 1);
}

bool read_walker_profile(const struct world_settings *settings, const struct recording_frame *frame,
                         uint32_t index, struct walker_profile *walker) {
    const float metre = settings->units_per_metre;
    if (index >= max_u32(frame->head.profile_count, 1)) return false;
    const jostle_profile profile =
        frame->head.profile_count > 0 ? frame->profiles[index] : jostle_default_profile(metre);
    struct error ignored;
    if (!check_profile(&profile, index, metre, &ignored)) return false;
    for (uint32_t i = 0; i < frame->head.area_count; i++)
        if (!check_area(&frame->areas[i], &ignored)) return false;
    const struct step_params step = params_for_frame(settings, frame->head.dt);
    const struct profile_params params = params_for_profile(settings, &step, &profile);
    walker_profile_init(walker, &params, frame->areas, frame->head.area_count);
    return true;
}
