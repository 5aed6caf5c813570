/* FORWARD */
#include "client/ctl/cli/process.h"
#define program_refuse_ending program_exit_error
