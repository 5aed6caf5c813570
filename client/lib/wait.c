/* Waits for frames, by blocking or through a descriptor. */
#include <inttypes.h>

#include "client/lib/connect.h"
#include "client/lib/error.h"
#include "client/lib/world.h"
#include "shm/base/clock.h"
#include "shm/validate/rejection.h"

static bool is_solved(const jostle_world *world, uint64_t sequence) {
    return ring_solved(&world->link.ring) >= sequence;
}

static jostle_status check_sequence(const jostle_world *world, uint64_t sequence) {
    if (sequence == 0 || sequence > world->submitted)
        return client_fail(JOSTLE_E_INVALID,
                           "sequence is %" PRIu64 "; sequences count from 1, and %" PRIu64
                           " frames are submitted",
                           sequence, world->submitted);
    if (world->begun - sequence >= world->info.ring_slots)
        return client_fail(JOSTLE_E_EXPIRED, "the slot of frame %" PRIu64 " has been begun again", sequence);
    return JOSTLE_OK;
}

/* The level that the next frame to be solved is waiting for, if any. */
static jostle_level *missing_level(const jostle_world *world) {
    const uint64_t next = ring_solved(&world->link.ring) + 1;
    jostle_level *level = next <= world->submitted ? world->slots[slot_of(world, next)].level : NULL;
    return level && level->state != LEVEL_HELD ? level : NULL;
}

/* The socket is always read before the fence, so that no wake-up is thrown away unheeded. */
static jostle_status await_fence(jostle_world *world, uint64_t sequence, int timeout_ms) {
    struct link *link = &world->link;
    const uint64_t deadline_ns =
        timeout_ms < 0 ? NO_DEADLINE : monotonic_ns() + (uint64_t)timeout_ms * NS_PER_MS;
    /* A wait that is sure to sleep on the socket need not look at it first. */
    bool drained = timeout_ms < 0 && link->state == LINK_UP;
    for (jostle_status status = JOSTLE_OK;;) {
        if (status == JOSTLE_OK && !drained) status = link_drain(link);
        /* Before the fence is looked at, so that it cannot be a later frame's. */
        jostle_level *wanted = missing_level(world);
        if (is_solved(world, sequence)) return JOSTLE_OK;
        if (status == JOSTLE_OK) status = link_advance(link, wanted);
        if (status != JOSTLE_OK) return status;
        if (timeout_ms >= 0 && monotonic_ns() >= deadline_ns)
            return client_fail(JOSTLE_E_TIMEOUT, "frame %" PRIu64 " is not solved after %d ms%s", sequence,
                               timeout_ms, link->state == LINK_UP ? "" : "; the daemon is away");
        status = link_sleep(link, deadline_ns, &drained);
    }
}

/* The daemon sends wake-ups only to a game that needs them. */
static jostle_status await_with_wake(jostle_world *world, uint64_t sequence, int timeout_ms) {
    if (is_solved(world, sequence)) return JOSTLE_OK;
    const bool ask = !world->polled && timeout_ms != 0;
    if (ask) ring_ask_for_wake(&world->link.ring, true);
    const jostle_status status = await_fence(world, sequence, timeout_ms);
    if (ask) ring_ask_for_wake(&world->link.ring, false);
    return status;
}

static jostle_output make_output(const struct ring *ring, uint64_t sequence) {
    const struct frame_report *report = ring_array(ring, SECTION_REPORT, sequence);
    return (jostle_output){.sequence = sequence,
                           .tick = report->tick,
                           .hash = report->hash,
                           .agent_count = report->agent_count,
                           .rejected_count = report->rejected_count,
                           .member_count = report->member_count,
                           .flags = report->flags,
                           .results = ring_array(ring, SECTION_RESULTS, sequence),
                           .solve_ns = report->solve_ns,
                           .register_ns = report->register_ns,
                           .gather_ns = report->gather_ns,
                           .substep_ns = report->substep_ns,
                           .writeback_ns = report->writeback_ns,
                           .query_ns = report->query_ns,
                           .answers = ring_array(ring, SECTION_ANSWERS, sequence),
                           .hits = ring_array(ring, SECTION_HITS, sequence),
                           .events = ring_array(ring, SECTION_EVENTS, sequence),
                           .query_count = report->query_count,
                           .event_count = report->event_count};
}

static jostle_status collect(jostle_world *world, uint64_t sequence, const jostle_output **output) {
    const struct frame_report *report = ring_array(&world->link.ring, SECTION_REPORT, sequence);
    if (sequence > world->waited) world->waited = sequence;
    link_sweep_levels(&world->link);
    if (report->refusal) return client_fail_refusal(report->refusal, report->text, sizeof report->text);

    jostle_output *filled = &world->outputs[slot_of(world, sequence)];
    /* Other threads may be reading an output that was given out before. */
    if (filled->sequence != sequence) *filled = make_output(&world->link.ring, sequence);
    if (output) *output = filled;
    return JOSTLE_OK;
}

static jostle_status wait_for(jostle_world *world, uint64_t sequence, int timeout_ms,
                              const jostle_output **output) {
    jostle_status status = check_sequence(world, sequence);
    if (status == JOSTLE_OK) status = await_with_wake(world, sequence, timeout_ms);
    return status == JOSTLE_OK ? collect(world, sequence, output) : status;
}

/* Draining swallows the news of later frames too, and of a lost daemon. A game that takes one frame each
 * time the descriptor is readable must still hear of them. */
void ring_if_more_is_due(jostle_world *world) {
    if (world->waited == world->submitted) return;
    if (is_solved(world, world->waited + 1) || world->link.state != LINK_UP || missing_level(world))
        link_ring(&world->link);
}

static jostle_status wait_polled(jostle_world *world, uint64_t sequence, int timeout_ms,
                                 const jostle_output **output) {
    const jostle_status drain_status = link_drain(&world->link);
    if (drain_status != JOSTLE_OK && sequence > world->waited && !is_solved(world, sequence))
        return drain_status;
    const uint64_t waited_before = world->waited;
    const jostle_status status = wait_for(world, sequence, timeout_ms, output);
    if (world->waited != waited_before) ring_if_more_is_due(world);
    return status;
}

jostle_status jostle_wait(jostle_world *world, uint64_t sequence, int timeout_ms,
                          const jostle_output **output) {
    if (!world) return client_fail(JOSTLE_E_INVALID, "jostle_wait: world is NULL");
    return (world->polled ? wait_polled : wait_for)(world, sequence, timeout_ms, output);
}

static jostle_status check_explainable(const jostle_world *world, uint64_t sequence, uint32_t index) {
    const jostle_status status = check_sequence(world, sequence);
    if (status != JOSTLE_OK) return status;
    if (sequence > world->waited)
        return client_fail(JOSTLE_E_INVALID, "frame %" PRIu64 " has not been waited for", sequence);
    const struct frame_report *report = ring_array(&world->link.ring, SECTION_REPORT, sequence);
    if (index >= report->agent_count)
        return client_fail(JOSTLE_E_INVALID, "index is %u, and frame %" PRIu64 " has results for %u agents",
                           index, sequence, report->agent_count);
    return JOSTLE_OK;
}

static const char *find_reason(jostle_world *world, uint64_t sequence, uint32_t index) {
    const struct ring *ring = &world->link.ring;
    const jostle_result *results = ring_array(ring, SECTION_RESULTS, sequence);
    if (!(results[index].flags & JOSTLE_RESULT_REJECTED)) return NULL;
    const jostle_agent *agents = ring_array(ring, SECTION_AGENTS, sequence);
    const jostle_handoff *handoffs = ring_array(ring, SECTION_HANDOFFS, sequence);
    struct frame_header header;
    ring_read_header(ring, sequence, &header);
    explain_rejection(&agents[index], &handoffs[index], header.profile_count, world->options.units_per_metre,
                      &world->rejection);
    return world->rejection.text;
}

jostle_status jostle_explain_rejection(jostle_world *world, uint64_t sequence, uint32_t index,
                                       const char **reason) {
    if (!world || !reason)
        return client_fail(JOSTLE_E_INVALID, "jostle_explain_rejection: %s is NULL",
                           world ? "reason" : "world");
    const jostle_status status = check_explainable(world, sequence, index);
    if (status == JOSTLE_OK) *reason = find_reason(world, sequence, index);
    return status;
}

int jostle_fd(jostle_world *world) {
    if (!world) return client_fail(JOSTLE_E_INVALID, "jostle_fd: world is NULL");
    if (world->link.poll_fd < 0)
        return client_fail(JOSTLE_E_UNAVAILABLE,
                           "this system has no descriptors; poll with jostle_wait and 0 ms");
    if (!world->polled) {
        world->polled = true;
        ring_ask_for_wake(&world->link.ring, true);
        ring_if_more_is_due(world);
    }
    return world->link.poll_fd;
}
