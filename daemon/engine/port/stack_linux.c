#include "daemon/engine/port/stack.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#if defined(__SANITIZE_ADDRESS__)
#define HAS_ASAN 1
#elif defined(__has_feature)
#define HAS_ASAN __has_feature(address_sanitizer)
#else
#define HAS_ASAN 0
#endif

/* AddressSanitizer must be told of each change of stacks. ThreadSanitizer need not be, since the calls nest.
 */
#if HAS_ASAN
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(fake_stack, bottom, size_bytes) (void)(fake_stack)
#define __sanitizer_finish_switch_fiber(fake_stack, old_bottom, old_size_bytes) (void)(fake_stack)
#endif

/* The solver has frames of many pages, which could step over a guard of one. */
enum { GUARD_BYTES = 1 << 20 };

struct stack {
    unsigned char *guard, *bottom; /* the guard starts the mapping, and ends at the bottom */
    size_t size_bytes;

    /* These describe the current call. */
    void (*function)(void *);
    void *context;
    const void *caller_bottom;
    size_t caller_size_bytes;
};

struct stack *stack_create(size_t size_bytes) {
    struct stack *stack = malloc(sizeof *stack);
    if (!stack) return NULL;
    unsigned char *guard = mmap(NULL, GUARD_BYTES + size_bytes, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED) {
        free(stack);
        return NULL;
    }
    *stack = (struct stack){.guard = guard, .bottom = guard + GUARD_BYTES, .size_bytes = size_bytes};
    /* Most of a huge page would be wasted. */
    (void)madvise(stack->bottom, size_bytes, MADV_NOHUGEPAGE);
    if (mprotect(stack->bottom, size_bytes, PROT_READ | PROT_WRITE) == 0) return stack;
    stack_destroy(stack);
    return NULL;
}

void stack_destroy(struct stack *stack) {
    if (!stack) return;
    munmap(stack->guard, GUARD_BYTES + stack->size_bytes);
    free(stack);
}

static void run_call(struct stack *stack) {
    __sanitizer_finish_switch_fiber(NULL, &stack->caller_bottom, &stack->caller_size_bytes);
    stack->function(stack->context);
    __sanitizer_start_switch_fiber(NULL, stack->caller_bottom, stack->caller_size_bytes);
}

#if defined(__x86_64__) || defined(__aarch64__)
/* Calls function(stack) with the stack pointer at `top`. It makes no system call, which swapcontext does. The
 * frame pointer keeps the old stack pointer, so debuggers and profilers can unwind into the caller. */
__attribute__((visibility("hidden"))) void
call_with_stack_pointer(struct stack *stack, void (*function)(struct stack *), void *top);
__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl call_with_stack_pointer\n"
        ".hidden call_with_stack_pointer\n"
        ".type call_with_stack_pointer, %function\n"
        "call_with_stack_pointer:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "    push %rbp\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        "    mov %rdx, %rsp\n"
        "    call *%rsi\n"
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
#else
        "    stp x29, x30, [sp, -16]!\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset x29, -16\n"
        "    .cfi_offset x30, -8\n"
        "    mov x29, sp\n"
        "    .cfi_def_cfa_register x29\n"
        "    mov sp, x2\n"
        "    blr x1\n"
        "    mov sp, x29\n"
        "    ldp x29, x30, [sp], 16\n"
        "    .cfi_def_cfa sp, 0\n"
        "    .cfi_restore x29\n"
        "    .cfi_restore x30\n"
#endif
        "    ret\n"
        ".cfi_endproc\n"
        ".size call_with_stack_pointer, . - call_with_stack_pointer\n"
        ".popsection");

static void switch_and_run(struct stack *stack) {
    call_with_stack_pointer(stack, run_call, stack->bottom + stack->size_bytes);
}
#else
/* makecontext passes only ints. */
static void run_call_at(uint32_t high, uint32_t low) {
    run_call((struct stack *)(uintptr_t)((uint64_t)high << 32 | low));
}

static void switch_and_run(struct stack *stack) {
    const uint64_t address = (uintptr_t)stack;
    ucontext_t caller, callee;
    /* cppcheck-suppress getcontextCalled ; a thread is what this avoids */
    (void)getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = stack->bottom, .ss_size = stack->size_bytes};
    callee.uc_link = &caller;
    makecontext(&callee, (void (*)(void))run_call_at, 2, (uint32_t)(address >> 32), (uint32_t)address);
    /* cppcheck-suppress swapcontextCalled ; as above */
    (void)swapcontext(&caller, &callee);
}
#endif

void port_call_on_stack(struct stack *stack, void (*function)(void *), void *context) {
    void *fake_stack = NULL;
    stack->function = function;
    stack->context = context;
    __sanitizer_start_switch_fiber(&fake_stack, stack->bottom, stack->size_bytes);
    switch_and_run(stack);
    __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
}
