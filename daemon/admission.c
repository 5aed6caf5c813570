#include "daemon/admission.h"

#include <string.h>

#include "daemon/access.h"
#include "daemon/ledger.h"
#include "daemon/server.h"
#include "daemon/terms.h"
#include "daemon/world_memory.h"
#include "shm/version.h"

static bool check_versions(const struct hello *hello, struct problem *problem) {
    if (hello->magic != PROTOCOL_MAGIC || hello->protocol_version == 0)
        return refuse(problem, "the client does not speak jostle's protocol");
    if (hello->simulation_version != 0 && hello->simulation_version != SIMULATION_VERSION)
        return refuse(problem,
                      "simulation_version is %u, and the daemon (jostled %s) has %d, which gives other "
                      "results",
                      hello->simulation_version, RELEASE_VERSION, SIMULATION_VERSION);
    const struct world_terms none = {0};
    if (hello->required_features & ~PROTOCOL_FEATURES || hello->flags & ~(uint32_t)HELLO_RESUME ||
        memcmp(hello->terms.later, none.later, sizeof none.later) != 0)
        return refuse(problem, "the world needs something that jostled %s does not have; upgrade the daemon",
                      RELEASE_VERSION);
    return true;
}

static bool check_membership(const struct hello *hello, int seat_fd, struct problem *problem) {
    const bool is_named = hello->name[0] != '\0';
    if (is_named && !(hello->features & FEATURE_NAMES))
        return refuse(problem, "name is \"%s\", but this libjostle has no named worlds; install a newer one",
                      hello->name);
    if (!terms_check_members(hello, problem)) return false;
    if (seat_fd < 0) return true;
    return (is_named && hello->flags & HELLO_RESUME && hello->seat < MAX_MEMBERS &&
            is_empty_memfd(seat_fd)) ||
           refuse(problem, "the hello came with descriptors that are no seat in a named world");
}

/* ---- Which world */

static bool may_use(const struct connection *connection, const struct listing *listing) {
    return access_allows(&connection->server->setup.config->shared_names, listing->name, listing->owner,
                         &connection->credentials);
}

static enum refusal refuse_unmapped(const char *name, struct problem *problem) {
    refuse(problem, "the name \"%s\" is not shared, and " UNMAPPED_CAUSE "; add it to shared_names", name);
    return REFUSAL_DENIED;
}

/* Anyone can make up a seat, so this holds for a member who comes back after a restart too. */
static bool may_create(const struct connection *connection, const char *name) {
    const struct credentials *caller = &connection->credentials;
    return !name[0] ||
           access_allows(&connection->server->setup.config->shared_names, name, caller->uid, caller);
}

static enum refusal find_for_newcomer(const struct connection *connection, const char *name,
                                      struct listing **found, struct problem *problem) {
    const struct directory *directory = &connection->server->directory;
    struct listing *first = directory_find(directory, name, NULL);
    *found = first;
    while (*found && !may_use(connection, *found)) *found = directory_find(directory, name, *found);
    if (*found || !first) return REFUSAL_NONE;
    if (connection->credentials.is_unmapped) return refuse_unmapped(name, problem);
    refuse(
        problem,
        "the world \"%s\" belongs to another user; run as that user, or add its name to shared_names in the "
        "daemon's configuration",
        name);
    return REFUSAL_DENIED;
}

/* A seat shows that its holder was a member, whatever the configuration now says. A newcomer may have taken
 * the name since the restart. The members then join it if they can, and are never locked out if not. */
static struct listing *find_for_returner(const struct connection *connection, const struct hello *hello,
                                         int seat_fd) {
    const struct directory *directory = &connection->server->directory;
    struct listing *fitting = NULL;
    struct problem unused;
    for (struct listing *listing = directory_find(directory, hello->name, NULL); listing;
         listing = directory_find(directory, hello->name, listing)) {
        if (roll_has_seat(&world_roster(listing->world)->roll, seat_fd)) return listing;
        if (!fitting && may_use(connection, listing) && terms_agree(&hello->terms, &listing->terms, &unused))
            fitting = listing;
    }
    return fitting;
}

/* ---- Whether it fits there */

static enum refusal check_joining(const struct listing *listing, const struct world_terms *terms,
                                  struct problem *problem) {
    if (!terms_agree(terms, &listing->terms, problem)) return REFUSAL_MISMATCH;
    uint64_t member_count = 0, agent_count = 0;
    for (const struct connection *holder = TAILQ_FIRST(&listing->holders); holder;
         holder = TAILQ_NEXT(holder, fellows)) {
        member_count++;
        agent_count += holder->terms.max_agents;
    }
    if (member_count == MAX_MEMBERS)
        refuse(problem, "the world has its limit of %d members", MAX_MEMBERS);
    else if (agent_count + terms->max_agents > MAX_WORLD_AGENTS)
        refuse(problem, "max_agents is %u, and the world has room for %u more of its %d", terms->max_agents,
               (uint32_t)(MAX_WORLD_AGENTS - agent_count), MAX_WORLD_AGENTS);
    else
        return REFUSAL_NONE;
    return REFUSAL_CAPACITY;
}

static enum refusal settle(const struct connection *connection, const struct hello *hello,
                           struct admission *admission, struct problem *problem) {
    const struct server *server = connection->server;
    const struct listing *listing = admission->listing;
    const bool inherits = listing && (!hello->preset[0] || strcmp(hello->preset, listing->preset) == 0);
    struct world_terms terms;
    if (!terms_settle(server->setup.config, connection->credentials.is_admin, hello,
                      inherits ? &listing->terms : NULL, &terms, problem))
        return REFUSAL_INVALID;
    const enum refusal refusal = listing ? check_joining(listing, &terms, problem) : REFUSAL_NONE;
    if (refusal) return refusal;
    if (!ledger_has_room(server, connection->peer.uid, &terms, !listing, problem)) return REFUSAL_CAPACITY;
    if (!world_memory_admits_client(connection, &terms, hello->name[0] != '\0', listing, problem))
        return REFUSAL_CAPACITY;
    admission->welcome = terms_welcome(hello, &terms);
    return REFUSAL_NONE;
}

enum refusal admit(const struct connection *connection, struct hello *hello, int seat_fd,
                   struct admission *admission, struct problem *problem) {
    hello->name[WIRE_NAME_BYTES - 1] = hello->preset[WIRE_NAME_BYTES - 1] = '\0';
    if (!check_versions(hello, problem)) return REFUSAL_MISMATCH;
    if (!check_membership(hello, seat_fd, problem)) return REFUSAL_INVALID;
    admission->listing = seat_fd >= 0 ? find_for_returner(connection, hello, seat_fd) : NULL;
    const enum refusal refusal =
        hello->name[0] && seat_fd < 0
            ? find_for_newcomer(connection, hello->name, &admission->listing, problem)
            : REFUSAL_NONE;
    if (refusal) return refusal;
    if (!admission->listing && !may_create(connection, hello->name))
        return refuse_unmapped(hello->name, problem);
    return settle(connection, hello, admission, problem);
}
