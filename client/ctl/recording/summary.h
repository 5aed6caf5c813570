/* Prints the description of a recording that the record, replay and diff commands share. */
#pragma once
#include "client/ctl/recording/reader.h"

/* Prints the recording's frames, world, version, gaps and damage. The label starts the first line. */
void summary_print(const struct recording *recording, const char *label, const char *path);

/* Prints only the gaps, the damage, and whether the file is truncated. */
void summary_print_losses(const struct recording_info *info);

/* Counts a frame that cannot be read, and prints the reason for the first such frame only. */
void note_damage(uint64_t *damaged_count, const struct error *failure);
