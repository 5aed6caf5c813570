#include "daemon/server/admission.h"

#include <string.h>

#include "daemon/engine/world_params.h"
#include "daemon/server/access.h"
#include "daemon/server/quota.h"
#include "daemon/server/server.h"
#include "daemon/server/world_memory.h"
#include "shm/base/version.h"

static bool check_versions(const struct hello *hello, struct error *error) {
    if (hello->magic != PROTOCOL_MAGIC || hello->protocol_version == 0)
        return error_set(error, "the client does not speak jostle's protocol");
    if (hello->simulation_version != 0 && hello->simulation_version != SIMULATION_VERSION)
        return error_set(error,
                         "simulation_version is %u, and the daemon (jostled %s) has %d, which gives other "
                         "results",
                         hello->simulation_version, RELEASE_VERSION, SIMULATION_VERSION);
    const struct world_terms none = {0};
    if (hello->required_features & ~PROTOCOL_FEATURES || hello->flags & ~(uint32_t)HELLO_RESUME ||
        memcmp(hello->terms.later, none.later, sizeof none.later) != 0)
        return error_set(error, "the world needs something that jostled %s does not have; upgrade the daemon",
                         RELEASE_VERSION);
    return true;
}

static bool check_membership(const struct hello *hello, int seat_fd, struct error *error) {
    const bool is_named = hello->name[0] != '\0';
    if (is_named && !(hello->features & FEATURE_NAMES))
        return error_set(error, "name is \"%s\", but this libjostle has no named worlds; install a newer one",
                         hello->name);
    if (!terms_check_members(hello, error)) return false;
    if (seat_fd < 0) return true;
    return (is_named && hello->flags & HELLO_RESUME && hello->seat < MAX_MEMBERS &&
            is_empty_memfd(seat_fd)) ||
           error_set(error, "the hello came with descriptors that are no seat in a named world");
}

/* ---- Which world */

static bool may_use(const struct connection *connection, const struct listing *listing) {
    return access_allows(&connection->server->setup.config->shared_names, listing->name, listing->owner,
                         &connection->credentials);
}

static jostle_status refuse_unmapped(const char *name, struct error *error) {
    error_set(error, "the name \"%s\" is not shared, and " UNMAPPED_CAUSE "; add it to shared_names", name);
    return JOSTLE_E_DENIED;
}

/* Anyone can make up a seat, so this holds for a member who comes back after a restart too. */
static bool may_create(const struct connection *connection, const char *name) {
    const struct credentials *caller = &connection->credentials;
    return !name[0] ||
           access_allows(&connection->server->setup.config->shared_names, name, caller->uid, caller);
}

static jostle_status find_for_newcomer(const struct connection *connection, const char *name,
                                       struct listing **found, struct error *error) {
    const struct directory *directory = &connection->server->directory;
    struct listing *first = directory_find(directory, name, NULL);
    *found = first;
    while (*found && !may_use(connection, *found)) *found = directory_find(directory, name, *found);
    if (*found || !first) return JOSTLE_OK;
    if (connection->credentials.is_unmapped) return refuse_unmapped(name, error);
    error_set(
        error,
        "the world \"%s\" belongs to another user; run as that user, or add its name to shared_names in the "
        "daemon's configuration",
        name);
    return JOSTLE_E_DENIED;
}

/* A seat shows that its holder was a member, whatever the configuration now says. A newcomer may have taken
 * the name since the restart. The members then join it if they can, and are never locked out if not. */
static struct listing *find_for_returner(const struct connection *connection, const struct hello *hello,
                                         int seat_fd) {
    const struct directory *directory = &connection->server->directory;
    struct listing *fitting = NULL;
    struct error unused;
    for (struct listing *listing = directory_find(directory, hello->name, NULL); listing;
         listing = directory_find(directory, hello->name, listing)) {
        if (roll_has_seat(&world_roster(listing->world)->roll, seat_fd)) return listing;
        if (!fitting && may_use(connection, listing) && terms_agree(&hello->terms, &listing->terms, &unused))
            fitting = listing;
    }
    return fitting;
}

/* ---- Whether it fits there */

static jostle_status check_joining(const struct listing *listing, const struct world_terms *terms,
                                   struct error *error) {
    if (!terms_agree(terms, &listing->terms, error)) return JOSTLE_E_MISMATCH;
    uint64_t member_count = 0, agent_count = 0;
    for (const struct connection *holder = TAILQ_FIRST(&listing->holders); holder;
         holder = TAILQ_NEXT(holder, fellows)) {
        member_count++;
        agent_count += holder->terms.max_agents;
    }
    if (member_count == MAX_MEMBERS)
        error_set(error, "the world has its limit of %d members", MAX_MEMBERS);
    else if (agent_count + terms->max_agents > MAX_WORLD_AGENTS)
        error_set(error, "max_agents is %u, and the world has room for %u more of its %d", terms->max_agents,
                  (uint32_t)(MAX_WORLD_AGENTS - agent_count), MAX_WORLD_AGENTS);
    else
        return JOSTLE_OK;
    return JOSTLE_E_CAPACITY;
}

static jostle_status settle(const struct connection *connection, const struct hello *hello,
                            struct admission *admission, struct error *error) {
    const struct server *server = connection->server;
    const struct listing *listing = admission->listing;
    const bool inherits = listing && (!hello->preset[0] || strcmp(hello->preset, listing->preset) == 0);
    struct world_terms terms;
    if (!terms_settle(server->setup.config, connection->credentials.is_admin, hello,
                      inherits ? &listing->terms : NULL, &terms, error))
        return JOSTLE_E_INVALID;
    const jostle_status refusal = listing ? check_joining(listing, &terms, error) : JOSTLE_OK;
    if (refusal) return refusal;
    if (!ledger_has_room(server, connection->peer.uid, &terms, !listing, error)) return JOSTLE_E_CAPACITY;
    if (!world_memory_admits_client(connection, &terms, hello->name[0] != '\0', listing, error))
        return JOSTLE_E_CAPACITY;
    admission->welcome = terms_welcome(hello, &terms);
    return JOSTLE_OK;
}

jostle_status admit(const struct connection *connection, struct hello *hello, int seat_fd,
                    struct admission *admission, struct error *error) {
    hello->name[WIRE_NAME_BYTES - 1] = hello->preset[WIRE_NAME_BYTES - 1] = '\0';
    if (!check_versions(hello, error)) return JOSTLE_E_MISMATCH;
    if (!check_membership(hello, seat_fd, error)) return JOSTLE_E_INVALID;
    admission->listing = seat_fd >= 0 ? find_for_returner(connection, hello, seat_fd) : NULL;
    const jostle_status refusal = hello->name[0] && seat_fd < 0
                                      ? find_for_newcomer(connection, hello->name, &admission->listing, error)
                                      : JOSTLE_OK;
    if (refusal) return refusal;
    if (!admission->listing && !may_create(connection, hello->name))
        return refuse_unmapped(hello->name, error);
    return settle(connection, hello, admission, error);
}
