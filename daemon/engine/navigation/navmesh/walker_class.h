/* Walkers that share a navigation mesh: those with the same step, slope, mask and area costs, whose radius
 * and height round up to the same fixed sizes. No other agent can change an agent's class.
 *
 * A class samples the world on a grid of square cells. Every length in a navigation mesh, including heights,
 * is measured in those cells, and in the solver's axes, where z is up. */
#pragma once
#include "daemon/engine/physics/math/vec.h"
#include "daemon/engine/physics/params.h"
#include "jostle/navigation.h"

/* The cost of ground is in sixteenths. */
enum { PLAIN_COST = 16, NO_AREA = 0, BARRED_COST = UINT16_MAX, LAYER_BITS = 32 };

/* All that a class takes from a profile and from the frame's areas. */
struct walker_profile {
    uint64_t hash;
    float step_height, slope_cosine, slope_tangent;
    uint32_t mask, area_layers;
    uint16_t min_cost;
    uint16_t layer_costs[LAYER_BITS]; /* NO_AREA for each bit that is not in area_layers */
};

/* The areas must be valid. */
void walker_profile_init(struct walker_profile *walker, const struct profile_params *profile,
                         const jostle_area *areas, uint32_t area_count);

struct walker_size {
    float radius_m, height_m; /* rounded up */
    /* The game supplies the floor, so its height is unknown. The ground is then taken to be level, and solids
     * and steep triangles are walls at any height. */
    bool has_own_floor;
};

struct walker_size walker_size_of(float radius, float height, bool has_own_floor, float metre);

/* Returns the width of a cell in metres. It is a power of two, from an eighth of the class's radius to all of
 * it. A quarter of a metre resolves stairs and doors, so it serves every radius that it can. */
float find_cell_width_m(float radius_m);
static inline float cell_width_m(float radius_m) {
    return radius_m > 0.21f && radius_m <= 2.0f ? 0.25f : find_cell_width_m(radius_m);
}

uint64_t walker_class_key(const struct walker_profile *profile, struct walker_size size);

enum { MAX_RADIUS_CELLS = 8 };

struct walker_class {
    struct walker_profile profile;
    double cell, per_cell; /* the width of a cell in world units, and its inverse */
    double radius, height, step;
    int32_t radius_cells; /* the radius, rounded up */
    int32_t margin;       /* geometry farther than this from a tile cannot affect it */
    bool has_own_floor;
};

struct walker_class walker_class_of(const struct walker_profile *profile, struct walker_size size,
                                    float metre);

/* Returns the highest cost that an area gives to any of the layers, or NO_AREA. */
static inline uint16_t area_cost(const struct walker_class *walker, uint32_t layers) {
    uint16_t cost = NO_AREA;
    for (uint32_t left = layers & walker->profile.area_layers; left; left &= left - 1)
        cost = (uint16_t)max_u32(cost, walker->profile.layer_costs[__builtin_ctz(left)]);
    return cost;
}

static inline uint16_t ground_cost(const struct walker_class *walker, uint32_t layers) {
    const uint16_t cost = area_cost(walker, layers);
    return cost == NO_AREA ? PLAIN_COST : cost;
}

static inline bool is_solid_to(const struct walker_class *walker, uint32_t layers) {
    return (layers & walker->profile.mask) != 0;
}

/* The layers that are solid to the walker, or that have a cost. */
static inline uint32_t relevant_layers(const struct walker_class *walker) {
    return walker->profile.mask | walker->profile.area_layers;
}

/* The world's origin is at the centre of a cell, which is where a cell is sampled. The middle of a door or a
 * passage is usually at a round coordinate, so one that is barely wide enough is then still found. */
#define ORIGIN_IN_CELLS 0.5

static inline dvec3 to_cells(const struct walker_class *walker, dvec3 position) {
    return dvec_add(dvec_scale(position, walker->per_cell), (dvec3){ORIGIN_IN_CELLS, ORIGIN_IN_CELLS, 0.0});
}

/* Converts one horizontal coordinate. */
static inline double world_coordinate(const struct walker_class *walker, double cells) {
    return (cells - ORIGIN_IN_CELLS) * walker->cell;
}

static inline dvec3 to_world(const struct walker_class *walker, dvec3 cells) {
    return (dvec3){world_coordinate(walker, cells.x), world_coordinate(walker, cells.y),
                   cells.z * walker->cell};
}
