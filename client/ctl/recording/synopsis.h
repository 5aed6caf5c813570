/* What replay and diff say of a recording before they begin. */
#pragma once
#include "client/ctl/recording/reader.h"

/* Its frames, world, version, gaps and damage. The label begins the first line. */
void synopsis_print(const struct recording *recording, const char *label, const char *path);

/* Only the part about gaps, damage and a missing end. */
void synopsis_print_losses(const struct recording_info *info);

/* Reports a frame that cannot be read, if it is the first, and counts it. */
void note_damage(uint64_t *damaged_count, const struct error *fault);
