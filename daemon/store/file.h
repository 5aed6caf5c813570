/* One connection to a store's SQLite file, as docs/store-format.md describes it. All that is read is checked.
 *
 * Threads: one at a time. Several connections may read a file while one writes it. */
#pragma once
#include <limits.h>

#include "daemon/store/header.h"

enum { STORE_FORMAT_VERSION = 1 };

struct store_file;

/* The file appears whole or not at all. */
bool file_create(const char *path, const struct store_header *header, struct failure *failure);

/* Where a file is made that is not whole yet. */
void file_scratch_path(const char *path, char scratch[PATH_MAX]);

/* With those that SQLite keeps beside it. */
void file_delete(const char *path);
uint64_t file_size(const char *path);

/* Reads the header too, if one is given, which begins a view. Writes nothing to a file that it refuses. */
struct store_file *file_open(const char *path, struct store_header *header, struct failure *failure);

/* Whether it had a log when it was opened, which a clean close removes. */
bool file_had_log(const struct store_file *file);

/* Has the close leave the file and its log as they are. */
void file_keep_log(struct store_file *file);

/* Leaves a note beside a damaged file, which holds until that file is changed or replaced. */
void file_mark_damaged(const char *path, const struct failure *damage);

/* False if it has such a note. */
bool file_check_unmarked(const char *path, struct failure *damage);

/* Takes NULL. */
void file_close(struct store_file *file);

/* ---- Reading. The first read begins a view of one commit, which lasts until it is ended. */

bool file_begin_view(struct store_file *file, struct failure *failure);
void file_end_view(struct store_file *file);

bool file_read_header(struct store_file *file, struct store_header *header, struct failure *failure);

struct stored_chunk {
    uint64_t version; /* the commit that last changed it */
    uint32_t entity_count;
    const unsigned char *bytes; /* valid until the next chunk is read or the view ends */
    size_t size_bytes;
};

/* One that the file lacks is all zero. */
bool file_read_chunk(struct store_file *file, const struct store_header *header, uint64_t key,
                     struct stored_chunk *chunk, struct failure *failure);

/* These give 0 if there is none. */
bool file_next_key(struct store_file *file, uint64_t least_key, uint64_t *key, struct failure *failure);
bool file_find_id(struct store_file *file, uint64_t id, uint64_t *key, struct failure *failure);
bool file_find_epoch(struct store_file *file, uint64_t epoch, uint64_t *last_commit, struct failure *failure);

/* Calls for each row of the index of ids, until a call gives false. */
typedef bool id_visitor(void *context, uint64_t id, uint64_t key, struct failure *failure);
bool file_visit_ids(struct store_file *file, id_visitor *visit, void *context, struct failure *failure);

/* Has SQLite check its own pages. */
bool file_check_pages(struct store_file *file, const struct onlooker *onlooker, struct failure *failure);

/* Writes the view to a new file. */
bool file_copy(struct store_file *file, const char *path, const struct onlooker *onlooker,
               struct failure *failure);

/* Gives false. */
bool file_damaged(const struct store_file *file, struct failure *failure, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* ---- Writing. After any failure, roll back. */

/* Once, for the connection that will write. Readers then never hold it up. */
bool file_use_log(struct store_file *file, struct failure *failure);

/* Whether the file and its log still have their names. SQLite would go on writing a deleted log, and at the
 * close move it into whatever has been copied over the file. Any thread may ask. */
bool file_check_in_place(const struct store_file *file, struct failure *failure);

bool file_begin_writing(struct store_file *file, struct failure *failure);

/* A chunk of no bytes is deleted. */
bool file_write_chunk(struct store_file *file, uint64_t key, uint64_t version, const unsigned char *bytes,
                      size_t size_bytes, struct failure *failure);

/* A key of 0 deletes it. */
bool file_write_id(struct store_file *file, uint64_t id, uint64_t key, struct failure *failure);

/* All is on disk when this returns. */
bool file_commit(struct store_file *file, const struct store_header *header, uint64_t epoch,
                 struct failure *failure);
void file_roll_back(struct store_file *file);

/* Moves a long log into the file. It is apart from the commit so that nobody has to wait for it. */
void file_tidy(struct store_file *file);

/* The same, and gives the log's room back to the disk, unless a reader needs it. */
void file_shorten_log(struct store_file *file);
