#include "client/bindings/godot/library.h"

#include <stddef.h>

#define EMBEDDED(name) jostle_##name,
const struct library *const embedded_library = &(const struct library){LIBRARY_FUNCTIONS(EMBEDDED)};

#ifdef __linux__
#define DECLARE(name) __typeof__(jostle_##name) daemon_jostle_##name;
LIBRARY_FUNCTIONS(DECLARE)

#define DAEMON(name) daemon_jostle_##name,
const struct library *const daemon_library = &(const struct library){LIBRARY_FUNCTIONS(DAEMON)};
#else
const struct library *const daemon_library = NULL;
#endif
