/* Tells a new daemon who belongs to a named world, though nothing of the old daemon is left.
 *
 * The roll is an empty memfd. A seat is a descriptor of it that holds an open file description lock on the
 * seat's own range, and each member keeps one. The kernel lifts the lock when the member closes the world or
 * dies, so any one seat shows who else is still to come back, even across PID namespaces. The length of the
 * range is the member's pid, for when a forked child outlives it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "shm/base/error.h"

struct roll {
    int fd;              /* -1: there is none */
    uint64_t unreturned; /* a bit for each seat that may belong to a member who has yet to come back */
    bool knows_pids;     /* they mean to this daemon what they meant to the one that wrote them */
};

bool roll_create(struct roll *roll, struct error *error);

/* Opens the roll of a seat that a member has brought, and does not keep that descriptor, which is of an empty
 * memfd. */
bool roll_adopt(int seat_fd, uint32_t seat, uint32_t pid, struct roll *roll, struct error *error);

/* Whether the descriptor, which is of an empty memfd, is a seat on this roll. */
bool roll_has_seat(const struct roll *roll, int seat_fd);

void roll_close(struct roll *roll);

/* Gives the descriptor of a free seat, or -1 with errno, which is EUSERS if all are taken. */
int roll_issue_seat(struct roll *roll, uint32_t pid, uint32_t *seat);

static inline void roll_mark_present(struct roll *roll, uint32_t seat) {
    roll->unreturned &= ~(UINT64_C(1) << seat);
}

/* Whether any living member has yet to come back. Gives one's pid, or 0 if that is not known. */
bool roll_find_absentee(struct roll *roll, uint32_t *pid);
