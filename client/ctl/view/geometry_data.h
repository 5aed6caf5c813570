/* Packs geometry into a page's sections. A level is packed as pieces: one for each heightfield, and one for
 * its solids, which are its planes, meshes and shapes. */
#pragma once
#include "client/ctl/view/map_units.h"
#include "jostle/geometry.h"

/* Adds a frame's obstacles or a level's shapes. Half extents, rotations and angular velocities stay in the
 * world's axes. */
void add_shapes(struct section *section, const jostle_obstacle *shapes, size_t count,
                const struct map_axes *axes);

struct level_detail {
    uint32_t stride; /* heightfields keep one sample in this many along each axis */
    size_t max_triangles, max_shapes;
};

/* Returns the most detail that is quick to draw, and with which the heightfields, the meshes and the shapes
 * would each typically take no more than the budget. */
struct level_detail level_detail_within(const jostle_geometry *level, uint64_t budget_bytes);

/* These estimate a piece's size in the page, at full detail. */
uint64_t typical_heightfield_bytes(const jostle_heightfield *field);
uint64_t typical_solids_bytes(const jostle_geometry *level);

/* Finds a sample's index among the packed heights. Returns false if the stride omits it, or if it is outside
 * the heightfield. */
bool find_kept_sample(const jostle_heightfield *field, uint32_t stride, uint32_t column, uint32_t row,
                      uint32_t *index);

/* How a level was simplified. Every field is 0 if the level is exact. */
struct simplification {
    uint32_t skipped_samples; /* heightfield samples omitted between two that were kept */
    uint32_t grid_mm;         /* spacing of the grid to which mesh vertices were snapped */
    uint32_t dropped_shapes;  /* the smallest shapes are dropped first */
};

/* These fill and compress the section, and return false if memory runs out. */
bool pack_heightfield(struct section *section, const jostle_geometry *level, uint32_t index,
                      const struct map_axes *axes, uint32_t stride);
bool pack_solids(struct section *section, const jostle_geometry *level, const struct map_axes *axes,
                 const struct level_detail *detail, struct simplification *simplification);
