/* Reads the vertex positions and the faces of a Wavefront OBJ file, and ignores its other statements.
 *
 * No library is used, because each silently builds a wrong mesh from some files. Assimp 5.2 skips a vertex
 * that is indented or starts with a number such as .5, so that every later face joins the wrong vertices.
 * tinyobjloader 2.0 ignores line continuations, and reads 1,5 as 1. Both libraries read -1.#IND, which is
 * how Windows prints NaN, as -1. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/importer/importer.h"
#include "shm/base/array.h"

#define BLANKS " \t"
#define LINE_BREAKS "\r\n"

/* Vertex indices count from 1, which leaves 0 free to separate the faces. */
enum { END_OF_FACE = 0 };

struct parser {
    const char *next;
    size_t line;
    struct array vertices; /* of float[3] */
    struct array indices;  /* of uint32_t: the corners of each face, then END_OF_FACE */
    /* A face may come before its vertices, so the highest index is checked at the end of the file. */
    size_t max_index, max_index_line;
    struct error *error;
};

struct token {
    const char *text;
    int length; /* 0 at the end of a statement */
};

static void skip_line(struct parser *parser) {
    parser->next += strcspn(parser->next, LINE_BREAKS);
    if (*parser->next) parser->next += strncmp(parser->next, "\r\n", 2) == 0 ? 2 : 1;
    parser->line++;
}

/* A backslash continues a statement on the next line, and # starts a comment. */
static struct token next_token(struct parser *parser) {
    parser->next += strspn(parser->next, BLANKS);
    while (*parser->next == '\\') {
        skip_line(parser);
        parser->next += strspn(parser->next, BLANKS);
    }
    struct token token = {parser->next, (int)strcspn(parser->next, BLANKS LINE_BREAKS "#\\")};
    /* Windows prints NaN as 1.#QNAN or -1.#IND, which must not be taken for a number and a comment. */
    if (token.length > 0 && strncmp(token.text + token.length - 1, ".#", 2) == 0)
        token.length = (int)strcspn(token.text, BLANKS LINE_BREAKS);
    parser->next += token.length;
    return token;
}

static bool token_error(const struct parser *parser, struct token token, const char *reason) {
    return error_set(parser->error, "on line %zu, \"%.*s\" %s", parser->line,
                     token.length < 40 ? token.length : 40, token.text, reason);
}

/* Converts a number to a float as Assimp does for the other formats, since a scene's hash depends on the last
 * bit. The whole part, the fraction and the power of ten are each rounded before they are combined. */
static float round_like_assimp(struct token token, double value) {
    const int mantissa_length = (int)strspn(token.text, "0123456789+-.");
    const long exponent =
        mantissa_length < token.length ? strtol(token.text + mantissa_length + 1, NULL, 10) : 0;
    if (exponent < -30 || exponent > 30) return (float)value; /* The power of ten could overflow a float. */
    const double mantissa = value / pow(10, (double)exponent), whole = trunc(mantissa);
    return ((float)whole + (float)(mantissa - whole)) * powf(10, (float)exponent);
}

/* Any numbers after the third are a weight or a colour. */
static bool parse_vertex(struct parser *parser) {
    float *vertex = array_add(&parser->vertices, sizeof(float[3]));
    if (!vertex) return error_set(parser->error, "out of memory");
    for (int axis = 0; axis < 3; axis++) {
        const struct token token = next_token(parser);
        if (token.length == 0)
            return error_set(parser->error, "on line %zu, a vertex has fewer than three numbers",
                             parser->line);
        char *end;
        const double value = strtod(token.text, &end);
        if (end != parser->next || token.text + strspn(token.text, "0123456789+-.eE") != end)
            return token_error(parser, token, "is not a number such as -1.5");
        if (fabs(value) > 1e30) return token_error(parser, token, "is too large");
        vertex[axis] = round_like_assimp(token, value);
    }
    return true;
}

static bool add_index(struct parser *parser, size_t index) {
    uint32_t *added = array_add(&parser->indices, sizeof *added);
    if (!added) return error_set(parser->error, "out of memory");
    *added = (uint32_t)index;
    if (index > parser->max_index) parser->max_index = index, parser->max_index_line = parser->line;
    return true;
}

/* A corner is "vertex", "vertex/texture" or "vertex/texture/normal". Index -1 is the latest vertex. */
static bool parse_face(struct parser *parser) {
    size_t corner_count = 0;
    for (struct token token; (token = next_token(parser)).length > 0; corner_count++) {
        char *end;
        long index = strtol(token.text, &end, 10);
        if (index < 0) index += (long)parser->vertices.count + 1;
        if (index < 1 || (end != parser->next && *end != '/'))
            return token_error(parser, token, "is not the index of a vertex");
        if (!add_index(parser, (size_t)index)) return false;
    }
    if (corner_count < 3)
        return error_set(parser->error, "on line %zu, a face has fewer than three corners", parser->line);
    if (corner_count > MAX_POLYGON_CORNERS)
        return error_set(parser->error, "on line %zu, " TOO_MANY_CORNERS, parser->line, MAX_POLYGON_CORNERS);
    return add_index(parser, END_OF_FACE);
}

static bool parse_statement(struct parser *parser) {
    const struct token keyword = next_token(parser);
    if (keyword.length == 1 && *keyword.text == 'v') return parse_vertex(parser);
    if (keyword.length == 1 && *keyword.text == 'f') return parse_face(parser);
    if (keyword.length == 4 && strncmp(keyword.text, "surf", 4) == 0)
        return token_error(parser, keyword, "begins a curved surface; export polygons instead of NURBS");
    /* An invisible character such as a no-break space would otherwise hide a vertex or a face. */
    for (int i = 0; i < keyword.length; i++)
        if ((unsigned char)keyword.text[i] > '~')
            return token_error(parser, keyword, "contains a character that is not ASCII");
    return true;
}

static bool parse_file(struct parser *parser) {
    for (; *parser->next; skip_line(parser))
        if (!parse_statement(parser)) return false;
    if (parser->indices.count == 0) return error_set(parser->error, "the file has no faces");
    return parser->max_index <= parser->vertices.count ||
           error_set(parser->error, "on line %zu, a face refers to vertex %zu, but there are only %zu",
                     parser->max_index_line, parser->max_index, parser->vertices.count);
}

static bool write_faces(const struct parser *parser, struct triangle_writer *writer) {
    const float *coordinates = parser->vertices.items;
    const uint32_t *indices = parser->indices.items;
    struct polygon polygon = {0};
    for (size_t i = 0; i < parser->indices.count; i++) {
        if (indices[i] == END_OF_FACE) {
            if (!write_polygon(writer, &polygon, parser->error)) return false;
            polygon.corner_count = 0;
        } else {
            const float *vertex = coordinates + 3 * (size_t)(indices[i] - 1);
            for (int axis = 0; axis < 3; axis++) polygon.corners[polygon.corner_count][axis] = vertex[axis];
            polygon.corner_count++;
        }
    }
    return true;
}

bool read_obj(const struct bytes *text, struct triangle_writer *writer, struct error *error) {
    struct parser parser = {.next = text->at, .line = 1, .error = error};
    const bool ok = parse_file(&parser) && (!writer || write_faces(&parser, writer));
    array_free(&parser.vertices);
    array_free(&parser.indices);
    return ok;
}
