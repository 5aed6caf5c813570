/* Sends and receives the packets of shm/protocol/protocol.h. Sending never blocks and never raises SIGPIPE.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/protocol/protocol.h"

/* The kernel's limit for one packet. */
enum { MAX_PACKET_DESCRIPTORS = 253 };

struct message {
    uint32_t type; /* 0 if the packet is too short to have one, or too long to be a message */
    size_t size_bytes;
    unsigned char bytes[MAX_MESSAGE_BYTES];
};

struct descriptors {
    uint32_t count;
    bool truncated; /* this process had no room for some */
    int fds[MAX_PACKET_DESCRIPTORS];
};

/* These return 0 or -errno. */
int message_send(int socket, const void *bytes, size_t size_bytes);
int message_send_type(int socket, enum message_type type);
/* Takes up to SEGMENT_COUNT descriptors. */
int message_send_segments(int socket, const void *bytes, size_t size_bytes, const int *fds, size_t fd_count);
/* A descriptor of -1 is none. */
int message_send_with(int socket, const void *bytes, size_t size_bytes, int fd);

/* Gives -EAGAIN if there is nothing yet or a signal came, and -ECONNRESET once the peer has hung up. The
 * caller owns the descriptors, even after an error; with NULL the kernel discards them. */
int message_receive(int socket, bool block, struct message *message, struct descriptors *descriptors);

/* Copies a record that the sender laid out in sent_bytes at the offset. What the sender's record or the
 * packet lacks becomes zero. */
void message_read_at(const struct message *message, uint64_t offset, size_t sent_bytes, void *record,
                     size_t record_bytes);

static inline void message_read(const struct message *message, void *record, size_t record_bytes) {
    message_read_at(message, 0, message->size_bytes, record, record_bytes);
}
