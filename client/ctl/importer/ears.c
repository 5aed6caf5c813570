#include "client/ctl/importer/ears.h"

#include <math.h>
#include <stdbool.h>

/* A polygon, seen along the axis that shows it largest, from the side where it runs anticlockwise. */
struct polygon {
    struct corner *corners;
    int across, up;
};

/* Twice the triangle's area; negative if it runs clockwise. */
static double area(const struct polygon *polygon, uint32_t a, uint32_t b, uint32_t c) {
    const double *p = polygon->corners[a].position, *q = polygon->corners[b].position;
    const double *r = polygon->corners[c].position;
    const int x = polygon->across, y = polygon->up;
    return (q[x] - p[x]) * (r[y] - p[y]) - (q[y] - p[y]) * (r[x] - p[x]);
}

static struct polygon best_view(struct corner *corners, uint32_t count) {
    struct polygon best = {corners, 0, 1};
    double largest = 0;
    for (int axis = 0; axis < 3; axis++) {
        const struct polygon view = {corners, axis, (axis + 1) % 3};
        double sum = 0;
        for (uint32_t i = 2; i < count; i++) sum += area(&view, 0, i - 1, i);
        if (!(fabs(sum) > largest)) continue;
        largest = fabs(sum);
        best = sum > 0 ? view : (struct polygon){corners, view.up, view.across};
    }
    return best;
}

static bool coincide(const struct polygon *polygon, uint32_t a, uint32_t b) {
    const double *p = polygon->corners[a].position, *q = polygon->corners[b].position;
    return p[polygon->across] == q[polygon->across] && p[polygon->up] == q[polygon->up];
}

/* Of the corner after `a`. Corners coincide where a slit joins a hole to the outline. */
static bool is_ear(const struct polygon *polygon, uint32_t a) {
    const uint32_t b = polygon->corners[a].next, c = polygon->corners[b].next;
    const double size = area(polygon, a, b, c);
    if (size <= 0) return size == 0;
    for (uint32_t p = polygon->corners[c].next; p != a; p = polygon->corners[p].next) {
        if (coincide(polygon, p, a) || coincide(polygon, p, b) || coincide(polygon, p, c)) continue;
        if (area(polygon, a, b, p) >= 0 && area(polygon, b, c, p) >= 0 && area(polygon, c, a, p) >= 0)
            return false;
    }
    return true;
}

void clip_ears(struct corner *corners, uint32_t count, uint32_t (*triangles)[3]) {
    const struct polygon polygon = best_view(corners, count);
    for (uint32_t i = 0; i < count; i++) corners[i].next = (i + 1) % count;
    uint32_t a = 0;
    for (uint32_t left = count; left >= 3; left--, triangles++) {
        for (uint32_t tries = left; tries > 0 && !is_ear(&polygon, a); tries--) a = corners[a].next;
        const uint32_t b = corners[a].next, c = corners[b].next;
        (*triangles)[0] = a, (*triangles)[1] = b, (*triangles)[2] = c;
        corners[a].next = c;
        a = c;
    }
}
