/* A reference model of a store, as a plain array, and random edits that can be applied both to the model and
 * to a real region. */
#pragma once
#include "tests/system/store/store_helpers.h"

enum { MODEL_IDS = 1500, MODEL_COMPONENTS = 3, MODEL_SIDE = 8 /* chunks */ };

extern const uint32_t model_component_bytes[MODEL_COMPONENTS];

struct entity {
    jostle_agent agent;              /* its id is 0 if there is no such entity */
    uint8_t fills[MODEL_COMPONENTS]; /* the value of every byte of each component; 0 if it is absent */
};

struct model {
    struct entity entities[MODEL_IDS + 1]; /* by id */
};

/* A rectangle of chunks. Both bounds are inclusive. */
struct span {
    int min[2], max[2];
};

/* A set of chunks is a mask, with one bit for each chunk of the model. */
uint64_t span_chunks(struct span span);
uint64_t entity_chunk(const struct entity *entity);

/* The changes that one region will make, all derived from a seed. */
struct edit {
    uint64_t seed;
    struct span span;
    bool has_apron, is_optimistic;
    uint32_t spawn_count;
    uint64_t spawned_ids[40];
};

jostle_region_options edit_options(const struct edit *edit);

/* The chunks that the edit's region reads, including its apron. */
uint64_t edit_read_chunks(const struct edit *edit);

void edit_region(const struct edit *edit, jostle_region *region);

/* Applies the edit to `current`, given the model that its region read. Returns the chunks that have changed.
 */
uint64_t edit_model(const struct edit *edit, const struct model *read, struct model *current);

/* Asserts that the region has exactly the entities and ghosts that the model predicts. */
void assert_region_is(const jostle_region *region, const struct edit *edit, const struct model *model);
