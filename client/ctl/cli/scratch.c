#include "client/ctl/cli/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/ctl/cli/program.h"

static bool make_folder_in(const char *parent, struct scratch *scratch) {
    const int length = snprintf(scratch->path, sizeof scratch->path, "%s/jostlectl-XXXXXX", parent);
    return (size_t)length < sizeof scratch->path && mkdtemp(scratch->path);
}

static bool make_folder(struct scratch *scratch, struct error *error) {
    const char *preferred = getenv("TMPDIR");
    if (preferred && *preferred && make_folder_in(preferred, scratch)) return true;
    if (make_folder_in("/tmp", scratch)) return true;
    return error_set(error,
                     "cannot make a folder in /tmp: %s; set TMPDIR to a writable folder with a short path",
                     strerror(errno));
}

static void remove_folder(const char *path) {
    DIR *folder = opendir(path);
    if (!folder) return;
    /* cppcheck-suppress readdirCalled ; the stream is private, and the process has one thread */
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        unlinkat(dirfd(folder), entry->d_name, 0); /* fails harmlessly on "." and ".." */
    closedir(folder);
    rmdir(path);
}

static _Noreturn void sweep(const char *path, int lifeline) {
    /* What kills its parent by group or by name must miss it. */
    setpgid(0, 0);
    prctl(PR_SET_NAME, "sweeper");

    char byte;
    while (read(lifeline, &byte, 1) < 0 && errno == EINTR) continue;
    remove_folder(path);
    _exit(0);
}

static bool start_sweeper(struct scratch *scratch) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) return false;
    scratch->lifeline = ends[0];
    scratch->sweeper = fork();
    if (scratch->sweeper <= 0) close(ends[0]);
    if (scratch->sweeper == 0) sweep(scratch->path, ends[1]);
    close(ends[1]);
    return scratch->sweeper > 0;
}

bool scratch_create(struct scratch *scratch, struct error *error) {
    if (!make_folder(scratch, error)) return false;
    if (start_sweeper(scratch)) return true;
    error_set(error, "cannot start a process: %s", strerror(errno));
    rmdir(scratch->path);
    return false;
}

void scratch_remove(const struct scratch *scratch) {
    shutdown(scratch->lifeline, SHUT_WR); /* unlike close, it works though a later child holds a copy */
    close(scratch->lifeline);
    program_wait(scratch->sweeper);
}
