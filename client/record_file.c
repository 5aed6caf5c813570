#include "client/record_file.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/error.h"
#include "shm/recording/name.h"
#include "shm/text.h"

void record_file_tell(const char *path, const char *format, ...) {
    char words[512], line[PATH_MAX + sizeof words];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    (void)snprintf(line, sizeof line, "%s: %s", path, words);
    make_printable(line, sizeof line);
    (void)fprintf(stderr, "jostle: %s\n", line);
}

void record_file_tell_lost(const char *path, uint64_t frame_count) {
    if (frame_count)
        record_file_tell(path, "%" PRIu64 " frames are missing, since the writer could not keep up",
                         frame_count);
}

jostle_status record_file_wanted(char **path) {
    const char *value = record_variable();
    *path = NULL;
    if (!value || !*value) return JOSTLE_OK;
    *path = strdup(value);
    return *path ? JOSTLE_OK : client_fail_errno("hold the name of the recording");
}

static int claim_first_free(const char *path, char name[PATH_MAX]) {
    int fd = -1;
    errno = EEXIST;
    for (unsigned number = 1; fd < 0 && errno == EEXIST && number <= MAX_RECORDING_NUMBER; number++)
        if (number_recording(path, number, name, PATH_MAX))
            fd = record_claim(name);
        else
            errno = ENAMETOOLONG;
    return fd;
}

jostle_status record_file_open(char **path, int *fd) {
    char name[PATH_MAX];
    const int claimed = claim_first_free(*path, name);
    if (claimed < 0)
        return client_fail(JOSTLE_E_SYSTEM, "cannot open %s, which " RECORD_VARIABLE " names: %s", *path,
                           errno == ENXIO ? "nothing is reading it" : strerror(errno));
    char *copy = strdup(name);
    if (!copy) {
        close(claimed);
        return client_fail(JOSTLE_E_SYSTEM, "cannot hold the name of the recording");
    }
    if (strcmp(name, *path) != 0)
        record_file_tell(*path, "that file is taken, so this world is recorded to %s", name);
    free(*path);
    *path = copy;
    *fd = claimed;
    return JOSTLE_OK;
}
