/* Configuration files that must be refused, and the error that each gives. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "config/scene/scene_file.h"
#include "config/yaml/document.h"
#include "tests/unit/config/support.h"

static void a_bad_value_is_reported_with_its_line_key_and_allowed_values(void **state) {
    (void)state;
    assert_refused("# ours\r\n\r\nphysics:\r\n  substeps: 65\r\n", 4,
                   "physics.substeps: \"65\" is too large; it must be a whole number from 1 to 64");
    assert_refused("presets:\n  moon:\n    gravity: 1,62\n", 3,
                   "presets.moon.gravity: \"1,62\" has a decimal comma: write 1.62");
    assert_refused("physics:\n  gravity: -1,000", 2, "is ambiguous: write -1000 or -1;");
    assert_refused("physics:\n  gravity: -9.81", 2, "downward");
    assert_refused("physics:\n  solver: pdb", 2, "(did you mean \"pbd\"?); it must be pbd or avbd");
    assert_refused("event_loop: select", 1, "is unknown; it must be auto, io_uring or epoll");
    assert_refused("pin_cores: flase", 1, "pin_cores: \"flase\" is neither on nor off; it must be yes, no");
    assert_refused("physics:\n  avbd_alpha: 1", 2, "a number from 0.01 to 0.99");
    assert_refused("capacity:\n  hits: 5\n  hits_per_client: 6", 3, "6 is more than capacity.hits");
    assert_refused("capacity:\n  colour: 5", 2, "recordings, recording_queue_mib");
    assert_refused("capacity:\n  route_cache_mib: 1", 2, "to 16384");
    assert_refused("capacity:\n  ring_slots: 1", 2, "from 2 to");
    assert_refused("capacity:\n  agents: 1k\n  agents_per_client: 2k", 3,
                   "2000 is more than capacity.agents");
    assert_refused("cores: 4", 1, "write [4] for CPU 4, or 0-3 for 4 CPUs");
    assert_refused("cores: []", 1, "the list is empty");
    assert_refused("socket: ~/jostle.sock", 1, "write the path in full");
    assert_refused("socket: off", 1, "is not a path");
    assert_refused("socket: \"/a\\nb\"", 1, "\"/a?b\" contains a line break");
}

static void bad_priorities_limits_names_and_times_are_reported(void **state) {
    (void)state;
    assert_refused("realtime_priority: 100", 1,
                   "too large; it must be off, on, or a whole number from 1 to 99");
    assert_refused("realtime_priority: -20", 1, "is negative");
    assert_refused("lock_memory: 64M", 1, "neither on nor off");
    assert_refused("per_user:\n  agents: 0", 2,
                   "per_user.agents: \"0\" is too small; it must be auto, unlimited, or");
    assert_refused("per_user:\n  hits: none", 2, "is not a number");
    assert_refused("per_user:\n  ring_slots: 2", 2, "per_user.ring_slots: ");
    assert_refused("shared_names: [a*b]", 1, "has a * before its end");
    assert_refused("shared_names: a, b", 1, "needs square brackets");
    assert_refused("shared_names: yes", 1, "write [\"*\"] for every name, or [] for none");
    assert_refused("shared_names: [\"a\\tb\"]", 1, "control character");
    assert_refused("physics:\n  straggler_timeout: 50", 2, "\"50\" needs a unit: ms, s or min");
    assert_refused("physics:\n  straggler_timeout: on", 2, "off, or a time from 1ms to 3600s");
    assert_refused("physics:\n  straggler_timeout: 500us", 2, "\"500us\" needs a unit");
    assert_refused("physics:\n  straggler_timeout: 0ms", 2, "too small");
    assert_refused("physics:\n  straggler_timeout: 61min", 2, "too large");
    assert_refused("physics:\n  straggler_timeout: 1,5s", 2, "decimal comma");
}

static void a_key_without_a_value_is_an_error(void **state) {
    (void)state;
    assert_refused("pin_cores:\ncores: auto", 1, "pin_cores: it has no value");
    assert_refused("pin_cores: null", 1, "pin_cores: it has no value");
    assert_refused("physics:\n  substeps: ''", 2, "physics.substeps: it has no value");
}

static void an_unknown_key_gets_a_suggestion(void **state) {
    (void)state;
    assert_refused("physics:\n  gravity: 1\n\n  # more\n  substpes: 4\n", 5,
                   "physics.substpes: unknown key (did you mean \"substeps\"?); "
                   "the keys here are substeps, solver, gravity");
    assert_refused("Physics:", 1, "did you mean \"physics\"");
    assert_refused("capacity:\n  agentsPerClient: 4", 2, "did you mean \"agents_per_client\"");
    assert_refused("capacity:\n  max_agents: 4", 2, "did you mean \"agents\"");
    assert_refused("colour: red", 1, "colour: unknown key; the keys here are socket, socket_group, cores");
    assert_refused("physics:\nsubsteps: 4", 2, "belongs indented under \"physics:\"");
    assert_refused("physics:\n  cores: auto", 2, "belongs at the top");
    assert_refused("physics.substeps: 4", 1, "on a line of its own");
    assert_refused("capacity: {agents: 1,000}", 1, "in braces a comma ends the value");
    assert_refused("capacity: {ring_slots: 1,000}", 1, "in braces a comma ends the value");
    assert_refused("physics: {substeps=4}", 1, "a space after the colon");
    assert_refused("physics: &p {substeps: 2}\npresets:\n  a:\n    <<: *p", 4, "merging is not supported");
}

static void a_repeated_key_or_document_is_not_dropped(void **state) {
    (void)state;
    assert_refused("physics:\n  substeps: 4\n  gravity: 1\n  substeps: 8", 4, "repeated from line 2");
    assert_refused("presets:\n  a:\n  b:\n  'a':\n", 4, "\"a\" is repeated from line 2");
    assert_refused("cores: auto\n---\nphysics: {substeps: 4}", 2, "a second document");
    assert_refused("---\n---\nphysics: {substeps: 4}", 2, "a second document");
}

static void the_wrong_shape_is_explained(void **state) {
    (void)state;
    assert_refused("physics:\n  substeps:4", 1, "physics: found \"substeps:4\"");
    assert_refused("- cores: auto", 1, "found a list");
    assert_refused("presets:\n  - name: horde", 1, "each key is a name");
    assert_refused("presets:\n  horde: 4", 2, "presets.horde: found \"4\"");
    assert_refused("physics:\n  substeps: [4]", 2, "it is a list");
    assert_refused("physics:\n  substeps:\n    gravity: 1", 2, "it has keys under it");
    assert_refused("cores: [[1]]", 1, "empty or nested");
    assert_refused("[a]: 1", 1, "a key must be a plain name");
    assert_refused("presets:\n  '': {}", 2, "needs a name");
    assert_refused("physics: !include more.yaml", 1, "the tag \"!include\"");
    assert_refused("physics:\n  substeps: \"4\\0009\"", 2, "\\0");
}

static void bad_syntax_is_explained(void **state) {
    (void)state;
    assert_refused("physics:\n\tsubsteps: 4", 2, "indented with a tab");
    assert_refused("cores:\u00A0auto\n\npin_cores: no", 1, "no-break space");
    assert_refused("physics:\n\u00A0\u00A0substeps: 4", 2, "no-break space");
    assert_refused("```yaml\ncores: auto\n```", 1, "Markdown fence");
    assert_refused("cores: auto\nsocket: \"/a\npin_cores: no\n", 2, "close the quotes");
    assert_refused("cores: [1, 2\npin_cores: no\n", 1, "write a list as");
    assert_refused("cores: auto\npin_cores no\nphysics:\n", 2, "a space after the colon");
    assert_refused("physics:\n    substeps: 4\n  gravity: 1\n", 3, "indented alike");
    assert_refused("cores: auto\n# caf\xE9 \n", 2, "UTF-8");
    assert_refused("physics: *nowhere", 1, "has no anchor");
    assert_refused("presets: &p\n  a: *p", 2, "inside its own anchor");
}

/* Returns `head`, followed by `count` repetitions of `piece`, an index and `tail`. The caller frees it. */
static char *repeated(const char *head, const char *piece, const char *tail, unsigned count) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    assert_non_null(out);
    (void)fputs(head, out);
    for (unsigned i = 0; i < count; i++) (void)fprintf(out, "%s%u%s", piece, i, tail);
    assert_int_equal(fclose(out), 0);
    return text;
}

static void assert_refused_and_free(char *text, unsigned line, const char *message) {
    assert_refused(text, line, message);
    free(text);
}

static void every_size_is_bounded(void **state) {
    (void)state;
    assert_refused_and_free(repeated("cores: ", "[", ",", 10000), 1, "levels of nesting");
    assert_refused_and_free(repeated("a: &a 1\n", "b", ": *a\n", 1000), DOCUMENT_MAX_ALIASES + 2, "aliases");
    assert_refused_and_free(repeated("cores: [", "", ",", 10000), 1, "keys and values");
    assert_refused_and_free(repeated("socket: ", "/", "", 60), 1, "the limit is 107");
    assert_refused_and_free(repeated("shared_names: ", "n", "", 30), 1, "the limit is 63");
    assert_refused_and_free(repeated("shared_names:\n", "- n", "\n", CONFIG_MAX_SHARED_NAMES + 1), 1,
                            "too many names");
    assert_refused_and_free(repeated("presets:\n  ? ", "p", "", 30), 2, "the limit is 63");
    assert_refused_and_free(repeated("presets:\n", "  p", ":\n", CONFIG_MAX_PRESETS + 1),
                            CONFIG_MAX_PRESETS + 2, "at most 64 presets");
}

static void assert_unreadable(const char *path, const char *message) {
    struct config config;
    struct error error = {0};
    assert_false(config_load(path, &config, &error));
    assert_contains(error.text, message);
}

static void a_file_that_cannot_be_read_is_named(void **state) {
    (void)state;
    assert_unreadable("config/absent.yaml", "config/absent.yaml: No such file");
    assert_unreadable("config", "config: Is a directory");
    assert_unreadable("/dev/zero", "over the limit of 256 KiB");
    char *long_path = repeated("config", "/absent", "", 100);
    assert_unreadable(long_path, "/absent99: No such file");
    free(long_path);
}

static void a_failed_load_leaves_the_config_unchanged(void **state) {
    (void)state;
    const struct config before = load_text("cores: [3]\nphysics: {substeps: 2}");
    struct config config = before;
    struct error error;
    static const char text[] = "cores: [1]\nphysics: {substeps: 4, gravity: much}";
    assert_false(load_bytes(text, strlen(text), &config, &error));
    assert_same_config(&config, &before);
}

/* A space may separate thousands elsewhere, but [10 200, 3] is more likely to be three numbers than two. */
static void a_missing_comma_in_a_scenes_vector_is_an_error(void **state) {
    (void)state;
    const int fd = memfd_create("scene", MFD_CLOEXEC);
    assert_in_range(dprintf(fd, "groups:\n  a: {count: 1, position: [10 200, 3]}"), 1, 100);
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct error error;
    assert_null(scene_file_load(path, &error));
    close(fd);
    assert_contains(error.text, ":2: groups.a.position: \"10 200\" needs a comma");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_value_is_reported_with_its_line_key_and_allowed_values),
        cmocka_unit_test(bad_priorities_limits_names_and_times_are_reported),
        cmocka_unit_test(a_key_without_a_value_is_an_error),
        cmocka_unit_test(an_unknown_key_gets_a_suggestion),
        cmocka_unit_test(a_repeated_key_or_document_is_not_dropped),
        cmocka_unit_test(the_wrong_shape_is_explained),
        cmocka_unit_test(bad_syntax_is_explained),
        cmocka_unit_test(every_size_is_bounded),
        cmocka_unit_test(a_file_that_cannot_be_read_is_named),
        cmocka_unit_test(a_failed_load_leaves_the_config_unchanged),
        cmocka_unit_test(a_missing_comma_in_a_scenes_vector_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
