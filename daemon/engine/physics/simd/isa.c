/* Detects which instruction sets the processor has, and selects their kernels. */
#include "daemon/engine/physics/simd/isa.h"

#include <stddef.h>
#include <strings.h>

extern const struct kernels kernels_scalar, kernels_sse2, kernels_avx2, kernels_avx512, kernels_neon;

const char *isa_name(enum isa isa) {
    static const char *const names[ISA_COUNT] = {"scalar", "sse2", "avx2", "avx512", "neon"};
    return names[isa];
}

const struct kernels *isa_kernels(enum isa isa) {
#if defined(__x86_64__)
    if (isa == ISA_SSE2) return &kernels_sse2;
    if (isa == ISA_AVX2 && __builtin_cpu_supports("avx2")) return &kernels_avx2;
    if (isa == ISA_AVX512 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return &kernels_avx512;
#elif defined(__aarch64__)
    if (isa == ISA_NEON) return &kernels_neon;
#endif
    return isa == ISA_SCALAR ? &kernels_scalar : NULL;
}

bool isa_available(enum isa isa) { return isa_kernels(isa) != NULL; }

bool isa_choose(const char *name, enum isa *isa, struct error *error) {
    const bool is_auto = strcasecmp(name, "auto") == 0;
    for (uint32_t i = ISA_COUNT; i-- > 0;) {
        const enum isa candidate = (enum isa)i;
        if (is_auto ? !isa_available(candidate) : strcasecmp(name, isa_name(candidate)) != 0) continue;
        if (!isa_available(candidate))
            return error_set(error, "this processor does not have %s; use auto", isa_name(candidate));
        *isa = candidate;
        return true;
    }
    return error_set(
        error, "this release has no kernels for \"%.32s\"; use auto, scalar, sse2, avx2, avx512 or neon",
        name);
}
