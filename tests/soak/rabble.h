/* The processes that the soak maltreats, and one that maltreats its memory. Neither function returns. */
#pragma once
#include <stdatomic.h>
#include <stdint.h>

/* Plays in a private world, or in a named one with other bystanders. */
_Noreturn void stand_by(uint64_t seed);

/* Overwrites its segments at random while frames are solved, alone or as two members, and counts the frames.
 */
_Noreturn void scribble(uint64_t seed, _Atomic uint32_t *frame_count);
