/* Scalar 3D vectors, for code that handles one agent or query at a time. In the solver, z is always up. */
#pragma once
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    float x, y, z;
} vec3;

#define VEC_ZERO ((vec3){0.0f, 0.0f, 0.0f})
#define VEC_UP ((vec3){0.0f, 0.0f, 1.0f})

static inline vec3 vec_add(vec3 a, vec3 b) { return (vec3){a.x + b.x, a.y + b.y, a.z + b.z}; }
static inline vec3 vec_sub(vec3 a, vec3 b) { return (vec3){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline vec3 vec_scale(vec3 a, float by) { return (vec3){a.x * by, a.y * by, a.z * by}; }
static inline vec3 vec_add_scaled(vec3 a, vec3 b, float by) { return vec_add(a, vec_scale(b, by)); }
static inline float vec_dot(vec3 a, vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline bool points_up(vec3 a) { return a.x == 0.0f && a.y == 0.0f && a.z > 0.0f; }
static inline float vec_length(vec3 a) { return sqrtf(vec_dot(a, a)); }

static inline vec3 vec_raised(vec3 a, float by) { return (vec3){a.x, a.y, a.z + by}; }
static inline vec3 vec_planar(vec3 a) { return (vec3){a.x, a.y, 0.0f}; }
static inline float vec_planar_length(vec3 a) { return sqrtf(a.x * a.x + a.y * a.y); }

/* Returns the horizontal unit vector along `a`, or the x axis if `a` is vertical. */
static inline vec3 vec_planar_direction(vec3 a) {
    const float length = vec_planar_length(a);
    return length > 1e-18f ? (vec3){a.x / length, a.y / length, 0.0f} : (vec3){1.0f, 0.0f, 0.0f};
}

static inline vec3 vec_limit(vec3 a, float length) {
    return vec_dot(a, a) > length * length ? vec_scale(a, length / vec_length(a)) : a;
}

/* Clamps the horizontal length, and leaves z unchanged. */
static inline vec3 vec_limit_planar(vec3 a, float length) {
    const vec3 planar = vec_limit(vec_planar(a), length);
    return (vec3){planar.x, planar.y, a.z};
}
static inline vec3 vec_cross(vec3 a, vec3 b) {
    return (vec3){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

/* Returns to - from, subtracted in double precision and then rounded. */
static inline vec3 vec_between(const double from[3], const double to[3]) {
    return (vec3){(float)(to[0] - from[0]), (float)(to[1] - from[1]), (float)(to[2] - from[2])};
}

/* These compare and select, since fminf and fmaxf treat signed zero differently on different processors. */
static inline float minf(float a, float b) { return a < b ? a : b; }
static inline float maxf(float a, float b) { return a > b ? a : b; }
static inline uint32_t min_u32(uint32_t a, uint32_t b) { return a < b ? a : b; }
static inline uint32_t max_u32(uint32_t a, uint32_t b) { return a > b ? a : b; }
static inline float clamp(float value, float low, float high) { return minf(maxf(value, low), high); }

/* ---- Double precision, for building levels and for shape casts, which can span the whole world ---- */

typedef struct {
    double x, y, z;
} dvec3;

static inline dvec3 dvec_from(vec3 a) { return (dvec3){a.x, a.y, a.z}; }
static inline dvec3 dvec_at(const double xyz[3]) { return (dvec3){xyz[0], xyz[1], xyz[2]}; }
static inline vec3 dvec_rounded(dvec3 a) { return (vec3){(float)a.x, (float)a.y, (float)a.z}; }

static inline dvec3 dvec_add(dvec3 a, dvec3 b) { return (dvec3){a.x + b.x, a.y + b.y, a.z + b.z}; }
static inline dvec3 dvec_sub(dvec3 a, dvec3 b) { return (dvec3){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline dvec3 dvec_scale(dvec3 a, double by) { return (dvec3){a.x * by, a.y * by, a.z * by}; }
static inline dvec3 dvec_add_scaled(dvec3 a, dvec3 b, double by) { return dvec_add(a, dvec_scale(b, by)); }
static inline double dvec_dot(dvec3 a, dvec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline double dvec_length(dvec3 a) { return sqrt(dvec_dot(a, a)); }
static inline dvec3 dvec_unit(dvec3 a) { return dvec_scale(a, 1.0 / dvec_length(a)); }

static inline dvec3 dvec_cross(dvec3 a, dvec3 b) {
    return (dvec3){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static inline double dmin(double a, double b) { return a < b ? a : b; }
static inline double dmax(double a, double b) { return a > b ? a : b; }
static inline double dclamp(double value, double low, double high) { return dmin(dmax(value, low), high); }
