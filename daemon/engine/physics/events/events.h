/* Contact events: sums the contacts of agents whose profile asks for events, and writes them out in order
 * of id.
 *
 * Work: a task handles one batch, which holds at most 8,192 contact sums, or 1,024 agents that have
 * events. */
#pragma once
#include "daemon/engine/physics/crowd.h"
#include "daemon/engine/physics/events/contact_accumulator.h"

/* Of crowd->events.work, which is aligned to 64 bytes and starts with any content. */
size_t events_bytes(const struct solver_setup *setup);

/* Starts each substep's work on a batch. Only from here on are the applied shares of the substep before
 * known.  */
void events_begin_substep(struct crowd *crowd, uint32_t batch);

/* From the task of the slot's batch. The order of calls for one slot is the same on every instruction set,
 * but that of different slots is not. A substep may touch one id of geometry several times. */
void events_add_contact(struct crowd *crowd, uint32_t slot, const struct contact_impulse *contact);

/* PASS_EVENTS: returns the task count of crowd->stage, or 0 once there are no more stages. The pass sets
 * crowd->events.count and crowd->events.truncated. */
uint32_t events_plan_stage(struct crowd *crowd);
void events_run_task(struct crowd *crowd, uint32_t task);
