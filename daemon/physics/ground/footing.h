/* Where the crowd meets the scenery. It comes last in every substep, so that walls beat any crowd. */
#pragma once
#include "daemon/physics/crowd.h"
#include "daemon/physics/ground/part.h"

enum {
    BATCH_PARTS = 16 * TASK_SLOTS,
    PARTS_UNLISTED = UINT16_MAX, /* too many to keep: the scenery is searched at every stride */
};

/* Of a slot that is among parts. */
struct footing {
    double origin[3];
    float radius, spine, step;
    float sole; /* the height at which it touches its ground */
};

/* Most of a large crowd stands on open terrain: gentle, whole, and with nothing else near. Those agents stay
 * in lanes, each with its present cell. Lengths are from where its feet began the frame. */
struct terrain_cells {
    float place[2][GROUP_SLOTS]; /* of that start, in cells from the cell's first corner */
    float per_spacing[2][GROUP_SLOTS];
    float height[GROUP_SLOTS];   /* of the first corner */
    float rises[3][GROUP_SLOTS]; /* from there: along x, along y, and to the last corner */
};

/* Flat ground is one cell with no spacing, so its agents keep this place in it. */
#define FLAT_CELL_PLACE 0.5f

/* What the kernels read, and where each slot's parts are listed. */
struct footing_group {
    alignas(64) float ground_velocity[2][GROUP_SLOTS];
    float walls[4][GROUP_SLOTS]; /* the level normals of up to two walls that it leans on, or zeros */
    uint16_t first_part[GROUP_SLOTS], part_count[GROUP_SLOTS];
    float range[GROUP_SLOTS]; /* how far it can move before its list may lack a part */
    struct terrain_cells cells;
    uint32_t corner[GROUP_SLOTS]; /* the number of its cell's first sample */
    uint32_t field[GROUP_SLOTS];
    float ground_normal[3][GROUP_SLOTS];
    uint32_t ground_id[GROUP_SLOTS];
};

#define FOOTING(crowd, slot, field) \
    (&(crowd)->footing_groups[(slot) / GROUP_SLOTS].field[(slot) % GROUP_SLOTS])

/* Sets a slot on open terrain to the cell under a place. */
void footing_enter_cell(struct crowd *crowd, uint32_t slot, float x, float y);

/* Whether the cells from the first column and row to the last are all flatter than the bound. */
bool terrain_is_gentle(const struct field *field, const uint32_t first[2], const uint32_t last[2],
                       uint32_t steep_flatness);

struct surroundings;

/* What is known of a slot whose parts are to be listed. */
struct prospect {
    uint32_t slot;
    const struct found_piece *pieces; /* that include all near it; if NULL, it searches for itself */
    uint32_t piece_count;
    bool on_open_terrain; /* were it not for its other parts. Its cell is set up. */
};

/* Lists the parts near a filled slot, and finds what it stands on. Returns the work done, in tests of a part.
 * The surroundings are only room to work in. */
uint32_t footing_collect(struct crowd *crowd, const struct prospect *prospect, struct surroundings *around);

struct footwork {
    vec3 from, to, velocity; /* the last two are corrected */
};

/* For a sliding slot, in the present substep: takes it clear of its walls, and leaves its ground to the
 * kernel. If that is not enough it changes nothing, and the slot is among parts from then on. */
void footing_slide(struct crowd *crowd, uint32_t slot, struct footwork *footwork);

/* For the present substep. Also updates the slot's footing and status. The surroundings are only room to work
 * in. */
void footing_resolve(struct crowd *crowd, uint32_t slot, struct footwork *footwork,
                     struct surroundings *around);
