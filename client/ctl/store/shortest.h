/* Writes a number with the fewest digits that read back to the same bits. */
#pragma once

struct shortest {
    char text[40];
};

struct shortest shortest_double(double value);
struct shortest shortest_float(float value);
