/* Checks a glTF accessor, and rewrites it if Assimp would misread it.
 *
 * Assimp copies an accessor's bytes whatever their type, checks only part of its range, and applies sparse
 * values as if no view had a stride. */
#pragma once
#include <jansson.h>

#include "client/ctl/importer/screening.h"

struct gltf {
    json_t *root;
    const char *path;
    struct bytes binary_chunk; /* of a GLB; borrowed */
    struct bytes loaded;       /* the buffer that was last needed; the owner of this struct frees it */
    json_int_t loaded_index;
    struct error *error;
};

enum accessor_use { USE_POSITIONS, USE_INDICES, USE_JOINTS, USE_WEIGHTS, USE_MATRICES };

/* The object of that top-level array which the index names. NULL after a refusal. */
json_t *gltf_item(const struct gltf *gltf, const char *array, json_int_t index);

/* Leaves the accessor tightly packed, not sparse, and of a component type that Assimp reads for that use. */
bool mend_accessor(struct gltf *gltf, const json_t *index, enum accessor_use use);

/* Adds an accessor of that many identity matrices, and gives its index. NULL after a refusal. */
json_t *add_identity_matrices(struct gltf *gltf, size_t count);
