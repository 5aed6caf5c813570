/* Finds where a glTF's JSON is damaged.
 *
 * Assimp knows a glTF by parsing it, so it takes a damaged one for another format, and names no place. */
#pragma once
#include <stddef.h>

#include "shm/problem.h"

/* The text ends at that size, or at a zero, with which some exporters pad it. */
bool check_json(const char *text, size_t size_bytes, struct problem *problem);
