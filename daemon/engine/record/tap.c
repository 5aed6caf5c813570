#include "daemon/engine/record/tap.h"

#include <pthread.h>
#include <stdlib.h>

#include "shm/recording/history.h"

/* By default a feed holds up to FEED_BYTES, or two frames if that is more. */
enum { FEED_BYTES = 256 << 20, FEED_PARCELS = 8192, LEAST_FEED_PARCELS = 2 };

/* A queued frame keeps its level mapped after the game has destroyed it, when no capacity counts it any more.
 * So a feed holds up to FEED_BYTES of levels too, or three if that is more. */
enum { FEED_LEVELS = 64, LEAST_FEED_LEVELS = 3 };

/* Holds a live feed to about 200,000 agents a second, which takes a few hundredths of a core to show. */
enum { LIVE_NS_PER_BYTE = 30 };

enum wish { WISH_NONE, WISH_TAKE, WISH_MISS };

struct queued_level {
    const struct blueprint *level;
    uint32_t parcel_count;
};

struct feed {
    struct feed *next;
    struct tap *tap;
    struct feed_terms terms;
    uint64_t due_ns, claimed_count;
    enum wish wish; /* about the frame that is claimed */
    bool is_stopped, is_asleep;
    struct recorded_gap missed; /* since the last parcel */
    uint32_t first, count, level_count;
    size_t queued_bytes, level_bytes;
    struct queued_level levels[FEED_LEVELS];
    struct parcel parcels[FEED_PARCELS];
};

struct tap {
    pthread_mutex_t lock;
    _Atomic uint32_t feed_count;
    bool is_closed;
    struct feed *feeds;
    struct take *claimed; /* the world's */
    /* Used again latest first, since fresh memory costs a frame several times as much as the copy. */
    struct take *spares;
    size_t spare_bytes;
    size_t spare_limit_bytes; /* as much as the newest feed may hold */
};

/* ---- Takes. Memory is got and freed outside the lock. */

size_t take_lay_out(const struct recording_frame *sources, struct take *take) {
    enum { ALIGNMENT = alignof(struct take) };
    size_t size_bytes = 0;
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
        const struct array_view view = frame_array(sources, array);
        if (take) frame_set_array(&take->frame, array, take->bytes + size_bytes);
        size_bytes += ((size_t)view.count * view.record_bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    }
    return size_bytes;
}

static void free_takes(struct take *take) {
    while (take) {
        struct take *next = take->next_spare;
        free(take);
        take = next;
    }
}

static struct take *pop_spare(struct tap *tap) {
    struct take *take = tap->spares;
    if (!take) return NULL;
    tap->spares = take->next_spare;
    tap->spare_bytes -= take->room_bytes;
    return take;
}

/* Gives one with room for that much and a little growth, in place of the spare if that is too small. */
static struct take *fit_take(struct take *spare, size_t size_bytes) {
    if (spare && spare->room_bytes >= size_bytes) return spare;
    free(spare);
    const size_t room_bytes =
        (size_bytes + size_bytes / 8) / alignof(struct take) * alignof(struct take) + alignof(struct take);
    struct take *take = aligned_alloc(alignof(struct take), sizeof *take + room_bytes);
    if (take) *take = (struct take){.room_bytes = room_bytes};
    return take;
}

static void release_take(struct tap *tap, struct take *take) {
    if (!take) return;
    pthread_mutex_lock(&tap->lock);
    const bool was_last = --take->holder_count == 0;
    const bool is_kept = was_last && tap->feed_count > 0 && tap->spare_bytes < tap->spare_limit_bytes;
    struct blueprint *level = take->level;
    if (is_kept) {
        take->next_spare = tap->spares;
        tap->spares = take;
        tap->spare_bytes += take->room_bytes;
    }
    pthread_mutex_unlock(&tap->lock);
    if (was_last) blueprint_release(level);
    if (was_last && !is_kept) free(take);
}

/* ---- A feed's levels */

static bool has_room_for_level(const struct feed *feed) {
    return feed->level_count < LEAST_FEED_LEVELS ||
           (feed->level_count < FEED_LEVELS && feed->level_bytes < FEED_BYTES);
}

/* Adds it if it is new. */
static struct queued_level *find_level(struct feed *feed, const struct blueprint *level) {
    for (uint32_t i = 0; i < feed->level_count; i++)
        if (feed->levels[i].level == level) return &feed->levels[i];
    feed->level_bytes += level->blob.size_bytes;
    feed->levels[feed->level_count] = (struct queued_level){.level = level};
    return &feed->levels[feed->level_count++];
}

static void forget_level(struct feed *feed, const struct blueprint *level) {
    struct queued_level *queued = find_level(feed, level);
    if (--queued->parcel_count > 0) return;
    feed->level_bytes -= level->blob.size_bytes;
    *queued = feed->levels[--feed->level_count];
}

/* ---- The world's side */

struct tap *tap_create(void) {
    struct tap *tap = malloc(sizeof *tap);
    if (tap) *tap = (struct tap){.lock = PTHREAD_MUTEX_INITIALIZER};
    return tap;
}

static void rouse(struct feed *feed) {
    if (feed->is_asleep) feed->terms.wake(feed->terms.context);
    feed->is_asleep = false;
}

/* Unlocks it, and frees what nobody needs any more. */
static void leave(struct tap *tap) {
    const bool is_idle = tap->feed_count == 0, was_last = is_idle && tap->is_closed;
    struct take *spares = is_idle ? tap->spares : NULL;
    if (is_idle) {
        tap->spares = NULL;
        tap->spare_bytes = 0;
    }
    pthread_mutex_unlock(&tap->lock);
    free_takes(spares);
    if (was_last) free(tap);
}

void tap_close(struct tap *tap) {
    if (!tap) return;
    release_take(tap, tap->claimed);
    pthread_mutex_lock(&tap->lock);
    tap->is_closed = true;
    for (struct feed *feed = tap->feeds; feed; feed = feed->next) {
        feed->wish = WISH_NONE;
        feed->is_stopped = true;
        rouse(feed);
    }
    leave(tap);
}

bool tap_has_feeds(const struct tap *tap) { return atomic_load(&tap->feed_count) > 0; }

/* After a miss it waits until it is half empty, which makes a few long gaps instead of many short ones. */
static bool has_room(const struct feed *feed, size_t size_bytes) {
    const uint32_t share = feed->missed.first_tick ? 2 : 1;
    return feed->count < LEAST_FEED_PARCELS ||
           (feed->count < FEED_PARCELS / share &&
            feed->queued_bytes + size_bytes <= feed->terms.queue_bytes / share);
}

static uint64_t interval_after(const struct feed_terms *terms, size_t size_bytes) {
    const uint64_t least_ns = terms->is_live ? (uint64_t)size_bytes * LIVE_NS_PER_BYTE : 0;
    return terms->interval_ns > least_ns ? terms->interval_ns : least_ns;
}

static enum wish ask(struct feed *feed, size_t size_bytes, uint64_t now_ns) {
    const struct feed_terms *terms = &feed->terms;
    if (feed->is_stopped || now_ns < feed->due_ns || (terms->is_live && feed->count > 0)) return WISH_NONE;
    const uint64_t interval_ns = interval_after(terms, size_bytes);
    feed->due_ns = (now_ns - feed->due_ns < interval_ns ? feed->due_ns : now_ns) + interval_ns;
    if (!has_room(feed, size_bytes) || !has_room_for_level(feed)) return WISH_MISS;
    feed->is_stopped = ++feed->claimed_count == terms->max_frames;
    return WISH_TAKE;
}

struct take *tap_claim(struct tap *tap, size_t size_bytes, uint64_t now_ns) {
    bool is_wanted = false, is_only_watched = true;
    pthread_mutex_lock(&tap->lock);
    for (struct feed *feed = tap->feeds; feed; feed = feed->next) {
        feed->wish = ask(feed, size_bytes, now_ns);
        is_wanted |= feed->wish == WISH_TAKE;
        is_only_watched &= feed->wish != WISH_TAKE || feed->terms.is_live;
    }
    struct take *spare = is_wanted ? pop_spare(tap) : NULL;
    pthread_mutex_unlock(&tap->lock);
    struct take *take = is_wanted ? fit_take(spare, size_bytes) : NULL;
    if (take)
        *take = (struct take){
            .is_only_watched = is_only_watched, .room_bytes = take->room_bytes, .holder_count = 1};
    tap->claimed = take;
    return take;
}

static void push(struct feed *feed, struct take *take) {
    feed->parcels[(feed->first + feed->count++) % FEED_PARCELS] = (struct parcel){feed->missed, take};
    feed->missed = (struct recorded_gap){0};
    if (!take) return;
    feed->queued_bytes += take->room_bytes;
    if (take->level) find_level(feed, take->level)->parcel_count++;
    take->holder_count++;
}

void tap_deliver(struct tap *tap, uint64_t tick) {
    struct take *take = tap->claimed;
    tap->claimed = NULL;
    pthread_mutex_lock(&tap->lock);
    for (struct feed *feed = tap->feeds; feed; feed = feed->next) {
        if (feed->wish == WISH_NONE) continue;
        if (feed->wish == WISH_TAKE && take)
            push(feed, take);
        else
            feed->missed =
                (struct recorded_gap){feed->missed.first_tick ? feed->missed.first_tick : tick, tick};
        feed->wish = WISH_NONE;
        rouse(feed);
    }
    /* The world lets go now if it can, so that the last release, which may be slow, is a recorder's. */
    const bool is_handed_on = take && take->holder_count > 1;
    if (is_handed_on) take->holder_count--;
    pthread_mutex_unlock(&tap->lock);
    if (!is_handed_on) release_take(tap, take);
}

/* ---- A recorder's side */

struct feed *feed_open(struct tap *tap, const struct feed_terms *terms) {
    struct feed *feed = calloc(1, sizeof *feed);
    if (!feed) return NULL;
    feed->tap = tap;
    feed->terms = *terms;
    if (terms->queue_bytes == 0) feed->terms.queue_bytes = FEED_BYTES;
    pthread_mutex_lock(&tap->lock);
    tap->spare_limit_bytes = feed->terms.queue_bytes;
    feed->next = tap->feeds;
    tap->feeds = feed;
    tap->feed_count++;
    pthread_mutex_unlock(&tap->lock);
    return feed;
}

void feed_close(struct feed *feed) {
    struct tap *tap = feed->tap;
    pthread_mutex_lock(&tap->lock);
    struct feed **place = &tap->feeds;
    while (*place != feed) place = &(*place)->next;
    *place = feed->next;
    pthread_mutex_unlock(&tap->lock);
    while (feed->count > 0) feed_pop(feed);
    free(feed);
    pthread_mutex_lock(&tap->lock);
    tap->feed_count--;
    leave(tap);
}

void feed_stop(struct feed *feed) {
    pthread_mutex_lock(&feed->tap->lock);
    feed->is_stopped = true;
    pthread_mutex_unlock(&feed->tap->lock);
}

bool feed_is_ending(struct feed *feed) {
    pthread_mutex_lock(&feed->tap->lock);
    const bool is_stopped = feed->is_stopped;
    pthread_mutex_unlock(&feed->tap->lock);
    return is_stopped;
}

enum feed_outcome feed_peek(struct feed *feed, struct parcel *parcel) {
    pthread_mutex_lock(&feed->tap->lock);
    const bool is_over = feed->is_stopped && feed->wish == WISH_NONE;
    if (is_over && feed->count == 0 && feed->missed.first_tick) push(feed, NULL);
    const enum feed_outcome outcome = feed->count > 0 ? FEED_PARCEL : is_over ? FEED_ENDED : FEED_EMPTY;
    if (outcome == FEED_PARCEL) *parcel = feed->parcels[feed->first];
    feed->is_asleep = outcome == FEED_EMPTY;
    pthread_mutex_unlock(&feed->tap->lock);
    return outcome;
}

void feed_pop(struct feed *feed) {
    pthread_mutex_lock(&feed->tap->lock);
    struct take *take = feed->parcels[feed->first].take;
    if (take) feed->queued_bytes -= take->room_bytes;
    if (take && take->level) forget_level(feed, take->level);
    /* Starting over keeps a feed that is not behind to one page of its queue. */
    feed->first = --feed->count == 0 ? 0 : (feed->first + 1) % FEED_PARCELS;
    pthread_mutex_unlock(&feed->tap->lock);
    release_take(feed->tap, take);
}
