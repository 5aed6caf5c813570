/* Tests whether a square is open. If a square passes, so does every square inside it. */
#include "daemon/engine/navigation/navmesh/open_ground.h"

#include "shm/validate/ranges.h"

enum { MAX_OPEN_PARTS = 8, MAX_SCANNED_SQUARES = 1 << 16 };

/* What one part is, within a square. */
struct cover {
    struct open_ground ground;
    bool is_ground;   /* it is walkable throughout the square */
    bool hides_below; /* nothing under its surface can be reached */
    double low, high; /* bounds on the height of its surface */
};

static dvec3 corner_of(const struct cell_box *box, uint32_t corner) {
    return (dvec3){corner & 1 ? box->high[0] : box->low[0], corner & 2 ? box->high[1] : box->low[1], 0.0};
}

static void cover_with_plane(struct cover *cover, const struct walker_class *walker,
                             const struct cell_box *box, dvec3 point, vec3 normal) {
    cover->ground.point = point;
    cover->ground.normal = normal;
    cover->is_ground = normal.z > walker->profile.slope_cosine;
    if (!cover->is_ground) return;
    cover->low = INFINITY;
    cover->high = -INFINITY;
    for (uint32_t i = 0; i < 4; i++) {
        const double height = sample_plane(point, normal, corner_of(box, i).x, corner_of(box, i).y).height;
        cover->low = dmin(cover->low, height);
        cover->high = dmax(cover->high, height);
    }
}

static void cover_with_triangle(struct cover *cover, const struct walker_class *walker,
                                const struct cell_box *box, const struct level_set *levels, uint32_t index) {
    dvec3 corners[3];
    triangle_in_cells(walker, levels, index, corners);
    for (uint32_t i = 0; i < 4 * 3; i++) {
        const dvec3 from = corners[i % 3], edge = dvec_sub(corners[(i + 1) % 3], from);
        if (dvec_cross(edge, dvec_sub(corner_of(box, i / 3), from)).z < 0.0) return;
    }
    cover_with_plane(cover, walker, box, corners[0], level_triangle(levels, index).triangle->normal);
}

static void cover_with_primitive(struct cover *cover, const struct walker_class *walker,
                                 const struct cell_box *box, const struct primitive *primitive) {
    if (!is_static_prism(primitive)) return;
    for (uint32_t i = 0; i < 4; i++) {
        dvec3 corner = to_world(walker, corner_of(box, i));
        corner.z = primitive->centre[2];
        if (!primitive_contains(primitive, corner)) return;
    }
    const double top = (primitive->centre[2] + (double)primitive->half.z) * walker->per_cell;
    cover_with_plane(cover, walker, box, (dvec3){0.0, 0.0, top}, VEC_UP);
}

static bool is_field_walkable(const struct walker_class *walker, const struct heightfield *field,
                              const struct cell_box *box) {
    for (uint32_t axis = 0; axis < 2; axis++)
        if (world_coordinate(walker, box->low[axis]) < field->origin[axis] ||
            world_coordinate(walker, box->high[axis]) >
                field->origin[axis] + heightfield_cells(field, axis) * (double)field->spacing[axis])
            return false;
    const struct field_range range = field_cells_under(walker, field, *box);
    const uint32_t first[2] = {range.first[0] >> SQUARE_SHIFT, range.first[1] >> SQUARE_SHIFT},
                   last[2] = {range.last[0] >> SQUARE_SHIFT, range.last[1] >> SQUARE_SHIFT};
    if ((last[0] - first[0] + 1) * (last[1] - first[1] + 1) > MAX_SCANNED_SQUARES) return false;
    for (uint32_t row = first[1]; row <= last[1]; row++)
        for (uint32_t column = first[0]; column <= last[0]; column++)
            if (heightfield_square_flatness(field, column << SQUARE_SHIFT, row << SQUARE_SHIFT) <=
                steep_flatness(walker->profile.slope_cosine))
                return false;
    return true;
}

static struct cover cover_of(const struct walker_class *walker, const struct static_geometry *geometry,
                             const struct step_params *params, const struct cell_box *box,
                             const struct part_proxy *part) {
    const double per_coarse = walker->per_cell / (double)params->coarse_per_unit;
    const uint32_t kind = part->ref >> PART_KIND_SHIFT, index = part->ref & PART_INDEX_MASK;
    struct cover cover = {.ground.cost = ground_cost(walker, part->layer),
                          .low = part->bounds.low[2] * per_coarse,
                          .high = part->bounds.high[2] * per_coarse};
    if (kind == PART_PLANE) {
        const struct plane *plane = &geometry->levels->planes[index];
        cover_with_plane(&cover, walker, box, to_cells(walker, dvec_at(plane->point)), plane->normal);
        cover.hides_below = true;
    } else if (kind == PART_HEIGHTFIELD) {
        cover.ground.field = &geometry->levels->heightfields[index];
        cover.is_ground = is_field_walkable(walker, cover.ground.field, box);
    } else if (kind == PART_TRIANGLE) {
        cover_with_triangle(&cover, walker, box, geometry->levels, index);
    } else {
        cover_with_primitive(&cover, walker, box, primitive_at(geometry, part->ref));
    }
    cover.is_ground &= is_solid_to(walker, part->layer);
    return cover;
}

static bool is_open(const struct walker_class *walker, const struct static_geometry *geometry,
                    const struct step_params *params, const struct cell_box *box,
                    struct open_ground *ground) {
    struct part_proxy parts[MAX_OPEN_PARTS];
    struct cover covers[MAX_OPEN_PARTS + 1];
    uint32_t count = find_parts_over(walker, geometry, params, *box, parts, MAX_OPEN_PARTS);
    if (count > MAX_OPEN_PARTS || (count > 0 && walker->has_own_floor)) return false;
    for (uint32_t i = 0; i < count; i++) covers[i] = cover_of(walker, geometry, params, box, &parts[i]);
    if (params->has_floor || walker->has_own_floor)
        covers[count++] =
            (struct cover){.ground = {.cost = ground_cost(walker, FLOOR_LAYER), .normal = VEC_UP},
                           .is_ground = true,
                           .hides_below = true};
    if (count == 0) {
        *ground = (struct open_ground){.is_empty = true};
        return true;
    }
    const struct cover *top = covers;
    for (uint32_t i = 1; i < count; i++)
        if (covers[i].high > top->high) top = &covers[i];
    for (const struct cover *other = covers; other < covers + count; other++)
        if (other != top && !(top->hides_below && other->high + 1.0 < top->low)) return false;
    if (!top->is_ground) return false;
    *ground = top->ground;
    ground->is_empty = ground->cost == BARRED_COST;
    return true;
}

double open_ground_height(const struct walker_class *walker, const struct open_ground *ground, double x,
                          double y) {
    if (!ground->field) return sample_plane(ground->point, ground->normal, x, y).height;
    struct surface_sample sample;
    (void)sample_field(walker, ground->field, x, y, &sample);
    return sample.height;
}

uint32_t top_level(const struct walker_class *walker, const struct step_params *params) {
    const double extent =
        (MAX_COORDINATE_M + 2.0 * (double)MAX_ORDER_OFFSET_M) * (double)params->metre * walker->per_cell;
    uint32_t level = 0;
    while ((1 << tile_shift(level)) < extent) level++;
    return level;
}

int32_t find_open_level(const struct walker_class *walker, const struct static_geometry *geometry,
                        const struct step_params *params, const int32_t cell[2], struct open_ground *ground) {
    const uint32_t top = top_level(walker, params);
    const struct cell_box world = box_widened(&(struct cell_box){{0}, {0}}, 1 << tile_shift(top));
    if (!box_has_cell(&world, cell[0], cell[1])) {
        *ground = (struct open_ground){.is_empty = true};
        return (int32_t)top;
    }
    for (uint32_t level = 0; level <= top; level++) {
        const struct cell_box square = tile_square(level, cell[0], cell[1]);
        const struct cell_box box =
            box_widened(&square, level == 0 ? walker->margin : 1 << tile_shift(level));
        if (!is_open(walker, geometry, params, &box, ground)) return (int32_t)level - 1;
    }
    return (int32_t)top;
}
