/* FORWARD */
#include "client/ctl/run/level.h"
