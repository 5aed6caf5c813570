/* Triangulates a mesh's polygons by ear clipping, and writes the triangles out.
 *
 * No library does this for us, because Assimp 5.2 and tinyobjloader 2.0 both give wrong triangles for many
 * concave polygons with collinear corners, such as floor plans and walls with doorways. */
#include "client/ctl/importer/importer.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "shm/validate/ranges.h"

/* A polygon projected onto the plane of two coordinate axes. */
struct projection {
    const struct polygon *polygon;
    int x_axis, y_axis;
};

/* Returns twice the area of the triangle of three corners, which is negative if they run clockwise. */
static double signed_area(const struct projection *view, uint32_t a, uint32_t b, uint32_t c) {
    const double *p = view->polygon->corners[a], *q = view->polygon->corners[b];
    const double *r = view->polygon->corners[c];
    const int x = view->x_axis, y = view->y_axis;
    return (q[x] - p[x]) * (r[y] - p[y]) - (q[y] - p[y]) * (r[x] - p[x]);
}

/* Chooses the projection in which the polygon has the largest area and runs anticlockwise. */
static struct projection best_projection(const struct polygon *polygon) {
    struct projection best = {polygon, 0, 1};
    double largest_area = 0;
    for (int axis = 0; axis < 3; axis++) {
        const struct projection view = {polygon, axis, (axis + 1) % 3};
        double area = 0;
        for (uint32_t i = 2; i < polygon->corner_count; i++) area += signed_area(&view, 0, i - 1, i);
        if (!(fabs(area) > largest_area)) continue;
        largest_area = fabs(area);
        best = area > 0 ? view : (struct projection){polygon, view.y_axis, view.x_axis};
    }
    return best;
}

static bool coincide(const struct projection *view, uint32_t a, uint32_t b) {
    const double *p = view->polygon->corners[a], *q = view->polygon->corners[b];
    return p[view->x_axis] == q[view->x_axis] && p[view->y_axis] == q[view->y_axis];
}

/* Tests corner `a` and the two after it. `next` links the corners that have not been cut off. */
static bool is_ear(const struct projection *view, const uint32_t *next, uint32_t a) {
    const uint32_t b = next[a], c = next[b];
    const double area = signed_area(view, a, b, c);
    if (area <= 0) return area == 0;
    for (uint32_t p = next[c]; p != a; p = next[p]) {
        /* Exporters join a hole to the outline with a slit of zero width, which duplicates corners. */
        if (coincide(view, p, a) || coincide(view, p, b) || coincide(view, p, c)) continue;
        if (signed_area(view, a, b, p) >= 0 && signed_area(view, b, c, p) >= 0 &&
            signed_area(view, c, a, p) >= 0)
            return false;
    }
    return true;
}

void triangulate(const struct polygon *polygon, uint32_t (*triangles)[3]) {
    const struct projection view = best_projection(polygon);
    uint32_t next[MAX_POLYGON_CORNERS], a = 0;
    for (uint32_t i = 0; i < polygon->corner_count; i++) next[i] = (i + 1) % polygon->corner_count;
    for (uint32_t remaining = polygon->corner_count; remaining >= 3; remaining--, triangles++) {
        for (uint32_t tries = remaining; tries > 0 && !is_ear(&view, next, a); tries--) a = next[a];
        const uint32_t b = next[a], c = next[b];
        (*triangles)[0] = a, (*triangles)[1] = b, (*triangles)[2] = c;
        next[a] = c;
        a = c;
    }
}

bool write_polygon(struct triangle_writer *writer, const struct polygon *polygon, struct error *error) {
    uint32_t triangles[MAX_POLYGON_CORNERS][3];
    triangulate(polygon, triangles);
    for (uint32_t i = 0; i + 2 < polygon->corner_count; i++) {
        if (++writer->triangle_count > MAX_LEVEL_TRIANGLES)
            return error_set(error, "the file has over %d triangles", MAX_LEVEL_TRIANGLES);
        float corners[3][3];
        for (int k = 0; k < 3; k++) {
            double point[3];
            transform_point(&writer->transform, polygon->corners[triangles[i][k]], point);
            for (int axis = 0; axis < 3; axis++) corners[k][axis] = (float)point[axis];
        }
        if (fwrite(corners, sizeof corners, 1, writer->out) != 1)
            return error_set(error, "%s", strerror(errno));
    }
    return true;
}
