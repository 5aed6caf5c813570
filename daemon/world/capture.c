#include "daemon/world/capture.h"

#include <string.h>

#include "shm/base/clock.h"

enum { TASK_BYTES = 128 << 10, LINE_BYTES = 64 };

_Static_assert((int)PART_PLAYING == ROLE_PLAYING && (int)PART_REFUSED == ROLE_REFUSED &&
                   (int)PART_STANDING == ROLE_STANDING && (int)PART_MISSING == ROLE_MISSING,
               "a member's part is its role's kind");

static size_t bytes_of(struct array_view view) { return (size_t)view.count * view.record_bytes; }

static size_t whole_lines(size_t size_bytes) {
    return (size_bytes + LINE_BYTES - 1) / LINE_BYTES * LINE_BYTES;
}

static uint32_t queries_of(const struct role *role) {
    return role->kind == ROLE_PLAYING ? role->header.query_count : 0;
}

static struct recording_frame describe(const struct cast *cast, const struct solver_frame *frame) {
    if (!cast_lead(cast)) return (struct recording_frame){.head.member_count = cast->count};
    uint32_t query_count = 0;
    for (uint32_t i = 0; i < cast->count; i++) query_count += queries_of(&cast->roles[i]);
    return (struct recording_frame){.head = {.dt = frame->dt,
                                             .member_count = cast->count,
                                             .profile_count = frame->profile_count,
                                             .obstacle_count = frame->obstacle_count,
                                             .push_count = frame->push_count,
                                             .blast_count = frame->blast_count,
                                             .query_count = query_count,
                                             .agent_count = frame->agent_count},
                                    .profiles = frame->profiles,
                                    .obstacles = frame->obstacles,
                                    .pushes = frame->pushes,
                                    .blasts = frame->blasts,
                                    .agents = frame->agents,
                                    .handoffs = frame->handoffs,
                                    .results = frame->results};
}

/* ---- Passes */

static void add_span(struct capture *capture, const void *to, const void *from, size_t size_bytes) {
    if (size_bytes > 0)
        capture->spans[capture->span_count++] = (struct copy_span){(void *)to, from, size_bytes};
}

/* Those that have not been copied yet. */
static void add_arrays(struct capture *capture, enum frame_array end) {
    for (enum frame_array array = 0; array < end; array++) {
        const struct array_view from = frame_array(&capture->sources, array);
        if (from.records)
            add_span(capture, frame_array(&capture->take->frame, array).records, from.records,
                     bytes_of(from));
        frame_set_array(&capture->sources, array, NULL);
    }
}

static void add_queries(struct capture *capture, const struct cast *cast) {
    const jostle_query *to = capture->take->frame.queries;
    for (const struct role *role = cast->roles; role < cast->roles + cast->count; role++) {
        add_span(capture, to, ring_array(&role->member->ring, SECTION_QUERIES, role->sequence),
                 queries_of(role) * sizeof *to);
        to += queries_of(role);
    }
}

static uint32_t plan_tasks(struct capture *capture) {
    size_t size_bytes = 0;
    for (uint32_t i = 0; i < capture->span_count; i++) size_bytes += capture->spans[i].size_bytes;
    capture->task_count = (uint32_t)((size_bytes + TASK_BYTES - 1) / TASK_BYTES);
    return capture->task_count;
}

/* Each takes a slice of every span, so a worker copies the agents and handoffs that it will then admit. */
void capture_run_task(const struct capture *capture, uint32_t task) {
    for (const struct copy_span *span = capture->spans; span < capture->spans + capture->span_count; span++) {
        const size_t slice_bytes = whole_lines(span->size_bytes / capture->task_count + 1),
                     first = slice_bytes * task;
        if (first >= span->size_bytes) continue;
        const size_t left_bytes = span->size_bytes - first;
        memcpy((char *)span->to + first, (const char *)span->from + first,
               left_bytes < slice_bytes ? left_bytes : slice_bytes);
    }
}

/* ---- A frame's start */

static void read_from_copy(struct solver_frame *frame, const struct recording_frame *copy) {
    frame->profiles = copy->profiles;
    frame->obstacles = copy->obstacles;
    frame->pushes = copy->pushes;
    frame->blasts = copy->blasts;
    frame->agents = copy->agents;
    frame->handoffs = copy->handoffs;
}

uint32_t capture_begin(struct capture *capture, const struct cast *cast, bool is_merged,
                       struct solver_frame *frame) {
    capture->has_claim = tap_has_feeds(capture->tap);
    if (!capture->has_claim) return 0;
    capture->sources = describe(cast, frame);
    struct take *take = tap_claim(capture->tap, take_lay_out(&capture->sources, NULL), monotonic_ns());
    capture->take = take;
    if (!take) return 0;
    take->frame.head = capture->sources.head;
    (void)take_lay_out(&capture->sources, take);
    const struct role *lead = cast_lead(cast);
    if (!lead) return 0;
    if (lead->level) take->level = holdings_hold_blueprint(lead->member->holdings);

    if (take->is_only_watched) {
        capture->sources.handoffs = NULL;
        return 0;
    }
    capture->span_count = 0;
    add_queries(capture, cast);
    if (!is_merged) {
        add_arrays(capture, ARRAY_RESULTS);
        read_from_copy(frame, &take->frame);
    }
    return plan_tasks(capture);
}

const jostle_query *capture_queries(const struct capture *capture) {
    return capture->take && !capture->take->is_only_watched ? capture->take->frame.queries : NULL;
}

/* ---- Its end */

static void list_members(const struct cast *cast, bool is_solved, struct recorded_member *members) {
    for (const struct role *role = cast->roles; role < cast->roles + cast->count; role++)
        *members++ = (struct recorded_member){
            .pid = role->member->pid,
            .part = role->kind,
            .agent_count = is_solved && role_is_on_stage(role) ? role->header.agent_count : 0,
            .query_count = queries_of(role),
            .hit_room = role->member->shape.room[EXTRA_HITS]};
}

static void note_outcome(struct take *take, const struct cast *cast, const struct frame_ending *ending) {
    struct recorded_frame *head = &take->frame.head;
    head->flags = (cast_is_partial(cast) ? FRAME_PARTIAL : 0U) | (take->level ? FRAME_HAS_LEVEL : 0U);
    head->level_hash = take->level ? take->level->hash : 0;
    head->hash = ending->outcome->hash;
    head->rejected_count = ending->outcome->rejected_count;
    head->event_count = ending->outcome->event_count;
    head->event_room = ending->event_room;
    memcpy(head->pass_ns, ending->pass_ns, sizeof head->pass_ns);
}

uint32_t capture_end(struct capture *capture, const struct cast *cast, const struct frame_ending *ending) {
    struct take *take = capture->take;
    if (!take) return 0;
    struct recorded_frame *head = &take->frame.head;
    const bool is_solved = cast_lead(cast) != NULL;
    list_members(cast, is_solved, (struct recorded_member *)take->frame.members);
    capture->span_count = 0;
    if (is_solved) {
        note_outcome(take, cast, ending);
        add_arrays(capture, ARRAY_COUNT);
    } else {
        *head = (struct recorded_frame){.flags = FRAME_REFUSED, .member_count = cast->count};
    }
    head->tick = ending->tick;
    head->solve_ns = ending->solve_ns;
    head->unix_ns = unix_ns();
    return plan_tasks(capture);
}

void capture_deliver(struct capture *capture, uint64_t tick) {
    if (capture->has_claim) tap_deliver(capture->tap, tick);
    capture->has_claim = false;
    capture->take = NULL;
}
