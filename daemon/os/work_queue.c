/* Runs work items in order, on a dedicated thread or on the event loop. */
#include "daemon/os/work_queue.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/time.h>

#include "daemon/engine/port/thread.h"
#include "daemon/os/scheduling.h"

enum { INTERRUPT_INTERVAL_US = 10000 };

static void ignore_signal(int number) { (void)number; }

static void unblock_interrupts(void) {
    const struct sigaction action = {.sa_handler = ignore_signal};
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    (void)sigaction(SIGALRM, &action, NULL);
    (void)pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
}

/* Closing a socket with SO_LINGER blocks for as long as the client that sent it chose, unless a signal
 * arrives. So does closing a connection that has such a socket in an unread message. An interval of 0 stops
 * the signals. */
static void interrupt_every(suseconds_t interval_us) {
    const struct itimerval timer = {.it_interval.tv_usec = interval_us, .it_value.tv_usec = interval_us};
    (void)setitimer(ITIMER_REAL, &timer, NULL);
}

/* The caller holds the lock. */
static void dequeue(struct work_queue *queue, struct work_item *item) {
    TAILQ_REMOVE(&queue->items, item, link);
    item->is_queued = false;
}

/* Runs items until the queue is empty and, if `waits` is set, also stopping. */
static void run_items(struct work_queue *queue, bool waits) {
    pthread_mutex_lock(&queue->lock);
    for (;;) {
        while (waits && TAILQ_EMPTY(&queue->items) && !queue->is_stopping)
            pthread_cond_wait(&queue->changed, &queue->lock);
        struct work_item *item = TAILQ_FIRST(&queue->items);
        if (!item) break;
        dequeue(queue, item);
        pthread_mutex_unlock(&queue->lock);
        if (queue->kind == QUEUE_CLEANUP) interrupt_every(INTERRUPT_INTERVAL_US);
        item->run(item->context);
        if (queue->kind == QUEUE_CLEANUP) interrupt_every(0);
        pthread_mutex_lock(&queue->lock);
        queue->backlog--;
    }
    pthread_mutex_unlock(&queue->lock);
}

static void *thread_main(void *argument) {
    struct work_queue *queue = argument;
    if (queue->kind == QUEUE_CLEANUP) {
        leave_realtime();
        unblock_interrupts();
    } else {
        lower_thread_priority();
    }
    run_items(queue, true);
    return NULL;
}

static void on_event(void *context) {
    struct work_queue *queue = context;
    eventfd_t count;
    (void)eventfd_read(queue->event_fd, &count);
    run_items(queue, false);
}

static void init(struct work_queue *queue, enum work_queue_kind kind) {
    *queue = (struct work_queue){
        .kind = kind, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&queue->items);
}

static bool start_thread(struct work_queue *queue, enum work_queue_kind kind, const char *name,
                         size_t stack_bytes, struct error *error) {
    init(queue, kind);
    const int err = thread_start(&queue->thread, name, stack_bytes, thread_main, queue);
    return !err || error_set(error, "cannot start the thread %s: %s", name, strerror(err));
}

bool work_queue_start_cleanup(struct work_queue *queue, struct error *error) {
    return start_thread(queue, QUEUE_CLEANUP, "cleanup", 0, error);
}

bool work_queue_start_background(struct work_queue *queue, const char *thread_name, size_t stack_bytes,
                                 const cpu_set_t *cpus, struct error *error) {
    if (!start_thread(queue, QUEUE_BACKGROUND, thread_name, stack_bytes, error)) return false;
    (void)pthread_setaffinity_np(queue->thread, sizeof *cpus, cpus);
    return true;
}

bool work_queue_start_on_loop(struct work_queue *queue, struct loop *loop, struct error *error) {
    init(queue, QUEUE_ON_LOOP);
    queue->loop = loop;
    queue->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (queue->event_fd >= 0 && loop_watch(loop, queue->event_fd, on_event, queue)) return true;
    error_set(error, "cannot create an eventfd for the event loop: %s", strerror(errno));
    loop_close(loop, queue->event_fd);
    return false;
}

void work_queue_stop(struct work_queue *queue) {
    if (queue->kind == QUEUE_ON_LOOP) {
        run_items(queue, false);
        loop_close(queue->loop, queue->event_fd);
        return;
    }
    pthread_mutex_lock(&queue->lock);
    queue->is_stopping = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
    pthread_join(queue->thread, NULL);
}

void work_queue_add(struct work_queue *queue, struct work_item *item) {
    pthread_mutex_lock(&queue->lock);
    TAILQ_INSERT_TAIL(&queue->items, item, link);
    item->is_queued = true;
    queue->backlog++;
    pthread_mutex_unlock(&queue->lock);
    if (queue->kind == QUEUE_ON_LOOP)
        (void)eventfd_write(queue->event_fd, 1);
    else
        pthread_cond_signal(&queue->changed);
}

bool work_queue_cancel(struct work_queue *queue, struct work_item *item) {
    pthread_mutex_lock(&queue->lock);
    const bool was_queued = item->is_queued;
    if (was_queued) {
        dequeue(queue, item);
        queue->backlog--;
    }
    pthread_mutex_unlock(&queue->lock);
    return was_queued;
}

uint32_t work_queue_backlog(struct work_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    const uint32_t backlog = queue->backlog;
    pthread_mutex_unlock(&queue->lock);
    return backlog;
}
