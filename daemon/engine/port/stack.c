#include "daemon/engine/port/stack.h"

#include <stdint.h>

#include "daemon/engine/physics/math/float_mode.h"

struct call {
    void (*function)(void *);
    void *context;
};

#if defined(__x86_64__)
/* A float_mode covers only SSE. The C library also uses the x87's mode: MinGW's for some of its mathematics,
 * and glibc to round the numbers in messages. */
static void call_in_default_x87_mode(const struct call *call) {
    static const uint16_t default_control = 0x37f;
    uint32_t before[7];
    __asm__ volatile("fnstenv %0\n\tfldcw %1" : "=m"(before) : "m"(default_control) : "memory");
    call->function(call->context);
    __asm__ volatile("fldenv %0" : : "m"(before) : "memory");
}
#endif

/* The mode is set after the change of stacks, because a Windows fiber has a mode of its own. */
static void call_in_default_mode(void *context) {
    const struct call *call = context;
    const float_mode before = float_mode_enter();
#if defined(__x86_64__)
    call_in_default_x87_mode(call);
#else
    call->function(call->context);
#endif
    float_mode_leave(&before);
}

void stack_call(struct stack *stack, void (*function)(void *), void *context) {
    port_call_on_stack(stack, call_in_default_mode, &(struct call){function, context});
}
