/* Owns the memory of the events, and orders them. report_simd.c counts each agent's events. This file then
 * gives each source, which is an agent that has any, its place in the output, and report_simd.c writes them
 * there. If the ids ascend through the game's array, the sources need no sort. The events of blasts and
 * sensors (gameplay_events.h) take the same steps, in a round before the contacts. crowd.h defines the terms.
 */
#include "daemon/engine/physics/events/events.h"

#include <string.h>

#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/events/gameplay_events.h"

enum { CHUNK_SOURCES = 1024 };

enum step { STEP_CLEAR, STEP_COUNT, STEP_SUM, STEP_SORT, STEP_MERGE, STEP_PLACE, STEP_WRITE };

struct events {
    bool is_gameplay_round;
    enum step step;
    struct gameplay_events gameplay;
    uint32_t width; /* the length of the sorted runs of sources */
    struct event_source *sources, *scratch;
    uint32_t *chunk_events; /* the event count of each chunk of sources, and later their prefix sums */
    struct contact_sum *sums;
    uint32_t *chains;
    _Atomic uint32_t source_count;
};

/* ---- Memory ---- */

enum { BATCH_SIDE_WORDS = TASK_SLOTS * SIDE_ROWS * SIDE_FIELD_COUNT };

static size_t lay_out(struct event_state *state, struct events *events, char *memory,
                      const struct solver_setup *setup) {
    const size_t batch_count = max_batches(setup), slots = batch_count * TASK_SLOTS + 1,
                 sums = (size_t)setup->capacity.agents * BASE_SUMS +
                        spare_neighbours(setup->capacity.agents) / SPARE_PAIRS_PER_SUM;
    struct bump_allocator allocator = bump_after_header(memory, sizeof *events);
    BUMP_ARRAY(&allocator, state->batches, batch_count);
    BUMP_ARRAY(&allocator, state->groups, slots / GROUP_SLOTS);
    BUMP_ARRAY(&allocator, state->filters, slots);
    BUMP_ARRAY(&allocator, state->partners, slots);
    BUMP_ARRAY(&allocator, state->places, setup->capacity.agents);
    BUMP_ARRAY(&allocator, events->sources, setup->capacity.agents);
    BUMP_ARRAY(&allocator, events->scratch, setup->capacity.agents);
    BUMP_ARRAY(&allocator, events->chunk_events, setup->capacity.agents / CHUNK_SOURCES + 1);
    gameplay_events_allocate(&events->gameplay, &allocator, setup);
    BUMP_ARRAY(&allocator, events->sums, sums);
    BUMP_ARRAY(&allocator, events->chains, sums / SUMS_PER_CHAIN);
    return allocator.used_bytes;
}

size_t events_bytes(const struct solver_setup *setup) {
    struct event_state unused_state;
    struct events unused;
    return setup->capacity.events > 0 ? lay_out(&unused_state, &unused, NULL, setup) : 0;
}

size_t events_side_row_bytes(const struct solver_setup *setup) {
    return setup->capacity.events > 0 ? max_batches(setup) * sizeof(uint32_t[BATCH_SIDE_WORDS]) : 0;
}

void events_init(struct crowd *crowd, void *memory) {
    crowd->events.work = memory;
    (void)lay_out(&crowd->events, memory, memory, &crowd->setup);
}

/* ---- Accumulating ---- */

void events_plan_batches(struct crowd *crowd) {
    struct contact_sum *sums = crowd->events.work->sums;
    uint32_t *chains = crowd->events.work->chains;
    for (uint32_t i = 0; i < crowd->batch_count; i++) {
        const struct batch *batch = &crowd->batches[i];
        struct contact_accumulator *accumulator = &crowd->events.batches[i].accumulator;
        accumulator->count = 0;
        accumulator->has_dropped = false;
        accumulator->agent_limit =
            BASE_SUMS + (batch->neighbour_limit - BASE_NEIGHBOURS) / SPARE_PAIRS_PER_SUM;
        const uint32_t capacity = (batch->end_slot - batch->first_slot) * accumulator->agent_limit;
        accumulator->chain_count = capacity / SUMS_PER_CHAIN;
        accumulator->sums = sums;
        accumulator->entries = crowd->slots.entries;
        accumulator->chains = chains;
        sums += capacity;
        chains += accumulator->chain_count;
        crowd->events.batches[i].side_rows = crowd->events.side_rows + (size_t)i * BATCH_SIDE_WORDS;
    }
}

void events_add_contact(struct crowd *crowd, uint32_t slot, const struct contact_impulse *contact) {
    if (!crowd->has.events || !(contact->impulse + contact->raw_impulse > 0.0f)) return;
    /* If both agents want events, only the one with the lower id records the contact. */
    if (contact->kind == JOSTLE_KIND_AGENT &&
        crowd->slots.entries[contact->other].id < crowd->slots.entries[slot].id &&
        (crowd->slots.spine_traits[contact->other].traits & TRAIT_EVENTS))
        return;
    accumulator_add(&crowd->events.batches[slot / TASK_SLOTS].accumulator, slot % TASK_SLOTS, contact);
}

/* ---- Merge sort ---- */

enum { SHORT_RUN = 8 };

/* Returns how many of the first `taken` items of a merge come from the left run (a merge-path search). */
static uint32_t taken_from_left(const struct event_source *left, uint32_t left_count,
                                const struct event_source *right, uint32_t right_count, uint32_t taken) {
    uint32_t low = taken > right_count ? taken - right_count : 0, high = min_u32(taken, left_count);
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        if (left[middle].id < right[taken - middle - 1].id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* `from` is sorted in runs of `width`. Merges pairs of runs, but writes only items [first, end) of `to`, so
 * that tasks can share one merge. That range must be within one merged run. */
static void merge_range(const struct event_source *from, struct event_source *to, uint32_t count,
                        uint32_t width, uint32_t first, uint32_t end) {
    const uint32_t start = first - first % (2 * width);
    const uint32_t middle = min_u32(start + width, count), stop = min_u32(middle + width, count);
    uint32_t left =
        start + taken_from_left(from + start, middle - start, from + middle, stop - middle, first - start);
    uint32_t right = middle + first - left, next = first;
    for (; next < end && left < middle && right < stop; next++) {
        const bool from_left = from[left].id < from[right].id;
        to[next] = from[from_left ? left : right];
        left += from_left;
        right += !from_left;
    }
    memcpy(to + next, from + (left < middle ? left : right), (end - next) * sizeof *to);
}

static void insertion_sort(struct event_source *items, uint32_t count) {
    for (uint32_t i = 1; i < count; i++) {
        const struct event_source item = items[i];
        uint32_t position = i;
        for (; position > 0 && items[position - 1].id > item.id; position--)
            items[position] = items[position - 1];
        items[position] = item;
    }
}

/* Sorts by id. `scratch` must also hold `count` items. */
static void merge_sort(struct event_source *items, struct event_source *scratch, uint32_t count) {
    for (uint32_t first = 0; first < count; first += SHORT_RUN)
        insertion_sort(items + first, min_u32(SHORT_RUN, count - first));
    struct event_source *from = items, *to = scratch;
    for (uint32_t width = SHORT_RUN; width < count; width *= 2) {
        for (uint32_t first = 0; first < count; first += 2 * width)
            merge_range(from, to, count, width, first, min_u32(first + 2 * width, count));
        struct event_source *merged = to;
        to = from;
        from = merged;
    }
    if (from != items) memcpy(items, from, count * sizeof *items);
}

/* ---- Ordering ---- */

void events_clear_chunk(struct crowd *crowd, uint32_t chunk) {
    const uint32_t first = chunk_first(crowd, chunk);
    memset(&crowd->events.places[first], 0, (chunk_end(crowd, chunk) - first) * sizeof *crowd->events.places);
}

void events_add_sources(struct crowd *crowd, const struct event_source *sources, uint32_t count) {
    if (count == 0) return;
    /* Tasks append in any order, and the sort by id makes the result deterministic. */
    const uint32_t first = atomic_fetch_add(&crowd->events.work->source_count, count);
    if (!crowd->has.ascending_ids) {
        memcpy(crowd->events.work->sources + first, sources, count * sizeof *sources);
        return;
    }
    for (uint32_t i = 0; i < count; i++) crowd->events.places[sources[i].index] = sources[i].count;
}

/* With ascending ids, every agent counts as a source, and `places` holds their counts until STEP_PLACE. */
static uint32_t listed_sources(const struct crowd *crowd) {
    return crowd->has.ascending_ids ? crowd->frame.counts.agents
                                    : atomic_load(&crowd->events.work->source_count);
}

static uint32_t source_chunk_end(const struct crowd *crowd, uint32_t chunk) {
    return min_u32((chunk + 1) * CHUNK_SOURCES, listed_sources(crowd));
}

static void sum_chunk(struct crowd *crowd, uint32_t chunk) {
    uint32_t count = 0;
    for (uint32_t i = chunk * CHUNK_SOURCES, end = source_chunk_end(crowd, chunk); i < end; i++)
        count += crowd->events.places[i];
    crowd->events.work->chunk_events[chunk] = count;
}

static void sort_chunk(struct crowd *crowd, uint32_t chunk) {
    struct events *events = crowd->events.work;
    const uint32_t first = chunk * CHUNK_SOURCES, end = source_chunk_end(crowd, chunk);
    const struct event_source *sorted = events->step == STEP_SORT ? events->sources : events->scratch;
    if (events->step == STEP_SORT)
        merge_sort(events->sources + first, events->scratch + first, end - first);
    else
        merge_range(events->sources, events->scratch, listed_sources(crowd), events->width, first, end);
    uint32_t count = 0;
    for (uint32_t i = first; i < end; i++) count += sorted[i].count;
    events->chunk_events[chunk] = count;
}

static void place_chunk(struct crowd *crowd, uint32_t chunk) {
    const struct events *events = crowd->events.work;
    uint32_t next = events->chunk_events[chunk], *places = crowd->events.places;
    for (uint32_t i = chunk * CHUNK_SOURCES, end = source_chunk_end(crowd, chunk); i < end; i++) {
        const struct event_source source = crowd->has.ascending_ids
                                               ? (struct event_source){.index = i, .count = places[i]}
                                               : events->sources[i];
        places[source.index] = next;
        next += source.count;
    }
}

/* ---- The pass ---- */

/* The sums stop growing at the capacity, so that they cannot overflow. */
static uint32_t plan_places(struct crowd *crowd, uint32_t chunk_count) {
    struct events *events = crowd->events.work;
    const uint32_t capacity = crowd->setup.capacity.events;
    uint32_t total = crowd->events.count;
    for (uint32_t chunk = 0; chunk < chunk_count; chunk++) {
        const uint32_t own = events->chunk_events[chunk];
        events->chunk_events[chunk] = total;
        crowd->events.truncated |= total + own > capacity;
        total = min_u32(total + own, capacity);
    }
    crowd->events.count = total;
    events->step = STEP_PLACE;
    return chunk_count;
}

static uint32_t plan_order(struct crowd *crowd, uint32_t chunk_count) {
    struct events *events = crowd->events.work;
    for (uint32_t i = 0; i < crowd->batch_count && !events->is_gameplay_round; i++)
        crowd->events.truncated |= crowd->events.batches[i].accumulator.has_dropped;
    events->step = crowd->has.ascending_ids ? STEP_SUM : STEP_SORT;
    events->width = CHUNK_SOURCES;
    return atomic_load(&events->source_count) > 0 ? chunk_count : 0;
}

static uint32_t plan_merge(struct crowd *crowd, uint32_t chunk_count) {
    struct events *events = crowd->events.work;
    if (events->step == STEP_MERGE) {
        struct event_source *merged = events->scratch;
        events->scratch = events->sources;
        events->sources = merged;
        events->width *= 2;
    }
    events->step = STEP_MERGE;
    return events->width < listed_sources(crowd) ? chunk_count : plan_places(crowd, chunk_count);
}

static uint32_t agent_tasks(const struct crowd *crowd) {
    return crowd->events.work->is_gameplay_round ? final_agent_tasks(crowd) : crowd->batch_count;
}

static uint32_t plan_count(struct crowd *crowd) {
    atomic_init(&crowd->events.work->source_count, 0);
    crowd->events.work->step = STEP_COUNT;
    return agent_tasks(crowd);
}

static uint32_t plan_clear(struct crowd *crowd, bool is_gameplay_round) {
    crowd->events.work->is_gameplay_round = is_gameplay_round;
    crowd->events.work->step = STEP_CLEAR;
    return crowd->input.partition.chunk_count;
}

/* Returns 0 at the end of a round. */
static uint32_t plan_next_step(struct crowd *crowd) {
    struct events *events = crowd->events.work;
    if (atomic_exchange(&crowd->flags.unfinished, false)) return agent_tasks(crowd);
    if (events->step == STEP_CLEAR) return plan_count(crowd);
    const uint32_t chunk_count = (listed_sources(crowd) + CHUNK_SOURCES - 1) / CHUNK_SOURCES;
    if (events->step == STEP_COUNT) return plan_order(crowd, chunk_count);
    if (events->step == STEP_SUM) return plan_places(crowd, chunk_count);
    if (events->step == STEP_WRITE) return 0;
    if (events->step != STEP_PLACE) return plan_merge(crowd, chunk_count);
    events->step = STEP_WRITE;
    if (events->is_gameplay_round) gameplay_events_rewind(&events->gameplay, crowd);
    return agent_tasks(crowd);
}

uint32_t events_plan_stage(struct crowd *crowd) {
    if (!crowd->has.events && !has_gameplay_events(crowd)) return 0;
    if (crowd->setup.capacity.events == 0) {
        crowd->events.truncated = true;
        return 0;
    }
    struct events *events = crowd->events.work;
    if (crowd->stage == 0) {
        events->is_gameplay_round = has_gameplay_events(crowd);
        return events->is_gameplay_round ? plan_clear(crowd, true) : plan_count(crowd);
    }
    const uint32_t task_count = plan_next_step(crowd);
    return task_count == 0 && events->is_gameplay_round && crowd->has.events ? plan_clear(crowd, false)
                                                                             : task_count;
}

static void clear_chunk(struct crowd *crowd, uint32_t chunk) {
    struct events *events = crowd->events.work;
    if (chunk == 0 && events->is_gameplay_round) gameplay_events_prepare(&events->gameplay, crowd);
    if (crowd->has.ascending_ids) events_clear_chunk(crowd, chunk);
}

static void add_gameplay_source(struct crowd *crowd, const struct final_agent *agent, uint32_t count) {
    events_add_sources(crowd, &(struct event_source){agent->id, agent->index, count}, 1);
}

static void run_gameplay_task(struct crowd *crowd, uint32_t task) {
    const struct events *events = crowd->events.work;
    gameplay_events_run(&events->gameplay, crowd, task,
                        events->step == STEP_WRITE ? NULL : add_gameplay_source);
}

void events_run_task(struct crowd *crowd, uint32_t task) {
    const bool is_gameplay = crowd->events.work->is_gameplay_round;
    task_function *const tasks[] = {
        [STEP_CLEAR] = clear_chunk,
        [STEP_COUNT] = is_gameplay ? run_gameplay_task : crowd->kernels->count_events,
        [STEP_SUM] = sum_chunk,
        [STEP_SORT] = sort_chunk,
        [STEP_MERGE] = sort_chunk,
        [STEP_PLACE] = place_chunk,
        [STEP_WRITE] = is_gameplay ? run_gameplay_task : crowd->kernels->write_events};
    tasks[crowd->events.work->step](crowd, task);
}
