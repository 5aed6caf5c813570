/* A world's tie to its daemon: the socket, the segments, the levels, and the handshake that joins them, at
 * first and again after a restart. Apart from link_open, link_sleep and link_close nothing here blocks, so a
 * game that only polls gets through a restart too.
 *
 * libjostle-embedded has the same functions in embedded/link.c, over an engine in the game's process. That
 * link is always up, and has no socket, timer, segments or seat.
 *
 * Threads: one at a time. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "client/lib/autorecord.h"
#include "client/lib/connect.h"
#include "client/lib/offers.h"
#include "client/lib/seat.h"
#include "jostle.h"
#include "shm/protocol/protocol.h"
#include "shm/protocol/socket_path.h"
#include "shm/ring/ring.h"
#include "shm/ring/segment.h"

enum link_state { LINK_DOWN, LINK_AWAITS_WELCOME, LINK_AWAITS_ATTACHED, LINK_UP };

struct link {
    enum link_state state;
    int socket;   /* -1 while down */
    int timer_fd; /* rings when there is something to do that the socket will not announce */
    int poll_fd;  /* an epoll set of those two, which outlives every socket */
    bool timer_set;
    pid_t opener;
    struct timeout timeout; /* all zero unless a daemon is being sought */
    uint64_t asked_ns;      /* when the message that awaits an answer was sent */
    bool is_last_attempt;   /* timeout was over when the socket was dialled */
    struct socket_path path;
    struct hello hello;
    struct welcome welcome; /* the first daemon's */
    struct segment segments[SEGMENT_COUNT];
    struct ring ring;
    struct offers offers;
    struct seat seat;
    struct autorecord record;
    struct engine *engine; /* only in libjostle-embedded */
};

/* After a failure there is nothing to close. */
jostle_status link_open(struct link *link, const struct socket_path *path, const struct hello *hello);
void link_close(struct link *link);

/* Tells the daemon that the cursor has moved. If there is none, the next link_advance seeks one. */
void link_announce(struct link *link);

/* Makes poll_fd readable. */
void link_ring(struct link *link);

/* Takes in all that has arrived, which drains poll_fd. */
jostle_status link_drain(struct link *link);

/* Takes the next step toward a daemon that holds the wanted level, which may be NULL. Call it only while a
 * frame needs solving or a level building. A refusal of that level is reported once, and the next call offers
 * it again. */
jostle_status link_advance(struct link *link, jostle_level *wanted);

/* Copies the geometry. link_advance then sees to it that the level is built. */
jostle_status link_add_level(struct link *link, const jostle_geometry *geometry, jostle_level **level);

/* Lets go of the destroyed levels that no unsolved frame names. */
void link_sweep_levels(struct link *link);

/* JOSTLE_E_MISMATCH, in words about what was wanted, if the world opened without that FEATURE_*. */
jostle_status link_require(const struct link *link, uint64_t feature, const char *what);

/* As jostle_check_recording. */
jostle_status link_check_recording(struct link *link);

/* Sleeps until the deadline, a signal or some news. Sets `drained` if link_drain would have nothing to add.
 */
jostle_status link_sleep(struct link *link, uint64_t deadline_ns, bool *drained);
