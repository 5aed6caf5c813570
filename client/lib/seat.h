/* What a member of a named world keeps, so that a new daemon can tell who belongs to that world. The
 * descriptor holds a lock, which marks the seat as taken. */
#pragma once
#include "jostle.h"
#include "shm/protocol/message.h"

struct seat {
    int fd; /* -1: none */
    uint32_t number;
};

/* Takes the message's descriptor out of `received`, and gives up the seat that it had. */
jostle_status seat_take(struct seat *seat, const struct message *message, struct descriptors *received);

/* A forked child only lets go of its copy. */
void seat_give_up(struct seat *seat, bool is_holder);
