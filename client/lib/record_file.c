#include "client/lib/record_file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/lib/error.h"
#include "shm/recording/file_name.h"

jostle_status record_file_wanted(char **path) {
    const char *value = record_variable();
    *path = NULL;
    if (!value || !*value) return JOSTLE_OK;
    *path = strdup(value);
    return *path ? JOSTLE_OK : client_fail_errno("allocate the name of the recording");
}

static const char *describe_failure(int err) {
    if (err == ENXIO) return "nothing is reading it";
    return err == EPERM ? "this user may not make it private" : strerror(err);
}

static int open_first_free(const char *path, char name[PATH_MAX]) {
    int fd = -1;
    errno = EEXIST;
    for (unsigned number = 1; fd < 0 && errno == EEXIST && number <= MAX_RECORDING_NUMBER; number++)
        if (number_recording(path, number, name, PATH_MAX))
            fd = record_open_exclusive(name);
        else
            errno = ENAMETOOLONG;
    return fd;
}

jostle_status record_file_open(char **path, int *fd) {
    char name[PATH_MAX];
    const int opened = open_first_free(*path, name);
    if (opened < 0)
        return client_fail(JOSTLE_E_SYSTEM, "cannot open %s, which " RECORD_VARIABLE " names: %s", *path,
                           describe_failure(errno));
    char *copy = strdup(name);
    if (!copy) {
        close(opened);
        return client_fail(JOSTLE_E_SYSTEM, "cannot allocate the name of the recording");
    }
    free(*path);
    *path = copy;
    *fd = opened;
    return JOSTLE_OK;
}

jostle_status record_file_create(const char *path, char name[PATH_MAX], int *fd) {
    *fd = open_first_free(path, name);
    return *fd >= 0 ? JOSTLE_OK
                    : client_fail(JOSTLE_E_SYSTEM, "cannot open %s: %s", path, describe_failure(errno));
}

jostle_status record_file_status(const char *path, const char *failure, const char *loss) {
    if (failure) return client_fail(JOSTLE_E_STORAGE, "the recording to %s was cut short: %s", path, failure);
    return loss ? client_fail(JOSTLE_E_STORAGE, "the recording to %s is not whole: %s", path, loss)
                : JOSTLE_OK;
}
