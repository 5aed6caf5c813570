/* FORWARD */
#include "client/ctl/bench/scene.h"
