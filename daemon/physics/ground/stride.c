#include "daemon/physics/ground/stride.h"

#include "daemon/physics/compiler.h"

enum { MOST_CORRECTIONS = 8 };

/* Short of a whole radius, past which the spine could be through a wall. */
#define MOST_STRIDE_RADII 0.9f

struct attempt {
    const struct walker *walker;
    struct surroundings *around;
    const struct stride *stride;
    bool retreats;   /* from what it overlaps; otherwise it only goes no deeper */
    float corrected; /* how far it has been moved since the parts were first tested */
};

struct violation {
    float depth;
    struct surface_contact contact;
};

static void pose_parts(struct surroundings *around, float time) {
    for (uint32_t i = 0; i < around->count; i++)
        if (part_moves(&around->parts[i])) part_pose_at(&around->parts[i], time);
}

/* Notes whether the agent is tangled, buried, and crushed for want of a way out. Every part that its spine is
 * inside is left by one way. */
static void find_overlaps(const struct walker *walker, struct surroundings *around,
                          const struct stride *stride, struct landing *landing) {
    const struct rules *rules = walker->rules;
    const float inside = 0.01f * walker->radius, pace = rules->escape_speed * stride->duration;
    const struct part *burials[MOST_BURIALS];
    uint32_t burial_count = 0;
    pose_parts(around, stride->time);
    around->work_left -= (int32_t)around->count;
    for (uint32_t i = 0; i < around->count; i++) {
        const struct part *part = &around->parts[i];
        if (part->kind == PART_FIELD) continue;
        const struct gap gap = part_gap(part, spine_at(walker, stride->from));
        const float depth = walker->radius - gap.distance;
        if (depth <= rules->touch_distance) continue;
        const bool buried = gap.distance <= inside && part->kind != PART_PLANE;
        around->holds[i] =
            (struct hold){true, gap.normal, buried ? stride->from : gap.point, least(depth, pace),
                          0.0f, buried,     depth > 0.25f * walker->radius};
        landing->tangled = true;
        if (buried && burial_count < MOST_BURIALS) burials[burial_count++] = part;
    }
    if (burial_count == 0) return;
    const struct escape escape = find_escape(walker, burials, burial_count, stride->from);
    around->work_left -= (int32_t)escape.work;
    for (struct hold *hold = around->holds; hold < around->holds + around->count; hold++)
        if (hold->overlapped && hold->buried) hold->outward = escape.direction;
    landing->buried = true;
    landing->crushed |= !escape.open;
}

/* A depth of a radius or more means that the spine is inside. */
INLINE struct violation test_part(const struct attempt *attempt, uint32_t index, vec3 place) {
    const struct part *part = &attempt->around->parts[index];
    const struct hold *hold = &attempt->around->holds[index];
    if (!hold->overlapped) {
        const struct gap gap = part_gap(part, spine_at(attempt->walker, place));
        return (struct violation){attempt->walker->radius - gap.distance,
                                  {.normal = gap.normal, .point = gap.point}};
    }
    const float coming =
        vec_dot(part_velocity(part, hold->point, 0.0f), hold->outward) * attempt->stride->duration;
    const float needed = attempt->retreats ? most(hold->needed + coming, 0.0f) : 0.0f;
    return (struct violation){needed - vec_dot(vec_sub(place, attempt->stride->from), hold->outward),
                              {.normal = hold->outward, .point = hold->point}};
}

/* Taking the deepest first is what keeps seams smooth: once a face is cleared, so are the edges in its plane.
 */
static struct violation find_deepest(const struct attempt *attempt, vec3 place) {
    struct surroundings *around = attempt->around;
    struct violation deepest = {.depth = 0.0f};
    const struct part *culprit = NULL;
    for (uint32_t i = 0; i < around->count; i++) {
        if (around->parts[i].kind == PART_FIELD || attempt->corrected < around->holds[i].clear_until)
            continue;
        const struct violation violation = test_part(attempt, i, place);
        around->work_left--;
        around->holds[i].clear_until = attempt->corrected - violation.depth;
        if (violation.depth <= deepest.depth) continue;
        deepest = violation;
        culprit = &around->parts[i];
    }
    if (!culprit) return deepest;
    deepest.contact.id = culprit->id;
    deepest.contact.velocity = part_velocity(culprit, deepest.contact.point, 0.0f);
    /* One that is walking out of a solid has that speed, so that others make way for it. */
    const struct hold *hold = &around->holds[culprit - around->parts];
    if (hold->overlapped && hold->deep && attempt->retreats)
        deepest.contact.velocity =
            vec_add_scaled(deepest.contact.velocity, hold->outward, attempt->walker->rules->escape_speed);
    return deepest;
}

static void check_range(struct surroundings *around, vec3 place, float up) {
    const vec3 offset = vec_sub(place, around->range.centre);
    around->left_range |=
        offset.x * offset.x + offset.y * offset.y > around->range.across * around->range.across ||
        fabsf(offset.z) + up > around->range.up;
}

/* Sets the landing's place to the given one, raised or lowered onto the ground. Returns whether that is a
 * step down, rather than the slope that it was on. */
static bool meet_ground(const struct attempt *attempt, vec3 place, bool may_step_down,
                        struct landing *landing) {
    const struct walker *walker = attempt->walker;
    const struct stride *stride = attempt->stride;
    const vec3 across = {place.x - stride->from.x, place.y - stride->from.y, 0.0f};
    const float slope = vec_length(across) * walker->profile->slope_tangent + walker->rules->touch_distance;
    const bool follows = stride->grounded && !walker->flying && walker->profile->motion.fall_speed > 0.0f;
    const float reach = most(walker->step, slope) + walker->rules->touch_distance;
    const float drop = !follows ? walker->rules->touch_distance : may_step_down ? reach : slope;
    const float highest = most(place.z, stride->from.z) + reach;
    check_range(attempt->around, place, highest - place.z);
    attempt->around->work_left -= (int32_t)attempt->around->count;

    const struct support support = find_support(walker, attempt->around->parts, attempt->around->count, place,
                                                stride->sole, place.z - drop, highest);
    landing->support = support;
    landing->lifted = support.z > place.z;
    landing->grounded = support.z >= place.z - drop && keeps_to(walker, &support, stride->rising);
    landing->place = place;
    if (landing->lifted || landing->grounded) landing->place.z = support.z;
    return landing->place.z < place.z - slope;
}

/* Clears a wall, along the last one if it would otherwise go back into that. False if they leave no room. */
static bool clear_wall(struct landing *landing, struct violation wall, bool level, vec3 *place) {
    vec3 normal = wall.contact.normal;
    if (level) {
        const float sideways = vec_length((vec3){normal.x, normal.y, 0.0f});
        if (sideways < 0.05f) return false;
        normal = wall.contact.normal = (vec3){normal.x / sideways, normal.y / sideways, 0.0f};
        wall.depth /= sideways;
    }
    if (landing->wall_count > 0) {
        const vec3 last = landing->walls[landing->wall_count - 1].normal;
        const float opposed = least(vec_dot(normal, last), 0.0f), room = 1.0f - opposed * opposed;
        if (room < 1e-4f) return false;
        normal = vec_scale(vec_add_scaled(normal, last, -opposed), 1.0f / room);
    }
    *place = vec_add_scaled(*place, normal, wall.depth);
    landing->walls[landing->wall_count < MOST_WALLS ? landing->wall_count++ : MOST_WALLS - 1] = wall.contact;
    return true;
}

static bool is_too_far(const struct attempt *attempt, vec3 place) {
    const vec3 gone = vec_sub(place, attempt->stride->from);
    const float limit = MOST_STRIDE_RADII * attempt->walker->radius;
    return vec_dot(gone, gone) > limit * limit;
}

/* Finds the nearest place to the target that is clear. False if there is none close by. */
static bool try_place(struct attempt attempt, vec3 place, struct landing *landing) {
    const struct walker *walker = attempt.walker;
    const float slack = 0.05f * walker->rules->touch_distance;
    struct support perch = {
        .z = NO_FLOOR}; /* found as a wall: a ridge, or the top of what it is rising out of */
    vec3 tested = place;
    landing->wall_count = 0;
    for (uint32_t i = 0; i < attempt.around->count; i++) attempt.around->holds[i].clear_until = 0.0f;

    for (uint32_t round = 0, may_step_down = 1; round <= MOST_CORRECTIONS && attempt.around->work_left > 0;
         round++) {
        const bool stepped_down = meet_ground(&attempt, place, may_step_down, landing);
        if (perch.z > landing->place.z || (perch.z == landing->place.z && !landing->grounded)) {
            landing->place.z = perch.z;
            landing->support = perch;
            landing->lifted = true;
            landing->grounded = keeps_to(walker, &perch, attempt.stride->rising);
        }
        attempt.corrected += round > 0 ? vec_length(vec_sub(landing->place, tested)) : 0.0f;
        tested = landing->place;
        const struct violation deepest = find_deepest(&attempt, tested);
        if (deepest.depth <= (round + 2 < MOST_CORRECTIONS ? slack : 10.0f * slack)) return true;
        landing->blocker_id = deepest.contact.id;

        /* A step down must not be into anything. Once a wall is cleared, it can be tried again. */
        const bool inside = deepest.depth >= walker->radius;
        const bool upright_wall = fabsf(deepest.contact.normal.z) < LEAST_GROUND_NORMAL && !inside;
        if (stepped_down && !upright_wall) {
            may_step_down = 0;
        } else if (!inside && !walker->flying && is_walkable(walker, deepest.contact.normal)) {
            place.z = tested.z + deepest.depth / deepest.contact.normal.z;
            perch = (struct support){.z = place.z, .walkable = true, .contact = deepest.contact};
        } else if (inside || !clear_wall(landing, deepest, landing->grounded && !walker->flying, &place)) {
            return false;
        }
        if (is_too_far(&attempt,
                       (vec3){place.x, place.y, landing->grounded ? attempt.stride->from.z : place.z}))
            return false;
    }
    return false;
}

/* What has closed in on the agent becomes something that it overlaps, and need only not go deeper into. */
static bool try_crushed(struct attempt attempt, struct landing *landing) {
    struct stride now = *attempt.stride;
    now.time += now.duration;
    find_overlaps(attempt.walker, attempt.around, &now, landing);
    attempt.retreats = false;
    return try_place(attempt, attempt.stride->to, landing);
}

void take_stride(const struct walker *walker, struct surroundings *around, const struct stride *stride,
                 struct landing *landing) {
    for (uint32_t i = 0; i < around->count; i++) around->holds[i].overlapped = false;
    landing->tangled = landing->buried = landing->crushed = landing->stopped = false;
    landing->blocker_id = 0;
    if (stride->tangled) find_overlaps(walker, around, stride, landing);
    pose_parts(around, stride->time + stride->duration);

    const struct attempt attempt = {walker, around, stride, true, 0.0f};
    vec3 target = stride->to;
    if (landing->buried) {
        /* Whatever pushes it, it goes at a walking pace. */
        const vec3 level = vec_limit((vec3){target.x - stride->from.x, target.y - stride->from.y, 0.0f},
                                     walker->rules->escape_speed * stride->duration);
        target = (vec3){stride->from.x + level.x, stride->from.y + level.y, target.z};
    }
    if (try_place(attempt, target, landing)) return;
    /* Blocked sideways, it may still fall; blocked altogether, it may still be carried or pushed. */
    landing->stopped = true;
    if (try_place(attempt, (vec3){stride->from.x, stride->from.y, stride->to.z}, landing)) return;
    const uint32_t blocker_id = landing->blocker_id;
    if (try_place(attempt, stride->from, landing)) {
        landing->walls[landing->wall_count < MOST_WALLS ? landing->wall_count++ : 0] =
            (struct surface_contact){.normal = {0.0f, 0.0f, stride->to.z < stride->from.z ? 1.0f : -1.0f},
                                     .point = stride->from,
                                     .id = blocker_id};
        return;
    }
    landing->tangled = true;
    landing->crushed = around->work_left > 0;
    landing->stopped = !try_crushed(attempt, landing);
    if (!landing->stopped) return;
    (void)meet_ground(&attempt, stride->from, false, landing);
    landing->place = stride->from;
    landing->wall_count = 0;
}
