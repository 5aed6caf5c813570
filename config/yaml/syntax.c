#include "config/yaml/syntax.h"

#include <string.h>

static size_t line_of_offset(const struct source *source, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset && i < source->size; i++) line += source->bytes[i] == '\n';
    return line;
}

/* The line is without its break, and not terminated. */
static const char *stray_in_line(const uint8_t *line, size_t size) {
    const uint8_t *comment = memchr(line, '#', size);
    if (comment) size = (size_t)(comment - line);
    size_t indent = 0;
    while (indent < size && line[indent] == ' ') indent++;
    if (indent < size && line[indent] == '\t')
        return "this line is indented with a tab; YAML allows only spaces";
    if (memmem(line, size, "\u00A0", 2)) return "this line holds a no-break space; type an ordinary one";
    if (memmem(line, size, "```", 3)) return "this line is a Markdown fence; remove it";
    return NULL;
}

/* What pasting leaves behind often trips libyaml only on a later line, so this looks at all up to that. */
static const char *find_stray(const struct source *source, size_t last_line, size_t *line) {
    size_t start = 0;
    for (*line = 1; *line <= last_line && start < source->size; ++*line) {
        const uint8_t *text = source->bytes + start, *end = memchr(text, '\n', source->size - start);
        const size_t size = end ? (size_t)(end - text) : source->size - start;
        const char *stray = stray_in_line(text, size);
        if (stray) return stray;
        start += size + 1;
    }
    return NULL;
}

/* libyaml notices an open quote or bracket, or a missing colon, only on a later line. */
static const char *advice_for_start(const char *context) {
    if (!context) return NULL;
    if (strstr(context, "quoted scalar")) return "close the quotes, and write a backslash in them as \\\\";
    if (strstr(context, "flow sequence")) return "write a list as [1, 2]";
    if (strstr(context, "flow mapping")) return "write a section in braces as {key: value, key: value}";
    if (strstr(context, "simple key")) return "write \"key: value\", with a space after the colon";
    return NULL;
}

bool refuse_syntax(struct error *error, const struct source *source, const yaml_parser_t *parser) {
    if (parser->error == YAML_MEMORY_ERROR) return error_set(error, "out of memory");
    if (parser->error == YAML_READER_ERROR)
        return refuse_at(error, source, line_of_offset(source, parser->problem_offset),
                         "%s; save the file as plain UTF-8 text", parser->problem);

    const size_t line = parser->problem_mark.line + 1;
    size_t stray_line;
    const char *stray = find_stray(source, line, &stray_line);
    if (stray) return refuse_at(error, source, stray_line, "%s", stray);
    const char *advice = advice_for_start(parser->context);
    if (advice)
        return refuse_at(error, source, parser->context_mark.line + 1, "%s; %s", parser->problem, advice);
    return refuse_at(error, source, line,
                     "%s; check that this line and the one above read \"key: value\", with a space after "
                     "the colon, and that the keys of a section are indented alike",
                     parser->problem);
}
