/* Descends the pyramid of heights, the nearest block first, so that cost follows the ground that the sweep
 * passes close to. */
#include "daemon/engine/physics/sweep_field.h"

#include "daemon/engine/physics/field.h"
#include "daemon/engine/physics/geometry/heightfield_surface.h"

struct walk {
    struct sweep_tally *tally;
    const struct field *field;
    dvec3 origin; /* from the sweep's start */
    double limit; /* for this field's id */
};

/* Blocks of one rank, both ends included. */
struct blocks {
    uint32_t first[2], last[2];
};

static uint32_t smaller(uint32_t a, uint32_t b) { return a < b ? a : b; }

static dvec3 point_at(const struct walk *walk, uint32_t column, uint32_t row, float height) {
    const float *spacing = walk->field->spacing;
    return dvec_add(walk->origin, (dvec3){(double)spacing[0] * column, (double)spacing[1] * row, height});
}

static dvec3 sample_at(const struct walk *walk, uint32_t column, uint32_t row) {
    return point_at(walk, column, row, walk->field->heights[row * walk->field->columns + column]);
}

static void try_triangle(struct walk *walk, uint32_t column, uint32_t row, bool is_north) {
    const uint8_t(*offsets)[2] = field_triangle_corners(walk->field, is_north);
    dvec3 corners[3];
    for (uint32_t i = 0; i < 3; i++)
        corners[i] = sample_at(walk, column + offsets[i][0], row + offsets[i][1]);
    struct cast_touch touch;
    if (walk->limit < 0.0 || !cast_at_triangle(&walk->tally->cast, corners, walk->limit, &touch)) return;
    tally_add(walk->tally, &touch, walk->field->id);
    walk->limit = tally_limit_for(walk->tally, walk->field->id);
}

static void try_cell(struct walk *walk, uint32_t column, uint32_t row) {
    if (walk->field->flatness[row * (walk->field->columns - 1) + column] == 0) return;
    try_triangle(walk, column, row, false);
    try_triangle(walk, column, row, true);
}

static struct height_range heights_of(const struct field *field, uint32_t rank, uint32_t column,
                                      uint32_t row) {
    if (rank >= FIELD_FIRST_RANK) return field_block_heights(field, rank, column, row);
    const uint32_t up = FIELD_FIRST_RANK - rank;
    if (rank > 0) return field_block_heights(field, FIELD_FIRST_RANK, column >> up, row >> up);
    const float *near = field->heights + row * field->columns + column, *far = near + field->columns;
    return (struct height_range){least(least(near[0], near[1]), least(far[0], far[1])),
                                 most(most(near[0], near[1]), most(far[0], far[1]))};
}

static double enter_block(const struct walk *walk, uint32_t rank, uint32_t column, uint32_t row) {
    const struct field *field = walk->field;
    const struct height_range heights = heights_of(field, rank, column, row);
    const dvec3 low = point_at(walk, column << rank, row << rank, heights.low);
    const dvec3 high = point_at(walk, smaller((column + 1) << rank, field->columns - 1),
                                smaller((row + 1) << rank, field->rows - 1), heights.high);
    return cast_into_box(&walk->tally->cast, low, high, walk->limit);
}

static struct blocks quarters_of(const struct field *field, uint32_t rank, uint32_t column, uint32_t row) {
    return (struct blocks){{2 * column, 2 * row},
                           {smaller(2 * column + 1, field_blocks(field->columns, rank - 1) - 1),
                            smaller(2 * row + 1, field_blocks(field->rows, rank - 1) - 1)}};
}

/* At most two by two. It recurs once for each rank. */
static void visit(struct walk *walk, uint32_t rank, struct blocks blocks) {
    if (!tally_spend(walk->tally, 4)) return;
    struct entered entered = {.count = 0};
    for (uint32_t row = blocks.first[1]; row <= blocks.last[1]; row++)
        for (uint32_t column = blocks.first[0]; column <= blocks.last[0]; column++)
            entered_add(&entered, enter_block(walk, rank, column, row), row << 16 | column);

    for (uint32_t i = 0; i < entered.count && entered.distances[i] <= walk->limit; i++) {
        const uint32_t column = entered.boxes[i] & 0xffff, row = entered.boxes[i] >> 16;
        if (rank == 0)
            try_cell(walk, column, row);
        else
            visit(walk, rank - 1, quarters_of(walk->field, rank, column, row));
    }
}

static struct blocks cells_under(const struct walk *walk, struct cast_span span) {
    const struct cast *cast = &walk->tally->cast;
    const double direction[2] = {cast->direction.x, cast->direction.y};
    const double origin[2] = {walk->origin.x, walk->origin.y}, reach = cast_reach(cast);
    const uint32_t last_cell[2] = {walk->field->columns - 2, walk->field->rows - 2};
    struct blocks cells;
    for (int i = 0; i < 2; i++) {
        const double a = direction[i] * span.enter - origin[i], b = direction[i] * span.leave - origin[i];
        const double spacing = walk->field->spacing[i];
        cells.first[i] = (uint32_t)dclamp((dleast(a, b) - reach) / spacing, 0.0, last_cell[i]);
        cells.last[i] = (uint32_t)dclamp((dmost(a, b) + reach) / spacing, 0.0, last_cell[i]);
    }
    return cells;
}

void sweep_field(struct sweep_tally *tally, const struct field *field) {
    struct walk walk = {tally, field, dvec_sub(dvec_at(field->origin), tally->cast.from),
                        tally_limit_for(tally, field->id)};
    const struct height_range heights = field_block_heights(field, field->top_rank, 0, 0);
    const struct cast_span span =
        cast_through_box(&tally->cast, point_at(&walk, 0, 0, heights.low),
                         point_at(&walk, field->columns - 1, field->rows - 1, heights.high), walk.limit);
    if (span.enter > span.leave) return;

    /* A short sweep starts low in the pyramid. */
    struct blocks blocks = cells_under(&walk, span);
    uint32_t rank = 0;
    for (; blocks.last[0] - blocks.first[0] > 1 || blocks.last[1] - blocks.first[1] > 1; rank++)
        blocks = (struct blocks){{blocks.first[0] / 2, blocks.first[1] / 2},
                                 {blocks.last[0] / 2, blocks.last[1] / 2}};
    visit(&walk, rank, blocks);
}
