/* Finds the floors that each kind of part has, and the floors that it blocks. The walker is taken to be a
 * cylinder that starts a step above its feet. Coordinates are absolute doubles, so that two tiles compute the
 * same bits for a cell that is in both of their grids. */
#include "daemon/engine/navigation/navmesh/rasterize.h"

#include "daemon/engine/navigation/navmesh/part_lookup.h"

/* A surface counts as a floor this far beyond its edge, which closes cracks. */
#define FLOOR_OVERHANG 0.2

/* Lets a walker fit an opening of exactly its own size, and climb a step of exactly its step height. */
#define TOLERANCE 0.004

#define CELL_RADIUS 0.7072 /* from a cell's centre to its corners */

/* On a slope, the ground at a wall may be this many cells uphill of the sample. */
#define NARROW_SLOPE_CELLS 0.3

/* A face whose normal has a smaller z is a vertical wall. Any other steep face touches the base this
 * high up. */
#define MIN_CLIFF_NORMAL 0.1
#define CLIFF_BASE_RADII 0.3

/* An area applies to a floor that is up to this far above it. */
#define AREA_REACH 0.4

/* ---- Floors */

static dvec3 centre_of(int32_t x, int32_t y) { return (dvec3){x + 0.5, y + 0.5, 0.0}; }

/* Returns the grid's cells whose centres may be within `reach` of a range, and charges for visiting them. */
static struct cell_box cells_near(struct cell_grid *grid, dvec3 low, dvec3 high, double reach) {
    const struct cell_box *all = &grid->box;
    const struct cell_box box = {{cell_of(dclamp(low.x - reach + 0.5, all->low[0], all->high[0])),
                                  cell_of(dclamp(low.y - reach + 0.5, all->low[1], all->high[1]))},
                                 {cell_of(dclamp(high.x + reach + 0.5, all->low[0], all->high[0])),
                                  cell_of(dclamp(high.y + reach + 0.5, all->low[1], all->high[1]))}};
    grid->work_left -= 1 + (int64_t)(box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
    return grid->work_left < 0 ? (struct cell_box){{0}, {0}} : box;
}

static struct cell_box all_cells(struct cell_grid *grid) {
    return cells_near(grid, (dvec3){-INFINITY, -INFINITY, 0.0}, (dvec3){INFINITY, INFINITY, 0.0}, 0.0);
}

/* Of two floors within a step of each other only the higher is kept, since the walker would stand on that
 * one. */
static void add_floor(struct cell_grid *grid, int32_t x, int32_t y, struct surface_sample sample,
                      uint16_t cost) {
    const double step = grid->walker->step + TOLERANCE;
    uint32_t *link = &grid->tops[column_at(grid, x, y)];
    for (; *link != NO_FLOOR_INDEX && grid->floors[*link].height > sample.height + step; grid->work_left--)
        link = &grid->floors[*link].below;
    struct floor *found = &grid->floors[*link];
    struct floor floor = {.height = sample.height,
                          .gradient = {sample.gradient[0], sample.gradient[1]},
                          .below = *link,
                          .cost = cost,
                          .rectangle = NO_RECTANGLE};
    if (*link != NO_FLOOR_INDEX && found->height >= sample.height - step) {
        /* A road or a patch of mud may be flush with plain ground. */
        if (fabs(found->height - sample.height) <= TOLERANCE)
            floor.cost = found->cost =
                cost == PLAIN_COST || (found->cost != PLAIN_COST && found->cost > cost) ? found->cost : cost;
        floor.below = found->below;
        if (sample.height > found->height) *found = floor;
    } else if (grid->floor_count < grid->floor_capacity) {
        *link = grid->floor_count++;
        grid->floors[*link] = floor;
    } else {
        grid->overflows = true;
    }
}

static bool is_walkable_sample(const struct walker_class *walker, struct surface_sample sample) {
    const float tangent = walker->profile.slope_tangent;
    return sample.gradient[0] * sample.gradient[0] + sample.gradient[1] * sample.gradient[1] <=
           tangent * tangent;
}

/* ---- Walls */

/* Returns the square of the horizontal distance from `at` to the piece of a part that lies between two
 * heights, or infinity if there is no such piece. */
typedef double distance_function(void *part, dvec3 at, double low, double high);

/* What block_floor needs to know of a part, beside its distance. */
struct blocker {
    double top;
    double slope;  /* of its walkable surface, which must not block its own floors */
    bool is_cliff; /* it slopes too steeply to walk on, and is too high to be the riser of a step */
};

/* Two cylinders stand in for the walker. The wide one starts a step above the highest ground nearby, so that
 * stairs and slopes do not block it. The narrow one starts a step above the floor, and finds the low walls
 * that the wide one misses on such ground. A cliff blocks even the walker's rounded base. */
INLINE void block_floor(const struct walker_class *walker, struct floor *floor, dvec3 at,
                        struct blocker blocker, distance_function *distance, void *part) {
    const double step = walker->step + TOLERANCE, radius = walker->radius - TOLERANCE;
    if (floor->flags & FLOOR_IN_WALL || (blocker.top <= floor->height + step && !walker->has_own_floor))
        return;
    const double steepness = (double)(fabsf(floor->gradient[0]) + fabsf(floor->gradient[1]));
    const double wide_base = blocker.is_cliff ? dmin(CLIFF_BASE_RADII * walker->radius, step)
                                              : dmax(step + (double)floor->rise,
                                                     blocker.slope * walker->radius + TOLERANCE),
                 narrow_base = dmin(dmax(step + steepness * NARROW_SLOPE_CELLS,
                                         blocker.slope * (CELL_RADIUS + FLOOR_OVERHANG) + TOLERANCE),
                                    wide_base);
    const double top =
        walker->has_own_floor ? INFINITY : floor->height + dmax(walker->height - TOLERANCE, wide_base);
    const double bottom = walker->has_own_floor ? -INFINITY : floor->height;
    const double squared = distance(part, at, bottom + narrow_base, top);
    if (squared < CELL_RADIUS * CELL_RADIUS)
        floor->flags |= FLOOR_IN_WALL | FLOOR_NEAR_WALL |
                        (blocker.top < bottom + step + 2.0 * (double)floor->rise ? FLOOR_IN_LOW_WALL : 0);
    else if (squared < radius * radius &&
             (wide_base == narrow_base || distance(part, at, bottom + wide_base, top) < radius * radius))
        floor->flags |= FLOOR_NEAR_WALL;
}

INLINE void block_cells(struct cell_grid *grid, struct cell_box box, struct blocker blocker,
                        distance_function *distance, void *part) {
    FOR_EACH_CELL (x, y, box)
        FOR_EACH_FLOOR (floor, grid, x, y) {
            grid->work_left -= floor->below != NO_FLOOR_INDEX;
            block_floor(grid->walker, floor, centre_of(x, y), blocker, distance, part);
        }
}

static void apply_area(struct floor *floor, uint16_t cost) {
    floor->cost = floor->flags & FLOOR_IN_AREA && floor->cost > cost ? floor->cost : cost;
    floor->flags |= FLOOR_IN_AREA;
}

/* Applies the cost to each floor of a column at which the walker would overlap the heights from low
 * to high. */
static void apply_area_between(struct cell_grid *grid, int32_t x, int32_t y, double low, double high,
                               uint16_t cost) {
    const struct walker_class *walker = grid->walker;
    FOR_EACH_FLOOR (floor, grid, x, y)
        if (walker->has_own_floor ||
            (floor->height <= high + AREA_REACH && floor->height + walker->height >= low))
            apply_area(floor, cost);
}

/* What to do with a part. */
enum raster_mode { RASTER_FLOORS, RASTER_WALLS, RASTER_AREA };

struct raster {
    struct cell_grid *grid;
    enum raster_mode mode;
    uint16_t cost;
};

/* ---- Triangles */

struct polygon {
    uint32_t count;
    dvec3 corners[5];
};

/* Keeps the piece of a convex polygon in which sign * (z - limit) >= 0. */
static struct polygon clip_polygon(const struct polygon *whole, double limit, double sign) {
    struct polygon piece = {0};
    for (uint32_t i = 0; i < whole->count; i++) {
        const dvec3 from = whole->corners[i], to = whole->corners[i + 1 < whole->count ? i + 1 : 0];
        const bool is_inside = sign * (from.z - limit) >= 0.0;
        if (is_inside) piece.corners[piece.count++] = from;
        if (is_inside != (sign * (to.z - limit) >= 0.0))
            piece.corners[piece.count++] =
                dvec_add_scaled(from, dvec_sub(to, from), (limit - from.z) / (to.z - from.z));
    }
    return piece;
}

/* Returns the squared distance to a convex polygon as seen from above, where it may be a mere line. */
static double polygon_distance(const struct polygon *polygon, dvec3 at) {
    double nearest = INFINITY;
    uint32_t left_count = 0, right_count = 0;
    for (uint32_t i = 0; i < polygon->count; i++) {
        const dvec3 edge =
                        dvec_sub(polygon->corners[i + 1 < polygon->count ? i + 1 : 0], polygon->corners[i]),
                    offset = dvec_sub(at, polygon->corners[i]);
        const double squared = edge.x * edge.x + edge.y * edge.y,
                     side = edge.x * offset.y - edge.y * offset.x;
        const double along =
            squared > 0.0 ? dclamp((edge.x * offset.x + edge.y * offset.y) / squared, 0.0, 1.0) : 0.0;
        const double dx = offset.x - edge.x * along, dy = offset.y - edge.y * along;
        nearest = dmin(nearest, dx * dx + dy * dy);
        left_count += side > 1e-9;
        right_count += side < -1e-9;
    }
    return left_count + right_count >= 3 && (left_count == 0 || right_count == 0) ? 0.0 : nearest;
}

struct raster_triangle {
    struct polygon whole;
    dvec3 low, high;
    bool is_walkable;
    struct surface_sample plane; /* at the first corner, if it is walkable */
    double spread;               /* how far the plane rises within the walker's radius */
    /* The last clipped piece, which serves again on level ground. */
    struct polygon piece;
    double piece_low, piece_high;
};

static double triangle_height(const struct raster_triangle *triangle, dvec3 at) {
    const dvec3 offset = dvec_sub(at, triangle->whole.corners[0]);
    return triangle->plane.height + (double)triangle->plane.gradient[0] * offset.x +
           (double)triangle->plane.gradient[1] * offset.y;
}

static double triangle_distance(void *part, dvec3 at, double low, double high) {
    struct raster_triangle *triangle = part;
    if (triangle->high.z <= low || triangle->low.z >= high) return INFINITY;
    if (triangle->is_walkable) {
        const double height = triangle_height(triangle, at);
        if (height + triangle->spread <= low || height - triangle->spread >= high) return INFINITY;
    }
    if (low != triangle->piece_low || high != triangle->piece_high) {
        const struct polygon upper = clip_polygon(&triangle->whole, low, 1.0);
        triangle->piece = clip_polygon(&upper, high, -1.0);
        triangle->piece_low = low;
        triangle->piece_high = high;
    }
    return polygon_distance(&triangle->piece, at);
}

static void sample_triangle(const struct raster *raster, const struct raster_triangle *triangle) {
    const struct cell_box box = cells_near(raster->grid, triangle->low, triangle->high, FLOOR_OVERHANG);
    FOR_EACH_CELL (x, y, box) {
        if (polygon_distance(&triangle->whole, centre_of(x, y)) > FLOOR_OVERHANG * FLOOR_OVERHANG) continue;
        struct surface_sample sample = triangle->plane;
        sample.height = dclamp(triangle_height(triangle, centre_of(x, y)), triangle->low.z, triangle->high.z);
        if (raster->mode == RASTER_FLOORS)
            add_floor(raster->grid, x, y, sample, raster->cost);
        else
            apply_area_between(raster->grid, x, y, sample.height, sample.height, raster->cost);
    }
}

static void rasterize_triangle(const struct raster *raster, dvec3 a, dvec3 b, dvec3 c) {
    const struct walker_class *walker = raster->grid->walker;
    struct raster_triangle triangle = {
        .whole = {3, {a, b, c}},
        .low = {dmin(a.x, dmin(b.x, c.x)), dmin(a.y, dmin(b.y, c.y)), dmin(a.z, dmin(b.z, c.z))},
        .high = {dmax(a.x, dmax(b.x, c.x)), dmax(a.y, dmax(b.y, c.y)), dmax(a.z, dmax(b.z, c.z))},
        .piece_low = INFINITY};
    const dvec3 normal = dvec_cross(dvec_sub(b, a), dvec_sub(c, a));
    triangle.is_walkable = fabs(normal.z) > (double)walker->profile.slope_cosine * dvec_length(normal);
    double slope = 0.0;
    if (triangle.is_walkable) {
        triangle.plane =
            (struct surface_sample){a.z, {(float)(-normal.x / normal.z), (float)(-normal.y / normal.z)}};
        slope = sqrt(normal.x * normal.x + normal.y * normal.y) / fabs(normal.z);
        triangle.spread = slope * walker->radius;
    }
    if (raster->mode != RASTER_WALLS) {
        if (triangle.is_walkable) sample_triangle(raster, &triangle);
    } else if (!(walker->has_own_floor && triangle.is_walkable)) {
        const bool is_cliff = !triangle.is_walkable &&
                              fabs(normal.z) > MIN_CLIFF_NORMAL * dvec_length(normal) &&
                              triangle.high.z - triangle.low.z > walker->step;
        block_cells(raster->grid, cells_near(raster->grid, triangle.low, triangle.high, walker->radius),
                    (struct blocker){triangle.high.z, slope, is_cliff}, triangle_distance, &triangle);
    }
}

/* ---- Primitives */

struct raster_primitive {
    const struct primitive *source;
    dvec3 centre, half, extent; /* the extent is half of its bounding box */
};

/* Returns the squared horizontal distance to an upright box or cylinder. */
static double prism_outline_distance(const struct raster_primitive *prism, dvec3 at) {
    const double dx = at.x - prism->centre.x, dy = at.y - prism->centre.y;
    if (prism->source->shape == JOSTLE_SHAPE_CYLINDER) {
        const double gap = dmax(sqrt(dx * dx + dy * dy) - prism->half.x, 0.0);
        return gap * gap;
    }
    const dvec3 axis = dvec_from(prism->source->axes[0]);
    const double along = dmax(fabs(dx * axis.x + dy * axis.y) - prism->half.x, 0.0),
                 across = dmax(fabs(dy * axis.x - dx * axis.y) - prism->half.y, 0.0);
    return along * along + across * across;
}

static double prism_distance(void *part, dvec3 at, double low, double high) {
    const struct raster_primitive *prism = part;
    return prism->centre.z + prism->half.z > low && prism->centre.z - prism->half.z < high
               ? prism_outline_distance(prism, at)
               : INFINITY;
}

static double sphere_distance(void *part, dvec3 at, double low, double high) {
    const struct raster_primitive *sphere = part;
    const double dz = dclamp(sphere->centre.z, low, high) - sphere->centre.z,
                 squared = sphere->half.x * sphere->half.x - dz * dz;
    if (squared <= 0.0) return INFINITY;
    const double gap = dmax(planar_distance(at, sphere->centre) - sqrt(squared), 0.0);
    return gap * gap;
}

static void add_upright_floors(const struct raster *raster, const struct raster_primitive *primitive,
                               struct cell_box box) {
    const dvec3 centre = primitive->centre, half = primitive->half;
    FOR_EACH_CELL (x, y, box) {
        struct surface_sample sample = {.height = centre.z + half.z};
        if (primitive->source->shape == JOSTLE_SHAPE_SPHERE) {
            const dvec3 offset = dvec_sub(centre, centre_of(x, y));
            const double squared = half.x * half.x - offset.x * offset.x - offset.y * offset.y;
            if (squared <= 0.0) continue;
            const double rise = sqrt(squared);
            sample = (struct surface_sample){centre.z + rise,
                                             {(float)(offset.x / rise), (float)(offset.y / rise)}};
            if (!is_walkable_sample(raster->grid->walker, sample)) continue;
        } else if (prism_outline_distance(primitive, centre_of(x, y)) > FLOOR_OVERHANG * FLOOR_OVERHANG) {
            continue;
        }
        add_floor(raster->grid, x, y, sample, raster->cost);
    }
}

/* A tilted box or cylinder is treated as triangles. The cylinder becomes the twelve-sided prism around it. */
static void rasterize_faces(const struct raster *raster, const struct raster_primitive *primitive) {
    static const double square[4][2] = {{1, 1}, {-1, 1}, {-1, -1}, {1, -1}};
    static const double dodecagon[12][2] = {
        {1, 0.268},   {0.732, 0.732},   {0.268, 1},   {-0.268, 1}, {-0.732, 0.732}, {-1, 0.268},
        {-1, -0.268}, {-0.732, -0.732}, {-0.268, -1}, {0.268, -1}, {0.732, -0.732}, {1, -0.268}};
    const bool is_box = primitive->source->shape == JOSTLE_SHAPE_BOX;
    const uint32_t count = is_box ? 4 : 12;
    const vec3 *axes = primitive->source->axes;
    dvec3 ends[2][12];
    for (uint32_t i = 0; i < count; i++) {
        const double *unit = is_box ? square[i] : dodecagon[i];
        const dvec3 middle = dvec_add_scaled(
            dvec_add_scaled(primitive->centre, dvec_from(axes[0]), unit[0] * primitive->half.x),
            dvec_from(axes[1]), unit[1] * primitive->half.y);
        ends[0][i] = dvec_add_scaled(middle, dvec_from(axes[2]), -primitive->half.z);
        ends[1][i] = dvec_add_scaled(middle, dvec_from(axes[2]), primitive->half.z);
    }
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t next = (i + 1) % count;
        rasterize_triangle(raster, ends[0][i], ends[0][next], ends[1][next]);
        rasterize_triangle(raster, ends[0][i], ends[1][next], ends[1][i]);
        for (uint32_t end = 0; end < 2 && i > 0 && next > 0; end++)
            rasterize_triangle(raster, ends[end][0], ends[end][i], ends[end][next]);
    }
}

/* Tests the point of the walker's axis that is nearest to the primitive's centre. For a solid, this finds the
 * floors that are too deep inside for its faces to block. */
static void test_interior(const struct raster *raster, const struct raster_primitive *primitive,
                          struct cell_box box) {
    const struct walker_class *walker = raster->grid->walker;
    const double base =
        raster->mode == RASTER_AREA ? -AREA_REACH : walker->step + (double)walker->profile.slope_tangent;
    FOR_EACH_CELL (x, y, box)
        FOR_EACH_FLOOR (floor, raster->grid, x, y) {
            dvec3 at = centre_of(x, y);
            at.z = walker->has_own_floor ? primitive->centre.z
                                         : dclamp(primitive->centre.z, floor->height + base,
                                                  floor->height + dmax(base, walker->height - TOLERANCE));
            if (!primitive_contains(primitive->source, to_world(walker, at))) continue;
            if (raster->mode == RASTER_AREA)
                apply_area(floor, raster->cost);
            else
                floor->flags |= FLOOR_IN_WALL | FLOOR_NEAR_WALL;
        }
}

static void rasterize_primitive(const struct raster *raster, const struct primitive *source) {
    struct cell_grid *grid = raster->grid;
    const struct walker_class *walker = grid->walker;
    struct raster_primitive primitive = {source, to_cells(walker, dvec_at(source->centre)),
                                         dvec_scale(dvec_from(source->half), walker->per_cell),
                                         dvec_scale(primitive_half_box(source), walker->per_cell)};
    const struct cell_box box = cells_near(grid, dvec_sub(primitive.centre, primitive.extent),
                                           dvec_add(primitive.centre, primitive.extent),
                                           raster->mode == RASTER_WALLS ? walker->radius : FLOOR_OVERHANG);
    const struct blocker blocker = {.top = primitive.centre.z + primitive.extent.z};
    if (raster->mode == RASTER_AREA) {
        test_interior(raster, &primitive, box);
    } else if (!source->upright) {
        rasterize_faces(raster, &primitive);
        if (raster->mode == RASTER_WALLS) test_interior(raster, &primitive, box);
    } else if (raster->mode == RASTER_FLOORS) {
        add_upright_floors(raster, &primitive, box);
    } else if (source->shape == JOSTLE_SHAPE_SPHERE) {
        block_cells(grid, box, blocker, sphere_distance, &primitive);
    } else {
        block_cells(grid, box, blocker, prism_distance, &primitive);
    }
}

/* ---- Planes */

struct raster_plane {
    dvec3 point, normal;
};

static double plane_distance(void *part, dvec3 at, double low, double high) {
    const struct raster_plane *plane = part;
    const dvec3 normal = plane->normal;
    at.z = normal.z > 0.0 ? low : normal.z < 0.0 ? high : 0.0;
    const double gap = dvec_dot(dvec_sub(at, plane->point), normal),
                 planar = normal.x * normal.x + normal.y * normal.y;
    return gap <= 0.0 ? 0.0 : planar > 0.0 ? gap * gap / planar : INFINITY;
}

static void rasterize_plane(const struct raster *raster, const struct plane *source) {
    struct cell_grid *grid = raster->grid;
    const struct walker_class *walker = grid->walker;
    struct raster_plane plane = {to_cells(walker, dvec_at(source->point)), dvec_from(source->normal)};
    const bool is_ground = source->normal.z >= walker->profile.slope_cosine;
    if (walker->has_own_floor && source->normal.z != 0.0f) return;
    const struct cell_box box = all_cells(grid);
    if (raster->mode == RASTER_WALLS) {
        const double slope = is_ground ? (double)(vec_planar_length(source->normal) / source->normal.z) : 0.0;
        block_cells(grid, box, (struct blocker){INFINITY, slope, !is_ground}, plane_distance, &plane);
    } else if (raster->mode == RASTER_AREA) {
        FOR_EACH_CELL (x, y, box)
            FOR_EACH_FLOOR (floor, grid, x, y)
                if (plane_distance(&plane, centre_of(x, y), floor->height - TOLERANCE, floor->height) == 0.0)
                    apply_area(floor, raster->cost);
    } else if (is_ground) {
        FOR_EACH_CELL (x, y, box)
            add_floor(grid, x, y, sample_plane(plane.point, source->normal, x + 0.5, y + 0.5), raster->cost);
    }
}

/* ---- Heightfields */

/* The corner is an offset from the cell's first sample. */
static dvec3 field_vertex(const struct walker_class *walker, const struct heightfield *field, uint32_t column,
                          uint32_t row, const uint8_t corner[2]) {
    const float height = corner_height(heightfield_corners(field, column, row), corner);
    return to_cells(walker, (dvec3){field->origin[0] + (column + corner[0]) * (double)field->spacing[0],
                                    field->origin[1] + (row + corner[1]) * (double)field->spacing[1],
                                    field->origin[2] + (double)height});
}

static void block_with_steep_triangles(const struct raster *raster, const struct heightfield *field) {
    struct cell_grid *grid = raster->grid;
    const struct walker_class *walker = grid->walker;
    const struct field_range range =
        field_cells_under(walker, field, box_widened(&grid->box, walker->radius_cells));
    grid->work_left -=
        (int64_t)(range.last[0] - range.first[0] + 1) * (range.last[1] - range.first[1] + 1) / 8;
    for (uint32_t row = range.first[1]; row <= range.last[1] && grid->work_left >= 0; row++)
        for (uint32_t column = range.first[0]; column <= range.last[0]; column++) {
            const uint8_t flatness = heightfield_flatness(field, column, row);
            if (flatness == 0 || flatness > steep_flatness(walker->profile.slope_cosine)) continue;
            for (uint32_t half = 0; half < 2; half++) {
                const uint8_t(*corners)[2] = heightfield_triangle_corners(field, half);
                rasterize_triangle(raster, field_vertex(walker, field, column, row, corners[0]),
                                   field_vertex(walker, field, column, row, corners[1]),
                                   field_vertex(walker, field, column, row, corners[2]));
            }
        }
}

/* A one-sided heightfield is solid from its surface down to its lowest sample. */
static void block_under_surface(struct cell_grid *grid, const struct heightfield *field, int32_t x, int32_t y,
                                double height) {
    const struct walker_class *walker = grid->walker;
    const double lowest = field->bounds.low[2] * walker->per_cell / (double)grid->params->coarse_per_unit;
    FOR_EACH_FLOOR (floor, grid, x, y) {
        if (height <= floor->height + walker->step + TOLERANCE) continue;
        const double head = floor->height + walker->height - TOLERANCE;
        const bool is_blocked = (field->is_two_sided ? height : lowest) < head;
        if (is_blocked) floor->flags |= FLOOR_IN_WALL | FLOOR_NEAR_WALL;
        if (!field->is_two_sided) limit_lowest(&grid->lowest, head, is_blocked);
    }
}

static void rasterize_heightfield(const struct raster *raster, const struct heightfield *field) {
    struct cell_grid *grid = raster->grid;
    const struct walker_class *walker = grid->walker;
    if (raster->mode == RASTER_WALLS) block_with_steep_triangles(raster, field);
    if (walker->has_own_floor) return;
    /* If every floor is on this heightfield, none is under it. */
    if (raster->mode == RASTER_WALLS && grid->part_count == 1 && !grid->params->has_floor) return;
    const struct cell_box box = cells_near(
        grid, field_vertex(walker, field, 0, 0, (uint8_t[2]){0, 0}),
        field_vertex(walker, field, field->columns - 2, field->rows - 2, (uint8_t[2]){1, 1}), FLOOR_OVERHANG);
    FOR_EACH_CELL (x, y, box) {
        struct surface_sample sample;
        if (!sample_field(walker, field, x + 0.5, y + 0.5, &sample)) continue;
        if (raster->mode == RASTER_WALLS)
            block_under_surface(grid, field, x, y, sample.height);
        else if (raster->mode == RASTER_AREA)
            apply_area_between(grid, x, y, -INFINITY, sample.height, raster->cost);
        else if (is_walkable_sample(walker, sample))
            add_floor(grid, x, y, sample, raster->cost);
    }
}

/* ---- Any part */

static void rasterize_part(const struct raster *raster, uint32_t ref) {
    const struct static_geometry *geometry = raster->grid->geometry;
    const uint32_t index = ref & PART_INDEX_MASK;
    dvec3 corners[3];
    switch (ref >> PART_KIND_SHIFT) {
    case PART_PLANE:
        rasterize_plane(raster, &geometry->levels->planes[index]);
        break;
    case PART_HEIGHTFIELD:
        rasterize_heightfield(raster, &geometry->levels->heightfields[index]);
        break;
    case PART_TRIANGLE:
        triangle_in_cells(raster->grid->walker, geometry->levels, index, corners);
        rasterize_triangle(raster, corners[0], corners[1], corners[2]);
        break;
    default:
        rasterize_primitive(raster, primitive_at(geometry, ref));
    }
}

void rasterize_floors(struct cell_grid *grid) {
    const struct walker_class *walker = grid->walker;
    if (grid->params->has_floor || walker->has_own_floor) {
        const uint16_t cost = ground_cost(walker, FLOOR_LAYER);
        FOR_EACH_CELL (x, y, grid->box) add_floor(grid, x, y, (struct surface_sample){0}, cost);
    }
    if (walker->has_own_floor) return;
    for (const struct part_proxy *part = grid->parts;
         part < grid->parts + grid->part_count && !grid->overflows; part++)
        if (is_solid_to(walker, part->layer))
            rasterize_part(&(struct raster){grid, RASTER_FLOORS, ground_cost(walker, part->layer)},
                           part->ref);
}

void rasterize_walls(struct cell_grid *grid) {
    for (const struct part_proxy *part = grid->parts; part < grid->parts + grid->part_count; part++)
        rasterize_part(&(struct raster){grid,
                                        is_solid_to(grid->walker, part->layer) ? RASTER_WALLS : RASTER_AREA,
                                        area_cost(grid->walker, part->layer)},
                       part->ref);
    /* The world's floor is solid underneath. */
    if (grid->params->has_floor)
        for (struct floor *floor = grid->floors; floor < grid->floors + grid->floor_count; floor++)
            if (floor->height < 0.0) floor->flags |= FLOOR_IN_WALL | FLOOR_NEAR_WALL;
}
