#include "shm/recording/history.h"

#include <string.h>

struct array_view frame_array(const struct recording_frame *frame, enum frame_array array) {
    const struct recorded_frame *head = &frame->head;
    const uint32_t handoff_count = head->flags & FRAME_RESULTS_ONLY ? 0 : head->agent_count;
    const struct array_view views[ARRAY_COUNT] = {
        [ARRAY_MEMBERS] = {frame->members, head->member_count, sizeof *frame->members},
        [ARRAY_PROFILES] = {frame->profiles, head->profile_count, sizeof *frame->profiles},
        [ARRAY_OBSTACLES] = {frame->obstacles, head->obstacle_count, sizeof *frame->obstacles},
        [ARRAY_PUSHES] = {frame->pushes, head->push_count, sizeof *frame->pushes},
        [ARRAY_BLASTS] = {frame->blasts, head->blast_count, sizeof *frame->blasts},
        [ARRAY_QUERIES] = {frame->queries, head->query_count, sizeof *frame->queries},
        [ARRAY_AGENTS] = {frame->agents, head->agent_count, sizeof *frame->agents},
        [ARRAY_HANDOFFS] = {frame->handoffs, handoff_count, sizeof *frame->handoffs},
        [ARRAY_RESULTS] = {frame->results, head->agent_count, sizeof *frame->results},
    };
    return views[array];
}

void frame_set_array(struct recording_frame *frame, enum frame_array array, const void *records) {
    if (array == ARRAY_MEMBERS) frame->members = records;
    if (array == ARRAY_PROFILES) frame->profiles = records;
    if (array == ARRAY_OBSTACLES) frame->obstacles = records;
    if (array == ARRAY_PUSHES) frame->pushes = records;
    if (array == ARRAY_BLASTS) frame->blasts = records;
    if (array == ARRAY_QUERIES) frame->queries = records;
    if (array == ARRAY_AGENTS) frame->agents = records;
    if (array == ARRAY_HANDOFFS) frame->handoffs = records;
    if (array == ARRAY_RESULTS) frame->results = records;
}

static struct array_view shape_of(const struct recorded_frame *head, enum frame_array array) {
    return frame_array(&(struct recording_frame){.head = *head}, array);
}

uint64_t frame_body_bound(const struct recorded_frame *head) {
    uint64_t bytes = 0;
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
        const struct array_view shape = shape_of(head, array);
        const uint64_t group_count = ((uint64_t)shape.count + CODED_GROUP_RECORDS - 1) / CODED_GROUP_RECORDS;
        bytes += (uint64_t)shape.count * shape.record_bytes + group_count * shape.record_bytes / 8;
    }
    return bytes;
}

bool history_prepare(struct history *history, const struct recorded_frame *head) {
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
        const struct array_view shape = shape_of(head, array);
        if (!buffer_reserve(&history->arrays[array], (uint64_t)shape.count * shape.record_bytes))
            return false;
        const size_t known = head->flags & FRAME_KEY ? 0 : history->counts[array];
        if (known < shape.count)
            memset(history->arrays[array].bytes + known * shape.record_bytes, 0,
                   (shape.count - known) * shape.record_bytes);
        history->counts[array] = shape.count;
    }
    return true;
}

static struct coded_group group_at(const struct history *history, enum frame_array array, uint32_t first) {
    const uint32_t record_bytes = shape_of(&(struct recorded_frame){0}, array).record_bytes;
    const uint32_t left = history->counts[array] - first;
    return (struct coded_group){array, first, left < CODED_GROUP_RECORDS ? left : CODED_GROUP_RECORDS,
                                record_bytes, history->arrays[array].bytes + (size_t)first * record_bytes};
}

/* Not jostle_apply: that may come to copy more, and the format may not. */
static void predict_agents(jostle_agent *agents, const jostle_result *results, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        memcpy(agents[i].position, results[i].position, sizeof agents[i].position);
        memcpy(agents[i].velocity, results[i].velocity, sizeof agents[i].velocity);
        agents[i].carry = results[i].carry;
    }
}

static void predict_results(jostle_result *results, const jostle_agent *agents, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        memcpy(results[i].position, agents[i].position, sizeof results[i].position);
        memcpy(results[i].velocity, agents[i].velocity, sizeof results[i].velocity);
        results[i].carry = agents[i].carry;
    }
}

/* A game is expected to apply its last results, and an agent to end where it began. */
static bool walk_agents(const struct history *history, uint32_t first, group_visitor *visit, void *context) {
    const struct coded_group agents = group_at(history, ARRAY_AGENTS, first),
                             results = group_at(history, ARRAY_RESULTS, first);
    predict_agents((void *)agents.records, (void *)results.records, agents.count);
    if (!visit(context, &agents)) return false;
    if (history->counts[ARRAY_HANDOFFS] > 0) {
        const struct coded_group handoffs = group_at(history, ARRAY_HANDOFFS, first);
        if (!visit(context, &handoffs)) return false;
    }
    predict_results((void *)results.records, (void *)agents.records, agents.count);
    return visit(context, &results);
}

bool history_walk(const struct history *history, group_visitor *visit, void *context) {
    for (enum frame_array array = 0; array < ARRAY_AGENTS; array++)
        for (uint32_t first = 0; first < history->counts[array]; first += CODED_GROUP_RECORDS) {
            const struct coded_group group = group_at(history, array, first);
            if (!visit(context, &group)) return false;
        }
    for (uint32_t first = 0; first < history->counts[ARRAY_AGENTS]; first += CODED_GROUP_RECORDS)
        if (!walk_agents(history, first, visit, context)) return false;
    return true;
}

void history_free(struct history *history) {
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) free(history->arrays[array].bytes);
    *history = (struct history){0};
}
