/* Lowers the defaults so that a daemon stays within a limit on its memory. */
#pragma once
#include "config/daemon/config.h"
#include "config/yaml/outline.h"

/* The most that a key in MiB of memory may be. */
enum { MAX_MIB = 1 << 20 };

/* Changes only the keys that the file does not set. `file` is its root, or NULL. UINT64_MAX is no limit. */
void fit_defaults_to_memory(struct config *config, const struct node *file, uint64_t memory_bytes);
