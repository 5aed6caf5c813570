/* Validates a glTF or GLB file, and reduces it to the nodes, skins and vertex positions that Assimp is to
 * read. Jansson parses and writes the JSON. The rest guards against these faults of Assimp:
 *
 * - Most values of the wrong type are replaced with their defaults, and required extensions are ignored.
 * - A glTF is recognised by parsing it, so a damaged one is taken for another format.
 * - An accessor's bytes are copied whatever their type, and only part of its range is checked.
 * - Sparse values are applied as if no buffer view had a stride. */
#include <fnmatch.h>
#include <jansson.h>
#include <limits.h>
#include <math.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/importer/importer.h"
#include "shm/validate/ranges.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "glTF's numbers are copied without swapping bytes");

#define DATA_URI "data:application/octet-stream;base64,"
#define DRACO "KHR_draco_mesh_compression"
#define GPU_INSTANCING "EXT_mesh_gpu_instancing"

/* The specification's values of an accessor's componentType and a primitive's mode. */
enum { BYTE = 5120, UNSIGNED_BYTE, SHORT, UNSIGNED_SHORT, UNSIGNED_INT = 5125, FLOAT };
enum { MODE_TRIANGLES = 4, MODE_TRIANGLE_FAN = 6 };

struct gltf {
    struct model_file *file;
    json_t *root;
    json_t *new_meshes;         /* the array that will replace "meshes" */
    json_t *new_mesh_indices;   /* from "<mesh index> <skin index>" to an index of new_meshes */
    struct bytes binary_chunk;  /* of a GLB; borrowed */
    struct bytes cached_buffer; /* the buffer that was last read from a URI */
    json_int_t cached_index;
    struct error *error;
};

/* ---- JSON. A function here that returns NULL has set the error. */

static bool out_of_memory(const struct gltf *gltf) { return error_set(gltf->error, "out of memory"); }

/* Returns an object of one of the top-level arrays. */
static json_t *get_item(const struct gltf *gltf, const char *array, json_int_t index) {
    json_t *item = json_array_get(json_object_get(gltf->root, array), (size_t)index);
    if (json_is_object(item)) return item;
    error_set(gltf->error, "the file refers to %s[%lld], which does not exist", array, index);
    return NULL;
}

/* Appends to a top-level array, which takes over the reference. Returns the item's index, or -1. */
static json_int_t append_item(const struct gltf *gltf, const char *name, json_t *item) {
    if (!json_object_get(gltf->root, name)) json_object_set_new(gltf->root, name, json_array());
    json_t *array = json_object_get(gltf->root, name);
    return json_array_append_new(array, item) == 0 ? (json_int_t)json_array_size(array) - 1 : -1;
}

/* Patterns are ksh-style globs, in which @(a|b) matches a or b. */
static bool matches(const char *pattern, const char *name) {
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static void keep_only_keys(json_t *object, const char *pattern) {
    for (void *iterator = json_object_iter(object); iterator;) {
        const char *key = json_object_iter_key(iterator);
        iterator = json_object_iter_next(object, iterator);
        if (!matches(pattern, key)) json_object_del(object, key);
    }
}

/* Turns whole reals into integers, recursively, since Assimp does not accept 12.0 as an offset or an index.
 * Returns a new reference. */
static json_t *with_integers(json_t *value) {
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(value, i, with_integers(json_array_get(value, i)));
    for (void *iterator = json_object_iter(value); iterator;
         iterator = json_object_iter_next(value, iterator))
        json_object_iter_set_new(value, iterator, with_integers(json_object_iter_value(iterator)));
    const double number = json_real_value(value);
    const bool is_whole = json_is_real(value) && number == floor(number) && fabs(number) <= UINT32_MAX;
    return is_whole ? json_integer((json_int_t)number) : json_incref(value);
}

/* The text may be padded with zeros, as some exporters do. Integers are parsed as reals, because an id among
 * the "extras" may be too large for a json_int_t. */
static json_t *parse_json(struct bytes text, struct error *error) {
    json_error_t cause;
    json_t *root = json_loadb(text.at, strnlen(text.at, text.size),
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &cause);
    json_decref(with_integers(root));
    if (root) return root;
    if (json_error_code(&cause) == json_error_premature_end_of_input)
        error_set(error, "the JSON is truncated");
    else if (json_error_code(&cause) == json_error_invalid_utf8)
        error_set(error, "line %d of the JSON is not UTF-8; save the file as UTF-8", cause.line);
    else
        error_set(error, "the JSON is damaged at line %d, column %d (%s)", cause.line, cause.column,
                  cause.text);
    return NULL;
}

/* ---- Buffers */

/* Evenly spaced elements in a buffer view: an accessor's, or the indices or values of its sparse part. */
struct elements {
    json_int_t view; /* -1 if there is none */
    json_int_t offset, count;
    int component_type;
    size_t width; /* components in an element */
    /* locate_elements sets these. The start is from the beginning of the buffer. */
    json_int_t buffer;
    size_t start, stride;
};

/* Returns 0 for an unknown type. */
static size_t component_bytes(int type) {
    if (type == BYTE || type == UNSIGNED_BYTE) return 1;
    if (type == SHORT || type == UNSIGNED_SHORT) return 2;
    return type == UNSIGNED_INT || type == FLOAT ? 4 : 0;
}

static bool is_unsigned(int type) {
    return type == UNSIGNED_BYTE || type == UNSIGNED_SHORT || type == UNSIGNED_INT;
}

static bool fits_uint32(json_int_t value) { return value >= 0 && value <= UINT32_MAX; }

static bool locate_elements(const struct gltf *gltf, struct elements *elements) {
    json_t *view = get_item(gltf, "bufferViews", elements->view);
    if (!view) return false;
    const json_int_t element_bytes =
        (json_int_t)elements->width * (json_int_t)component_bytes(elements->component_type);
    json_int_t offset = 0, length = 0, stride = 0;
    const bool is_read = json_unpack(view, "{s:I, s?I, s:I, s?I}", "buffer", &elements->buffer, "byteOffset",
                                     &offset, "byteLength", &length, "byteStride", &stride) == 0;
    if (stride == 0) stride = element_bytes;
    if (!is_read || !fits_uint32(offset) || !fits_uint32(length) || !fits_uint32(stride) ||
        stride < element_bytes)
        return error_set(gltf->error, "bufferViews[%lld] has a bad buffer, offset, length or stride",
                         elements->view);
    if (!fits_uint32(elements->offset) ||
        elements->offset + (elements->count - 1) * stride + element_bytes > length)
        return error_set(gltf->error, "an accessor reaches outside bufferViews[%lld]", elements->view);
    elements->start = (size_t)(offset + elements->offset);
    elements->stride = (size_t)stride;
    return true;
}

/* Decodes a data URI, or reads a file beside the model. The size is 0 if that fails. */
static struct bytes read_uri(const char *model_path, const char *uri) {
    struct bytes bytes = {0};
    if (strncmp(uri, "data:", strlen("data:")) == 0) {
        const char *marker = strstr(uri, ";base64,");
        bytes.at = marker ? malloc(strlen(uri)) : NULL;
        const int size =
            bytes.at ? b64_pton(marker + strlen(";base64,"), (unsigned char *)bytes.at, strlen(uri)) : 0;
        bytes.size = size > 0 ? (size_t)size : 0;
        return bytes;
    }
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s%s", (int)(basename(model_path) - model_path), model_path, uri);
    FILE *stream = open_referenced_file(model_path, path);
    if (stream && !read_stream(stream, &bytes)) bytes.size = 0;
    if (stream) (void)fclose(stream);
    return bytes;
}

/* Returns the first element's bytes, which stay valid until the next call, or NULL on error. */
static const char *load_elements(struct gltf *gltf, struct elements *elements) {
    const json_t *buffer =
        locate_elements(gltf, elements) ? get_item(gltf, "buffers", elements->buffer) : NULL;
    if (!buffer) return NULL;
    const char *uri = json_string_value(json_object_get(buffer, "uri"));
    if (uri && (!gltf->cached_buffer.at || gltf->cached_index != elements->buffer)) {
        free(gltf->cached_buffer.at);
        gltf->cached_buffer = read_uri(gltf->file->path, uri);
        gltf->cached_index = elements->buffer;
    }
    const struct bytes *bytes = uri ? &gltf->cached_buffer : &gltf->binary_chunk;
    const size_t end = elements->start + (size_t)(elements->count - 1) * elements->stride +
                       elements->width * component_bytes(elements->component_type);
    if (end <= bytes->size) return bytes->at + elements->start;
    error_set(gltf->error, "buffers[%lld] (%.60s) is missing, damaged or truncated", elements->buffer,
              uri ? uri : "in the GLB");
    return NULL;
}

/* Puts the bytes in a new buffer, as a data URI, and points the accessor at them. */
static bool set_accessor_data(const struct gltf *gltf, json_t *accessor, const void *bytes, size_t size_bytes,
                              int component_type) {
    const size_t capacity = (size_bytes + 2) / 3 * 4 + 1;
    const json_int_t length = (json_int_t)size_bytes;
    char *base64 = malloc(capacity);
    json_int_t buffer = -1;
    if (base64 && b64_ntop(bytes, size_bytes, base64, capacity) >= 0)
        buffer = append_item(gltf, "buffers",
                             json_pack("{s:s+, s:I}", "uri", DATA_URI, base64, "byteLength", length));
    free(base64);
    const json_int_t view =
        append_item(gltf, "bufferViews", json_pack("{s:I, s:I}", "buffer", buffer, "byteLength", length));
    json_object_del(accessor, "sparse");
    json_object_del(accessor, "normalized");
    json_t *fields =
        json_pack("{s:I, s:i, s:i}", "bufferView", view, "byteOffset", 0, "componentType", component_type);
    return (json_object_update_new(accessor, fields) == 0 && buffer >= 0 && view >= 0) || out_of_memory(gltf);
}

/* ---- Accessors */

enum accessor_role { POSITIONS, INDICES, JOINTS, WEIGHTS, MATRICES };

static const struct {
    const char *type;
    size_t width;
    bool is_integer; /* The others are converted to floats. */
} roles[] = {[POSITIONS] = {"VEC3", 3, false},
             [INDICES] = {"SCALAR", 1, true},
             [JOINTS] = {"VEC4", 4, true},
             [WEIGHTS] = {"VEC4", 4, false},
             [MATRICES] = {"MAT4", 16, false}};

/* A tightly packed copy of an accessor's elements. */
struct packed {
    char *bytes;
    int component_type;
    bool is_source_normalized;
};

/* A normalized integer stands for a real in [0, 1], or in [-1, 1] if it is signed. */
static double read_component(const char *bytes, int type, bool is_normalized) {
    union {
        int8_t i8;
        int16_t i16;
        uint32_t u32;
        float f32;
    } value = {.u32 = 0};
    memcpy(&value, bytes, component_bytes(type));
    if (type == FLOAT) return value.f32;
    const double integer = type == BYTE ? value.i8 : type == SHORT ? value.i16 : (double)value.u32;
    const int bits = 8 * (int)component_bytes(type) - !is_unsigned(type);
    return is_normalized ? fmax(integer / (ldexp(1, bits) - 1), -1) : integer;
}

static void pack_element(const struct packed *packed, size_t index, const struct elements *source,
                         const char *element) {
    const size_t source_bytes = component_bytes(source->component_type);
    const size_t packed_bytes = component_bytes(packed->component_type);
    for (size_t i = 0; i < source->width; i++) {
        const char *component = element + i * source_bytes;
        const float value =
            (float)read_component(component, source->component_type, packed->is_source_normalized);
        memcpy(packed->bytes + (index * source->width + i) * packed_bytes,
               packed->component_type == FLOAT ? (const void *)&value : component, packed_bytes);
    }
}

/* Packs element i at targets[i], or at i if `targets` is NULL. */
static bool pack_elements(struct gltf *gltf, struct elements *source, const uint32_t *targets,
                          const struct packed *packed) {
    const char *first = load_elements(gltf, source);
    for (size_t i = 0; first && i < (size_t)source->count; i++)
        pack_element(packed, targets ? targets[i] : i, source, first + i * source->stride);
    return first != NULL;
}

static bool read_sparse_indices(struct gltf *gltf, struct elements *indices, json_int_t element_count,
                                uint32_t *targets) {
    const char *first = load_elements(gltf, indices);
    for (size_t i = 0; first && i < (size_t)indices->count; i++) {
        targets[i] = (uint32_t)read_component(first + i * indices->stride, indices->component_type, false);
        if (targets[i] >= element_count)
            return error_set(gltf->error, "a sparse accessor replaces element %u of %lld", targets[i],
                             element_count);
    }
    return first != NULL;
}

/* A sparse accessor lists replacements for some of its base elements. */
static bool apply_sparse(struct gltf *gltf, json_t *sparse, const struct elements *base,
                         const struct packed *packed) {
    struct elements indices = {.width = 1};
    struct elements values = {.component_type = base->component_type, .width = base->width};
    if (json_unpack(sparse, "{s:I, s:{s:I, s?I, s:i}, s:{s:I, s?I}}", "count", &indices.count, "indices",
                    "bufferView", &indices.view, "byteOffset", &indices.offset, "componentType",
                    &indices.component_type, "values", "bufferView", &values.view, "byteOffset",
                    &values.offset) != 0 ||
        !is_unsigned(indices.component_type) || indices.count < 1 || indices.count > base->count)
        return error_set(gltf->error, "a sparse accessor has a bad count, indices or values");
    values.count = indices.count;
    uint32_t *targets = calloc((size_t)indices.count, sizeof *targets);
    if (!targets) return out_of_memory(gltf);
    const bool ok = read_sparse_indices(gltf, &indices, base->count, targets) &&
                    pack_elements(gltf, &values, targets, packed);
    free(targets);
    return ok;
}

/* Without a buffer view, the base elements are zeros. */
static bool repack_accessor(struct gltf *gltf, json_t *accessor, struct elements *base, int component_type) {
    const size_t size_bytes = (size_t)base->count * base->width * component_bytes(component_type);
    const struct packed packed = {calloc(size_bytes + 1, 1), component_type,
                                  json_is_true(json_object_get(accessor, "normalized"))};
    if (!packed.bytes) return out_of_memory(gltf);
    json_t *sparse = json_object_get(accessor, "sparse");
    const bool ok = (base->view == -1 || pack_elements(gltf, base, NULL, &packed)) &&
                    (!sparse || apply_sparse(gltf, sparse, base, &packed)) &&
                    set_accessor_data(gltf, accessor, packed.bytes, size_bytes, component_type);
    free(packed.bytes);
    return ok;
}

static bool suits_role(const char *type, int component_type, enum accessor_role role) {
    if (strcmp(type, roles[role].type) != 0 || component_bytes(component_type) == 0) return false;
    if (role == JOINTS && component_type == UNSIGNED_INT) return false;
    return !roles[role].is_integer || is_unsigned(component_type);
}

/* Validates an accessor, and leaves it tightly packed, not sparse, and of a type that Assimp reads. */
static bool prepare_accessor(struct gltf *gltf, const json_t *reference, enum accessor_role role) {
    if (!json_is_integer(reference))
        return error_set(gltf->error, "a reference to an accessor is not an index");
    const json_int_t index = json_integer_value(reference);
    json_t *accessor = get_item(gltf, "accessors", index), *sparse = NULL;
    if (!accessor) return false;
    struct elements base = {.view = -1, .width = roles[role].width};
    const char *type = "";
    json_error_t cause;
    if (json_unpack_ex(accessor, &cause, 0, "{s?I, s?I, s:I, s:i, s:s, s?o}", "bufferView", &base.view,
                       "byteOffset", &base.offset, "count", &base.count, "componentType",
                       &base.component_type, "type", &type, "sparse", &sparse) != 0)
        return error_set(gltf->error, "accessors[%lld] is damaged (%s)", index, cause.text);
    if (!suits_role(type, base.component_type, role))
        return error_set(gltf->error, "accessors[%lld] must hold %s of %s", index, roles[role].type,
                         roles[role].is_integer ? "unsigned integers" : "numbers");
    if (base.count < 1 || base.count > MAX_LEVEL_VERTICES)
        return error_set(gltf->error, "accessors[%lld] has a count of %lld; it must be from 1 to %d", index,
                         base.count, MAX_LEVEL_VERTICES);
    const int wanted_type = roles[role].is_integer ? base.component_type : FLOAT;

    /* An accessor without data gets them from Draco's decoder. If there is no Draco, Assimp rejects it. */
    if (base.view == -1 && !sparse)
        return wanted_type == base.component_type ||
               error_set(gltf->error,
                         "accessors[%lld] is both compressed and quantized; export with only one of those",
                         index);
    if (base.view != -1 && !locate_elements(gltf, &base)) return false;
    const bool is_packed = !sparse && wanted_type == base.component_type &&
                           base.stride == base.width * component_bytes(wanted_type);
    return is_packed || repack_accessor(gltf, accessor, &base, wanted_type);
}

/* The accessor must have passed prepare_accessor. */
static json_int_t accessor_count(const struct gltf *gltf, const json_t *reference) {
    return json_integer_value(
        json_object_get(get_item(gltf, "accessors", json_integer_value(reference)), "count"));
}

/* ---- Extensions */

/* True for the extensions that are read, and for those that cannot change the shape of a mesh. */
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
    /* A file may call this one optional, but ignoring it would lose all the instances but one. */
    if (strcmp(name, GPU_INSTANCING) == 0)
        return error_set(error, "the extension %s is not supported; export the file without GPU instances",
                         name);
    if (!is_required || is_supported(name)) return true;
    return error_set(error,
                     "the file requires the extension %.60s, which is not supported; export it without %s",
                     name, matches("*_meshopt_compression", name) ? "meshopt compression" : "that extension");
}

static bool check_extensions(const struct gltf *gltf, const char *key, bool is_required) {
    const json_t *names = json_object_get(gltf->root, key);
    if (names && !json_is_array(names)) return error_set(gltf->error, "%s is not a list", key);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!name) return error_set(gltf->error, "%s[%zu] is not a string", key, i);
        if (!check_extension(name, is_required, gltf->error)) return false;
    }
    return true;
}

/* ---- Meshes */

static bool prepare_attributes(struct gltf *gltf, json_t *primitive, bool is_skinned) {
    const char *needed = is_skinned ? "@(POSITION|JOINTS_*|WEIGHTS_*)" : "POSITION";
    json_t *attributes = json_object_get(primitive, "attributes");
    json_t *extensions = json_object_get(primitive, "extensions");
    keep_only_keys(attributes, needed);
    keep_only_keys(extensions, DRACO);
    keep_only_keys(json_object_get(json_object_get(extensions, DRACO), "attributes"), needed);
    if (is_skinned && !(json_object_get(attributes, "JOINTS_0") && json_object_get(attributes, "WEIGHTS_0")))
        return error_set(gltf->error, "a node has a skin, but its mesh has no joints or weights; export the "
                                      "file without skinning");
    const char *name;
    json_t *accessor;
    json_object_foreach(attributes, name, accessor) {
        if (!prepare_accessor(gltf, accessor, *name == 'P' ? POSITIONS : *name == 'J' ? JOINTS : WEIGHTS))
            return false;
    }
    return true;
}

/* Appends a reduced copy of the primitive to `primitives`, unless it has only points or lines. */
static bool copy_primitive(struct gltf *gltf, json_t *primitive, bool is_skinned, json_t *primitives) {
    json_int_t mode = MODE_TRIANGLES;
    json_t *positions = NULL, *indices = NULL;
    if (json_unpack(primitive, "{s?I, s:{s?o}, s?o}", "mode", &mode, "attributes", "POSITION", &positions,
                    "indices", &indices) != 0 ||
        mode < 0 || mode > MODE_TRIANGLE_FAN)
        return error_set(gltf->error, "a primitive has a bad mode or attributes");
    if (mode < MODE_TRIANGLES || !positions) return true;
    json_t *copy = json_deep_copy(primitive);
    if (json_array_append_new(primitives, copy) != 0) return out_of_memory(gltf);
    keep_only_keys(copy, "@(mode|attributes|indices|extensions)");
    if (!prepare_attributes(gltf, copy, is_skinned) || (indices && !prepare_accessor(gltf, indices, INDICES)))
        return false;

    /* Assimp subtracts 2 from the length of a strip or fan without checking for underflow. */
    return mode == MODE_TRIANGLES || accessor_count(gltf, indices ? indices : positions) >= 3 ||
           error_set(gltf->error, "a strip or fan of triangles has fewer than three corners");
}

/* Points the node at a reduced copy of its mesh. Assimp stores the bones in the mesh, so there is one copy
 * for each skin that the mesh is used with. `skin_index` is -1 without a skin. */
static bool prepare_mesh(struct gltf *gltf, json_t *node, json_int_t mesh_index, json_int_t skin_index) {
    const json_t *mesh = get_item(gltf, "meshes", mesh_index);
    if (!mesh) return false;
    const json_t *morph_weights = json_object_get(json_object_get(node, "weights") ? node : mesh, "weights");
    for (size_t i = 0; i < json_array_size(morph_weights); i++)
        gltf->file->has_shape_keys |= json_number_value(json_array_get(morph_weights, i)) != 0;
    char key[48];
    (void)snprintf(key, sizeof key, "%lld %lld", mesh_index, skin_index);
    if (!json_object_get(gltf->new_mesh_indices, key)) {
        const json_t *primitives = json_object_get(mesh, "primitives");
        if (!json_is_array(primitives))
            return error_set(gltf->error, "meshes[%lld] has no list of primitives", mesh_index);
        json_t *copies = json_array();
        json_object_set_new(gltf->new_mesh_indices, key,
                            json_integer((json_int_t)json_array_size(gltf->new_meshes)));
        if (json_array_append_new(gltf->new_meshes, json_pack("{s:o}", "primitives", copies)) != 0)
            return out_of_memory(gltf);
        for (size_t i = 0; i < json_array_size(primitives); i++)
            if (!copy_primitive(gltf, json_array_get(primitives, i), skin_index >= 0, copies)) return false;
    }
    return json_object_set(node, "mesh", json_object_get(gltf->new_mesh_indices, key)) == 0 ||
           out_of_memory(gltf);
}

/* ---- Nodes and skins */

static bool check_node_list(const struct gltf *gltf, const json_t *owner, const char *key) {
    const json_t *list = json_object_get(owner, key);
    if (list && !json_is_array(list)) return error_set(gltf->error, "\"%s\" is not a list of nodes", key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *index = json_array_get(list, i);
        if (!json_is_integer(index)) return error_set(gltf->error, "\"%s\" is not a list of nodes", key);
        if (!get_item(gltf, "nodes", json_integer_value(index))) return false;
    }
    return true;
}

static bool prepare_transform(const struct gltf *gltf, json_t *node, size_t index) {
    static const struct {
        const char *key, *format;
    } vectors[] = {{"matrix", "[FFFFFFFFFFFFFFFF]"},
                   {"translation", "[FFF]"},
                   {"rotation", "[FFFF]"},
                   {"scale", "[FFF]"}};
    if (json_object_get(node, "matrix") &&
        (json_object_get(node, "translation") || json_object_get(node, "rotation") ||
         json_object_get(node, "scale")))
        return error_set(gltf->error,
                         "nodes[%zu] has both a matrix and a translation, rotation or scale; remove one",
                         index);
    for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++) {
        json_t *vector = json_object_get(node, vectors[i].key);
        if (vector && json_unpack_ex(vector, NULL, JSON_VALIDATE_ONLY | JSON_STRICT, vectors[i].format) != 0)
            return error_set(gltf->error, "nodes[%zu].%s must be %zu numbers", index, vectors[i].key,
                             strlen(vectors[i].format) - strlen("[]"));
    }

    /* Assimp would turn the rounding error of a quaternion such as [0, 0.7, 0, 0.7] into a scale. */
    double x = 0, y = 0, z = 0, w = 1;
    (void)json_unpack(node, "{s?[FFFF]}", "rotation", &x, &y, &z, &w);
    const double length = sqrt(x * x + y * y + z * z + w * w);
    if (fabs(length - 1) > 0.05)
        return error_set(gltf->error, "nodes[%zu].rotation is not a unit quaternion", index);
    return fabs(length - 1) < 1e-6 ||
           json_object_set_new(node, "rotation",
                               json_pack("[ffff]", x / length, y / length, z / length, w / length)) == 0 ||
           out_of_memory(gltf);
}

static bool prepare_node(struct gltf *gltf, size_t index) {
    json_t *node = get_item(gltf, "nodes", (json_int_t)index);
    if (!node) return false;
    json_int_t mesh = 0, skin = -1;
    if (json_unpack(node, "{s?I, s?I}", "mesh", &mesh, "skin", &skin) != 0)
        return error_set(gltf->error, "the mesh or skin of nodes[%zu] is not an index", index);
    if (json_object_get(json_object_get(node, "extensions"), GPU_INSTANCING))
        return check_extension(GPU_INSTANCING, true, gltf->error);
    if (!prepare_transform(gltf, node, index) || !check_node_list(gltf, node, "children")) return false;
    if (json_object_get(node, "mesh") && !prepare_mesh(gltf, node, mesh, skin)) return false;
    keep_only_keys(node, "@(children|mesh|skin|matrix|translation|rotation|scale)");

    /* Assimp's bones refer to their joints by name, so each node needs a unique one. */
    return json_object_set_new(node, "name", json_sprintf("%zu", index)) == 0 || out_of_memory(gltf);
}

/* The specification's default for a skin's inverse bind matrices is the identity, which Assimp lacks. */
static bool add_identity_matrices(const struct gltf *gltf, json_t *skin, size_t count) {
    float(*matrices)[16] = calloc(count, sizeof *matrices);
    if (!matrices) return out_of_memory(gltf);
    for (size_t i = 0; i < count; i++)
        matrices[i][0] = matrices[i][5] = matrices[i][10] = matrices[i][15] = 1;
    json_t *accessor = json_pack("{s:s, s:I}", "type", "MAT4", "count", (json_int_t)count);
    const json_int_t index = append_item(gltf, "accessors", accessor);
    const bool ok = index >= 0 &&
                    set_accessor_data(gltf, accessor, matrices, count * sizeof *matrices, FLOAT) &&
                    json_object_set_new(skin, "inverseBindMatrices", json_integer(index)) == 0;
    free(matrices);
    return ok || out_of_memory(gltf);
}

static bool prepare_skin(struct gltf *gltf, size_t index) {
    json_t *skin = get_item(gltf, "skins", (json_int_t)index);
    if (!skin || !check_node_list(gltf, skin, "joints")) return false;
    const size_t joint_count = json_array_size(json_object_get(skin, "joints"));
    if (joint_count == 0) return error_set(gltf->error, "skins[%zu] has no joints", index);
    const json_t *matrices = json_object_get(skin, "inverseBindMatrices");
    if (!matrices) return add_identity_matrices(gltf, skin, joint_count);
    return prepare_accessor(gltf, matrices, MATRICES) &&
           (accessor_count(gltf, matrices) >= (json_int_t)joint_count ||
            error_set(gltf->error, "skins[%zu] has fewer matrices than joints", index));
}

/* ---- The file */

static bool prepare_version_2(struct gltf *gltf) {
    json_int_t scene_index = 0;
    if (json_unpack(gltf->root, "{s?I}", "scene", &scene_index) != 0)
        return error_set(gltf->error, "\"scene\" is not an index");
    if (!json_object_get(gltf->root, "scenes")) return error_set(gltf->error, "the file has no scene");
    const json_t *scene = get_item(gltf, "scenes", scene_index);
    if (!scene || !check_node_list(gltf, scene, "nodes")) return false;
    for (size_t i = 0; i < json_array_size(json_object_get(gltf->root, "nodes")); i++)
        if (!prepare_node(gltf, i)) return false;
    for (size_t i = 0; i < json_array_size(json_object_get(gltf->root, "skins")); i++)
        if (!prepare_skin(gltf, i)) return false;
    keep_only_keys(gltf->root, "@(asset|extensionsUsed|extensionsRequired|scene|scenes|nodes|skins|accessors|"
                               "bufferViews|buffers)");
    return json_object_set(gltf->root, "meshes", gltf->new_meshes) == 0 || out_of_memory(gltf);
}

/* Returns the JSON for Assimp, which the caller frees, or NULL. glTF 1 has a different structure, and only
 * its extensions are checked. */
static char *rewrite_json(struct model_file *file, struct bytes text, struct bytes binary_chunk,
                          struct error *error) {
    struct gltf gltf = {.file = file,
                        .root = parse_json(text, error),
                        .new_meshes = json_array(),
                        .new_mesh_indices = json_object(),
                        .binary_chunk = binary_chunk,
                        .error = error};
    const json_t *version = json_object_get(json_object_get(gltf.root, "asset"), "version");
    const bool is_version_2 =
        json_is_string(version) ? *json_string_value(version) == '2' : floor(json_number_value(version)) == 2;
    const bool ok = gltf.root && check_extensions(&gltf, "extensionsRequired", true) &&
                    check_extensions(&gltf, "extensionsUsed", false) &&
                    (!is_version_2 || prepare_version_2(&gltf));
    char *json = ok ? json_dumps(gltf.root, JSON_COMPACT) : NULL;
    if (ok && !json) out_of_memory(&gltf);
    json_decref(gltf.root);
    json_decref(gltf.new_meshes);
    json_decref(gltf.new_mesh_indices);
    free(gltf.cached_buffer.at);
    return json;
}

bool preprocess_gltf(struct model_file *file, struct error *error) {
    char *json = rewrite_json(file, file->bytes, (struct bytes){0}, error);
    if (!json) return false;
    free(file->bytes.at);
    file->bytes = (struct bytes){json, strlen(json)};
    return true;
}

/* A GLB is this header, the JSON padded with spaces to a multiple of 4 bytes, and then the binary chunk. */
struct glb_header {
    uint32_t magic, version, file_bytes, json_bytes, json_type;
};

enum { CHUNK_HEADER_BYTES = 8 };

static bool rebuild_glb(struct bytes *bytes, struct glb_header header, const char *json, struct bytes rest,
                        struct error *error) {
    const size_t json_bytes = (strlen(json) + 3) / 4 * 4, size = sizeof header + json_bytes + rest.size;
    char *glb = size <= INT32_MAX ? calloc(size + 1, 1) : NULL;
    if (!glb) return error_set(error, "the file is too large to read");
    header.file_bytes = (uint32_t)size;
    header.json_bytes = (uint32_t)json_bytes;
    memcpy(glb, &header, sizeof header);
    (void)snprintf(glb + sizeof header, json_bytes + 1, "%-*s", (int)json_bytes, json);
    memcpy(glb + sizeof header + json_bytes, rest.at, rest.size);
    free(bytes->at);
    *bytes = (struct bytes){glb, size};
    return true;
}

bool preprocess_glb(struct model_file *file, struct error *error) {
    struct glb_header header;
    if (file->bytes.size < sizeof header) return error_set(error, TRUNCATED);
    memcpy(&header, file->bytes.at, sizeof header);
    if (header.file_bytes > file->bytes.size || header.json_bytes > file->bytes.size - sizeof header)
        return error_set(error, TRUNCATED);
    const size_t json_end = (sizeof header + header.json_bytes + 3) / 4 * 4;
    const size_t rest_start = json_end < file->bytes.size ? json_end : file->bytes.size;
    const struct bytes text = {file->bytes.at + sizeof header, header.json_bytes};
    const struct bytes rest = {file->bytes.at + rest_start, file->bytes.size - rest_start};
    struct bytes binary_chunk = {0};
    if (rest.size > CHUNK_HEADER_BYTES)
        binary_chunk = (struct bytes){rest.at + CHUNK_HEADER_BYTES, rest.size - CHUNK_HEADER_BYTES};
    char *json = rewrite_json(file, text, binary_chunk, error);
    const bool ok = json && rebuild_glb(&file->bytes, header, json, rest, error);
    free(json);
    return ok;
}
