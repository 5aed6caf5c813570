/* Implements the shorthand that the store's tests share. */
#include "tests/system/store/store_helpers.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/store/backup_file.h"

struct error admin_error;

jostle_status try_store(jostle_store_options options, jostle_store **store) {
    jostle_store *opened = NULL;
    options.size = sizeof options;
    if (!options.name) options.name = "land";
    const jostle_status status = jostle_store_open(&options, &opened);
    if (store)
        *store = opened;
    else
        jostle_store_close(opened);
    return status;
}

jostle_store *open_test_store(void) {
    jostle_store *store = NULL;
    assert_ok(try_store((jostle_store_options){.chunk_size = 10, .max_entities = 4096}, &store));
    return store;
}

jostle_region_options box(double min_x, double min_y, double max_x, double max_y) {
    return (jostle_region_options){
        .size = sizeof(jostle_region_options), .min = {min_x, min_y}, .max = {max_x, max_y}};
}

jostle_region *begin(jostle_store *store, jostle_region_options options) {
    jostle_region *region = NULL;
    assert_ok(jostle_store_begin(store, &options, &region));
    return region;
}

jostle_region *begin_optimistic(jostle_store *store, jostle_region_options options) {
    options.flags = JOSTLE_REGION_OPTIMISTIC;
    return begin(store, options);
}

jostle_status try_begin(jostle_store *store, jostle_region_options options) {
    jostle_region *region = NULL;
    const jostle_status status = jostle_store_begin(store, &options, &region);
    jostle_region_abandon(region);
    return status;
}

uint64_t end(jostle_region *region) {
    uint64_t commit = 0;
    assert_ok(jostle_region_end(region, &commit));
    return commit;
}

jostle_agent agent_at(uint64_t id, double x, double y) {
    return (jostle_agent){.id = id, .position = {x, y}, .radius = 0.4f, .height = 1.8f, .mass = 80};
}

uint32_t spawn(jostle_region *region, uint64_t id, double x, double y) {
    const jostle_agent agent = agent_at(id, x, y);
    uint32_t row = 0;
    assert_ok(jostle_region_spawn(region, &agent, &row));
    return row;
}

static jostle_region *begin_remote_region(jostle_store *store) {
    return begin(store, box(-9e5, 9e5, -9e5, 9e5));
}

uint64_t commit_entity(jostle_store *store, uint64_t id, double x, double y) {
    jostle_region *region = begin_remote_region(store);
    spawn(region, id, x, y);
    return end(region);
}

void commit_entities(jostle_store *store, uint64_t first_id, uint32_t count) {
    for (uint32_t done = 0; done < count;) {
        jostle_region *region = begin_remote_region(store);
        for (; done < count && region->count < region->max_entities; done++) {
            const uint32_t row = done / 100;
            spawn(region, first_id + done, done % 100 + 0.5, row + 0.5);
        }
        end(region);
    }
}

jostle_agent *agent_of(const jostle_region *region, uint64_t id) {
    uint32_t row = 0;
    assert_ok(jostle_region_find(region, id, &row));
    return &region->agents[row];
}

jostle_agent stored(jostle_store *store, uint64_t id) {
    jostle_agent agent;
    assert_ok(jostle_store_find(store, id, &agent));
    return agent;
}

const jostle_store_info *refreshed(jostle_store *store) {
    assert_ok(jostle_store_refresh(store));
    return jostle_store_get_info(store);
}

uint32_t define(jostle_store *store, const char *name, uint32_t size_bytes) {
    uint32_t component = 0;
    assert_ok(jostle_store_define(store, name, size_bytes, &component));
    return component;
}

void *value_of(const jostle_region *region, uint32_t component, uint32_t row) {
    const jostle_column *column = &region->columns[component];
    return (char *)column->values + (size_t)row * column->size_bytes;
}

void assert_intact(jostle_store *store, uint64_t entity_count) {
    struct store_totals totals;
    assert_ok(store_check(store, NULL, &totals));
    assert_int_equal(totals.entity_count, entity_count);
}

jostle_status import_entities(jostle_store *store, uint64_t first_id, uint32_t count, uint64_t *bad_row) {
    jostle_region *batch = NULL;
    struct import_outcome outcome;
    assert_ok(
        store_import_begin(store, &(jostle_component){.name = "imported", .size_bytes = 2}, 1, 0, &batch));
    jostle_status status = JOSTLE_OK;
    for (uint32_t i = 0; status == JOSTLE_OK && i < count; i++) {
        batch->columns[0].present[spawn(batch, first_id + i, i % 100, 0)] = 1;
        if (batch->count == batch->max_entities) status = store_import_send(batch, &outcome.bad_row);
    }
    if (status == JOSTLE_OK) status = store_import_commit(batch, NULL, &outcome);
    if (bad_row) *bad_row = outcome.bad_row;
    return status;
}

jostle_status try_store_as(const char *name, uint32_t flags, jostle_store **store) {
    jostle_store *opened = NULL;
    const jostle_store_options options = {.size = sizeof options, .name = name, .max_entities = 4096};
    const jostle_status status = store_open_as(&options, flags, &opened);
    if (store)
        *store = opened;
    else
        jostle_store_close(opened);
    return status;
}

jostle_status back_up(const struct test_daemon *daemon, jostle_store *store, const char *file) {
    struct store_totals totals;
    bool is_complete = false;
    write_file(folder_file(daemon, file), (struct bytes){NULL, 0});
    const jostle_status status =
        backup_file_write(store, folder_file(daemon, file), NULL, &totals, &is_complete, &admin_error);
    if (!is_complete) assert_int_equal(unlink(folder_file(daemon, file)), 0);
    return status;
}

jostle_status restore_backup(const struct test_daemon *daemon, const char *name, const char *file) {
    jostle_store *store = NULL;
    struct store_totals totals;
    jostle_status status = try_store_as(name, STORE_HELLO_OFFLINE, &store);
    if (status == JOSTLE_OK)
        status = backup_file_send(store, folder_file(daemon, file), NULL, &totals, &admin_error);
    if (status == JOSTLE_OK) status = store_restore_commit(store);
    jostle_store_close(store);
    return status;
}

pid_t fork_client(void (*run)(uint32_t number), uint32_t number) {
    const pid_t child = fork_child();
    if (child > 0) return child;
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    run(number);
    _exit(0);
}

struct bytes read_file(const char *path) {
    struct stat status = {0};
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_int_not_equal(fd, -1);
    assert_int_equal(fstat(fd, &status), 0);
    const struct bytes bytes = {malloc((size_t)status.st_size + 1), (size_t)status.st_size};
    assert_int_equal(read(fd, bytes.items, bytes.count), bytes.count);
    close(fd);
    return bytes;
}

void write_file(const char *path, struct bytes bytes) {
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_int_equal(write(fd, bytes.items, bytes.count), bytes.count);
    close(fd);
}

void assert_file_is(const char *path, struct bytes expected) {
    const struct bytes now = read_file(path);
    assert_int_equal(now.count, expected.count);
    assert_memory_equal(now.items, expected.items, now.count);
    free(now.items);
}

void crash(struct test_daemon *daemon) {
    test_daemon_kill(daemon);
    start_daemon(daemon, NULL);
}

void copy_file(const char *from, const char *to) {
    const struct bytes bytes = read_file(from);
    write_file(to, bytes);
    free(bytes.items);
}

const char *folder_file(const struct test_daemon *daemon, const char *name) {
    static char path[400];
    (void)snprintf(path, sizeof path, "%s/%s", daemon->folder, name);
    return path;
}

const char *state_file(const struct test_daemon *daemon, const char *name) {
    static char path[400];
    (void)snprintf(path, sizeof path, "%s/jostle/%s", daemon->folder, name);
    return path;
}

jostle_region_options waiting_box(double min_x, double max_x) {
    jostle_region_options area = box(min_x, 0, max_x, 0);
    area.timeout_ms = -1;
    return area;
}

void kill_child(pid_t child) {
    assert_int_equal(kill(child, SIGKILL), 0);
    (void)await_exit(child);
}

void hold_claim_forever(uint32_t x) {
    begin(open_test_store(), waiting_box(x, x));
    for (;;) pause();
}
