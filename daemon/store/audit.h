/* Checks and copies a store's file, as of its latest commit that can be saved, while games go on. */
#pragma once
#include "daemon/store/store.h"

/* Both give the header of that commit. */
bool store_check_file(const struct store_handle *handle, struct store_header *header,
                      struct failure *failure);

/* Checks it first. Gives a descriptor of a copy that has no name, or -1. */
int store_copy_file(const struct store_handle *handle, struct store_header *header, struct failure *failure);
