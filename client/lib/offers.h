/* A world's levels, and which of them the present daemon holds. They are offered one at a time, and all over
 * again to each new daemon. Nothing here blocks.
 *
 * Threads: one at a time. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "jostle.h"
#include "shm/protocol/message.h"

enum level_state { LEVEL_UNOFFERED, LEVEL_OFFERED, LEVEL_HELD, LEVEL_REFUSED };

struct jostle_level {
    jostle_level *next;
    jostle_world *world;
    uint64_t id;
    int fd;
    uint64_t blob_bytes;
    enum level_state state;
    uint32_t lost_count;    /* of daemons that went away without answering its offer */
    uint64_t last_sequence; /* of the last submitted frame that names it */
    bool destroyed;         /* by the game; it stays while a frame or an offer needs it */
    struct level_answer answer;
    jostle_level_info info;
    /* Only libjostle-embedded has these, and the second only while it records. */
    struct level *built;
    struct blueprint *blueprint;
};

struct offers {
    jostle_level *first;
    jostle_level *unanswered;
    uint64_t last_id;
};

/* Takes the descriptor, unless it returns NULL for lack of memory. */
jostle_level *offers_add(struct offers *offers, int fd, uint64_t blob_bytes);

/* The level at that address, if it is here and not destroyed. The address is never followed. */
jostle_level *offers_find(const struct offers *offers, const jostle_level *address);

/* Offers a level, unless an answer is awaited: the wanted one, which may be NULL, before any other. False if
 * the socket is full. */
bool offers_send_next(struct offers *offers, int socket, jostle_level *wanted);

/* False for an answer to nothing that was asked. */
bool offers_take_answer(struct offers *offers, const struct message *message);

void offers_lose_daemon(struct offers *offers);

/* Frees the destroyed levels that nothing needs once that frame is solved. Tells the daemon if this is the
 * process that opened the socket. */
void offers_sweep(struct offers *offers, int socket, pid_t opener, uint64_t solved);

void offers_free(struct offers *offers);
