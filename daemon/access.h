/* Who may use something that has a name. */
#pragma once
#include <sys/types.h>

#include "config/config.h"

/* Its creator's user may, and anyone if the configuration shares the name. */
bool access_allows(const struct name_list *shared, const char *name, uid_t owner, uid_t caller);
