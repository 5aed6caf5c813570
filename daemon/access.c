#include "daemon/access.h"

#include <string.h>

static bool matches(const char *pattern, const char *name) {
    const size_t length = strcspn(pattern, "*");
    return strncmp(pattern, name, length) == 0 && (pattern[length] == '*' || name[length] == '\0');
}

bool access_allows(const struct config *config, const char *name, uid_t owner, uid_t caller) {
    for (uint32_t i = 0; i < config->shared_names.count; i++)
        if (matches(config->shared_names.names[i], name)) return true;
    return owner == caller;
}
