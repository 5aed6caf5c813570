/* FORWARD */
#include "daemon/engine/physics/bump_allocator.h"
#define carve bump_alloc
#define carver bump_allocator
