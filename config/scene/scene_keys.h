/* FORWARD */
#include "config/scene/settings.h"
