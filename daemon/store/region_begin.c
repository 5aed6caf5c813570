/* Opens a region: streams its chunks into rows, or takes over the rows that an earlier daemon gave out. */
#include "daemon/store/claims.h"
#include "daemon/store/ghosts.h"

struct reading {
    struct region *region;
    double apron_min[2], apron_max[2];
    uint64_t own_count;
    unsigned char scratch[MAX_RECORD_BYTES];
};

static bool check_request(const struct store_begin *request, const struct tiling *tiling,
                          struct failure *failure) {
    if (request->flags & ~(uint32_t)JOSTLE_REGION_OPTIMISTIC)
        return failed(failure, JOSTLE_E_INVALID, "flags has unknown bits");
    if (request->token >= CLAIM_TOKENS_END)
        return failed(failure, JOSTLE_E_INVALID, "the claim's token is too large");
    if (!(request->apron >= 0))
        return failed(failure, JOSTLE_E_INVALID, "apron is %g; it must be 0 or more", request->apron);
    for (int side = 0; side < 2; side++) {
        const int axis = ground_axis(tiling, side);
        const double min = request->min[axis], max = request->max[axis];
        if (!(min <= max))
            return failed(failure, JOSTLE_E_INVALID, "min[%d] is %g, and max[%d] is %g; it must be no less",
                          axis, min, axis, max);
        if (min > tiling->limit || max < -tiling->limit)
            return failed(failure, JOSTLE_E_INVALID,
                          "the box is from %g to %g on axis %d, and the store only from %g to %g", min, max,
                          axis, -tiling->limit, tiling->limit);
    }
    return true;
}

static void set_ranges(struct reading *reading, const struct store_begin *request) {
    struct region *region = reading->region;
    const struct tiling *tiling = &region->tiling;
    const double min[2] = {request->min[0], request->min[tiling->second_axis]},
                 max[2] = {request->max[0], request->max[tiling->second_axis]};
    region->own = range_of_box(tiling, min, max);
    for (int side = 0; side < 2; side++) {
        reading->apron_min[side] = region->own.min[side] * tiling->chunk_size - request->apron;
        reading->apron_max[side] = (region->own.max[side] + 1) * tiling->chunk_size + request->apron;
    }
    region->read =
        request->apron > 0 ? range_of_box(tiling, reading->apron_min, reading->apron_max) : region->own;
}

void region_bounds(const struct region *region, double min[3], double max[3]) {
    const struct tiling *tiling = &region->tiling;
    min[1] = min[2] = -INFINITY;
    max[1] = max[2] = INFINITY;
    for (int side = 0; side < 2; side++) {
        min[ground_axis(tiling, side)] = region->own.min[side] * tiling->chunk_size;
        max[ground_axis(tiling, side)] = (region->own.max[side] + 1) * tiling->chunk_size;
    }
}

/* ---- Rows */

bool check_chunk_count(size_t count, struct failure *failure) {
    return count <= JOSTLE_MAX_REGION_CHUNKS ||
           failed(failure, JOSTLE_E_CAPACITY,
                  "the region's entities are in more than %d chunks; use smaller regions, or larger chunks",
                  JOSTLE_MAX_REGION_CHUNKS);
}

static bool check_room(const struct reading *reading, uint32_t more, struct failure *failure) {
    const struct region *region = reading->region;
    return region->ghost_count + reading->own_count + more <= region->rows.max_entities ||
           failed(failure, JOSTLE_E_CAPACITY,
                  "the region and its apron have more than %u entities; begin a smaller one, or raise "
                  "max_entities",
                  region->rows.max_entities);
}

static bool is_in_apron(const struct reading *reading, struct body body) {
    for (int side = 0; side < 2; side++) {
        const double coordinate = body_coordinate(body, ground_axis(&reading->region->tiling, side));
        if (coordinate < reading->apron_min[side] || coordinate > reading->apron_max[side]) return false;
    }
    return true;
}

static bool add_ghosts(struct reading *reading, const struct chain *chain, struct failure *failure) {
    struct region *region = reading->region;
    struct chain_reader reader = chain_read(chain);
    for (uint32_t i = 0; i < chain->entity_count; i++) {
        const struct body body = body_from_chain(&reader, reading->scratch);
        if (!is_in_apron(reading, body)) continue;
        if (!check_room(reading, 1, failure)) return false;
        if (!ghosts_add(region, body_id(body), region->ghost_count)) return failed_for_memory(failure);
        rows_unpack(&region->rows, region->ghost_count++, body, JOSTLE_AGENT_GHOST);
    }
    return true;
}

static bool keep_chunk(struct reading *reading, const struct held_chunk *chunk, struct failure *failure) {
    if (!check_room(reading, chunk->chain->entity_count, failure) ||
        !check_chunk_count(reading->region->chunks.count + 1, failure))
        return false;
    struct held_chunk *kept = array_add(&reading->region->chunks, sizeof *kept);
    if (!kept) return failed_for_memory(failure);
    *kept = *chunk;
    chain_hold(kept->chain);
    reading->own_count += chunk->chain->entity_count;
    return true;
}

/* The ghosts' rows come first, so the region's own chunks are only kept for now. */
static bool read_chunks(struct reading *reading, struct snapshot *snapshot, struct failure *failure) {
    for (;;) {
        struct held_chunk chunk;
        if (!snapshot_next(snapshot, &chunk, failure)) return false;
        if (chunk.key == 0) return true;
        const bool taken = range_has(&reading->region->own, chunk.key)
                               ? keep_chunk(reading, &chunk, failure)
                               : add_ghosts(reading, chunk.chain, failure);
        chain_release(chunk.chain);
        if (!taken) return false;
    }
}

/* A region that is resumed has its rows already. */
static bool note_own_entities(struct reading *reading, bool fills_rows, struct failure *failure) {
    struct region *region = reading->region;
    if (!array_reserve(&region->origins, reading->own_count, sizeof(struct origin)))
        return failed_for_memory(failure);
    struct origin *origins = region->origins.items;
    const struct held_chunk *chunks = region->chunks.items;
    uint32_t count = 0;
    for (size_t at = 0; at < region->chunks.count; at++) {
        struct chain_reader reader = chain_read(chunks[at].chain);
        region->rows.trailer.chunks[at] =
            (struct chunk_extent){chunks[at].key, chunks[at].chain->entity_count};
        for (uint32_t left = chunks[at].chain->entity_count; left > 0; left--, count++) {
            const struct body body = body_from_chain(&reader, reading->scratch);
            origins[count] = (struct origin){body_id(body), chunks[at].key};
            if (fills_rows) rows_unpack(&region->rows, region->ghost_count + count, body, 0);
        }
    }
    region->origins.count = count;
    return true;
}

/* ---- Beginning */

static bool lay_out(struct region *region, const struct store_handle *handle, uint32_t column_count,
                    struct failure *failure) {
    return rows_lay_out(&region->rows, &handle->memory, handle->store->header.schema.components, NULL,
                        column_count, failure);
}

static bool prepare(struct reading *reading, const struct store_handle *handle,
                    const struct store_begin *request, struct failure *failure) {
    struct region *region = reading->region;
    region->tiling = header_tiling(&handle->store->header);
    region->ghost_count = 0;
    if (!check_request(request, &region->tiling, failure)) return false;
    set_ranges(reading, request);
    return true;
}

/* The rows are laid out before the wait too, so that a claim is not won only to be refused for its memory. */
static bool take_snapshot(struct reading *reading, const struct store_handle *handle,
                          const struct store_begin *request, struct snapshot *snapshot,
                          struct failure *failure) {
    struct region *region = reading->region;
    const struct store_header *header = &handle->store->header;
    if (!prepare(reading, handle, request, failure) ||
        !lay_out(region, handle, header->schema.count, failure) ||
        !enter_region(region, handle, request, failure) ||
        !snapshot_take(snapshot, handle, &region->read, SNAPSHOT_TO_KEEP, failure))
        return false;
    region->commit = region->newest_version = header->commit;
    region->may_have_stale_ghosts = false;
    return lay_out(region, handle, header->schema.count, failure);
}

bool region_begin(struct region *region, const struct store_handle *handle, const struct store_begin *request,
                  struct failure *failure) {
    struct reading reading = {.region = region};
    struct snapshot snapshot = {.handle = NULL};
    pthread_mutex_lock(&handle->store->lock);
    bool succeeded = take_snapshot(&reading, handle, request, &snapshot, failure);
    pthread_mutex_unlock(&handle->store->lock);
    succeeded = succeeded && read_chunks(&reading, &snapshot, failure);
    snapshot_release(&snapshot);
    succeeded = succeeded && note_own_entities(&reading, true, failure);
    if (succeeded) ghosts_clear_marks(region);
    succeeded = succeeded && start_notices(region, handle, failure);
    if (succeeded && !(request->flags & JOSTLE_REGION_OPTIMISTIC))
        succeeded = claims_record(handle->store) || failed_for_stopping(failure);
    if (!succeeded) region_close(region, handle);
    return succeeded;
}

/* ---- Resuming */

static bool failed_to_resume(struct failure *failure) {
    return failed(failure, JOSTLE_E_CONFLICT, "the region's chunks are not as it read them");
}

/* Others can only have added to the end of a claimed chunk, so its first entities are those that were read.
 */
static bool keep_first_entities(struct reading *reading, const struct store_handle *handle,
                                const struct held_chunk *chunk, uint64_t entity_count,
                                struct failure *failure) {
    if (entity_count == 0 || entity_count > chain_count(chunk->chain)) return failed_to_resume(failure);
    const struct held_chunk first = {chunk->key, chunk->version, chain_create(&handle->store->arena)};
    struct chain_reader reader = chain_read(chunk->chain);
    bool is_copied = first.chain != NULL;
    for (uint64_t i = 0; is_copied && i < entity_count; i++)
        is_copied = packed_append(first.chain, body_from_chain(&reader, reading->scratch));
    const bool is_kept = is_copied ? keep_chunk(reading, &first, failure) : failed_for_memory(failure);
    chain_release(first.chain);
    return is_kept;
}

static bool read_chunks_again(struct reading *reading, struct snapshot *snapshot, uint32_t chunk_count,
                              struct failure *failure) {
    const volatile struct chunk_extent *extents = reading->region->rows.trailer.chunks;
    for (uint32_t done = 0; done < chunk_count;) {
        struct held_chunk chunk;
        if (!snapshot_next(snapshot, &chunk, failure)) return false;
        if (chunk.key == 0) return failed_to_resume(failure);
        const bool is_taken =
            chunk.key != extents[done].key ||
            keep_first_entities(reading, snapshot->handle, &chunk, extents[done++].entity_count, failure);
        chain_release(chunk.chain);
        if (!is_taken) return false;
    }
    return true;
}

static bool take_over(struct reading *reading, const struct store_handle *handle,
                      const struct store_resume *request, struct snapshot *snapshot,
                      struct failure *failure) {
    struct region *region = reading->region;
    const uint32_t max_entities = handle->memory.max_entities;
    if (request->column_count > handle->store->header.schema.count || request->ghost_count > max_entities ||
        request->chunk_count > max_entities || request->chunk_count > JOSTLE_MAX_REGION_CHUNKS)
        return failed(failure, JOSTLE_E_INVALID, "the region's counts cannot be");
    if (!prepare(reading, handle, &request->begin, failure) ||
        !lay_out(region, handle, request->column_count, failure) ||
        !adopt_claim(region, handle, &request->begin, failure))
        return false;
    region->ghost_count = request->ghost_count;
    region->may_have_stale_ghosts = true;
    return snapshot_take(snapshot, handle, &region->own, SNAPSHOT_TO_KEEP, failure);
}

static bool find_ghosts_again(struct region *region, struct failure *failure) {
    for (uint32_t row = 0; row < region->ghost_count; row++)
        if (!ghosts_add(region, region->rows.agents[row].id, row)) return failed_for_memory(failure);
    return true;
}

bool region_resume(struct region *region, const struct store_handle *handle,
                   const struct store_resume *request, struct failure *failure) {
    struct reading reading = {.region = region};
    struct snapshot snapshot = {.handle = NULL};
    pthread_mutex_lock(&handle->store->lock);
    bool succeeded = take_over(&reading, handle, request, &snapshot, failure);
    pthread_mutex_unlock(&handle->store->lock);
    succeeded = succeeded && read_chunks_again(&reading, &snapshot, request->chunk_count, failure);
    snapshot_release(&snapshot);
    if (succeeded && note_own_entities(&reading, false, failure) && find_ghosts_again(region, failure) &&
        start_notices(region, handle, failure))
        return true;
    region_close(region, handle);
    return false;
}

/* ---- Closing */

void region_close(struct region *region, const struct store_handle *handle) {
    pthread_mutex_lock(&handle->store->lock);
    if (region->state != REGION_CLOSED) leave_region(region, handle->store);
    pthread_mutex_unlock(&handle->store->lock);
    release_held_chunks(&region->chunks);
    map_free(&region->ghost_rows);
    region->origins.count = 0;
}

void region_free(struct region *region) { array_free(&region->origins); }
