#include "daemon/engine/record/frame_queue.h"

#include <pthread.h>
#include <stdlib.h>

/* By default a queue holds up to QUEUE_BYTES of frames, or MIN_ENTRIES frames if that is more. */
enum { QUEUE_BYTES = 256 << 20, MAX_ENTRIES = 8192, MIN_ENTRIES = 2 };

/* This limits a live queue to about 200,000 agents a second, which a viewer draws with a few percent of a
 * core. */
enum { LIVE_NS_PER_BYTE = 30 };

/* A skipped frame was not wanted. A lost one was wanted but did not fit, and becomes part of a gap. */
enum decision { DECISION_SKIP, DECISION_ACCEPT, DECISION_LOSE };

struct frame_queue {
    struct frame_queue *next;
    struct frame_fanout *fanout;
    struct queue_options options;
    uint64_t due_ns, accepted_count;
    enum decision decision; /* about the pending frame */
    bool is_stopped, is_asleep;
    struct recorded_gap lost; /* since the last entry */
    uint32_t first, count;
    size_t queued_bytes;
    struct queue_entry entries[MAX_ENTRIES];
};

struct frame_fanout {
    pthread_mutex_t lock;
    _Atomic uint32_t queue_count;
    bool is_closed;
    struct frame_queue *queues;
    struct byte_counter *orphans;
    struct blob_list *last_levels; /* a reference, kept only while there are queues */
    struct frame_copy *pending;    /* the copy that the world is filling */
    /* A stack of copies for reuse. Page faults in fresh memory cost several times as much as the copying. */
    struct frame_copy *spares;
    size_t spare_bytes;
    size_t spare_limit_bytes; /* as much as the newest queue may hold */
};

/* ---- Copies. Memory is allocated and freed outside the lock. */

static void free_copies(struct frame_copy *copy) {
    while (copy) {
        struct frame_copy *next = copy->next_spare;
        free(copy);
        copy = next;
    }
}

static struct frame_copy *pop_spare(struct frame_fanout *fanout) {
    struct frame_copy *copy = fanout->spares;
    if (!copy) return NULL;
    fanout->spares = copy->next_spare;
    fanout->spare_bytes -= copy->capacity_bytes;
    return copy;
}

/* Returns the spare if it is large enough. Otherwise replaces it, allowing for an eighth of growth. */
static struct frame_copy *fit_copy(struct frame_copy *spare, size_t size_bytes) {
    if (spare && spare->capacity_bytes >= size_bytes) return spare;
    free(spare);
    const size_t capacity_bytes =
        (size_bytes + size_bytes / 8) / alignof(struct frame_copy) * alignof(struct frame_copy) +
        alignof(struct frame_copy);
    struct frame_copy *copy = aligned_alloc(alignof(struct frame_copy), sizeof *copy + capacity_bytes);
    if (copy) *copy = (struct frame_copy){.capacity_bytes = capacity_bytes};
    return copy;
}

static void release_copy(struct frame_fanout *fanout, struct frame_copy *copy) {
    if (!copy) return;
    pthread_mutex_lock(&fanout->lock);
    const bool was_last = --copy->reference_count == 0;
    const bool is_kept =
        was_last && fanout->queue_count > 0 && fanout->spare_bytes < fanout->spare_limit_bytes;
    struct blob_list *levels = copy->levels;
    if (is_kept) {
        copy->next_spare = fanout->spares;
        fanout->spares = copy;
        fanout->spare_bytes += copy->capacity_bytes;
    }
    pthread_mutex_unlock(&fanout->lock);
    if (was_last) blob_list_release(levels);
    if (was_last && !is_kept) free(copy);
}

/* ---- The world's side */

struct frame_fanout *fanout_create(void) {
    struct frame_fanout *fanout = malloc(sizeof *fanout);
    if (!fanout) return NULL;
    *fanout = (struct frame_fanout){.lock = PTHREAD_MUTEX_INITIALIZER, .orphans = byte_counter_create(NULL)};
    if (fanout->orphans) return fanout;
    free(fanout);
    return NULL;
}

struct byte_counter *fanout_orphans(const struct frame_fanout *fanout) {
    return fanout->orphans;
}

static void wake_reader(struct frame_queue *queue) {
    if (queue->is_asleep) queue->options.wake(queue->options.context);
    queue->is_asleep = false;
}

/* Frees the spares once there are no queues, and the fan-out once the world has closed it too. */
static void unlock_and_clean(struct frame_fanout *fanout) {
    const bool is_idle = fanout->queue_count == 0, was_last = is_idle && fanout->is_closed;
    struct frame_copy *spares = is_idle ? fanout->spares : NULL;
    struct blob_list *levels = is_idle ? fanout->last_levels : NULL;
    if (is_idle) {
        fanout->last_levels = NULL;
        fanout->spares = NULL;
        fanout->spare_bytes = 0;
    }
    pthread_mutex_unlock(&fanout->lock);
    free_copies(spares);
    blob_list_release(levels);
    if (!was_last) return;
    byte_counter_release(fanout->orphans);
    free(fanout);
}

void fanout_close(struct frame_fanout *fanout) {
    if (!fanout) return;
    release_copy(fanout, fanout->pending);
    pthread_mutex_lock(&fanout->lock);
    fanout->is_closed = true;
    for (struct frame_queue *queue = fanout->queues; queue; queue = queue->next) {
        queue->decision = DECISION_SKIP;
        queue->is_stopped = true;
        wake_reader(queue);
    }
    unlock_and_clean(fanout);
}

bool fanout_has_queues(const struct frame_fanout *fanout) { return atomic_load(&fanout->queue_count) > 0; }

/* After a loss the queue waits until it is half empty, which gives a few long gaps instead of many short
 * ones. */
static bool has_space(const struct frame_queue *queue, size_t size_bytes) {
    const uint32_t divisor = queue->lost.first_tick ? 2 : 1;
    return queue->count < MIN_ENTRIES ||
           (queue->count < MAX_ENTRIES / divisor &&
            byte_counter_read(queue->fanout->orphans) < MAX_ORPHAN_BYTES &&
            queue->queued_bytes + size_bytes <= queue->options.capacity_bytes / divisor);
}

static uint64_t interval_after(const struct queue_options *options, size_t size_bytes) {
    const uint64_t min_ns = options->is_live ? (uint64_t)size_bytes * LIVE_NS_PER_BYTE : 0;
    return options->interval_ns > min_ns ? options->interval_ns : min_ns;
}

static enum decision decide(struct frame_queue *queue, size_t size_bytes, uint64_t now_ns) {
    const struct queue_options *options = &queue->options;
    if (queue->is_stopped || now_ns < queue->due_ns || (options->is_live && queue->count > 0))
        return DECISION_SKIP;
    const uint64_t interval_ns = interval_after(options, size_bytes);
    queue->due_ns = (now_ns - queue->due_ns < interval_ns ? queue->due_ns : now_ns) + interval_ns;
    if (!has_space(queue, size_bytes)) return DECISION_LOSE;
    queue->is_stopped = ++queue->accepted_count == options->max_frames;
    return DECISION_ACCEPT;
}

struct frame_copy *fanout_begin_frame(struct frame_fanout *fanout, size_t size_bytes, uint64_t now_ns) {
    bool is_wanted = false, is_results_only = true;
    pthread_mutex_lock(&fanout->lock);
    for (struct frame_queue *queue = fanout->queues; queue; queue = queue->next) {
        queue->decision = decide(queue, size_bytes, now_ns);
        is_wanted |= queue->decision == DECISION_ACCEPT;
        is_results_only &= queue->decision != DECISION_ACCEPT || queue->options.is_live;
    }
    struct frame_copy *spare = is_wanted ? pop_spare(fanout) : NULL;
    pthread_mutex_unlock(&fanout->lock);
    struct frame_copy *copy = is_wanted ? fit_copy(spare, size_bytes) : NULL;
    if (copy)
        *copy = (struct frame_copy){
            .is_results_only = is_results_only, .capacity_bytes = copy->capacity_bytes, .reference_count = 1};
    fanout->pending = copy;
    return copy;
}

struct blob_list *fanout_last_levels(struct frame_fanout *fanout) {
    pthread_mutex_lock(&fanout->lock);
    struct blob_list *levels = blob_list_retain(fanout->last_levels);
    pthread_mutex_unlock(&fanout->lock);
    return levels;
}

struct frame_copy *fanout_lose_frame(struct frame_fanout *fanout) {
    release_copy(fanout, fanout->pending);
    return fanout->pending = NULL;
}

static void push(struct frame_queue *queue, struct frame_copy *copy) {
    queue->entries[(queue->first + queue->count++) % MAX_ENTRIES] = (struct queue_entry){queue->lost, copy};
    queue->lost = (struct recorded_gap){0};
    if (!copy) return;
    queue->queued_bytes += copy->capacity_bytes;
    copy->reference_count++;
}

void fanout_end_frame(struct frame_fanout *fanout, uint64_t tick) {
    struct frame_copy *copy = fanout->pending;
    fanout->pending = NULL;
    pthread_mutex_lock(&fanout->lock);
    for (struct frame_queue *queue = fanout->queues; queue; queue = queue->next) {
        if (queue->decision == DECISION_SKIP) continue;
        queue->accepted_count -= queue->decision == DECISION_ACCEPT && !copy;
        if (queue->decision == DECISION_ACCEPT && copy)
            push(queue, copy);
        else
            queue->lost = (struct recorded_gap){queue->lost.first_tick ? queue->lost.first_tick : tick, tick};
        queue->decision = DECISION_SKIP;
        wake_reader(queue);
    }
    /* The world drops its reference under the lock, so that the last release, which may be slow, is a
     * recorder's. */
    const bool is_queued = copy && copy->reference_count > 1;
    struct blob_list *earlier_levels = is_queued ? fanout->last_levels : NULL;
    if (is_queued) {
        copy->reference_count--;
        fanout->last_levels = blob_list_retain(copy->levels);
    }
    pthread_mutex_unlock(&fanout->lock);
    blob_list_release(earlier_levels);
    if (!is_queued) release_copy(fanout, copy);
}

/* ---- A recorder's side */

struct frame_queue *frame_queue_open(struct frame_fanout *fanout, const struct queue_options *options) {
    struct frame_queue *queue = calloc(1, sizeof *queue);
    if (!queue) return NULL;
    queue->fanout = fanout;
    queue->options = *options;
    if (options->capacity_bytes == 0) queue->options.capacity_bytes = QUEUE_BYTES;
    pthread_mutex_lock(&fanout->lock);
    fanout->spare_limit_bytes = queue->options.capacity_bytes;
    queue->next = fanout->queues;
    fanout->queues = queue;
    fanout->queue_count++;
    pthread_mutex_unlock(&fanout->lock);
    return queue;
}

void frame_queue_close(struct frame_queue *queue) {
    struct frame_fanout *fanout = queue->fanout;
    pthread_mutex_lock(&fanout->lock);
    struct frame_queue **place = &fanout->queues;
    while (*place != queue) place = &(*place)->next;
    *place = queue->next;
    pthread_mutex_unlock(&fanout->lock);
    while (queue->count > 0) frame_queue_pop(queue);
    free(queue);
    pthread_mutex_lock(&fanout->lock);
    fanout->queue_count--;
    unlock_and_clean(fanout);
}

void frame_queue_stop(struct frame_queue *queue) {
    pthread_mutex_lock(&queue->fanout->lock);
    queue->is_stopped = true;
    pthread_mutex_unlock(&queue->fanout->lock);
}

bool frame_queue_is_stopped(struct frame_queue *queue) {
    pthread_mutex_lock(&queue->fanout->lock);
    const bool is_stopped = queue->is_stopped;
    pthread_mutex_unlock(&queue->fanout->lock);
    return is_stopped;
}

uint64_t frame_queue_accepted_count(struct frame_queue *queue) {
    pthread_mutex_lock(&queue->fanout->lock);
    const uint64_t count = queue->accepted_count;
    pthread_mutex_unlock(&queue->fanout->lock);
    return count;
}

enum queue_state frame_queue_peek(struct frame_queue *queue, struct queue_entry *entry) {
    pthread_mutex_lock(&queue->fanout->lock);
    const bool is_over = queue->is_stopped && queue->decision == DECISION_SKIP;
    if (is_over && queue->count == 0 && queue->lost.first_tick) push(queue, NULL);
    const enum queue_state outcome = queue->count > 0 ? QUEUE_HAS_ENTRY : is_over ? QUEUE_ENDED : QUEUE_EMPTY;
    if (outcome == QUEUE_HAS_ENTRY) *entry = queue->entries[queue->first];
    queue->is_asleep = outcome == QUEUE_EMPTY;
    pthread_mutex_unlock(&queue->fanout->lock);
    return outcome;
}

void frame_queue_pop(struct frame_queue *queue) {
    pthread_mutex_lock(&queue->fanout->lock);
    struct frame_copy *copy = queue->entries[queue->first].copy;
    if (copy) queue->queued_bytes -= copy->capacity_bytes;
    /* Restarting at index 0 means that a queue without a backlog touches only one page of its entries. */
    queue->first = --queue->count == 0 ? 0 : (queue->first + 1) % MAX_ENTRIES;
    pthread_mutex_unlock(&queue->fanout->lock);
    release_copy(queue->fanout, copy);
}
