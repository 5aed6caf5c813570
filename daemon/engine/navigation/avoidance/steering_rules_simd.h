/* How an agent bends its desired velocity around its neighbours. Contacts still keep agents apart, so the
 * rules need only be good most of the time. Each neighbour adds to the bend:
 *
 *   sidestep    away from the side on which it would pass, by enough to clear it in the time that is left
 *   keep right  if it is coming the other way, and more so in a jam. This is what forms lanes.
 *   slide       away from it, to cancel an approach that would close the gap too soon, so that nobody pushes
 *   follow      along a barrier of agents that will not move, instead of into the notches between them
 *
 * An idle agent only gives way, and only to its allies. docs/internals/navigation.md has an outline. */
#pragma once
#include "daemon/engine/navigation/avoidance/steering_constants.h"
#include "daemon/engine/navigation/settling.h"
#include "daemon/engine/physics/kernels_simd.h"

/* The flags of a neighbour_view, beside INTENT_PLACE and INTENT_SETTLED. */
enum {
    VIEW_PASSES_ALLIES = 1 << 11,
    VIEW_AVOIDS = 1 << 12,
    VIEW_IMMOVABLE = 1 << 14,
    VIEW_PACKED = 1 << 15, /* it has settled behind others, so it is part of a tight crowd */
    VIEW_TEAM = -(1 << TRAIT_TEAM_SHIFT),
};

/* The sums over neighbours count in this fraction of a metre a second, or of 1. */
#define SUM_UNITS 8192.0f

/* ---- Vectors in the plane */

typedef struct {
    lanes x, y;
} lanes2;

INLINE lanes dot2(lanes2 a, lanes2 b) { return a.x * b.x + a.y * b.y; }
INLINE lanes length2(lanes2 a) { return lanes_sqrt(dot2(a, a)); }
INLINE lanes2 sub2(lanes2 a, lanes2 b) { return (lanes2){a.x - b.x, a.y - b.y}; }
INLINE lanes2 scale2(lanes2 a, lanes by) { return (lanes2){a.x * by, a.y * by}; }
INLINE lanes2 add_scaled2(lanes2 a, lanes2 b, lanes by) { return (lanes2){a.x + b.x * by, a.y + b.y * by}; }
INLINE lanes2 right_of(lanes2 a) { return (lanes2){a.y, -a.x}; }

INLINE lanes saturate(lanes value) { return lanes_at_most(lanes_max_zero(value), 1.0f); }

/* ---- Agents */

struct avoiders {
    words x, y;
    lanes2 velocity, desired, heading; /* an idle agent's heading is zero */
    lanes radius;
    words flags;
    lanes2 to_waypoint; /* a unit vector, even if it has settled */
    lanes to_end;       /* as intent.distance */
    words needs_blocker, shoulders, is_confined;

    /* prepare_avoiders sets the rest. It sees whoever is within `range` of the point `ahead` of it. */
    lanes2 ahead;
    lanes range, fade_rate, speed, sidestep_gain;
    lanes right_bias, keep_right; /* toward oncoming agents: a miss distance in radii, and a speed */
    words is_idle;
};

struct neighbours {
    lanes2 offset, velocity, heading;
    lanes radius;
    words flags, is_solid;
};

struct steering_sums {
    words bend[2];
    words barrier_normal[2]; /* toward the barrier */
    words barrier;           /* the greatest degree to which it is in the way */
    words blockage;          /* the highest enum blockage */
};

INLINE words is_idle_heading(lanes2 heading) { return lanes_under(dot2(heading, heading), 0.5f); }

INLINE void prepare_avoiders(const struct step_params *params, struct avoiders *own) {
    const lanes sight =
        lanes_min(SIGHT_RADII * own->radius, MAX_SIGHT_M * params->metre + SIGHT_GROWTH * own->radius);
    own->is_idle = is_idle_heading(own->heading);
    own->ahead = scale2(own->heading, SIGHT_AHEAD * sight);
    own->range =
        own->radius + lanes_select(own->is_idle, lanes_max(sight, MIN_IDLE_SIGHT_RADII * own->radius),
                                   sight * (1.0f - SIGHT_AHEAD));
    own->fade_rate = SIGHT_FADE_RATE / own->range;
    own->speed = lanes_at_least(length2(own->desired), TINY_LENGTH);

    /* Between walls, opposite flows pass best in two lanes, and all must keep right. In the open that would
     * make whole armies wheel round each other, and many thin lanes are quicker. */
    const lanes held_up = saturate(1.0f - dot2(own->velocity, own->heading) / own->speed);
    own->sidestep_gain = lanes_select(own->is_confined, lanes_splat(CONFINED_SIDESTEP_MOVING),
                                      lanes_splat(OPEN_SIDESTEP_MOVING));
    own->right_bias = lanes_select(own->is_confined, CONFINED_BIAS_RADII + CONFINED_JAM_BIAS_RADII * held_up,
                                   lanes_splat(OPEN_BIAS_RADII));
    own->keep_right =
        own->speed * lanes_select(own->is_confined, CONFINED_KEEP_RIGHT + CONFINED_JAM_KEEP_RIGHT * held_up,
                                  OPEN_KEEP_RIGHT + OPEN_JAM_KEEP_RIGHT * held_up);
}

/* Agents without a team count as one another's allies here. */
INLINE words are_allies(const struct avoiders *own, const struct neighbours *others) {
    return words_lack(own->flags ^ others->flags, (uint32_t)VIEW_TEAM);
}

/* What the rules share about one neighbour in each lane. */
struct encounter {
    lanes radii, per_radii, distance, gap;
    lanes2 toward;             /* a unit vector */
    lanes forward;             /* its distance along the agent's heading */
    lanes oncoming, alongside; /* the cosine between their headings, when negative and when positive */
    lanes weight;              /* falls to 0 at the edge of sight, and beyond the end of the agent's route */
    words is_idle, is_immovable, is_peer, gives_way; /* a peer has the same place to go to */
};

INLINE struct encounter encounter_of(const struct step_params *params, const struct avoiders *own,
                                     const struct neighbours *others) {
    struct encounter it = {.radii = own->radius + others->radius,
                           .distance = length2(others->offset),
                           .forward = dot2(others->offset, own->heading)};
    it.per_radii = 1.0f / it.radii;
    it.gap = it.distance - it.radii;
    it.toward = scale2(others->offset, 1.0f / (it.distance + params->fixed_unit));
    const lanes agreement = dot2(others->heading, own->heading);
    it.is_peer = words_lack(own->flags ^ others->flags, INTENT_PLACE) & words_have(own->flags, INTENT_PLACE);
    it.oncoming = lanes_where(~it.is_peer, lanes_max_zero(-agreement));
    it.alongside = lanes_max_zero(agreement);
    const lanes fade =
        saturate((own->range + others->radius - length2(sub2(others->offset, own->ahead))) * own->fade_rate);
    const lanes before_end = lanes_select(lanes_over(own->to_end, 0.0f) & ~own->is_idle,
                                          saturate((own->to_end - it.forward) * it.per_radii), lanes_one());
    it.weight = fade * before_end;
    it.is_idle = is_idle_heading(others->heading);
    it.is_immovable = words_have(others->flags, VIEW_IMMOVABLE);
    it.gives_way = words_have(others->flags, VIEW_AVOIDS) & ~it.is_immovable & are_allies(own, others);
    return it;
}

INLINE words is_near_end(const struct avoiders *own, const struct encounter *it) {
    return lanes_over(own->to_end, 0.0f) & lanes_less(own->to_end, GIVE_UP_RADII * it->radii);
}

/* Picks a constant for a moving agent by the kind of idle neighbour. */
INLINE lanes by_idler(const struct encounter *it, float peer, float movable, float immovable) {
    return lanes_select(it->is_peer, lanes_splat(peer),
                        lanes_select(it->is_immovable, lanes_splat(immovable), lanes_splat(movable)));
}

/* ---- The rules */

INLINE lanes2 sidestep(const struct step_params *params, const struct avoiders *own,
                       const struct neighbours *others, const struct encounter *it) {
    /* An idle agent also makes way for one that it has brought to a halt. */
    const lanes2 approach = sub2(
        own->desired, add_scaled2(others->velocity, others->heading,
                                  lanes_where(own->is_idle, lanes_splat(GIVE_WAY_SPEED * params->metre))));
    const lanes speed = length2(approach) + params->fixed_unit, per_speed = 1.0f / speed;
    const lanes2 direction = scale2(approach, per_speed);
    const lanes along = dot2(others->offset, direction), to_left = -dot2(others->offset, right_of(direction));
    const lanes bias = 0.02f + own->right_bias * it->oncoming;
    const lanes side = lanes_at_least(
        lanes_at_most((to_left * it->per_radii + bias) * (1.0f / UNDECIDED_RADII), 1.0f), -1.0f);
    const lanes shortfall = lanes_max_zero(it->radii * CLEARANCE_RADII - lanes_abs(to_left));
    const lanes urgency = saturate(along * it->per_radii * (1.0f / PASSED_RADII)) /
                          lanes_at_least(along * per_speed, MIN_SIDESTEP_TIME_S);
    const lanes gain = lanes_select(
        own->is_idle,
        lanes_where(are_allies(own, others) & ~it->is_idle & ~it->is_peer, lanes_splat(SIDESTEP_WHEN_IDLE)),
        lanes_select(it->is_idle, by_idler(it, SIDESTEP_IDLE_PEER, SIDESTEP_IDLE, 0.0f),
                     lanes_select(it->is_peer, lanes_splat(SIDESTEP_MOVING_PEER), own->sidestep_gain) *
                         (1.0f - it->alongside)));
    return scale2(right_of(direction), side * lanes_min(shortfall * urgency * gain, speed) * it->weight);
}

INLINE lanes keep_right_speed(const struct avoiders *own, const struct encounter *it) {
    return it->oncoming * saturate(it->forward * it->per_radii + 0.4f) * it->weight * own->keep_right;
}

INLINE lanes slide_speed(const struct step_params *params, const struct avoiders *own,
                         const struct neighbours *others, const struct encounter *it) {
    const lanes excess = lanes_max_zero(dot2(sub2(own->desired, others->velocity), it->toward) -
                                        lanes_max_zero(it->gap) * CLOSING_RATE);
    const lanes idle_gain = lanes_select(
        it->is_peer, lanes_splat(YIELD_TO_PEER),
        lanes_select(it->is_idle, lanes_splat(YIELD_TO_IDLE_ALLY), lanes_splat(YIELD_TO_MOVING_ALLY)));
    /* Peers press on near their place, which makes the crowd flow into a round shape. */
    const words gathers =
        it->is_peer & lanes_over(own->to_end, 0.0f) & lanes_under(own->to_end, GATHERING_M * params->metre);
    const lanes usual_gain =
        lanes_select(it->is_idle, by_idler(it, SLIDE_IDLE_PEER, SLIDE_IDLE, SLIDE_IMMOVABLE),
                     lanes_where(~gathers, lanes_one()));

    /* No contact would keep two immovable agents apart. */
    const lanes gain =
        lanes_select(words_have(own->flags, VIEW_IMMOVABLE), lanes_splat(SLIDE_WHEN_HOLDING), usual_gain);
    const lanes crowding = lanes_max_zero(it->radii * PERSONAL_SPACE_RADII - it->distance) * REPULSION_RATE;
    const lanes caution = lanes_select(own->is_confined | it->is_idle | it->is_peer, lanes_one(),
                                       lanes_splat(OPEN_SLIDE_SHARE));
    const lanes moving =
        (crowding + excess * caution * saturate(4.0f * dot2(it->toward, own->heading))) * gain;
    return lanes_select(own->is_idle, lanes_where(are_allies(own, others), excess * idle_gain), moving);
}

INLINE void add_barrier(const struct avoiders *own, const struct neighbours *others,
                        const struct encounter *it, words is_heeded, struct steering_sums *sums) {
    const words is_barrier = is_heeded & ~own->is_idle & it->is_idle &
                             (it->is_peer | words_have(others->flags, VIEW_IMMOVABLE | VIEW_PACKED));
    if (!mask_any(is_barrier)) return;
    const lanes gap = it->gap * it->per_radii,
                nearness = lanes_where(is_barrier, lanes_max_zero(BARRIER_NORMAL_RADII - gap) * SUM_UNITS);
    sums->barrier_normal[0] += lanes_truncate(nearness * it->toward.x);
    sums->barrier_normal[1] += lanes_truncate(nearness * it->toward.y);
    const lanes in_path =
        saturate((1.0f - lanes_abs(dot2(others->offset, right_of(own->heading))) * it->per_radii) *
                 BARRIER_EDGE_RATE) *
        saturate(4.0f * dot2(it->toward, own->heading));
    const lanes in_reach = saturate(2.0f * (lanes_select(it->is_peer, lanes_splat(PEER_BARRIER_GAP_RADII),
                                                         lanes_splat(BARRIER_GAP_RADII)) -
                                            gap));
    const lanes before_end =
        lanes_select(lanes_over(own->to_end, 0.0f),
                     saturate((own->to_end - it->forward) * it->per_radii - 0.5f), lanes_one());
    const lanes degree = in_path * in_reach * before_end *
                         lanes_select(it->is_peer | (is_near_end(own, it) & ~it->is_immovable),
                                      lanes_splat(PEER_BARRIER_SHARE * SUM_UNITS), lanes_splat(SUM_UNITS));
    sums->barrier = words_max(sums->barrier, lanes_truncate(lanes_where(is_barrier, degree)));
    /* An agent that is following a barrier gains nothing for a while, but it is not stuck. */
    sums->blockage = words_max(sums->blockage, is_barrier & lanes_over(in_reach, 0.0f) & BLOCKAGE_IN_FRONT);
}

/* settling.h says what a blocker is. */
INLINE void add_blockers(const struct avoiders *own, const struct neighbours *others,
                         const struct encounter *it, struct steering_sums *sums) {
    const words is_close = others->is_solid & lanes_less(it->distance, it->radii * BLOCKER_RADII);
    const words is_in_front = is_close & lanes_over(dot2(it->toward, own->to_waypoint), BLOCKER_COSINE),
                is_settled = words_have(others->flags, INTENT_SETTLED);
    const lanes2 from_end = add_scaled2(others->offset, own->to_waypoint, -own->to_end);
    const words is_on_end =
        lanes_over(own->to_end, 0.0f) & lanes_less(dot2(from_end, from_end), it->radii * it->radii);

    /* Agents that wedge each other in a doorway must not wait, so that a detour can free them. */
    const words is_at_corner =
        lanes_under(own->to_end, 0.0f) & lanes_less(-own->to_end, CORNER_RADII * it->radii);
    words blockage =
        words_select(is_in_front & ~is_at_corner, words_splat(BLOCKAGE_IN_FRONT), is_close & BLOCKAGE_BESIDE);
    blockage = words_select(is_in_front & words_have(others->flags, VIEW_PACKED) & it->gives_way &
                                words_have(own->flags, VIEW_AVOIDS),
                            words_splat(BLOCKAGE_PACKED), blockage);
    blockage = words_select(
        is_in_front & is_near_end(own, it),
        words_select(is_settled, words_splat(BLOCKAGE_SETTLED), words_splat(BLOCKAGE_NEAR_END)), blockage);

    /* Following a barrier of peers can bring an agent to a halt some way short of it, or lead it round and
     * round a pocket among them. */
    const words is_nearby = others->is_solid & lanes_less(it->gap, it->radii * PEER_BARRIER_GAP_RADII),
                is_ahead = is_nearby & lanes_over(dot2(it->toward, own->to_waypoint), FAR_BLOCKER_COSINE);
    blockage = words_select(is_nearby & it->is_peer & is_settled, words_splat(BLOCKAGE_NEAR_END), blockage);
    blockage = words_select(
        words_select(it->is_peer, (is_in_front | is_ahead) & is_settled, is_in_front & is_on_end),
        words_splat(BLOCKAGE_AT_GOAL), blockage);
    sums->blockage = words_max(sums->blockage, blockage);
}

/* An agent shoulders aside movable ones of under a quarter of its radius, and heeds those from two thirds in
 * full. One that holds heeds only the immovable. */
INLINE lanes significance(const struct avoiders *own, const struct neighbours *others,
                          const struct encounter *it) {
    const lanes by_size = lanes_where(words_lack(own->flags, VIEW_IMMOVABLE),
                                      saturate(5.0f * others->radius * it->per_radii - 1.0f));
    return lanes_select(it->is_immovable, lanes_one(), by_size);
}

INLINE void add_neighbours(const struct step_params *params, const struct avoiders *own,
                           const struct neighbours *others, struct steering_sums *sums) {
    const struct encounter it = encounter_of(params, own, others);
    if (mask_any(own->needs_blocker)) add_blockers(own, others, &it, sums);
    const words is_heeded = others->is_solid & ~(own->shoulders & it.is_idle & it.gives_way);
    add_barrier(own, others, &it, is_heeded, sums);
    lanes2 bend =
        add_scaled2(sidestep(params, own, others, &it), right_of(own->heading), keep_right_speed(own, &it));
    bend = scale2(add_scaled2(bend, it.toward, -slide_speed(params, own, others, &it)),
                  SUM_UNITS / params->metre * significance(own, others, &it));
    sums->bend[0] +=
        lanes_truncate(lanes_where(is_heeded, lanes_at_least(lanes_at_most(bend.x, 0x1p23f), -0x1p23f)));
    sums->bend[1] +=
        lanes_truncate(lanes_where(is_heeded, lanes_at_least(lanes_at_most(bend.y, 0x1p23f), -0x1p23f)));
}

/* An agent keeps going the way that it is already moving along a barrier, so it needs no memory of its
 * choice. */
INLINE lanes2 follow_barrier(const struct avoiders *own, const struct steering_sums *sums) {
    lanes2 normal = {words_int_to_float(sums->barrier_normal[0]),
                     words_int_to_float(sums->barrier_normal[1])};
    normal = scale2(normal, 1.0f / lanes_at_least(length2(normal), 1.0f));
    const lanes2 tangent = right_of(normal);
    const words goes_right = lanes_over(dot2(own->velocity, tangent) / own->speed +
                                            BARRIER_GOAL_WEIGHT * dot2(own->heading, tangent),
                                        -0.001f);
    const lanes2 along = add_scaled2(scale2(tangent, lanes_select(goes_right, own->speed, -own->speed)),
                                     normal, BARRIER_PULL * own->speed);
    return scale2(sub2(along, own->desired), words_int_to_float(sums->barrier) * (1.0f / SUM_UNITS) *
                                                 saturate(4.0f * dot2(own->heading, normal)));
}

/* Returns the new desired velocity, which is no faster than the old one unless the agent was idle. The more
 * it bends, the more it is blended with the present velocity, which smooths it. */
INLINE lanes2 bend_velocity(const struct step_params *params, const struct avoiders *own,
                            const struct steering_sums *sums) {
    const lanes2 sum = {words_int_to_float(sums->bend[0]), words_int_to_float(sums->bend[1])};
    const lanes2 bend = add_scaled2(follow_barrier(own, sums), sum, lanes_splat(params->metre / SUM_UNITS));
    const lanes2 bent = add_scaled2(own->desired, bend, lanes_one());
    const lanes limit = lanes_select(own->is_idle,
                                     params->metre * lanes_select(words_have(own->flags, INTENT_SETTLED),
                                                                  lanes_splat(MAX_SETTLED_YIELD_SPEED),
                                                                  lanes_splat(MAX_YIELD_SPEED)),
                                     own->speed);
    const lanes2 limited = scale2(bent, limit / lanes_max(length2(bent), limit));
    const lanes lag = lanes_at_most(length2(bend) / own->speed * SMOOTHING_ONSET, 1.0f) *
                      maxf(1.0f - params->dt / SMOOTHING_TIME_S, 0.0f);
    return add_scaled2(limited, sub2(own->velocity, limited), lanes_where(~own->is_idle, lag));
}
