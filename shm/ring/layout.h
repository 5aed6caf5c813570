/* FORWARD */
#include "shm/ring/extras.h"
#include "shm/ring/ring.h"
