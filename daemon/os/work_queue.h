/* A first-in, first-out queue of work items. Work queues keep slow operations off the event loop, and bring
 * their results back to it.
 *
 * Threads: any thread may add or cancel an item. Start and stop a queue on the event loop's thread. */
#pragma once
#include <pthread.h>
#include <sched.h>
#include <sys/queue.h>

#include "daemon/os/loop.h"

/* An item is embedded in the object that it works on, so adding it cannot fail. `run` may free the item. */
struct work_item {
    void (*run)(void *context);
    void *context;

    /* The queue manages these. */
    TAILQ_ENTRY(work_item) link;
    bool is_queued;
};

struct work_queue {
    enum work_queue_kind { QUEUE_CLEANUP, QUEUE_BACKGROUND, QUEUE_ON_LOOP } kind;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    TAILQ_HEAD(work_list, work_item) items;
    uint32_t backlog;
    bool is_stopping;
    pthread_t thread; /* unless the kind is QUEUE_ON_LOOP, which uses the next two instead */
    struct loop *loop;
    int event_fd;
};

/* Starts the cleanup queue, whose thread releases resources that can be slow to release: a world with running
 * tasks, a mapping of gigabytes, or a descriptor that a client has made slow to close. SIGALRM interrupts an
 * item that blocks, so items must tolerate EINTR. A process can have only one such queue, and all its other
 * threads must block SIGALRM. */
bool work_queue_start_cleanup(struct work_queue *queue, struct error *error);

/* Starts a queue whose thread has a low priority and runs on the given CPUs, so that it does not delay
 * frames. */
bool work_queue_start_background(struct work_queue *queue, const char *thread_name, size_t stack_bytes,
                                 const cpu_set_t *cpus, struct error *error);

/* Starts a queue that has no thread of its own. The event loop runs its items, which must not block. */
bool work_queue_start_on_loop(struct work_queue *queue, struct loop *loop, struct error *error);

/* Runs all remaining items before it returns. */
void work_queue_stop(struct work_queue *queue);

void work_queue_add(struct work_queue *queue, struct work_item *item);

/* Removes an item that was added to this queue. Returns false if the item has already started. */
bool work_queue_cancel(struct work_queue *queue, struct work_item *item);

/* Counts the items that are queued or running. */
uint32_t work_queue_backlog(struct work_queue *queue);
