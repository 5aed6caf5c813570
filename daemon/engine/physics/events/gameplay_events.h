/* The events of blasts and sensors. One stage counts each agent's, and after events.c has given the agents
 * their places, another finds the same events again and writes them. Tasks of both stages yield. */
#pragma once
#include "daemon/engine/physics/geometry/bounds_grid.h"
#include "daemon/engine/physics/query/final_agents.h"

struct gameplay_events {
    struct bounds_grid sensors;
    struct gameplay_progress *progress; /* for each task */
};

static inline bool has_gameplay_events(const struct crowd *crowd) {
    return crowd->has.reporting_blasts || crowd->geometry.sensor_count > 0;
}

void gameplay_events_allocate(struct gameplay_events *events, struct bump_allocator *allocator,
                              const struct solver_setup *setup);

/* One task runs this before the others. */
void gameplay_events_prepare(struct gameplay_events *events, const struct crowd *crowd);

/* Between the two stages. */
void gameplay_events_rewind(const struct gameplay_events *events, const struct crowd *crowd);

typedef void event_count_function(struct crowd *crowd, const struct final_agent *agent, uint32_t count);

/* Each stage has final_agent_tasks tasks. The first gives `counted` each agent that has events. In the stage
 * that writes them, it is NULL. */
void gameplay_events_run(const struct gameplay_events *events, struct crowd *crowd, uint32_t task,
                         event_count_function *counted);
