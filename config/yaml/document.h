/* Checks, loads and prints a YAML document, as a table of settings describes it. */
#pragma once
#include "config/yaml/place.h"

/* Whether every key is known, and holds a value, a list or a section as its setting asks. */
bool document_check(const struct place *top, const struct setting *table);

/* Sets what a checked document names, in the table's order, and leaves the rest alone. A failure may
 * leave the target half changed. */
bool document_load(const struct place *top, const struct setting *table, void *target);

void document_print(const struct setting *table, const void *target, FILE *out);
