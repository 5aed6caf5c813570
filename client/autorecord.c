#include "client/autorecord.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/dial.h"
#include "client/error.h"
#include "shm/clock.h"
#include "shm/recording/name.h"
#include "shm/text.h"

#define FINISH_PATIENCE_NS (5 * NS_PER_S)

__attribute__((format(printf, 2, 3))) static void tell(const char *path, const char *format, ...) {
    char words[512], line[PATH_MAX + sizeof words];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    (void)snprintf(line, sizeof line, "%s: %s", path, words);
    make_printable(line, sizeof line);
    (void)fprintf(stderr, "jostle: %s\n", line);
}

jostle_status autorecord_init(struct autorecord *record) {
    const char *path = secure_getenv(RECORD_VARIABLE);
    *record = (struct autorecord){.file = -1, .tape.line = -1};
    if (!path || !*path) return JOSTLE_OK;
    record->path = strdup(path);
    return record->path ? JOSTLE_OK : client_fail_errno("hold the name of the recording");
}

/* ---- The file */

/* The lock lasts as long as the game or a daemon has the file. Gives -1 with EEXIST if it is taken. */
static int claim_file(const char *name) {
    const int fd = open(name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
    struct stat file;
    if (fd < 0) {
        const int error = errno;
        errno = error == EACCES && stat(name, &file) == 0 && S_ISREG(file.st_mode) ? EEXIST : error;
        return -1;
    }
    const bool is_locked = flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    if (!is_locked && fstat(fd, &file) == 0 && (!S_ISREG(file.st_mode) || file.st_size == 0)) return fd;
    close(fd);
    errno = EEXIST;
    return -1;
}

static jostle_status open_file(struct autorecord *record) {
    char name[PATH_MAX];
    errno = EEXIST;
    for (unsigned number = 1; record->file < 0 && errno == EEXIST && number <= MAX_RECORDING_NUMBER; number++)
        if (number_recording(record->path, number, name, sizeof name))
            record->file = claim_file(name);
        else
            errno = ENAMETOOLONG;
    if (record->file < 0)
        return client_fail(JOSTLE_E_SYSTEM, "cannot open %s, which " RECORD_VARIABLE " names: %s",
                           record->path, errno == ENXIO ? "nothing is reading it" : strerror(errno));
    if (strcmp(name, record->path) == 0) return JOSTLE_OK;
    tell(record->path, "that file is taken, so this world is recorded to %s", name);
    free(record->path);
    record->path = strdup(name);
    if (record->path) return JOSTLE_OK;
    close(record->file);
    return client_fail_errno("hold the name of the recording");
}

/* ---- The daemon */

/* Tells of losses, if the last news comes by the deadline. */
static jostle_status hear_out(struct autorecord *record, uint64_t deadline_ns) {
    const jostle_status status = tape_await(&record->tape, RECORD_ENDED, deadline_ns);
    const struct record_news *news = &record->tape.news;
    if (news->refusal) tell(record->path, "%s", news->text);
    if (news->lost_count)
        tell(record->path, "%" PRIu64 " frames are missing, since the writer could not keep up",
             news->lost_count);
    tape_close(&record->tape);
    return status;
}

static jostle_status request(struct autorecord *record, int socket, const struct welcome *welcome,
                             const struct socket_path *daemon) {
    if (!(welcome->features & FEATURE_RECORDING))
        return client_fail(
            JOSTLE_E_MISMATCH,
            "the daemon at %s is too old to record; upgrade jostled, or unset " RECORD_VARIABLE,
            daemon->text);
    const jostle_status status = record->file < 0 ? open_file(record) : JOSTLE_OK;
    if (status != JOSTLE_OK) return status;
    const int error = tape_request(&record->tape, socket, &(struct tape_order){0}, record->file);
    /* A daemon that has gone already is sought again. */
    if (!error || error == -EPIPE || error == -ECONNRESET) return JOSTLE_OK;
    return client_fail(JOSTLE_E_SYSTEM, "cannot pass the recording to the daemon: %s", strerror(-error));
}

jostle_status autorecord_offer(struct autorecord *record, int socket, const struct welcome *welcome,
                               const struct socket_path *daemon) {
    if (!record->path) return JOSTLE_OK;
    const bool is_first = record->file < 0;
    if (record->tape.line >= 0) (void)hear_out(record, 0);
    const jostle_status status = request(record, socket, welcome, daemon);
    if (status == JOSTLE_OK || is_first) return status;
    tell(record->path, "%s", jostle_last_error());
    return JOSTLE_OK;
}

jostle_status autorecord_confirm(struct autorecord *record) {
    if (!record->path || record->tape.line < 0) return JOSTLE_OK;
    const jostle_status status =
        tape_await(&record->tape, RECORD_RUNNING, monotonic_ns() + PATIENCE_S * NS_PER_S);
    if (!record->tape.news.refusal) return JOSTLE_OK;
    tape_close(&record->tape);
    return client_fail(status, RECORD_VARIABLE " names %s, but %s", record->path, record->tape.news.text);
}

void autorecord_end(struct autorecord *record, bool is_opener) {
    if (!record->path) return;
    if (is_opener && record->tape.line >= 0) {
        tape_stop(&record->tape);
        const jostle_status status = hear_out(record, monotonic_ns() + FINISH_PATIENCE_NS);
        if (status == JOSTLE_E_TIMEOUT) tell(record->path, "the daemon is still writing it");
    }
    tape_close(&record->tape);
    if (record->file >= 0) close(record->file);
    free(record->path);
}
