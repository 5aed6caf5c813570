/* Implements the passes that merge a frame's inputs and split its outputs. */
#include "daemon/world/merge.h"

#include <string.h>

#include "shm/base/integer_hash.h"
#include "shm/validate/records.h"

enum { TASK_RECORDS = 2048, TASK_EVENTS = 16384 };

static uint32_t tasks_for(uint32_t count) { return (count + TASK_RECORDS - 1) / TASK_RECORDS; }

static uint32_t task_end(uint32_t task, uint32_t count) {
    return count / TASK_RECORDS > task ? (task + 1) * TASK_RECORDS : count;
}

/* Returns the participant that the task belongs to, and makes the task's number relative to that participant.
 */
static struct participant *owner_of_task(const struct merge *merge, uint32_t *task) {
    struct participant *participant = merge->participants->each + merge->participants->count - 1;
    while (participant->first_task > *task) participant--;
    *task -= participant->first_task;
    return participant;
}

/* ---- Profiles, which are deduplicated rather than concatenated */

_Static_assert(MAX_PROFILES - 1 <= UINT8_MAX, "a merged index is one byte");

struct profile_set {
    jostle_profile *profiles;
    uint64_t seed;
    uint32_t count;
    uint16_t buckets[2 * MAX_PROFILES]; /* open addressing; each holds a profile's index plus 1, or 0 */
};

static uint16_t *find_bucket(struct profile_set *set, const jostle_profile *profile) {
    enum { BUCKET_COUNT = sizeof set->buckets / sizeof *set->buckets };
    uint64_t words[sizeof *profile / sizeof(uint64_t)], hash = set->seed;
    memcpy(words, profile, sizeof words);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) hash = mix64(hash ^ words[i]);
    uint64_t bucket = hash % BUCKET_COUNT;
    while (set->buckets[bucket] &&
           memcmp(words, (const char *)&set->profiles[set->buckets[bucket] - 1], sizeof words) != 0)
        bucket = (bucket + 1) % BUCKET_COUNT;
    return &set->buckets[bucket];
}

/* A member without profiles has the default one. */
static bool add_profiles(struct profile_set *set, struct participant *participant, float metre) {
    const uint32_t count = participant->frame.counts.profiles;
    for (uint32_t i = 0; i < count || i == 0; i++) {
        const jostle_profile profile =
            count > 0 ? participant->frame.profiles[i] : jostle_default_profile(metre);
        /* The compiler must not read the game's memory again in place of the copy. */
        atomic_signal_fence(memory_order_seq_cst);
        uint16_t *bucket = find_bucket(set, &profile);
        if (*bucket == 0) {
            if (!check_profile(&profile, i, metre, &participant->error)) return false;
            if (set->count == MAX_PROFILES)
                return error_set_status(
                    &participant->error, JOSTLE_E_CAPACITY,
                    "the world's members have more than %d different profiles in this frame", MAX_PROFILES);
            set->profiles[set->count++] = profile;
            *bucket = (uint16_t)set->count;
        }
        participant->merged_profiles[i] = (uint8_t)(*bucket - 1);
    }
    return true;
}

/* ---- Planning the merge */

/* How many of the participant's records are appended to the merged array. */
static uint32_t concatenated_count(const struct participant *participant, enum frame_array array) {
    const bool is_concatenated =
        array_is_input(array) && array_info(array)->scope == SCOPE_WORLD && array != ARRAY_PROFILES;
    return is_concatenated ? participant->frame.counts.of[array] : 0;
}

static bool place_records(struct merge *merge, struct participant *participant, uint32_t *task_count) {
    participant->first = merge->frame.counts;
    for (enum frame_array array = 0; array < (int)COUNTED_ARRAY_COUNT; array++) {
        const uint32_t count = concatenated_count(participant, array),
                       capacity = merge->workspace->setup.capacity.of[array];
        merge->frame.counts.of[array] += count;
        *task_count += tasks_for(count);
        if (merge->frame.counts.of[array] > capacity)
            return error_set_status(&participant->error, JOSTLE_E_CAPACITY,
                                    "the world's members have more than %u %s in this frame", capacity,
                                    array_info(array)->name);
    }
    return true;
}

/* Returns false if it has failed a participant, in which case it must be called again. */
static bool try_plan(struct merge *merge, uint32_t *task_count) {
    const struct workspace *workspace = merge->workspace;
    merge->frame = workspace->merged;
    struct profile_set set = {.profiles = merge->frame.arrays[ARRAY_PROFILES],
                              .seed = workspace->setup.hash_seed};
    *task_count = 0;
    FOR_EACH_PARTICIPANT (participant, merge->participants) {
        participant->first_task = *task_count;
        atomic_init(&participant->has_invalid_record, false);
        if (!participant_has_agents(participant)) continue;
        if (!place_records(merge, participant, task_count) ||
            !add_profiles(&set, participant, workspace->setup.settings.units_per_metre)) {
            participant_fail(participant);
            return false;
        }
    }
    merge->frame.counts.profiles = set.count;
    merge->frame.counts.events = workspace->setup.capacity.events;
    return true;
}

static bool fail_invalid_participants(const struct participants *participants) {
    bool has_failed = false;
    FOR_EACH_PARTICIPANT (participant, participants) {
        if (!atomic_load(&participant->has_invalid_record)) continue;
        participant_fail(participant);
        has_failed = true;
    }
    return has_failed;
}

uint32_t merge_next_pass(struct merge *merge) {
    if (merge->step == MERGE_INPUTS && !fail_invalid_participants(merge->participants)) return 0;
    merge->step = MERGE_INPUTS;
    uint32_t task_count = 0;
    while (!try_plan(merge, &task_count)) {
    }
    return task_count;
}

/* ---- Merging. One task copies a slice of one participant's array, together with the arrays parallel to it.
 */

struct slice {
    const struct participant *participant;
    struct frame copy; /* points at the participant's part of the merged arrays */
    uint32_t first, end;
};

static void copy_slice(const struct merge *merge, struct slice *slice, enum frame_array counted) {
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
        const struct array_info *info = array_info(array);
        if (info->counted_by != counted || !array_is_input(array) ||
            array_length(&merge->frame.counts, array) == 0)
            continue;
        const size_t offset = (size_t)slice->first * info->record_bytes;
        const size_t size_bytes = (size_t)(slice->end - slice->first) * info->record_bytes;
        const struct frame *own = &slice->participant->frame;
        char *to = (char *)merge->frame.arrays[array] +
                   (size_t)slice->participant->first.of[counted] * info->record_bytes;
        if (array_length(&own->counts, array) > 0)
            memcpy(to + offset, (const char *)own->arrays[array] + offset, size_bytes);
        else
            memset(to + offset, 0, size_bytes); /* only other members have goals */
        slice->copy.arrays[array] = to;
    }
    /* The compiler must not read the game's memory again in place of the copy. */
    atomic_signal_fence(memory_order_seq_cst);
}

static void renumber_profiles(const struct slice *slice, uint32_t merged_count) {
    const struct participant *participant = slice->participant;
    const uint32_t own_count = participant->frame.counts.profiles ? participant->frame.counts.profiles : 1;
    jostle_agent *agents = slice->copy.arrays[ARRAY_AGENTS];
    for (jostle_agent *agent = agents + slice->first; agent < agents + slice->end; agent++) {
        if (agent->profile < own_count)
            agent->profile = participant->merged_profiles[agent->profile];
        else if (agent->profile < merged_count)
            agent->profile = UINT16_MAX; /* an invalid index must not select another member's profile */
    }
}

static bool was_solved(const struct participant *participant) {
    return participant->sequence == participant->member->progress.solved;
}

/* A late member's agents stand still where its previous frame left them. */
static void make_ghosts(const struct slice *slice) {
    const struct participant *participant = slice->participant;
    const bool has_results = was_solved(participant) && participant->member->progress.has_results;
    jostle_agent *agents = slice->copy.arrays[ARRAY_AGENTS];
    for (uint32_t i = slice->first; i < slice->end; i++) {
        agents[i].flags |= JOSTLE_AGENT_GHOST;
        if (!has_results) continue;
        const jostle_result *result = &participant->frame.results[i];
        memcpy(agents[i].position, result->position, sizeof result->position);
        if (result->flags & JOSTLE_RESULT_REJECTED) agents[i].flags |= JOSTLE_AGENT_DISABLED;
    }
}

/* So do its obstacles. */
static void stop_obstacles(const struct slice *slice) {
    const float elapsed = was_solved(slice->participant) ? slice->copy.dt : 0.0f;
    jostle_obstacle *obstacles = slice->copy.arrays[ARRAY_OBSTACLES];
    for (jostle_obstacle *obstacle = obstacles + slice->first; obstacle < obstacles + slice->end; obstacle++)
        for (int axis = 0; axis < 3; axis++) {
            obstacle->position[axis] += (double)(obstacle->velocity[axis] * elapsed);
            obstacle->velocity[axis] = obstacle->angular_velocity[axis] = 0.0f;
        }
}

void merge_run_task(const struct merge *merge, uint32_t task) {
    struct participant *participant = owner_of_task(merge, &task);
    enum frame_array array = 0;
    while (task >= tasks_for(concatenated_count(participant, array)))
        task -= tasks_for(concatenated_count(participant, array++));
    struct slice slice = {participant,
                          {.dt = participant->frame.dt},
                          task * TASK_RECORDS,
                          task_end(task, participant->frame.counts.of[array])};

    copy_slice(merge, &slice, array);
    if (array == ARRAY_AGENTS) renumber_profiles(&slice, merge->frame.counts.profiles);
    if (array == ARRAY_AGENTS && participant_missed_frame(participant)) make_ghosts(&slice);
    if (array == ARRAY_OBSTACLES && participant_missed_frame(participant)) stop_obstacles(&slice);
    struct error error;
    if (!check_records(&slice.copy, array, slice.first, slice.end, &merge->workspace->setup.settings,
                       &error) &&
        !atomic_exchange(&participant->has_invalid_record, true))
        participant->error = error;
}

/* ---- Splitting. One pass copies the results. Further passes scan the events, in one task for each
 * participant. */

static uint32_t plan_results(const struct merge *merge) {
    uint32_t task_count = 0;
    FOR_EACH_PARTICIPANT (participant, merge->participants) {
        participant->first_task = task_count;
        atomic_init(&participant->rejected_count, 0);
        participant->event_count = participant->scanned_event_count = 0;
        participant->events_truncated = false;
        if (participant->state == MEMBER_ACTIVE) task_count += tasks_for(participant->frame.counts.agents);
    }
    return task_count;
}

static uint32_t plan_events(const struct merge *merge) {
    uint32_t task_count = 0;
    FOR_EACH_PARTICIPANT (participant, merge->participants) {
        participant->first_task = task_count;
        task_count += participant->state == MEMBER_ACTIVE && !participant->events_truncated &&
                      participant->scanned_event_count < merge->event_count;
    }
    return task_count;
}

uint32_t split_next_pass(struct merge *merge, uint32_t event_count) {
    merge->event_count = event_count;
    if (merge->step == MERGE_INPUTS) {
        merge->step = SPLIT_RESULTS;
        const uint32_t task_count = plan_results(merge);
        if (task_count > 0) return task_count;
    }
    merge->step = SPLIT_EVENTS;
    return plan_events(merge);
}

static void split_results(const struct merge *merge, struct participant *participant, uint32_t task) {
    const jostle_result *from = merge->frame.results + participant->first.agents;
    const uint32_t first = task * TASK_RECORDS, end = task_end(task, participant->frame.counts.agents);
    memcpy(participant->frame.results + first, from + first, (end - first) * sizeof *from);
    memcpy(participant->frame.changes + first, merge->frame.changes + participant->first.agents + first,
           end - first);
    if (participant->frame.counts.goals > 0)
        memcpy(participant->frame.next_orders + first,
               merge->frame.next_orders + participant->first.agents + first,
               (end - first) * sizeof(jostle_order));
    uint32_t rejected_count = 0;
    for (uint32_t i = first; i < end; i++) rejected_count += (from[i].flags & JOSTLE_RESULT_REJECTED) != 0;
    if (rejected_count > 0) atomic_fetch_add(&participant->rejected_count, rejected_count);
}

static bool owns_agent(const struct participant *participant, uint32_t index) {
    return index - participant->first.agents < participant->frame.counts.agents;
}

/* A member gets the events in which either agent is its own. */
static void split_events(const struct merge *merge, struct participant *participant) {
    const uint32_t first = participant->scanned_event_count;
    participant->scanned_event_count =
        merge->event_count - first > TASK_EVENTS ? first + TASK_EVENTS : merge->event_count;
    for (uint32_t i = first; i < participant->scanned_event_count && !participant->events_truncated; i++) {
        const uint32_t *agents = merge->frame.event_agents[i];
        if (!owns_agent(participant, agents[0]) && !owns_agent(participant, agents[1])) continue;
        participant->events_truncated = participant->event_count == participant->frame.counts.events;
        if (!participant->events_truncated)
            participant->frame.events[participant->event_count++] = merge->frame.events[i];
    }
}

void split_run_task(const struct merge *merge, uint32_t task) {
    struct participant *participant = owner_of_task(merge, &task);
    if (merge->step == SPLIT_RESULTS)
        split_results(merge, participant, task);
    else
        split_events(merge, participant);
}
