#include "client/ctl/run/record_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/recording/reader.h"
#include "client/ctl/words.h"

bool record_file_clear(const char *path, bool may_replace, struct problem *problem) {
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size == 0) return true;
    if (!may_replace) return refuse(problem, "%s exists; --force replaces it", path);
    return unlink(path) == 0 || refuse(problem, "cannot replace %s: %s", path, strerror(errno));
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
