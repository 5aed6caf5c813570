/* Is preloaded into Godot so that the extension can run under AddressSanitizer, which refuses the
 * RTLD_DEEPBIND that Godot asks for. The extension also stays mapped, so that the report of a leak can name
 * its functions. */
#include <dlfcn.h>
#include <string.h>

void *dlopen(const char *file, int mode) {
    void *(*next)(const char *, int);
    const void *symbol = dlsym(RTLD_NEXT, "dlopen");
    memcpy(&next, &symbol, sizeof next);
    return next(file, (mode & ~RTLD_DEEPBIND) | RTLD_NODELETE);
}
