/* What a game waits for while a large import goes into its store. */
#pragma once
#include "tests/bench/store/estate.h"

struct importing {
    double import_s; /* from its first row until it has returned */
    double worst_begin_ms, worst_end_ms, worst_sync_ms;
    uint32_t lap_count;
};

/* Doubles the estate's land, while a game begins and ends the first ten chunks of it in every tick. */
bool importing_measure(const struct estate *estate, struct importing *figures, struct error *error);
