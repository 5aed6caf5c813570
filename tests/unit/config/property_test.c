/* Properties that must hold for random settings and for randomly damaged files. A failure prints the text
 * that caused it. */
#include <string.h>

#include "config/text/number.h"
#include "jostle/records.h"
#include "shm/base/integer_hash.h"
#include "shm/validate/ranges.h"
#include "tests/unit/config/support.h"

static uint32_t below(uint64_t *seed, size_t bound) {
    return (uint32_t)(mix64(*seed += GOLDEN_GAMMA) % bound);
}

static float real_of_bits(uint32_t bits) {
    float real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

static float real_between(uint64_t *seed, float min, float max) {
    return real_of_bits(float_bits(min) + below(seed, float_bits(max) - float_bits(min) + 1));
}

static struct physics_config random_physics(uint64_t *seed) {
    struct physics_config physics;
    physics.substeps = below(seed, 4) ? 1 + below(seed, MAX_SUBSTEPS) : JOSTLE_SUBSTEPS_AUTO;
    physics.solver = below(seed, 2) ? JOSTLE_SOLVER_PBD : JOSTLE_SOLVER_AVBD;
    physics.gravity = real_of_bits(below(seed, float_bits(MAX_GRAVITY) + 1));
    physics.avbd.sweeps = 1 + below(seed, MAX_SWEEPS);
    physics.avbd.penalty = real_between(seed, MIN_AVBD_PENALTY, MAX_AVBD_PENALTY);
    physics.avbd.alpha = real_between(seed, MIN_AVBD_ALPHA, MAX_AVBD_ALPHA);
    physics.avbd.beta = real_between(seed, MIN_AVBD_BETA, MAX_AVBD_BETA);
    physics.straggler_timeout_ms = below(seed, 2) * below(seed, MAX_STRAGGLER_TIMEOUT_MS + 1);
    return physics;
}

/* Appends up to three fragments that have a special meaning in YAML. */
static void append_yaml_syntax(uint64_t *seed, char *text) {
    static const char *const pieces[] = {"null", "no", " ", ": ", " #", "\"", "'",   "\\", "*a",
                                         "&",    "-",  "1", "{",  ",",  "é",  "---", "<<", "a"};
    text += strlen(text);
    for (uint32_t left = 1 + below(seed, 3); left > 0; left--)
        text = stpcpy(text, pieces[below(seed, COUNT_OF(pieces))]);
}

static void add_random_presets(uint64_t *seed, struct config *config) {
    for (uint32_t left = below(seed, CONFIG_MAX_PRESETS + 1); left > 0; left--) {
        struct preset preset = {.physics = random_physics(seed)};
        append_yaml_syntax(seed, preset.name);
        if (!config_find_preset(config, preset.name)) config->presets[config->preset_count++] = preset;
    }
}

static uint32_t random_limit(uint64_t *seed) { return below(seed, 2) ? UINT32_MAX : 1 + below(seed, 60000); }

static uint32_t random_share(uint64_t *seed) { return below(seed, 3) ? random_limit(seed) : SHARE_AUTO; }

static void add_random_users(uint64_t *seed, struct config *config) {
    config->shared_names.count = below(seed, 4);
    for (uint32_t i = 0; i < config->shared_names.count; i++) {
        char *name = config->shared_names.names[i];
        append_yaml_syntax(seed, name);
        if (strchr(name, '*')) strchr(name, '*')[1] = '\0';
    }
    config->per_user.agents = random_share(seed);
    config->per_user.worlds = random_share(seed);
    config->per_user.clients = random_share(seed);
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++)
        config->per_user.records[array] = random_share(seed);
    config->per_user.world_mib = random_share(seed);
    config->per_user.level_mib = random_share(seed);
    config->per_user.recordings = random_share(seed);
    config->per_user.stores = random_share(seed);
    config->per_user.store_mib = random_share(seed);
}

static struct config random_config(uint64_t *seed) {
    struct config config = {.physics = random_physics(seed)};
    if (below(seed, 4)) {
        config.socket[0] = '/';
        append_yaml_syntax(seed, config.socket);
    }
    if (below(seed, 2)) append_yaml_syntax(seed, config.socket_group);
    config.cores.count = below(seed, 5);
    for (uint32_t i = 0; i < config.cores.count; i++)
        config.cores.cpus[i] = (uint16_t)(4 * below(seed, 256) + i);
    config.pin_cores = below(seed, 2);
    config.event_loop = (enum event_loop_choice)below(seed, 3);
    config.capacity.agents_per_client = 1 + below(seed, MAX_AGENTS);
    config.capacity.agents = config.capacity.agents_per_client + below(seed, 1000000);
    config.store = (struct store_config){.chunk_size = 1 + (float)below(seed, 9999) / 7,
                                         .region_entities = 1 + below(seed, 1000000),
                                         .count = below(seed, 1000),
                                         .entities = 1 + below(seed, 1000000),
                                         .memory_mib = 1 + below(seed, 100000),
                                         .import_mib = 1 + below(seed, 100000),
                                         .total_mib = random_limit(seed)};
    config.capacity.worlds = 1 + below(seed, 1000);
    config.capacity.clients = 1 + below(seed, 1000);
    config.capacity.ring_slots = 2 + below(seed, 3);
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++) {
        config.capacity.records_per_client[array] = below(seed, array_info(array)->max_count + 1);
        config.capacity.records[array] = config.capacity.records_per_client[array] + below(seed, 1000);
    }
    config.capacity.world_mib = random_limit(seed);
    config.capacity.recording_queue_mib = 1 + below(seed, 1000);
    config.capacity.route_cache_mib = MIN_ROUTE_CACHE_MIB + below(seed, 1000);
    config.capacity.level_mib = 1 + below(seed, 100000);
    config.capacity.levels_per_world = 1 + below(seed, CONFIG_MAX_LEVELS_PER_WORLD);
    config.capacity.recordings = below(seed, 1000);
    config.realtime_priority = below(seed, 100);
    config.lock_memory = below(seed, 2);
    add_random_users(seed, &config);
    add_random_presets(seed, &config);
    return config;
}

static void printed_settings_load_back_the_same(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 200; i++) {
        const struct config config = random_config(&seed);
        assert_round_trip(&config);
    }
}

static void every_spelling_of_a_count_gives_that_count(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 2000; i++) {
        const uint32_t n = below(&seed, UINT32_MAX);
        char texts[5][32];
        (void)snprintf(texts[0], sizeof *texts, "0%u", n);
        (void)snprintf(texts[1], sizeof *texts, "%u_%03u", n / 1000, n % 1000);
        (void)snprintf(texts[2], sizeof *texts, "%u.%03uk", n / 1000, n % 1000);
        (void)snprintf(texts[3], sizeof *texts, "%.9e", (double)n);
        (void)snprintf(texts[4], sizeof *texts, "0x%X", n);
        for (size_t k = 0; k < COUNT_OF(texts); k++) {
            uint32_t count = 0;
            struct error error;
            if (!parse_count(texts[k], 0, UINT32_MAX, &count, &error)) fail_msg("%s", error.text);
            if (count != n) fail_msg("%s gave %u", texts[k], count);
        }
    }
}

/* Overwrites a few bytes with YAML punctuation or, less often, with any byte. */
static void damage(uint64_t *seed, char *text, size_t size) {
    static const char marks[] = " \n\t:-,.[]{}\"'#&*!|>?%~0123456789ek_";
    for (uint32_t left = 1 + below(seed, 3); left > 0; left--) {
        const uint32_t at = below(seed, size);
        text[at] = (char)(below(seed, 8) ? marks[below(seed, sizeof marks)] : (int)below(seed, 256));
    }
}

static void a_damaged_file_is_valid_or_refused_with_a_line(void **state) {
    (void)state;
    static const char whole[] =
        "socket: \"/run/a.sock\"\ncores: [2, 4-7]\npin_cores: no\n"
        "capacity:\n  agents: 100_000\n  worlds: &w 16\n  clients: *w\n"
        "physics: &p\n  substeps: 8\n  gravity: 9.81\n"
        "  straggler_timeout: 1.5s\nrealtime_priority: 20\nshared_names: [a, \"b*\"]\n"
        "per_user: {agents: 10k, hits: off}\n"
        "presets:\n  a: {solver: pbd}\n  b: *p\n  c:\n";
    uint64_t seed = 3;
    unsigned accepted = 0;
    for (int i = 0; i < 4000; i++) {
        char text[sizeof whole];
        memcpy(text, whole, sizeof whole);
        damage(&seed, text, sizeof whole - 1);
        struct config config;
        struct error error;
        if (load_bytes(text, sizeof whole - 1, &config, &error)) {
            assert_round_trip(&config);
            accepted++;
            continue;
        }
        assert_names_a_line(&error);
    }
    assert_in_range(accepted, 100, 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printed_settings_load_back_the_same),
        cmocka_unit_test(every_spelling_of_a_count_gives_that_count),
        cmocka_unit_test(a_damaged_file_is_valid_or_refused_with_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
