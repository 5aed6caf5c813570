#include "tests/bench/library.h"

#include <dlfcn.h>
#include <stddef.h>

#include "client/ctl/cli/program.h"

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
