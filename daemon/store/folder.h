/* The state directory, and the names of the stores' files in it. */
#pragma once
#include <limits.h>

#include "daemon/store/failure.h"
#include "daemon/store/list.h"

enum { MAX_FOLDER_BYTES = 256 }; /* with the terminator; longer paths would crowd out the words of errors */

/* Creates the folder if need be, and keeps other daemons out of it for as long as the descriptor is open. -1
 * after a failure. */
int folder_lock(const char *folder, struct failure *failure);

/* Any name gives a file of its own within the folder. */
void folder_path(const char *folder, const char *name, char path[PATH_MAX]);

struct store_name {
    char text[JOSTLE_STORE_NAME_BYTES];
};

/* Adds a struct store_name for each file, in order. */
bool folder_list(const char *folder, struct list *names, struct failure *failure);
