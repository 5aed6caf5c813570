#include "config/syntax.h"

#include <string.h>

static size_t line_of_offset(const struct source *source, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset && i < source->size; i++) line += source->bytes[i] == '\n';
    return line;
}

static bool indented_with_tab(const struct source *source, size_t line) {
    size_t i = 0;
    for (size_t at = 1; at < line && i < source->size; i++) at += source->bytes[i] == '\n';
    while (i < source->size && source->bytes[i] == ' ') i++;
    return i < source->size && source->bytes[i] == '\t';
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

bool refuse_syntax(struct problem *problem, const struct source *source, const yaml_parser_t *parser) {
    if (parser->error == YAML_MEMORY_ERROR) return refuse(problem, "out of memory");
    if (parser->error == YAML_READER_ERROR)
        return refuse_at(problem, source, line_of_offset(source, parser->problem_offset),
                         "%s; save the file as plain UTF-8 text", parser->problem);

    const size_t line = parser->problem_mark.line + 1;
    if (indented_with_tab(source, line))
        return refuse_at(problem, source, line, "this line is indented with a tab; YAML allows only spaces");
    const char *advice = advice_for_start(parser->context);
    if (advice)
        return refuse_at(problem, source, parser->context_mark.line + 1, "%s; %s", parser->problem, advice);
    return refuse_at(problem, source, line,
                     "%s; check that this line and the one above read \"key: value\", with a space after "
                     "the colon, and that the keys of a section are indented alike",
                     parser->problem);
}
