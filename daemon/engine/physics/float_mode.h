/* FORWARD */
#include "daemon/engine/physics/math/float_mode.h"
