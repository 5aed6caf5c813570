/* Gives each recording a thread, and counts them. A client's descriptor can hold its thread for ever, so
 * nobody joins them, and they share nothing with the rest of the daemon but the studio and a world's tap.
 *
 * Threads: the event loop's. */
#pragma once
#include <sched.h>
#include <sys/types.h>

#include "daemon/engine/record/recorder.h"

struct studio;

/* Recorders run on those CPUs. NULL if there is no memory. */
struct studio *studio_create(const cpu_set_t *cpus);

/* Recordings that end from now on say that the daemon is stopping. */
void studio_announce_stop(struct studio *studio);

/* Once every world has ended. Gives the recorders four seconds to write what they have. If some take longer,
 * the last of them frees the studio. */
void studio_destroy(struct studio *studio);

/* The user may be EVERY_USER. */
uint32_t studio_count(struct studio *studio, uid_t user);
uint32_t studio_count_of_world(struct studio *studio, uid_t user, uint64_t world_id);

/* The setup's stop_fd is the control socket, and its callbacks are set here. After a success it owns the
 * descriptors. */
bool studio_start(struct studio *studio, const struct recorder_setup *setup, bool sends_progress, uid_t user,
                  uint64_t world_id, struct error *error);
