#include "daemon/physics/isa.h"

#include <strings.h>

#include "daemon/physics/avbd.h"

extern const struct kernels kernels_scalar;
extern const struct avbd_kernels avbd_kernels_scalar;
#if defined(__x86_64__)
extern const struct kernels kernels_sse2, kernels_avx2;
extern const struct avbd_kernels avbd_kernels_sse2, avbd_kernels_avx2;
#endif

const char *isa_name(enum isa isa) {
    static const char *const names[ISA_COUNT] = {"scalar", "sse2", "avx2"};
    return names[isa];
}

const struct kernels *isa_kernels(enum isa isa) {
#if defined(__x86_64__)
    if (isa == ISA_SSE2) return &kernels_sse2;
    if (isa == ISA_AVX2 && __builtin_cpu_supports("avx2")) return &kernels_avx2;
#endif
    return isa == ISA_SCALAR ? &kernels_scalar : NULL;
}

const struct avbd_kernels *isa_avbd_kernels(enum isa isa) {
#if defined(__x86_64__)
    if (isa != ISA_SCALAR) return isa == ISA_SSE2 ? &avbd_kernels_sse2 : &avbd_kernels_avx2;
#endif
    return isa == ISA_SCALAR ? &avbd_kernels_scalar : NULL;
}

bool isa_available(enum isa isa) { return isa_kernels(isa) != NULL; }

bool isa_choose(const char *name, enum isa *isa, struct problem *problem) {
    const bool widest = strcasecmp(name, "auto") == 0;
    for (uint32_t i = ISA_COUNT; i-- > 0;) {
        const enum isa candidate = (enum isa)i;
        if (widest ? !isa_available(candidate) : strcasecmp(name, isa_name(candidate)) != 0) continue;
        if (!isa_available(candidate))
            return refuse(problem, "this processor does not have %s; use auto", isa_name(candidate));
        *isa = candidate;
        return true;
    }
    return refuse(problem, "this release has no kernels for \"%.32s\"; use auto, scalar, sse2 or avx2", name);
}
