#include "client/ctl/run/record_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "client/ctl/recording/reader.h"
#include "client/ctl/words.h"

const char *record_file_prepare(struct target_file *draft, const char *path, bool may_replace,
                                struct problem *problem) {
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size == 0) return path;
    if (!target_open(draft, path, may_replace, problem)) return NULL;
    (void)flock(draft->fd, LOCK_UN); /* the library takes only a file that it can lock */
    return draft->made;
}

bool record_file_settle(struct target_file *draft, struct problem *problem) {
    if (!draft->path) return true;
    struct problem unused;
    struct recording *recording = recording_open(draft->made, &unused);
    const bool has_frame = recording && recording_info(recording)->frame_count > 0;
    recording_close(recording);
    const bool ok = has_frame ? target_commit(draft, problem)
                              : refuse(problem, "no frame was recorded, so %s is as it was", draft->path);
    return (target_close(draft) || refuse(problem, "cannot write %s: %s", draft->path, strerror(errno))) &&
           ok;
}

bool record_file_confirm(const char *path, uint32_t frame_count, struct problem *problem) {
    struct stat file;
    if (stat(path, &file) == 0 && !S_ISREG(file.st_mode)) return true; /* a pipe cannot be read back */
    struct recording *recording = recording_open(path, problem);
    if (!recording) return false;
    const size_t kept_count = recording_info(recording)->frame_count;
    printf("\nRecorded %s, in %.1f MB.\n", words_counted(kept_count, "frame").text,
           (double)recording_info(recording)->file_bytes / 1e6);
    recording_close(recording);
    return kept_count == frame_count ||
           refuse(problem, "%s holds only %s of the %s", path, words_grouped(kept_count).text,
                  words_counted(frame_count, "frame").text);
}
