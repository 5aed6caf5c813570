/* The parts of a store's file format that the daemon shares with jostlectl, which writes and reads backups.
 * docs/internals/store-format.md defines the format. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { STORE_APPLICATION_ID = 0x4A53544C /* "JSTL" */, STORE_FORMAT_VERSION = 2 };

/* SQLite's user_version holds the format number in its low bits, and a stamp above them. The stamp starts at
 * a random value in a new file and rises with every transaction, so that a file can be matched with its
 * write-ahead log. */
enum { STORE_FORMAT_BITS = 8, STORE_STAMP_MASK = (1 << 23) - 1 };

static inline uint32_t store_user_version(uint32_t stamp) {
    return (stamp & STORE_STAMP_MASK) << STORE_FORMAT_BITS | STORE_FORMAT_VERSION;
}

static inline uint32_t store_format_of(uint32_t user_version) {
    return user_version & ((1U << STORE_FORMAT_BITS) - 1);
}

static inline uint32_t store_stamp_of(uint32_t user_version) {
    return user_version >> STORE_FORMAT_BITS & STORE_STAMP_MASK;
}

static inline bool store_format_is_known(uint32_t format) {
    return format >= 1 && format <= STORE_FORMAT_VERSION;
}

#define STORE_CHUNK_COLUMNS \
    " (key INTEGER PRIMARY KEY, version INTEGER NOT NULL, checksum INTEGER NOT NULL, bytes BLOB NOT NULL);"
#define STORE_ID_COLUMNS " (id INTEGER PRIMARY KEY, key INTEGER NOT NULL);"

/* Format 1 lacks these tables. */
#define STORE_IMPORT_TABLES                                        \
    "CREATE TABLE IF NOT EXISTS import_chunks" STORE_CHUNK_COLUMNS \
    "CREATE TABLE IF NOT EXISTS import_ids" STORE_ID_COLUMNS

#define STORE_TABLES                                                                                \
    "CREATE TABLE header (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, bytes BLOB NOT NULL);" \
    "CREATE TABLE chunks" STORE_CHUNK_COLUMNS "CREATE TABLE ids" STORE_ID_COLUMNS                   \
    "CREATE TABLE epochs (epoch INTEGER PRIMARY KEY, last_commit INTEGER NOT NULL);" STORE_IMPORT_TABLES

/* ---- A dump is the rows of these tables, in this order. Backups and restores travel as dumps. */

enum dump_table { DUMP_HEADER, DUMP_CHUNKS, DUMP_IDS, DUMP_EPOCHS, DUMP_TABLE_COUNT };

/* The integer columns of a row. Its blob follows, padded to a multiple of 8 bytes. */
struct dump_row {
    uint32_t table, blob_bytes;
    uint64_t numbers[3];
};

static inline uint64_t dump_row_size(uint64_t blob_bytes) {
    return sizeof(struct dump_row) + (blob_bytes + 7) / 8 * 8;
}

/* Rows travel in batches of up to this size. A row that is larger travels alone. */
enum { DUMP_BATCH_BYTES = 4 << 20 };
