/* Connects a fuzz target to libFuzzer. With --seeds=FOLDER as its only argument, the program writes its seeds
 * there and exits. */
#include "tests/fuzz/target.h"

#include <limits.h>
#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TIMEOUT_S = 60, MAX_SEED_BYTES = 1 << 16 };

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes);

static timer_t hang_timer;
static struct {
    const char *folder;
    unsigned count;
    size_t size_bytes;
    unsigned char bytes[MAX_SEED_BYTES];
} seeds;

struct input input_split(struct input *input, size_t size_bytes) {
    const struct input front = {input->bytes,
                                size_bytes < input->size_bytes ? size_bytes : input->size_bytes};
    input->bytes += front.size_bytes;
    input->size_bytes -= front.size_bytes;
    return front;
}

void input_take(struct input *input, void *record, size_t record_bytes) {
    const struct input front = input_split(input, record_bytes);
    memset(record, 0, record_bytes);
    memcpy(record, front.bytes, front.size_bytes);
}

static bool run_with_timeout(struct input input) {
    assert_int_equal(timer_settime(hang_timer, 0, &(struct itimerspec){.it_value.tv_sec = TIMEOUT_S}, NULL),
                     0);
    const bool accepted = target_run(input);
    assert_int_equal(timer_settime(hang_timer, 0, &(struct itimerspec){0}, NULL), 0);
    return accepted;
}

void seed_add(const void *bytes, size_t size_bytes) {
    assert_true(size_bytes <= sizeof seeds.bytes - seeds.size_bytes);
    memcpy(seeds.bytes + seeds.size_bytes, bytes, size_bytes);
    seeds.size_bytes += size_bytes;
}

void seed_save(void) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%u", seeds.folder, ++seeds.count);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_equal(fwrite(seeds.bytes, 1, seeds.size_bytes, file), seeds.size_bytes);
    assert_int_equal(fclose(file), 0);
    if (!run_with_timeout((struct input){seeds.bytes, seeds.size_bytes})) fail_msg("%s was refused", path);
    seeds.size_bytes = 0;
}

/* libFuzzer's own timeout needs SIGALRM, which the daemon's cleanup queue uses, so the harness has its own
 * timer. */
static void prepare_for_hangs(void) {
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    assert_int_equal(pthread_sigmask(SIG_BLOCK, &alarm_only, NULL), 0);
    struct sigevent expiry = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGABRT};
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &expiry, &hang_timer), 0);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    static const char option[] = "--seeds=";
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    prepare_for_hangs();
    if (*argc != 2 || strncmp((*argv)[1], option, strlen(option)) != 0) return 0;
    seeds.folder = (*argv)[1] + strlen(option);
    target_make_seeds();
    exit(EXIT_SUCCESS);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes) {
    (void)run_with_timeout((struct input){bytes, size_bytes});
    return 0;
}

/* Otherwise the poison that rig.c puts between arrays would apply to the next mapping at that address. */
int __real_munmap(void *base, size_t size_bytes);
int __wrap_munmap(void *base, size_t size_bytes);
int __wrap_munmap(void *base, size_t size_bytes) {
    ASAN_UNPOISON_MEMORY_REGION(base, size_bytes);
    return __real_munmap(base, size_bytes);
}
