#include "client/ctl/importer/gltf_preprocess.h"

#include <fnmatch.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/importer/gltf_accessor.h"

#define DRACO "KHR_draco_mesh_compression"

enum { MODE_TRIANGLES = 4, MODE_TRIANGLE_FAN = 6 };

static bool matches(const char *pattern, const char *name) {
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static void keep_only(json_t *object, const char *pattern) {
    for (void *at = json_object_iter(object); at;) {
        const char *key = json_object_iter_key(at);
        at = json_object_iter_next(object, at);
        if (!matches(pattern, key)) json_object_del(object, key);
    }
}

/* To JSON, 12.0 is 12. To Assimp it is not an offset. */
static json_t *with_whole_numbers(json_t *value) {
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(value, i, with_whole_numbers(json_array_get(value, i)));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        json_object_iter_set_new(value, at, with_whole_numbers(json_object_iter_value(at)));
    const double number = json_real_value(value);
    const bool is_whole = json_is_real(value) && number == floor(number) && fabs(number) <= UINT32_MAX;
    return is_whole ? json_integer((json_int_t)number) : json_incref(value);
}

/* ---- Extensions */

/* Whether the extension is read, or is known to leave the shape of every mesh alone. */
static bool is_supported(const char *name) {
    static const char *const patterns[] = {
        DRACO,
        "KHR_@(mesh_quantization|animation_pointer|lights_punctual|technique?(s)_webgl|xmp?(_json_ld))",
        "KHR_materials_@(anisotropy|clearcoat|common|diffuse_transmission|dispersion)",
        "KHR_materials_@(emissive_strength|ior|iridescence|pbrSpecularGlossiness|sheen)",
        "KHR_materials_@(specular|transmission|unlit|variants|volume)",
        "@(KHR_texture_@(basisu|transform)|EXT_texture_@(astc|avif|webp)|MSFT_texture_dds)",
        "EXT_lights_@(ies|image_based)"};
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (matches(patterns[i], name)) return true;
    return false;
}

static bool check_extension(const char *name, bool is_required, struct error *error) {
    if (strcmp(name, "EXT_mesh_gpu_instancing") == 0)
        return error_set(error, "the extension %s is not supported; export it without GPU instances", name);
    if (!is_required || is_supported(name)) return true;
    return error_set(error, "it requires the extension %.60s, which is not supported; export it without %s",
                     name, matches("*_meshopt_compression", name) ? "meshopt compression" : "that");
}

static bool check_extensions(const struct gltf *gltf, const char *key, bool is_required) {
    const json_t *names = json_object_get(gltf->root, key);
    if (names && !json_is_array(names)) return error_set(gltf->error, "its %s is not a list", key);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!name) return error_set(gltf->error, "its %s holds what is not a name", key);
        if (!check_extension(name, is_required, gltf->error)) return false;
    }
    return true;
}

/* ---- Meshes */

static bool sift_attributes(struct gltf *gltf, json_t *primitive, bool is_skinned) {
    const char *kept = is_skinned ? "@(POSITION|JOINTS_*|WEIGHTS_*)" : "POSITION";
    json_t *attributes = json_object_get(primitive, "attributes"),
           *extensions = json_object_get(primitive, "extensions");
    keep_only(attributes, kept);
    keep_only(extensions, DRACO);
    keep_only(json_object_get(json_object_get(extensions, DRACO), "attributes"), kept);
    if (is_skinned && !(json_object_get(attributes, "JOINTS_0") && json_object_get(attributes, "WEIGHTS_0")))
        return error_set(
            gltf->error,
            "a node has a skin, and its mesh has no joints or weights; export it without skinning");
    for (void *at = json_object_iter(attributes); at; at = json_object_iter_next(attributes, at)) {
        const char *name = json_object_iter_key(at);
        const enum accessor_use use = *name == 'P' ? USE_POSITIONS : *name == 'J' ? USE_JOINTS : USE_WEIGHTS;
        if (!mend_accessor(gltf, json_object_iter_value(at), use)) return false;
    }
    return true;
}

/* Assimp takes 2 from the count of a strip's or fan's corners without looking at it. */
static bool check_corner_count(const struct gltf *gltf, const json_t *accessor_index) {
    const json_t *accessor = gltf_item(gltf, "accessors", json_integer_value(accessor_index));
    return json_integer_value(json_object_get(accessor, "count")) >= 3 ||
           error_set(gltf->error, "a strip or fan of triangles has under three corners");
}

/* Adds a copy of it to `kept`, unless it has no faces. */
static bool sift_primitive(struct gltf *gltf, json_t *primitive, bool is_skinned, json_t *kept) {
    json_int_t mode = MODE_TRIANGLES;
    json_t *positions = NULL, *indices = NULL;
    if (json_unpack(primitive, "{s?I, s:{s?o}, s?o}", "mode", &mode, "attributes", "POSITION", &positions,
                    "indices", &indices) != 0 ||
        mode < 0 || mode > MODE_TRIANGLE_FAN)
        return error_set(gltf->error, "a primitive has a bad mode or attributes");
    if (mode < MODE_TRIANGLES || !positions) return true;
    json_t *copy = json_deep_copy(primitive);
    if (json_array_append_new(kept, copy) != 0) return error_set(gltf->error, "out of memory");
    keep_only(copy, "@(mode|attributes|indices|extensions)");
    return sift_attributes(gltf, copy, is_skinned) &&
           (!indices || mend_accessor(gltf, indices, USE_INDICES)) &&
           (mode == MODE_TRIANGLES || check_corner_count(gltf, indices ? indices : positions));
}

struct sieve {
    struct gltf gltf;
    struct model_file *file;
    json_t *meshes;       /* those that replace the file's */
    json_t *mesh_indices; /* into them, by the file's mesh and skin */
};

/* Assimp keeps bones with the mesh, so a mesh is copied for each skin that it is used with. */
static bool sift_mesh(struct sieve *sieve, json_t *node, json_int_t mesh_index, json_int_t skin_index) {
    const json_t *mesh = gltf_item(&sieve->gltf, "meshes", mesh_index);
    if (!mesh) return false;
    const json_t *weights = json_object_get(json_object_get(node, "weights") ? node : mesh, "weights");
    for (size_t i = 0; i < json_array_size(weights); i++)
        sieve->file->has_shape_keys |= json_number_value(json_array_get(weights, i)) != 0;
    char key[48];
    (void)snprintf(key, sizeof key, "%lld %lld", mesh_index, skin_index);
    if (!json_object_get(sieve->mesh_indices, key)) {
        const json_t *primitives = json_object_get(mesh, "primitives");
        if (!json_is_array(primitives))
            return error_set(sieve->gltf.error, "meshes[%lld] has no list of primitives", mesh_index);
        json_t *kept = json_array();
        json_object_set_new(sieve->mesh_indices, key,
                            json_integer((json_int_t)json_array_size(sieve->meshes)));
        if (json_array_append_new(sieve->meshes, json_pack("{s:o}", "primitives", kept)) != 0)
            return error_set(sieve->gltf.error, "out of memory");
        for (size_t i = 0; i < json_array_size(primitives); i++)
            if (!sift_primitive(&sieve->gltf, json_array_get(primitives, i), skin_index >= 0, kept))
                return false;
    }
    return json_object_set(node, "mesh", json_object_get(sieve->mesh_indices, key)) == 0 ||
           error_set(sieve->gltf.error, "out of memory");
}

/* ---- Nodes and skins */

static bool check_node_list(const struct gltf *gltf, const json_t *owner, const char *key) {
    const json_t *list = json_object_get(owner, key);
    if (list && !json_is_array(list)) return error_set(gltf->error, "\"%s\" is not a list of nodes", key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *index = json_array_get(list, i);
        if (!json_is_integer(index)) return error_set(gltf->error, "\"%s\" is not a list of nodes", key);
        if (!gltf_item(gltf, "nodes", json_integer_value(index))) return false;
    }
    return true;
}

static bool check_numbers(const json_t *node, size_t index, const char *key, size_t count,
                          struct error *error) {
    const json_t *list = json_object_get(node, key);
    bool ok = json_array_size(list) == count;
    for (size_t i = 0; i < json_array_size(list); i++) ok &= json_is_number(json_array_get(list, i));
    return !list || ok || error_set(error, "nodes[%zu].%s must be %zu numbers", index, key, count);
}

/* Assimp would turn the rounding of a quaternion such as [0, 0.7, 0, 0.7] into a scale. */
static bool normalise_rotation(json_t *node, size_t index, struct error *error) {
    double x = 0, y = 0, z = 0, w = 1;
    (void)json_unpack(node, "{s?[FFFF]}", "rotation", &x, &y, &z, &w);
    const double length = sqrt(x * x + y * y + z * z + w * w);
    if (fabs(length - 1) > 0.05)
        return error_set(error, "nodes[%zu].rotation is not a unit quaternion", index);
    return fabs(length - 1) < 1e-6 ||
           json_object_set_new(node, "rotation",
                               json_pack("[ffff]", x / length, y / length, z / length, w / length)) == 0 ||
           error_set(error, "out of memory");
}

static bool sift_transform(json_t *node, size_t index, struct error *error) {
    const bool has_parts = json_object_get(node, "translation") || json_object_get(node, "rotation") ||
                           json_object_get(node, "scale");
    if (has_parts && json_object_get(node, "matrix"))
        return error_set(
            error, "nodes[%zu] has both a matrix and a translation, rotation or scale; remove one", index);
    return check_numbers(node, index, "matrix", 16, error) &&
           check_numbers(node, index, "translation", 3, error) &&
           check_numbers(node, index, "rotation", 4, error) &&
           check_numbers(node, index, "scale", 3, error) && normalise_rotation(node, index, error);
}

/* Each node is named after its index, since bones find their joints by name. */
static bool sift_node(struct sieve *sieve, size_t index) {
    struct gltf *gltf = &sieve->gltf;
    json_t *node = gltf_item(gltf, "nodes", (json_int_t)index);
    if (!node) return false;
    json_int_t mesh = 0, skin = -1;
    if (json_unpack(node, "{s?I, s?I}", "mesh", &mesh, "skin", &skin) != 0)
        return error_set(gltf->error, "the mesh or skin of nodes[%zu] is not an index", index);
    const json_t *extensions = json_object_get(node, "extensions");
    if (json_object_get(extensions, "EXT_mesh_gpu_instancing"))
        return check_extension("EXT_mesh_gpu_instancing", true, gltf->error);
    if (!sift_transform(node, index, gltf->error) || !check_node_list(gltf, node, "children")) return false;
    if (json_object_get(node, "mesh") && !sift_mesh(sieve, node, mesh, skin)) return false;
    keep_only(node, "@(children|mesh|skin|matrix|translation|rotation|scale)");
    return json_object_set_new(node, "name", json_sprintf("%zu", index)) == 0 ||
           error_set(gltf->error, "out of memory");
}

static bool sift_skin(struct gltf *gltf, size_t index) {
    static const char key[] = "inverseBindMatrices";
    json_t *skin = gltf_item(gltf, "skins", (json_int_t)index);
    if (!skin || !check_node_list(gltf, skin, "joints")) return false;
    const size_t joint_count = json_array_size(json_object_get(skin, "joints"));
    if (joint_count == 0) return error_set(gltf->error, "skins[%zu] has no joints", index);
    const json_t *matrices = json_object_get(skin, key);
    if (!matrices) return json_object_set_new(skin, key, add_identity_matrices(gltf, joint_count)) == 0;
    if (!mend_accessor(gltf, matrices, USE_MATRICES)) return false;
    const json_t *accessor = gltf_item(gltf, "accessors", json_integer_value(matrices));
    return json_integer_value(json_object_get(accessor, "count")) >= (json_int_t)joint_count ||
           error_set(gltf->error, "skins[%zu] has fewer matrices than joints", index);
}

static bool check_scene(const struct gltf *gltf) {
    json_int_t index = 0;
    if (json_unpack(gltf->root, "{s?I}", "scene", &index) != 0)
        return error_set(gltf->error, "its \"scene\" is not an index");
    if (!json_object_get(gltf->root, "scenes")) return error_set(gltf->error, "it has no scene");
    const json_t *scene = gltf_item(gltf, "scenes", index);
    return scene && check_node_list(gltf, scene, "nodes");
}

static bool sift_version_2(struct sieve *sieve) {
    json_t *root = sieve->gltf.root;
    if (!check_scene(&sieve->gltf)) return false;
    for (size_t i = 0; i < json_array_size(json_object_get(root, "nodes")); i++)
        if (!sift_node(sieve, i)) return false;
    for (size_t i = 0; i < json_array_size(json_object_get(root, "skins")); i++)
        if (!sift_skin(&sieve->gltf, i)) return false;
    keep_only(
        root,
        "@(asset|extensionsUsed|extensionsRequired|scene|scenes|nodes|skins|accessors|bufferViews|buffers)");
    return json_object_set(root, "meshes", sieve->meshes) == 0 ||
           error_set(sieve->gltf.error, "out of memory");
}

/* ---- The file */

/* The text ends at that size, or at a zero, with which some exporters pad it. Integers are parsed as
 * reals, because an id among the extras may be too large for a json_int_t. */
static json_t *parse(const char *text, size_t size_bytes, struct error *error) {
    json_error_t err;
    json_t *root = json_loadb(text, strnlen(text, size_bytes),
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &err);
    json_decref(with_whole_numbers(root));
    if (root) return root;
    if (json_error_code(&err) == json_error_premature_end_of_input)
        error_set(error, "its JSON is cut short");
    else if (json_error_code(&err) == json_error_invalid_utf8)
        error_set(error, "line %d of its JSON is not UTF-8; save it as that", err.line);
    else
        error_set(error, "its JSON is damaged at line %d, column %d (%s)", err.line, err.column, err.text);
    return NULL;
}

/* Gives the JSON that Assimp is to read, or NULL. Version 1 has other rules, and is only checked for
 * extensions. */
static char *sift_json(struct model_file *file, struct bytes text, struct bytes binary_chunk,
                       struct error *error) {
    struct sieve sieve = {.gltf = {.root = parse(text.at, text.size, error),
                                   .path = file->path,
                                   .binary_chunk = binary_chunk,
                                   .error = error},
                          .file = file,
                          .meshes = json_array(),
                          .mesh_indices = json_object()};
    const json_t *version = json_object_get(json_object_get(sieve.gltf.root, "asset"), "version");
    const bool is_version_2 =
        json_is_string(version) ? *json_string_value(version) == '2' : floor(json_number_value(version)) == 2;
    const bool ok = sieve.gltf.root && check_extensions(&sieve.gltf, "extensionsRequired", true) &&
                    check_extensions(&sieve.gltf, "extensionsUsed", false) &&
                    (!is_version_2 || sift_version_2(&sieve));
    char *sifted = ok ? json_dumps(sieve.gltf.root, JSON_COMPACT) : NULL;
    if (ok && !sifted) error_set(error, "out of memory");
    json_decref(sieve.gltf.root);
    json_decref(sieve.meshes);
    json_decref(sieve.mesh_indices);
    free(sieve.gltf.loaded.at);
    return sifted;
}

bool preprocess_gltf(struct model_file *file, struct error *error) {
    char *sifted = sift_json(file, file->bytes, (struct bytes){0}, error);
    if (!sifted) return false;
    free(file->bytes.at);
    file->bytes = (struct bytes){sifted, strlen(sifted)};
    return true;
}

struct glb_header {
    uint32_t magic, version, file_bytes, json_bytes, json_type;
};

enum { CHUNK_HEADER_BYTES = 8 };

static bool rebuild_glb(struct bytes *bytes, struct glb_header header, const char *json, struct bytes rest,
                        struct error *error) {
    const size_t json_bytes = (strlen(json) + 3) / 4 * 4, size = sizeof header + json_bytes + rest.size;
    char *whole = size <= INT32_MAX ? calloc(size + 1, 1) : NULL;
    if (!whole) return error_set(error, "it is too large to read");
    header.file_bytes = (uint32_t)size;
    header.json_bytes = (uint32_t)json_bytes;
    memcpy(whole, &header, sizeof header);
    (void)snprintf(whole + sizeof header, json_bytes + 1, "%-*s", (int)json_bytes, json);
    memcpy(whole + sizeof header + json_bytes, rest.at, rest.size);
    free(bytes->at);
    *bytes = (struct bytes){whole, size};
    return true;
}

bool preprocess_glb(struct model_file *file, struct error *error) {
    struct glb_header header;
    if (file->bytes.size < sizeof header) return error_set(error, "it is cut short");
    memcpy(&header, file->bytes.at, sizeof header);
    if (header.file_bytes > file->bytes.size || header.json_bytes > file->bytes.size - sizeof header)
        return error_set(error, "it is cut short");
    const size_t json_end = (sizeof header + header.json_bytes + 3) / 4 * 4;
    const size_t rest_start = json_end < file->bytes.size ? json_end : file->bytes.size;
    const struct bytes text = {file->bytes.at + sizeof header, header.json_bytes};
    const struct bytes rest = {file->bytes.at + rest_start, file->bytes.size - rest_start};
    struct bytes chunk = {0};
    if (rest.size > CHUNK_HEADER_BYTES)
        chunk = (struct bytes){rest.at + CHUNK_HEADER_BYTES, rest.size - CHUNK_HEADER_BYTES};
    char *sifted = sift_json(file, text, chunk, error);
    const bool ok = sifted && rebuild_glb(&file->bytes, header, sifted, rest, error);
    free(sifted);
    return ok;
}
