/* Moves a block through one substep, given what its neighbours do to it. */
#pragma once
#include "daemon/physics/kernels/contact.h"

INLINE lanes3 sum_to_lanes(const words sum[3], float unit) {
    return (lanes3){words_to_lanes(sum[0]) * unit, words_to_lanes(sum[1]) * unit,
                    words_to_lanes(sum[2]) * unit};
}

struct steering {
    lanes3 change; /* of velocity */
    lanes3 lag;    /* the part of the change that does not yet move the agent */
    lanes unused;  /* speed that it could still have gained */
};

INLINE struct steering steer(const struct pair_source *source, const struct mobility *mobility,
                             words on_floor, const struct contacts *sums, bool plain) {
    const struct crowd *crowd = source->crowd;
    const struct bodies *own = &source->own;
    const words flying = words_have(own->traits, TRAIT_FLYING);
    words in_control = flying | on_floor;
    lanes3 wish = sub3(LOAD_OWN3(crowd, source->slot, desired), own->velocity);
    wish.z = lanes_where(flying, wish.z);
    if (!plain) {
        const words riding = words_have(sums->support_count, UINT32_MAX) & ~on_floor;
        const lanes unit = SUPPORT_TICKS * source->rules->tick / words_to_lanes(sums->support_count);
        wish.x = lanes_select(riding, wish.x + words_to_lanes(sums->support_velocity[0]) * unit, wish.x);
        wish.y = lanes_select(riding, wish.y + words_to_lanes(sums->support_velocity[1]) * unit, wish.y);
        in_control |= riding;
    }
    const lanes budget = lanes_load(OWN(crowd, source->slot, steering)) *
                         lanes_select(in_control, lanes_one(), mobility->air_control);
    const lanes wanted = lanes_at_least(length3(wish), TINY_LENGTH), used = lanes_min(wanted, budget);
    const lanes late = lanes_positive(used - own->radius * (STEER_STEP * source->rules->per_h));
    return (struct steering){scale3(wish, used / wanted), scale3(wish, late / wanted), budget - used};
}

struct response {
    lanes3 kick;  /* a change of velocity */
    lanes3 shift; /* a change of position alone */
    lanes load;   /* what the agent felt */
};

/* The most of a push along the direction that may become speed, beyond what cancels closing and effort. */
INLINE lanes allowed_release(const struct pair_source *source, const struct contacts *sums, lanes3 direction,
                             lanes balanced) {
    const struct rules *rules = source->rules;
    const lanes fleeing = lanes_positive(dot3(source->own.velocity, direction)) * rules->per_jam_speed;
    const lanes jam = JAM_SHARE * balanced * lanes_positive(1.0f - fleeing);
    const lanes release =
        lanes_at_most(sums->largest_share * (2.0f * rules->release_step) + jam, rules->jam_step);
    return release * lanes_positive(1.0f - sums->deepest / (source->own.radius * DEEP_OVERLAP));
}

/* Overlap carries pressure, yet old overlap must not become speed. So the summed push may cancel closing
 * speed and the agent's own effort against it, and add a little; the rest only shifts the agent, at a walking
 * pace. */
INLINE struct response respond(const struct pair_source *source, const struct contacts *sums, words on_floor,
                               lanes3 effort, lanes unused_steering) {
    const struct rules *rules = source->rules;
    lanes3 push = sum_to_lanes(sums->push, rules->push_part);
    push.z = lanes_select(on_floor, lanes_positive(push.z), push.z);
    const lanes size = length3(push), load = words_to_lanes(sums->load) * rules->push_part;
    const lanes3 direction = scale3(push, 1.0f / lanes_at_least(size, TINY_LENGTH));

    const lanes crowding = lanes_at_least(words_to_lanes(sums->count) * sums->largest_share * 0.5f, 1.0f);
    const lanes closing = dot3(sum_to_lanes(sums->closing, rules->push_part), direction) / crowding;
    const lanes resisted = lanes_positive(-dot3(effort, direction)) * rules->h;
    const lanes balanced = lanes_positive(load / source->leverage - size);
    const lanes allowed = closing + resisted + allowed_release(source, sums, direction, balanced);
    const lanes taken = lanes_min(lanes_positive(allowed), size), left = size - taken;

    const lanes speed = taken * rules->per_h;
    const lanes unheld = lanes_positive(speed - lanes_at_most(unused_steering, rules->hold_speed));
    const lanes pace = lanes_at_most(2.0f * sums->largest_share, 1.0f) * rules->parting_step;
    return (struct response){
        .kick = {direction.x * unheld, direction.y * unheld, direction.z * speed},
        .shift = scale3(direction, lanes_min(left * (DAMPING / STIFFNESS), pace)),
        .load = lanes_positive(load - left * source->leverage),
    };
}

INLINE lanes3 drag_of(const struct rules *rules, const struct contacts *sums) {
    const lanes excess = lanes_at_least(words_to_lanes(sums->drag_share) * (1.0f / 65536.0f), 1.0f);
    return scale3(sum_to_lanes(sums->drag, rules->tick), rules->per_h / excess);
}

INLINE words stands_on_floor(const struct rules *rules, lanes above_floor, lanes rising) {
    return lanes_under(lanes_abs(above_floor), rules->touch_distance) & ~lanes_over(rising, 0.0f);
}

struct motion {
    lanes3 velocity, moved;
    lanes load;
    words on_floor;
};

/* The floor comes last, so that no crowd can press an agent through it. */
INLINE void land(const struct rules *rules, const struct mobility *mobility, words free, lanes floor,
                 struct motion *motion) {
    const words landed = free & lanes_less_equal(motion->moved.z, floor);
    const lanes falling = -motion->velocity.z;
    const lanes bounce = lanes_where(lanes_over(falling - mobility->fall_speed, rules->bounce_speed),
                                     falling * mobility->restitution);
    motion->moved.z = lanes_select(landed, floor, motion->moved.z);
    motion->velocity.z = lanes_select(landed, lanes_max(motion->velocity.z, bounce), motion->velocity.z);
    motion->on_floor = stands_on_floor(rules, motion->moved.z - floor, motion->velocity.z);
}

INLINE struct motion move(const struct pair_source *source, const struct contacts *sums, lanes3 moved,
                          bool plain) {
    const struct rules *rules = source->rules;
    const struct bodies *own = &source->own;
    const struct mobility mobility = load_mobility(source->crowd, own->traits);
    const words free = words_lack(own->traits, TRAIT_KINEMATIC);
    const lanes floor = lanes_load(OWN(source->crowd, source->slot, floor));
    const words on_floor = stands_on_floor(rules, moved.z - floor, own->velocity.z);

    const struct steering steering = steer(source, &mobility, on_floor, sums, plain);
    lanes3 effort = steering.change;
    effort.z -= mobility.fall_speed;
    struct response response = respond(source, sums, on_floor, effort, steering.unused);
    if (!plain) response.kick = add3(response.kick, drag_of(rules, sums));

    /* A push moves an agent even past its top speed, or a faster one would run through it. */
    const lanes3 pushed =
        add3(limit3(add3(own->velocity, effort), mobility.max_speed), where3(free, response.kick));
    const lanes3 step =
        add3(scale3(sub3(pushed, steering.lag), lanes_splat(rules->h)), where3(free, response.shift));
    struct motion motion = {
        .velocity = limit3(pushed, mobility.max_speed),
        .moved = add3(moved, limit3(step, lanes_splat(1.01f * rules->top_speed * rules->h))),
        .load = response.load,
    };
    land(rules, &mobility, free, floor, &motion);
    return motion;
}
