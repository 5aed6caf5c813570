#include "client/ctl/importer/obj_preprocess.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define BREAKS "\r\n"

struct sieve {
    const char *in;
    FILE *out;
    size_t line;
    long vertex_count, face_count;
    long highest_index; /* a face may come before its vertices */
    size_t highest_line;
    struct error *error;
};

struct word {
    const char *at;
    int length; /* 0 at the end of the statement */
};

static void pass_line(struct sieve *sieve) {
    sieve->in += strcspn(sieve->in, BREAKS);
    if (*sieve->in) sieve->in += strncmp(sieve->in, "\r\n", 2) == 0 ? 2 : 1;
    sieve->line++;
}

static struct word next_word(struct sieve *sieve) {
    sieve->in += strspn(sieve->in, BLANKS);
    while (*sieve->in == '\\') {
        pass_line(sieve);
        sieve->in += strspn(sieve->in, BLANKS);
    }
    struct word word = {sieve->in, (int)strcspn(sieve->in, BLANKS BREAKS "#\\")};
    /* Windows has printed NaN as 1.#QNAN or -1.#IND, which is not a number and a comment. */
    if (word.length > 0 && strncmp(word.at + word.length - 1, ".#", 2) == 0)
        word.length = (int)strcspn(word.at, BLANKS BREAKS);
    sieve->in += word.length;
    return word;
}

static bool refuse_word(const struct sieve *sieve, struct word word, const char *reason) {
    return error_set(sieve->error, "on line %zu, \"%.*s\" %s", sieve->line,
                     word.length < 40 ? word.length : 40, word.at, reason);
}

/* Further numbers are a weight or a colour. */
static bool sift_vertex(struct sieve *sieve) {
    (void)fputc('v', sieve->out);
    for (int axis = 0; axis < 3; axis++) {
        const struct word word = next_word(sieve);
        if (word.length == 0)
            return error_set(sieve->error, "on line %zu, a vertex has under three numbers", sieve->line);
        char *end;
        const double value = strtod(word.at, &end);
        if (end != sieve->in || word.at + strspn(word.at, "0123456789+-.eE") != end)
            return refuse_word(sieve, word, "is not a number such as -1.5");
        if (value < -1e30 || value > 1e30) return refuse_word(sieve, word, "is too large");
        (void)fprintf(sieve->out, " %s%.*s", *word.at == '.' ? "0" : "", word.length, word.at);
    }
    (void)fputc('\n', sieve->out);
    sieve->vertex_count++;
    return true;
}

static bool sift_face(struct sieve *sieve) {
    (void)fputc('f', sieve->out);
    size_t corner_count = 0;
    for (struct word word; (word = next_word(sieve)).length > 0; corner_count++) {
        char *end;
        long index = strtol(word.at, &end, 10);
        if (index < 0) index += sieve->vertex_count + 1;
        if (index < 1 || (end != sieve->in && *end != '/'))
            return refuse_word(sieve, word, "names no vertex");
        if (index > sieve->highest_index) sieve->highest_index = index, sieve->highest_line = sieve->line;
        (void)fprintf(sieve->out, " %ld", index);
    }
    (void)fputc('\n', sieve->out);
    sieve->face_count++;
    return corner_count >= 3 ||
           error_set(sieve->error, "on line %zu, a face has under three corners", sieve->line);
}

static bool sift_statement(struct sieve *sieve) {
    const struct word word = next_word(sieve);
    if (word.length == 1 && *word.at == 'v') return sift_vertex(sieve);
    if (word.length == 1 && *word.at == 'f') return sift_face(sieve);
    if (word.length == 4 && strncmp(word.at, "surf", 4) == 0)
        return refuse_word(sieve, word, "begins a curved surface; export it as polygons, and not as NURBS");
    for (int i = 0; i < word.length; i++)
        if ((unsigned char)word.at[i] > '~')
            return refuse_word(sieve, word, "holds a character that OBJ lacks");
    return true;
}

static bool sift_all(struct sieve *sieve) {
    for (; *sieve->in; pass_line(sieve))
        if (!sift_statement(sieve)) return false;
    if (sieve->face_count == 0) return error_set(sieve->error, "it has no faces");
    return sieve->highest_index <= sieve->vertex_count ||
           error_set(sieve->error, "on line %zu, a face names vertex %ld, and there are %ld",
                     sieve->highest_line, sieve->highest_index, sieve->vertex_count);
}

bool preprocess_obj(struct bytes *bytes, struct error *error) {
    struct bytes sifted = {0};
    struct sieve sieve = {
        .in = bytes->at, .out = open_memstream(&sifted.at, &sifted.size), .line = 1, .error = error};
    if (!sieve.out) return error_set(error, "out of memory");
    const bool ok = sift_all(&sieve), lost = ferror(sieve.out);
    const bool written = fclose(sieve.out) == 0 && !lost;
    free(bytes->at);
    *bytes = sifted;
    return ok && (written || error_set(error, "out of memory"));
}
