/* Copies a solved frame for the scribe.
 *
 * A frame's slot stays as it is until the game has submitted the next. So unless that has happened, the copy
 * follows the fence and costs the game nothing, and the next submit waits for it if need be. */
#include <sched.h>
#include <string.h>

#include "client/embedded/engine.h"
#include "shm/base/clock.h"

_Static_assert((int)PHASE_COUNT == TIMED_PASS_COUNT, "the solver's phases are the timed passes");

static struct recording_frame describe(const struct engine *engine, const struct solver_frame *frame,
                                       const struct frame_report *report) {
    const jostle_level *level = engine_level(engine);
    struct recording_frame described = {.head = {.hash = report->hash,
                                                 .level_hash = level ? level->blueprint->hash : 0,
                                                 .flags = level ? FRAME_HAS_LEVEL : 0,
                                                 .dt = frame->dt,
                                                 .profile_count = frame->profile_count,
                                                 .obstacle_count = frame->obstacle_count,
                                                 .push_count = frame->push_count,
                                                 .blast_count = frame->blast_count,
                                                 .query_count = frame->query_count,
                                                 .agent_count = frame->agent_count,
                                                 .rejected_count = report->rejected_count,
                                                 .event_count = report->event_count,
                                                 .event_room = engine->setup.room.events,
                                                 .solve_ns = report->solve_ns},
                                        .profiles = frame->profiles,
                                        .obstacles = frame->obstacles,
                                        .pushes = frame->pushes,
                                        .blasts = frame->blasts,
                                        .queries = frame->queries,
                                        .agents = frame->agents,
                                        .handoffs = frame->handoffs,
                                        .results = frame->results};
    memcpy(described.head.pass_ns, engine->phase_ns, sizeof described.head.pass_ns);
    return described;
}

static void copy(struct tap *tap, const struct recording_frame *frame, struct blueprint *level) {
    struct take *take = tap_claim(tap, take_lay_out(frame, NULL), monotonic_ns());
    if (take) {
        take->frame.head = frame->head;
        take->level = blueprint_hold(level);
        (void)take_lay_out(frame, take);
    }
    for (enum frame_array array = 0; take && array < ARRAY_COUNT; array++) {
        const struct array_view from = frame_array(frame, array);
        if (from.count > 0)
            memcpy((void *)frame_array(&take->frame, array).records, from.records,
                   (size_t)from.count * from.record_bytes);
    }
    tap_deliver(tap, frame->head.tick);
}

void engine_publish_and_record(struct engine *engine, const struct solver_frame *frame,
                               const struct frame_report *report) {
    struct recording_frame recorded = {.head.flags = FRAME_REFUSED};
    if (!report->refusal) recorded = describe(engine, frame, report);
    const struct recorded_member member = {.pid = (uint32_t)engine->crew->process,
                                           .part = report->refusal ? PART_REFUSED : PART_PLAYING,
                                           .agent_count = report->agent_count,
                                           .query_count = report->query_count,
                                           .hit_room = engine->setup.room.hits};
    recorded.members = &member;
    recorded.head.member_count = 1;
    recorded.head.tick = engine->solved + 1;
    recorded.head.unix_ns = unix_ns();
    /* The game may free the level once the fence has moved. */
    struct blueprint *level =
        recorded.head.flags & FRAME_HAS_LEVEL ? blueprint_hold(engine_level(engine)->blueprint) : NULL;

    pthread_mutex_lock(&engine->copy_lock);
    const bool slot_is_safe = atomic_load(&engine->submitted) == recorded.head.tick;
    if (slot_is_safe) {
        engine_publish(engine);
        (void)sched_yield(); /* the game may have woken on this core */
    }
    copy(engine->scribe->tap, &recorded, level);
    pthread_mutex_unlock(&engine->copy_lock);
    if (!slot_is_safe) engine_publish(engine);
    blueprint_release(level);
}
