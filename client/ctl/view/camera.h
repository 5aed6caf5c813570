/* The camera of `jostlectl watch`. It follows the crowd, moving as seldom as it can, until the user pans or
 * zooms. */
#pragma once
#include "client/ctl/term/picture.h"
#include "shm/validate/settings.h"

/* Zero this before its first use. */
struct camera {
    struct view view; /* valid after camera_follow */
    bool is_manual;
    char recent_keys[2]; /* an arrow key arrives as a sequence of three bytes */
};

/* Fits the view to the crowd, unless the user has taken control or the current view is still good. */
void camera_follow(struct camera *camera, const jostle_agent *agents, const jostle_result *results,
                   uint32_t count, const struct world_settings *settings);

/* W, A, S, D and the arrows pan, + and - zoom, and 0 resumes following. Other keys are ignored. */
void camera_handle_key(struct camera *camera, char key);
