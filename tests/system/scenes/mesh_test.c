/* The mesh importer. Most cases edit a small fixture, and give the bounds or the error that jostlectl must
 * then print. Every fixture holds the triangle (0, 0, 0), (4, 0, 0), (0, 2, 3) in its own axes. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "client/ctl/importer/importer.h"
#include "shm/base/integer_hash.h"
#include "tests/system/scenes/run_scene.h"

enum { MAX_TEXT_BYTES = 4096, MAX_EDITS = 4 };

struct variant {
    const char *expected;
    const char *edits[2 * MAX_EDITS]; /* pairs of a text and its replacement */
};

static void replace(char *text, const char *old, const char *new) {
    char edited[MAX_TEXT_BYTES];
    const char *at = strstr(text, old);
    assert_non_null(at);
    const int length =
        snprintf(edited, sizeof edited, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
    assert_in_range(length, 1, sizeof edited - 1);
    memcpy(text, edited, (size_t)length + 1);
}

static int run_variant(struct fixture *fixture, const char *name, const struct variant *variant) {
    char text[MAX_TEXT_BYTES] = "", line[128];
    (void)snprintf(line, sizeof line, "tests/system/scenes/fixtures/%s", name);
    FILE *file = fopen(line, "re");
    assert_non_null(file);
    assert_in_range(fread(text, 1, sizeof text - 1, file), 1, sizeof text - 2);
    (void)fclose(file);
    for (size_t i = 0; i < COUNT_OF(variant->edits) && variant->edits[i]; i += 2)
        replace(text, variant->edits[i], variant->edits[i + 1]);
    write_file(fixture, name, text);
    (void)snprintf(line, sizeof line, GROUP "meshes: {m: {file: %s}}", name);
    return run_scene(fixture, line, "--check");
}

static void assert_read(struct fixture *fixture, const char *name, const struct variant *variants,
                        size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (run_variant(fixture, name, &variants[i]) != 0)
            fail_msg("case %zu: %s", i, fixture->child.err.bytes);
        assert_contains(&fixture->child.out, variants[i].expected);
    }
}

static void assert_refused(struct fixture *fixture, const char *name, const struct variant *variants,
                           size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (run_variant(fixture, name, &variants[i]) != 1)
            fail_msg("case %zu: %s", i, fixture->child.out.bytes);
        assert_contains(&fixture->child.err, variants[i].expected);
    }
}

#define AS_WRITTEN "1 triangle; x 0.00 to 4.00, y 0.00 to 2.00, z 0.00 to 3.00 m"
#define FROM_Y_UP "1 triangle; x 0.00 to 4.00, y -3.00 to 0.00, z 0.00 to 2.00 m"
#define QUARTER_TURNED "1 triangle; x -2.00 to 0.00, y 0.00 to 4.00, z 0.00 to 3.00 m"

/* ---- Triangulation */

/* Makes the outline of a row of towers, which is concave and full of collinear corners. Returns its area. */
static double make_skyline(uint64_t seed, double (*points)[2], uint32_t *count) {
    const int width = 2 + (int)(mix64(seed) % 7);
    double area = 0;
    for (int x = 0; x <= width; x++, ++*count) points[*count][0] = x, points[*count][1] = 0;
    for (int x = width; x > 0; x--) {
        const double height = (double)(1 + mix64(seed * 16 + (uint64_t)x) % 3);
        for (int side = 0; side < 2; side++, ++*count)
            points[*count][0] = x - side, points[*count][1] = height;
        area += height;
    }
    return area;
}

/* The seed also chooses the plane, the winding and the first corner. */
static void concave_polygons_are_covered_exactly_once(void **state) {
    (void)state;
    for (uint32_t seed = 1; seed <= 2000; seed++) {
        double points[32][2], covered = 0;
        struct polygon polygon = {0};
        const double area = make_skyline(seed, points, &polygon.corner_count);
        const uint32_t count = polygon.corner_count, x = seed % 3, y = (x + 1 + seed % 2) % 3;
        for (uint32_t i = 0; i < count; i++) {
            polygon.corners[i][x] = points[(i + seed) % count][0];
            polygon.corners[i][y] = points[(i + seed) % count][1];
        }
        uint32_t triangles[32][3];
        triangulate(&polygon, triangles);
        for (uint32_t i = 0; i + 2 < count; i++) {
            const double *a = polygon.corners[triangles[i][0]], *b = polygon.corners[triangles[i][1]];
            const double *c = polygon.corners[triangles[i][2]];
            covered += fabs((b[x] - a[x]) * (c[y] - a[y]) - (b[y] - a[y]) * (c[x] - a[x])) / 2;
        }
        if (covered != area) fail_msg("seed %u: the triangles cover %g of %g", seed, covered, area);
    }
}

/* ---- OBJ */

static void an_obj_is_read_however_its_statements_are_written(void **state) {
    static const struct variant variants[] = {
        {FROM_Y_UP, {NULL}},
        {FROM_Y_UP, {"v 4 0 0", "\t v 4. +0 .0e3 1"}},
        {FROM_Y_UP, {"v 4 0 0", "v 4 \\\r\n 0 0 # a note"}},
        {FROM_Y_UP, {"v 4 0 0", "v 4.00000000000000000000000000000001 0 0"}},
        {FROM_Y_UP, {"v 4 0 0", "v 400E-2 0e999 1e-999"}},
        {FROM_Y_UP, {"f 1 2 3", "f -3/9 2//1 -1/1/1\nv 9 9 9"}},
        {FROM_Y_UP, {"f 1 2 3", "", "v 0 0 0", "f 1 2 3\rv 0 0 0"}},
        {"3 triangles; x -1.00 to 4.00,", {"f 1 2 3", "v -1 0 0\nf 1 2 3\nl 1 2\nf 4 1 2 3"}},
    };
    assert_read(*state, "triangle.obj", variants, COUNT_OF(variants));
}

/* The expected values come from Assimp 5.2.5. Each differs from the nearest float in its last bit, on which
 * a scene's hash depends. */
static void obj_coordinates_are_rounded_as_assimp_rounds_them(void **state) {
    (void)state;
    char text[] = "v 1.18 0 0\nv 2.06e1 0 0\nv 0 1 0\nf 1 2 3\n";
    float corners[3][3];
    struct triangle_writer writer = {.out = tmpfile(), .transform = IDENTITY_TRANSFORM};
    struct error error;
    assert_non_null(writer.out);
    assert_true(read_obj(&(struct bytes){text, strlen(text)}, &writer, &error));
    rewind(writer.out);
    assert_int_equal(fread(corners, sizeof corners, 1, writer.out), 1);
    (void)fclose(writer.out);
    assert_real_in_range(corners[0][0], 0x1.2e147cp+0f, 0x1.2e147cp+0f);
    assert_real_in_range(corners[1][0], 0x1.499998p+4f, 0x1.499998p+4f);
}

static void a_broken_obj_is_refused_with_its_line(void **state) {
    static const struct variant variants[] = {
        {"on line 2, a vertex has fewer than three numbers", {"4 0 0", "4 0"}},
        {"on line 2, \"4e40\" is too large", {"4 0 0", "4e40 0 0"}},
        {"on line 2, \"nan\" is not a number", {"4 0 0", "nan 0 0"}},
        {"contains a character that is not ASCII", {"v 4", "v\u00a04"}},
        {"on line 4, a face has fewer than three corners", {"1 2 3", "1 2"}},
        {"on line 4, \"0\" is not the index of a vertex", {"1 2 3", "0 1 2"}},
        {"on line 4, \"-4\" is not the index of a vertex", {"1 2 3", "1 2 -4"}},
        {"on line 4, a face refers to vertex 4294967299, but there are only 3", {"1 2 3", "1 2 4294967299"}},
    };
    assert_refused(*state, "triangle.obj", variants, COUNT_OF(variants));
}

static void a_face_may_have_4096_corners_and_no_more(void **state) {
    struct fixture *fixture = *state;
    for (int count = MAX_POLYGON_CORNERS; count <= MAX_POLYGON_CORNERS + 1; count++) {
        FILE *file = create_file(fixture, "parabola.obj");
        for (int i = 0; i < count; i++) (void)fprintf(file, "v %d 0 %d\n", i, i * i);
        (void)fputc('f', file);
        for (int i = 1; i <= count; i++) (void)fprintf(file, " %d", i);
        assert_int_equal(fclose(file), 0);
        const bool fits = count == MAX_POLYGON_CORNERS;
        assert_int_equal(
            run_scene(fixture, GROUP "meshes: {m: {file: parabola.obj, scale: 0.01}}", "--check"),
            fits ? 0 : 1);
        assert_contains(fits ? &fixture->child.out : &fixture->child.err,
                        fits ? "4,094 triangles" : "on line 4098, a face has over 4096 corners");
    }
}

/* ---- glTF */

#define AT_THE_JOINT "1 triangle; x 0.00 to 4.00, y -3.00 to 0.00, z 10.00 to 12.00 m"
#define UNSKINNED "\"skin\": 0, \"translation\": [100, 0, 0]"
#define REQUIRING(name) "\"scenes\"", "\"extensionsRequired\": [\"" name "\"], \"scenes\""

static void a_gltf_is_read_as_its_specification_says(void **state) {
    static const struct variant variants[] = {
        {AT_THE_JOINT, {NULL}},
        {"x 100.00 to 104.00, y -3.00 to 0.00, z 0.00 to 2.00", {"\"skin\": 0,", ""}},
        {"2 triangles; x 0.00 to 4.00, y -3.00 to 0.00, z 10.00 to 12.00",
         {"\"same\", \"translation\"", "\"same\", \"mesh\": 0, \"translation\""}},
        {AT_THE_JOINT, {"\"byteOffset\": 12,", "\"byteOffset\": 1.2e1,"}},
        {AT_THE_JOINT, {REQUIRING("KHR_materials_unlit")}},
        {AT_THE_JOINT, {REQUIRING("EXT_texture_webp")}},
        {AT_THE_JOINT, {"\"skin\": 0", "\"extras\": {\"id\": 18446744073709551615}, \"skin\": 0"}},
        {"x 0.00 to 4.00, y -3.00 to 0.00, z 8.00 to 10.00",
         {REQUIRING("KHR_mesh_quantization"), "\"POSITION\": 0", "\"POSITION\": 3"}},
        {"x 0.00 to 3.00, y 0.00 to 4.00, z 0.00 to 2.00", {UNSKINNED, "\"rotation\": [0, 0.7, 0, 0.7]"}},
        {"Its shape keys are not applied", {"\"primitives\"", "\"weights\": [0.5], \"primitives\""}},
    };
    assert_read(*state, "sparse-skin.gltf", variants, COUNT_OF(variants));
}

static void a_broken_gltf_is_refused_with_its_cause(void **state) {
    static const struct variant variants[] = {
        {"requires the extension ACME_bent_space", {REQUIRING("ACME_bent_space")}},
        {"requires the extension ACME_texture_displacement", {REQUIRING("ACME_texture_displacement")}},
        {"requires the extension KHR_materials_displacement", {REQUIRING("KHR_materials_displacement")}},
        {"a strip or fan of triangles has fewer than three corners",
         {"\"attributes\"", "\"mode\": 6, \"indices\": 4, \"attributes\"", "\n  ],\n  \"bufferViews\"",
          ", {\"bufferView\": 0, \"count\": 1, \"componentType\": 5121, \"type\": \"SCALAR\"}], "
          "\"bufferViews\""}},
        {"without meshopt compression", {REQUIRING("EXT_meshopt_compression")}},
        {"nodes[0].translation must be 3 numbers", {"[100, 0, 0]", "[100, 0]"}},
        {"nodes[0].translation must be 3 numbers", {"[100, 0, 0]", "[100, 0, 0, 1]"}},
        {"nodes[0].translation must be 3 numbers", {"[100, 0, 0]", "[100, \"0\", 0]"}},
        {"nodes[0].rotation is not a unit quaternion", {UNSKINNED, "\"rotation\": [0, 90, 0, 0]"}},
        {"nodes[0] has both a matrix and", {"\"skin\": 0", "\"matrix\": []"}},
        {"node 0 is not affine", {UNSKINNED, "\"matrix\": [1,0,0,5, 0,1,0,0, 0,0,1,0, 0,0,0,1]"}},
        {"duplicate object key", {"\"skin\": 0", "\"mesh\": 0"}},
        {"refers to meshes[-1]", {"\"mesh\": 0", "\"mesh\": -1"}},
        {"\"nodes\" is not a list of nodes", {"[0, 1]", "[\"0\", 1]"}},
        {"accessors[0] must hold VEC3", {"VEC3", "VEC2"}},
        {"accessors[0] must hold SCALAR of unsigned integers",
         {"\"attributes\"", "\"indices\": 0, \"attributes\""}},
        {"reaches outside bufferViews[0]", {"\"bufferView\": 0,", "\"bufferView\": 0, \"byteOffset\": 8,"}},
        {"bufferViews[0] has a bad", {"\"byteStride\": 16", "\"byteStride\": 8"}},
        {"replaces element 2 of 2", {"\"count\": 3", "\"count\": 2"}},
        {"buffers[0] (gone.bin", {"data:application/octet-stream;base64,", "gone.bin"}},
        {"has no joints or weights", {", \"WEIGHTS_0\": 2", ""}},
        {"a joint or vertex that is not in the scene", {"[0, 1]", "[0]"}},
    };
    assert_refused(*state, "sparse-skin.gltf", variants, COUNT_OF(variants));
}

/* ---- FBX */

#define VECTOR(name, values) "P: \"" name "\", \"Vector3D\", \"Vector\", \"\"," values "\n"
#define LOCAL(name, values) "P: \"Lcl " name "\", \"Lcl " name "\", \"\", \"A\"," values "\n"
#define CHOICE(name, value) "P: \"" name "\", \"enum\", \"\", \"\"," #value "\n"
#define ACTIVE "P: \"RotationActive\", \"bool\", \"\", \"\",1\n"
#define INHERITING(type)                            \
    ";PARENT", LOCAL("Scaling", "2,1,1"), ";CHILD", \
        LOCAL("Translation", "1,0,0") LOCAL("Rotation", "0,0,90") CHOICE("InheritType", type)

static void an_fbx_has_its_units_axes_pivots_and_instances(void **state) {
    static const struct variant variants[] = {
        {AS_WRITTEN, {NULL}},
        {AS_WRITTEN, {"0,4,0", "0,3.99999999999999911182158029987476766109466552734375,0"}},
        {AS_WRITTEN, {"0,4,0", "0\r\n,4e0, ; a note\r\n0"}},
        {AS_WRITTEN, {";CHILD", "P: \"Surface\", \"KString\", \"\", \"U\", \"Patch\""}},
        {AS_WRITTEN, {";CHILD", VECTOR("Wind", "1.#QNAN,0,0")}},
        {AS_WRITTEN, {"C: \"OO\",1,3", "C: \"OO\",1,3\nC: \"OO\",77,3"}},
        {"x 0.00 to 0.04, y 0.00 to 0.02, z 0.00 to 0.03", {"\"\",100", "\"\",1"}},
        {FROM_Y_UP, {"\"\",1", "\"\",2", "\"\",2", "\"\",1", "\"\",-1", "\"\",1"}},
        {"x 2.00 to 4.00, y -4.00 to 0.00, z 0.00 to 3.00",
         {";CHILD", LOCAL("Rotation", "0,0,90") VECTOR("RotationPivot", "4,0,0")}},
        {"x -4.00 to 4.00, y 0.00 to 2.00, z 0.00 to 3.00",
         {";CHILD", LOCAL("Scaling", "2,1,1") VECTOR("ScalingPivot", "4,0,0")}},
        {QUARTER_TURNED, {";CHILD", ACTIVE VECTOR("PreRotation", "0,0,90")}},
        {QUARTER_TURNED, {";CHILD", ACTIVE VECTOR("PostRotation", "0,0,-90")}},
        {AS_WRITTEN, {";CHILD", VECTOR("PreRotation", "0,0,90")}},
        {"x -2.00 to 0.00, y -3.00 to 0.00, z 0.00 to 4.00",
         {";CHILD", ACTIVE CHOICE("RotationOrder", 5) LOCAL("Rotation", "90,0,90")}},
        {"x 0.00 to 3.00, y 0.00 to 4.00, z 0.00 to 2.00",
         {";CHILD", ACTIVE CHOICE("RotationOrder", 5) VECTOR("GeometricRotation", "90,0,90")}},
        {AS_WRITTEN, {";PARENT", VECTOR("GeometricTranslation", "9,9,9")}},
        {"x 0.00 to 4001.20,", {"0,4,0", "0,4000,0", ";CHILD", LOCAL("Scaling", "1.0003,1,1")}},
        {"x 0.00 to 2.00, y 0.00 to 8.00,", {INHERITING(0)}},
        {"x -2.00 to 2.00, y 0.00 to 4.00,", {INHERITING(1)}},
        {"x 0.00 to 2.00, y 0.00 to 4.00,", {INHERITING(2)}},
        {"2 triangles; x 0.00 to 14.00,",
         {";CHILD", LOCAL("Translation", "10,0,0"), "C: \"OO\",1,3", "C: \"OO\",1,3\nC: \"OO\",1,2"}},
    };
    assert_read(*state, "triangle.fbx", variants, COUNT_OF(variants));
}

#define SECOND_GEOMETRY(text)                                                          \
    "\tModel: 2", "Geometry: 4, \"Geometry::B\", " text "\nModel: 2", "C: \"OO\",1,3", \
        "C: \"OO\",1,3\nC: \"OO\",4,2"

static void an_fbx_that_would_lose_a_part_is_refused(void **state) {
    static const struct variant variants[] = {
        {"the file has a curved surface", {SECOND_GEOMETRY("\"NurbsSurface\" {\n}")}},
        {"the file has a curved surface", {SECOND_GEOMETRY("\"Subdiv\" {\n}")}},
        {"polygon vertex index out of range",
         {SECOND_GEOMETRY(
             "\"Mesh\" {\nVertices: *3 {\na: 0,0,0\n}\nPolygonVertexIndex: *3 {\na: 0,1,-3\n}\n}")}},
        {"older than FBX 2011", {"7400", "6100"}},
        {"two objects have the same id", {"Model: 2,", "Model: 3,"}},
        {"do not name three different axes", {"\"\",2", "\"\",1"}},
        {"UnitScaleFactor is -1", {"\"\",100", "\"\",-1"}},
        {"the file is truncated", {"C: \"OO\",1,3\n}", "C: \"OO\",1,3\n"}},
        {"the file is damaged at line 33", {"Connections:", "}\nConnections:"}},
        {"on line 18, the last polygon of a PolygonVertexIndex has no negative index",
         {"*3", "*6", "0,1,-3", "0,1,-3,0,1,2"}},
        {"the node \"Child\" refers to a mesh that does not exist", {"\"OO\",1,3", "\"OO\",77,3"}},
        {"the mesh \"Triangle\" belongs to a node that does not exist", {"\"OO\",1,3", "\"OO\",1,77"}},
        {"the node \"Child\" has a mesh, but is not connected", {"\"OO\",2,0", "\"OO\",2,77"}},
        {"the node \"Parent\" is its own ancestor", {"C: \"OO\",1,3", "C: \"OO\",1,3\nC: \"OO\",2,3"}},
    };
    assert_refused(*state, "triangle.fbx", variants, COUNT_OF(variants));
}

static void an_ascii_fbx_with_bad_numbers_is_refused_with_their_line(void **state) {
    static const struct variant variants[] = {
        {"on line 16, Vertices has 12 numbers, and should have 9; if it has decimal commas",
         {"4,0,0,0,2,3", "4,5,0,0,0,2,5,3,5"}},
        {"on line 16, Vertices has 9 numbers, and should have 12", {"*9", "*12"}},
        {"on line 19, PolygonVertexIndex has 3 numbers, and should have 6", {"*3", "*6"}},
        {"on line 16, Vertices contains \"1.#QNAN\"", {"0,4,0", "0,1.#QNAN,0"}},
        {"on line 29, Lcl Translation has 6 numbers, and should have 3",
         {";CHILD", LOCAL("Translation", "10,5,20,5,30,5")}},
        {"on line 29, Lcl Translation contains \"-1.#IND\"", {";CHILD", LOCAL("Translation", "-1.#IND,0,0")}},
        {"on line 10, UnitScaleFactor has 2 numbers, and should have 1", {"\"\",100", "\"\",2,54"}},
        {"on line 29, PreRotation has the unknown type \"Euler\"",
         {";CHILD", "P: \"PreRotation\", \"Euler\", \"\", \"\",0,0,90"}},
    };
    assert_refused(*state, "triangle.fbx", variants, COUNT_OF(variants));
}

#define WITH_NODE_DEFAULT(property)                                                                          \
    "Objects: {", "Definitions: {\nObjectType: \"Model\" {\nPropertyTemplate: \"FbxNode\" {\nProperties70: " \
                  "{\nP: " property "\n}\n}\n}\n}\nObjects: {"

static void an_fbx_whose_template_transforms_its_nodes_is_refused(void **state) {
    static const struct variant variants[] = {
        {"the template for nodes has an unusual RotationActive",
         {WITH_NODE_DEFAULT("\"RotationActive\", \"bool\", \"\", \"\",1")}},
        {"the template for nodes has an unusual Lcl Scaling",
         {WITH_NODE_DEFAULT("\"Lcl Scaling\", \"Lcl Scaling\", \"\", \"A\",1,1,2")}},
    };
    assert_refused(*state, "triangle.fbx", variants, COUNT_OF(variants));
}

/* ---- Collada */

#define IN_NODE(text) "<instance_node", text "<instance_node"
#define AS_LIST(name, indices) "<triangles", "<" name, "<p>0 1 2</p></triangles>", indices "</" name ">"

static void a_collada_file_has_its_units_axes_transforms_and_instances(void **state) {
    static const struct variant variants[] = {
        {AS_WRITTEN, {NULL}},
        {AS_WRITTEN, {"Z_UP", "\n Z_UP\n"}},
        {FROM_Y_UP, {"<up_axis>Z_UP</up_axis>", ""}},
        {"x -2.00 to 0.00, y -3.00 to 0.00, z 0.00 to 4.00", {"Z_UP", "X_UP"}},
        {"x 0.00 to 2.25, y 0.00 to 1.00, z 0.00 to 1.50",
         {"meter=\"1\"", "meter=\" 0,5\"", "4 0 0", "4,5 <!-- a note --> 0 0"}},
        {QUARTER_TURNED, {IN_NODE("<rotate>0 0 5 90</rotate>")}},
        {QUARTER_TURNED, {IN_NODE("<lookat>0 0 0  0 0 -2  -1 0 1</lookat>")}},
        {AS_WRITTEN, {IN_NODE("<node><lookat>0 0 9  0 0 0  0 0 1</lookat></node>")}},
        {AS_WRITTEN, {"id=\"level\"", "id=\"part\"", "#level", "#part"}},
        {"2 triangles; x 0.00 to 4.00, y 0.00 to 2.00, z 0.00 to 23.00",
         {"<node id=\"first\">", "<node id='empty' name='first'/><node id='first'>", "</visual_scene>",
          "<node><translate>0 0 20</translate><instance_node url='#first'/></node></visual_scene>"}},
        {"2 triangles; x 0.00 to 14.00,",
         {"</visual_scene>",
          "<node><translate>10 0 0</translate><instance_node url=\"#part\"/></node></visual_scene>"}},
        {AS_WRITTEN, {"\"X\"", "\"a\"", "\"Y\"", "\"b\"", "\"Z\"", "\"c\""}},
        {"3 triangles; x -1.00 to 4.00, y -5.00 to 2.00,", {AS_LIST("trifans", "<p>0 1 2 3 4</p>")}},
        {"2 triangles; x -1.00 to 4.00, y 0.00 to 2.00,", {AS_LIST("tristrips", "<p>0 1 2 3</p>")}},
        {"2 triangles; x -1.00 to 4.00, y 0.00 to 2.00,",
         {AS_LIST("polylist", "<vcount>4</vcount><p>0 1 2 3</p>")}},
        {AS_WRITTEN,
         {AS_LIST("polygons", "<input semantic=\"UV\" source=\"#points\" offset=\"1\"/><p>0 4 1 4 2 4</p>")}},
        {AS_WRITTEN, {"<triangles count=\"1\"", "<triangles"}},
    };
    assert_read(*state, "triangle.dae", variants, COUNT_OF(variants));
}

static void instances_that_share_only_some_materials_keep_all_their_faces(void **state) {
#define SHARED "<instance_material symbol=\"a\" target=\"#red\"/><instance_material symbol=\"b\" target=\"#"
#define COPY(colour)                                                                    \
    "<instance_geometry url=\"#shape\"><bind_material><technique_common>" SHARED colour \
    "\"/></technique_common></bind_material></instance_geometry>"
    static const struct variant variant = {
        "4 triangles; x -1.00 to 4.00, y -105.00 to 2.00,",
        {"<triangles count=\"1\">", "<triangles count=\"1\" material=\"a\">", "</mesh>",
         "<triangles count=\"1\" material=\"b\"><input semantic=\"VERTEX\" source=\"#corners\" "
         "offset=\"0\"/><p>0 3 4</p></triangles></mesh>",
         "<instance_node url=\"#part\"/>",
         COPY("red") "</node><node><translate>0 -100 0</translate>" COPY("blue")}};
    assert_read(*state, "triangle.dae", &variant, 1);
}

/* In skin.dae the triangle is bound to the second of two joints, which is 300 m east. Its inverse bind matrix
 * adds 20 m, and the bind shape matrix 1 m. */
#define AT_THE_HAND "1 triangle; x 321.00 to 325.00, y 0.00 to 2.00, z 0.00 to 3.00 m"
#define BIND_SHAPE "<bind_shape_matrix>1 0 0 1 0 1 0 0 0 0 1 0 0 0 0 1</bind_shape_matrix>"
#define INFLUENCES "<v>1 0 1 0 1 0</v>"
#define SKELETON "<skeleton>#rig</skeleton>"
#define SECOND_RIG                                                                        \
    "<node id=\"rig\"", "<node id='twin'><node sid='hand' name='hand'><translate>-500 0 " \
                        "0</translate></node></node><node id=\"rig\""

static void a_collada_skin_follows_its_joints_however_it_is_written(void **state) {
    static const struct variant variants[] = {
        {AT_THE_HAND, {NULL}},
        {"x 320.00 to 324.00, y 0.00 to 2.00, z 0.00 to 3.00", {BIND_SHAPE, ""}},
        {AT_THE_HAND, {"<v>", "<v> "}},
        {AT_THE_HAND,
         {"<v>", "<v>\n\t", "<vcount>", "<vcount>\n\t", ">arm hand<", ">\n arm <!-- a note --> hand\n<"}},
        {AT_THE_HAND,
         {"#joints\" offset=\"0", "#joints\" offset=\"1", "#weights\" offset=\"1", "#weights\" offset=\"0",
          INFLUENCES, "<v>0 1 0 1 0 1</v>"}},
        {"x 241.00 to 325.00,", {">1 0.25<", ">0,75 0,25<", "<vcount>1", "<vcount>2", "<v>", "<v>-1 1 "}},
        {"x 1.00 to 5.00,", {INFLUENCES, "<v>-1 0 -1 0 -1 0</v>"}},
        {AT_THE_HAND, {SKELETON, ""}},
        {AT_THE_HAND, {"arm hand", "rig rig_hand"}},
        {AT_THE_HAND, {SECOND_RIG}},
        {"2 triangles; x -479.00 to 325.00,",
         {SECOND_RIG, "</instance_controller>",
          "</instance_controller><instance_controller url='#skin'><skeleton> #twin "
          "</skeleton></instance_controller>"}},
    };
    assert_read(*state, "skin.dae", variants, COUNT_OF(variants));
}

static void a_broken_or_ambiguous_collada_skin_is_refused(void **state) {
    static const struct variant variants[] = {
        {"under a moved node", {"<instance_controller", "<scale>2 2 2</scale><instance_controller"}},
        {"has the joint \"hand\", which could be any of several nodes", {SECOND_RIG, SKELETON, ""}},
        {"a joint or vertex that is not in the scene", {"arm hand", "arm foot"}},
        {"<Name_array> has 3 values", {"arm hand", "arm left hand"}},
        {"refers to joint 2 and weight 0, but there are 2 and 2", {"<v>1", "<v>2"}},
        {"refers to joint 1 and weight 2", {"<v>1 0", "<v>1 2"}},
        {"has 4 indices, which its <vcount> contradicts", {INFLUENCES, "<v>1 0 1 0</v>"}},
        {"is for 2 vertices, but its mesh has 3", {"<vcount>1 ", "<vcount>"}},
        {"<float_array> contains \"1.#QNAN\"", {">1 0.25<", ">1.#QNAN 0.25<"}},
        {"has fewer matrices than the skin has joints",
         {"count=\"2\" stride=\"16\"", "count=\"1\" stride=\"16\""}},
        {"has no <source> for the INV_BIND_MATRIX", {"source=\"#binds\"", "source=\"#gone\""}},
    };
    assert_refused(*state, "skin.dae", variants, COUNT_OF(variants));
}

static void a_collada_file_that_would_be_misread_is_refused_with_its_line(void **state) {
    static const struct variant variants[] = {
        {"on line 3, <up_axis> must be", {"Z_UP", "z"}},
        {"on line 3, <unit> has meter=\"cm\"", {"meter=\"1\"", "meter=\"cm\""}},
        {"on line 8, <float_array> contains \"-1.#IND\"", {"-5", "-1.#IND"}},
        {"on line 8, <float_array> has 16 numbers", {"4 0 0", "4 000 0 0"}},
        {"on line 16, <p> refers to vertex -1, but there are only 5", {"0 1 2<", "0 1 -1<"}},
        {"has a count of 2, but contains only 1", {"<triangles count=\"1\"", "<triangles count=\"2\""}},
        {"which its <vcount> contradicts", {AS_LIST("polylist", "<vcount>3</vcount><p>0 1 2 3</p>")}},
        {"<ph> is a polygon with holes", {AS_LIST("polygons", "<ph><p>0 1 2</p><h>0 3 4</h></ph>")}},
        {"on line 25, <skew> is not supported", {IN_NODE("<skew>45 0 1 0 1 0 0</skew>")}},
        {"<translate> has 2 numbers, and needs 3", {IN_NODE("<translate>1 2</translate>")}},
        {"<asset> has a different unit or up axis", {IN_NODE("<asset><unit meter=\"0.01\"/></asset>")}},
        {"\"b.dae#part\", which is outside the file", {"#part", "b.dae#part"}},
        {"\"#gone\", which does not exist", {"#shape", "#gone"}},
        {"the id of two elements",
         {"</library_geometries>", "<geometry id=\"shape\"/></library_geometries>"}},
        {"on line 21, <node> contains an instance of itself",
         {"<instance_geometry", "<node><instance_node url='#part'/></node><instance_geometry"}},
        {"<lookat> has no view direction, or looks along its up vector",
         {IN_NODE("<lookat>0 0 9  0 0 0  0 0 1</lookat>")}},
        {"the file has no faces", {"<instance_geometry url=\"#shape\"/>", ""}},
        {"the file has a DOCTYPE", {"<COLLADA", "<!DOCTYPE COLLADA><COLLADA"}},
        {"the XML is damaged at line", {"</mesh>", ""}},
    };
    assert_refused(*state, "triangle.dae", variants, COUNT_OF(variants));
}

static void the_up_key_overrides_the_files_axis(void **state) {
    struct fixture *fixture = *state;
    assert_runs(fixture,
                GROUP
                "meshes: {f: {file: fixtures/triangle.fbx, up: y}, c: {file: fixtures/triangle.dae, up: y}}",
                "--check");
    assert_contains(&fixture->child.out, "Mesh f: " FROM_Y_UP);
    assert_contains(&fixture->child.out, "Mesh c: " FROM_Y_UP);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(concave_polygons_are_covered_exactly_once),
        DAEMON_TEST(an_obj_is_read_however_its_statements_are_written),
        cmocka_unit_test(obj_coordinates_are_rounded_as_assimp_rounds_them),
        DAEMON_TEST(a_broken_obj_is_refused_with_its_line),
        DAEMON_TEST(a_face_may_have_4096_corners_and_no_more),
        DAEMON_TEST(a_gltf_is_read_as_its_specification_says),
        DAEMON_TEST(a_broken_gltf_is_refused_with_its_cause),
        DAEMON_TEST(an_fbx_has_its_units_axes_pivots_and_instances),
        DAEMON_TEST(an_fbx_that_would_lose_a_part_is_refused),
        DAEMON_TEST(an_ascii_fbx_with_bad_numbers_is_refused_with_their_line),
        DAEMON_TEST(an_fbx_whose_template_transforms_its_nodes_is_refused),
        DAEMON_TEST(a_collada_file_has_its_units_axes_transforms_and_instances),
        DAEMON_TEST(instances_that_share_only_some_materials_keep_all_their_faces),
        DAEMON_TEST(a_collada_skin_follows_its_joints_however_it_is_written),
        DAEMON_TEST(a_broken_or_ambiguous_collada_skin_is_refused),
        DAEMON_TEST(a_collada_file_that_would_be_misread_is_refused_with_its_line),
        DAEMON_TEST(the_up_key_overrides_the_files_axis),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
