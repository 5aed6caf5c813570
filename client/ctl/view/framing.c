#include "client/ctl/view/framing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One sample in so many is ignored at each end, so that a straggler does not shrink the crowd to a dot. */
enum { MOST_SAMPLES = 1024, SAMPLES_PER_STRAGGLER = 200 };

#define MARGIN 1.3
#define SLACK 1.8 /* how much wider than it need be a view may stay */
#define LEAST_EXTENT_M 10.0
#define ZOOM_STEP 1.5
#define PAN_SHARE 0.2

static int rising(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Sets the centre and extent to the crowd's. False if there is nobody. */
static bool measure_crowd(const struct recording_frame *frame, struct view *view) {
    double places[2][MOST_SAMPLES];
    size_t count = 0;
    for (size_t i = 0; i < frame->head.agent_count; i += frame->head.agent_count / MOST_SAMPLES + 1) {
        const jostle_result *result = &frame->results[i];
        if (frame->agents[i].flags & JOSTLE_AGENT_DISABLED || result->flags & JOSTLE_RESULT_REJECTED)
            continue;
        places[0][count] = result->position[0];
        places[1][count++] = view_north(view, result->position);
    }
    for (int axis = 0; axis < 2 && count > 0; axis++) {
        qsort(places[axis], count, sizeof **places, rising);
        const size_t ignored = count / SAMPLES_PER_STRAGGLER;
        const double low = places[axis][ignored], high = places[axis][count - 1 - ignored];
        view->centre[axis] = (low + high) / 2;
        view->extent[axis] = fmax(high - low, view->extent[axis]);
    }
    return count > 0;
}

static bool suits(const struct view *view, const struct view *crowd) {
    for (int axis = 0; axis < 2; axis++) {
        const double needed = 2 * fabs(crowd->centre[axis] - view->centre[axis]) + crowd->extent[axis];
        if (needed > view->extent[axis] || view->extent[axis] > SLACK * MARGIN * crowd->extent[axis])
            return false;
    }
    return true;
}

void framing_follow(struct framing *framing, const struct recording_frame *frame,
                    const struct world_settings *settings) {
    const double least = LEAST_EXTENT_M * settings->units_per_metre;
    struct view crowd = {.extent = {least, least},
                         .units_per_metre = settings->units_per_metre,
                         .is_y_up = settings->up_axis == JOSTLE_UP_Y,
                         .stays_upright = true};
    const bool has_view = framing->view.extent[0] > 0.0;
    if (has_view && framing->is_steered) return;
    const bool has_crowd = measure_crowd(frame, &crowd);
    if (has_view && (!has_crowd || suits(&framing->view, &crowd))) return;
    for (int axis = 0; axis < 2; axis++) crowd.extent[axis] *= MARGIN;
    framing->view = crowd;
}

static void zoom(struct view *view, double factor) {
    const double metres = fmin(view->extent[0], view->extent[1]) * factor / view->units_per_metre;
    if (factor < 1.0 ? metres < 0.1 : metres > 1e7) return;
    for (int axis = 0; axis < 2; axis++) view->extent[axis] *= factor;
}

/* The arrows count as w, s, d and a. */
static char translate(struct framing *framing, char key) {
    const bool is_arrow = framing->keys[0] == '\033' && key >= 'A' && key <= 'D';
    framing->keys[0] = framing->keys[1];
    framing->keys[1] = key;
    if (is_arrow) return "wsda"[key - 'A'];
    return key;
}

void framing_steer(struct framing *framing, char key) {
    struct view *view = &framing->view;
    key = translate(framing, key);
    if (key == '0') *framing = (struct framing){0};
    if (!key || !strchr("wasd+=-", key) || view->extent[0] == 0.0) return;
    framing->is_steered = true;
    const double step = PAN_SHARE * fmin(view->extent[0], view->extent[1]);
    view->centre[0] += step * ((key == 'd') - (key == 'a'));
    view->centre[1] += step * ((key == 'w') - (key == 's'));
    if (strchr("+=-", key)) zoom(view, key == '-' ? ZOOM_STEP : 1 / ZOOM_STEP);
}
