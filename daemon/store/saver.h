/* The thread that writes a store's commits to its file, many in one transaction. */
#pragma once
#include "daemon/store/state.h"

/* Takes the store. Runs until that is closing, and then saves once more. */
void *saver_main(void *argument);

/* With no lock, before a commit: waits while the disk is too far behind. False if the client has gone. */
bool saver_await_room(const struct store_handle *handle, struct failure *failure);

/* Whether that would return at once. */
bool saver_has_room(struct store *store);
