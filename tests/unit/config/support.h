/* Helpers that load a configuration from a string, by way of a real file, and compare the results. */
#pragma once
#include "config/daemon/config.h"
#include "tests/support/test.h"

/* In an error, the path of the file is replaced by "FILE". */
bool load_bytes(const void *bytes, size_t size, struct config *config, struct error *error);

/* Fails the test if the text is refused. */
struct config load_text(const char *text);

/* Fails the test unless the text is refused at that line, with an error that contains `message`. */
void assert_refused(const char *text, unsigned line, const char *message);

void assert_same_config(const struct config *a, const struct config *b);

/* Fails the test unless printing the settings and loading the result gives the same settings. */
void assert_round_trip(const struct config *config);

/* Fails the test unless the error is one line, and starts with the file and a line number. */
void assert_names_a_line(const struct error *error);

/* Returns the output of config_print. The caller frees it. */
char *printed(const struct config *config);
