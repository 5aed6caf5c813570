/* The instruction sets that the kernels are compiled for. All give the same bits. */
#pragma once
#include <stdbool.h>

#include "shm/base/error.h"

enum isa { ISA_SCALAR, ISA_SSE2, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT };

const char *isa_name(enum isa isa);

/* Whether both this build and this processor have it. */
bool isa_available(enum isa isa);

/* Takes a name or "auto", which is the widest available. Refuses one that is unknown or not available. */
bool isa_choose(const char *name, enum isa *isa, struct error *error);
