/* Short ways to use a store in a test. Unless a test says otherwise it is named "land", with chunks of 10 m.
 */
#pragma once
#include <math.h>

#include "client/lib/store/store_admin.h"
#include "shm/base/error.h"
#include "tests/support/fixture.h"

#define EVERYWHERE -INFINITY, -INFINITY, INFINITY, INFINITY

/* The options need no size. */
jostle_status try_store(jostle_store_options options, jostle_store **store);
jostle_store *open_land(void);

jostle_region_options box(double min_x, double min_y, double max_x, double max_y);

/* Along the x axis, for a begin that waits without limit. */
jostle_region_options waiting_box(double min_x, double max_x);

jostle_region *begin(jostle_store *store, jostle_region_options options);
jostle_region *begin_optimistic(jostle_store *store, jostle_region_options options);
jostle_status try_begin(jostle_store *store, jostle_region_options options);

/* Gives the commit. */
uint64_t end(jostle_region *region);

jostle_agent agent_at(uint64_t id, double x, double y);

/* Gives the row. */
uint32_t spawn(jostle_region *region, uint64_t id, double x, double y);

/* Spawns one entity in a commit of its own, from a region that is far from every other. */
uint64_t plant(jostle_store *store, uint64_t id, double x, double y);

/* Plants ids from first_id on, in rows of 100, a metre apart. */
void plant_field(jostle_store *store, uint64_t first_id, uint32_t count);

jostle_agent *agent_of(const jostle_region *region, uint64_t id);
jostle_agent stored(jostle_store *store, uint64_t id);
const jostle_store_info *refreshed(jostle_store *store);
uint32_t define(jostle_store *store, const char *name, uint32_t size_bytes);
void *value_of(const jostle_region *region, uint32_t component, uint32_t row);

void assert_sound(jostle_store *store, uint64_t entity_count);

/* Imports ids from first_id on, along the x axis up to 100 m, each with the component "imported". */
jostle_status import_field(jostle_store *store, uint64_t first_id, uint32_t count, uint64_t *bad_row);

/* These two take the name of a file in the daemon's folder, and leave their words in admin_problem. */
jostle_status back_up(const struct test_daemon *daemon, jostle_store *store, const char *file);
jostle_status restore_backup(const struct test_daemon *daemon, const char *name, const char *file);
extern struct error admin_problem;

/* With STORE_HELLO_* flags. The store may be NULL. */
jostle_status try_store_as(const char *name, uint32_t flags, jostle_store **store);

/* Kills the daemon, and starts another with no settings. */
void crash(struct test_daemon *daemon);

/* Runs the function in a child process, in which a failed assertion aborts. */
pid_t fork_client(void (*play)(uint32_t number), uint32_t number);
void end_child(pid_t child);

/* For such a child: claims the chunk at that x. */
void hold_chunk_for_ever(uint32_t x);

struct bytes {
    unsigned char *each; /* the caller frees them */
    size_t count;
};

struct bytes read_file(const char *path);

/* Into the file that is there, as cp does. */
void write_file(const char *path, struct bytes bytes);
void copy_file(const char *from, const char *to);
void assert_file_is(const char *path, struct bytes expected);

/* Of a file in the daemon's folder. Valid until the next call. */
const char *folder_file(const struct test_daemon *daemon, const char *name);

/* Of a file in the daemon's state directory. Valid until the next call. */
const char *state_file(const struct test_daemon *daemon, const char *name);
