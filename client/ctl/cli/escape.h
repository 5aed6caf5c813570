/* FORWARD */
#include "shm/base/text.h"
