/* A client of the fuzzed server. It sends arbitrary messages, checks the replies, and keeps the state that a
 * game would keep. */
#pragma once
#include "tests/fuzz/host.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/target.h"
#include "tests/support/peer.h"

/* The descriptors that are sent with a message. */
enum attachment {
    ATTACH_NOTHING,
    ATTACH_RING,
    ATTACH_TOKEN,
    ATTACH_LEVEL, /* a memfd of the bytes that follow the struct level_upload */
    ATTACH_EMPTY_MEMFD,
    ATTACH_UNEXPECTED,
    ATTACHMENT_COUNT
};

/* The ring and the rejoin token outlive a connection. The socket and the token are -1 when there is none. */
struct client {
    struct host *host;
    struct peer peer;
    int token_fd;
    uint64_t submitted;
    uint32_t refused_count;
};

struct client client_make(struct host *host);
void client_disconnect(struct client *client);
void client_reset(struct client *client);

/* Connects if necessary. If the message has a reply in the protocol, waits for that or for the socket to
 * close. */
void client_send(struct client *client, struct input message, enum attachment attachment);

/* Does not wait for the frame to be solved. */
void client_submit(struct client *client, const struct script_frame *frame);
