/* The files that make up a store, and what is done to them without SQLite. Each path is that of the main
 * file, with symbolic links resolved, since SQLite keeps the log beside a link's target. */
#pragma once
#include <limits.h>

#include "daemon/store/failure.h"

#define LOG_SUFFIX "-wal"
#define CONTROL_SUFFIX "-control"
#define CLAIMS_SUFFIX "-claims"
#define DRAFT_INFIX ".scratch"

struct path {
    char text[PATH_MAX];
};

struct path path_with(const char *path, const char *suffix);

/* A new name beside the file, for one that is not whole yet. */
struct path path_of_draft(const char *path);

bool path_exists(const char *path);

/* 0 if there is no such file. */
uint64_t path_size(const char *path);

/* Of the main file and the log together. */
uint64_t paths_size(const char *path);

/* What an unprivileged user may still write to the file system that holds the path's folder. */
uint64_t path_free_bytes(const char *path);

/* Not for a file that SQLite has open: closing any descriptor of it would drop SQLite's locks. */
bool path_sync(const char *path, struct failure *failure);

/* Makes the names in the path's folder durable. */
bool path_sync_folder(const char *path, struct failure *failure);

/* The same for that folder and every one above it, any of which may be new. */
bool path_sync_ancestors(const char *path, struct failure *failure);

/* Deletes the log, and SQLite's other files. False, with errno, if the log is still there. */
bool paths_delete_log(const char *path);

/* Deletes every file of the store but the main one. */
void paths_delete_companions(const char *path);

/* ---- A note beside a damaged file keeps it read-only, until it passes a check or is changed. */

void damage_note_write(const char *path, const struct failure *damage);
void damage_note_remove(const char *path);

/* False, with the damage, if the file has such a note. */
bool damage_note_check(const char *path, struct failure *damage);
