/* Fits a view to the crowd, and pans and zooms it from the keyboard. */
#include "client/ctl/view/camera.h"

#include <math.h>
#include <string.h>

#include "shm/base/array.h"

/* The crowd's bounds are estimated from a sample. At each end one sample in SAMPLES_PER_OUTLIER is ignored,
 * so that one distant agent does not shrink the rest of the crowd to a dot. */
enum { MAX_SAMPLES = 1024, SAMPLES_PER_OUTLIER = 200 };

#define MARGIN 1.3     /* the size of a newly fitted view, relative to the crowd */
#define HYSTERESIS 1.8 /* a view is refitted once it is this many times larger than a new one would be */
#define MIN_EXTENT_M 10.0
#define ZOOM_STEP 1.5
#define PAN_FRACTION 0.2

static int compare_doubles(const void *a, const void *b) {
    return ORDER_OF(*(const double *)a, *(const double *)b);
}

/* Centres `bounds` on the crowd, and grows it to the crowd's size. Returns false if there are no agents. */
static bool measure_crowd(const jostle_agent *agents, const jostle_result *results, uint32_t agent_count,
                          struct view *bounds) {
    double samples[2][MAX_SAMPLES];
    size_t count = 0;
    for (size_t i = 0; i < agent_count; i += agent_count / MAX_SAMPLES + 1) {
        if (agents[i].flags & JOSTLE_AGENT_DISABLED || results[i].flags & JOSTLE_RESULT_REJECTED) continue;
        samples[0][count] = results[i].position[0];
        samples[1][count++] = view_north(bounds, results[i].position);
    }
    for (int axis = 0; axis < 2 && count > 0; axis++) {
        qsort(samples[axis], count, sizeof **samples, compare_doubles);
        const size_t outliers = count / SAMPLES_PER_OUTLIER;
        const double low = samples[axis][outliers], high = samples[axis][count - 1 - outliers];
        bounds->centre[axis] = (low + high) / 2;
        bounds->extent[axis] = fmax(high - low, bounds->extent[axis]);
    }
    return count > 0;
}

static bool still_fits(const struct view *view, const struct view *crowd) {
    for (int axis = 0; axis < 2; axis++) {
        const double needed = 2 * fabs(crowd->centre[axis] - view->centre[axis]) + crowd->extent[axis];
        if (needed > view->extent[axis] || view->extent[axis] > HYSTERESIS * MARGIN * crowd->extent[axis])
            return false;
    }
    return true;
}

void camera_follow(struct camera *camera, const jostle_agent *agents, const jostle_result *results,
                   uint32_t count, const struct world_settings *settings) {
    const double min_extent = MIN_EXTENT_M * settings->units_per_metre;
    struct view crowd = {.extent = {min_extent, min_extent},
                         .units_per_metre = settings->units_per_metre,
                         .is_y_up = settings->up_axis == JOSTLE_UP_Y,
                         .keeps_north_up = true};
    const bool has_view = camera->view.extent[0] > 0.0;
    if (has_view && camera->is_manual) return;
    const bool has_crowd = measure_crowd(agents, results, count, &crowd);
    if (has_view && (!has_crowd || still_fits(&camera->view, &crowd))) return;
    for (int axis = 0; axis < 2; axis++) crowd.extent[axis] *= MARGIN;
    camera->view = crowd;
}

/* The shorter side of the view stays between 10 cm and 10,000 km. */
static void scale_view(struct view *view, double factor) {
    const double metres = fmin(view->extent[0], view->extent[1]) * factor / view->units_per_metre;
    if (factor < 1.0 ? metres < 0.1 : metres > 1e7) return;
    for (int axis = 0; axis < 2; axis++) view->extent[axis] *= factor;
}

/* An arrow key sends ESC, then '[' or 'O', and then a letter from A to D. */
static char arrow_to_wasd(struct camera *camera, char key) {
    const bool is_arrow = camera->recent_keys[0] == '\033' && key >= 'A' && key <= 'D';
    camera->recent_keys[0] = camera->recent_keys[1];
    camera->recent_keys[1] = key;
    if (is_arrow) return "wsda"[key - 'A'];
    return key;
}

void camera_handle_key(struct camera *camera, char key) {
    struct view *view = &camera->view;
    key = arrow_to_wasd(camera, key);
    if (key == '0') *camera = (struct camera){0};
    if (!key || !strchr("wasd+=-", key) || view->extent[0] == 0.0) return;
    camera->is_manual = true;
    const double step = PAN_FRACTION * fmin(view->extent[0], view->extent[1]);
    view->centre[0] += step * ((key == 'd') - (key == 'a'));
    view->centre[1] += step * ((key == 'w') - (key == 's'));
    if (strchr("+=-", key)) scale_view(view, key == '-' ? ZOOM_STEP : 1 / ZOOM_STEP);
}
