/* FORWARD */
#include "tests/support/child.h"
