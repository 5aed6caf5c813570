/* Finds this build's daemon and embedded library, and sets CPU affinity. */
#include "tests/bench/environment.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
#include <string.h>

#include "client/ctl/cli/process.h"

bool find_built_daemon(struct program_path *path, struct error *error) {
    return program_find_beside("../bin/jostled", path) ||
           error_set(error, "this build has no jostled; run `make`");
}

bool start_built_daemon(struct private_daemon *daemon, struct error *error) {
    struct program_path path;
    return find_built_daemon(&path, error) && private_daemon_start(daemon, path.text, error);
}

bool describe_built_daemon(struct daemon_summary *summary, struct error *error) {
    struct private_daemon daemon = {0};
    if (!start_built_daemon(&daemon, error)) return false;
    *summary = daemon.summary;
    return private_daemon_stop(&daemon, error);
}

const struct library library_linked = {jostle_open,        jostle_close,       jostle_create_level,
                                       jostle_begin_frame, jostle_submit,      jostle_wait,
                                       jostle_last_error,  jostle_set_threads, NULL};

#define FIND(name) (library->name = (__typeof__(library->name))dlsym(library->handle, "jostle_" #name))

bool library_load_embedded(struct library *library, struct error *error) {
    struct program_path path;
    const bool is_built = program_find_beside("../lib/libjostle-embedded.so", &path);
    library->handle = is_built ? dlopen(path.text, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (library->handle && FIND(open) && FIND(close) && FIND(create_level) && FIND(begin_frame) &&
        FIND(submit) && FIND(wait) && FIND(last_error) && FIND(set_threads))
        return true;
    return error_set(error, "cannot load this build's libjostle-embedded: %s",
                     is_built ? dlerror() : "run `make`");
}

bool library_check(const struct library *library, jostle_status status, struct error *error) {
    return status == JOSTLE_OK || error_set(error, "%s", library->last_error());
}

cpu_set_t nth_core(const cpu_set_t *allowed, int index) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, allowed) && index-- == 0) CPU_SET(cpu, &set);
    return set;
}

bool pin_to_one_core(cpu_set_t *allowed, struct error *error) {
    if (sched_getaffinity(0, sizeof *allowed, allowed) < 0)
        return error_set(error, "cannot read the cores: %s", strerror(errno));
    const cpu_set_t one = nth_core(allowed, 0);
    return sched_setaffinity(0, sizeof one, &one) == 0 ||
           error_set(error, "cannot keep to one core: %s", strerror(errno));
}
