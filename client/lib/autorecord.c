#include "client/lib/autorecord.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/lib/connect.h"
#include "client/lib/error.h"
#include "client/lib/record_file.h"
#include "shm/base/clock.h"
#include "shm/recording/name.h"

#define FINISH_TIMEOUT_NS (5 * NS_PER_S)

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
    const int err = tape_request(&record->tape, socket, &(struct tape_order){0}, record->file);
    /* A daemon that has gone already is sought again. */
    if (!err || err == -EPIPE || err == -ECONNRESET) return JOSTLE_OK;
    return client_fail(JOSTLE_E_SYSTEM, "cannot pass the recording to the daemon: %s", strerror(-err));
}

static void take_news(struct autorecord *record) {
    if (record->tape.line < 0) return;
    const struct record_news *news = &record->tape.news;
    const int err = tape_listen(&record->tape, RECORD_ENDED, monotonic_ns());
    if (news->refusal) error_set(&record->ending, "%s", news->text);
    if (news->lost_count) record->loss = WRITER_WAS_BEHIND;
    if (err && err != -ETIMEDOUT && news->state == RECORD_RUNNING)
        record->loss = "a daemon died, with any frames that it had not written";
}

jostle_status autorecord_offer(struct autorecord *record, int socket, const struct welcome *welcome,
                               const struct socket_path *daemon) {
    if (!record->path) return JOSTLE_OK;
    const bool is_first = record->file < 0;
    take_news(record);
    tape_close(&record->tape);
    const jostle_status status = request(record, socket, welcome, daemon);
    if (status != JOSTLE_OK) error_set(&record->ending, "%s", jostle_last_error());
    return is_first ? status : JOSTLE_OK;
}

jostle_status autorecord_confirm(struct autorecord *record) {
    if (!record->path || record->tape.line < 0) return JOSTLE_OK;
    const jostle_status status =
        tape_await(&record->tape, RECORD_RUNNING, monotonic_ns() + TIMEOUT_S * NS_PER_S);
    if (!record->tape.news.refusal) return JOSTLE_OK;
    tape_close(&record->tape);
    return client_fail(status, RECORD_VARIABLE " names %s, but %s", record->path, record->tape.news.text);
}

jostle_status autorecord_check(struct autorecord *record, bool is_opener) {
    if (!record->path) return JOSTLE_OK;
    if (is_opener) take_news(record);
    return record_file_judge(record->path, *record->ending.text ? record->ending.text : NULL, record->loss);
}

void autorecord_end(struct autorecord *record, bool is_opener) {
    if (!record->path) return;
    if (is_opener && record->tape.line >= 0) {
        tape_stop(&record->tape);
        (void)tape_listen(&record->tape, RECORD_ENDED, monotonic_ns() + FINISH_TIMEOUT_NS);
    }
    tape_close(&record->tape);
    if (record->file >= 0) close(record->file);
    free(record->path);
}
