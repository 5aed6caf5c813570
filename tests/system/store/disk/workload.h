/* A random workload on the store "land": commits, syncs, imports, backups, restores and schema changes. Any
 * step may fail. The workload keeps a model of every state that the store may legally be in after a crash. */
#pragma once
#include "tests/system/store/store_helpers.h"

enum { WORKLOAD_IDS = 40, WORKLOAD_COMPONENTS = 6, MAX_PERMITTED = 64 };

/* The contents of the store. It has no implicit padding, so that two can be compared with memcmp. */
struct store_state {
    uint64_t exists, commit;
    uint32_t component_count, padding;
    struct model_component {
        uint32_t letter, size_bytes;
    } components[WORKLOAD_COMPONENTS];
    struct model_entity {
        uint32_t exists, x;
        struct model_value {
            uint32_t fill, filled_bytes; /* the remaining bytes are zero; a fill of 0 means absent */
        } values[WORKLOAD_COMPONENTS];
    } entities[WORKLOAD_IDS + 1]; /* by id */
};

struct workload {
    const struct test_daemon *daemon;
    uint64_t seed;
    uint32_t step, next_letter;
    jostle_store *store; /* NULL while it is closed */
    struct store_state current, backup;
    struct store_state attempted; /* what the last step would have left, had it succeeded */
    uint32_t permitted_count;
    struct store_state permitted[MAX_PERMITTED];
    uint32_t failure_count;
    bool is_in_doubt; /* the current state is then unknown, and the workload cannot continue */
};

/* The first round of this many steps includes every kind of step. */
enum { WORKLOAD_ROUND_STEPS = 16 };

/* The daemon must not have the store yet. */
void workload_start(struct workload *workload, const struct test_daemon *daemon, uint64_t seed);
void workload_step(struct workload *workload);

/* If the disk stops during the step, its result is meaningless, and both outcomes are permitted. */
void workload_step_until_crash(struct workload *workload, bool (*has_crashed)(void));

void workload_close(struct workload *workload);

/* Asserts that the store passes its check, syncs it, and returns its contents. The disk must have no fault.
 */
struct store_state workload_read_store(void);

bool workload_permits(const struct workload *workload, const struct store_state *contents);
