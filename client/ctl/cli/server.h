/* FORWARD */
#include "client/ctl/cli/private_daemon.h"
#define server_use with_daemon
