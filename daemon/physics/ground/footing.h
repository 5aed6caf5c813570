/* Where the crowd meets the scenery. It comes last in every substep, so that walls beat any crowd. */
#pragma once
#include "daemon/physics/crowd.h"
#include "daemon/physics/ground/part.h"

enum {
    BATCH_PARTS = 16 * TASK_SLOTS,
    PARTS_UNLISTED = UINT16_MAX, /* too many to keep: the scenery is searched at every stride */
};

/* Of one slot. */
struct footing {
    alignas(64) double origin[3];
    float radius, spine, step;
    vec3 ground_normal;
    uint32_t ground_id;
    const struct field *field; /* not NULL: the only part near it, as a floor */
};

/* What the substep kernel reads, and where each slot's parts are listed. */
struct footing_group {
    alignas(64) float ground_velocity[2][GROUP_SLOTS];
    float walls[4][GROUP_SLOTS]; /* the level normals of up to two walls that it leans on, or zeros */
    float range[GROUP_SLOTS];    /* how far it can move before its list may lack a part */
    uint16_t first_part[GROUP_SLOTS], part_count[GROUP_SLOTS];
};

/* Lists the parts near each slot of a filled batch, and finds what it stands on. */
void footing_collect(struct crowd *crowd, uint32_t batch);

struct footwork {
    vec3 from, to, velocity; /* the last two are corrected */
};

struct surroundings;

/* For the present substep. Also updates the slot's footing and status. */
void footing_resolve(struct crowd *crowd, uint32_t slot, struct footwork *footwork,
                     struct surroundings *scratch);
