/* Runs a daemon on a simulated disk (see faulty_disk.c), and injects faults into that disk. */
#pragma once
#include "tests/support/daemon.h"
#include "tests/system/store/disk/plan.h"

/* The disk starts without a fault. A restarted daemon finds the files as its predecessor left them. */
void start_faulty_daemon(struct test_daemon *daemon);

/* Makes the n-th of the given operations from now the first to fail. Only operations on files whose names
 * end with the suffix are counted; an empty suffix matches all. */
void disk_fail(enum disk_fault fault, uint32_t operations, uint32_t n, const char *suffix);
bool disk_has_failed(void);
void disk_heal(void);

/* Kills the daemon, clears the fault, and starts another daemon. */
void disk_kill_daemon(struct test_daemon *daemon);

/* The same, but unsynced data is lost in between. The seed decides for each sector and each directory entry
 * whether it survives. With a seed of 0 nothing unsynced does. */
void disk_cut_power(struct test_daemon *daemon, uint64_t seed);

/* Deletes every store. The daemon must have none open. */
void disk_erase(const struct test_daemon *daemon);
