/* The state directory, and the names of the stores' files in it. */
#pragma once
#include "daemon/store/paths.h"
#include "shm/base/array.h"

enum { MAX_FOLDER_BYTES = 256 }; /* with the terminator; longer paths would crowd out the words of errors */

/* Creates the folder if need be, and keeps other daemons out of it for as long as the descriptor is open.
 * They are told this daemon's process and socket. -1 after a failure. */
int folder_lock(const char *folder, const char *socket, struct failure *failure);

/* These two take -1. The first is false if the folder has been deleted or replaced since. */
bool folder_is_locked(const char *folder, int fd);
void folder_unlock(int fd);

/* For a folder that has just been locked: deletes the files that a crash has left unfinished. */
void folder_delete_drafts(int fd);

/* Any name gives a file of its own within the folder. The second follows symbolic links from there. */
struct path folder_link_path(const char *folder, const char *name);
struct path folder_path(const char *folder, const char *name);

struct store_name {
    char text[JOSTLE_STORE_NAME_BYTES];
};

/* Adds a struct store_name for each file, in order. */
bool folder_list(const char *folder, struct array *names, struct failure *failure);
