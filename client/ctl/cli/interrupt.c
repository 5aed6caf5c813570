#include "client/ctl/cli/interrupt.h"

#include <signal.h>
#include <stddef.h>

static volatile sig_atomic_t deferred;

static void defer(int number) {
    if (!deferred) deferred = number;
}

void interrupt_catch(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    const struct sigaction action = {.sa_handler = defer};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

bool interrupt_pending(void) { return deferred != 0; }

void interrupt_deliver(void) {
    if (!deferred) return;
    (void)signal(deferred, SIG_DFL);
    (void)raise(deferred);
}
