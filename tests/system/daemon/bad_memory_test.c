/* Checks that a client cannot harm the daemon or another world through shared memory: by attaching unsafe
 * memfds, or by overwriting its ring. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/daemon/link.h"
#include "client/lib/world.h"
#include "tests/support/fixture.h"
#include "tests/support/game.h"
#include "tests/support/peer.h"
#include "tests/support/random.h"

enum { SIZE_SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL, ALL_SEALS = SIZE_SEALS | F_SEAL_FUTURE_WRITE };
enum { LARGE_SEGMENT_BYTES = 8 << 20 };

static int make_memfd(off_t size_bytes, off_t allocated_bytes, int seals) {
    const int fd = memfd_create("unsafe", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    assert_int_equal(ftruncate(fd, size_bytes), 0);
    assert_int_equal(fallocate(fd, 0, 0, allocated_bytes), 0);
    assert_int_equal(fcntl(fd, F_ADD_SEALS, seals), 0);
    return fd;
}

/* Attaches a ring with `fd` in place of one segment, requires a refusal that contains `words`, and closes
 * `fd`. */
static void assert_refused(const struct test_daemon *daemon, enum segment_role role, int fd,
                           const char *words) {
    struct peer peer = peer_greet(daemon, 100);
    peer_offer(&peer, role == SEGMENT_INPUT ? fd : peer.segments[SEGMENT_INPUT].fd,
               role == SEGMENT_OUTPUT ? fd : peer.segments[SEGMENT_OUTPUT].fd);
    expect_refusal(peer.socket, JOSTLE_E_INVALID, words);
    peer_close(&peer);
    close(fd);
}

static void unsafe_segments_are_refused(void **state) {
    const struct test_daemon *daemon = *state;
    start_daemon(*state, NULL);
    for (enum segment_role role = SEGMENT_INPUT; role <= SEGMENT_OUTPUT; role++) {
        const int seals = role == SEGMENT_INPUT ? ALL_SEALS : SIZE_SEALS;
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        close(ends[1]);
        assert_refused(daemon, role, ends[0], "not a memfd");
        assert_refused(daemon, role,
                       make_memfd(LARGE_SEGMENT_BYTES, LARGE_SEGMENT_BYTES, seals & ~F_SEAL_SHRINK),
                       "not sealed");
        assert_refused(daemon, role, make_memfd(4096, 4096, seals), "has 4096 bytes");
        assert_refused(daemon, role, make_memfd(LARGE_SEGMENT_BYTES, LARGE_SEGMENT_BYTES / 2 - 4096, seals),
                       "holes");
    }
    assert_refused(daemon, SEGMENT_INPUT, make_memfd(LARGE_SEGMENT_BYTES, LARGE_SEGMENT_BYTES, SIZE_SEALS),
                   "not sealed");
    assert_int_equal(summary_of(daemon).agents.used, 0);
    assert_daemon_serves();
}

static void a_hugetlb_segment_is_refused(void **state) {
    start_daemon(*state, NULL);
    const int fd = memfd_create("huge", MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_HUGETLB);
    skip_unless(fd >= 0, "hugetlb");
    assert_int_equal(fcntl(fd, F_ADD_SEALS, SIZE_SEALS), 0);
    assert_refused(*state, SEGMENT_OUTPUT, fd, "hugetlb");
}

static void a_segment_that_is_a_little_too_small_is_refused(void **state) {
    start_daemon(*state, NULL);
    struct peer peer = peer_greet(*state, 100);
    const off_t short_bytes = (off_t)peer.ring.segment_bytes[RING_OUTPUT] - 1;
    const int fd = make_memfd(short_bytes, short_bytes, SIZE_SEALS);
    peer_offer(&peer, peer.segments[SEGMENT_INPUT].fd, fd);
    close(fd);
    expect_refusal(peer.socket, JOSTLE_E_INVALID, "layout needs");
    peer_close(&peer);
}

static void holes_cannot_be_punched_in_the_input_and_do_no_harm_in_the_output(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(1000, (jostle_options){0});
    const struct segment *segments = link_of(game.world->backend)->segments;
    const int punch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    game_play(&game, 1);
    assert_int_equal(fallocate(segments[SEGMENT_INPUT].fd, punch, 0, LARGE_SEGMENT_BYTES), -1);
    assert_int_equal(errno, EPERM);
    assert_int_equal(madvise(segments[SEGMENT_INPUT].base, 4096, MADV_REMOVE), -1);
    assert_int_equal(errno, EPERM);
    assert_int_equal(fallocate(segments[SEGMENT_OUTPUT].fd, punch, 0, LARGE_SEGMENT_BYTES), 0);
    game_play(&game, 2);
    assert_int_equal(game.hash, expected_hash(1000, 3));
    game_close(&game);
}

static void a_bad_header_fails_only_its_own_frame(void **state) {
    start_daemon(*state, NULL);
    struct peer peer = peer_open(*state, 100);
    const struct frame_header headers[] = {
        {.dt = 0.01f, .counts.agents = 101},
        {.dt = 0.01f, .counts.profiles = 257},
        {.dt = 0.01f, .counts.obstacles = UINT32_MAX},
        {.dt = 0.01f, .counts.pushes = UINT32_MAX},
        {.dt = 0.01f, .counts.blasts = UINT32_MAX},
        {.dt = 0.01f, .counts.queries = UINT32_MAX},
        {.dt = 0.01f, .counts.obstacles = 1}, /* the zeroed obstacle has no shape */
        {.dt = 0.01f, .level_count = 1},
        {.dt = 0.01f, .level_count = UINT32_MAX},
        {.dt = -1.0f},
        {.dt = 0.01f, .counts.agents = 100}};
    for (uint64_t sequence = 1; sequence <= COUNT_OF(headers); sequence++) {
        peer_submit(&peer, sequence, headers[sequence - 1]);
        AWAIT(ring_solved(&peer.ring) == sequence);
        const struct frame_report *report = ring_report(&peer.ring, sequence);
        assert_int_equal(report->status, sequence < COUNT_OF(headers) ? JOSTLE_E_INVALID : JOSTLE_OK);
    }
    peer_close(&peer);
}

/* The cursor is the client's count of submitted frames. It may neither go back nor get more than a ring
 * ahead. */
static void an_impossible_cursor_ends_the_connection(void **state) {
    start_daemon(*state, NULL);
    const uint64_t cursors[] = {0, 4, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(cursors); i++) {
        struct peer peer = peer_open(*state, 100);
        peer_submit(&peer, 1, (struct frame_header){.dt = 0.01f});
        AWAIT(ring_solved(&peer.ring) == 1);
        peer_submit(&peer, cursors[i], (struct frame_header){.dt = 0.01f});
        expect_refusal(peer.socket, JOSTLE_E_INVALID, "count of submitted frames");
        peer_close(&peer);
    }
}

/* Overwrites 64 random bytes of the array. */
static void corrupt(void *array, size_t size_bytes, uint64_t *seed) {
    for (int i = 0; i < 64; i++)
        ((volatile unsigned char *)array)[random_below(seed, (uint32_t)size_bytes)] =
            (unsigned char)random_next(seed);
}

static void corrupting_a_ring_during_frames_does_not_affect_another_world(void **state) {
    start_daemon(*state, NULL);
    struct game neighbour = game_open(500, (jostle_options){0}),
                faulty = game_open(1500, (jostle_options){0});
    const struct ring *ring = &faulty.world->backend->ring;
    uint64_t seed = 5;
    for (uint64_t sequence = 1; sequence <= 15; sequence++) {
        game_submit(&faulty);
        game_submit(&neighbour);
        const uint64_t end_ns = timeout_end_ns();
        for (int round = 0; ring_solved(ring) < sequence; round++) {
            corrupt(ring_array(ring, ARRAY_AGENTS, sequence), 1500 * sizeof(jostle_agent), &seed);
            corrupt(ring_array(ring, ARRAY_HANDOFFS, sequence), 1500 * sizeof(jostle_handoff), &seed);
            if (round == 50)
                corrupt(&ring_input(ring)->slots[ring_slot(ring, sequence)], sizeof(struct frame_header),
                        &seed);
            if (round > 50) sleep_or_fail(end_ns, "the corrupted frame");
        }
        (void)jostle_wait(faulty.world, sequence, 0, NULL);
        game_finish(&neighbour, sequence);
    }
    assert_int_equal(neighbour.hash, expected_hash(500, 15));
    game_close(&neighbour);
    game_close(&faulty);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(unsafe_segments_are_refused),
        DAEMON_TEST(a_hugetlb_segment_is_refused),
        DAEMON_TEST(a_segment_that_is_a_little_too_small_is_refused),
        DAEMON_TEST(holes_cannot_be_punched_in_the_input_and_do_no_harm_in_the_output),
        DAEMON_TEST(a_bad_header_fails_only_its_own_frame),
        DAEMON_TEST(an_impossible_cursor_ends_the_connection),
        DAEMON_TEST(corrupting_a_ring_during_frames_does_not_affect_another_world),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
