/* Lays a game's geometry out as shm/protocol/level_blob.h says. It checks only what it needs for that:
 * whoever builds the level checks the rest. */
#pragma once
#include <stdbool.h>

#include "jostle.h"

jostle_status level_measure(const jostle_geometry *geometry, uint64_t *size_bytes);

/* Writes into a blob that starts all zero. False, with errno, on failure. */
typedef bool level_sink(void *context, const void *bytes, uint64_t size_bytes, uint64_t offset);

/* For geometry that has been measured. */
jostle_status level_copy(const jostle_geometry *geometry, level_sink *sink, void *context);
