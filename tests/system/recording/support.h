/* What the tests of recordings share. Each test runs in its daemon's folder, so files need no paths. */
#pragma once
#include <stdio.h>

#include "client/ctl/recording/reader.h"
#include "shm/recording/encoder.h"
#include "tests/support/fixture.h"

int recording_set_up(void **state);
int recording_tear_down(void **state);
#define RECORDING_TEST(name) cmocka_unit_test_setup_teardown(name, recording_set_up, recording_tear_down)

/* A sink that appends to an array of bytes. */
struct recording_sink reel_sink(struct array *reel, bool compresses);
void reel_load(struct array *reel, const char *path);
const char *load_text(const char *path); /* valid until the next call */
void save_bytes(const char *path, const void *bytes, size_t size_bytes);

mode_t mode_of(const char *path);

struct recording *must_open(const char *path);
const struct recording_frame *must_read(struct recording *recording, size_t index);

size_t recorded_bytes(const struct recording_frame *frame, enum frame_array array);

/* Of the head, but for what the encoder sets, and of every array. */
uint64_t digest_frame(const struct recording_frame *frame);

/* Starts jostlectl with these words, for the test's daemon. */
pid_t ctl_start(const char *const *words);

/* Requires that exit status. Gives all that it printed, through load_text. */
const char *ctl_finish(pid_t pid, int status);
#define ctl(status, ...) ctl_finish(ctl_start(LIST(__VA_ARGS__)), status)
