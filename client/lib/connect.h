/* FORWARD */
#include "client/lib/daemon/connect.h"
#define dial connect_once
#define dial_patiently connect_before
#define say_goodbye shut_down_and_wait
