/* Compiler hints for inlining, branch prediction and prefetching, and a compiler barrier. */
#pragma once
#include <stdatomic.h>
#include <stddef.h>
/* With a fuzzer's or ASan's instrumentation, the kernels take minutes to compile when they are inlined. */
#if defined(__GNUC__) && !defined(JOSTLE_FUZZING) && !defined(__SANITIZE_ADDRESS__)
#define INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define PREFETCH(address) __builtin_prefetch(address)
/* For data needed 100 ns or more from now. The outer caches can have more such requests in flight. */
#define PREFETCH_FAR(address) __builtin_prefetch(address, 0, 2)
#define PREFETCH_TO_WRITE(address) __builtin_prefetch(address, 1)
/* Forces later reads of an object to load it from memory, rather than extract it from registers. */
#define KEEP_IN_MEMORY(object) __asm__("" : "+m"(object))
#else
#define INLINE static inline
#define NEVER_INLINE
#define RARELY(condition) (condition)
#define PREFETCH(address) ((void)(address))
#define PREFETCH_FAR(address) ((void)(address))
#define PREFETCH_TO_WRITE(address) ((void)(address))
#define KEEP_IN_MEMORY(object) ((void)0)
#endif

INLINE void prefetch_lines(const void *first, size_t bytes) {
#pragma GCC unroll 16
    for (size_t offset = 0; offset < bytes; offset += 64) PREFETCH_FAR((const char *)first + offset);
}

/* Call this after copying a record out of the game's memory, which can change at any moment. Otherwise the
 * compiler could read the original again in place of the copy that has been checked. */
INLINE void compiler_barrier(void) { atomic_signal_fence(memory_order_seq_cst); }
