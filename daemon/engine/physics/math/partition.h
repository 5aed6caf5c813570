/* FORWARD */
#include "daemon/engine/physics/math/sort.h"
