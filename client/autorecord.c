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

/* Tells of losses, if the last news comes by the deadline. */
static jostle_status hear_out(struct autorecord *record, uint64_t deadline_ns) {
    const jostle_status status = tape_await(&record->tape, RECORD_ENDED, deadline_ns);
    const struct record_news *news = &record->tape.news;
    if (news->refusal) record_file_tell(record->path, "%s", news->text);
    record_file_tell_lost(record->path, news->lost_count);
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
    if (record->tape.line >= 0) (void)hear_out(record, 0);
    const jostle_status status = request(record, socket, welcome, daemon);
    if (status == JOSTLE_OK || is_first) return status;
    record_file_tell(record->path, "%s", jostle_last_error());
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
        if (status == JOSTLE_E_TIMEOUT) record_file_tell(record->path, "the daemon is still writing it");
    }
    tape_close(&record->tape);
    if (record->file >= 0) close(record->file);
    free(record->path);
}
