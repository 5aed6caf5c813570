/* Finds which of a block begin the frame on open terrain, and sets up their cells. */
#pragma once
#include "daemon/physics/ground/terrain.h"
#include "daemon/physics/kernels/footing_lanes.h"
#include "shm/level_ranges.h"

#define MOST_OPEN_SIDE 8.0f /* in cells, from the agent */

/* Along one axis of a field. */
struct cell_places {
    words cell, first, last; /* its own, and those at the ends of its range */
    lanes within;
    words valid; /* all those are in the field */
    lanes side;
};

INLINE struct cell_places find_cells(const struct crowd *crowd, uint32_t slot, const struct field *field,
                                     uint32_t axis, lanes distance) {
    const double *feet = START(crowd, slot, feet[axis]);
    const double origin = field->origin[axis], per_spacing = field->per_spacing[axis];
    int32_t cells[LANE_COUNT];
    float withins[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        const double place = (feet[lane] - origin) * per_spacing, low = place > -1.0 ? place : -1.0;
        const double held = low < MAX_FIELD_SIDE ? low : MAX_FIELD_SIDE;
        cells[lane] = (int32_t)held;
        withins[lane] = (float)(held - cells[lane]);
    }
    struct cell_places places = {.cell = words_load(cells), .within = lanes_load(withins)};
    places.side = lanes_at_most(distance * field->per_spacing[axis], 2.0f * MOST_OPEN_SIDE);
    places.first = places.cell - lanes_truncate(places.side + 1.0f - places.within);
    places.last = places.cell + lanes_truncate(places.within + places.side);
    places.valid = ~lanes_over(places.side, MOST_OPEN_SIDE) & ~words_less(places.first, words_splat(0)) &
                   words_less(places.last, words_splat((axis == 0 ? field->columns : field->rows) - 1));
    return places;
}

/* Which of the chosen have only gentle cells in range. Most can tell from their patch. */
INLINE words find_gentle(const struct field *field, const struct cell_places places[2], words chosen,
                         lanes slope_cosine) {
    const words steep = lanes_truncate(254.0f * lanes_at_least(slope_cosine, LEAST_GROUND_NORMAL)) + 1U;
    uint32_t patches[LANE_COUNT], gentle[LANE_COUNT];
    words_store(patches, chosen & ((places[1].cell >> PATCH_SHIFT) * field->patch_columns +
                                   (places[0].cell >> PATCH_SHIFT)));
    lanes bytes[2];
    rows_load2(rows_at(field->patch_flatness, patches, 1), bytes);
    const words sure = chosen & words_less(steep, lanes_bits(bytes[0]) & 0xffU) &
                       lanes_under(lanes_max(places[0].side, places[1].side), PATCH_APRON - 1);
    if (!mask_any(chosen & ~sure)) return sure;

    uint32_t firsts[2][LANE_COUNT], lasts[2][LANE_COUNT], steeps[LANE_COUNT];
    for (uint32_t axis = 0; axis < 2; axis++) {
        words_store(firsts[axis], places[axis].first);
        words_store(lasts[axis], places[axis].last);
    }
    words_store(steeps, steep);
    words_store(gentle, sure);
    for (uint32_t left = mask_bits(chosen & ~sure); left; left &= left - 1) {
        const uint32_t i = lowest_bit(left);
        gentle[i] = terrain_is_gentle(field, (uint32_t[2]){firsts[0][i], firsts[1][i]},
                                      (uint32_t[2]){lasts[0][i], lasts[1][i]}, steeps[i]);
    }
    return words_have(words_load(gentle), UINT32_MAX);
}

INLINE void store_where(words chosen, void *to, words value) {
    words_store(to, words_select(chosen, value, words_load(to)));
}

/* Returns the height of the surface over the feet. */
INLINE lanes set_up_cells(struct crowd *crowd, uint32_t slot, const struct field *field,
                          const struct cell_places places[2], words chosen) {
    uint32_t corners[LANE_COUNT];
    words_store(corners, chosen & (places[1].cell * field->columns + places[0].cell));
    lanes near[2], far[2];
    rows_load2(rows_at(field->heights, corners, sizeof(float)), near);
    rows_load2(rows_at(field->heights + field->columns, corners, sizeof(float)), far);
    float heights[LANE_COUNT];
    lanes_store(heights, near[0]);
    const double *feet = START(crowd, slot, feet[2]);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        heights[lane] = (float)(field->origin[2] - feet[lane] + (double)heights[lane]);

    const lanes rises[3] = {near[1] - near[0], far[0] - near[0], far[1] - near[0]};
    for (uint32_t axis = 0; axis < 2; axis++) {
        store_where(chosen, FOOTING(crowd, slot, cells.place[axis]), lanes_bits(places[axis].within));
        store_where(chosen, FOOTING(crowd, slot, cells.per_spacing[axis]),
                    lanes_bits(lanes_splat(field->per_spacing[axis])));
    }
    for (uint32_t i = 0; i < 3; i++)
        store_where(chosen, FOOTING(crowd, slot, cells.rises[i]), lanes_bits(rises[i]));
    store_where(chosen, FOOTING(crowd, slot, cells.height), words_load(heights));
    store_where(chosen, FOOTING(crowd, slot, corner), words_load(corners));
    const lanes across = places[0].within, along = places[1].within, shared = lanes_min(across, along);
    return lanes_load(heights) + rises[0] * (across - shared) + rises[1] * (along - shared) +
           rises[2] * shared;
}

/* Which of a block keep to ground of these layers, if they start on it. */
INLINE words may_stand(const struct crowd *crowd, uint32_t slot, uint32_t layer) {
    const struct bodies own = load_block(&crowd->slots, slot, 0);
    lanes body_row[4];
    load_profile_row(crowd, &crowd->profiles->body, own.traits & TRAIT_PROFILE, body_row);
    return words_lack(words_load(START(crowd, slot, flags_and_carry)), JOSTLE_AGENT_OWN_FLOOR) &
           words_have(lanes_bits(body_row[1]), layer) &
           lanes_over(load_mobility(crowd, own.traits, false).fall_speed, 0.0f) &
           ~lanes_over(own.velocity.z, crowd->rules.takeoff_speed);
}

/* Returns which of the chosen stand on a level plane. It does for them what find_flat_ground would. */
INLINE words start_on_plane(struct crowd *crowd, uint32_t slot, const struct plane *plane, words chosen) {
    const double *feet = START(crowd, slot, feet[2]);
    float heights[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) heights[lane] = (float)(plane->point[2] - feet[lane]);
    chosen &= may_stand(crowd, slot, plane->layer) &
              lanes_under(lanes_abs(lanes_load(heights)), crowd->rules.touch_distance);
    for (uint32_t axis = 0; axis < 2; axis++) {
        store_where(chosen, FOOTING(crowd, slot, cells.place[axis]),
                    lanes_bits(lanes_splat(FLAT_CELL_PLACE)));
        store_where(chosen, FOOTING(crowd, slot, cells.per_spacing[axis]), words_splat(0));
    }
    for (uint32_t i = 0; i < 3; i++)
        store_where(chosen, FOOTING(crowd, slot, cells.rises[i]), words_splat(0));
    store_where(chosen, FOOTING(crowd, slot, cells.height), words_load(heights));
    store_where(chosen, FOOTING(crowd, slot, ground_id), words_splat(plane->id));
    return chosen;
}

/* Returns which of the chosen stand on the field, with nothing steep or missing in their range. */
INLINE words start_on_terrain(struct crowd *crowd, uint32_t slot, uint32_t field_index, words chosen) {
    const struct rules *rules = &crowd->rules;
    const struct field *field = &crowd->scenery.level->fields[field_index];
    const struct bodies own = load_block(&crowd->slots, slot, 0);
    const lanes distance =
        lanes_load(START(crowd, slot, radius)) + lanes_load(OWN(crowd, slot, travel)) + rules->touch_distance;
    const struct cell_places places[2] = {find_cells(crowd, slot, field, 0, distance),
                                          find_cells(crowd, slot, field, 1, distance)};
    chosen &= may_stand(crowd, slot, field->layer) & places[0].valid & places[1].valid;
    chosen = find_gentle(field, places, chosen, load_surface(crowd, own.traits).slope_cosine);
    chosen &= lanes_under(lanes_abs(set_up_cells(crowd, slot, field, places, chosen)), rules->touch_distance);
    store_where(chosen, FOOTING(crowd, slot, field), words_splat(field_index));
    store_where(chosen, FOOTING(crowd, slot, ground_id), words_splat(field->id));
    return chosen;
}
