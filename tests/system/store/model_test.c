/* Clients work at random while they and the daemon are killed. Every answer must be the model's.
 * Usage: model_test [STEPS [SEED]] */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/random.h"
#include "tests/system/store/model.h"

enum { CLIENT_COUNT = 4, HISTORY_LENGTH = 64 };
static const char settings[] = "store: {memory_mib: 1}"; /* a third of what the entities take */

static uint32_t step_count = 1200;
static uint64_t first_seed = 1, seed = 1;

struct client {
    jostle_store *store;
    jostle_region *region; /* NULL if it has none open */
    struct edit edit;
    struct model read;
    uint64_t changed_chunks; /* since its begin */
};

struct run {
    struct test_daemon *daemon;
    struct client clients[CLIENT_COUNT];
    jostle_store *observer;
    uint64_t commit, synced_commit;
    struct model history[HISTORY_LENGTH]; /* by commit */
    uint32_t conflict_count, crash_count, lost_count, murder_count, resumed_count;
};

static struct model *present(struct run *run) { return &run->history[run->commit % HISTORY_LENGTH]; }

static uint64_t claimed_chunks(const struct run *run) {
    uint64_t chunks = 0;
    for (const struct client *client = run->clients; client < run->clients + CLIENT_COUNT; client++)
        if (client->region && !client->edit.is_optimistic) chunks |= span_chunks(client->edit.span);
    return chunks;
}

static void compare_everything(struct run *run) {
    const struct edit all = {.span = {{-5000, -5000}, {5000, 5000}}, .is_optimistic = true};
    jostle_region *region = begin(run->observer, edit_options(&all));
    assert_int_equal(region->commit, run->commit);
    assert_region_is(region, &all, present(run));
    jostle_region_abandon(region);
}

static void sync_store(struct run *run) {
    assert_ok(jostle_store_sync(run->observer));
    run->synced_commit = run->commit;
}

/* ---- Regions */

static struct edit plan_edit(void) {
    struct edit edit = {.seed = random_next(&seed),
                        .has_apron = random_below(&seed, 2),
                        .is_optimistic = random_below(&seed, 2)};
    for (int axis = 0; axis < 2; axis++) {
        edit.span.min[axis] = (int)random_below(&seed, MODEL_SIDE);
        edit.span.max[axis] = edit.span.min[axis] + (int)random_below(&seed, 3);
        if (edit.span.max[axis] >= MODEL_SIDE) edit.span.max[axis] = MODEL_SIDE - 1;
    }
    return edit;
}

static void plan_spawns(struct run *run, struct edit *edit, const struct model *read) {
    const uint32_t first = random_below(&seed, MODEL_IDS), tries = random_below(&seed, 3) * 20;
    for (uint32_t id = first + 1; id <= first + tries && id <= MODEL_IDS; id++)
        if (!present(run)->entities[id].agent.id && !read->entities[id].agent.id)
            edit->spawned_ids[edit->spawn_count++] = id;
}

static void begin_region(struct run *run, struct client *client) {
    client->edit = plan_edit();
    const jostle_region_options options = edit_options(&client->edit);
    const bool is_taken = !client->edit.is_optimistic && span_chunks(client->edit.span) & claimed_chunks(run);
    assert_status(jostle_store_begin(client->store, &options, &client->region),
                  is_taken ? JOSTLE_E_CONFLICT : JOSTLE_OK);
    if (is_taken) return;
    assert_region_is(client->region, &client->edit, present(run));
    client->read = *present(run);
    client->changed_chunks = 0;
}

static void commit_model(struct run *run, const struct edit *edit, const struct model *read) {
    struct model *next = &run->history[(run->commit + 1) % HISTORY_LENGTH];
    *next = *present(run);
    const uint64_t changed = edit_model(edit, read, next);
    run->commit += changed != 0;
    for (uint32_t i = 0; i < CLIENT_COUNT; i++) run->clients[i].changed_chunks |= changed;
}

/* Once for each crash. */
static void go_back_to(struct run *run, uint64_t kept) {
    assert_in_range(kept, run->synced_commit, run->commit);
    run->crash_count++;
    run->lost_count += kept < run->commit;
    run->commit = run->synced_commit = kept;
}

static bool spawns_used_id(struct run *run, const struct edit *edit) {
    for (uint32_t i = 0; i < edit->spawn_count; i++)
        if (present(run)->entities[edit->spawned_ids[i]].agent.id) return true;
    return false;
}

/* False if the daemon was lost instead. A claim goes on with the next daemon, where a lost commit may have
 * brought back an id that it spawns. */
static bool end_region(struct run *run, struct client *client) {
    const struct edit *edit = &client->edit;
    uint64_t commit = 0;
    plan_spawns(run, &client->edit, &client->read);
    edit_region(edit, client->region);
    const jostle_status status = jostle_region_end(client->region, &commit);
    const jostle_store_info *info = jostle_store_get_info(client->store);
    if (info->restart_count > run->crash_count) go_back_to(run, info->kept_commit);
    jostle_region_abandon(client->region);
    client->region = NULL;
    if (status == JOSTLE_E_RESTARTED || (status == JOSTLE_E_INVALID && spawns_used_id(run, edit)))
        return false;
    const bool conflicts = edit->is_optimistic && (client->changed_chunks & edit_read_chunks(edit) ||
                                                   claimed_chunks(run) & span_chunks(edit->span));
    assert_status(status, conflicts ? JOSTLE_E_CONFLICT : JOSTLE_OK);
    run->conflict_count += conflicts;
    if (conflicts) return true;
    commit_model(run, edit, &client->read);
    assert_int_equal(commit, run->commit);
    return true;
}

/* ---- Killing */

/* It may die before its begin, while it holds its claim, in the middle of its end, or after it. */
static void murder_a_client(struct run *run) {
    struct edit edit = plan_edit();
    edit.is_optimistic = false;
    if (span_chunks(edit.span) & claimed_chunks(run)) return;
    plan_spawns(run, &edit, present(run));
    int ready[2];
    assert_int_equal(pipe(ready), 0);
    const pid_t child = fork_child();
    if (child == 0) {
        jostle_region *region = begin(open_land(), edit_options(&edit));
        close(ready[1]);
        edit_region(&edit, region);
        end(region);
        for (;;) pause();
    }
    close(ready[1]);
    await_fd(ready[0]);
    close(ready[0]);
    usleep(random_below(&seed, 600));
    assert_true(kill(child, SIGKILL) == 0 && await_exit(child) == 128 + SIGKILL);
    AWAIT(refreshed(run->observer)->handle_count == CLIENT_COUNT + 1);
    if (refreshed(run->observer)->commit > run->commit) commit_model(run, &edit, present(run));
    run->murder_count++;
}

struct last_words {
    struct run *run;
    struct client *client;
    bool syncs;
};

static void *end_and_sync(void *context) {
    const struct last_words *words = context;
    struct run *run = words->run;
    if (end_region(run, words->client) && words->syncs &&
        jostle_store_sync(words->client->store) == JOSTLE_OK)
        run->synced_commit = run->commit;
    return NULL;
}

/* Each client hears of it exactly if it has lost something. A claim is kept unless commits are lost with it.
 */
static void take_stock(struct run *run, struct client *client, uint64_t kept) {
    const jostle_store_info *info = jostle_store_get_info(client->store);
    const bool has_lost = info->restart_count < run->crash_count &&
                          ((client->region && client->edit.is_optimistic) || info->commit > kept);
    assert_status(jostle_store_refresh(client->store), has_lost ? JOSTLE_E_RESTARTED : JOSTLE_OK);
    assert_int_equal(info->kept_commit, kept);
    if (has_lost) client->region = NULL;
    run->resumed_count += client->region != NULL;
}

/* The daemon dies about when a client ends its region and has that saved. */
static void crash_the_daemon(struct run *run, struct client *client) {
    struct last_words words = {run, client, random_below(&seed, 2)};
    const uint32_t delay_us = random_below(&seed, 1U << random_below(&seed, 15));
    const uint32_t crash_count = run->crash_count;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, end_and_sync, &words), 0);
    usleep(delay_us);
    test_daemon_kill(run->daemon);
    start_daemon(run->daemon, settings);
    pthread_join(thread, NULL);

    (void)jostle_store_refresh(run->observer);
    const uint64_t kept = refreshed(run->observer)->kept_commit;
    if (run->crash_count == crash_count) go_back_to(run, kept);
    for (uint32_t i = 0; i < CLIENT_COUNT; i++) take_stock(run, &run->clients[i], kept);
}

/* ---- The run */

static void find_an_entity(struct run *run, const struct client *client) {
    const uint32_t id = 1 + random_below(&seed, MODEL_IDS);
    const jostle_agent *expected = &present(run)->entities[id].agent;
    jostle_agent found;
    assert_status(jostle_store_find(client->store, id, &found),
                  expected->id ? JOSTLE_OK : JOSTLE_E_NOT_FOUND);
    if (expected->id) assert_memory_equal(&found, expected, sizeof found);
}

static void take_a_step(struct run *run) {
    struct client *client = &run->clients[random_below(&seed, CLIENT_COUNT)];
    const uint32_t choice = random_below(&seed, 100);
    find_an_entity(run, client);
    if (choice < 2 || run->commit - run->synced_commit > HISTORY_LENGTH - 3) {
        sync_store(run);
    } else if (choice < 5) {
        murder_a_client(run);
        compare_everything(run);
    } else if (!client->region) {
        begin_region(run, client);
    } else if (choice < 9) {
        crash_the_daemon(run, client);
        compare_everything(run);
    } else if (choice < 15) {
        jostle_region_abandon(client->region);
        client->region = NULL;
    } else {
        assert_true(end_region(run, client));
    }
}

static void the_store_always_equals_the_model_at_a_permitted_commit(void **state) {
    static struct run run;
    run.daemon = *state;
    start_daemon(run.daemon, settings);
    run.observer = open_land();
    for (uint32_t i = 0; i < MODEL_COMPONENTS; i++)
        define(run.observer, (const char[]){(char)('a' + i), 0}, model_component_bytes[i]);
    run.commit = run.synced_commit = refreshed(run.observer)->commit;
    for (uint32_t i = 0; i < CLIENT_COUNT; i++) run.clients[i].store = open_land();
    for (uint32_t step = 0; step < step_count; step++) take_a_step(&run);
    compare_everything(&run);
    assert_sound(run.observer, refreshed(run.observer)->entity_count);
    print_message("Seed %" PRIu64 ": %" PRIu64 " commits and %" PRIu64
                  " entities are left after %u conflicts, %u killed clients and %u crashes, of which %u cost "
                  "commits; %u claims were kept through one.\n",
                  first_seed, run.commit, refreshed(run.observer)->entity_count, run.conflict_count,
                  run.murder_count, run.crash_count, run.lost_count, run.resumed_count);
    assert_true(run.conflict_count > 0 && run.murder_count > 0 && run.crash_count > 0 &&
                run.resumed_count > 0);
    for (uint32_t i = 0; i < CLIENT_COUNT; i++) jostle_store_close(run.clients[i].store);
    jostle_store_close(run.observer);
}

int main(int argc, char **argv) {
    if (argc > 1) step_count = (uint32_t)strtoul(argv[1], NULL, 10);
    if (argc > 2) first_seed = seed = strtoull(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {DAEMON_TEST(the_store_always_equals_the_model_at_a_permitted_commit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
