/* FORWARD */
#include "daemon/engine/port/port.h"
