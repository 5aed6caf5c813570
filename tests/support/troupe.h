/* FORWARD */
#include "tests/support/split_crowd.h"
#include "tests/support/stage.h"
#define troupe split_crowd
#define troupe_open split_crowd_open
#define troupe_close split_crowd_close
#define troupe_join split_crowd_join
#define troupe_leave split_crowd_leave
#define troupe_deal split_crowd_fill
#define troupe_start split_crowd_submit
#define troupe_finish split_crowd_finish
#define troupe_play split_crowd_play
#define player_submit split_client_submit
#define MAX_TROUPE SPLIT_CROWD_MAX_MEMBERS
