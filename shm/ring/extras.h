/* The records that a frame holds beside its agents and profiles. A world reserves room for each kind. */
#pragma once
#include <stdint.h>

/* These numbers are places in arrays on the wire. */
enum extra {
    EXTRA_OBSTACLES,
    EXTRA_PUSHES,
    EXTRA_BLASTS,
    EXTRA_QUERIES,
    EXTRA_HITS,
    EXTRA_EVENTS,
    EXTRA_COUNT
};

struct extra_rule {
    const char *name; /* as in the option max_NAME and the setting capacity.NAME */
    uint32_t most;    /* in one world */
};

struct extra_rule extra_rule(enum extra extra);
