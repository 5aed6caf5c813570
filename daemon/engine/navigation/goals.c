/* Copies, validates and groups a frame's goals. */
#include "daemon/engine/navigation/goals.h"

#include <string.h>

#include "daemon/engine/physics/geometry/parts.h"
#include "daemon/engine/physics/math/state_hash.h"
#include "daemon/engine/physics/simd/compiler.h"
#include "shm/validate/records.h"

/* Every agent looks up its goal in every frame, so a small table is kept nearly free of collisions. */
static uint32_t slots_for_goals(uint32_t count) { return table_slots_for(max_u32(count, 512)); }

void goal_set_allocate(struct goal_set *set, struct bump_allocator *allocator,
                       const struct record_counts *capacity) {
    BUMP_ARRAY(allocator, set->goals, capacity->goals);
    BUMP_ARRAY(allocator, set->groups, capacity->goals);
    BUMP_ARRAY(allocator, set->slots, slots_for_goals(capacity->goals));
    BUMP_ARRAY(allocator, set->areas, capacity->areas);
}

static struct goal_group *group_for(struct goal_set *set, uint64_t key) {
    struct goal_group *group = table_find(&set->by_key, key);
    if (group) return group;
    group = &set->groups[set->by_key.count];
    *group = (struct goal_group){.key = key};
    table_put(&set->by_key, (struct table_slot){key, group});
    return group;
}

/* Every sum is of integers, so that the order of the goals cannot matter. */
static void add_to_group(struct goal_group *group, struct goal *goal, const jostle_goal *source,
                         const struct step_params *params) {
    double position[3];
    position_from_game(params, source->position, position);
    *goal = (struct goal){dvec_at(position), source->radius, group->first};
    group->first = goal;
    group->count++;
    group->hash += mix64(hash_bytes(float_bits(goal->radius), position, sizeof position));
    group->max_radius = maxf(group->max_radius, goal->radius);
    for (uint32_t axis = 0; axis < 3; axis++)
        group->sums[axis] += (int64_t)(position[axis] * (double)params->per_fixed);
    const dvec3 sum = {(double)group->sums[0], (double)group->sums[1], (double)group->sums[2]};
    group->centre =
        group->count == 1 ? goal->position : dvec_scale(sum, (double)params->fixed_unit / group->count);
}

static bool add_goals(struct goal_set *set, const struct frame *frame, const struct step_params *params,
                      uint32_t member, uint32_t first, uint32_t count, struct error *error) {
    for (uint32_t i = 0; i < count; i++) {
        const jostle_goal goal = frame->goals[first + i];
        compiler_barrier();
        struct error field;
        if (!check_goal(&goal, params->metre, &field)) return error_set(error, "goals[%u].%s", i, field.text);
        struct goal_group *group = group_for(set, goal_group_key(set, member, goal.id));
        add_to_group(group, &set->goals[first + i], &goal, params);
    }
    return true;
}

static bool copy_areas(struct goal_set *set, const struct frame *frame, struct error *error) {
    for (uint32_t i = 0; i < frame->counts.areas; i++) {
        set->areas[i] = frame->areas[i];
        compiler_barrier();
        struct error field;
        if (!check_area(&set->areas[i], &field)) return error_set(error, "areas[%u].%s", i, field.text);
    }
    return true;
}

bool goal_set_build(struct goal_set *set, const struct frame *frame, const struct step_params *params,
                    struct error *error) {
    set->by_key = (struct table){set->slots, slots_for_goals(frame->counts.goals), 0};
    memset(set->slots, 0, set->by_key.capacity * sizeof *set->slots);
    const struct member_counts alone = {frame->counts.agents, frame->counts.goals};
    set->member_count = max_u32(frame->member_count, 1);
    for (uint32_t i = 0, agent_count = 0, goal_count = 0; i < set->member_count; i++) {
        const struct member_counts member = frame->member_count > 1 ? frame->members[i] : alone;
        set->agent_ends[i] = agent_count += member.agents;
        if (!add_goals(set, frame, params, i, goal_count, member.goals, error)) return false;
        goal_count += member.goals;
    }
    return copy_areas(set, frame, error);
}

const struct goal *nearest_goal(const struct goal_group *group, dvec3 position) {
    const struct goal *nearest = group->first;
    double least = INFINITY;
    for (const struct goal *goal = group->first; goal; goal = goal->next) {
        const dvec3 offset = dvec_sub(goal->position, position);
        const double squared = dvec_dot(offset, offset);
        if (squared > least ||
            (squared == least &&
             memcmp(goal, nearest, offsetof(struct goal, radius) + sizeof goal->radius) >= 0))
            continue;
        nearest = goal;
        least = squared;
    }
    return nearest;
}
