#include "daemon/world/split.h"

#include <string.h>

#include "daemon/world/merge.h"

enum { SLICE_EVENTS = 16384 };

uint32_t split_plan_results(const struct cast *cast) {
    uint32_t task_count = 0;
    for (struct role *role = cast->roles; role < cast->roles + cast->count; role++) {
        role->first_task = task_count;
        atomic_init(&role->rejected_count, 0);
        role->event_count = role->events_seen = 0;
        role->events_truncated = false;
        if (role->kind == ROLE_PLAYING) task_count += merge_tasks_for(role->header.agent_count);
    }
    return task_count;
}

void split_results(const struct cast *cast, const struct workspace *workspace, uint32_t task) {
    struct role *role = role_of_task(cast, &task);
    const jostle_result *from = workspace->merged.results + role->first_agent;
    jostle_result *to = ring_array(&role->member->ring, SECTION_RESULTS, role->sequence);
    const uint32_t first = task * MERGE_TASK_RECORDS, end = merge_task_end(task, role->header.agent_count);
    memcpy(to + first, from + first, (end - first) * sizeof *to);
    uint32_t rejected_count = 0;
    for (uint32_t i = first; i < end; i++) rejected_count += (from[i].flags & JOSTLE_RESULT_REJECTED) != 0;
    if (rejected_count > 0) atomic_fetch_add(&role->rejected_count, rejected_count);
}

static bool wants_more_events(const struct role *role, uint32_t event_count) {
    return role->kind == ROLE_PLAYING && !role->events_truncated && role->events_seen < event_count;
}

uint32_t split_plan_events(const struct cast *cast, uint32_t event_count) {
    uint32_t task_count = 0;
    for (struct role *role = cast->roles; role < cast->roles + cast->count; role++) {
        role->first_task = task_count;
        task_count += wants_more_events(role, event_count);
    }
    return task_count;
}

static bool owns(const struct role *role, uint32_t agent) {
    return agent - role->first_agent < role->header.agent_count;
}

void split_events(const struct cast *cast, const struct workspace *workspace, uint32_t event_count,
                  uint32_t task) {
    struct role *role = role_of_task(cast, &task);
    const struct merged_records *merged = &workspace->merged;
    jostle_event *events = ring_array(&role->member->ring, SECTION_EVENTS, role->sequence);
    const uint32_t room = role->member->shape.room[EXTRA_EVENTS], first = role->events_seen;
    role->events_seen = event_count - first > SLICE_EVENTS ? first + SLICE_EVENTS : event_count;
    for (uint32_t i = first; i < role->events_seen && !role->events_truncated; i++) {
        if (!owns(role, merged->event_agents[i][0]) && !owns(role, merged->event_agents[i][1])) continue;
        role->events_truncated = role->event_count == room;
        if (!role->events_truncated) events[role->event_count++] = merged->events[i];
    }
}
