/* Reads the public structs that start with a `size` field. A game that was compiled with an older header
 * passes a shorter struct, and one that was compiled with a newer header passes a longer one. */
#pragma once
#include <stdalign.h>
#include <stddef.h>

#include "jostle.h"

struct sized_struct {
    const char *name; /* of the argument, for messages */
    const char *type_name;
    size_t min_bytes, size_bytes, alignment;
};

/* `last_required` is the last member that every caller must have. It stays the same when the struct grows. */
#define SIZED_STRUCT(name, type, last_required)                                                             \
    ((struct sized_struct){name, #type, offsetof(type, last_required) + sizeof(((type *)0)->last_required), \
                           sizeof(type), alignof(type)})

/* Copies the caller's struct, and zeroes the members that it lacks. Fails with JOSTLE_E_INVALID if it is
 * NULL, if no release's struct could have its size, or if it sets a member that this release does not have.
 */
jostle_status sized_struct_read(struct sized_struct type, const void *given, void *copy);
