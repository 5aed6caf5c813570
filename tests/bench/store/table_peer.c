#include "tests/bench/store/table_peer.h"

#include <stdlib.h>
#include <string.h>

#include "shm/base/clock.h"

/* Its best case: no journal, and each entity as one blob. */
static const char tables[] = "PRAGMA journal_mode = OFF;"
                             "CREATE TABLE entities (id INTEGER PRIMARY KEY, bytes BLOB);"
                             "CREATE VIRTUAL TABLE places USING rtree(id, min_x, max_x, min_y, max_y);";
static const char *const inserts[] = {"INSERT INTO entities VALUES (?1, ?2)",
                                      "INSERT INTO places VALUES (?1, ?2, ?2, ?3, ?3)"};
static const char *const updates[] = {
    "UPDATE entities SET bytes = ?2 WHERE id = ?1",
    "UPDATE places SET min_x = ?2, max_x = ?2, min_y = ?3, max_y = ?3 WHERE id = ?1"};
static const char query[] = "SELECT bytes FROM places CROSS JOIN entities USING (id) "
                            "WHERE max_x >= ? AND max_y >= ? AND min_x <= ? AND min_y <= ?";

struct row {
    jostle_agent agent;
    struct belongings belongings;
};

static bool check(sqlite3 *database, bool succeeded, struct error *error) {
    return succeeded || error_set(error, "SQLite: %s", sqlite3_errmsg(database));
}

static bool write_row(sqlite3_stmt *const statements[2], const struct row *row) {
    sqlite3_bind_blob(statements[0], 2, row, sizeof *row, SQLITE_STATIC);
    sqlite3_bind_double(statements[1], 2, row->agent.position[0]);
    sqlite3_bind_double(statements[1], 3, row->agent.position[1]);
    for (int i = 0; i < 2; i++) {
        sqlite3_bind_int64(statements[i], 1, (sqlite3_int64)row->agent.id);
        if (sqlite3_step(statements[i]) != SQLITE_DONE || sqlite3_reset(statements[i]) != SQLITE_OK)
            return false;
    }
    return true;
}

static bool write_rows(sqlite3 *database, const char *const texts[2], const struct row *rows, uint32_t count,
                       struct error *error) {
    sqlite3_stmt *statements[2] = {NULL, NULL};
    bool written = sqlite3_exec(database, "BEGIN", NULL, NULL, NULL) == SQLITE_OK;
    for (int i = 0; i < 2; i++)
        written = written && sqlite3_prepare_v2(database, texts[i], -1, &statements[i], NULL) == SQLITE_OK;
    for (uint32_t i = 0; written && i < count; i++) written = write_row(statements, &rows[i]);
    written =
        check(database, written && sqlite3_exec(database, "COMMIT", NULL, NULL, NULL) == SQLITE_OK, error);
    for (int i = 0; i < 2; i++) sqlite3_finalize(statements[i]);
    return written;
}

sqlite3 *table_peer_create(struct land land, struct error *error) {
    const uint32_t count = land.region_count * land_region_size(land);
    struct row *rows = calloc(count, sizeof *rows);
    sqlite3 *database = NULL;
    for (uint32_t i = 0; rows && i < count; i++) rows[i].agent = land_entity(land, i);
    const bool opened = sqlite3_open_v2(":memory:", &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                                        NULL) == SQLITE_OK &&
                        sqlite3_exec(database, tables, NULL, NULL, NULL) == SQLITE_OK;
    const bool filled = (rows || error_set(error, "out of memory")) && check(database, opened, error) &&
                        write_rows(database, inserts, rows, count, error);
    free(rows);
    if (filled) return database;
    sqlite3_close(database);
    return NULL;
}

/* The tree's coordinates are rounded outward, so it can give a few from beyond the plot. */
static bool read_rows(sqlite3 *database, const struct plot *plot, struct row *rows, uint32_t count,
                      struct error *error) {
    sqlite3_stmt *statement = NULL;
    if (!check(database, sqlite3_prepare_v2(database, query, -1, &statement, NULL) == SQLITE_OK, error))
        return false;
    for (int axis = 0; axis < 2; axis++) {
        sqlite3_bind_double(statement, 1 + axis, plot->min[axis]);
        sqlite3_bind_double(statement, 3 + axis, plot->max[axis]);
    }
    uint32_t found = 0;
    while (found < count && sqlite3_step(statement) == SQLITE_ROW) {
        memcpy(&rows[found], sqlite3_column_blob(statement, 0), sizeof *rows);
        const double *position = rows[found].agent.position;
        found += position[0] <= plot->max[0] && position[1] <= plot->max[1];
    }
    sqlite3_finalize(statement);
    return found == count || error_set(error, "SQLite found %u entities of %u", found, count);
}

bool table_peer_lap(sqlite3 *database, struct land land, uint32_t lap, uint64_t *duration_ns,
                    struct error *error) {
    const uint32_t count = land_region_size(land);
    const struct plot plot = land_plot(land, 0);
    struct row *rows = calloc(count, sizeof *rows);
    if (!rows) return error_set(error, "out of memory");
    const uint64_t start_ns = monotonic_ns();
    bool succeeded = read_rows(database, &plot, rows, count, error);
    const uint64_t read_ns = monotonic_ns() - start_ns;
    for (uint32_t i = 0; i < count; i++) {
        land_stroll(&rows[i].agent, &plot, lap);
        rows[i].belongings.health++;
    }
    const uint64_t resume_ns = monotonic_ns();
    succeeded = succeeded && write_rows(database, updates, rows, count, error);
    *duration_ns = read_ns + monotonic_ns() - resume_ns;
    free(rows);
    return succeeded;
}
