#include "client/bindings/godot/crowd/step.h"

#include "client/bindings/godot/crowd/answers.h"
#include "client/bindings/godot/crowd/step_signals.h"
#include "client/bindings/godot/crowd/world.h"
#include "client/bindings/godot/scene/moving_bodies.h"

static void free_batches(struct array *batches) {
    for (size_t i = 0; i < batches->count; i++) retain(&((struct batch *)batches->items)[i].object, NIL);
    array_free(batches);
}

void requests_free(struct requests *requests) {
    array_free(&requests->blasts);
    array_free(&requests->queries);
    free_batches(&requests->blast_batches);
    free_batches(&requests->query_batches);
    requests->hit_count = 0;
}

/* ---- Filling the frame */

/* Returns the count, for the frame. An empty array has no address, which memcpy does not accept. */
static uint32_t copy_records(void *destination, const void *records, size_t count, size_t record_bytes) {
    if (count > 0) memcpy(destination, records, count * record_bytes);
    return (uint32_t)count;
}

static void add_agents(struct agents *agents, jostle_frame *frame) {
    agents_use_frame(agents, frame);
    frame->agent_count = agents->count;
    for (uint32_t i = 0; i < agents->profile_count; i++)
        frame->profiles[i] = agents->profiles[i].settings.profile;
    frame->profile_count = agents->profile_count;
}

/* A character blocks every agent whose mask has its layer, as any other body does. */
static bool add_characters(const struct array *characters, jostle_frame *frame, struct error *error) {
    const uint32_t first_profile = frame->profile_count;
    for (size_t i = 0; i < characters->count; i++) {
        const struct character *character = (const struct character *)characters->items + i;
        uint32_t profile = first_profile;
        while (profile < frame->profile_count && frame->profiles[profile].layer != character->layer)
            profile++;
        if (profile == first_profile + MAX_PROFILES - MAX_AGENT_PROFILES)
            return error_set(error, "the scene's characters have over %d different values of collision_layer",
                             MAX_PROFILES - MAX_AGENT_PROFILES);
        if (profile == frame->profile_count) {
            frame->profiles[frame->profile_count++] = jostle_default_profile(1);
            frame->profiles[profile].layer = character->layer;
            frame->profiles[profile].mask = UINT32_MAX;
        }
        const uint32_t index = frame->agent_count++;
        frame->agents[index] = character->agent;
        frame->agents[index].profile = (uint16_t)profile;
        frame->handoffs[index] = (jostle_handoff){0};
        frame->orders[index] = (jostle_order){0};
    }
    return true;
}

static bool fill_frame(struct crowd *crowd, jostle_frame *frame, struct error *error) {
    const struct requests *requests = &crowd->requests;
    const struct library *library = crowd->world.library;
    frame->goal_count = (uint32_t)crowd->agents.destinations.goal_count;
    destinations_write(&crowd->agents.destinations, frame->goals);
    add_agents(&crowd->agents, frame);
    frame->area_count =
        copy_records(frame->areas, crowd->areas.items, crowd->areas.count, sizeof(jostle_area));
    frame->hostility_count = copy_records(frame->hostilities, crowd->hostilities.items,
                                          crowd->hostilities.count, sizeof(jostle_hostility));
    frame->query_count =
        copy_records(frame->queries, requests->queries.items, requests->queries.count, sizeof(jostle_query));
    for (size_t i = 0; i < requests->blasts.count; i++)
        if (library->add_blast(frame, (const jostle_blast *)requests->blasts.items + i) != JOSTLE_OK)
            return error_set(error, "%s", library->last_error());
    return add_characters(&crowd->characters, frame, error);
}

/* ---- Solving */

/* A frame is a pure function, so one whose events did not fit is solved again with more capacity. */
static bool solve(struct crowd *crowd, float dt, const jostle_output **output, struct error *error) {
    struct record_counts needed = {.agents = crowd->agents.count + (uint32_t)crowd->characters.count,
                                   .blasts = (uint32_t)crowd->requests.blasts.count,
                                   .queries = (uint32_t)crowd->requests.queries.count,
                                   .hits = (uint32_t)crowd->requests.hit_count,
                                   .goals = (uint32_t)crowd->agents.destinations.goal_count,
                                   .areas = (uint32_t)crowd->areas.count,
                                   .hostilities = (uint32_t)crowd->hostilities.count};
    for (;;) {
        jostle_frame *frame;
        if (!crowd_begin_frame(crowd, needed, &frame, error)) return false;
        frame->dt = dt;
        if (!fill_frame(crowd, frame, error) || !crowd_solve_frame(crowd, output, error)) return false;
        if (!((*output)->flags & JOSTLE_OUTPUT_EVENTS_TRUNCATED) ||
            (*output)->event_count < crowd->world.options.max_events)
            return true;
        needed.events = (*output)->event_count + 1;
    }
}

static bool read_scene(struct crowd *crowd, float dt, struct error *error) {
    SCOPE;
    variant world_3d = NIL;
    if (!crowd_track_bodies(crowd, &world_3d, error)) return false;
    bodies_update(&crowd->bodies, world_3d);
    collect_moving_bodies(&crowd->bodies, dt, &crowd->obstacles, &crowd->characters);
    agents_update_profiles(&crowd->agents, crowd->settings.default_profile);
    return true;
}

/* ---- Taking the results */

static void report_rejection(const struct crowd *crowd, const jostle_output *output, uint32_t index) {
    const char *reason = NULL;
    if (crowd->world.library->explain_rejection(crowd->world.world, output->sequence, index, &reason) ==
        JOSTLE_OK)
        push_error("JostleCrowd: the step left out %s.", reason);
}

static void add_ids_signal(struct array *signals, const struct crowd *crowd, const char *name,
                           struct array *ids) {
    if (ids->count > 0)
        SIGNALS_ADD(signals, object_of(crowd), name,
                    packed_copy(TYPE(PACKED_INT64_ARRAY), ids, sizeof(int64_t)));
    array_free(ids);
}

static void take_results(struct crowd *crowd, const jostle_output *output, float dt, struct array *signals) {
    const variant engine = get_singleton("Engine");
    const struct batch *batches = crowd->requests.query_batches.items;
    struct agent_changes changes;
    crowd->hash = output->hash;
    crowd->solve_ns = output->solve_ns;
    crowd->physics_frame =
        to_bool(CALL(engine, "is_in_physics_frame")) ? to_int(CALL(engine, "get_physics_frames")) : -1;
    agents_update_states(&crowd->agents, output->results, dt, &changes);
    if (changes.first_rejected != NO_AGENT) report_rejection(crowd, output, changes.first_rejected);

    add_ids_signal(signals, crowd, "arrived", &changes.arrived);
    add_ids_signal(signals, crowd, "route_failed", &changes.without_route);
    signals_add_events(signals, crowd, output);
    for (size_t i = 0; i < crowd->requests.query_batches.count; i++) {
        answers_fill(instance_of(batches[i].object, &answers_class), output, batches[i].first);
        SIGNALS_ADD(signals, temporary_copy(batches[i].object), "answered");
    }
    SIGNALS_ADD(signals, object_of(crowd), "stepped");
    requests_free(&crowd->requests);
    crowd_continue_frame(crowd);
}

void crowd_step(struct crowd *crowd, float dt) {
    SCOPE;
    const jostle_output *output = NULL;
    struct array signals = {0};
    struct error error;
    if (read_scene(crowd, dt, &error) && solve(crowd, dt, &output, &error)) {
        take_results(crowd, output, dt, &signals);
    } else {
        crowd->has_failed = true;
        crowd_close_world(crowd);
        push_error("JostleCrowd has stopped: %s.", error.text);
        SIGNALS_ADD(&signals, object_of(crowd), "failed", from_text(error.text));
    }
    signals_emit(&signals);
}
