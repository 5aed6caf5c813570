/* Defines, drops, renames and resizes components. Each change is one write-through commit (see txn/saver.h),
 * and so is on disk when it returns.
 *
 * Threads: the handle's. */
#pragma once
#include "daemon/store/store.h"

/* Outputs the component's index, and adds the component first if it is new. */
bool store_define(const struct store_handle *handle, const jostle_component *component, uint32_t *index,
                  struct error *error);

/* A dry run of alter_component, which other handles can work alongside. For a resize it converts every
 * value. */
bool alter_check(const struct store_handle *handle, const struct store_alter *request, struct error *error);

/* Drops, renames or resizes a component. The store must have no other handle and no claim. Outputs the number
 * of entities that were changed. */
bool alter_component(const struct store_handle *handle, const struct store_alter *request,
                     uint64_t *changed_count, struct error *error);
