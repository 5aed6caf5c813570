/* What one run of the benchmark measures, as its command line asks. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "tests/bench/peer_run.h"

enum { PLAN_MAX_SIZES = 8, SMALL_CROWD = 10000, LARGE_CROWD = 100000 };

struct plan {
    bool scenes[SCENE_COUNT];
    uint32_t sizes[PLAN_MAX_SIZES], size_count;
    bool peers[PEER_COUNT];
    bool peers_absent[PEER_COUNT]; /* wanted, but not built */
    bool peers_named;              /* then they run every trial, however long it takes */
    uint32_t round_count, frame_count, substeps;
};

bool plan_read(const struct arguments *arguments, struct plan *plan, struct problem *problem);

/* Whether the peer is to run this trial. */
bool plan_includes(const struct plan *plan, enum peer_kind kind, const struct trial *trial);
