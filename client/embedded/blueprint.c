/* daemon/level/blueprint.h, as far as a tap needs it, for a blob on the heap. */
#include "daemon/level/blueprint.h"

#include <stdlib.h>

struct blueprint *blueprint_hold(struct blueprint *blueprint) {
    if (blueprint) atomic_fetch_add(&blueprint->holder_count, 1);
    return blueprint;
}

void blueprint_release(struct blueprint *blueprint) {
    if (!blueprint || atomic_fetch_sub(&blueprint->holder_count, 1) > 1) return;
    free(blueprint->blob.base);
    free(blueprint);
}
