/* Fuzzes the configuration file. An input must either be refused with one line that gives the location, or
 * load as settings that survive printing and loading again. */
#include <stdlib.h>

#include "config/yaml/document.h"
#include "tests/fuzz/target.h"
#include "tests/unit/config/support.h"

bool target_run(struct input input) {
    struct config config;
    struct error error;
    if (input.size_bytes > DOCUMENT_MAX_FILE_BYTES) return false;
    if (load_bytes(input.bytes, input.size_bytes, &config, &error)) {
        assert_round_trip(&config);
        return true;
    }
    assert_names_a_line(&error);
    return false;
}

static void save_text(const char *text) {
    seed_add(text, strlen(text));
    seed_save();
}

void target_make_seeds(void) {
    struct config defaults;
    config_defaults(&defaults);
    char *every_key = printed(&defaults);
    save_text(every_key);
    free(every_key);
    save_text("socket: \"/run/a b.sock\"\ncores: [2, 4-7]\nrealtime_priority: on\nlock_memory: 1\n");
    save_text(
        "shared_names:\n- 'lobby-*'\n- caf\u00e9\nper_user: {agents: 1.5M, hits: 64Ki, worlds: 0x10}\n");
    save_text(
        "\uFEFF---\r\ncapacity:\r\n  agents: 2 000 000 # all\r\n  worlds: &w !!int 1e2\r\n  clients: *w\r\n");
    save_text(
        "physics: &p {gravity: 1/6, straggler_timeout: 1.5 s}\npresets:\n  a: *p\n  ? b\n  : solver: >-\n"
        "      avbd\n");
}
