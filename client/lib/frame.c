/* The public functions that begin, fill, submit and wait for frames. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/lib/continuation.h"
#include "client/lib/error.h"
#include "client/lib/levels.h"
#include "client/lib/world.h"
#include "shm/base/clock.h"
#include "shm/validate/queries.h"
#include "shm/validate/records.h"

#define DEFAULT_DT_S (1.0f / 60.0f)

/* ---- Beginning */

static struct slot *slot_of(jostle_world *world, uint64_t sequence) {
    return &world->slots[ring_slot(&world->backend->ring, sequence)];
}

static struct slot_levels *levels_of(const jostle_world *world, uint64_t sequence) {
    return &world->slot_levels[ring_slot(&world->backend->ring, sequence)];
}

static jostle_frame empty_frame(const struct frame *arrays, const struct record_counts *capacity) {
    jostle_frame frame = {.dt = DEFAULT_DT_S, .max_levels = MAX_LISTED_LEVELS};
#define SET_POINTER(id, name, record, access, ...) \
    IF_IN_PLACE_##access(frame.name = arrays->arrays[ARRAY_##id];)
#define SET_CAPACITY(id, name, record, access, ...) IF_IN_PLACE_##access(frame.max_##name = capacity->name;)
    FRAME_ARRAYS(SET_POINTER)
    COUNTED_ARRAYS(SET_CAPACITY)
    return frame;
}

/* The frame gets the input arrays of the last one submitted, or else those that follow them in the ring. */
static struct slot *begin_slot(jostle_world *world, bool keeps_inputs) {
    const struct ring *ring = &world->backend->ring;
    const uint64_t sequence = world->submitted + 1;
    const uint32_t last_lag = world->submitted > 0 ? slot_of(world, world->submitted)->input_lag : 0;
    const struct frame_header header = {.input_lag = (last_lag + keeps_inputs) % ring->slot_count};
    const struct frame arrays = ring_frame(ring, &header, sequence);
    struct slot *slot = slot_of(world, sequence);
    *slot = (struct slot){empty_frame(&arrays, &ring->capacity), world, sequence,
                          .input_lag = header.input_lag, .arrays = arrays};
    slot->frame.levels = levels_of(world, sequence)->listed;
    world->begun = sequence;
    return slot;
}

jostle_status jostle_begin_frame(jostle_world *world, jostle_frame **frame) {
    if (!world || !frame)
        return client_fail(JOSTLE_E_INVALID, "jostle_begin_frame: %s is NULL", world ? "frame" : "world");
    const uint32_t slot_count = world->backend->ring.slot_count;
    if (world->submitted + 1 - world->waited > slot_count)
        return client_fail(JOSTLE_E_BUSY,
                           "all %u slots of the ring are in use; wait for frame %" PRIu64 " first",
                           slot_count, world->waited + 1);
    *frame = &begin_slot(world, false)->frame;
    return JOSTLE_OK;
}

/* A new level may get a freed one's address. So a destroyed level is replaced by one that jostle_submit
 * refuses, and any other is not freed before the frame is solved. */
static const jostle_level *keep_level(const jostle_world *world, struct named_level named) {
    static const jostle_level destroyed;
    jostle_level *level = levels_find(&world->backend->levels, named.address);
    if (!level || level->id != named.id) return named.address ? &destroyed : NULL;
    level->last_sequence = world->begun;
    return level;
}

static void keep_levels(const jostle_world *world, jostle_frame *frame, const struct slot *last) {
    const struct named_level *named = levels_of(world, world->submitted)->named;
    frame->level = keep_level(world, named[0]);
    frame->level_count = last->listed_count;
    for (uint32_t i = 0; i < frame->level_count; i++) frame->levels[i] = keep_level(world, named[i + 1]);
}

jostle_status jostle_continue_frame(jostle_world *world, jostle_frame **frame) {
    if (!world || !frame)
        return client_fail(JOSTLE_E_INVALID, "jostle_continue_frame: %s is NULL", world ? "frame" : "world");
    if (world->begun != world->submitted)
        return client_fail(JOSTLE_E_INVALID, "frame %" PRIu64 " is begun; submit it before continuing",
                           world->begun);
    if (world->waited != world->submitted)
        return client_fail(JOSTLE_E_BUSY, "wait for frame %" PRIu64 " before continuing from it",
                           world->submitted);
    if (world->submitted == 0) return jostle_begin_frame(world, frame);

    /* While a member of a shared world is late, the daemon reads its last frame, which must stay as it is. */
    struct slot *last = slot_of(world, world->submitted), *slot = begin_slot(world, world->name[0] == '\0');
    last->is_continued = true;
    continuation_keep_state(&slot->frame, &slot->arrays, &last->arrays);
    keep_levels(world, &slot->frame, last);
    if (ring_report(&world->backend->ring, world->submitted)->status == JOSTLE_OK)
        continuation_apply_results(&slot->frame, &last->arrays);
    *frame = &slot->frame;
    return JOSTLE_OK;
}

/* ---- Appending, from any threads. Relaxed atomics are enough, because the game must order these calls
 * before the submit, just as it must order its threads' writes to the frame's arrays. */

static jostle_status check_append(const char *function, const jostle_frame *frame, const void *record) {
    if (!frame || !record)
        return client_fail(JOSTLE_E_INVALID, "%s: %s is NULL", function, frame ? "the record" : "frame");
    if (atomic_load_explicit(&((const struct slot *)frame)->sequence, memory_order_relaxed) == 0)
        return client_fail(JOSTLE_E_INVALID, "%s: the frame has been submitted; begin the next", function);
    return JOSTLE_OK;
}

static float units_of(const jostle_frame *frame) {
    return ((const struct slot *)frame)->world->options.units_per_metre;
}

static jostle_status fail_full(enum frame_array array, const struct record_counts *capacity) {
    return client_fail(JOSTLE_E_CAPACITY, "the frame is full: the world was opened with max_%s %u",
                       array_info(array)->name, capacity->of[array]);
}

static jostle_status append(jostle_frame *frame, enum frame_array array, const void *record,
                            size_t record_bytes) {
    struct slot *slot = (struct slot *)frame;
    const struct ring *ring = &slot->world->backend->ring;
    const uint64_t index = atomic_fetch_add_explicit(&slot->append_counts[array], 1, memory_order_relaxed);
    if (index >= ring->capacity.of[array]) return fail_full(array, &ring->capacity);
    unsigned char *records = slot->arrays.arrays[array];
    memcpy(records + index * record_bytes, record, record_bytes);
    return JOSTLE_OK;
}

jostle_status jostle_add_push(jostle_frame *frame, const jostle_push *push) {
    struct error error;
    const jostle_status status = check_append(__func__, frame, push);
    if (status != JOSTLE_OK) return status;
    return check_push(push, units_of(frame), &error) ? append(frame, ARRAY_PUSHES, push, sizeof *push)
                                                     : client_fail_error(&error);
}

jostle_status jostle_add_blast(jostle_frame *frame, const jostle_blast *blast) {
    struct error error;
    const jostle_status status = check_append(__func__, frame, blast);
    if (status != JOSTLE_OK) return status;
    return check_blast(blast, units_of(frame), &error) ? append(frame, ARRAY_BLASTS, blast, sizeof *blast)
                                                       : client_fail_error(&error);
}

struct query_tally {
    uint32_t queries, hits;
};

static struct query_tally unpack_tally(uint64_t bits) {
    return (struct query_tally){(uint32_t)bits, (uint32_t)(bits >> 32)};
}

/* Adds the queries up to `count` that the game has written by hand. As in the solver, a bad one has no hits.
 */
static struct query_tally count_written(const struct slot *slot, struct query_tally tally, uint32_t count) {
    const jostle_options *options = &slot->world->options;
    struct error unused;
    for (; tally.queries < count; tally.queries++) {
        const jostle_query *query = &slot->arrays.queries[tally.queries];
        if (tally.hits <= MAX_HITS &&
            check_query(query, options->units_per_metre, up_index(options->up_axis), &unused))
            tally.hits += hits_wanted(query);
    }
    return tally;
}

/* One exchange takes both the index and the hits, so a call that fails takes neither. The frame's count is
 * raised afterwards, so it exceeds the tally only if the game has raised it. */
static jostle_status reserve_query(struct slot *slot, uint32_t hits, uint32_t *index) {
    const struct record_counts *capacity = &slot->world->backend->ring.capacity;
    _Atomic uint32_t *count = (_Atomic uint32_t *)&slot->frame.query_count;
    uint32_t written = atomic_load(count);
    uint64_t seen = atomic_load(&slot->query_tally);
    struct query_tally tally;
    do {
        if (written >= capacity->queries || unpack_tally(seen).queries == capacity->queries)
            return fail_full(ARRAY_QUERIES, capacity);
        tally = count_written(slot, unpack_tally(seen), written);
        if (tally.hits + hits > capacity->hits)
            return client_fail(JOSTLE_E_CAPACITY,
                               "the query wants %u hits, the frame's queries have reserved %u, and the world "
                               "was opened with max_hits %u",
                               hits, tally.hits, capacity->hits);
    } while (!atomic_compare_exchange_weak(&slot->query_tally, &seen,
                                           (uint64_t)(tally.hits + hits) << 32 | (tally.queries + 1)));
    *index = tally.queries;
    while (written <= *index && !atomic_compare_exchange_weak(count, &written, *index + 1)) {
    }
    return JOSTLE_OK;
}

jostle_status jostle_add_query(jostle_frame *frame, const jostle_query *query, uint32_t *index) {
    jostle_status status = check_append(__func__, frame, query);
    if (status != JOSTLE_OK) return status;
    struct slot *slot = (struct slot *)frame;
    struct error error;
    if (!check_query(query, units_of(frame), up_index(slot->world->options.up_axis), &error))
        return client_fail_error(&error);
    uint32_t reserved = 0;
    status = reserve_query(slot, hits_wanted(query), &reserved);
    if (status != JOSTLE_OK) return status;
    ((jostle_query *)slot->arrays.arrays[ARRAY_QUERIES])[reserved] = *query;
    if (index) *index = reserved;
    return JOSTLE_OK;
}

/* ---- Submitting */

static struct frame_header header_of(const struct slot *slot, const struct ring *ring) {
    struct frame_header header = {.game_tick = slot->frame.game_tick,
                                  .flags = slot->frame.flags,
                                  .dt = slot->frame.dt,
                                  .input_lag = slot->input_lag};
    for (int array = 0; array < OPTIONAL_ARRAY_COUNT; array++) {
        const uint64_t call_count = atomic_load_explicit(&slot->append_counts[array], memory_order_relaxed);
        header.counts.of[array] =
            call_count < ring->capacity.of[array] ? (uint32_t)call_count : ring->capacity.of[array];
    }
#define GET_COUNT(id, name, record, access, ...) \
    IF_IN_PLACE_##access(header.counts.name = slot->frame.record##_count;)
    COUNTED_ARRAYS(GET_COUNT)
    return header;
}

/* If a game pointed the frame at arrays of its own, the stale records in the ring would be solved instead. */
static bool check_pointers(const jostle_frame *given, const struct frame *frame, struct error *error) {
    const char *changed = NULL;
#define CHECK_POINTER(id, name, record, access, ...) \
    IF_IN_PLACE_##access(if (given->name != frame->name) changed = #name;)
    FRAME_ARRAYS(CHECK_POINTER)
    return !changed || error_set(error, "the frame's %s pointer was changed; write into its arrays", changed);
}

/* It uses the ring's capacities, because a game can overwrite those in the frame. */
static bool check_frame(const jostle_world *world, const jostle_frame *given,
                        const struct frame_header *header, struct error *error) {
    const struct backend *backend = world->backend;
    const struct frame frame = ring_frame(&backend->ring, header, world->begun);
    if (!check_dt(frame.dt, error) || !check_record_counts(&frame.counts, &backend->ring.capacity, error))
        return false;
    if (given->reserved | given->reserved_2)
        return error_set(error, "the frame's reserved field is %u; it must be 0",
                         given->reserved | given->reserved_2);
    const uint32_t unknown_flags = given->flags & ~(uint32_t)JOSTLE_FRAME_HASH_INPUTS;
    if (unknown_flags) return error_set(error, "the frame's flags have the unknown bits 0x%x", unknown_flags);
    if (!check_pointers(given, &frame, error)) return false;
    for (enum frame_array array = 0; array < (int)COUNTED_ARRAY_COUNT; array++)
        if (array_info(array)->access == ACCESS_IN_PLACE &&
            !check_records(&frame, array, 0, frame.counts.of[array], &backend->params.settings, error))
            return false;
    return true;
}

static jostle_status fail_level(uint32_t index, bool is_known) {
    char name[32] = "level";
    if (index > 0) (void)snprintf(name, sizeof name, "levels[%u]", index - 1);
    return is_known ? client_fail(JOSTLE_E_BUSY, "the frame's %s is not built; see jostle_wait_level", name)
                    : client_fail(JOSTLE_E_INVALID,
                                  "the frame's %s is destroyed, or belongs to another world", name);
}

/* Fills in the slot's levels from the game's pointers. */
static jostle_status find_levels(const jostle_world *world, struct slot *slot) {
    const jostle_frame *frame = &slot->frame;
    struct slot_levels *levels = levels_of(world, world->begun);
    if (frame->levels != levels->listed)
        return client_fail(JOSTLE_E_INVALID, "the frame's levels pointer was changed; write into its arrays");
    if (frame->level_count > MAX_LISTED_LEVELS)
        return client_fail(JOSTLE_E_INVALID, "level_count is %u; it must be at most %d", frame->level_count,
                           MAX_LISTED_LEVELS);
    slot->listed_count = frame->level_count;
    slot->level_count = 0;
    for (uint32_t i = 0; i <= slot->listed_count; i++) {
        const jostle_level *address = i == 0 ? frame->level : levels->listed[i - 1];
        jostle_level *level = levels_find(&world->backend->levels, address);
        if (address && !(level && level->is_built)) return fail_level(i, level != NULL);
        levels->named[i] = (struct named_level){level, level ? level->id : 0};
        if (level) levels->submitted[slot->level_count++] = level;
    }
    return JOSTLE_OK;
}

/* Returns whether the solver holds them all. One that a restarted daemon has refused gets another try. */
static bool send_level_ids(const jostle_world *world, const struct slot *slot) {
    volatile uint64_t *ids = ring_level_ids(&world->backend->ring, world->submitted);
    bool are_held = true;
    for (uint32_t i = 0; i < slot->level_count; i++) {
        jostle_level *level = levels_of(world, world->submitted)->submitted[i];
        ids[i] = level->id;
        level->last_sequence = world->submitted;
        are_held &= level->state == LEVEL_HELD;
        if (level->state == LEVEL_REFUSED) level_set_state(&world->backend->levels, level, LEVEL_NOT_SENT);
    }
    return are_held;
}

jostle_status jostle_submit(jostle_world *world, uint64_t *sequence) {
    if (!world) return client_fail(JOSTLE_E_INVALID, "jostle_submit: world is NULL");
    if (world->begun == world->submitted)
        return client_fail(JOSTLE_E_INVALID, "no frame is begun; call jostle_begin_frame first");
    struct backend *backend = world->backend;
    struct slot *slot = slot_of(world, world->begun);
    struct frame_header header = header_of(slot, &backend->ring);
    struct error error;
    if (!check_frame(world, &slot->frame, &header, &error)) return client_fail_error(&error);
    levels_take_arrivals(&backend->levels);
    const jostle_status status = find_levels(world, slot);
    if (status != JOSTLE_OK) return status;

    world->submitted = world->begun;
    atomic_store_explicit(&slot->sequence, 0, memory_order_relaxed);
    header.level_count = slot->level_count;
    const bool has_levels = send_level_ids(world, slot);
    slot->arrays = ring_frame(&backend->ring, &header, world->submitted);
    ring_submit(&backend->ring, world->submitted, &header);
    backend_submit(backend, levels_of(world, world->submitted)->submitted, slot->level_count);
    /* A restarted daemon may lack a level, and only calls to jostle_wait see its upload through. */
    if (has_levels) levels_advance(backend);
    if (world->is_polled && !(has_levels && backend_is_ready(backend))) backend_signal(backend);
    if (sequence) *sequence = world->submitted;
    return JOSTLE_OK;
}

/* ---- Waiting */

static bool is_solved(const jostle_world *world, uint64_t sequence) {
    return ring_solved(&world->backend->ring) >= sequence;
}

static jostle_status check_sequence(const jostle_world *world, uint64_t sequence) {
    if (sequence == 0 || sequence > world->submitted)
        return client_fail(JOSTLE_E_INVALID,
                           "sequence is %" PRIu64 "; sequences count from 1, and %" PRIu64
                           " frames are submitted",
                           sequence, world->submitted);
    if (world->begun - sequence >= world->info.ring_slots)
        return client_fail(JOSTLE_E_EXPIRED, "the slot of frame %" PRIu64 " has been begun again", sequence);
    return JOSTLE_OK;
}

/* The back end is always drained before the fence is read, so that draining never discards an unseen wake-up.
 */
static jostle_status wait_for_fence(jostle_world *world, uint64_t sequence, int timeout_ms) {
    struct backend *backend = world->backend;
    const uint64_t deadline_ns = deadline_after_ms(timeout_ms);
    /* A wait that is sure to sleep saves a system call by not draining first. */
    bool is_drained = timeout_ms < 0 && backend_is_ready(backend);
    for (jostle_status status = JOSTLE_OK;;) {
        if (status == JOSTLE_OK && !is_drained) status = backend_drain(backend);
        /* This is read before the fence, so that it cannot belong to a frame after the awaited one. */
        jostle_level *level = world_missing_level(world);
        if (is_solved(world, sequence)) return JOSTLE_OK;
        if (status == JOSTLE_OK) status = backend_reconnect_or_upload(backend, level);
        if (status != JOSTLE_OK) return status;
        if (backend_help(backend, sequence, deadline_ns)) return JOSTLE_OK;
        if (timeout_ms >= 0 && monotonic_ns() >= deadline_ns)
            return client_fail(JOSTLE_E_TIMEOUT, "frame %" PRIu64 " is not solved after %d ms%s", sequence,
                               timeout_ms, backend_is_ready(backend) ? "" : backend_why_not_ready());
        status = backend_sleep(backend, deadline_ns, &is_drained);
    }
}

/* Wake-ups are sent only while a game asks for them. A game that polls asks all the time. */
static jostle_status wait_with_wake(jostle_world *world, uint64_t sequence, int timeout_ms) {
    if (is_solved(world, sequence)) return JOSTLE_OK;
    const bool must_ask = !world->is_polled && timeout_ms != 0;
    if (must_ask) ring_ask_for_wake(&world->backend->ring, true);
    const jostle_status status = wait_for_fence(world, sequence, timeout_ms);
    if (must_ask) ring_ask_for_wake(&world->backend->ring, false);
    return status;
}

static jostle_output make_output(const struct frame *frame, const struct frame_report *report) {
    /* Without goals the solver leaves the orders alone, so the submitted ones are up to date. */
    const jostle_order *orders = report->counts.goals > 0 ? frame->next_orders : frame->orders;
    return (jostle_output){.sequence = frame->sequence,
                           .tick = report->tick,
                           .hash = report->hash,
                           .agent_count = report->counts.agents,
                           .rejected_count = report->rejected_count,
                           .member_count = report->member_count,
                           .flags = report->flags,
                           .results = frame->results,
                           .solve_ns = report->solve_ns,
                           .register_ns = report->phase_ns[PHASE_REGISTER],
                           .gather_ns = report->phase_ns[PHASE_GATHER],
                           .substep_ns = report->phase_ns[PHASE_SUBSTEP],
                           .writeback_ns = report->phase_ns[PHASE_WRITEBACK],
                           .query_ns = report->phase_ns[PHASE_QUERY],
                           .answers = frame->answers,
                           .hits = frame->hits,
                           .events = frame->events,
                           .query_count = report->counts.queries,
                           .event_count = report->counts.events,
                           .orders = orders,
                           .resting_count = report->resting_count,
                           .changes = frame->changes,
                           .input_hash = frame->flags & JOSTLE_FRAME_HASH_INPUTS ? report->input_hash : 0};
}

static jostle_status collect(jostle_world *world, uint64_t sequence, const jostle_output **output) {
    const struct ring *ring = &world->backend->ring;
    const struct frame_report *report = ring_report(ring, sequence);
    levels_collect(world->backend);
    levels_advance(world->backend);
    if (sequence > world->waited) {
        world->waited = sequence;
        world_signal_if_due(world);
    }
    if (report->status) return client_fail_remote(report->status, report->text, sizeof report->text);

    jostle_output *filled = &world->outputs[ring_slot(ring, sequence)];
    /* An output that was returned before is not rewritten, because other threads may be reading it. */
    if (filled->sequence != sequence) *filled = make_output(&slot_of(world, sequence)->arrays, report);
    if (output) *output = filled;
    return JOSTLE_OK;
}

jostle_status jostle_wait(jostle_world *world, uint64_t sequence, int timeout_ms,
                          const jostle_output **output) {
    if (!world) return client_fail(JOSTLE_E_INVALID, "jostle_wait: world is NULL");
    /* A game that polls relies on every call to drain its descriptor. A build's reply lets the next one
     * start. */
    const bool must_drain = world->is_polled || world->backend->levels.pending_count > 0;
    jostle_status status = must_drain ? backend_drain(world->backend) : JOSTLE_OK;
    if (status != JOSTLE_OK && sequence > world->waited && !is_solved(world, sequence)) return status;
    status = check_sequence(world, sequence);
    if (status == JOSTLE_OK) status = wait_with_wake(world, sequence, timeout_ms);
    return status == JOSTLE_OK ? collect(world, sequence, output) : status;
}

uint32_t jostle_next_moved(const jostle_output *output, uint32_t from) {
    if (!output) return 0;
    return next_change(output->changes, CHANGE_MOVED, from, output->agent_count);
}

static struct agent_records records_of(const struct frame *frame, uint32_t index) {
    struct agent_records records = {.agent = frame->agents[index],
                                    .handoff = frame->handoffs[index],
                                    .profile_count = frame->counts.profiles};
    if (frame->counts.goals > 0) records.order = frame->orders[index];
    for (uint32_t i = 0; i < frame->counts.goals; i++)
        records.goal_count += frame->goals[i].id == records.order.goal;
    return records;
}

jostle_status jostle_explain_rejection(jostle_world *world, uint64_t sequence, uint32_t index,
                                       const char **reason) {
    if (!world || !reason)
        return client_fail(JOSTLE_E_INVALID, "jostle_explain_rejection: %s is NULL",
                           world ? "reason" : "world");
    const jostle_status status = check_sequence(world, sequence);
    if (status != JOSTLE_OK) return status;
    if (sequence > world->waited)
        return client_fail(JOSTLE_E_INVALID, "frame %" PRIu64 " has not been waited for", sequence);
    if (slot_of(world, sequence)->is_continued)
        return client_fail(JOSTLE_E_EXPIRED,
                           "frame %" PRIu64 " has been continued; ask before jostle_continue_frame",
                           sequence);

    const struct ring *ring = &world->backend->ring;
    const uint32_t result_count = ring_report(ring, sequence)->counts.agents;
    if (index >= result_count)
        return client_fail(JOSTLE_E_INVALID, "index is %u, and frame %" PRIu64 " has results for %u agents",
                           index, sequence, result_count);

    const struct frame *frame = &slot_of(world, sequence)->arrays;
    *reason = frame->results[index].flags & JOSTLE_RESULT_REJECTED ? world->rejection.text : NULL;
    if (*reason) {
        const struct agent_records records = records_of(frame, index);
        explain_rejection(&records, world->options.units_per_metre, &world->rejection);
    }
    return JOSTLE_OK;
}
