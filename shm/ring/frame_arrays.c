#include "shm/ring/frame_arrays.h"

#define COMMON_COLUMNS(name, record, access, scope) \
#name, #record, sizeof(jostle_##record), ACCESS_##access, SCOPE_##scope
#define COUNTED_ROW(id, name, record, access, scope, ...) \
    {COMMON_COLUMNS(name, record, access, scope), ARRAY_##id, ARRAY_##id, __VA_ARGS__},
#define PARALLEL_ROW(id, name, record, access, scope, counted_by, needs) \
    {COMMON_COLUMNS(name, record, access, scope), ARRAY_##counted_by, ARRAY_##needs, 0, 0, 0},

const struct array_info *array_info(enum frame_array array) {
    static const struct array_info rows[ARRAY_COUNT] = {COUNTED_ARRAYS(COUNTED_ROW)
                                                            PARALLEL_ARRAYS(PARALLEL_ROW)};
    return &rows[array];
}
