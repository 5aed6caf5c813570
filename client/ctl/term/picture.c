#include "client/ctl/term/picture.h"

#include <math.h>
#include <stdlib.h>

/* The pressure over mass, in m/s², that shows as half heat: the push of a few dozen agents in a row. */
#define HALF_HEAT_LOAD 900.0f

struct projection {
    double pixels_per_unit;
    bool turned;
};

/* An agent on the picture, in pixels. */
struct spot {
    double x, y, radius;
    int team;
    float load;
};

bool picture_create(struct picture *picture, int width, int height) {
    struct pixel *pixels = calloc((size_t)width * (size_t)height, sizeof *pixels);
    if (!pixels) return false;
    *picture = (struct picture){.width = width, .height = height, .pixels = pixels};
    return true;
}

void picture_free(const struct picture *picture) { free(picture->pixels); }

static struct projection fit(const struct picture *picture, const struct view *view) {
    const double upright = fmin(picture->width / view->extent[0], picture->height / view->extent[1]);
    if (view->stays_upright) return (struct projection){.pixels_per_unit = upright};
    const double turned = fmin(picture->width / view->extent[1], picture->height / view->extent[0]);
    return (struct projection){.pixels_per_unit = fmax(upright, turned), .turned = turned > upright};
}

/* Gives only the place. */
static struct spot project(const struct picture *picture, const struct view *view,
                           struct projection projection, const double position[3]) {
    const double east = (position[0] - view->centre[0]) * projection.pixels_per_unit;
    const double north = (view_north(view, position) - view->centre[1]) * projection.pixels_per_unit;
    return (struct spot){.x = picture->width / 2.0 + (projection.turned ? north : east),
                         .y = picture->height / 2.0 + (projection.turned ? east : -north)};
}

/* Spreads the agent's area over the pixels near it, so that a crowd looks as dense at any scale and moves
 * smoothly. The blot is at least a pixel wide to each side, or ranks would show as moiré. */
static void blot(struct picture *picture, const struct spot *spot) {
    const double reach = fmax(1.2 * spot->radius, 1.0);
    const bool visible = spot->x > -reach && spot->x < picture->width + reach && spot->y > -reach &&
                         spot->y < picture->height + reach;
    if (!visible) return;

    const double peak = M_PI * spot->radius * spot->radius / (reach * reach);
    const int left = (int)fmax(spot->x - reach, 0.0), right = (int)fmin(spot->x + reach, picture->width - 1);
    const int top = (int)fmax(spot->y - reach, 0.0), bottom = (int)fmin(spot->y + reach, picture->height - 1);
    for (int y = top; y <= bottom; y++) {
        const double row_peak = peak * fmax(1.0 - fabs(y + 0.5 - spot->y) / reach, 0.0);
        for (int x = left; x <= right; x++) {
            const float cover = (float)(row_peak * fmax(1.0 - fabs(x + 0.5 - spot->x) / reach, 0.0));
            struct pixel *pixel = &picture->pixels[y * picture->width + x];
            pixel->cover[spot->team] += cover;
            pixel->load += cover * spot->load;
        }
    }
}

void picture_draw(struct picture *picture, const struct view *view, const jostle_agent *agents,
                  const jostle_result *results, uint32_t count) {
    const struct projection projection = fit(picture, view);
    const float units_per_metre = view->units_per_metre > 0.0f ? view->units_per_metre : 1.0f;
    for (uint32_t i = 0; i < count; i++) {
        if (agents[i].flags & JOSTLE_AGENT_DISABLED || results[i].flags & JOSTLE_RESULT_REJECTED) continue;
        struct spot spot = project(picture, view, projection, results[i].position);
        spot.radius = agents[i].radius * projection.pixels_per_unit;
        spot.team = agents[i].team % PICTURE_TEAMS;
        spot.load = results[i].pressure / agents[i].mass / units_per_metre;
        blot(picture, &spot);
    }
}

/* Narrows the shares of a line's length to where, along one axis, it is in the picture. */
static void clip(double start, double length, int size, double shares[2]) {
    if (length == 0.0) {
        if (start < 0.0 || start > size) shares[1] = -1.0;
        return;
    }
    const double enters = -start / length, leaves = (size - start) / length;
    shares[0] = fmax(shares[0], fmin(enters, leaves));
    shares[1] = fmin(shares[1], fmax(enters, leaves));
}

void picture_draw_wall(struct picture *picture, const struct view *view, const double from[3],
                       const double to[3]) {
    const struct projection projection = fit(picture, view);
    const struct spot a = project(picture, view, projection, from),
                      b = project(picture, view, projection, to);
    const double dx = b.x - a.x, dy = b.y - a.y;
    double shares[2] = {0.0, 1.0};
    clip(a.x, dx, picture->width, shares);
    clip(a.y, dy, picture->height, shares);
    if (!isfinite(dx + dy) || shares[0] > shares[1]) return;

    const double shown = shares[1] - shares[0];
    const int steps = 1 + (int)fmin(shown * fmax(fabs(dx), fabs(dy)), picture->width + picture->height);
    for (int step = 0; step <= steps; step++) {
        const double share = shares[0] + shown * step / steps, x = a.x + share * dx, y = a.y + share * dy;
        if (x >= 0.0 && x < picture->width && y >= 0.0 && y < picture->height)
            picture->pixels[(int)y * picture->width + (int)x].has_wall = true;
    }
}

struct shade picture_shade(const struct picture *picture, int x, int y) {
    const struct pixel *pixel = &picture->pixels[y * picture->width + x];
    struct shade shade = {.has_wall = pixel->has_wall};
    for (int team = 0; team < PICTURE_TEAMS; team++) {
        shade.cover += pixel->cover[team];
        if (pixel->cover[team] > pixel->cover[shade.team]) shade.team = team;
    }
    if (pixel->load > 0.0f) shade.heat = pixel->load / (pixel->load + HALF_HEAT_LOAD * shade.cover);
    shade.cover = fminf(shade.cover, 1.0f);
    return shade;
}
