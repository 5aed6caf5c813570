/* Affine transforms in double precision. */
#pragma once
#include <assimp/matrix4x4.h>
#include <math.h>
#include <stdbool.h>

/* The top three rows of a matrix. */
struct placement {
    double rows[3][4];
};

#define UNMOVED ((struct placement){{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}})

static inline struct placement placement_of(const struct aiMatrix4x4 *m) {
    return (struct placement){
        {{m->a1, m->a2, m->a3, m->a4}, {m->b1, m->b2, m->b3, m->b4}, {m->c1, m->c2, m->c3, m->c4}}};
}

static inline struct placement compose(struct placement outer, struct placement inner) {
    struct placement both = {{{0}}};
    for (int row = 0; row < 3; row++) {
        both.rows[row][3] = outer.rows[row][3];
        for (int column = 0; column < 4; column++)
            for (int k = 0; k < 3; k++) both.rows[row][column] += outer.rows[row][k] * inner.rows[k][column];
    }
    return both;
}

static inline void place_point(const struct placement *placement, const double at[3], double placed[3]) {
    for (int axis = 0; axis < 3; axis++) {
        const double *row = placement->rows[axis];
        placed[axis] = row[0] * at[0] + row[1] * at[1] + row[2] * at[2] + row[3];
    }
}

static inline bool are_alike(const struct placement *a, const struct placement *b) {
    double difference = 0;
    for (int i = 0; i < 12; i++) difference += fabs(a->rows[i / 4][i % 4] - b->rows[i / 4][i % 4]);
    return difference < 1e-5;
}
