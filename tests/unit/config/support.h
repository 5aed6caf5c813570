/* Loads settings from text, through a real file. */
#pragma once
#include "config/daemon/config.h"
#include "tests/support/test.h"

/* A problem calls the file "FILE". */
bool load_bytes(const void *bytes, size_t size, struct config *config, struct error *error);

/* Fails the test if the text is refused. */
struct config load_text(const char *text);

/* Fails the test unless the text is refused at that line, with those words in the problem. */
void assert_refused(const char *text, unsigned line, const char *words);

void assert_same_config(const struct config *a, const struct config *b);

/* Printed and loaded again, the settings must be the same. */
void assert_round_trip(const struct config *config);

void assert_names_a_line(const struct error *error);

/* The caller frees it. */
char *printed(const struct config *config);
