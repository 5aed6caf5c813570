/* Tests how libjostle-embedded records (client/embedded/recording.c) when the file is slow or fails.
 * parity_test.sh checks the recordings' contents. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/recording/format.h"
#include "tests/support/fixture.h"
#include "tests/support/namespaces.h"

static const jostle_options small = {.size = sizeof small, .max_agents = 1};
static char folder[] = "/tmp/jostle-recording-XXXXXX", path[sizeof folder + 16];

static int make_folder(void **state) {
    (void)state;
    if (!mkdtemp(folder)) return -1;
    (void)snprintf(path, sizeof path, "%s/run.jrec", folder);
    return 0;
}

static int remove_folder(void **state) {
    (void)state;
    unlink(path);
    return rmdir(folder);
}

static int record_to_a_new_file(void **state) {
    (void)state;
    unlink(path);
    return setenv("JOSTLE_RECORD", path, 1);
}

static void play_empty_frames(jostle_world *world, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        jostle_frame *frame;
        uint64_t sequence;
        assert_ok(jostle_begin_frame(world, &frame));
        assert_ok(jostle_submit(world, &sequence));
        assert_ok(jostle_wait(world, sequence, TEST_TIMEOUT_MS, NULL));
    }
}

struct file_summary {
    FILE *file;
    uint64_t last_tick, gap_count; /* frames and gaps cover every tick from 1 to last_tick */
    bool is_finished;
};

/* A frame's head and a gap's head both start with a tick, so either can be read as a gap. */
static void add_block(struct file_summary *summary, const struct block_header *header, const void *head) {
    struct recorded_gap span;
    memcpy(&span, head, sizeof span);
    if (header->kind == BLOCK_FRAME) span.last_tick = span.first_tick;
    if ((header->kind == BLOCK_FRAME || header->kind == BLOCK_GAP) &&
        span.first_tick == summary->last_tick + 1)
        summary->last_tick = span.last_tick;
    summary->gap_count += header->kind == BLOCK_GAP;
    summary->is_finished = header->kind == BLOCK_END;
}

static void *read_blocks(void *context) {
    struct file_summary *summary = context;
    struct block_header header;
    unsigned char rest[4096] = {0};
    while (fread(&header, sizeof header, 1, summary->file) == 1) {
        const size_t rest_bytes = header.head_bytes + header.stored_bytes;
        if (rest_bytes > sizeof rest || fread(rest, 1, rest_bytes, summary->file) != rest_bytes) break;
        add_block(summary, &header, rest);
    }
    (void)fclose(summary->file);
    return NULL;
}

/* Makes the recording's path a FIFO with the smallest buffer, and returns its read end. */
static int open_pipe(void) {
    assert_int_equal(mkfifo(path, 0600), 0);
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    assert_int_equal(fcntl(fd, F_SETFL, 0), 0);
    assert_in_range(fcntl(fd, F_SETPIPE_SZ, 1), 1, INT32_MAX);
    return fd;
}

static void a_stalled_file_delays_no_frame_and_gets_a_gap(void **state) {
    (void)state;
    enum { MORE_THAN_ARE_QUEUED = 9000 };
    struct file_summary summary = {.file = fdopen(open_pipe(), "r")};
    jostle_world *world;
    assert_ok(jostle_open(&small, &world));
    play_empty_frames(world, MORE_THAN_ARE_QUEUED);
    pthread_t reader;
    assert_int_equal(pthread_create(&reader, NULL, read_blocks, &summary), 0);
    uint64_t played_count = MORE_THAN_ARE_QUEUED;
    AWAIT((play_empty_frames(world, 1), played_count++, jostle_check_recording(world) != JOSTLE_OK));
    assert_fails(jostle_check_recording(world), JOSTLE_E_STORAGE,
                 "run.jrec is not whole: its writer could not keep up");
    jostle_close(world);
    pthread_join(reader, NULL);
    assert_int_equal(summary.last_tick, played_count);
    assert_int_equal(summary.gap_count, 1);
    assert_true(summary.is_finished);
}

/* If the library let SIGPIPE through, the signal would kill this program. */
static void the_game_outlives_the_reader_of_its_pipe(void **state) {
    (void)state;
    const int fd = open_pipe();
    jostle_world *world;
    assert_ok(jostle_open(&small, &world));
    close(fd);
    play_empty_frames(world, 50);
    AWAIT(jostle_check_recording(world) != JOSTLE_OK);
    assert_fails(jostle_check_recording(world), JOSTLE_E_STORAGE, "run.jrec was cut short: Broken pipe");
    jostle_close(world);
}

static void a_file_that_cannot_be_written_fails_the_open(void **state) {
    (void)state;
    jostle_world *world;
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, before.rlim_max});
    const jostle_status status = jostle_open(&small, &world);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_fails(status, JOSTLE_E_STORAGE, "cannot write the recording: File too large");
    setenv("JOSTLE_RECORD", folder, 1);
    assert_fails(jostle_open(&small, &world), JOSTLE_E_SYSTEM, "which JOSTLE_RECORD names: Is a directory");
}

static void a_forked_childs_close_does_not_end_the_recording(void **state) {
    (void)state;
    jostle_world *world;
    assert_ok(jostle_open(&small, &world));
    play_empty_frames(world, 2);
    const pid_t child = fork_child();
    if (child == 0) {
        jostle_close(world);
        _exit(0);
    }
    assert_int_equal(await_exit(child), 0);
    play_empty_frames(world, 3);
    assert_ok(jostle_check_recording(world));
    jostle_close(world);
    struct file_summary summary = {.file = fopen(path, "re")};
    assert_non_null(summary.file);
    read_blocks(&summary);
    assert_int_equal(summary.last_tick, 5);
    assert_true(summary.is_finished);
}

static void an_empty_file_that_is_recorded_into_becomes_private(void **state) {
    (void)state;
    assert_int_equal(close(creat(path, 0600)), 0);
    assert_int_equal(chmod(path, 0644), 0);
    jostle_world *world;
    assert_ok(jostle_open(&small, &world));
    jostle_close(world);
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    assert_int_not_equal(file.st_size, 0);
    assert_int_equal(file.st_mode & ACCESSPERMS, 0600);
}

static void a_recording_ends_cleanly_when_the_disk_is_nearly_full(void **state) {
    (void)state;
    const struct small_disk disk = small_disk_open();
    setenv("JOSTLE_RECORD", disk.file, 1);
    jostle_world *world;
    assert_ok(jostle_open(&small, &world));
    AWAIT((play_empty_frames(world, 500), jostle_check_recording(world) != JOSTLE_OK));
    assert_fails(jostle_check_recording(world), JOSTLE_E_STORAGE, "its file system is nearly full");
    jostle_close(world);
    assert_only_the_reserve_is_free(&disk);
    struct file_summary summary = {.file = fopen(disk.file, "re")};
    assert_non_null(summary.file);
    read_blocks(&summary);
    assert_true(summary.is_finished);
    assert_int_not_equal(summary.last_tick, 0);
    small_disk_close(&disk);
}

#define TEST(name) cmocka_unit_test_setup(name, record_to_a_new_file)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_stalled_file_delays_no_frame_and_gets_a_gap),
        TEST(the_game_outlives_the_reader_of_its_pipe),
        TEST(a_file_that_cannot_be_written_fails_the_open),
        TEST(a_forked_childs_close_does_not_end_the_recording),
        TEST(a_recording_ends_cleanly_when_the_disk_is_nearly_full),
        TEST(an_empty_file_that_is_recorded_into_becomes_private),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
