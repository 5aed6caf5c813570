/* Errors, warnings and cancellation, as every layer of the store reports them. */
#pragma once
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "shm/base/error.h"

/* The status of an error that shows the store's file to be corrupt. It stays inside the daemon, where it
 * makes the store read-only. Clients receive it as JOSTLE_E_STORAGE. */
#define STORE_E_DAMAGED ((jostle_status)-1000)

/* Like error_set, the next three functions return false. */

/* Reports a failed system call on a path, as "cannot ACTION PATH: REASON". */
static inline bool error_from_errno(struct error *error, const char *action, const char *path) {
    return error_set_status(error, JOSTLE_E_STORAGE, "cannot %s %s: %s", action, path, strerror(errno));
}

static inline bool error_not_owner(struct error *error) {
    return error_set_status(error, JOSTLE_E_DENIED,
                            "only the store's owner, root and the daemon's user may do that");
}

/* The client library reacts to this status by reconnecting to the next daemon. */
static inline bool error_shutting_down(struct error *error) {
    return error_set_status(error, JOSTLE_E_UNAVAILABLE, "the daemon is stopping");
}

struct commit_range_text {
    char text[64];
};

/* The subject and verb of a message: "commit 2 is" or "commits 2 to 5 are". */
static inline struct commit_range_text describe_commits(uint64_t first, uint64_t last) {
    struct commit_range_text range;
    if (first == last)
        (void)snprintf(range.text, sizeof range.text, "commit %" PRIu64 " is", first);
    else
        (void)snprintf(range.text, sizeof range.text, "commits %" PRIu64 " to %" PRIu64 " are", first, last);
    return range;
}

/* Logs an event that is not the answer to any request. May be called on any thread. */
typedef void warning_callback(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Lets a long operation report its progress, and learn that its client has disconnected. With a NULL
 * function the operation always runs to the end. */
struct progress_callback {
    /* A total of 0 only polls for cancellation. Returns false to cancel the operation. */
    bool (*report)(void *context, uint64_t done, uint64_t total);
    void *context;
};

/* Fails if the operation has been cancelled. */
static inline bool report_progress(const struct progress_callback *progress, uint64_t done, uint64_t total,
                                   struct error *error) {
    return !progress->report || progress->report(progress->context, done, total) ||
           error_set_status(error, JOSTLE_E_UNAVAILABLE, "the connection has ended");
}
