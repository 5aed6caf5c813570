/* Applies the same random edits to the reference model and to a region, and compares the two. */
#include "tests/system/store/model.h"

#include "tests/support/random.h"

enum { CHUNK_M = 10, APRON_M = 3 };

const uint32_t model_component_bytes[MODEL_COMPONENTS] = {1, 24, 4000};

uint64_t span_chunks(struct span span) {
    uint64_t chunks = 0;
    for (int x = 0; x < MODEL_SIDE; x++)
        for (int y = 0; y < MODEL_SIDE; y++)
            if (x >= span.min[0] && x <= span.max[0] && y >= span.min[1] && y <= span.max[1])
                chunks |= UINT64_C(1) << (x * MODEL_SIDE + y);
    return chunks;
}

uint64_t entity_chunk(const struct entity *entity) {
    const int x = (int)entity->agent.position[0] / CHUNK_M, y = (int)entity->agent.position[1] / CHUNK_M;
    return entity->agent.id ? UINT64_C(1) << (x * MODEL_SIDE + y) : 0;
}

jostle_region_options edit_options(const struct edit *edit) {
    const struct span *span = &edit->span;
    jostle_region_options options = box(span->min[0] * CHUNK_M, span->min[1] * CHUNK_M + 9,
                                        span->max[0] * CHUNK_M + 1, span->max[1] * CHUNK_M + 9);
    options.apron = edit->has_apron ? APRON_M : 0;
    options.flags = edit->is_optimistic ? JOSTLE_REGION_OPTIMISTIC : 0;
    return options;
}

uint64_t edit_read_chunks(const struct edit *edit) {
    const struct span *span = &edit->span;
    const int more = edit->has_apron;
    return span_chunks((struct span){{span->min[0] - more, span->min[1] - more},
                                     {span->max[0] + more, span->max[1] + more}});
}

/* ---- Edits. What happens to an entity depends only on its id, so the order of rows does not matter. */

static bool reverses_rows(const struct edit *edit) { return edit->seed % 5 == 0; }

static void place(struct entity *entity, uint64_t *seed) {
    for (int axis = 0; axis < 2; axis++)
        entity->agent.position[axis] = random_below(seed, 4 * CHUNK_M * MODEL_SIDE) / 4.0;
}

/* Returns whether the entity has changed. Reordering rows counts as a change to their chunk, so an edit that
 * reverses the rows changes every entity, to keep the model in step. */
static bool change(const struct edit *edit, struct entity *entity) {
    uint64_t seed = edit->seed ^ mix64(entity->agent.id);
    if (!reverses_rows(edit) && random_below(&seed, 1 + edit->seed % 64)) return false;
    const uint32_t action = random_below(&seed, 20);
    entity->agent.team++;
    if (action == 0) *entity = (struct entity){.agent.id = 0};
    if (action >= 1 && action < 6) place(entity, &seed);
    if (action >= 4 && action < 12)
        entity->fills[action % MODEL_COMPONENTS] = (uint8_t)(random_below(&seed, 2) * random_next(&seed));
    return true;
}

static struct entity spawned_entity(const struct edit *edit, uint64_t id) {
    uint64_t seed = edit->seed + id;
    struct entity entity = {.agent = agent_at(id, 0, 0)};
    place(&entity, &seed);
    for (uint32_t i = 0; i < MODEL_COMPONENTS; i++)
        entity.fills[i] = (uint8_t)(random_below(&seed, 2) * random_next(&seed));
    return entity;
}

uint64_t edit_model(const struct edit *edit, const struct model *read, struct model *current) {
    const uint64_t own = span_chunks(edit->span);
    uint64_t changed = 0;
    for (uint32_t id = 1; id <= MODEL_IDS; id++) {
        struct entity entity = read->entities[id];
        if (!(entity_chunk(&entity) & own) || !change(edit, &entity)) continue;
        changed |= entity_chunk(&read->entities[id]) | entity_chunk(&entity);
        current->entities[id] = entity;
    }
    for (const uint64_t *id = edit->spawned_ids; id < edit->spawned_ids + edit->spawn_count; id++) {
        current->entities[*id] = spawned_entity(edit, *id);
        changed |= entity_chunk(&current->entities[*id]);
    }
    return changed;
}

/* ---- Rows */

static struct entity read_row(const jostle_region *region, uint32_t row) {
    struct entity entity = {.agent = region->agents[row]};
    for (uint32_t i = 0; i < MODEL_COMPONENTS; i++) {
        const uint8_t *value = value_of(region, i, row);
        entity.fills[i] = value[0];
        assert_int_equal(region->columns[i].present[row], value[0] != 0);
        assert_int_equal(memcmp(value, value + 1, model_component_bytes[i] - 1), 0);
    }
    return entity;
}

static void write_row(const jostle_region *region, uint32_t row, const struct entity *entity) {
    region->agents[row] = entity->agent;
    for (uint32_t i = 0; i < MODEL_COMPONENTS; i++) {
        memset(value_of(region, i, row), entity->fills[i], model_component_bytes[i]);
        region->columns[i].present[row] = entity->fills[i] != 0;
    }
}

void edit_region(const struct edit *edit, jostle_region *region) {
    for (uint32_t low = region->ghost_count, high = region->count; reverses_rows(edit) && low + 1 < high;
         low++) {
        const struct entity first = read_row(region, low), last = read_row(region, --high);
        write_row(region, low, &last);
        write_row(region, high, &first);
    }
    for (uint32_t row = region->ghost_count; row < region->count; row++) {
        struct entity entity = read_row(region, row);
        if (!change(edit, &entity)) continue;
        if (entity.agent.id)
            write_row(region, row, &entity);
        else
            assert_ok(jostle_region_remove(region, row));
    }
    for (uint32_t i = 0; i < edit->spawn_count; i++) {
        const struct entity entity = spawned_entity(edit, edit->spawned_ids[i]);
        write_row(region, spawn(region, entity.agent.id, 0, 0), &entity);
    }
}

static bool is_near(const struct entity *entity, const struct span *span) {
    for (int axis = 0; axis < 2; axis++)
        if (entity->agent.position[axis] < span->min[axis] * CHUNK_M - APRON_M ||
            entity->agent.position[axis] > (span->max[axis] + 1) * CHUNK_M + APRON_M)
            return false;
    return entity->agent.id != 0;
}

void assert_region_is(const jostle_region *region, const struct edit *edit, const struct model *model) {
    const uint64_t own = span_chunks(edit->span);
    bool is_expected[MODEL_IDS + 1];
    uint32_t expected_count = 0;
    for (const struct entity *entity = model->entities; entity <= model->entities + MODEL_IDS; entity++)
        expected_count += is_expected[entity - model->entities] =
            entity_chunk(entity) & own || (edit->has_apron && is_near(entity, &edit->span));
    assert_int_equal(region->count, expected_count);
    for (uint32_t row = 0; row < region->count; row++) {
        const struct entity got = read_row(region, row);
        assert_in_range(got.agent.id, 0, MODEL_IDS);
        assert_true(is_expected[got.agent.id]);
        is_expected[got.agent.id] = false;
        struct entity expected = model->entities[got.agent.id];
        assert_int_equal(row < region->ghost_count, !(entity_chunk(&expected) & own));
        if (row < region->ghost_count) expected.agent.flags |= JOSTLE_AGENT_GHOST;
        assert_memory_equal(&got.agent, &expected.agent, sizeof got.agent);
        assert_memory_equal(got.fills, expected.fills, sizeof got.fills);
    }
}
