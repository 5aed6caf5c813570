/* A substep's share of the scenery: cuts an agent's move into strides, and corrects its velocity by what they
 * meet. */
#include "daemon/physics/compiler.h"
#include "daemon/physics/events.h"
#include "daemon/physics/ground/slot_walker.h"

enum { MOST_STRIDES = 64, SUBSTEP_WORK = 32768, MOST_TOUCHES = 16 };

#define NARROW_RADII 0.1f

/* An agent's way through one substep. */
struct walk {
    const struct walker *walker;
    vec3 place, velocity;
    struct landing landing;
    vec3 move; /* that is left, as is the time */
    float time_left, end_time;
    uint32_t flags;
    bool listens;
    uint32_t touch_count;
    struct touch touches[MOST_TOUCHES]; /* with changes of speed for impulses */
};

static void change_velocity(struct walk *walk, const struct surface_contact *contact, vec3 change) {
    walk->velocity = vec_add(walk->velocity, change);
    if (!walk->listens || walk->touch_count == MOST_TOUCHES) return;
    walk->touches[walk->touch_count++] = (struct touch){JOSTLE_KIND_GEOMETRY,
                                                        contact->id,
                                                        contact->point,
                                                        contact->normal,
                                                        vec_dot(change, contact->normal),
                                                        0.0f};
}

/* The share of a speed that comes back. What gravity added in this substep is not an impact. */
static float bounce_of(const struct walker *walker, float speed, vec3 normal) {
    const float impact = speed - walker->profile->motion.fall_speed * normal.z;
    return impact > walker->rules->bounce_speed ? walker->profile->motion.restitution : 0.0f;
}

static void meet_wall(struct walk *walk, const struct surface_contact *wall,
                      const struct surface_contact *last) {
    const vec3 relative = vec_sub(walk->velocity, wall->velocity);
    const float speed = -vec_dot(relative, wall->normal);
    if (speed <= 0.0f) return;
    vec3 away = wall->normal;
    const float opposed = last ? least(vec_dot(away, last->normal), 0.0f) : 0.0f,
                room = 1.0f - opposed * opposed;
    if (last && opposed < 0.0f && room > 0.01f)
        away = vec_scale(vec_add_scaled(away, last->normal, -opposed), 1.0f / room);

    vec3 change = vec_scale(away, speed * (1.0f + bounce_of(walk->walker, speed, wall->normal)));
    const float friction = walk->walker->profile->surface.friction;
    if (friction > 0.0f) {
        vec3 slip = vec_add_scaled(relative, wall->normal, speed);
        if (walk->landing.grounded) slip.z = 0.0f;
        change = vec_add_scaled(change, slip,
                                -least(friction * speed / most(vec_length(slip), TINY_LENGTH), 1.0f));
    }
    change_velocity(walk, wall, change);
}

/* A walker keeps its level speed on a slope, and its upward speed is that of the ground. */
static void meet_support(struct walk *walk, bool was_grounded) {
    const struct surface_contact *ground = &walk->landing.support.contact;
    const vec3 relative = vec_sub(walk->velocity, ground->velocity);
    const float speed = -vec_dot(relative, ground->normal);
    const float bounce =
        was_grounded || relative.z >= 0.0f ? 0.0f : bounce_of(walk->walker, speed, ground->normal);
    if (bounce > 0.0f || !walk->landing.support.walkable) {
        if (speed > 0.0f) change_velocity(walk, ground, vec_scale(ground->normal, speed * (1.0f + bounce)));
        walk->landing.grounded &= keeps_to(walk->walker, &walk->landing.support, walk->velocity.z);
    } else if (relative.z < 0.0f || (walk->landing.grounded && !walk->walker->flying)) {
        change_velocity(walk, ground, (vec3){0.0f, 0.0f, -relative.z});
        walk->velocity.z = ground->velocity.z;
        walk->landing.grounded = true; /* even one that was rising, until an overhang turned it down */
    }
}

static void absorb_landing(struct walk *walk, bool was_grounded) {
    const struct landing *landing = &walk->landing;
    walk->place = landing->place;
    if (landing->buried) {
        const vec3 level =
            vec_limit((vec3){walk->velocity.x, walk->velocity.y, 0.0f}, walk->walker->rules->escape_speed);
        walk->velocity = (vec3){level.x, level.y, walk->velocity.z};
    }
    if (landing->stopped) {
        const vec3 carried = landing->grounded ? landing->support.contact.velocity : (vec3){0.0f, 0.0f, 0.0f};
        walk->velocity = (vec3){carried.x, carried.y, landing->crushed ? carried.z : walk->velocity.z};
    }
    for (uint32_t i = 0; i < landing->wall_count; i++) {
        meet_wall(walk, &landing->walls[i], i > 0 ? &landing->walls[i - 1] : NULL);
        if (landing->grounded || landing->walls[i].normal.z < LEAST_GROUND_NORMAL)
            walk->flags |= JOSTLE_RESULT_TOUCHED_WALL;
    }
    if (landing->grounded || landing->lifted) meet_support(walk, was_grounded);
    if (landing->stopped) walk->flags |= JOSTLE_RESULT_TOUCHED_WALL;
    if (landing->crushed) walk->flags |= JOSTLE_RESULT_CRUSHED;
}

static float fastest_part(const struct walker *walker, const struct surroundings *around, vec3 place) {
    float fastest = 0.0f;
    for (const struct part *part = around->parts; part < around->parts + around->count; part++)
        if (part_moves(part))
            fastest = most(fastest, part_speed_near(part, place, walker->spine + 3.0f * walker->radius));
    return fastest;
}

/* False if there are too many parts. */
NEVER_INLINE static bool search_around(const struct walker *walker, vec3 place, float across,
                                       struct surroundings *around) {
    struct part_ref refs[MOST_PARTS];
    const float slope = walker->radius * walker->profile->slope_tangent;
    around->range = (struct range){place, across, walker->radius + across + most(walker->step, slope)};
    around->left_range = false;
    const uint32_t count = parts_near(walker, &around->range, (struct part_list){refs, MOST_PARTS, NULL});
    around->work_left -= (int32_t)count;
    surround(walker, refs, count <= MOST_PARTS ? count : 0, around);
    return count <= MOST_PARTS;
}

/* Cuts the next stride from what is left of the move, of which at most so many more may follow. */
static struct stride plan_stride(const struct walk *walk, const struct surroundings *around,
                                 uint32_t most_after) {
    const struct walker *walker = walk->walker;
    const float longest = STRIDE_RADII * walker->radius;
    const float needed =
        (vec_length(walk->move) + fastest_part(walker, around, walk->place) * walk->time_left) / longest;
    const float share = 1.0f / (float)(1 + (uint32_t)least(needed, (float)most_after));
    const vec3 step = vec_limit(vec_scale(walk->move, share), longest);
    const struct landing *last = &walk->landing;
    return (struct stride){.from = walk->place,
                           .to = vec_add(walk->place, step),
                           .time = walk->end_time - walk->time_left,
                           .duration = walk->time_left * share,
                           .sole = last->grounded ? most(walk->place.z, last->support.contact.point.z)
                                                  : walk->place.z,
                           .rising = walk->velocity.z,
                           .grounded = last->grounded,
                           .tangled = last->tangled};
}

/* False if it ran out of work, or out of the range of its surroundings. */
static bool try_stride(struct walk *walk, struct surroundings *around, uint32_t most_after) {
    const struct stride stride = plan_stride(walk, around, most_after);
    struct landing landing;
    take_stride(walk->walker, around, &stride, &landing);
    if (around->work_left <= 0 || around->left_range) return false;
    walk->landing = landing;
    const vec3 before = walk->velocity;
    absorb_landing(walk, stride.grounded);
    const float time_left = walk->time_left - stride.duration;
    walk->move = vec_add_scaled(vec_scale(walk->move, time_left / walk->time_left),
                                vec_sub(walk->velocity, before), time_left);
    walk->time_left = time_left;
    return true;
}

/* Looks first only around where the stride would end. So geometry that is too fine stops an agent from going
 * in, and never from going away. */
static bool search_and_stride(struct walk *walk, struct surroundings *around, uint32_t most_after) {
    const struct walker *walker = walk->walker;
    around->count = 0;
    const vec3 end = plan_stride(walk, around, most_after).to, level = {walk->move.x, walk->move.y, 0.0f};
    /* Looking a little ahead keeps rounding from refusing the first step back. */
    const vec3 target = vec_add_scaled(
        end, level, 0.25f * NARROW_RADII * walker->radius / most(vec_length(level), TINY_LENGTH));
    if (!walk->landing.tangled) {
        if (!search_around(walker, target, NARROW_RADII * walker->radius, around)) return false;
        if (try_stride(walk, around, most_after)) return true;
    }
    return search_around(walker, walk->place, walker->radius, around) && try_stride(walk, around, most_after);
}

/* Uses the listed parts for as long as they serve. False if the agent had to stop short. */
static bool walk_through(struct walk *walk, struct surroundings *around, bool *listed) {
    uint32_t most_after = MOST_STRIDES;
    do {
        most_after--;
        *listed = *listed && try_stride(walk, around, most_after);
        if (!*listed && !search_and_stride(walk, around, most_after)) return false;
    } while (walk->time_left > 0.0f);
    return true;
}

/* What an agent in the air rests against, if that is no upright wall. */
static bool find_slope(const struct walk *walk, const struct surroundings *around, struct support *slope) {
    const struct walker *walker = walk->walker;
    const float touching = walker->radius + walker->rules->touch_distance;
    float nearest = touching;
    for (const struct part *part = around->parts; part < around->parts + around->count; part++) {
        if (part->kind == PART_FIELD) continue;
        const struct gap gap = part_gap(part, spine_at(walker, walk->place));
        const vec3 velocity = part_velocity(part, gap.point, 0.0f);
        if (gap.distance >= nearest || gap.normal.z < LEAST_GROUND_NORMAL ||
            vec_dot(vec_sub(walk->velocity, velocity), gap.normal) > walker->rules->takeoff_speed)
            continue;
        nearest = gap.distance;
        *slope = (struct support){.walkable = is_walkable(walker, gap.normal),
                                  .contact = {gap.normal, gap.point, velocity, part->id}};
    }
    return nearest < touching;
}

static void record_ground(struct crowd *crowd, uint32_t slot, const struct walk *walk,
                          const struct surroundings *around) {
    const struct landing *landing = &walk->landing;
    struct support ground = landing->support;
    const bool held_down = ground.z >= walk->place.z && keeps_to(walk->walker, &ground, walk->velocity.z);
    bool found = landing->grounded || held_down || (landing->lifted && !ground.walkable);
    /* Wedged between slopes, it stands. */
    for (uint32_t i = 0; i < landing->wall_count && !found; i++) {
        found = is_walkable(walk->walker, landing->walls[i].normal);
        if (found) ground = (struct support){.walkable = true, .contact = landing->walls[i]};
    }
    found = found || (!walk->walker->flying && find_slope(walk, around, &ground));
    stand_on(crowd, slot, found ? &ground : NULL);
}

static void finish_walk(struct crowd *crowd, uint32_t slot, struct walk *walk, struct footwork *footwork) {
    /* An agent that starts deep under terrain rises at the top speed, which keeps its offsets in range. */
    const float most_rise = crowd->rules.top_speed * crowd->rules.h;
    footwork->to = (vec3){walk->place.x, walk->place.y, least(walk->place.z, footwork->from.z + most_rise)};
    footwork->velocity = vec_limit(walk->velocity, crowd->rules.top_speed);
    uint32_t *status = OWN(crowd, slot, status);
    *status = (*status & ~(uint32_t)(STATUS_TANGLED | STATUS_OPEN_TERRAIN)) | STATUS_AMONG_PARTS |
              walk->flags | (walk->landing.tangled ? STATUS_TANGLED : 0U);
    lean_on(crowd, slot, walk->landing.walls, walk->landing.wall_count);
    for (uint32_t i = 0; i < walk->touch_count; i++) {
        walk->touches[i].impulse *= own_mass(crowd, slot);
        if (walk->touches[i].impulse > 0.0f) events_note(crowd, slot, &walk->touches[i]);
    }
}

static void begin_walk(struct walk *walk, const struct walker *walker, const struct crowd *crowd,
                       uint32_t slot, const struct footwork *footwork) {
    const uint32_t status = *OWN(crowd, slot, status);
    walk->walker = walker;
    walk->place = footwork->from;
    walk->velocity = footwork->velocity;
    walk->move = vec_sub(footwork->to, footwork->from);
    walk->time_left = crowd->rules.h;
    walk->end_time = crowd->rules.h * (float)(crowd->substep + 1);
    walk->flags = walk->touch_count = 0;
    walk->listens = walker->profile->surface.flags & JOSTLE_PROFILE_EVENTS;
    walk->landing.support.contact.point.z = crowd->footings[slot].sole;
    walk->landing.grounded = status & (STATUS_ON_FLOOR | STATUS_ON_GROUND);
    walk->landing.tangled = status & STATUS_TANGLED;
}

/* It counts as standing, so that it can steer away. */
static void stop_short(struct walk *walk) {
    walk->velocity = (vec3){0.0f, 0.0f, 0.0f};
    walk->landing =
        (struct landing){.grounded = !walk->walker->flying,
                         .tangled = walk->landing.tangled,
                         .support = {.z = NO_FLOOR,
                                     .walkable = true,
                                     .contact = {.normal = {0.0f, 0.0f, 1.0f}, .point = walk->place}}};
    walk->flags |= JOSTLE_RESULT_OVERCROWDED;
}

void footing_resolve(struct crowd *crowd, uint32_t slot, struct footwork *footwork,
                     struct surroundings *around) {
    uint16_t *part_count = FOOTING(crowd, slot, part_count);
    if (!(*OWN(crowd, slot, status) & STATUS_AMONG_PARTS)) {
        set_up_footing(crowd, slot);
        *part_count = PARTS_UNLISTED;
    }
    const struct walker walker = walker_of(crowd, slot);
    bool listed = *part_count != PARTS_UNLISTED;
    around->work_left = SUBSTEP_WORK;
    around->left_range = false;
    around->range = listed_range(&walker, *FOOTING(crowd, slot, range));
    if (listed) surround(&walker, listed_parts(crowd, slot), *part_count, around);

    struct walk walk;
    begin_walk(&walk, &walker, crowd, slot, footwork);
    if (!walk_through(&walk, around, &listed)) stop_short(&walk);
    if (!listed) *part_count = PARTS_UNLISTED;
    around->work_done += (uint32_t)(SUBSTEP_WORK - around->work_left);
    record_ground(crowd, slot, &walk, around);
    finish_walk(crowd, slot, &walk, footwork);
}
