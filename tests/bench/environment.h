/* What a study runs on: this build's daemon, either of the two libraries, and a choice of cores. */
#pragma once
#include <sched.h>

#include "client/ctl/bench/measure.h"
#include "client/ctl/bench/runner.h"
#include "client/ctl/cli/process.h"
#include "jostle.h"
#include "shm/base/error.h"

/* These use the jostled next to the benchmark. They never search PATH, since the figures must describe this
 * build. */
bool find_built_daemon(struct program_path *path, struct error *error);
bool start_built_daemon(struct private_daemon *daemon, struct error *error);

/* Starts and stops a daemon, to learn its release, workers and instruction set. */
bool describe_built_daemon(struct daemon_summary *summary, struct error *error);

/* The functions of libjostle or of libjostle-embedded. The two export the same names, so the benchmark links
 * libjostle and loads libjostle-embedded with dlopen. */
struct library {
    __typeof__(jostle_open) *open;
    __typeof__(jostle_close) *close;
    __typeof__(jostle_create_level) *create_level;
    __typeof__(jostle_begin_frame) *begin_frame;
    __typeof__(jostle_submit) *submit;
    __typeof__(jostle_wait) *wait;
    __typeof__(jostle_last_error) *last_error;
    __typeof__(jostle_set_threads) *set_threads;
    void *handle;
};

extern const struct library library_linked;

/* Loads this build's libjostle-embedded, which stays loaded until the program exits. */
bool library_load_embedded(struct library *library, struct error *error);

/* Returns true for JOSTLE_OK. Otherwise copies the library's last error into `error`. */
bool library_check(const struct library *library, jostle_status status, struct error *error);

/* Returns a set with only the index-th of the allowed cores, or an empty set if there are too few. */
cpu_set_t nth_core(const cpu_set_t *allowed, int index);

/* Pins this thread, and whatever it starts later, to its first core. Stores the previous affinity in
 * `allowed`. */
bool pin_to_one_core(cpu_set_t *allowed, struct error *error);
