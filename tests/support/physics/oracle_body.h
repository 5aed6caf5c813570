/* What the two halves of the oracle share. */
#pragma once
#include <math.h>

#include "daemon/engine/physics/params.h"

typedef struct {
    float x, y, z;
} vec;

static inline vec add(vec a, vec b) { return (vec){a.x + b.x, a.y + b.y, a.z + b.z}; }
static inline vec sub(vec a, vec b) { return (vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline vec scale(vec a, float by) { return (vec){a.x * by, a.y * by, a.z * by}; }
static inline float dot(vec a, vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline float planar_square(vec a) { return a.x * a.x + a.y * a.y; }
static inline float length(vec a) { return sqrtf(dot(a, a)); }
static inline float positive(float a) { return a > 0 ? a : 0; }
static inline uint32_t whole(float a) { return (uint32_t)(int32_t)a; }

struct body {
    const jostle_agent *agent;
    struct profile_params profile;
    bool kinematic, flying;
    double start[3], floor;
    uint32_t fixed[3];
    vec velocity, desired, moved;
    float radius, mass, spine, mass_ratio, steering, max_speed, fall_speed;
    float load, pushed, mean_depth;
    uint32_t contacts;
    bool touched, supported;
};

struct sums {
    uint32_t push[3], closing[3], drag[3], support_velocity[2], ally_shift[3];
    uint32_t load, drag_share, count, support_count;
    float deepest, largest_share;
    float fastest; /* the square of a touching neighbour's horizontal speed */
};

void oracle_add_pair(const struct step_params *params, const struct body *own, const struct body *other,
                     struct sums *sums);
