/* Why the store did not do something, on its way to a client. */
#pragma once
#include <stdbool.h>

#include "shm/problem.h"
#include "shm/store_protocol.h"

struct failure {
    enum refusal refusal;
    uint64_t row;          /* at fault, or NO_ROW */
    uint64_t needed_bytes; /* not 0: the rows need so much memory */
    bool is_damage;
    struct problem problem;
};

/* Fills in the failure and returns false. */
bool failed(struct failure *failure, enum refusal refusal, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline bool failed_for_memory(struct failure *failure) {
    failed(failure, REFUSAL_SYSTEM, "the daemon is out of memory; lower store.memory_mib, or give it more");
    return false;
}

/* For `return failed(...) || blame_row(...)`. */
static inline bool blame_row(struct failure *failure, uint64_t row) {
    failure->row = row;
    return false;
}

/* Lets long work say how far it has come. After false it gives up, since nobody waits for it any more. */
struct onlooker {
    bool (*go_on)(void *context, uint64_t done, uint64_t total);
    void *context;
};

bool may_go_on(const struct onlooker *onlooker, uint64_t done, uint64_t total, struct failure *failure);
