/* Lets a fuzz target abandon a frame that the inline pool is running, as closing its world would. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* No job begins another task after this monotonic time. 0 means no deadline. */
void inline_pool_set_deadline(uint64_t deadline_ns);

/* Whether a job has been stopped since the deadline was set. It must then be removed. */
bool inline_pool_has_stopped(void);
