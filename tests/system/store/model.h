/* A store as a plain array, and seeded edits that can be made both to it and to a region. */
#pragma once
#include "tests/system/store/keeper.h"

enum { MODEL_IDS = 1500, MODEL_COMPONENTS = 3, MODEL_SIDE = 8 /* chunks */ };

extern const uint32_t model_component_bytes[MODEL_COMPONENTS];

struct entity {
    jostle_agent agent;              /* its id is 0 if there is none */
    uint8_t fills[MODEL_COMPONENTS]; /* every byte of each component; 0 if it is absent */
};

struct model {
    struct entity entities[MODEL_IDS + 1]; /* by id */
};

/* Chunks, with both ends. */
struct span {
    int min[2], max[2];
};

/* A bit for each chunk. */
uint64_t span_chunks(struct span span);
uint64_t entity_chunk(const struct entity *entity);

/* What a region will do. */
struct edit {
    uint64_t seed;
    struct span span;
    bool has_apron, is_optimistic;
    uint32_t spawn_count;
    uint64_t spawned_ids[40];
};

jostle_region_options edit_options(const struct edit *edit);

/* The chunks that its region reads. */
uint64_t edit_read_chunks(const struct edit *edit);

void edit_region(const struct edit *edit, jostle_region *region);

/* Does to the present what the edit did to the model that it read. Gives the chunks that have changed. */
uint64_t edit_model(const struct edit *edit, const struct model *read, struct model *present);

/* Whether the region has exactly the model's entities, and its ghosts. */
void assert_region_is(const jostle_region *region, const struct edit *edit, const struct model *model);
