/* What one batch's agents have taken from each thing that they touched, summed over the frame.
 *
 * A slot's accounts are ranked in the order that it opened them. When the ledger is full, the ranks that a
 * slot may have are halved. What is left thus follows from each slot's own touches, whatever their order
 * among other slots', and every account that is left has been kept from its first touch.
 *
 * Threads: only its batch's task, until the substeps end. */
#pragma once
#include "daemon/engine/physics/events.h"

enum { SURE_ACCOUNTS = 16, LEDGER_ACCOUNTS = SURE_ACCOUNTS * TASK_SLOTS, LEDGER_CHAINS = 4096 };

struct account {
    uint32_t other;
    uint16_t member; /* the slot, counted from the batch's first */
    uint16_t kind, rank;
    uint16_t next; /* one more than the next account of its chain, or 0 */
    float impulse;
    float push; /* of this substep, awaiting the felt shares */
    float strongest;
    vec3 point, normal;
};

struct ledger {
    alignas(64) uint32_t count;
    uint32_t rank_limit; /* under LEDGER_ACCOUNTS once something has been dropped */
    bool has_pushes;
    uint16_t opened[TASK_SLOTS]; /* these two are cleared at the first touch */
    uint16_t chains[LEDGER_CHAINS];
    uint16_t reported[LEDGER_ACCOUNTS]; /* the accounts that became events, by member */
    struct account accounts[LEDGER_ACCOUNTS];
};

void ledger_clear(struct ledger *ledger);
void ledger_add(struct ledger *ledger, uint32_t member, const struct touch *touch);

/* Turns the pushes of the substep that has just ended into impulses. */
void ledger_settle(struct ledger *ledger, const float *felt, uint32_t first_slot);
