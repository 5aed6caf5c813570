#include "client/ctl/cli/json.h"

#include <inttypes.h>
#include <stdio.h>

#include "shm/base/text.h"

enum { INDENT = 2, REPLACEMENT_CHARACTER = 0xfffd, PLANE = 0x10000 };

static void begin_value(struct json *json, const char *key) {
    if (json->depth > 0) printf("%s\n%*s", json->follows_value ? "," : "", INDENT * json->depth, "");
    if (key) printf("\"%s\": ", key);
    json->follows_value = true;
}

static void write_word(struct json *json, const char *key, const char *word) {
    begin_value(json, key);
    (void)fputs(word, stdout);
}

void json_open(struct json *json, const char *key, char bracket) {
    begin_value(json, key);
    putchar(bracket);
    *json = (struct json){.depth = json->depth + 1};
}

void json_close(struct json *json, char bracket) {
    json->depth--;
    if (json->follows_value) printf("\n%*s", INDENT * json->depth, "");
    printf("%c%s", bracket, json->depth == 0 ? "\n" : "");
    json->follows_value = true;
}

void json_number(struct json *json, const char *key, uint64_t number) {
    begin_value(json, key);
    printf("%" PRIu64, number);
}

void json_bool(struct json *json, const char *key, bool value) {
    write_word(json, key, value ? "true" : "false");
}

void json_number_or_null(struct json *json, const char *key, uint64_t number) {
    if (number)
        json_number(json, key, number);
    else
        write_word(json, key, "null");
}

static void write_character(uint32_t code_point) {
    if (code_point == '"' || code_point == '\\')
        printf("\\%c", (char)code_point);
    else if (code_point >= ' ' && code_point <= '~')
        putchar((int)code_point);
    else if (code_point < PLANE)
        printf("\\u%04x", code_point);
    else
        printf("\\u%04x\\u%04x", 0xd800 + ((code_point - PLANE) >> 10), 0xdc00 + (code_point & 0x3ff));
}

void json_text(struct json *json, const char *key, const char *text) {
    write_word(json, key, *text ? "\"" : "null");
    if (!*text) return;
    while (*text) {
        uint32_t code_point;
        const size_t length = utf8_decode(text, &code_point);
        write_character(length > 0 ? code_point : REPLACEMENT_CHARACTER);
        text += length > 0 ? length : 1;
    }
    putchar('"');
}
