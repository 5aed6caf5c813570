#include "daemon/store/header.h"

#include <inttypes.h>

bool header_check_shape(const struct store_header *header, struct failure *failure) {
    const float units = header->units_per_metre;
    if (!(units >= MIN_UNITS_PER_METRE && units <= MAX_UNITS_PER_METRE))
        return failed(failure, JOSTLE_E_INVALID, "units_per_metre is %g; it must be from %g to %g", units,
                      MIN_UNITS_PER_METRE, MAX_UNITS_PER_METRE);
    const float least = MIN_CHUNK_SIZE_M * units, most = MAX_CHUNK_SIZE_M * units;
    if (!(header->chunk_size >= least && header->chunk_size <= most))
        return failed(failure, JOSTLE_E_INVALID, "chunk_size is %g; it must be from %g to %g",
                      header->chunk_size, least, most);
    if (header->up_axis != JOSTLE_UP_Z && header->up_axis != JOSTLE_UP_Y)
        return failed(failure, JOSTLE_E_INVALID, "up_axis is %u; it must be JOSTLE_UP_Z or JOSTLE_UP_Y",
                      header->up_axis);
    return true;
}

void header_note_id(struct store_header *header, uint64_t id) {
    if (id > header->highest_id) header->highest_id = id;
    if (id >= header->next_id && id < CHOSEN_IDS_END) header->next_id = id + 1;
}

bool header_check_room(const struct store_header *header, uint64_t more, uint64_t limit,
                       struct failure *failure) {
    if (more == 0 || header->entity_count + more <= limit) return true;
    return failed(failure, JOSTLE_E_CAPACITY,
                  "the store is full: it has %" PRIu64 " entities, and %" PRIu64
                  " more would pass the limit of %" PRIu64 "; remove some, or raise store.entities",
                  header->entity_count, more, limit);
}
