/* FORWARD */
#include "shm/protocol/component_type.h"
