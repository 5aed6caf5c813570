/* Emulates AVX-512 with SIMDe, so that those kernels can be tested on a processor that has only AVX2. `make
 * check-avx512-emulated` passes this header to every file with -include. */
#pragma once

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): these are the names to replace */
#define __builtin_cpu_supports(extension) 1

#ifdef LANES_AVX512
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

/* SIMDe 0.7.4 lacks these two. */
#undef _mm512_cvttps_epi32
#undef _mm512_cvtepi32_ps
#define _mm512_cvttps_epi32(a) __builtin_convertvector((a), signed_words)
#define _mm512_cvtepi32_ps(a) __builtin_convertvector((signed_words)(a), lanes)
#endif
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
