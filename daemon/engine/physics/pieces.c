#include "daemon/engine/physics/pieces.h"

enum { SERIES_TERMS = 11 };

/* The Taylor series of sin(a) / a and (1 - cos(a)) / a^2, since libm's differ between systems. Good to 1e-10
 * up to half a turn. */
static void turn_factors(double angle_squared, float *sine, float *versine) {
    double odd = 1.0, even = 1.0;
#pragma GCC unroll 16
    for (int n = 2 * SERIES_TERMS; n > 0; n -= 2) {
        odd = 1.0 - odd * (angle_squared * (1.0 / (n * (n + 1))));
        even = 1.0 - even * (angle_squared * (1.0 / ((n + 1) * (n + 2))));
    }
    *sine = (float)odd;
    *versine = (float)(0.5 * even);
}

vec3 solid_pose_after(const struct solid *solid, float time, vec3 axes[3]) {
    const vec3 turn = vec_scale(solid->spin, time);
    const float angle_squared = vec_dot(turn, turn);
    for (int i = 0; i < 3; i++) axes[i] = solid->axes[i];
    if (angle_squared > 0.0f) {
        float sine, versine;
        turn_factors((double)angle_squared, &sine, &versine);
        for (int i = 0; i < 3; i++) {
            const vec3 aside = vec_cross(turn, axes[i]);
            axes[i] = vec_add_scaled(vec_add_scaled(axes[i], aside, sine), vec_cross(turn, aside), versine);
        }
    }
    return vec_scale(solid->velocity, time);
}
