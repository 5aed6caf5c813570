/* FORWARD */
#include "client/lib/error.h"
static inline jostle_status check_unknown_fields(const char *name, const void *given, size_t known_bytes, uint32_t size) {
    for (size_t i = known_bytes; i < size; i++)
        if (((const unsigned char *)given)[i]) return client_fail(JOSTLE_E_INVALID, "%s.size is %u, and a field at byte %zu is set that this libjostle does not have; install a newer one", name, size, i);
    return JOSTLE_OK;
}
