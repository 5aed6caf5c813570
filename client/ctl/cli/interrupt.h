/* Defers the signals that end a program, so that it can first restore the terminal and stop what it
 * started. A loop that may run long asks interrupt_pending, and returns when it is true. */
#pragma once
#include <stdbool.h>

/* Signals that were ignored, as under nohup, stay ignored. Blocking calls fail with EINTR. */
void interrupt_catch(void);

bool interrupt_pending(void);

/* Dies of the deferred signal, if there is one, so that a calling script stops too. */
void interrupt_deliver(void);
