/* A triangle soup, as model_read and village_generate give it, in the form that a level takes. */
#pragma once
#include <stdlib.h>

#include "client/ctl/run/model.h"
#include "jostle.h"

/* The mesh borrows the model's corners. The caller frees the indices, which are NULL when memory runs out. */
static inline uint32_t *soup_to_mesh(const struct model *model, jostle_mesh *mesh) {
    const uint32_t corner_count = 3 * model->triangle_count;
    uint32_t *indices = calloc(corner_count, sizeof *indices);
    for (uint32_t i = 0; indices && i < corner_count; i++) indices[i] = i;
    *mesh = (jostle_mesh){.vertices = model->corners,
                          .indices = indices,
                          .vertex_count = corner_count,
                          .triangle_count = model->triangle_count,
                          .id = 1};
    return indices;
}
