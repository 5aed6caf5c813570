/* Begins and submits frames. */
#include <inttypes.h>

#include "client/lib/error.h"
#include "client/lib/world.h"
#include "shm/validate/obstacle_check.h"
#include "shm/validate/ranges.h"
#include "shm/validate/settings.h"

#define DEFAULT_DT_S (1.0f / 60.0f)

static jostle_frame empty_frame(const jostle_world *world, uint64_t sequence) {
    const struct ring *ring = &world->link.ring;
    return (jostle_frame){.dt = DEFAULT_DT_S,
                          .max_agents = ring->layout.max_agents,
                          .max_obstacles = room_for(world, EXTRA_OBSTACLES),
                          .max_profiles = MAX_PROFILES,
                          .max_queries = room_for(world, EXTRA_QUERIES),
                          .agents = ring_array(ring, SECTION_AGENTS, sequence),
                          .handoffs = ring_array(ring, SECTION_HANDOFFS, sequence),
                          .obstacles = ring_array(ring, SECTION_OBSTACLES, sequence),
                          .profiles = ring_array(ring, SECTION_PROFILES, sequence),
                          .queries = ring_array(ring, SECTION_QUERIES, sequence)};
}

jostle_status jostle_begin_frame(jostle_world *world, jostle_frame **frame) {
    if (!world || !frame)
        return client_fail(JOSTLE_E_INVALID, "jostle_begin_frame: %s is NULL", world ? "frame" : "world");
    const uint64_t sequence = world->submitted + 1;
    if (sequence - world->waited > world->info.ring_slots)
        return client_fail(JOSTLE_E_BUSY,
                           "all %u slots of the ring are in use; wait for frame %" PRIu64 " first",
                           world->info.ring_slots, world->waited + 1);
    struct slot *slot = &world->slots[slot_of(world, sequence)];
    *slot = (struct slot){.frame = empty_frame(world, sequence), .world = world, .sequence = sequence};
    world->begun = sequence;
    *frame = &slot->frame;
    return JOSTLE_OK;
}

static bool check_count(const char *field, uint32_t count, const char *option, uint32_t most,
                        struct error *error) {
    return count <= most ||
           error_set(error, "%s is %u, and the world was opened with %s %u", field, count, option, most);
}

/* The limits are the world's own, since a game can overwrite those in the frame. */
static bool check_counts(const jostle_frame *frame, const jostle_frame *empty, struct error *error) {
    if (!check_count("agent_count", frame->agent_count, "max_agents", empty->max_agents, error) ||
        !check_count("obstacle_count", frame->obstacle_count, "max_obstacles", empty->max_obstacles, error) ||
        !check_count("query_count", frame->query_count, "max_queries", empty->max_queries, error))
        return false;
    if (frame->profile_count > MAX_PROFILES)
        return error_set(error, "profile_count is %u; it may be at most %d", frame->profile_count,
                         MAX_PROFILES);
    if (frame->reserved)
        return error_set(error, "the frame's reserved field is %u; it must be 0", frame->reserved);
    return true;
}

/* A game that points the frame at arrays of its own would otherwise have stale records solved. */
static bool check_arrays(const jostle_frame *frame, const jostle_frame *empty, struct error *error) {
    if (frame->agents == empty->agents && frame->handoffs == empty->handoffs &&
        frame->profiles == empty->profiles && frame->obstacles == empty->obstacles &&
        frame->queries == empty->queries)
        return true;
    return error_set(error,
                     "the frame's agents, handoffs, obstacles, profiles or queries pointer was changed; "
                     "write into its arrays");
}

static bool check_frame(const jostle_world *world, const jostle_frame *frame, struct error *error) {
    const jostle_frame empty = empty_frame(world, world->begun);
    const float metre = world->options.units_per_metre;
    if (!check_dt(frame->dt, error) || !check_counts(frame, &empty, error) ||
        !check_arrays(frame, &empty, error))
        return false;
    for (uint32_t i = 0; i < frame->profile_count; i++)
        if (!check_profile(&frame->profiles[i], i, metre, error)) return false;
    for (uint32_t i = 0; i < frame->obstacle_count; i++)
        if (!check_obstacle(&frame->obstacles[i], i, metre, world->options.up_axis, frame->dt, error))
            return false;
    if (frame->level && !offers_find(&world->link.offers, frame->level))
        return error_set(error, "the frame's level is destroyed, or belongs to another world");
    return true;
}

static bool asks_for_events(const jostle_frame *frame) {
    for (uint32_t i = 0; i < frame->profile_count; i++)
        if (frame->profiles[i].flags & JOSTLE_PROFILE_EVENTS) return true;
    return false;
}

static jostle_status check_submission(const jostle_world *world, const jostle_frame *frame) {
    const struct link *link = &world->link;
    if (frame->obstacle_count || frame->query_count) {
        const jostle_status status = link_require(link, FEATURE_EXTRAS, "obstacles and queries");
        if (status != JOSTLE_OK) return status;
    }
    struct error error;
    if (!check_frame(world, frame, &error)) return client_fail(JOSTLE_E_INVALID, "%s", error.text);
    return asks_for_events(frame) ? link_require(link, FEATURE_EXTRAS, "events") : JOSTLE_OK;
}

static uint32_t accepted(const _Atomic uint64_t *count, uint32_t room) {
    const uint64_t tried = atomic_load_explicit(count, memory_order_relaxed);
    return tried < room ? (uint32_t)tried : room;
}

static struct frame_header header_of(const struct slot *slot) {
    const jostle_frame *frame = &slot->frame;
    return (struct frame_header){
        .dt = frame->dt,
        .agent_count = frame->agent_count,
        .profile_count = frame->profile_count,
        .obstacle_count = frame->obstacle_count,
        .push_count = accepted(&slot->push_count, room_for(slot->world, EXTRA_PUSHES)),
        .blast_count = accepted(&slot->blast_count, room_for(slot->world, EXTRA_BLASTS)),
        .query_count = frame->query_count,
        .level_id = slot->level ? slot->level->id : 0};
}

/* After a restart the daemon may not have the level yet, and it takes a wait to offer it. */
static void use_level(jostle_world *world, jostle_level *level) {
    level->last_sequence = world->submitted;
    if (level->state == LEVEL_REFUSED) level->state = LEVEL_UNOFFERED;
    if (level->state != LEVEL_HELD && world->polled) link_ring(&world->link);
}

jostle_status jostle_submit(jostle_world *world, uint64_t *sequence) {
    if (!world) return client_fail(JOSTLE_E_INVALID, "jostle_submit: world is NULL");
    if (world->begun == world->submitted)
        return client_fail(JOSTLE_E_INVALID, "no frame is begun; call jostle_begin_frame first");
    struct slot *slot = &world->slots[slot_of(world, world->begun)];
    const jostle_status status = check_submission(world, &slot->frame);
    if (status != JOSTLE_OK) return status;

    world->submitted = world->begun;
    atomic_store_explicit(&slot->sequence, 0, memory_order_relaxed);
    slot->level = offers_find(&world->link.offers, slot->frame.level);
    if (slot->level) use_level(world, slot->level);
    const struct frame_header header = header_of(slot);
    ring_submit(&world->link.ring, world->submitted, &header);
    link_announce(&world->link);
    if (sequence) *sequence = world->submitted;
    return JOSTLE_OK;
}
