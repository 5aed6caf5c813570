/* Reads and writes the recording tests' files, and runs jostlectl for them. */
#include "tests/system/recording/support.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "shm/base/integer_hash.h"
#include "shm/recording/codec.h"
#include "shm/recording/file_name.h"

static char original_folder[PATH_MAX];
static const struct test_daemon *current_daemon;

int recording_set_up(void **state) {
    const int failed = fixture_set_up(state);
    current_daemon = *state;
    return failed || !getcwd(original_folder, sizeof original_folder) || chdir(current_daemon->folder) < 0;
}

int recording_tear_down(void **state) {
    if (seteuid(getuid()) < 0 || unsetenv(RECORD_VARIABLE) < 0 || chdir(original_folder) < 0) return -1;
    return fixture_tear_down(state);
}

static bool append(void *context, const void *bytes, size_t size_bytes) {
    unsigned char *added = array_add_bytes(context, size_bytes);
    if (added) memcpy(added, bytes, size_bytes);
    return added != NULL;
}

static size_t compress(void *context, void *to, size_t capacity_bytes, const void *from, size_t size_bytes) {
    (void)context;
    const size_t packed_bytes = ZSTD_compress(to, capacity_bytes, from, size_bytes, 1);
    return ZSTD_isError(packed_bytes) ? 0 : packed_bytes;
}

struct recording_sink buffer_sink(struct array *buffer, bool compresses) {
    return (struct recording_sink){append, compresses ? compress : NULL, buffer};
}

void buffer_append_file(struct array *buffer, const char *path) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_int_not_equal(fd, -1);
    char bytes[4096];
    for (ssize_t count; (count = read(fd, bytes, sizeof bytes)) > 0;)
        assert_true(append(buffer, bytes, (size_t)count));
    close(fd);
}

const char *load_text(const char *path) {
    static struct array text;
    text.count = 0;
    buffer_append_file(&text, path);
    assert_true(append(&text, "", 1));
    return text.items;
}

void save_bytes(const char *path, const void *bytes, size_t size_bytes) {
    /* Replace the file, because some file systems flush one that is truncated and rewritten, which is
     * slow. */
    (void)unlink(path);
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(write(fd, bytes, size_bytes), size_bytes);
    close(fd);
}

mode_t mode_of(const char *path) {
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    return file.st_mode & ACCESSPERMS;
}

struct recording *must_open(const char *path) {
    struct error error;
    struct recording *recording = recording_open(path, &error);
    if (!recording) fail_msg("%s", error.text);
    return recording;
}

const struct recording_frame *must_read(struct recording *recording, size_t index) {
    struct error error;
    assert_in_range(recording_info(recording)->frame_count, index + 1, SIZE_MAX);
    const struct recording_frame *frame = recording_read(recording, index, &error);
    if (!frame) fail_msg("%s", error.text);
    return frame;
}

size_t recorded_bytes(const struct recording_frame *frame, enum frame_array array) {
    return (size_t)recorded_length(&frame->head, array) * array_info(array)->record_bytes;
}

uint64_t digest_frame(const struct recording_frame *frame) {
    struct recorded_frame head = frame->head;
    head.serial = 0;
    head.flags &= ~(uint32_t)FRAME_KEY;
    /* The digests of the stored fixtures depend on this order. A frame hashes none of the fields of
     * navigation or combat unless it uses some. */
    const bool has_navigation = head.goal_count > 0 || head.area_count > 0;
    const bool has_combat = head.hostility_count > 0 || head.game_tick > 0;
    uint64_t digest = checksum_of(&head, has_combat       ? sizeof head
                                         : has_navigation ? offsetof(struct recorded_frame, hostility_count)
                                                          : offsetof(struct recorded_frame, goal_count));
    if (has_combat) digest += checksum_of(frame->hostilities, recorded_bytes(frame, ARRAY_HOSTILITIES));
    static const enum frame_array order[] = {
        ARRAY_PROFILES, ARRAY_OBSTACLES, ARRAY_PUSHES, ARRAY_BLASTS, ARRAY_QUERIES, ARRAY_AGENTS,
        ARRAY_HANDOFFS, ARRAY_RESULTS,   ARRAY_GOALS,  ARRAY_AREAS,  ARRAY_ORDERS,  ARRAY_NEXT_ORDERS};
    digest = mix64(digest + checksum_of(frame->members, head.member_count * sizeof *frame->members));
    for (size_t i = 0; i < COUNT_OF(order) && (has_navigation || order[i] != ARRAY_GOALS); i++)
        digest = mix64(digest + checksum_of(frame->arrays[order[i]], recorded_bytes(frame, order[i])));
    return digest;
}

pid_t ctl_start(const char *const *arguments) {
    char program[PATH_MAX];
    const char *line[16] = {program};
    (void)snprintf(program, sizeof program, "%s/bin/jostlectl", getenv("JOSTLE_BUILD"));
    for (size_t i = 0; arguments[i]; i++) line[i + 1] = arguments[i];
    save_bytes("printed", "", 0);
    const pid_t pid = fork_child();
    if (pid != 0) return pid;
    const int fd = open("printed", O_WRONLY | O_APPEND | O_CLOEXEC);
    if (dup2(fd, STDOUT_FILENO) >= 0 && dup2(fd, STDERR_FILENO) >= 0 &&
        setenv("JOSTLE_SOCKET", current_daemon->socket, 1) == 0)
        execv(program, (char *const *)line);
    _exit(127);
}

const char *ctl_finish(pid_t pid, int status) {
    const int got = await_exit(pid);
    const char *printed = load_text("printed");
    if (got != status) fail_msg("jostlectl gave %d, not %d:\n%s", got, status, printed);
    return printed;
}

void record_to(const char *path) { assert_int_equal(setenv(RECORD_VARIABLE, path, 1), 0); }

size_t frames_in(const char *path) {
    struct error error;
    struct recording *recording = recording_open(path, &error);
    const size_t count = recording ? recording_info(recording)->frame_count : 0;
    recording_close(recording);
    return count;
}
