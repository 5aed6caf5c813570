#include "daemon/server/access.h"

#include <string.h>

static bool matches(const char *pattern, const char *name) {
    const size_t length = strcspn(pattern, "*");
    return strncmp(pattern, name, length) == 0 && (pattern[length] == '*' || name[length] == '\0');
}

bool access_allows(const struct name_list *shared, const char *name, uint32_t owner,
                   const struct credentials *caller) {
    for (uint32_t i = 0; i < shared->count; i++)
        if (matches(shared->names[i], name)) return true;
    return credentials_own(caller, owner);
}
