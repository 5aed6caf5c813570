/* Which ground `watch` shows. It keeps to the crowd, and moves seldom, until the user steers it. */
#pragma once
#include "client/ctl/term/picture.h"
#include "shm/recording/format.h"

/* Starts all zero. */
struct framing {
    struct view view; /* valid after framing_follow */
    bool is_steered;
    char keys[2]; /* the last two, since an arrow key sends three */
};

void framing_follow(struct framing *framing, const struct recording_frame *frame,
                    const struct world_settings *settings);

/* Pans, zooms, or goes back to following. Ignores other keys. */
void framing_steer(struct framing *framing, char key);
