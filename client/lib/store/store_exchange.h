/* One request of a store's link and its reply, over the connection that the link has.
 *
 * Errors: JOSTLE_E_UNAVAILABLE means that the connection has ended, or else that the link `is_silent`. */
#pragma once
#include "client/lib/store/store_link.h"

/* If the request needs more memory, that is offered first. */
jostle_status exchange(struct store_link *link, const struct store_call *call);

/* For a request that is unanswered. */
jostle_status exchange_await_reply(struct store_link *link, const struct store_call *call);

jostle_status exchange_offer_memory(struct store_link *link, uint64_t size_bytes);

/* Rows that are not a claim's are lost with the connection. */
void exchange_hang_up(struct store_link *link);

/* Takes or releases the lock on the token of the link's claim. */
void exchange_lock_token(const struct store_link *link, bool locks);
