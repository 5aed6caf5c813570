/* Uploads malformed levels, which the library would never send, straight to the daemon's socket. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "shm/protocol/level_format.h"
#include "tests/support/fixture.h"
#include "tests/support/peer.h"
#include "tests/support/random.h"
#include "tests/support/test_level.h"

struct blob {
    unsigned char bytes[2048];
    uint64_t size_bytes;
};

static struct blob valid_blob(void) {
    struct test_level *test_level = test_level_make(2, 1);
    struct blob blob = {0};
    size_t size_bytes = 0;
    unsigned char *packed = pack_level(&test_level->geometry, &size_bytes);
    assert_in_range(size_bytes, 1, sizeof blob.bytes);
    memcpy(blob.bytes, packed, size_bytes);
    blob.size_bytes = size_bytes;
    free(packed);
    test_level_free(test_level);
    return blob;
}

static int write_to_memfd(const struct blob *blob) {
    const int fd = segment_open_level(blob->size_bytes);
    assert_int_equal(pwrite(fd, blob->bytes, blob->size_bytes, 0), blob->size_bytes);
    return fd;
}

/* Sends the memfd as a level, without waiting for the reply, and closes `fd`. */
static void upload_memfd(const struct peer *peer, uint64_t id, int fd, uint64_t size_bytes) {
    const struct level_upload upload = {
        .type = MESSAGE_LEVEL_UPLOAD, .level_id = id, .size_bytes = size_bytes};
    send_with_descriptors(peer->socket, &upload, sizeof upload, &fd, 1);
    close(fd);
}

static void upload(const struct peer *peer, uint64_t id, const struct blob *blob) {
    const int fd = write_to_memfd(blob);
    assert_true(segment_seal_level(fd));
    upload_memfd(peer, id, fd, blob->size_bytes);
}

static struct level_reply upload_and_await_reply(const struct peer *peer, uint64_t id,
                                                 const struct blob *blob) {
    upload(peer, id, blob);
    const struct message message = expect_message(peer->socket, MESSAGE_LEVEL_REPLY);
    struct level_reply reply;
    message_read(&message, &reply, sizeof reply);
    assert_int_equal(reply.level_id, id);
    return reply;
}

static void send_drop(const struct peer *peer, uint64_t id) {
    const struct level_drop message = {.type = MESSAGE_LEVEL_DROP, .level_id = id};
    assert_int_equal(message_send(peer->socket, &message, sizeof message), 0);
}

/* Requires that the daemon still works, and has released all of the test's levels and shared memory. */
static void assert_recovers(const struct test_daemon *daemon) {
    assert_daemon_serves();
    AWAIT(count_mappings(daemon->pid, "memfd:") == 0 && summary_of(daemon).level_bytes == 0);
}

/* Corrupts the blob once or twice, by flipping a bit or storing an edge value, and sometimes changes its
 * size. */
static void mutate(struct blob *blob, uint64_t *seed) {
    static const uint32_t edge_values[] = {0, 1, 2, 0x10000, 0x40000000, 0x7f800000, 0x80000000, UINT32_MAX};
    const uint32_t records_bytes = 264; /* the start of the blob, which holds all the counts */
    for (uint32_t left = 1 + random_below(seed, 2); left > 0; left--) {
        const uint32_t at =
            random_below(seed, random_below(seed, 2) ? records_bytes : (uint32_t)blob->size_bytes);
        if (random_below(seed, 2))
            blob->bytes[at] ^= (unsigned char)(1 << random_below(seed, 8));
        else
            memcpy(blob->bytes + at - at % 4, &edge_values[random_below(seed, COUNT_OF(edge_values))], 4);
    }
    if (random_below(seed, 8) == 0) blob->size_bytes = 1 + random_below(seed, sizeof blob->bytes);
}

static void a_mutated_level_is_either_refused_or_usable(void **state) {
    start_daemon(*state, NULL);
    const struct blob valid = valid_blob();
    struct peer peer = peer_open(*state, 16);
    uint64_t seed = 1, sequence = 0;
    for (uint64_t id = 1; id <= 1000; id++) {
        struct blob blob = valid;
        mutate(&blob, &seed);
        const struct level_reply reply = upload_and_await_reply(&peer, id, &blob);
        if (reply.status) {
            assert_int_equal(reply.status, JOSTLE_E_INVALID);
            assert_string_not_equal(reply.text, "");
            continue;
        }
        jostle_agent *agents = ring_array(&peer.ring, ARRAY_AGENTS, ++sequence);
        for (uint32_t i = 0; i < 16; i++)
            agents[i] = (jostle_agent){
                .id = i + 1, .position = {i - 8.0, 2.0 - i % 6}, .radius = 0.4f, .height = 2, .mass = 80};
        *ring_level_ids(&peer.ring, sequence) = id;
        peer_submit(&peer, sequence,
                    (struct frame_header){.dt = 0.02f, .counts.agents = 16, .level_count = 1});
        AWAIT(ring_solved(&peer.ring) == sequence);
        assert_int_equal(((struct frame_report *)ring_report(&peer.ring, sequence))->status, 0);
        send_drop(&peer, id);
    }
    assert_in_range(sequence, 100, 900); /* both outcomes were common */
    peer_close(&peer);
    assert_recovers(*state);
}

static void a_blob_must_end_where_its_arrays_do(void **state) {
    start_daemon(*state, NULL);
    struct peer peer = peer_open(*state, 1);
    struct blob blob = valid_blob();
    const uint64_t exact_bytes = blob.size_bytes;
    for (blob.size_bytes = 1; blob.size_bytes <= exact_bytes + 16; blob.size_bytes++)
        assert_int_equal(upload_and_await_reply(&peer, blob.size_bytes, &blob).status,
                         blob.size_bytes == exact_bytes ? JOSTLE_OK : JOSTLE_E_INVALID);
    peer_close(&peer);
}

static void assert_refused_and_close(struct peer *peer, const char *words) {
    expect_refusal(peer->socket, JOSTLE_E_INVALID, words);
    peer_close(peer);
}

static void an_unsealed_level_or_a_wrong_size_is_refused(void **state) {
    start_daemon(*state, NULL);
    const struct blob blob = valid_blob();
    struct peer peer = peer_open(*state, 1);
    int fd = write_to_memfd(&blob);
    assert_int_equal(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL | F_SEAL_FUTURE_WRITE),
                     0);
    upload_memfd(&peer, 1, fd, blob.size_bytes);
    assert_refused_and_close(&peer, "not sealed");

    const uint64_t sizes[] = {0, blob.size_bytes + 8, MAX_LEVEL_BLOB_BYTES + 8};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        peer = peer_open(*state, 1);
        fd = write_to_memfd(&blob);
        assert_true(segment_seal_level(fd));
        upload_memfd(&peer, 1, fd, sizes[i]);
        assert_refused_and_close(&peer, "bytes");
    }
    assert_recovers(*state);
}

static void a_repeated_or_unknown_id_ends_the_connection(void **state) {
    start_daemon(*state, NULL);
    const struct blob blob = valid_blob();
    struct peer peer = peer_open(*state, 1);
    upload(&peer, 1, &blob);
    upload(&peer, 1, &blob);
    assert_refused_and_close(&peer, "level");
    peer = peer_open(*state, 1);
    send_drop(&peer, 1);
    assert_refused_and_close(&peer, "cannot be dropped");
    assert_recovers(*state);
}

static void dropping_a_level_that_a_running_frame_uses_does_no_harm(void **state) {
    start_daemon(*state, NULL);
    const struct blob blob = valid_blob();
    struct peer peer = peer_open(*state, 10000);
    assert_int_equal(upload_and_await_reply(&peer, 1, &blob).status, JOSTLE_OK);
    jostle_agent *agents = ring_array(&peer.ring, ARRAY_AGENTS, 1);
    for (uint32_t i = 0; i < 10000; i++)
        agents[i] =
            (jostle_agent){.id = i + 1, .position = {i % 100 * 0.1, i * 0.001}, .radius = 0.05f, .mass = 1};
    test_daemon_pause(*state);
    *ring_level_ids(&peer.ring, 1) = 1;
    peer_submit(&peer, 1, (struct frame_header){.dt = 0.02f, .counts.agents = 10000, .level_count = 1});
    send_drop(&peer, 1);
    test_daemon_resume(*state);
    AWAIT(ring_solved(&peer.ring) == 1);
    assert_int_equal(ring_report(&peer.ring, 1)->status, JOSTLE_OK);
    assert_int_equal(ring_report(&peer.ring, 1)->counts.agents, 10000);
    peer_close(&peer);
    assert_recovers(*state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_mutated_level_is_either_refused_or_usable),
        DAEMON_TEST(a_blob_must_end_where_its_arrays_do),
        DAEMON_TEST(an_unsealed_level_or_a_wrong_size_is_refused),
        DAEMON_TEST(a_repeated_or_unknown_id_ends_the_connection),
        DAEMON_TEST(dropping_a_level_that_a_running_frame_uses_does_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
