#include "client/ctl/run/turn.h"

#include <math.h>

/* Enough for a double, within 45 degrees. */
enum { SERIES_TERMS = 9 };

struct heading heading_at(double degrees) {
    const double within_turn = fmod(degrees, 360), quarters = round(within_turn / 90);
    const double angle = (within_turn - 90 * quarters) * RADIANS_PER_DEGREE, square = angle * angle;
    double cosine = 1, sine = 1;
    for (int n = 2 * SERIES_TERMS; n > 0; n -= 2) {
        cosine = 1 - cosine * square / (n * (n - 1));
        sine = 1 - sine * square / (n * (n + 1));
    }
    struct heading heading = {cosine, sine * angle};
    for (int left = ((int)quarters + 4) % 4; left > 0; left--)
        heading = (struct heading){-heading.y, heading.x};
    return heading;
}

struct turn turn_from_angles(double x, double y, double z) {
    const struct heading a = heading_at(x / 2), b = heading_at(y / 2), c = heading_at(z / 2);
    return (struct turn){.x = a.y * b.x * c.x - a.x * b.y * c.y,
                         .y = a.x * b.y * c.x + a.y * b.x * c.y,
                         .z = a.x * b.x * c.y - a.y * b.y * c.x,
                         .w = a.x * b.x * c.x + a.y * b.y * c.y};
}

void turn_apply(const struct turn *turn, double vector[3]) {
    const double x = 2 * (turn->y * vector[2] - turn->z * vector[1]);
    const double y = 2 * (turn->z * vector[0] - turn->x * vector[2]);
    const double z = 2 * (turn->x * vector[1] - turn->y * vector[0]);
    vector[0] += turn->w * x + turn->y * z - turn->z * y;
    vector[1] += turn->w * y + turn->z * x - turn->x * z;
    vector[2] += turn->w * z + turn->x * y - turn->y * x;
}
