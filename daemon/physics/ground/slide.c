/* The common way to meet geometry, done cheaply: an agent on the floor or on open terrain, beside still
 * or slow walls. It gives up, changing nothing, on whatever needs a full stride. */
#include "daemon/physics/events.h"
#include "daemon/physics/ground/slot_walker.h"

enum { MOST_SLIDE_WALLS = 3 };

/* The longest move in a substep, of the agent or of a wall. Both together are a stride. */
#define SLIDE_RADII (0.5f * STRIDE_RADII)

static float top_speed_of(const struct scenery *scenery, struct part_ref ref) {
    const uint32_t kind = ref.piece >> PIECE_KIND_SHIFT, index = ref.piece & PIECE_INDEX;
    if (kind == PIECE_OBSTACLE) return solid_top_speed(&scenery->obstacles[index]);
    return kind == PIECE_SOLID ? solid_top_speed(&scenery->level->solids[index]) : 0.0f;
}

/* A moving part's fence stands as far out as it can come in a frame. */
static struct fence fence_of(const struct walker *walker, const struct part *part, const struct gap *gap,
                             vec3 feet) {
    const float coming = part_top_speed(part) * walker->rules->dt;
    return (struct fence){gap->normal, gap->distance - walker->radius - vec_dot(gap->normal, feet) - coming};
}

bool try_sliding(struct crowd *crowd, uint32_t slot, const struct walker *walker, bool on_open_terrain) {
    if (walker->flying || crowd->slots.up[0][slot].vz != 0.0f || walker->profile->surface.friction > 0.0f ||
        walker->profile->motion.restitution > 0.0f)
        return false;
    const struct part_ref *refs = listed_parts(crowd, slot);
    struct fence *fences = listed_fences(crowd, slot);
    struct surface_contact walls[MOST_WALLS];
    uint32_t wall_count = 0, ground_count = 0;
    for (uint32_t i = 0; i < *FOOTING(crowd, slot, part_count); i++) {
        if (is_no_fence(&fences[i])) {
            ground_count++;
            continue;
        }
        const float speed = top_speed_of(walker->scenery, refs[i]);
        const float clear = fences[i].offset, touch = walker->rules->touch_distance;
        if (speed * walker->rules->h > SLIDE_RADII * walker->radius) return false;
        if (clear < -touch || (clear < touch && is_walkable(walker, fences[i].normal))) return false;
        fences[i].offset -= speed * walker->rules->dt;
        if (clear < 0.1f * touch && wall_count < MOST_WALLS) walls[wall_count++].normal = fences[i].normal;
    }
    const bool on_floor = ground_count == 0 && walker->floor == 0.0f;
    if (!on_floor && !on_open_terrain) return false;
    *OWN(crowd, slot, status) |= STATUS_SLIDING | (on_floor ? 0U : STATUS_OPEN_TERRAIN | STATUS_ON_GROUND);
    lean_on(crowd, slot, walls, wall_count);
    return true;
}

/* It cannot be stood on, or stepped onto. */
static bool is_plain_wall(const struct walker *walker, const struct part *part, const struct gap *gap,
                          vec3 feet) {
    if (gap->distance < 0.5f * walker->radius || is_walkable(walker, gap->normal) || gap->normal.z < -0.7f)
        return false;
    if (part->kind != PART_SOLID) return !is_walkable(walker, part_face_at(part, gap));
    const float reach = feet.z + walker->step + walker->rules->touch_distance;
    return gap->point.z > reach || (part->solid->upright && part->centre.z + part->solid->half.z > reach);
}

struct slide {
    struct crowd *crowd;
    uint32_t slot;
    vec3 feet;
    uint32_t wall_count;
    struct surface_contact walls[MOST_SLIDE_WALLS];
};

/* False past the slot's range, where its parts are not listed and its field may end. */
static bool keep_to_ground(struct slide *slide) {
    const float x = slide->feet.x, y = slide->feet.y, range = *FOOTING(slide->crowd, slide->slot, range);
    if (x * x + y * y > range * range) return false;
    const bool open = *OWN(slide->crowd, slide->slot, status) & STATUS_OPEN_TERRAIN;
    if (open) footing_enter_cell(slide->crowd, slide->slot, x, y);
    slide->feet.z = open ? open_terrain_height(slide->crowd, slide->slot, x, y) : 0.0f;
    return true;
}

/* Tests the parts whose fences the agent has crossed, and moves those fences up. Gives the deepest's depth,
 * or a negative one if any is no plain wall. */
static float find_deepest_wall(const struct slide *slide, struct surface_contact *wall) {
    const struct crowd *crowd = slide->crowd;
    const float slack = 0.05f * crowd->rules.touch_distance;
    struct fence *fences = listed_fences(crowd, slide->slot);
    float deepest = 0.0f;
    for (uint32_t i = 0; i < *FOOTING(crowd, slide->slot, part_count); i++) {
        if (vec_dot(fences[i].normal, slide->feet) + fences[i].offset >= -slack) continue;
        const struct walker walker = walker_of(crowd, slide->slot);
        struct part part;
        part_from_ref(&part, walker.scenery, listed_parts(crowd, slide->slot)[i], walker.origin);
        if (part_moves(&part)) part_pose_at(&part, crowd->rules.h * (float)(crowd->substep + 1));
        const struct gap gap = part_gap(&part, spine_at(&walker, slide->feet));
        const float depth = walker.radius - gap.distance;
        if (depth > slack && !is_plain_wall(&walker, &part, &gap, slide->feet)) return -1.0f;
        fences[i] = fence_of(&walker, &part, &gap, slide->feet);
        if (depth <= slack || depth <= deepest) continue;
        deepest = depth;
        *wall = (struct surface_contact){.normal = gap.normal,
                                         .point = gap.point,
                                         .velocity = part_velocity(&part, gap.point, 0.0f),
                                         .id = part.id};
    }
    return deepest;
}

static bool clear_walls(struct slide *slide) {
    for (;;) {
        if (!keep_to_ground(slide)) return false;
        struct surface_contact wall = {.id = 0};
        const float depth = find_deepest_wall(slide, &wall);
        if (depth <= 0.0f) return depth == 0.0f;
        const float inverse = 1.0f / vec_length((vec3){wall.normal.x, wall.normal.y, 0.0f});
        wall.normal = (vec3){wall.normal.x * inverse, wall.normal.y * inverse, 0.0f};
        for (uint32_t i = 0; i < slide->wall_count; i++)
            if (vec_dot(wall.normal, slide->walls[i].normal) < -0.01f) return false;
        if (slide->wall_count == MOST_SLIDE_WALLS || inverse > 4.0f) return false;
        slide->walls[slide->wall_count++] = wall;
        slide->feet = vec_add_scaled(slide->feet, wall.normal, depth * inverse);
    }
}

static void stop_at_walls(const struct slide *slide, vec3 *velocity) {
    struct crowd *crowd = slide->crowd;
    for (const struct surface_contact *wall = slide->walls; wall < slide->walls + slide->wall_count; wall++) {
        const float speed = -vec_dot(vec_sub(*velocity, wall->velocity), wall->normal);
        if (speed <= 0.0f) continue;
        *velocity = vec_add_scaled(*velocity, wall->normal, speed);
        if (!crowd->has_events) continue;
        const uint32_t flags =
            crowd->profiles[crowd->slots.natures[slide->slot].traits & TRAIT_PROFILE].surface.flags;
        const struct touch touch = {JOSTLE_KIND_GEOMETRY,
                                    wall->id,
                                    wall->point,
                                    wall->normal,
                                    speed * own_mass(crowd, slide->slot),
                                    0.0f};
        if (flags & JOSTLE_PROFILE_EVENTS) events_note(crowd, slide->slot, &touch);
    }
}

void footing_slide(struct crowd *crowd, uint32_t slot, struct footwork *footwork) {
    uint32_t *status = OWN(crowd, slot, status);
    const float longest = SLIDE_RADII * crowd->slots.builds[slot].radius;
    const vec3 move = vec_sub(footwork->to, footwork->from);
    const bool leaves_floor = !(*status & STATUS_OPEN_TERRAIN) && footwork->to.z > 0.0f;
    struct slide slide;
    slide.crowd = crowd;
    slide.slot = slot;
    slide.feet = footwork->to;
    slide.wall_count = 0;
    if (leaves_floor || footwork->velocity.z > crowd->rules.takeoff_speed ||
        vec_dot(move, move) > longest * longest || !clear_walls(&slide)) {
        *status = (*status & ~(uint32_t)(STATUS_SLIDING | STATUS_OPEN_TERRAIN)) | STATUS_AMONG_PARTS;
        if (!(*status & STATUS_ON_GROUND)) *status |= STATUS_ON_FLOOR;
        return;
    }
    footwork->to.x = slide.feet.x;
    footwork->to.y = slide.feet.y;
    stop_at_walls(&slide, &footwork->velocity);
    lean_on(crowd, slot, slide.walls, slide.wall_count);
    if (slide.wall_count > 0) *status |= JOSTLE_RESULT_TOUCHED_WALL;
}
