/* Contact events: sums the contact impulses of agents whose profile asks for events, and writes them out in
 * order of id. crowd.h defines slot, block and batch.
 *
 * The two usual kinds of contact are summed in SIMD lanes, and the rest in an accumulator (accumulator.h):
 *
 * - A side contact is horizontal, and needs no continuous collision. It is summed in a copy of the frame's
 *   first pair list, if the agent has at most SIDE_ROWS pairs there and this is one of them.
 * - A steady contact is with the ground on which the agent began the frame, while it keeps its height.
 *
 * Which sum takes a contact depends only on the two bodies, never on the other agents of the block.
 *
 * Overlap need not turn into speed, so a pair's pushes are scaled by the smaller of the two agents' velocity
 * fractions: the part of an agent's pushes in the frame that changed its velocity or bore a load. */
#pragma once
#include "daemon/engine/physics/crowd.h"
#include "daemon/engine/physics/events/accumulator.h"

enum { SIDE_ROWS = 16 };

/* A row of side contacts has LANE_COUNT words of each field. The strongest contact is packed into the last
 * three, by record_contacts_simd.h. */
enum side_field { SIDE_OTHER, SIDE_IMPULSE, SIDE_STRENGTH_Z, SIDE_XY, SIDE_NORMAL, SIDE_FIELD_COUNT };

/* Only the batch's own task uses this. */
struct event_batch {
    alignas(64) struct contact_accumulator accumulator;
    uint32_t *side_rows;
    bool has_events;                     /* once they are counted */
    uint16_t first_rows[TASK_SLOTS + 1]; /* of each block, and then the number of rows */
};

struct event_group {
    /* The sum of the pushes' magnitudes, without continuous collision, and the part that did not become
     * velocity. */
    alignas(64) float pushed[GROUP_SLOTS];
    float dropped[GROUP_SLOTS];
    /* The steady contact: the sum of the speeds that it absorbed, or finally its impulse if reported. */
    float ground_sum[GROUP_SLOTS];
    uint32_t ground_id[GROUP_SLOTS];
    float ground_normal[3][GROUP_SLOTS];
};

#define EVENT(crowd, slot, field) (&(crowd)->events.groups[(slot) / GROUP_SLOTS].field[(slot) % GROUP_SLOTS])

/* What decides whether a pair with this agent is reported. */
struct event_filter {
    uint64_t id;
    float velocity_fraction;
    float threshold; /* infinite if its profile has no events */
};

/* What an event needs to know of the other agent. */
struct event_partner {
    uint64_t id;
    uint32_t middle; /* the height of its centre at the start of the frame, in wrapping fixed units */
    uint32_t index;  /* in the game's arrays */
};

/* An agent that has events. */
struct event_source {
    uint64_t id;
    uint32_t index, count;
};

/* `events` must be 64-byte aligned and need not be initialised. Without capacity for events, it has no bytes.
 */
size_t events_bytes(const struct solver_setup *setup);
size_t events_side_row_bytes(const struct solver_setup *setup); /* for crowd->events.side_rows */
void events_init(struct crowd *crowd, void *memory);

/* Once the batches are planned: empties their accumulators, and places their side rows. */
void events_plan_batches(struct crowd *crowd);

/* Adds a contact to the accumulator. Only the task of the slot's batch may call this. One slot's contacts
 * with geometry come in the same order on every instruction set. A geometry id may recur within a substep. */
void events_add_contact(struct crowd *crowd, uint32_t slot, const struct contact_impulse *contact);

/* Must run for every chunk before PASS_EVENTS. */
void events_clear_chunk(struct crowd *crowd, uint32_t chunk);

/* Takes the sources that one batch has, in any order. */
void events_add_sources(struct crowd *crowd, const struct event_source *sources, uint32_t count);

/* PASS_EVENTS: returns the task count of crowd->stage, or 0 once there are no more stages. The pass sets
 * crowd->events.count and crowd->events.truncated. */
uint32_t events_plan_stage(struct crowd *crowd);
void events_run_task(struct crowd *crowd, uint32_t task);
