/* FORWARD */
#include "client/ctl/importer/formats.h"
