#include "daemon/store/update.h"

#include <inttypes.h>

#include "daemon/store/claims.h"
#include "daemon/store/ids.h"
#include "daemon/store/packed_agent.h"
#include "shm/base/clock.h"
#include "shm/protocol/agent_fields.h"

#define CLAIMS_TIMEOUT_NS (10 * NS_PER_S)

/* Until its row is merged, a placement's key is this plus the row's offset. No chunk's key has this bit. */
#define UNMERGED (UINT64_C(1) << 63)

enum { POSITION_FIELDS = 1 << AGENT_X | 1 << AGENT_Y | 1 << AGENT_Z };

/* A row is kept as this, and then its components with their tags. */
struct row_head {
    jostle_agent agent;
    uint64_t components_bytes;
};

bool update_add_row(struct update *update, const struct rows *rows, uint32_t row, const struct tiling *tiling,
                    struct placement *placement, struct failure *failure) {
    struct row_head head;
    const size_t offset = update->rows.count;
    if (!rows_read_agent(rows, row, tiling, &head.agent, failure)) return false;
    unsigned char *bytes = array_add_bytes(&update->rows, sizeof head + rows->largest_record_bytes);
    if (!bytes) return failed_for_memory(failure);
    head.components_bytes = rows_write_components(rows, row, bytes + sizeof head);
    memcpy(bytes, &head, sizeof head);
    update->rows.count = offset + sizeof head + head.components_bytes;
    *placement = (struct placement){.id = head.agent.id, .key = UNMERGED + offset};
    return true;
}

/* ---- Locking */

static bool locate_new_sources(const struct store_handle *handle, const struct array *placements,
                               struct map *found, struct failure *failure) {
    const struct placement *each = placements->items;
    struct id_lookup lookup = {0};
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < placements->count; i++) {
        uint64_t key = 0;
        succeeded = locate_id(handle, &lookup, each[i].id, &key, failure);
        if (!succeeded || key == 0 || map_find(&handle->store->import.sources, key)) continue;
        succeeded = map_reserve(found, 1) || failed_for_memory(failure);
        if (succeeded) (void)map_put(found, key);
    }
    file_end_view(handle->file);
    return succeeded;
}

/* Those that were locked are let go of meanwhile, or a game that waits for them could not end its other
 * claims.
 */
static bool lock_with(const struct store_handle *handle, const struct map *found, uint64_t deadline_ns,
                      struct failure *failure) {
    struct store *store = handle->store;
    pthread_mutex_lock(&store->lock);
    pthread_cond_broadcast(&store->changed);
    const bool is_locked = (map_put_all(&store->import.sources, found) || failed_for_memory(failure)) &&
                           lock_import_sources(handle, deadline_ns, failure);
    pthread_mutex_unlock(&store->lock);
    return is_locked;
}

/* Entities may move until their chunks are locked, so they are looked up again until none is elsewhere. */
bool update_lock_sources(const struct store_handle *handle, const struct array *placements,
                         struct failure *failure) {
    enum { MAX_ROUNDS = 20 };
    const uint64_t deadline_ns = monotonic_ns() + CLAIMS_TIMEOUT_NS;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        struct map found = {0};
        const bool is_located = locate_new_sources(handle, placements, &found, failure),
                   is_complete = found.count == 0;
        const bool succeeded = is_located && (is_complete || lock_with(handle, &found, deadline_ns, failure));
        map_free(&found);
        if (!succeeded || is_complete) return succeeded;
    }
    return failed(failure, JOSTLE_E_CONFLICT,
                  "the entities to update keep moving between chunks; import again later");
}

/* ---- Merging */

struct merging {
    struct update *update;
    const struct schema *schema;
    const struct array *placements;
    struct piles *piles;
    unsigned char scratch[MAX_RECORD_BYTES];
};

/* The store marks an entity without a capsule as disabled, which must not outlast its getting one. */
static void merge_agent(jostle_agent *agent, const jostle_agent *given, uint32_t fields) {
    if (agent->radius == 0) agent->flags &= (uint16_t)~JOSTLE_AGENT_DISABLED;
    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++)
        if (fields >> i & 1)
            memcpy((char *)agent + agent_fields[i].offset_bytes,
                   (const char *)given + agent_fields[i].offset_bytes, agent_fields[i].type.size_bytes);
}

/* Takes the component off the front of those, if it is there. */
static struct body take_component(struct body *components, uint32_t index, const struct schema *schema) {
    const bool is_there = components->size_bytes > 0 && components->bytes[0] == index + 1;
    const struct body taken = {components->bytes, is_there ? 1 + schema->components[index].size_bytes : 0};
    *components =
        (struct body){components->bytes + taken.size_bytes, components->size_bytes - taken.size_bytes};
    return taken;
}

/* The body is that of the entity as it is, and has no bytes if there is none. */
static bool merge_row(struct merging *merging, struct placement *placement, struct body body,
                      struct failure *failure) {
    const unsigned char *row =
        (const unsigned char *)merging->update->rows.items + (placement->key - UNMERGED);
    unsigned char *merged = merging->piles->scratch;
    struct row_head head;
    memcpy(&head, row, sizeof head);
    jostle_agent agent = head.agent;
    struct body given = {row + sizeof head, head.components_bytes}, kept = {row, 0};
    if (body.size_bytes > 0) {
        const size_t at = body_read_agent(body, 0, &agent);
        kept = (struct body){body.bytes + at, body.size_bytes - at};
        merge_agent(&agent, &head.agent, merging->update->fields);
    }
    size_t size_bytes = body_write_agent(merged, &agent);
    for (uint32_t index = 0; index < merging->schema->count; index++) {
        const struct body newer = take_component(&given, index, merging->schema),
                          older = take_component(&kept, index, merging->schema),
                          chosen = merging->update->has_column[index] ? newer : older;
        memcpy(merged + size_bytes, chosen.bytes, chosen.size_bytes);
        size_bytes += chosen.size_bytes;
    }
    placement->key = key_at(&merging->piles->tiling, agent.position);
    struct chain *pile = piles_get(merging->piles, placement->key);
    return (pile && packed_append(pile, (struct body){merged, size_bytes})) || failed_for_memory(failure);
}

static bool merge_entities(struct merging *merging, const struct chain *chain, struct failure *failure) {
    struct chain_reader reader = chain_read(chain);
    for (uint32_t i = 0; i < chain_count(chain); i++) {
        const struct body body = body_from_chain(&reader, merging->scratch);
        struct placement *placement = find_placement(merging->placements, body_id(body));
        if (!placement || placement->key < UNMERGED) continue;
        if (!merge_row(merging, placement, body, failure)) return false;
        merging->update->updated_count++;
    }
    return true;
}

static bool merge_source(struct merging *merging, const struct store_handle *handle, uint64_t key,
                         struct failure *failure) {
    struct held_chunk chunk;
    pthread_mutex_lock(&handle->store->commit_lock);
    const bool is_fetched = fetch_chunk(handle, key, &chunk, failure);
    pthread_mutex_unlock(&handle->store->commit_lock);
    if (!is_fetched) return false;
    const bool is_merged = merge_entities(merging, chunk.chain, failure);
    chain_release(chunk.chain);
    return is_merged && may_go_on(&handle->onlooker, 0, 1, failure);
}

static bool add_new_entities(struct merging *merging, struct failure *failure) {
    const bool has_positions = (merging->update->fields & POSITION_FIELDS) == POSITION_FIELDS;
    struct placement *each = merging->placements->items;
    for (size_t i = 0; i < merging->placements->count; i++) {
        if (each[i].key < UNMERGED) continue;
        if (!has_positions)
            return failed(failure, JOSTLE_E_INVALID,
                          "the store has no entity %" PRIu64 ", and a new one needs the columns x, y and z",
                          each[i].id) ||
                   blame_row(failure, each[i].row);
        if (!merge_row(merging, &each[i], (struct body){NULL, 0}, failure)) return false;
    }
    return true;
}

bool update_merge(struct update *update, const struct store_handle *handle, const struct schema *schema,
                  const struct array *placements, struct piles *piles, struct failure *failure) {
    struct merging merging = {.update = update, .schema = schema, .placements = placements, .piles = piles};
    struct array keys = {0};
    bool is_merged = map_sorted_keys(&handle->store->import.sources, &keys) || failed_for_memory(failure);
    for (size_t i = 0; is_merged && i < keys.count; i++)
        is_merged = merge_source(&merging, handle, ((const uint64_t *)keys.items)[i], failure);
    array_free(&keys);
    return is_merged && add_new_entities(&merging, failure);
}
