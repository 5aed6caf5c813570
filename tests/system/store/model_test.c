/* Clients make random edits while they and the daemon are killed at random. Every result must match the
 * reference model.
 * Usage: model_test [STEPS [SEED]] */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/random.h"
#include "tests/system/store/model.h"

enum { CLIENT_COUNT = 4, HISTORY_LENGTH = 64 };
static const char settings[] = "store: {memory_mib: 1}"; /* a third of what the entities need */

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
    uint32_t conflict_count, crash_count, lost_count, killed_count, resumed_count;
};

static struct model *current_model(struct run *run) { return &run->history[run->commit % HISTORY_LENGTH]; }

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
    assert_region_is(region, &all, current_model(run));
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
        if (!current_model(run)->entities[id].agent.id && !read->entities[id].agent.id)
            edit->spawned_ids[edit->spawn_count++] = id;
}

static void begin_region(struct run *run, struct client *client) {
    client->edit = plan_edit();
    const jostle_region_options options = edit_options(&client->edit);
    const bool is_taken = !client->edit.is_optimistic && span_chunks(client->edit.span) & claimed_chunks(run);
    assert_status(jostle_store_begin(client->store, &options, &client->region),
                  is_taken ? JOSTLE_E_CONFLICT : JOSTLE_OK);
    if (is_taken) return;
    assert_region_is(client->region, &client->edit, current_model(run));
    client->read = *current_model(run);
    client->changed_chunks = 0;
}

static void commit_model(struct run *run, const struct edit *edit, const struct model *read) {
    struct model *next = &run->history[(run->commit + 1) % HISTORY_LENGTH];
    *next = *current_model(run);
    const uint64_t changed = edit_model(edit, read, next);
    run->commit += changed != 0;
    for (uint32_t i = 0; i < CLIENT_COUNT; i++) run->clients[i].changed_chunks |= changed;
}

/* Call this once for each crash. */
static void roll_back_to(struct run *run, uint64_t kept) {
    assert_in_range(kept, run->synced_commit, run->commit);
    run->crash_count++;
    run->lost_count += kept < run->commit;
    run->commit = run->synced_commit = kept;
}

static bool spawns_used_id(struct run *run, const struct edit *edit) {
    for (uint32_t i = 0; i < edit->spawn_count; i++)
        if (current_model(run)->entities[edit->spawned_ids[i]].agent.id) return true;
    return false;
}

/* Returns false if a crash got in the way. A claim continues under the next daemon, where the loss of a
 * commit may have brought back an id that the region spawns. */
static bool end_region(struct run *run, struct client *client) {
    const struct edit *edit = &client->edit;
    uint64_t commit = 0;
    plan_spawns(run, &client->edit, &client->read);
    edit_region(edit, client->region);
    const jostle_status status = jostle_region_end(client->region, &commit);
    const jostle_store_info *info = jostle_store_get_info(client->store);
    if (info->restart_count > run->crash_count) roll_back_to(run, info->kept_commit);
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

/* The client may die before its begin, while it holds its claim, during its end, or afterwards. */
static void kill_a_client(struct run *run) {
    struct edit edit = plan_edit();
    edit.is_optimistic = false;
    if (span_chunks(edit.span) & claimed_chunks(run)) return;
    plan_spawns(run, &edit, current_model(run));
    int ready[2];
    assert_int_equal(pipe(ready), 0);
    const pid_t child = fork_child();
    if (child == 0) {
        jostle_region *region = begin(open_test_store(), edit_options(&edit));
        close(ready[1]);
        edit_region(&edit, region);
        end(region);
        for (;;) pause();
    }
    close(ready[1]);
    await_fd(ready[0]);
    close(ready[0]);
    usleep(random_below(&seed, 600));
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(await_exit(child), 128 + SIGKILL);
    AWAIT(refreshed(run->observer)->handle_count == CLIENT_COUNT + 1);
    if (refreshed(run->observer)->commit > run->commit) commit_model(run, &edit, current_model(run));
    run->killed_count++;
}

struct final_calls {
    struct run *run;
    struct client *client;
    bool syncs;
};

static void *end_and_sync(void *context) {
    const struct final_calls *calls = context;
    struct run *run = calls->run;
    if (end_region(run, calls->client) && calls->syncs &&
        jostle_store_sync(calls->client->store) == JOSTLE_OK)
        run->synced_commit = run->commit;
    return NULL;
}

/* A client gets JOSTLE_E_RESTARTED exactly if it has lost something. It keeps its claim unless it has seen
 * commits that were lost. */
static void check_client_after_crash(struct run *run, struct client *client, uint64_t kept) {
    const jostle_store_info *info = jostle_store_get_info(client->store);
    const bool has_lost = info->restart_count < run->crash_count &&
                          ((client->region && client->edit.is_optimistic) || info->commit > kept);
    assert_status(jostle_store_refresh(client->store), has_lost ? JOSTLE_E_RESTARTED : JOSTLE_OK);
    assert_int_equal(info->kept_commit, kept);
    if (has_lost) client->region = NULL;
    run->resumed_count += client->region != NULL;
}

/* Kills the daemon at about the time when a client ends its region and syncs. */
static void crash_the_daemon(struct run *run, struct client *client) {
    struct final_calls calls = {run, client, random_below(&seed, 2)};
    const uint32_t delay_us = random_below(&seed, 1U << random_below(&seed, 15));
    const uint32_t crash_count = run->crash_count;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, end_and_sync, &calls), 0);
    usleep(delay_us);
    test_daemon_kill(run->daemon);
    start_daemon(run->daemon, settings);
    pthread_join(thread, NULL);

    (void)jostle_store_refresh(run->observer);
    const uint64_t kept = refreshed(run->observer)->kept_commit;
    if (run->crash_count == crash_count) roll_back_to(run, kept);
    for (uint32_t i = 0; i < CLIENT_COUNT; i++) check_client_after_crash(run, &run->clients[i], kept);
}

/* ---- The run */

static void find_an_entity(struct run *run, const struct client *client) {
    const uint32_t id = 1 + random_below(&seed, MODEL_IDS);
    const jostle_agent *expected = &current_model(run)->entities[id].agent;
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
        kill_a_client(run);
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
    run.observer = open_test_store();
    for (uint32_t i = 0; i < MODEL_COMPONENTS; i++)
        define(run.observer, (const char[]){(char)('a' + i), 0}, model_component_bytes[i]);
    run.commit = run.synced_commit = refreshed(run.observer)->commit;
    for (uint32_t i = 0; i < CLIENT_COUNT; i++) run.clients[i].store = open_test_store();
    for (uint32_t step = 0; step < step_count; step++) take_a_step(&run);
    compare_everything(&run);
    assert_intact(run.observer, refreshed(run.observer)->entity_count);
    print_message("Seed %" PRIu64 ": %" PRIu64 " commits and %" PRIu64
                  " entities are left after %u conflicts, %u killed clients and %u crashes, of which %u lost "
                  "commits; %u claims were kept through one.\n",
                  first_seed, run.commit, refreshed(run.observer)->entity_count, run.conflict_count,
                  run.killed_count, run.crash_count, run.lost_count, run.resumed_count);
    assert_int_not_equal(run.conflict_count, 0);
    assert_int_not_equal(run.killed_count, 0);
    assert_int_not_equal(run.crash_count, 0);
    assert_int_not_equal(run.resumed_count, 0);
    for (uint32_t i = 0; i < CLIENT_COUNT; i++) jostle_store_close(run.clients[i].store);
    jostle_store_close(run.observer);
}

int main(int argc, char **argv) {
    if (argc > 1) step_count = (uint32_t)strtoul(argv[1], NULL, 10);
    if (argc > 2) first_seed = seed = strtoull(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {DAEMON_TEST(the_store_always_equals_the_model_at_a_permitted_commit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
