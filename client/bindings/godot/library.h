/* libjostle and libjostle-embedded, which are both linked into the extension. They have the same functions,
 * so module.mk gives those of libjostle the prefix `daemon_`, and a world is used through one of these
 * tables. */
#pragma once
#include "jostle.h"

#define LIBRARY_FUNCTIONS(ROW) \
    ROW(last_error)            \
    ROW(open)                  \
    ROW(close)                 \
    ROW(create_level)          \
    ROW(destroy_level)         \
    ROW(begin_frame)           \
    ROW(continue_frame)        \
    ROW(add_blast)             \
    ROW(submit)                \
    ROW(wait)                  \
    ROW(explain_rejection)

struct library {
#define DECLARE(name) __typeof__(jostle_##name) *(name);
    LIBRARY_FUNCTIONS(DECLARE)
#undef DECLARE
};

extern const struct library *const embedded_library;

/* NULL on a system that has no daemon. */
extern const struct library *const daemon_library;
