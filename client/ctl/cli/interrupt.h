/* FORWARD */
#include "client/ctl/cli/process.h"
