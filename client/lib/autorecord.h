/* Records a world to the file that JOSTLE_RECORD names. The library opens the file, and each daemon that the
 * world has in turn is given it to write to.
 *
 * The game may know nothing of this, so once the world is open no trouble here fails a call. */
#pragma once
#include "client/lib/tape.h"
#include "shm/base/error.h"

struct autorecord {
    char *path; /* NULL: the world is not recorded, and nothing else here is set */
    int file;   /* -1 until the first welcome */
    struct tape tape;
    struct error ending; /* why a daemon has given up or refused; empty if none has */
    const char *loss;    /* why frames are missing, or NULL */
};

/* Reads the environment. */
jostle_status autorecord_init(struct autorecord *record);

/* After each welcome, and before the attach message. Only the first daemon's failure is the world's. */
jostle_status autorecord_offer(struct autorecord *record, int socket, const struct welcome *welcome,
                               const struct socket_path *daemon);

/* Once the world is open: waits to hear that the recording has begun. */
jostle_status autorecord_confirm(struct autorecord *record);

/* As jostle_check_recording. The daemon's news is left to the process that opened the world. */
jostle_status autorecord_check(struct autorecord *record, bool is_opener);

/* The process that opened the world waits a little, until the file is whole. */
void autorecord_end(struct autorecord *record, bool is_opener);
