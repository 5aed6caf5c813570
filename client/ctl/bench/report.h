/* The lines in which a run's outcome is told, on standard output. Each begins with its label. */
#pragma once
#include <stdint.h>

#include "client/ctl/bench/play.h"

/* Agents, frames, time, overlap and hash. */
void report_summary(const struct trial *trial, const struct outcome *outcome);

void report_core_speed(const struct outcome *outcome);
void report_passes(const struct trial *trial, const struct outcome *outcome);

/* What shows that the trial's level and queries were at work. Says nothing if it has neither. */
void report_findings(const struct trial *trial, const struct outcome *outcome);

/* Says nothing if the bytes are 0, for unknown. */
void report_memory(uint64_t resident_bytes, uint32_t agent_count);
