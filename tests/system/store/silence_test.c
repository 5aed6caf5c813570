/* Tests calls to a daemon that is suspended, and to one whose disk is slow. Each call lasts for the library's
 * whole timeout, so they all run at once, in threads. */
#include <pthread.h>
#include <stdio.h>

#include "tests/system/store/disk/control.h"
#include "tests/system/store/store_helpers.h"

struct call {
    jostle_status (*make)(struct call *call);
    jostle_store *store;
    jostle_region *region;
    pthread_t thread;
    _Atomic bool has_returned;
    jostle_status status;
    char message[640];
};

static void *call_main(void *argument) {
    struct call *call = argument;
    call->status = call->make(call);
    (void)snprintf(call->message, sizeof call->message, "%s", jostle_last_error());
    call->has_returned = true;
    return NULL;
}

static void start(struct call *call) {
    assert_int_equal(pthread_create(&call->thread, NULL, call_main, call), 0);
}

static void finish(struct call *call, jostle_status expected, const char *message) {
    AWAIT(call->has_returned);
    pthread_join(call->thread, NULL);
    if (call->status != expected) fail_msg("status %d, not %d: %s", call->status, expected, call->message);
    assert_contains(call->message, message);
}

static jostle_status begin_briefly(struct call *call) {
    jostle_region_options area = box(500, 0, 500, 0);
    area.timeout_ms = 100;
    return try_begin(call->store, area);
}

static jostle_status end_region(struct call *call) { return jostle_region_end(call->region, NULL); }

static jostle_status sync_store(struct call *call) { return jostle_store_sync(call->store); }

static jostle_status define_component(struct call *call) {
    uint32_t unused = 0;
    return jostle_store_define(call->store, "late", 4, &unused);
}

static jostle_status open_store(struct call *call) {
    (void)call;
    return try_store((jostle_store_options){0}, NULL);
}

static struct call with_region(jostle_status (*make)(struct call *call), double x, uint64_t spawned_id) {
    struct call call = {.make = make, .store = open_test_store()};
    call.region = begin(call.store, box(x, 0, x, 0));
    spawn(call.region, spawned_id, x, 0);
    return call;
}

enum { BEGIN, OPEN, DEFINE, SYNC, END_TWICE, END_THEN_BEGIN, FAILING_END, CALL_COUNT };

static void assert_outcomes_are_resolved(struct call *calls) {
    uint64_t commit = 0;
    assert_ok(begin_briefly(&calls[BEGIN]));
    assert_ok(define_component(&calls[DEFINE]));
    end(calls[SYNC].region);
    assert_ok(jostle_region_end(calls[END_TWICE].region, &commit));
    assert_int_equal(jostle_store_get_info(calls[END_TWICE].store)->ended_commit, commit);
    assert_int_equal(begin(calls[END_THEN_BEGIN].store, box(30, 0, 30, 0))->count, 1);
    assert_fails(jostle_store_refresh(calls[FAILING_END].store), JOSTLE_E_RESTARTED, "has committed nothing");
    assert_int_equal(begin(calls[FAILING_END].store, box(40, 0, 40, 0))->count, 0);
    assert_intact(calls[BEGIN].store, 4);
}

static void a_silent_daemon_is_an_error_and_a_slow_disk_is_not(void **state) {
    struct test_daemon slow_daemon;
    struct call slow = {.make = sync_store};
    test_daemon_prepare(&slow_daemon);
    start_faulty_daemon(&slow_daemon);
    assert_ok(try_store((jostle_store_options){.socket = slow_daemon.socket}, &slow.store));
    disk_fail(FAULT_STALL, DISK_SYNC, 1, "");
    commit_entity(slow.store, 1, 0, 0);
    start(&slow);

    start_daemon(*state, NULL);
    struct call calls[CALL_COUNT] = {[BEGIN] = {.make = begin_briefly, .store = open_test_store()},
                                     [OPEN] = {.make = open_store},
                                     [DEFINE] = {.make = define_component, .store = open_test_store()},
                                     [SYNC] = with_region(sync_store, 10, 1),
                                     [END_TWICE] = with_region(end_region, 20, 2),
                                     [END_THEN_BEGIN] = with_region(end_region, 30, 3),
                                     [FAILING_END] = with_region(end_region, 40, 9)};
    commit_entity(calls[BEGIN].store, 9, 90, 0);
    test_daemon_pause(*state);
    for (int i = 0; i < CALL_COUNT; i++) start(&calls[i]);
    for (int i = 0; i < CALL_COUNT; i++)
        finish(&calls[i], i == DEFINE || i >= END_TWICE ? JOSTLE_E_IN_DOUBT : JOSTLE_E_UNAVAILABLE,
               "has not answered");
    assert_fails(jostle_region_end(calls[SYNC].region, NULL), JOSTLE_E_IN_DOUBT, "end it again");
    test_daemon_resume(*state);
    assert_outcomes_are_resolved(calls);

    /* The slow call started before the others, which have all timed out, and it is still waiting. */
    assert_false(slow.has_returned);
    disk_heal();
    finish(&slow, JOSTLE_OK, "");
    for (int i = 0; i < CALL_COUNT; i++) jostle_store_close(calls[i].store);
    jostle_store_close(slow.store);
    test_daemon_clean(&slow_daemon);
}

int main(void) {
    const struct CMUnitTest tests[] = {DAEMON_TEST(a_silent_daemon_is_an_error_and_a_slow_disk_is_not)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
