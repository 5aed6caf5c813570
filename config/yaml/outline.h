/* The shape of a YAML file: which keys it has, on which lines, and what sort of thing each holds.
 *
 * libcyaml, which loads the values, gives wrong lines for bad keys and passes over repeated documents,
 * tags and NUL characters. This pass over libyaml's events comes first and sees all of those. */
#pragma once
#include "config/yaml/source.h"

enum { OUTLINE_MAX_DEPTH = 8, OUTLINE_MAX_ALIASES = 256 };

enum node_kind { NODE_EMPTY, NODE_SCALAR, NODE_LIST, NODE_MAP };

struct node {
    enum node_kind kind;
    size_t line;              /* of its key, if it has one */
    const char *key;          /* of a map's child; unique in that map */
    const char *text;         /* of a scalar */
    const struct node *first; /* of its children; an alias shares those of its anchor */
    const struct node *next;
};

struct outline;

/* NULL on failure. The outline owns its nodes. */
struct outline *outline_read(const struct source *source, uint16_t max_nodes, struct error *error);
void outline_free(struct outline *outline);

/* Never NULL: a file with nothing in it has an empty root. */
const struct node *outline_root(const struct outline *outline);

/* NULL if the map is NULL or lacks the key. */
const struct node *node_child(const struct node *map, const char *key);
size_t node_child_count(const struct node *node);
