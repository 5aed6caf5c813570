/* One relaxed Jacobi projection: reads every slot's Pre version, and writes this batch's Current one. */
#include "daemon/physics/kernels/capsules.h"
#include "daemon/physics/kernels/motion.h"

/* Gives the strays among a block a reach that should last the frame. No other task reads these in a substep.
 */
static void widen_reach(struct crowd *crowd, struct batch *batch, uint32_t slot, uint32_t strays,
                        const float *travels, const float *reaches) {
    for (uint32_t lane = 0; lane < LANE_COUNT && slot + lane < batch->end_slot; lane++) {
        if (!(strays >> lane & 1U)) continue;
        const uint32_t stray = slot + lane;
        float *reach = &crowd->footprints.reach[stray], *travel = OWN(crowd, stray, travel);
        if (travels[lane] > *travel) {
            const int32_t growth =
                (int32_t)((travels[lane] - *travel) * crowd->rules.per_coarse_tick * 1.001f) + 1;
            crowd->extents[stray].bottom -= growth;
            crowd->extents[stray].top += growth;
            *travel = travels[lane];
            if (reaches[lane] > *reach) *reach = reaches[lane];
        }
        crowd->stances[stray].lower_at_most = INT32_MAX;
        *OWN(crowd, stray, status) = (*OWN(crowd, stray, status) & ~(uint32_t)STATUS_CALM) | STATUS_STRAYED;
        batch->has_strays = true;
        atomic_store_explicit(&crowd->has_new_strays, true, memory_order_relaxed);
    }
}

/* The lists hold while every agent's next step stays within its reach, and calm agents stay calm. */
INLINE void check_reach(struct crowd *crowd, struct batch *batch, const struct pair_source *source,
                        const struct motion *motion, words status) {
    const struct rules *rules = source->rules;
    const lanes speed = length3(motion->velocity), gone = length3(motion->moved), radius = source->own.radius;
    const words strays = lanes_less(lanes_load(OWN(crowd, source->slot, travel)), gone + speed * rules->h) |
                         (words_have(status, STATUS_CALM) & ~is_calm(rules, speed, radius));
    if (!RARELY(mask_any(strays))) return;

    const float time_left = rules->h * (float)(rules->substeps - crowd->substep - 1);
    const lanes travel = gone + speed * (1.5f * time_left) + jostling_room(rules, radius);
    float travels[LANE_COUNT], reaches[LANE_COUNT];
    lanes_store(travels, travel);
    lanes_store(reaches, reach_of(rules, radius, travel));
    widen_reach(crowd, batch, source->slot, mask_bits(strays), travels, reaches);
}

INLINE words ticks_gained(const struct rules *rules, lanes before, lanes after) {
    return lanes_truncate(after * rules->per_tick) - lanes_truncate(before * rules->per_tick);
}

/* What only the last substep reports. */
INLINE void store_ending(const struct pair_source *source, const struct contacts *sums, words on_floor,
                         words status) {
    const words grounded = on_floor | words_have(sums->support_count, UINT32_MAX);
    status |= (grounded & JOSTLE_RESULT_GROUNDED) | (on_floor & STATUS_ON_FLOOR) |
              sums->count << STATUS_CONTACTS_SHIFT;
    words_store(OWN(source->crowd, source->slot, status), status);

    const lanes load = words_to_lanes(sums->load) * source->rules->push_part / source->leverage;
    const lanes bearing = words_to_lanes(sums->count) * sums->largest_share * STIFFNESS;
    lanes_store(OWN(source->crowd, source->slot, squeeze),
                lanes_positive(load) / lanes_at_least(bearing, TINY_LENGTH));
}

INLINE void step_block(struct crowd *crowd, struct batch *batch, const struct rules *rules, uint32_t slot,
                       const uint32_t *header, bool plain) {
    const uint32_t version = crowd->substep & 1U;
    const struct pair_source source = {crowd,
                                       rules,
                                       slot,
                                       version,
                                       load_bodies(&crowd->slots[slot], NULL, version),
                                       lanes_load(OWN(crowd, slot, leverage))};
    struct contacts sums = {.count = words_splat(0)};
    const uint32_t *end = header + 1 + (size_t)(*header & PAIRS_ROWS) * LANE_COUNT;
    if (plain)
        add_plain_pairs(&source, header + 1, end, &sums);
    else
        for (const uint32_t *list = header + 1; list < end; list += LANE_COUNT)
            add_full_pair(&source, list, &sums);

    const lanes3 before = load3(OWN3(crowd, slot, moved));
    const struct motion motion = move(&source, &sums, before, plain);
    const struct bodies after = {.x = source.own.x + ticks_gained(rules, before.x, motion.moved.x),
                                 .y = source.own.y + ticks_gained(rules, before.y, motion.moved.y),
                                 .z = source.own.z + ticks_gained(rules, before.z, motion.moved.z),
                                 .velocity = motion.velocity};
    store_version(&crowd->slots[slot], version ^ 1U, &after);
    store3(OWN3(crowd, slot, moved), motion.moved);
    lanes_store(OWN(crowd, slot, pushed), lanes_load(OWN(crowd, slot, pushed)) + motion.load);

    const words status = words_load(OWN(crowd, slot, status)) |
                         (words_have(sums.count, UINT32_MAX) & JOSTLE_RESULT_TOUCHED_AGENT);
    if (crowd->substep + 1 == rules->substeps) {
        store_ending(&source, &sums, motion.on_floor, status);
    } else {
        words_store(OWN(crowd, slot, status), status);
        check_reach(crowd, batch, &source, &motion, status);
    }
}

void LANES_NAME(substep_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    const struct rules rules = crowd->rules; /* a copy, which the compiler knows that no store changes */
    const uint32_t *header = batch->pairs;
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot += LANE_COUNT) {
        if (slot == batch->spill_slot) header = batch->spilled_pairs;
        if (*header & PAIRS_PLAIN)
            step_block(crowd, batch, &rules, slot, header, true);
        else
            step_block(crowd, batch, &rules, slot, header, false);
        header += 1 + (size_t)(*header & PAIRS_ROWS) * LANE_COUNT;
    }
    batch->pair_count += batch->listed_count;
}
