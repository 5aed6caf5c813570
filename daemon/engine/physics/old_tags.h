/* Temporary: stand-ins for two renamed structs, whose sizes level_unpack.c takes. */
#pragma once
#include "daemon/engine/physics/geometry/heightfield.h"

struct solid {
    struct primitive same_size;
};

struct field {
    struct heightfield same_size;
};
