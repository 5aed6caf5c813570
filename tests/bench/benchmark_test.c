/* Runs the benchmark and each of its studies on tiny crowds. No test depends on how fast anything runs. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/plan.h"
#include "tests/support/child.h"

#define assert_positive(value) assert_real_in_range(value, DBL_MIN, INFINITY)

static bool has_driver(const char *name) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/bench/peers/%s", getenv("JOSTLE_BUILD"), name);
    return access(path, X_OK) == 0;
}

static bool is_built(enum peer_kind kind) { return has_driver(peer_entries[kind].name); }

/* Checks that an engine's row shows a jammed crowd. A driver that did not steer would show no overlap, and
 * one without collisions would show a deep overlap. */
static void assert_row_shows_a_jam(const struct text *out, const char *side) {
    char label[32];
    (void)snprintf(label, sizeof label, "\n  %s ", side);
    assert_positive(number_after(out, label));
    char *rest = strstr(out->bytes, label) + strlen(label);
    double columns[3];
    for (int i = 0; i < 3; i++) columns[i] = strtod(rest, &rest);
    assert_real_in_range(columns[1], columns[0], INFINITY);
    assert_real_in_range(columns[2], 0.01, 4.99);
}

static void every_peer_has_a_row_or_is_called_absent(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    assert_int_equal(child_run(fixture, "bench/benchmark --scenes swarm --agents 400 --frames 60 --rounds 2"),
                     0);
    assert_row_shows_a_jam(out, "jostle");
    for (int kind = 0; kind < PEER_COUNT; kind++) {
        char absence[48];
        (void)snprintf(absence, sizeof absence, "absent:   %s,", peer_entries[kind].title);
        assert_int_equal(strstr(out->bytes, absence) == NULL, is_built((enum peer_kind)kind));
        if (is_built((enum peer_kind)kind)) assert_row_shows_a_jam(out, peer_entries[kind].title);
    }
    assert_contains(out, "hardware:");
    assert_contains(out, "bytes an agent");
    assert_contains(out, "not judged");
    assert_contains(&fixture->child.err, "round 2 of 2, timed frames");
    assert_nothing_left(fixture);
}

static void warm_up_frames_do_not_change_the_hash(void **state) {
    struct fixture *fixture = *state;
    skip_unless(is_built(PEER_BOX2D2), "libbox2d-dev");
#define SHORT_SWARM "bench/benchmark --scenes swarm --agents 90 --frames 25 --rounds 1 --peers "
    assert_int_equal(child_run(fixture, SHORT_SWARM "none"), 0);
    const char *alone = strstr(fixture->child.out.bytes, "hash ");
    assert_non_null(alone);
    char hash[32];
    (void)snprintf(hash, sizeof hash, "%.21s", alone);
    assert_int_equal(child_run(fixture, SHORT_SWARM "box2d2"), 0);
    assert_contains(&fixture->child.out, hash);
}

static void lists_choose_scenes_sizes_and_peers(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    assert_int_equal(
        child_run(fixture,
                  "bench/benchmark --scenes press,march --agents 10,0.2k --peers none --frames 2 --rounds 1"),
        0);
    assert_contains(out, "march, 10 agents");
    assert_contains(out, "press, 200 agents");
    assert_lacks(out, "\nclash");
    assert_lacks(out, "Studies");
    assert_lacks(out, "Bullet");

    assert_int_equal(child_run(fixture, "bench/benchmark --agents 10,000"), 2);
    assert_contains(&fixture->child.err, "write 10k");
    assert_int_equal(child_run(fixture, "bench/benchmark --peers box3d,bulet"), 2);
    assert_contains(&fixture->child.err, "did you mean 'bullet'?");
}

static void every_study_runs(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    assert_int_equal(
        child_run(fixture, "bench/benchmark --studies all --agents 300 --frames 8 --rounds 1 --peers none"),
        0);
    assert_positive(number_after(out, "  siege, 300 agents"));
    assert_positive(number_after(out, "  the village                1,000"));
    assert_positive(number_after(out, "  10,000 triangles"));
    assert_positive(number_after(out, "  a heightfield of 226 squared"));
    assert_contains(out, "  a plane of 100 km");
    assert_positive(number_after(out, "\n  385             steep"));
    assert_positive(number_after(out, "  battle, 300 agents, sight"));
    assert_contains(out, "300 on the ground");
    assert_contains(out, "watching adds ");
    assert_contains(out, "300 of 300 found an enemy");
    assert_contains(out, "clash, 300 agents, queries, 4 substeps");
    assert_contains(out, "press, 300 agents, PBD, 16 substeps");
    assert_contains(out, "press, 300 agents, AVBD, 4 substeps");
    assert_contains(out, "30 worlds of 9 agents at 60 Hz, 240 frames each way");
    assert_contains(out, "300 agents back to back, ending in one hash");
    assert_positive(number_after(out, "the shared, beside  12 private worlds"));
    assert_positive(number_after(out, "SQLite with an R*Tree       4,000"));
    assert_contains(out, "kept 8 of 8");
    assert_contains(out, "3         30        300      3,000\n  jostle");
    assert_contains(out, "\nswarm, 300 agents, 1 worker\n");
    assert_positive(number_after(out, "  clash, 3,000 agents"));
    assert_positive(number_after(out, "  flyers, 300 agents"));
    assert_positive(number_after(out, "  battle, 300 agents"));
    assert_positive(number_after(out, "  town-camp, 300 agents"));
    assert_positive(number_after(out, "\n  tick"));
    assert_positive(number_after(out, "\n  events  "));
    assert_positive(number_after(out, "\n  serial"));
    assert_contains(out, "to copy 160 bytes an agent");
    assert_positive(number_after(out, "  circle, 250 agents      jostle"));
    assert_positive(number_after(out, "  cross, 30 agents"));
    assert_contains(out, "\nPairs:");
    assert_contains(out, "absent:   maps; set GRID_MAPS");
    assert_lacks(out, "\npress");
    assert_nothing_left(fixture);

    assert_int_equal(child_run(fixture, "bench/benchmark --studies siege --agents 1M"), 2);
    assert_contains(&fixture->child.err, "siege has room for 500,000");
    assert_int_equal(child_run(fixture, "bench/benchmark --studies game --agents 400k"), 2);
    assert_contains(&fixture->child.err, "town-camp has room for 300,000");
    assert_int_equal(child_run(fixture, "bench/benchmark --studies scaling --agents 2M"), 2);
    assert_contains(&fixture->child.err, "10 times as many");
}

/* Each engine has three columns after the triangles: its time, its walkers on the ground, and their speed. */
static void assert_row_of_walkers(const struct text *out, const char *mesh, int engine_count) {
    assert_contains(out, mesh);
    char *rest = strstr(out->bytes, mesh) + strlen(mesh);
    rest += strspn(rest, " ");
    rest += strcspn(rest, " ");
    for (int engine = 0; engine < engine_count; engine++) {
        assert_positive(strtod(rest, &rest));
        assert_in_range(strtoul(rest, &rest, 10), 40, 50);
        assert_float_equal(strtod(rest, &rest), 2.7, 0.31);
    }
}

static void walk_takes_each_mesh_of_a_folder_and_jolt_if_it_is_built(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    struct scratch folder;
    struct error error;
    assert_true(scratch_create(&folder, &error));
    char variable[128], path[128];
    (void)snprintf(variable, sizeof variable, "WALK_MESHES=%s", folder.path);
    (void)snprintf(path, sizeof path, "%s/Far.OBJ", folder.path);
    fixture->environment[0] = variable;
#define SHORT_WALK "bench/benchmark --studies walk --agents 50 --frames 135 --rounds 2"
    assert_int_equal(child_run(fixture, SHORT_WALK), 1);
    assert_contains(&fixture->child.err, "has no .obj file");

    FILE *file = fopen(path, "we");
    assert_non_null(file);
    (void)fputs("v 5000 0 0\nv 5000 0 200\nv 5200 20 200\nv 5200 20 0\nf 1 2 3 4\n", file);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(child_run(fixture, SHORT_WALK), 0);
    assert_row_of_walkers(out, "the endless floor", 1);
    assert_row_of_walkers(out, "Far.OBJ", has_driver("jolt") ? 2 : 1);
    assert_row_of_walkers(out, "the village", has_driver("jolt") ? 2 : 1);
    assert_int_equal(strstr(out->bytes, "absent:   Jolt,") == NULL, has_driver("jolt"));

    scratch_remove(&folder);
    assert_int_equal(child_run(fixture, SHORT_WALK), 2);
    assert_contains(&fixture->child.err, "WALK_MESHES: cannot read");
    assert_nothing_left(fixture);
}

static void write_in(const struct scratch *folder, const char *name, const char *text) {
    char path[128];
    (void)snprintf(path, sizeof path, "%s/%s", folder->path, name);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    (void)fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

#define OPEN_ROW "................\r\n"
#define WALLED_ROW "..@.............\r\n"

/* The scenario goes round the end of the wall, which is over four times as far as straight through it. */
static void route_and_city_take_the_maps_of_a_folder(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    struct scratch folder;
    struct error error;
    assert_true(scratch_create(&folder, &error));
    char variable[128];
    (void)snprintf(variable, sizeof variable, "GRID_MAPS=%s", folder.path);
    fixture->environment[0] = variable;
    write_in(&folder, "NewYork_0_1024.map",
             "type octile\r\nheight 9\r\nwidth 16\r\nmap\r\n" WALLED_ROW WALLED_ROW WALLED_ROW WALLED_ROW
                 OPEN_ROW OPEN_ROW OPEN_ROW OPEN_ROW OPEN_ROW);
    write_in(&folder, "NewYork_0_1024.map.scen", "version 1\n0\tany.map\t16\t9\t1\t0\t2\t0\t1\n");
#define SHORT_MAPS "bench/benchmark --studies route,city --agents 20 --frames 8 --rounds 1"
    assert_int_equal(child_run(fixture, SHORT_MAPS), 1);
    assert_contains(&fixture->child.err, "map.scen:2: expected a scenario between two free cells");

    write_in(&folder, "NewYork_0_1024.map.scen", "version 1\n0\tany.map\t16\t9\t1\t0\t3\t0\t10\n");
    assert_int_equal(child_run(fixture, SHORT_MAPS), 0);
    assert_real_in_range(number_after(out, "NewYork_0_1024.map             8      1        1"), 0.8, 1.15);
    assert_positive(number_after(out, "  city, 20 agents"));
    assert_positive(number_after(out, "  a building, the worst"));
    assert_positive(number_after(out, "  a new goal for a tenth, scattered"));
    assert_contains(out, has_driver("detour") ? "DetourCrowd, 2 agents" : "absent:   Detour,");
    scratch_remove(&folder);
    assert_nothing_left(fixture);
}

static void a_plot_that_cannot_be_written_is_an_error(void **state) {
    struct fixture *fixture = *state;
    assert_int_equal(child_run(fixture, "bench/benchmark --studies curve --plot /dev/null/plot.svg"), 2);
    assert_contains(&fixture->child.err, "cannot write /dev/null/plot.svg");
    assert_int_equal(child_run(fixture, "bench/benchmark --studies hard --plot /dev/null"), 2);
    assert_contains(&fixture->child.err, "needs the study curve");
    assert_int_equal(
        child_run(
            fixture,
            "bench/benchmark --studies curve --agents 1 --frames 1 --rounds 1 --peers none --plot /dev/full"),
        1);
    assert_contains(&fixture->child.err, "No space left");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(every_peer_has_a_row_or_is_called_absent),
        DAEMON_TEST(warm_up_frames_do_not_change_the_hash),
        DAEMON_TEST(lists_choose_scenes_sizes_and_peers),
        DAEMON_TEST(every_study_runs),
        DAEMON_TEST(walk_takes_each_mesh_of_a_folder_and_jolt_if_it_is_built),
        DAEMON_TEST(route_and_city_take_the_maps_of_a_folder),
        DAEMON_TEST(a_plot_that_cannot_be_written_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
