#include "daemon/world/sprint.h"

#include "daemon/world/desks.h"
#include "shm/base/clock.h"

/* A sprint ends between these, as soon as there is a worker to help with the rest. */
#define SHORTEST_SPRINT_NS NS_PER_MS
#define LONGEST_SPRINT_NS (3 * NS_PER_MS)

/* The event loop runs the frames of so few agents itself, as far as its time lasts. */
enum { TINY_FRAME_AGENTS = 256 };

static void take_next_pass(struct sprint *sprint) {
    sprint->next_task = 0;
    sprint->task_count = sprint->passes.next_pass(sprint->passes.context);
}

uint32_t sprint_next_pass(struct sprint *sprint) {
    if (sprint->state == SPRINT_RUNNING) {
        sprint->state = SPRINT_OVER;
        return sprint->task_count - sprint->next_task;
    }
    if (sprint->state == SPRINT_AHEAD && sprint->agent_count > TINY_FRAME_AGENTS &&
        sprint->agent_count <= SMALL_FRAME_AGENTS) {
        sprint->state = SPRINT_RUNNING;
        return 1;
    }
    take_next_pass(sprint);
    return sprint->task_count;
}

static bool may_go_on(const struct sprint *sprint, uint64_t spent_ns) {
    return spent_ns < SHORTEST_SPRINT_NS ||
           (spent_ns < LONGEST_SPRINT_NS && !job_could_have_help(sprint->job));
}

void sprint_run_task(struct sprint *sprint, uint32_t task) {
    if (sprint->state != SPRINT_RUNNING) {
        sprint->passes.run_task(sprint->passes.context, sprint->next_task + task);
        return;
    }
    const uint64_t start_ns = monotonic_ns();
    take_next_pass(sprint);
    while (sprint->task_count > 0 && may_go_on(sprint, monotonic_ns() - start_ns)) {
        sprint->passes.run_task(sprint->passes.context, sprint->next_task++);
        if (sprint->next_task == sprint->task_count) take_next_pass(sprint);
    }
}

bool sprint_pass_is_short(const struct sprint *sprint) {
    return sprint->state != SPRINT_RUNNING && sprint->passes.is_short(sprint->passes.context);
}
