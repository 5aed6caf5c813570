#include "shm/ring/extras.h"

#include "shm/validate/ranges.h"

struct extra_rule extra_rule(enum extra extra) {
    static const struct extra_rule rules[EXTRA_COUNT] = {
        [EXTRA_OBSTACLES] = {"obstacles", MAX_OBSTACLES},
        [EXTRA_PUSHES] = {"pushes", MAX_PUSHES},
        [EXTRA_BLASTS] = {"blasts", MAX_BLASTS},
        [EXTRA_QUERIES] = {"queries", MAX_QUERIES},
        [EXTRA_HITS] = {"hits", MAX_HITS},
        [EXTRA_EVENTS] = {"events", MAX_EVENTS},
    };
    return rules[extra];
}
