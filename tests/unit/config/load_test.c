/* Configuration files that must be accepted, and the settings that they give. */
#include "jostle/records.h"
#include "tests/unit/config/support.h"

static void assert_equivalent(const char *text, const char *plain) {
    const struct config got = load_text(text), expected = load_text(plain);
    assert_same_config(&got, &expected);
}

static void every_key_reaches_its_field(void **state) {
    (void)state;
    const struct config config = load_text(
        "socket: /srv/game.sock\n"
        "socket_group: games\n"
        "cores: [5, 2-3]\n"
        "pin_cores: off\n"
        "event_loop: epoll\n"
        "realtime_priority: 42\n"
        "lock_memory: yes\n"
        "shared_names: [overworld, \"lobby-*\"]\n"
        "store: {chunk_size: 2.5, region_entities: 51, count: 0, entities: 5M, memory_mib: 53, import_mib: "
        "54, total_mib: 55}\n"
        "per_user: {agents: 31, worlds: 32, clients: 33, world_mib: 38, level_mib: 34, recordings: 35, "
        "stores: 36, "
        "store_mib: 37,\n"
        "  obstacles: 41, pushes: 42, blasts: 43, queries: 44, hits: 45, events: 0, goals: 46, areas: 47,\n"
        "  hostilities: 48}\n"
        "capacity: {agents: 100k, agents_per_client: 1e4, worlds: 08, clients: 010, ring_slots: 3,\n"
        "  obstacles: 21, pushes: 22, blasts: 23, queries: 24, hits: 25, events: 26, goals: 27, areas: 28,\n"
        "  hostilities: 29, hostilities_per_client: 18,\n"
        "  obstacles_per_client: 11, pushes_per_client: 12, blasts_per_client: 13, queries_per_client: 14,\n"
        "  hits_per_client: 15, events_per_client: 0, level_mib: 4Ki, levels_per_world: 5, recordings: 6,\n"
        "  goals_per_client: 16, areas_per_client: 17, world_mib: 7, route_cache_mib: 99, "
        "recording_queue_mib: 9}\n"
        "physics: {substeps: '12', solver: AVBD, gravity: 1.62,\n"
        "  sweeps: 3, avbd_penalty: 2, avbd_alpha: 1/2, avbd_beta: 1e3, straggler_timeout: 50ms}\n");
    const struct config expected = {
        .socket = "/srv/game.sock",
        .socket_group = "games",
        .cores = {.count = 3, .cpus = {5, 2, 3}},
        .pin_cores = false,
        .event_loop = EVENT_LOOP_EPOLL,
        .realtime_priority = 42,
        .lock_memory = true,
        .shared_names = {.count = 2, .names = {"overworld", "lobby-*"}},
        .per_user = {.agents = 31,
                     .worlds = 32,
                     .clients = 33,
                     .records = {41, 42, 43, 44, 45, 0, 46, 47, 48},
                     .world_mib = 38,
                     .level_mib = 34,
                     .recordings = 35,
                     .stores = 36,
                     .store_mib = 37},
        .store = {.chunk_size = 2.5f,
                  .region_entities = 51,
                  .entities = 5000000,
                  .memory_mib = 53,
                  .import_mib = 54,
                  .total_mib = 55},
        .capacity = {.agents = 100000,
                     .agents_per_client = 10000,
                     .worlds = 8,
                     .clients = 10,
                     .ring_slots = 3,
                     .records = {21, 22, 23, 24, 25, 26, 27, 28, 29},
                     .records_per_client = {11, 12, 13, 14, 15, 0, 16, 17, 18},
                     .level_mib = 4096,
                     .levels_per_world = 5,
                     .recordings = 6,
                     .world_mib = 7,
                     .route_cache_mib = 99,
                     .recording_queue_mib = 9},
        .physics = {.substeps = 12,
                    .solver = JOSTLE_SOLVER_AVBD,
                    .gravity = 1.62f,
                    .avbd = {3, 2.0f, 0.5f, 1000.0f},
                    .straggler_timeout_ms = 50},
    };
    assert_same_config(&config, &expected);
}

static void the_shipped_file_contains_the_defaults(void **state) {
    (void)state;
    struct config shipped, defaults;
    struct error error;
    config_defaults(&defaults);
    if (!config_load("config/jostle.yaml", &shipped, &error)) fail_msg("%s", error.text);
    assert_same_config(&shipped, &defaults);

    assert_true(config_load_within(NULL, 64 << 20, &defaults, &error));
    assert_true(config_load_within("config/jostle.yaml", 64 << 20, &shipped, &error));
    assert_int_equal(shipped.capacity.world_mib, 32);
    assert_same_config(&shipped, &defaults);
}

static void an_empty_file_or_section_means_the_defaults(void **state) {
    (void)state;
    static const char *const texts[] = {
        "",
        "\n\n",
        "\uFEFF",
        "# nothing yet\n",
        "---\n",
        "---\n...\n",
        "{}",
        "null",
        "capacity:\nphysics:\n  # substeps: 7\npresets:\n",
        "capacity: {}\nphysics: ~\npresets: null\n",
    };
    struct config defaults;
    config_defaults(&defaults);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const struct config config = load_text(texts[i]);
        assert_same_config(&config, &defaults);
    }
}

static void the_way_a_file_is_saved_does_not_matter(void **state) {
    (void)state;
    static const char *const texts[] = {
        "\uFEFFphysics:\n  substeps: 7\n",
        "\uFEFF# Notepad\r\nphysics:\r\n  substeps: 7\r\n",
        "physics:\r  substeps: 7\r",
        "physics:   \n      substeps :\t7   # seven",
        "---\n\"physics\":\n  'substeps': \"7\"\n---\n",
        "{\"physics\": {\"substeps\": 7}}",
        "physics: !!map\n  substeps: !!int 7\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) assert_int_equal(load_text(texts[i]).physics.substeps, 7);
}

static void utf16_from_powershell_is_read(void **state) {
    (void)state;
    static const char text[] = "physics:\r\n  substeps: 7\r\n";
    uint8_t bytes[2 * sizeof text] = {0xFF, 0xFE};
    for (size_t i = 0; text[i]; i++) bytes[2 + 2 * i] = (uint8_t)text[i];
    struct config config = {0};
    struct error error;
    assert_true(load_bytes(bytes, sizeof bytes, &config, &error));
    assert_int_equal(config.physics.substeps, 7);
}

static void keywords_and_lists_of_cpus_have_several_spellings(void **state) {
    (void)state;
    assert_equivalent("physics: {gravity: off}", "physics: {gravity: 0}");
    assert_equivalent("physics: {gravity: Yes}", "physics: {gravity: 9.81}");
    assert_equivalent("cores: 2 - 4", "cores: [2, 3, 4]");
    assert_equivalent("cores: 2, 3", "cores:\n- 2\n- '3'");
    assert_equivalent("cores: 0", "cores: [0]");
    assert_equivalent("cores: AUTO\nsocket: auto", "");
    assert_int_equal(load_text("event_loop: IO-uring").event_loop, EVENT_LOOP_IO_URING);
    assert_real_in_range(load_text("physics: {gravity: 1}").physics.gravity, 1, 1);
}

static void keywords_stand_for_priorities_limits_and_names(void **state) {
    (void)state;
    assert_equivalent("realtime_priority: on", "realtime_priority: 10");
    assert_equivalent("realtime_priority: 0\nper_user: {agents: Auto}\nstore: {total_mib: Unlimited}", "");
    assert_equivalent("per_user: {hits: off}", "per_user: {hits: unlimited}");
    assert_int_equal(load_text("per_user: {hits: unlimited}").per_user.records[ARRAY_HITS], UINT32_MAX);
    assert_equivalent("realtime_priority: No\nlock_memory: 0", "");
    assert_int_equal(load_text("realtime_priority: 1").realtime_priority, 1);
    assert_equivalent("shared_names: lobby-*", "shared_names:\n- 'lobby-*'");
    assert_string_equal(load_text("shared_names: [no, 007]").shared_names.names[0], "no");
    assert_string_equal(load_text("shared_names: [no, 007]").shared_names.names[1], "007");
}

static void a_time_is_read_in_its_unit(void **state) {
    (void)state;
    static const struct {
        const char *text;
        uint32_t ms;
    } times[] = {{"1ms", 1},        {"50 ms", 50},      {"0.25s", 250}, {"1/60 s", 17}, {"2 Seconds", 2000},
                 {"1.5min", 90000}, {"60min", 3600000}, {"off", 0},     {"never", 0},   {"0", 0}};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        char text[96];
        (void)snprintf(text, sizeof text, "physics: {straggler_timeout: %s}\npresets: {a: {}}",
                       times[i].text);
        const struct config config = load_text(text);
        assert_int_equal(config.physics.straggler_timeout_ms, times[i].ms);
        assert_int_equal(config.presets[0].physics.straggler_timeout_ms, times[i].ms);
    }
}

static void a_preset_inherits_from_physics_even_when_it_comes_first(void **state) {
    (void)state;
    const struct config config = load_text("presets:\n  horde: {substeps: 7}\n  plain:\n"
                                           "physics: {substeps: 9, gravity: 3}\n");
    const struct preset *horde = config_find_preset(&config, "horde");
    assert_non_null(horde);
    assert_int_equal(horde->physics.substeps, 7);
    assert_real_in_range(horde->physics.gravity, 3, 3);
    assert_int_equal(config_find_preset(&config, "plain")->physics.substeps, 9);
    assert_null(config_find_preset(&config, "hord"));
}

static void substeps_are_auto_unless_a_number_is_given(void **state) {
    (void)state;
    assert_int_equal(load_text("").physics.substeps, JOSTLE_SUBSTEPS_AUTO);
    const struct config config = load_text("physics: {substeps: 4}\npresets: {slow: {substeps: Auto}}");
    assert_int_equal(config.physics.substeps, 4);
    assert_int_equal(config_find_preset(&config, "slow")->physics.substeps, JOSTLE_SUBSTEPS_AUTO);
}

static void an_alias_repeats_its_latest_anchor(void **state) {
    (void)state;
    assert_equivalent(
        "presets:\n  a: &x {substeps: &n 2}\n  b: *x\n  c: &x {gravity: *n}\n  d: *x\n",
        "presets:\n  a: {substeps: 2}\n  b: {substeps: 2}\n  c: {gravity: 2}\n  d: {gravity: 2}\n");
}

static void a_small_total_lowers_the_default_capacity_per_client(void **state) {
    (void)state;
    assert_int_equal(load_text("capacity: {agents: 500}").capacity.agents_per_client, 500);
}

static void an_automatic_share_is_three_quarters_and_a_number_applies_to_every_user(void **state) {
    (void)state;
    assert_int_equal(user_share(SHARE_AUTO, 256, false), 192);
    assert_int_equal(user_share(SHARE_AUTO, 2000000000, false), 1500000000);
    assert_int_equal(user_share(SHARE_AUTO, 2, false), 1);
    assert_int_equal(user_share(SHARE_AUTO, 1, false), 1);
    assert_int_equal(user_share(SHARE_AUTO, 256, true), UINT32_MAX);
    assert_int_equal(user_share(SHARE_AUTO, UINT32_MAX, false), UINT32_MAX);
    assert_int_equal(user_share(7, 256, true), 7);
    assert_int_equal(user_share(UINT32_MAX, 256, false), UINT32_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_reaches_its_field),
        cmocka_unit_test(the_shipped_file_contains_the_defaults),
        cmocka_unit_test(an_empty_file_or_section_means_the_defaults),
        cmocka_unit_test(the_way_a_file_is_saved_does_not_matter),
        cmocka_unit_test(utf16_from_powershell_is_read),
        cmocka_unit_test(keywords_and_lists_of_cpus_have_several_spellings),
        cmocka_unit_test(keywords_stand_for_priorities_limits_and_names),
        cmocka_unit_test(a_time_is_read_in_its_unit),
        cmocka_unit_test(a_preset_inherits_from_physics_even_when_it_comes_first),
        cmocka_unit_test(substeps_are_auto_unless_a_number_is_given),
        cmocka_unit_test(an_alias_repeats_its_latest_anchor),
        cmocka_unit_test(a_small_total_lowers_the_default_capacity_per_client),
        cmocka_unit_test(an_automatic_share_is_three_quarters_and_a_number_applies_to_every_user),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
