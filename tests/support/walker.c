/* Plays frames for a shared-world member that has a single agent. */
#include "tests/support/walker.h"

#include "tests/support/fixture.h"

struct walker walker_open(uint64_t id, double x, jostle_options options) {
    struct walker walker = {.agent = {.id = id, .position = {x}, .radius = 0.5f, .height = 1.8f, .mass = 80}};
    options.size = sizeof options;
    if (options.max_agents == 0) options.max_agents = 2;
    if (!options.name) options.name = "walk";
    assert_ok(jostle_open(&options, &walker.world));
    return walker;
}

jostle_frame *walker_fill(const struct walker *walker) {
    jostle_frame *frame = NULL;
    assert_ok(jostle_begin_frame(walker->world, &frame));
    frame->agent_count = 1;
    frame->agents[0] = walker->agent;
    frame->handoffs[0] = (jostle_handoff){.desired_velocity = {walker->speed}, .max_acceleration = 20};
    if (frame->orders) frame->orders[0] = walker->order;
    if (walker->goal.id != 0) frame->goals[frame->goal_count++] = walker->goal;
    return frame;
}

void walker_send(struct walker *walker) { assert_ok(jostle_submit(walker->world, &walker->sequence)); }

void walker_submit(struct walker *walker) {
    walker_fill(walker);
    walker_send(walker);
}

const jostle_output *walker_finish(struct walker *walker) {
    const jostle_output *output = NULL;
    assert_ok(jostle_wait(walker->world, walker->sequence, TEST_TIMEOUT_MS, &output));
    jostle_apply(&walker->agent, output->results, 1);
    if (output->orders) walker->order = output->orders[0];
    return output;
}

const jostle_output *walker_step(struct walker *walker) {
    walker_submit(walker);
    return walker_finish(walker);
}

const jostle_output *step_together(struct walker *first, struct walker *second) {
    walker_submit(first);
    walker_step(second);
    return walker_finish(first);
}

bool walker_is_waiting(const struct walker *walker) {
    assert_status(jostle_wait(walker->world, walker->sequence, 0, NULL), JOSTLE_E_TIMEOUT);
    return true;
}

static bool is_blocked_by(uint32_t pid) {
    struct daemon_status status;
    assert_ok(daemon_status_fetch(NULL, &status));
    const bool is_blocked =
        status.world_count == 1 && status.worlds->awaited_count > 0 && status.worlds->awaited_pid == pid;
    daemon_status_free(&status);
    return is_blocked;
}

void await_frame_blocked_by(const struct walker *walker, uint32_t pid) {
    AWAIT(walker_is_waiting(walker) && is_blocked_by(pid));
    walker_is_waiting(walker);
}
