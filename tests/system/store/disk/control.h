/* Runs a daemon on the faulty disk, and makes that fail. */
#pragma once
#include "tests/support/daemon.h"
#include "tests/system/store/disk/plan.h"

/* The disk is sound at first. A daemon that starts again finds the disk as the last has left it. */
void start_faulty_daemon(struct test_daemon *daemon);

/* The n-th of those operations from now is the first to fail. The suffix, which may be empty, picks files. */
void disk_fail(enum disk_fault fault, uint32_t operations, uint32_t n, const char *suffix);
bool disk_has_failed(void);
void disk_heal(void);

/* Kills the daemon, and starts another on a sound disk. */
void disk_kill_daemon(struct test_daemon *daemon);

/* The same, but what was not synced is lost in between: each sector and each name by itself, as the seed has
 * it, or all of it for a seed of 0. */
void disk_cut_power(struct test_daemon *daemon, uint64_t seed);

/* For a daemon with no store open: deletes every store. */
void disk_erase(const struct test_daemon *daemon);
