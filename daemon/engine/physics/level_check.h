/* FORWARD */
#include "daemon/engine/physics/geometry/level.h"
