/* Records a world to the file that JOSTLE_RECORD names. The library opens the file, and each daemon that the
 * world has in turn is given it to write to.
 *
 * A game that knows nothing of this has no call through which to hear of it. So what cannot fail jostle_open
 * is left to the daemon's log and to the file itself. */
#pragma once
#include "client/tape.h"

struct autorecord {
    char *path; /* NULL: the world is not recorded, and nothing else here is set */
    int file;   /* -1 until the first welcome */
    struct tape tape;
};

/* Reads the environment. */
jostle_status autorecord_init(struct autorecord *record);

/* After each welcome, and before the attach message. Only the first daemon's failure is the world's. */
jostle_status autorecord_offer(struct autorecord *record, int socket, const struct welcome *welcome,
                               const struct socket_path *daemon);

/* Once the world is open: waits to hear that the recording has begun. */
jostle_status autorecord_confirm(struct autorecord *record);

/* The process that opened the world waits a little, until the file is whole. */
void autorecord_end(struct autorecord *record, bool is_opener);
