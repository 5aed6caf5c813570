/* FORWARD */
#include "client/lib/connect.h"
#include "client/lib/daemon/status.h"
