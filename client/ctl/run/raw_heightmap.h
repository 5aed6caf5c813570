/* FORWARD */
#include "client/ctl/run/heightmap.h"
#define raw_heightmap_read heightmap_read_raw
