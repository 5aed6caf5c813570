/* Tests the recording format through the encoder, the file reader and the stream reader, without a daemon. */
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "client/ctl/recording/reader.h"
#include "shm/base/version.h"
#include "shm/recording/codec.h"
#include "shm/recording/file_name.h"
#include "tests/support/random.h"
#include "tests/system/recording/support.h"

enum { MAX_FRAMES = 70, NOISE_RECORDS = 2100 };
enum { FIRST_BLOCK_BYTES = sizeof(struct block_header) + sizeof(struct recorded_world) };

static const struct world_settings settings = {
    .substeps = 4, .solver = JOSTLE_SOLVER_PBD, .units_per_metre = 1};
static char fixture_path[PATH_MAX], orders_fixture_path[PATH_MAX];

/* An encoded recording of random bits, with each frame's expected digest and the offset at which it ends. */
struct sample {
    struct array buffer;
    size_t frame_count;
    uint64_t digests[MAX_FRAMES];
    size_t ends[MAX_FRAMES];
};

/* Returns a frame with random counts, whose arrays differ from the previous call's in a random number of
 * words. The arrays are static. */
static struct recording_frame random_frame(uint64_t *seed, uint64_t tick, uint32_t max_agents) {
    static uint64_t noise[ARRAY_COUNT][NOISE_RECORDS * 12];
    static struct recorded_member member;
    member = (struct recorded_member){.agent_count = random_below(seed, max_agents + 1),
                                      .query_count = random_below(seed, 3),
                                      .goal_count = random_below(seed, 3)};
    struct recording_frame frame = {.head = {.tick = tick,
                                             .hash = random_next(seed),
                                             .dt = 0.01f,
                                             .member_count = 1,
                                             .profile_count = random_below(seed, 3),
                                             .obstacle_count = random_below(seed, 1 + max_agents / 2),
                                             .push_count = random_below(seed, 3),
                                             .blast_count = random_below(seed, 3),
                                             .query_count = member.query_count,
                                             .agent_count = member.agent_count,
                                             .goal_count = member.goal_count,
                                             .area_count = random_below(seed, 3)},
                                    .members = &member};
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
        if (!is_array_recorded(array, 0)) continue;
        const uint32_t word_count = (uint32_t)recorded_bytes(&frame, array) / 8;
        for (uint32_t left = random_below(seed, 1 + (word_count >> random_below(seed, 12))); left > 0; left--)
            noise[array][random_below(seed, word_count)] ^= random_next(seed) >> random_below(seed, 64);
        frame.arrays[array] = noise[array];
    }
    return frame;
}

/* Appends a session, which is all that one writer adds to a file. A restarted daemon starts a new session. */
static void add_session(struct sample *sample, uint64_t first_tick, size_t frame_count, uint32_t max_agents,
                        bool compresses) {
    const struct recording_sink sink = buffer_sink(&sample->buffer, compresses);
    const struct recorded_world world = describe_recorded_world(&settings, "noise");
    struct encoder encoder;
    uint64_t seed = first_tick;
    assert_true(encoder_begin(&encoder, &sink, &world, first_tick));
    for (size_t i = 0; i < frame_count; i++) {
        const struct recording_frame frame = random_frame(&seed, first_tick + i, max_agents);
        assert_true(encoder_write_frame(&encoder, &frame));
        sample->digests[sample->frame_count] = digest_frame(&frame);
        sample->ends[sample->frame_count++] = sample->buffer.count;
    }
    assert_true(encoder_write_end(&encoder));
    encoder_free(&encoder);
}

static struct recording *open_bytes(const struct sample *sample, size_t size_bytes) {
    save_bytes("sample", sample->buffer.items, size_bytes);
    return must_open("sample");
}

static void assert_has_frames(struct recording *recording, const struct sample *sample, size_t frame_count) {
    assert_int_equal(recording_info(recording)->frame_count, frame_count);
    for (size_t i = 0; i < frame_count; i++)
        assert_int_equal(digest_frame(must_read(recording, i)), sample->digests[i]);
}

static void the_checksum_is_xxh64(void **state) {
    (void)state;
    static const char text[] = "Nobody inspects the spammish repetition";
    assert_int_equal(checksum_of("", 0), UINT64_C(0xEF46DB3751D8E999));
    assert_int_equal(checksum_of("abc", 3), UINT64_C(0x44BC2CF5AD770999));
    assert_int_equal(checksum_of(text, sizeof text - 1), UINT64_C(0xFBCEA83C8A378BF1));
}

static void random_frames_round_trip_and_can_be_sought_with_either_codec(void **state) {
    (void)state;
    struct sample sample = {0};
    add_session(&sample, 100, 35, NOISE_RECORDS, false);
    add_session(&sample, 135, 35, NOISE_RECORDS, true);
    struct recording *recording = open_bytes(&sample, sample.buffer.count);
    const struct recording_info *info = recording_info(recording);
    assert_true(info->is_finished);
    assert_int_equal(info->gap_count, 0);
    assert_int_equal(info->skipped_bytes, 0);
    assert_has_frames(recording, &sample, MAX_FRAMES);
    for (uint64_t seed = 1, left = 12; left > 0; left--) {
        const size_t index = random_below(&seed, MAX_FRAMES);
        assert_int_equal(recording_find(recording, 100 + index), index);
        assert_int_equal(digest_frame(must_read(recording, index)), sample.digests[index]);
    }
    assert_int_equal(recording_find(recording, 170), MAX_FRAMES);
    recording_close(recording);
    free(sample.buffer.items);
}

static void a_file_truncated_anywhere_opens_up_to_its_last_complete_frame(void **state) {
    (void)state;
    struct sample sample = {0};
    add_session(&sample, 1, 4, 3, true);
    size_t complete_count = 0;
    for (size_t size = FIRST_BLOCK_BYTES; size < sample.buffer.count; size++) {
        complete_count += complete_count < sample.frame_count && size == sample.ends[complete_count];
        struct recording *recording = open_bytes(&sample, size);
        assert_false(recording_info(recording)->is_finished);
        assert_int_equal(recording_info(recording)->skipped_bytes, 0);
        assert_has_frames(recording, &sample, complete_count);
        recording_close(recording);
    }
    /* After a power cut, a file can keep its length and end in zeros. */
    memset(((unsigned char *)sample.buffer.items) + sample.ends[2] - 20, 0,
           sample.buffer.count - sample.ends[2] + 20);
    struct recording *recording = open_bytes(&sample, sample.buffer.count);
    assert_has_frames(recording, &sample, 2);
    recording_close(recording);
    free(sample.buffer.items);
}

static void a_new_session_is_readable_after_a_block_truncated_anywhere(void **state) {
    (void)state;
    for (size_t lost_bytes = 1; lost_bytes < 200; lost_bytes += 7) {
        struct sample sample = {0};
        add_session(&sample, 1, 3, 3, true);
        sample.buffer.count = sample.ends[--sample.frame_count] - lost_bytes;
        add_session(&sample, 6, 2, 3, true);
        struct recording *recording = open_bytes(&sample, sample.buffer.count);
        const struct recording_info *info = recording_info(recording);
        assert_has_frames(recording, &sample, 4);
        assert_int_equal(info->gap_count, 1);
        assert_int_equal(info->skipped_bytes, 0);
        assert_true(info->is_finished);
        assert_int_equal(info->gaps[0].first_tick, 3);
        assert_int_equal(info->gaps[0].last_tick, 5);
        assert_int_equal(info->gaps[0].cause, GAP_RESTART);
        recording_close(recording);
        free(sample.buffer.items);
    }
}

static void a_flipped_bit_is_noticed_and_costs_frames_up_to_the_next_keyframe(void **state) {
    (void)state;
    struct sample sample = {0};
    add_session(&sample, 1, 34, 3, false);
    for (size_t at = sample.ends[28]; at < sample.ends[29]; at++) {
        ((unsigned char *)sample.buffer.items)[at] ^= (unsigned char)(1 << at % 8);
        struct recording *recording = open_bytes(&sample, sample.buffer.count);
        ((unsigned char *)sample.buffer.items)[at] ^= (unsigned char)(1 << at % 8);
        uint64_t readable_count = 0;
        for (size_t i = 0; i < recording_info(recording)->frame_count; i++) {
            struct error error;
            const struct recording_frame *frame = recording_read(recording, i, &error);
            if (frame) assert_int_equal(digest_frame(frame), sample.digests[frame->head.tick - 1]);
            readable_count += frame != NULL;
        }
        assert_int_equal(readable_count, 34 - 3);
        recording_close(recording);
    }
    free(sample.buffer.items);
}

static void assert_refused(const char *path, const char *words) {
    struct error error;
    assert_null(recording_open(path, &error));
    assert_contains(error.text, words);
    assert_contains(error.text, path);
}

static void a_file_that_is_not_a_recording_gets_a_clear_error(void **state) {
    (void)state;
    assert_refused("absent", "No such file");
    assert_refused(".", "Is a directory");
    save_bytes("empty", "", 0);
    assert_refused("empty", "is empty");
    save_bytes("text", "agents: 5\n", 10);
    assert_refused("text", "not a jostle recording");
    struct sample sample = {0};
    add_session(&sample, 1, 1, 3, true);
    for (size_t size = 1; size < FIRST_BLOCK_BYTES; size++) {
        save_bytes("stub", sample.buffer.items, size);
        assert_refused("stub", "cut short at its start");
    }
    free(sample.buffer.items);
    const struct block_header later = {.magic = BLOCK_MAGIC, .format = RECORDING_FORMAT + 1};
    save_bytes("later", &later, sizeof later);
    assert_refused("later", "format 2, and this jostlectl reads up to 1");
}

/* Appends a block whose head is padded with extra bytes, as a later release might write it. */
static void add_raw_block(struct array *buffer, uint8_t kind, const void *head, size_t known_bytes) {
    struct {
        struct block_header header;
        unsigned char head[400];
    } block = {{.magic = BLOCK_MAGIC,
                .format = 1,
                .kind = kind,
                .head_bytes = sizeof block.head,
                .body_checksum = checksum_of("", 0)},
               {0}};
    memset(block.head, 0xAB, sizeof block.head);
    memcpy(block.head, head, known_bytes);
    block.header.prefix_checksum = checksum_of((char *)&block + 16, sizeof block - 16);
    assert_true(buffer_sink(buffer, false).write(buffer, &block, sizeof block));
}

static void longer_heads_and_unknown_blocks_are_skipped(void **state) {
    (void)state;
    struct sample sample = {0};
    add_session(&sample, 1, 2, 3, true);
    add_raw_block(&sample.buffer, 200, "", 0);
    add_raw_block(&sample.buffer, BLOCK_GAP, &(struct recorded_gap){3, 9}, sizeof(struct recorded_gap));
    add_session(&sample, 10, 2, 3, true);
    struct recording *recording = open_bytes(&sample, sample.buffer.count);
    const struct recording_info *info = recording_info(recording);
    assert_has_frames(recording, &sample, 4);
    assert_int_equal(info->skipped_bytes, 0);
    assert_int_equal(info->gap_count, 1);
    assert_int_equal(info->gaps[0].cause, GAP_BEHIND);
    recording_close(recording);
    free(sample.buffer.items);
}

static void a_frame_that_counts_records_which_it_does_not_store_is_invalid(void **state) {
    (void)state;
    for (uint32_t profile_count = 0; profile_count < 2; profile_count++) {
        const struct recorded_frame head = {
            .flags = FRAME_RESULTS_ONLY, .dt = 0.01f, .profile_count = profile_count};
        struct array buffer = {0};
        struct block_prefix prefix;
        add_raw_block(&buffer, BLOCK_FRAME, &head, sizeof head);
        assert_int_equal(block_read_prefix(buffer.items, buffer.count, &prefix),
                         profile_count ? PREFIX_INVALID : PREFIX_VALID);
        array_free(&buffer);
    }
}

static void a_stream_gives_its_frames_however_the_bytes_arrive(void **state) {
    (void)state;
    struct sample sample = {0};
    add_session(&sample, 1, 40, 20, true);
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK | O_CLOEXEC), 0);
    struct recording_stream stream = {0};
    struct error error;
    size_t frame_count = 0;
    for (uint64_t seed = 1, sent = 0; sent < sample.buffer.count;) {
        const size_t left = sample.buffer.count - sent,
                     size = 1 + random_below(&seed, left < 300 ? (uint32_t)left : 300);
        assert_int_equal(write(ends[1], ((unsigned char *)sample.buffer.items) + sent, size), size);
        sent += size;
        while (recording_stream_next(&stream, ends[0], &error) == STREAM_FRAME)
            assert_int_equal(digest_frame(&stream.decoder.frame), sample.digests[frame_count++]);
    }
    assert_int_equal(frame_count, 40);
    close(ends[1]);
    assert_int_equal(recording_stream_next(&stream, ends[0], &error), STREAM_ENDED);
    close(ends[0]);
    recording_stream_free(&stream);
    free(sample.buffer.items);
}

static void a_number_goes_before_the_extension(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"a/b.jrec", "a/b.2.jrec"}, {"a.d/b", "a.d/b.2"}, {".b", ".b.2"}, {"a/.b", "a/.b.2"}};
    char name[16];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(number_recording(cases[i][0], 2, name, sizeof name));
        assert_string_equal(name, cases[i][1]);
    }
    assert_true(number_recording("fifteen-letters", 1, name, sizeof name));
    char *longest = strdup(name);
    assert_false(number_recording(longest, 2, name, sizeof name));
    free(longest);
}

/* Old recordings must stay readable, so never regenerate the fixture or change the expected values. The
 * digest covers only the file's contents, so changes to the solver do not affect it. */
static void format_1_still_reads_as_it_was_written(void **state) {
    (void)state;
    struct recording *recording = must_open(fixture_path);
    const struct recording_info *info = recording_info(recording);
    assert_int_equal(info->frame_count, 40);
    assert_true(info->is_finished);
    assert_int_equal(info->skipped_bytes, 0);
    assert_string_equal(info->world.name, "plaza");
    assert_int_equal(info->world.simulation_version, 2);
    assert_int_equal(info->world.settings.substeps, 5);
    assert_int_equal(info->gap_count, 1);
    assert_int_equal(info->gaps[0].first_tick, 37);
    assert_int_equal(info->gaps[0].last_tick, 38);
    uint64_t digest = 0;
    uint32_t flags = 0;
    for (size_t i = 0; i < info->frame_count; i++) {
        digest = mix64(digest + digest_frame(must_read(recording, i)));
        flags |= recording_head(recording, i)->flags;
    }
    assert_int_equal(flags, FRAME_KEY | FRAME_PARTIAL | FRAME_REFUSED | FRAME_HAS_LEVEL);
    assert_int_equal(digest, UINT64_C(0xC780B6DD56BE053A));

    struct error error;
    size_t level_count = 0;
    const struct recorded_level *levels =
        recording_levels(recording, recording_head(recording, 0)->level_hash, &level_count, &error);
    assert_int_equal(level_count, 1);
    const jostle_geometry *level = levels->geometry;
    assert_int_equal(level->heightfields[0].columns, 9);
    assert_int_equal(level->mesh_count, 1);
    assert_int_equal(level->plane_count, 1);
    /* The solver has changed since simulation version 2, so replay must solve every frame and report the
     * difference. */
    const char *printed = ctl(1, "replay", fixture_path);
    assert_contains(printed, "Frame 1 is the first to differ: its hash was a083f4ffed5f5747");
    assert_contains(printed, " of 39 frames, as they may: simulation version 2 made the recording");
    assert_null(strstr(printed, "cannot"));
    recording_close(recording);
}

/* The same goes for this fixture, in which two members have goals, orders and an area. */
static void format_1_with_orders_still_reads_as_it_was_written(void **state) {
    (void)state;
    struct recording *recording = must_open(orders_fixture_path);
    assert_int_equal(recording_info(recording)->frame_count, 4);
    uint64_t digest = 0;
    for (size_t i = 0; i < 4; i++) digest = mix64(digest + digest_frame(must_read(recording, i)));
    const struct recording_frame *last = must_read(recording, 3);
    assert_int_equal(last->members[1].goal_count, 4);
    assert_int_equal(last->head.area_count, 1);
    assert_int_equal(digest, UINT64_C(0xF2ECE8BBAC560968));
    recording_close(recording);
}

int main(void) {
    if (!realpath("tests/system/recording/fixtures/format-1-orders.jrec", orders_fixture_path))
        perror("the fixture");
    if (!realpath("tests/system/recording/fixtures/format-1.jrec", fixture_path)) perror("the fixture");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_checksum_is_xxh64),
        cmocka_unit_test(a_number_goes_before_the_extension),
        RECORDING_TEST(random_frames_round_trip_and_can_be_sought_with_either_codec),
        RECORDING_TEST(a_file_truncated_anywhere_opens_up_to_its_last_complete_frame),
        RECORDING_TEST(a_new_session_is_readable_after_a_block_truncated_anywhere),
        RECORDING_TEST(a_flipped_bit_is_noticed_and_costs_frames_up_to_the_next_keyframe),
        RECORDING_TEST(a_file_that_is_not_a_recording_gets_a_clear_error),
        RECORDING_TEST(longer_heads_and_unknown_blocks_are_skipped),
        cmocka_unit_test(a_frame_that_counts_records_which_it_does_not_store_is_invalid),
        RECORDING_TEST(a_stream_gives_its_frames_however_the_bytes_arrive),
        RECORDING_TEST(format_1_still_reads_as_it_was_written),
        RECORDING_TEST(format_1_with_orders_still_reads_as_it_was_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
