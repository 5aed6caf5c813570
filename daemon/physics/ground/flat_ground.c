/* A level plane, box top or triangle that lies under all of an agent's range serves as open terrain: one cell
 * that it never leaves. Without this, every floor of a building would need full strides. */
#include "daemon/physics/ground/slot_walker.h"
#include "daemon/physics/ground/terrain.h"

static const vec3 up = {0.0f, 0.0f, 1.0f};

/* Of the cells within the range, or infinity if they are many. */
static float field_top(const struct field *field, const double origin[3], float range) {
    enum { MOST_SIDE = 4 };
    const uint32_t cells[2] = {field->columns - 1, field->rows - 1};
    uint32_t first[2], last[2];
    for (uint32_t axis = 0; axis < 2; axis++) {
        first[axis] = terrain_cell(terrain_coordinate(field, axis, origin, -range), cells[axis]);
        last[axis] = terrain_cell(terrain_coordinate(field, axis, origin, range), cells[axis]);
        if (last[axis] - first[axis] >= MOST_SIDE) return INFINITY;
    }
    float top = -INFINITY;
    for (size_t row = first[1]; row <= last[1] + 1; row++)
        for (size_t column = first[0]; column <= last[0] + 1; column++)
            top = most(top, field->heights[row * field->columns + column]);
    return (float)(field->origin[2] - origin[2] + (double)top);
}

/* Infinity for a part that moves. */
static float top_of(const struct part *part, const struct walker *walker, float range) {
    if (part->kind == PART_FIELD) return field_top(part->field, walker->origin, range);
    if (part->kind == PART_PLANE) return points_up(part->normal) ? -part->offset : INFINITY;
    if (part->kind == PART_SOLID) return part_moves(part) ? INFINITY : part->centre.z + part_reach(part, up);
    const vec3 *corners = part->triangle.corners;
    return most(corners[0].z, most(corners[1].z, corners[2].z));
}

static bool triangle_covers(const struct triangle *triangle, float range) {
    const vec3 *corners = triangle->corners;
    if (corners[0].z != corners[1].z || corners[0].z != corners[2].z) return false;
    for (uint32_t i = 0; i < 3; i++) {
        const vec3 from = corners[i], edge = vec_sub(corners[(i + 1) % 3], from);
        const float inside = (from.x * edge.y - from.y * edge.x) * triangle->normal.z;
        if (inside <= 0.0f || inside * inside < range * range * vec_dot(edge, edge)) return false;
    }
    return true;
}

static bool box_covers(const struct part *part, float range) {
    const vec3 half = part->solid->half;
    return part->solid->shape == JOSTLE_SHAPE_BOX && part->axes[0].z == 0.0f && part->axes[1].z == 0.0f &&
           fabsf(vec_dot(part->centre, part->axes[0])) + range <= half.x &&
           fabsf(vec_dot(part->centre, part->axes[1])) + range <= half.y;
}

/* Whether its top is level, and lies under all within the range. */
static bool covers(const struct part *part, float range) {
    if (part->kind == PART_TRIANGLE) return triangle_covers(&part->triangle, range);
    return part->kind == PART_SOLID ? box_covers(part, range) : part->kind == PART_PLANE;
}

static void enter_flat_cell(struct crowd *crowd, uint32_t slot, float height, uint32_t id) {
    struct terrain_cells *cells = &crowd->footing_groups[slot / GROUP_SLOTS].cells;
    const uint32_t i = slot % GROUP_SLOTS;
    cells->place[0][i] = cells->place[1][i] = FLAT_CELL_PLACE;
    cells->per_spacing[0][i] = cells->per_spacing[1][i] = 0.0f;
    cells->rises[0][i] = cells->rises[1][i] = cells->rises[2][i] = 0.0f;
    cells->height[i] = height;
    *FOOTING(crowd, slot, ground_id) = id;
}

/* As start_on_terrain asks of those on a field. */
static bool may_stand(const struct crowd *crowd, uint32_t slot, const struct walker *walker) {
    return !walker->flying && walker->profile->motion.fall_speed > 0.0f &&
           !(*START(crowd, slot, flags_and_carry) & JOSTLE_AGENT_OWN_FLOOR) &&
           crowd->slots.up[0][slot].vz <= walker->rules->takeoff_speed &&
           walker->floor < -2.0f * walker->rules->touch_distance;
}

uint32_t find_flat_ground(struct crowd *crowd, uint32_t slot, const struct walker *walker,
                          const struct surroundings *around) {
    if (!may_stand(crowd, slot, walker)) return 0;
    const float touch = walker->rules->touch_distance, range = *FOOTING(crowd, slot, range) + touch;
    const struct part *ground = NULL;
    float tops[MOST_PARTS], height = -touch, highest_field = -INFINITY;
    for (uint32_t i = 0; i < around->count; i++) {
        const struct part *part = &around->parts[i];
        tops[i] = top_of(part, walker, range);
        if (part->kind == PART_FIELD) highest_field = most(highest_field, tops[i]);
        if (tops[i] <= height || tops[i] >= touch || !covers(part, range)) continue;
        ground = part;
        height = tops[i];
    }
    if (!ground || highest_field >= height) return 0;
    enter_flat_cell(crowd, slot, height, ground->id);

    uint32_t buried_count = 0;
    for (uint32_t i = 0; i < around->count; i++) {
        if (tops[i] > height + FLUSH_SHARE * touch) continue;
        listed_fences(crowd, slot)[i] = no_fence(walker);
        buried_count++;
    }
    return buried_count;
}
