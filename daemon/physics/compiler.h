/* Hints that change speed and nothing else. */
#pragma once

/* With a fuzzer's or ASan's instrumentation, the kernels take minutes to compile when they are inlined. */
#if defined(__GNUC__) && !defined(JOSTLE_FUZZING) && !defined(__SANITIZE_ADDRESS__)
#define INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define INLINE static inline
#define NEVER_INLINE
#define RARELY(condition) (condition)
#define PREFETCH(address) ((void)(address))
#endif
