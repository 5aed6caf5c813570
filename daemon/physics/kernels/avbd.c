/* Augmented vertex block descent (Giles, Diaz and Yuksel, 2025), as Jacobi sweeps over contacts that are
 * linearised once a substep. As with PBD, sums are integers, so the order of neighbours cannot matter. */
#include "daemon/physics/kernels/capsules.h"
#include "daemon/physics/kernels/ground_contact.h"

#define FORCE_PARTS 4.0f
#define STIFFNESS_PARTS 4096.0f
#define MOST_PENALTY 1000.0f

/* Of a multiplier, from one substep to the next. Keeping all of it lets a jam ring. */
#define MULTIPLIER_KEPT 0.8f

INLINE void store_state(const struct block_pairs *pairs, const uint32_t *list, uint32_t field, lanes value) {
    lanes_store(pair_state(pairs, list, field), value);
}

/* The starting gap is taken anew in each substep: one kept for the frame leaves a jam less calm. A pair that
 * is not pushing starts afresh, so a gather need only carry over the pairs that are. */
INLINE void linearise(const struct pair_source *source, const uint32_t *list, const struct contact *contact) {
    const struct avbd_settings *settings = &source->crowd->setup.settings.avbd;
    const struct block_pairs *pairs = source->pairs;
    const lanes multiplier = load_state(pairs, list, PAIR_MULTIPLIER);
    const words pushing = lanes_over(multiplier, 0.0f);
    store_state(pairs, list, PAIR_MULTIPLIER, multiplier * MULTIPLIER_KEPT);
    store_state(pairs, list, PAIR_PENALTY,
                lanes_select(pushing, load_state(pairs, list, PAIR_PENALTY), lanes_splat(settings->penalty)));
    store_state(pairs, list, PAIR_ERROR,
                contact->depth + contact->closing - settings->alpha * lanes_positive(contact->depth));
    store_state(pairs, list, PAIR_GROWTH,
                settings->beta / lanes_at_least(contact->radius, source->rules->tick));
    store_state(pairs, list, PAIR_SHARE, contact->share);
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
    lanes error = load_state(pairs, list, PAIR_ERROR);
    lanes multiplier = load_state(pairs, list, PAIR_MULTIPLIER),
          penalty = load_state(pairs, list, PAIR_PENALTY);
    if (!stage.first) {
        error -= dot3(sub3(own, load_nudges(stage.nudges, list)), normal);
        multiplier = lanes_positive(multiplier + penalty * error);
        const lanes growth = lanes_where(lanes_over(multiplier, 0.0f),
                                         load_state(pairs, list, PAIR_GROWTH) * lanes_abs(error));
        penalty = lanes_at_most(penalty + growth, MOST_PENALTY);
        store_state(pairs, list, PAIR_MULTIPLIER, multiplier);
        store_state(pairs, list, PAIR_PENALTY, penalty);
    }
    const lanes force = lanes_at_most(lanes_positive(multiplier + penalty * error),
                                      MOST_FORCE_TICKS * stage.tick),
                share = load_state(pairs, list, PAIR_SHARE);

    /* Twice the penalty, since the neighbour moves in the same sweep. */
    const lanes3 stiffness =
        scale3(normal, lanes_where(lanes_over(force, 0.0f), (2.0f * STIFFNESS_PARTS) * penalty * share));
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
    const lanes3 nudge = limit3(unblocked(crowd, slot, grounded, free), bodies.radius);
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

enum { MOST_KEPT_PAIRS = 24 * TASK_SLOTS };

/* The pushing pairs of a batch, slot by slot. Any more than fit start afresh. */
struct kept_pairs {
    uint16_t starts[TASK_SLOTS + 1];
    struct kept_pair {
        uint32_t other;
        float multiplier, penalty;
    } pairs[MOST_KEPT_PAIRS];
};

static void keep_pairs(const struct batch *batch, struct kept_pairs *kept) {
    uint16_t count = 0;
    kept->starts[0] = 0;
    for (struct block_pairs pairs = first_block(batch); next_block(batch, &pairs);) {
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
            for (const uint32_t *list = pairs.first; list < pairs.end && count < MOST_KEPT_PAIRS;
                 list += LANE_COUNT) {
                kept->pairs[count] =
                    (struct kept_pair){list[lane], pair_state(&pairs, list, PAIR_MULTIPLIER)[lane],
                                       pair_state(&pairs, list, PAIR_PENALTY)[lane]};
                if (kept->pairs[count].multiplier > 0.0f) count++;
            }
            uint16_t *start = &kept->starts[pairs.slot + lane - batch->first_slot];
            /* All of a slot's or none, since their order depends on which lanes share its block. */
            if (count == MOST_KEPT_PAIRS) count = start[0];
            start[1] = count;
        }
    }
}

static void restore_pairs(const struct block_pairs *pairs, uint32_t lane, const struct kept_pair *kept,
                          uint32_t count) {
    for (const uint32_t *list = pairs->first; list < pairs->end; list += LANE_COUNT) {
        for (uint32_t i = 0; i < count; i++) {
            if (kept[i].other != list[lane]) continue;
            pair_state(pairs, list, PAIR_MULTIPLIER)[lane] = kept[i].multiplier;
            pair_state(pairs, list, PAIR_PENALTY)[lane] = kept[i].penalty;
        }
    }
}

void LANES_NAME(avbd_gather_batch)(struct crowd *crowd, uint32_t task) {
    const struct batch *batch = &crowd->batches[task];
    if (!atomic_load(&batch->stale) && !atomic_load(&crowd->all_stale)) return;
    struct kept_pairs kept;
    const bool again = crowd->substep > 0;
    if (again) keep_pairs(batch, &kept);
    LANES_NAME(gather_batch)(crowd, task);
    for (struct block_pairs pairs = first_block(batch); next_block(batch, &pairs);) {
        for (const uint32_t *list = pairs.first; list < pairs.end; list += LANE_COUNT)
            store_state(&pairs, list, PAIR_MULTIPLIER, lanes_zero());
        for (uint32_t lane = 0; again && lane < LANE_COUNT; lane++) {
            const uint16_t *starts = &kept.starts[pairs.slot + lane - batch->first_slot];
            restore_pairs(&pairs, lane, &kept.pairs[starts[0]], (uint32_t)(starts[1] - starts[0]));
        }
    }
}
