/* Prints the description of a recording that the record, replay and diff commands share. */
#pragma once
#include "client/ctl/recording/reader.h"

/* Prints its frames, world, version, gaps and damage. The label starts the first line. */
void summary_print(const struct recording *recording, const char *label, const char *path);

/* Prints only the part about gaps, damage and a missing end. */
void summary_print_losses(const struct recording_info *info);

/* Counts a frame that cannot be read, and prints the reason if it is the first. */
void note_damage(uint64_t *damaged_count, const struct error *error);
