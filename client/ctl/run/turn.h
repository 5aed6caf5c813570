/* Rotations that give the same bits on every machine, which libm's trigonometry does not promise. */
#pragma once

#define RADIANS_PER_DEGREE (3.14159265358979323846 / 180)

/* A direction on the ground, of length 1. */
struct heading {
    double x, y;
};

/* Anticlockwise from x. Exact at right angles. */
struct heading heading_at(double degrees);

struct turn {
    double x, y, z, w; /* a quaternion of length 1 */
};

/* Degrees about x, then y, then z, as Blender's XYZ Euler angles are. */
struct turn turn_from_angles(double x, double y, double z);

void turn_apply(const struct turn *turn, double vector[3]);
