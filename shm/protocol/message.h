/* Sends and receives the packets of shm/protocol/protocol.h, with descriptors. Sending never blocks, and
 * never raises SIGPIPE. */
#pragma once
#include "shm/protocol/protocol.h"

/* The kernel's limit for one packet, and the most that any message needs. */
enum { MAX_PACKET_DESCRIPTORS = 253, MAX_SENT_DESCRIPTORS = 2 };

struct message {
    uint32_t type; /* 0 if the packet is too short to have a type, or too long to be a message */
    size_t size_bytes;
    unsigned char bytes[MAX_MESSAGE_BYTES];
};

struct descriptors {
    uint32_t count;
    bool truncated; /* the kernel discarded some, because this process is at its limit of open files */
    int fds[MAX_PACKET_DESCRIPTORS];
};

/* These return 0 or -errno. */
int message_send(int socket, const void *bytes, size_t size_bytes);
int message_send_type(int socket, enum message_type type);
int message_send_fds(int socket, const void *bytes, size_t size_bytes, const int *fds, size_t fd_count);

/* Sends one descriptor with the message, or none if it is -1. */
int message_send_optional_fd(int socket, const void *bytes, size_t size_bytes, int fd);

/* Returns -EAGAIN if nothing has arrived or a signal came, and -ECONNRESET once the peer has closed the
 * connection. The caller owns the descriptors, even after an error. If `descriptors` is NULL, the kernel
 * discards them. */
int message_receive(int socket, bool block, struct message *message, struct descriptors *descriptors);

/* Copies the message into a struct, and returns whether their sizes are equal. It zeroes what the message
 * lacks. */
bool message_read(const struct message *message, void *record, size_t record_bytes);
