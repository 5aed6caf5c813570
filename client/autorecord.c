#include "client/autorecord.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/dial.h"
#include "client/error.h"
#include "client/record_file.h"
#include "shm/clock.h"
#include "shm/recording/name.h"

#define FINISH_PATIENCE_NS (5 * NS_PER_S)

jostle_status autorecord_init(struct autorecord *record) {
    *record = (struct autorecord){.file = -1, .tape.line = -1};
    return record_file_wanted(&record->path);
}

static jostle_status request(struct autorecord *record, int socket, const struct welcome *welcome,
                             const struct socket_path *daemon) {
    if (!(welcome->features & FEATURE_RECORDING))
        return client_fail(
            JOSTLE_E_MISMATCH,
            "the daemon at %s is too old to record; upgrade jostled, or unset " RECORD_VARIABLE,
            daemon->text);
    const jostle_status status =
        record->file < 0 ? record_file_open(&record->path, &record->file) : JOSTLE_OK;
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
    tape_close(&record->tape);
    const jostle_status status = request(record, socket, welcome, daemon);
    return is_first ? status : JOSTLE_OK;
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
        (void)tape_await(&record->tape, RECORD_ENDED, monotonic_ns() + FINISH_PATIENCE_NS);
    }
    tape_close(&record->tape);
    if (record->file >= 0) close(record->file);
    free(record->path);
}
