/* Keeps the control file in step with SQLite's transactions and checkpoints, and detects lost commits. */
#include "daemon/store/sqlite/writer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/os/credentials.h"
#include "shm/base/entropy.h"

#define NO_STAMP UINT32_MAX

/* Stamps wrap around, so these two compare them modulo STORE_STAMP_MASK + 1. */
static bool stamp_is_between(uint32_t stamp, uint32_t oldest, uint32_t newest) {
    return ((stamp - oldest) & STORE_STAMP_MASK) <= ((newest - oldest) & STORE_STAMP_MASK);
}

/* The stamp 0, which a file of format 1 has, precedes every other. */
static bool stamp_is_before(uint32_t stamp, uint32_t other) {
    return stamp != other && other != 0 &&
           (stamp == 0 || ((other - stamp) & STORE_STAMP_MASK) <= STORE_STAMP_MASK / 2);
}

static struct path log_path(const struct writer *writer) {
    return path_with_suffix(writer->path.text, LOG_SUFFIX);
}

/* ---- The control file */

/* Writes alternate between two slots in separate disk blocks, so a torn write leaves the previous one. */
enum { SLOT_COUNT = 2, SLOT_BYTES = 4096, FILE_BYTES = SLOT_COUNT * SLOT_BYTES };

/* Stored on disk exactly as it is in memory. */
struct slot {
    struct control control;
    uint64_t checksum;
};
_Static_assert(sizeof(struct slot) == 56 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format moved");

static uint64_t control_checksum(const struct control *control) {
    return store_checksum(1, (const unsigned char *)control, sizeof *control);
}

static bool control_read(const char *path, struct control *control, struct error *error) {
    const struct path control_path = path_with_suffix(path, CONTROL_SUFFIX);
    unsigned char bytes[FILE_BYTES] = {0};
    *control = (struct control){.state = CONTROL_ABSENT, .restored_stamp = NO_STAMP};
    const int fd = open(control_path.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return errno == ENOENT || error_from_errno(error, "read", control_path.text);
    const bool is_read =
        pread(fd, bytes, sizeof bytes, 0) >= 0 || error_from_errno(error, "read", control_path.text);
    close(fd);
    control->state = CONTROL_DAMAGED;
    for (size_t i = 0; is_read && i < SLOT_COUNT; i++) {
        struct slot slot;
        memcpy(&slot, bytes + i * SLOT_BYTES, sizeof slot);
        if (slot.checksum == control_checksum(&slot.control) && slot.control.sequence > control->sequence)
            *control = slot.control;
    }
    return is_read;
}

static bool write_at(int fd, const void *bytes, size_t size_bytes, size_t offset) {
    errno = ENOSPC; /* a short write does not set errno, and means that the disk is full */
    return pwrite(fd, bytes, size_bytes, (off_t)offset) == (ssize_t)size_bytes;
}

static bool write_and_sync(const char *path, int flags, const void *bytes, size_t size_bytes, size_t offset,
                           struct error *error) {
    const int fd = open(path, O_WRONLY | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
    if (fd < 0) return error_from_errno(error, "write", path);
    const bool is_written = (write_at(fd, bytes, size_bytes, offset) && fdatasync(fd) == 0) ||
                            error_from_errno(error, "write", path);
    close(fd);
    return is_written;
}

/* The file appears complete or not at all, so one without a valid slot is known to be damaged. Both slots
 * are allocated now, so that a full disk cannot make a later write fail. */
static bool control_create(const char *path, const struct slot *slot, size_t offset, struct error *error) {
    const struct path temp_path = path_temporary(path);
    unsigned char bytes[FILE_BYTES] = {0};
    memcpy(bytes + offset, slot, sizeof *slot);
    if (write_and_sync(temp_path.text, O_CREAT | O_EXCL, bytes, sizeof bytes, 0, error))
        return path_publish(temp_path.text, path_with_suffix(path, CONTROL_SUFFIX).text, error) ==
               PUBLISH_DURABLE;
    (void)unlink(temp_path.text);
    return false;
}

/* The new contents are on disk when this succeeds. */
static bool control_write(const char *path, struct control *control, struct error *error) {
    const struct path control_path = path_with_suffix(path, CONTROL_SUFFIX);
    struct slot slot = {.control = *control};
    slot.control.sequence++;
    slot.checksum = control_checksum(&slot.control);
    const size_t offset = slot.control.sequence % SLOT_COUNT * SLOT_BYTES;
    const bool is_written = control->sequence == 0 || !path_exists(control_path.text)
                                ? control_create(path, &slot, offset, error)
                                : write_and_sync(control_path.text, 0, &slot, sizeof slot, offset, error);
    if (is_written) control->sequence++;
    return is_written;
}

/* ---- Restoring */

/* The deletion of the old file's log must be durable before the control file stops marking it as stale. */
static bool finish_restore(const char *path, struct control *control, uint32_t owner, struct error *error) {
    if (!store_files_delete_log(path)) return error_from_errno(error, "delete the log of", path);
    (void)unlink(path_with_suffix(path, CLAIMS_SUFFIX).text);
    damage_marker_remove(path);
    *control = (struct control){.sequence = control->sequence,
                                .recovery_count = control->recovery_count,
                                .state = CONTROL_CLOSED,
                                .owner = owner,
                                .restored_stamp = NO_STAMP};
    return path_sync_directory(path, error) && control_write(path, control, error);
}

/* The rename is made durable before the log is deleted. Otherwise a power cut could bring back the old file
 * without its log. */
bool replace_store_file(const char *path, const char *temp_path, uint32_t stamp, uint32_t owner,
                        struct error *error) {
    struct control control;
    struct error secondary;
    if (!control_read(path, &control, error)) return false;
    control.restored_stamp = stamp & STORE_STAMP_MASK;
    if (!control_write(path, &control, error) || !path_sync_ancestors(path, error)) return false;
    const enum publish_result result = path_publish(temp_path, path, &secondary);
    if (result == PUBLISH_FAILED) {
        *error = secondary;
        return false;
    }
    if (result == PUBLISH_NOT_DURABLE)
        return error_set_status(error, JOSTLE_E_IN_DOUBT,
                                "the store is restored, but a power cut may undo that: %.400s",
                                secondary.text);
    (void)finish_restore(path, &control, owner, &secondary); /* if this fails, the next opening finishes it */
    return true;
}

/* ---- Opening */

/* Checks that the log belongs to the main file. This must happen before SQLite reads anything, because SQLite
 * would apply the log regardless. */
static bool check_log_matches(struct writer *writer, uint32_t stamp, struct open_report *report,
                              struct error *error) {
    struct control *control = &writer->control;
    const char *path = writer->path.text;
    if (control->restored_stamp == stamp &&
        !(path_sync_directory(path, error) && finish_restore(path, control, control->owner, error)))
        return false;
    control->restored_stamp = NO_STAMP;
    writer->had_log = path_exists(log_path(writer).text);
    const bool tracks_log = control->state == CONTROL_OPEN || control->state == CONTROL_CLOSED_WITH_LOG;
    if (tracks_log && stamp_is_between(stamp, control->oldest_stamp, control->newest_stamp)) return true;
    if (tracks_log && writer->had_log)
        return error_set_status(error, JOSTLE_E_STORAGE,
                                "%s has been replaced or damaged, and the log beside it is not its own; put "
                                "the file back, or run `jostlectl store restore`",
                                path);
    report->was_replaced = tracks_log;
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
        return path_size(log_path(writer).text) > 0;
    default:
        return writer->control.state == CONTROL_OPEN;
    }
}

#define LOSS_ADVICE "run `jostlectl store restore` or `jostlectl store accept-loss`"

/* An interrupted checkpoint can leave the last commit's header in the main file without all of its chunks. So
 * the log must reach the last recorded stamp, unless a complete checkpoint has been recorded since. */
static void detect_loss(const struct writer *writer, const struct store_header *header, bool has_log,
                        struct error *loss) {
    const struct control *control = &writer->control;
    const char *path = writer->path.text;
    if (control->state == CONTROL_DAMAGED)
        error_set_status(loss, JOSTLE_E_STORAGE,
                         "synced commits after %" PRIu64
                         " may be missing, since the control file of %s is damaged; " LOSS_ADVICE,
                         header->commit, path);
    else if (header->commit < control->synced_commit)
        error_set_status(
            loss, JOSTLE_E_STORAGE,
            "synced %s missing, since the log of %s is damaged or gone; put the log back, or " LOSS_ADVICE,
            describe_commits(header->commit + 1, control->synced_commit).text, path);
    else if (has_log ? stamp_is_before(writer->committed_stamp, control->newest_stamp)
                     : control->oldest_stamp != control->newest_stamp)
        error_set_status(loss, JOSTLE_E_STORAGE,
                         "parts of synced commits may be missing, since the log of %s is damaged or gone; "
                         "put the log back, or " LOSS_ADVICE,
                         path);
}

static void apply_opening(struct writer *writer, const struct store_header *header,
                          struct open_report *report) {
    struct control *control = &writer->control;
    report->owner = header->owner;
    report->has_crashed = has_crashed(writer);
    damage_marker_read(writer->path.text, &report->damage);
    const bool is_in_log = path_size(log_path(writer).text) > 0 && header->commit > control->synced_commit;
    report->durable_commit = is_in_log ? control->synced_commit : header->commit;
    control->state = CONTROL_OPEN;
    control->owner = header->owner;
    control->synced_commit = header->commit;
    control->is_recovered |= report->has_crashed;
    control->recovery_count += report->has_crashed;
    writer->needs_checkpoint = path_size(log_path(writer).text) > 0;
}

static bool read_files(struct writer *writer, struct store_header *header, struct open_report *report,
                       struct error *error) {
    uint32_t stamp = 0, user_version = 0;
    if (!control_read(writer->path.text, &writer->control, error)) return false;
    if (writer->control.state != CONTROL_ABSENT && writer->control.state != CONTROL_DAMAGED)
        report->owner = writer->control.owner;
    writer->db = db_connect(writer->path.text, error);
    if (!writer->db || !db_read_stamp(writer->db, &stamp, error) ||
        !check_log_matches(writer, stamp, report, error) || !db_identify(writer->db, &user_version, error) ||
        !db_read_header(writer->db, header, error) ||
        !db_newest_epoch(writer->db, &report->newest_epoch, error) ||
        !db_has_staged_rows(writer->db, &report->has_staged_rows, error))
        return false;
    const bool has_log = path_size(log_path(writer).text) > 0 && db_log_has_transaction(writer->db);
    db_end_read(writer->db);
    writer->oldest_stamp = has_log ? writer->control.oldest_stamp : stamp;
    writer->committed_stamp = store_stamp_of(user_version);
    /* A damaged log can end before the point up to which it was checkpointed. An empty transaction then
     * moves the log past that point. */
    writer->is_in_doubt = stamp_is_before(writer->committed_stamp, stamp);
    writer->newest_stamp = writer->is_in_doubt ? stamp : writer->committed_stamp;
    detect_loss(writer, header, has_log, &report->loss);
    apply_opening(writer, header, report);
    return true;
}

bool writer_open(struct writer *writer, const char *path, struct store_header *header,
                 struct open_report *report, struct error *error) {
    *writer = (struct writer){.path = path_with_suffix(path, ""), .had_log = true};
    *report = (struct open_report){.owner = UNKNOWN_OWNER};
    if (read_files(writer, header, report, error)) return true;
    writer_close(writer, WRITER_UNTOUCHED);
    return false;
}

static ino_t inode_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

bool writer_start(struct writer *writer, struct error *error) {
    if (!db_prepare_for_writing(writer->db, error)) return false;
    writer->inode = inode_of(writer->path.text);
    writer->log_inode = inode_of(log_path(writer).text);
    return true;
}

/* ---- Writing */

static bool is_deleted_or_replaced(const char *path, ino_t inode) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino != inode : errno == ENOENT;
}

bool error_file_replaced(const char *path, struct error *error) {
    return error_set_status(
        error, JOSTLE_E_STORAGE,
        "%s or its log was deleted or replaced while it was open; run `jostlectl store restore`", path);
}

/* The two bounds only rise, and are read before and after the file's stamp, so a concurrent checkpoint cannot
 * cause a false alarm. */
bool writer_check_not_replaced(const struct writer *writer, struct error *error) {
    const uint32_t oldest_stamp = writer->oldest_stamp;
    uint32_t stamp = 0;
    const bool is_foreign = db_read_stamp(writer->db, &stamp, error) &&
                            !stamp_is_between(stamp, oldest_stamp, writer->newest_stamp);
    return !(is_foreign || is_deleted_or_replaced(writer->path.text, writer->inode) ||
             is_deleted_or_replaced(log_path(writer).text, writer->log_inode)) ||
           error_file_replaced(writer->path.text, error);
}

static bool update_control_file(struct writer *writer, struct error *error) {
    writer->control.oldest_stamp = writer->oldest_stamp;
    writer->control.newest_stamp = writer->committed_stamp;
    writer->is_control_file_current = control_write(writer->path.text, &writer->control, error);
    return writer->is_control_file_current;
}

/* Every file of format 1 has the stamp 0, so its first real stamp is random. The stamp of a failed
 * transaction is never reused. `write` may be NULL, for an empty transaction. */
static bool try_transaction(struct writer *writer, transaction_body *write, void *context,
                            struct error *error) {
    const uint32_t last = writer->newest_stamp;
    writer->newest_stamp = (last + (last == 0 ? (uint32_t)random_number() | 1 : 1)) & STORE_STAMP_MASK;
    bool may_be_logged = false;
    const bool is_committed = db_begin_write(writer->db, writer->newest_stamp, error) &&
                              (!write || write(context, writer->db, error)) &&
                              db_commit(writer->db, &may_be_logged, error);
    if (is_committed)
        writer->committed_stamp = writer->newest_stamp;
    else
        db_rollback(writer->db);
    writer->is_in_doubt = !is_committed && (writer->is_in_doubt || may_be_logged);
    writer->is_control_file_current &= !is_committed;
    writer->needs_checkpoint = true;
    return is_committed;
}

/* A failed transaction is cancelled by overwriting its start in the log with an empty transaction. Its later
 * frames then fail their checksums, each of which covers all earlier frames. */
bool writer_make_durable(struct writer *writer, struct error *error) {
    if (!writer_check_not_replaced(writer, error)) return false;
    if (!writer->are_files_synced)
        writer->are_files_synced =
            db_sync(writer->db, error) && path_sync_directory(writer->path.text, error);
    return writer->are_files_synced && (!writer->is_in_doubt || try_transaction(writer, NULL, NULL, error)) &&
           (writer->is_control_file_current || update_control_file(writer, error));
}

/* Damage is believed only when it is seen twice, because SQLite reports some failed reads as corruption. */
enum write_result writer_run(struct writer *writer, transaction_body *write, void *context, uint64_t commit,
                             struct error *error) {
    struct error secondary;
    if (!writer_make_durable(writer, error)) return WRITE_FAILED;
    bool is_committed = try_transaction(writer, write, context, error);
    if (!is_committed && error->status == STORE_E_DAMAGED) {
        db_drop_page_cache(writer->db);
        is_committed = try_transaction(writer, write, context, error);
    }
    if (is_committed) writer->control.synced_commit = commit;
    (void)writer_make_durable(writer, &secondary);
    return is_committed ? WRITE_COMMITTED : writer->is_in_doubt ? WRITE_IN_DOUBT : WRITE_FAILED;
}

static bool is_durable(const struct writer *writer) {
    return writer->are_files_synced && writer->is_control_file_current && !writer->is_in_doubt;
}

/* A checkpoint is recorded before the log is truncated or reused, which would otherwise look like a loss. A
 * main file with the stamp 0 is checkpointed at once, since all files of format 1 have that same stamp. */
void writer_checkpoint(struct writer *writer, enum checkpoint kind) {
    struct error unused;
    if (writer->oldest_stamp == 0) kind = CHECKPOINT_ALL;
    if (!writer->needs_checkpoint || !is_durable(writer) || !writer_check_not_replaced(writer, &unused) ||
        !db_checkpoint(writer->db, kind))
        return;
    if (writer->oldest_stamp != writer->committed_stamp) {
        writer->oldest_stamp = writer->committed_stamp;
        if (!update_control_file(writer, &unused)) return;
    }
    if (kind == CHECKPOINT_ALL) db_truncate_log(writer->db);
    writer->needs_checkpoint = path_size(log_path(writer).text) > 0;
}

/* ---- Closing */

static void record_close(struct writer *writer, enum writer_close_mode mode) {
    struct error unused;
    if (!writer_make_durable(writer, &unused)) return;
    if (mode == WRITER_CLEAN) writer_checkpoint(writer, CHECKPOINT_ALL);
    /* The truncation must be durable before the control file stops guarding against the old log. */
    const bool is_log_empty = path_size(log_path(writer).text) == 0 && db_sync(writer->db, &unused);
    writer->control.state = is_log_empty ? CONTROL_CLOSED : CONTROL_CLOSED_WITH_LOG;
    if (update_control_file(writer, &unused) && is_log_empty) writer->had_log = false;
}

/* An empty log that was created merely by opening the file is deleted, because it would look like a crash. */
void writer_close(struct writer *writer, enum writer_close_mode mode) {
    if (mode != WRITER_UNTOUCHED) record_close(writer, mode);
    if (!writer->had_log && path_size(log_path(writer).text) == 0)
        (void)store_files_delete_log(writer->path.text);
    db_close(writer->db);
    writer->db = NULL;
}
