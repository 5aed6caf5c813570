/* Tests when a store's commits are saved: the write throttle, and the order of replies and saves. */
#include <stdlib.h>
#include <unistd.h>

#include "daemon/store/store_management.h"
#include "daemon/store/txn/region.h"
#include "daemon/store/txn/saver.h"
#include "shm/base/clock.h"
#include "tests/support/test.h"
#include "tests/support/wait.h"

/* Simulates a client that commits whenever the throttle admits it, on a disk of the given speed. Returns the
 * longest time that a commit stayed unsaved, ignoring a warm-up in which the throttle learns the speed. */
static uint64_t worst_lag_ms(uint64_t bytes_per_ms, uint64_t commit_bytes) {
    struct write_throttle throttle = {0};
    uint64_t waiting_bytes = 0, waiting_since = 0, saving_since = 0, done_at = 0, worst = 0;
    for (uint64_t now = 1; now < 60000; now++) {
        if (now == done_at) {
            throttle_finish_save(&throttle, now * NS_PER_MS, true);
            if (saving_since > 20000 && now - saving_since > worst) worst = now - saving_since;
        }
        if (now >= done_at && waiting_bytes > 0 &&
            (now - waiting_since) * NS_PER_MS >= throttle_save_delay_ns(&throttle)) {
            throttle_start_save(&throttle, now * NS_PER_MS);
            done_at = now + 1 + waiting_bytes / bytes_per_ms;
            saving_since = waiting_since;
            waiting_bytes = 0;
        }
        if (!throttle_admits(&throttle, now * NS_PER_MS)) continue;
        if (waiting_bytes == 0) waiting_since = now;
        waiting_bytes += commit_bytes;
        throttle_add(&throttle, now * NS_PER_MS, 1, commit_bytes, 0);
    }
    return worst;
}

static void commits_are_admitted_only_as_fast_as_they_can_be_saved_within_a_second(void **state) {
    (void)state;
    for (uint64_t bytes_per_ms = 10000; bytes_per_ms <= 1000000; bytes_per_ms *= 10)
        for (uint64_t commit_ms = 1; commit_ms <= 450; commit_ms += 71)
            assert_in_range(worst_lag_ms(bytes_per_ms, commit_ms * bytes_per_ms), commit_ms, 1000);
}

static void time_save(struct write_throttle *throttle, uint64_t size_bytes, uint64_t duration_ms) {
    throttle_add(throttle, 0, 1, size_bytes, 0);
    throttle_start_save(throttle, 0);
    throttle_finish_save(throttle, duration_ms * NS_PER_MS, true);
}

static void small_saves_show_that_a_stall_is_over(void **state) {
    (void)state;
    struct write_throttle throttle = {0};
    time_save(&throttle, 4 << 20, 10000);
    for (int i = 0; i < 10; i++) time_save(&throttle, 200000, 5);
    throttle_add(&throttle, 0, 1, 4 << 20, 0);
    assert_true(throttle_admits(&throttle, 0));
}

static void warn(const char *format, ...) { fail_msg("%s", format); }

/* With an id of 0 the region changes nothing, and so makes no commit. */
static void commit_without_reply(struct region *region, const struct store_handle *handle, uint64_t id) {
    struct error error;
    uint64_t commit = 0;
    assert_true(region_begin(region, handle, &(struct store_begin){0}, &error));
    region->rows.agents[0] = (jostle_agent){.id = id, .position = {500}};
    assert_true(region_end(region, handle, 1, &commit, &error));
}

static uint64_t read_locked(struct store *store, const uint64_t *field) {
    pthread_mutex_lock(&store->lock);
    const uint64_t value = *field;
    pthread_mutex_unlock(&store->lock);
    return value;
}

static void a_save_waits_for_the_replies_to_its_own_commits_and_no_others(void **state) {
    (void)state;
    static struct region first, second, reader;
    static jostle_agent rows[256];
    char directory[] = "/tmp/jostle-saving-XXXXXX";
    struct error error;
    struct store_registry registry;
    struct store_handle handle = {
        .limits = {.entities = 9, .store_count = 1, .user_store_count = 1, .user_store_mib = UINT32_MAX},
        .memory = &(struct row_memory){
            .base = (unsigned char *)rows, .size_bytes = sizeof rows, .max_entities = 1}};
    const struct open_request request = {
        .name = "land", .default_chunk_size_m = 10, .shared_names = &(struct name_list){0}};
    assert_non_null(mkdtemp(directory));
    store_registry_start(&registry, directory, "", warn);
    assert_true(store_open(&registry, &request, &handle, &error));
    struct store *store = handle.store;

    commit_without_reply(&reader, &handle, 0);
    commit_without_reply(&first, &handle, 1);
    AWAIT(read_locked(store, &store->saving_commit) == 1);
    commit_without_reply(&second, &handle, 2);
    assert_int_equal(read_locked(store, &store->saved_commit), 0);
    region_reply_sent(&first, &handle);
    AWAIT(read_locked(store, &store->saved_commit) == 1);
    region_reply_sent(&second, &handle);
    region_reply_sent(&reader, &handle);
    assert_true(store_sync(&handle, &error));

    region_free(&first), region_free(&second), region_free(&reader);
    store_close(&handle);
    assert_true(store_registry_stop(&registry));
    store_files_delete_companions(state_dir_store_path(directory, "land").text);
    assert_int_equal(unlink(state_dir_store_path(directory, "land").text), 0);
    assert_int_equal(rmdir(directory), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commits_are_admitted_only_as_fast_as_they_can_be_saved_within_a_second),
        cmocka_unit_test(small_saves_show_that_a_stall_is_over),
        cmocka_unit_test(a_save_waits_for_the_replies_to_its_own_commits_and_no_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
