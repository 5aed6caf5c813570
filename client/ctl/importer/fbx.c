/* Validates an FBX file, binary or ASCII, and prepares it for Assimp. It guards against these faults of
 * Assimp:
 *
 * - A number is read only up to its first unexpected character, and as 0 if it has over 31 characters.
 * - An array's stated length and a property's extra values are ignored.
 * - Curved surfaces are dropped, as is a last polygon without its end marker.
 * - A connection to a missing object is skipped, and a cycle of connections overflows the stack.
 * - Node transforms are computed wrongly. See fbx_transform.c. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <zlib.h>

#include "client/ctl/importer/importer.h"
#include "shm/base/array.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "FBX's numbers are copied without swapping bytes");

#define SPACES " \t\r\n\f"
#define EXPORT_AGAIN "; export the file again"

/* The arguments of "%.*s" for at most 40 bytes of a value. */
#define TEXT_OF(value) (int)((value).size_bytes < 40 ? (value).size_bytes : 40), (value).start

enum {
    MAX_DEPTH = 64,
    BYTE_ORDER_OFFSET = 22, /* in a binary file's header */
    VERSION_OFFSET = 23,
    MIN_VERSION = 7100,          /* FBX 2011 */
    FIRST_64_BIT_VERSION = 7500, /* from which a binary record's header has 64-bit fields */
    FIRST_PROPERTY_VALUE = 4,    /* after a property's name, type, label and flags */
    MAX_DEFLATE_RATIO = 1032,
};

/* ---- Records. Both forms of FBX are a tree of records, each with a name, a list of values and children. */

/* A value's type is its letter in the binary form. TYPE_WORD is our own, for an unquoted ASCII value. */
enum { TYPE_WORD = 'w', TYPE_STRING = 'S' };

struct value {
    char type;
    char *start; /* in the file's bytes: a string's text, a word, or what follows a binary value's type */
    size_t size_bytes;
};

/* A record exists only while it and its children are being visited. */
struct record {
    const struct record *parent; /* NULL at the top level */
    struct value name;
    struct array values; /* of struct value */
    size_t line;         /* 0 in a binary file */
};

struct binary_array_header {
    uint32_t count, is_deflated, size_bytes;
};

/* Returns an empty word if the record has no such value. */
static struct value value_at(const struct record *record, size_t index) {
    const struct value *values = record->values.items;
    return index < record->values.count ? values[index] : (struct value){TYPE_WORD, record->name.start, 0};
}

static bool equals(struct value value, const char *text) {
    return value.size_bytes == strlen(text) && memcmp(value.start, text, value.size_bytes) == 0;
}

/* The list ends with NULL. */
static bool is_one_of(struct value value, const char *const *texts) {
    while (*texts && !equals(value, *texts)) texts++;
    return *texts != NULL;
}

static bool is_named(const struct record *record, const char *name) {
    return record && equals(record->name, name);
}

/* Fails unless the value is a finite number. */
static bool to_number(struct value value, double *number) {
    if (value.type == TYPE_WORD) {
        char *end;
        *number = strtod(value.start, &end);
        return value.size_bytes > 0 && strspn(value.start, "0123456789+-.eE") == value.size_bytes &&
               end == value.start + value.size_bytes && isfinite(*number);
    }
    union {
        int32_t i32;
        float f32;
        double f64;
    } stored = {.f64 = 0};
    if (value.type != 'I' && value.type != 'F' && value.type != 'D') return false;
    memcpy(&stored, value.start, value.size_bytes);
    *number = value.type == 'D' ? stored.f64 : value.type == 'F' ? (double)stored.f32 : (double)stored.i32;
    return isfinite(*number);
}

/* Like error_set, but the message starts with the record's line if the file is ASCII. */
__attribute__((format(printf, 3, 4))) static bool
record_error(struct error *error, const struct record *record, const char *format, ...) {
    char reason[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    return record->line ? error_set(error, "on line %zu, %s", record->line, reason)
                        : error_set(error, "%s", reason);
}

/* A visitor is called for each record before the record's children, and may edit the record's text. It
 * stops the walk by returning false. */
typedef bool record_visitor(const struct record *record, void *context, struct error *error);

struct reader {
    char *start, *next, *end;
    size_t line;
    size_t field_bytes; /* the width of the offsets and counts in a binary record's header */
    record_visitor *visit;
    void *context;
    struct error *error;
};

static bool add_value(const struct reader *reader, struct record *record, struct value value) {
    struct value *added = array_add(&record->values, sizeof *added);
    if (added) *added = value;
    return added || error_set(reader->error, "out of memory");
}

/* ---- The ASCII form: Name: value, "string", ... { children }, with comments from a semicolon on. */

static void advance(struct reader *reader, size_t size_bytes) {
    for (; size_bytes > 0; size_bytes--, reader->next++)
        reader->line += *reader->next == '\n' || (*reader->next == '\r' && reader->next[1] != '\n');
}

/* Skips spaces, commas and comments, and returns the first character of the next token. */
static char skip_to_token(struct reader *reader) {
    for (;;) {
        advance(reader, strspn(reader->next, SPACES ","));
        if (*reader->next != ';') return *reader->next;
        reader->next += strcspn(reader->next, "\r\n");
    }
}

static struct value peek_word(const struct reader *reader) {
    return (struct value){TYPE_WORD, reader->next, strcspn(reader->next, SPACES ",;:{}\"")};
}

/* Returns the length, with the colon, of the record name at the reader, or 0 if no name starts there. */
static size_t peek_name_bytes(const struct reader *reader) {
    const size_t word_bytes = peek_word(reader).size_bytes;
    const size_t colon = word_bytes + strspn(reader->next + word_bytes, SPACES);
    return reader->next[colon] == ':' ? colon + 1 : 0;
}

static bool read_ascii_values(struct reader *reader, struct record *record) {
    for (;;) {
        const char first = skip_to_token(reader);
        if (!first || first == '{' || first == '}' || peek_name_bytes(reader)) return true;
        const bool is_string = first == '"';
        const struct value value =
            is_string ? (struct value){TYPE_STRING, reader->next + 1, strcspn(reader->next + 1, "\"")}
                      : peek_word(reader);
        if (is_string && !value.start[value.size_bytes]) return error_set(reader->error, TRUNCATED);
        advance(reader, value.size_bytes + (is_string ? 2 : 0));
        if (!add_value(reader, record, value)) return false;
    }
}

static bool read_ascii_records(struct reader *reader, const struct record *parent, int depth) {
    while (skip_to_token(reader)) {
        if (parent && *reader->next == '}') {
            reader->next++;
            return true;
        }
        if (!peek_name_bytes(reader) || depth > MAX_DEPTH)
            return error_set(reader->error,
                             "the file is damaged at line %zu, or is not an FBX of 2011 or later",
                             reader->line);
        struct record record = {.parent = parent, .name = peek_word(reader), .line = reader->line};
        advance(reader, peek_name_bytes(reader));
        bool ok = read_ascii_values(reader, &record) &&
                  (*reader->next || !parent || error_set(reader->error, TRUNCATED)) &&
                  reader->visit(&record, reader->context, reader->error);
        if (ok && *reader->next == '{') {
            reader->next++;
            ok = read_ascii_records(reader, &record, depth + 1);
        }
        array_free(&record.values);
        if (!ok) return false;
    }
    return !parent || error_set(reader->error, TRUNCATED);
}

/* ---- The binary form. A record is the offset of its end, the count and the size of its values, its name,
 * its values and its children. */

static bool binary_error(const struct reader *reader) {
    return error_set(reader->error, TRUNCATED ", or damaged at byte %td", reader->next - reader->start);
}

static bool skip_bytes(struct reader *reader, uint64_t size_bytes) {
    if (size_bytes > (uint64_t)(reader->end - reader->next)) return binary_error(reader);
    reader->next += size_bytes;
    return true;
}

static bool read_unsigned(struct reader *reader, size_t size_bytes, uint64_t *number) {
    *number = 0;
    if (!skip_bytes(reader, size_bytes)) return false;
    memcpy(number, reader->next - size_bytes, size_bytes);
    return true;
}

static bool read_length_prefixed(struct reader *reader, size_t length_bytes, struct value *value) {
    uint64_t size_bytes;
    if (!read_unsigned(reader, length_bytes, &size_bytes)) return false;
    value->start = reader->next;
    value->size_bytes = size_bytes;
    return skip_bytes(reader, size_bytes);
}

static bool read_binary_value(struct reader *reader, struct value *value) {
    static const char scalar_types[] = "CYIFDL", array_types[] = "bcifdl";
    static const size_t scalar_bytes[] = {1, 2, 4, 4, 8, 8};
    if (!skip_bytes(reader, 1)) return false;
    *value = (struct value){.type = reader->next[-1], .start = reader->next};
    if (value->type == TYPE_STRING || value->type == 'R')
        return read_length_prefixed(reader, sizeof(uint32_t), value);
    const char *scalar = memchr(scalar_types, value->type, sizeof scalar_types - 1);
    if (scalar) {
        value->size_bytes = scalar_bytes[scalar - scalar_types];
        return skip_bytes(reader, value->size_bytes);
    }
    if (!memchr(array_types, value->type, sizeof array_types - 1)) return binary_error(reader);
    struct value elements;
    const bool ok = skip_bytes(reader, offsetof(struct binary_array_header, size_bytes)) &&
                    read_length_prefixed(reader, sizeof(uint32_t), &elements);
    value->size_bytes = (size_t)(reader->next - value->start);
    return ok;
}

/* Reads from the count of values up to the children. */
static bool read_binary_values(struct reader *reader, struct record *record) {
    uint64_t count;
    bool ok = read_unsigned(reader, reader->field_bytes, &count) && skip_bytes(reader, reader->field_bytes) &&
              read_length_prefixed(reader, 1, &record->name);
    for (struct value value; ok && count > 0; count--)
        ok = read_binary_value(reader, &value) && add_value(reader, record, value);
    return ok;
}

/* A list of records stops at its parent's end, or at a record of zeros. */
static bool read_binary_records(struct reader *reader, const struct record *parent, char *end, int depth) {
    while (reader->next < end) {
        uint64_t end_offset;
        if (!read_unsigned(reader, reader->field_bytes, &end_offset)) return false;
        if (end_offset == 0) break;
        if (end_offset > (uint64_t)(end - reader->start) || depth > MAX_DEPTH) return binary_error(reader);
        struct record record = {.parent = parent};
        const bool ok = read_binary_values(reader, &record) &&
                        reader->visit(&record, reader->context, reader->error) &&
                        read_binary_records(reader, &record, reader->start + end_offset, depth + 1);
        array_free(&record.values);
        if (!ok) return false;
    }
    if (reader->next > end) return binary_error(reader);
    reader->next = end;
    return true;
}

static bool walk_records(const struct bytes *bytes, bool is_binary, record_visitor *visit, void *context,
                         struct error *error) {
    struct reader reader = {.start = bytes->at,
                            .next = bytes->at,
                            .end = bytes->at + bytes->size,
                            .line = 1,
                            .visit = visit,
                            .context = context,
                            .error = error};
    if (!is_binary) return read_ascii_records(&reader, NULL, 0);
    uint64_t version;
    if (!skip_bytes(&reader, VERSION_OFFSET) || !read_unsigned(&reader, sizeof(uint32_t), &version))
        return false;
    if (bytes->at[BYTE_ORDER_OFFSET] == 1) return error_set(error, "the file is big-endian; export it again");
    reader.field_bytes = version < FIRST_64_BIT_VERSION ? sizeof(uint32_t) : sizeof(uint64_t);
    return read_binary_records(&reader, NULL, reader.end, 0);
}

/* ---- Numbers and properties */

/* Rewrites a number that is too long for Assimp, and pads it with spaces. */
static void shorten_number(struct value value, double number) {
    char shorter[32];
    if (value.size_bytes < sizeof shorter) return;
    const int length = snprintf(shorter, sizeof shorter, "%.17g", number);
    memset(value.start, ' ', value.size_bytes);
    memcpy(value.start, shorter, (size_t)length);
}

/* Requires exactly `count` numbers from index `first` on. Error messages call the values `name`. */
static bool prepare_numbers(const struct record *record, size_t first, size_t count, struct value name,
                            struct error *error) {
    for (size_t i = first; i < record->values.count; i++) {
        const struct value value = value_at(record, i);
        double number;
        if (to_number(value, &number))
            shorten_number(value, number);
        else if (value.type == TYPE_WORD)
            return record_error(error, record, "%.*s contains \"%.*s\", which is not a number such as -1.5",
                                TEXT_OF(name), TEXT_OF(value));
        else
            return record_error(error, record, "%.*s contains a value that is not a finite number",
                                TEXT_OF(name));
    }
    const size_t found = record->values.count > first ? record->values.count - first : 0;
    const char *hint = found > count && record->line ? "; if it has decimal commas, export a binary FBX" : "";
    return found == count || record_error(error, record, "%.*s has %zu numbers, and should have %zu%s",
                                          TEXT_OF(name), found, count, hint);
}

/* Checks a property that affects positions, and renames it if fbx_transform.c is to read it. */
static bool prepare_property(const struct record *record, struct error *error) {
    static const char *const scalars[] = {"RotationOrder", "RotationActive",  "RotationSpaceForLimitOnly",
                                          "InheritType",   "UnitScaleFactor", "UpAxis",
                                          "UpAxisSign",    "FrontAxis",       "FrontAxisSign",
                                          "CoordAxis",     "CoordAxisSign",   NULL};
    /* Assimp ignores a property whose type is not one of these. */
    static const char *const scalar_types[] = {
        "bool",   "Bool",   "int",   "Int",   "Integer",         "enum", "Enum",
        "double", "Number", "float", "Float", "UnitScaleFactor", NULL};
    static const char *const vector_types[] = {"Vector3D",     "Vector",      "Lcl Translation",
                                               "Lcl Rotation", "Lcl Scaling", NULL};
    const struct value name = value_at(record, 0), type = value_at(record, 1);
    const bool is_scalar = is_one_of(name, scalars), is_transform = is_one_of(name, fbx_transform_properties);
    if (!is_scalar && !is_transform) return true;
    if (!is_one_of(type, is_scalar ? scalar_types : vector_types))
        return record_error(error, record, "%.*s has the unknown type \"%.*s\"" EXPORT_AGAIN, TEXT_OF(name),
                            TEXT_OF(type));
    if (!prepare_numbers(record, FIRST_PROPERTY_VALUE, is_scalar ? 1 : 3, name, error)) return false;
    if (is_transform) *name.start = (char)tolower((unsigned char)*name.start);
    return true;
}

/* A node takes each property that it lacks from the file's template for nodes, but Assimp's metadata has only
 * the node's own properties. So the template must have the standard defaults. */
static bool check_template_property(const struct record *record, struct error *error) {
    static const char *const modes[] = {"RotationActive", "RotationSpaceForLimitOnly", "InheritType", NULL};
    static const char *const scalings[] = {"Lcl Scaling", "GeometricScaling", NULL};
    const struct value name = value_at(record, 0);
    if (!is_one_of(name, modes) && !is_one_of(name, fbx_transform_properties)) return true;
    const double standard = is_one_of(name, scalings) ? 1 : 0;
    for (size_t i = FIRST_PROPERTY_VALUE; i < record->values.count; i++) {
        double number;
        if (!to_number(value_at(record, i), &number) || number != standard)
            return record_error(error, record,
                                "the template for nodes has an unusual %.*s; export a glTF instead",
                                TEXT_OF(name));
    }
    return true;
}

/* ---- Meshes */

static bool is_mesh_array(const struct record *record) {
    return (is_named(record, "Vertices") || is_named(record, "PolygonVertexIndex")) &&
           is_named(record->parent, "Geometry") && equals(value_at(record->parent, 2), "Mesh");
}

/* FBX marks the last corner of each polygon with a negative index. */
static bool check_last_index(const struct record *array, struct value last, struct error *error) {
    double index;
    return !is_named(array, "PolygonVertexIndex") || !to_number(last, &index) || index < 0 ||
           record_error(
               error, array,
               "the last polygon of a PolygonVertexIndex has no negative index to end it" EXPORT_AGAIN);
}

/* An ASCII array looks like `Vertices: *9 { a: 0,0,0,... }`. `numbers` is the record "a". */
static bool prepare_ascii_array(const struct record *numbers, struct error *error) {
    const struct record *array = numbers->parent;
    const struct value length = value_at(array, 0);
    const size_t count = *length.start == '*' ? strtoul(length.start + 1, NULL, 10) : numbers->values.count;
    return prepare_numbers(numbers, 0, count, array->name, error) &&
           (count == 0 || check_last_index(array, value_at(numbers, count - 1), error));
}

/* Returns the array's elements, which the caller frees, or NULL unless they are exactly `size_bytes` long. */
static char *unpack_array(const struct binary_array_header *header, const char *stored, size_t size_bytes) {
    if (size_bytes / MAX_DEFLATE_RATIO > header->size_bytes) return NULL;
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

static bool check_binary_array(const struct record *array, struct error *error) {
    const struct value value = value_at(array, 0);
    if (value.type != 'i' && value.type != 'f' && value.type != 'd')
        return true; /* Assimp checks the type. */
    struct binary_array_header header;
    memcpy(&header, value.start, sizeof header);
    if (header.count == 0) return true;
    const size_t element_bytes = value.type == 'd' ? sizeof(double) : sizeof(int32_t);
    char *elements = unpack_array(&header, value.start + sizeof header, header.count * element_bytes);
    if (!elements)
        return error_set(error, "the file is damaged: an array of %.*s does not unpack to its %u numbers",
                         TEXT_OF(array->name), header.count);
    const struct value last = {(char)toupper(value.type), elements + (header.count - 1) * element_bytes,
                               element_bytes};
    const bool ok = check_last_index(array, last, error);
    free(elements);
    return ok;
}

/* The context is a bool that is set once the section "Objects" has been seen. */
static bool prepare_record(const struct record *record, void *has_objects, struct error *error) {
    static const char *const curved[] = {"NurbsSurface", "TrimNurbsSurface", "Nurbs",
                                         "Patch",        "Subdiv",           NULL};
    const struct record *parent = record->parent, *grandparent = parent ? parent->parent : NULL;
    *(bool *)has_objects |= is_named(record, "Objects");
    double version;
    if (is_named(record, "FBXVersion") && to_number(value_at(record, 0), &version) && version < MIN_VERSION)
        return error_set(error, "the file is older than FBX 2011; export a later version");
    if (is_named(record, "Geometry") && is_one_of(value_at(record, 2), curved))
        return record_error(error, record,
                            "the file has a curved surface; export polygons instead of NURBS or patches");
    if (is_named(record, "P") && (is_named(grandparent, "Model") || is_named(grandparent, "GlobalSettings")))
        return prepare_property(record, error);
    if (is_named(record, "P") && is_named(grandparent, "PropertyTemplate") &&
        equals(value_at(grandparent, 0), "FbxNode"))
        return check_template_property(record, error);
    if (parent && is_named(record, "a") && is_mesh_array(parent)) return prepare_ascii_array(record, error);
    return !is_mesh_array(record) || check_binary_array(record, error);
}

/* ---- Connections. The section "Objects" lists nodes and meshes by id, and "Connections" joins them into the
 * scene graph with records of the form `C: "OO", child id, parent id`. */

enum { ROOT_ID = 0 };

struct object {
    uint64_t id;
    char name[48];
    bool is_node, is_geometry, has_mesh_class;
    bool has_mesh, has_missing_child;
    enum { UNVISITED, VISITING, VISITED } state; /* in the depth-first search from the root */
    struct array child_nodes;                    /* of struct object pointers */
};

static int compare_ids(const void *a, const void *b) {
    return ORDER_OF(((const struct object *)a)->id, ((const struct object *)b)->id);
}

/* The objects must be sorted. */
static struct object *find_object(const struct array *objects, uint64_t id) {
    return bsearch(&(struct object){.id = id}, objects->items, objects->count, sizeof(struct object),
                   compare_ids);
}

static uint64_t id_at(const struct record *record, size_t index) {
    const struct value value = value_at(record, index);
    uint64_t id = value.type == TYPE_WORD ? strtoull(value.start, NULL, 10) : 0;
    if (value.type == 'L') memcpy(&id, value.start, sizeof id);
    return id;
}

static bool add_object(const struct record *record, void *objects, struct error *error) {
    if (!is_named(record->parent, "Objects") || id_at(record, 0) == ROOT_ID) return true;
    struct object *object = array_add(objects, sizeof *object);
    if (!object) return error_set(error, "out of memory");
    *object = (struct object){.id = id_at(record, 0),
                              .is_node = is_named(record, "Model"),
                              .is_geometry = is_named(record, "Geometry"),
                              .has_mesh_class = equals(value_at(record, 2), "Mesh")};

    /* A name is "Model::Wall" in an ASCII file, and "Wall\0\1Model" in a binary one. */
    const struct value name = value_at(record, 1);
    const char *colons = memmem(name.start, name.size_bytes, "::", 2),
               *start = colons ? colons + 2 : name.start;
    (void)snprintf(object->name, sizeof object->name, "%.*s", (int)(name.start + name.size_bytes - start),
                   start);
    return true;
}

static bool sort_objects(struct array *objects, struct error *error) {
    array_sort(objects, sizeof(struct object), compare_ids);
    const struct object *sorted = objects->items;
    for (size_t i = 1; i < objects->count; i++)
        if (sorted[i].id == sorted[i - 1].id)
            return error_set(error, "two objects have the same id, %" PRIu64 EXPORT_AGAIN, sorted[i].id);
    return true;
}

/* A connection to a missing object is an error only where it loses a mesh. A missing material is harmless. */
static bool add_connection(const struct record *record, void *objects, struct error *error) {
    if (!is_named(record->parent, "Connections") || !equals(value_at(record, 0), "OO")) return true;
    struct object *child = find_object(objects, id_at(record, 1));
    struct object *parent = find_object(objects, id_at(record, 2));
    const bool is_mesh = child && child->is_geometry && child->has_mesh_class;
    if (!parent && is_mesh)
        return record_error(
            error, record, "the mesh \"%s\" belongs to a node that does not exist" EXPORT_AGAIN, child->name);
    if (!parent || !parent->is_node) return true;
    parent->has_missing_child |= !child;
    parent->has_mesh |= is_mesh;
    if (!child || !child->is_node) return true;
    struct object **added = array_add(&parent->child_nodes, sizeof(struct object *));
    if (added) *added = child;
    return added || error_set(error, "out of memory");
}

static bool visit_nodes(struct object *node, struct error *error) {
    if (node->state == VISITING)
        return error_set(error, "the node \"%s\" is its own ancestor" EXPORT_AGAIN, node->name);
    if (node->state == VISITED) return true;
    node->state = VISITING;
    struct object **children = node->child_nodes.items;
    for (size_t i = 0; i < node->child_nodes.count; i++)
        if (!visit_nodes(children[i], error)) return false;
    node->state = VISITED;
    return true;
}

static bool check_node(const struct object *node, struct error *error) {
    if (node->has_mesh_class && node->has_missing_child && !node->has_mesh)
        return error_set(error, "the node \"%s\" refers to a mesh that does not exist" EXPORT_AGAIN,
                         node->name);
    return !node->has_mesh || node->state == VISITED ||
           error_set(error,
                     "the node \"%s\" has a mesh, but is not connected to the scene's root" EXPORT_AGAIN,
                     node->name);
}

static bool check_connections(const struct bytes *bytes, bool is_binary, struct error *error) {
    struct array objects = {0};
    struct object *root = array_add(&objects, sizeof *root);
    if (!root) return error_set(error, "out of memory");
    *root = (struct object){.id = ROOT_ID, .name = "RootNode", .is_node = true};
    bool ok = walk_records(bytes, is_binary, add_object, &objects, error) && sort_objects(&objects, error) &&
              walk_records(bytes, is_binary, add_connection, &objects, error);
    struct object *sorted = objects.items; /* The root has the lowest id, so it is still first. */
    ok = ok && visit_nodes(&sorted[0], error);
    for (size_t i = 0; i < objects.count; i++) {
        ok = ok && check_node(&sorted[i], error);
        array_free(&sorted[i].child_nodes);
    }
    array_free(&objects);
    return ok;
}

bool preprocess_fbx(struct bytes *bytes, bool is_binary, struct error *error) {
    bool has_objects = false;
    return walk_records(bytes, is_binary, prepare_record, &has_objects, error) &&
           (has_objects || error_set(error, TRUNCATED ", or is not an FBX of 2011 or later")) &&
           check_connections(bytes, is_binary, error);
}
