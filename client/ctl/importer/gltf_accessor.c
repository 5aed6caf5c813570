#include "client/ctl/importer/gltf_accessor.h"

#include <math.h>
#include <resolv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/importer/file_system.h"
#include "shm/validate/level_ranges.h"

#define DATA_URI "data:application/octet-stream;base64,"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "glTF's numbers are copied as they are");

enum { BYTE = 5120, UNSIGNED_BYTE, SHORT, UNSIGNED_SHORT, UNSIGNED_INT = 5125, FLOAT };

static const struct use_rule {
    const char *type;
    size_t width;
    bool is_index;
} rules[] = {[USE_POSITIONS] = {"VEC3", 3, false},
             [USE_INDICES] = {"SCALAR", 1, true},
             [USE_JOINTS] = {"VEC4", 4, true},
             [USE_WEIGHTS] = {"VEC4", 4, false},
             [USE_MATRICES] = {"MAT4", 16, false}};

/* Elements in a buffer view. */
struct run {
    json_int_t view, offset, count; /* view -1: there is none */
    int component;
    size_t width;
    /* locate() fills these in. */
    json_int_t buffer;
    size_t start, stride;
};

json_t *gltf_item(const struct gltf *gltf, const char *array, json_int_t index) {
    json_t *item = json_array_get(json_object_get(gltf->root, array), (size_t)index);
    if (json_is_object(item)) return item;
    error_set(gltf->error, "it names %s[%lld], which is not there", array, index);
    return NULL;
}

static size_t bytes_of(int component) {
    if (component == BYTE || component == UNSIGNED_BYTE) return 1;
    if (component == SHORT || component == UNSIGNED_SHORT) return 2;
    return component == UNSIGNED_INT || component == FLOAT ? 4 : 0;
}

static bool is_unsigned(int component) {
    return component == UNSIGNED_BYTE || component == UNSIGNED_SHORT || component == UNSIGNED_INT;
}

static bool is_size(json_int_t value) { return value >= 0 && value <= UINT32_MAX; }

static bool locate(const struct gltf *gltf, struct run *run) {
    json_t *view = gltf_item(gltf, "bufferViews", run->view);
    if (!view) return false;
    const json_int_t element_bytes = (json_int_t)run->width * (json_int_t)bytes_of(run->component);
    json_int_t offset = 0, length = 0, stride = 0;
    const bool is_read = json_unpack(view, "{s:I, s?I, s:I, s?I}", "buffer", &run->buffer, "byteOffset",
                                     &offset, "byteLength", &length, "byteStride", &stride) == 0;
    if (stride == 0) stride = element_bytes;
    if (!is_read || !is_size(offset) || !is_size(length) || !is_size(stride) || stride < element_bytes)
        return error_set(gltf->error, "bufferViews[%lld] has a bad buffer, offset, length or stride",
                         run->view);
    if (!is_size(run->offset) || run->offset + (run->count - 1) * stride + element_bytes > length)
        return error_set(gltf->error, "an accessor reaches outside bufferViews[%lld]", run->view);
    run->start = (size_t)(offset + run->offset);
    run->stride = (size_t)stride;
    return true;
}

/* ---- Buffers */

static struct bytes decode_uri(const char *uri) {
    const char *mark = strstr(uri, ";base64,");
    struct bytes bytes = {.at = mark ? malloc(strlen(uri)) : NULL};
    const int size =
        bytes.at ? b64_pton(mark + strlen(";base64,"), (unsigned char *)bytes.at, strlen(uri)) : 0;
    bytes.size = size > 0 ? (size_t)size : 0;
    return bytes;
}

static struct bytes read_beside(const char *path, const char *uri) {
    struct bytes bytes = {0};
    FILE *file = open_beside(path, uri);
    if (!file) return bytes;
    const long size = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
    bytes.at = size > 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc((size_t)size) : NULL;
    if (bytes.at) bytes.size = fread(bytes.at, 1, (size_t)size, file);
    (void)fclose(file);
    return bytes;
}

/* The run's first byte, which lasts until the next call. NULL after a refusal. */
static const char *load(struct gltf *gltf, struct run *run) {
    const json_t *buffer = locate(gltf, run) ? gltf_item(gltf, "buffers", run->buffer) : NULL;
    if (!buffer) return NULL;
    const char *uri = json_string_value(json_object_get(buffer, "uri"));
    if (uri && (!gltf->loaded.at || gltf->loaded_index != run->buffer)) {
        free(gltf->loaded.at);
        gltf->loaded = strncmp(uri, "data:", 5) == 0 ? decode_uri(uri) : read_beside(gltf->path, uri);
        gltf->loaded_index = run->buffer;
    }
    const struct bytes *bytes = uri ? &gltf->loaded : &gltf->binary_chunk;
    const size_t end =
        run->start + (size_t)(run->count - 1) * run->stride + run->width * bytes_of(run->component);
    if (end <= bytes->size) return bytes->at + run->start;
    error_set(gltf->error, "buffers[%lld] (%.60s) is missing, damaged or cut short", run->buffer,
              uri ? uri : "in the GLB");
    return NULL;
}

/* Gives the index of the new item, or -1. */
static json_int_t append(const struct gltf *gltf, const char *name, json_t *item) {
    if (!json_object_get(gltf->root, name)) json_object_set_new(gltf->root, name, json_array());
    json_t *array = json_object_get(gltf->root, name);
    return json_array_append_new(array, item) == 0 ? (json_int_t)json_array_size(array) - 1 : -1;
}

/* Points the accessor at a new buffer that holds those bytes. */
static bool store(const struct gltf *gltf, json_t *accessor, const void *bytes, size_t size_bytes,
                  int component) {
    const size_t capacity = (size_bytes + 2) / 3 * 4 + 1;
    char *text = malloc(capacity);
    const bool is_encoded = text && b64_ntop(bytes, size_bytes, text, capacity) >= 0;
    const json_int_t length = (json_int_t)size_bytes;
    const json_int_t buffer =
        is_encoded
            ? append(gltf, "buffers", json_pack("{s:s+, s:I}", "uri", DATA_URI, text, "byteLength", length))
            : -1;
    free(text);
    const json_int_t view =
        append(gltf, "bufferViews", json_pack("{s:I, s:I}", "buffer", buffer, "byteLength", length));
    json_object_del(accessor, "sparse");
    json_object_del(accessor, "normalized");
    json_t *fields =
        json_pack("{s:I, s:i, s:i}", "bufferView", view, "byteOffset", 0, "componentType", component);
    return (json_object_update_new(accessor, fields) == 0 && buffer >= 0 && view >= 0) ||
           error_set(gltf->error, "out of memory");
}

/* ---- Values */

/* An accessor's values as they are rewritten. */
struct packed {
    char *bytes;
    int component;
    bool is_normalized; /* the source is */
};

static double read_component(const char *at, int component, bool is_normalized) {
    union {
        int8_t i8;
        int16_t i16;
        uint32_t u32;
        float f32;
    } value = {.u32 = 0};
    memcpy(&value, at, bytes_of(component));
    if (component == FLOAT) return value.f32;
    const double whole = component == BYTE ? value.i8 : component == SHORT ? value.i16 : (double)value.u32;
    const int bits = 8 * (int)bytes_of(component) - !is_unsigned(component);
    return is_normalized ? fmax(whole / (ldexp(1, bits) - 1), -1) : whole;
}

static void put_element(const struct packed *packed, size_t index, const struct run *run,
                        const char *element) {
    const size_t source_bytes = bytes_of(run->component), target_bytes = bytes_of(packed->component);
    for (size_t i = 0; i < run->width; i++) {
        const char *source = element + i * source_bytes;
        const float value = (float)read_component(source, run->component, packed->is_normalized);
        memcpy(packed->bytes + (index * run->width + i) * target_bytes,
               packed->component == FLOAT ? (const void *)&value : source, target_bytes);
    }
}

static bool put_base(struct gltf *gltf, struct run *base, const struct packed *packed) {
    if (base->view == -1) return true;
    const char *first = load(gltf, base);
    for (size_t i = 0; first && i < (size_t)base->count; i++)
        put_element(packed, i, base, first + i * base->stride);
    return first != NULL;
}

static bool put_sparse_values(struct gltf *gltf, struct run *indices, struct run *values, uint32_t *targets,
                              json_int_t count, const struct packed *packed) {
    const char *first = load(gltf, indices);
    if (!first) return false;
    for (size_t i = 0; i < (size_t)indices->count; i++) {
        targets[i] = (uint32_t)read_component(first + i * indices->stride, indices->component, false);
        if (targets[i] >= count)
            return error_set(gltf->error, "a sparse accessor replaces element %u of %lld", targets[i], count);
    }
    first = load(gltf, values);
    for (size_t i = 0; first && i < (size_t)indices->count; i++)
        put_element(packed, targets[i], values, first + i * values->stride);
    return first != NULL;
}

static bool put_sparse(struct gltf *gltf, json_t *sparse, const struct run *base,
                       const struct packed *packed) {
    if (!sparse) return true;
    struct run indices = {.width = 1}, values = {.component = base->component, .width = base->width};
    if (json_unpack(sparse, "{s:I, s:{s:I, s?I, s:i}, s:{s:I, s?I}}", "count", &indices.count, "indices",
                    "bufferView", &indices.view, "byteOffset", &indices.offset, "componentType",
                    &indices.component, "values", "bufferView", &values.view, "byteOffset",
                    &values.offset) != 0 ||
        !is_unsigned(indices.component) || indices.count < 1 || indices.count > base->count)
        return error_set(gltf->error, "a sparse accessor has a bad count, indices or values");
    values.count = indices.count;
    uint32_t *targets = calloc((size_t)indices.count, sizeof *targets);
    const bool ok = targets ? put_sparse_values(gltf, &indices, &values, targets, base->count, packed)
                            : error_set(gltf->error, "out of memory");
    free(targets);
    return ok;
}

static bool repack(struct gltf *gltf, json_t *accessor, struct run *base, int component) {
    const size_t size_bytes = (size_t)base->count * base->width * bytes_of(component);
    const struct packed packed = {calloc(size_bytes, 1), component,
                                  json_is_true(json_object_get(accessor, "normalized"))};
    if (!packed.bytes) return error_set(gltf->error, "out of memory");
    const bool ok = put_base(gltf, base, &packed) &&
                    put_sparse(gltf, json_object_get(accessor, "sparse"), base, &packed) &&
                    store(gltf, accessor, packed.bytes, size_bytes, component);
    free(packed.bytes);
    return ok;
}

static bool suits(const struct run *run, const char *type, enum accessor_use use) {
    if (strcmp(type, rules[use].type) != 0 || bytes_of(run->component) == 0) return false;
    if (use == USE_JOINTS && run->component == UNSIGNED_INT) return false;
    return !rules[use].is_index || is_unsigned(run->component);
}

bool mend_accessor(struct gltf *gltf, const json_t *index, enum accessor_use use) {
    if (!json_is_integer(index))
        return error_set(gltf->error, "an accessor is named by what is not an index");
    const json_int_t number = json_integer_value(index);
    json_t *accessor = gltf_item(gltf, "accessors", number), *sparse = NULL;
    if (!accessor) return false;
    struct run run = {.view = -1, .width = rules[use].width};
    const char *type = "";
    json_error_t err;
    if (json_unpack_ex(accessor, &err, 0, "{s?I, s?I, s:I, s:i, s:s, s?o}", "bufferView", &run.view,
                       "byteOffset", &run.offset, "count", &run.count, "componentType", &run.component,
                       "type", &type, "sparse", &sparse) != 0)
        return error_set(gltf->error, "accessors[%lld] is damaged (%s)", number, err.text);
    if (!suits(&run, type, use))
        return error_set(gltf->error, "accessors[%lld] must hold %s%s", number, rules[use].type,
                         rules[use].is_index ? " of unsigned integers" : " of numbers");
    if (run.count < 1 || run.count > MAX_LEVEL_VERTICES)
        return error_set(gltf->error, "accessors[%lld] has a count of %lld; it must be from 1 to %d", number,
                         run.count, MAX_LEVEL_VERTICES);
    const int component = rules[use].is_index ? run.component : FLOAT;
    if (run.view == -1 && !sparse) /* Draco fills it in, or else Assimp refuses it. */
        return component == run.component ||
               error_set(gltf->error,
                         "accessors[%lld] is both compressed and quantized; export it with only one of those",
                         number);
    if (run.view != -1 && !locate(gltf, &run)) return false;
    const bool is_plain =
        !sparse && component == run.component && run.stride == run.width * bytes_of(component);
    return is_plain || repack(gltf, accessor, &run, component);
}

json_t *add_identity_matrices(struct gltf *gltf, size_t count) {
    float(*matrices)[16] = calloc(count + 1, sizeof *matrices);
    for (size_t i = 0; matrices && i < count; i++)
        matrices[i][0] = matrices[i][5] = matrices[i][10] = matrices[i][15] = 1;
    json_t *accessor = json_pack("{s:s, s:I}", "type", "MAT4", "count", (json_int_t)count);
    const json_int_t index = append(gltf, "accessors", accessor);
    const bool ok = matrices && index >= 0 ? store(gltf, accessor, matrices, count * sizeof *matrices, FLOAT)
                                           : error_set(gltf->error, "out of memory");
    free(matrices);
    return ok ? json_integer(index) : NULL;
}
