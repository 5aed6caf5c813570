/* Reads a YAML file into a tree of nodes, each with its line number for errors. Scalars remain text.
 *
 * Ownership: a document owns its nodes and the file's bytes, and borrows the path. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "shm/base/error.h"

enum { DOCUMENT_MAX_FILE_BYTES = 256 * 1024, DOCUMENT_MAX_DEPTH = 8, DOCUMENT_MAX_ALIASES = 256 };

enum node_kind { NODE_EMPTY, NODE_SCALAR, NODE_LIST, NODE_MAP };

struct node {
    enum node_kind kind;
    size_t line;              /* from 1; in a mapping, the line of the key */
    const char *key;          /* set for the child of a mapping, and unique in that mapping */
    const char *text;         /* set for a scalar */
    const struct node *first; /* the first child; an alias shares the children of its anchor */
    const struct node *next;  /* the next sibling */
};

struct document {
    const char *path;
    const struct node *root; /* a file with no content has a root of kind NODE_EMPTY */
    size_t size_bytes;
    uint8_t bytes[DOCUMENT_MAX_FILE_BYTES + 1];
    uint16_t node_count, max_nodes;
    struct owned_node *nodes;
};

/* Returns NULL on failure. */
struct document *document_read(const char *path, uint16_t max_nodes, struct error *error);
void document_free(struct document *document);

/* Returns NULL if `map` is NULL or does not have the key. */
const struct node *node_child(const struct node *map, const char *key);
size_t node_child_count(const struct node *node);

/* Sets the error to "path:line: message", as one printable line whatever it quotes. Returns false. */
bool file_error(struct error *error, const char *path, size_t line, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
