/* The state directory and the files of each store in it, for every operation that bypasses SQLite.
 *
 * A store consists of its main file, NAME.store, and companion files whose names add a suffix to that. A
 * `path` here is the path of the main file with symbolic links resolved, because SQLite keeps its
 * write-ahead log beside the target of a link. */
#pragma once
#include <limits.h>

#include "daemon/store/store_error.h"
#include "jostle/store_records.h"
#include "shm/base/array.h"

#define LOG_SUFFIX "-wal"
#define CONTROL_SUFFIX "-control"
#define CLAIMS_SUFFIX "-claims"

/* ---- Single files */

struct path {
    char text[PATH_MAX];
};

struct path path_with_suffix(const char *path, const char *suffix);

/* A unique name beside the file, under which to write a file that is not complete yet. */
struct path path_temporary(const char *path);

bool path_exists(const char *path);

/* Returns 0 if there is no such file. */
uint64_t path_size(const char *path);

/* The space that an unprivileged user can still use on the file system that holds the path. */
uint64_t path_free_bytes(const char *path);

/* Never use this on a file that SQLite has open: closing any descriptor of a file drops the process's POSIX
 * locks on it. */
bool path_sync(const char *path, struct error *error);

/* Syncs the directory that contains the path, which makes its entries durable. */
bool path_sync_directory(const char *path, struct error *error);

/* Syncs that directory and every directory above it, any of which may have just been created. */
bool path_sync_ancestors(const char *path, struct error *error);

enum publish_result {
    PUBLISH_FAILED,      /* the old file, if any, is untouched */
    PUBLISH_NOT_DURABLE, /* the new file is in place, but a power cut may undo that */
    PUBLISH_DURABLE,
};

/* Atomically renames a complete and synced temporary file to `path`, and syncs the directory. The temporary
 * name is gone afterwards in any case. Sets the error unless the result is PUBLISH_DURABLE. */
enum publish_result path_publish(const char *temp_path, const char *path, struct error *error);

/* ---- A store's files */

/* The size of the main file and the log together. */
uint64_t store_files_size(const char *path);

/* Deletes the log and SQLite's other side files. Returns false, with errno set, if the log remains. */
bool store_files_delete_log(const char *path);

/* Deletes every file of the store except the main one. */
void store_files_delete_companions(const char *path);

/* A marker file keeps a damaged store read-only across restarts, until the store passes an integrity check or
 * its main file is modified. */
void damage_marker_write(const char *path, const struct error *damage);
void damage_marker_remove(const char *path);

/* Sets `damage` if the store has a marker that still applies, and otherwise leaves it alone. */
void damage_marker_read(const char *path, struct error *damage);

/* ---- The state directory */

/* Includes the terminator. A longer path would leave too little of an error message for its cause. */
enum { MAX_STATE_DIR_BYTES = 256 };

/* Creates the directory if need be, and locks out other daemons while the returned descriptor is open. Their
 * error message names this daemon's process and socket. Returns -1 on failure. */
int state_dir_lock(const char *directory, const char *socket, struct error *error);

/* These two accept -1. The first returns false if the directory has been deleted or replaced since it was
 * locked. */
bool state_dir_is_locked(const char *directory, int fd);
void state_dir_unlock(int fd);

/* Deletes the temporary files that a crash has left behind. Call it right after taking the lock. */
void state_dir_delete_temporaries(int fd);

/* The path of a store's main file. Store names are percent-encoded, so any name maps to its own file inside
 * the directory. The first function does not resolve symbolic links, and the second does. */
struct path state_dir_link_path(const char *directory, const char *name);
struct path state_dir_store_path(const char *directory, const char *name);

struct store_name {
    char text[JOSTLE_STORE_NAME_BYTES];
};

/* Appends a struct store_name for each store in the directory, sorted by name. */
bool state_dir_list(const char *directory, struct array *names, struct error *error);
