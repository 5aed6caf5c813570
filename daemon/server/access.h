/* Who may use something that has a name. */
#pragma once
#include "config/daemon/config.h"
#include "daemon/os/credentials.h"

/* For the refusals that an unmapped user gets. */
#define UNMAPPED_CAUSE "the daemon's user namespace does not map this user, who can therefore own nothing"

/* Its creator's user may, and anyone if the configuration shares the name. An unmapped user owns nothing. */
bool access_allows(const struct name_list *shared, const char *name, uint32_t owner,
                   const struct credentials *caller);
