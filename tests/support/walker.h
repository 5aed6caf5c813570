/* A member of a shared world that owns one agent, which walks along the x axis.
 * Any error in these functions fails the current test. */
#pragma once
#include <stdbool.h>

#include "jostle.h"

struct walker {
    jostle_world *world;
    jostle_agent agent;
    float speed;
    jostle_order order; /* used in a world with max_goals */
    jostle_goal goal;   /* submitted if its id is not 0 */
    uint64_t sequence;  /* of the latest submitted frame */
};

/* Sets options.size. The world's name defaults to "walk". */
struct walker walker_open(uint64_t id, double x, jostle_options options);

/* walker_fill begins a frame and writes the agent into it, and walker_send submits that frame. */
jostle_frame *walker_fill(const struct walker *walker);
void walker_send(struct walker *walker);

/* walker_fill followed by walker_send. */
void walker_submit(struct walker *walker);

/* walker_finish waits for the frame and applies the result. walker_step submits a frame first. */
const jostle_output *walker_finish(struct walker *walker);
const jostle_output *walker_step(struct walker *walker);

/* Plays one frame of two members of a world, and returns the first member's output. */
const jostle_output *step_together(struct walker *first, struct walker *second);

/* Requires that the frame is still unsolved, and returns true. The poll also lets the library reconnect. */
bool walker_is_waiting(const struct walker *walker);

/* Waits until the daemon's status says that the frame of its only world is waiting for process `pid`. */
void await_frame_blocked_by(const struct walker *walker, uint32_t pid);
