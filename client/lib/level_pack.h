/* Copies a game's geometry into a sealed memfd. */
#pragma once
#include "jostle.h"

/* The caller closes the descriptor. */
jostle_status level_pack(const jostle_geometry *geometry, int *fd, uint64_t *size_bytes);
