/* FORWARD */
#include "daemon/engine/physics/events/events.h"
