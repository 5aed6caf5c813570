/* Loads settings from text, through a real file. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "config/config.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* A problem calls the file "FILE". */
bool load_bytes(const void *bytes, size_t size, struct config *config, struct problem *problem);

/* Fails the test if the text is refused. */
struct config load_text(const char *text);

/* Fails the test unless the text is refused at that line, with those words in the problem. */
void assert_refused(const char *text, unsigned line, const char *words);

void assert_same_config(const struct config *a, const struct config *b);

/* The caller frees it. */
char *printed(const struct config *config);
