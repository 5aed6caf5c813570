/* Tests claims across restarts, in queues and under eviction, and ghosts whose entities have gone. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/system/store/store_helpers.h"

static jostle_agent frame_agents[64];
static jostle_handoff frame_handoffs[COUNT_OF(frame_agents)];
static jostle_frame frame = {
    .agents = frame_agents, .handoffs = frame_handoffs, .max_agents = COUNT_OF(frame_agents)};

static uint32_t count_claims(jostle_store *store, enum claim_state state) {
    struct claim_list list;
    uint32_t count = 0;
    assert_ok(store_claims_fetch(store, &list));
    for (uint32_t i = 0; i < list.count; i++) count += list.claims[i].state == state;
    free(list.claims);
    return count;
}

/* Appends a digit to the team of the entity in the first chunk. */
static void claim_and_append_digit(uint32_t digit) {
    jostle_store *store = open_test_store();
    jostle_region *region = begin(store, waiting_box(0, digit == 1 ? 25 : 0));
    agent_of(region, 1)->team = (uint16_t)(10 * agent_of(region, 1)->team + digit);
    end(region);
    jostle_store_close(store);
}

/* ---- Restarts */

static void assert_claim_outlives(struct test_daemon *daemon,
                                  void (*end_daemon)(struct test_daemon *daemon)) {
    start_daemon(daemon, NULL);
    jostle_store *holder = open_test_store(), *other = open_test_store();
    const uint32_t mark = define(holder, "mark", 8);
    commit_entity(holder, 1, 5, 5), commit_entity(holder, 2, 6, 5);
    assert_ok(jostle_store_sync(holder));
    jostle_region *region = begin(holder, box(0, 0, 0, 0));
    agent_of(region, 1)->team = 7;
    spawn(region, 0, 2, 2);
    assert_ok(jostle_region_remove(region, (uint32_t)(agent_of(region, 2) - region->agents)));
    const pid_t waiter = fork_client(claim_and_append_digit, 2);
    AWAIT(count_claims(other, CLAIM_AWAITED) == 1);
    for (uint64_t restart = 0; restart < 2; restart++) {
        end_daemon(daemon);
        start_daemon(daemon, NULL);
        AWAIT(count_claims(other, CLAIM_AWAITED) == 1);
        assert_int_equal(count_claims(other, CLAIM_ORPHANED), 1);
        commit_entity(other, 10 + restart, 7, 5);
        define(other, restart ? "later" : "late", 4);
        assert_ok(jostle_region_fill_frame(region, &frame));
        assert_int_equal(count_claims(other, CLAIM_HELD), 1);
    }
    region->columns[mark].present[spawn(region, 0, 1, 1)] = 1;
    end(region);
    assert_int_equal(await_exit(waiter), 0);
    assert_int_equal(stored(other, 1).team, 72);
    assert_intact(other, 5);
    jostle_store_close(holder), jostle_store_close(other);
}

static void a_claim_and_its_region_outlive_a_crash(void **state) {
    assert_claim_outlives(*state, test_daemon_kill);
}

static void a_claim_and_its_region_outlive_a_clean_stop(void **state) {
    assert_claim_outlives(*state, test_daemon_stop);
}

static void *end_main(void *region) {
    static jostle_status status;
    status = jostle_region_end(region, NULL);
    return &status;
}

/* The region is large, so that the daemon is still encoding it when it closes the holder's region. */
static void an_optimistic_region_cannot_slip_past_a_claim_while_the_daemon_stops(void **state) {
    start_daemon(*state, NULL);
    jostle_store *holder = open_test_store(), *other = NULL;
    assert_ok(try_store((jostle_store_options){.max_entities = 60000}, &other));
    commit_entities(holder, 1, 60000);
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        void *status = NULL;
        assert_ok(jostle_store_sync(holder));
        jostle_region *claimed = begin(holder, box(0, 0, 0, 0)),
                      *optimistic = begin_optimistic(other, box(EVERYWHERE));
        for (uint32_t row = 0; row < optimistic->count; row++) optimistic->agents[row].team++;
        assert_int_equal(pthread_create(&thread, NULL, end_main, optimistic), 0);
        usleep(1000);
        test_daemon_stop(*state);
        start_daemon(*state, NULL);
        pthread_join(thread, &status);
        assert_int_not_equal(*(jostle_status *)status, JOSTLE_OK);
        end(claimed);
    }
    jostle_store_close(holder), jostle_store_close(other);
}

static void a_refused_resize_leaves_regions_open(void **state) {
    const struct store_alter request = {.type = MESSAGE_STORE_ALTER,
                                        .alteration = ALTER_RESIZE,
                                        .name = "gold",
                                        .wanted = {.name = "gold", .size_bytes = 1, .type = JOSTLE_TYPE_U8}};
    uint32_t gold = 0;
    uint64_t unused = 0;
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store(), *offline = NULL;
    assert_ok(jostle_store_define_number(store, "gold", JOSTLE_TYPE_U32, &gold));
    jostle_region *region = begin(store, box(0, 0, 0, 0));
    const uint32_t row = spawn(region, 1, 0, 0);
    region->columns[gold].present[row] = 1;
    *(uint32_t *)value_of(region, gold, row) = 999;
    end(region);
    region = begin(store, box(0, 0, 0, 0));
    assert_ok(try_store_as("land", STORE_HELLO_OFFLINE, &offline));
    assert_fails(store_alter(offline, &request, NULL, &unused), JOSTLE_E_INVALID, "999");
    end(region);
    jostle_store_close(store), jostle_store_close(offline);
}

static void an_orphaned_claim_is_freed_when_its_holder_dies_or_abandons_it(void **state) {
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store(), *abandoner = open_test_store();
    const pid_t holder = fork_client(hold_claim_forever, 0);
    jostle_region *region = begin(abandoner, box(10, 0, 10, 0));
    AWAIT(count_claims(store, CLAIM_HELD) == 2);
    assert_int_equal(kill(holder, SIGSTOP), 0);
    AWAIT(count_claims(store, CLAIM_HELD) == 2 && try_begin(store, box(90, 0, 90, 0)) == JOSTLE_OK);
    crash(*state);
    assert_status(try_begin(store, box(0, 0, 0, 0)), JOSTLE_E_CONFLICT);
    assert_status(try_begin(store, box(10, 0, 10, 0)), JOSTLE_E_CONFLICT);
    kill_child(holder);
    jostle_region_abandon(region);
    assert_ok(try_begin(store, box(0, 0, 10, 0)));
    jostle_store_close(store), jostle_store_close(abandoner);
}

static void a_holder_that_has_read_lost_commits_is_told_at_its_next_frame(void **state) {
    const struct test_daemon *daemon = *state;
    start_daemon(*state, NULL);
    jostle_store *holder = open_test_store(), *other = open_test_store();
    assert_int_equal(prlimit(daemon->pid, RLIMIT_FSIZE, &(struct rlimit){8192, RLIM_INFINITY}, NULL), 0);
    commit_entity(holder, 1, 5, 5);
    jostle_region *region = begin(holder, box(0, 0, 0, 0));
    test_daemon_kill(*state);
    assert_ok(jostle_region_fill_frame(region, &frame));
    start_daemon(*state, NULL);
    assert_status(try_begin(other, box(0, 0, 0, 0)), JOSTLE_E_CONFLICT);
    assert_fails(jostle_region_fill_frame(region, &frame), JOSTLE_E_RESTARTED,
                 "the commits after 0 are lost");
    assert_status(jostle_region_fill_frame(region, &frame), JOSTLE_E_RESTARTED);
    assert_ok(try_begin(other, box(0, 0, 0, 0)));
    assert_int_equal(begin(holder, box(0, 0, 0, 0))->count, 0);
    jostle_store_close(holder), jostle_store_close(other);
}

/* ---- Queues */

static void waiters_are_served_in_order(void **state) {
    start_daemon(*state, NULL);
    jostle_store *west = open_test_store(), *east = open_test_store(), *observer = open_test_store();
    commit_entity(west, 1, 5, 5);
    jostle_region *first = begin(west, box(0, 0, 0, 0)), *second = begin(east, box(20, 0, 20, 0));
    pid_t waiters[3];
    for (uint32_t i = 0; i < COUNT_OF(waiters); i++) {
        waiters[i] = fork_client(claim_and_append_digit, i + 1);
        AWAIT(count_claims(observer, CLAIM_AWAITED) == i + 1);
    }
    end(first);
    assert_fails(try_begin(west, box(0, 0, 0, 0)), JOSTLE_E_CONFLICT,
                 "has waited for the chunks from (0, 0) to (30, 10)");
    assert_ok(try_begin(west, box(30, 0, 30, 0)));
    /* This thread holds a claim that the first waiter needs, so queueing behind that waiter would deadlock.
     */
    assert_ok(try_begin(west, waiting_box(10, 10)));
    end(second);
    for (uint32_t i = 0; i < COUNT_OF(waiters); i++) assert_int_equal(await_exit(waiters[i]), 0);
    assert_int_equal(stored(west, 1).team, 123);
    jostle_store_close(west), jostle_store_close(east), jostle_store_close(observer);
}

/* ---- Evictions */

static void a_holder_that_is_stopped_is_named_and_can_be_evicted(void **state) {
    char message[64];
    uint32_t count = 0;
    start_daemon(*state, NULL);
    jostle_store *store = open_test_store(), *bystander = open_test_store();
    const pid_t holder = fork_client(hold_claim_forever, 0);
    jostle_region *region = begin(bystander, box(50, 0, 50, 0));
    AWAIT(count_claims(store, CLAIM_HELD) == 2);
    assert_int_equal(kill(holder, SIGSTOP), 0);
    (void)snprintf(message, sizeof message, "process %d has claimed", holder);
    assert_fails(try_begin(store, box(0, 0, 0, 0)), JOSTLE_E_CONFLICT, message);
    assert_ok(store_evict(store, (uint64_t)holder, &count));
    assert_int_equal(count, 1);
    crash(*state);
    assert_ok(try_begin(store, box(0, 0, 0, 0)));
    end(region);
    kill_child(holder);
    jostle_store_close(store), jostle_store_close(bystander);
}

static void an_evicted_claim_commits_nothing_and_its_handle_stays_usable(void **state) {
    uint32_t count = 0;
    start_daemon(*state, NULL);
    jostle_store *holder = open_test_store(), *other = open_test_store();
    for (int fills = 0; fills < 2; fills++) {
        jostle_region *region = begin(holder, box(0, 0, 0, 0));
        spawn(region, 1, 0, 0);
        assert_ok(jostle_region_fill_frame(region, &frame));
        assert_ok(store_evict(other, EVERY_PROCESS, &count));
        if (fills) assert_fails(jostle_region_fill_frame(region, &frame), JOSTLE_E_CONFLICT, "evicted");
        assert_fails(jostle_region_end(region, NULL), JOSTLE_E_CONFLICT, "evicted");
    }
    commit_entity(holder, 2, 0, 0);
    assert_intact(other, 1);
    jostle_store_close(holder), jostle_store_close(other);
}

/* ---- Ghosts */

static jostle_region *begin_with_apron(jostle_store *store, double x) {
    jostle_region_options area = box(x, 0, x, 0);
    area.apron = 3;
    return begin(store, area);
}

static bool is_in_frame(const jostle_region *region, uint64_t id) {
    assert_ok(jostle_region_fill_frame(region, &frame));
    return !(frame.agents[agent_of(region, id) - region->agents].flags & JOSTLE_AGENT_DISABLED);
}

static void remove_entity(jostle_store *store, uint64_t id) {
    const jostle_agent agent = stored(store, id);
    jostle_region *region = begin(store, box(agent.position[0], 0, agent.position[0], 0));
    assert_ok(jostle_region_remove(region, (uint32_t)(agent_of(region, id) - region->agents)));
    end(region);
}

static void a_ghost_is_left_out_once_its_entity_is_removed_or_far_away(void **state) {
    start_daemon(*state, NULL);
    jostle_store *west = open_test_store(), *east = open_test_store();
    for (uint64_t id = 1; id <= 5; id++) commit_entity(east, id, 11, (double)id);
    assert_ok(jostle_store_sync(east));
    jostle_region *watching = begin_with_apron(west, 0), *changing = begin(east, box(10, 0, 10, 0));
    assert_ok(jostle_region_remove(changing, (uint32_t)(agent_of(changing, 1) - changing->agents)));
    agent_of(changing, 2)->position[0] = 900;
    agent_of(changing, 3)->position[0] = 9;
    assert_true(is_in_frame(watching, 1));
    end(changing);
    assert_false(is_in_frame(watching, 1));
    assert_false(is_in_frame(watching, 2));
    assert_true(is_in_frame(watching, 3));

    assert_ok(jostle_store_sync(east));
    crash(*state);
    remove_entity(east, 4);
    assert_false(is_in_frame(watching, 4));
    assert_true(is_in_frame(watching, 5));
    remove_entity(east, 5);
    assert_false(is_in_frame(watching, 5));
    end(watching);
    commit_entity(east, 6, 11, 1);
    assert_true(is_in_frame(begin_with_apron(west, 0), 6));
    jostle_store_close(west), jostle_store_close(east);
}

static void a_walker_passes_where_a_removed_entity_stood(void **state) {
    start_daemon(*state, NULL);
    jostle_store *west = open_test_store(), *east = open_test_store();
    jostle_world *world = NULL;
    assert_ok(jostle_open(&(jostle_options){.size = sizeof(jostle_options), .max_agents = 8}, &world));
    commit_entity(west, 1, 9, 5), commit_entity(west, 2, 11, 5);
    jostle_region *region = begin_with_apron(west, 0);
    for (uint64_t sequence = 1; sequence <= 120; sequence++) {
        jostle_frame *begun = NULL;
        const jostle_output *output = NULL;
        if (sequence == 61) {
            assert_real_in_range(agent_of(region, 1)->position[0], -INFINITY, 10.3);
            remove_entity(east, 2);
        }
        assert_ok(jostle_begin_frame(world, &begun));
        assert_ok(jostle_region_fill_frame(region, begun));
        begun->handoffs[1] = (jostle_handoff){{3}, 10, {0}, 0};
        assert_ok(jostle_submit(world, NULL));
        assert_ok(jostle_wait(world, sequence, -1, &output));
        jostle_apply(region->agents, output->results, output->agent_count);
    }
    assert_real_in_range(agent_of(region, 1)->position[0], 12, INFINITY);
    jostle_close(world);
    jostle_store_close(west), jostle_store_close(east);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_claim_and_its_region_outlive_a_crash),
        DAEMON_TEST(a_claim_and_its_region_outlive_a_clean_stop),
        DAEMON_TEST(an_optimistic_region_cannot_slip_past_a_claim_while_the_daemon_stops),
        DAEMON_TEST(a_refused_resize_leaves_regions_open),
        DAEMON_TEST(an_orphaned_claim_is_freed_when_its_holder_dies_or_abandons_it),
        DAEMON_TEST(a_holder_that_has_read_lost_commits_is_told_at_its_next_frame),
        DAEMON_TEST(waiters_are_served_in_order),
        DAEMON_TEST(a_holder_that_is_stopped_is_named_and_can_be_evicted),
        DAEMON_TEST(an_evicted_claim_commits_nothing_and_its_handle_stays_usable),
        DAEMON_TEST(a_ghost_is_left_out_once_its_entity_is_removed_or_far_away),
        DAEMON_TEST(a_walker_passes_where_a_removed_entity_stood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
