/* Walks the records of an FBX, which are the same in its binary and its ASCII form.
 *
 * Ownership: a record lasts while it and its children are visited. Its texts point into the file's bytes,
 *            and a visitor may edit them there. */
#pragma once
#include <stdint.h>

#include "client/ctl/importer/screening.h"

/* The type of an ASCII value that has no quotes. The others have the letters of the binary form. */
enum { FBX_WORD = 'w', FBX_STRING = 'S' };

struct fbx_value {
    char type;
    char *at; /* a string's text, a word, or what follows a binary value's letter */
    size_t size_bytes;
};

struct fbx_record {
    const struct fbx_record *parent; /* NULL at the top */
    struct fbx_value name;
    struct fbx_value *values;
    size_t value_count;
    size_t line; /* 0 in a binary file */
};

/* A binary array starts with this. */
struct fbx_array_header {
    uint32_t count, is_deflated, size_bytes;
};

typedef bool fbx_visitor(const struct fbx_record *record, void *context);

/* Visits each record before its children, and stops at the first visit that gives false. */
bool walk_fbx(const struct bytes *bytes, bool is_binary, fbx_visitor *visit, void *context,
              struct error *error);

/* An empty word if the record has no such value. */
struct fbx_value fbx_value_at(const struct fbx_record *record, size_t index);
bool fbx_equals(struct fbx_value value, const char *text);
/* The list ends with NULL. */
bool fbx_is_among(struct fbx_value value, const char *const *texts);
/* The record may be NULL. */
bool fbx_is_named(const struct fbx_record *record, const char *name);
/* False unless the value is a finite number. */
bool fbx_number(struct fbx_value value, double *number);

/* Puts "on line N, " before the reason if the file has lines. Returns false. */
bool refuse_record(struct error *error, const struct fbx_record *record, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
