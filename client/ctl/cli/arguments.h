/* FORWARD */
#include "client/ctl/cli/command.h"
