/* When a store is saved. */
#include <stdlib.h>
#include <unistd.h>

#include "daemon/store/depot.h"
#include "daemon/store/region.h"
#include "shm/base/clock.h"
#include "tests/support/test.h"
#include "tests/support/wait.h"

/* A client commits whenever it may, to a disk of that speed. Gives the longest that a commit was unsaved,
 * once the first saves have been timed. */
static uint64_t worst_lag_ms(uint64_t bytes_per_ms, uint64_t commit_bytes) {
    struct pace pace = {0};
    uint64_t waiting_bytes = 0, waiting_since = 0, saving_since = 0, done_at = 0, worst = 0;
    for (uint64_t now = 1; now < 60000; now++) {
        if (now == done_at) {
            pace_finish(&pace, now * NS_PER_MS, true);
            if (saving_since > 20000 && now - saving_since > worst) worst = now - saving_since;
        }
        if (now >= done_at && waiting_bytes > 0 &&
            (now - waiting_since) * NS_PER_MS >= pace_delay_ns(&pace)) {
            pace_start(&pace, now * NS_PER_MS);
            done_at = now + 1 + waiting_bytes / bytes_per_ms;
            saving_since = waiting_since;
            waiting_bytes = 0;
        }
        if (!pace_has_room(&pace, now * NS_PER_MS)) continue;
        if (waiting_bytes == 0) waiting_since = now;
        waiting_bytes += commit_bytes;
        pace_add(&pace, now * NS_PER_MS, 1, commit_bytes, 0);
    }
    return worst;
}

static void commits_are_let_in_only_as_fast_as_they_can_be_saved_within_a_second(void **state) {
    (void)state;
    for (uint64_t bytes_per_ms = 10000; bytes_per_ms <= 1000000; bytes_per_ms *= 10)
        for (uint64_t commit_ms = 1; commit_ms <= 450; commit_ms += 71)
            assert_in_range(worst_lag_ms(bytes_per_ms, commit_ms * bytes_per_ms), commit_ms, 1000);
}

static void time_save(struct pace *pace, uint64_t size_bytes, uint64_t duration_ms) {
    pace_add(pace, 0, 1, size_bytes, 0);
    pace_start(pace, 0);
    pace_finish(pace, duration_ms * NS_PER_MS, true);
}

static void small_saves_show_that_a_stall_is_over(void **state) {
    (void)state;
    struct pace pace = {0};
    time_save(&pace, 4 << 20, 10000);
    for (int i = 0; i < 10; i++) time_save(&pace, 200000, 5);
    pace_add(&pace, 0, 1, 4 << 20, 0);
    assert_true(pace_has_room(&pace, 0));
}

static void warn(const char *format, ...) { fail_msg("%s", format); }

/* An id of 0 changes nothing. */
static void end_unannounced(struct region *region, const struct store_handle *handle, uint64_t id) {
    struct failure failure;
    uint64_t commit = 0;
    assert_true(region_begin(region, handle, &(struct store_begin){0}, &failure));
    region->rows.agents[0] = (jostle_agent){.id = id, .position = {500}};
    assert_true(region_end(region, handle, 1, &commit, &failure));
}

static uint64_t read_locked(struct store *store, const uint64_t *field) {
    pthread_mutex_lock(&store->lock);
    const uint64_t value = *field;
    pthread_mutex_unlock(&store->lock);
    return value;
}

static void a_save_waits_for_the_answers_to_its_own_commits_and_no_others(void **state) {
    (void)state;
    static struct region first, second, reader;
    static jostle_agent rows[256];
    char folder[] = "/tmp/jostle-saving-XXXXXX";
    struct failure failure;
    struct depot depot;
    struct store_handle handle = {
        .limits = {.entities = 9, .store_count = 1, .user_store_count = 1, .user_store_mib = UINT32_MAX},
        .onlooker = no_onlooker,
        .memory = {(unsigned char *)rows, sizeof rows, 1}};
    const struct opening opening = {
        .name = "land", .default_chunk_size_m = 10, .shared_names = &(struct name_list){0}};
    assert_non_null(mkdtemp(folder));
    depot_start(&depot, folder, "", warn);
    assert_true(depot_open(&depot, &opening, &handle, &failure));
    struct store *store = handle.store;

    end_unannounced(&reader, &handle, 0);
    end_unannounced(&first, &handle, 1);
    AWAIT(read_locked(store, &store->taken_commit) == 1);
    end_unannounced(&second, &handle, 2);
    assert_int_equal(read_locked(store, &store->saved_commit), 0);
    region_announced(&first, &handle);
    AWAIT(read_locked(store, &store->saved_commit) == 1);
    region_announced(&second, &handle);
    region_announced(&reader, &handle);
    assert_true(store_sync(&handle, &failure));

    region_free(&first), region_free(&second), region_free(&reader);
    depot_close(&handle);
    assert_true(depot_stop(&depot));
    paths_delete_companions(folder_path(folder, "land").text);
    assert_int_equal(unlink(folder_path(folder, "land").text), 0);
    assert_int_equal(rmdir(folder), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commits_are_let_in_only_as_fast_as_they_can_be_saved_within_a_second),
        cmocka_unit_test(small_saves_show_that_a_stall_is_over),
        cmocka_unit_test(a_save_waits_for_the_answers_to_its_own_commits_and_no_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
