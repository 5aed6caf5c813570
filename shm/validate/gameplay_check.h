/* FORWARD */
#include "shm/validate/records.h"
