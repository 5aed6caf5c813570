#include "daemon/store/ids.h"

#include <inttypes.h>

#include "daemon/store/packed_agent.h"
#include "daemon/store/snapshot.h"

enum { IDS_BETWEEN_LOOKS = 65536 };

bool add_placement(struct array *list, struct placement placement, struct failure *failure) {
    struct placement *added = array_add(list, sizeof *added);
    if (added) *added = placement;
    return added || failed_for_memory(failure);
}

static bool failed_for_id(const struct placement *placement, const char *holder, struct failure *failure) {
    return failed(failure, JOSTLE_E_INVALID, "id %" PRIu64 " is in use by %s", placement->id, holder) ||
           blame_row(failure, placement->row);
}

bool check_distinct(struct array *placements, struct failure *failure) {
    array_sort(placements, sizeof(struct placement), compare_placements);
    const struct placement *each = placements->items, *first_repeat = NULL;
    for (size_t i = 1; i < placements->count; i++)
        if (each[i].id == each[i - 1].id && (!first_repeat || each[i].row < first_repeat->row))
            first_repeat = &each[i];
    return !first_repeat || failed_for_id(first_repeat, "an earlier row", failure);
}

bool id_changes_settle(struct id_changes *changes, struct failure *failure) {
    if (!check_distinct(&changes->arrivals, failure)) return false;
    array_sort(&changes->departures, sizeof(struct placement), compare_placements);
    if (!array_reserve(&changes->moves,
                       changes->moves.count + changes->arrivals.count + changes->departures.count,
                       sizeof(struct placement)))
        return failed_for_memory(failure);
    struct placement *arrivals = changes->arrivals.items, *moves = changes->moves.items;
    const struct placement *departures = changes->departures.items;
    size_t in = 0, out = 0, new_count = 0;
    while (in < changes->arrivals.count || out < changes->departures.count) {
        const int order = in == changes->arrivals.count      ? 1
                          : out == changes->departures.count ? -1
                                                             : ORDER_OF(arrivals[in].id, departures[out].id);
        if (order > 0) {
            moves[changes->moves.count++] = (struct placement){.id = departures[out].id};
            changes->removed_count++;
        } else if (order < 0 || arrivals[in].key != departures[out].key) {
            moves[changes->moves.count++] = arrivals[in];
        }
        if (order < 0) arrivals[new_count++] = arrivals[in];
        in += order <= 0;
        out += order >= 0;
    }
    changes->arrivals.count = new_count;
    return true;
}

void id_changes_free(struct id_changes *changes) {
    array_free(&changes->moves);
    array_free(&changes->arrivals);
    array_free(&changes->departures);
}

/* ---- Looking up */

static bool find_in_memory(struct store *store, uint64_t id, uint64_t *key, uint64_t *written_commit) {
    pthread_mutex_lock(&store->lock);
    const struct map_slot *slot = map_find(&store->unsaved_ids, id);
    if (!slot) slot = map_find(&store->saving_ids, id);
    const bool is_known = slot || id == 0 || id > store->header.highest_id;
    *key = slot ? slot->value : 0;
    *written_commit = store->written_commit;
    pthread_mutex_unlock(&store->lock);
    return is_known;
}

/* One view serves until the saver has moved more ids into the file. */
bool locate_id(const struct store_handle *handle, struct id_lookup *lookup, uint64_t id, uint64_t *key,
               struct failure *failure) {
    uint64_t written_commit = 0;
    if (++lookup->count % IDS_BETWEEN_LOOKS == 0 && !may_go_on(&handle->onlooker, 0, 1, failure))
        return false;
    if (find_in_memory(handle->store, id, key, &written_commit)) return true;
    if (written_commit != lookup->view_commit) file_end_view(handle->file);
    lookup->view_commit = written_commit;
    return file_find_id(handle->file, id, key, failure) || store_note_failure(handle->store, failure);
}

bool failed_for_used_id(const struct placement *placement, struct failure *failure) {
    return failed_for_id(placement, "another entity of the store", failure);
}

bool check_unused(const struct store_handle *handle, const struct array *placements,
                  struct failure *failure) {
    const struct placement *each = placements->items, *first_used = NULL;
    struct id_lookup lookup = {0};
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < placements->count; i++) {
        uint64_t key = 0;
        succeeded = locate_id(handle, &lookup, each[i].id, &key, failure);
        if (key && (!first_used || each[i].row < first_used->row)) first_used = &each[i];
    }
    file_end_view(handle->file);
    return succeeded && (!first_used || failed_for_used_id(first_used, failure));
}

static bool find_in_chain(const struct chain *chain, uint64_t id, struct found_entity *entity) {
    struct chain_reader reader = chain_read(chain);
    for (uint32_t i = 0; i < chain_count(chain); i++) {
        const struct body body = body_from_chain(&reader, entity->components);
        if (body_id(body) != id) continue;
        const size_t at = body_read_agent(body, 0, &entity->agent);
        entity->components_bytes = body.size_bytes - at;
        memmove(entity->components, body.bytes + at, entity->components_bytes);
        return true;
    }
    return false;
}

static bool find_entity(const struct store_handle *handle, uint64_t id, struct found_entity *entity,
                        struct failure *failure) {
    uint64_t key = 0;
    struct held_chunk chunk;
    const bool located = locate_id(handle, &(struct id_lookup){0}, id, &key, failure);
    file_end_view(handle->file);
    if (!located) return false;
    if (key == 0) return failed(failure, JOSTLE_E_NOT_FOUND, "the store has no entity %" PRIu64, id);
    if (!fetch_chunk(handle, key, &chunk, failure)) return false;
    const bool found = find_in_chain(chunk.chain, id, entity);
    chain_release(chunk.chain);
    return found || file_damaged(handle->file, failure, "entity %" PRIu64 " is not where its index says", id);
}

/* The index has no checksums, so it is read a second time before it counts as damaged. */
bool store_find(const struct store_handle *handle, uint64_t id, struct found_entity *entity,
                struct failure *failure) {
    pthread_mutex_lock(&handle->store->commit_lock);
    bool found = find_entity(handle, id, entity, failure);
    if (!found && failure->is_damage) {
        file_forget_pages(handle->file);
        found = find_entity(handle, id, entity, failure);
    }
    entity->commit = handle->store->header.commit;
    pthread_mutex_unlock(&handle->store->commit_lock);
    return found || store_note_failure(handle->store, failure);
}
