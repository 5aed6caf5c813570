/* Augmented vertex block descent (Giles, Diaz and Yuksel, 2025), as Jacobi sweeps over contacts that are
 * linearised once a substep. As with PBD, sums are integers, so the order of neighbours cannot matter.
 *
 * The sweeps only find each pair's force. The substep then applies that force to both agents, so momentum is
 * kept however far the sweeps are from converging. Applying their nudges would not keep it. */
#include "daemon/engine/physics/kernels/capsules.h"
#include "daemon/engine/physics/kernels/ground_contact.h"

#define FORCE_PARTS 4.0f
#define STIFFNESS_PARTS 4096.0f

/* A few sweeps can only follow a small penalty: past this much for each, the forces that they leave
 * overshoot. */
#define MAX_PENALTY_PER_SWEEP 0.6f

/* A pair's multiplier starts at MULTIPLIER_GAIN times its penalty, integrated over its overlap. With the
 * overlap that is not forgiven, the gain must stay under 2, or the shortest waves would grow. */
#define MULTIPLIER_GAIN 1.5f
#define MAX_OVERLAP_GAIN 1.8f

INLINE void store_state(const struct block_pairs *pairs, const uint32_t *list, uint32_t field, lanes value) {
    lanes_store(pair_state(pairs, list, field), value);
}

/* The penalty grows with the overlap that is not forgiven, up to its limit. */
struct penalty {
    lanes value, integral; /* the second is over the overlap */
};

INLINE struct penalty penalty_at(const struct avbd_settings *settings, lanes overlap, lanes radius) {
    const float limit = MAX_PENALTY_PER_SWEEP * (float)settings->sweeps;
    const float start = settings->penalty < limit ? settings->penalty : limit;
    const lanes slope = settings->beta * (1.0f - settings->alpha) / radius;
    const lanes growth = lanes_at_most(slope * overlap, limit - start), value = start + growth;
    return (struct penalty){value, value * overlap - 0.5f * growth * growth / slope};
}

/* Overlap is all that a frame remembers of a pair's force, so the multiplier is warm started from it. Each
 * substep of a jam at rest then solves the same problem, and the jam does not shake. */
INLINE void linearise(const struct pair_source *source, const uint32_t *list, const struct contact *contact) {
    const struct avbd_settings *settings = &source->crowd->setup.settings.avbd;
    const struct block_pairs *pairs = source->pairs;
    const lanes overlap = lanes_positive(contact->depth), share = contact->share;
    const struct penalty penalty =
        penalty_at(settings, overlap, lanes_at_least(contact->radius, source->rules->tick));
    const lanes gain = lanes_at_most(lanes_splat(MULTIPLIER_GAIN + 1.0f - settings->alpha), MAX_OVERLAP_GAIN);
    store_state(pairs, list, PAIR_FORCE,
                gain * penalty.integral + penalty.value * (contact->depth - overlap + contact->closing));
    store_state(pairs, list, PAIR_PENALTY, penalty.value);
    /* The root allows for the neighbour, which moves in the same sweep. It doubles the term for equal masses.
     */
    store_state(pairs, list, PAIR_HESSIAN, penalty.value * (share + lanes_sqrt(share * (1.0f - share))));
    store_state(pairs, list, PAIR_SHARE, share);
    store_state(pairs, list, PAIR_NORMAL, contact->normal.x);
    store_state(pairs, list, PAIR_NORMAL + 1, contact->normal.y);
    store_state(pairs, list, PAIR_NORMAL + 2, contact->normal.z);
}

INLINE void linearise_block(struct crowd *crowd, const struct block_pairs *pairs) {
    const struct pair_source source = pair_source_of(crowd, &crowd->rules, pairs, false);
    for (const uint32_t *list = pairs->first; list < pairs->end; list += LANE_COUNT) {
        if (list >= pairs->first_plain) {
            const struct sighting sighting = sight(&source, list);
            const struct contact contact = plain_contact(&source, list, &sighting);
            linearise(&source, list, &contact);
        } else {
            const struct full_pair pair = test_full_pair(&source, list);
            linearise(&source, list, &pair.contact);
        }
    }
}

/* One agent's share of the energy, over its mass: the gradient, negated, and the Hessian. */
struct descent {
    words force[3]; /* in parts of a tick */
    words xx, xy, yy, zz;
};

struct sweep_stage {
    const struct nudge *nudges;
    bool first;
    float tick, per_tick;
};

INLINE void sweep_row(const struct block_pairs *pairs, const uint32_t *list, struct sweep_stage stage,
                      lanes3 own, struct descent *descent) {
    const lanes3 normal = {load_state(pairs, list, PAIR_NORMAL), load_state(pairs, list, PAIR_NORMAL + 1),
                           load_state(pairs, list, PAIR_NORMAL + 2)};
    const lanes undone =
        stage.first ? lanes_zero() : dot3(sub3(own, load_nudges(stage.nudges, list)), normal);
    const lanes force = pair_force(pairs, list, undone, stage.tick),
                share = load_state(pairs, list, PAIR_SHARE);
    const lanes3 stiffness =
        scale3(normal,
               lanes_where(lanes_over(force, 0.0f), STIFFNESS_PARTS * load_state(pairs, list, PAIR_HESSIAN)));
    const lanes3 parts = scale3(normal, force * share * (FORCE_PARTS * stage.per_tick));
    descent->force[0] += lanes_truncate(parts.x);
    descent->force[1] += lanes_truncate(parts.y);
    descent->force[2] += lanes_truncate(parts.z);
    descent->xx += lanes_truncate(stiffness.x * normal.x);
    descent->xy += lanes_truncate(stiffness.x * normal.y);
    descent->yy += lanes_truncate(stiffness.y * normal.y);
    descent->zz += lanes_truncate(stiffness.z * normal.z);
}

/* A Newton step, with the agent's own inertia added, which pulls it back toward no nudge. */
INLINE lanes3 descend(const struct descent *sum, lanes3 nudge, float tick) {
    const lanes3 force = sub3(sum_to_lanes(sum->force, tick / FORCE_PARTS), nudge);
    const float unit = 1.0f / STIFFNESS_PARTS;
    const lanes xx = lanes_abs(words_to_lanes(sum->xx)) * unit + 1.0f,
                yy = lanes_abs(words_to_lanes(sum->yy)) * unit + 1.0f;
    const lanes xy = words_to_lanes(sum->xy) * unit, zz = lanes_abs(words_to_lanes(sum->zz)) * unit + 1.0f;
    /* The true determinant is at least 1; rounding must not take it under. */
    const lanes inverse = 1.0f / lanes_at_least(xx * yy - xy * xy, 1.0f);
    return (lanes3){(yy * force.x - xy * force.y) * inverse, (xx * force.y - xy * force.x) * inverse,
                    force.z / zz};
}

INLINE void sweep_block(struct crowd *crowd, const struct block_pairs *pairs, struct sweep_stage stage) {
    const uint32_t slot = pairs->slot;
    const lanes3 zero = {lanes_zero(), lanes_zero(), lanes_zero()};
    const lanes3 own = stage.first ? zero : load_nudges(&stage.nudges[slot], NULL);
    struct descent sum = {.xx = words_splat(0)};
    for (const uint32_t *list = pairs->first; list < pairs->end; list += LANE_COUNT)
        sweep_row(pairs, list, stage, own, &sum);

    const lanes3 step = descend(&sum, own, stage.tick);
    const struct bodies bodies = load_block(&crowd->slots, slot, crowd->substep & 1U);
    const words grounded = is_grounded(crowd, slot, bodies.velocity.z);
    const lanes3 free = where3(words_lack(bodies.traits, TRAIT_KINEMATIC), add3(own, step));
    const bool has_walls = any_with_status(crowd, slot, STATUS_AT_WALL);
    const struct wall_lines walls =
        has_walls ? load_wall_lines(crowd, slot, 0) : (struct wall_lines){.x = lanes_zero()};
    const lanes3 nudge =
        limit3(unblocked(crowd, slot, has_walls ? &walls : NULL, grounded, free), bodies.radius);
    const lanes parts[4] = {nudge.x, nudge.y, nudge.z, lanes_zero()};
    rows_store4(&crowd->nudges[~crowd->sweep & 1U][slot], parts);
}

void LANES_NAME(avbd_sweep_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    const struct nudge *nudges = crowd->nudges[crowd->sweep & 1U];
    for (struct block_pairs pairs = first_block(batch); next_block(batch, &pairs);) {
        if (crowd->sweep > 0) {
            sweep_block(crowd, &pairs,
                        (struct sweep_stage){nudges, false, crowd->rules.tick, crowd->rules.per_tick});
            continue;
        }
        linearise_block(crowd, &pairs);
        sweep_block(crowd, &pairs,
                    (struct sweep_stage){nudges, true, crowd->rules.tick, crowd->rules.per_tick});
    }
    batch->pair_count += batch->listed_count;
}
