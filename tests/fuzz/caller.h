/* A client of a host that sends whatever it is told to, and keeps what a game would from the answers. */
#pragma once
#include "tests/fuzz/host.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/target.h"
#include "tests/support/peer.h"

/* What goes with a message. */
enum enclosure {
    ENCLOSE_NOTHING,
    ENCLOSE_RING,
    ENCLOSE_SEAT,
    ENCLOSE_LEVEL, /* the bytes after a level_offer */
    ENCLOSE_EMPTY_MEMFD,
    ENCLOSE_STRAYS,
    ENCLOSURE_COUNT
};

/* The ring and the seat outlive a connection. The socket and the seat are -1 when there is none. */
struct caller {
    struct host *host;
    struct peer peer;
    int seat;
    uint64_t submitted;
    uint32_t refused_count;
};

struct caller caller_make(struct host *host);
void caller_hang_up(struct caller *caller);
void caller_end(struct caller *caller);

/* Connects if need be. Unless the protocol has no answer to the message, waits for one or for a hang-up. */
void caller_send(struct caller *caller, struct input message, enum enclosure enclosure);

/* Does not wait for the frame. */
void caller_submit(struct caller *caller, const struct script_frame *frame);
