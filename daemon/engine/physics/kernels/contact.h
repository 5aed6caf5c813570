/* Adds up what a block's neighbours do to it in one substep. A plain pair takes a short cut that gives the
 * same bits as the full test, so it cannot matter which lanes share a block. */
#pragma once
#include "daemon/engine/physics/kernels/pairs.h"

/* Every sum is an integer or a maximum, so the order of neighbours cannot matter. */
struct contacts {
    words push[3];    /* in push parts, as are the next two */
    words closing[3]; /* the push that would just stop each contact from deepening */
    words load;       /* the pushes' lengths, as they would move the agent's own mass */
    words borne;      /* AVBD only: the part of the load that does not move the neighbours away */
    words count;
    lanes deepest, largest_share;

    words drag[3];    /* in ticks: sweeps and friction, which act on velocity in full */
    words drag_share; /* in 65536ths: how many times over they would stop the agent */
    words support_velocity[2], support_count;
    words ally_shift[2]; /* in push parts */
};

INLINE lanes3 sum_to_lanes(const words sum[3], float unit) {
    return (lanes3){words_to_lanes(sum[0]) * unit, words_to_lanes(sum[1]) * unit,
                    words_to_lanes(sum[2]) * unit};
}

/* One neighbour for each lane. The normal points at the agent. Lengths are per substep. */
struct contact {
    lanes3 normal;
    lanes radius, depth, closing;
    lanes share; /* of the pair's correction that falls on the agent */
};

/* The block's side of its pairs. */
struct pair_source {
    struct crowd *crowd;
    const struct rules *rules;
    uint32_t slot, version;
    struct bodies own;
    lanes leverage;
    bool swept_by_avbd; /* its pairs' forces have been found already */
    bool level;         /* all its agents walk with no upward speed, and no pair gives them any */
    const struct block_pairs *pairs;
    const struct wall_lines *first_walls; /* in a substep in which the block has any, or else NULL */
};

INLINE struct pair_source pair_source_of(struct crowd *crowd, const struct rules *rules,
                                         const struct block_pairs *pairs, bool swept_by_avbd) {
    const uint32_t slot = pairs->slot, version = crowd->substep & 1U;
    return (struct pair_source){crowd,
                                rules,
                                slot,
                                version,
                                load_block(&crowd->slots, slot, version),
                                lanes_load(OWN(crowd, slot, leverage)),
                                swept_by_avbd,
                                false,
                                pairs,
                                NULL};
}

INLINE const struct nudge *final_nudges(const struct crowd *crowd) {
    return crowd->nudges[crowd->sweep & 1U];
}

/* Above all that the multiplier and the error can give, so it limits only what nudges add. */
#define MAX_FORCE_GAIN 4.0f

/* What a pair pushes with where AVBD's sweeps left it. The force fades out with the depth that the pair has
 * or is about to have, since the agents may not be allowed to move as far as their nudges.
 *
 * A push between two free agents undoes its own length of their depth. So a push that undoes much less is
 * borne by other agents or by a wall. */
INLINE lanes swept_force(const struct pair_source *source, const uint32_t *list, lanes3 normal, lanes depth,
                         lanes parts, struct contacts *sums) {
    const struct nudge *nudges = final_nudges(source->crowd);
    const lanes undone =
        dot3(sub3(load_nudges(&nudges[source->slot], NULL), load_nudges(nudges, list)), normal);
    const lanes most = MAX_FORCE_GAIN * load_state(source->pairs, list, PAIR_PENALTY) * lanes_positive(depth);
    const lanes force = lanes_min(pair_force(source->pairs, list, undone, source->rules->tick), most);
    const lanes borne = lanes_positive(force - 2.0f * lanes_abs(undone));
    sums->borne += lanes_truncate(lanes_at_most(borne * parts, MOST_PUSH_PARTS));
    return force;
}

/* Returns the push, as a length. */
INLINE lanes add_contact(const struct pair_source *source, const uint32_t *list,
                         const struct contact *contact, bool flat, struct contacts *sums) {
    const struct rules *rules = source->rules;
    const lanes overlap = lanes_positive(contact->depth), coming = contact->depth + contact->closing;
    const lanes parts = contact->share * rules->per_push_part;
    const lanes whole_push =
        source->swept_by_avbd
            ? swept_force(source, list, contact->normal, lanes_max(contact->depth, coming), parts, sums)
            : lanes_positive(DAMPING * coming + (STIFFNESS - DAMPING) * overlap);
    const lanes push = lanes_at_most(whole_push * parts, MOST_PUSH_PARTS);
    const words pushing = lanes_over(whole_push, 0.0f);
    const lanes closing = lanes_where(pushing, (coming - overlap) * parts);

    sums->push[0] += lanes_truncate(push * contact->normal.x);
    sums->push[1] += lanes_truncate(push * contact->normal.y);
    sums->closing[0] += lanes_truncate(closing * contact->normal.x);
    sums->closing[1] += lanes_truncate(closing * contact->normal.y);
    if (!flat) {
        sums->push[2] += lanes_truncate(push * contact->normal.z);
        sums->closing[2] += lanes_truncate(closing * contact->normal.z);
    }
    sums->load += lanes_truncate(lanes_at_most(push * source->leverage, MOST_PUSH_PARTS));
    sums->count -= lanes_over(lanes_max(contact->depth, coming), -rules->touch_distance);
    sums->deepest = lanes_max(sums->deepest, overlap);
    sums->largest_share = lanes_max(sums->largest_share, lanes_where(pushing, contact->share));
    return push * rules->push_part;
}

/* The horizontal direction from the neighbour to the agent. Where they share a spot, their ids decide. */
INLINE lanes3 heading(const struct pair_source *source, const uint32_t *list, lanes3 apart, lanes distance) {
    const lanes inverse = 1.0f / distance;
    const lanes3 direction = {apart.x * inverse, apart.y * inverse, lanes_zero()};
    const uint32_t coincident = less_bits(distance, lanes_splat(0.5f * source->rules->tick));
    if (!RARELY(coincident)) return direction;

    const struct entry *members = source->crowd->members;
    float x[LANE_COUNT], y[LANE_COUNT];
    lanes_store(x, direction.x);
    lanes_store(y, direction.y);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        if (!(coincident >> lane & 1U)) continue;
        float chosen[2];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only a block's own rows have no list */
        parting_direction(members[source->slot + lane].id, members[list[lane]].id, chosen);
        x[lane] = chosen[0];
        y[lane] = chosen[1];
    }
    return (lanes3){lanes_load(x), lanes_load(y), lanes_zero()};
}

INLINE lanes3 separation(const struct pair_source *source, const struct bodies *other) {
    const float tick = source->rules->tick;
    return (lanes3){words_to_lanes(source->own.x - other->x) * tick,
                    words_to_lanes(source->own.y - other->y) * tick,
                    words_to_lanes(source->own.z - other->z) * tick};
}

/* A plain pair, as far as its square root. */
struct sighting {
    lanes3 apart, approach;
    lanes distance, radius, share;
};

INLINE struct sighting sighting_of(const struct pair_source *source, const struct bodies *other) {
    const struct bodies *own = &source->own;
    const lanes3 apart = separation(source, other);
    return (struct sighting){apart, sub3(other->velocity, own->velocity),
                             lanes_sqrt(apart.x * apart.x + apart.y * apart.y), own->radius + other->radius,
                             other->mass / (own->mass + other->mass)};
}

INLINE struct sighting sight(const struct pair_source *source, const uint32_t *list) {
    const struct bodies other = load_bodies(&source->crowd->slots, 0, list, source->version);
    return sighting_of(source, &other);
}

INLINE struct contact plain_contact(const struct pair_source *source, const uint32_t *list,
                                    const struct sighting *pair) {
    struct contact contact;
    contact.normal = heading(source, list, pair->apart, pair->distance);
    contact.depth = pair->radius - pair->distance;
    contact.closing =
        (pair->approach.x * contact.normal.x + pair->approach.y * contact.normal.y) * source->rules->h;
    contact.share = pair->share;
    contact.radius = pair->radius;
    return contact;
}

INLINE void add_plain_pair(const struct pair_source *source, const uint32_t *list,
                           const struct sighting *pair, struct contacts *sums) {
    const struct contact contact = plain_contact(source, list, pair);
    (void)add_contact(source, list, &contact, true, sums);
}

/* Sights each row a turn ahead, so that the processor has work while it waits for loads and roots. */
INLINE void add_plain_pairs(const struct pair_source *source, struct contacts *sums) {
    const uint32_t *list = source->pairs->first_plain, *end = source->pairs->end;
    if (list == end) return;
    struct sighting pair = sight(source, list);
    for (; list + LANE_COUNT < end; list += LANE_COUNT) {
        const struct sighting next = sight(source, list + LANE_COUNT);
        add_plain_pair(source, list, &pair, sums);
        pair = next;
    }
    add_plain_pair(source, list, &pair, sums);
}
