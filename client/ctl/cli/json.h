/* Writes indented JSON, all in printable ASCII, to standard output. A key is NULL inside an array and at the
 * top. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Starts all zero. */
struct json {
    int depth;
    bool follows_value;
};

/* The bracket is one of { [ and then of } ]. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

void json_number(struct json *json, const char *key, uint64_t number);
void json_bool(struct json *json, const char *key, bool value);

/* These two write null for 0 and for an empty text. A byte that is not UTF-8 becomes U+FFFD. */
void json_number_or_null(struct json *json, const char *key, uint64_t number);
void json_text(struct json *json, const char *key, const char *text);
