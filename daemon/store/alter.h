/* Drops, renames or resizes a component, as one commit. */
#pragma once
#include "daemon/store/store.h"

/* Whether the store has the component, and could have it so altered. */
bool alter_check(const struct store_handle *handle, const struct store_alter *request,
                 struct failure *failure);

/* The store must have no other handle, and no claim. Gives how many entities it has changed. */
bool alter_component(const struct store_handle *handle, const struct store_alter *request,
                     uint64_t *changed_count, struct failure *failure);
