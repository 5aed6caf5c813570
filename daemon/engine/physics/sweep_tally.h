/* The nearest hits of one sweep so far, one for each id, and the work that it may still do. */
#pragma once
#include "daemon/engine/physics/cast.h"
#include "daemon/engine/physics/sweep.h"

struct sweep_tally {
    struct cast cast;
    float distance;
    double limit; /* a touch beyond this can no longer count */
    struct sweep_hit *hits;
    uint32_t count, room;
    int64_t steps_left; /* negative once it has been cut short */
};

/* There must be room for a hit. */
struct sweep_tally tally_begin(const struct sweep *sweep, float metre, struct sweep_hit *hits, uint32_t room);

/* The limit for one id, which a hit on that id lowers. Negative if nothing can better that hit. */
double tally_limit_for(struct sweep_tally *tally, uint32_t id);

void tally_add(struct sweep_tally *tally, const struct cast_touch *touch, uint32_t id);

/* False once the work is used up. */
static inline bool tally_spend(struct sweep_tally *tally, uint32_t steps) {
    tally->steps_left -= steps;
    return tally->steps_left >= 0;
}

/* Up to four boxes that a sweep enters, the nearest first. */
struct entered {
    double distances[4];
    uint32_t boxes[4];
    uint32_t count;
};

/* Takes what cast_into_box gave. */
static inline void entered_add(struct entered *entered, double distance, uint32_t box) {
    if (distance == (double)INFINITY) return;
    uint32_t at = entered->count++;
    for (; at > 0 && entered->distances[at - 1] > distance; at--) {
        entered->distances[at] = entered->distances[at - 1];
        entered->boxes[at] = entered->boxes[at - 1];
    }
    entered->distances[at] = distance;
    entered->boxes[at] = box;
}
