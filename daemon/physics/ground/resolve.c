/* A substep's share of the scenery: cuts an agent's move into strides, and corrects its velocity by what they
 * meet. */
#include "daemon/physics/compiler.h"
#include "daemon/physics/events.h"
#include "daemon/physics/ground/slot_walker.h"

enum { MOST_STRIDES = 64, SUBSTEP_WORK = 32768, MOST_TOUCHES = 16 };

/* An agent's way through one substep. It may be started over, so it changes nothing outside itself. */
struct walk {
    const struct walker *walker;
    vec3 place, velocity;
    struct landing landing;
    float done; /* the share of the substep that has passed */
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
    if (opposed < 0.0f && room > 0.01f)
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
NEVER_INLINE static bool search_around(const struct walker *walker, vec3 place, struct surroundings *around) {
    struct part_ref refs[MOST_PARTS];
    const float slope = walker->radius * walker->profile->slope_tangent;
    around->range = (struct range){place, walker->radius, walker->radius + most(walker->step, slope)};
    const uint32_t count = parts_near(walker, &around->range, refs, MOST_PARTS);
    around->work_left -= (int32_t)count;
    if (count <= MOST_PARTS) surround(walker, refs, count, around);
    return count <= MOST_PARTS && around->work_left > 0;
}

/* With `searches`, it finds the parts anew for every stride; otherwise they are those of the surroundings. */
static void walk_through(struct walk *walk, struct surroundings *around, vec3 move, float time,
                         bool searches) {
    const struct walker *walker = walk->walker;
    const float h = walker->rules->h, longest = STRIDE_RADII * walker->radius;
    around->work_left = SUBSTEP_WORK;
    around->left_range = false;
    for (uint32_t taken = 0, left = 1; left > 0; taken++, left--) {
        if (searches && !search_around(walker, walk->place, around)) {
            around->work_left = 0;
            return;
        }
        const float time_left = h * (1.0f - walk->done);
        const float needed =
            (vec_length(move) + fastest_part(walker, around, walk->place) * time_left) / longest;
        left = 1 + (uint32_t)least(needed, (float)(MOST_STRIDES - 1 - taken));
        const float share = 1.0f / (float)left;
        vec3 step = left == 1 ? move : vec_scale(move, share);
        move = vec_sub(move, step);
        if (needed > (float)left && vec_length(step) > longest)
            step = vec_scale(step, longest / vec_length(step));

        const struct stride stride = {walk->place,
                                      vec_add(walk->place, step),
                                      time + h - time_left,
                                      time_left * share,
                                      walk->landing.grounded
                                          ? most(walk->place.z, walk->landing.support.contact.point.z)
                                          : walk->place.z,
                                      walk->velocity.z,
                                      walk->landing.grounded,
                                      walk->landing.tangled};
        walk->done += (1.0f - walk->done) * share;
        take_stride(walker, around, &stride, &walk->landing);
        if (around->work_left <= 0 || (around->left_range && !searches)) return;
        const vec3 before = walk->velocity;
        absorb_landing(walk, stride.grounded);
        move = vec_add_scaled(move, vec_sub(walk->velocity, before), time_left - stride.duration);
    }
}

/* In the air, the steepest thing that the agent slides on counts as its ground. */
static void record_ground(struct crowd *crowd, uint32_t slot, const struct walk *walk) {
    const struct landing *landing = &walk->landing;
    struct support ground = landing->support;
    bool found = landing->grounded || (landing->lifted && !ground.walkable);
    for (uint32_t i = 0; i < landing->wall_count && !found; i++) {
        const struct surface_contact *wall = &landing->walls[i];
        found = wall->normal.z >= LEAST_GROUND_NORMAL;
        if (found)
            ground = (struct support){.walkable = is_walkable(walk->walker, wall->normal), .contact = *wall};
    }
    stand_on(crowd, slot, found ? &ground : NULL);
}

static void finish_walk(struct crowd *crowd, uint32_t slot, struct walk *walk, struct footwork *footwork) {
    /* An agent that starts deep under terrain rises at the top speed, which keeps its offsets in range. */
    const float most_rise = crowd->rules.top_speed * crowd->rules.h;
    footwork->to = (vec3){walk->place.x, walk->place.y, least(walk->place.z, footwork->from.z + most_rise)};
    const float speed = vec_length(walk->velocity);
    footwork->velocity = speed > crowd->rules.top_speed
                             ? vec_scale(walk->velocity, crowd->rules.top_speed / speed)
                             : walk->velocity;
    uint32_t *status = OWN(crowd, slot, status);
    *status = (*status & ~(uint32_t)(STATUS_TANGLED | STATUS_OPEN_TERRAIN)) | STATUS_AMONG_PARTS |
              walk->flags | (walk->landing.tangled ? STATUS_TANGLED : 0U);
    record_ground(crowd, slot, walk);
    lean_on(crowd, slot, walk->landing.walls, walk->landing.wall_count);
    for (uint32_t i = 0; i < walk->touch_count; i++) {
        walk->touches[i].impulse *= own_mass(crowd, slot);
        if (walk->touches[i].impulse > 0.0f) events_note(crowd, slot, &walk->touches[i]);
    }
}

static void begin_walk(struct walk *walk, const struct walker *walker, uint32_t status, float sole,
                       const struct footwork *footwork) {
    walk->landing.support.contact.point.z = sole;
    walk->walker = walker;
    walk->place = footwork->from;
    walk->velocity = footwork->velocity;
    walk->done = 0.0f;
    walk->flags = walk->touch_count = 0;
    walk->listens = walker->profile->surface.flags & JOSTLE_PROFILE_EVENTS;
    walk->landing.grounded = status & (STATUS_ON_FLOOR | STATUS_ON_GROUND);
    walk->landing.tangled = status & STATUS_TANGLED;
}

void footing_resolve(struct crowd *crowd, uint32_t slot, struct footwork *footwork,
                     struct surroundings *around) {
    if (!(*OWN(crowd, slot, status) & STATUS_AMONG_PARTS)) {
        set_up_footing(crowd, slot);
        *FOOTING(crowd, slot, part_count) = PARTS_UNLISTED;
    }
    const struct walker walker = walker_of(crowd, slot);
    const uint32_t status = *OWN(crowd, slot, status), listed = *FOOTING(crowd, slot, part_count);
    const float time = crowd->rules.h * (float)crowd->substep;
    const vec3 move = vec_sub(footwork->to, footwork->from);
    struct walk walk;
    around->left_range = true;
    if (listed != PARTS_UNLISTED) {
        around->range = listed_range(&walker, *FOOTING(crowd, slot, range));
        surround(&walker, listed_parts(crowd, slot), listed, around);
        begin_walk(&walk, &walker, status, crowd->footings[slot].sole, footwork);
        walk_through(&walk, around, move, time, false);
    }
    if (around->left_range) {
        *FOOTING(crowd, slot, part_count) = PARTS_UNLISTED;
        begin_walk(&walk, &walker, status, crowd->footings[slot].sole, footwork);
        walk_through(&walk, around, move, time, true);
    }
    if (around->work_left <= 0) {
        walk.velocity = (vec3){0.0f, 0.0f, 0.0f};
        walk.landing = (struct landing){.tangled = true};
        walk.flags |= JOSTLE_RESULT_OVERCROWDED;
    }
    finish_walk(crowd, slot, &walk, footwork);
}
