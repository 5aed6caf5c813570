/* A store's files as a whole: the connection that writes them, kept in step with the control file. It finds
 * out at opening what a crash has cost, and does not let a transaction that has failed come back after one.
 *
 * Threads: one at a time, but for writer_check_in_place. */
#pragma once
#include <stdatomic.h>
#include <sys/types.h>

#include "daemon/store/control.h"
#include "daemon/store/file.h"
#include "daemon/store/paths.h"

struct writer {
    struct path path;
    struct store_file *file;
    struct control control;        /* as it is to be written next */
    _Atomic uint32_t oldest_stamp; /* that the main file had when it last held every transaction */
    _Atomic uint32_t newest_stamp; /* that any transaction has taken, even one that has failed */
    uint32_t committed_stamp;
    ino_t inode, log_inode;
    bool had_log;
    bool is_flushed;          /* what was found at opening is on disk */
    bool is_recorded;         /* the control file is up to date */
    _Atomic bool is_in_doubt; /* the log may hold a transaction that has failed */
    bool needs_checkpoint;
};

/* What was found at opening. */
struct findings {
    uint32_t owner; /* known even after some failures; otherwise UNKNOWN_OWNER */
    bool has_crashed;
    bool was_replaced; /* by hand, after its log had been deleted */
    bool has_staged_rows;
    uint64_t durable_commit; /* the last that is known to be on disk, and recorded */
    uint64_t newest_epoch;
    struct failure loss;   /* has a refusal if synced commits are missing */
    struct failure damage; /* has one if an earlier daemon has found damage */
};

/* Changes no file, but that it completes a restore. After a failure there is nothing to close. */
bool writer_open(struct writer *writer, const char *path, struct store_header *header,
                 struct findings *findings, struct failure *failure);

/* Readies it for writing. */
bool writer_start(struct writer *writer, struct failure *failure);

enum writer_ending {
    WRITER_UNTOUCHED, /* the next to open it finds all as it now is, and a crash if it was recorded as open */
    WRITER_WITHOUT_MERGE, /* nothing is lost, but the main file must not be written */
    WRITER_CLEAN,
};

void writer_close(struct writer *writer, enum writer_ending ending);

/* Whether the main file and the log are still the ones that it has opened. SQLite would go on writing a
 * deleted log, and move it into whatever has been copied over the file. A file that cannot be read passes. */
bool writer_check_in_place(const struct writer *writer, struct failure *failure);

/* Says that they are not, and returns false. */
bool failed_for_replacement(const char *path, struct failure *failure);

/* Makes sure that the files, after any crash, hold the transactions that have succeeded and no other, and
 * that the control file says so. */
bool writer_settle(struct writer *writer, struct failure *failure);

static inline bool writer_is_settled(const struct writer *writer) {
    return writer->is_flushed && writer->is_recorded && !writer->is_in_doubt;
}

/* It may be run a second time, after the first has been rolled back. */
typedef bool transaction(void *context, struct store_file *file, struct failure *failure);

/* Runs a transaction that leaves the store at that commit, which is then on disk. It has succeeded even if
 * the control file could not be written; the writer is then not settled. After a failure it never takes
 * effect, unless the refusal is JOSTLE_E_IN_DOUBT. */
bool writer_run(struct writer *writer, transaction *write, void *context, uint64_t commit,
                struct failure *failure);

/* Does nothing unless it is settled. */
void writer_checkpoint(struct writer *writer, enum checkpoint kind);

/* For a store that is not open: puts a finished draft in the place of its main file. A crash leaves the one
 * store or the other. A failure other than JOSTLE_E_IN_DOUBT leaves the old one. */
bool replace_store_file(const char *path, const char *draft, uint32_t stamp, uint32_t owner,
                        struct failure *failure);
