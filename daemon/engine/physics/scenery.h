/* A frame's geometry: its obstacles, in a grid of their own, and its level. Searches may run on any threads.
 */
#pragma once
#include "daemon/engine/physics/compiler.h"
#include "daemon/engine/physics/found.h"
#include "daemon/engine/physics/level.h"
#include "daemon/engine/physics/rules.h"
#include "daemon/engine/physics/solver.h"

struct scenery {
    const struct level *level; /* or NULL */
    uint32_t obstacle_count;
    /* In an order that follows from their contents alone, so that the game's order cannot matter. */
    const struct solid *obstacles;
    struct obstacle_grid *grid;      /* for casts and very large agents; NULL if there are none */
    struct part_grid obstacle_parts; /* for other agents */
};

size_t scenery_bytes(uint32_t max_obstacles);

/* Copies and checks the frame's obstacles, once each, and builds their grid in the memory, which is aligned
 * to 64 bytes. Refuses a bad obstacle by name. */
bool scenery_build(struct scenery *scenery, void *memory, const struct solver_frame *frame,
                   const struct rules *rules, struct error *error);

/* Finds, once each, the pieces whose bounds overlap the box and whose layer is in the mask; a plane, where
 * the box reaches its solid side. Returns how many, or room + 1 if there are more, or if finding them would
 * take more than some multiple of `room` steps. */
uint32_t scenery_find(const struct scenery *scenery, const struct rules *rules, const struct bounds *box,
                      uint32_t mask, struct found_piece *found, uint32_t room);
