/* Gives each member of a shared world a token with which it can rejoin after a daemon restart. The tokens
 * also tell the new daemon which other members to wait for, although nothing of the old daemon survives.
 *
 * A world's token table is an empty memfd. A token is a descriptor of that memfd, which holds an open file
 * description (OFD) lock on a byte range of its own. The kernel drops the lock when the member closes the
 * world or dies. Any one token therefore shows which members are still alive, even across PID namespaces. The
 * length of the range encodes the member's pid, so that a forked child that outlives the member is not
 * mistaken for it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "shm/base/error.h"

struct token_table {
    int fd;           /* -1: there is none */
    uint64_t awaited; /* a bit for each token whose member may not have rejoined yet */
    bool knows_pids;  /* this daemon is in the PID namespace of the one that issued the tokens */
};

bool token_table_create(struct token_table *table, struct error *error);

/* Opens the table of a token that a rejoining member has sent. The descriptor is an empty memfd, and is
 * borrowed. */
bool token_table_adopt(int token_fd, uint32_t index, uint32_t pid, struct token_table *table,
                       struct error *error);

/* Whether the descriptor, which is an empty memfd, belongs to this table. */
bool token_table_contains(const struct token_table *table, int token_fd);

void token_table_close(struct token_table *table);

/* Returns the descriptor of a new token, or -1 with errno, which is EUSERS if all tokens are taken. */
int token_table_issue(struct token_table *table, uint32_t pid, uint32_t *index);

static inline void token_table_mark_present(struct token_table *table, uint32_t index) {
    table->awaited &= ~(UINT64_C(1) << index);
}

/* Whether a living member has not rejoined yet. If so, sets the pid of one, or 0 if that is unknown. */
bool token_table_find_awaited(struct token_table *table, uint32_t *pid);
