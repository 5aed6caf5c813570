/* Foretells how long saving will take from how long it has taken, so that no more is let in than the disk can
 * take within the promised second. A zeroed one is ready.
 *
 * Threads: under the store's lock. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Work is counted in bytes of chunks. */
struct pace {
    uint64_t waiting_work, saving_work;
    uint64_t waiting_since_ns, started_ns;
    double ns_per_work; /* 0 until a large enough save has been timed */
};

void pace_add(struct pace *pace, uint64_t now_ns, uint64_t chunk_count, uint64_t chunk_bytes,
              uint64_t id_count);

/* All that waits is being saved. */
void pace_start(struct pace *pace, uint64_t now_ns);
void pace_finish(struct pace *pace, uint64_t now_ns, bool has_saved);

/* All that waits has been saved along with other work, so the time says nothing of it. */
void pace_skip(struct pace *pace);

/* How long the oldest commit that waits may be left for others to join it. */
uint64_t pace_delay_ns(const struct pace *pace);

/* Whether another commit may be made now. */
bool pace_has_room(const struct pace *pace, uint64_t now_ns);
