#include "client/lib/sized_struct.h"

#include <string.h>

#include "client/lib/error.h"

enum { MAX_STRUCT_BYTES = 4096 };

jostle_status sized_struct_read(struct sized_struct type, const void *given, void *copy) {
    uint32_t size = 0;
    memset(copy, 0, type.size_bytes);
    if (!given) return client_fail(JOSTLE_E_INVALID, "%s is NULL", type.name);
    memcpy(&size, given, sizeof size);
    /* A size that ends inside a member is a mistake, and could leave half a pointer. */
    const size_t member_bytes = size < type.wide_members_end ? sizeof(void *) : sizeof(uint32_t);
    if (size < type.min_bytes || size > MAX_STRUCT_BYTES || size % member_bytes != 0)
        return client_fail(JOSTLE_E_INVALID, "%s.size is %u; set it to sizeof(%s)", type.name, size,
                           type.type_name);
    for (size_t i = type.size_bytes; i < size; i++)
        if (((const unsigned char *)given)[i])
            return client_fail(JOSTLE_E_INVALID,
                               "%s.size is %u, and a field at byte %zu is set that this libjostle does not "
                               "have; install a newer one",
                               type.name, size, i);
    memcpy(copy, given, size < type.size_bytes ? size : type.size_bytes);
    return JOSTLE_OK;
}
