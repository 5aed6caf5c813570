/* jostlectl run, from the command line to its output and its recording. */
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/recording/reader.h"
#include "tests/system/scenes/images.h"
#include "tests/system/scenes/run_scene.h"

#define TRIANGLE "v 0 0 0\nv 4 0 0\nv 0 0 -2\n"

static void the_shipped_scenes_run_without_a_daemon(void **state) {
    struct fixture *fixture = *state;
    glob_t found;
    assert_int_equal(glob("config/scenes/*.yaml", 0, NULL, &found), 0);
    assert_in_range(found.gl_pathc, 5, SIZE_MAX);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char path[PATH_MAX], line[PATH_MAX + 32];
        assert_non_null(realpath(found.gl_pathv[i], path));
        (void)snprintf(line, sizeof line, "bin/jostlectl run %s --frames 2", path);
        if (child_run(fixture, line) != 0) fail_msg("%s", fixture->child.err.bytes);
        assert_contains(&fixture->child.out, "Started a private jostled");
        assert_contains(&fixture->child.out, "over 0 pairs");
        assert_contains(&fixture->child.err, "frame 2 of 2");
    }
    globfree(&found);
    assert_nothing_left(fixture);
}

/* The expected bounds come from Blender itself. The model has mirrored, parented and instanced cubes, and a
 * concave face. */
static void blenders_exports_have_blenders_coordinates(void **state) {
    struct fixture *fixture = *state;
    assert_runs(fixture,
                GROUP "terrain: {file: fixtures/blender.png, size: 80, heights: [10, 110]}\n"
                      "meshes:\n"
                      "  obj: {file: fixtures/blender.obj}\n"
                      "  glb: {file: fixtures/blender.glb}\n"
                      "  fbx: {file: fixtures/blender.fbx}\n"
                      "  dae: {file: fixtures/blender.dae}\n"
                      "  gltf: {file: fixtures\\blender.gltf}\n",
                "--check");
#define BOUNDS ": 42 triangles; x -20.00 to 31.00, y -7.00 to 24.42, z 0.00 to 8.28 m"
    assert_contains(&fixture->child.out, "Mesh obj" BOUNDS);
    assert_contains(&fixture->child.out, "Mesh glb" BOUNDS);
    assert_contains(&fixture->child.out, "Mesh gltf" BOUNDS);
    assert_contains(&fixture->child.out, "Mesh fbx" BOUNDS);
    assert_contains(&fixture->child.out, "Mesh dae" BOUNDS);
    assert_contains(&fixture->child.out,
                    "9 x 5 pixels of 16 bits; x -40.00 to 40.00, y -20.00 to 20.00, z 10.00 to 60.00");
}

static void an_untidy_obj_is_read_and_placed(void **state) {
    struct fixture *fixture = *state;
    write_file(
        fixture, "a.obj",
        "\uFEFFv .5 0 0\r\nmtllib gone.mtl\r\n\tv 4 0 0 1 0 0 # red\r\nv 1 \\\r\n 2 3\r\nusemtl x\r\nf -3/9 "
        "-2//1 -1/1/1\r\nv 9 9 9");
    assert_runs(fixture,
                GROUP
                "meshes: {m: {file: a.obj, up: z, scale: [-2, 1, 1], rotation: 90, position: [10, 0, 1]}}",
                "--check");
    assert_contains(&fixture->child.out, "1 triangle; x 8.00 to 10.00, y -8.00 to -1.00, z 1.00 to 4.00");
}

static void a_suspicious_raw_layout_gets_a_warning(void **state) {
    struct fixture *fixture = *state;
    FILE *file = create_file(fixture, "bowl.r16");
    for (unsigned i = 0; i < 33 * 33; i++) {
        const unsigned height = 29 * (i % 33 * (i % 33) + i / 33 * (i / 33));
        assert_int_equal(
            fwrite((unsigned char[]){(unsigned char)(height >> 8), (unsigned char)height}, 2, 1, file), 1);
    }
    assert_int_equal(fclose(file), 0);
    assert_runs(fixture,
                GROUP "terrain: {file: bowl.r16, size: 32, heights: 1, pixels: 33, byte_order: little}",
                "--check");
    assert_contains(&fixture->child.out,
                    "read as the scene states, but the file is smoother in another layout");
}

static void a_bad_mesh_is_refused_with_its_cause(void **state) {
    struct fixture *fixture = *state;
    static const char *const cases[][3] = {
        {"a.obj", TRIANGLE "f 1 2 4\n", "on line 4, a face refers to vertex 4, but there are only 3"},
        {"a.obj", "v 0 0 0\nv 1,5 0 0\n", "on line 2, \"1,5\" is not a number"},
        {"a.obj", "v 0 0 0# fine\nv 0 0 -1.#IND00\n", "on line 2, \"-1.#IND00\" is not a number"},
        {"a.obj", TRIANGLE "f 1 2 3\nsurf 0 1 0 1 1 2 3\n", "on line 5, \"surf\" begins a curved surface"},
        {"a.obj", TRIANGLE, "the file has no faces"},
        {"a.glb", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
        {"a.gltf", "{\"extensionsUsed\": [\"EXT_mesh_gpu_instancing\"]}", "without GPU instances"},
        {"a.glb", "glTF2222 and no more", "the file is truncated"},
        {"a.gltf", "{\"asset\": {\"version\": \"2.0\"}, \"nodes\": [", "a.gltf: the JSON is truncated"},
        {"a.gltf", "{\"asset\": {\"generator\": \"Blender I/O v3\"},\n \"scale\": [-1.5e-3, NaN]}",
         "the JSON is damaged at line 2, column 23"},
        {"a.gltf", "{\"a\": [true, {}, \"\\\"\"],}", "the JSON is damaged at line 1, column 24"},
        {"a.gltf", "{\"\\u00e9\": \"C:\\users\"}", "the JSON is damaged at line 1, column 17"},
        {"a.gltf", "{}\n>>>>>>> theirs\n", "the JSON is damaged at line 2, column 1"},
        {"a.gltf", "{\"asset\": {\"generator\": \"Blender I/O v3\"}}", "is not a known glTF version"},
        {"a.fbx", "Kaydara", "is not an FBX of 2011 or later"},
        {"a.blend", "BLENDER", "must end in .obj, .gltf, .glb, .fbx or .dae"},
        {"gone.obj", NULL, "gone.obj: No such file"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char scene[128];
        (void)snprintf(scene, sizeof scene, GROUP "meshes:\n  m: {file: %s}", cases[i][0]);
        if (cases[i][1]) write_file(fixture, cases[i][0], cases[i][1]);
        assert_int_equal(run_scene(fixture, scene, ""), 1);
        assert_contains(&fixture->child.err, "scene.yaml:3: meshes.m: cannot read ");
        assert_contains(&fixture->child.err, cases[i][2]);
    }
}

/* An empty file stands in for Assimp, under the names of its releases, so that the importer cannot start. */
static void only_a_scene_with_meshes_needs_assimp(void **state) {
    struct fixture *fixture = *state;
    write_file(fixture, "libassimp.so.5", "");
    write_file(fixture, "libassimp.so.6", "");
    write_file(fixture, "a.obj", TRIANGLE "f 1 2 3\n");
    char search_path[PATH_MAX];
    (void)snprintf(search_path, sizeof search_path, "LD_LIBRARY_PATH=%s", fixture->daemon.folder);
    fixture->environment[0] = search_path;
    assert_runs(fixture, GROUP, "--check");
    assert_int_equal(run_scene(fixture, GROUP "meshes: {m: {file: a.obj}}", "--check"), 1);
    assert_contains(&fixture->child.err, "meshes need Assimp and libxml2 (on Debian, ");
}

static void a_mesh_or_heightmap_given_as_the_scene_gets_an_example(void **state) {
    struct fixture *fixture = *state;
    assert_int_equal(child_run(fixture, "bin/jostlectl run maps/Keep.GLB"), 1);
    assert_contains(&fixture->child.err, "meshes: {level: {file: Keep.GLB}}");
    assert_int_equal(child_run(fixture, "bin/jostlectl run hills.png"), 1);
    assert_contains(&fixture->child.err, "terrain: {file: hills.png, ");
}

/* The terrain rises by 1 m per pixel to the east, and by 11 m per pixel to the south. */
static void agents_start_on_terrain_meshes_and_obstacles(void **state) {
    struct fixture *fixture = *state;
    FILE *image = create_file(fixture, "a.png");
    image_write((struct image_kind){PNG_COLOR_TYPE_GRAY, 16, false}, image);
    assert_int_equal(fclose(image), 0);
    write_file(fixture, "a.obj", TRIANGLE "f 1 2 3\n");
#define LEVEL                                                        \
    "terrain: {file: a.png, size: [200, 400], heights: [-20, 34]}\n" \
    "meshes: {roof: {file: a.obj, scale: 10, position: [-10, -5, 50]}}\n"
    assert_runs(fixture,
                LEVEL "obstacles: {plinth: {position: [40, 100], size: [4, 4, 3]}}\n"
                      "groups:\n"
                      "  north: {count: 1, jitter: 0, position: [-80, 100]}\n"
                      "  roof: {count: 1, jitter: 0}\n"
                      "  indoors: {count: 1, jitter: 0, position: [0, 0, 40]}\n"
                      "  statue: {count: 1, jitter: 0, position: [40, 100]}\n",
                "--frames 1");
    assert_contains(&fixture->child.out, "north       1 agent around [-80.0, 100.0, -8.0]");
    assert_contains(&fixture->child.out, "roof        1 agent around [0.0, 0.0, 50.0]");
    assert_contains(&fixture->child.out, "indoors     1 agent around [0.0, 0.0, 7.0]");
    assert_contains(&fixture->child.out, "statue      1 agent around [40.0, 100.0, 1.0]");

    assert_int_equal(
        run_scene(fixture, LEVEL "groups:\n  lost: {count: 1, jitter: 0, position: [101, 0]}", ""), 1);
    assert_contains(&fixture->child.err, "scene.yaml:4: groups.lost: there is no ground under [101.0, 0.0]");
}

static void waypoints_doors_blasts_and_edges_affect_agents_without_pathfinding(void **state) {
    struct fixture *fixture = *state;
    assert_runs(
        fixture,
        "duration: 12\nframe_rate: 10\nfloor: no\n"
        "obstacles:\n"
        "  slab: {position: [0, 0, -1], size: [100, 100, 2]}\n"
        "  wall: {position: [0, 0, 1], size: [10, 1, 2]}\n"
        "  door: {position: [20, 0, 1], size: [10, 1, 2], velocity: [0, 0, 1], start: 4}\n"
        "blasts: {b: {time: 1, position: [-31, 0, 1], radius: 5, impulse: 10, ignore_mass: yes,"
        " falloff: no, spares_team: 2}}\n"
        "groups:\n"
        "  blocked: {count: 1, jitter: 0, position: [0, -5], goal: [0, 5], pathfinding: no}\n"
        "  led: {count: 1, position: [2, -5], waypoints: [[8, 0]], waypoint_radius: 1, goal: [2, 5],"
        " pathfinding: no}\n"
        "  let_in: {count: 1, position: [20, -5], goal: [20, 5], pathfinding: no}\n"
        "  late: {count: 1, jitter: 0, position: [0, 30], goal: [9, 30], start: 12, pathfinding: no}\n"
        "  thrown: {count: 1, position: [-30, 0]}\n"
        "  spared: {count: 1, jitter: 0, team: 2, position: [-32, 0]}\n"
        "  lemmings: {count: 3, position: [45, 30], goal: [99, 30], pathfinding: no}\n",
        "");
    const struct text *out = &fixture->child.out;
    assert_contains(out, "blocked     1 agent around [0.0, -0.9, 0.0], 5.9 m from the goal");
    assert_contains(out,
                    "led         1 agent around [2.0, 5.0, 0.0], 0.0 m from the goal; 1 past all waypoints");
    assert_contains(out, "let_in      1 agent around [20.0, 5.0, 0.0]");
    assert_contains(out, "late        1 agent around [0.0, 30.0, 0.0]");
    assert_real_in_range(number_after(out, "thrown      1 agent around ["), -26.9, 50);
    assert_contains(out, "spared      1 agent around [-32.0, 0.0, 0.0]");
    assert_contains(out, "lemmings    0 agents; 3 fell off the level");
    assert_lacks(out, "arrived");
}

#define CROWD                                                                                                \
    "duration: 0.5\ngroups: {a: {count: 50, goal: [0, 0]}}\nobstacles: {o: {position: [9, 0], size: [1, 1, " \
    "1]}}\n"

static void the_hash_depends_on_the_scene_and_not_on_the_daemon(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    assert_runs(fixture, CROWD, "");
    assert_contains(out, ", 0.0], "); /* The agents stay on the floor although the scene has a level. */
    const uint64_t hash = hash_after(out, "hash");
    test_daemon_start(&fixture->daemon, NULL);
    assert_runs(fixture, CROWD, "");
    assert_contains(out, "Using the jostled at");
    assert_int_equal(hash_after(out, "hash"), hash);
    assert_runs(fixture, CROWD "seed: 1", "");
    assert_int_not_equal(hash_after(out, "hash"), hash);
    assert_runs(fixture, CROWD "physics: {substeps: 9, solver: avbd}", "--substeps 2");
    assert_contains(out, "30 of scene.yaml, with 2 substeps of AVBD");
}

static void substeps_follow_the_frame_rate_unless_a_number_is_given(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    char option[128], replay[128];
    (void)snprintf(option, sizeof option, "--record %s/a.jrec", fixture->daemon.folder);
    (void)snprintf(replay, sizeof replay, "bin/jostlectl replay %s/a.jrec", fixture->daemon.folder);
    assert_runs(fixture, CROWD "frame_rate: 20", option);
    assert_contains(out, "with 12 substeps");
    const uint64_t hash = hash_after(out, "hash");
    assert_int_equal(child_run(fixture, replay), 0);
    assert_contains(out, "auto substeps of PBD");

    test_daemon_start(&fixture->daemon, &(struct test_daemon_options){.yaml = "physics: {substeps: 5}"});
    assert_runs(fixture, CROWD "frame_rate: 20", "");
    assert_contains(out, "with 5 substeps");
    assert_runs(fixture, CROWD "frame_rate: 20\nphysics: {substeps: auto}", "");
    assert_int_equal(hash_after(out, "hash"), hash);
    assert_runs(fixture, CROWD "frame_rate: 20\nphysics: {substeps: 3}", "--substeps auto");
    assert_int_equal(hash_after(out, "hash"), hash);
    assert_runs(fixture, CROWD "frame_rate: 20", "--substeps 12");
    assert_int_equal(hash_after(out, "hash"), hash);
}

static void a_recording_holds_the_whole_run_and_replays_to_its_hash(void **state) {
    struct fixture *fixture = *state;
    char option[128], forced[160], replay[128];
    (void)snprintf(option, sizeof option, "--record %s/a.jrec", fixture->daemon.folder);
    (void)snprintf(forced, sizeof forced, "%s --force", option);
    (void)snprintf(replay, sizeof replay, "bin/jostlectl replay %s/a.jrec", fixture->daemon.folder);
    assert_runs(fixture, GROUP "duration: 0.1", option);
    assert_int_equal(run_scene(fixture, CROWD, option), 1);
    assert_contains(&fixture->child.err, "a.jrec exists; --force replaces it");

    assert_runs(fixture, CROWD "meshes: {m: {file: fixtures/blender.glb}}", forced);
    assert_contains(&fixture->child.out, "Recorded 30 frames");
    const uint64_t hash = hash_after(&fixture->child.out, "hash");
    assert_int_equal(child_run(fixture, replay), 0);
    assert_int_equal(hash_after(&fixture->child.out, "The last is"), hash);

    test_daemon_start(&fixture->daemon, &(struct test_daemon_options){.yaml = "capacity: {recordings: 0}"});
    assert_int_equal(run_scene(fixture, CROWD, forced), 1);
    assert_contains(&fixture->child.err, "raise capacity.recordings");
    assert_int_equal(child_run(fixture, replay), 0);
    assert_int_equal(hash_after(&fixture->child.out, "The last is"), hash);

    assert_int_equal(run_scene(fixture, CROWD, "--record /nowhere/a.jrec"), 1);
    assert_contains(&fixture->child.err, "cannot open /nowhere/a.jrec");
}

static void the_scenes_flags_reach_the_daemon_and_its_recording(void **state) {
    struct fixture *fixture = *state;
    char path[128], option[160];
    (void)snprintf(path, sizeof path, "%s/a.jrec", fixture->daemon.folder);
    (void)snprintf(option, sizeof option, "--frames 2 --record %s", path);
    write_file(fixture, "a.r16", "aabbccdd");
    assert_runs(fixture,
                "terrain: {file: a.r16, size: 40, heights: 5, flip_diagonals: yes}\n"
                "groups: {a: {count: 1}, b: {count: 1, position: [5, 0], stays_on_ground: yes}}\n",
                option);
    struct error error;
    struct recording *recording = recording_open(path, &error);
    assert_non_null(recording);
    const struct recording_frame *frame = recording_read(recording, 0, &error);
    assert_non_null(frame);
    assert_int_equal(frame->profiles[0].flags, 0);
    assert_int_equal(frame->profiles[1].flags, JOSTLE_PROFILE_STAYS_ON_GROUND);
    size_t level_count = 0;
    const struct recorded_level *level =
        recording_levels(recording, frame->head.level_hash, &level_count, &error);
    assert_int_equal(level_count, 1);
    assert_int_equal(level->geometry->flags, JOSTLE_GEOMETRY_FLIP_DIAGONALS);
    recording_close(recording);
    (void)snprintf(option, sizeof option, "bin/jostlectl replay %s", path);
    assert_int_equal(child_run(fixture, option), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(the_shipped_scenes_run_without_a_daemon),
        DAEMON_TEST(blenders_exports_have_blenders_coordinates),
        DAEMON_TEST(an_untidy_obj_is_read_and_placed),
        DAEMON_TEST(a_suspicious_raw_layout_gets_a_warning),
        DAEMON_TEST(a_bad_mesh_is_refused_with_its_cause),
        DAEMON_TEST(only_a_scene_with_meshes_needs_assimp),
        DAEMON_TEST(a_mesh_or_heightmap_given_as_the_scene_gets_an_example),
        DAEMON_TEST(agents_start_on_terrain_meshes_and_obstacles),
        DAEMON_TEST(waypoints_doors_blasts_and_edges_affect_agents_without_pathfinding),
        DAEMON_TEST(the_hash_depends_on_the_scene_and_not_on_the_daemon),
        DAEMON_TEST(substeps_follow_the_frame_rate_unless_a_number_is_given),
        DAEMON_TEST(a_recording_holds_the_whole_run_and_replays_to_its_hash),
        DAEMON_TEST(the_scenes_flags_reach_the_daemon_and_its_recording),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
