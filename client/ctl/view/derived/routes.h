/* Finds the route of every agent with an order, for each snapshot of a page. A route starts with the recorded
 * waypoint. Each later corner is the waypoint that the engine's planner chooses at the one before, for that
 * agent's size, profile, goals and place in a formation.
 *
 * Routes soon merge, so they are stored as a forest of numbered nodes, each of which is a corner and the
 * number of the next. A snapshot's section has each agent's first node, and the nodes that no earlier section
 * has. page/route.js reads them.
 *
 * Ownership: borrows the geometry and the orders.
 * Trust:     a frame's records may hold anything. */
#pragma once
#include "client/ctl/view/derived/frame_geometry.h"
#include "client/ctl/view/page_data.h"

/* These stand in place of a node's number. A route is untraced beyond a limit on time, size or length. */
enum { ROUTE_END, ROUTE_UNTRACED, FIRST_ROUTE_NODE };

struct routes;

/* The budget is for the nodes. Returns NULL if memory runs out. */
struct routes *routes_create(struct frame_geometry *geometry, const struct frame_orders *orders,
                             const struct record_counts *max_counts, uint64_t budget_bytes);

/* Accepts NULL. */
void routes_free(struct routes *routes);

/* Fills and compresses the section for the frame whose orders were read last, which must have some. The
 * limits on time and size are shared out by `progress`, which rises from 0 to 1 through the page. Returns
 * false if memory runs out. */
bool routes_pack(struct routes *routes, const struct agent_list *agents, double progress,
                 struct section *section);

/* Follows each routes_pack, and says whether later sections may refer to that one's nodes. */
void routes_end_section(struct routes *routes, bool is_written);

/* Returns the number of the next section's first node. */
uint32_t routes_first_node(const struct routes *routes);

/* Returns whether any route has been left untraced. */
bool routes_are_partial(const struct routes *routes);
