/* Reads the outline of a YAML file: its keys, the line of each, and whether each holds a scalar, a list or a
 * mapping. Errors about the file point into the outline.
 *
 * libcyaml loads the values (see loader.h), but it reports wrong lines for bad keys, and it ignores second
 * documents, tags and NUL characters. This pass over libyaml's events runs first, and catches all of those.
 *
 * Ownership: an outline owns its nodes and the file's bytes, and borrows the path. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "shm/base/error.h"

enum { OUTLINE_MAX_FILE_BYTES = 256 * 1024, OUTLINE_MAX_DEPTH = 8, OUTLINE_MAX_ALIASES = 256 };

enum node_kind { NODE_EMPTY, NODE_SCALAR, NODE_LIST, NODE_MAP };

struct node {
    enum node_kind kind;
    size_t line;              /* from 1; in a mapping, the line of the key */
    const char *key;          /* set for the child of a mapping, and unique in that mapping */
    const char *text;         /* set for a scalar */
    const struct node *first; /* the first child; an alias shares the children of its anchor */
    const struct node *next;  /* the next sibling */
};

struct outline {
    const char *path;
    const struct node *root; /* a file with no content has a root of kind NODE_EMPTY */
    size_t size_bytes;
    uint8_t bytes[OUTLINE_MAX_FILE_BYTES + 1];
    uint16_t node_count, max_nodes;
    struct owned_node *nodes;
};

/* Returns NULL on failure. */
struct outline *outline_read(const char *path, uint16_t max_nodes, struct error *error);
void outline_free(struct outline *outline);

/* Returns NULL if `map` is NULL or does not have the key. */
const struct node *node_child(const struct node *map, const char *key);
size_t node_child_count(const struct node *node);

/* Sets the error to "path:line: message", as one printable line whatever it quotes. Returns false. */
bool file_error(struct error *error, const char *path, size_t line, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
