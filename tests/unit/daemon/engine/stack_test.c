/* Tests calls on the engine's own stacks. */
#include <fenv.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/engine/port/stack.h"
#include "tests/support/test.h"
#include "tests/support/wait.h"

enum { STACK_BYTES = 1 << 20, USED_BYTES = STACK_BYTES * 3 / 4 };

static void use_stack(void *frame) {
    volatile char bytes[USED_BYTES];
    for (size_t i = 0; i < USED_BYTES; i++) bytes[i] = 1;
    *(uintptr_t *)frame = bytes[0] ? (uintptr_t)__builtin_frame_address(0) : 0;
}

static void every_call_has_the_whole_of_its_own_stack(void **state) {
    (void)state;
    struct stack *stacks[] = {stack_create(STACK_BYTES), stack_create(STACK_BYTES)};
    uintptr_t frames[4] = {0};
    for (size_t i = 0; i < COUNT_OF(frames); i++) stack_call(stacks[i % 2], use_stack, &frames[i]);
    assert_int_not_equal(frames[0], frames[1]);
    assert_int_equal(frames[0], frames[2]);
    assert_int_equal(frames[1], frames[3]);
    stack_destroy(stacks[0]);
    stack_destroy(stacks[1]);
}

static void an_overflow_faults(void **state) {
    (void)state;
    const pid_t child = fork_child();
    if (child == 0) {
        uintptr_t frame;
        (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        (void)signal(SIGSEGV, SIG_DFL);
        stack_call(stack_create(STACK_BYTES / 2), use_stack, &frame);
        _exit(0);
    }
    assert_int_equal(await_exit(child), 128 + SIGSEGV);
}

/* On x86-64, long doubles use the x87, whose mode is apart from that of floats. */
struct thirds {
    float narrow;
    long double wide;
};

static void divide(void *context) {
    static volatile int three = 3;
    *(struct thirds *)context = (struct thirds){1.0f / (float)three, 1.0L / three};
}

static void a_call_neither_sees_nor_changes_the_callers_floating_point_mode(void **state) {
    (void)state;
    struct stack *stack = stack_create(STACK_BYTES);
    const int modes[] = {FE_DOWNWARD, FE_UPWARD};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        struct thirds thirds;
        feclearexcept(FE_ALL_EXCEPT);
        fesetround(modes[i]);
        stack_call(stack, divide, &thirds);
        const int mode = fegetround(), raised = fetestexcept(FE_ALL_EXCEPT);
        fesetenv(FE_DFL_ENV);
        assert_int_equal(mode, modes[i]);
        assert_int_equal(raised, 0);
        assert_true(thirds.narrow == 1.0f / 3 && thirds.wide == 1.0L / 3);
    }
    stack_destroy(stack);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_has_the_whole_of_its_own_stack),
        cmocka_unit_test(an_overflow_faults),
        cmocka_unit_test(a_call_neither_sees_nor_changes_the_callers_floating_point_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
