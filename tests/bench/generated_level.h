/* Generates a level of any size: hills with houses, stairs, ramps, furniture, pillars and rocks. The report
 * calls it "the village". Units are metres, with y up.
 *
 * The level is a grid of square lots with equal numbers of triangles, so a larger level has the same density
 * of detail. Faces are wound counter-clockwise as seen from outside. */
#pragma once
#include "client/ctl/run/level.h"
#include "jostle.h"

enum { LOT_TRIANGLES = 1000 };

/* Rounds the triangle count up to whole lots. The caller frees model->corners. */
bool generate_level(uint32_t triangle_count, struct model *model, struct error *error);

/* Describes a model's unindexed triangles as a mesh, which borrows the model's corners. Returns the mesh's
 * index array, which the caller frees, or NULL if memory runs out. */
uint32_t *mesh_from_model(const struct model *model, jostle_mesh *mesh);
