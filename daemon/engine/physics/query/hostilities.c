#include "daemon/engine/physics/query/hostilities.h"

#include <string.h>

#include "daemon/engine/physics/simd/compiler.h"
#include "shm/validate/records.h"

enum { CELLS_PER_RECORD = 8 }; /* a record fills up to four */

void hostilities_allocate(struct hostilities *table, struct bump_allocator *allocator,
                          const struct solver_setup *setup) {
    BUMP_ARRAY(allocator, table->cells, (size_t)setup->capacity.hostilities * CELLS_PER_RECORD);
    table->seed = setup->hash_seed;
}

static void add_enemy(struct hostilities *table, uint32_t team, uint32_t enemy) {
    const uint32_t keys[2] = {hostility_key(team, enemy / 32), hostility_key(team, ALL_TEAM_GROUPS)};
    for (uint32_t i = 0; i < 2; i++) {
        struct hostility_cell *cell = hostility_cell(table, keys[i]);
        *cell = (struct hostility_cell){keys[i], cell->bits | 1U << enemy % 32};
    }
}

bool hostilities_build(struct hostilities *table, const struct frame *frame, struct error *error) {
    table->cell_count = frame->counts.hostilities * CELLS_PER_RECORD;
    memset(table->cells, 0, table->cell_count * sizeof *table->cells);
    for (uint32_t i = 0; i < frame->counts.hostilities; i++) {
        const jostle_hostility record = frame->hostilities[i];
        compiler_barrier();
        struct error field;
        if (!check_hostility(&record, &field)) return error_set(error, "hostilities[%u].%s", i, field.text);
        add_enemy(table, record.team, record.other_team);
        if (!(record.flags & JOSTLE_HOSTILITY_ONE_WAY)) add_enemy(table, record.other_team, record.team);
    }
    return true;
}
