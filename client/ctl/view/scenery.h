/* A level, and obstacles, as the page holds them. */
#pragma once
#include "client/ctl/view/axes.h"
#include "client/ctl/view/parcel.h"
#include "jostle/geometry.h"

/* How a level was made smaller. All zero: it was not. */
struct coarsening {
    uint32_t skipped_samples; /* between two that were kept */
    uint32_t grid_mm;         /* that the corners of meshes were moved to */
    uint32_t dropped_shapes;  /* the smallest */
};

void scenery_add_shapes(struct parcel *parcel, const jostle_obstacle *shapes, size_t count,
                        const struct axes *axes);

/* Seals the level into the parcel, coarser if it would be slow to draw or take much over so many bytes. False
 * if memory runs out. */
bool scenery_pack_level(struct parcel *parcel, const jostle_geometry *level, const struct axes *axes,
                        uint64_t room_bytes, struct coarsening *coarsening);
