/* Rounds an agent's size and profile to its class. */
#include "daemon/engine/navigation/navmesh/walker_class.h"

#include "daemon/engine/physics/math/state_hash.h"

static uint16_t cost_of(const jostle_area *area) {
    return area->flags & JOSTLE_AREA_BARRED ? BARRED_COST : (uint16_t)floorf(area->cost * PLAIN_COST + 0.5f);
}

void walker_profile_init(struct walker_profile *walker, const struct profile_params *profile,
                         const jostle_area *areas, uint32_t area_count) {
    *walker = (struct walker_profile){.step_height = profile->body.step_height,
                                      .slope_cosine = profile->walkable_cosine,
                                      .slope_tangent = profile->walkable_tangent,
                                      .mask = profile->body.mask,
                                      .min_cost = PLAIN_COST};
    for (const jostle_area *area = areas; area < areas + area_count; area++) {
        if (area->mask != 0 && !(area->mask & profile->body.layer)) continue;
        walker->area_layers |= area->layer;
        for (uint32_t left = area->layer; left; left &= left - 1) {
            uint16_t *cost = &walker->layer_costs[__builtin_ctz(left)];
            *cost = (uint16_t)max_u32(*cost, cost_of(area));
        }
    }
    uint64_t hash = hash_word(walker->mask, (uint64_t)float_bits(walker->step_height) << 32 |
                                                float_bits(walker->slope_cosine));
    for (uint32_t left = walker->area_layers; left; left &= left - 1) {
        const uint16_t cost = walker->layer_costs[__builtin_ctz(left)];
        walker->min_cost = (uint16_t)min_u32(walker->min_cost, cost);
        hash = hash_word(hash, (uint64_t)left << 32 | cost);
    }
    walker->hash = mix64(hash);
}

/* The sizes of the classes between 1 and 10, which repeat in every decade. Common sizes are exact. */
static const float radius_steps[] = {1.25f, 1.5f, 2.0f, 2.5f, 3.0f, 3.5f, 4.0f, 5.0f, 6.0f, 7.5f, 10.0f};
static const float height_steps[] = {1.2f, 1.4f, 1.6f, 1.8f, 2.0f, 2.25f, 2.5f, 3.0f,
                                     3.5f, 4.0f, 5.0f, 6.0f, 7.0f, 8.0f,  9.0f, 10.0f};

/* A class's height is at most this many times its walkers' heights. */
#define MAX_HEIGHT_RATIO 1.25

/* Smaller agents are routed as if they had this radius, which keeps cell coordinates within 29 bits. */
#define MIN_CLASS_RADIUS_M 0.02f

/* The tolerance keeps a size in its class despite the rounding of a conversion between units. */
static float round_up_to_step(float size, const float *steps) {
    float decade = 0.01f;
    size *= 0.9999f;
    while (size > 10.0f * decade) decade *= 10.0f;
    while (size > *steps * decade) steps++;
    return *steps * decade;
}

struct walker_size walker_size_of(float radius, float height, bool has_own_floor, float metre) {
    const float radius_m = maxf(radius / metre, MIN_CLASS_RADIUS_M);
    return (struct walker_size){round_up_to_step(radius_m, radius_steps),
                                round_up_to_step(maxf(height / metre, 2.0f * radius_m), height_steps),
                                has_own_floor};
}

float find_cell_width_m(float radius_m) {
    radius_m = round_up_to_step(maxf(radius_m, MIN_CLASS_RADIUS_M), radius_steps);
    float width = 0.25f;
    while (width > radius_m * 1.001f) width *= 0.5f;
    while (width * MAX_RADIUS_CELLS < radius_m * 0.999f) width *= 2.0f;
    return width;
}

uint64_t walker_class_key(const struct walker_profile *profile, struct walker_size size) {
    return hash_word(profile->hash + size.has_own_floor,
                     (uint64_t)float_bits(size.radius_m) << 32 | float_bits(size.height_m));
}

struct walker_class walker_class_of(const struct walker_profile *profile, struct walker_size size,
                                    float metre) {
    const double width_m = cell_width_m(size.radius_m);
    struct walker_class walker = {.profile = *profile,
                                  .cell = width_m * (double)metre,
                                  .per_cell = 1.0 / (width_m * (double)metre),
                                  .radius = (double)size.radius_m / width_m,
                                  .height = (double)size.height_m / width_m,
                                  .has_own_floor = size.has_own_floor};
    walker.step = dmin((double)profile->step_height * walker.per_cell,
                       (double)MAX_STEP_SHARE * walker.height / MAX_HEIGHT_RATIO);
    walker.radius_cells = (int32_t)(walker.radius + 0.99);
    walker.margin = 3 * walker.radius_cells + 3;
    return walker;
}
