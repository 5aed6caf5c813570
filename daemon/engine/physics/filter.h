/* A checked jostle_filter, in a form that takes no branch to apply. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle/gameplay.h"

enum { NO_TEAM = 1 << 16 }; /* equals no agent's */

struct filter {
    uint64_t ignore_id;
    uint32_t mask, team;
    bool wants_team; /* only that team; otherwise all but it */
};

static inline struct filter filter_from(const jostle_filter *filter) {
    return (struct filter){
        .ignore_id = filter->ignore_id,
        .mask = filter->mask ? filter->mask : UINT32_MAX,
        .team = filter->team_rule == JOSTLE_TEAM_ANY || filter->team == 0 ? NO_TEAM : filter->team,
        .wants_team = filter->team_rule == JOSTLE_TEAM_ALLIES,
    };
}

/* All but the test of its id. */
static inline bool filter_admits(const struct filter *filter, uint32_t layer, uint32_t team) {
    return ((layer & filter->mask) != 0) & ((team == filter->team) == filter->wants_team);
}
