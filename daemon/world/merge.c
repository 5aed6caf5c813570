#include "daemon/world/merge.h"

#include <string.h>

#include "daemon/world/profiles.h"
#include "daemon/world/ring_frame.h"
#include "shm/validate/gameplay_check.h"
#include "shm/validate/obstacle_check.h"

static bool take_room(struct role *role, const char *name, uint32_t count, uint32_t room, uint32_t *used) {
    *used += count;
    return *used <= room ||
           error_set(&role->error, "the world's members have more than %u %s in this frame", room, name);
}

static jostle_status place_role(struct role *role, const struct solver_extras *room,
                                struct profile_pool *pool, struct solver_frame *frame) {
    struct frame_header *header = &role->header;
    if (role_is_late(role)) header->push_count = header->blast_count = 0;
    role->first_agent = frame->agent_count;
    role->first_obstacle = frame->obstacle_count;
    role->first_push = frame->push_count;
    role->first_blast = frame->blast_count;
    frame->agent_count += header->agent_count;
    if (!take_room(role, "obstacles", header->obstacle_count, room->obstacles, &frame->obstacle_count) ||
        !take_room(role, "pushes", header->push_count, room->pushes, &frame->push_count) ||
        !take_room(role, "blasts", header->blast_count, room->blasts, &frame->blast_count))
        return JOSTLE_E_CAPACITY;
    return profile_pool_add(pool, ring_array(&role->member->ring, SECTION_PROFILES, role->sequence),
                            header->profile_count, role->profiles, &role->error);
}

static uint32_t tasks_of(const struct frame_header *header) {
    return merge_tasks_for(header->agent_count) + merge_tasks_for(header->push_count) +
           merge_tasks_for(header->obstacle_count) + merge_tasks_for(header->blast_count);
}

/* False if a role had to be dismissed. */
static bool try_plan(const struct cast *cast, const struct workspace *workspace, struct solver_frame *frame,
                     uint32_t *task_count) {
    const struct merged_records *merged = &workspace->merged;
    *frame = (struct solver_frame){.agents = merged->agents,
                                   .handoffs = merged->handoffs,
                                   .profiles = merged->profiles,
                                   .results = merged->results,
                                   .obstacles = merged->obstacles,
                                   .pushes = merged->pushes,
                                   .blasts = merged->blasts,
                                   .events = merged->events,
                                   .event_agents = merged->event_agents};
    struct profile_pool pool = {.profiles = merged->profiles, .setup = &workspace->setup};
    *task_count = 0;
    for (struct role *role = cast->roles; role < cast->roles + cast->count; role++) {
        role->first_task = *task_count;
        atomic_init(&role->has_bad_record, false);
        if (!role_is_on_stage(role)) continue;
        const jostle_status refusal = place_role(role, &workspace->setup.room, &pool, frame);
        if (refusal) {
            role_dismiss(role, refusal);
            return false;
        }
        *task_count += tasks_of(&role->header);
    }
    frame->profile_count = pool.count;
    return true;
}

uint32_t merge_plan(const struct cast *cast, const struct workspace *workspace, struct solver_frame *frame) {
    uint32_t task_count = 0;
    while (!try_plan(cast, workspace, frame, &task_count)) {
    }
    return task_count;
}

struct role *role_of_task(const struct cast *cast, uint32_t *task) {
    struct role *role = cast->roles + cast->count - 1;
    while (role->first_task > *task) role--;
    *task -= role->first_task;
    return role;
}

/* One task's stretch of one of a role's arrays. */
struct stretch {
    struct role *role;
    const struct workspace *workspace;
    struct solver_frame from;
    uint32_t merged_profile_count;
    uint32_t first, end;
};

/* The compiler must not go back to the game's memory in place of the copy. */
static void copy_in(void *to, const void *from, size_t record_bytes, const struct stretch *stretch) {
    const size_t offset = stretch->first * record_bytes;
    memcpy((char *)to + offset, (const char *)from + offset, (stretch->end - stretch->first) * record_bytes);
    atomic_signal_fence(memory_order_seq_cst);
}

static void make_ghosts(const struct stretch *stretch, jostle_agent *agents) {
    const struct member *member = stretch->role->member;
    const bool has_moved = stretch->role->sequence == member->solved && member->has_results;
    for (uint32_t i = stretch->first; i < stretch->end; i++) {
        agents[i].flags |= JOSTLE_AGENT_GHOST;
        if (!has_moved) continue;
        const jostle_result *result = &stretch->from.results[i];
        memcpy(agents[i].position, result->position, sizeof result->position);
        if (result->flags & JOSTLE_RESULT_REJECTED) agents[i].flags |= JOSTLE_AGENT_DISABLED;
    }
}

static bool merge_agents(const struct stretch *stretch, struct error *error) {
    (void)error;
    const struct role *role = stretch->role;
    const struct merged_records *merged = &stretch->workspace->merged;
    jostle_agent *agents = merged->agents + role->first_agent;
    copy_in(agents, stretch->from.agents, sizeof *agents, stretch);
    copy_in(merged->handoffs + role->first_agent, stretch->from.handoffs, sizeof(jostle_handoff), stretch);
    const uint32_t profile_count = role->header.profile_count ? role->header.profile_count : 1;
    for (jostle_agent *agent = agents + stretch->first; agent < agents + stretch->end; agent++) {
        if (agent->profile < profile_count)
            agent->profile = role->profiles[agent->profile];
        else if (agent->profile < stretch->merged_profile_count)
            agent->profile = UINT16_MAX; /* it must not get another member's */
    }
    if (role_is_late(role)) make_ghosts(stretch, agents);
    return true;
}

static void halt(jostle_obstacle *obstacle, float time) {
    for (int axis = 0; axis < 3; axis++) {
        obstacle->position[axis] += (double)(obstacle->velocity[axis] * time);
        obstacle->velocity[axis] = obstacle->angular_velocity[axis] = 0.0f;
    }
}

static bool merge_obstacles(const struct stretch *stretch, struct error *error) {
    const struct role *role = stretch->role;
    const struct world_settings *settings = &stretch->workspace->setup.settings;
    jostle_obstacle *obstacles = stretch->workspace->merged.obstacles + role->first_obstacle;
    copy_in(obstacles, stretch->from.obstacles, sizeof *obstacles, stretch);
    for (uint32_t i = stretch->first; i < stretch->end; i++) {
        if (role_is_late(role))
            halt(&obstacles[i], role->sequence == role->member->solved ? role->header.dt : 0.0f);
        if (!check_obstacle(&obstacles[i], i, settings->units_per_metre, settings->up_axis, role->header.dt,
                            error))
            return false;
    }
    return true;
}

static bool merge_pushes(const struct stretch *stretch, struct error *error) {
    jostle_push *pushes = stretch->workspace->merged.pushes + stretch->role->first_push;
    copy_in(pushes, stretch->from.pushes, sizeof *pushes, stretch);
    struct error field;
    for (uint32_t i = stretch->first; i < stretch->end; i++)
        if (!check_push(&pushes[i], stretch->workspace->setup.settings.units_per_metre, &field))
            return error_set(error, "pushes[%u].%s", i, field.text);
    return true;
}

static bool merge_blasts(const struct stretch *stretch, struct error *error) {
    jostle_blast *blasts = stretch->workspace->merged.blasts + stretch->role->first_blast;
    copy_in(blasts, stretch->from.blasts, sizeof *blasts, stretch);
    struct error field;
    for (uint32_t i = stretch->first; i < stretch->end; i++)
        if (!check_blast(&blasts[i], stretch->workspace->setup.settings.units_per_metre, &field))
            return error_set(error, "blasts[%u].%s", i, field.text);
    return true;
}

void merge_run_task(const struct cast *cast, const struct workspace *workspace, uint32_t profile_count,
                    uint32_t task) {
    struct role *role = role_of_task(cast, &task);
    const struct frame_header *header = &role->header;
    const struct {
        uint32_t count;
        bool (*merge)(const struct stretch *stretch, struct error *error);
    } arrays[] = {{header->agent_count, merge_agents},
                  {header->obstacle_count, merge_obstacles},
                  {header->push_count, merge_pushes},
                  {header->blast_count, merge_blasts}};
    size_t array = 0;
    while (task >= merge_tasks_for(arrays[array].count)) task -= merge_tasks_for(arrays[array++].count);

    const struct stretch stretch = {role,
                                    workspace,
                                    ring_frame(&role->member->ring, header, role->sequence),
                                    profile_count,
                                    task * MERGE_TASK_RECORDS,
                                    merge_task_end(task, arrays[array].count)};
    struct error error;
    if (!arrays[array].merge(&stretch, &error) && !atomic_exchange(&role->has_bad_record, true))
        role->error = error;
}

bool merge_dismiss_faulty(const struct cast *cast) {
    bool any = false;
    for (struct role *role = cast->roles; role < cast->roles + cast->count; role++) {
        if (!atomic_load(&role->has_bad_record)) continue;
        role_dismiss(role, JOSTLE_E_INVALID);
        any = true;
    }
    return any;
}
