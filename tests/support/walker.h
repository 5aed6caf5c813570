/* A member with one agent, who walks along the x axis. */
#pragma once
#include <stdbool.h>

#include "jostle.h"

struct walker {
    jostle_world *world;
    jostle_agent agent;
    float speed;
    uint64_t sequence; /* submitted last */
};

/* The options need no size. Without a name they get "walk". */
struct walker walker_open(uint64_t id, double x, jostle_options options);

jostle_frame *walker_fill(const struct walker *walker);
void walker_send(struct walker *walker);

/* Fills and sends. */
void walker_submit(struct walker *walker);

/* Waits, and applies the result. */
const jostle_output *walker_finish(struct walker *walker);
const jostle_output *walker_step(struct walker *walker);

/* Both submit, and both finish. Gives the first one's output. */
const jostle_output *step_together(struct walker *first, struct walker *second);

/* Lets the library get on with its work, and requires that the frame is not solved. */
bool walker_is_waiting(const struct walker *walker);

/* Until the daemon, which has this one world, says that its frame waits for that process. */
void await_hold_up(const struct walker *walker, uint32_t pid);
