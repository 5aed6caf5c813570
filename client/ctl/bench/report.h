/* FORWARD */
#include "client/ctl/bench/play.h"
#define report_findings report_workload
