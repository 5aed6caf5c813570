/* Numbers that must differ between processes and runs. They are no secrets. */
#pragma once
#include <sys/random.h>

#include "shm/base/clock.h"
#include "shm/base/integer_hash.h"

static inline uint64_t random_number(void) {
    uint64_t number = 0;
    const bool is_filled = getrandom(&number, sizeof number, GRND_NONBLOCK) == (ssize_t)sizeof number;
    return is_filled ? number : mix64(monotonic_ns());
}
