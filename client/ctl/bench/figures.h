/* FORWARD */
#include "client/ctl/bench/stats.h"
#define figures_measure measure_run
