/* Affine transforms in double precision. */
#pragma once

/* The top three rows of a 4 x 4 matrix that multiplies column vectors. The last column is the translation. */
struct transform {
    double rows[3][4];
};

#define IDENTITY_TRANSFORM ((struct transform){{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}})

/* Returns the transform that applies `inner` first and `outer` second. */
static inline struct transform compose(struct transform outer, struct transform inner) {
    struct transform product = {{{0}}};
    for (int row = 0; row < 3; row++) {
        product.rows[row][3] = outer.rows[row][3];
        for (int column = 0; column < 4; column++)
            for (int k = 0; k < 3; k++)
                product.rows[row][column] += outer.rows[row][k] * inner.rows[k][column];
    }
    return product;
}

static inline void transform_point(const struct transform *transform, const double point[3], double out[3]) {
    for (int axis = 0; axis < 3; axis++) {
        const double *row = transform->rows[axis];
        out[axis] = row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3];
    }
}
