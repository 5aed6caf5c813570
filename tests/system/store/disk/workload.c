/* Runs each step of the workload on the real store and on the model. */
#include "tests/system/store/disk/workload.h"

#include <stdio.h>
#include <unistd.h>

#include "tests/support/random.h"

/* The larger values need SQLite pages of their own. */
static const uint32_t value_sizes[] = {1, 24, 300, 900};

void workload_start(struct workload *workload, const struct test_daemon *daemon, uint64_t seed) {
    *workload = (struct workload){.daemon = daemon, .seed = seed, .next_letter = 'a', .permitted_count = 1};
}

static uint32_t draw(struct workload *workload, uint32_t end) { return random_below(&workload->seed, end); }

/* ---- Outcomes */

static void permit(struct workload *workload, const struct store_state *contents) {
    assert_in_range(workload->permitted_count, 0, MAX_PERMITTED - 1);
    workload->permitted[workload->permitted_count++] = *contents;
}

bool workload_permits(const struct workload *workload, const struct store_state *contents) {
    for (uint32_t i = 0; i < workload->permitted_count; i++)
        if (memcmp(&workload->permitted[i], contents, sizeof *contents) == 0) return true;
    return false;
}

static bool has_succeeded(struct workload *workload, jostle_status status) {
    if (status != JOSTLE_OK && status != JOSTLE_E_IN_DOUBT) assert_status(status, JOSTLE_E_STORAGE);
    workload->failure_count += status != JOSTLE_OK;
    return status == JOSTLE_OK;
}

/* For a kind of step that is on disk once it has succeeded, which rules out every earlier state. */
static void record_durable_outcome(struct workload *workload, jostle_status status) {
    if (has_succeeded(workload, status)) {
        workload->current = workload->attempted;
        workload->permitted_count = 0;
    }
    workload->is_in_doubt = status == JOSTLE_E_IN_DOUBT;
    if (status == JOSTLE_OK || workload->is_in_doubt) permit(workload, &workload->attempted);
}

/* ---- Rows */

static jostle_component component_of(struct model_component component) {
    return (jostle_component){.name = {(char)component.letter}, .size_bytes = component.size_bytes};
}

static void write_value(const jostle_region *region, uint32_t column, uint32_t row,
                        struct model_value value) {
    memset(value_of(region, column, row), 0, region->columns[column].size_bytes);
    memset(value_of(region, column, row), (int)value.fill, value.filled_bytes);
    region->columns[column].present[row] = value.fill != 0;
}

static struct model_value draw_value(struct workload *workload, struct model_component component) {
    const uint32_t fill = draw(workload, 3) ? 1 + draw(workload, 255) : 0;
    return (struct model_value){fill, fill ? component.size_bytes : 0};
}

static struct model_value read_value(const jostle_region *region, uint32_t column, uint32_t row) {
    const uint8_t *bytes = value_of(region, column, row);
    struct model_value value = {.fill = bytes[0]};
    assert_int_equal(region->columns[column].present[row], value.fill != 0);
    for (uint32_t at = 0; at < region->columns[column].size_bytes; at++) {
        if (value.fill && at == value.filled_bytes && bytes[at] == value.fill)
            value.filled_bytes++;
        else
            assert_int_equal(bytes[at], 0);
    }
    return value;
}

struct store_state workload_read_store(void) {
    struct store_state contents = {.exists = 0};
    jostle_store *store = NULL;
    struct store_totals totals;
    const jostle_status status = try_store_as("land", JOSTLE_STORE_MUST_EXIST, &store);
    if (status == JOSTLE_E_NOT_FOUND) return contents;
    assert_ok(status);
    assert_ok(store_check(store, NULL, &totals));
    assert_ok(jostle_store_sync(store));
    const jostle_region *region = begin_optimistic(store, box(EVERYWHERE));
    const jostle_store_info *info = jostle_store_get_info(store);
    assert_int_equal(info->flags & ~(uint32_t)JOSTLE_STORE_RECOVERED, 0);
    contents =
        (struct store_state){.exists = 1, .commit = region->commit, .component_count = info->component_count};
    for (uint32_t i = 0; i < contents.component_count; i++)
        contents.components[i] =
            (struct model_component){(uint32_t)info->components[i].name[0], info->components[i].size_bytes};
    for (uint32_t row = 0; row < region->count; row++) {
        assert_in_range(region->agents[row].id, 1, WORKLOAD_IDS);
        struct model_entity *entity = &contents.entities[region->agents[row].id];
        *entity = (struct model_entity){.exists = entity->exists + 1,
                                        .x = (uint32_t)region->agents[row].position[0]};
        for (uint32_t i = 0; i < contents.component_count; i++)
            entity->values[i] = read_value(region, i, row);
    }
    jostle_store_close(store);
    return contents;
}

/* ---- Steps. Each edits `attempted`, which starts as a copy of `current` with the next commit number. */

static bool open_store(struct workload *workload) {
    const uint32_t flags = workload->current.exists ? JOSTLE_STORE_MUST_EXIST : STORE_HELLO_TENTATIVE;
    return workload->store || has_succeeded(workload, try_store_as("land", flags, &workload->store));
}

void workload_close(struct workload *workload) {
    jostle_store_close(workload->store);
    workload->store = NULL;
}

static void change_entity(struct workload *workload, jostle_region *region, uint32_t id) {
    struct store_state *contents = &workload->attempted;
    struct model_entity *entity = &contents->entities[id];
    const uint32_t row =
        entity->exists ? (uint32_t)(agent_of(region, id) - region->agents) : spawn(region, id, 0, 0);
    if (entity->exists && draw(workload, 4) == 0) {
        *entity = (struct model_entity){.exists = 0};
        assert_ok(jostle_region_remove(region, row));
        return;
    }
    *entity = (struct model_entity){.exists = 1, .x = (entity->x + 1 + draw(workload, 150)) % 200};
    region->agents[row].position[0] = entity->x;
    for (uint32_t i = 0; i < contents->component_count; i++)
        write_value(region, i, row, entity->values[i] = draw_value(workload, contents->components[i]));
}

static void commit(struct workload *workload) {
    const jostle_region_options everywhere = box(EVERYWHERE);
    jostle_region *region = NULL;
    if (!open_store(workload) ||
        !has_succeeded(workload, jostle_store_begin(workload->store, &everywhere, &region)))
        return;
    for (uint32_t id = 1 + draw(workload, 9); id <= WORKLOAD_IDS; id += 1 + draw(workload, 24))
        change_entity(workload, region, id);
    if (has_succeeded(workload, jostle_region_end(region, NULL))) {
        workload->current = workload->attempted;
        permit(workload, &workload->current);
    }
    jostle_region_abandon(region);
}

static void sync_store(struct workload *workload) {
    workload->attempted = workload->current;
    if (open_store(workload)) record_durable_outcome(workload, jostle_store_sync(workload->store));
}

/* Adds a component to the model if there is space for one, and otherwise picks an existing one. */
static uint32_t choose_component(struct workload *workload) {
    struct store_state *contents = &workload->attempted;
    if (contents->component_count == WORKLOAD_COMPONENTS) return draw(workload, contents->component_count);
    contents->components[contents->component_count] =
        (struct model_component){workload->next_letter++, value_sizes[draw(workload, COUNT_OF(value_sizes))]};
    if (workload->next_letter > 'z') workload->next_letter = '!';
    return contents->component_count++;
}

static void define_component(struct workload *workload) {
    const uint32_t count = workload->current.component_count, index = choose_component(workload);
    const jostle_component component = component_of(workload->attempted.components[index]);
    uint32_t unused = 0;
    if (index == count && open_store(workload))
        record_durable_outcome(
            workload, jostle_store_define(workload->store, component.name, component.size_bytes, &unused));
}

static void import(struct workload *workload, uint32_t updated_fields) {
    struct store_state *contents = &workload->attempted;
    const uint32_t index = choose_component(workload);
    const jostle_component component = component_of(contents->components[index]);
    jostle_region *batch = NULL;
    struct import_outcome outcome;
    contents->exists = 1;
    if (!open_store(workload)) return;
    assert_ok(store_import_begin(workload->store, &component, 1, updated_fields, &batch));
    for (uint32_t id = 1; id <= WORKLOAD_IDS; id += 1 + draw(workload, 4)) {
        struct model_entity *entity = &contents->entities[id];
        if (entity->exists && !updated_fields) continue;
        entity->exists = 1;
        entity->x = draw(workload, 200);
        entity->values[index] = draw_value(workload, contents->components[index]);
        write_value(batch, 0, spawn(batch, id, entity->x, 0), entity->values[index]);
    }
    record_durable_outcome(workload, store_import_commit(batch, NULL, &outcome));
}

static void add_rows(struct workload *workload) { import(workload, 0); }

static void update_rows(struct workload *workload) { import(workload, UINT32_MAX); }

static void back_up_store(struct workload *workload) {
    workload->attempted = workload->current;
    if (!open_store(workload)) return;
    (void)has_succeeded(workload, back_up(workload->daemon, workload->store, "backup"));
    const bool is_complete = access(folder_file(workload->daemon, "backup"), F_OK) == 0;
    workload->backup = is_complete ? workload->current : (struct store_state){.exists = 0};
}

/* An offline operation discards commits that cannot be saved, even if it then fails, so this syncs first. */
static bool go_offline(struct workload *workload) {
    const struct store_state attempted = workload->attempted;
    const uint32_t failure_count = workload->failure_count;
    sync_store(workload);
    workload_close(workload);
    workload->attempted = attempted;
    return workload->failure_count == failure_count;
}

static void restore_store(struct workload *workload) {
    workload->attempted = workload->backup.exists ? workload->backup : workload->current;
    if (workload->backup.exists && go_offline(workload))
        record_durable_outcome(workload, restore_backup(workload->daemon, "land", "backup"));
}

static void alter_entities(struct store_state *contents, uint32_t index, const struct store_alter *request) {
    for (struct model_entity *entity = contents->entities; entity <= contents->entities + WORKLOAD_IDS;
         entity++) {
        struct model_value *value = &entity->values[index];
        if (request->alteration == ALTER_RESIZE && value->filled_bytes > request->wanted.size_bytes)
            value->filled_bytes = request->wanted.size_bytes;
        if (request->alteration != ALTER_DROP) continue;
        memmove(value, value + 1, (WORKLOAD_COMPONENTS - 1 - index) * sizeof *value);
        entity->values[WORKLOAD_COMPONENTS - 1] = (struct model_value){0};
    }
}

static void alter(struct workload *workload, enum alteration alteration) {
    struct store_state *contents = &workload->attempted;
    if (contents->component_count == 0) return;
    const uint32_t index = draw(workload, contents->component_count);
    struct model_component *component = &contents->components[index];
    struct store_alter request = {
        .type = MESSAGE_STORE_ALTER, .alteration = alteration, .name = {(char)component->letter}};
    if (alteration == ALTER_RENAME) component->letter = workload->next_letter++;
    if (alteration == ALTER_RESIZE) component->size_bytes = 1 + draw(workload, 600);
    request.wanted = component_of(*component);
    alter_entities(contents, index, &request);
    if (alteration == ALTER_DROP) {
        memmove(component, component + 1, (--contents->component_count - index) * sizeof *component);
        contents->components[contents->component_count] = (struct model_component){0};
    }
    jostle_store *store = NULL;
    uint64_t unused = 0;
    if (!go_offline(workload)) return;
    assert_ok(try_store_as("land", STORE_HELLO_OFFLINE, &store));
    record_durable_outcome(workload, store_alter(store, &request, NULL, &unused));
    jostle_store_close(store);
}

static void drop_component(struct workload *workload) { alter(workload, ALTER_DROP); }

static void rename_component(struct workload *workload) { alter(workload, ALTER_RENAME); }

static void resize_component(struct workload *workload) { alter(workload, ALTER_RESIZE); }

/* The first round runs these in order. Later steps are drawn from them at random. */
static void (*const steps[WORKLOAD_ROUND_STEPS])(struct workload *workload) = {
    add_rows,       commit,        define_component, commit, sync_store,  commit,
    back_up_store,  commit,        add_rows,         commit, update_rows, resize_component,
    drop_component, restore_store, rename_component, commit};

void workload_step(struct workload *workload) {
    const uint32_t step = workload->step++;
    workload->attempted = workload->current;
    workload->attempted.commit++;
    if (!workload->current.exists)
        add_rows(workload);
    else
        steps[step < WORKLOAD_ROUND_STEPS ? step : draw(workload, WORKLOAD_ROUND_STEPS)](workload);
    if (!workload->current.exists) workload_close(workload);
}

void workload_step_until_crash(struct workload *workload, bool (*has_crashed)(void)) {
    static struct workload before;
    before = *workload;
    workload_step(workload);
    if (!has_crashed()) return;
    for (uint32_t i = 0; i < before.permitted_count; i++)
        if (!workload_permits(workload, &before.permitted[i])) permit(workload, &before.permitted[i]);
    permit(workload, &workload->attempted);
}
