/* Tests several clients on one store, including clients that misbehave. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/lib/daemon/connect.h"
#include "client/lib/daemon/status.h"
#include "client/lib/store/store.h"
#include "tests/support/game.h"
#include "tests/support/peer.h"
#include "tests/support/random.h"
#include "tests/system/store/store_helpers.h"

static void a_claim_blocks_other_claims_but_not_reads_or_arriving_entities(void **state) {
    start_daemon(*state, NULL);
    jostle_store *holder = open_test_store(), *neighbour = open_test_store();
    commit_entity(holder, 1, 9, 5), commit_entity(holder, 2, 11, 5), commit_entity(holder, 3, 12, 5),
        commit_entity(holder, 4, 5, 5);
    jostle_region *claimed = begin(holder, box(0, 0, 0, 15));
    agent_of(claimed, 1)->position[1] = 6;
    agent_of(claimed, 4)->id = 0;
    assert_fails(try_begin(neighbour, box(9, 19, 30, 30)), JOSTLE_E_CONFLICT, "from (0, 0) to (10, 20)");

    jostle_region_options area = box(10, 0, 10, 0);
    area.apron = 2;
    jostle_region *region = begin(neighbour, area);
    assert_int_equal(region->ghost_count, 1);
    assert_real_equal(region->agents[0].position[1], 5);
    agent_of(region, 2)->position[0] = 8;
    *agent_of(region, 3) = agent_at(3, 8, 15);
    end(region);
    end(claimed);
    assert_int_equal(begin(neighbour, box(0, 0, 0, 15))->count, 3);
    assert_real_equal(stored(holder, 1).position[1], 6);
    assert_real_equal(stored(holder, 2).position[0], 8);
    assert_intact(holder, 3);
    jostle_store_close(holder);
    jostle_store_close(neighbour);
}

static void an_optimistic_region_fails_only_if_what_it_read_has_changed_or_is_claimed(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store(), *other = open_test_store();
    jostle_region_options area = box(0, 0, 19, 0);
    area.apron = 1;
    const struct {
        double x;
        jostle_status status;
    } changes[] = {
        {5, JOSTLE_E_CONFLICT}, {15, JOSTLE_E_CONFLICT}, {20.5, JOSTLE_E_CONFLICT}, {30, JOSTLE_OK}};
    for (uint32_t i = 0; i < COUNT_OF(changes); i++) {
        jostle_region *region = begin_optimistic(store, area);
        spawn(region, 100 + i, 0, 0);
        commit_entity(other, 1 + i, changes[i].x, 0);
        assert_status(jostle_region_end(region, NULL), changes[i].status);
    }
    jostle_region *region = begin_optimistic(store, area), *claimed = begin(other, box(15, 0, 15, 0));
    assert_fails(jostle_region_end(region, NULL), JOSTLE_E_CONFLICT, "claimed");
    region = begin_optimistic(store, area);
    end(claimed); /* which changes nothing */
    begin(other, box(20, 0, 20, 0));
    spawn(region, 200, 0, 0);
    end(region);
    assert_intact(store, 6);
    jostle_store_close(store);
    jostle_store_close(other);
}

enum { WRITER_COUNT = 3, INCREMENTS = 150 };

/* The last writer uses claims, and the others are optimistic. The entity moves across chunks as it counts. */
static void count_up(uint32_t number) {
    jostle_store *store = open_test_store();
    jostle_region_options area = box(0, 0, 49, 0);
    area.flags = number + 1 < WRITER_COUNT ? JOSTLE_REGION_OPTIMISTIC : 0;
    for (uint32_t done = 0; done < INCREMENTS;) {
        jostle_region *region = begin(store, area);
        assert_int_equal(region->count, 1);
        region->agents->position[0] = ++region->agents->team % 50;
        const jostle_status status = jostle_region_end(region, NULL);
        if (status != JOSTLE_E_CONFLICT || !area.flags) assert_ok(status);
        done += status == JOSTLE_OK;
    }
}

static void writers_never_lose_an_update(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    commit_entity(store, 1, 0, 0);
    pid_t writers[WRITER_COUNT];
    for (uint32_t i = 0; i < WRITER_COUNT; i++) writers[i] = fork_client(count_up, i);
    for (uint32_t i = 0; i < WRITER_COUNT; i++) assert_int_equal(await_exit(writers[i]), 0);
    assert_int_equal(stored(store, 1).team, WRITER_COUNT * INCREMENTS);
    assert_intact(store, 1);
    jostle_store_close(store);
}

static void hold_region_forever(uint32_t forks) {
    jostle_region_options area = box(0, 0, 0, 0);
    area.timeout_ms = -1;
    jostle_region *region = begin(open_test_store(), area);
    region->agents[0].id = 0;
    if (forks && fork() == 0) _exit((int)sleep(2));
    for (;;) pause();
}

static void a_process_that_dies_frees_its_claim_for_one_that_waits(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    jostle_region_options area = box(0, 0, 0, 0);
    commit_entity(store, 1, 0, 0);
    const pid_t holder = fork_client(hold_region_forever, true);
    AWAIT(refreshed(store)->region_count == 1);
    const pid_t waiter = fork_client(hold_region_forever, false);
    area.timeout_ms = 30;
    assert_status(try_begin(store, area), JOSTLE_E_CONFLICT);
    assert_daemon_serves();
    assert_int_equal(kill(waiter, SIGKILL), 0);
    assert_int_equal(kill(holder, SIGKILL), 0);
    area.timeout_ms = -1;
    assert_int_equal(agent_of(begin(store, area), 1)->id, 1);
    await_exit(holder), await_exit(waiter);
    jostle_store_close(store);
}

static void a_forked_child_that_closes_leaves_the_parents_region_open(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    const pid_t child = fork_child();
    if (child == 0) {
        const jostle_status status = jostle_region_end(region, NULL);
        jostle_region_abandon(region);
        jostle_store_close(store);
        _exit(status == JOSTLE_E_INVALID ? 0 : 1);
    }
    assert_int_equal(await_exit(child), 0);
    spawn(region, 1, 0, 0);
    end(region);
    jostle_store_close(store);
}

static void open_as_another_user(uint32_t uid) {
    struct store_list list;
    jostle_store *store = NULL;
    assert_int_equal(seteuid(uid), 0);
    assert_status(try_store((jostle_store_options){0}, NULL), JOSTLE_E_DENIED);
    assert_ok(store_list_fetch(NULL, &list));
    assert_int_equal(list.count, 1);
    assert_ok(try_store((jostle_store_options){.name = "common"}, &store));
    assert_status(try_store((jostle_store_options){.name = "common"}, NULL), JOSTLE_E_CAPACITY);
}

static void a_store_is_open_only_to_its_creators_user_unless_it_is_shared(void **state) {
    struct test_daemon *daemon = *state;
    skip_unless(getuid() == 0, "root");
    start_daemon(daemon, "shared_names: [common]\nper_user: {clients: 1}");
    assert_int_equal(chmod(daemon->folder, 0711), 0);
    assert_int_equal(chmod(daemon->socket, 0666), 0);
    assert_ok(try_store((jostle_store_options){0}, NULL));
    assert_ok(try_store((jostle_store_options){.name = "common"}, NULL));
    assert_int_equal(await_exit(fork_client(open_as_another_user, 61001)), 0);
}

/* ---- Clients that break the rules */

_Noreturn static void scribble_on(const jostle_region *region) {
    for (uint64_t seed = 1;;) {
        const uint32_t row = random_below(&seed, 2000);
        ((volatile uint8_t *)region->columns[row % 2].present)[row] = (uint8_t)random_below(&seed, 3);
        ((volatile jostle_agent *)region->agents)[row].position[0] = random_below(&seed, 100);
        if (row == 0)
            ((volatile jostle_agent *)region->agents)[random_below(&seed, 2000)].id = random_next(&seed);
    }
}

static void a_region_that_is_rewritten_during_its_end_cannot_damage_the_store(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    define(store, "a", 3), define(store, "b", 600);
    commit_entities(store, 1, 2000);
    jostle_region *region = begin(store, box(EVERYWHERE));
    const pid_t scribbler = fork_child();
    if (scribbler == 0) scribble_on(region);
    for (int round = 0; round < 20; round++) {
        (void)jostle_region_end(region, NULL);
        jostle_region_abandon(region);
        region = begin(store, box(EVERYWHERE));
    }
    assert_int_equal(kill(scribbler, SIGKILL), 0);
    await_exit(scribbler);
    jostle_region_abandon(region);
    assert_intact(store, 2000);
    jostle_store_close(store);
}

static void random_requests_leave_the_store_intact(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    commit_entities(store, 1, 300);
    uint64_t seed = 1;
    for (int i = 0; i < 1500; i++) {
        static const double numbers[] = {0, 0, 0, 15, -1e9, 1e9, NAN, 5e-324, 300 * 5e-324};
        union {
            unsigned char bytes[MAX_MESSAGE_BYTES];
            struct store_begin begin;
        } message = {{0}};
        struct store_begin *request = &message.begin;
        request->type =
            MESSAGE_STORE_HELLO + random_below(&seed, MESSAGE_STORE_TYPES_END - MESSAGE_STORE_HELLO + 1);
        for (int axis = 0; axis < 3; axis++) {
            request->min[axis] = numbers[random_below(&seed, COUNT_OF(numbers))];
            request->max[axis] = numbers[random_below(&seed, COUNT_OF(numbers))];
        }
        if (request->type == MESSAGE_STORE_MEMORY || request->type == MESSAGE_STORE_PING) continue;
        /* The daemon does not look inside a request of the wrong size, so most have the right one. */
        const size_t size_bytes = i % 8 ? store_request_size(request->type) : 4 + random_below(&seed, 200);
        (void)store_link_call(&store->link,
                              &(struct store_call){.request = &message, .size_bytes = size_bytes});
    }
    assert_int_equal(jostle_store_get_info(store)->restart_count, 0);
    assert_ok(store_link_request(&store->link, MESSAGE_STORE_ABANDON, 0));
    assert_intact(store, refreshed(store)->entity_count);
    jostle_store_close(store);
}

static void a_client_that_never_reads_or_sends_bad_memory_is_disconnected(void **state) {
    start_daemon(*state, NULL);
    jostle_store *flooder = open_test_store(), *bad_memory_client = open_test_store(),
                 *good_client = open_test_store();
    const struct store_request sync = {.type = MESSAGE_STORE_SYNC},
                               memory = {.type = MESSAGE_STORE_MEMORY, .value = 4096};
    AWAIT(message_send(flooder->link.socket, &sync, sizeof sync) +
              message_send(flooder->link.socket, &sync, sizeof sync) <
          0);
    send_with_descriptors(bad_memory_client->link.socket, &memory, sizeof memory,
                          (const int[]){STDOUT_FILENO}, 1);
    expect_refusal(bad_memory_client->link.socket, JOSTLE_E_INVALID, "region segment");
    AWAIT(refreshed(good_client)->handle_count == 1);
    commit_entity(good_client, 1, 0, 0);
    assert_intact(good_client, 1);
    jostle_store_close(flooder);
    jostle_store_close(bad_memory_client);
    jostle_store_close(good_client);
}

static void a_request_of_the_wrong_size_is_refused(void **state) {
    const struct store_request requests[2] = {{.type = MESSAGE_STORE_SYNC}};
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store();
    for (size_t size_bytes = 4; size_bytes <= sizeof requests; size_bytes += 4)
        assert_status(store_link_call(&store->link,
                                      &(struct store_call){.request = requests, .size_bytes = size_bytes}),
                      size_bytes == sizeof *requests ? JOSTLE_OK : JOSTLE_E_MISMATCH);
    jostle_store_close(store);
}

static void a_hello_of_another_protocol_version_is_refused(void **state) {
    start_daemon(*state, NULL);
    for (uint32_t type = MESSAGE_STORE_HELLO; type <= MESSAGE_STORE_LIST; type++) {
        struct store_link link = {.hello = store_make_hello(type)};
        link.hello.protocol_version++;
        assert_ok(resolve_socket(NULL, &link.path));
        assert_fails(store_link_open(&link, &(struct store_call){.request = &link.hello,
                                                                 .size_bytes = sizeof link.hello}),
                     JOSTLE_E_MISMATCH, "release");
    }
}

/* ---- A client that has run out of descriptors */

/* Leaves one descriptor free. The socket takes it, so the kernel drops the claims file from the daemon's
 * reply. */
static void open_with_one_descriptor_left(uint32_t limit) {
    int last_fd = -1;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, limit}), 0);
    for (int fd; (fd = dup(STDERR_FILENO)) >= 0;) last_fd = fd;
    assert_int_equal(close(last_fd), 0);
    assert_fails(try_store((jostle_store_options){0}, NULL), JOSTLE_E_SYSTEM, "too many open files");

    /* The failed open has leaked nothing, and it works once two descriptors are free. */
    assert_int_equal(dup(STDERR_FILENO), last_fd);
    assert_int_equal(close(last_fd), 0);
    assert_int_equal(close(last_fd - 1), 0);
    assert_ok(try_store((jostle_store_options){0}, NULL));
}

static void a_descriptor_that_cannot_be_received_is_an_error_and_leaks_nothing(void **state) {
    start_daemon(*state, NULL);
    assert_int_equal(await_exit(fork_client(open_with_one_descriptor_left, 64)), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_claim_blocks_other_claims_but_not_reads_or_arriving_entities),
        DAEMON_TEST(an_optimistic_region_fails_only_if_what_it_read_has_changed_or_is_claimed),
        DAEMON_TEST(writers_never_lose_an_update),
        DAEMON_TEST(a_process_that_dies_frees_its_claim_for_one_that_waits),
        DAEMON_TEST(a_forked_child_that_closes_leaves_the_parents_region_open),
        DAEMON_TEST(a_store_is_open_only_to_its_creators_user_unless_it_is_shared),
        DAEMON_TEST(a_region_that_is_rewritten_during_its_end_cannot_damage_the_store),
        DAEMON_TEST(random_requests_leave_the_store_intact),
        DAEMON_TEST(a_client_that_never_reads_or_sends_bad_memory_is_disconnected),
        DAEMON_TEST(a_request_of_the_wrong_size_is_refused),
        DAEMON_TEST(a_hello_of_another_protocol_version_is_refused),
        DAEMON_TEST(a_descriptor_that_cannot_be_received_is_an_error_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
