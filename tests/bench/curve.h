/* The study curve: the time of swarm against its agents, for every side. */
#pragma once
#include "tests/bench/contest.h"
#include "tests/bench/plot.h"

/* Of the contests of swarm. Gives how many sides there are, jostle first, each in order of agents. */
size_t curve_collect(const struct contest *contests, size_t contest_count,
                     struct series series[1 + PEER_COUNT]);

/* Prints them, and writes the plot if the plan names a file. */
bool curve_report(const struct plan *plan, const struct contest *contests, size_t contest_count,
                  struct error *error);
