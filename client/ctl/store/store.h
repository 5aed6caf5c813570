/* FORWARD */
#include "client/ctl/cli/words.h"
#include "client/ctl/commands.h"
