/* The optional contact solver: augmented vertex block descent (AVBD; Giles, Diaz and Yuksel, 2025), as Jacobi
 * iterations over contacts that are linearised once per substep. As with PBD, sums are integers, so the order
 * of neighbours cannot matter. crowd.h defines the terms, and pair_list_simd.h each pair's state.
 *
 * The iterations only find each pair's force. The substep then applies that force to both agents, which
 * conserves momentum even without convergence. Applying the iterations' displacements directly would not. */
#include "daemon/engine/physics/character/ground_simd.h"
#include "daemon/engine/physics/contact/simple_pairs_simd.h"

#define FORCE_UNITS_PER_FIXED 4.0f
#define STIFFNESS_SCALE 4096.0f

/* Caps the penalty at this much per iteration. With a stiffer one, the unconverged forces overshoot. */
#define MAX_PENALTY_PER_ITERATION 0.6f

/* The initial force is gain * (the penalty's integral over the overlap). The gain is MULTIPLIER_GAIN for the
 * Lagrange multiplier plus 1 - alpha for the constraint error. At 2 or more, the shortest waves would
 * grow. */
#define MULTIPLIER_GAIN 1.5f
#define MAX_OVERLAP_GAIN 1.8f

INLINE void store_state(const struct block_pairs *pairs, const uint32_t *row, uint32_t field, lanes value) {
    lanes_store(pair_state(pairs, row, field), value);
}

/* The penalty at overlap d is k(d) = min(k0 + beta * (1 - alpha) * d / radius, limit). */
struct penalty {
    lanes value, integral; /* k(d), and its integral from 0 to d */
};

INLINE struct penalty penalty_at(const struct avbd_settings *settings, lanes overlap, lanes radius) {
    const float limit = MAX_PENALTY_PER_ITERATION * (float)settings->sweeps;
    const float start = settings->penalty < limit ? settings->penalty : limit;
    const lanes slope = settings->beta * (1.0f - settings->alpha) / radius;
    const lanes growth = lanes_at_most(slope * overlap, limit - start), value = start + growth;
    return (struct penalty){value, value * overlap - 0.5f * growth * growth / slope};
}

/* Stores a pair's state for this substep. No multiplier survives between frames, so it is warm-started from
 * the overlap. Every substep of a jam at rest then solves the same problem, and the jam does not jitter. */
INLINE void linearise(const struct block_context *context, const uint32_t *row,
                      const struct contact *contact) {
    const struct avbd_settings *settings = &context->crowd->setup.settings.avbd;
    const struct block_pairs *pairs = context->pairs;
    const lanes overlap = lanes_max_zero(contact->depth), share = contact->share;
    const struct penalty penalty =
        penalty_at(settings, overlap, lanes_at_least(contact->radius, context->params->fixed_unit));
    const lanes gain = lanes_at_most(lanes_splat(MULTIPLIER_GAIN + 1.0f - settings->alpha), MAX_OVERLAP_GAIN);
    store_state(pairs, row, PAIR_FORCE,
                gain * penalty.integral + penalty.value * (contact->depth - overlap + contact->closing));
    store_state(pairs, row, PAIR_PENALTY, penalty.value);
    /* The square root allows for the neighbour moving too. It doubles the term for equal masses. */
    store_state(pairs, row, PAIR_HESSIAN, penalty.value * (share + lanes_sqrt(share * (1.0f - share))));
    store_state(pairs, row, PAIR_SHARE, share);
    store_state(pairs, row, PAIR_NORMAL, contact->normal.x);
    store_state(pairs, row, PAIR_NORMAL + 1, contact->normal.y);
    store_state(pairs, row, PAIR_NORMAL + 2, contact->normal.z);
}

INLINE void linearise_block(struct crowd *crowd, const struct block_pairs *pairs) {
    const struct block_context context = block_context_of(crowd, &crowd->params, pairs, false);
    for (const uint32_t *row = pairs->first; row < pairs->end; row += LANE_COUNT) {
        if (row >= pairs->first_simple) {
            struct simple_pair pair;
            load_simple_pair(&context, row, pairs->has_materials, &pair);
            const struct contact contact = simple_contact(&context, row, pairs->has_materials, &pair);
            linearise(&context, row, &contact);
        } else {
            const struct full_pair pair = test_full_pair(&context, row);
            linearise(&context, row, &pair.contact);
        }
    }
}

/* The negated gradient and the Hessian of one agent's contact energy, divided by its mass. */
struct local_system {
    words force[3];       /* FORCE_UNITS_PER_FIXED to a fixed unit */
    words xx, xy, yy, zz; /* scaled by STIFFNESS_SCALE; horizontal and vertical are solved separately */
};

struct iteration_input {
    const struct displacement *displacements;
    bool first;
    float fixed_unit, per_fixed;
};

INLINE void accumulate_row(const struct block_pairs *pairs, const uint32_t *row, struct iteration_input input,
                           lanes3 own, struct local_system *system) {
    const lanes3 normal = {load_state(pairs, row, PAIR_NORMAL), load_state(pairs, row, PAIR_NORMAL + 1),
                           load_state(pairs, row, PAIR_NORMAL + 2)};
    const lanes separated =
        input.first ? lanes_zero() : dot3(sub3(own, load_displacements(input.displacements, row)), normal);
    const lanes force = pair_force(pairs, row, separated, input.fixed_unit),
                share = load_state(pairs, row, PAIR_SHARE);
    const lanes3 stiffness = scale3(
        normal, lanes_where(lanes_over(force, 0.0f), STIFFNESS_SCALE * load_state(pairs, row, PAIR_HESSIAN)));
    const lanes3 units = scale3(normal, force * share * (FORCE_UNITS_PER_FIXED * input.per_fixed));
    system->force[0] += lanes_truncate(units.x);
    system->force[1] += lanes_truncate(units.y);
    system->force[2] += lanes_truncate(units.z);
    system->xx += lanes_truncate(stiffness.x * normal.x);
    system->xy += lanes_truncate(stiffness.x * normal.y);
    system->yy += lanes_truncate(stiffness.y * normal.y);
    system->zz += lanes_truncate(stiffness.z * normal.z);
}

/* Solves (I + H) step = force - displacement. The identity and the displacement are the inertia term. */
INLINE lanes3 newton_step(const struct local_system *sum, lanes3 displacement, float fixed_unit) {
    const lanes3 force = sub3(sum_to_lanes(sum->force, fixed_unit / FORCE_UNITS_PER_FIXED), displacement);
    const float unit = 1.0f / STIFFNESS_SCALE;
    const lanes xx = lanes_abs(words_int_to_float(sum->xx)) * unit + 1.0f,
                yy = lanes_abs(words_int_to_float(sum->yy)) * unit + 1.0f;
    const lanes xy = words_int_to_float(sum->xy) * unit,
                zz = lanes_abs(words_int_to_float(sum->zz)) * unit + 1.0f;
    /* The exact determinant is at least 1, but rounding could make it smaller. */
    const lanes inverse = 1.0f / lanes_at_least(xx * yy - xy * xy, 1.0f);
    return (lanes3){(yy * force.x - xy * force.y) * inverse, (xx * force.y - xy * force.x) * inverse,
                    force.z / zz};
}

INLINE void iterate_block(struct crowd *crowd, const struct block_pairs *pairs,
                          struct iteration_input input) {
    const uint32_t slot = pairs->slot;
    const lanes3 own = input.first ? zero3() : load_displacements(&input.displacements[slot], NULL);
    struct local_system sum = {.xx = words_splat(0)};
    for (const uint32_t *row = pairs->first; row < pairs->end; row += LANE_COUNT)
        accumulate_row(pairs, row, input, own, &sum);

    const lanes3 step = newton_step(&sum, own, input.fixed_unit);
    const struct bodies bodies = load_block(&crowd->slots, slot, crowd->substep & 1U);
    const words grounded = is_grounded(crowd, slot, bodies.velocity.z);
    const lanes3 unclipped = where3(words_lack(bodies.traits, TRAIT_IMMOVABLE), add3(own, step));
    const bool has_walls = any_with_status(crowd, slot, STATUS_AT_WALL);
    const struct wall_lines walls =
        has_walls ? load_wall_lines(crowd, slot, 0) : (struct wall_lines){.x = lanes_zero()};
    const lanes3 displacement =
        limit3(clip_push(crowd, slot, has_walls ? &walls : NULL, grounded, unclipped), bodies.radius);
    const lanes xyz[4] = {displacement.x, displacement.y, displacement.z, lanes_zero()};
    rows_store4(&crowd->avbd.displacements[~crowd->avbd.iteration & 1U][slot], xyz);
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
