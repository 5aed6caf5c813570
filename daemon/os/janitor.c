#include "daemon/os/janitor.h"

#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "daemon/os/policy.h"

enum { NUDGE_US = 10000 };

static void ignore_signal(int number) { (void)number; }

/* Closing a socket with SO_LINGER waits as long as its sender likes, unless a signal comes. That holds too
 * for one that lies unread in a connection's queue. */
static void run_with_nudges(struct chore *chore) {
    const struct itimerval often = {.it_interval.tv_usec = NUDGE_US, .it_value.tv_usec = NUDGE_US},
                           never = {0};
    (void)setitimer(ITIMER_REAL, &often, NULL);
    chore->run(chore->context);
    (void)setitimer(ITIMER_REAL, &never, NULL);
}

static void accept_nudges(void) {
    const struct sigaction action = {.sa_handler = ignore_signal};
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    (void)sigaction(SIGALRM, &action, NULL);
    (void)pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
}

static void *janitor_main(void *argument) {
    struct janitor *janitor = argument;
    leave_realtime();
    accept_nudges();
    pthread_mutex_lock(&janitor->lock);
    while (janitor->first || !janitor->stopping) {
        struct chore *chore = janitor->first;
        if (!chore) {
            pthread_cond_wait(&janitor->changed, &janitor->lock);
            continue;
        }
        janitor->first = chore->next;
        pthread_mutex_unlock(&janitor->lock);
        run_with_nudges(chore);
        pthread_mutex_lock(&janitor->lock);
        janitor->backlog--;
    }
    pthread_mutex_unlock(&janitor->lock);
    return NULL;
}

bool janitor_start(struct janitor *janitor, struct error *error) {
    *janitor = (struct janitor){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    const int err = pthread_create(&janitor->thread, NULL, janitor_main, janitor);
    if (err) return error_set(error, "cannot start a thread: %s", strerror(err));
    (void)pthread_setname_np(janitor->thread, "janitor");
    return true;
}

void janitor_stop(struct janitor *janitor) {
    pthread_mutex_lock(&janitor->lock);
    janitor->stopping = true;
    pthread_mutex_unlock(&janitor->lock);
    pthread_cond_signal(&janitor->changed);
    pthread_join(janitor->thread, NULL);
}

void janitor_add(struct janitor *janitor, struct chore *chore) {
    chore->next = NULL;
    pthread_mutex_lock(&janitor->lock);
    *(janitor->first ? &janitor->last->next : &janitor->first) = chore;
    janitor->last = chore;
    janitor->backlog++;
    pthread_mutex_unlock(&janitor->lock);
    pthread_cond_signal(&janitor->changed);
}

uint32_t janitor_backlog(struct janitor *janitor) {
    pthread_mutex_lock(&janitor->lock);
    const uint32_t backlog = janitor->backlog;
    pthread_mutex_unlock(&janitor->lock);
    return backlog;
}
