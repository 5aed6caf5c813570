/* Turns a fuzzer's bytes into a game's frames. Every record has a fixed offset in the input, so that mutating
 * one count does not shift everything after it. */
#pragma once
#include "jostle.h"
#include "shm/ring/ring.h"
#include "shm/validate/settings.h"

enum { SCRIPT_AGENTS = 6, SCRIPT_RECORDS = 3, SCRIPT_QUERIES = 4, SCRIPT_LEVELS = 2 };

/* Each array is repeated until it fills the ring's array, so a few bytes can describe a dense crowd. */
struct script_frame {
    struct frame_header header;
    jostle_order orders[SCRIPT_AGENTS];
    jostle_goal goals[SCRIPT_RECORDS];
    jostle_area areas[SCRIPT_RECORDS];
    double shift[3]; /* of the agents, from each repetition to the next */
    uint64_t id_step;
    jostle_agent agents[SCRIPT_AGENTS];
    jostle_handoff handoffs[SCRIPT_AGENTS];
    jostle_profile profiles[SCRIPT_RECORDS];
    jostle_obstacle obstacles[SCRIPT_RECORDS];
    jostle_push pushes[SCRIPT_RECORDS];
    jostle_blast blasts[SCRIPT_RECORDS];
    jostle_query queries[SCRIPT_QUERIES];
};

/* Fills the frame's slot, and moves the cursor to it. */
void script_submit(const struct script_frame *frame, const struct ring *ring, uint64_t sequence);

/* Submits the previous frame again, with its results and orders fed back as a game would. A fuzzer would
 * seldom guess an order's memory that fits its agent. The previous frame must have been solved. */
void script_continue(const struct ring *ring, uint64_t sequence);

/* ---- For seeds */

/* A valid frame with every kind of record, but whose counts leave out the goals and areas. Members with
 * different numbers have different agents. */
struct script_frame sample_frame(uint32_t member, uint32_t agent_count, uint32_t level_count);

/* The same with goals and areas, which needs a world with capacity for them. */
struct script_frame sample_frame_with_goals(uint32_t member, uint32_t agent_count, uint32_t level_count);
struct world_settings sample_settings(uint32_t solver);

/* The blob of a level with every kind of element, whose mesh has side * side squares. The caller frees it. */
unsigned char *sample_level(uint32_t side, uint32_t flags, size_t *size_bytes);
