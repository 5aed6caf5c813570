/* Checks that the daemon isolates users from each other and applies their quotas. It identifies a game by its
 * effective user id at connection, so these tests run as root and switch users with seteuid. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/fixture.h"
#include "tests/support/namespaces.h"
#include "tests/support/peer.h"
#include "tests/support/test_level.h"
#include "tests/support/walker.h"

enum { ROOT = 0, ONE_USER = 61001, OTHER_USER = 61002, NOBODY = 65534 };

static const jostle_options defaults = {0};

static void become(uid_t user) {
    assert_int_equal(seteuid(ROOT), 0);
    assert_int_equal(seteuid(user), 0);
}

static void require_root(void) {
    skip_unless(getuid() == ROOT && seteuid(ONE_USER) >= 0, "root");
    become(ROOT);
}

static void open_to_everyone(const struct test_daemon *daemon) {
    assert_int_equal(chmod(daemon->folder, 0711), 0);
    assert_int_equal(chmod(daemon->socket, 0666), 0);
}

static void start_for_everyone(struct test_daemon *daemon, const char *yaml) {
    require_root();
    start_daemon(daemon, yaml);
    open_to_everyone(daemon);
}

/* Starts the daemon in a user namespace that maps only root, so it cannot tell other users apart. */
static void start_in_user_namespace(struct test_daemon *daemon, const char *yaml) {
    require_root();
    require_namespaces();
    test_daemon_start(daemon, &(struct test_daemon_options){.yaml = yaml, .before_exec = enter_namespaces});
    open_to_everyone(daemon);
}

static void restart_for_everyone(struct test_daemon *daemon) {
    become(ROOT);
    test_daemon_kill(daemon);
    start_for_everyone(daemon, NULL);
}

static int tear_down(void **state) {
    if (getuid() == ROOT) become(ROOT);
    return fixture_tear_down(state);
}

static struct walker open_as(uid_t user, jostle_options options) {
    become(user);
    return walker_open(user + 1, user % 10 * 2.0, options);
}

static jostle_status try_as(uid_t user, jostle_options options) {
    become(user);
    return try_open(options);
}

static void a_name_is_open_only_to_its_creators_user_unless_it_is_shared(void **state) {
    start_for_everyone(*state, "shared_names: [plaza, \"lobby-*\"]");
    const struct {
        const char *name;
        jostle_status status;
    } cases[] = {{"keep", JOSTLE_E_DENIED}, {"plaza", JOSTLE_OK},       {"plaza2", JOSTLE_E_DENIED},
                 {"lobby-7", JOSTLE_OK},    {"lobby", JOSTLE_E_DENIED}, {"*", JOSTLE_E_DENIED}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const jostle_options named = {.name = cases[i].name};
        const struct walker creator = open_as(ONE_USER, named);
        assert_ok(try_as(ONE_USER, named));
        assert_status(try_as(ROOT, named), cases[i].status);
        assert_status(try_as(OTHER_USER, named), cases[i].status);
        if (cases[i].status) assert_contains(jostle_last_error(), "belongs to another user");
        jostle_close(creator.world);
        assert_ok(try_as(OTHER_USER, named));
    }
}

static void another_user_who_opens_the_name_during_a_restart_gets_a_separate_world(void **state) {
    start_for_everyone(*state, NULL);
    struct walker member = open_as(ONE_USER, defaults);
    walker_step(&member);
    restart_for_everyone(*state);
    struct walker other_user = open_as(OTHER_USER, defaults);
    become(ONE_USER);
    assert_int_equal(walker_step(&member)->member_count, 1);
    struct walker joiner = walker_open(5, 9, defaults);
    assert_int_equal(step_together(&joiner, &member)->tick, 3);
    assert_int_equal(walker_step(&other_user)->tick, 1);
    jostle_close(member.world);
    jostle_close(joiner.world);
    jostle_close(other_user.world);
}

static void members_stay_together_when_their_name_is_no_longer_shared(void **state) {
    start_for_everyone(*state, "shared_names: [walk]");
    struct walker first = open_as(ONE_USER, defaults), second = open_as(OTHER_USER, defaults);
    restart_for_everyone(*state);
    become(ONE_USER);
    walker_submit(&first);
    await_frame_blocked_by(&first, (uint32_t)getpid());
    become(OTHER_USER);
    assert_int_equal(walker_step(&second)->member_count, 2);
    jostle_close(first.world);
    jostle_close(second.world);
}

static void a_user_cannot_exceed_its_quota(void **state) {
    start_for_everyone(*state, "per_user: {agents: 100, worlds: 1, clients: 2, blasts: 200}");
    const struct walker first = open_as(ONE_USER, (jostle_options){.max_agents = 70});
    assert_fails(try_as(ONE_USER, (jostle_options){.max_agents = 1}), JOSTLE_E_CAPACITY,
                 "user 61001 has its limit of 1 worlds; raise per_user.worlds");
    assert_fails(try_as(ONE_USER, (jostle_options){.name = "walk", .max_agents = 31}), JOSTLE_E_CAPACITY,
                 "room for 30 more of its 100; ask for fewer, or raise per_user.agents");
    assert_fails(try_as(ONE_USER, (jostle_options){.name = "walk", .max_agents = 1, .max_blasts = 137}),
                 JOSTLE_E_CAPACITY, "per_user.blasts");
    const struct walker second = open_as(ONE_USER, (jostle_options){.max_agents = 29});
    assert_fails(try_as(ONE_USER, (jostle_options){.name = "walk", .max_agents = 1}), JOSTLE_E_CAPACITY,
                 "per_user.clients");
    assert_ok(try_as(OTHER_USER, defaults));
    jostle_close(first.world);
    jostle_close(second.world);
    assert_ok(try_as(ONE_USER, defaults));
}

static void by_default_a_user_leaves_a_quarter_to_others(void **state) {
    static const struct {
        const char *yaml, *key;
    } cases[] = {{"capacity: {agents: 200}", "per_user.agents"},
                 {"capacity: {worlds: 2}", "per_user.worlds"},
                 {"capacity: {clients: 2}", "per_user.clients"},
                 {"capacity: {blasts: 20}", "per_user.blasts"},
                 {"capacity: {world_mib: 32}", "per_user.world_mib"}};
    const jostle_options half = {.max_agents = 100, .max_blasts = 10};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start_for_everyone(*state, cases[i].yaml);
        const struct walker first = open_as(ONE_USER, half);
        assert_fails(try_as(ONE_USER, half), JOSTLE_E_CAPACITY, cases[i].key);
        assert_ok(try_as(OTHER_USER, half));
        jostle_close(first.world);
        assert_ok(try_as(ONE_USER, defaults));
        const struct walker root_member = open_as(ROOT, half);
        assert_ok(try_as(ROOT, half));
        jostle_close(root_member.world);
        test_daemon_stop(*state);
    }
}

static void by_default_a_user_leaves_a_quarter_of_the_levels_memory(void **state) {
    enum { SIDE = 37 }; /* a test level of this size takes two thirds of a MiB */
    start_for_everyone(*state, "capacity: {level_mib: 2}");
    const struct walker user = open_as(ONE_USER, defaults),
                        root = open_as(ROOT, (jostle_options){.name = "other"});
    jostle_level *level = NULL;
    assert_ok(test_level_create(user.world, SIDE, 1, &level));
    assert_fails(test_level_create(user.world, SIDE, 2, &level), JOSTLE_E_CAPACITY, "per_user.level_mib");
    assert_ok(test_level_create(root.world, SIDE, 1, &level));
    assert_ok(test_level_create(root.world, SIDE, 2, &level));
    jostle_close(user.world);
    jostle_close(root.world);
}

static void each_distinct_level_counts_once_toward_a_users_quota(void **state) {
    enum { SIDE = 37 }; /* a test level of this size takes two thirds of a MiB */
    start_for_everyone(*state, "per_user: {level_mib: 1}");
    const struct walker first = open_as(ONE_USER, defaults), second = open_as(ONE_USER, defaults),
                        other = open_as(OTHER_USER, (jostle_options){.name = "other"});
    jostle_level *level = NULL;
    assert_ok(test_level_create(first.world, SIDE, 1, &level));
    assert_ok(test_level_create(second.world, SIDE, 1, &level));
    assert_fails(test_level_create(second.world, SIDE, 2, &level), JOSTLE_E_CAPACITY, "user 61001 holds");
    assert_fails(test_level_create(other.world, 240, 2, &level), JOSTLE_E_CAPACITY, "per_user.level_mib");
    assert_int_equal(summary_of(*state).level_count, 1);
    assert_ok(test_level_create(other.world, SIDE, 2, &level));
    jostle_close(first.world);
    jostle_close(second.world);
    jostle_close(other.world);
}

static void a_user_who_floods_the_socket_evicts_only_its_own_connections(void **state) {
    start_for_everyone(*state, NULL);
    become(ONE_USER);
    const int slow = peer_connect(*state);
    become(OTHER_USER);
    int flood[300];
    for (size_t i = 0; i < COUNT_OF(flood); i++) flood[i] = peer_connect(*state);
    expect_refusal(flood[0], JOSTLE_E_UNAVAILABLE, "too many connections");
    const struct hello hello = peer_hello(1);
    assert_int_equal(message_send(slow, &hello, sizeof hello), 0);
    expect_message(slow, MESSAGE_WELCOME);
    close(slow);
    for (size_t i = 0; i < COUNT_OF(flood); i++) close(flood[i]);
}

static void an_unmapped_user_has_only_private_worlds_and_shared_names(void **state) {
    start_in_user_namespace(*state, "shared_names: [walk]");
    const jostle_options unshared = {.name = "keep"};
    assert_fails(try_as(ONE_USER, unshared), JOSTLE_E_DENIED, "user namespace does not map this user");
    assert_ok(try_as(ONE_USER, defaults));
    struct walker first = open_as(ONE_USER, defaults), second = open_as(OTHER_USER, defaults);
    assert_int_equal(step_together(&first, &second)->member_count, 2);
    const struct walker mapped = open_as(ROOT, unshared);
    assert_fails(try_as(ONE_USER, unshared), JOSTLE_E_DENIED, "user namespace does not map this user");

    become(ROOT);
    (void)test_daemon_reload(*state, "shared_names: []");
    assert_status(try_as(OTHER_USER, (jostle_options){.name = "walk"}), JOSTLE_E_DENIED);
    jostle_close(first.world);
    jostle_close(second.world);
    jostle_close(mapped.world);
}

static void a_restart_gives_an_unmapped_user_no_unshared_name(void **state) {
    start_in_user_namespace(*state, "shared_names: [walk]");
    struct walker member = open_as(ONE_USER, defaults);
    walker_step(&member);
    become(ROOT);
    test_daemon_kill(*state);
    start_in_user_namespace(*state, NULL);
    become(ONE_USER);
    walker_submit(&member);
    assert_fails(jostle_wait(member.world, member.sequence, TEST_TIMEOUT_MS, NULL), JOSTLE_E_DENIED,
                 "does not map this user");
    jostle_close(member.world);
}

static void the_user_nobody_owns_names_where_every_user_is_mapped(void **state) {
    char map[64] = "";
    FILE *file = fopen("/proc/self/uid_map", "re");
    const bool is_mapped = !file || (fgets(map, sizeof map, file) && strstr(map, " 4294967295"));
    if (file) (void)fclose(file);
    skip_unless(is_mapped, "all-uids-mapped");
    start_for_everyone(*state, NULL);
    const struct walker creator = open_as(NOBODY, defaults);
    assert_ok(try_as(NOBODY, (jostle_options){.name = "walk"}));
    jostle_close(creator.world);
}

#define USERS_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        USERS_TEST(a_name_is_open_only_to_its_creators_user_unless_it_is_shared),
        USERS_TEST(another_user_who_opens_the_name_during_a_restart_gets_a_separate_world),
        USERS_TEST(members_stay_together_when_their_name_is_no_longer_shared),
        USERS_TEST(a_user_cannot_exceed_its_quota),
        USERS_TEST(by_default_a_user_leaves_a_quarter_to_others),
        USERS_TEST(by_default_a_user_leaves_a_quarter_of_the_levels_memory),
        USERS_TEST(each_distinct_level_counts_once_toward_a_users_quota),
        USERS_TEST(a_user_who_floods_the_socket_evicts_only_its_own_connections),
        USERS_TEST(an_unmapped_user_has_only_private_worlds_and_shared_names),
        USERS_TEST(a_restart_gives_an_unmapped_user_no_unshared_name),
        USERS_TEST(the_user_nobody_owns_names_where_every_user_is_mapped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
