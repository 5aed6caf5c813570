/* Works out what a world opens with. Does no I/O. */
#pragma once
#include "config/daemon/config.h"
#include "shm/protocol/protocol.h"

#define STRAGGLER_TIMEOUT_OFF UINT32_MAX

/* Fills in what a first hello leaves open, and checks the result. If `inherited` is not NULL, its solver
 * settings take the place of the configured ones. The hello's texts are terminated. No default is more than
 * the share of the user, whom `is_admin` describes. */
bool terms_settle(const struct config *config, bool is_admin, const struct hello *hello,
                  const struct world_terms *inherited, struct world_terms *terms, struct error *error);

/* These refuse more than any world may have, whatever the configuration. */
bool terms_check_members(const struct hello *hello, struct error *error);
bool terms_check_agents(const struct world_terms *terms, struct error *error);
bool terms_check_extras(const struct world_terms *terms, struct error *error);

/* The answer to a hello whose terms are settled. */
struct welcome terms_welcome(const struct hello *hello, const struct world_terms *terms);

/* Whether a member with these terms can be solved in that world. If not, says what differs. */
bool terms_agree(const struct world_terms *member, const struct world_terms *world, struct error *error);
