/* Validates a Collada file, and reduces it to the nodes, skins and vertex positions that Assimp is to read.
 * libxml2 parses and writes the XML, and collada_references.c deals with instances and skins. This file
 * guards against these faults of Assimp:
 *
 * - The faces of a mesh are mixed up if its instances differ in some of their materials.
 * - <skew> and the units of inner elements are ignored.
 * - A triangle fan is taken for one polygon, and a negative index for 0.
 * - Indices are miscounted beside an <input> whose semantic is unknown.
 * - The coordinates of a position are found only if they are named X, Y and Z. */
#include <libxml/parser.h>
#include <math.h>
#include <string.h>

#include "client/ctl/importer/collada_xml.h"
#include "client/ctl/importer/importer.h"
#include "shm/base/array.h"

/* ---- Units and axes */

static bool read_up_axis(const xmlNode *element, struct file_axes *axes, struct error *error) {
    char *text = (char *)xmlNodeGetContent(element), word[8] = "";
    if (text) (void)sscanf(text, "%7s", word);
    xmlFree(text);
    *axes = *word == 'X' ? X_UP_AXES : *word == 'Z' ? Z_UP_AXES : Y_UP_AXES;
    return strcmp(word, "X_UP") == 0 || strcmp(word, "Y_UP") == 0 || strcmp(word, "Z_UP") == 0 ||
           element_error(error, element, "must be X_UP, Y_UP or Z_UP");
}

/* Sets the file's unit and axes, where the <asset> states them. */
static bool read_asset(xmlNode *asset, struct model_file *file, struct error *error) {
    const xmlNode *unit = child_named(asset, "unit"), *up_axis = child_named(asset, "up_axis");
    const char *metres = unit ? attribute_of(unit, "meter") : "";
    if (*metres && !(parse_number(metres, &file->metres_per_unit) && file->metres_per_unit > 0))
        return element_error(error, unit, "has meter=\"%.40s\", which is not a length", metres);
    return !up_axis || read_up_axis(up_axis, &file->axes, error);
}

/* Any element may have an <asset> of its own, which must agree with the file's. */
static bool check_asset(xmlNode *asset, const struct model_file *file, struct error *error) {
    struct model_file inner = *file;
    if (!read_asset(asset, &inner, error)) return false;
    return (inner.axes.up == file->axes.up &&
            fabs(inner.metres_per_unit / file->metres_per_unit - 1) < 1e-6) ||
           element_error(
               error, asset,
               "has a different unit or up axis from the file; export with one unit and one up axis");
}

/* ---- Transforms */

static double dot(const double a[3], const double b[3]) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/* Assimp assumes that the axis of a <rotate> has length 1. */
static bool normalise_axis(const xmlNode *element, double axis_and_angle[4], struct error *error) {
    double *axis = axis_and_angle;
    const double length = sqrt(dot(axis, axis));
    if (length == 0) return axis_and_angle[3] == 0 || element_error(error, element, "has no axis");
    for (int i = 0; i < 3; i++) axis[i] /= length;
    return true;
}

/* Assimp assumes that the up vector of a <lookat> is perpendicular to the view direction. A degenerate
 * <lookat> is an error only if its node can hold geometry, rather than just a camera or a light. */
static bool orthogonalise_up(const xmlNode *element, double eye_target_up[9], struct error *error) {
    const double *eye = eye_target_up, *target = eye + 3;
    const double view[3] = {target[0] - eye[0], target[1] - eye[1], target[2] - eye[2]};
    double *up = eye_target_up + 6;
    const double square_before = dot(up, up);
    const double along_view = dot(view, view) > 0 ? dot(up, view) / dot(view, view) : 0;
    for (int i = 0; i < 3; i++) up[i] -= along_view * view[i];
    return (dot(view, view) > 0 && dot(up, up) > 1e-12 * square_before) ||
           !child_named(element->parent, "@(node|instance_@(geometry|controller|node))") ||
           element_error(error, element, "has no view direction, or looks along its up vector");
}

static bool prepare_transform(xmlNode *element, struct error *error) {
    const size_t count = is_named(element, "*matrix")  ? 16
                         : is_named(element, "lookat") ? 9
                         : is_named(element, "rotate") ? 4
                         : is_named(element, "skew")   ? 7
                                                       : 3;
    struct number_list list = {0};
    bool ok = read_number_list(element, &list, error);
    if (ok && list.count != count)
        ok = element_error(error, element, "has %zu numbers, and needs %zu", list.count, count);
    if (ok && is_named(element, "skew") && list.values[0] != 0)
        ok = element_error(error, element, "is not supported; export transforms as matrices");
    if (ok && is_named(element, "rotate")) ok = normalise_axis(element, list.values, error);
    if (ok && is_named(element, "lookat")) ok = orthogonalise_up(element, list.values, error);
    ok = ok && write_number_list(element, &list, error);
    free(list.values);
    if (ok && is_named(element, "skew")) remove_element(element);
    return ok;
}

/* ---- Vertex positions */

/* By the specification, the first three parameters that have any name are the coordinates. */
static bool rename_coordinates(xmlNode *accessor, size_t stride, struct error *error) {
    static const char *const names[] = {"X", "Y", "Z"};
    size_t named_count = 0, count = 0;
    for (xmlNode *param = xmlFirstElementChild(accessor); param;
         param = xmlNextElementSibling(param), count++) {
        const bool is_coordinate = *attribute_of(param, "name") && named_count < 3;
        set_attribute(param, "name", "%s", is_coordinate ? names[named_count++] : "");
    }
    return (named_count == 3 && count <= stride) ||
           element_error(error, accessor, "does not give three coordinates within its stride");
}

static bool prepare_position_source(xmlNode *source, size_t *vertex_count, struct error *error) {
    xmlNode *array = child_named(source, "float_array"), *accessor = accessor_of(source);
    const char *url = accessor ? attribute_of(accessor, "source") : "";
    if (!array || *url != '#' || strcmp(url + 1, attribute_of(array, "id")) != 0)
        return element_error(error, source, "needs a <float_array> and an <accessor> that refers to it");
    size_t offset = 0, stride = 1;
    struct number_list numbers = {0};
    bool ok = read_count(accessor, "count", vertex_count, error) &&
              read_count(accessor, "offset", &offset, error) &&
              read_count(accessor, "stride", &stride, error) && rename_coordinates(accessor, stride, error) &&
              read_number_list(array, &numbers, error) && write_number_list(array, &numbers, error);
    size_t stated_count = numbers.count;
    ok = ok && read_count(array, "count", &stated_count, error);
    free(numbers.values);
    if (!ok) return false;
    if (stated_count != numbers.count || offset + *vertex_count * stride > numbers.count)
        return element_error(error, array, "has %zu numbers, which its count or its <accessor> contradicts",
                             numbers.count);
    set_attribute(array, "count", "%zu", numbers.count);
    set_attribute(accessor, "count", "%zu", *vertex_count);
    set_attribute(accessor, "offset", "%zu", offset);
    set_attribute(accessor, "stride", "%zu", stride);
    return true;
}

/* ---- Faces. Every kind of primitive is rewritten as a <polylist> with one index for each corner. */

struct primitive {
    xmlNode *element;
    size_t vertex_count;
    size_t stride, offset;       /* each corner has `stride` indices, with its vertex's at `offset` */
    struct array sizes, corners; /* of doubles: each face's corner count, and each corner's vertex */
    struct error *error;
};

/* Reads a <p>, and keeps only the vertex index of each corner. */
static bool read_corners(const struct primitive *primitive, const xmlNode *p, struct number_list *corners) {
    if (!read_number_list(p, corners, primitive->error)) return false;
    if (corners->count % primitive->stride != 0)
        return element_error(primitive->error, p, "has %zu indices, but each corner needs %zu",
                             corners->count, primitive->stride);
    corners->count /= primitive->stride;
    for (size_t i = 0; i < corners->count; i++) {
        const double index = corners->values[i] = corners->values[i * primitive->stride + primitive->offset];
        if (!is_index(index, primitive->vertex_count))
            return element_error(primitive->error, p, "refers to vertex %.10g, but there are only %zu", index,
                                 primitive->vertex_count);
    }
    return true;
}

/* add_faces has reserved the space. */
static void add_face(struct primitive *primitive, const double *corners, size_t count) {
    if (count == 0) return;
    ((double *)primitive->sizes.items)[primitive->sizes.count++] = (double)count;
    memcpy((double *)primitive->corners.items + primitive->corners.count, corners, count * sizeof *corners);
    primitive->corners.count += count;
}

static bool add_polylist_faces(struct primitive *primitive, const struct number_list *corners) {
    const xmlNode *vcount = child_named(primitive->element, "vcount");
    struct number_list sizes = {0};
    const bool is_read = !vcount || read_number_list(vcount, &sizes, primitive->error);
    size_t used = 0, i = 0;
    for (; is_read && i < sizes.count && is_index(sizes.values[i], corners->count - used + 1); i++) {
        add_face(primitive, corners->values + used, (size_t)sizes.values[i]);
        used += (size_t)sizes.values[i];
    }
    free(sizes.values);
    return is_read && ((i == sizes.count && used == corners->count) ||
                       element_error(primitive->error, primitive->element,
                                     "has %zu corners, which its <vcount> contradicts", corners->count));
}

/* Adds the faces of one <p>. Each of its corners gives at most one face and three corners, as in a strip. */
static bool add_faces(struct primitive *primitive, const struct number_list *corners) {
    const xmlNode *element = primitive->element;
    const double *indices = corners->values;
    const size_t count = corners->count;
    if (!array_reserve(&primitive->sizes, primitive->sizes.count + count, sizeof(double)) ||
        !array_reserve(&primitive->corners, primitive->corners.count + 3 * count, sizeof(double)))
        return error_set(primitive->error, "out of memory");
    if (is_named(element, "polylist")) return add_polylist_faces(primitive, corners);
    if (is_named(element, "triangles")) {
        for (size_t i = 0; i + 2 < count; i += 3) add_face(primitive, indices + i, 3);
        return count % 3 == 0 || element_error(primitive->error, element,
                                               "has %zu corners, which is not a multiple of three", count);
    }
    if (is_named(element, "polygons")) {
        add_face(primitive, indices, count);
        return true;
    }
    const bool is_fan = is_named(element, "trifans");
    for (size_t i = 2; i < count; i++)
        add_face(primitive, (double[]){indices[is_fan ? 0 : i - 2], indices[i - 1], indices[i]}, 3);
    return true;
}

static bool read_faces(struct primitive *primitive) {
    size_t list_count = 0;
    for (xmlNode *p = xmlFirstElementChild(primitive->element); p; p = xmlNextElementSibling(p)) {
        if (is_named(p, "ph"))
            return element_error(primitive->error, p,
                                 "is a polygon with holes; export the mesh triangulated");
        if (!is_named(p, "p")) continue;
        struct number_list corners = {0};
        const bool ok = read_corners(primitive, p, &corners) && add_faces(primitive, &corners);
        free(corners.values);
        if (!ok) return false;
        list_count++;
    }
    const size_t count =
        is_named(primitive->element, "@(trifans|tristrips)") ? list_count : primitive->sizes.count;
    size_t stated_count = count;
    if (!read_count(primitive->element, "count", &stated_count, primitive->error)) return false;
    return stated_count <= count ||
           element_error(primitive->error, primitive->element, "has a count of %zu, but contains only %zu",
                         stated_count, count);
}

static bool write_polylist(const struct primitive *primitive, xmlNode *vertex_input) {
    xmlNode *element = primitive->element;
    const struct number_list sizes = {primitive->sizes.items, primitive->sizes.count};
    const struct number_list corners = {primitive->corners.items, primitive->corners.count};
    remove_children(element, "*", vertex_input);
    xmlNodeSetName(element, (const xmlChar *)"polylist");
    set_attribute(element, "count", "%zu", sizes.count);
    set_attribute(vertex_input, "offset", "0");
    return write_number_list(add_child(element, "vcount"), &sizes, primitive->error) &&
           write_number_list(add_child(element, "p"), &corners, primitive->error);
}

static bool prepare_primitive(xmlNode *element, size_t vertex_count, struct error *error) {
    xmlNode *vertex_input = child_with(element, "input", "semantic", "VERTEX");
    if (!vertex_input) return element_error(error, element, "has no VERTEX input");
    struct primitive primitive = {.element = element, .vertex_count = vertex_count, .error = error};
    const bool ok = read_index_stride(element, &primitive.stride, error) &&
                    read_count(vertex_input, "offset", &primitive.offset, error) && read_faces(&primitive) &&
                    write_polylist(&primitive, vertex_input);
    array_free(&primitive.sizes);
    array_free(&primitive.corners);
    return ok;
}

/* A mesh without faces is left empty. Any other keeps one <source>, its positions. */
static bool prepare_mesh(xmlNode *mesh, struct error *error) {
    static const char primitives[] = "@(triangles|polylist|polygons|trifans|tristrips)";
    const bool has_faces = child_named(mesh, primitives) != NULL;
    remove_children(mesh, has_faces ? "@(lines|linestrips|extra)" : "*", NULL);
    if (!has_faces) return true;

    xmlNode *vertices = child_named(mesh, "vertices");
    const xmlNode *input = child_with(vertices, "input", "semantic", "POSITION");
    xmlNode *positions = source_of(input, mesh);
    if (!positions) return element_error(error, mesh, "has no <source> of positions");
    remove_children(vertices, "input", input);
    remove_children(mesh, "source", positions);
    size_t vertex_count = 0;
    if (!prepare_position_source(positions, &vertex_count, error)) return false;
    for (xmlNode *child = xmlFirstElementChild(mesh); child; child = xmlNextElementSibling(child))
        if (is_named(child, primitives) && !prepare_primitive(child, vertex_count, error)) return false;
    return true;
}

/* ---- The document */

static bool prepare_element(xmlNode *element, const struct model_file *file, struct error *error) {
    if (is_named(element,
                 "@(extra|bind_material|instance_camera|instance_light|instance_physics_scene|"
                 "instance_kinematics_scene|library_!(geometries|controllers|nodes|visual_scenes))")) {
        remove_element(element);
        return true;
    }
    if (is_named(element, "asset")) return check_asset(element, file, error);
    if (is_named(element, "mesh")) return prepare_mesh(element, error);
    if (is_named(element, "@(matrix|bind_shape_matrix|translate|rotate|scale|lookat|skew)"))
        return prepare_transform(element, error);
    for (xmlNode *child = xmlFirstElementChild(element), *next; child; child = next) {
        next = xmlNextElementSibling(child);
        if (!prepare_element(child, file, error)) return false;
    }
    return true;
}

static bool write_document(xmlDoc *document, struct bytes *bytes, struct error *error) {
    struct bytes text = {0};
    FILE *out = open_memstream(&text.at, &text.size);
    if (!out) return error_set(error, "out of memory");
    xmlElemDump(out, document, xmlDocGetRootElement(document));
    const bool has_failed = ferror(out), ok = fclose(out) == 0 && !has_failed;
    free(bytes->at);
    *bytes = text;
    return ok || error_set(error, "out of memory");
}

static bool rewrite_document(xmlDoc *document, struct model_file *file, struct error *error) {
    xmlNode *root = xmlDocGetRootElement(document);
    if (!root || !is_named(root, "COLLADA")) return error_set(error, WRONG_FORMAT);
    if (!child_named(child_named(root, "scene"), "instance_visual_scene"))
        return error_set(error, "the file has no scene");
    return read_asset(child_named(root, "asset"), file, error) && prepare_element(root, file, error) &&
           resolve_collada_references(root, error) && write_document(document, &file->bytes, error);
}

/* Large meshes need XML_PARSE_HUGE, which also lifts libxml2's limit on the expansion of entities. Collada
 * has no use for entities, so the DOCTYPE that would declare them is rejected. */
static void on_doctype(void *context, const xmlChar *name, const xmlChar *public_id,
                       const xmlChar *system_id) {
    (void)name, (void)public_id, (void)system_id;
    xmlParserCtxt *parser = context;
    error_set(parser->_private, "the file has a DOCTYPE, which Collada does not use; remove the DOCTYPE");
    xmlStopParser(parser);
}

bool preprocess_collada(struct model_file *file, struct error *error) {
    xmlParserCtxt *parser = xmlNewParserCtxt();
    if (!parser) return error_set(error, "out of memory");
    *error->text = '\0';
    parser->_private = error;
    parser->sax->internalSubset = on_doctype;
    xmlDoc *document = xmlCtxtReadMemory(parser, file->bytes.at, (int)file->bytes.size, NULL, NULL,
                                         XML_PARSE_NONET | XML_PARSE_HUGE | XML_PARSE_BIG_LINES |
                                             XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    const xmlError *cause = xmlCtxtGetLastError(parser);
    if (!document && !*error->text) {
        const char *message = cause && cause->message ? cause->message : "not XML";
        error_set(error, "the XML is damaged at line %d (%.*s)", cause ? cause->line : 1,
                  (int)strcspn(message, "\n"), message);
    }
    const bool ok = !*error->text && rewrite_document(document, file, error);
    xmlFreeDoc(document);
    xmlFreeParserCtxt(parser);
    return ok;
}
