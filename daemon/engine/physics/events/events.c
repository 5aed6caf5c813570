/* Accumulates contacts during the substeps, and then writes them out as events in order of id. All the events
 * of one agent are in one accumulator. The frame therefore sorts only the agents that have events, called
 * sources, and orders each source's few events as it writes them. crowd.h defines slot and batch. */
#include "daemon/engine/physics/events/events.h"

#include <string.h>

#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/simd/compiler.h"

/* ---- Accumulating ---- */

void accumulator_clear(struct contact_accumulator *accumulator) {
    accumulator->count = 0;
    accumulator->ordinal_limit = MAX_CONTACT_SUMS;
    accumulator->has_raw_impulses = false;
}

static uint16_t *chain_of(struct contact_accumulator *accumulator, uint32_t agent, uint32_t other) {
    const uint64_t hash = ((uint64_t)other * TASK_SLOTS + agent) * GOLDEN_GAMMA;
    return &accumulator->chains[(hash >> 32) * SUM_CHAINS >> 32];
}

static struct contact_sum *append(struct contact_accumulator *accumulator, struct contact_sum sum) {
    uint16_t *chain = chain_of(accumulator, sum.agent, sum.other);
    sum.next = *chain;
    accumulator->sums[accumulator->count++] = sum;
    *chain = (uint16_t)accumulator->count;
    return &accumulator->sums[accumulator->count - 1];
}

static void halve_limit(struct contact_accumulator *accumulator) {
    const uint32_t count = accumulator->count;
    accumulator->ordinal_limit /= 2;
    accumulator->count = 0;
    memset(accumulator->chains, 0, sizeof accumulator->chains);
    for (uint32_t i = 0; i < count; i++)
        if (accumulator->sums[i].ordinal < accumulator->ordinal_limit)
            (void)append(accumulator, accumulator->sums[i]);
}

/* Starts a new sum. Returns NULL if the agent has reached its limit. */
static struct contact_sum *add_sum(struct contact_accumulator *accumulator, uint32_t agent,
                                   const struct contact_impulse *contact) {
    const uint16_t ordinal = accumulator->sum_counts[agent];
    if (RARELY(ordinal == MAX_CONTACT_SUMS && accumulator->ordinal_limit == MAX_CONTACT_SUMS))
        halve_limit(accumulator);
    while (RARELY(accumulator->count == MAX_CONTACT_SUMS) && ordinal < accumulator->ordinal_limit)
        halve_limit(accumulator);
    if (ordinal >= accumulator->ordinal_limit) return NULL;
    accumulator->sum_counts[agent]++;
    return append(accumulator, (struct contact_sum){.other = contact->other,
                                                    .agent = (uint16_t)agent,
                                                    .kind = (uint16_t)contact->kind,
                                                    .ordinal = ordinal});
}

static struct contact_sum *find_sum(struct contact_accumulator *accumulator, uint32_t agent,
                                    const struct contact_impulse *contact) {
    for (uint32_t link = *chain_of(accumulator, agent, contact->other); link;) {
        struct contact_sum *sum = &accumulator->sums[link - 1];
        if (sum->other == contact->other && sum->agent == agent && sum->kind == contact->kind) return sum;
        link = sum->next;
    }
    return add_sum(accumulator, agent, contact);
}

void accumulator_add(struct contact_accumulator *accumulator, uint32_t agent,
                     const struct contact_impulse *contact) {
    if (RARELY(accumulator->count == 0)) {
        memset(accumulator->sum_counts, 0, sizeof accumulator->sum_counts);
        memset(accumulator->chains, 0, sizeof accumulator->chains);
    }
    struct contact_sum *sum = find_sum(accumulator, agent, contact);
    if (!sum) return;
    sum->impulse += contact->impulse;
    sum->raw_impulse += contact->raw_impulse;
    accumulator->has_raw_impulses |= contact->raw_impulse != 0.0f;
    if (contact->impulse + contact->raw_impulse <= sum->strongest) return;
    sum->strongest = contact->impulse + contact->raw_impulse;
    sum->point = contact->point;
    sum->normal = contact->normal;
}

/* Converts the pushes of the substep that has just ended into impulses. */
static void accumulator_scale_impulses(struct contact_accumulator *accumulator,
                                       const float *velocity_fractions, uint32_t first_slot) {
    if (!accumulator->has_raw_impulses) return;
    accumulator->has_raw_impulses = false;
    for (struct contact_sum *sum = accumulator->sums; sum < accumulator->sums + accumulator->count; sum++) {
        const uint32_t slot = first_slot + sum->agent;
        const uint32_t other = sum->kind == JOSTLE_KIND_AGENT ? sum->other : slot;
        sum->impulse += sum->raw_impulse * minf(velocity_fractions[slot], velocity_fractions[other]);
        sum->raw_impulse = 0.0f;
    }
}

/* ---- Merge sort ---- */

struct sort_item {
    uint64_t id;
    uint32_t index;        /* a source's slot, or the index of a sum */
    uint16_t first, count; /* a source's range in its accumulator's `reported` */
};

enum { SHORT_RUN = 8 };

/* Returns how many of the first `taken` items of a merge come from the left run (a merge-path search). */
static uint32_t taken_from_left(const struct sort_item *left, uint32_t left_count,
                                const struct sort_item *right, uint32_t right_count, uint32_t taken) {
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
static void merge_range(const struct sort_item *from, struct sort_item *to, uint32_t count, uint32_t width,
                        uint32_t first, uint32_t end) {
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

static void insertion_sort(struct sort_item *items, uint32_t count) {
    for (uint32_t i = 1; i < count; i++) {
        const struct sort_item item = items[i];
        uint32_t position = i;
        for (; position > 0 && items[position - 1].id > item.id; position--)
            items[position] = items[position - 1];
        items[position] = item;
    }
}

/* Sorts by id. `scratch` must also hold `count` items. */
static void merge_sort(struct sort_item *items, struct sort_item *scratch, uint32_t count) {
    for (uint32_t first = 0; first < count; first += SHORT_RUN)
        insertion_sort(items + first, min_u32(SHORT_RUN, count - first));
    struct sort_item *from = items, *to = scratch;
    for (uint32_t width = SHORT_RUN; width < count; width *= 2) {
        for (uint32_t first = 0; first < count; first += 2 * width)
            merge_range(from, to, count, width, first, min_u32(first + 2 * width, count));
        struct sort_item *merged = to;
        to = from;
        from = merged;
    }
    if (from != items) memcpy(items, from, count * sizeof *items);
}

/* ---- Events ---- */

enum { CHUNK_SOURCES = 1024, PREFETCH_SOURCES = 8 };

enum step { STEP_FINISH, STEP_SORT, STEP_MERGE, STEP_WRITE };

struct events {
    enum step step;
    uint32_t width;            /* the length of the sorted runs of sources */
    struct sort_item *sources; /* the agents that have events */
    struct sort_item *scratch;
    uint32_t *chunk_events; /* the event count of each chunk of sources; for STEP_WRITE, their prefix sums */
    _Atomic uint32_t source_count;
    atomic_bool has_dropped;
    struct contact_accumulator accumulators[];
};

static size_t lay_out(struct events *events, char *memory, const struct solver_setup *setup) {
    const uint32_t batch_count = setup->capacity.events > 0 ? max_batches(setup) : 0;
    const size_t slots = (size_t)batch_count * TASK_SLOTS;
    struct bump_allocator allocator = {memory,
                                       sizeof *events + batch_count * sizeof(struct contact_accumulator)};
    BUMP_ARRAY(&allocator, events->sources, slots);
    BUMP_ARRAY(&allocator, events->scratch, slots);
    BUMP_ARRAY(&allocator, events->chunk_events, slots / CHUNK_SOURCES + 1);
    return allocator.used_bytes;
}

size_t events_bytes(const struct solver_setup *setup) {
    struct events unused;
    return lay_out(&unused, NULL, setup);
}

void events_begin_substep(struct crowd *crowd, uint32_t batch) {
    if (crowd->setup.capacity.events == 0) return;
    struct contact_accumulator *accumulator = &crowd->events.work->accumulators[batch];
    if (crowd->substep == 0)
        accumulator_clear(accumulator);
    else
        accumulator_scale_impulses(accumulator, crowd->events.velocity_fractions[(crowd->substep - 1) & 1U],
                                   crowd->batches[batch].first_slot);
}

static bool wants_events(const struct profile_params *profile) {
    return profile->surface.flags & JOSTLE_PROFILE_EVENTS;
}

void events_add_contact(struct crowd *crowd, uint32_t slot, const struct contact_impulse *contact) {
    if (crowd->setup.capacity.events == 0 || !(contact->impulse + contact->raw_impulse > 0.0f)) return;
    /* If both agents want events, only the one with the lower id records the contact. */
    if (contact->kind == JOSTLE_KIND_AGENT &&
        crowd->slots.entries[contact->other].id < crowd->slots.entries[slot].id &&
        wants_events(profile_of(crowd, contact->other)))
        return;
    accumulator_add(&crowd->events.work->accumulators[slot / TASK_SLOTS], slot % TASK_SLOTS, contact);
}

static bool is_reported(const struct crowd *crowd, uint32_t slot, const struct contact_sum *sum) {
    if (sum->impulse > profile_of(crowd, slot)->event_impulse) return true;
    if (sum->kind != JOSTLE_KIND_AGENT) return false;
    const struct profile_params *other = profile_of(crowd, sum->other);
    return wants_events(other) && sum->impulse > other->event_impulse;
}

/* Turns each agent's event count into its first event's offset, and lists the agents that are sources. */
static void append_sources(struct crowd *crowd, const struct batch *batch, uint16_t offsets[TASK_SLOTS]) {
    struct sort_item sources[TASK_SLOTS];
    uint32_t count = 0;
    uint16_t total = 0;
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot++) {
        const uint16_t own = offsets[slot % TASK_SLOTS];
        sources[count] = (struct sort_item){crowd->slots.entries[slot].id, slot, total, own};
        count += own > 0;
        offsets[slot % TASK_SLOTS] = total;
        total += own;
    }
    if (count == 0) return;
    /* Tasks append in any order, and the sort by id makes the result deterministic. */
    const uint32_t first = atomic_fetch_add(&crowd->events.work->source_count, count);
    memcpy(crowd->events.work->sources + first, sources, count * sizeof *sources);
}

/* Selects the batch's sums that exceed the event threshold, and groups them by agent. */
static void finish_batch(struct crowd *crowd, uint32_t index) {
    const struct batch *batch = &crowd->batches[index];
    struct contact_accumulator *accumulator = &crowd->events.work->accumulators[index];
    if (accumulator->count == 0) return;
    if (accumulator->ordinal_limit < MAX_CONTACT_SUMS) atomic_store(&crowd->events.work->has_dropped, true);
    accumulator_scale_impulses(
        accumulator, crowd->events.velocity_fractions[(crowd->params.substeps - 1) & 1U], batch->first_slot);

    uint16_t offsets[TASK_SLOTS] = {0}, reported[MAX_CONTACT_SUMS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < accumulator->count; i++) {
        const struct contact_sum *sum = &accumulator->sums[i];
        if (!is_reported(crowd, batch->first_slot + sum->agent, sum)) continue;
        reported[count++] = (uint16_t)i;
        offsets[sum->agent]++;
    }
    append_sources(crowd, batch, offsets);
    for (uint32_t i = 0; i < count; i++)
        accumulator->reported[offsets[accumulator->sums[reported[i]].agent]++] = reported[i];
}

static uint32_t source_chunk_end(const struct events *events, uint32_t chunk) {
    const uint32_t end = (chunk + 1) * CHUNK_SOURCES, count = atomic_load(&events->source_count);
    return min_u32(end, count);
}

static void sort_chunk(struct events *events, uint32_t chunk) {
    const uint32_t first = chunk * CHUNK_SOURCES, end = source_chunk_end(events, chunk);
    const struct sort_item *sorted = events->step == STEP_SORT ? events->sources : events->scratch;
    if (events->step == STEP_SORT)
        merge_sort(events->sources + first, events->scratch + first, end - first);
    else
        merge_range(events->sources, events->scratch, atomic_load(&events->source_count), events->width,
                    first, end);
    uint32_t count = 0;
    for (uint32_t i = first; i < end; i++) count += sorted[i].count;
    events->chunk_events[chunk] = count;
}

static jostle_event event_from(const struct crowd *crowd, uint32_t slot, uint64_t other_id,
                               const struct contact_sum *sum) {
    double start[3];
    start_position(crowd, slot, start);
    const double x = start[0] + sum->point.x, y = start[1] + sum->point.y, z = start[2] + sum->point.z;
    const bool z_up = crowd->params.z_axis == 2;
    const vec3 normal = sum->normal;
    /* Adding 0 turns -0 into +0, since the fast and general paths may differ in the sign of zero. */
    return (jostle_event){
        .id = crowd->slots.entries[slot].id,
        .other_id = other_id,
        .point = {x + 0.0, (z_up ? y : z) + 0.0, (z_up ? z : y) + 0.0},
        .normal = {normal.x + 0.0f, (z_up ? normal.y : normal.z) + 0.0f, (z_up ? normal.z : normal.y) + 0.0f},
        .impulse = sum->impulse,
        .other_kind = sum->kind,
    };
}

/* Writes a source's events of one kind from index `next`, as far as they fit. Returns the next free index. */
static uint32_t write_kind(const struct crowd *crowd, const struct sort_item *source, uint32_t kind,
                           uint32_t next, struct sort_item order[2][MAX_CONTACT_SUMS]) {
    const struct contact_accumulator *accumulator =
        &crowd->events.work->accumulators[source->index / TASK_SLOTS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < source->count; i++) {
        const uint32_t index = accumulator->reported[source->first + i],
                       other = accumulator->sums[index].other;
        if (accumulator->sums[index].kind != kind) continue;
        order[0][count++] = (struct sort_item){
            .id = kind == JOSTLE_KIND_AGENT ? crowd->slots.entries[other].id : other, .index = index};
    }
    if (count > 1) merge_sort(order[0], order[1], count);
    const struct sort_entry *entry = &crowd->slots.entries[source->index];
    for (uint32_t i = 0; i < count && next < crowd->events.count; i++, next++) {
        const struct contact_sum *sum = &accumulator->sums[order[0][i].index];
        crowd->frame.events[next] = event_from(crowd, source->index, order[0][i].id, sum);
        if (!crowd->frame.event_agents) continue;
        uint32_t *agents = crowd->frame.event_agents[next];
        agents[0] = entry->index;
        agents[1] = kind == JOSTLE_KIND_AGENT ? crowd->slots.entries[sum->other].index : UINT32_MAX;
    }
    return next;
}

/* Sources in id order are scattered in memory, and their sums are two dependent loads away. */
INLINE void prefetch_sources(const struct crowd *crowd, const struct sort_item *soon) {
    const struct sort_item *later = soon + PREFETCH_SOURCES;
    PREFETCH(&crowd->slots.entries[later->index]);
    PREFETCH(&crowd->events.work->accumulators[later->index / TASK_SLOTS].reported[later->first]);
    const struct contact_accumulator *accumulator =
        &crowd->events.work->accumulators[soon->index / TASK_SLOTS];
    for (uint32_t axis = 0; axis < 3; axis++) PREFETCH(START(crowd, soon->index, feet[axis]));
    for (uint32_t i = 0; i < soon->count && i < GUARANTEED_SUMS; i++)
        PREFETCH(&accumulator->sums[accumulator->reported[soon->first + i]]);
}

static void write_chunk(const struct crowd *crowd, uint32_t chunk) {
    const struct events *events = crowd->events.work;
    struct sort_item order[2][MAX_CONTACT_SUMS];
    uint32_t next = events->chunk_events[chunk];
    const uint32_t end = source_chunk_end(events, chunk);
    for (uint32_t i = chunk * CHUNK_SOURCES; i < end && next < crowd->events.count; i++) {
        if (i + 2 * PREFETCH_SOURCES < end) prefetch_sources(crowd, &events->sources[i + PREFETCH_SOURCES]);
        next = write_kind(crowd, &events->sources[i], JOSTLE_KIND_AGENT, next, order);
        next = write_kind(crowd, &events->sources[i], JOSTLE_KIND_GEOMETRY, next, order);
    }
}

static uint32_t plan_finish(struct crowd *crowd) {
    struct events *events = crowd->events.work;
    crowd->events.count = 0;
    crowd->events.truncated = crowd->setup.capacity.events == 0;
    if (crowd->events.truncated) return 0;
    (void)lay_out(events, (char *)events, &crowd->setup);
    atomic_init(&events->source_count, 0);
    atomic_init(&events->has_dropped, false);
    events->step = STEP_FINISH;
    return crowd->batch_count;
}

/* Returns the number of chunks of sources that have events within the capacity. */
static uint32_t plan_write(struct crowd *crowd, uint32_t chunk_count) {
    struct events *events = crowd->events.work;
    const uint32_t capacity = crowd->setup.capacity.events;
    uint32_t total = 0, chunk = 0;
    for (; chunk < chunk_count && total < capacity; chunk++) {
        const uint32_t own = events->chunk_events[chunk];
        events->chunk_events[chunk] = total;
        total += own;
    }
    crowd->events.count = min_u32(total, capacity);
    crowd->events.truncated = total > capacity || chunk < chunk_count || atomic_load(&events->has_dropped);
    events->step = STEP_WRITE;
    return chunk;
}

uint32_t events_plan_stage(struct crowd *crowd) {
    if (!crowd->has.events) return 0;
    if (crowd->stage == 0) return plan_finish(crowd);
    struct events *events = crowd->events.work;
    const uint32_t count = atomic_load(&events->source_count);
    const uint32_t chunk_count = (count + CHUNK_SOURCES - 1) / CHUNK_SOURCES;
    if (events->step == STEP_WRITE) return 0;
    if (events->step == STEP_FINISH) {
        events->step = STEP_SORT;
        events->width = CHUNK_SOURCES;
        return count > 0 ? chunk_count : plan_write(crowd, 0);
    }
    if (events->step == STEP_MERGE) {
        struct sort_item *merged = events->scratch;
        events->scratch = events->sources;
        events->sources = merged;
        events->width *= 2;
    }
    events->step = STEP_MERGE;
    return events->width < count ? chunk_count : plan_write(crowd, chunk_count);
}

void events_run_task(struct crowd *crowd, uint32_t task) {
    if (crowd->stage == 0)
        finish_batch(crowd, task);
    else if (crowd->events.work->step == STEP_WRITE)
        write_chunk(crowd, task);
    else
        sort_chunk(crowd->events.work, task);
}
