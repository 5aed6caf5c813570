/* Builds the tree of a YAML file from libyaml's events, and explains syntax errors.
 *
 * libyaml can build a tree itself, with yaml_parser_load, but that function cannot stop at a limit on depth,
 * and its time grows with the square of the depth. It also refuses to redefine an anchor, which YAML allows.
 */
#include "config/yaml/document.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "shm/base/text.h"

/* Only the end of a longer path is shown, to leave space in an error for the reason. */
enum { SHOWN_PATH_BYTES = 160 };

/* A node together with the strings that it owns. */
struct owned_node {
    struct node node;
    char *text, *anchor;
    bool is_complete; /* false while its children are being read */
};

struct reader {
    struct document *document;
    struct error *error;
    yaml_parser_t parser;
    yaml_event_t event;
    unsigned alias_count;
};

/* ---- Errors */

static const char *path_tail(const char *path) {
    const size_t length = strlen(path);
    return length > SHOWN_PATH_BYTES ? path + length - SHOWN_PATH_BYTES : path;
}

static const char *path_ellipsis(const char *path) { return path_tail(path) == path ? "" : "..."; }

bool file_error(struct error *error, const char *path, size_t line, const char *format, ...) {
    char reason[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    error_set(error, "%s%s:%zu: %s", path_ellipsis(path), path_tail(path), line, reason);
    make_printable(error->text, sizeof error->text);
    return false;
}

#define READER_ERROR(reader, line, ...) \
    file_error((reader)->error, (reader)->document->path, line, __VA_ARGS__)

/* Describes a character that pasting from a web page or an editor has left in the line, or returns NULL. */
static const char *find_paste_mistake(const uint8_t *line, size_t size_bytes) {
    const uint8_t *comment = memchr(line, '#', size_bytes);
    if (comment) size_bytes = (size_t)(comment - line);
    size_t indent = 0;
    while (indent < size_bytes && line[indent] == ' ') indent++;
    if (indent < size_bytes && line[indent] == '\t')
        return "this line is indented with a tab; YAML allows only spaces";
    if (memmem(line, size_bytes, "\u00A0", 2))
        return "this line contains a no-break space; type an ordinary one";
    if (memmem(line, size_bytes, "```", 3)) return "this line is a Markdown fence; remove it";
    return NULL;
}

/* libyaml notices an unclosed quote or bracket, or a missing colon, only on a later line. Its error context
 * names the construct that it was reading. */
static const char *advice_for_context(const char *context) {
    if (!context) return NULL;
    if (strstr(context, "quoted scalar")) return "close the quotes, and write a backslash in them as \\\\";
    if (strstr(context, "flow sequence")) return "write a list as [1, 2]";
    if (strstr(context, "flow mapping")) return "write a section in braces as {key: value, key: value}";
    if (strstr(context, "simple key")) return "write \"key: value\", with a space after the colon";
    return NULL;
}

/* Turns libyaml's error into advice for someone who does not know the rules of YAML. */
static bool syntax_error(const struct reader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    const uint8_t *at = reader->document->bytes, *end = at + reader->document->size_bytes;
    size_t line = 1;
    if (parser->error == YAML_MEMORY_ERROR) return error_set(reader->error, "out of memory");
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < parser->problem_offset && at + i < end; i++) line += at[i] == '\n';
        return READER_ERROR(reader, line, "%s; save the file as plain UTF-8 text", parser->problem);
    }
    /* A paste mistake often makes libyaml fail only on a later line, so the earlier lines are searched too.
     */
    for (; line <= parser->problem_mark.line + 1 && at < end; line++) {
        const uint8_t *line_end = memchr(at, '\n', (size_t)(end - at));
        const char *mistake = find_paste_mistake(at, (size_t)((line_end ? line_end : end) - at));
        if (mistake) return READER_ERROR(reader, line, "%s", mistake);
        at = line_end ? line_end + 1 : end;
    }
    const char *advice = advice_for_context(parser->context);
    if (advice) return READER_ERROR(reader, parser->context_mark.line + 1, "%s; %s", parser->problem, advice);
    return READER_ERROR(reader, parser->problem_mark.line + 1,
                        "%s; check that this line and the one above read \"key: value\", with a space after "
                        "the colon, and that the keys of a section are indented alike",
                        parser->problem);
}

static size_t event_line(const struct reader *reader) { return reader->event.start_mark.line + 1; }

static bool limit_error(const struct reader *reader, int max, const char *things) {
    return READER_ERROR(reader, event_line(reader), "there may be at most %d %s", max, things);
}

/* ---- Nodes */

static struct node *read_node(struct reader *reader, unsigned depth);

static bool next_event(struct reader *reader) {
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || syntax_error(reader);
}

static bool copy_text(struct reader *reader, const yaml_char_t *text, char **copy) {
    if (!text) return true;
    *copy = strdup((const char *)text);
    return *copy || error_set(reader->error, "out of memory");
}

static bool is_one_of(const char *text, const char *const *words) {
    for (; *words; words++)
        if (strcmp(text, *words) == 0) return true;
    return false;
}

/* The standard tags only restate a value's type. Any other tag, such as !include, asks for a feature that
 * does not exist here, and must not be ignored silently. */
static bool check_tag(struct reader *reader, const yaml_char_t *tag) {
    static const char *const standard[] = {
        YAML_STR_TAG, YAML_INT_TAG, YAML_FLOAT_TAG, YAML_BOOL_TAG, YAML_SEQ_TAG, YAML_MAP_TAG, NULL};
    if (!tag || is_one_of((const char *)tag, standard)) return true;
    return READER_ERROR(reader, event_line(reader),
                        "the tag \"%.40s\" is not supported; write the value without it", (const char *)tag);
}

static bool read_scalar(struct reader *reader, struct owned_node *owned) {
    static const char *const nulls[] = {"~", "null", "Null", "NULL", NULL};
    const yaml_event_t *event = &reader->event;
    const char *text = (const char *)event->data.scalar.value;
    if (strlen(text) != event->data.scalar.length)
        return READER_ERROR(reader, event_line(reader), "text may not contain the character \\0");

    const bool is_plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    owned->node.kind = !*text || (is_plain && is_one_of(text, nulls)) ? NODE_EMPTY : NODE_SCALAR;
    if (!copy_text(reader, event->data.scalar.value, &owned->text)) return false;
    owned->node.text = owned->text;
    return check_tag(reader, event->data.scalar.tag) &&
           copy_text(reader, event->data.scalar.anchor, &owned->anchor);
}

static bool read_alias(struct reader *reader, struct node *node) {
    if (++reader->alias_count > DOCUMENT_MAX_ALIASES)
        return limit_error(reader, DOCUMENT_MAX_ALIASES, "aliases");
    const char *name = (const char *)reader->event.data.alias.anchor;
    for (size_t i = reader->document->node_count; i-- > 0;) {
        const struct owned_node *target = &reader->document->nodes[i];
        if (!target->anchor || strcmp(target->anchor, name) != 0) continue;
        if (!target->is_complete)
            return READER_ERROR(reader, node->line, "an alias may not be inside its own anchor");
        node->kind = target->node.kind;
        node->text = target->node.text;
        node->first = target->node.first;
        return true;
    }
    return READER_ERROR(reader, node->line, "the alias *%.40s has no anchor &%.40s above it", name, name);
}

/* Reads a key and its value, and returns the value's node. */
static struct node *read_pair(struct reader *reader, const struct node *map, unsigned depth) {
    if (reader->event.type != YAML_SCALAR_EVENT) {
        READER_ERROR(reader, event_line(reader), "a key must be a plain name");
        return NULL;
    }
    const struct node *key = read_node(reader, depth);
    if (!key) return NULL;
    const struct node *earlier = node_child(map, key->text);
    if (earlier) {
        READER_ERROR(reader, key->line, "the key \"%.40s\" is repeated from line %zu; keep one of them",
                     key->text, earlier->line);
        return NULL;
    }
    struct node *value = next_event(reader) ? read_node(reader, depth) : NULL;
    if (!value) return NULL;
    value->key = key->text;
    value->line = key->line;
    return value;
}

static bool read_children(struct reader *reader, struct node *parent, unsigned depth) {
    if (depth == DOCUMENT_MAX_DEPTH) return limit_error(reader, DOCUMENT_MAX_DEPTH, "levels of nesting");
    const struct node **link = &parent->first;
    while (next_event(reader)) {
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

static bool read_contents(struct reader *reader, struct owned_node *owned, unsigned depth) {
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_SCALAR_EVENT) return read_scalar(reader, owned);
    if (event->type == YAML_ALIAS_EVENT) return read_alias(reader, &owned->node);

    const bool is_map = event->type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *tag = is_map ? event->data.mapping_start.tag : event->data.sequence_start.tag;
    const yaml_char_t *anchor = is_map ? event->data.mapping_start.anchor : event->data.sequence_start.anchor;
    owned->node.kind = is_map ? NODE_MAP : NODE_LIST;
    return check_tag(reader, tag) && copy_text(reader, anchor, &owned->anchor) &&
           read_children(reader, &owned->node, depth);
}

/* The current event is the node's first on entry, and its last on return. */
static struct node *read_node(struct reader *reader, unsigned depth) {
    struct document *document = reader->document;
    if (document->node_count == document->max_nodes) {
        limit_error(reader, document->max_nodes, "keys and values");
        return NULL;
    }
    struct owned_node *owned = &document->nodes[document->node_count++];
    owned->node.line = event_line(reader);
    owned->is_complete = read_contents(reader, owned, depth);
    return owned->is_complete ? &owned->node : NULL;
}

/* An empty document after the first is accepted, since it is only a stray "---". */
static bool read_stream(struct reader *reader) {
    while (next_event(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT) return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT) continue;
        const size_t line = event_line(reader);
        const struct node *root = next_event(reader) ? read_node(reader, 0) : NULL;
        if (!root) return false;
        if (root != reader->document->root && root->kind != NODE_EMPTY)
            return READER_ERROR(reader, line,
                                "a second document begins here; remove the \"---\" and keep each key once");
    }
    return false;
}

/* Reads one byte more than the limit instead of asking for the size, so that a pipe works too. */
static bool read_file(struct document *document, struct error *error) {
    const char *path = document->path;
    FILE *file = fopen(path, "re");
    if (file) document->size_bytes = fread(document->bytes, 1, sizeof document->bytes, file);
    const int err = !file || ferror(file) ? errno : 0;
    if (file) (void)fclose(file);
    if (err)
        return error_set(error, "cannot read %s%s: %s", path_ellipsis(path), path_tail(path), strerror(err));
    return document->size_bytes <= DOCUMENT_MAX_FILE_BYTES ||
           error_set(error, "cannot read %s%s: it is over the limit of %d KiB", path_ellipsis(path),
                     path_tail(path), DOCUMENT_MAX_FILE_BYTES / 1024);
}

static bool parse_file(struct document *document, struct error *error) {
    struct reader reader = {.document = document, .error = error};
    document->nodes = calloc(document->max_nodes, sizeof *document->nodes);
    if (!document->nodes || !yaml_parser_initialize(&reader.parser)) return error_set(error, "out of memory");
    document->root = &document->nodes[0].node;
    yaml_parser_set_input_string(&reader.parser, document->bytes, document->size_bytes);
    const bool ok = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return ok;
}

struct document *document_read(const char *path, uint16_t max_nodes, struct error *error) {
    struct document *document = calloc(1, sizeof *document);
    if (!document) {
        error_set(error, "out of memory");
        return NULL;
    }
    document->path = path;
    document->max_nodes = max_nodes;
    if (read_file(document, error) && parse_file(document, error)) return document;
    document_free(document);
    return NULL;
}

void document_free(struct document *document) {
    for (size_t i = 0; i < document->node_count; i++) {
        free(document->nodes[i].text);
        free(document->nodes[i].anchor);
    }
    free(document->nodes);
    free(document);
}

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
