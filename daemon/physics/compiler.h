/* Hints that change speed and nothing else. */
#pragma once

/* With all of a fuzzer's instrumentation, the kernels take minutes to compile when they are inlined. */
#if defined(__GNUC__) && !defined(JOSTLE_FUZZING)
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
