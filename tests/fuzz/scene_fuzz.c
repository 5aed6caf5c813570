/* Fuzzes the files that `jostlectl run` reads: scenes, heightmaps and meshes. The input's first byte selects
 * the kind. A scene must either be refused with one line that gives the location, or produce records that
 * pass the library's validation. */
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>

#include "client/ctl/importer/importer.h"
#include "client/ctl/run/agents.h"
#include "client/ctl/run/heightmap.h"
#include "client/ctl/run/obstacles.h"
#include "config/yaml/document.h"
#include "shm/validate/ranges.h"
#include "shm/validate/records.h"
#include "tests/fuzz/target.h"
#include "tests/system/scenes/images.h"

enum {
    AS_SCENE,
    AS_HEIGHTMAP,
    AS_R16,
    AS_OBJ,
    AS_GLTF,
    AS_GLB,
    AS_COLLADA,
    AS_BINARY_FBX,
    AS_ASCII_FBX,
    KIND_COUNT,
    MAX_CHECKED_AGENTS = 500 /* a larger group would slow the fuzzer down */
};

static void check_goals(const struct scene_file *scene) {
    struct scene_agents agents;
    struct error error;
    if (agents_create(scene, &agents, &error))
        for (uint32_t i = 0; i < agents.goal_count; i++)
            if (!check_goal(&agents.goals[i], 1, &error)) fail_msg("%s", error.text);
    agents_free(&agents);
}

static void check_scene_records(const struct scene_file *scene) {
    static struct offset offsets[MAX_CHECKED_AGENTS];
    struct error error;
    for (uint32_t i = 0; i < scene->group_count; i++) {
        if (scene->groups[i].count > MAX_CHECKED_AGENTS) continue;
        formation_offsets(&scene->groups[i], scene->seed, offsets);
        for (uint32_t k = 0; k < scene->groups[i].count; k++)
            assert_true(isfinite(offsets[k].x + offsets[k].y));
    }
    for (uint32_t i = 0; i < scene->blast_count; i++) {
        const jostle_blast blast = blast_record(&scene->blasts[i], 0);
        if (!check_blast(&blast, 1, &error)) fail_msg("%s", error.text);
    }
    for (uint32_t i = 0; i < scene->area_count; i++) {
        const jostle_obstacle shape = area_shape(scene, i, 0, 0);
        const jostle_area area = cost_record(scene, scene->areas[i].cost_index);
        if (!check_obstacle(&shape, i, 1, JOSTLE_UP_Z, MAX_DT_S, &error) || !check_area(&area, &error))
            fail_msg("%s", error.text);
    }
    if (scene->agent_count <= MAX_CHECKED_AGENTS) check_goals(scene);
    if (!obstacles_check(scene, scene_frame_at(scene, scene->duration_ms), &error))
        assert_contains(error.text, "angular_velocity");
}

static bool run_scene(FILE *file) {
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    struct error error;
    struct scene_file *scene = scene_file_load(path, &error);
    if (!scene) {
        if (fnmatch("/proc/self/fd/*:[1-9]*", error.text, 0) != 0 || strchr(error.text, '\n'))
            fail_msg("a scene gave: %s", error.text);
        return false;
    }
    check_scene_records(scene);
    free(scene);
    return true;
}

static bool run_heightmap(FILE *file, bool is_raw) {
    struct heightmap map;
    struct error error;
    if (!(is_raw ? heightmap_read_raw(file, "a.r16", &(struct raw_layout){0}, &map, &error)
                 : heightmap_read_png(file, &map, &error)))
        return false;
    for (size_t i = 0; i < (size_t)map.columns * map.rows; i++) assert_real_in_range(map.samples[i], 0, 1);
    free(map.samples);
    return true;
}

static bool run_obj(struct input input) {
    struct bytes bytes = {strndup((const char *)input.bytes, input.size_bytes), input.size_bytes};
    struct error error = {0};
    const bool ok = read_obj(&bytes, NULL, &error);
    assert_true(ok || *error.text);
    free(bytes.at);
    return ok;
}

static bool preprocess_model(int kind, struct model_file *file, struct error *error) {
    if (kind == AS_GLTF) return preprocess_gltf(file, error);
    if (kind == AS_GLB) return preprocess_glb(file, error);
    if (kind == AS_COLLADA) return preprocess_collada(file, error);
    return preprocess_fbx(&file->bytes, kind == AS_BINARY_FBX, error);
}

/* The model's folder cannot exist, so a glTF input cannot make the fuzzer read any other file. */
static bool run_model(int kind, struct input input) {
    struct model_file file = {.path = "/dev/null/model",
                              .bytes = {calloc(input.size_bytes + 1, 1), input.size_bytes},
                              .axes = Y_UP_AXES,
                              .metres_per_unit = 1};
    assert_non_null(file.bytes.at);
    memcpy(file.bytes.at, input.bytes, input.size_bytes);
    struct error error = {0};
    const bool ok = preprocess_model(kind, &file, &error);
    assert_true(ok ? file.metres_per_unit > 0 : *error.text);
    free(file.bytes.at);
    return ok;
}

bool target_run(struct input input) {
    uint8_t kind;
    input_take(&input, &kind, sizeof kind);
    if (input.size_bytes == 0 || input.size_bytes > DOCUMENT_MAX_FILE_BYTES) return false;
    if (kind % KIND_COUNT == AS_OBJ) return run_obj(input);
    if (kind % KIND_COUNT > AS_OBJ) return run_model(kind % KIND_COUNT, input);
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_int_equal(fwrite(input.bytes, input.size_bytes, 1, file), 1);
    rewind(file);
    const bool ok =
        kind % KIND_COUNT == AS_SCENE ? run_scene(file) : run_heightmap(file, kind % KIND_COUNT == AS_R16);
    (void)fclose(file);
    return ok;
}

static void save_file(uint8_t kind, FILE *file) {
    assert_non_null(file);
    rewind(file);
    seed_add(&kind, sizeof kind);
    for (uint8_t byte; fread(&byte, 1, 1, file) == 1;) seed_add(&byte, 1);
    (void)fclose(file);
    seed_save();
}

void target_make_seeds(void) {
    static const char *const scenes[] = {"config/scenes/blast.yaml", "config/scenes/clash.yaml",
                                         "config/scenes/gate.yaml",  "config/scenes/giants.yaml",
                                         "config/scenes/town.yaml",  "config/scenes/river.yaml"};
    for (size_t i = 0; i < COUNT_OF(scenes); i++) save_file(AS_SCENE, fopen(scenes[i], "re"));
    save_file(AS_OBJ, fopen("tests/system/scenes/fixtures/blender.obj", "re"));
    save_file(AS_GLTF, fopen("tests/system/scenes/fixtures/blender.gltf", "re"));
    save_file(AS_GLTF, fopen("tests/system/scenes/fixtures/sparse-skin.gltf", "re"));
    save_file(AS_GLB, fopen("tests/system/scenes/fixtures/blender.glb", "re"));
    save_file(AS_COLLADA, fopen("tests/system/scenes/fixtures/blender.dae", "re"));
    save_file(AS_BINARY_FBX, fopen("tests/system/scenes/fixtures/blender.fbx", "re"));
    save_file(AS_ASCII_FBX, fopen("tests/system/scenes/fixtures/triangle.fbx", "re"));
    save_file(AS_COLLADA, fopen("tests/system/scenes/fixtures/triangle.dae", "re"));
    static char flat[2 * 32 * 32];
    save_file(AS_R16, fmemopen(flat, sizeof flat, "r"));
    static const struct image_kind kinds[] = {{PNG_COLOR_TYPE_PALETTE, 4, true},
                                              {PNG_COLOR_TYPE_RGB_ALPHA, 16, false}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        FILE *file = tmpfile();
        assert_non_null(file);
        image_write(kinds[i], file);
        save_file(AS_HEIGHTMAP, file);
    }
}
