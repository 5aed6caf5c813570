#include "daemon/engine/physics/events/gameplay_events.h"

#include "daemon/engine/physics/events/sensors.h"
#include "daemon/engine/physics/impulse/blasts.h"

/* An agent's items are the blasts near it, and then the sensors. */
struct gameplay_progress {
    uint32_t cursor, item; /* where to resume */
    uint32_t event_count;  /* of that agent, so far */
    bool has_events;       /* of any agent */
};

void gameplay_events_allocate(struct gameplay_events *events, struct bump_allocator *allocator,
                              const struct solver_setup *setup) {
    _Static_assert((int)MAX_OBSTACLES <= MAX_GRID_BOXES, "the grid holds them all");
    bounds_grid_allocate(&events->sensors, allocator, setup->capacity.obstacles);
    BUMP_ARRAY(allocator, events->progress,
               max_batches(setup) + setup->capacity.agents / MIN_CHUNK_AGENTS + 1);
}

void gameplay_events_prepare(struct gameplay_events *events, const struct crowd *crowd) {
    bounds_grid_build(&events->sensors, crowd->geometry.sensor_bounds, crowd->geometry.sensor_count);
    memset(events->progress, 0, final_agent_tasks(crowd) * sizeof *events->progress);
}

void gameplay_events_rewind(const struct gameplay_events *events, const struct crowd *crowd) {
    for (uint32_t task = 0; task < final_agent_tasks(crowd); task++)
        if (events->progress[task].has_events) events->progress[task].cursor = 0;
}

/* ---- One agent ---- */

struct agent_visit {
    const struct crowd *crowd;
    struct gameplay_progress progress;
    bool writes;
    uint64_t steps;
    struct final_agent final;
};

static const jostle_agent *record_of(const struct agent_visit *visit) {
    return &visit->crowd->input.staged[visit->final.index].agent;
}

/* The point and the normal are in the solver's axes. */
static void add_event(struct agent_visit *visit, jostle_event event, dvec3 point, dvec3 normal) {
    const struct crowd *crowd = visit->crowd;
    const uint32_t number = visit->progress.event_count++;
    if (!visit->writes) return;
    const uint32_t place = crowd->events.places[visit->final.index] + number;
    if (place >= crowd->events.count) return;
    event.id = visit->final.id;
    position_to_game(&crowd->params, point, event.point);
    normal_to_game(&crowd->params, normal, event.normal);
    crowd->frame.events[place] = event;
    if (!crowd->frame.event_agents) return;
    crowd->frame.event_agents[place][0] = visit->final.index;
    crowd->frame.event_agents[place][1] = UINT32_MAX;
}

static void visit_blast(struct agent_visit *visit, const struct blast *blast) {
    const struct crowd *crowd = visit->crowd;
    const struct step_params *params = &crowd->params;
    const jostle_agent *agent = record_of(visit);
    struct blast_effect effect;
    if (!(blast->given.flags & JOSTLE_BLAST_REPORTS) ||
        !blast_reaches(params, blast, agent, crowd->profiles[agent->profile].body.layer, &effect) ||
        blast_is_blocked(&crowd->geometry, params, blast, agent, &visit->steps))
        return;
    const struct capsule body = capsule_from_agent(params, agent);
    const double height =
        (double)body.radius + capsule_axis_height(&body, capsule_offset(&body, blast->centre));
    const dvec3 point = dvec_add_scaled((dvec3){body.feet[0], body.feet[1], body.feet[2] + height},
                                        effect.direction, -(double)body.radius);
    const double impulse = agent->flags & JOSTLE_AGENT_KINEMATIC
                               ? 0.0
                               : dvec_length(blast_impulse(params, agent, effect.delta_v));
    add_event(visit,
              (jostle_event){.other_id = blast->given.id,
                             .impulse = (float)impulse,
                             .other_kind = JOSTLE_KIND_BLAST,
                             .strength = (float)effect.strength},
              point, effect.direction);
}

static void visit_sensor(struct agent_visit *visit, const struct sensor *sensor) {
    const struct crowd *crowd = visit->crowd;
    if (!(sensor->primitive.layer & crowd->profiles[record_of(visit)->profile].body.mask)) return;
    const struct capsule start = capsule_from_agent(&crowd->params, record_of(visit)),
                         end = final_agent_capsule(crowd, &visit->final);
    const struct crossing crossing = sensor_crossing(sensor, &start, &end, crowd->params.dt, &visit->steps);
    const dvec3 moved = dvec_sub(dvec_at(end.feet), dvec_at(start.feet)), none = {0.0, 0.0, 0.0};
    if (crossing.enters)
        add_event(visit,
                  (jostle_event){.other_id = sensor->primitive.id, .other_kind = JOSTLE_KIND_SENSOR_ENTERED},
                  dvec_add_scaled(dvec_at(end.feet), moved, crossing.entry_share - 1.0), none);
    if (crossing.leaves)
        add_event(visit,
                  (jostle_event){.other_id = sensor->primitive.id, .other_kind = JOSTLE_KIND_SENSOR_LEFT},
                  dvec_add_scaled(dvec_at(end.feet), moved, crossing.exit_share - 1.0), none);
}

/* These order by id and then by content, so that the game's order cannot matter. */

static bool blast_precedes(const void *first, const void *second, const void *blasts) {
    const jostle_blast *a = &((const struct blast *)blasts)[*(const uint16_t *)first].given,
                       *b = &((const struct blast *)blasts)[*(const uint16_t *)second].given;
    return a->id != b->id ? a->id < b->id : memcmp((const char *)a, (const char *)b, sizeof *a) < 0;
}

static bool sensor_precedes(const void *first, const void *second, const void *sensors) {
    const struct sensor *a = (const struct sensor *)sensors + *(const uint16_t *)first,
                        *b = (const struct sensor *)sensors + *(const uint16_t *)second;
    if (a->primitive.id != b->primitive.id) return a->primitive.id < b->primitive.id;
    const int order = primitive_compare(&a->primitive, &b->primitive);
    return order != 0 ? order < 0 : a->starts_empty < b->starts_empty;
}

/* Returns a box around the agent throughout the frame. It avoids reading the records, which are out of order.
 */
static struct bounds bounds_of(const struct crowd *crowd, const struct final_agent *agent) {
    const uint32_t slot = agent->slot;
    const struct footprints *given = &crowd->input.footprints;
    if (slot == NO_SLOT)
        return footprint_bounds(given->x[agent->index], given->y[agent->index], given->reach[agent->index]);
    const struct step_params *params = &crowd->params;
    const float moved = maxf(fabsf(*STATE(crowd, slot, moved[0])), fabsf(*STATE(crowd, slot, moved[1])));
    return footprint_bounds(to_coarse(to_fixed(params, *START(crowd, slot, feet[0]))),
                            to_coarse(to_fixed(params, *START(crowd, slot, feet[1]))),
                            (*START(crowd, slot, radius) + moved) * params->coarse_per_unit + REACH_PADDING);
}

/* Returns false if it has stopped before the agent's last item. */
static bool visit_agent(struct agent_visit *visit, const struct gameplay_events *events) {
    const struct crowd *crowd = visit->crowd;
    const struct bounds bounds = bounds_of(crowd, &visit->final);
    uint16_t items[MAX_BLASTS + MAX_OBSTACLES];
    const uint32_t blast_count =
        crowd->has.reporting_blasts ? bounds_grid_find(&crowd->blasts->grid, &bounds, items) : 0;
    const uint32_t count = blast_count + bounds_grid_find(&events->sensors, &bounds, items + blast_count);
    if (count == 0 || record_of(visit)->flags & JOSTLE_AGENT_GHOST) return true;
    if (visit->writes) {
        if (blast_count > 0) heap_sort(items, blast_count, sizeof *items, blast_precedes, crowd->blasts->all);
        heap_sort(items + blast_count, count - blast_count, sizeof *items, sensor_precedes,
                  crowd->geometry.sensors);
    }
    for (uint32_t *item = &visit->progress.item; *item < count; ++*item) {
        if (++visit->steps > YIELD_WORK) return false;
        if (*item < blast_count)
            visit_blast(visit, &crowd->blasts->all[items[*item]]);
        else
            visit_sensor(visit, &crowd->geometry.sensors[items[*item]]);
    }
    return true;
}

void gameplay_events_run(const struct gameplay_events *events, struct crowd *crowd, uint32_t task,
                         event_count_function *counted) {
    struct agent_visit visit = {crowd, events->progress[task], .writes = !counted};
    struct gameplay_progress *progress = &visit.progress;
    for (; find_final_agent(crowd, task, &progress->cursor, &visit.final); progress->cursor++) {
        if (!visit_agent(&visit, events)) {
            raise_flag(&crowd->flags.unfinished);
            break;
        }
        if (counted && progress->event_count > 0) {
            counted(crowd, &visit.final, progress->event_count);
            progress->has_events = true;
        }
        progress->item = progress->event_count = 0;
    }
    events->progress[task] = *progress;
}
