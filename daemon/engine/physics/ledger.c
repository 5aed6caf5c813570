#include "daemon/engine/physics/ledger.h"

#include "daemon/engine/physics/compiler.h"

void ledger_clear(struct ledger *ledger) {
    ledger->count = 0;
    ledger->rank_limit = LEDGER_ACCOUNTS;
    ledger->has_pushes = false;
}

static uint16_t *chain_of(struct ledger *ledger, uint32_t member, uint32_t other) {
    const uint64_t hash = ((uint64_t)other * TASK_SLOTS + member) * GOLDEN_GAMMA;
    return &ledger->chains[(hash >> 32) * LEDGER_CHAINS >> 32];
}

static struct account *append(struct ledger *ledger, struct account account) {
    uint16_t *chain = chain_of(ledger, account.member, account.other);
    account.next = *chain;
    ledger->accounts[ledger->count++] = account;
    *chain = (uint16_t)ledger->count;
    return &ledger->accounts[ledger->count - 1];
}

static void halve_ranks(struct ledger *ledger) {
    const uint32_t count = ledger->count;
    ledger->rank_limit /= 2;
    ledger->count = 0;
    memset(ledger->chains, 0, sizeof ledger->chains);
    for (uint32_t i = 0; i < count; i++)
        if (ledger->accounts[i].rank < ledger->rank_limit) (void)append(ledger, ledger->accounts[i]);
}

/* Returns NULL if the member may have no more. */
static struct account *open_account(struct ledger *ledger, uint32_t member, const struct touch *touch) {
    const uint16_t rank = ledger->opened[member];
    if (RARELY(rank == LEDGER_ACCOUNTS && ledger->rank_limit == LEDGER_ACCOUNTS)) halve_ranks(ledger);
    while (RARELY(ledger->count == LEDGER_ACCOUNTS) && rank < ledger->rank_limit) halve_ranks(ledger);
    if (rank >= ledger->rank_limit) return NULL;
    ledger->opened[member]++;
    return append(ledger, (struct account){.other = touch->other,
                                           .member = (uint16_t)member,
                                           .kind = (uint16_t)touch->kind,
                                           .rank = rank});
}

static struct account *find_account(struct ledger *ledger, uint32_t member, const struct touch *touch) {
    for (uint32_t link = *chain_of(ledger, member, touch->other); link;) {
        struct account *account = &ledger->accounts[link - 1];
        if (account->other == touch->other && account->member == member && account->kind == touch->kind)
            return account;
        link = account->next;
    }
    return open_account(ledger, member, touch);
}

void ledger_add(struct ledger *ledger, uint32_t member, const struct touch *touch) {
    if (RARELY(ledger->count == 0)) {
        memset(ledger->opened, 0, sizeof ledger->opened);
        memset(ledger->chains, 0, sizeof ledger->chains);
    }
    struct account *account = find_account(ledger, member, touch);
    if (!account) return;
    account->impulse += touch->impulse;
    account->push += touch->push;
    ledger->has_pushes |= touch->push != 0.0f;
    if (touch->impulse + touch->push <= account->strongest) return;
    account->strongest = touch->impulse + touch->push;
    account->point = touch->point;
    account->normal = touch->normal;
}

void ledger_settle(struct ledger *ledger, const float *felt, uint32_t first_slot) {
    if (!ledger->has_pushes) return;
    ledger->has_pushes = false;
    for (struct account *account = ledger->accounts; account < ledger->accounts + ledger->count; account++) {
        const uint32_t slot = first_slot + account->member;
        const uint32_t other = account->kind == JOSTLE_KIND_AGENT ? account->other : slot;
        account->impulse += account->push * least(felt[slot], felt[other]);
        account->push = 0.0f;
    }
}
