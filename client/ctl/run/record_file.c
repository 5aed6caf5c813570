#include "client/ctl/run/record_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "client/ctl/cli/words.h"
#include "client/ctl/recording/reader.h"

const char *record_file_prepare(struct target_file *draft, const char *path, bool may_replace,
                                struct error *error) {
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size == 0) return path;
    if (!target_open(draft, path, may_replace, error)) return NULL;
    (void)flock(draft->fd, LOCK_UN); /* the library takes only a file that it can lock */
    return draft->made;
}

bool record_file_settle(struct target_file *draft, struct error *error) {
    if (!draft->path) return true;
    struct error unused;
    struct recording *recording = recording_open(draft->made, &unused);
    const bool has_frame = recording && recording_info(recording)->frame_count > 0;
    recording_close(recording);
    const bool ok = has_frame ? target_commit(draft, error)
                              : error_set(error, "no frame was recorded, so %s is as it was", draft->path);
    return (target_close(draft) || error_set(error, "cannot write %s: %s", draft->path, strerror(errno))) &&
           ok;
}

bool record_file_confirm(const char *path, uint32_t frame_count, struct error *error) {
    struct stat file;
    if (stat(path, &file) == 0 && !S_ISREG(file.st_mode)) return true; /* a pipe cannot be read back */
    struct recording *recording = recording_open(path, error);
    if (!recording) return false;
    const size_t kept_count = recording_info(recording)->frame_count;
    printf("\nRecorded %s, in %.1f MB.\n", words_counted(kept_count, "frame").text,
           (double)recording_info(recording)->file_bytes / 1e6);
    recording_close(recording);
    return kept_count == frame_count ||
           error_set(error, "%s holds only %s of the %s", path, words_grouped(kept_count).text,
                     words_counted(frame_count, "frame").text);
}
