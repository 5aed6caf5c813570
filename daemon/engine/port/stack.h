/* Calls a function on a stack that the engine owns, so that a thread or fiber with a small stack can run the
 * solver.
 *
 * Threads: any thread may use a stack, one call at a time. */
#pragma once
#include <stddef.h>

struct stack;

/* The pages take memory only once they are touched, and an overflow faults. Returns NULL on failure. */
struct stack *stack_create(size_t size_bytes);

/* Accepts NULL. */
void stack_destroy(struct stack *stack);

/* Calls the function on this thread, in the default floating-point mode. The caller's mode and exception
 * flags are the same afterwards. */
void stack_call(struct stack *stack, void (*function)(void *), void *context);

/* The part of stack_call that a port writes, which only changes stacks. */
void port_call_on_stack(struct stack *stack, void (*function)(void *), void *context);
