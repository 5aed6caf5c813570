#include "client/ctl/run/formation.h"

#include <math.h>

#include "client/ctl/run/turn.h"
#include "shm/base/mix.h"

#define GOLDEN_ANGLE_DEGREES 137.50776405003785
/* The least distance between the seeds of a sunflower whose seed i is sqrt(i + 0.5) from its centre. */
#define SUNFLOWER_GAP 1.54

/* These three give a member's place with the group facing along x, in units of its spacing. */

static struct offset in_block(const struct scene_group *group, uint32_t member) {
    const uint32_t columns = group->columns ? group->columns : (uint32_t)ceil(sqrt(group->count));
    const uint32_t rows = (group->count + columns - 1) / columns, row = member / columns;
    const uint32_t in_row = row + 1 < rows ? columns : group->count - row * columns;
    return (struct offset){(rows - 1) / 2.0 - row, member % columns - (in_row - 1) / 2.0};
}

/* Row r holds 2r + 1. */
static struct offset in_wedge(const struct scene_group *group, uint32_t member) {
    const uint32_t last_row = (uint32_t)sqrt(group->count - 1), row = (uint32_t)sqrt(member);
    const uint32_t in_row = row < last_row ? 2 * row + 1 : group->count - row * row;
    return (struct offset){last_row / 2.0 - row, member - row * row - (in_row - 1) / 2.0};
}

static struct offset in_ring(const struct scene_group *group, uint32_t member) {
    const double hole = (double)group->inner_radius / group->spacing;
    const double distance = sqrt(hole * hole + (member + 0.5) / (SUNFLOWER_GAP * SUNFLOWER_GAP));
    const struct heading heading = heading_at(member * GOLDEN_ANGLE_DEGREES);
    return (struct offset){distance * heading.x, distance * heading.y};
}

static struct offset place_of(const struct scene_group *group, uint32_t member) {
    if (group->formation == FORMATION_BLOCK) return in_block(group, member);
    return group->formation == FORMATION_WEDGE ? in_wedge(group, member) : in_ring(group, member);
}

static struct heading facing_of(const struct scene_group *group) {
    if (group->facing.count || group->route.count == 0) return heading_at(group->facing.at[0]);
    const double x = (double)group->route.points[0][0] - group->position.at[0];
    const double y = (double)group->route.points[0][1] - group->position.at[1];
    const double length = sqrt(x * x + y * y);
    return length > 0 ? (struct heading){x / length, y / length} : heading_at(0);
}

/* From -1 to 1. */
static double noise(uint64_t seed, uint64_t index) {
    return (double)(mix64(seed + index * GOLDEN_GAMMA) >> 11) * 0x1p-52 - 1;
}

void formation_lay_out(const struct scene_group *group, uint64_t seed, struct offset *offsets) {
    const struct heading facing = facing_of(group);
    for (uint32_t i = 0; i < group->count; i++) {
        const struct offset place = place_of(group, i);
        const double ahead = place.x * group->spacing + group->jitter * noise(seed, 2 * (uint64_t)i);
        const double left = place.y * group->spacing + group->jitter * noise(seed, 2 * (uint64_t)i + 1);
        offsets[i] = (struct offset){ahead * facing.x - left * facing.y, ahead * facing.y + left * facing.x};
    }
}
