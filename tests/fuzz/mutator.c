/* A custom mutator. libFuzzer learns integers from the comparisons that it traces, but not floating-point
 * values. Half of the mutations therefore write boundary values of the product's ranges at aligned offsets.
 */
#include <float.h>
#include <math.h>
#include <stdbool.h>

#include "shm/validate/ranges.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size_bytes, size_t max_bytes);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size_bytes, size_t max_bytes, unsigned seed);

static double edge_value(uint64_t *random) {
    static const double edges[] = {0,
                                   FLT_TRUE_MIN,
                                   FLT_MIN,
                                   1e-20,
                                   MIN_MASS_KG,
                                   MIN_DT_S,
                                   MIN_UNITS_PER_METRE,
                                   MIN_RADIUS_M,
                                   MAX_DT_S,
                                   1,
                                   M_PI_2,
                                   M_PI,
                                   MAX_RADIUS_M,
                                   MAX_HEIGHT_M,
                                   MAX_SPEED,
                                   MAX_UNITS_PER_METRE,
                                   MAX_INPUT_SPEED,
                                   MAX_COORDINATE_M,
                                   MAX_ACCELERATION,
                                   MAX_MASS_KG,
                                   1e19,
                                   FLT_MAX,
                                   INFINITY,
                                   NAN};
    const double size = random_below(random, 4) ? edges[random_below(random, COUNT_OF(edges))]
                                                : random_below(random, 64) / 8.0;
    return random_below(random, 4) ? size : -size;
}

static void put_edge_value(uint8_t *bytes, size_t size_bytes, uint64_t *random) {
    const double wide = edge_value(random);
    const float narrow = (float)wide;
    const bool is_wide = random_below(random, 4) == 0;
    const size_t field_bytes = is_wide ? sizeof wide : sizeof narrow;
    memcpy(bytes + field_bytes * random_below(random, (uint32_t)(size_bytes / field_bytes)),
           is_wide ? (const void *)&wide : &narrow, field_bytes);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size_bytes, size_t max_bytes, unsigned seed) {
    uint64_t random = seed;
    if (size_bytes < sizeof(double) || size_bytes > max_bytes || random_below(&random, 2))
        return LLVMFuzzerMutate(bytes, size_bytes, max_bytes);
    for (uint32_t left = 1 + random_below(&random, 4); left > 0; left--)
        put_edge_value(bytes, size_bytes, &random);
    return size_bytes;
}
