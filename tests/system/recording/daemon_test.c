/* Records real games through the daemon, with $JOSTLE_RECORD and with `jostlectl record`. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/recording/reader.h"
#include "client/lib/daemon/remote_recorder.h"
#include "shm/recording/file_name.h"
#include "tests/support/namespaces.h"
#include "tests/support/peer.h"
#include "tests/support/split_crowd.h"
#include "tests/support/test_level.h"
#include "tests/support/walker.h"
#include "tests/system/recording/support.h"

static const jostle_options defaults = {0};

static struct game open_recorded(const char *path, uint32_t agent_count, jostle_options options) {
    record_to(path);
    const struct game game = game_open(agent_count, options);
    record_to("");
    return game;
}

static jostle_status start_recorder(const struct test_daemon *daemon, struct remote_recorder *recorder,
                                    struct record_options options, int fd) {
    struct socket_path path;
    assert_ok(resolve_socket(daemon->socket, &path));
    return remote_recorder_start(recorder, &path, &options, fd);
}

static jostle_status finish_recorder(struct remote_recorder *recorder) {
    remote_recorder_stop(recorder);
    const jostle_status status = remote_recorder_wait(recorder, RECORD_ENDED, timeout_end_ns());
    remote_recorder_close(recorder);
    return status;
}

/* ---- JOSTLE_RECORD */

static void a_recording_is_complete_when_jostle_close_returns(void **state) {
    start_daemon(*state, NULL);
    struct game game = open_recorded("a", 2500, (jostle_options){.substeps = 2});
    jostle_level *levels[2];
    for (uint32_t i = 0; i < 2; i++) assert_ok(test_level_create(game.world, 4, i, &levels[i]));
    uint64_t digests[4];
    for (size_t i = 0; i < COUNT_OF(digests); i++) {
        const struct busy_frame busy = fill_busy_frame(&game, i < 3 ? levels[i % 2] : NULL);
        const jostle_output *output;
        uint64_t sequence;
        assert_ok(jostle_submit(game.world, &sequence));
        assert_ok(jostle_wait(game.world, sequence, -1, &output));
        const jostle_frame *frame = busy.frame;
        const struct recording_frame expected = {.head = {.hash = output->hash,
                                                          .profile_count = 1,
                                                          .obstacle_count = 1,
                                                          .push_count = BUSY_PUSH_COUNT,
                                                          .blast_count = 1,
                                                          .query_count = frame->query_count,
                                                          .agent_count = frame->agent_count,
                                                          .solve_ns = output->solve_ns},
                                                 .profiles = frame->profiles,
                                                 .obstacles = frame->obstacles,
                                                 .pushes = busy.pushes,
                                                 .blasts = &busy.blast,
                                                 .queries = frame->queries,
                                                 .agents = frame->agents,
                                                 .handoffs = frame->handoffs,
                                                 .results = (void *)output->results};
        digests[i] = digest_frame(&expected);
        game_apply(&game, output);
    }
    game_close(&game);

    struct recording *recording = must_open("a");
    assert_true(recording_info(recording)->is_finished);
    assert_int_equal(recording_info(recording)->frame_count, 4);
    for (size_t i = 0; i < COUNT_OF(digests); i++) {
        struct recording_frame got = *must_read(recording, i);
        const struct recorded_frame head = got.head;
        assert_int_equal(head.tick, i + 1);
        assert_int_not_equal(head.pass_ns[PHASE_SUBSTEP], 0);
        assert_int_equal(got.members[0].pid, (uint32_t)getpid());
        got.head = (struct recorded_frame){.hash = head.hash,
                                           .profile_count = head.profile_count,
                                           .obstacle_count = head.obstacle_count,
                                           .push_count = head.push_count,
                                           .blast_count = head.blast_count,
                                           .query_count = head.query_count,
                                           .agent_count = head.agent_count,
                                           .solve_ns = head.solve_ns};
        assert_int_equal(digest_frame(&got), digests[i]);
    }
    recording_close(recording);
    test_daemon_stop(*state);
    assert_contains(ctl(0, "replay", "a", "--threads=3"), "Replayed 4 frames: every hash matches");
}

static void a_shared_world_is_recorded_as_one_process_would_have_played_it(void **state) {
    start_daemon(*state, NULL);
    record_to("w.jrec");
    struct split_crowd split_crowd = split_crowd_open(90, 2, defaults);
    split_crowd_play(&split_crowd, 3);
    split_crowd_join(&split_crowd);
    split_crowd_play(&split_crowd, 3);
    split_crowd_close(&split_crowd);
    assert_contains(ctl(0, "replay", "w.2.jrec"), "Replayed 6 frames");
    assert_contains(ctl(0, "diff", "w.2.jrec", "w.3.jrec"), "No difference in the 6 frames");
    assert_contains(ctl(0, "diff", "w.3.jrec", "w.4.jrec"), "Only A has 3 more frames");
    /* w.jrec is the private world. Its queries differ, because every member of the shared world repeats them
     * all. */
    assert_contains(ctl(1, "diff", "w.jrec", "w.2.jrec"), "No other difference in the 6 frames");
}

static void partial_and_refused_frames_are_marked(void **state) {
    start_daemon(*state, "physics: {straggler_timeout: 1ms}");
    record_to("a");
    struct walker first = walker_open(1, 0, defaults);
    record_to("");
    walker_step(&first);
    struct walker second = walker_open(2, 5, defaults);
    while (step_together(&first, &second)->flags & JOSTLE_OUTPUT_PARTIAL) {
    }
    const uint64_t partial_tick = walker_step(&first)->tick;
    jostle_close(second.world);
    jostle_frame *frame = walker_fill(&first);
    frame->profiles[frame->profile_count++] = jostle_default_profile(1);
    test_daemon_pause(*state);
    walker_send(&first);
    frame->profiles[0].friction = -1;
    test_daemon_resume(*state);
    assert_fails(jostle_wait(first.world, first.sequence, -1, NULL), JOSTLE_E_INVALID, "friction");
    walker_step(&first);
    jostle_close(first.world);

    struct recording *recording = must_open("a");
    const size_t index = recording_find(recording, partial_tick);
    const struct recording_frame *partial = must_read(recording, index);
    assert_true(partial->head.flags & FRAME_PARTIAL);
    assert_int_equal(partial->members[1].state, MEMBER_GHOSTED);
    assert_int_equal(partial->agents[1].id, 2);
    assert_true(partial->agents[1].flags & JOSTLE_AGENT_GHOST);
    assert_true(must_read(recording, index + 1)->head.flags & FRAME_REFUSED);
    recording_close(recording);
    assert_contains(ctl(0, "replay", "a"), "Skipped 1 frame that the daemon refused");
}

static void a_recording_replays_even_if_the_game_modifies_submitted_frames(void **state) {
    start_daemon(*state, NULL);
    struct game game = open_recorded("a", 3000, (jostle_options){.substeps = 1});
    for (int left = 8; left > 0; left--) {
        jostle_frame *frame = game_fill(&game);
        uint64_t sequence;
        assert_ok(jostle_submit(game.world, &sequence));
        while (jostle_wait(game.world, sequence, 0, NULL) == JOSTLE_E_TIMEOUT)
            for (uint32_t i = 0; i < frame->agent_count; i += 7) frame->agents[i].position[0] += 1e-6;
    }
    game_close(&game);
    assert_contains(ctl(0, "replay", "a"), "Replayed 8 frames");
}

static void a_game_that_dies_leaves_its_last_frame(void **state) {
    start_daemon(*state, NULL);
    const pid_t child = fork_child();
    if (child == 0) {
        struct game game = open_recorded("a", 5000, (jostle_options){.substeps = 1});
        game_play(&game, 3);
        (void)raise(SIGKILL);
    }
    assert_int_equal(await_exit(child), 128 + SIGKILL);
    AWAIT(frames_in("a") == 3);
}

static void a_recording_continues_across_daemon_restarts(void **state) {
    start_daemon(*state, NULL);
    struct game game = open_recorded("a", 50, defaults);
    jostle_level *level;
    assert_ok(test_level_create(game.world, 4, 1, &level));
    for (size_t run = 1; run <= 3; run++) {
        for (int left = 2; left > 0; left--) {
            uint64_t sequence;
            (void)fill_busy_frame(&game, level);
            assert_ok(jostle_submit(game.world, &sequence));
            game_finish(&game, sequence);
        }
        assert_status(jostle_check_recording(game.world), run < 3 ? JOSTLE_OK : JOSTLE_E_STORAGE);
        if (run == 1) {
            test_daemon_stop(*state);
        } else {
            AWAIT(frames_in("a") == 2 * run);
            test_daemon_kill(*state);
        }
        /* The last daemon refuses to record, and the game must continue all the same. */
        start_daemon(*state, run == 3 ? "capacity: {recordings: 0}" : NULL);
    }
    assert_fails(jostle_check_recording(game.world), JOSTLE_E_STORAGE, "a is not whole: a daemon died");
    game_play(&game, 1);
    assert_fails(jostle_check_recording(game.world), JOSTLE_E_STORAGE, "raise capacity.recordings");
    game_close(&game);
    test_daemon_await_log(*state, "raise capacity.recordings");
    const char *printed = ctl(0, "replay", "a");
    assert_contains(printed, "Replayed 6 frames");
    assert_contains(printed, "cut short");
}

static void an_existing_or_busy_file_is_skipped_for_a_numbered_one(void **state) {
    start_daemon(*state, NULL);
    save_bytes("a.jrec", "precious", 8);
    save_bytes("a.3.jrec", "", 0);
    struct game games[] = {open_recorded("a.jrec", 5, defaults), open_recorded("a.jrec", 5, defaults)};
    test_daemon_await_log(*state, "/a.3.jrec");
    for (uint32_t i = 0; i < 2; i++) game_play(&games[i], i + 1);
    for (uint32_t i = 0; i < 2; i++) game_close(&games[i]);
    struct stat file;
    assert_int_equal(stat("a.jrec", &file), 0);
    assert_int_equal(file.st_size, 8);
    assert_int_equal(frames_in("a.2.jrec"), 1);
    assert_int_equal(frames_in("a.3.jrec"), 2);
    assert_int_equal(stat("a.2.jrec", &file), 0);
    assert_int_equal(file.st_mode & 077, 0);
}

static void a_recording_that_cannot_begin_fails_the_open(void **state) {
    start_daemon(*state, "capacity: {recordings: 1}");
    record_to("absent/a");
    assert_fails(try_open(defaults), JOSTLE_E_SYSTEM, "absent/a, which JOSTLE_RECORD names: No such file");
    assert_int_equal(mkfifo("fifo", 0600), 0);
    record_to("fifo");
    assert_fails(try_open(defaults), JOSTLE_E_SYSTEM, "nothing is reading it");
    struct game game = open_recorded("a", 5, defaults);
    record_to("b");
    assert_fails(try_open(defaults), JOSTLE_E_CAPACITY, "raise capacity.recordings");
    game_close(&game);
    assert_ok(try_open(defaults));
}

/* ---- Slow and full files */

enum { OVERFLOW_FRAMES = 9000 }; /* more than a recorder's queue and a pipe hold together */

static void a_stalled_reader_gets_a_gap_and_blocks_neither_game_nor_other_recorders(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(1, (jostle_options){.substeps = 1});
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    assert_in_range(fcntl(ends[1], F_SETPIPE_SZ, 4096), 1, INT32_MAX);
    struct remote_recorder stalled, other;
    assert_ok(start_recorder(*state, &stalled, (struct record_options){.world = "1"}, ends[1]));
    close(ends[1]);
    game_play(&game, OVERFLOW_FRAMES - 3);
    const int file = open("other", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_ok(start_recorder(*state, &other, (struct record_options){.world = "1"}, file));
    close(file);
    game_play(&game, 3);
    assert_ok(finish_recorder(&other));
    assert_int_equal(frames_in("other"), 3);

    game_close(&game);
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    struct recording *recording = must_open(path);
    const struct recording_info *info = recording_info(recording);
    assert_ok(finish_recorder(&stalled));
    assert_true(info->is_finished);
    assert_int_equal(info->gap_count, 1);
    assert_int_equal(info->gaps[0].cause, GAP_BEHIND);
    assert_int_equal(info->gaps[0].first_tick, info->frame_count + 1);
    assert_int_equal(info->gaps[0].last_tick, OVERFLOW_FRAMES);
    assert_int_equal(stalled.latest.lost_count, OVERFLOW_FRAMES - info->frame_count);
    recording_close(recording);
    close(ends[0]);
}

/* Starts a process that copies everything from the descriptor into a file. */
static pid_t start_draining(int from, const char *path) {
    const pid_t pid = fork_child();
    if (pid != 0) return pid;
    const int to = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fcntl(from, F_SETFL, 0) == 0 && dup2(from, STDIN_FILENO) >= 0 && dup2(to, STDOUT_FILENO) >= 0)
        execlp("cat", "cat", NULL);
    _exit(127);
}

static void a_gap_is_logged_and_the_recording_continues(void **state) {
    start_daemon(*state, NULL);
    assert_int_equal(mkfifo("slow", 0600), 0);
    const int reader = open("slow", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    assert_in_range(fcntl(reader, F_SETPIPE_SZ, 4096), 1, INT32_MAX);
    struct game game = open_recorded("slow", 1, (jostle_options){.substeps = 1});
    game_play(&game, OVERFLOW_FRAMES);
    const pid_t drain = start_draining(reader, "a");
    AWAIT(frames_in("a") > OVERFLOW_FRAMES * 3 / 4);
    game_play(&game, 3);
    AWAIT(jostle_check_recording(game.world) != JOSTLE_OK);
    assert_fails(jostle_check_recording(game.world), JOSTLE_E_STORAGE, "its writer could not keep up");
    game_close(&game);
    test_daemon_await_log(*state, "frames, since its writer could not keep up");
    assert_int_equal(await_exit(drain), 0);
    close(reader);

    struct recording *recording = must_open("a");
    const struct recording_info *info = recording_info(recording);
    assert_int_equal(info->gap_count, 1);
    assert_int_equal(info->gaps[0].last_tick, OVERFLOW_FRAMES);
    assert_int_equal(info->frame_count, info->gaps[0].first_tick - 1 + 3);
    recording_close(recording);
    const char *printed = ctl(0, "replay", "a", "--from=9000");
    assert_contains(printed, "to 9000 are missing; the writer could not keep up");
    assert_contains(printed, "Replayed 3 frames");
}

static void a_stalled_reader_does_not_keep_the_daemon_from_stopping(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(3000, (jostle_options){.substeps = 1});
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    struct remote_recorder recorder;
    assert_ok(start_recorder(*state, &recorder, (struct record_options){.world = "1"}, ends[1]));
    game_play(&game, 4);
    test_daemon_stop(*state);
    assert_fails(finish_recorder(&recorder), JOSTLE_E_STORAGE, "its reader has stopped reading");
    game_close(&game);
    for (int end = 0; end < 2; end++) close(ends[end]);
}

static void limit_file_size(void *unused) {
    (void)unused;
    (void)setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, 20000});
}

static void a_full_disk_ends_the_recording_and_not_the_game(void **state) {
    test_daemon_start(*state, &(struct test_daemon_options){.before_exec = limit_file_size});
    struct game game = open_recorded("a", 100, defaults);
    game_play(&game, 30);
    test_daemon_await_log(*state,
                          "a recording of world 1 has failed: cannot write the recording: File too large");
    game_play(&game, 1);
    assert_int_equal(game.hash, expected_hash(100, 31));
    AWAIT(jostle_check_recording(game.world) != JOSTLE_OK);
    assert_fails(jostle_check_recording(game.world), JOSTLE_E_STORAGE, "File too large");
    game_close(&game);
    assert_in_range(frames_in("a"), 1, 29);
    assert_contains(ctl(0, "replay", "a"), "cut short");
}

static void assert_finished(const char *path) {
    struct recording *recording = must_open(path);
    assert_true(recording_info(recording)->is_finished);
    recording_close(recording);
}

static void a_recording_ends_cleanly_when_the_disk_is_nearly_full(void **state) {
    const struct small_disk disk = small_disk_open();
    start_daemon(*state, NULL);
    struct game game = open_recorded(disk.file, 1000, (jostle_options){.substeps = 1});
    AWAIT((game_play(&game, 5), jostle_check_recording(game.world) != JOSTLE_OK));
    assert_fails(jostle_check_recording(game.world), JOSTLE_E_STORAGE, "its file system is nearly full");
    game_play(&game, 1);
    game_close(&game);
    assert_only_the_reserve_is_free(&disk);
    assert_finished(disk.file);
    assert_contains(ctl(0, "replay", disk.file), "every hash matches");
    small_disk_close(&disk);
}

static void a_recording_ends_cleanly_when_a_level_does_not_fit_on_the_disk(void **state) {
    const struct small_disk disk = small_disk_open();
    start_daemon(*state, NULL);
    struct game game = open_recorded(disk.file, 10, defaults);
    game_play(&game, 2);
    jostle_level *level;
    assert_ok(test_level_create(game.world, 450, 1, &level));
    (void)play_busy_frame(&game, NULL, NULL);
    (void)fill_busy_frame(&game, level);
    uint64_t sequence;
    assert_ok(jostle_submit(game.world, &sequence));
    game_finish(&game, sequence);
    AWAIT(jostle_check_recording(game.world) != JOSTLE_OK);
    game_close(&game);
    assert_finished(disk.file);
    assert_contains(ctl(0, "replay", disk.file), "Replayed 3 frames: every hash matches");
    small_disk_close(&disk);
}

static void a_file_on_tmpfs_does_not_take_the_last_of_a_cgroups_memory(void **state) {
    const struct small_disk disk = small_disk_open();
    struct fake_cgroup cgroup = {"536870912", "anon 300000000\nshmem 200000000\ntotal_rss 500000000\n"};
    test_daemon_start(*state,
                      &(struct test_daemon_options){.before_exec = enter_fake_cgroup, .context = &cgroup});
    record_to(disk.file);
    assert_fails(try_open((jostle_options){.max_agents = 1}), JOSTLE_E_STORAGE,
                 "a file on tmpfs takes memory");
    small_disk_close(&disk);
}

/* ---- Recording a world that is already running */

static void a_live_stream_is_rate_limited_includes_the_level_and_leaks_nothing(void **state) {
    const struct test_daemon *daemon = *state;
    start_daemon(*state, NULL);
    struct game game = game_open(40, (jostle_options){.name = "arena"});
    jostle_level *level;
    assert_ok(test_level_create(game.world, 4, 1, &level));
    const unsigned descriptor_count = count_descriptors(daemon->pid);
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    struct remote_recorder recorder;
    const uint64_t start_ns = monotonic_ns();
    assert_ok(start_recorder(daemon, &recorder,
                             (struct record_options){"arena", RECORD_RESULTS_ONLY | RECORD_LIVE, 2, 0, 0},
                             ends[1]));
    close(ends[1]);
    for (int left = 20; left > 0; left--) {
        uint64_t sequence;
        (void)fill_busy_frame(&game, level);
        assert_ok(jostle_submit(game.world, &sequence));
        game_finish(&game, sequence);
    }
    jostle_destroy_level(level);
    assert_ok(finish_recorder(&recorder));
    assert_in_range(recorder.latest.frame_count, 1, 1 + 2 * (monotonic_ns() - start_ns) / NS_PER_S);

    struct recording_stream stream = {0};
    struct error error;
    assert_int_equal(recording_stream_next(&stream, ends[0], &error), STREAM_FRAME);
    const struct recording_frame *frame = &stream.decoder.frame;
    assert_int_equal(frame->head.agent_count, 40);
    assert_int_equal(frame->head.obstacle_count, 1);
    assert_null(frame->handoffs);
    assert_int_equal(frame->agents[39].id, game.agents[39].id);
    assert_real_in_range(frame->agents[39].radius, game.agents[39].radius, game.agents[39].radius);
    assert_int_equal(recording_stream_level(&stream, 0)->mesh_count, 1);
    recording_stream_free(&stream);
    close(ends[0]);
    AWAIT(count_descriptors(daemon->pid) <= descriptor_count &&
          count_mappings(daemon->pid, "jostle-level") == 0 && find_thread(daemon->pid, "recorder") == 0);
    game_close(&game);
}

static void play_until_recorded(struct game *game, const char *path, size_t frame_count) {
    AWAIT((game_play(game, 1), frames_in(path) >= frame_count));
}

static void record_follows_a_named_world_until_it_is_interrupted(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(20, (jostle_options){.name = "arena"});
    game_play(&game, 5);
    const pid_t ctl_pid = ctl_start(LIST("record", "1", "a"));
    play_until_recorded(&game, "a", 2);
    test_daemon_stop(*state);
    start_daemon(*state, NULL);
    play_until_recorded(&game, "a", frames_in("a") + 2);
    assert_int_equal(kill(ctl_pid, SIGINT), 0);
    assert_contains(ctl_finish(ctl_pid, 0), "Recorded ");
    assert_contains(ctl(0, "replay", "a"), "world \"arena\"");
    game_close(&game);
}

static void record_counts_the_frames_of_a_daemon_that_was_killed(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(20, (jostle_options){.name = "arena"});
    const pid_t ctl_pid = ctl_start(LIST("record", "arena", "a", "--frames=200"));
    play_until_recorded(&game, "a", 5);
    test_daemon_kill(*state);
    start_daemon(*state, NULL);
    /* These two frames become a gap, because jostlectl cannot reconnect while it is stopped. */
    assert_int_equal(kill(ctl_pid, SIGSTOP), 0);
    game_play(&game, 2);
    assert_int_equal(kill(ctl_pid, SIGCONT), 0);
    play_until_recorded(&game, "a", 200);
    game_play(&game, 10);
    game_close(&game);
    const char *printed = ctl_finish(ctl_pid, 0);
    assert_contains(printed, "Recorded 200 frames to a");
    assert_contains(printed, "are missing; the daemon was restarted");
    assert_int_equal(frames_in("a"), 200);
}

static void record_replaces_a_file_only_with_force_and_a_valid_world(void **state) {
    assert_contains(ctl(3, "record", "1", "a"), "no daemon at");
    start_daemon(*state, NULL);
    struct game game = game_open(20, defaults);
    save_bytes("a", "precious", 8);
    assert_contains(ctl(1, "record", "1", "a"), "a exists; --force replaces it");
    assert_contains(ctl(1, "record", "arena", "a", "--force"), "no world has the name or number \"arena\"");
    struct stat file;
    assert_int_equal(stat("a", &file), 0);
    assert_int_equal(file.st_size, 8);
    const pid_t ctl_pid = ctl_start(LIST("record", "1", "a", "--force", "--frames", "3", "--results-only"));
    play_until_recorded(&game, "a", 3);
    assert_contains(ctl_finish(ctl_pid, 0), "Recorded 3 frames to a");
    assert_contains(ctl(1, "replay", "a"), "--results-only");
    game_close(&game);
}

static void force_follows_a_symlink_and_never_replaces_an_active_recording(void **state) {
    start_daemon(*state, NULL);
    struct game game = open_recorded("a", 20, defaults);
    const char scene[] = "groups: {a: {count: 1}}";
    save_bytes("scene.yaml", scene, strlen(scene));
    assert_contains(ctl(1, "record", "1", "a", "--force", "--seconds=1"),
                    "another recording is being written");
    assert_contains(ctl(1, "run", "scene.yaml", "--record=a", "--force"),
                    "another recording is being written");
    game_play(&game, 3);
    game_close(&game);
    assert_int_equal(frames_in("a"), 3);
    assert_int_equal(symlink("a", "latest"), 0);
    (void)ctl(0, "run", "scene.yaml", "--record=latest", "--force", "--frames=5");
    assert_int_equal(frames_in("a"), 5);
    assert_int_equal(frames_in("latest"), 5);
}

static void make_empty_file(const char *path, mode_t mode) {
    save_bytes(path, "", 0);
    assert_int_equal(chmod(path, mode), 0);
}

static void an_empty_file_that_is_recorded_into_becomes_private(void **state) {
    start_daemon(*state, NULL);
    const char *const *const paths = LIST("variable", "record", "run", "printed");
    for (const char *const *path = paths; *path; path++) make_empty_file(*path, 0644);
    struct game game = open_recorded("variable", 5, defaults);
    const pid_t ctl_pid = ctl_start(LIST("record", "1", "record", "--frames=2"));
    play_until_recorded(&game, "record", 2);
    (void)ctl_finish(ctl_pid, 0);
    game_close(&game);
    const char scene[] = "groups: {a: {count: 1}}";
    save_bytes("scene.yaml", scene, strlen(scene));
    (void)ctl(0, "run", "scene.yaml", "--record=run", "--frames=2");
    (void)ctl(1, "record", "absent", "-");
    for (const char *const *path = paths; *path; path++) assert_int_equal(mode_of(*path), 0600);
}

enum { ONE_USER = 61001, OTHER_USER = 61002 };

static void another_users_world_writable_file_is_not_recorded_into(void **state) {
    const struct test_daemon *daemon = *state;
    skip_unless(getuid() == 0 && seteuid(ONE_USER) >= 0 && seteuid(0) >= 0, "root");
    start_daemon(*state, NULL);
    assert_int_equal(chmod(daemon->folder, 0711), 0);
    assert_int_equal(chmod(daemon->socket, 0666), 0);
    make_empty_file("a", 0666);
    assert_int_equal(seteuid(ONE_USER), 0);
    record_to("a");
    assert_fails(try_open(defaults), JOSTLE_E_SYSTEM, "may not make it private");
}

static void only_users_who_could_join_a_world_may_record_it(void **state) {
    const struct test_daemon *daemon = *state;
    skip_unless(getuid() == 0 && seteuid(ONE_USER) >= 0 && seteuid(0) >= 0, "root");
    start_daemon(*state, "shared_names: [plaza]\ncapacity: {recordings: 2}");
    assert_int_equal(chmod(daemon->folder, 0711), 0);
    assert_int_equal(chmod(daemon->socket, 0666), 0);
    const int file = open("a", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(seteuid(ONE_USER), 0);
    struct game games[] = {game_open(1, defaults), game_open(1, (jostle_options){.name = "keep"}),
                           game_open(1, (jostle_options){.name = "plaza"})};
    assert_int_equal(seteuid(0), 0);
    assert_int_equal(seteuid(OTHER_USER), 0);
    struct remote_recorder recorder, second;
    for (const char *const *world = LIST("1", "2", "keep"); *world; world++)
        assert_fails(start_recorder(daemon, &recorder, (struct record_options){.world = *world}, file),
                     JOSTLE_E_DENIED, "another user");
    assert_ok(start_recorder(daemon, &recorder, (struct record_options){.world = "plaza"}, file));
    assert_fails(start_recorder(daemon, &second, (struct record_options){.world = "3"}, file),
                 JOSTLE_E_CAPACITY, "per_user.recordings");
    assert_ok(finish_recorder(&recorder));
    assert_int_equal(seteuid(0), 0);
    (void)test_daemon_reload(*state, "shared_names: [\"*\"]");
    assert_status(start_recorder(daemon, &recorder, (struct record_options){.world = "1"}, file),
                  JOSTLE_E_DENIED);
    for (size_t i = 0; i < COUNT_OF(games); i++) game_close(&games[i]);
    close(file);
}

static void one_unmapped_user_cannot_record_anothers_world(void **state) {
    const struct test_daemon *daemon = *state;
    skip_unless(getuid() == 0 && seteuid(ONE_USER) >= 0 && seteuid(0) >= 0, "root");
    require_namespaces();
    test_daemon_start(*state, &(struct test_daemon_options){.before_exec = enter_namespaces});
    assert_int_equal(chmod(daemon->folder, 0777), 0);
    assert_int_equal(chmod(daemon->socket, 0666), 0);
    const int file = open("stolen", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(seteuid(ONE_USER), 0);
    struct game game = open_recorded("own", 1, defaults);
    game_play(&game, 2);
    assert_int_equal(seteuid(0), 0);
    assert_int_equal(seteuid(OTHER_USER), 0);
    struct remote_recorder recorder;
    assert_fails(start_recorder(daemon, &recorder, (struct record_options){.world = "1"}, file),
                 JOSTLE_E_DENIED, "user namespace does not map this user");
    assert_int_equal(seteuid(0), 0);
    game_close(&game);
    assert_int_equal(frames_in("own"), 2);
    close(file);
}

static void a_bad_request_is_refused(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(1, defaults);
    save_bytes("a", "", 0);
    const int fds[] = {open("a", O_RDONLY | O_CLOEXEC), open(".", O_RDONLY | O_CLOEXEC)};
    struct remote_recorder recorder;
    assert_fails(start_recorder(*state, &recorder, (struct record_options){.world = "1"}, fds[0]),
                 JOSTLE_E_INVALID, "not open for writing");
    assert_fails(start_recorder(*state, &recorder, (struct record_options){.world = "1"}, fds[1]),
                 JOSTLE_E_INVALID, "a file, a pipe or a socket");
    assert_fails(
        start_recorder(*state, &recorder, (struct record_options){.world = "1", .flags = 64}, fds[0]),
        JOSTLE_E_MISMATCH, "unknown flags");
    assert_status(start_recorder(*state, &recorder, (struct record_options){.world = ""}, fds[0]),
                  JOSTLE_E_NOT_FOUND);
    const struct record_request request = {
        .type = MESSAGE_RECORD, .magic = PROTOCOL_MAGIC, .protocol_version = PROTOCOL_VERSION, .world = "1"};
    for (size_t fd_count = 1; fd_count <= 2; fd_count++) {
        const int socket = peer_connect(*state);
        send_with_descriptors(socket, &request, sizeof request, fds, fd_count);
        expect_refusal(socket, JOSTLE_E_MISMATCH, "lacks its output and control socket");
    }
    for (size_t i = 0; i < COUNT_OF(fds); i++) close(fds[i]);
    game_play(&game, 1);
    game_close(&game);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(a_recording_is_complete_when_jostle_close_returns),
        RECORDING_TEST(a_shared_world_is_recorded_as_one_process_would_have_played_it),
        RECORDING_TEST(partial_and_refused_frames_are_marked),
        RECORDING_TEST(a_recording_replays_even_if_the_game_modifies_submitted_frames),
        RECORDING_TEST(a_game_that_dies_leaves_its_last_frame),
        RECORDING_TEST(a_recording_continues_across_daemon_restarts),
        RECORDING_TEST(an_existing_or_busy_file_is_skipped_for_a_numbered_one),
        RECORDING_TEST(a_recording_that_cannot_begin_fails_the_open),
        RECORDING_TEST(a_stalled_reader_gets_a_gap_and_blocks_neither_game_nor_other_recorders),
        RECORDING_TEST(a_gap_is_logged_and_the_recording_continues),
        RECORDING_TEST(a_stalled_reader_does_not_keep_the_daemon_from_stopping),
        RECORDING_TEST(a_full_disk_ends_the_recording_and_not_the_game),
        RECORDING_TEST(a_recording_ends_cleanly_when_the_disk_is_nearly_full),
        RECORDING_TEST(a_recording_ends_cleanly_when_a_level_does_not_fit_on_the_disk),
        RECORDING_TEST(a_file_on_tmpfs_does_not_take_the_last_of_a_cgroups_memory),
        RECORDING_TEST(a_live_stream_is_rate_limited_includes_the_level_and_leaks_nothing),
        RECORDING_TEST(record_follows_a_named_world_until_it_is_interrupted),
        RECORDING_TEST(record_counts_the_frames_of_a_daemon_that_was_killed),
        RECORDING_TEST(record_replaces_a_file_only_with_force_and_a_valid_world),
        RECORDING_TEST(force_follows_a_symlink_and_never_replaces_an_active_recording),
        RECORDING_TEST(an_empty_file_that_is_recorded_into_becomes_private),
        RECORDING_TEST(another_users_world_writable_file_is_not_recorded_into),
        RECORDING_TEST(only_users_who_could_join_a_world_may_record_it),
        RECORDING_TEST(one_unmapped_user_cannot_record_anothers_world),
        RECORDING_TEST(a_bad_request_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
