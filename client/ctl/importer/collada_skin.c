#include "client/ctl/importer/collada_skin.h"

#include <stdlib.h>
#include <string.h>

enum { MATRIX_SIZE = 16 };

static const double identity[MATRIX_SIZE] = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};

struct skin {
    xmlNode *old, *fresh;
    const struct skin_binding *binding;
    size_t joint_count, weight_count;
    struct error *error;
};

/* ---- Sources */

/* Item i of a source is `width` values from offset + i * stride of its array. */
struct source {
    xmlNode *array;
    size_t width, count, offset, stride;
};

static bool find_source(const struct skin *skin, const char *owner, const char *semantic, size_t width,
                        struct source *source) {
    const xmlNode *input = child_with(child_named(skin->old, owner), "input", "semantic", semantic);
    const char *url = input ? attribute_of(input, "source") : "";
    xmlNode *element = *url == '#' ? child_with(skin->old, "source", "id", url + 1) : NULL;
    const xmlNode *accessor = accessor_of(element);
    *source = (struct source){.array = child_named(element, "*_array"), .width = width, .stride = width};
    if (!source->array || !accessor)
        return refuse_element(skin->error, skin->old, "has no <source> for the %s of its <%s>", semantic,
                              owner);
    return read_count(accessor, "count", &source->count, skin->error) &&
           read_count(accessor, "offset", &source->offset, skin->error) &&
           read_count(accessor, "stride", &source->stride, skin->error);
}

static bool check_length(const struct source *source, size_t length, struct error *error) {
    size_t stated_length = length;
    if (!read_count(source->array, "count", &stated_length, error)) return false;
    const size_t end =
        source->count ? source->offset + (source->count - 1) * source->stride + source->width : 0;
    return (stated_length == length && source->stride >= source->width && end <= length) ||
           refuse_element(error, source->array,
                          "has %zu values, which its count or its <accessor> contradicts", length);
}

/* Gives the items tightly packed, with room for one more. */
static bool read_items(const struct source *source, struct number_list *items, struct error *error) {
    struct number_list all = {0};
    const bool is_read =
        read_number_list(source->array, &all, error) && check_length(source, all.count, error);
    *items =
        (struct number_list){is_read ? calloc(source->count + 1, source->width * sizeof *items->at) : NULL,
                             source->count * source->width};
    for (size_t i = 0; items->at && i < items->count; i++)
        items->at[i] = all.at[source->offset + i / source->width * source->stride + i % source->width];
    free(all.at);
    if (is_read && !items->at) error_set(error, "out of memory");
    return items->at != NULL;
}

/* Gives the new source's array, which is still empty. */
static xmlNode *add_source(const struct skin *skin, const char *semantic, const char *array_name,
                           size_t count, size_t width) {
    const char *id = skin->binding->controller_id;
    xmlNode *source = add_child(skin->fresh, "source"), *array = add_child(source, array_name);
    xmlNode *accessor = add_child(add_child(source, "technique_common"), "accessor");
    set_attribute(source, "id", "%s %s", id, semantic);
    set_attribute(array, "id", "%s %s array", id, semantic);
    set_attribute(array, "count", "%zu", count * width);
    set_attribute(accessor, "source", "#%s %s array", id, semantic);
    set_attribute(accessor, "count", "%zu", count);
    set_attribute(accessor, "stride", "%zu", width);
    return array;
}

static xmlNode *add_input(const struct skin *skin, xmlNode *owner, const char *semantic) {
    xmlNode *input = add_child(owner, "input");
    set_attribute(input, "semantic", "%s", semantic);
    set_attribute(input, "source", "#%s %s", skin->binding->controller_id, semantic);
    return input;
}

/* ---- Joints. The scene is added as the last, to stand for the joint -1, which is the bind shape itself. */

static bool add_names(const struct skin *skin, const struct source *source, char *text, xmlNode *array) {
    const bool is_id = is_named(source->array, "IDREF_array");
    size_t length = 0, item = 0;
    char *rest;
    for (const char *name = strtok_r(text, SPACES, &rest); name;
         name = strtok_r(NULL, SPACES, &rest), length++) {
        if (item == source->count || length != source->offset + item * source->stride) continue;
        const char *id = skin->binding->find_joint(name, is_id, skin->binding->context);
        if (!id) return false;
        xmlNodeAddContent(array, (const xmlChar *)id);
        xmlNodeAddContent(array, (const xmlChar *)" ");
        item++;
    }
    xmlNodeAddContent(array, (const xmlChar *)skin->binding->scene_id);
    return check_length(source, length, skin->error);
}

static bool copy_names(struct skin *skin) {
    struct source source, weighted;
    if (!find_source(skin, "joints", "JOINT", 1, &source) ||
        !find_source(skin, "vertex_weights", "JOINT", 1, &weighted))
        return false;
    if (source.array != weighted.array)
        return refuse_element(skin->error, skin->old, "has two lists of joints; export it without skinning");
    skin->joint_count = source.count;
    char *text = (char *)xmlNodeGetContent(source.array);
    const bool ok =
        text ? add_names(skin, &source, text, add_source(skin, "JOINT", "Name_array", source.count + 1, 1))
             : error_set(skin->error, "out of memory");
    xmlFree(text);
    return ok;
}

static bool copy_matrices(const struct skin *skin) {
    struct source source;
    if (!find_source(skin, "joints", "INV_BIND_MATRIX", MATRIX_SIZE, &source)) return false;
    if (source.count < skin->joint_count)
        return refuse_element(skin->error, source.array, "has fewer matrices than the skin has joints");
    source.count = skin->joint_count;
    struct number_list matrices;
    if (!read_items(&source, &matrices, skin->error)) return false;
    memcpy(matrices.at + matrices.count, identity, sizeof identity);
    matrices.count += MATRIX_SIZE;
    const bool ok =
        write_number_list(add_source(skin, "INV_BIND_MATRIX", "float_array", source.count + 1, MATRIX_SIZE),
                          &matrices, skin->error);
    free(matrices.at);
    xmlNode *joints = add_child(skin->fresh, "joints");
    add_input(skin, joints, "JOINT");
    add_input(skin, joints, "INV_BIND_MATRIX");
    return ok;
}

/* ---- Weights */

static bool copy_weights(struct skin *skin) {
    struct source source;
    struct number_list weights;
    if (!find_source(skin, "vertex_weights", "WEIGHT", 1, &source) ||
        !read_items(&source, &weights, skin->error))
        return false;
    skin->weight_count = source.count;
    const bool ok =
        write_number_list(add_source(skin, "WEIGHT", "float_array", source.count, 1), &weights, skin->error);
    free(weights.at);
    return ok;
}

/* Each influence takes `stride` indices of <v>, of which one is its joint's and one its weight's. */
struct influences {
    xmlNode *element;
    size_t joint_offset, weight_offset, stride;
    struct number_list sizes, indices;
};

static bool read_offsets(struct influences *influences, struct error *error) {
    for (xmlNode *input = xmlFirstElementChild(influences->element); input;
         input = xmlNextElementSibling(input)) {
        size_t offset = 0;
        if (!read_count(input, "offset", &offset, error)) return false;
        if (offset >= influences->stride) influences->stride = offset + 1;
        if (strcmp(attribute_of(input, "semantic"), "JOINT") == 0) influences->joint_offset = offset;
        if (strcmp(attribute_of(input, "semantic"), "WEIGHT") == 0) influences->weight_offset = offset;
    }
    return true;
}

static bool check_sizes(const struct skin *skin, const struct influences *influences) {
    size_t vertex_count = 0, total = 0, i = 0;
    const xmlNode *positions =
        accessor_of(child_named(child_named(skin->binding->geometry, "mesh"), "source"));
    if (!read_count(positions, "count", &vertex_count, skin->error)) return false;
    if (influences->sizes.count != vertex_count)
        return refuse_element(skin->error, influences->element, "is for %zu vertices, and its mesh has %zu",
                              influences->sizes.count, vertex_count);
    for (; i < vertex_count && is_index(influences->sizes.at[i], influences->indices.count + 1); i++)
        total += (size_t)influences->sizes.at[i];
    return (i == vertex_count && total * influences->stride == influences->indices.count) ||
           refuse_element(skin->error, influences->element, "has %zu indices, which its <vcount> contradicts",
                          influences->indices.count);
}

/* Fills `pairs` with the joint and the weight of each influence. */
static bool pair_up(const struct skin *skin, const struct influences *influences, struct number_list *pairs) {
    pairs->at = calloc(influences->indices.count + 1, 2 * sizeof *pairs->at);
    if (!pairs->at) return error_set(skin->error, "out of memory");
    for (size_t i = 0; i < influences->indices.count; i += influences->stride) {
        const double joint = influences->indices.at[i + influences->joint_offset];
        const double weight = influences->indices.at[i + influences->weight_offset];
        if ((joint != -1 && !is_index(joint, skin->joint_count)) || !is_index(weight, skin->weight_count))
            return refuse_element(skin->error, influences->element,
                                  "names joint %.10g and weight %.10g, and there are %zu and %zu", joint,
                                  weight, skin->joint_count, skin->weight_count);
        pairs->at[pairs->count++] = joint == -1 ? (double)skin->joint_count : joint;
        pairs->at[pairs->count++] = weight;
    }
    return true;
}

static bool write_influences(const struct skin *skin, const struct number_list *sizes,
                             const struct number_list *pairs) {
    xmlNode *element = add_child(skin->fresh, "vertex_weights");
    set_attribute(element, "count", "%zu", sizes->count);
    set_attribute(add_input(skin, element, "JOINT"), "offset", "0");
    set_attribute(add_input(skin, element, "WEIGHT"), "offset", "1");
    return write_number_list(add_child(element, "vcount"), sizes, skin->error) &&
           write_number_list(add_child(element, "v"), pairs, skin->error);
}

static bool copy_influences(const struct skin *skin) {
    struct influences influences = {.element = child_named(skin->old, "vertex_weights"), .stride = 1};
    const xmlNode *vcount = child_named(influences.element, "vcount"),
                  *v = child_named(influences.element, "v");
    if (!vcount || !v) return refuse_element(skin->error, influences.element, "needs a <vcount> and a <v>");
    struct number_list pairs = {0};
    const bool ok = read_offsets(&influences, skin->error) &&
                    read_number_list(vcount, &influences.sizes, skin->error) &&
                    read_number_list(v, &influences.indices, skin->error) && check_sizes(skin, &influences) &&
                    pair_up(skin, &influences, &pairs) && write_influences(skin, &influences.sizes, &pairs);
    free(influences.sizes.at);
    free(influences.indices.at);
    free(pairs.at);
    return ok;
}

/* ---- The skin */

static bool copy_bind_shape(const struct skin *skin) {
    xmlNode *stated = child_named(skin->old, "bind_shape_matrix");
    if (stated)
        return xmlAddChild(skin->fresh, xmlDocCopyNode(stated, stated->doc, 1)) ||
               error_set(skin->error, "out of memory");
    double matrix[MATRIX_SIZE];
    memcpy(matrix, identity, sizeof matrix);
    return write_number_list(add_child(skin->fresh, "bind_shape_matrix"),
                             &(struct number_list){matrix, MATRIX_SIZE}, skin->error);
}

bool write_collada_skin(xmlNode *old, const struct skin_binding *binding, xmlNode *controller,
                        struct error *error) {
    struct skin skin = {
        .old = old, .fresh = add_child(controller, "skin"), .binding = binding, .error = error};
    set_attribute(skin.fresh, "source", "#%s", binding->geometry_id);
    return copy_bind_shape(&skin) && copy_names(&skin) && copy_matrices(&skin) && copy_weights(&skin) &&
           copy_influences(&skin);
}
