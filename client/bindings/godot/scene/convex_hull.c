/* The incremental algorithm: each point replaces the faces that it sees with a fan from their horizon. Points
 * are rounded to a grid, on which every test is exact, so coplanar and repeated points need no tolerance. */
#include "client/bindings/godot/scene/convex_hull.h"

/* With coordinates of 19 bits, a determinant fits in 63. */
enum { GRID_SIZE = 1 << 19 };

/* Visiting points this far apart keeps the hull small until the end. It is a prime larger than any count. */
#define VISIT_STRIDE UINT64_C(2654435761)

typedef struct {
    int64_t at[3];
} grid_vector;

struct face {
    uint32_t corners[3];
    grid_vector normal; /* outward */
    int64_t offset;
};

struct hull {
    grid_vector *points;
    size_t point_count;
    struct array faces; /* of struct face */
    struct array edges; /* of the faces that the new point sees, each as from << 32 | to */
};

static grid_vector difference(grid_vector a, grid_vector b) {
    return (grid_vector){{a.at[0] - b.at[0], a.at[1] - b.at[1], a.at[2] - b.at[2]}};
}

static int64_t dot(grid_vector a, grid_vector b) {
    return a.at[0] * b.at[0] + a.at[1] * b.at[1] + a.at[2] * b.at[2];
}

static int largest_axis(grid_vector a) {
    const int axis = llabs(a.at[1]) > llabs(a.at[0]);
    return llabs(a.at[2]) > llabs(a.at[axis]) ? 2 : axis;
}

static int64_t magnitude(grid_vector a) { return llabs(a.at[largest_axis(a)]); }

static struct face make_face(const struct hull *hull, uint32_t a, uint32_t b, uint32_t c) {
    const grid_vector u = difference(hull->points[b], hull->points[a]);
    const grid_vector v = difference(hull->points[c], hull->points[a]);
    const grid_vector normal = {{u.at[1] * v.at[2] - u.at[2] * v.at[1], u.at[2] * v.at[0] - u.at[0] * v.at[2],
                                 u.at[0] * v.at[1] - u.at[1] * v.at[0]}};
    return (struct face){{a, b, c}, normal, dot(normal, hull->points[a])};
}

static int64_t height_above(const struct face *face, grid_vector position) {
    return dot(face->normal, position) - face->offset;
}

static int compare_edges(const void *a, const void *b) {
    return ORDER_OF(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void add_point(struct hull *hull, uint32_t index) {
    struct face *faces = hull->faces.items;
    hull->edges.count = 0;
    for (size_t i = hull->faces.count; i-- > 0;) {
        if (height_above(&faces[i], hull->points[index]) <= 0) continue;
        for (int corner = 0; corner < 3; corner++)
            *APPEND(&hull->edges, uint64_t) =
                (uint64_t)faces[i].corners[corner] << 32 | faces[i].corners[(corner + 1) % 3];
        faces[i] = faces[--hull->faces.count];
    }
    array_sort(&hull->edges, sizeof(uint64_t), compare_edges);
    const uint64_t *edges = hull->edges.items;
    for (size_t i = 0; i < hull->edges.count; i++) {
        const uint64_t reverse = edges[i] << 32 | edges[i] >> 32;
        if (!bsearch(&reverse, edges, hull->edges.count, sizeof reverse, compare_edges))
            *APPEND(&hull->faces, struct face) =
                make_face(hull, (uint32_t)(edges[i] >> 32), (uint32_t)edges[i], index);
    }
}

static struct face widest_triangle(const struct hull *hull) {
    uint32_t second = 0;
    for (uint32_t i = 1; i < hull->point_count; i++)
        if (magnitude(difference(hull->points[i], hull->points[0])) >
            magnitude(difference(hull->points[second], hull->points[0])))
            second = i;
    struct face widest = {0};
    for (uint32_t i = 1; i < hull->point_count; i++) {
        const struct face face = make_face(hull, 0, second, i);
        if (magnitude(face.normal) > magnitude(widest.normal)) widest = face;
    }
    return widest;
}

static uint32_t farthest_from(const struct hull *hull, const struct face *face) {
    uint32_t farthest = 0;
    for (uint32_t i = 1; i < hull->point_count; i++)
        if (llabs(height_above(face, hull->points[i])) > llabs(height_above(face, hull->points[farthest])))
            farthest = i;
    return farthest;
}

/* Gives flat points a thickness, by adding a copy of each that is one step off their plane. */
static void thicken(struct hull *hull, const struct face *plane) {
    for (size_t i = 0; i < hull->point_count; i++) {
        hull->points[hull->point_count + i] = hull->points[i];
        hull->points[hull->point_count + i].at[largest_axis(plane->normal)]++;
    }
    hull->point_count *= 2;
}

static bool build(struct hull *hull) {
    const struct face base = widest_triangle(hull);
    if (magnitude(base.normal) == 0) return true;
    if (height_above(&base, hull->points[farthest_from(hull, &base)]) == 0) thicken(hull, &base);
    *APPEND(&hull->faces, struct face) = base;
    *APPEND(&hull->faces, struct face) = make_face(hull, base.corners[0], base.corners[2], base.corners[1]);
    add_point(hull, farthest_from(hull, &base));
    for (uint64_t i = 0; i < hull->point_count; i++) {
        add_point(hull, (uint32_t)(i * VISIT_STRIDE % hull->point_count));
        /* By Euler's formula, n corners make 2n - 4 triangles. */
        if (hull->faces.count > 2 * MAX_HULL_CORNERS - 4) return false;
    }
    return true;
}

bool convex_hull(const vector3 *points, size_t count, struct array *vertices) {
    if (count == 0) return true;
    struct hull hull = {.points = allocated(malloc(2 * count * sizeof *hull.points)), .point_count = count};
    const struct box box = box_around(points, count);
    for (size_t i = 0; i < count; i++)
        for (int axis = 0; axis < 3; axis++) {
            const double half = box.half.at[axis],
                         offset = point_of(points[i]).at[axis] - box.centre.at[axis];
            hull.points[i].at[axis] = half > 0 ? (int64_t)((offset / half + 1) / 2 * GRID_SIZE + 0.5) : 0;
        }
    const bool fits = build(&hull);
    const struct face *faces = hull.faces.items;
    for (size_t i = 0; fits && i < hull.faces.count; i++)
        for (int corner = 0; corner < 3; corner++)
            *APPEND(vertices, vector3) = points[faces[i].corners[corner] % count];
    free(hull.points);
    array_free(&hull.faces);
    array_free(&hull.edges);
    return fits;
}
