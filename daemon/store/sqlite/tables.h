/* Reads and writes the tables of a store's file, which docs/internals/store-format.md describes. Everything
 * that is read is validated. Data that fails validation is read a second time before it is reported as
 * damage.
 *
 * Threads: as for the connection. */
#pragma once
#include "daemon/store/codec/encoding.h"
#include "daemon/store/sqlite/connection.h"

/* ---- Reading. The first read opens a read transaction, which sees one commit until db_end_read. */

/* Opens the read transaction if need be, and returns the commit that it sees. */
bool db_begin_read(struct store_db *db, uint64_t *commit, struct error *error);

bool db_read_header(struct store_db *db, struct store_header *header, struct error *error);

/* A chunk that is not in the file has no bytes. The bytes are valid until the next chunk is read or the
 * transaction ends. */
bool db_read_chunk(struct store_db *db, const struct store_header *header, uint64_t key,
                   struct stored_chunk *chunk, struct error *error);

/* These four output 0 if nothing is found. The first may return the key of a chunk that an import has
 * emptied. */
bool db_next_key(struct store_db *db, uint64_t min_key, uint64_t *key, struct error *error);
bool db_find_id(struct store_db *db, uint64_t id, uint64_t *key, struct error *error);
bool db_find_epoch(struct store_db *db, uint64_t epoch, uint64_t *last_commit, struct error *error);
bool db_newest_epoch(struct store_db *db, uint64_t *epoch, struct error *error);

/* A run of rows from the table of ids or of epochs, each of which is two numbers. */
enum { MAX_PAIRS = 4096 };
struct pairs {
    uint32_t count;
    uint64_t items[MAX_PAIRS][2];
};

/* Replaces the pairs with the rows that follow them. A count of 0 is both the start and the end. */
bool db_read_pairs(struct store_db *db, enum dump_table table, struct pairs *pairs, struct error *error);

/* Runs SQLite's own integrity check of its pages and B-trees. */
bool db_check_pages(struct store_db *db, const struct progress_callback *progress, struct error *error);

/* The size that the main file will have after a checkpoint, and how much of that is free pages. */
bool db_measure(struct store_db *db, uint64_t *size_bytes, uint64_t *free_bytes, struct error *error);

/* ---- Writing. Roll back after any failure. */

/* Call this once on the connection that will write. It selects WAL mode, in which readers never block it. */
bool db_prepare_for_writing(struct store_db *db, struct error *error);

/* Begins a write transaction and sets the file's stamp, a transaction counter that matches the file to its
 * log. This also migrates a file of format 1. */
bool db_begin_write(struct store_db *db, uint32_t stamp, struct error *error);

/* Writing a chunk of no bytes deletes the chunk, and writing the key 0 deletes the id. */
bool db_write_chunk(struct store_db *db, uint64_t key, uint64_t version, const unsigned char *bytes,
                    size_t size_bytes, struct error *error);
bool db_write_id(struct store_db *db, uint64_t id, uint64_t key, struct error *error);

bool db_write_epoch(struct store_db *db, uint64_t epoch, uint64_t last_commit, struct error *error);
bool db_write_header(struct store_db *db, const struct store_header *header, struct error *error);

/* The transaction is on disk when this succeeds. After a failure, `may_be_logged` says whether the log may
 * hold the complete transaction anyway, in which case SQLite would replay it after a crash. */
bool db_commit(struct store_db *db, bool *may_be_logged, struct error *error);

/* ---- The staging tables, in which an import stages its rows. Readers ignore these rows until the header has
 * HEADER_HAS_COMMITTED_IMPORT. */

/* A staged chunk of no bytes means that the import empties the chunk. */
bool db_stage_chunk(struct store_db *db, uint64_t key, uint64_t version, const unsigned char *bytes,
                    size_t size_bytes, struct error *error);
bool db_stage_id(struct store_db *db, uint64_t id, uint64_t key, struct error *error);

bool db_has_staged_rows(struct store_db *db, bool *has_rows, struct error *error);

/* Removes a limited number of rows from the staging tables. They move to the main tables if their import has
 * committed, and are discarded otherwise. Outputs their approximate size, which is 0 once none are left. */
bool db_drain_staged_rows(struct store_db *db, uint64_t *size_bytes, struct error *error);

/* ---- New files, which are built under a temporary name and without a journal */

/* Creates the tables and leaves a write transaction open. Returns NULL on failure. */
struct store_db *db_begin_new_file(const char *path, uint32_t stamp, struct error *error);

/* Writes the header, commits and syncs. Closes the connection even on failure. */
bool db_finish_new_file(struct store_db *db, const struct store_header *header, struct error *error);

/* Creates an empty store. Its file appears complete or not at all. */
bool db_create_store(const char *path, const struct store_header *header, struct error *error);
