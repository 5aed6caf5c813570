/* Moves a block through one substep, given what its neighbours do to it. */
#pragma once
#include "daemon/engine/physics/kernels/contact.h"
#include "daemon/engine/physics/kernels/ground_contact.h"
#include "daemon/engine/physics/kernels/pinch_speed_limit.h"

/* The speed that steering may gain in this substep. */
INLINE lanes steering_budget(const struct pair_source *source, const struct mobility *mobility,
                             words grounded, const struct contacts *sums) {
    const words in_control = grounded | words_have(source->own.traits, TRAIT_FLYING);
    lanes budget = lanes_load(OWN(source->crowd, source->slot, steering));
    if (!source->level) budget *= lanes_select(in_control, lanes_one(), mobility->air_control);
    return lanes_select(words_lack(sums->count, UINT32_MAX), budget,
                        lanes_at_most(budget, source->rules->lean_speed));
}

/* The desired velocity, which for an agent that rides on others is relative to them. */
INLINE lanes3 goal_velocity(const struct pair_source *source, const struct contacts *sums, words riding) {
    lanes3 goal = load3(OWN3(source->crowd, source->slot, desired));
    if (any_with_status(source->crowd, source->slot, STATUS_MOVING_GROUND))
        goal = select3(riding, goal, add3(goal, ground_velocity(source->crowd, source->slot)));
    if (source->level) return goal;
    const lanes unit = SUPPORT_TICKS * source->rules->tick / words_to_lanes(sums->support_count);
    goal.x += lanes_where(riding, words_to_lanes(sums->support_velocity[0]) * unit);
    goal.y += lanes_where(riding, words_to_lanes(sums->support_velocity[1]) * unit);
    return goal;
}

struct steering {
    lanes3 change; /* of velocity */
    lanes3 lag;    /* the part of the change that does not yet move the agent */
    words at_ease; /* it is at its goal, or all but, whatever pushed it */
};

INLINE struct steering steer(const struct pair_source *source, lanes3 wish, lanes budget) {
    const lanes wanted = lanes_at_least(length_of(source->level, wish), TINY_LENGTH),
                used = lanes_min(wanted, budget);
    const lanes late = lanes_positive(used - source->own.radius * (STEER_STEP * source->rules->per_h));
    return (struct steering){scale3(wish, used / wanted), scale3(wish, late / wanted),
                             lanes_less(wanted, 2.0f * budget)};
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
    const lanes release = lanes_at_most(
        sums->largest_share * (2.0f * rules->release_step) + JAM_SHARE * balanced, rules->jam_step);
    const lanes fleeing = lanes_where(words_less(words_splat(1), sums->count),
                                      lanes_positive(dot_of(source->level, source->own.velocity, direction)) *
                                          rules->per_fleeing_speed);
    const lanes deep = sums->deepest / (source->own.radius * DEEP_OVERLAP);
    return release * lanes_positive(1.0f - fleeing) * lanes_positive(1.0f - deep);
}

INLINE lanes parting_pace(const struct pair_source *source, const struct contacts *sums) {
    const lanes pace = lanes_at_most(2.0f * sums->largest_share, 1.0f) * source->rules->parting_step;
    if (less_bits(source->own.radius * DEEP_OVERLAP, sums->deepest) == 0) return pace;
    const words piled = words_less(words_splat(2), sums->count) &
                        lanes_less(source->own.radius * DEEP_OVERLAP, sums->deepest);
    uint32_t ranks[LANE_COUNT] = {0};
    for (uint32_t left = mask_bits(piled); left; left &= left - 1)
        ranks[lowest_bit(left)] = pile_rank(source->crowd->members[source->slot + lowest_bit(left)].id);
    /* The root spreads them evenly over a disc. */
    const words rank = words_load(ranks);
    return lanes_select(piled, pace * PILE_PACE * lanes_sqrt(words_to_lanes(rank + 1U) * (1.0f / 65536.0f)),
                        pace);
}

/* AVBD's contacts are stiff, which calls for two changes to how much of a push is taken as speed. A push that
 * is borne may stop the agent, or a heavy one would plough on through light ones that have nowhere to go. And
 * a jam that springs back has local damping (Cundall): an agent that the push is speeding up loses a share of
 * the unbalanced force. Neither acts at rest or at a steady speed, so neither falsifies a steady force. */
INLINE lanes taken_by_avbd(const struct pair_source *source, const struct contacts *sums, lanes3 direction,
                           lanes size, lanes allowed, lanes closing, lanes effort) {
    const struct rules *rules = source->rules;
    const lanes outward = dot_of(source->level, source->own.velocity, direction) * rules->h;
    const lanes braking = lanes_min(words_to_lanes(sums->borne) * rules->push_part, -outward);
    const lanes taken =
        lanes_min(lanes_positive(allowed + lanes_positive(braking - lanes_positive(closing))), size);
    const words springs_back = words_less(words_splat(1), sums->count) & lanes_over(outward, 0.0f);
    return taken - lanes_where(springs_back,
                               LOCAL_DAMPING * lanes_positive(taken - lanes_positive(closing + effort)));
}

/* Overlap carries pressure, yet old overlap must not become speed. So the summed push may cancel closing
 * speed, steering and gravity, and add a little; the rest only shifts the agent, at a walking pace. */
INLINE struct response respond(const struct pair_source *source, const struct contacts *sums, words on_floor,
                               lanes budget, lanes fall_speed) {
    const struct rules *rules = source->rules;
    const lanes3 push = unblocked(source->crowd, source->slot, source->first_walls, on_floor,
                                  sum_to_lanes(sums->push, rules->push_part));
    const lanes size = length_of(source->level, push), load = words_to_lanes(sums->load) * rules->push_part;
    const lanes3 direction = scale3(push, 1.0f / lanes_at_least(size, TINY_LENGTH));

    const lanes crowding = lanes_at_least(words_to_lanes(sums->count) * sums->largest_share * 0.5f, 1.0f);
    const lanes closing =
        dot_of(source->level, sum_to_lanes(sums->closing, rules->push_part), direction) / crowding;
    const lanes effort =
        (source->level ? budget : budget + lanes_positive(fall_speed * direction.z)) * rules->h;
    const lanes balanced = lanes_positive(load / source->leverage - size);
    const lanes allowed = closing + effort + allowed_release(source, sums, direction, balanced);
    const lanes taken = source->swept_by_avbd
                            ? taken_by_avbd(source, sums, direction, size, allowed, closing, effort)
                            : lanes_min(lanes_positive(allowed), size);
    const lanes left = size - taken;

    return (struct response){
        .kick = scale3(direction, taken * rules->per_h),
        .shift = scale3(direction, lanes_min(left * (DAMPING / STIFFNESS), parting_pace(source, sums))),
        .load = lanes_positive(load - left * source->leverage),
    };
}

INLINE lanes3 drag_of(const struct rules *rules, const struct contacts *sums) {
    const lanes excess = lanes_at_least(words_to_lanes(sums->drag_share) * (1.0f / 65536.0f), 1.0f);
    return scale3(sum_to_lanes(sums->drag, rules->tick), rules->per_h / excess);
}

struct motion {
    lanes3 velocity, moved;
};

/* Returns which lanes stand on the floor. */
INLINE words land(const struct rules *rules, const struct mobility *mobility, words free, lanes floor,
                  struct motion *motion) {
    const words landed = free & lanes_less_equal(motion->moved.z, floor);
    const lanes falling = -motion->velocity.z;
    const lanes bounce = lanes_where(lanes_over(falling - mobility->fall_speed, rules->bounce_speed),
                                     falling * mobility->restitution);
    motion->moved.z = lanes_select(landed, floor, motion->moved.z);
    motion->velocity.z = lanes_select(landed, lanes_max(motion->velocity.z, bounce), motion->velocity.z);
    return stands_on_floor(rules, motion->moved.z - floor, motion->velocity.z);
}

/* What a block's contacts and wishes come to. On level ground the upward parts are never set or read. */
struct urges {
    lanes3 kick, shift;
    lanes3 wish;      /* the change of velocity that would take it to its goal */
    lanes yielded[2]; /* how far it gives way, if it is at ease */
    lanes budget, load;
};

INLINE void set_urge(const struct pair_source *source, lanes3 *urge, lanes3 value) {
    urge->x = value.x;
    urge->y = value.y;
    if (!source->level) urge->z = value.z;
}

INLINE void find_urges(const struct pair_source *source, const struct contacts *sums, struct urges *urges) {
    const struct rules *rules = source->rules;
    const struct bodies *own = &source->own;
    const struct mobility mobility = load_mobility(source->crowd, own->traits, source->level);
    const words all = words_splat(UINT32_MAX),
                free = source->level ? all : words_lack(own->traits, TRAIT_KINEMATIC);
    const words on_floor = source->level ? all : is_grounded(source->crowd, source->slot, own->velocity.z);
    const words riding = words_have(sums->support_count, UINT32_MAX) & ~on_floor;
    const lanes budget = steering_budget(source, &mobility, on_floor | riding, sums);

    /* With no pairs the response would be all zeros, so skipping it changes no bit. */
    const bool has_pairs = source->pairs->first != source->pairs->end || source->swept_by_avbd;
    const struct response response = has_pairs ? respond(source, sums, on_floor, budget, mobility.fall_speed)
                                               : (struct response){.load = lanes_zero()};
    const bool is_dragged = !source->level || source->pairs->first_plain != source->pairs->first;
    const lanes3 kick =
        limit_pinch(source, sums->count,
                    is_dragged ? where3(free, add3(response.kick, drag_of(rules, sums))) : response.kick);
    /* Steering answers the velocity that contacts have left. Answering the one before would feed their
     * ringing. */
    lanes3 wish = sub3(goal_velocity(source, sums, riding), add3(own->velocity, kick));
    wish.z = lanes_where(words_have(own->traits, TRAIT_FLYING), wish.z);
    set_urge(source, &urges->kick, kick);
    set_urge(source, &urges->shift, where3(free, response.shift));
    set_urge(source, &urges->wish, wish);
    /* One that holds its own against a push still gives a little, or a jam would stay pressed once it had
     * stopped. */
    urges->yielded[0] = lanes_where(free, response.kick.x * (DAMPING / STIFFNESS * rules->h));
    urges->yielded[1] = lanes_where(free, response.kick.y * (DAMPING / STIFFNESS * rules->h));
    urges->budget = budget;
    urges->load = response.load;
}

/* Adds what has no upward part on level ground. */
INLINE lanes3 add_urge(const struct pair_source *source, lanes3 a, const lanes3 *urge) {
    return (lanes3){a.x + urge->x, a.y + urge->y, source->level ? a.z : a.z + urge->z};
}

INLINE struct motion move(const struct pair_source *source, const struct urges *urges) {
    const struct rules *rules = source->rules;
    const bool level = source->level;
    const struct mobility mobility = load_mobility(source->crowd, source->own.traits, level);
    const lanes3 wish = {urges->wish.x, urges->wish.y, level ? lanes_zero() : urges->wish.z};
    const struct steering steering = steer(source, wish, urges->budget);
    lanes3 steered = add3(source->own.velocity, steering.change);
    steered.z = level ? -mobility.fall_speed : steered.z - mobility.fall_speed;

    /* A push moves an agent even past its top speed, or a faster one would run through it. */
    const lanes3 pushed = add_urge(source, limit3(steered, mobility.max_speed), &urges->kick);
    const lanes3 yielded =
        where3(steering.at_ease, (lanes3){urges->yielded[0], urges->yielded[1], lanes_zero()});
    const lanes3 shift = add_urge(source, yielded, &urges->shift),
                 going = {pushed.x - steering.lag.x, pushed.y - steering.lag.y,
                          level ? pushed.z : pushed.z - steering.lag.z};
    const lanes3 step = add_urge(source, scale3(going, lanes_splat(rules->h)), &shift);
    return (struct motion){
        .velocity = limit3(pushed, mobility.max_speed),
        .moved = add3(load3(OWN3(source->crowd, source->slot, moved)),
                      limit3(step, lanes_splat(1.01f * rules->top_speed * rules->h))),
    };
}
