#include "client/ctl/cli/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char draft_path[PATH_MAX]; /* where a signal handler can find it */

static void remove_and_die(int number) {
    unlink(draft_path);
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

/* Deferring the signal would leave no way to stop while the daemon does not answer. */
static void remove_on_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (signal(numbers[i], remove_and_die) == SIG_IGN) (void)signal(numbers[i], SIG_IGN);
}

static bool refuse_write(const char *path, struct error *error) {
    if (errno == EEXIST) return error_set(error, "%s exists; --force replaces it", path);
    return error_set(error, "cannot write %s: %s", path, strerror(errno));
}

static bool check_place(const char *path, bool replaces, struct error *error) {
    struct stat status;
    if (lstat(path, &status) < 0) return errno == ENOENT || refuse_write(path, error);
    if (S_ISDIR(status.st_mode)) return error_set(error, "%s is a folder; name a file in it", path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s is a link, a pipe or a device; give - and redirect the output", path);
    errno = EEXIST;
    return replaces || refuse_write(path, error);
}

bool draft_begin(struct draft *draft, const char *path, bool replaces, struct error *error) {
    if (!check_place(path, replaces, error)) return false;
    errno = ENAMETOOLONG;
    if (snprintf(draft_path, sizeof draft_path, "%s.partial-XXXXXX", path) >= (int)sizeof draft_path)
        return refuse_write(path, error);
    remove_on_signals();
    *draft = (struct draft){
        .fd = mkostemp(draft_path, O_CLOEXEC), .draft_path = draft_path, .path = path, .replaces = replaces};
    return draft->fd >= 0 || refuse_write(path, error);
}

/* Another file may have taken the name since the draft began. */
static bool take_name(const struct draft *draft) {
    if (draft->replaces) return rename(draft_path, draft->path) == 0;
    if (renameat2(AT_FDCWD, draft_path, AT_FDCWD, draft->path, RENAME_NOREPLACE) == 0) return true;
    return errno == EINVAL && link(draft_path, draft->path) == 0; /* NFS lacks that flag */
}

static bool sync_folder(const char *path) {
    char copy[PATH_MAX];
    (void)snprintf(copy, sizeof copy, "%s", path);
    const int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return errno == EACCES; /* a drop folder can be written, but not opened */
    const bool synced = fsync(folder) == 0 || errno == EINVAL;
    close(folder);
    return synced;
}

bool draft_publish(const struct draft *draft, struct error *error) {
    const bool published = fsync(draft->fd) == 0 && take_name(draft) && sync_folder(draft->path);
    if (!published) refuse_write(draft->path, error);
    draft_discard(draft);
    return published;
}

void draft_discard(const struct draft *draft) {
    unlink(draft_path);
    close(draft->fd);
}

bool draft_begin_temporary(struct draft *draft, struct error *error) {
    const char *folder = getenv("TMPDIR");
    (void)snprintf(draft_path, sizeof draft_path, "%s/jostlectl-XXXXXX",
                   folder && *folder ? folder : P_tmpdir);
    remove_on_signals();
    *draft = (struct draft){.fd = mkostemp(draft_path, O_CLOEXEC), .draft_path = draft_path};
    return draft->fd >= 0 ||
           error_set(error, "cannot write a temporary file: %s; set TMPDIR to a folder with room",
                     strerror(errno));
}

bool copy_stream(int from, int to) {
    unsigned char bytes[1 << 16];
    for (;;) {
        const ssize_t size_bytes = TEMP_FAILURE_RETRY(read(from, bytes, sizeof bytes));
        if (size_bytes <= 0) return size_bytes == 0;
        for (ssize_t done = 0, written = 0; done < size_bytes; done += written)
            if ((written = TEMP_FAILURE_RETRY(write(to, bytes + done, (size_t)(size_bytes - done)))) < 0)
                return false;
    }
}
