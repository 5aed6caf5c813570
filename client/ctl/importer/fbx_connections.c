#include "client/ctl/importer/fbx_connections.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum object_kind { OBJECT_OTHER, OBJECT_NODE, OBJECT_GEOMETRY };
enum progress { UNREACHED, ENTERED, LEFT };

struct link {
    struct object *child;
    struct link *next;
};

struct object {
    uint64_t id;
    char name[48];
    enum object_kind kind;
    bool is_of_mesh_class;
    bool has_geometry, has_lost_child;
    enum progress progress;
    struct link *child_nodes;
    struct object *next; /* in the list of all objects */
};

struct graph {
    void *by_id; /* for tsearch */
    struct object *objects;
    struct error *error;
};

/* ---- Objects */

static int compare_ids(const void *a, const void *b) {
    const struct object *left = a, *right = b;
    return (left->id > right->id) - (left->id < right->id);
}

static struct object *find_object(const struct graph *graph, uint64_t id) {
    struct object *const *found = tfind(&(struct object){.id = id}, &graph->by_id, compare_ids);
    return found ? *found : NULL;
}

static bool add_object(struct graph *graph, const struct object *original) {
    if (find_object(graph, original->id))
        return error_set(graph->error, "two objects have the same id, %" PRIu64 "; export it again",
                         original->id);
    struct object *object = malloc(sizeof *object);
    if (object) *object = *original;
    if (!object || !tsearch(object, &graph->by_id, compare_ids)) {
        free(object);
        return error_set(graph->error, "out of memory");
    }
    object->next = graph->objects;
    graph->objects = object;
    return true;
}

static void free_object(void *memory) {
    struct object *object = memory;
    for (struct link *link = object->child_nodes, *next; link; link = next) {
        next = link->next;
        free(link);
    }
    free(object);
}

static uint64_t id_at(const struct fbx_record *record, size_t index) {
    const struct fbx_value value = fbx_value_at(record, index);
    uint64_t id = value.type == FBX_WORD ? strtoull(value.at, NULL, 10) : 0;
    if (value.type == 'L') memcpy(&id, value.at, sizeof id);
    return id;
}

/* A name is "Model::Wall" in ASCII. In binary it is "Wall", a zero, a one and "Model". */
static void copy_name(struct fbx_value name, struct object *object) {
    const char *colons = memmem(name.at, name.size_bytes, "::", 2), *start = colons ? colons + 2 : name.at;
    (void)snprintf(object->name, sizeof object->name, "%.*s", (int)(name.at + name.size_bytes - start),
                   start);
}

static bool read_object(const struct fbx_record *record, void *context) {
    if (!fbx_is_named(record->parent, "Objects") || id_at(record, 0) == 0) return true;
    struct object object = {.id = id_at(record, 0),
                            .kind = fbx_is_named(record, "Model")      ? OBJECT_NODE
                                    : fbx_is_named(record, "Geometry") ? OBJECT_GEOMETRY
                                                                       : OBJECT_OTHER,
                            .is_of_mesh_class = fbx_equals(fbx_value_at(record, 2), "Mesh")};
    copy_name(fbx_value_at(record, 1), &object);
    return add_object(context, &object);
}

/* ---- Connections */

static bool add_child_node(struct object *parent, struct object *child, struct error *error) {
    struct link *link = malloc(sizeof *link);
    if (!link) return error_set(error, "out of memory");
    *link = (struct link){child, parent->child_nodes};
    parent->child_nodes = link;
    return true;
}

/* A link to a missing material or the like costs no face, so only some missing ends are refused. */
static bool read_link(const struct fbx_record *record, void *context) {
    const struct graph *graph = context;
    if (!fbx_is_named(record->parent, "Connections") || !fbx_equals(fbx_value_at(record, 0), "OO"))
        return true;
    struct object *child = find_object(graph, id_at(record, 1)),
                  *parent = find_object(graph, id_at(record, 2));
    const bool is_mesh = child && child->kind == OBJECT_GEOMETRY && child->is_of_mesh_class;
    if (!parent)
        return !is_mesh ||
               refuse_record(graph->error, record,
                             "the mesh \"%s\" belongs to a node that is not there; export it again",
                             child->name);
    if (parent->kind != OBJECT_NODE) return true;
    parent->has_lost_child |= !child;
    parent->has_geometry |= is_mesh;
    return !child || child->kind != OBJECT_NODE || add_child_node(parent, child, graph->error);
}

static bool reach(struct object *node, struct error *error) {
    if (node->progress == ENTERED)
        return error_set(error, "the node \"%s\" is its own ancestor; export it again", node->name);
    if (node->progress == LEFT) return true;
    node->progress = ENTERED;
    for (const struct link *link = node->child_nodes; link; link = link->next)
        if (!reach(link->child, error)) return false;
    node->progress = LEFT;
    return true;
}

static bool check_nodes(const struct graph *graph) {
    for (const struct object *node = graph->objects; node; node = node->next) {
        if (node->is_of_mesh_class && node->has_lost_child && !node->has_geometry)
            return error_set(graph->error, "the node \"%s\" names a mesh that is not there; export it again",
                             node->name);
        if (node->has_geometry && node->progress == UNREACHED)
            return error_set(
                graph->error,
                "the node \"%s\" has a mesh, but no connections lead from it to the scene's root; "
                "export it again",
                node->name);
    }
    return true;
}

bool check_fbx_connections(const struct bytes *bytes, bool is_binary, struct error *error) {
    struct graph graph = {.error = error};
    bool ok = add_object(&graph, &(struct object){.id = 0, .name = "RootNode", .kind = OBJECT_NODE});
    struct object *root = graph.objects;
    ok = ok && root && walk_fbx(bytes, is_binary, read_object, &graph, error) &&
         walk_fbx(bytes, is_binary, read_link, &graph, error) && reach(root, error) && check_nodes(&graph);
    tdestroy(graph.by_id, free_object);
    return ok;
}
