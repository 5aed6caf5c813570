/* The entities of the store's study, and what a game does to them between a begin and an end. */
#pragma once
#include <stdint.h>

#include "jostle.h"

enum { CHUNK_M = 32, CHUNK_ENTITIES = 400 };

/* An entity's two components. */
struct belongings {
    uint64_t health;
    uint64_t pack[3];
};
enum { PAYLOAD_BYTES = sizeof(jostle_agent) + sizeof(struct belongings) };

/* Whole regions, side by side, each of so many columns and rows of chunks. */
struct land {
    uint32_t columns, rows, region_count;
};

struct plot {
    double min[2], max[2];
};

uint32_t land_region_size(struct land land);
struct plot land_plot(struct land land, uint32_t region);

/* Entities are numbered region by region. Their ids say nothing about their places. */
jostle_agent land_entity(struct land land, uint32_t number);

/* Takes a step of up to 0.3 m along each axis, within the plot, so about one in a hundred changes its chunk.
 */
void land_stroll(jostle_agent *agent, const struct plot *plot, uint32_t lap);
