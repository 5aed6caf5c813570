/* A slot of a ring, as the solver takes it. */
#pragma once
#include "daemon/engine/physics/solver.h"
#include "shm/ring/ring.h"

/* It names no level and asks no queries. */
static inline struct solver_frame ring_frame(const struct ring *ring, const struct frame_header *header,
                                             uint64_t sequence) {
    return (struct solver_frame){.dt = header->dt,
                                 .agent_count = header->agent_count,
                                 .profile_count = header->profile_count,
                                 .obstacle_count = header->obstacle_count,
                                 .push_count = header->push_count,
                                 .blast_count = header->blast_count,
                                 .agents = ring_array(ring, SECTION_AGENTS, sequence),
                                 .handoffs = ring_array(ring, SECTION_HANDOFFS, sequence),
                                 .profiles = ring_array(ring, SECTION_PROFILES, sequence),
                                 .obstacles = ring_array(ring, SECTION_OBSTACLES, sequence),
                                 .pushes = ring_array(ring, SECTION_PUSHES, sequence),
                                 .blasts = ring_array(ring, SECTION_BLASTS, sequence),
                                 .results = ring_array(ring, SECTION_RESULTS, sequence),
                                 .events = ring_array(ring, SECTION_EVENTS, sequence)};
}
