/* FORWARD */
#include "shm/validate/ranges.h"
