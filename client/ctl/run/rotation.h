/* Rotations that give the same bits on every machine. The C library's sin and cos do not: their last bit
 * varies between versions, which would change a scene's hash. */
#pragma once
#include <math.h>

#define RADIANS_PER_DEGREE (3.14159265358979323846 / 180)

/* A unit vector in the horizontal plane. */
struct direction {
    double x, y;
};

struct quaternion {
    double x, y, z, w;
};

/* Returns (cos, sin) of an angle, exactly at multiples of 90 degrees. The angle is reduced to within 45
 * degrees of an axis, where nine terms of the Taylor series reach double precision. */
static inline struct direction direction_at(double degrees) {
    enum { SERIES_TERMS = 9 };
    const double reduced = fmod(degrees, 360), quarter_turns = round(reduced / 90);
    const double angle = (reduced - 90 * quarter_turns) * RADIANS_PER_DEGREE, square = angle * angle;
    double cosine = 1, sine = 1;
    for (int n = 2 * SERIES_TERMS; n > 0; n -= 2) {
        cosine = 1 - cosine * square / (n * (n - 1));
        sine = 1 - sine * square / (n * (n + 1));
    }
    struct direction direction = {cosine, sine * angle};
    for (int remaining = ((int)quarter_turns + 4) % 4; remaining > 0; remaining--)
        direction = (struct direction){-direction.y, direction.x};
    return direction;
}

/* The angles are in degrees, about x, then y, then z, like Blender's XYZ Euler angles. */
static inline struct quaternion quaternion_from_euler(double x, double y, double z) {
    const struct direction a = direction_at(x / 2), b = direction_at(y / 2), c = direction_at(z / 2);
    return (struct quaternion){.x = a.y * b.x * c.x - a.x * b.y * c.y,
                               .y = a.x * b.y * c.x + a.y * b.x * c.y,
                               .z = a.x * b.x * c.y - a.y * b.y * c.x,
                               .w = a.x * b.x * c.x + a.y * b.y * c.y};
}

/* Rotates v in place by the unit quaternion q: v += q.w t + cross(q.xyz, t), with t = 2 cross(q.xyz, v). */
static inline void quaternion_rotate(const struct quaternion *q, double v[3]) {
    const double tx = 2 * (q->y * v[2] - q->z * v[1]);
    const double ty = 2 * (q->z * v[0] - q->x * v[2]);
    const double tz = 2 * (q->x * v[1] - q->y * v[0]);
    v[0] += q->w * tx + q->y * tz - q->z * ty;
    v[1] += q->w * ty + q->z * tx - q->x * tz;
    v[2] += q->w * tz + q->x * ty - q->y * tx;
}
