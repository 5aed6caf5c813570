#include "client/ctl/run/importer/json_check.h"

#include <string.h>

#define DIGITS "0123456789"

enum { MAX_DEPTH = 1000 };

/* After a failure, `at` is the first byte that is out of place. */
struct json {
    const char *at, *end;
    unsigned depth;
};

static bool take(struct json *json, const char *choices) {
    const bool is_there = json->at < json->end && strchr(choices, *json->at);
    json->at += is_there;
    return is_there;
}

static bool take_run(struct json *json, const char *choices) {
    const char *start = json->at;
    while (take(json, choices)) {
    }
    return json->at > start;
}

static void skip_space(struct json *json) { (void)take_run(json, " \t\r\n"); }

static bool take_mark(struct json *json, const char *mark) {
    skip_space(json);
    return take(json, mark);
}

static bool take_word(struct json *json, const char *word) {
    const size_t length = strlen(word);
    const bool is_there = (size_t)(json->end - json->at) >= length && memcmp(json->at, word, length) == 0;
    if (is_there) json->at += length;
    return is_there;
}

static bool take_number(struct json *json) {
    (void)take(json, "-");
    if (!take(json, "0") && !take_run(json, DIGITS)) return false;
    if (take(json, ".") && !take_run(json, DIGITS)) return false;
    if (!take(json, "eE")) return true;
    (void)take(json, "+-");
    return take_run(json, DIGITS);
}

/* This and the like begin after their opening mark. */
static bool finish_escape(struct json *json) {
    if (!take(json, "u")) return take(json, "\"\\/bfnrt");
    for (int left = 4; left > 0; left--)
        if (!take(json, DIGITS "abcdefABCDEF")) return false;
    return true;
}

static bool finish_string(struct json *json) {
    while (json->at < json->end && (unsigned char)*json->at >= ' ') {
        const char byte = *json->at++;
        if (byte == '"') return true;
        if (byte == '\\' && !finish_escape(json)) return false;
    }
    return false;
}

static bool take_value(struct json *json);

static bool finish_collection(struct json *json, bool has_keys) {
    const char *closing = has_keys ? "}" : "]";
    if (take_mark(json, closing)) return true;
    if (++json->depth > MAX_DEPTH) return false;
    do {
        if (has_keys && !(take_mark(json, "\"") && finish_string(json) && take_mark(json, ":"))) return false;
        if (!take_value(json)) return false;
    } while (take_mark(json, ","));
    json->depth--;
    return take(json, closing);
}

static bool take_value(struct json *json) {
    if (take_mark(json, "{")) return finish_collection(json, true);
    if (take(json, "[")) return finish_collection(json, false);
    if (take(json, "\"")) return finish_string(json);
    return take_word(json, "true") || take_word(json, "false") || take_word(json, "null") ||
           take_number(json);
}

static bool refuse_at(const char *text, const struct json *json, struct problem *problem) {
    if (json->depth > MAX_DEPTH) return refuse(problem, "its JSON is nested over %d deep", MAX_DEPTH);
    if (json->at == json->end) return refuse(problem, "its JSON is cut short");
    size_t line = 1, column = 1;
    for (const char *at = text; at < json->at; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + 1;
    }
    return refuse(problem, "its JSON is damaged at line %zu, column %zu", line, column);
}

bool check_json(const char *text, size_t size_bytes, struct problem *problem) {
    struct json json = {.at = text, .end = text + strnlen(text, size_bytes)};
    if (!take_value(&json)) return refuse_at(text, &json, problem);
    skip_space(&json);
    return json.at == json.end || refuse_at(text, &json, problem);
}
