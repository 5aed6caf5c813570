/* Where threads share a core, Linux lets one that wakes with a shorter slice go ahead of one with a longer.
 * Their shares of the core stay the same. */
#pragma once

/* For the calling thread. It needs no privilege, and does nothing before Linux 6.12 or under a real-time
 * policy. */
void timeslice_shorten(void);
