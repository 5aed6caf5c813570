/* The words of an error, on their way to a person. */
#pragma once
#include <stdbool.h>

struct problem {
    char text[512];
};

/* Fills in the problem and returns false, so that a check can end with `return refuse(...)`. */
bool refuse(struct problem *problem, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Refuses a value that is out of range or NaN, naming the field. */
bool check_field(const char *name, double value, double least, double most, struct problem *problem);
