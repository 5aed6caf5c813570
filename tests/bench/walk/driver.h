/* Plays a course in Jolt, whose driver is a process of its own.
 *
 * The driver has a stream socket for standard output. It receives the course and then the mesh's corners, and
 * sends its description once it has built them. It answers each byte after that with one frame and its struct
 * walk_frame, until the socket closes. Both ends come from one build, so the structs travel as they are. */
#pragma once
#include <sys/types.h>

#include "tests/bench/walk/course.h"

#define DRIVER_PATH "peers/jolt"

struct driver_description {
    char text[200]; /* the engine's version and settings */
};

/* All zero: there is no process. */
struct driver {
    pid_t pid;
    int fd;
    struct driver_description description;
};

struct error;

/* Stop it even after a failure. */
bool driver_start(struct driver *driver, const struct course *course, const float *corners,
                  struct error *error);
void driver_stop(struct driver *driver);

bool driver_play_frame(struct driver *driver, struct walk_frame *result, struct error *error);
