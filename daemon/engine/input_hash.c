#include "daemon/engine/input_hash.h"

#include "daemon/engine/physics/geometry/level_set.h"
#include "daemon/engine/physics/math/state_hash.h"
#include "daemon/engine/physics/simd/compiler.h"
#include "shm/validate/agent_input.h"

/* A task takes this many records of every array. */
enum { TASK_RECORDS = 1024 };

static bool is_hashed_as_it_is(enum frame_array array) {
    return array < (int)OPTIONAL_ARRAY_COUNT && array_is_input(array) &&
           array_info(array)->scope == SCOPE_WORLD;
}

static void hash_member_goals(struct input_hash *hash, const struct frame_input *input) {
    uint32_t agent_end = 0;
    const jostle_goal *goal = input->frame.goals;
    for (uint32_t i = 0; i < max_u32(input->member_count, 1); i++) {
        const struct record_counts *counts =
            input->member_count > 1 ? &input->members[i].frame.counts : &input->frame.counts;
        agent_end += counts->agents;
        hash->members[i] = (struct member_goals){agent_end, 0};
        for (uint32_t k = 0; k < counts->goals; k++)
            hash->members[i].hash += hash_bytes(ARRAY_GOALS, goal++, sizeof *goal);
    }
}

uint32_t input_hash_begin(struct input_hash *hash, const struct frame_input *input,
                          const struct world_settings *settings) {
    const struct frame *frame = hash->frame = &input->frame;
    hash_member_goals(hash, input);
    for (uint32_t i = 0; i < max_u32(frame->counts.profiles, 1); i++) {
        const jostle_profile profile = frame->counts.profiles > 0
                                           ? frame->profiles[i]
                                           : jostle_default_profile(settings->units_per_metre);
        hash->profile_hashes[i] = hash_bytes(ARRAY_PROFILES, &profile, sizeof profile);
    }
    const uint64_t words[] = {hash_world_settings(settings), float_bits(frame->dt),
                              frame->levels ? frame->levels->hash : 0};
    atomic_init(&hash->sum, hash_bytes(0, words, sizeof words));

    uint32_t longest = frame->counts.agents;
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
        if (is_hashed_as_it_is(array)) longest = max_u32(longest, frame->counts.of[array]);
    return longest / TASK_RECORDS + 1;
}

/* A profile counts by its content, since a shared world renumbers them. */
static uint64_t hash_agent(const struct input_hash *hash, uint32_t index, uint64_t goals_hash) {
    const struct frame *frame = hash->frame;
    struct agent_input input = {frame->agents[index], .handoff = frame->handoffs[index]};
    if (frame->counts.goals > 0) input.order = frame->orders[index];
    compiler_barrier();
    if (input.agent.flags & JOSTLE_AGENT_DISABLED) return 0;
    const uint64_t profile_hash = input.agent.profile < max_u32(frame->counts.profiles, 1)
                                      ? hash->profile_hashes[input.agent.profile]
                                      : 0;
    input.agent.profile = 0;
    clear_unread_fields(&input);
    return hash_bytes(profile_hash + (input.order.goal != 0 ? goals_hash : 0), &input, sizeof input);
}

void input_hash_run_task(struct input_hash *hash, uint32_t task) {
    const struct frame *frame = hash->frame;
    const uint32_t first = task * TASK_RECORDS;
    uint64_t sum = 0;
    const struct member_goals *member = hash->members;
    for (uint32_t i = first; i < min_u32(first + TASK_RECORDS, frame->counts.agents); i++) {
        while (i >= member->agent_end) member++;
        sum += hash_agent(hash, i, member->hash);
    }
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
        if (!is_hashed_as_it_is(array)) continue;
        const size_t record_bytes = array_info(array)->record_bytes;
        for (uint32_t i = first; i < min_u32(first + TASK_RECORDS, frame->counts.of[array]); i++)
            sum += hash_bytes(mix64(array + 1U), (const char *)frame->arrays[array] + i * record_bytes,
                              record_bytes);
    }
    atomic_fetch_add_explicit(&hash->sum, sum, memory_order_relaxed);
}

uint64_t input_hash_result(const struct input_hash *hash) {
    const uint64_t result = mix64(atomic_load(&hash->sum));
    return result != 0 ? result : 1;
}
