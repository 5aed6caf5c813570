#include "config/yaml/outline.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "config/yaml/syntax.h"

/* A node with the strings that it owns. */
struct entry {
    struct node node;
    char *text, *anchor;
    bool complete; /* until then an alias of it would be inside it */
};

struct outline {
    uint16_t count, max_nodes;
    struct entry entries[]; /* the first is the root */
};

struct reader {
    const struct source *source;
    struct error *error;
    struct outline *outline;
    yaml_parser_t parser;
    yaml_event_t event;
    unsigned alias_count;
};

static struct node *read_node(struct reader *reader, unsigned depth);

static size_t event_line(const struct reader *reader) { return reader->event.start_mark.line + 1; }

static bool refuse_here(struct reader *reader, const char *reason) {
    return refuse_at(reader->error, reader->source, event_line(reader), "%s", reason);
}

static bool refuse_excess(struct reader *reader, int most, const char *things) {
    return refuse_at(reader->error, reader->source, event_line(reader), "there may be at most %d %s", most,
                     things);
}

static bool advance(struct reader *reader) {
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event)) return true;
    return refuse_syntax(reader->error, reader->source, &reader->parser);
}

static bool copy_text(struct reader *reader, const yaml_char_t *text, char **copy) {
    if (!text) return true;
    *copy = strdup((const char *)text);
    return *copy || error_set(reader->error, "out of memory");
}

static bool is_among(const char *text, const char *const *words) {
    for (; *words; words++)
        if (strcmp(text, *words) == 0) return true;
    return false;
}

/* These only restate what a value is. Any other, such as !include, asks for something we do not do. */
static bool check_tag(struct reader *reader, const yaml_char_t *tag) {
    static const char *const harmless[] = {
        YAML_STR_TAG, YAML_INT_TAG, YAML_FLOAT_TAG, YAML_BOOL_TAG, YAML_SEQ_TAG, YAML_MAP_TAG, NULL};
    if (!tag || is_among((const char *)tag, harmless)) return true;
    return refuse_at(reader->error, reader->source, event_line(reader),
                     "the tag \"%.40s\" is not supported; write the value without it", (const char *)tag);
}

static bool read_scalar(struct reader *reader, struct entry *entry) {
    static const char *const nulls[] = {"~", "null", "Null", "NULL", NULL};
    const yaml_event_t *event = &reader->event;
    const char *text = (const char *)event->data.scalar.value;
    if (strlen(text) != event->data.scalar.length)
        return refuse_here(reader, "text may not hold the character \\0");

    const bool plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    entry->node.kind = !*text || (plain && is_among(text, nulls)) ? NODE_EMPTY : NODE_SCALAR;
    if (!copy_text(reader, event->data.scalar.value, &entry->text)) return false;
    entry->node.text = entry->text;
    return check_tag(reader, event->data.scalar.tag) &&
           copy_text(reader, event->data.scalar.anchor, &entry->anchor);
}

static bool read_alias(struct reader *reader, struct node *node) {
    if (++reader->alias_count > OUTLINE_MAX_ALIASES)
        return refuse_excess(reader, OUTLINE_MAX_ALIASES, "aliases");
    const char *name = (const char *)reader->event.data.alias.anchor;
    for (size_t i = reader->outline->count; i-- > 0;) {
        const struct entry *target = &reader->outline->entries[i];
        if (!target->anchor || strcmp(target->anchor, name) != 0) continue;
        if (!target->complete) return refuse_here(reader, "an alias may not be inside its own anchor");
        node->kind = target->node.kind;
        node->text = target->node.text;
        node->first = target->node.first;
        return true;
    }
    return refuse_at(reader->error, reader->source, node->line,
                     "the alias *%.40s has no anchor &%.40s above it", name, name);
}

static struct node *read_pair(struct reader *reader, const struct node *map, unsigned depth) {
    if (reader->event.type != YAML_SCALAR_EVENT) {
        refuse_here(reader, "a key must be a plain name");
        return NULL;
    }
    const struct node *key = read_node(reader, depth);
    if (!key) return NULL;
    const struct node *earlier = node_child(map, key->text);
    if (earlier) {
        refuse_at(reader->error, reader->source, key->line,
                  "the key \"%.40s\" is repeated from line %zu; keep one of them", key->text, earlier->line);
        return NULL;
    }
    struct node *value = advance(reader) ? read_node(reader, depth) : NULL;
    if (!value) return NULL;
    value->key = key->text;
    value->line = key->line;
    return value;
}

static bool read_children(struct reader *reader, struct node *parent, unsigned depth) {
    if (depth == OUTLINE_MAX_DEPTH) return refuse_excess(reader, OUTLINE_MAX_DEPTH, "levels of nesting");
    const struct node **link = &parent->first;
    while (advance(reader)) {
        const yaml_event_type_t type = reader->event.type;
        if (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT) return true;
        struct node *child =
            parent->kind == NODE_MAP ? read_pair(reader, parent, depth + 1) : read_node(reader, depth + 1);
        if (!child) return false;
        *link = child;
        link = &child->next;
    }
    return false;
}

static bool read_entry(struct reader *reader, struct entry *entry, unsigned depth) {
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_SCALAR_EVENT) return read_scalar(reader, entry);
    if (event->type == YAML_ALIAS_EVENT) return read_alias(reader, &entry->node);

    const bool is_map = event->type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *tag = is_map ? event->data.mapping_start.tag : event->data.sequence_start.tag;
    const yaml_char_t *anchor = is_map ? event->data.mapping_start.anchor : event->data.sequence_start.anchor;
    entry->node.kind = is_map ? NODE_MAP : NODE_LIST;
    return check_tag(reader, tag) && copy_text(reader, anchor, &entry->anchor) &&
           read_children(reader, &entry->node, depth);
}

/* Begins on the node's first event and ends on its last. */
static struct node *read_node(struct reader *reader, unsigned depth) {
    if (reader->outline->count == reader->outline->max_nodes) {
        refuse_excess(reader, reader->outline->max_nodes, "keys and values");
        return NULL;
    }
    struct entry *entry = &reader->outline->entries[reader->outline->count++];
    entry->node.line = event_line(reader);
    entry->complete = read_entry(reader, entry, depth);
    return entry->complete ? &entry->node : NULL;
}

/* An empty document after the first is only a stray "---". */
static bool read_documents(struct reader *reader) {
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT) return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT) continue;
        const size_t line = event_line(reader);
        const struct node *root = advance(reader) ? read_node(reader, 0) : NULL;
        if (!root) return false;
        if (root != outline_root(reader->outline) && root->kind != NODE_EMPTY)
            return refuse_at(reader->error, reader->source, line,
                             "a second document begins here; remove the \"---\" and keep each key once");
    }
    return false;
}

struct outline *outline_read(const struct source *source, uint16_t max_nodes, struct error *error) {
    struct reader reader = {.source = source, .error = error};
    reader.outline = calloc(1, sizeof *reader.outline + max_nodes * sizeof *reader.outline->entries);
    if (!reader.outline || !yaml_parser_initialize(&reader.parser)) {
        free(reader.outline);
        error_set(error, "out of memory");
        return NULL;
    }
    reader.outline->max_nodes = max_nodes;
    yaml_parser_set_input_string(&reader.parser, source->bytes, source->size);
    const bool ok = read_documents(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    if (ok) return reader.outline;
    outline_free(reader.outline);
    return NULL;
}

void outline_free(struct outline *outline) {
    if (!outline) return;
    for (size_t i = 0; i < outline->count; i++) {
        free(outline->entries[i].text);
        free(outline->entries[i].anchor);
    }
    free(outline);
}

const struct node *outline_root(const struct outline *outline) { return &outline->entries[0].node; }

const struct node *node_child(const struct node *map, const char *key) {
    if (!map || map->kind != NODE_MAP) return NULL;
    for (const struct node *child = map->first; child; child = child->next)
        if (strcmp(child->key, key) == 0) return child;
    return NULL;
}

size_t node_child_count(const struct node *node) {
    size_t count = 0;
    for (const struct node *child = node ? node->first : NULL; child; child = child->next) count++;
    return count;
}
