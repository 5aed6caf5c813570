/* All of one id's events lie in one ledger. So the frame sorts only the agents that have any, its speakers,
 * and each speaker's few are put in order as they are written. */
#include "daemon/engine/physics/events.h"

#include "daemon/engine/physics/carve.h"
#include "daemon/engine/physics/compiler.h"
#include "daemon/engine/physics/ledger.h"
#include "daemon/engine/physics/merge_sort.h"

enum { PIECE_SPEAKERS = 1024, PREFETCH_SPEAKERS = 8 };

enum step { STEP_CLOSE, STEP_SORT, STEP_MERGE, STEP_WRITE };

struct events {
    enum step step;
    uint32_t width;          /* of the runs that are sorted */
    struct ranked *speakers; /* each is a slot, and a stretch of its ledger's reported accounts */
    struct ranked *spare;
    uint32_t *piece_events; /* how many each piece of speakers has; for writing, how many come before it */
    _Atomic uint32_t speaker_count;
    atomic_bool has_dropped;
    struct ledger ledgers[];
};

static size_t lay_out(struct events *events, char *memory, const struct solver_setup *setup) {
    const uint32_t tiers = setup->max_agents < MAX_TIERS ? setup->max_agents : MAX_TIERS;
    const uint32_t batch_count = setup->room.events > 0 ? setup->max_agents / TASK_SLOTS + tiers : 0;
    const size_t slots = (size_t)batch_count * TASK_SLOTS;
    struct carver carver = {memory, sizeof *events + batch_count * sizeof(struct ledger)};
    events->speakers = carve(&carver, slots, sizeof *events->speakers);
    events->spare = carve(&carver, slots, sizeof *events->spare);
    events->piece_events = carve(&carver, slots / PIECE_SPEAKERS + 1, sizeof *events->piece_events);
    return carver.used_bytes;
}

size_t events_bytes(const struct solver_setup *setup) {
    struct events unused;
    return lay_out(&unused, NULL, setup);
}

void events_begin_substep(struct crowd *crowd, uint32_t batch) {
    if (crowd->setup.room.events == 0) return;
    struct ledger *ledger = &crowd->events->ledgers[batch];
    if (crowd->substep == 0)
        ledger_clear(ledger);
    else
        ledger_settle(ledger, crowd->felt[(crowd->substep - 1) & 1U], crowd->batches[batch].first_slot);
}

static const struct profile_rules *profile_of(const struct crowd *crowd, uint32_t slot) {
    return &crowd->profiles[crowd->slots.natures[slot].traits & TRAIT_PROFILE];
}

static bool asks(const struct profile_rules *profile) {
    return profile->surface.flags & JOSTLE_PROFILE_EVENTS;
}

void events_note(struct crowd *crowd, uint32_t slot, const struct touch *touch) {
    if (crowd->setup.room.events == 0 || !(touch->impulse + touch->push > 0.0f)) return;
    if (touch->kind == JOSTLE_KIND_AGENT && crowd->members[touch->other].id < crowd->members[slot].id &&
        asks(profile_of(crowd, touch->other)))
        return;
    ledger_add(&crowd->events->ledgers[slot / TASK_SLOTS], slot % TASK_SLOTS, touch);
}

static bool is_reported(const struct crowd *crowd, uint32_t slot, const struct account *account) {
    if (account->impulse > profile_of(crowd, slot)->event_impulse) return true;
    if (account->kind != JOSTLE_KIND_AGENT) return false;
    const struct profile_rules *other = profile_of(crowd, account->other);
    return asks(other) && account->impulse > other->event_impulse;
}

/* Turns each member's count of events into the place of its first, and hands in those that have any. */
static void enlist_speakers(struct crowd *crowd, const struct batch *batch, uint16_t places[TASK_SLOTS]) {
    struct ranked speakers[TASK_SLOTS];
    uint32_t count = 0;
    uint16_t total = 0;
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot++) {
        const uint16_t own = places[slot % TASK_SLOTS];
        speakers[count] = (struct ranked){crowd->members[slot].id, slot, total, own};
        count += own > 0;
        places[slot % TASK_SLOTS] = total;
        total += own;
    }
    if (count == 0) return;
    /* Tasks come here in any order, which sorting by id undoes. */
    const uint32_t first = atomic_fetch_add(&crowd->events->speaker_count, count);
    memcpy(crowd->events->speakers + first, speakers, count * sizeof *speakers);
}

static void close_ledger(struct crowd *crowd, uint32_t index) {
    const struct batch *batch = &crowd->batches[index];
    struct ledger *ledger = &crowd->events->ledgers[index];
    if (ledger->count == 0) return;
    if (ledger->rank_limit < LEDGER_ACCOUNTS) atomic_store(&crowd->events->has_dropped, true);
    ledger_settle(ledger, crowd->felt[(crowd->rules.substeps - 1) & 1U], batch->first_slot);

    uint16_t places[TASK_SLOTS] = {0}, reported[LEDGER_ACCOUNTS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < ledger->count; i++) {
        const struct account *account = &ledger->accounts[i];
        if (!is_reported(crowd, batch->first_slot + account->member, account)) continue;
        reported[count++] = (uint16_t)i;
        places[account->member]++;
    }
    enlist_speakers(crowd, batch, places);
    for (uint32_t i = 0; i < count; i++)
        ledger->reported[places[ledger->accounts[reported[i]].member]++] = reported[i];
}

static uint32_t piece_end(const struct events *events, uint32_t piece) {
    const uint32_t end = (piece + 1) * PIECE_SPEAKERS, count = atomic_load(&events->speaker_count);
    return end < count ? end : count;
}

static void sort_piece(struct events *events, uint32_t piece) {
    const uint32_t first = piece * PIECE_SPEAKERS, end = piece_end(events, piece);
    const struct ranked *sorted = events->step == STEP_SORT ? events->speakers : events->spare;
    if (events->step == STEP_SORT)
        merge_sort(events->speakers + first, events->spare + first, end - first);
    else
        merge_piece(events->speakers, events->spare, atomic_load(&events->speaker_count), events->width,
                    first, end);
    uint32_t count = 0;
    for (uint32_t i = first; i < end; i++) count += sorted[i].count;
    events->piece_events[piece] = count;
}

static jostle_event event_from(const struct crowd *crowd, uint32_t slot, uint64_t other_id,
                               const struct account *account) {
    double start[3];
    start_of(crowd, slot, start);
    const double x = start[0] + account->point.x, y = start[1] + account->point.y,
                 z = start[2] + account->point.z;
    const bool z_up = crowd->rules.z_axis == 2;
    const vec3 normal = account->normal;
    /* Adding 0 turns -0 into 0, on which the kernels' short cuts need not agree. */
    return (jostle_event){
        .id = crowd->members[slot].id,
        .other_id = other_id,
        .point = {x + 0.0, (z_up ? y : z) + 0.0, (z_up ? z : y) + 0.0},
        .normal = {normal.x + 0.0f, (z_up ? normal.y : normal.z) + 0.0f, (z_up ? normal.z : normal.y) + 0.0f},
        .impulse = account->impulse,
        .other_kind = account->kind,
    };
}

/* Writes a speaker's events of one kind from `next` on, as far as there is room. Returns their end. */
static uint32_t write_kind(const struct crowd *crowd, const struct ranked *speaker, uint32_t kind,
                           uint32_t next, struct ranked order[2][LEDGER_ACCOUNTS]) {
    const struct ledger *ledger = &crowd->events->ledgers[speaker->place / TASK_SLOTS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < speaker->count; i++) {
        const uint32_t index = ledger->reported[speaker->first + i], other = ledger->accounts[index].other;
        if (ledger->accounts[index].kind != kind) continue;
        order[0][count++] = (struct ranked){
            .id = kind == JOSTLE_KIND_AGENT ? crowd->members[other].id : other, .place = index};
    }
    if (count > 1) merge_sort(order[0], order[1], count);
    const struct entry *member = &crowd->members[speaker->place];
    for (uint32_t i = 0; i < count && next < crowd->event_count; i++, next++) {
        const struct account *account = &ledger->accounts[order[0][i].place];
        crowd->frame.events[next] = event_from(crowd, speaker->place, order[0][i].id, account);
        if (!crowd->frame.event_agents) continue;
        uint32_t *agents = crowd->frame.event_agents[next];
        agents[0] = member->index;
        agents[1] = kind == JOSTLE_KIND_AGENT ? crowd->members[account->other].index : UINT32_MAX;
    }
    return next;
}

/* Speakers in order of id are all over memory, and each is two loads away from its records. */
INLINE void prefetch_speakers(const struct crowd *crowd, const struct ranked *soon) {
    const struct ranked *later = soon + PREFETCH_SPEAKERS;
    PREFETCH(&crowd->members[later->place]);
    PREFETCH(&crowd->events->ledgers[later->place / TASK_SLOTS].reported[later->first]);
    const struct ledger *ledger = &crowd->events->ledgers[soon->place / TASK_SLOTS];
    for (uint32_t axis = 0; axis < 3; axis++) PREFETCH(START(crowd, soon->place, feet[axis]));
    for (uint32_t i = 0; i < soon->count && i < SURE_ACCOUNTS; i++)
        PREFETCH(&ledger->accounts[ledger->reported[soon->first + i]]);
}

static void write_piece(const struct crowd *crowd, uint32_t piece) {
    const struct events *events = crowd->events;
    struct ranked order[2][LEDGER_ACCOUNTS];
    uint32_t next = events->piece_events[piece];
    const uint32_t end = piece_end(events, piece);
    for (uint32_t i = piece * PIECE_SPEAKERS; i < end && next < crowd->event_count; i++) {
        if (i + 2 * PREFETCH_SPEAKERS < end)
            prefetch_speakers(crowd, &events->speakers[i + PREFETCH_SPEAKERS]);
        next = write_kind(crowd, &events->speakers[i], JOSTLE_KIND_AGENT, next, order);
        next = write_kind(crowd, &events->speakers[i], JOSTLE_KIND_GEOMETRY, next, order);
    }
}

static uint32_t plan_close(struct crowd *crowd) {
    struct events *events = crowd->events;
    crowd->event_count = 0;
    crowd->events_truncated = crowd->setup.room.events == 0;
    if (crowd->events_truncated) return 0;
    (void)lay_out(events, (char *)events, &crowd->setup);
    atomic_init(&events->speaker_count, 0);
    atomic_init(&events->has_dropped, false);
    events->step = STEP_CLOSE;
    return crowd->batch_count;
}

/* Returns how many pieces have events that fit. */
static uint32_t plan_write(struct crowd *crowd, uint32_t piece_count) {
    struct events *events = crowd->events;
    const uint32_t room = crowd->setup.room.events;
    uint32_t total = 0, piece = 0;
    for (; piece < piece_count && total < room; piece++) {
        const uint32_t own = events->piece_events[piece];
        events->piece_events[piece] = total;
        total += own;
    }
    crowd->event_count = total < room ? total : room;
    crowd->events_truncated = total > room || piece < piece_count || atomic_load(&events->has_dropped);
    events->step = STEP_WRITE;
    return piece;
}

uint32_t events_plan_pass(struct crowd *crowd, uint32_t pass) {
    if (pass == 0) return plan_close(crowd);
    struct events *events = crowd->events;
    const uint32_t count = atomic_load(&events->speaker_count);
    const uint32_t piece_count = (count + PIECE_SPEAKERS - 1) / PIECE_SPEAKERS;
    if (events->step == STEP_WRITE) return 0;
    if (events->step == STEP_CLOSE) {
        events->step = STEP_SORT;
        events->width = PIECE_SPEAKERS;
        return count > 0 ? piece_count : plan_write(crowd, 0);
    }
    if (events->step == STEP_MERGE) {
        struct ranked *merged = events->spare;
        events->spare = events->speakers;
        events->speakers = merged;
        events->width *= 2;
    }
    events->step = STEP_MERGE;
    return events->width < count ? piece_count : plan_write(crowd, piece_count);
}

void events_run_task(struct crowd *crowd, uint32_t pass, uint32_t task) {
    if (pass == 0)
        close_ledger(crowd, task);
    else if (crowd->events->step == STEP_WRITE)
        write_piece(crowd, task);
    else
        sort_piece(crowd->events, task);
}
