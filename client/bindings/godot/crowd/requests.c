#include "client/bindings/godot/crowd/requests.h"

#include "client/bindings/godot/crowd/answers.h"
#include "client/bindings/godot/crowd/arguments.h"
#include "client/bindings/godot/crowd/world.h"
#include "client/bindings/godot/scene/moving_bodies.h"
#include "shm/validate/queries.h"

static void add_batch(struct array *batches, variant object, size_t first) {
    struct batch *batch = APPEND(batches, struct batch);
    *batch = (struct batch){.first = first};
    retain(&batch->object, object);
}

/* ---- Blasts */

static bool add_blasts(struct call *call) {
    struct requests *requests = &((struct crowd *)call->self)->requests;
    const struct blast_resource *resource = instance_of(call->arguments[0], &blast_class);
    const struct packed_items positions = items_of(call->arguments[1]);
    if (!resource) return error_set(&call->error, "blast is null");
    if (requests->blasts.count + positions.count > MAX_BLASTS)
        return error_set(&call->error, "a step can have %d blasts", MAX_BLASTS);
    if (!check_positions("positions", positions, &call->error)) return false;
    const uint32_t id = (uint32_t)requests->blast_batches.count;
    add_batch(&requests->blast_batches, call->arguments[0], requests->blasts.count);
    for (size_t i = 0; i < positions.count; i++) {
        jostle_blast *blast = APPEND(&requests->blasts, jostle_blast);
        *blast = resource->blast;
        blast->id = id;
        memcpy(blast->position, point_of(((const vector3 *)positions.items)[i]).at, sizeof blast->position);
    }
    return true;
}

/* ---- Queries */

/* Where one query of a batch is asked from. */
struct asker {
    int64_t name;      /* for JostleAnswers.get_askers */
    uint64_t agent_id; /* 0 for a query from a position */
    point position;
    vector3 forward;
};

typedef struct asker asker_reader(const struct crowd *crowd, const void *items, size_t index);

static struct asker asker_at(const struct crowd *crowd, const void *positions, size_t index) {
    (void)crowd;
    return (struct asker){(int64_t)index, 0, point_of(((const vector3 *)positions)[index]), {0, 0, -1}};
}

/* The solver rejects the query of an id that is not in the frame. That id must not be 0, which means none. */
static struct asker asker_from(const struct crowd *crowd, const void *ids, size_t index) {
    const int64_t id = ((const int64_t *)ids)[index];
    const uint32_t found = agents_find(&crowd->agents, id);
    struct asker asker = {id, id ? (uint64_t)id : INT64_MAX, .forward = {0, 0, -1}};
    if (found == NO_AGENT) return asker;
    asker.position = point_at(crowd->agents.records[found].position);
    asker.forward = (vector3){crowd->agents.states[found].facing.x, 0, crowd->agents.states[found].facing.y};
    return asker;
}

static jostle_query path_query(const struct crowd *crowd, const struct query_resource *resource,
                               const struct asker *asker, vector3 end) {
    const struct profile_settings *walker = &crowd->agents.profiles[0].settings;
    jostle_query query =
        query_of(resource, asker->position.at, vector3_of(point_sub(point_of(end), asker->position).at));
    query.filter.ignore_id = asker->agent_id;
    query.radius = walker->radius;
    query.distance = walker->height;
    return query;
}

static jostle_query make_query(const struct crowd *crowd, const struct query_resource *resource,
                               const struct asker *asker, vector3 direction) {
    if (resource->query.kind == JOSTLE_QUERY_PATH) return path_query(crowd, resource, asker, direction);
    const point feet = {{0}};
    jostle_query query = query_of(resource, asker->agent_id ? feet.at : asker->position.at, direction);
    query.filter.ignore_id = asker->agent_id;
    if (asker->agent_id) query.flags |= JOSTLE_QUERY_FROM_AGENT;
    return query;
}

static bool check_batch(struct call *call, const struct query_resource *resource, size_t count,
                        struct broadcast *directions) {
    const struct requests *requests = &((const struct crowd *)call->self)->requests;
    const bool is_path = resource->query.kind == JOSTLE_QUERY_PATH;
    const struct value_rule rule = {"directions", 3, MAX_COORDINATE_M, is_path ? REQUIRED : MAY_BE_EMPTY};
    if (!check_query_resource(resource, &call->error)) return false;
    if (requests->queries.count + count > MAX_QUERIES)
        return error_set(&call->error, "a step can have %d queries", MAX_QUERIES);
    if (requests->hit_count + count * resource->query.max_hits > MAX_HITS)
        return error_set(&call->error, "a step's queries can ask for %d hits in all; lower max_hits",
                         MAX_HITS);
    return read_values(call->arguments[2], count, rule, directions, &call->error);
}

static bool check_direction(const jostle_query *query, struct error *error) {
    const bool is_horizontal = query->kind == JOSTLE_QUERY_SECTOR || query->kind == JOSTLE_QUERY_BOX;
    if (query->direction[0] != 0 || query->direction[2] != 0) return true;
    if (is_horizontal)
        return error_set(error, "direction is zero or vertical, which a sector or a box cannot use");
    return query->kind != JOSTLE_QUERY_SWEEP || query->direction[1] != 0 ||
           error_set(error, "direction is zero");
}

static bool add_queries(struct call *call, asker_reader *read_asker) {
    struct crowd *crowd = call->self;
    struct requests *requests = &crowd->requests;
    const struct query_resource *resource = instance_of(call->arguments[0], &query_class);
    const struct packed_items sources = items_of(call->arguments[1]);
    const size_t first = requests->queries.count;
    struct broadcast directions = {0};
    if (!resource) return error_set(&call->error, "query is null");
    if (!check_batch(call, resource, sources.count, &directions)) return false;
    if (resource->query.kind == JOSTLE_QUERY_PATH)
        agents_update_profiles(&crowd->agents, crowd->settings.default_profile);
    call->result = new_instance(&answers_class);
    struct answers *answers = instance_of(call->result, &answers_class);
    for (size_t i = 0; i < sources.count; i++) {
        const struct asker asker = read_asker(crowd, sources.items, i);
        jostle_query *query = APPEND(&requests->queries, jostle_query);
        struct error error;
        *query =
            make_query(crowd, resource, &asker, directions.items ? vector3_at(directions, i) : asker.forward);
        *APPEND(&answers->askers, int64_t) = asker.name;
        if (check_direction(query, &error) && check_query(query, 1, up_index(JOSTLE_UP_Y), &error)) continue;
        requests->queries.count = first;
        return error_set(&call->error, "in query %zu, %s", i, error.text);
    }
    requests->hit_count += sources.count * resource->query.max_hits;
    add_batch(&requests->query_batches, call->result, first);
    return true;
}

static bool query_at(struct call *call) { return add_queries(call, asker_at); }
static bool query_from(struct call *call) { return add_queries(call, asker_from); }

/* ---- The ground. A frame without agents answers at once, so that a script can place the agents that it
 * spawns. */

static bool solve_ground(struct call *call, struct packed_items positions, const jostle_output **output) {
    struct crowd *crowd = call->self;
    const uint32_t count = (uint32_t)positions.count;
    const jostle_query ground = {.kind = JOSTLE_QUERY_GROUND,
                                 .distance = (float)to_float(call->arguments[1]),
                                 .geometry_mask = (uint32_t)to_int(call->arguments[2])};
    variant world_3d = NIL;
    jostle_frame *frame;
    if (!crowd_track_bodies(crowd, &world_3d, &call->error)) return false;
    bodies_read_new(&crowd->bodies, world_3d);
    agents_leave_frame(&crowd->agents);
    collect_still_obstacles(&crowd->bodies, &crowd->obstacles);
    if (!crowd_begin_frame(crowd, (struct record_counts){.queries = count, .hits = count}, &frame,
                           &call->error))
        return false;
    frame->query_count = count;
    for (uint32_t i = 0; i < count; i++) {
        frame->queries[i] = ground;
        memcpy(frame->queries[i].position, point_of(((const vector3 *)positions.items)[i]).at,
               sizeof ground.position);
    }
    return crowd_solve_frame(crowd, output, &call->error);
}

static bool project_to_ground(struct call *call) {
    const struct packed_items positions = items_of(call->arguments[0]);
    const jostle_output *output = NULL;
    if (!check_positions("positions", positions, &call->error) ||
        !check_field("max_distance", to_float(call->arguments[1]), 0, FLT_MAX, &call->error) ||
        !check_field("collision_mask", to_float(call->arguments[2]), 1, UINT32_MAX, &call->error) ||
        !solve_ground(call, positions, &output))
        return false;
    vector3 *points = new_packed(TYPE(PACKED_VECTOR3_ARRAY), positions.count, &call->result);
    for (size_t i = 0; i < positions.count; i++) {
        const jostle_answer *answer = &output->answers[i];
        points[i] = ((const vector3 *)positions.items)[i];
        if (answer->hit_count > 0) points[i].y = (float)output->hits[answer->first_hit].point[1];
    }
    return true;
}

/* ---- Rules */

static int compare_teams(const void *first, const void *second) {
    const jostle_hostility *a = first, *b = second;
    return a->team != b->team ? ORDER_OF(a->team, b->team) : ORDER_OF(a->other_team, b->other_team);
}

static int compare_layers(const void *first, const void *second) {
    const jostle_area *a = first, *b = second;
    return a->layer != b->layer ? ORDER_OF(a->layer, b->layer) : ORDER_OF(a->mask, b->mask);
}

/* Removes the record that compares equal from a sorted array, and puts this one there if `is_kept`. */
static bool replace_rule(struct array *rules, const void *rule, size_t rule_bytes,
                         int (*compare)(const void *, const void *), bool is_kept, size_t limit,
                         struct error *error) {
    const size_t place = array_lower_bound(rules, rule_bytes, rule, compare);
    if (place < rules->count && compare((const char *)rules->items + place * rule_bytes, rule) == 0)
        array_remove(rules, place, rule_bytes);
    if (is_kept && rules->count == limit) return error_set(error, "a crowd can have %zu of these", limit);
    if (is_kept) memcpy(allocated(array_insert(rules, place, rule_bytes)), rule, rule_bytes);
    return true;
}

static bool set_hostile(struct call *call) {
    if (!check_team(call->arguments[0], 0, &call->error) || !check_team(call->arguments[1], 0, &call->error))
        return false;
    const uint16_t a = (uint16_t)to_int(call->arguments[0]), b = (uint16_t)to_int(call->arguments[1]);
    const jostle_hostility pair = {.team = a < b ? a : b, .other_team = a < b ? b : a};
    return replace_rule(&((struct crowd *)call->self)->hostilities, &pair, sizeof pair, compare_teams,
                        to_bool(call->arguments[2]), MAX_HOSTILITIES, &call->error);
}

static bool set_travel_cost(struct call *call) {
    const double cost = to_float(call->arguments[1]);
    const bool is_barred = cost == HUGE_VAL;
    if (!check_field("body_layers", to_float(call->arguments[0]), 1, UINT32_MAX, &call->error) ||
        !check_field("agent_layers", to_float(call->arguments[2]), 1, UINT32_MAX, &call->error) ||
        (!is_barred && !check_field("cost", cost, MIN_AREA_COST, MAX_AREA_COST, &call->error)))
        return false;
    const jostle_area area = {(uint32_t)to_int(call->arguments[0]), (uint32_t)to_int(call->arguments[2]),
                              is_barred ? 1 : (float)cost, is_barred ? JOSTLE_AREA_BARRED : 0};
    return replace_rule(&((struct crowd *)call->self)->areas, &area, sizeof area, compare_layers, cost != 1,
                        MAX_AREAS, &call->error);
}

#define POSITIONS PARAMETER("positions", PACKED_VECTOR3_ARRAY)
#define QUERY(function, sources)                               \
    METHOD(function,                                           \
           {OBJECT_PARAMETER("query", "JostleQuery"), sources, \
            OPTIONAL("directions", PACKED_VECTOR3_ARRAY, 0)},  \
           RETURNS(OBJECT), .result.class_name = "JostleAnswers")

const struct method crowd_requests[] = {
    METHOD(add_blasts, {OBJECT_PARAMETER("blast", "JostleBlast"), POSITIONS}),
    QUERY(query_at, POSITIONS),
    QUERY(query_from, IDS),
    METHOD(project_to_ground,
           {POSITIONS, OPTIONAL("max_distance", FLOAT, 0), OPTIONAL("collision_mask", INT, UINT32_MAX)},
           RETURNS(PACKED_VECTOR3_ARRAY)),
    METHOD(set_hostile,
           {PARAMETER("team", INT), PARAMETER("other_team", INT), OPTIONAL("hostile", BOOL, true)}),
    METHOD(set_travel_cost, {PARAMETER("body_layers", INT), PARAMETER("cost", FLOAT),
                             OPTIONAL("agent_layers", INT, UINT32_MAX)}),
    {0}};
