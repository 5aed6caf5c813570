/* The optional contact solver: augmented vertex block descent (Giles, Diaz and Yuksel, 2025), as Jacobi
 * iterations over contacts that are linearised once per substep. As with PBD, sums are integers, so the
 * order of neighbours cannot matter.
 *
 * The iterations only find each pair's force. The substep then applies that force to both agents, which
 * conserves momentum however far the iterations are from converging. Applying their displacements directly
 * would not. */
#include "daemon/engine/physics/character/ground_simd.h"
#include "daemon/engine/physics/contact/narrow_phase_simd.h"

#define FORCE_UNITS_PER_FIXED 4.0f
#define STIFFNESS_SCALE 4096.0f

/* A few sweeps can only follow a small penalty: past this much for each, the forces that they leave
 * overshoot. */
#define MAX_PENALTY_PER_ITERATION 0.6f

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
    const float limit = MAX_PENALTY_PER_ITERATION * (float)settings->sweeps;
    const float start = settings->penalty < limit ? settings->penalty : limit;
    const lanes slope = settings->beta * (1.0f - settings->alpha) / radius;
    const lanes growth = lanes_at_most(slope * overlap, limit - start), value = start + growth;
    return (struct penalty){value, value * overlap - 0.5f * growth * growth / slope};
}

/* Overlap is all that a frame remembers of a pair's force, so the multiplier is warm started from it. Each
 * substep of a jam at rest then solves the same problem, and the jam does not shake. */
INLINE void linearise(const struct block_context *context, const uint32_t *list,
                      const struct contact *contact) {
    const struct avbd_settings *settings = &context->crowd->setup.settings.avbd;
    const struct block_pairs *pairs = context->pairs;
    const lanes overlap = lanes_positive(contact->depth), share = contact->share;
    const struct penalty penalty =
        penalty_at(settings, overlap, lanes_at_least(contact->radius, context->params->fixed_unit));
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
    const struct block_context context = block_context_of(crowd, &crowd->params, pairs, false);
    for (const uint32_t *list = pairs->first; list < pairs->end; list += LANE_COUNT) {
        if (list >= pairs->first_simple) {
            const struct pair_geometry pair_geometry = load_pair_geometry(&context, list);
            const struct contact contact = simple_contact(&context, list, &pair_geometry);
            linearise(&context, list, &contact);
        } else {
            const struct full_pair pair = test_full_pair(&context, list);
            linearise(&context, list, &pair.contact);
        }
    }
}

/* One agent's share of the energy, over its mass: the gradient, negated, and the Hessian. */
struct local_system {
    words force[3]; /* in parts of a fixed unit */
    words xx, xy, yy, zz;
};

struct iteration_input {
    const struct displacement *displacements;
    bool first;
    float fixed_unit, per_fixed;
};

INLINE void accumulate_row(const struct block_pairs *pairs, const uint32_t *list,
                           struct iteration_input stage, lanes3 own, struct local_system *system) {
    const lanes3 normal = {load_state(pairs, list, PAIR_NORMAL), load_state(pairs, list, PAIR_NORMAL + 1),
                           load_state(pairs, list, PAIR_NORMAL + 2)};
    const lanes undone =
        stage.first ? lanes_zero() : dot3(sub3(own, load_displacements(stage.displacements, list)), normal);
    const lanes force = pair_force(pairs, list, undone, stage.fixed_unit),
                share = load_state(pairs, list, PAIR_SHARE);
    const lanes3 stiffness =
        scale3(normal,
               lanes_where(lanes_over(force, 0.0f), STIFFNESS_SCALE * load_state(pairs, list, PAIR_HESSIAN)));
    const lanes3 units = scale3(normal, force * share * (FORCE_UNITS_PER_FIXED * stage.per_fixed));
    system->force[0] += lanes_truncate(units.x);
    system->force[1] += lanes_truncate(units.y);
    system->force[2] += lanes_truncate(units.z);
    system->xx += lanes_truncate(stiffness.x * normal.x);
    system->xy += lanes_truncate(stiffness.x * normal.y);
    system->yy += lanes_truncate(stiffness.y * normal.y);
    system->zz += lanes_truncate(stiffness.z * normal.z);
}

/* A Newton step, with the agent's own inertia added, which pulls it back toward no displacement. */
INLINE lanes3 newton_step(const struct local_system *sum, lanes3 displacement, float fixed_unit) {
    const lanes3 force = sub3(sum_to_lanes(sum->force, fixed_unit / FORCE_UNITS_PER_FIXED), displacement);
    const float unit = 1.0f / STIFFNESS_SCALE;
    const lanes xx = lanes_abs(words_to_lanes(sum->xx)) * unit + 1.0f,
                yy = lanes_abs(words_to_lanes(sum->yy)) * unit + 1.0f;
    const lanes xy = words_to_lanes(sum->xy) * unit, zz = lanes_abs(words_to_lanes(sum->zz)) * unit + 1.0f;
    /* The true determinant is at least 1; rounding must not take it under. */
    const lanes inverse = 1.0f / lanes_at_least(xx * yy - xy * xy, 1.0f);
    return (lanes3){(yy * force.x - xy * force.y) * inverse, (xx * force.y - xy * force.x) * inverse,
                    force.z / zz};
}

INLINE void iterate_block(struct crowd *crowd, const struct block_pairs *pairs,
                          struct iteration_input stage) {
    const uint32_t slot = pairs->slot;
    const lanes3 own = stage.first ? zero3() : load_displacements(&stage.displacements[slot], NULL);
    struct local_system sum = {.xx = words_splat(0)};
    for (const uint32_t *list = pairs->first; list < pairs->end; list += LANE_COUNT)
        accumulate_row(pairs, list, stage, own, &sum);

    const lanes3 step = newton_step(&sum, own, stage.fixed_unit);
    const struct bodies bodies = load_block(&crowd->slots, slot, crowd->substep & 1U);
    const words grounded = is_grounded(crowd, slot, bodies.velocity.z);
    const lanes3 free = where3(words_lack(bodies.traits, TRAIT_KINEMATIC), add3(own, step));
    const bool has_walls = any_with_status(crowd, slot, STATUS_AT_WALL);
    const struct wall_lines walls =
        has_walls ? load_wall_lines(crowd, slot, 0) : (struct wall_lines){.x = lanes_zero()};
    const lanes3 displacement =
        limit3(free_push(crowd, slot, has_walls ? &walls : NULL, grounded, free), bodies.radius);
    const lanes units[4] = {displacement.x, displacement.y, displacement.z, lanes_zero()};
    rows_store4(&crowd->avbd.displacements[~crowd->avbd.iteration & 1U][slot], units);
}

void LANES_NAME(avbd_iterate_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    const struct displacement *displacements = crowd->avbd.displacements[crowd->avbd.iteration & 1U];
    for (struct block_pairs pairs = first_block(batch); next_block(batch, &pairs);) {
        if (crowd->avbd.iteration > 0) {
            iterate_block(crowd, &pairs,
                          (struct iteration_input){displacements, false, crowd->params.fixed_unit,
                                                   crowd->params.per_fixed});
            continue;
        }
        linearise_block(crowd, &pairs);
        iterate_block(
            crowd, &pairs,
            (struct iteration_input){displacements, true, crowd->params.fixed_unit, crowd->params.per_fixed});
    }
    batch->pair_count += batch->listed_count;
}
