#include "client/lib/level_table.h"

void level_set_state(struct level_table *table, jostle_level *level, enum level_state state) {
    table->pending_count += (uint32_t)level_is_pending(state) - (uint32_t)level_is_pending(level->state);
    level->state = state;
}

void level_set_held(struct level_table *table, jostle_level *level, const jostle_level_info *info) {
    level_set_state(table, level, LEVEL_HELD);
    if (!level->is_built) level->info = *info;
    level->is_built = true;
}

/* After a restart, small bases go first, so that no frame waits for a tile while a huge mesh is built again.
 */
static uint64_t rank_of(const jostle_level *level) {
    return level->is_built && !level->base ? level->info.size_bytes : UINT64_MAX;
}

static bool goes_before(const jostle_level *a, const jostle_level *b) {
    return rank_of(a) != rank_of(b) ? rank_of(a) < rank_of(b) : a->id < b->id;
}

jostle_level *levels_next_to_send(const struct level_table *table, bool is_version) {
    jostle_level *next = NULL;
    if (table->pending_count == 0) return NULL;
    FOR_EACH_LEVEL (level, table)
        if (level->state == LEVEL_NOT_SENT && (level->base != NULL) == is_version &&
            (!level->is_destroyed || level->version_count > 0) &&
            (!level->base || level->base->state == LEVEL_HELD) && (!next || goes_before(level, next)))
            next = level;
    return next;
}

static int compare_address(const void *entry, const void *address) {
    return ORDER_OF((uintptr_t) * (jostle_level *const *)entry, (uintptr_t)address);
}

/* Returns where the address is, or would be inserted. */
static size_t place_of(const struct level_table *table, const jostle_level *address) {
    return array_lower_bound(&table->all, sizeof(jostle_level *), address, compare_address);
}

jostle_level *levels_find(const struct level_table *table, const jostle_level *address) {
    const size_t place = place_of(table, address);
    jostle_level *level = place < table->all.count ? ((jostle_level *const *)table->all.items)[place] : NULL;
    return level && level == address && !level->is_destroyed ? level : NULL;
}

void levels_add(struct level_table *table, jostle_level *level) {
    jostle_level **entry = array_insert(&table->all, place_of(table, level), sizeof(jostle_level *));
    level->next = NULL;
    if (!entry) {
        level->state = LEVEL_REFUSED;
        error_set_status(&level->error, JOSTLE_E_SYSTEM, "cannot allocate a level");
        return;
    }
    *entry = level;
    level->id = ++table->last_id;
    table->pending_count++;
}

void levels_remove(struct level_table *table, jostle_level *level) {
    if (level->id == 0) return;
    level_set_state(table, level, LEVEL_REFUSED);
    array_remove(&table->all, place_of(table, level), sizeof(jostle_level *));
}

void levels_take_arrivals(struct level_table *table) {
    if (!atomic_load_explicit(&table->arrivals, memory_order_relaxed)) return;
    jostle_level *oldest = NULL;
    for (jostle_level *level = atomic_exchange(&table->arrivals, NULL), *next; level; level = next) {
        next = level->next;
        level->next = oldest;
        oldest = level;
    }
    for (jostle_level *level = oldest, *next; level; level = next) {
        next = level->next;
        levels_add(table, level);
    }
}
