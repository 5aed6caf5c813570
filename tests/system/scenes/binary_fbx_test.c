/* The importer's checks of binary FBX. The tests write a file of the triangle (0, 0, 0), (4, 0, 0), (0, 2,
 * 3), with one fault at a time. */
#include <math.h>
#include <string.h>
#include <zlib.h>

#include "tests/system/scenes/run_scene.h"

enum fault { NO_FAULT, OPEN_POLYGON, SHORT_ARRAY, MISSING_MESH, CYCLE, NAN_OFFSET, NURBS, TRUNCATED };
enum { ROOT_ID = 0, MESH_ID = 1, NODE_ID = 2, INNER_NODE_ID = 3, UNUSED_ID = 77 };

struct encoding {
    uint32_t version; /* from 7500, a record's header has 64-bit fields */
    bool is_deflated;
};

struct writer {
    struct encoding encoding;
    enum fault fault;
    unsigned char bytes[2048];
    size_t size_bytes;
};

/* ---- Records */

static void append(struct writer *writer, const void *bytes, size_t size_bytes) {
    assert_in_range(writer->size_bytes + size_bytes, 0, sizeof writer->bytes);
    memcpy(writer->bytes + writer->size_bytes, bytes, size_bytes);
    writer->size_bytes += size_bytes;
}

static size_t field_bytes(const struct writer *writer) { return writer->encoding.version < 7500 ? 4 : 8; }

static void set_field(struct writer *writer, size_t record, size_t field, uint64_t value) {
    memcpy(writer->bytes + record + field * field_bytes(writer), &value, field_bytes(writer));
}

/* Returns the record's offset. A record with no name and no values ends a list of records. */
static size_t begin_record(struct writer *writer, const char *name, size_t value_count) {
    const size_t record = writer->size_bytes;
    append(writer, (uint64_t[3]){0}, 3 * field_bytes(writer));
    set_field(writer, record, 1, value_count);
    append(writer, &(uint8_t){(uint8_t)strlen(name)}, 1);
    append(writer, name, strlen(name));
    return record;
}

/* Fills in the record's header. A record with children also needs end_children. */
static void end_values(struct writer *writer, size_t record) {
    const size_t name = record + 3 * field_bytes(writer);
    set_field(writer, record, 2, writer->size_bytes - (name + 1 + writer->bytes[name]));
    set_field(writer, record, 0, writer->size_bytes);
}

static void end_children(struct writer *writer, size_t record) {
    begin_record(writer, "", 0);
    set_field(writer, record, 0, writer->size_bytes);
}

static void put_value(struct writer *writer, char type, const void *bytes, size_t size_bytes) {
    append(writer, &type, 1);
    append(writer, bytes, size_bytes);
}

static void put_string(struct writer *writer, const char *text) {
    put_value(writer, 'S', &(uint32_t){(uint32_t)strlen(text)}, sizeof(uint32_t));
    append(writer, text, strlen(text));
}

static void put_array(struct writer *writer, const char *name, char type, uint32_t count,
                      const void *elements, size_t size_bytes) {
    unsigned char packed[128];
    uLongf packed_bytes = sizeof packed;
    assert_int_equal(compress(packed, &packed_bytes, elements, size_bytes), Z_OK);
    if (writer->encoding.is_deflated) elements = packed, size_bytes = packed_bytes;
    const size_t record = begin_record(writer, name, 1);
    put_value(writer, type, (uint32_t[]){count, writer->encoding.is_deflated, (uint32_t)size_bytes},
              3 * sizeof(uint32_t));
    append(writer, elements, size_bytes);
    end_values(writer, record);
}

/* ---- The model */

static size_t begin_object(struct writer *writer, const char *kind, uint64_t id, const char *class_name) {
    const size_t record = begin_record(writer, kind, 3);
    put_value(writer, 'L', &id, sizeof id);
    put_string(writer, "Wall");
    put_string(writer, class_name);
    end_values(writer, record);
    return record;
}

static void put_mesh(struct writer *writer) {
    static const double vertices[] = {0, 0, 0, 4, 0, 0, 0, 2, 3};
    const int32_t indices[] = {0, 1, -3, 0, 1, writer->fault == OPEN_POLYGON ? 2 : -3};
    const size_t mesh = begin_object(writer, "Geometry", MESH_ID, writer->fault == NURBS ? "Nurbs" : "Mesh");
    put_array(writer, "Vertices", 'd', writer->fault == SHORT_ARRAY ? 12 : 9, vertices, sizeof vertices);
    put_array(writer, "PolygonVertexIndex", 'i', 6, indices, sizeof indices);
    end_children(writer, mesh);
}

static void put_node(struct writer *writer, uint64_t id, double east_cm) {
    static const char *const words[] = {"Lcl Translation", "Lcl Translation", "", "A"};
    const double offset_cm[3] = {east_cm, 0, 0};
    const size_t node = begin_object(writer, "Model", id, "Mesh");
    const size_t properties = begin_record(writer, "Properties70", 0),
                 property = begin_record(writer, "P", 7);
    for (size_t i = 0; i < 4; i++) put_string(writer, words[i]);
    for (size_t i = 0; i < 3; i++) put_value(writer, 'D', &offset_cm[i], sizeof(double));
    end_values(writer, property);
    end_children(writer, properties);
    end_children(writer, node);
}

static void put_connection(struct writer *writer, uint64_t child, uint64_t parent) {
    const size_t record = begin_record(writer, "C", 3);
    put_string(writer, "OO");
    put_value(writer, 'L', &child, sizeof child);
    put_value(writer, 'L', &parent, sizeof parent);
    end_values(writer, record);
}

static void put_header(struct writer *writer) {
    static const char signature[] = "Kaydara FBX Binary  \0\x1a";
    append(writer, signature, sizeof signature);
    append(writer, &writer->encoding.version, sizeof(uint32_t));
    const size_t header = begin_record(writer, "FBXHeaderExtension", 0),
                 version = begin_record(writer, "FBXVersion", 1);
    put_value(writer, 'I', &writer->encoding.version, sizeof(uint32_t));
    end_values(writer, version);
    end_children(writer, header);
}

static void put_model(struct writer *writer) {
    put_header(writer);
    const size_t objects = begin_record(writer, "Objects", 0);
    put_mesh(writer);
    put_node(writer, NODE_ID, writer->fault == NAN_OFFSET ? (double)NAN : 10);
    put_node(writer, INNER_NODE_ID, 20);
    end_children(writer, objects);
    const size_t connections = begin_record(writer, "Connections", 0);
    put_connection(writer, NODE_ID, ROOT_ID);
    put_connection(writer, INNER_NODE_ID, NODE_ID);
    put_connection(writer, writer->fault == MISSING_MESH ? UNUSED_ID : MESH_ID, INNER_NODE_ID);
    if (writer->fault == CYCLE) put_connection(writer, NODE_ID, INNER_NODE_ID);
    end_children(writer, connections);
    begin_record(writer, "", 0);
}

static int run_model(struct fixture *fixture, struct encoding encoding, enum fault fault) {
    struct writer writer = {.encoding = encoding, .fault = fault};
    put_model(&writer);
    FILE *file = create_file(fixture, "wall.fbx");
    assert_int_equal(fwrite(writer.bytes, writer.size_bytes - (fault == TRUNCATED ? 60 : 0), 1, file), 1);
    assert_int_equal(fclose(file), 0);
    return run_scene(fixture, GROUP "meshes: {m: {file: wall.fbx, up: z, scale: 100}}", "--check");
}

/* ---- Tests */

static const struct encoding encodings[] = {{7400, false}, {7400, true}, {7500, false}, {7500, true}};

static void each_binary_encoding_gives_the_same_mesh(void **state) {
    struct fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        if (run_model(fixture, encodings[i], NO_FAULT) != 0)
            fail_msg("encoding %zu: %s", i, fixture->child.err.bytes);
        assert_contains(&fixture->child.out,
                        "2 triangles; x 30.00 to 34.00, y 0.00 to 2.00, z 0.00 to 3.00 m");
    }
}

static void a_binary_fbx_that_would_be_misread_is_refused_with_its_cause(void **state) {
    static const char *const causes[] = {
        [OPEN_POLYGON] = "has no negative index to end it",
        [SHORT_ARRAY] = "an array of Vertices does not unpack to its 12 numbers",
        [MISSING_MESH] = "the node \"Wall\" refers to a mesh that does not exist",
        [CYCLE] = "the node \"Wall\" is its own ancestor",
        [NAN_OFFSET] = "Lcl Translation contains a value that is not a finite number",
        [NURBS] = "the file has a curved surface",
        [TRUNCATED] = "the file is truncated"};
    struct fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        for (enum fault fault = OPEN_POLYGON; fault < COUNT_OF(causes); fault++) {
            assert_int_equal(run_model(fixture, encodings[i], fault), 1);
            assert_contains(&fixture->child.err, causes[fault]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(each_binary_encoding_gives_the_same_mesh),
        DAEMON_TEST(a_binary_fbx_that_would_be_misread_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
