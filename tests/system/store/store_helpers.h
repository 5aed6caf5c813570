/* Shorthand for using a store in a test. Unless a test says otherwise, the store is named "land" and has
 * chunks of 10 m. Functions that return no status assert that they succeed. */
#pragma once
#include <math.h>

#include "client/lib/store/store_admin.h"
#include "shm/base/error.h"
#include "tests/support/fixture.h"

#define assert_real_equal(value, expected) assert_real_in_range(value, expected, expected)

/* The arguments of box() for the whole store. */
#define EVERYWHERE -INFINITY, -INFINITY, INFINITY, INFINITY

/* Fills in the size of the options. If `store` is NULL, closes the handle again. */
jostle_status try_store(jostle_store_options options, jostle_store **store);
jostle_store *open_test_store(void);

jostle_region_options box(double min_x, double min_y, double max_x, double max_y);

/* A box along the x axis, whose begin waits for its claim without a timeout. */
jostle_region_options waiting_box(double min_x, double max_x);

jostle_region *begin(jostle_store *store, jostle_region_options options);
jostle_region *begin_optimistic(jostle_store *store, jostle_region_options options);
jostle_status try_begin(jostle_store *store, jostle_region_options options);

/* Returns the commit number. */
uint64_t end(jostle_region *region);

jostle_agent agent_at(uint64_t id, double x, double y);

/* Returns the row. */
uint32_t spawn(jostle_region *region, uint64_t id, double x, double y);

/* Spawns one entity in a commit of its own, from a region that overlaps no other. Returns the commit number.
 */
uint64_t commit_entity(jostle_store *store, uint64_t id, double x, double y);

/* Spawns consecutive ids on a grid that is 100 entities wide, with a spacing of 1 m. */
void commit_entities(jostle_store *store, uint64_t first_id, uint32_t count);

jostle_agent *agent_of(const jostle_region *region, uint64_t id);
jostle_agent stored(jostle_store *store, uint64_t id);
const jostle_store_info *refreshed(jostle_store *store);
uint32_t define(jostle_store *store, const char *name, uint32_t size_bytes);
void *value_of(const jostle_region *region, uint32_t component, uint32_t row);

/* Runs the integrity check, and compares the number of entities. */
void assert_intact(jostle_store *store, uint64_t entity_count);

/* Imports consecutive ids along the first 100 m of the x axis, each with the component "imported". */
jostle_status import_entities(jostle_store *store, uint64_t first_id, uint32_t count, uint64_t *bad_row);

/* These two take the name of a file in the daemon's folder, and leave any error message in admin_error. */
jostle_status back_up(const struct test_daemon *daemon, jostle_store *store, const char *file);
jostle_status restore_backup(const struct test_daemon *daemon, const char *name, const char *file);
extern struct error admin_error;

/* Opens with STORE_HELLO_* flags. If `store` is NULL, closes the handle again. */
jostle_status try_store_as(const char *name, uint32_t flags, jostle_store **store);

/* Kills the daemon, and starts another with the default settings. */
void crash(struct test_daemon *daemon);

/* Runs the function in a child process, in which a failed assertion aborts. */
pid_t fork_client(void (*run)(uint32_t number), uint32_t number);
void kill_child(pid_t child);

/* A function for fork_client: claims the chunk at that x, and never returns. */
void hold_claim_forever(uint32_t x);

struct bytes {
    unsigned char *items; /* the caller frees them */
    size_t count;
};

struct bytes read_file(const char *path);

/* Overwrites an existing file in place, as cp does. */
void write_file(const char *path, struct bytes bytes);
void copy_file(const char *from, const char *to);
void assert_file_is(const char *path, struct bytes expected);

/* The path of a file in the daemon's folder. Valid until the next call. */
const char *folder_file(const struct test_daemon *daemon, const char *name);

/* The path of a file in the daemon's state directory. Valid until the next call. */
const char *state_file(const struct test_daemon *daemon, const char *name);
