/* Begins and submits frames. */
#include <inttypes.h>

#include "client/error.h"
#include "client/world.h"
#include "shm/ranges.h"
#include "shm/settings.h"

#define DEFAULT_DT_S (1.0f / 60.0f)

jostle_status jostle_begin_frame(jostle_world *world, jostle_frame **frame) {
    if (!world || !frame)
        return client_fail(JOSTLE_E_INVALID, "jostle_begin_frame: %s is NULL", world ? "frame" : "world");
    const uint64_t sequence = world->submitted + 1;
    if (sequence - world->waited > world->info.ring_slots)
        return client_fail(JOSTLE_E_BUSY,
                           "all %u slots of the ring are in use; wait for frame %" PRIu64 " first",
                           world->info.ring_slots, world->waited + 1);
    const struct ring *ring = &world->link.ring;
    world->begun = sequence;
    *frame = &world->frames[slot_of(world, sequence)];
    **frame = (jostle_frame){.dt = DEFAULT_DT_S,
                             .max_agents = ring->layout.max_agents,
                             .max_profiles = MAX_PROFILES,
                             .agents = ring_array(ring, SECTION_AGENTS, sequence),
                             .handoffs = ring_array(ring, SECTION_HANDOFFS, sequence),
                             .profiles = ring_array(ring, SECTION_PROFILES, sequence)};
    return JOSTLE_OK;
}

/* The limits are the world's own, since a game can overwrite those in the frame. */
static bool check_counts(const jostle_world *world, const jostle_frame *frame, struct problem *problem) {
    if (frame->agent_count > world->options.max_agents)
        return refuse(problem, "agent_count is %u, and the world was opened with max_agents %u",
                      frame->agent_count, world->options.max_agents);
    if (frame->obstacle_count)
        return refuse(problem, "obstacle_count is %u, but this release has no obstacles; leave it 0",
                      frame->obstacle_count);
    if (frame->profile_count > MAX_PROFILES)
        return refuse(problem, "profile_count is %u; it may be at most %d", frame->profile_count,
                      MAX_PROFILES);
    if (frame->reserved)
        return refuse(problem, "the frame's reserved field is %u; it must be 0", frame->reserved);
    return true;
}

/* A game that points the frame at arrays of its own would otherwise have stale records solved. */
static bool check_arrays(const struct ring *ring, uint64_t sequence, const jostle_frame *frame,
                         struct problem *problem) {
    if (frame->agents == ring_array(ring, SECTION_AGENTS, sequence) &&
        frame->handoffs == ring_array(ring, SECTION_HANDOFFS, sequence) &&
        frame->profiles == ring_array(ring, SECTION_PROFILES, sequence))
        return true;
    return refuse(problem,
                  "the frame's agents, handoffs or profiles pointer was changed; write into its arrays");
}

static bool check_frame(const jostle_world *world, const jostle_frame *frame, struct problem *problem) {
    if (!check_dt(frame->dt, problem) || !check_counts(world, frame, problem) ||
        !check_arrays(&world->link.ring, world->begun, frame, problem))
        return false;
    for (uint32_t i = 0; i < frame->profile_count; i++)
        if (!check_profile(&frame->profiles[i], i, world->options.units_per_metre, problem)) return false;
    return true;
}

jostle_status jostle_submit(jostle_world *world, uint64_t *sequence) {
    if (!world) return client_fail(JOSTLE_E_INVALID, "jostle_submit: world is NULL");
    if (world->begun == world->submitted)
        return client_fail(JOSTLE_E_INVALID, "no frame is begun; call jostle_begin_frame first");
    const jostle_frame *frame = &world->frames[slot_of(world, world->begun)];
    struct problem problem;
    if (!check_frame(world, frame, &problem)) return client_fail(JOSTLE_E_INVALID, "%s", problem.text);

    const struct frame_header header = {
        .dt = frame->dt, .agent_count = frame->agent_count, .profile_count = frame->profile_count};
    world->submitted = world->begun;
    ring_submit(&world->link.ring, world->submitted, &header);
    link_announce(&world->link);
    if (sequence) *sequence = world->submitted;
    return JOSTLE_OK;
}
