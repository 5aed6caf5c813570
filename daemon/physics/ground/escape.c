/* Where an agent goes when geometry appears around it. */
#include "daemon/physics/ground/walker.h"

enum { MOST_ESCAPES = 6, MOST_BLOCKERS = 256, SEARCH_WORK = 16 };

/* Going up counts as so many times farther, unless the agent's head is already out. */
#define BURIED_CLIMB 10.0f

static bool is_open(const struct walker *walker, vec3 feet, uint32_t *work) {
    struct part_ref refs[MOST_BLOCKERS];
    const uint32_t count =
        parts_near(walker, &(struct range){.centre = feet}, (struct part_list){refs, MOST_BLOCKERS, NULL});
    *work += SEARCH_WORK + 2 * count;
    if (count > MOST_BLOCKERS || feet.z < walker->floor - walker->step) return false;
    /* What it could step onto is not in its way. */
    struct spine spine = spine_at(walker, feet);
    spine.base.z += least(walker->step, spine.length);
    spine.length -= least(walker->step, spine.length);
    for (uint32_t i = 0; i < count; i++) {
        struct part part;
        part_from_ref(&part, walker->scenery, refs[i], walker->origin);
        if (part.kind != PART_FIELD && part_gap(&part, spine).distance < 0.9f * walker->radius) return false;
    }
    return true;
}

/* The spine's place along a direction, at whichever end is farther back. */
static float trailing_end(struct spine spine, vec3 from, vec3 direction) {
    return vec_dot(vec_sub(spine.base, from), direction) + least(direction.z * spine.length, 0.0f);
}

static uint32_t add_both_ways(vec3 *directions, uint32_t count, vec3 direction) {
    const float length = vec_length(direction);
    if (length < 1e-3f) return count;
    directions[count] = vec_scale(direction, 1.0f / length);
    directions[count + 1] = vec_scale(direction, -1.0f / length);
    return count + 2;
}

static uint32_t solid_directions(const struct part *part, vec3 feet, vec3 directions[MOST_ESCAPES]) {
    vec3 axes[3] = {part->axes[0], part->axes[1], part->axes[2]};
    if (part->solid->shape != JOSTLE_SHAPE_BOX) {
        if (part->solid->shape == JOSTLE_SHAPE_SPHERE) axes[2] = (vec3){0.0f, 0.0f, 1.0f};
        const vec3 offset = vec_sub(feet, part->centre);
        vec3 outward = vec_add_scaled(offset, axes[2], -vec_dot(offset, axes[2]));
        if (!part->solid->upright) outward = vec_cross(axes[2], (vec3){0.0f, 0.0f, 1.0f});
        const float length = vec_length(outward);
        if (length > 1e-4f * part->solid->half.x) axes[0] = vec_scale(outward, 1.0f / length);
        axes[1] = vec_cross(axes[2], axes[0]);
    }
    uint32_t count = 0;
    for (uint32_t axis = 0; axis < 3; axis++) count = add_both_ways(directions, count, axes[axis]);
    return count;
}

struct way_out {
    vec3 direction;
    float distance, cost;
};

static struct way_out way_along(const struct walker *walker, const struct part *part, vec3 feet,
                                vec3 direction) {
    const struct spine spine = spine_at(walker, feet);
    const float distance =
        walker->radius + (part->kind == PART_SOLID
                              ? part_reach(part, direction) - trailing_end(spine, part->centre, direction)
                              : -trailing_end(spine, part->triangle.corners[0], direction));
    const bool climbs = distance > walker->spine + 2.0f * walker->radius && is_walkable(walker, direction);
    const bool sinks = part->kind == PART_SOLID && direction.z < -0.7f;
    return (struct way_out){direction, distance,
                            !walker->flying && (climbs || sinks) ? BURIED_CLIMB * distance : distance};
}

struct escape find_escape(const struct walker *walker, const struct part *const *parts, uint32_t count,
                          vec3 feet) {
    struct way_out ways[MOST_BURIALS * MOST_ESCAPES];
    uint32_t way_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        vec3 directions[MOST_ESCAPES];
        const uint32_t sides = parts[i]->kind == PART_SOLID
                                   ? solid_directions(parts[i], feet, directions)
                                   : add_both_ways(directions, 0, parts[i]->triangle.normal);
        for (uint32_t side = 0; side < sides; side++) {
            const struct way_out way = way_along(walker, parts[i], feet, directions[side]);
            uint32_t place = way_count++;
            for (; place > 0 && ways[place - 1].cost > way.cost; place--) ways[place] = ways[place - 1];
            ways[place] = way;
        }
    }
    struct escape escape = {.direction = way_count > 0 ? ways[0].direction : (vec3){0.0f, 0.0f, 1.0f}};
    for (uint32_t i = 0; i < way_count && !escape.open; i++) {
        const float distance =
            least(ways[i].distance, walker->rules->top_speed); /* nothing is searched for farther off */
        escape.open = is_open(walker, vec_add_scaled(feet, ways[i].direction, distance), &escape.work);
        if (escape.open) escape.direction = ways[i].direction;
    }
    return escape;
}
