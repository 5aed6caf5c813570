#include "daemon/store/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/os/credentials.h"
#include "shm/base/entropy.h"

static bool is_between(uint32_t stamp, uint32_t oldest, uint32_t newest) {
    return ((stamp - oldest) & STORE_STAMP_MASK) <= ((newest - oldest) & STORE_STAMP_MASK);
}

/* Stamps count on from a random one, and 0 comes before them all. */
static bool is_before(uint32_t stamp, uint32_t other) {
    return stamp != other && other != 0 &&
           (stamp == 0 || ((other - stamp) & STORE_STAMP_MASK) <= STORE_STAMP_MASK / 2);
}

static struct path log_of(const struct writer *writer) { return path_with(writer->path.text, LOG_SUFFIX); }

/* ---- Restoring */

/* The log of the old file must be gone for good before the control file stops saying that it is stale. */
static bool finish_restore(const char *path, struct control *control, uint32_t owner,
                           struct failure *failure) {
    if (!paths_delete_log(path)) return failed_for_path(failure, "delete the log of", path);
    (void)unlink(path_with(path, CLAIMS_SUFFIX).text);
    damage_note_remove(path);
    *control = (struct control){.sequence = control->sequence,
                                .recovery_count = control->recovery_count,
                                .state = CONTROL_CLOSED,
                                .owner = owner,
                                .restored_stamp = NO_STAMP};
    return path_sync_folder(path, failure) && control_write(path, control, failure);
}

/* The new name is made durable first, or a power cut could leave the old file without its log. */
bool replace_store_file(const char *path, const char *draft, uint32_t stamp, uint32_t owner,
                        struct failure *failure) {
    struct control control;
    struct failure later;
    if (!control_read(path, &control, failure)) return false;
    control.restored_stamp = stamp & STORE_STAMP_MASK;
    if (!control_write(path, &control, failure) || !path_sync_ancestors(path, failure)) return false;
    if (rename(draft, path) != 0) return failed_for_path(failure, "replace", path);
    if (!path_sync_folder(path, &later))
        return failed(failure, JOSTLE_E_IN_DOUBT,
                      "the store is restored, but a power cut may undo that: %.400s", later.error.text);
    (void)finish_restore(path, &control, owner, &later); /* or else the next opening does */
    return true;
}

/* ---- Opening */

/* Comes before SQLite reads anything, since it would apply the log to whatever the main file is. */
static bool match_log(struct writer *writer, uint32_t stamp, struct findings *findings,
                      struct failure *failure) {
    struct control *control = &writer->control;
    const char *path = writer->path.text;
    if (control->restored_stamp == stamp &&
        !(path_sync_folder(path, failure) && finish_restore(path, control, control->owner, failure)))
        return false;
    control->restored_stamp = NO_STAMP;
    writer->had_log = path_exists(log_of(writer).text);
    const bool tracks_log = control->state == CONTROL_OPEN || control->state == CONTROL_CLOSED_WITH_LOG;
    if (tracks_log && is_between(stamp, control->oldest_stamp, control->newest_stamp)) return true;
    if (tracks_log && writer->had_log)
        return failed(
            failure, JOSTLE_E_STORAGE,
            "%s has been replaced or damaged, and the log beside it is not its own; put the file back, "
            "or run `jostlectl store restore`",
            path);
    findings->was_replaced = tracks_log;
    control->oldest_stamp = control->newest_stamp = stamp;
    control->synced_commit = 0;
    return true;
}

static bool has_crashed(const struct writer *writer) {
    switch (writer->control.state) {
    case CONTROL_ABSENT:
    case CONTROL_DAMAGED:
        return writer->had_log;
    case CONTROL_CLOSED:
        return path_size(log_of(writer).text) > 0;
    default:
        return writer->control.state == CONTROL_OPEN;
    }
}

#define AFTER_LOSS "run `jostlectl store restore` or `jostlectl store accept-loss`"

/* A checkpoint that was cut short can leave the last commit's header in the main file without all of its
 * chunks. So the log must reach the last recorded stamp, unless a checkpoint has been recorded since. */
static void find_loss(const struct writer *writer, const struct store_header *header, bool has_log,
                      struct failure *loss) {
    const struct control *control = &writer->control;
    const char *path = writer->path.text;
    if (control->state == CONTROL_DAMAGED)
        failed(loss, JOSTLE_E_STORAGE,
               "synced commits after %" PRIu64
               " may be missing, since the control file of %s is damaged; " AFTER_LOSS,
               header->commit, path);
    else if (header->commit < control->synced_commit)
        failed(loss, JOSTLE_E_STORAGE,
               "synced commits %" PRIu64 " to %" PRIu64
               " are missing, since the log of %s is damaged or gone; put the log back, or " AFTER_LOSS,
               header->commit + 1, control->synced_commit, path);
    else if (has_log ? is_before(writer->committed_stamp, control->newest_stamp)
                     : control->oldest_stamp != control->newest_stamp)
        failed(loss, JOSTLE_E_STORAGE,
               "parts of synced commits may be missing, since the log of %s is damaged or gone; put the log "
               "back, or " AFTER_LOSS,
               path);
}

static void note_opening(struct writer *writer, const struct store_header *header,
                         struct findings *findings) {
    struct control *control = &writer->control;
    findings->owner = header->owner;
    findings->has_crashed = has_crashed(writer);
    (void)damage_note_check(writer->path.text, &findings->damage);
    const bool is_in_log = path_size(log_of(writer).text) > 0 && header->commit > control->synced_commit;
    findings->durable_commit = is_in_log ? control->synced_commit : header->commit;
    control->state = CONTROL_OPEN;
    control->owner = header->owner;
    control->synced_commit = header->commit;
    control->is_recovered |= findings->has_crashed;
    control->recovery_count += findings->has_crashed;
    writer->needs_checkpoint = path_size(log_of(writer).text) > 0;
}

static bool read_files(struct writer *writer, struct store_header *header, struct findings *findings,
                       struct failure *failure) {
    uint32_t stamp = 0, user_version = 0;
    if (!control_read(writer->path.text, &writer->control, failure)) return false;
    if (writer->control.state != CONTROL_ABSENT && writer->control.state != CONTROL_DAMAGED)
        findings->owner = writer->control.owner;
    writer->file = file_connect(writer->path.text, failure);
    if (!writer->file || !file_read_stamp(writer->file, &stamp, failure) ||
        !match_log(writer, stamp, findings, failure) ||
        !file_identify(writer->file, &user_version, failure) ||
        !file_read_header(writer->file, header, failure) ||
        !file_newest_epoch(writer->file, &findings->newest_epoch, failure) ||
        !file_has_staged_rows(writer->file, &findings->has_staged_rows, failure))
        return false;
    const bool has_log = path_size(log_of(writer).text) > 0 && file_has_logged_transaction(writer->file);
    file_end_view(writer->file);
    writer->oldest_stamp = has_log ? writer->control.oldest_stamp : stamp;
    writer->committed_stamp = store_stamp_of(user_version);
    /* A damaged log can end before what has been copied out of it. An empty transaction then moves it on. */
    writer->is_in_doubt = is_before(writer->committed_stamp, stamp);
    writer->newest_stamp = writer->is_in_doubt ? stamp : writer->committed_stamp;
    find_loss(writer, header, has_log, &findings->loss);
    note_opening(writer, header, findings);
    return true;
}

bool writer_open(struct writer *writer, const char *path, struct store_header *header,
                 struct findings *findings, struct failure *failure) {
    *writer = (struct writer){.path = path_with(path, ""), .had_log = true};
    *findings = (struct findings){.owner = UNKNOWN_OWNER};
    if (read_files(writer, header, findings, failure)) return true;
    writer_close(writer, WRITER_UNTOUCHED);
    return false;
}

static ino_t inode_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

bool writer_start(struct writer *writer, struct failure *failure) {
    if (!file_use_log(writer->file, failure)) return false;
    writer->inode = inode_of(writer->path.text);
    writer->log_inode = inode_of(log_of(writer).text);
    return true;
}

/* ---- Writing */

static bool has_gone(const char *path, ino_t inode) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino != inode : errno == ENOENT;
}

bool failed_for_replacement(const char *path, struct failure *failure) {
    return failed(failure, JOSTLE_E_STORAGE,
                  "%s or its log was deleted or replaced while it was open; run `jostlectl store restore`",
                  path);
}

/* The bounds only rise, and are read on either side of the stamp, so a checkpoint meanwhile does no harm. */
bool writer_check_in_place(const struct writer *writer, struct failure *failure) {
    const uint32_t oldest_stamp = writer->oldest_stamp;
    uint32_t stamp = 0;
    const bool is_foreign = file_read_stamp(writer->file, &stamp, failure) &&
                            !is_between(stamp, oldest_stamp, writer->newest_stamp);
    return !(is_foreign || has_gone(writer->path.text, writer->inode) ||
             has_gone(log_of(writer).text, writer->log_inode)) ||
           failed_for_replacement(writer->path.text, failure);
}

static bool record(struct writer *writer, struct failure *failure) {
    writer->control.oldest_stamp = writer->oldest_stamp;
    writer->control.newest_stamp = writer->committed_stamp;
    writer->is_recorded = control_write(writer->path.text, &writer->control, failure);
    return writer->is_recorded;
}

/* Every file of format 1 has the stamp 0, so the first real one is drawn at random. A stamp that a failed
 * transaction has taken is not used again. */
static bool try_transaction(struct writer *writer, transaction *write, void *context,
                            struct failure *failure) {
    const uint32_t last = writer->newest_stamp;
    writer->newest_stamp = (last + (last == 0 ? (uint32_t)random_number() | 1 : 1)) & STORE_STAMP_MASK;
    bool may_be_logged = false;
    const bool is_committed = file_begin_writing(writer->file, writer->newest_stamp, failure) &&
                              (!write || write(context, writer->file, failure)) &&
                              file_commit(writer->file, &may_be_logged, failure);
    if (is_committed)
        writer->committed_stamp = writer->newest_stamp;
    else
        file_roll_back(writer->file);
    writer->is_in_doubt = !is_committed && (writer->is_in_doubt || may_be_logged);
    writer->is_recorded &= !is_committed;
    writer->needs_checkpoint = true;
    return is_committed;
}

/* An empty transaction takes the place in the log of one that has failed. The frames after it then fail their
 * checksums, each of which covers all earlier frames. */
bool writer_settle(struct writer *writer, struct failure *failure) {
    if (!writer_check_in_place(writer, failure)) return false;
    if (!writer->is_flushed)
        writer->is_flushed = file_sync(writer->file, failure) && path_sync_folder(writer->path.text, failure);
    return writer->is_flushed && (!writer->is_in_doubt || try_transaction(writer, NULL, NULL, failure)) &&
           (writer->is_recorded || record(writer, failure));
}

/* Damage counts only when it is seen twice, since SQLite reports a read that fails as corruption. */
bool writer_run(struct writer *writer, transaction *write, void *context, uint64_t commit,
                struct failure *failure) {
    struct failure later;
    if (!writer_settle(writer, failure)) return false;
    bool is_committed = try_transaction(writer, write, context, failure);
    if (!is_committed && failure->is_damage) {
        file_forget_pages(writer->file);
        is_committed = try_transaction(writer, write, context, failure);
    }
    if (is_committed) writer->control.synced_commit = commit;
    (void)writer_settle(writer, &later);
    if (writer->is_in_doubt) failure->refusal = JOSTLE_E_IN_DOUBT;
    return is_committed;
}

/* A checkpoint is recorded before the log is emptied or started again, which would otherwise pass for a loss.
 * A file that has no stamp yet gets one at once, since it cannot be told from any other of format 1. */
void writer_checkpoint(struct writer *writer, enum checkpoint kind) {
    struct failure unused;
    if (writer->oldest_stamp == 0) kind = CHECKPOINT_ALL;
    if (!writer->needs_checkpoint || !writer_is_settled(writer) || !writer_check_in_place(writer, &unused) ||
        !file_checkpoint(writer->file, kind))
        return;
    if (writer->oldest_stamp != writer->committed_stamp) {
        writer->oldest_stamp = writer->committed_stamp;
        if (!record(writer, &unused)) return;
    }
    if (kind == CHECKPOINT_ALL) file_empty_log(writer->file);
    writer->needs_checkpoint = path_size(log_of(writer).text) > 0;
}

/* ---- Closing */

static void record_close(struct writer *writer, enum writer_ending ending) {
    struct failure unused;
    if (!writer_settle(writer, &unused)) return;
    if (ending == WRITER_CLEAN) writer_checkpoint(writer, CHECKPOINT_ALL);
    /* An empty log must be so on disk before nothing guards against its return. */
    const bool is_log_empty = path_size(log_of(writer).text) == 0 && file_sync(writer->file, &unused);
    writer->control.state = is_log_empty ? CONTROL_CLOSED : CONTROL_CLOSED_WITH_LOG;
    if (record(writer, &unused) && is_log_empty) writer->had_log = false;
}

/* An empty log that only the opening has made would pass for a crash. */
void writer_close(struct writer *writer, enum writer_ending ending) {
    if (ending != WRITER_UNTOUCHED) record_close(writer, ending);
    if (!writer->had_log && path_size(log_of(writer).text) == 0) (void)paths_delete_log(writer->path.text);
    file_close(writer->file);
    writer->file = NULL;
}
