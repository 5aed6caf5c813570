/* Finds the ground that routes use in the frames of a recording, for one class of walker. The engine's own
 * navigation mesh is built, and is updated as levels, patches and motionless obstacles come and go. Each tile
 * is stored once, with the range of snapshots in which it is valid.
 *
 * Tiles are built outward from the agents and goals, until the world is covered or a limit on time, memory or
 * size is reached.
 *
 * Trust: a frame's records may hold anything. */
#pragma once
#include "client/ctl/view/derived/frame_geometry.h"
#include "client/ctl/view/page_encoder.h"

struct walkable_ground;

/* Chooses the class that is the most common in the frame among agents with an order, or among all agents if
 * none has one. The frame must have its inputs. The result borrows the geometry. Returns NULL if
 * memory runs out. */
struct walkable_ground *walkable_ground_create(struct frame_geometry *geometry,
                                               const struct recording_frame *frame, uint64_t budget_bytes);

/* Accepts NULL. */
void walkable_ground_free(struct walkable_ground *ground);

/* Call this for every snapshot, in order. Returns false if memory runs out. */
bool walkable_ground_add_snapshot(struct walkable_ground *ground, const struct recording_frame *frame);

/* Returns an estimate of the section's size in the page so far, which stays within the budget. */
uint64_t walkable_ground_bytes(const struct walkable_ground *ground);

/* Returns whether a limit has left some ground unknown in any snapshot. */
bool walkable_ground_is_partial(const struct walkable_ground *ground);

/* Fills and compresses the section. Returns false if memory runs out. */
bool walkable_ground_pack(const struct walkable_ground *ground, struct section *section);
