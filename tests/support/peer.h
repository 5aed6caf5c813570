/* Speaks the protocol directly, so that a test can send what the library never would. */
#pragma once
#include "shm/protocol/level_format.h"
#include "shm/protocol/message.h"
#include "shm/ring/ring.h"
#include "shm/ring/segment.h"
#include "tests/support/daemon.h"

struct peer {
    int socket;
    struct ring ring;
    struct segment segments[RING_SEGMENT_COUNT];
};

int peer_connect(const struct test_daemon *daemon);

/* Returns a listening socket, for a test that acts as the daemon. */
int peer_listen(const char *path, int type);

struct hello peer_hello(uint32_t max_agents);
void peer_make_ring(struct peer *peer, struct ring layout);

/* Connects, receives the welcome and creates the segments, but does not attach them. */
struct peer peer_greet(const struct test_daemon *daemon, uint32_t max_agents);

/* Sends an attach message with the given segments, and does not wait for the reply. */
void peer_offer(const struct peer *peer, int input_fd, int output_fd);

/* Opens a private world, and attaches its ring. */
struct peer peer_open(const struct test_daemon *daemon, uint32_t max_agents);
void peer_close(struct peer *peer);

void peer_submit(const struct peer *peer, uint64_t sequence, struct frame_header header);

/* Returns the blob that the library would upload for this geometry. The caller frees it. */
unsigned char *pack_level(const jostle_geometry *geometry, size_t *size_bytes);

void send_with_descriptors(int socket, const void *bytes, size_t size_bytes, const int *fds, size_t fd_count);
struct message expect_message(int socket, uint32_t type);

/* Both skip any earlier messages. After a refusal, the daemon must close the connection. */
void expect_refusal(int socket, jostle_status status, const char *words);
void expect_hang_up(int socket);
