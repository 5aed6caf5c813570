#include "client/ctl/importer/collada_mesh.h"

#include <stdlib.h>
#include <string.h>

/* ---- Positions */

/* The first three parameters that have any name are x, y and z. */
static bool name_coordinates(xmlNode *accessor, size_t stride, struct error *error) {
    static const char *const names[] = {"X", "Y", "Z"};
    size_t named_count = 0, count = 0;
    for (xmlNode *param = xmlFirstElementChild(accessor); param;
         param = xmlNextElementSibling(param), count++) {
        const bool is_coordinate = *attribute_of(param, "name") && named_count < 3;
        set_attribute(param, "name", "%s", is_coordinate ? names[named_count++] : "");
    }
    return (named_count == 3 && count <= stride) ||
           refuse_element(error, accessor, "does not give three coordinates within its stride");
}

static bool sift_source(xmlNode *source, size_t *vertex_count, struct error *error) {
    xmlNode *array = child_named(source, "float_array");
    xmlNode *accessor = accessor_of(source);
    const char *url = accessor ? attribute_of(accessor, "source") : "";
    if (!array || *url != '#' || strcmp(url + 1, attribute_of(array, "id")) != 0)
        return refuse_element(error, source, "needs a <float_array> and an <accessor> that names it");
    size_t offset = 0, stride = 1;
    struct number_list values = {0};
    bool ok = read_count(accessor, "count", vertex_count, error) &&
              read_count(accessor, "offset", &offset, error) &&
              read_count(accessor, "stride", &stride, error) && name_coordinates(accessor, stride, error) &&
              read_number_list(array, &values, error) && write_number_list(array, &values, error);
    size_t stated_count = values.count;
    ok = ok && read_count(array, "count", &stated_count, error);
    free(values.at);
    if (!ok) return false;
    if (stated_count != values.count || offset + *vertex_count * stride > values.count)
        return refuse_element(error, array, "has %zu numbers, which its count or its <accessor> contradicts",
                              values.count);
    set_attribute(array, "count", "%zu", values.count);
    set_attribute(accessor, "count", "%zu", *vertex_count);
    set_attribute(accessor, "offset", "%zu", offset);
    set_attribute(accessor, "stride", "%zu", stride);
    return true;
}

static void remove_others(xmlNode *parent, const char *name, const xmlNode *kept) {
    for (xmlNode *child = xmlFirstElementChild(parent), *next; child; child = next) {
        next = xmlNextElementSibling(child);
        if (child != kept && is_named(child, name)) remove_element(child);
    }
}

static bool sift_positions(xmlNode *mesh, size_t *vertex_count, struct error *error) {
    xmlNode *vertices = child_named(mesh, "vertices");
    const xmlNode *input = child_with(vertices, "input", "semantic", "POSITION");
    const char *url = input ? attribute_of(input, "source") : "";
    xmlNode *source = *url == '#' ? child_with(mesh, "source", "id", url + 1) : NULL;
    if (!source) return refuse_element(error, mesh, "has no <source> of positions");
    remove_others(vertices, "input", input);
    remove_others(mesh, "source", source);
    return sift_source(source, vertex_count, error);
}

/* ---- Faces */

struct faces {
    xmlNode *element;
    size_t vertex_count;
    size_t offset, stride; /* of the vertex's index among those of a corner */
    struct number_list sizes, corners;
    struct error *error;
};

static bool read_inputs(struct faces *faces) {
    const xmlNode *vertex_input = child_with(faces->element, "input", "semantic", "VERTEX");
    if (!vertex_input) return refuse_element(faces->error, faces->element, "has no VERTEX input");
    for (xmlNode *input = xmlFirstElementChild(faces->element); input; input = xmlNextElementSibling(input)) {
        size_t offset = 0;
        if (!read_count(input, "offset", &offset, faces->error)) return false;
        if (offset >= faces->stride) faces->stride = offset + 1;
        if (input == vertex_input) faces->offset = offset;
    }
    return true;
}

/* Leaves only the vertex of each corner. */
static bool read_corners(const struct faces *faces, const xmlNode *p, struct number_list *list) {
    if (!read_number_list(p, list, faces->error)) return false;
    if (list->count % faces->stride != 0)
        return refuse_element(faces->error, p, "has %zu indices, and each corner takes %zu", list->count,
                              faces->stride);
    list->count /= faces->stride;
    for (size_t i = 0; i < list->count; i++) {
        const double index = list->at[i] = list->at[i * faces->stride + faces->offset];
        if (!is_index(index, faces->vertex_count))
            return refuse_element(faces->error, p, "names vertex %.10g, and there are %zu", index,
                                  faces->vertex_count);
    }
    return true;
}

static bool add_room(struct number_list *list, size_t count) {
    double *grown = reallocarray(list->at, list->count + count + 1, sizeof *grown);
    if (grown) list->at = grown;
    return grown != NULL;
}

static void add_face(struct faces *faces, const double *corners, size_t count) {
    faces->sizes.at[faces->sizes.count++] = (double)count;
    memcpy(faces->corners.at + faces->corners.count, corners, count * sizeof *corners);
    faces->corners.count += count;
}

static bool add_polylist(struct faces *faces, const struct number_list *list) {
    const xmlNode *vcount = child_named(faces->element, "vcount");
    struct number_list sizes = {0};
    const bool is_read = !vcount || read_number_list(vcount, &sizes, faces->error);
    size_t used = 0, i = 0;
    for (; is_read && i < sizes.count; used += (size_t)sizes.at[i++]) {
        if (!is_index(sizes.at[i], list->count - used + 1)) break;
        if (sizes.at[i] > 0) add_face(faces, list->at + used, (size_t)sizes.at[i]);
    }
    free(sizes.at);
    return is_read && ((i == sizes.count && used == list->count) ||
                       refuse_element(faces->error, faces->element,
                                      "has %zu corners, which its <vcount> contradicts", list->count));
}

static bool add_faces(struct faces *faces, const struct number_list *list) {
    const double *at = list->at;
    if (!add_room(&faces->sizes, list->count) || !add_room(&faces->corners, 3 * list->count))
        return error_set(faces->error, "out of memory");
    if (is_named(faces->element, "polylist")) return add_polylist(faces, list);
    if (is_named(faces->element, "triangles")) {
        for (size_t i = 0; i + 2 < list->count; i += 3) add_face(faces, at + i, 3);
        return list->count % 3 == 0 || refuse_element(faces->error, faces->element, "has corners left over");
    }
    if (is_named(faces->element, "polygons")) {
        if (list->count > 0) add_face(faces, at, list->count);
        return true;
    }
    const bool is_fan = is_named(faces->element, "trifans");
    for (size_t i = 2; i < list->count; i++)
        add_face(faces, (double[]){at[is_fan ? 0 : i - 2], at[i - 1], at[i]}, 3);
    return true;
}

static bool read_faces(struct faces *faces) {
    size_t list_count = 0;
    for (xmlNode *p = xmlFirstElementChild(faces->element); p; p = xmlNextElementSibling(p)) {
        if (is_named(p, "ph"))
            return refuse_element(faces->error, p, "is a polygon with holes; export it triangulated");
        if (!is_named(p, "p")) continue;
        struct number_list list = {0};
        const bool ok = read_corners(faces, p, &list) && add_faces(faces, &list);
        free(list.at);
        if (!ok) return false;
        list_count++;
    }
    const size_t count = is_named(faces->element, "@(trifans|tristrips)") ? list_count : faces->sizes.count;
    size_t stated_count = count;
    if (!read_count(faces->element, "count", &stated_count, faces->error)) return false;
    return stated_count <= count ||
           refuse_element(faces->error, faces->element, "has a count of %zu, and holds only %zu",
                          stated_count, count);
}

static bool write_polylist(const struct faces *faces) {
    xmlNode *element = faces->element, *input = child_with(element, "input", "semantic", "VERTEX");
    remove_others(element, "*", input);
    xmlNodeSetName(element, (const xmlChar *)"polylist");
    set_attribute(element, "count", "%zu", faces->sizes.count);
    set_attribute(input, "offset", "0");
    return write_number_list(add_child(element, "vcount"), &faces->sizes, faces->error) &&
           write_number_list(add_child(element, "p"), &faces->corners, faces->error);
}

static bool sift_faces(xmlNode *element, size_t vertex_count, struct error *error) {
    struct faces faces = {.element = element, .vertex_count = vertex_count, .stride = 1, .error = error};
    const bool ok = read_inputs(&faces) && read_faces(&faces) && write_polylist(&faces);
    free(faces.sizes.at);
    free(faces.corners.at);
    return ok;
}

bool sift_collada_mesh(xmlNode *mesh, struct error *error) {
    static const char with_faces[] = "@(triangles|polylist|polygons|trifans|tristrips)";
    remove_others(mesh, "@(lines|linestrips|extra)", NULL);
    if (!child_named(mesh, with_faces)) {
        remove_others(mesh, "*", NULL);
        return true;
    }
    size_t vertex_count = 0;
    if (!sift_positions(mesh, &vertex_count, error)) return false;
    for (xmlNode *child = xmlFirstElementChild(mesh); child; child = xmlNextElementSibling(child))
        if (is_named(child, with_faces) && !sift_faces(child, vertex_count, error)) return false;
    return true;
}
