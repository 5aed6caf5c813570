#include "client/lib/offers.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static jostle_level *choose(const struct offers *offers, jostle_level *wanted) {
    if (wanted && wanted->state == LEVEL_UNOFFERED) return wanted;
    for (jostle_level *level = offers->first; level; level = level->next)
        if (level->state == LEVEL_UNOFFERED && !level->destroyed) return level;
    return NULL;
}

bool offers_send_next(struct offers *offers, int socket, jostle_level *wanted) {
    jostle_level *level = offers->unanswered ? NULL : choose(offers, wanted);
    if (!level) return true;
    const struct level_offer offer = {
        .type = MESSAGE_LEVEL_OFFER, .level_id = level->id, .size_bytes = level->blob_bytes};
    const int err = message_send_segments(socket, &offer, sizeof offer, &level->fd, 1);
    if (err == -EAGAIN) return false;
    /* A daemon that has gone is noticed by the next receive. */
    if (!err || err == -EPIPE || err == -ECONNRESET) {
        level->state = LEVEL_OFFERED;
        offers->unanswered = level;
        return true;
    }
    level->state = LEVEL_REFUSED;
    level->answer.refusal = JOSTLE_E_SYSTEM;
    (void)snprintf(level->answer.text, sizeof level->answer.text, "cannot pass the level to the daemon: %s",
                   strerror(-err));
    return true;
}

bool offers_take_answer(struct offers *offers, const struct message *message) {
    jostle_level *level = offers->unanswered;
    if (!level) return false;
    message_read(message, &level->answer, sizeof level->answer);
    if (level->answer.level_id != level->id) return false;
    level->state = level->answer.refusal ? LEVEL_REFUSED : LEVEL_HELD;
    offers->unanswered = NULL;
    return true;
}

void offers_lose_daemon(struct offers *offers) {
    if (offers->unanswered) offers->unanswered->lost_count++;
    offers->unanswered = NULL;
    for (jostle_level *level = offers->first; level; level = level->next) level->state = LEVEL_UNOFFERED;
}

static void free_at(jostle_level **place) {
    jostle_level *level = *place;
    *place = level->next;
    close(level->fd);
    free(level);
}

/* False if the daemon has yet to hear of it, which a later sweep sees to. */
static bool withdraw(const jostle_level *level, int socket, pid_t opener) {
    if (level->state == LEVEL_OFFERED) return false;
    if (level->state != LEVEL_HELD || getpid() != opener) return true;
    const struct level_drop drop = {.type = MESSAGE_LEVEL_DROP, .level_id = level->id};
    return message_send(socket, &drop, sizeof drop) == 0;
}

void offers_sweep(struct offers *offers, int socket, pid_t opener, uint64_t solved) {
    for (jostle_level **place = &offers->first; *place;) {
        jostle_level *level = *place;
        if (level->destroyed && level->last_sequence <= solved && withdraw(level, socket, opener))
            free_at(place);
        else
            place = &level->next;
    }
}

void offers_free(struct offers *offers) {
    while (offers->first) free_at(&offers->first);
    offers->unanswered = NULL;
}
