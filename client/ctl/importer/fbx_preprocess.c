#include "client/ctl/importer/fbx_preprocess.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "client/ctl/importer/fbx_connections.h"
#include "client/ctl/importer/fbx_pose.h"

#define TEXT_OF(value) (int)((value).size_bytes < 40 ? (value).size_bytes : 40), (value).at
#define COMMA_HINT "; if it has decimal commas, export it as binary"

enum { FIRST_VERSION = 7100, FIRST_PROPERTY_VALUE = 4, MOST_DEFLATE_RATIO = 1032 };

struct sieve {
    bool has_objects;
    struct error *error;
};

/* ---- Numbers */

/* Assimp reads a number of over 31 characters as 0. */
static void shorten(struct fbx_value value, double number) {
    char shorter[32];
    if (value.size_bytes < sizeof shorter) return;
    const int length = snprintf(shorter, sizeof shorter, "%.17g", number);
    memset(value.at, ' ', value.size_bytes);
    memcpy(value.at, shorter, (size_t)length);
}

/* The owner is the name under which a person finds the values. */
static bool sift_numbers(const struct fbx_record *record, size_t first, size_t count, struct fbx_value owner,
                         struct error *error) {
    for (size_t i = first; i < record->value_count; i++) {
        const struct fbx_value value = record->values[i];
        double number;
        if (fbx_number(value, &number))
            shorten(value, number);
        else if (value.type == FBX_WORD)
            return refuse_record(error, record, "%.*s holds \"%.*s\", which is not a number such as -1.5",
                                 TEXT_OF(owner), TEXT_OF(value));
        else
            return refuse_record(error, record, "%.*s holds what is not a finite number", TEXT_OF(owner));
    }
    const size_t found = record->value_count > first ? record->value_count - first : 0;
    return found == count ||
           refuse_record(error, record, "%.*s has %zu numbers, and should have %zu%s", TEXT_OF(owner), found,
                         count, found > count && record->line ? COMMA_HINT : "");
}

/* ---- Properties */

static bool sift_property(const struct fbx_record *record, struct error *error) {
    static const char *const scalars[] = {"RotationOrder", "RotationActive",  "RotationSpaceForLimitOnly",
                                          "InheritType",   "UnitScaleFactor", "UpAxis",
                                          "UpAxisSign",    "FrontAxis",       "FrontAxisSign",
                                          "CoordAxis",     "CoordAxisSign",   NULL};
    /* Assimp passes over a property of a type that it does not know. */
    static const char *const scalar_types[] = {
        "bool",   "Bool",   "int",   "Int",   "Integer",         "enum", "Enum",
        "double", "Number", "float", "Float", "UnitScaleFactor", NULL};
    static const char *const vector_types[] = {"Vector3D",     "Vector",      "Lcl Translation",
                                               "Lcl Rotation", "Lcl Scaling", NULL};
    const struct fbx_value name = fbx_value_at(record, 0), type = fbx_value_at(record, 1);
    const bool is_scalar = fbx_is_among(name, scalars), is_of_pose = fbx_is_among(name, fbx_pose_properties);
    if (!is_scalar && !is_of_pose) return true;
    if (!fbx_is_among(type, is_scalar ? scalar_types : vector_types))
        return refuse_record(error, record, "%.*s has the unknown type \"%.*s\"; export it again",
                             TEXT_OF(name), TEXT_OF(type));
    if (!sift_numbers(record, FIRST_PROPERTY_VALUE, is_scalar ? 1 : 3, name, error)) return false;
    if (is_of_pose) *name.at = (char)tolower((unsigned char)*name.at);
    return true;
}

/* A node takes the properties that it lacks from a template, but Assimp passes on only the node's own. */
static bool check_node_default(const struct fbx_record *record, struct error *error) {
    static const char *const switches[] = {"RotationActive", "RotationSpaceForLimitOnly", "InheritType",
                                           NULL};
    static const char *const scalings[] = {"Lcl Scaling", "GeometricScaling", NULL};
    const struct fbx_value name = fbx_value_at(record, 0);
    if (!fbx_is_among(name, switches) && !fbx_is_among(name, fbx_pose_properties)) return true;
    const double usual = fbx_is_among(name, scalings) ? 1 : 0;
    for (size_t i = FIRST_PROPERTY_VALUE; i < record->value_count; i++) {
        double number;
        if (!fbx_number(record->values[i], &number) || number != usual)
            return refuse_record(error, record,
                                 "its template for nodes has an unusual %.*s; export it as glTF",
                                 TEXT_OF(name));
    }
    return true;
}

/* ---- Meshes */

static bool is_shape_array(const struct fbx_record *record) {
    return (fbx_is_named(record, "Vertices") || fbx_is_named(record, "PolygonVertexIndex")) &&
           fbx_is_named(record->parent, "Geometry") && fbx_equals(fbx_value_at(record->parent, 2), "Mesh");
}

/* A negative index ends each polygon. */
static bool check_last_index(const struct fbx_record *array, struct fbx_value last, struct error *error) {
    double index;
    return !fbx_is_named(array, "PolygonVertexIndex") || !fbx_number(last, &index) || index < 0 ||
           refuse_record(
               error, array,
               "the last polygon of a PolygonVertexIndex has no negative index to end it; export it again");
}

/* The array's own value is its length after a star, and its child "a" holds the numbers. */
static bool sift_text_array(const struct fbx_record *numbers, struct error *error) {
    const struct fbx_record *array = numbers->parent;
    const struct fbx_value length = fbx_value_at(array, 0);
    const size_t count = *length.at == '*' ? strtoul(length.at + 1, NULL, 10) : numbers->value_count;
    return sift_numbers(numbers, 0, count, array->name, error) &&
           (count == 0 || check_last_index(array, fbx_value_at(numbers, count - 1), error));
}

/* Gives exactly that many bytes, which the caller frees, or NULL. */
static char *unpack(const struct fbx_array_header *header, const char *stored, size_t size_bytes) {
    if (size_bytes / MOST_DEFLATE_RATIO > header->size_bytes) return NULL;
    char *bytes = malloc(size_bytes);
    uLongf unpacked_bytes = header->is_deflated ? size_bytes : header->size_bytes;
    const bool ok = bytes &&
                    (!header->is_deflated || uncompress((Bytef *)bytes, &unpacked_bytes,
                                                        (const Bytef *)stored, header->size_bytes) == Z_OK) &&
                    unpacked_bytes == size_bytes;
    if (ok) return header->is_deflated ? bytes : memcpy(bytes, stored, size_bytes);
    free(bytes);
    return NULL;
}

static bool check_binary_array(const struct fbx_record *array, struct error *error) {
    const struct fbx_value value = fbx_value_at(array, 0);
    if (value.type != 'i' && value.type != 'f' && value.type != 'd') return true; /* Assimp refuses it. */
    struct fbx_array_header header;
    memcpy(&header, value.at, sizeof header);
    if (header.count == 0) return true;
    const size_t element_bytes = value.type == 'd' ? sizeof(double) : sizeof(int32_t);
    char *elements = unpack(&header, value.at + sizeof header, header.count * element_bytes);
    if (!elements)
        return error_set(error, "it is damaged: an array of %.*s does not unpack to its %u numbers",
                         TEXT_OF(array->name), header.count);
    const struct fbx_value last = {(char)toupper(value.type), elements + (header.count - 1) * element_bytes,
                                   element_bytes};
    const bool ok = check_last_index(array, last, error);
    free(elements);
    return ok;
}

static bool check_geometry(const struct fbx_record *record, struct error *error) {
    static const char *const curved[] = {"NurbsSurface", "TrimNurbsSurface", "Nurbs",
                                         "Patch",        "Subdiv",           NULL};
    return !fbx_is_among(fbx_value_at(record, 2), curved) ||
           refuse_record(error, record,
                         "it has a curved surface; export it as polygons, and not as NURBS or patches");
}

/* ---- The file */

static bool check_version(const struct fbx_record *record, struct error *error) {
    double version;
    return !fbx_number(fbx_value_at(record, 0), &version) || version >= FIRST_VERSION ||
           error_set(error, "it is older than FBX 2011; export it as a later version");
}

static bool sift_record(const struct fbx_record *record, void *context) {
    struct sieve *sieve = context;
    const struct fbx_record *parent = record->parent, *owner = parent ? parent->parent : NULL;
    sieve->has_objects |= fbx_is_named(record, "Objects");
    if (fbx_is_named(record, "FBXVersion")) return check_version(record, sieve->error);
    if (fbx_is_named(record, "Geometry")) return check_geometry(record, sieve->error);
    if (fbx_is_named(record, "P") && (fbx_is_named(owner, "Model") || fbx_is_named(owner, "GlobalSettings")))
        return sift_property(record, sieve->error);
    if (fbx_is_named(record, "P") && fbx_is_named(owner, "PropertyTemplate") &&
        fbx_equals(fbx_value_at(owner, 0), "FbxNode"))
        return check_node_default(record, sieve->error);
    if (parent && fbx_is_named(record, "a") && is_shape_array(parent))
        return sift_text_array(record, sieve->error);
    return !is_shape_array(record) || check_binary_array(record, sieve->error);
}

bool preprocess_fbx(struct bytes *bytes, bool is_binary, struct error *error) {
    struct sieve sieve = {.error = error};
    return walk_fbx(bytes, is_binary, sift_record, &sieve, error) &&
           (sieve.has_objects || error_set(error, "it is cut short, or is not an FBX of 2011 or later")) &&
           check_fbx_connections(bytes, is_binary, error);
}
