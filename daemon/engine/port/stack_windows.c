/* A stack is a fiber, because Windows must know a thread's stack to grow it and to dispatch exceptions. */
#include "daemon/engine/port/stack.h"

#include <stdbool.h>
#include <stdlib.h>

/* gcc takes the way that GetCurrentFiber reads the thread's block for an access near NULL. */
#pragma GCC diagnostic ignored "-Warray-bounds"
#include <windows.h>

struct stack {
    void *fiber;

    /* These describe the current call. */
    void (*function)(void *);
    void *context;
    void *caller;
};

static void WINAPI run_calls(void *context) {
    const struct stack *stack = context;
    for (;;) {
        stack->function(stack->context);
        SwitchToFiber(stack->caller);
    }
}

struct stack *stack_create(size_t size_bytes) {
    struct stack *stack = calloc(1, sizeof *stack);
    if (!stack) return NULL;
    stack->fiber = CreateFiberEx(0, size_bytes, FIBER_FLAG_FLOAT_SWITCH, run_calls, stack);
    if (stack->fiber) return stack;
    free(stack);
    return NULL;
}

void stack_destroy(struct stack *stack) {
    if (!stack) return;
    DeleteFiber(stack->fiber);
    free(stack);
}

/* A plain thread is converted back, or the game's own ConvertThreadToFiber would later fail on it. */
void port_call_on_stack(struct stack *stack, void (*function)(void *), void *context) {
    const bool was_fiber = IsThreadAFiber();
    /* The conversion fails only without memory for a small block, and the task cannot be handed back. */
    while (!was_fiber && !ConvertThreadToFiberEx(NULL, FIBER_FLAG_FLOAT_SWITCH)) Sleep(1);
    stack->function = function;
    stack->context = context;
    stack->caller = GetCurrentFiber();
    SwitchToFiber(stack->fiber);
    if (!was_fiber) ConvertFiberToThread();
}
