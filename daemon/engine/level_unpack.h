/* Reads a blob of shm/protocol/level_blob.h as geometry.
 *
 * Trust: none in the bytes, which must not change. This checks that every array lies inside the blob, and
 *        level_build what is in them. */
#pragma once
#include <stdint.h>

#include "daemon/engine/digest.h"
#include "jostle/geometry.h"
#include "shm/protocol/protocol.h"

/* The blob is aligned to 8 bytes, has at most MAX_LEVEL_BLOB_BYTES, and must outlive the geometry. Release
 * the geometry after a success. */
jostle_status level_unpack(const void *blob, uint64_t size_bytes, jostle_geometry *geometry,
                           struct error *error);
void level_unpack_release(jostle_geometry *geometry);

/* What a level is known by. Its first word is the hash that games see. */
struct digest level_digest(const void *blob, uint64_t size_bytes, float units_per_metre, uint32_t up_axis);

/* About the least memory that the built level keeps, from its counts alone. Its grids grow with the parts'
 * sizes. */
uint64_t level_build_estimate(const jostle_geometry *geometry);
