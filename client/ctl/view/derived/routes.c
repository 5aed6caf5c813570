/* Runs the engine's route scheduler on one thread, with one item for each agent. */
#include "client/ctl/view/derived/routes.h"

#include <sys/param.h>

#include "client/ctl/view/derived/cpu_time.h"
#include "client/ctl/view/derived/valid_records.h"
#include "daemon/engine/navigation/plan.h"
#include "daemon/engine/navigation/routing/route_scheduler.h"
#include "daemon/engine/physics/math/state_hash.h"

enum { CACHE_MIB = 1024, TASK_AGENTS = 1024, MAX_CORNERS = 4096, MAX_LOOP_CORNERS = 16 };

/* A node typically takes this much of the page. */
enum { BYTES_PER_NODE = 5 };

enum { MIN_MEMO_SLOTS = 1 << 18, MAX_MEMO_SLOTS = 1 << 24, MEMO_SLOTS_PER_AGENT = 64, MEMO_PROBES = 8 };

/* The first snapshot may take START_S of CPU time, since it builds most of the mesh. The limit then rises
 * steadily to TOTAL_S, so that late snapshots get their share. */
enum { START_S = 10, TOTAL_S = 30 };

struct route_node {
    int32_t x_cm, y_cm;
    uint32_t next; /* a lower number than its own, so no route can loop */
};

/* A slot of a cache from a hash to a node. Losing an entry costs only time and some nodes. */
struct memo_slot {
    uint64_t key;
    uint32_t node;
};

struct routes {
    struct frame_geometry *geometry;
    const struct frame_orders *orders;
    struct map_axes axes;
    struct route_scheduler scheduler;
    void *scheduler_memory;
    struct memo_slot *memo;
    size_t memo_slots;
    uint64_t memo_seed;
    uint64_t budget_bytes;
    uint32_t first_node;
    uint64_t spent_ns;
    bool is_partial, is_out_of_memory;

    /* These are of the present snapshot. */
    const struct agent_list *agents;
    struct walker_profile profiles[MAX_PROFILES];
    bool is_valid_profile[MAX_PROFILES];
    uint64_t node_limit; /* no route is traced once the page has this many nodes */
    uint32_t *agent_nodes;
    struct array new_nodes; /* of struct route_node */
};

struct routes *routes_create(struct frame_geometry *geometry, const struct frame_orders *orders,
                             const struct record_counts *max_counts, uint64_t budget_bytes) {
    struct routes *routes = allocate_aligned(sizeof *routes);
    if (!routes) return NULL;
    memset(routes, 0, sizeof *routes);
    routes->geometry = geometry;
    routes->orders = orders;
    routes->axes = map_axes_of(&geometry->settings);
    routes->memo_seed = orders->goals.hash_seed;
    routes->memo_slots =
        MIN(MIN_MEMO_SLOTS + (size_t)max_counts->agents * MEMO_SLOTS_PER_AGENT, MAX_MEMO_SLOTS);
    routes->memo = calloc(routes->memo_slots + MEMO_PROBES, sizeof *routes->memo);
    routes->budget_bytes = budget_bytes;
    routes->first_node = FIRST_ROUTE_NODE;
    routes->agent_nodes = calloc((size_t)max_counts->agents + 1, sizeof *routes->agent_nodes);

    const struct solver_setup setup = {
        .capacity = *max_counts, .hash_seed = orders->goals.hash_seed, .route_cache_mib = CACHE_MIB};
    struct bump_allocator measure = {NULL, 0};
    route_scheduler_allocate(&routes->scheduler, &measure, &setup);
    routes->scheduler_memory = allocate_aligned(measure.used_bytes);
    if (!routes->memo || !routes->agent_nodes || !routes->scheduler_memory) {
        routes_free(routes);
        return NULL;
    }
    route_scheduler_allocate(&routes->scheduler, &(struct bump_allocator){routes->scheduler_memory, 0},
                             &setup);
    route_scheduler_init(&routes->scheduler, &setup);
    routes->scheduler.cache.geometry = &geometry->built;
    routes->scheduler.cache.params = &geometry->params;
    routes->scheduler.cache.goals = &orders->goals;
    return routes;
}

void routes_free(struct routes *routes) {
    if (!routes) return;
    free(routes->scheduler_memory);
    free(routes->memo);
    free(routes->agent_nodes);
    array_free(&routes->new_nodes);
    free(routes);
}

uint32_t routes_first_node(const struct routes *routes) { return routes->first_node; }

bool routes_are_partial(const struct routes *routes) { return routes->is_partial; }

/* ---- Nodes */

/* Returns the slot that has the key, or else the one in which to put it. */
static struct memo_slot *slot_of(const struct routes *routes, uint64_t key) {
    struct memo_slot *first = &routes->memo[mix64(key) % routes->memo_slots];
    for (struct memo_slot *slot = first; slot < first + MEMO_PROBES; slot++)
        if (slot->key == key || slot->node == ROUTE_END) return slot;
    return first;
}

/* Reuses an equal node if there is one, since most routes survive a change of geometry. */
static uint32_t add_node(struct routes *routes, dvec3 corner, uint32_t next) {
    const struct route_node node = {centimetres(&routes->axes, corner.x),
                                    centimetres(&routes->axes, corner.y), next};
    const uint64_t key = hash_bytes(~routes->memo_seed, &node, sizeof node);
    struct memo_slot *slot = slot_of(routes, key);
    if (slot->key == key) return slot->node;
    struct route_node *added = array_add(&routes->new_nodes, sizeof *added);
    routes->is_out_of_memory |= !added;
    if (!added) return ROUTE_UNTRACED;
    *added = node;
    *slot = (struct memo_slot){key, routes->first_node + (uint32_t)routes->new_nodes.count - 1};
    routes->is_partial |= next == ROUTE_UNTRACED;
    return slot->node;
}

/* ---- Tracing one route */

struct tracer {
    struct routes *routes;
    struct followed_order order; /* its position, waypoint and memory advance along the route */
    struct traveller traveller;
    const struct navmesh *mesh;
    uint64_t work;
};

/* Hashes all that the route from the waypoint on depends on. A waypoint has no height, so the height from
 * which it is approached stands for its storey. */
static uint64_t waypoint_key(const struct tracer *tracer) {
    const struct followed_order *order = &tracer->order;
    const struct walker_class *walker = &tracer->mesh->walker;
    const dvec3 cells = to_cells(walker, order->waypoint);
    const int32_t place[] = {round_saturating(2 * cells.x), round_saturating(2 * cells.y),
                             round_saturating(cells.z / fmax(walker->height / 2, 1)),
                             order->memory.is_in_formation};
    uint64_t key = hash_word(tracer->routes->memo_seed, tracer->routes->scheduler.cache.geometry_hash);
    key = hash_word(key, walker_class_key(tracer->traveller.profile, tracer->traveller.size));
    key = hash_bytes(hash_word(key, order->goals->hash), &order->offset, sizeof order->offset);
    return hash_bytes(key, place, sizeof place);
}

/* Follows the ground to the waypoint, to find its height. Returns false after requesting a tile. */
static bool walk_to_waypoint(struct tracer *tracer) {
    const struct walker_class *walker = &tracer->mesh->walker;
    struct followed_order *order = &tracer->order;
    struct navmesh_reader reader = route_cache_reader(&tracer->routes->scheduler.cache, tracer->mesh);
    dvec3 to = to_cells(walker, order->waypoint);
    const struct location from =
        navmesh_locate(&reader, to_cells(walker, order->position), snap_distance(walker));
    if (from.rectangle && !reader.is_blocked)
        to.z = rectangle_nearest(navmesh_cast(&reader, &from, to).rectangle, to).z;
    order->position = to_world(walker, to);
    tracer->work += reader.work;
    return !reader.is_blocked;
}

/* Walks to the waypoint, and plans the next one there. Returns false after requesting something. */
static bool advance(struct tracer *tracer) {
    struct followed_order *order = &tracer->order;
    if (!walk_to_waypoint(tracer)) return false;
    bool is_place_hidden = false;
    struct traveller traveller = tracer->traveller;
    traveller.position = order->position;
    traveller.is_place_hidden = &is_place_hidden;
    double to_end;
    if (!plan_route(&tracer->routes->scheduler.cache, &traveller, &order->memory, &to_end, &tracer->work))
        return false;
    order->waypoint = find_waypoint(order, tracer->routes->orders->params.metre);
    return true;
}

struct corner {
    dvec3 position;
    uint64_t key;
};

/* Off the mesh the planner can lead back to an earlier corner, and then the route goes no farther. */
static bool is_visited(const struct corner *corners, size_t count, uint64_t key) {
    for (size_t i = count - MIN(count, MAX_LOOP_CORNERS); i < count; i++)
        if (corners[i].key == key) return true;
    return false;
}

/* Plans until the route ends or joins a known one, or gives up at the limit on nodes. Returns false after
 * requesting something. */
static bool trace(struct tracer *tracer, uint32_t *first_node) {
    struct routes *routes = tracer->routes;
    struct corner corners[MAX_CORNERS];
    size_t count = 0;
    uint32_t next = ROUTE_UNTRACED;
    while (next == ROUTE_UNTRACED && count < MAX_CORNERS) {
        const uint64_t key = waypoint_key(tracer);
        if (sees_end(tracer->order.memory)) {
            next = add_node(routes, tracer->order.waypoint, ROUTE_END);
        } else if (slot_of(routes, key)->key == key) {
            next = slot_of(routes, key)->node;
        } else if (is_visited(corners, count, key)) {
            next = ROUTE_END;
        } else if (routes->first_node + routes->new_nodes.count + count >= routes->node_limit) {
            return true;
        } else {
            corners[count++] = (struct corner){tracer->order.waypoint, key};
            if (!advance(tracer)) return false;
        }
        if (routes->is_out_of_memory) return true;
    }
    while (count-- > 0) {
        next = add_node(routes, corners[count].position, next);
        *slot_of(routes, corners[count].key) = (struct memo_slot){corners[count].key, next};
    }
    *first_node = next;
    return true;
}

/* An item of the scheduler. */
static bool trace_agent(void *context, uint32_t item, uint64_t *work) {
    struct routes *routes = context;
    struct tracer tracer = {.routes = routes};
    if (routes->agent_nodes[item] != ROUTE_UNTRACED ||
        !find_followed_order(routes->orders, routes->agents->keys[item].index, &tracer.order) ||
        !routes->is_valid_profile[tracer.order.agent->profile])
        return true;
    const jostle_agent *agent = tracer.order.agent;
    tracer.traveller = (struct traveller){.profile = &routes->profiles[agent->profile],
                                          .size = walker_size_of(agent->radius, agent->height,
                                                                 agent->flags & JOSTLE_AGENT_OWN_FLOOR,
                                                                 routes->orders->params.metre),
                                          .offset = tracer.order.offset,
                                          .radius = agent->radius,
                                          .goals = tracer.order.goals};
    tracer.mesh = route_cache_mesh(&routes->scheduler.cache, tracer.traveller.profile, tracer.traveller.size);
    const bool is_done = tracer.mesh && trace(&tracer, &routes->agent_nodes[item]);
    *work += tracer.work;
    return is_done;
}

/* ---- The routes of one snapshot */

/* Returns the route if the recording alone gives all of it, and otherwise ROUTE_UNTRACED. */
static uint32_t recorded_route(struct routes *routes, uint32_t index) {
    struct followed_order order;
    if (!find_followed_order(routes->orders, index, &order) || order.memory.is_settled) return ROUTE_END;
    const bool is_whole = sees_end(order.memory) || order.agent->flags & JOSTLE_AGENT_FLYING;
    return is_whole ? add_node(routes, order.waypoint, ROUTE_END) : ROUTE_UNTRACED;
}

static void trace_all(struct routes *routes, uint64_t deadline_ns) {
    const struct recording_frame *frame = routes->agents->frame;
    if (thread_time_ns() >= deadline_ns || !frame_geometry_update(routes->geometry, frame)) return;
    for (uint32_t i = 0; i < max_u32(frame->head.profile_count, 1); i++)
        routes->is_valid_profile[i] =
            read_walker_profile(&routes->geometry->settings, frame, i, &routes->profiles[i]);
    struct route_scheduler *scheduler = &routes->scheduler;
    route_scheduler_begin(
        scheduler, (struct route_items){(uint32_t)routes->agents->count, TASK_AGENTS, trace_agent, routes});
    bool is_too_small = false;
    for (uint32_t count; (count = route_scheduler_next_pass(scheduler, &is_too_small)) > 0;)
        for (uint32_t task = 0; task < count; task++) {
            if (thread_time_ns() >= deadline_ns) return;
            route_scheduler_run_task(scheduler, task);
        }
}

static void find_routes(struct routes *routes, double progress) {
    const struct agent_list *agents = routes->agents;
    bool needs_tracing = false;
    for (size_t i = 0; i < agents->count; i++) {
        routes->agent_nodes[i] = recorded_route(routes, agents->keys[i].index);
        needs_tracing |= routes->agent_nodes[i] == ROUTE_UNTRACED;
    }
    if (!needs_tracing) return;

    /* Half of the space is kept for later snapshots, as is some of the time. */
    routes->node_limit = (uint64_t)((1 + progress) / 2 * (double)routes->budget_bytes / BYTES_PER_NODE);
    const uint64_t start_ns = thread_time_ns();
    const uint64_t limit_ns = (uint64_t)((START_S + progress * (TOTAL_S - START_S)) * NS_PER_S);
    if (routes->spent_ns < limit_ns) trace_all(routes, start_ns + limit_ns - routes->spent_ns);
    routes->spent_ns += thread_time_ns() - start_ns;

    struct followed_order order;
    for (size_t i = 0; i < agents->count; i++)
        if (routes->agent_nodes[i] == ROUTE_UNTRACED &&
            find_followed_order(routes->orders, agents->keys[i].index, &order))
            routes->agent_nodes[i] = add_node(routes, order.waypoint, ROUTE_UNTRACED);
}

bool routes_pack(struct routes *routes, const struct agent_list *agents, double progress,
                 struct section *section) {
    routes->agents = agents;
    routes->new_nodes.count = 0;
    find_routes(routes, progress);
    const struct route_node *nodes = routes->new_nodes.items;
    const size_t node_count = routes->new_nodes.count;
    section_clear(section);
    ADD_UINTS(section, "agentNode", agents->count, routes->agent_nodes[i]);
    ADD_INTS(section, "nodeX", node_count, nodes[i].x_cm);
    ADD_INTS(section, "nodeY", node_count, nodes[i].y_cm);
    ADD_UINTS(section, "nodeNext", node_count, nodes[i].next);
    return !routes->is_out_of_memory && section_compress(section);
}

/* A new seed empties the memo, which may hold the numbers of nodes that were not written. */
void routes_end_section(struct routes *routes, bool is_written) {
    if (is_written)
        routes->first_node += (uint32_t)routes->new_nodes.count;
    else
        routes->memo_seed = mix64(routes->memo_seed + GOLDEN_GAMMA);
}
