/* Identifies the user at the other end of a connection, and decides what that user may access.
 *
 * Threads: any. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "config/daemon/config.h"

struct ucred;

/* Stands for an owner that cannot be read. No user has this id. */
#define UNKNOWN_OWNER UINT32_MAX

/* In a filter, matches all users. */
#define EVERY_USER UINT32_MAX

/* Explains to a user with is_unmapped why access was denied. */
#define UNMAPPED_USER_TEXT "the daemon's user namespace does not map this user, who can therefore own nothing"

struct credentials {
    uint32_t uid;
    uint32_t pid;     /* 0 outside the daemon's PID namespace */
    bool is_admin;    /* root, or the daemon's own user */
    bool is_unmapped; /* the daemon's user namespace has no id for the user, so `uid` may stand for many users
                       */
};

/* The argument is a socket's SO_PEERCRED. */
struct credentials credentials_of_peer(const struct ucred *peer);
bool user_is_admin(uint32_t uid);

static inline bool user_matches(uint32_t filter, uint32_t uid) {
    return filter == EVERY_USER || filter == uid;
}

static inline bool credentials_own(const struct credentials *caller, uint32_t owner) {
    return !caller->is_unmapped && caller->uid == owner;
}

/* Whether the caller may inspect and manage a world or store that has this owner. */
static inline bool credentials_administer(const struct credentials *caller, uint32_t owner) {
    return caller->is_admin || credentials_own(caller, owner);
}

/* A world with a name, or a store, is open to its owner, and to everyone if a pattern in shared_names matches
 * its name.
 * A
 * '*' in a pattern matches the rest of the name. */
bool credentials_may_open(const struct credentials *caller, const char *name, uint32_t owner,
                          const struct name_list *shared_names);
