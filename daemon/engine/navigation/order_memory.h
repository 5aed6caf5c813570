/* What an order's `memory` holds. Planning a route takes far longer than following one, so an agent remembers
 * the place that it is walking to, and plans again only at intervals or when something has changed.
 *
 * The game may supply any bits, so every value must be harmless. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum order_mode {
    ORDER_TO_CORNER, /* the waypoint is on the way */
    ORDER_TO_TURN,   /* the same, but the route turns sharply there beside a drop, so the agent slows down */
    ORDER_TO_END,    /* the waypoint is the end of the route */
    ORDER_TO_GOAL, /* its own place at its one goal is in sight, and is followed exactly as the goal moves */
};

enum {
    WAYPOINT_MASK = 0x3ff,
    MAX_TIMER = 0x7f,
    GOAL_STAMP_MASK = 0xff,
    GEOMETRY_STAMP_MASK = 0xfff,
    MAX_STALL = 0x1f,
};

union order_memory {
    uint64_t bits;
    struct {
        uint64_t mode : 2;
        uint64_t has_no_route : 1;
        uint64_t may_drop : 1;        /* ledges do not stop it, since it is off the mesh or stuck */
        uint64_t is_in_formation : 1; /* it has left the shared route for a route to its own place */
        uint64_t is_confined : 1;     /* there are walls or drops around it, or just ahead */
        uint64_t is_at_end : 1;       /* it is within the goal's radius of its route's end */
        uint64_t is_settled : 1;      /* it has stopped there, or behind others who have */
        uint64_t shoulders : 1;       /* it is forcing its way through idle allies */
        uint64_t stall : 5;           /* in STALL_UNIT_S: how long it has been held up, or else settled */
        uint64_t setbacks : 3;        /* how often it has stalled behind others, near its place */
        uint64_t timer : 7;           /* frames until it plans again */
        uint64_t waypoint_x : 10, waypoint_y : 10; /* the low bits of its coordinates in half cells */

        /* Hashes of roughly where the goal was when it last planned, and of the geometry. A change that
         * leaves a hash the same is noticed when the timer runs out. */
        uint64_t goal_stamp : 8, geometry_stamp : 12;
    };
};
_Static_assert(sizeof(union order_memory) == sizeof(uint64_t), "the fields must fit");

static inline bool sees_end(union order_memory memory) { return memory.mode >= ORDER_TO_END; }
