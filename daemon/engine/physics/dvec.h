/* Vectors of doubles, for building levels and for sweeps, whose lengths can be the world's. */
#pragma once
#include "daemon/engine/physics/vec.h"

typedef struct {
    double x, y, z;
} dvec3;

static inline dvec3 dvec_from(vec3 a) { return (dvec3){a.x, a.y, a.z}; }
static inline dvec3 dvec_at(const double place[3]) { return (dvec3){place[0], place[1], place[2]}; }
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

static inline double dleast(double a, double b) { return a < b ? a : b; }
static inline double dmost(double a, double b) { return a > b ? a : b; }
static inline double dclamp(double value, double low, double high) { return dleast(dmost(value, low), high); }
