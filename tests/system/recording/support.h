/* Helpers for the tests of recordings. Each test runs in its daemon's temporary folder, so it can use
 * relative paths. Any error in these functions fails the current test. */
#pragma once
#include <stdio.h>

#include "client/ctl/recording/reader.h"
#include "shm/recording/encoder.h"
#include "tests/support/fixture.h"

int recording_set_up(void **state);
int recording_tear_down(void **state);
#define RECORDING_TEST(name) cmocka_unit_test_setup_teardown(name, recording_set_up, recording_tear_down)

/* Returns an encoder sink that appends to `buffer`, an array of bytes. */
struct recording_sink buffer_sink(struct array *buffer, bool compresses);
void buffer_append_file(struct array *buffer, const char *path);
const char *load_text(const char *path); /* the string is valid until the next call */
void save_bytes(const char *path, const void *bytes, size_t size_bytes);

mode_t mode_of(const char *path);

/* Sets $JOSTLE_RECORD for the worlds that this process opens next. */
void record_to(const char *path);

/* Returns the number of frames in a recording, or 0 if it cannot be opened. */
size_t frames_in(const char *path);

struct recording *must_open(const char *path);
const struct recording_frame *must_read(struct recording *recording, size_t index);

size_t recorded_bytes(const struct recording_frame *frame, enum frame_array array);

/* Hashes the frame's head, members and arrays. Leaves out the serial and the keyframe flag, which the encoder
 * sets. */
uint64_t digest_frame(const struct recording_frame *frame);

/* Starts jostlectl on the test's daemon. Its standard output and error go to the file "printed". */
pid_t ctl_start(const char *const *arguments);

/* Waits for jostlectl and requires this exit status. Returns its output, valid until the next load_text. */
const char *ctl_finish(pid_t pid, int status);
#define ctl(status, ...) ctl_finish(ctl_start(LIST(__VA_ARGS__)), status)
