/* The public functions that need no world, and the sizes of the public records, which never change. */
#include "jostle/records.h"

#include <stddef.h>
#include <string.h>

#include "jostle/gameplay.h"
#include "jostle/geometry.h"
#include "jostle/navigation.h"

_Static_assert(sizeof(jostle_agent) == 64 && offsetof(jostle_agent, profile) == 56, "agent layout moved");
_Static_assert(sizeof(jostle_handoff) == 32, "handoff layout moved");
_Static_assert(sizeof(jostle_result) == 64 && offsetof(jostle_result, flags) == 56, "result layout moved");
_Static_assert(sizeof(jostle_profile) == 64, "profile layout moved");
_Static_assert(sizeof(jostle_obstacle) == 96, "obstacle layout moved");
_Static_assert(sizeof(jostle_plane) == 48, "plane layout moved");
_Static_assert(sizeof(jostle_push) == 24 && sizeof(jostle_filter) == 16, "push or filter layout moved");
_Static_assert(sizeof(jostle_blast) == 64 && offsetof(jostle_blast, filter) == 40, "blast layout moved");
_Static_assert(sizeof(jostle_event) == 64 && offsetof(jostle_event, impulse) == 52, "event layout moved");
_Static_assert(sizeof(jostle_query) == 80 && offsetof(jostle_query, filter) == 48, "query layout moved");
_Static_assert(sizeof(jostle_answer) == 16 && sizeof(jostle_hit) == 56, "answer or hit layout moved");
_Static_assert(sizeof(jostle_goal) == 40 && sizeof(jostle_order) == 24 && sizeof(jostle_area) == 16,
               "goal, order or area layout moved");

void jostle_apply(jostle_agent *agents, const jostle_result *results, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        memcpy(agents[i].position, results[i].position, sizeof agents[i].position);
        memcpy(agents[i].velocity, results[i].velocity, sizeof agents[i].velocity);
        agents[i].carry = results[i].carry;
    }
}

jostle_profile jostle_default_profile(float units_per_metre) {
    const float metre = units_per_metre == 0.0f ? 1.0f : units_per_metre;
    return (jostle_profile){
        .layer = 1,
        .mask = UINT32_MAX,
        .max_speed = 100.0f * metre,
        .gravity_scale = 1.0f,
        .step_height = 0.35f * metre,
        .max_slope = 0.87266463f, /* 50 degrees */
        .push_resistance = 1.0f,
    };
}
