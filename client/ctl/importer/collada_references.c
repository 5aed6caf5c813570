#include "client/ctl/importer/collada_references.h"

#include <libxml/hash.h>
#include <string.h>

#include "client/ctl/importer/collada_skin.h"

/* These attributes are our own. A node's key is unique, and becomes its id once nothing needs the old one. */
#define KEY "key"
#define PROGRESS "progress"

enum { MAX_KEY_STEM_BYTES = 100 };

struct links {
    xmlNode *root, *scene;
    xmlHashTable *targets; /* by id and element name; this struct itself where two share them */
    xmlNode *skins;        /* the library that replaces the file's controllers */
    xmlNode *last_node;    /* each node's _private leads to the one before it */
    size_t key_count;
    struct error *error;
};

/* The next element in document order among the libraries, the scenes, the nodes and their children. */
static xmlNode *next_element(xmlNode *element) {
    xmlNode *next = is_named(element, "@(COLLADA|library_*|scene|visual_scene|node)")
                        ? xmlFirstElementChild(element)
                        : NULL;
    for (; !next && element; element = element->parent) next = xmlNextElementSibling(element);
    return next;
}

/* ---- Targets */

/* The key starts with the id, which a message may show, and has no spaces, since a list of joints has none.
 */
static void give_key(struct links *links, xmlNode *element) {
    const char *id = attribute_of(element, "id");
    const size_t stem_bytes = strcspn(id, SPACES "&");
    set_attribute(element, KEY, "%.*s#%zu", stem_bytes <= MAX_KEY_STEM_BYTES ? (int)stem_bytes : 0, id,
                  ++links->key_count);
}

static void list_targets(struct links *links) {
    for (xmlNode *element = links->root; element; element = next_element(element)) {
        if (!is_named(element, "@(geometry|controller|node|visual_scene)")) continue;
        const xmlChar *id = (const xmlChar *)attribute_of(element, "id");
        if (*id && xmlHashAddEntry2(links->targets, id, element->name, element) != 0)
            xmlHashUpdateEntry2(links->targets, id, element->name, links, NULL);
        give_key(links, element);
        if (is_named(element, "node")) element->_private = links->last_node, links->last_node = element;
    }
}

static void *look_up(const struct links *links, const char *url, const char *kind) {
    return *url == '#' ? xmlHashLookup2(links->targets, (const xmlChar *)url + 1, (const xmlChar *)kind)
                       : NULL;
}

/* The element of that kind which the attribute names. NULL after a refusal. */
static xmlNode *follow(const struct links *links, const xmlNode *element, const char *attribute,
                       const char *kind) {
    const char *url = attribute_of(element, attribute);
    void *target = look_up(links, url, kind);
    const char *fault = *url != '#'       ? "outside the file; export the level as one file"
                        : !target         ? "which is not there"
                        : target == links ? "which is the id of two elements"
                        : child_named(target, "@(brep|convex_mesh)")
                            ? "which has no polygons; export it as a mesh"
                            : NULL;
    if (!fault) return target;
    refuse_element(links->error, element, "names \"%.60s\", %s", url, fault);
    return NULL;
}

static xmlNode *target_of(const struct links *links, const xmlNode *instance) {
    return follow(links, instance, "url", (const char *)instance->name + strlen("instance_"));
}

static bool check_has_no_loop(const struct links *links, xmlNode *node) {
    if (strcmp(attribute_of(node, PROGRESS), "left") == 0) return true;
    if (strcmp(attribute_of(node, PROGRESS), "entered") == 0)
        return refuse_element(links->error, node, "holds an instance of itself");
    set_attribute(node, PROGRESS, "entered");
    for (xmlNode *child = xmlFirstElementChild(node); child; child = xmlNextElementSibling(child)) {
        if (!is_named(child, "?(instance_)node")) continue;
        xmlNode *inner = is_named(child, "node") ? child : target_of(links, child);
        if (!inner || !check_has_no_loop(links, inner)) return false;
    }
    set_attribute(node, PROGRESS, "left");
    return true;
}

/* ---- Joints */

struct joint_search {
    const struct links *links;
    xmlNode *instance; /* of a controller */
};

static bool is_in_skeleton(const struct joint_search *search, const xmlNode *node) {
    bool is_inside = false;
    for (xmlNode *child = xmlFirstElementChild(search->instance); child && !is_inside;
         child = xmlNextElementSibling(child)) {
        char *text = is_named(child, "skeleton") ? (char *)xmlNodeGetContent(child) : NULL, *rest;
        const char *url = text ? strtok_r(text, SPACES, &rest) : NULL;
        const void *top = url ? look_up(search->links, url, "node") : NULL;
        for (const xmlNode *above = node; above; above = above->parent) is_inside |= above == top;
        xmlFree(text);
    }
    return is_inside;
}

struct joint_rule {
    const char *attribute;
    bool is_for_skeleton;
};

static size_t count_joints(const struct joint_search *search, struct joint_rule rule, const char *name,
                           const xmlNode **found) {
    size_t count = 0;
    for (const xmlNode *node = search->links->last_node; node; node = node->_private)
        if (strcmp(attribute_of(node, rule.attribute), name) == 0 &&
            (!rule.is_for_skeleton || is_in_skeleton(search, node)))
            *found = node, count++;
    return count;
}

/* The specification has a name be a sid within the skeleton. Exporters also mean ids and names by it, and
 * leave the skeleton out. A missing joint matters only if a vertex follows it, which skin.c finds out. */
static const char *find_joint(const char *name, bool is_id, const void *context) {
    static const struct joint_rule rules[] = {{"sid", true}, {"id", true},   {"name", true},
                                              {"id", false}, {"sid", false}, {"name", false}};
    const struct joint_search *search = context;
    const xmlNode *found = NULL;
    if (is_id && count_joints(search, (struct joint_rule){"id", false}, name, &found) == 1)
        return attribute_of(found, KEY);
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (count_joints(search, rules[i], name, &found) == 1) return attribute_of(found, KEY);
    if (!found) return "missing";
    refuse_element(search->links->error, search->instance,
                   "has the joint \"%.60s\", which could be any of several nodes; export it without skinning",
                   name);
    return NULL;
}

/* Each instance gets a controller of its own, since each may have another skeleton. */
static xmlNode *copy_controller(struct links *links, xmlNode *instance, xmlNode *controller) {
    xmlNode *skin = child_named(controller, "skin");
    if (!skin || (!look_up(links, attribute_of(skin, "source"), "geometry") &&
                  look_up(links, attribute_of(skin, "source"), "controller"))) {
        refuse_element(links->error, controller,
                       "has no mesh of its own; export it without skinning and shape keys");
        return NULL;
    }
    xmlNode *geometry = follow(links, skin, "source", "geometry");
    if (!geometry || !child_named(child_named(geometry, "mesh"), "source")) return geometry;
    xmlNode *copy = add_child(links->skins, "controller");
    give_key(links, copy);
    const struct skin_binding binding = {.geometry = geometry,
                                         .geometry_id = attribute_of(geometry, KEY),
                                         .controller_id = attribute_of(copy, KEY),
                                         .scene_id = attribute_of(links->scene, KEY),
                                         .find_joint = find_joint,
                                         .context = &(struct joint_search){links, instance}};
    return write_collada_skin(skin, &binding, copy, links->error) ? copy : NULL;
}

/* ---- The document */

static bool resolve_instances(struct links *links) {
    for (xmlNode *element = links->root; element; element = next_element(element)) {
        if (!is_named(element, "instance_@(geometry|controller|node|visual_scene)")) continue;
        xmlNode *target = target_of(links, element);
        if (target && is_named(target, "controller")) target = copy_controller(links, element, target);
        if (!target) return false;
        set_attribute(element, "url", "#%s", attribute_of(target, KEY));
    }
    return true;
}

static void remove_old_controllers(const struct links *links) {
    for (xmlNode *library = xmlFirstElementChild(links->root), *next; library; library = next) {
        next = xmlNextElementSibling(library);
        if (library != links->skins && is_named(library, "library_controllers")) remove_element(library);
    }
}

static void name_by_keys(xmlNode *root) {
    for (xmlNode *element = root; element; element = next_element(element)) {
        if (!*attribute_of(element, KEY)) continue;
        set_attribute(element, "id", "%s", attribute_of(element, KEY));
        xmlUnsetProp(element, (const xmlChar *)"name");
        xmlUnsetProp(element, (const xmlChar *)"sid");
    }
}

static bool resolve(struct links *links) {
    list_targets(links);
    links->scene = target_of(links, child_named(child_named(links->root, "scene"), "instance_visual_scene"));
    if (!links->scene || !check_has_no_loop(links, links->scene) || !resolve_instances(links)) return false;
    remove_old_controllers(links);
    name_by_keys(links->root);
    return true;
}

bool resolve_collada_references(xmlNode *root, struct error *error) {
    struct links links = {.root = root,
                          .targets = xmlHashCreate(0),
                          .skins = add_child(root, "library_controllers"),
                          .error = error};
    const bool ok = links.targets && links.skins ? resolve(&links) : error_set(error, "out of memory");
    xmlHashFree(links.targets, NULL);
    return ok;
}
