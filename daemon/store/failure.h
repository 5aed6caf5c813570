/* Why the store did not do something, on its way to a client. */
#pragma once
#include <stdbool.h>

#include "shm/base/error.h"
#include "shm/protocol/store_protocol.h"

struct failure {
    jostle_status refusal;
    uint64_t row;          /* at fault, or NO_ROW */
    uint64_t needed_bytes; /* not 0: the rows need so much memory */
    bool is_damage;
    struct error error;
};

/* Fills in the failure and returns false. */
bool failed(struct failure *failure, jostle_status refusal, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For a system call on a path, which has set errno: "cannot ACTION PATH: REASON". Returns false. */
bool failed_for_path(struct failure *failure, const char *action, const char *path);

void describe_lack_of_memory(struct failure *failure);

/* Inline, so that static analysis sees the result. */
static inline bool failed_for_memory(struct failure *failure) {
    describe_lack_of_memory(failure);
    return false;
}

/* For `return failed(...) || blame_row(...)`. */
static inline bool blame_row(struct failure *failure, uint64_t row) {
    failure->row = row;
    return false;
}

/* For news that no client asked for. Called on any thread. */
typedef void store_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Lets long work say how far it has come. After false it gives up, since nobody waits for it any more. */
struct onlooker {
    bool (*go_on)(void *context, uint64_t done, uint64_t total);
    void *context;
};

/* For work that is finished whoever waits for it. */
extern const struct onlooker no_onlooker;

bool may_go_on(const struct onlooker *onlooker, uint64_t done, uint64_t total, struct failure *failure);

/* For what only an administrator of the store may do. Returns false. */
bool failed_for_non_owner(struct failure *failure);

/* The client then goes to the next daemon. */
bool failed_for_stopping(struct failure *failure);
