/* Who is at the other end of a connection, and what that user owns. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct ucred;

/* Of something whose owner cannot be read. No user has this id. */
#define UNKNOWN_OWNER UINT32_MAX

struct credentials {
    uint32_t uid;
    uint32_t pid;     /* 0 outside the daemon's PID namespace */
    bool is_admin;    /* root, or the daemon's own user */
    bool is_unmapped; /* the daemon's user namespace has no id for it, so `uid` may stand for many users */
};

/* From a socket's SO_PEERCRED. Call these two on the event loop's thread only. */
struct credentials credentials_of_peer(const struct ucred *peer);
bool user_is_admin(uint32_t uid);

static inline bool credentials_own(const struct credentials *caller, uint32_t owner) {
    return !caller->is_unmapped && caller->uid == owner;
}

/* Whether the caller may see the details of something, or look after it. */
static inline bool credentials_administer(const struct credentials *caller, uint32_t owner) {
    return caller->is_admin || credentials_own(caller, owner);
}
