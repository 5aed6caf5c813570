#include "daemon/world/profiles.h"

#include <stdatomic.h>
#include <string.h>

#include "shm/base/mix.h"

_Static_assert(MAX_PROFILES - 1 <= UINT8_MAX, "a place is a byte");

static uint16_t *find_cell(struct profile_pool *pool, const jostle_profile *profile) {
    enum { CELL_COUNT = sizeof pool->cells / sizeof *pool->cells };
    uint64_t words[sizeof *profile / sizeof(uint64_t)], hash = pool->setup->secret;
    memcpy(words, profile, sizeof words);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) hash = mix64(hash ^ words[i]);
    uint64_t cell = hash % CELL_COUNT;
    while (pool->cells[cell] &&
           memcmp(words, (const char *)&pool->profiles[pool->cells[cell] - 1], sizeof words) != 0)
        cell = (cell + 1) % CELL_COUNT;
    return &pool->cells[cell];
}

jostle_status profile_pool_add(struct profile_pool *pool, const jostle_profile *profiles, uint32_t count,
                               uint8_t places[MAX_PROFILES], struct error *error) {
    const float metre = pool->setup->settings.units_per_metre;
    for (uint32_t i = 0; i < count || i == 0; i++) {
        const jostle_profile profile = count > 0 ? profiles[i] : jostle_default_profile(metre);
        /* The compiler must not go back to the game's memory in place of the copy. */
        atomic_signal_fence(memory_order_seq_cst);
        uint16_t *cell = find_cell(pool, &profile);
        if (*cell == 0) {
            if (!check_profile(&profile, i, metre, error)) return JOSTLE_E_INVALID;
            if (pool->count == MAX_PROFILES) {
                error_set(error, "the world's members have more than %d different profiles in this frame",
                          MAX_PROFILES);
                return JOSTLE_E_CAPACITY;
            }
            pool->profiles[pool->count++] = profile;
            *cell = (uint16_t)pool->count;
        }
        places[i] = (uint8_t)(*cell - 1);
    }
    return JOSTLE_OK;
}
