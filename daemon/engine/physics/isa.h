/* FORWARD */
#include "daemon/engine/physics/simd/isa.h"
