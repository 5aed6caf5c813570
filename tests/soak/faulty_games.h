/* The games that disturb the daemon during the soak test. Each runs in its own process until it is killed. */
#pragma once
#include <stdatomic.h>
#include <stdint.h>

/* Plays normally, in a private or a shared world, while the test stops, resumes and kills it. */
_Noreturn void play_until_killed(uint64_t seed);

/* Overwrites random words of its own shared memory while its frames are being solved, and counts those
 * frames. */
_Noreturn void corrupt_shared_memory(uint64_t seed, _Atomic uint32_t *frame_count);
