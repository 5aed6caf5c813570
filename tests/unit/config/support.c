/* Loads a configuration from a string, and compares configurations. */
#include "tests/unit/config/support.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shm/base/integer_hash.h"

bool load_bytes(const void *bytes, size_t size, struct config *config, struct error *error) {
    const int fd = memfd_create("config", MFD_CLOEXEC);
    assert_return_code(fd, errno);
    assert_int_equal(write(fd, bytes, size), size);
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct error raw;
    const bool ok = config_load(path, config, &raw);
    close(fd);
    if (ok) return true;

    const char *named = strstr(raw.text, path);
    assert_non_null(named);
    error_set(error, "%.*sFILE%s", (int)(named - raw.text), raw.text, named + strlen(path));
    return false;
}

struct config load_text(const char *text) {
    struct config config = {0};
    struct error error;
    if (!load_bytes(text, strlen(text), &config, &error)) fail_msg("%s\nwas refused: %s", text, error.text);
    return config;
}

void assert_refused(const char *text, unsigned line, const char *message) {
    struct config config;
    struct error error = {0};
    if (load_bytes(text, strlen(text), &config, &error)) fail_msg("%.200s\nwas accepted", text);
    char prefix[32];
    (void)snprintf(prefix, sizeof prefix, "FILE:%u: ", line);
    if (strncmp(error.text, prefix, strlen(prefix)) != 0 || !strstr(error.text, message))
        fail_msg("%.200s\ngave     %s\nexpected %s... %s", text, error.text, prefix, message);
}

static void assert_same_physics(const struct physics_config *a, const struct physics_config *b) {
    assert_int_equal(a->substeps, b->substeps);
    assert_int_equal(a->solver, b->solver);
    assert_int_equal(float_bits(a->gravity), float_bits(b->gravity));
    assert_memory_equal(&a->avbd, &b->avbd, sizeof a->avbd);
    assert_int_equal(a->straggler_timeout_ms, b->straggler_timeout_ms);
}

void assert_same_config(const struct config *a, const struct config *b) {
    assert_string_equal(a->socket, b->socket);
    assert_string_equal(a->socket_group, b->socket_group);
    assert_int_equal(a->cores.count, b->cores.count);
    assert_memory_equal(a->cores.cpus, b->cores.cpus, a->cores.count * sizeof *a->cores.cpus);
    assert_int_equal(a->pin_cores, b->pin_cores);
    assert_int_equal(a->event_loop, b->event_loop);
    assert_memory_equal(&a->capacity, &b->capacity, sizeof a->capacity);
    assert_memory_equal(&a->per_user, &b->per_user, sizeof a->per_user);
    assert_memory_equal(&a->store, &b->store, sizeof a->store);
    assert_int_equal(a->realtime_priority, b->realtime_priority);
    assert_int_equal(a->lock_memory, b->lock_memory);
    assert_int_equal(a->shared_names.count, b->shared_names.count);
    for (uint32_t i = 0; i < a->shared_names.count; i++)
        assert_string_equal(a->shared_names.names[i], b->shared_names.names[i]);
    assert_same_physics(&a->physics, &b->physics);
    assert_int_equal(a->preset_count, b->preset_count);
    for (uint32_t i = 0; i < a->preset_count; i++) {
        assert_string_equal(a->presets[i].name, b->presets[i].name);
        assert_same_physics(&a->presets[i].physics, &b->presets[i].physics);
    }
}

void assert_round_trip(const struct config *config) {
    char *text = printed(config);
    const struct config back = load_text(text);
    free(text);
    assert_same_config(&back, config);
}

/* fnmatch is used instead of strstr, whose arguments a fuzzer would learn and write into the file. */
void assert_names_a_line(const struct error *error) {
    const char *text = error->text;
    if (fnmatch("FILE:[1-9]*", text, 0) != 0 || strchr(text, '\n')) fail_msg("a file gave: %s", text);
}

char *printed(const struct config *config) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    assert_non_null(out);
    config_print(config, out);
    assert_int_equal(fclose(out), 0);
    return text;
}
