/* FORWARD */
#include "daemon/engine/physics/geometry/level_check.h"
