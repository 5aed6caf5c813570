/* Seeded work on the store "land": commits, syncs, imports, backups, restores and changes of components. Any
 * of it may fail. The workload keeps a model of each state that the store may be in after a crash. */
#pragma once
#include "tests/system/store/keeper.h"

enum { WORKLOAD_IDS = 40, WORKLOAD_COMPONENTS = 6, MAX_PERMITTED = 64 };

/* Has no padding, so that two can be compared as bytes. */
struct land {
    uint64_t exists, commit;
    uint32_t component_count, reserved;
    struct land_component {
        uint32_t letter, size_bytes;
    } components[WORKLOAD_COMPONENTS];
    struct land_entity {
        uint32_t exists, x;
        struct land_value {
            uint32_t fill, filled_bytes; /* the rest is zero; a fill of 0 is no value */
        } values[WORKLOAD_COMPONENTS];
    } entities[WORKLOAD_IDS + 1]; /* by id */
};

struct workload {
    const struct test_daemon *daemon;
    uint64_t seed;
    uint32_t step, next_letter;
    jostle_store *store; /* NULL while it is closed */
    struct land present, backup;
    struct land attempted; /* what the last step would have left, had it succeeded */
    uint32_t permitted_count;
    struct land permitted[MAX_PERMITTED];
    uint32_t failure_count;
    bool is_in_doubt; /* the present is then unknown, and the work cannot go on */
};

/* Every run of so many steps has each kind of work. */
enum { WORKLOAD_ROUND_STEPS = 16 };

/* For a daemon that has no such store. */
void workload_start(struct workload *workload, const struct test_daemon *daemon, uint64_t seed);
void workload_step(struct workload *workload);

/* A step during which the disk stopped has no outcome that counts, so it may or may not have happened. */
void workload_step_until_crash(struct workload *workload, bool (*has_crashed)(void));

void workload_close(struct workload *workload);

/* On a sound disk: requires that the store passes its check, and gives it. It is then synced. */
struct land workload_read_store(void);

bool workload_permits(const struct workload *workload, const struct land *land);
