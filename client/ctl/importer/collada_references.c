/* Resolves a Collada document's references, from instances to their targets and from skins to their joints.
 * It then gives every target a unique id, and writes each skin again in the one layout that Assimp reads
 * correctly. This guards against these faults of Assimp:
 *
 * - A reference leads to the first node whose name or id matches. <skeleton> is ignored, and scenes and nodes
 *   share one set of ids.
 * - A broken reference is skipped, and a cycle of instances overflows the stack.
 * - In a skin, a missing <bind_shape_matrix> is taken for zeros and a leading space for the index 0. No index
 *   is checked, and the joint index -1 is not understood. */
#include <libxml/hash.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/importer/collada_xml.h"

/* Temporary attributes. NEW_ID replaces an element's id once every reference has been resolved. SEARCH_STATE
 * marks nodes during the search for cycles. */
#define NEW_ID "new_id"
#define SEARCH_STATE "search_state"

#define WITHOUT_SKINNING "; export the file without skinning"

enum { MAX_ID_PREFIX_BYTES = 100, MATRIX_SIZE = 16 };

struct resolver {
    xmlNode *root, *scene;
    /* From (id, element name) to the element. An id that two elements share leads to the resolver itself. */
    xmlHashTable *targets;
    xmlNode *new_controllers; /* the library that replaces the file's controllers */
    xmlNode *last_node;       /* the head of a list of all <node> elements, linked through _private */
    size_t new_id_count;
    struct error *error;
};

/* ---- Targets */

/* Steps through the document in order, but enters only the elements that can contain targets or instances. */
static xmlNode *next_element(xmlNode *element) {
    xmlNode *next = is_named(element, "@(COLLADA|library_*|scene|visual_scene|node)")
                        ? xmlFirstElementChild(element)
                        : NULL;
    for (; !next && element; element = element->parent) next = xmlNextElementSibling(element);
    return next;
}

/* The new id starts with the old one, since an error message may show it. It has no spaces, since spaces
 * separate the ids in a list of joints. */
static void assign_new_id(struct resolver *resolver, xmlNode *element) {
    const char *id = attribute_of(element, "id");
    const size_t prefix_bytes = strcspn(id, SPACES "&");
    set_attribute(element, NEW_ID, "%.*s#%zu", prefix_bytes <= MAX_ID_PREFIX_BYTES ? (int)prefix_bytes : 0,
                  id, ++resolver->new_id_count);
}

static void index_targets(struct resolver *resolver) {
    for (xmlNode *element = resolver->root; element; element = next_element(element)) {
        if (!is_named(element, "@(geometry|controller|node|visual_scene)")) continue;
        const xmlChar *id = (const xmlChar *)attribute_of(element, "id");
        if (*id && xmlHashAddEntry2(resolver->targets, id, element->name, element) != 0)
            xmlHashUpdateEntry2(resolver->targets, id, element->name, resolver, NULL);
        assign_new_id(resolver, element);
        if (is_named(element, "node")) element->_private = resolver->last_node, resolver->last_node = element;
    }
}

static void *look_up(const struct resolver *resolver, const char *url, const char *kind) {
    return *url == '#' ? xmlHashLookup2(resolver->targets, (const xmlChar *)url + 1, (const xmlChar *)kind)
                       : NULL;
}

/* Returns the element of the given kind that the attribute refers to, or NULL with the error set. */
static xmlNode *follow_url(const struct resolver *resolver, const xmlNode *element, const char *attribute,
                           const char *kind) {
    const char *url = attribute_of(element, attribute);
    void *target = look_up(resolver, url, kind);
    const char *fault = *url != '#'          ? "is outside the file; export the level as one file"
                        : !target            ? "does not exist"
                        : target == resolver ? "is the id of two elements"
                        : child_named(target, "@(brep|convex_mesh)") ? "has no polygons; export it as a mesh"
                                                                     : NULL;
    if (!fault) return target;
    element_error(resolver->error, element, "refers to \"%.60s\", which %s", url, fault);
    return NULL;
}

/* The target of an <instance_X> is an <X>. */
static xmlNode *target_of(const struct resolver *resolver, const xmlNode *instance) {
    return follow_url(resolver, instance, "url", (const char *)instance->name + strlen("instance_"));
}

static bool check_has_no_cycle(const struct resolver *resolver, xmlNode *node) {
    if (strcmp(attribute_of(node, SEARCH_STATE), "visited") == 0) return true;
    if (strcmp(attribute_of(node, SEARCH_STATE), "visiting") == 0)
        return element_error(resolver->error, node, "contains an instance of itself");
    set_attribute(node, SEARCH_STATE, "visiting");
    for (xmlNode *child = xmlFirstElementChild(node); child; child = xmlNextElementSibling(child)) {
        if (!is_named(child, "?(instance_)node")) continue;
        xmlNode *inner = is_named(child, "node") ? child : target_of(resolver, child);
        if (!inner || !check_has_no_cycle(resolver, inner)) return false;
    }
    set_attribute(node, SEARCH_STATE, "visited");
    return true;
}

/* ---- Finding a skin's joints */

/* A <skin> while it is being copied for one <instance_controller>. */
struct skin {
    const struct resolver *resolver;
    xmlNode *instance, *geometry, *original, *copy;
    const char *controller_id; /* the new id of the copy's <controller> */
    size_t joint_count, weight_count;
    struct error *error;
};

/* True if the node is at or below a node that one of the instance's <skeleton> children refers to. */
static bool is_in_skeleton(const struct skin *skin, const xmlNode *node) {
    bool is_inside = false;
    for (xmlNode *child = xmlFirstElementChild(skin->instance); child && !is_inside;
         child = xmlNextElementSibling(child)) {
        char *text = is_named(child, "skeleton") ? (char *)xmlNodeGetContent(child) : NULL, *rest;
        const char *url = text ? strtok_r(text, SPACES, &rest) : NULL;
        const void *top = url ? look_up(skin->resolver, url, "node") : NULL;
        for (const xmlNode *ancestor = node; ancestor; ancestor = ancestor->parent)
            is_inside |= ancestor == top;
        xmlFree(text);
    }
    return is_inside;
}

struct joint_rule {
    const char *attribute; /* that must equal the joint's name */
    bool only_in_skeleton;
};

/* Returns how many nodes match. If any do, `found` is set to one of them. */
static size_t match_joint(const struct skin *skin, struct joint_rule rule, const char *name,
                          const xmlNode **found) {
    size_t count = 0;
    for (const xmlNode *node = skin->resolver->last_node; node; node = node->_private)
        if (strcmp(attribute_of(node, rule.attribute), name) == 0 &&
            (!rule.only_in_skeleton || is_in_skeleton(skin, node)))
            *found = node, count++;
    return count;
}

/* Returns the new id of the node that a joint's name means, or NULL with the error set. By the specification
 * the name is a sid within the skeleton, but exporters also use ids and names, and leave the skeleton out. */
static const char *find_joint(const struct skin *skin, const char *name, bool is_idref) {
    static const struct joint_rule rules[] = {{"sid", true}, {"id", true},   {"name", true},
                                              {"id", false}, {"sid", false}, {"name", false}};
    const xmlNode *found = NULL;
    if (is_idref && match_joint(skin, (struct joint_rule){"id", false}, name, &found) == 1)
        return attribute_of(found, NEW_ID);
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (match_joint(skin, rules[i], name, &found) == 1) return attribute_of(found, NEW_ID);

    /* A missing joint matters only if it influences a vertex, which assimp_scene.c detects. */
    if (!found) return "missing";
    element_error(skin->error, skin->instance,
                  "has the joint \"%.60s\", which could be any of several nodes" WITHOUT_SKINNING, name);
    return NULL;
}

/* ---- A skin's sources */

/* Item i of a <source> is `width` values of its array, starting at offset + i * stride. */
struct source {
    xmlNode *array;
    size_t width, count, offset, stride;
};

static bool find_source(const struct skin *skin, const char *owner, const char *semantic, size_t width,
                        struct source *source) {
    const xmlNode *input = child_with(child_named(skin->original, owner), "input", "semantic", semantic);
    xmlNode *element = source_of(input, skin->original);
    const xmlNode *accessor = accessor_of(element);
    *source = (struct source){.array = child_named(element, "*_array"), .width = width, .stride = width};
    if (!source->array || !accessor)
        return element_error(skin->error, skin->original, "has no <source> for the %s of its <%s>", semantic,
                             owner);
    return read_count(accessor, "count", &source->count, skin->error) &&
           read_count(accessor, "offset", &source->offset, skin->error) &&
           read_count(accessor, "stride", &source->stride, skin->error);
}

static bool check_array_length(const struct source *source, size_t length, struct error *error) {
    size_t stated_length = length;
    if (!read_count(source->array, "count", &stated_length, error)) return false;
    const size_t end =
        source->count ? source->offset + (source->count - 1) * source->stride + source->width : 0;
    return (stated_length == length && source->stride >= source->width && end <= length) ||
           element_error(error, source->array,
                         "has %zu values, which its count or its <accessor> contradicts", length);
}

/* Reads the source's items tightly packed, with capacity for one more. Nothing is allocated on failure. */
static bool read_items(const struct source *source, struct number_list *items, struct error *error) {
    struct number_list all = {0};
    const bool is_read =
        read_number_list(source->array, &all, error) && check_array_length(source, all.count, error);
    *items = (struct number_list){is_read ? calloc(source->count + 1, source->width * sizeof(double)) : NULL,
                                  source->count * source->width};
    for (size_t i = 0; items->values && i < items->count; i++)
        items->values[i] =
            all.values[source->offset + i / source->width * source->stride + i % source->width];
    free(all.values);
    if (is_read && !items->values) error_set(error, "out of memory");
    return items->values != NULL;
}

/* Adds a <source> to the copy, and returns its array, which is still empty. */
static xmlNode *add_source(const struct skin *skin, const char *semantic, const char *array_name,
                           size_t count, size_t width) {
    xmlNode *source = add_child(skin->copy, "source"), *array = add_child(source, array_name);
    xmlNode *accessor = add_child(add_child(source, "technique_common"), "accessor");
    set_attribute(source, "id", "%s %s", skin->controller_id, semantic);
    set_attribute(array, "id", "%s %s array", skin->controller_id, semantic);
    set_attribute(array, "count", "%zu", count * width);
    set_attribute(accessor, "source", "#%s %s array", skin->controller_id, semantic);
    set_attribute(accessor, "count", "%zu", count);
    set_attribute(accessor, "stride", "%zu", width);
    return array;
}

static xmlNode *add_input(const struct skin *skin, xmlNode *owner, const char *semantic) {
    xmlNode *input = add_child(owner, "input");
    set_attribute(input, "semantic", "%s", semantic);
    set_attribute(input, "source", "#%s %s", skin->controller_id, semantic);
    return input;
}

/* ---- Copying a skin. The joint index -1 means that a vertex stays in the bind shape. The copy expresses
 * that with one more joint: the scene's root, with the identity as its inverse bind matrix. */

static const double identity[MATRIX_SIZE] = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};

static bool copy_bind_shape(const struct skin *skin) {
    xmlNode *stated = child_named(skin->original, "bind_shape_matrix");
    if (stated)
        return xmlAddChild(skin->copy, xmlDocCopyNode(stated, stated->doc, 1)) ||
               error_set(skin->error, "out of memory");
    double matrix[MATRIX_SIZE];
    memcpy(matrix, identity, sizeof matrix);
    return write_number_list(add_child(skin->copy, "bind_shape_matrix"),
                             &(struct number_list){matrix, MATRIX_SIZE}, skin->error);
}

static bool write_joint_ids(const struct skin *skin, const struct source *source, char *names) {
    xmlNode *array = add_source(skin, "JOINT", "Name_array", source->count + 1, 1);
    const bool is_idref = is_named(source->array, "IDREF_array");
    size_t length = 0, joint = 0;
    char *rest;
    for (const char *name = strtok_r(names, SPACES, &rest); name;
         name = strtok_r(NULL, SPACES, &rest), length++) {
        if (joint == source->count || length != source->offset + joint * source->stride) continue;
        const char *id = find_joint(skin, name, is_idref);
        if (!id) return false;
        xmlNodeAddContent(array, (const xmlChar *)id);
        xmlNodeAddContent(array, (const xmlChar *)" ");
        joint++;
    }
    xmlNodeAddContent(array, (const xmlChar *)attribute_of(skin->resolver->scene, NEW_ID));
    return check_array_length(source, length, skin->error);
}

static bool copy_joints(struct skin *skin) {
    struct source joints, weighted_joints;
    if (!find_source(skin, "joints", "JOINT", 1, &joints) ||
        !find_source(skin, "vertex_weights", "JOINT", 1, &weighted_joints))
        return false;
    if (joints.array != weighted_joints.array)
        return element_error(skin->error, skin->original, "has two lists of joints" WITHOUT_SKINNING);
    skin->joint_count = joints.count;
    char *names = (char *)xmlNodeGetContent(joints.array);
    const bool ok = names ? write_joint_ids(skin, &joints, names) : error_set(skin->error, "out of memory");
    xmlFree(names);
    return ok;
}

static bool copy_inverse_bind_matrices(const struct skin *skin) {
    struct source source;
    if (!find_source(skin, "joints", "INV_BIND_MATRIX", MATRIX_SIZE, &source)) return false;
    if (source.count < skin->joint_count)
        return element_error(skin->error, source.array, "has fewer matrices than the skin has joints");
    source.count = skin->joint_count;
    struct number_list matrices;
    if (!read_items(&source, &matrices, skin->error)) return false;
    memcpy(matrices.values + matrices.count, identity, sizeof identity);
    matrices.count += MATRIX_SIZE;
    xmlNode *array = add_source(skin, "INV_BIND_MATRIX", "float_array", source.count + 1, MATRIX_SIZE);
    const bool ok = write_number_list(array, &matrices, skin->error);
    free(matrices.values);
    xmlNode *joints = add_child(skin->copy, "joints");
    add_input(skin, joints, "JOINT");
    add_input(skin, joints, "INV_BIND_MATRIX");
    return ok;
}

static bool copy_weights(struct skin *skin) {
    struct source source;
    struct number_list weights;
    if (!find_source(skin, "vertex_weights", "WEIGHT", 1, &source) ||
        !read_items(&source, &weights, skin->error))
        return false;
    skin->weight_count = source.count;
    const bool ok =
        write_number_list(add_source(skin, "WEIGHT", "float_array", source.count, 1), &weights, skin->error);
    free(weights.values);
    return ok;
}

/* The contents of <vertex_weights>. <vcount> gives each vertex's number of influences. Each influence has
 * `stride` indices in <v>, of which one selects a joint and one a weight. */
struct influences {
    xmlNode *element;
    size_t stride, joint_offset, weight_offset;
    struct number_list counts, indices;
};

static bool check_influence_counts(const struct skin *skin, const struct influences *influences) {
    const struct number_list *counts = &influences->counts;
    const xmlNode *positions = accessor_of(child_named(child_named(skin->geometry, "mesh"), "source"));
    size_t vertex_count = 0, total = 0, i = 0;
    if (!read_count(positions, "count", &vertex_count, skin->error)) return false;
    if (counts->count != vertex_count)
        return element_error(skin->error, influences->element, "is for %zu vertices, but its mesh has %zu",
                             counts->count, vertex_count);
    for (; i < vertex_count && is_index(counts->values[i], influences->indices.count + 1); i++)
        total += (size_t)counts->values[i];
    return (i == vertex_count && total * influences->stride == influences->indices.count) ||
           element_error(skin->error, influences->element, "has %zu indices, which its <vcount> contradicts",
                         influences->indices.count);
}

/* Fills `pairs` with the joint index and the weight index of each influence. */
static bool pair_indices(const struct skin *skin, const struct influences *influences,
                         struct number_list *pairs) {
    pairs->values = calloc(influences->indices.count + 1, 2 * sizeof *pairs->values);
    if (!pairs->values) return error_set(skin->error, "out of memory");
    for (size_t i = 0; i < influences->indices.count; i += influences->stride) {
        const double joint = influences->indices.values[i + influences->joint_offset];
        const double weight = influences->indices.values[i + influences->weight_offset];
        if ((joint != -1 && !is_index(joint, skin->joint_count)) || !is_index(weight, skin->weight_count))
            return element_error(skin->error, influences->element,
                                 "refers to joint %.10g and weight %.10g, but there are %zu and %zu", joint,
                                 weight, skin->joint_count, skin->weight_count);
        pairs->values[pairs->count++] = joint == -1 ? (double)skin->joint_count : joint;
        pairs->values[pairs->count++] = weight;
    }
    return true;
}

static bool write_influences(const struct skin *skin, const struct number_list *counts,
                             const struct number_list *pairs) {
    xmlNode *element = add_child(skin->copy, "vertex_weights");
    set_attribute(element, "count", "%zu", counts->count);
    set_attribute(add_input(skin, element, "JOINT"), "offset", "0");
    set_attribute(add_input(skin, element, "WEIGHT"), "offset", "1");
    return write_number_list(add_child(element, "vcount"), counts, skin->error) &&
           write_number_list(add_child(element, "v"), pairs, skin->error);
}

/* copy_joints and copy_weights have found both inputs. */
static bool copy_influences(const struct skin *skin) {
    xmlNode *element = child_named(skin->original, "vertex_weights");
    const xmlNode *vcount = child_named(element, "vcount"), *v = child_named(element, "v");
    if (!vcount || !v) return element_error(skin->error, element, "needs a <vcount> and a <v>");
    const xmlNode *joint_input = child_with(element, "input", "semantic", "JOINT");
    const xmlNode *weight_input = child_with(element, "input", "semantic", "WEIGHT");
    struct influences influences = {.element = element};
    struct number_list pairs = {0};
    const bool ok = read_index_stride(element, &influences.stride, skin->error) &&
                    read_count(joint_input, "offset", &influences.joint_offset, skin->error) &&
                    read_count(weight_input, "offset", &influences.weight_offset, skin->error) &&
                    read_number_list(vcount, &influences.counts, skin->error) &&
                    read_number_list(v, &influences.indices, skin->error) &&
                    check_influence_counts(skin, &influences) && pair_indices(skin, &influences, &pairs) &&
                    write_influences(skin, &influences.counts, &pairs);
    free(influences.counts.values);
    free(influences.indices.values);
    free(pairs.values);
    return ok;
}

/* Each instance gets its own copy of the controller, since each may have a different skeleton. Returns the
 * element that the instance should refer to, or NULL with the error set. */
static xmlNode *copy_controller(struct resolver *resolver, xmlNode *instance, xmlNode *controller) {
    xmlNode *original = child_named(controller, "skin");
    const char *url = original ? attribute_of(original, "source") : "";
    if (!original || (!look_up(resolver, url, "geometry") && look_up(resolver, url, "controller"))) {
        element_error(resolver->error, controller,
                      "has no mesh of its own" WITHOUT_SKINNING " and shape keys");
        return NULL;
    }
    xmlNode *geometry = follow_url(resolver, original, "source", "geometry");
    const bool has_faces = child_named(child_named(geometry, "mesh"), "source") != NULL;
    if (!has_faces) return geometry;

    xmlNode *new_controller = add_child(resolver->new_controllers, "controller");
    assign_new_id(resolver, new_controller);
    struct skin skin = {.resolver = resolver,
                        .instance = instance,
                        .geometry = geometry,
                        .original = original,
                        .copy = add_child(new_controller, "skin"),
                        .controller_id = attribute_of(new_controller, NEW_ID),
                        .error = resolver->error};
    set_attribute(skin.copy, "source", "#%s", attribute_of(geometry, NEW_ID));
    const bool ok = copy_bind_shape(&skin) && copy_joints(&skin) && copy_inverse_bind_matrices(&skin) &&
                    copy_weights(&skin) && copy_influences(&skin);
    return ok ? new_controller : NULL;
}

/* ---- The document */

static bool resolve_instances(struct resolver *resolver) {
    for (xmlNode *element = resolver->root; element; element = next_element(element)) {
        if (!is_named(element, "instance_@(geometry|controller|node|visual_scene)")) continue;
        xmlNode *target = target_of(resolver, element);
        if (target && is_named(target, "controller")) target = copy_controller(resolver, element, target);
        if (!target) return false;
        set_attribute(element, "url", "#%s", attribute_of(target, NEW_ID));
    }
    return true;
}

/* Names and sids are removed, so that Assimp cannot match a reference against them. */
static void apply_new_ids(xmlNode *root) {
    for (xmlNode *element = root; element; element = next_element(element)) {
        if (!*attribute_of(element, NEW_ID)) continue;
        set_attribute(element, "id", "%s", attribute_of(element, NEW_ID));
        xmlUnsetProp(element, (const xmlChar *)"name");
        xmlUnsetProp(element, (const xmlChar *)"sid");
    }
}

static bool resolve(struct resolver *resolver) {
    index_targets(resolver);
    resolver->scene =
        target_of(resolver, child_named(child_named(resolver->root, "scene"), "instance_visual_scene"));
    if (!resolver->scene || !check_has_no_cycle(resolver, resolver->scene) || !resolve_instances(resolver))
        return false;
    remove_children(resolver->root, "library_controllers", resolver->new_controllers);
    apply_new_ids(resolver->root);
    return true;
}

bool resolve_collada_references(xmlNode *root, struct error *error) {
    struct resolver resolver = {.root = root,
                                .targets = xmlHashCreate(0),
                                .new_controllers = add_child(root, "library_controllers"),
                                .error = error};
    const bool ok =
        resolver.targets && resolver.new_controllers ? resolve(&resolver) : error_set(error, "out of memory");
    xmlHashFree(resolver.targets, NULL);
    return ok;
}
