/* Samples a heightfield under a block's agents. geometry/heightfield_surface.h does the same for one. */
#pragma once
#include "daemon/engine/physics/character/slot_state.h"
#include "daemon/engine/physics/kernels/block.h"
#include "shm/validate/level_ranges.h"

/* Along one axis of a field. */
struct cell_places {
    words cell;
    lanes within;
};

/* A place off the field gets a cell that is off it too. The loops are in a form that the compiler takes in
 * vectors. */
INLINE struct cell_places find_cells(const struct crowd *crowd, uint32_t slot, const struct field *field,
                                     uint32_t axis, lanes moved) {
    const double *feet = START(crowd, slot, feet[axis]);
    const double origin = field->origin[axis], per_spacing = field->per_spacing[axis];
    int32_t cells[LANE_COUNT];
    float offsets[LANE_COUNT], withins[LANE_COUNT];
    lanes_store(offsets, moved);
    double places[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        places[lane] = (feet[lane] - origin + (double)offsets[lane]) * per_spacing;
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) offsets[lane] = (float)places[lane];
    words_store(cells,
                lanes_truncate(lanes_at_most(lanes_at_least(lanes_load(offsets), -1.0f), MAX_FIELD_SIDE)));
    /* A place that has been rounded up into the next cell belongs in the last. */
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) withins[lane] = (float)(places[lane] - cells[lane]);
    const words is_before = lanes_under(lanes_load(withins), 0.0f);
    return (struct cell_places){
        words_load(cells) + is_before,
        lanes_at_most(lanes_positive(lanes_load(withins) + lanes_where(is_before, lanes_one())), 1.0f)};
}

struct field_samples {
    lanes height; /* over the feet at the start of the frame */
    lanes slope[2];
};

/* Lanes that are not chosen get nonsense. */
INLINE struct field_samples sample_cells(const struct crowd *crowd, uint32_t slot, const struct field *field,
                                         const struct cell_places places[2], words chosen) {
    uint32_t corners[LANE_COUNT];
    store_indices(corners, chosen & (places[1].cell * field->columns + places[0].cell));
    prefetch_along_rows(&field->heights[corners[0] + field->columns], sizeof(float), field->columns);
    lanes south[2], north[2];
    rows_load2(rows_at(field->heights, corners, sizeof(float)), south);
    rows_load2(rows_at(field->heights + field->columns, corners, sizeof(float)), north);
    const lanes across = places[0].within, along = places[1].within;
    const words is_north = lanes_over(field->flips_diagonals ? along + across - 1.0f : along - across, 0.0f);
    const words has_east_side = field->flips_diagonals ? is_north : ~is_north;
    const lanes west = lanes_select(is_north, north[0], south[0]),
                rise_x = lanes_select(is_north, north[1], south[1]) - west,
                rise_y = lanes_select(has_east_side, north[1] - south[1], north[0] - south[0]);

    float heights[LANE_COUNT];
    lanes_store(heights, west);
    const double *feet = START(crowd, slot, feet[2]);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        heights[lane] = (float)(field->origin[2] - feet[lane] + (double)heights[lane]);
    return (struct field_samples){
        lanes_load(heights) + (rise_x * across + rise_y * (along - lanes_where(is_north, lanes_one()))),
        {rise_x * field->per_spacing[0], rise_y * field->per_spacing[1]}};
}

INLINE void store_where(words chosen, void *to, words value) {
    words_store(to, words_select(chosen, value, words_load(to)));
}

INLINE void store_ground_normal(struct crowd *crowd, uint32_t slot, words chosen, lanes3 normal) {
    float *stored = GROUND(crowd, slot, normal[0]);
    store3(stored, select3(chosen, normal, load3(stored)));
}

INLINE lanes3 normal_of_slopes(const lanes slope[2]) {
    const lanes3 normal = {-slope[0], -slope[1], lanes_one()};
    return scale3(normal, 1.0f / length3(normal));
}

/* A change of under a tick is dropped, so that rest is exact. */
INLINE lanes landed_height(const struct rules *rules, words chosen, lanes ground, lanes feet) {
    return lanes_select(chosen & lanes_over(lanes_abs(ground), 0.5f * rules->tick), ground, feet);
}

/* For agents with STATUS_ON_SURFACE. */
INLINE words is_field_surface(const struct crowd *crowd, uint32_t slot) {
    return words_below(words_load(GROUND(crowd, slot, field)), words_splat(EDGE_SURFACE));
}

/* Sets the chosen on their heightfields, and gives them their normals. */
INLINE void land_on_fields(const struct crowd *crowd, uint32_t slot, words chosen, lanes3 *moved,
                           lanes3 *normal) {
    const uint32_t *indices = GROUND(crowd, slot, field);
    while (mask_any(chosen)) {
        const uint32_t index = indices[lowest_bit(mask_bits(chosen))];
        const struct field *field = &crowd->scenery.level->fields[index];
        const words on_it = chosen & words_equal(words_load(indices), words_splat(index));
        const struct cell_places places[2] = {find_cells(crowd, slot, field, 0, moved->x),
                                              find_cells(crowd, slot, field, 1, moved->y)};
        const struct field_samples samples = sample_cells(crowd, slot, field, places, on_it);
        moved->z = landed_height(&crowd->rules, on_it, samples.height, moved->z);
        *normal = select3(on_it, normal_of_slopes(samples.slope), *normal);
        chosen &= ~on_it;
    }
}
