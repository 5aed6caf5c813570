/* Protocol 1 as released, in bare numbers. Programs that are out there send and expect exactly this, so never
 * change a number here to make a test pass. */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shm/mix.h"
#include "tests/system/fixture.h"
#include "tests/system/peer.h"

enum { INPUT_BYTES = 33920, OUTPUT_BYTES = 1152, ONE = 0x3f800000, TEN = 0x41200000, SIXTIETH = 0x3c888889 };

/* Asks for 4 agents, 3 substeps and a gravity of 10. */
static const uint32_t hello[90] = {1, 0x4c54534a, 1, [42] = 4, [44] = 3, [46] = TEN};

/* What release 0.1.0 sends for 4 agents and 2 slots. A row is kind, segment, record bytes, capacity, and the
 * two halves each of offset and stride. */
/* clang-format off */
static const uint32_t attach[6 + 8 * 8] = {
    4, 24, 32, 8, 0, 0,
    1, 0,  16,   1,    0, 0,     0, 0,
    2, 0,  16,   1,  128, 0,   128, 0,
    3, 0,  64,   4,  384, 0,   256, 0,
    4, 0,  32,   4,  896, 0,   128, 0,
    5, 0,  64, 256, 1152, 0, 16384, 0,
    6, 1,   8,   1,    0, 0,     0, 0,
    7, 1, 256,   1,  128, 0,   256, 0,
    8, 1,  64,   4,  640, 0,   256, 0,
};
/* clang-format on */

static uint32_t word_at(const unsigned char *bytes, size_t offset) {
    uint32_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

static double double_at(const unsigned char *bytes, size_t offset) {
    double value;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

static struct message ask(int socket, const void *bytes, size_t size_bytes, uint32_t answer_type) {
    assert_int_equal(send(socket, bytes, size_bytes, MSG_NOSIGNAL), size_bytes);
    return expect_message(socket, answer_type);
}

static unsigned char *make_segment(size_t size_bytes, int seals, int *fd) {
    *fd = memfd_create("frozen", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    assert_int_equal(fallocate(*fd, 0, 0, (off_t)size_bytes), 0);
    unsigned char *base = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    assert_true(base != MAP_FAILED && fcntl(*fd, F_ADD_SEALS, seals) == 0);
    return base;
}

/* One agent, flying at 6 m/s along x from x = 5, with a profile of its own. */
static void write_frame(unsigned char *input, size_t slot) {
    const uint32_t header[4] = {SIXTIETH, 1, 1};
    const uint32_t agent[16] = {
        77, [3] = 0x40140000, [7] = 0x40240000, [8] = float_bits(6.0f), [11] = ONE, ONE, ONE, [15] = 2};
    const uint32_t profile[16] = {1, UINT32_MAX, TEN, [9] = ONE};
    memcpy(input + 128 + slot * 128, header, sizeof header);
    memcpy(input + 384 + slot * 256, agent, sizeof agent);
    memcpy(input + 1152 + slot * 16384, profile, sizeof profile);
}

static void check_frame(const unsigned char *output, size_t slot, uint32_t sequence) {
    const unsigned char *report = output + 128 + slot * 256, *result = output + 640 + slot * 256;
    assert_int_equal(word_at(output, 0), sequence);
    assert_int_equal(word_at(report, 72), 0);
    assert_int_equal(word_at(report, 0), sequence);
    assert_true(word_at(report, 16) == 1 && word_at(report, 20) == 0 && word_at(report, 24) == 1);
    assert_true(word_at(report, 8) != 0 && word_at(report, 32) > word_at(report, 56));
    assert_float_equal(double_at(result, 0), 5.1, 1e-4);
    assert_float_equal(double_at(result, 16), 10.0, 1e-4);
}

static void play_frames(int socket, uint32_t solved) {
    int fds[2];
    unsigned char *input = make_segment(INPUT_BYTES, 0x17, &fds[0]),
                  *output = make_segment(OUTPUT_BYTES, 0x07, &fds[1]);
    _Atomic uint64_t *submitted = (void *)input;
    atomic_store(submitted, solved);
    input[8] = 1;
    uint32_t offer[COUNT_OF(attach)];
    memcpy(offer, attach, sizeof offer);
    offer[4] = solved;
    send_with_descriptors(socket, offer, sizeof offer, fds, 2);
    expect_message(socket, 5);
    for (uint32_t sequence = solved + 1; sequence <= solved + 3; sequence++) {
        write_frame(input, (sequence - 1) % 2);
        atomic_store(submitted, sequence);
        ask(socket, &(uint32_t){6}, 4, 7);
        check_frame(output, (sequence - 1) % 2, sequence);
    }
    munmap(input, INPUT_BYTES);
    munmap(output, OUTPUT_BYTES);
    close(fds[0]);
    close(fds[1]);
    close(socket);
}

static void a_first_release_client_is_served_and_can_resume(void **state) {
    start_daemon(*state, NULL);
    int socket = peer_connect(*state);
    const struct message welcome = ask(socket, hello, sizeof hello, 2);
    const uint32_t terms[8] = {4, 2, 3, 1, TEN, ONE, 0, 0};
    assert_true(welcome.size_bytes >= 224 && word_at(welcome.bytes, 4) == 1 &&
                word_at(welcome.bytes, 16) == 0);
    assert_memory_equal(welcome.bytes + 32, terms, sizeof terms);
    play_frames(socket, 0);

    uint32_t resume[90] = {1, 0x4c54534a, 1, word_at(welcome.bytes, 8), [8] = 1};
    memcpy(&resume[42], welcome.bytes + 32, 192);
    socket = peer_connect(*state);
    const struct message again = ask(socket, resume, sizeof resume, 2);
    assert_memory_equal(again.bytes, welcome.bytes, 224);
    play_frames(socket, 3);
}

static void a_hello_may_be_shorter_longer_or_newer(void **state) {
    start_daemon(*state, NULL);
    int socket = peer_connect(*state);
    assert_int_equal(word_at(ask(socket, hello, 12, 2).bytes, 32), 65536);
    close(socket);

    const uint32_t newer[200] = {1, 0x4c54534a, 1000, [5] = 1U << 31, [199] = 5};
    socket = peer_connect(*state);
    const struct message welcome = ask(socket, newer, sizeof newer, 2);
    assert_true(word_at(welcome.bytes, 4) == PROTOCOL_VERSION && word_at(welcome.bytes, 20) == 0);
    close(socket);
}

static void what_the_daemon_lacks_is_a_mismatch(void **state) {
    start_daemon(*state, NULL);
    const uint32_t hellos[][90] = {{1, 0x4c54534a, 1, [7] = 1U << 31},
                                   {1, 0x4c54534a, 1, [8] = 1U << 31},
                                   {1, 0x4c54534a, 1, [89] = 1},
                                   {1, 0x4c54534a, 0},
                                   {1, 0x12345678, 1}};
    for (size_t i = 0; i < COUNT_OF(hellos); i++) {
        const int socket = peer_connect(*state);
        const struct message refusal = ask(socket, hellos[i], sizeof hellos[i], 3);
        assert_true(word_at(refusal.bytes, 4) == 5 && refusal.bytes[8] != 0);
        close(socket);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_first_release_client_is_served_and_can_resume),
        DAEMON_TEST(a_hello_may_be_shorter_longer_or_newer),
        DAEMON_TEST(what_the_daemon_lacks_is_a_mismatch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
