/* Tests what a single process can do with a store: regions, components, ids and options. */
#include "tests/support/game.h"
#include "tests/support/random.h"
#include "tests/support/test_level.h"
#include "tests/system/store/store_helpers.h"

static void positions_and_capsules_lose_no_bits(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    jostle_agent agents[300];
    uint64_t seed = 1;
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    for (uint32_t i = 0; i < COUNT_OF(agents); i++) {
        const double edge = 10.0 * random_below(&seed, 200000) - 1e6;
        const double places[] = {edge, nextafter(edge, -INFINITY), -0.0, 5e-324,
                                 (double)(int64_t)random_next(&seed) / 1e13};
        agents[i] = agent_at(random_next(&seed), places[i % 5], places[i / 5 % 5]);
        agents[i].position[2] = places[4];
        agents[i].velocity[i % 3] = i % 2 ? -0.0f : 1e-40f;
        agents[i].profile = agents[i].team = agents[i].carry = (uint16_t)random_next(&seed);
        agents[i].flags = (uint16_t)(i % 16);
        assert_ok(jostle_region_spawn(region, &agents[i], NULL));
    }
    end(region);
    jostle_store_close(store);

    store = open_test_store();
    for (const jostle_agent *agent = agents; agent < agents + COUNT_OF(agents); agent++) {
        const jostle_agent found = stored(store, agent->id);
        assert_memory_equal(&found, agent, sizeof found);
        region =
            begin(store, box(agent->position[0], agent->position[1], agent->position[0], agent->position[1]));
        assert_memory_equal(agent_of(region, agent->id), agent, sizeof *agent);
        assert_real_in_range(agent->position[0], region->min[0], nextafter(region->max[0], -INFINITY));
        jostle_region_abandon(region);
    }
    assert_int_equal(begin(store, box(EVERYWHERE))->count, COUNT_OF(agents));
    jostle_store_close(store);
}

static void components_can_be_added_and_removed_in_any_combination(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    const uint32_t sizes[] = {1, 7, JOSTLE_MAX_COMPONENT_BYTES};
    for (uint32_t i = 0; i < 3; i++)
        assert_int_equal(define(store, (const char *[]){"a", "b", "c'; --"}[i], sizes[i]), i);
    commit_entities(store, 1, 8);
    for (uint32_t round = 0; round < 4; round++) {
        jostle_region *region = begin(store, box(EVERYWHERE));
        for (uint32_t row = 0; row < 8; row++)
            for (uint32_t i = 0; i < 3; i++) {
                const uint64_t id = region->agents[row].id;
                unsigned char *value = value_of(region, i, row);
                const bool had = round > 0 && (id * round >> i & 1);
                assert_int_equal(region->columns[i].present[row], had);
                assert_int_equal(value[0], had ? id + round : 0);
                assert_int_equal(value[sizes[i] - 1], value[0]);
                region->columns[i].present[row] = id * (round + 1) >> i & 1;
                memset(value, (int)(id + round + 1), sizes[i]);
            }
        end(region);
    }
    jostle_store_close(store);
}

static void a_component_is_the_same_for_every_handle_and_keeps_its_size(void **state) {
    start_daemon(*state, NULL);
    jostle_store *first = open_test_store(), *second = open_test_store();
    uint32_t index = 0;
    commit_entity(first, 1, 0, 0);
    jostle_region *region = begin(second, box(0, 0, 0, 0));
    assert_int_equal(define(first, "health", 4), 0);
    assert_int_equal(define(second, "mana", 8), 1);
    assert_int_equal(define(second, "health", 4), 0);
    assert_fails(jostle_store_define(first, "mana", 4, &index), JOSTLE_E_MISMATCH,
                 "has 8 bytes in this store, not 4");
    assert_fails(jostle_store_define(first, "void", 0, &index), JOSTLE_E_INVALID, "has 0 bytes");
    assert_fails(jostle_store_define(first, "", 1, &index), JOSTLE_E_INVALID, "name");
    assert_int_equal(region->column_count, 0);
    end(region);
    assert_int_equal(begin(second, box(0, 0, 0, 0))->column_count, 2);
    assert_string_equal(refreshed(first)->components[1].name, "mana");
    jostle_store_close(first);
    jostle_store_close(second);
}

static void a_component_keeps_its_type_and_its_spelling(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store(), *other = open_test_store();
    uint32_t index = 9;
    define(store, "health", 4), define(store, "Größe", 4);
    assert_ok(jostle_store_define_number(other, "health", JOSTLE_TYPE_F32, &index));
    assert_int_equal(index, 0);
    assert_int_equal(refreshed(store)->components[0].type, JOSTLE_TYPE_F32);
    crash(*state);
    assert_int_equal(define(store, "health", 4), 0);
    assert_fails(jostle_store_define_number(store, "health", JOSTLE_TYPE_U32, &index), JOSTLE_E_MISMATCH,
                 "is f32 in this store, not u32");
    assert_fails(jostle_store_define_number(store, "bytes", JOSTLE_TYPE_BYTES, &index), JOSTLE_E_INVALID,
                 "type is 0");
    assert_fails(jostle_store_define(store, "Health", 4, &index), JOSTLE_E_MISMATCH,
                 "only in case from the store's \"health\"");
    assert_fails(jostle_store_define(store, "GRÖßE", 4, &index), JOSTLE_E_MISMATCH, "only in case");
    jostle_store_close(store), jostle_store_close(other);
}

static void any_entity_can_be_read_while_a_region_is_open(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    const jostle_entity *entity = NULL;
    for (uint32_t i = 0; i < 14; i++)
        define(store, (const char[]){(char)('a' + i), 0}, i == 0 ? 3 : JOSTLE_MAX_COMPONENT_BYTES);
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    const uint32_t row = spawn(region, 1, 900, 0);
    for (uint32_t i = 0; i < 14; i++) {
        memset(value_of(region, i, row), (int)i + 1, region->columns[i].size_bytes);
        region->columns[i].present[row] = i != 5;
    }
    const uint64_t commit = end(region);
    region = begin(store, box(0, 0, 0, 0));
    spawn(region, 2, 0, 0);
    assert_fails(jostle_store_get(store, 2, &entity), JOSTLE_E_NOT_FOUND, "no entity 2");
    assert_ok(jostle_store_get(store, 1, &entity));
    assert_real_equal(entity->agent.position[0], 900);
    assert_int_equal(entity->commit, commit);
    assert_int_equal(entity->component_count, 14);
    assert_null(entity->components[5]);
    for (uint32_t i = 0; i < 14; i += i == 4 ? 2 : 1) {
        const uint8_t *bytes = entity->components[i];
        assert_int_equal((uintptr_t)bytes % 64, 0);
        assert_int_equal(bytes[0], i + 1);
        assert_memory_equal(bytes, bytes + 1, region->columns[i].size_bytes - 1);
    }
    end(region);
    assert_ok(jostle_store_get(store, 2, &entity));
    assert_null(entity->components[0]);
    jostle_store_close(store);
}

static jostle_status alter(struct store_alter request) {
    jostle_store *offline = NULL;
    uint64_t unused = 0;
    request.type = MESSAGE_STORE_ALTER;
    assert_ok(try_store_as("land", STORE_HELLO_OFFLINE, &offline));
    const jostle_status status = store_alter(offline, &request, NULL, &unused);
    jostle_store_close(offline);
    return status;
}

static void a_handle_is_unusable_once_its_components_have_been_altered(void **state) {
    const struct store_alter requests[] = {{.alteration = ALTER_RESIZE, .name = "a", .wanted.size_bytes = 8},
                                           {.alteration = ALTER_RENAME, .name = "a", .wanted.name = "c"},
                                           {.alteration = ALTER_DROP, .name = "b"},
                                           {.alteration = ALTER_DROP, .name = "c"}};
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    define(store, "a", 4), define(store, "b", 4);
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    assert_fails(alter((struct store_alter){.alteration = ALTER_RENAME, .name = "a", .wanted.name = "B"}),
                 JOSTLE_E_MISMATCH, "only in case");
    end(region);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        region = begin(store, box(0, 0, 0, 0));
        spawn(region, 1, 0, 0);
        assert_ok(alter(requests[i]));
        assert_fails(jostle_region_end(region, NULL), JOSTLE_E_MISMATCH, "changed the store's components");
        assert_status(try_begin(store, box(0, 0, 0, 0)), JOSTLE_E_MISMATCH);
        jostle_store_close(store);
        store = open_test_store();
    }
    assert_intact(store, 0);
    jostle_store_close(store);
}

static void an_entity_may_have_no_capsule_and_get_one_later(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    assert_ok(jostle_region_spawn(region, &(jostle_agent){.id = 1, .position = {1, 2, 3}}, NULL));
    end(region);
    assert_int_equal(stored(store, 1).flags, JOSTLE_AGENT_DISABLED);
    region = begin(store, box(0, 0, 0, 0));
    region->agents[0] = agent_at(1, 1, 2);
    end(region);
    assert_int_equal(stored(store, 1).flags, 0);
    assert_real_equal(stored(store, 1).mass, 80);
    jostle_store_close(store);
}

static void a_region_is_whole_chunks_and_its_apron_comes_as_ghosts(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 3000);
    jostle_region_options area = box(12, 12, 25, 13);
    area.apron = 2;
    jostle_region *region = begin(store, area);
    assert_real_equal(region->min[0], 10);
    assert_real_equal(region->max[0], 30);
    assert_real_equal(region->max[1], 20);
    assert_real_equal(region->max[2], INFINITY);
    assert_int_equal(region->count, 24 * 14);
    assert_int_equal(region->ghost_count, 24 * 14 - 20 * 10);
    for (uint32_t row = 0; row < region->count; row++)
        assert_int_equal(region->agents[row].flags, row < region->ghost_count ? JOSTLE_AGENT_GHOST : 0);

    const jostle_agent ghost = region->agents[0];
    region->agents[0].position[0] = NAN;
    assert_fails(jostle_region_remove(region, 0), JOSTLE_E_INVALID, "a ghost");
    assert_int_equal(end(region), region->commit);
    assert_real_equal(stored(store, ghost.id).position[0], ghost.position[0]);
    jostle_store_close(store);
}

static void entities_that_walk_out_of_a_region_are_committed_to_their_new_chunks(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    struct game game = game_open(4, (jostle_options){0});
    commit_entity(store, 1, 9, 5), commit_entity(store, 2, 11, 5), commit_entity(store, 3, 9, 8),
        commit_entity(store, 4, 1, 1);
    jostle_region_options area = box(0, 0, 0, 0);
    area.apron = 3;
    jostle_region *region = begin(store, area);
    assert_ok(jostle_region_remove(region, (uint32_t)(agent_of(region, 4) - region->agents)));
    for (uint64_t sequence = 1; sequence <= 90; sequence++) {
        jostle_frame *frame = NULL;
        const jostle_output *output = NULL;
        assert_ok(jostle_begin_frame(game.world, &frame));
        assert_ok(jostle_region_fill_frame(region, frame));
        for (uint32_t row = 0; row < region->count; row++)
            frame->handoffs[row] = (jostle_handoff){{3}, 10, {0}, 0};
        assert_ok(jostle_submit(game.world, NULL));
        assert_ok(jostle_wait(game.world, sequence, -1, &output));
        assert_int_equal(output->rejected_count, 0);
        jostle_apply(region->agents, output->results, output->agent_count);
    }
    end(region);
    assert_real_in_range(stored(store, 1).position[0], 10.18, 10.22);
    assert_real_equal(stored(store, 2).position[0], 11);
    assert_int_equal(begin(store, box(10, 0, 10, 0))->count, 3);
    assert_int_equal(refreshed(store)->chunk_count, 1);
    game_close(&game);
    jostle_store_close(store);
}

static void rows_may_be_reordered_and_holes_are_used_again(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = NULL;
    assert_ok(try_store((jostle_store_options){.max_entities = 4}, &store));
    commit_entities(store, 1, 4);
    jostle_region *region = begin(store, box(EVERYWHERE));
    const jostle_agent fifth = agent_at(5, 0, 0), first = region->agents[0];
    assert_fails(jostle_region_spawn(region, &fifth, NULL), JOSTLE_E_CAPACITY, "max_entities");
    region->agents[0] = region->agents[3];
    region->agents[3] = first;
    assert_ok(jostle_region_remove(region, 1));
    assert_fails(jostle_region_remove(region, 1), JOSTLE_E_INVALID, "hole");
    region->agents[2].id = 0;
    assert_int_equal(spawn(region, 2, 500, 0), 1);
    assert_int_equal(spawn(region, 5, 0, 0), 2);
    end(region);
    jostle_agent found;
    assert_fails(jostle_store_find(store, 3, &found), JOSTLE_E_NOT_FOUND, "no entity 3");
    assert_real_equal(stored(store, 2).position[0], 500);
    assert_intact(store, 4);
    jostle_store_close(store);
}

static void ids_stay_unique(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store(), *other = open_test_store();
    commit_entity(store, 1, 0, 0), commit_entity(store, 2, 50, 50);
    assert_ok(jostle_store_sync(store));
    commit_entity(store, UINT64_MAX, 50, 50);
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    spawn(region, 9, 0, 0);
    const uint32_t row = spawn(region, 1, 0, 0);
    for (const uint64_t *id = (const uint64_t[]){1, 2, UINT64_MAX, 9, 0}; *id; id++) {
        region->agents[row].id = *id;
        assert_fails(jostle_region_end(region, NULL), JOSTLE_E_INVALID, "is in use");
    }
    region->agents[row].id = 10;
    jostle_region *elsewhere = begin(other, box(90, 90, 90, 90));
    for (int i = 0; i < 1000; i++) spawn(region, 0, 0, 0), spawn(elsewhere, 0, 0, 0);
    end(elsewhere);
    end(region);
    assert_intact(store, 2005);
    jostle_store_close(store);
    jostle_store_close(other);
}

static void a_failed_end_changes_nothing_and_can_be_retried(void **state) {
    start_daemon(*state, "store: {entities: 3}");
    jostle_store *store = open_test_store();
    const uint64_t commit = commit_entity(store, 1, 0, 0);
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    region->agents[0].position[0] = 77;
    for (uint64_t id = 2; id <= 4; id++) spawn(region, id, 0, 0);
    assert_fails(jostle_region_end(region, NULL), JOSTLE_E_CAPACITY, "the store is full");
    assert_ok(jostle_region_remove(region, 3));
    for (const double *bad = (const double[]){NAN, INFINITY, -3e6, 0}; *bad != 0; bad++) {
        region->agents[2].position[2] = *bad;
        assert_fails(jostle_region_end(region, NULL), JOSTLE_E_INVALID, "entity 3 is at");
    }
    assert_int_equal(refreshed(store)->commit, commit);
    assert_real_equal(stored(store, 1).position[0], 0);
    region->agents[2].position[2] = 0;
    assert_int_equal(end(region), commit + 1);
    assert_fails(jostle_region_end(region, NULL), JOSTLE_E_INVALID, "not open");

    region = begin(store, box(EVERYWHERE));
    assert_ok(jostle_region_remove(region, 0));
    jostle_region_abandon(region);
    assert_intact(store, 3);
    jostle_store_close(store);
}

static void an_invalid_begin_names_the_bad_option(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 5000);
    jostle_region_options negative = box(0, 0, 0, 0), flagged = negative, wide = negative;
    negative.apron = -1;
    flagged.flags = 2;
    wide.apron = INFINITY;
    assert_fails(try_begin(store, box(5, 0, 4, 0)), JOSTLE_E_INVALID, "min[0] is 5");
    assert_fails(try_begin(store, box(0, NAN, 0, 0)), JOSTLE_E_INVALID, "min[1] is nan");
    assert_fails(try_begin(store, box(3e6, 0, 4e6, 0)), JOSTLE_E_INVALID, "only from");
    assert_fails(try_begin(store, negative), JOSTLE_E_INVALID, "apron is -1");
    assert_fails(try_begin(store, flagged), JOSTLE_E_INVALID, "flags");
    assert_fails(try_begin(store, (jostle_region_options){0}), JOSTLE_E_INVALID, "size");
    assert_fails(try_begin(store, box(EVERYWHERE)), JOSTLE_E_CAPACITY, "more than 4096 entities");
    assert_fails(try_begin(store, wide), JOSTLE_E_CAPACITY, "max_entities");
    assert_int_equal(refreshed(store)->region_count, 0);
    begin(store, box(0, 0, 0, 0));
    assert_status(try_begin(store, box(50, 0, 50, 0)), JOSTLE_E_BUSY);
    jostle_store_close(store);
}

static void a_region_may_not_be_spread_over_too_many_chunks(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = NULL;
    assert_ok(try_store((jostle_store_options){.max_entities = JOSTLE_MAX_REGION_CHUNKS + 1, .chunk_size = 1},
                        &store));
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    for (uint32_t i = 0; i <= JOSTLE_MAX_REGION_CHUNKS; i++) spawn(region, i + 1, i, 0);
    assert_fails(jostle_region_end(region, NULL), JOSTLE_E_CAPACITY, "more than 131072 chunks");
    jostle_store_close(store);
}

static void a_store_keeps_the_chunk_size_and_axes_that_it_was_created_with(void **state) {
    start_daemon(*state, "store: {chunk_size: 8, region_entities: 77, count: 2}");
    jostle_store *store = NULL;
    assert_fails(try_store((jostle_store_options){.flags = JOSTLE_STORE_MUST_EXIST}, NULL),
                 JOSTLE_E_NOT_FOUND, "\"land\"");
    assert_fails(try_store((jostle_store_options){.chunk_size = NAN}, NULL), JOSTLE_E_INVALID, "chunk_size");
    assert_ok(try_store((jostle_store_options){.units_per_metre = 100, .up_axis = JOSTLE_UP_Y}, NULL));
    assert_fails(try_store((jostle_store_options){.up_axis = JOSTLE_UP_Y}, NULL), JOSTLE_E_MISMATCH,
                 "units_per_metre is 1,");
    assert_fails(try_store((jostle_store_options){.units_per_metre = 100}, NULL), JOSTLE_E_MISMATCH,
                 "JOSTLE_UP_Y");
    assert_fails(try_store((jostle_store_options){.flags = JOSTLE_STORE_ANY_AXES, .chunk_size = 8}, NULL),
                 JOSTLE_E_MISMATCH, "created with 800");
    assert_ok(try_store((jostle_store_options){.flags = JOSTLE_STORE_ANY_AXES}, &store));
    assert_int_equal(jostle_store_get_info(store)->options->max_entities, 77);
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    spawn(region, 1, 0, 1e5);
    region->agents[spawn(region, 2, 0, 0)].position[2] = 800;
    end(region);
    assert_int_equal(begin(store, box(0, 0, 0, 0))->count, 1);
    jostle_store_close(store);
    assert_ok(try_store((jostle_store_options){.name = "second"}, NULL));
    assert_fails(try_store((jostle_store_options){.name = "third"}, NULL), JOSTLE_E_CAPACITY, "store.count");
}

static void any_name_is_a_store_of_its_own_inside_the_state_directory(void **state) {
    start_daemon(*state, NULL);
    char longest[JOSTLE_STORE_NAME_BYTES] = {0};
    memset(longest, 0xff, sizeof longest - 1);
    const char *const names[] = {"%2F", "-x", "..", "../up", "/", "a\nb", "a.store", "file:x?y", longest};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_ok(try_store((jostle_store_options){.name = names[i]}, NULL));
    struct store_list list;
    assert_ok(store_list_fetch(NULL, &list));
    assert_int_equal(list.count, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++) assert_string_equal(list.entries[i].name, names[i]);
    store_list_free(&list);
}

/* Plays one busy frame on a region's rows, whose orders are a component. Returns the frame's hash. */
static uint64_t play_region(const struct game *game, jostle_region *region, uint32_t component) {
    jostle_order *orders = region->columns[component].values;
    jostle_frame *frame = (jostle_frame *)fill_busy_frame(game, NULL).frame;
    assert_ok(jostle_region_fill_frame(region, frame));
    for (uint32_t row = 0; row < region->count; row++) {
        assert_int_equal(frame->orders[row].goal, 0);
        frame->orders[row] = orders[row];
        frame->handoffs[row].max_acceleration = orders[row].goal ? 10 : 0;
    }
    uint64_t sequence = 0;
    const jostle_output *output = NULL;
    assert_ok(jostle_submit(game->world, &sequence));
    assert_ok(jostle_wait(game->world, sequence, TEST_TIMEOUT_MS, &output));
    assert_int_equal(output->rejected_count, 0);
    jostle_apply(region->agents, output->results, output->agent_count);
    memcpy(orders, output->orders, output->agent_count * sizeof *orders);
    return output->hash;
}

static uint64_t hash_of_stored_orders(const char *name, uint32_t frames_per_region) {
    struct game game = game_open(40, (jostle_options){.max_goals = BUSY_GOAL_COUNT});
    game.agents[0].flags = JOSTLE_AGENT_HOLDS;
    jostle_store *store = NULL;
    assert_ok(try_store((jostle_store_options){.name = name, .chunk_size = 2}, &store));
    const uint32_t component = define(store, "order", sizeof(jostle_order));
    jostle_region *region = begin(store, box(EVERYWHERE));
    for (uint32_t i = 0, row = 0; i < game.agent_count; i++) {
        assert_ok(jostle_region_spawn(region, &game.agents[i], &row));
        region->columns[component].present[row] = game.orders[i].goal != 0;
        *(jostle_order *)value_of(region, component, row) = game.orders[i];
    }
    uint64_t hash = 0;
    for (uint32_t frame = 1; frame <= 30; frame++) {
        hash = play_region(&game, region, component);
        if (frame % frames_per_region != 0) continue;
        end(region);
        region = begin(store, box(EVERYWHERE));
    }
    jostle_store_close(store);
    game_close(&game);
    return hash;
}

/* Each new region has its rows in another order, since the agents cross chunks. */
static void orders_kept_as_a_component_continue_across_regions(void **state) {
    start_daemon(*state, NULL);
    assert_int_equal(hash_of_stored_orders("short", 3), hash_of_stored_orders("long", 30));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(positions_and_capsules_lose_no_bits),
        DAEMON_TEST(components_can_be_added_and_removed_in_any_combination),
        DAEMON_TEST(a_component_is_the_same_for_every_handle_and_keeps_its_size),
        DAEMON_TEST(a_component_keeps_its_type_and_its_spelling),
        DAEMON_TEST(any_entity_can_be_read_while_a_region_is_open),
        DAEMON_TEST(a_handle_is_unusable_once_its_components_have_been_altered),
        DAEMON_TEST(an_entity_may_have_no_capsule_and_get_one_later),
        DAEMON_TEST(a_region_is_whole_chunks_and_its_apron_comes_as_ghosts),
        DAEMON_TEST(entities_that_walk_out_of_a_region_are_committed_to_their_new_chunks),
        DAEMON_TEST(orders_kept_as_a_component_continue_across_regions),
        DAEMON_TEST(rows_may_be_reordered_and_holes_are_used_again),
        DAEMON_TEST(ids_stay_unique),
        DAEMON_TEST(a_failed_end_changes_nothing_and_can_be_retried),
        DAEMON_TEST(an_invalid_begin_names_the_bad_option),
        DAEMON_TEST(a_region_may_not_be_spread_over_too_many_chunks),
        DAEMON_TEST(a_store_keeps_the_chunk_size_and_axes_that_it_was_created_with),
        DAEMON_TEST(any_name_is_a_store_of_its_own_inside_the_state_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
