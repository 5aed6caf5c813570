/* Reads what the agents with orders were doing in a recorded frame. A recording holds each order's memory
 * after the frame, and so the very waypoint that the agent steered for.
 *
 * Ownership: borrows the frame that it read last.
 * Trust:     a frame's records may hold anything. */
#pragma once
#include "daemon/engine/navigation/goals.h"
#include "daemon/engine/navigation/order_memory.h"
#include "shm/recording/format.h"

/* What a profile allows its agents' steering. */
struct steering_limits {
    float max_speed, max_steering_speed; /* may be infinite */
    bool has_friction;
};

struct frame_orders {
    struct world_settings settings;
    void *memory;
    const struct recording_frame *frame; /* NULL unless it has orders and valid goals */
    struct step_params params;
    struct goal_set goals;
    struct steering_limits limits[MAX_PROFILES]; /* of any frame that has its inputs */
};

/* The settings must be valid. Returns false if memory runs out. */
bool frame_orders_init(struct frame_orders *orders, const struct world_settings *settings,
                       const struct record_counts *max_counts);

/* Accepts a zeroed struct. */
void frame_orders_free(struct frame_orders *orders);

void frame_orders_read(struct frame_orders *orders, const struct recording_frame *frame);

/* Positions are in the solver's axes and the world's units. */
struct followed_order {
    const jostle_agent *agent;
    const struct goal_group *goals;
    union order_memory memory;
    dvec3 position; /* at the start of the frame */
    dvec3 offset;   /* of its place in a formation */
    dvec3 waypoint; /* at the agent's own height, unless it flies */
};

/* Returns false if the agent follows no order. */
bool find_followed_order(const struct frame_orders *orders, uint32_t index, struct followed_order *order);

/* Decodes the waypoint from the order's memory and position. */
dvec3 find_waypoint(const struct followed_order *order, float metre);

/* Finds the velocity that the agent's order or handoff asked for, within its profile's limits but before
 * avoidance, in the world's axes. The frame must have its inputs, and be the one that was read last. */
void find_desired_velocity(const struct frame_orders *orders, const struct recording_frame *frame,
                           uint32_t index, float velocity[3]);
