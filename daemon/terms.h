/* Works out what a world opens with. Does no I/O. */
#pragma once
#include "config/config.h"
#include "shm/protocol.h"

#define STRAGGLER_TIMEOUT_OFF UINT32_MAX

/* Fills in what a first hello leaves open, and checks the result. If `inherited` is not NULL, its solver
 * settings take the place of the configured ones. The hello's texts are terminated. */
bool terms_settle(const struct config *config, const struct hello *hello, const struct world_terms *inherited,
                  struct world_terms *terms, struct problem *problem);

/* Whether a member with these terms can be solved in that world. If not, says what differs. */
bool terms_agree(const struct world_terms *member, const struct world_terms *world, struct problem *problem);
