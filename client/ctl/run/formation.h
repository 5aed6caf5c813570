/* FORWARD */
#include "client/ctl/run/agents.h"
#define formation_lay_out formation_offsets
