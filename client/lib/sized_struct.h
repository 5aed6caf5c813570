/* Reads the public structs that start with a `size` field. A game that was compiled with an older header
 * passes a shorter struct, and one that was compiled with a newer header passes a longer one. */
#pragma once
#include <stddef.h>

#include "jostle.h"

struct sized_struct {
    const char *name; /* of the argument, for messages */
    const char *type_name;
    size_t min_bytes, size_bytes;
    size_t wide_members_end; /* up to the end of the last pointer or double */
};

/* NOLINTNEXTLINE(bugprone-sizeof-expression): the member may be a pointer, whose own size is meant. */
#define END_OF_MEMBER(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

/* `last_required` is the last member that every caller must have. It stays the same when the struct grows.
 * `last_wide` is the last member that is a pointer or a double. */
#define SIZED_STRUCT(name, type, last_required, last_wide)                                \
    ((struct sized_struct){name, #type, END_OF_MEMBER(type, last_required), sizeof(type), \
                           END_OF_MEMBER(type, last_wide)})

/* Copies the caller's struct, and zeroes the members that it lacks. Fails with JOSTLE_E_INVALID if it is
 * NULL, if no release's struct could have its size, or if it sets a member that this release does not have.
 */
jostle_status sized_struct_read(struct sized_struct type, const void *given, void *copy);
