/* Sets and restores the calling thread's floating-point mode. Deterministic results need round-to-nearest
 * with denormals enabled, since processors differ in how they flush denormals. */
#pragma once
#if defined(__x86_64__)
#include <xmmintrin.h>

typedef unsigned int float_mode;

static inline float_mode float_mode_enter(void) {
    const float_mode before = _mm_getcsr();
    _mm_setcsr(_MM_MASK_MASK);
    return before;
}

static inline void float_mode_leave(const float_mode *before) { _mm_setcsr(*before); }

#else
#include <fenv.h>

typedef fenv_t float_mode;

static inline float_mode float_mode_enter(void) {
    float_mode before;
    (void)fegetenv(&before);
    (void)fesetenv(FE_DFL_ENV);
    return before;
}

static inline void float_mode_leave(const float_mode *before) { (void)fesetenv(before); }
#endif
