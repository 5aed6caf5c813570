#include "daemon/server/level_requests.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/os/log.h"
#include "daemon/server/quota.h"
#include "daemon/server/server.h"
#include "shm/protocol/level_format.h"
#include "shm/ring/segment.h"

struct level_order {
    struct connection *connection; /* not to be touched once the order is abandoned */
    _Atomic bool abandoned;
    struct shelf *shelf;
    uint64_t level_id;
    struct level_mapping *mapping; /* NULL once it is released or handed on */
    float units_per_metre;
    uint32_t up_axis;

    jostle_status refusal;
    struct error error;
    struct shared_level *shared;

    struct errand errand;
    struct chore ending;
};

/* ---- On a builder. Even an order that is refused already comes here, because unmapping may be slow. */

static void run_order(void *context) {
    struct level_order *order = context;
    const struct level_source source = {.blob = order->mapping->blob->memory.base,
                                        .size_bytes = order->mapping->blob->size_bytes,
                                        .units_per_metre = order->units_per_metre,
                                        .up_axis = order->up_axis,
                                        .abandoned = &order->abandoned};
    if (!order->refusal) order->refusal = shelf_obtain(order->shelf, &source, &order->shared, &order->error);
    if (order->refusal) {
        level_mapping_destroy(order->mapping);
        order->mapping = NULL;
        return;
    }
    order->mapping->blob->hash = order->shared->digest.words[0];
    level_blob_evict(order->mapping->blob);
}

/* ---- Answering */

static struct level_reply accept_level(struct connection *connection, struct level_order *order) {
    const struct level *level = order->shared->level;
    holdings_add(&connection->holdings, (struct holding){order->level_id, order->shared, order->mapping});
    order->mapping = NULL;
    log_limited(LEVEL_INFO, "world %" PRIu64 " has level %016" PRIx64 ": %zu KiB, %u triangles, %u skipped",
                connection->listing->id, order->shared->digest.words[0], level->size_bytes >> 10,
                level->triangle_count, level->skipped_count);
    return (struct level_reply){.hash = order->shared->digest.words[0],
                                .size_bytes = level->size_bytes,
                                .triangle_count = level->triangle_count,
                                .skipped_count = level->skipped_count};
}

static struct level_reply refuse_level(const struct connection *connection, const struct level_order *order) {
    struct level_reply answer = {.status = order->refusal};
    (void)snprintf(answer.text, sizeof answer.text, "%s", order->error.text);
    log_limited(LEVEL_WARNING, "refused a level of world %" PRIu64 ": %s", connection->listing->id,
                answer.text);
    return answer;
}

static void answer_order(struct connection *connection, struct level_order *order) {
    if (!order->refusal &&
        !ledger_has_level_room(connection->server, connection->peer.uid, order->shared, &order->error)) {
        shelf_release(order->shelf, order->shared);
        order->refusal = JOSTLE_E_CAPACITY;
    }
    struct level_reply answer =
        (order->refusal ? refuse_level(connection, order) : accept_level(connection, order));
    answer.type = MESSAGE_LEVEL_REPLY;
    answer.level_id = order->level_id;
    connection->order = NULL;
    struct error error;
    const jostle_status refusal = connection_reply(connection, &answer, sizeof answer, &error);
    if (refusal)
        connection_refuse(connection, refusal, error.text);
    else
        world_wake(connection->listing->world); /* a frame may be waiting for the level */
}

static void finish_order(void *context) {
    struct level_order *order = context;
    if (!atomic_load(&order->abandoned))
        answer_order(order->connection, order);
    else if (order->shared)
        shelf_release(order->shelf, order->shared);
    level_mapping_discard(order->mapping, order->shelf->janitor);
    free(order);
}

static void discard_order(void *context) {
    struct level_order *order = context;
    level_mapping_destroy(order->mapping);
    free(order);
}

/* Left in the queue, the orders of clients that come and go could pile up behind one long build. */
void abandon_level_order(struct connection *connection) {
    struct level_order *order = connection->order;
    if (!order) return;
    connection->order = NULL;
    atomic_store(&order->abandoned, true);
    if (!builders_recall(&connection->server->builders, &order->errand)) return;
    order->ending = (struct chore){.run = discard_order, .context = order};
    janitor_add(&connection->server->janitor, &order->ending);
}

/* ---- Offers */

static bool check_offer(struct connection *connection, const struct level_upload *offer,
                        struct error *error) {
    const struct descriptors *received = &connection->received;
    if (connection->order) return error_set(error, "a level was offered before the last was answered");
    if (offer->level_id == 0 || holdings_have(&connection->holdings, offer->level_id))
        return error_set(error, "the offer of level %" PRIu64 " is malformed, or repeats an id",
                         offer->level_id);
    if (offer->size_bytes == 0 || offer->size_bytes > MAX_LEVEL_BLOB_BYTES)
        return error_set(error, "a level cannot have %" PRIu64 " bytes", offer->size_bytes);
    if (received->count != 1)
        return error_set(error, "the offer of a level has %u descriptors and needs 1", received->count);
    return segment_check(received->fds[0], SEGMENT_LEVEL, offer->size_bytes, error);
}

/* What can be told without reading the blob. */
static bool check_limits(const struct connection *connection, uint64_t size_bytes, struct error *error) {
    const struct config *config = connection->server->setup.config;
    const struct capacity_config *capacity = &config->capacity;
    if (connection->holdings.count >= capacity->levels_per_world)
        return error_set(
            error, "the world has its limit of %u levels; destroy one, or raise capacity.levels_per_world",
            capacity->levels_per_world);
    if (size_bytes > (uint64_t)capacity->level_mib << 20)
        return error_set(error,
                         "the geometry has %.1f MiB, and the daemon has %u for all levels; raise "
                         "capacity.level_mib",
                         (double)size_bytes / BYTES_PER_MIB, capacity->level_mib);
    const uint32_t share_mib = user_limits(config, connection->credentials.is_admin).level_mib;
    if (size_bytes > (uint64_t)share_mib << 20)
        return error_set(
            error,
            "the geometry has %.1f MiB, and a user may have %u for all levels; raise per_user.level_mib",
            (double)size_bytes / BYTES_PER_MIB, share_mib);
    return true;
}

static struct level_order *make_order(struct connection *connection, const struct level_upload *offer,
                                      struct error *error) {
    struct level_order *order = malloc(sizeof *order);
    if (!order) {
        error_set(error, "the daemon is out of memory");
        return NULL;
    }
    *order = (struct level_order){.connection = connection,
                                  .shelf = &connection->server->shelf,
                                  .level_id = offer->level_id,
                                  .units_per_metre = connection->params.settings.units_per_metre,
                                  .up_axis = connection->params.settings.up_axis,
                                  .errand = {.run = run_order, .finish = finish_order, .context = order}};
    order->mapping = level_mapping_create(connection->received.fds[0], offer->size_bytes, error);
    if (order->mapping) return order;
    free(order);
    return NULL;
}

jostle_status on_level_offer(struct connection *connection, const struct message *message,
                             struct error *error) {
    struct level_upload offer;
    message_read(message, &offer, sizeof offer);
    if (!check_offer(connection, &offer, error)) return JOSTLE_E_INVALID;
    struct level_order *order = make_order(connection, &offer, error);
    if (!order) return JOSTLE_E_SYSTEM;

    /* The mapping keeps it alive, so it closes at once. */
    close(connection->received.fds[--connection->received.count]);
    if (!check_limits(connection, offer.size_bytes, &order->error)) order->refusal = JOSTLE_E_CAPACITY;
    connection->order = order;
    builders_add(&connection->server->builders, &order->errand, order->refusal ? 0 : offer.size_bytes);
    return JOSTLE_OK;
}

jostle_status on_level_drop(struct connection *connection, const struct message *message,
                            struct error *error) {
    struct level_drop drop;
    message_read(message, &drop, sizeof drop);
    if (holdings_release(&connection->holdings, drop.level_id, &connection->server->shelf)) return JOSTLE_OK;
    error_set(error, "level %" PRIu64 " cannot be dropped: it is unknown, or a frame is using it",
              drop.level_id);
    return JOSTLE_E_INVALID;
}
