/* FORWARD */
#include "client/ctl/cli/progress.h"
