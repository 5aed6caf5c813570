/* Fuzzes the file reader and the stream reader of recordings. If the input's first byte is not zero, the
 * checksums are recomputed first, since nearly every mutation would otherwise stop at them. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/ctl/recording/compare.h"
#include "client/ctl/recording/reader.h"
#include "shm/protocol/level_format.h"
#include "shm/recording/codec.h"
#include "shm/recording/encoder.h"
#include "tests/fuzz/target.h"

/* A few valid bytes can decode to the largest possible frame. Such inputs are skipped, because they are
 * slow. */
enum { MAX_BODY_BYTES = 1 << 19, FIXTURE_SEED_BYTES = 11000 };

static void fix_checksums(unsigned char *block, size_t left_bytes) {
    struct block_header header;
    if (left_bytes < sizeof header) return;
    memcpy(&header, block, sizeof header);
    const size_t prefix_bytes = block_prefix_bytes(&header),
                 unchecked = offsetof(struct block_header, format);
    if (prefix_bytes > left_bytes) return;
    if (header.stored_bytes <= left_bytes - prefix_bytes)
        header.body_checksum = checksum_of(block + prefix_bytes, header.stored_bytes);
    memcpy(block, &header, sizeof header);
    header.prefix_checksum = checksum_of(block + unchecked, prefix_bytes - unchecked);
    memcpy(block, &header, sizeof header);
}

/* Visits the blocks from last to first, since a corrupt block can overlap a later one's checksum. Returns
 * false if a frame is too large to be worth decoding. */
static bool prepare(unsigned char *bytes, size_t size_bytes, bool fixes_checksums) {
    for (size_t left = BLOCK_MAGIC_BYTES; left <= size_bytes; left++) {
        unsigned char *block = bytes + size_bytes - left;
        struct block_prefix prefix;
        if (*block != (unsigned char)*BLOCK_MAGIC || memcmp(block, BLOCK_MAGIC, BLOCK_MAGIC_BYTES) != 0)
            continue;
        if (fixes_checksums) fix_checksums(block, left);
        if (block_read_prefix(block, left, &prefix) == PREFIX_VALID && prefix.header.kind == BLOCK_FRAME &&
            frame_body_bound(&prefix.frame) > MAX_BODY_BYTES)
            return false;
    }
    return true;
}

/* Diff looks up each agent's goals only once the agents are equal, which those of two frames seldom are. So
 * the frame is compared with a copy in which one member has all the agents and goals. */
static void compare_with_one_member(struct comparison *comparison, const struct recording_frame *frame) {
    const struct recorded_member everyone = {.agent_count = frame->head.agent_count,
                                             .goal_count = frame->head.goal_count};
    struct recording_frame merged = *frame;
    merged.head.member_count = 1;
    merged.members = &everyone;
    const enum mismatch mismatch =
        compare_frames(comparison, (const struct recording_frame *const[]){frame, &merged});
    assert_true(mismatch == MISMATCH_NONE || (mismatch == MISMATCH_INPUT && frame->head.goal_count > 0));
}

/* Reads one copy forward and one backward, to exercise both sequential decoding and seeking. Where they meet,
 * the frames must be equal. Returns whether every frame and level could be read. */
static bool read_frames(struct recording *forward, struct recording *backward) {
    const size_t count = recording_info(forward)->frame_count;
    struct comparison comparison = {.units_per_metre =
                                        recording_info(forward)->world.settings.units_per_metre};
    struct error error;
    bool is_valid = count > 0;
    for (size_t i = 0; i < count; i++) {
        const struct recorded_frame *head = recording_head(forward, i);
        assert_int_equal(recording_find(forward, head->tick), i);
        const struct recording_frame *const frames[2] = {recording_read(forward, i, &error),
                                                         recording_read(backward, count - 1 - i, &error)};
        if (frames[0] && frames[1]) {
            const enum mismatch mismatch = compare_frames(&comparison, frames);
            if (i == count - 1 - i) assert_int_equal(mismatch, MISMATCH_NONE);
        }
        if (frames[0]) compare_with_one_member(&comparison, frames[0]);
        is_valid &= frames[0] && (!(head->flags & FRAME_HAS_LEVEL) ||
                                  recording_levels(forward, head->level_hash, &(size_t){0}, &error));
    }
    comparison_free(&comparison);
    return is_valid;
}

static bool run_both_readers(int fd) {
    struct error error;
    struct recording_stream stream = {0};
    while (recording_stream_next(&stream, fd, &error) == STREAM_FRAME)
        (void)recording_stream_level(&stream, 0);
    recording_stream_free(&stream);

    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct recording *forward = recording_open(path, &error), *backward = recording_open(path, &error);
    const bool is_valid = forward && backward && read_frames(forward, backward);
    recording_close(forward);
    recording_close(backward);
    return is_valid;
}

bool target_run(struct input input) {
    unsigned char fixes_checksums;
    input_take(&input, &fixes_checksums, sizeof fixes_checksums);
    unsigned char *bytes = malloc(input.size_bytes + 1);
    assert_non_null(bytes);
    if (input.size_bytes > 0) memcpy(bytes, input.bytes, input.size_bytes);
    const int fd = memfd_create("recording", MFD_CLOEXEC);
    const bool is_small = prepare(bytes, input.size_bytes, fixes_checksums != 0);
    assert_int_equal(pwrite(fd, bytes, input.size_bytes, 0), input.size_bytes);
    free(bytes);
    const bool is_valid = is_small && run_both_readers(fd);
    close(fd);
    return is_valid;
}

static bool add_to_seed(void *context, const void *bytes, size_t size_bytes) {
    (void)context;
    seed_add(bytes, size_bytes);
    return true;
}

/* Saves three of the fixture's frames without compression, so that a mutation changes a single field. */
static void save_uncompressed_seed(const char *fixture, size_t first, uint32_t flags) {
    struct error error;
    struct recording *recording = recording_open(fixture, &error);
    assert_non_null(recording);
    const struct {
        struct blob_header header;
        struct blob_heightfield field;
        float heights[4];
    } blob = {{.magic = LEVEL_BLOB_MAGIC, .heightfield_count = 1},
              {.spacing = {1, 1}, .columns = 2, .rows = 2},
              {0}};
    struct recorded_level level = {
        recording_head(recording, first)->level_hash, 1, NULL, &blob, sizeof blob, NULL};
    assert_true(edits_add_patch(&level.edits, &(jostle_patch){(float[]){1.0f}, .columns = 1, .rows = 1}));
    struct encoder encoder;
    seed_add("\1", 1);
    assert_true(encoder_begin(&encoder, &(struct recording_sink){.write = add_to_seed},
                              &recording_info(recording)->world, 1));
    assert_true(encoder_write_levels(&encoder, level.hash, &level, 1));
    (void)edits_release(level.edits);
    assert_true(encoder_write_gap(&encoder, (struct recorded_gap){1, first}));
    for (size_t i = first; i < first + 3; i++) {
        struct recording_frame frame = *recording_read(recording, i, &error);
        frame.head.flags |= flags;
        assert_true(encoder_write_frame(&encoder, &frame));
    }
    assert_true(encoder_write_end(&encoder));
    encoder_free(&encoder);
    recording_close(recording);
    seed_save();
}

void target_make_seeds(void) {
    static const char fixture[] = "tests/system/recording/fixtures/format-1.jrec",
                      orders_fixture[] = "tests/system/recording/fixtures/format-1-orders.jrec";
    unsigned char bytes[FIXTURE_SEED_BYTES];
    const int fd = open(fixture, O_RDONLY | O_CLOEXEC);
    assert_int_equal(read(fd, bytes, sizeof bytes), sizeof bytes);
    close(fd);
    for (unsigned char fixes_checksums = 0; fixes_checksums <= 1; fixes_checksums++) {
        seed_add(&fixes_checksums, sizeof fixes_checksums);
        seed_add(bytes, sizeof bytes);
        seed_save();
    }
    save_uncompressed_seed(fixture, 8, 0);
    save_uncompressed_seed(fixture, 23, FRAME_RESULTS_ONLY);
    save_uncompressed_seed(orders_fixture, 1, 0);
    save_uncompressed_seed(orders_fixture, 1, FRAME_RESULTS_ONLY);
}
