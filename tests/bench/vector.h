/* 3D vectors for generating levels and placing walkers. The benchmark does not use the math of the solver
 * that it measures. */
#pragma once

struct vector {
    double x, y, z;
};

static inline struct vector vector_load(const float *xyz) { return (struct vector){xyz[0], xyz[1], xyz[2]}; }

static inline struct vector vector_sub(struct vector a, struct vector b) {
    return (struct vector){a.x - b.x, a.y - b.y, a.z - b.z};
}

/* Returns a + scale * b. */
static inline struct vector vector_add_scaled(struct vector a, double scale, struct vector b) {
    return (struct vector){a.x + scale * b.x, a.y + scale * b.y, a.z + scale * b.z};
}

static inline double vector_dot(struct vector a, struct vector b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline struct vector vector_cross(struct vector a, struct vector b) {
    return (struct vector){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
