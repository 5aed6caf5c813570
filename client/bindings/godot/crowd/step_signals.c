#include "client/bindings/godot/crowd/step_signals.h"

#include "client/bindings/godot/crowd/answers.h"

struct pending_signal {
    variant object;
    variant arguments[1 + MAX_PARAMETERS];
    size_t count;
};

void signals_add(struct array *signals, variant object, const variant *name_and_arguments, size_t count) {
    struct pending_signal *signal = APPEND(signals, struct pending_signal);
    *signal = (struct pending_signal){.object = object, .count = count};
    memcpy(signal->arguments, name_and_arguments, count * sizeof(variant));
}

static bool has_freed_object(const struct pending_signal *signal) {
    for (size_t i = 0; i < signal->count; i++)
        if (to_instance_id(signal->arguments[i]) && !to_object(signal->arguments[i])) return true;
    return !to_object(signal->object);
}

void signals_emit(struct array *signals) {
    const struct pending_signal *pending = signals->items;
    for (size_t i = 0; i < signals->count; i++)
        if (!has_freed_object(&pending[i]))
            call_method(pending[i].object, "emit_signal", pending[i].arguments, pending[i].count);
    array_free(signals);
}

/* ---- Events */

static bool is_contact(const jostle_event *event) {
    return event->other_kind == JOSTLE_KIND_AGENT || event->other_kind == JOSTLE_KIND_GEOMETRY;
}

static int compare_sources(const jostle_event *a, const jostle_event *b) {
    return a->other_kind != b->other_kind ? ORDER_OF(a->other_kind, b->other_kind)
                                          : ORDER_OF(a->other_id, b->other_id);
}

static int compare_events(const void *first, const void *second) {
    const jostle_event *a = first, *b = second;
    if (compare_sources(a, b)) return compare_sources(a, b);
    return a->id != b->id ? ORDER_OF(a->id, b->id) : ORDER_OF(a->strength, b->strength);
}

/* The events are those of one batch of blasts, or of one sensor in one direction. */
static void add_group(struct array *signals, const struct crowd *crowd, const jostle_event *events,
                      size_t count) {
    variant ids, strengths;
    int64_t *id_items = new_packed(TYPE(PACKED_INT64_ARRAY), count, &ids);
    for (size_t i = 0; i < count; i++) id_items[i] = (int64_t)events[i].id;
    if (events->other_kind == JOSTLE_KIND_BLAST) {
        const struct batch *batch =
            (const struct batch *)crowd->requests.blast_batches.items + events->other_id;
        float *strength_items = new_packed(TYPE(PACKED_FLOAT32_ARRAY), count, &strengths);
        for (size_t i = 0; i < count; i++) strength_items[i] = events[i].strength;
        SIGNALS_ADD(signals, object_of(crowd), "blasted", ids, strengths, temporary_copy(batch->object));
        return;
    }
    const struct body *area = bodies_find(&crowd->bodies, (uint32_t)events->other_id);
    SIGNALS_ADD(signals, object_of(crowd),
                events->other_kind == JOSTLE_KIND_SENSOR_ENTERED ? "area_entered" : "area_exited", ids,
                from_instance_id(area->node));
}

static void add_groups(struct array *signals, const struct crowd *crowd, const jostle_event *events,
                       size_t count) {
    jostle_event *sorted = memcpy(allocated(malloc(count * sizeof *sorted)), events, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_events);
    for (size_t first = 0, end = 1; first < count; end++) {
        if (end < count && compare_sources(&sorted[first], &sorted[end]) == 0) continue;
        add_group(signals, crowd, sorted + first, end - first);
        first = end;
    }
    free(sorted);
}

static void add_contacts(struct array *signals, const struct crowd *crowd, const jostle_event *events,
                         size_t count) {
    variant ids, other_ids, impulses, points;
    int64_t *id_items = new_packed(TYPE(PACKED_INT64_ARRAY), count, &ids);
    int64_t *other_items = new_packed(TYPE(PACKED_INT64_ARRAY), count, &other_ids);
    float *impulse_items = new_packed(TYPE(PACKED_FLOAT32_ARRAY), count, &impulses);
    vector3 *point_items = new_packed(TYPE(PACKED_VECTOR3_ARRAY), count, &points);
    for (size_t i = 0; i < count; i++) {
        id_items[i] = (int64_t)events[i].id;
        other_items[i] = script_id(events[i].other_id, events[i].other_kind);
        impulse_items[i] = events[i].impulse;
        point_items[i] = vector3_of(events[i].point);
    }
    SIGNALS_ADD(signals, object_of(crowd), "collided", ids, other_ids, impulses, points);
}

void signals_add_events(struct array *signals, const struct crowd *crowd, const jostle_output *output) {
    size_t first_contact = 0;
    while (first_contact < output->event_count && !is_contact(&output->events[first_contact]))
        first_contact++;
    if (first_contact > 0) add_groups(signals, crowd, output->events, first_contact);
    if (first_contact < output->event_count)
        add_contacts(signals, crowd, output->events + first_contact, output->event_count - first_contact);
}
