/* FORWARD */
#include "client/ctl/term/picture.h"
#define display_show picture_show
