/* The one connection that writes a store's file, together with the store's control file.
 *
 * SQLite silently discards a write-ahead log from its first bad frame onward, and applies a log to whatever
 * main file is beside it. The control file, NAME.store-control, records enough to detect both: the last
 * synced commit, and the range of stamps that the log belongs to. A stamp is a number in the main file that
 * rises with every transaction (see shm/protocol/store_format.h).
 *
 * The writer detects at opening what a crash has lost. It also makes sure that a transaction which was
 * reported as failed cannot reappear after a crash.
 *
 * Threads: one at a time, except for writer_check_not_replaced. */
#pragma once
#include <stdatomic.h>
#include <sys/types.h>

#include "daemon/store/sqlite/files.h"
#include "daemon/store/sqlite/tables.h"

enum control_state {
    CONTROL_ABSENT,
    CONTROL_CLOSED,          /* the main file is the whole store, and may be replaced by hand */
    CONTROL_CLOSED_WITH_LOG, /* nothing was lost, but the log could not be checkpointed */
    CONTROL_OPEN,            /* finding this state at opening means that the daemon crashed */
    CONTROL_DAMAGED,         /* the file exists, but neither of its slots is valid */
};

/* The contents of the control file. */
struct control {
    uint64_t sequence; /* counts the writes of the control file */
    uint64_t synced_commit;
    uint64_t recovery_count;
    uint32_t state, owner;
    uint32_t is_recovered;               /* from a crash, and no region has committed since */
    uint32_t oldest_stamp, newest_stamp; /* the log belongs to a main file whose stamp is in this range */
    uint32_t restored_stamp;             /* of a file that is about to replace the main one, or NO_STAMP */
};

struct writer {
    struct path path;
    struct store_db *db;
    struct control control;        /* what will be written to the control file next */
    _Atomic uint32_t oldest_stamp; /* the main file's, after the last complete checkpoint */
    _Atomic uint32_t newest_stamp; /* the last that any transaction has used, even a failed one */
    uint32_t committed_stamp;      /* that of the last successful transaction */
    ino_t inode, log_inode;
    bool had_log;                 /* before the store was opened */
    bool are_files_synced;        /* what the files held at opening has been synced */
    bool is_control_file_current; /* the control file is up to date */
    _Atomic bool is_in_doubt;     /* the log may hold a transaction that was reported as failed */
    bool needs_checkpoint;
};

/* What writer_open has learned about the state of the files. */
struct open_report {
    uint32_t owner; /* known even after some failures; otherwise UNKNOWN_OWNER */
    bool has_crashed;
    bool was_replaced; /* someone has deleted the log and replaced the main file by hand */
    bool has_staged_rows;
    uint64_t durable_commit; /* the last commit that is known to be on disk and in the control file */
    uint64_t newest_epoch;
    struct error loss;   /* its status is not JOSTLE_OK if synced commits are missing */
    struct error damage; /* likewise if an earlier daemon has found damage */
};

/* Modifies no file, except to complete an interrupted restore. After a failure there is nothing to close. */
bool writer_open(struct writer *writer, const char *path, struct store_header *header,
                 struct open_report *report, struct error *error);

/* Prepares an open writer for transactions. */
bool writer_start(struct writer *writer, struct error *error);

enum writer_close_mode {
    WRITER_UNTOUCHED,     /* write nothing; if the control file says open, the next opening sees a crash */
    WRITER_NO_CHECKPOINT, /* record a clean close, but do not write the main file, which is damaged */
    WRITER_CLEAN,
};

void writer_close(struct writer *writer, enum writer_close_mode mode);

/* Fails if the main file or the log has been deleted or replaced since it was opened. SQLite would keep
 * writing to a deleted log, and checkpoint it into whatever has been copied over the main file. A file that
 * cannot be read passes this check. */
bool writer_check_not_replaced(const struct writer *writer, struct error *error);

/* Sets the error that writer_check_not_replaced fails with. Returns false. */
bool error_file_replaced(const char *path, struct error *error);

/* Makes sure that after any crash the files hold exactly the transactions that have succeeded, and that the
 * control file says so. */
bool writer_make_durable(struct writer *writer, struct error *error);

/* The writes of one transaction. It may be called a second time after the first attempt is rolled back. */
typedef bool transaction_body(void *context, struct store_db *db, struct error *error);

enum write_result {
    WRITE_COMMITTED, /* on disk, although updating the control file may have failed */
    WRITE_FAILED,    /* the transaction will never take effect */
    WRITE_IN_DOUBT,  /* failed, but a crash before writer_make_durable next succeeds may bring it back */
};

/* Runs a transaction that leaves the store at the given commit. Sets the error unless it has committed. */
enum write_result writer_run(struct writer *writer, transaction_body *write, void *context, uint64_t commit,
                             struct error *error);

/* Does nothing while writer_make_durable has work left to do. */
void writer_checkpoint(struct writer *writer, enum checkpoint kind);

/* Replaces the main file of a closed store with a finished temporary file. A crash leaves either the old
 * store or the new one. A failure other than JOSTLE_E_IN_DOUBT leaves the old one. */
bool replace_store_file(const char *path, const char *temp_path, uint32_t stamp, uint32_t owner,
                        struct error *error);
