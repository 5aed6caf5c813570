/* FORWARD */
#include "client/ctl/monitor/describe.h"
#define watch_refuse fail_with_client_error
