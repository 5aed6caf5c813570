/* The kernels that set up a batch's sums of contacts, and that turn them into events after the substeps.
 * events.h and crowd.h define the terms. */
#include "daemon/engine/physics/broadphase/pair_list_simd.h"
#include "daemon/engine/physics/character/ground_simd.h"
#include "daemon/engine/physics/events/side_rows_simd.h"

INLINE words wants_events(const struct crowd *crowd, const struct batch *batch, uint32_t slot) {
    return words_have(load_traits(crowd, slot), TRAIT_EVENTS) &
           words_less(words_counting() + slot, words_splat(batch->end_slot));
}

/* ---- Before the first substep ---- */

INLINE void begin_group(struct crowd *crowd, uint32_t slot) {
    lanes_store(EVENT(crowd, slot, pushed), lanes_zero());
    lanes_store(EVENT(crowd, slot, dropped), lanes_zero());
    lanes_store(EVENT(crowd, slot, ground_sum), lanes_zero());
    words id = words_splat(0);
    lanes3 normal = {lanes_zero(), lanes_zero(), lanes_one()};
    if (any_with_status(crowd, slot, STATUS_ON_GROUND)) {
        const words on_geometry = has_status(crowd, slot, STATUS_ON_GROUND);
        id = on_geometry & words_load(GROUND(crowd, slot, id));
        normal = select3(on_geometry, load3(GROUND(crowd, slot, normal[0])), normal);
    }
    words_store(EVENT(crowd, slot, ground_id), id);
    store3(EVENT(crowd, slot, ground_normal[0]), normal);
}

/* Copies the pairs of the chosen lanes that have few enough, and returns the number of rows. */
INLINE uint32_t begin_side_rows(const struct crowd *crowd, const struct block_pairs *pairs, words chosen,
                                uint32_t *row) {
    const uint32_t listed = (uint32_t)(pairs->end - pairs->first) / LANE_COUNT;
    const words null_slot = words_splat(crowd->slots.null_slot);
    if (listed > SIDE_ROWS)
        chosen &= words_equal(words_load(pairs->first + (size_t)SIDE_ROWS * LANE_COUNT), null_slot);
    const uint32_t count = mask_any(chosen) ? min_u32(listed, SIDE_ROWS) : 0;
    for (size_t i = 0; i < count; i++, row += SIDE_ROW_WORDS) {
        store_side(row, SIDE_OTHER,
                   words_select(chosen, words_load(pairs->first + i * LANE_COUNT), null_slot));
        store_side(row, SIDE_IMPULSE, words_splat(0));
        store_side(row, SIDE_STRENGTH_Z, words_splat(0));
    }
    return count;
}

void LANES_NAME(begin_events)(struct crowd *crowd, uint32_t task) {
    const struct batch *batch = &crowd->batches[task];
    uint32_t *rows = crowd->events.batches[task].side_rows, row_count = 0;
    uint16_t *firsts = crowd->events.batches[task].first_rows;
    *firsts = 0;
    for (struct block_pairs pairs = first_block(batch); next_block(batch, &pairs);) {
        begin_group(crowd, pairs.slot);
        row_count += begin_side_rows(crowd, &pairs, wants_events(crowd, batch, pairs.slot),
                                     rows + (size_t)row_count * SIDE_ROW_WORDS);
        *++firsts = (uint16_t)row_count;
    }
}

/* ---- After the last substep ---- */

INLINE lanes thresholds_of(const struct crowd *crowd, words traits) {
    lanes row[4];
    load_profile_row(crowd, &crowd->profiles->walkable_cosine, traits, row);
    return lanes_select(words_have(traits, TRAIT_EVENTS), row[2], lanes_splat(INFINITY));
}

void LANES_NAME(describe_for_events)(struct crowd *crowd, uint32_t task) {
    const struct batch *batch = &crowd->batches[task];
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot += LANE_COUNT) {
        const struct bodies own = load_block(&crowd->slots, slot, 0);
        lanes entry[4];
        LOAD_ROWS4(&crowd->slots.entries[slot], NULL, entry);
        const lanes fraction =
            lanes_max_zero(1.0f - lanes_load(EVENT(crowd, slot, dropped)) /
                                      lanes_at_least(lanes_load(EVENT(crowd, slot, pushed)), TINY_LENGTH));
        rows_store4(&crowd->events.filters[slot],
                    (lanes[4]){entry[0], entry[1], fraction, thresholds_of(crowd, own.traits)});
        uint32_t feet[LANE_COUNT];
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
            feet[lane] = (uint32_t)to_fixed(&crowd->params, START(crowd, slot, feet[2])[lane]);
        const words middle =
            words_load(feet) + lanes_truncate((own.radius + 0.5f * own.spine) * crowd->params.per_fixed);
        rows_store4(&crowd->events.partners[slot],
                    (lanes[4]){entry[0], entry[1], words_as_lanes(middle), entry[3]});
    }
    if (task > 0) return;
    crowd->events.filters[crowd->slots.null_slot] = (struct event_filter){0};
    crowd->events.partners[crowd->slots.null_slot] = (struct event_partner){0};
}

/* The strongest contacts of a side row, with the other agents' ids as the low and the high words. */
struct side_contacts {
    words other, id[2];
    lanes impulse;
    lanes3 point, normal;
};

INLINE void unpack_side_row(const struct crowd *crowd, uint32_t slot, uint32_t *row,
                            struct side_contacts *contacts) {
    const struct bodies own = load_block(&crowd->slots, slot, 0);
    lanes own_partner[4], partner[4];
    LOAD_ROWS4(&crowd->events.partners[slot], NULL, own_partner);
    LOAD_ROWS4(crowd->events.partners, side_field(row, SIDE_OTHER), partner);
    const lanes rise =
        words_int_to_float(lanes_bits(partner[2]) - lanes_bits(own_partner[2])) * crowd->params.fixed_unit;
    const lanes height = own.radius + lanes_min(lanes_max_zero(0.5f * own.spine + rise), own.spine);
    const lanes3 normal = unpack_normal(load_side(row, SIDE_NORMAL));
    const words xy = load_side(row, SIDE_XY);
    *contacts =
        (struct side_contacts){load_side(row, SIDE_OTHER),
                               {lanes_bits(partner[0]), lanes_bits(partner[1])},
                               words_as_lanes(load_side(row, SIDE_IMPULSE)),
                               {high_half(xy) - normal.x * own.radius, low_half(xy) - normal.y * own.radius,
                                low_half(load_side(row, SIDE_STRENGTH_Z)) + height},
                               normal};
}

INLINE struct contact_impulse side_contact_in(const struct side_contacts *contacts, uint32_t lane) {
    return (struct contact_impulse){JOSTLE_KIND_AGENT,
                                    word_in(&contacts->other, lane),
                                    vector_in(&contacts->point, lane),
                                    vector_in(&contacts->normal, lane),
                                    float_in(&contacts->impulse, lane),
                                    0.0f};
}

INLINE struct contact_impulse steady_contact(const struct crowd *crowd, uint32_t slot) {
    return (struct contact_impulse){JOSTLE_KIND_GEOMETRY, *EVENT(crowd, slot, ground_id),
                                    .normal = {*EVENT(crowd, slot, ground_normal[0]),
                                               *EVENT(crowd, slot, ground_normal[1]),
                                               *EVENT(crowd, slot, ground_normal[2])},
                                    .impulse = *EVENT(crowd, slot, ground_sum)};
}

/* Returns a bit for each lane that has sums in the accumulator. */
INLINE uint32_t accumulated_lanes(const struct contact_accumulator *accumulator, uint32_t slot) {
    if (accumulator->count == 0) return 0;
    return mask_bits(words_have(words_load(&accumulator->agent_links[slot % TASK_SLOTS]), UINT32_MAX));
}

/* Compares 64-bit ids, which are given as their low and high words. */
INLINE words ids_precede(const words a[2], const words b[2]) {
    return words_select(words_equal(a[1], b[1]), words_less_unsigned(a[0], b[0]),
                        words_less_unsigned(a[1], b[1]));
}

/* ---- Counting. Each sum's impulse becomes that of its event, or 0 if it has none. ---- */

/* One pair has one event, so a sum in the accumulator takes over the SIMD sum for the same body. */
static void absorb_simd_sum(struct crowd *crowd, uint32_t first_slot, uint32_t lane,
                            struct contact_sum *sum) {
    if (sum->total.kind == JOSTLE_KIND_GEOMETRY) {
        const struct contact_impulse steady = steady_contact(crowd, first_slot + lane);
        if (steady.other != sum->total.other) return;
        contact_sum_add(sum, &steady, steady.impulse / (float)crowd->params.substeps);
        *EVENT(crowd, first_slot + lane, ground_sum) = 0.0f;
        return;
    }
    const struct side_rows rows = side_rows_of(crowd, first_slot);
    for (uint32_t i = 0; i < rows.count; i++) {
        uint32_t *row = side_row(&rows, i);
        if (side_field(row, SIDE_OTHER)[lane] != sum->total.other) continue;
        struct side_contacts contacts;
        unpack_side_row(crowd, first_slot, row, &contacts);
        struct contact_impulse side = side_contact_in(&contacts, lane);
        side.raw_impulse = side.impulse;
        side.impulse = 0.0f;
        const lanes strength = high_half(load_side(row, SIDE_STRENGTH_Z));
        contact_sum_add(sum, &side, float_in(&strength, lane));
        side_field(row, SIDE_IMPULSE)[lane] = 0;
    }
}

NEVER_INLINE static uint32_t count_accumulated(struct crowd *crowd, uint32_t first_slot, uint32_t lane) {
    const uint32_t slot = first_slot + lane;
    const struct event_filter *own = &crowd->events.filters[slot];
    uint32_t count = 0;
    FOR_EACH_SUM (sum, &crowd->events.batches[slot / TASK_SLOTS].accumulator, slot % TASK_SLOTS) {
        absorb_simd_sum(crowd, first_slot, lane, sum);
        struct contact_impulse *total = &sum->total;
        const struct event_filter *other =
            total->kind == JOSTLE_KIND_AGENT ? &crowd->events.filters[total->other] : own;
        total->impulse += total->raw_impulse * minf(own->velocity_fraction, other->velocity_fraction);
        if (total->impulse > minf(own->threshold, other->threshold))
            count++;
        else
            total->impulse = 0.0f;
    }
    return count;
}

/* Returns the lanes that report the pair. If both agents want events, that is the one with the lower id. */
INLINE words count_side_row(const struct crowd *crowd, const lanes own[4], uint32_t *row) {
    lanes other[4];
    LOAD_ROWS4(crowd->events.filters, side_field(row, SIDE_OTHER), other);
    const lanes impulse = words_as_lanes(load_side(row, SIDE_IMPULSE)) * lanes_min(own[2], other[2]);
    const words is_first = ids_precede((words[2]){lanes_bits(own[0]), lanes_bits(own[1])},
                                       (words[2]){lanes_bits(other[0]), lanes_bits(other[1])});
    const words reports =
        (is_first | ~lanes_under(other[3], INFINITY)) & lanes_less(lanes_min(own[3], other[3]), impulse);
    store_side(row, SIDE_IMPULSE, reports & lanes_bits(impulse));
    return reports;
}

INLINE words count_block(struct crowd *crowd, uint32_t slot) {
    float *ground = EVENT(crowd, slot, ground_sum);
    lanes_store(ground, lanes_load(ground) * lanes_load(EVENT(crowd, slot, ground_normal[2])) *
                            lanes_load(START(crowd, slot, mass)));
    words counts = words_splat(0);
    FOR_EACH_BIT (lane, accumulated_lanes(&crowd->events.batches[slot / TASK_SLOTS].accumulator, slot))
        set_word_in(&counts, lane, count_accumulated(crowd, slot, lane));
    lanes own[4];
    LOAD_ROWS4(&crowd->events.filters[slot], NULL, own);
    const words reports_ground = lanes_less(own[3], lanes_load(ground));
    lanes_store(ground, lanes_where(reports_ground, lanes_load(ground)));
    counts -= reports_ground;
    const struct side_rows rows = side_rows_of(crowd, slot);
    for (uint32_t i = 0; i < rows.count; i++) {
        prefetch_lines(side_row(&rows, i + rows.count), sizeof(words[SIDE_IMPULSE + 1]));
        counts -= count_side_row(crowd, own, side_row(&rows, i));
    }
    return counts;
}

void LANES_NAME(count_events)(struct crowd *crowd, uint32_t task) {
    const struct batch *batch = &crowd->batches[task];
    struct event_source sources[TASK_SLOTS];
    uint32_t count = 0;
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot += LANE_COUNT) {
        const words wanted = wants_events(crowd, batch, slot);
        if (!mask_any(wanted)) continue;
        const words counts = count_block(crowd, slot);
        /* No event is cached, so an agent that has any, or that may have dropped one, must be solved again.
         */
        const uint32_t has_contacts = mask_bits(words_have(counts, UINT32_MAX)) |
                                      accumulated_lanes(&crowd->events.batches[task].accumulator, slot);
        FOR_EACH_BIT (lane, crowd->has.resting ? mask_bits(wanted) & has_contacts : 0)
            crowd->input.changes[crowd->events.partners[slot + lane].index] &= (uint8_t)~OUTCOME_QUIET;
        FOR_EACH_BIT (lane, mask_bits(wanted & words_have(counts, UINT32_MAX))) {
            const struct event_partner *own = &crowd->events.partners[slot + lane];
            sources[count++] = (struct event_source){own->id, own->index, word_in(&counts, lane)};
        }
    }
    crowd->events.batches[task].has_events = count > 0;
    events_add_sources(crowd, sources, count);
}

/* ---- Writing ---- */

enum { MAX_SIMD_EVENTS = SIDE_ROWS + 1 };

/* An event for each lane, transposed into the pieces from which a 64-byte jostle_event is assembled. */
struct event_row {
    uint32_t ids[LANE_COUNT][4];
    double point[3][LANE_COUNT]; /* in the solver's axes */
    float normal_xy[LANE_COUNT][2];
    uint32_t tail[LANE_COUNT][4];
    uint32_t places[LANE_COUNT], others[LANE_COUNT]; /* in the output; the other agents' slots */
    uint32_t lanes;                                  /* a bit for each that has an event */
};
_Static_assert(offsetof(jostle_event, normal) == 40 && offsetof(jostle_event, impulse) == 52 &&
                   sizeof(jostle_event) == 64,
               "write_row assumes this layout");

/* All the rows are made before any is written, so that no load has to wait for the non-temporal stores. */
struct block_events {
    uint32_t slot, row_count;
    struct side_contacts rows[SIDE_ROWS];
    struct event_row events[MAX_SIMD_EVENTS];
};

/* Adding 0 turns -0 into +0, since the fast and general paths may differ in the sign of zero. */
INLINE void assemble_event(const struct crowd *crowd, uint32_t slot, uint64_t other_id,
                           const struct contact_impulse *contact, jostle_event *event) {
    const uint32_t y_axis = crowd->params.y_axis, z_axis = crowd->params.z_axis;
    event->id = crowd->events.partners[slot].id;
    event->other_id = other_id;
    event->point[0] = *START(crowd, slot, feet[0]) + (double)(contact->point.x + 0.0f);
    event->point[y_axis] = *START(crowd, slot, feet[1]) + (double)(contact->point.y + 0.0f);
    event->point[z_axis] = *START(crowd, slot, feet[2]) + (double)(contact->point.z + 0.0f);
    event->normal[0] = contact->normal.x + 0.0f;
    event->normal[y_axis] = contact->normal.y + 0.0f;
    event->normal[z_axis] = contact->normal.z + 0.0f;
    event->impulse = contact->impulse;
    event->other_kind = contact->kind;
    event->strength = 0.0f;
}

INLINE void note_agents(const struct crowd *crowd, uint32_t place, uint32_t slot, uint32_t kind,
                        uint32_t other) {
    if (!crowd->frame.event_agents) return;
    crowd->frame.event_agents[place][0] = crowd->events.partners[slot].index;
    crowd->frame.event_agents[place][1] =
        kind == JOSTLE_KIND_AGENT ? crowd->events.partners[other].index : UINT32_MAX;
}

struct listed_event {
    uint64_t other_id;
    struct contact_impulse contact;
};

static bool event_precedes(const void *first, const void *second, const void *context) {
    (void)context;
    const struct listed_event *a = first, *b = second;
    return a->contact.kind != b->contact.kind ? a->contact.kind < b->contact.kind : a->other_id < b->other_id;
}

static uint32_t list_event(const struct crowd *crowd, struct contact_impulse contact,
                           struct listed_event *event) {
    *event = (struct listed_event){
        contact.kind == JOSTLE_KIND_AGENT ? crowd->events.partners[contact.other].id : contact.other,
        contact};
    return contact.impulse > 0.0f;
}

/* For a lane that has sums in the accumulator. */
NEVER_INLINE static void write_lane(const struct crowd *crowd, const struct block_events *block,
                                    uint32_t lane, uint32_t place) {
    const uint32_t slot = block->slot + lane;
    struct listed_event events[MAX_AGENT_SUMS + MAX_SIMD_EVENTS];
    uint32_t count = list_event(crowd, steady_contact(crowd, slot), events);
    for (uint32_t i = 0; i < block->row_count; i++)
        count += list_event(crowd, side_contact_in(&block->rows[i], lane), &events[count]);
    FOR_EACH_SUM (sum, &crowd->events.batches[slot / TASK_SLOTS].accumulator, slot % TASK_SLOTS)
        count += list_event(crowd, sum->total, &events[count]);
    heap_sort(events, count, sizeof *events, event_precedes, NULL);
    for (uint32_t i = 0; i < min_u32(count, crowd->events.count - place); i++) {
        assemble_event(crowd, slot, events[i].other_id, &events[i].contact, &crowd->frame.events[place + i]);
        note_agents(crowd, place + i, slot, events[i].contact.kind, events[i].contact.other);
    }
}

/* The SIMD form of assemble_event. */
INLINE void assemble_row(const struct crowd *crowd, uint32_t slot, const struct side_contacts *contacts,
                         uint32_t kind, words chosen, words places, struct event_row *restrict row) {
    lanes own[4], normal[3];
    LOAD_ROWS4(&crowd->events.partners[slot], NULL, own);
    to_game_axes(&crowd->params, contacts->normal, normal);
    rows_store4(row->ids,
                (lanes[4]){own[0], own[1], words_as_lanes(contacts->id[0]), words_as_lanes(contacts->id[1])});
    rows_store2(row->normal_xy, normal);
    rows_store4(row->tail,
                (lanes[4]){normal[2], contacts->impulse, words_as_lanes(words_splat(kind)), lanes_zero()});
    float offsets[3][GROUP_SLOTS];
    store3(offsets[0], contacts->point);
    for (uint32_t axis = 0; axis < 3; axis++) {
        const double *feet = START(crowd, slot, feet[axis]);
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
            row->point[axis][lane] = feet[lane] + (double)(offsets[axis][lane] + 0.0f);
    }
    words_store(row->places, places);
    words_store(row->others, contacts->other);
    row->lanes = mask_bits(chosen & lanes_over(contacts->impulse, 0.0f) &
                           words_less(places, words_splat(crowd->events.count)));
}

/* A side contact comes after those with lower ids, and the steady contact comes last. */
INLINE void assemble_rows(const struct crowd *crowd, struct block_events *block, words chosen, words places) {
    const struct side_contacts *end = block->rows + block->row_count;
    words last_places = places;
    for (const struct side_contacts *row = block->rows; row < end; row++) {
        words own_places = places;
        for (const struct side_contacts *other = block->rows; other < end; other++)
            own_places -= lanes_over(other->impulse, 0.0f) & ids_precede(other->id, row->id);
        last_places -= lanes_over(row->impulse, 0.0f);
        assemble_row(crowd, block->slot, row, JOSTLE_KIND_AGENT, chosen, own_places,
                     &block->events[row - block->rows]);
    }
    const struct side_contacts steady = {.id[0] = words_load(EVENT(crowd, block->slot, ground_id)),
                                         .impulse = lanes_load(EVENT(crowd, block->slot, ground_sum)),
                                         .normal = load3(EVENT(crowd, block->slot, ground_normal[0]))};
    assemble_row(crowd, block->slot, &steady, JOSTLE_KIND_GEOMETRY, chosen, last_places,
                 &block->events[block->row_count]);
}

INLINE void write_row(const struct crowd *crowd, uint32_t slot, const struct event_row *row, bool streams) {
    const double *x = row->point[0], *y = row->point[crowd->params.y_axis],
                 *z = row->point[crowd->params.z_axis];
    jostle_event *events = crowd->frame.events;
    FOR_EACH_BIT (lane, row->lanes) {
        uint64_t normal_xy;
        memcpy(&normal_xy, row->normal_xy[lane], sizeof normal_xy);
        const struct bytes16 parts[4] = {
            bytes16_load(row->ids[lane]), bytes16_of(double_bits(x[lane]), double_bits(y[lane])),
            bytes16_of(double_bits(z[lane]), normal_xy), bytes16_load(row->tail[lane])};
        write_line(&events[row->places[lane]], parts, streams);
        note_agents(crowd, row->places[lane], slot + lane, row->tail[lane][2], row->others[lane]);
    }
}

INLINE void prefetch_group(const struct crowd *crowd, uint32_t slot) {
    const uint32_t ahead = slot + 2 * GROUP_SLOTS;
    prefetch_share(slot, &crowd->slots.starts[ahead / GROUP_SLOTS], offsetof(struct start_group, radius));
    prefetch_share(slot, &crowd->events.groups[ahead / GROUP_SLOTS], sizeof(struct event_group));
    prefetch_lines(&crowd->slots.radius_mass[ahead], sizeof(struct radius_mass[LANE_COUNT]));
    prefetch_lines(&crowd->slots.spine_traits[ahead], sizeof(struct spine_traits[LANE_COUNT]));
}

/* `places` has the index of each lane's first event. */
INLINE void write_block(const struct crowd *crowd, uint32_t chosen, const uint32_t *places, bool streams,
                        struct block_events *block) {
    const uint32_t slot = block->slot;
    const struct side_rows rows = side_rows_of(crowd, slot);
    block->row_count = 0;
    for (uint32_t i = 0; i < rows.count; i++) {
        prefetch_lines(side_row(&rows, i + 2 * rows.count), sizeof(words[SIDE_FIELD_COUNT]));
        if (mask_any(words_have(load_side(side_row(&rows, i), SIDE_IMPULSE), UINT32_MAX)))
            unpack_side_row(crowd, slot, side_row(&rows, i), &block->rows[block->row_count++]);
    }
    const uint32_t accumulated =
        accumulated_lanes(&crowd->events.batches[slot / TASK_SLOTS].accumulator, slot);
    FOR_EACH_BIT (lane, chosen & accumulated) write_lane(crowd, block, lane, places[lane]);
    assemble_rows(crowd, block, words_have(bit_at(words_counting()), chosen & ~accumulated),
                  words_load(places));
    for (uint32_t i = 0; i <= block->row_count; i++) write_row(crowd, slot, &block->events[i], streams);
}

void LANES_NAME(write_events)(struct crowd *crowd, uint32_t task) {
    const struct batch *batch = &crowd->batches[task];
    if (!crowd->events.batches[task].has_events) return;
    uint32_t places[TASK_SLOTS] = {0};
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot++)
        places[slot % TASK_SLOTS] = crowd->events.places[crowd->events.partners[slot].index];
    const bool streams = should_stream(crowd->frame.events, crowd->events.count);
    struct block_events block;
    for (block.slot = batch->first_slot; block.slot < batch->end_slot; block.slot += LANE_COUNT) {
        const uint32_t *own = &places[block.slot % TASK_SLOTS];
        prefetch_group(crowd, block.slot);
        const uint32_t chosen = mask_bits(wants_events(crowd, batch, block.slot) &
                                          words_less(words_load(own), words_splat(crowd->events.count)));
        if (chosen) write_block(crowd, chosen, own, streams, &block);
    }
    if (streams) end_streaming();
}
