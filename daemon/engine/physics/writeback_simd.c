/* Writes the results of the simulated agents to the game's memory, and sums their state hashes. crowd.h
 * defines slot, block and batch. */
#include "daemon/engine/physics/character/ground_simd.h"
#include "daemon/engine/physics/math/state_hash.h"
#include "daemon/engine/physics/resting/resting.h"
#include "daemon/engine/physics/simd/lanes.h"

enum { PREFETCH_SLOTS = 16, PREFETCH_GROUPS = 4 };

/* A block's results, transposed into the pieces from which each 64-byte jostle_result is assembled. */
struct result_block {
    double feet[3][LANE_COUNT]; /* in the solver's axes */
    float velocity_xy[LANE_COUNT][2], velocity_z_normal[LANE_COUNT][4];
    struct {
        float pressure;
        uint32_t ground_id, flags, contacts_and_carry;
    } tail[LANE_COUNT];
    words is_still; /* the result's position, velocity and carry are those of a motionless record */
};
_Static_assert(offsetof(jostle_result, velocity) == 24 && offsetof(jostle_result, pressure) == 48 &&
                   offsetof(jostle_result, carry) == 62,
               "write_result assumes this layout");

/* Any depth adds at least one count, so that the overlap is gone after a finite time. */
INLINE words idle_compression(const struct crowd *crowd, uint32_t slot, lanes radius, lanes compression) {
    const lanes depth = lanes_load(STATE(crowd, slot, mean_depth));
    const lanes growth = depth * (0.5f / COMPRESSION_STEP) / radius * crowd->params.compression_rate;
    return lanes_truncate(lanes_at_most(compression + lanes_where(lanes_over(depth, 0.0f), growth + 1.0f),
                                        (float)MAX_COMPRESSION));
}

/* Packs the state for the next frame. The compression relaxes toward its target; see COMPRESSION_SHARE. */
INLINE words next_carry(const struct crowd *crowd, uint32_t slot, const struct bodies *own, words carry,
                        words status) {
    const lanes compression = words_int_to_float(carry >> CARRY_COMPRESSION_SHIFT);
    const lanes wanted = lanes_at_most(lanes_load(STATE(crowd, slot, mean_depth)) *
                                           (0.5f * COMPRESSION_SHARE / COMPRESSION_STEP) / own->radius,
                                       (float)MAX_COMPRESSION);
    words next = lanes_truncate(compression + (wanted - compression) * crowd->params.compression_rate);
    const words stands = is_zero3(own->velocity) & words_have(status >> STATUS_CONTACTS_SHIFT, UINT32_MAX);
    if (mask_any(stands))
        next = words_select(stands & is_zero3(load3(STATE3(crowd, slot, desired))),
                            idle_compression(crowd, slot, own->radius, compression), next);

    return (words_lack(own->traits, TRAIT_KINEMATIC) & next) << CARRY_COMPRESSION_SHIFT |
           (carry & CARRY_KNOCKED_BACK) | (words_have(status, STATUS_ON_FLOOR) & CARRY_ON_FLOOR) |
           (words_have(status, STATUS_ON_GROUND) & CARRY_ON_GROUND);
}

INLINE void prefetch_groups(const struct crowd *crowd, uint32_t slot) {
    const uint32_t ahead = slot / GROUP_SLOTS + PREFETCH_GROUPS;
    prefetch_share(slot, &crowd->slots.starts[ahead], sizeof(struct start_group));
    prefetch_share(slot, &crowd->slots.groups[ahead], sizeof(struct state_group));
}

struct ground {
    lanes3 normal;
    words id;
};

INLINE struct ground flat_ground(words status) {
    return (struct ground){.normal.z = lanes_where(words_have(status, JOSTLE_RESULT_GROUNDED), lanes_one())};
}

/* Returns each lane's ground normal and id. Agents that the last substep left on a heightfield also get their
 * final height here, since this pass has to read their positions anyway. */
INLINE struct ground find_ground(const struct crowd *crowd, uint32_t slot) {
    const words status = load_status(crowd, slot);
    lanes3 normal = flat_ground(status).normal;
    const words on_geometry = words_have(status, STATUS_ON_GROUND | JOSTLE_RESULT_ON_STEEP);
    const words on_heightfield =
        words_have(status, STATUS_SAMPLES_GROUND) & is_heightfield_surface(crowd, slot);
    if (mask_any(on_geometry & ~on_heightfield))
        normal = select3(on_geometry, load3(GROUND(crowd, slot, normal[0])), normal);
    if (mask_any(on_heightfield)) {
        lanes3 moved = load3(STATE3(crowd, slot, moved));
        land_on_heightfields(crowd, slot, on_heightfield, &moved, &normal);
        lanes_store(STATE(crowd, slot, moved[2]), moved.z);
    }
    return (struct ground){normal, on_geometry & words_load(GROUND(crowd, slot, id))};
}

/* This is a separate loop because loads that follow non-temporal stores may have to wait for them. */
INLINE void find_grounds(const struct crowd *crowd, const struct batch *batch, struct ground *grounds) {
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot += LANE_COUNT) {
        const uint32_t ahead = slot / GROUP_SLOTS + PREFETCH_GROUPS;
        prefetch_groups(crowd, slot);
        prefetch_share(slot, crowd->characters.ground[ahead].surface, sizeof(float[2][GROUP_SLOTS]));
        *grounds++ = find_ground(crowd, slot);
    }
}

/* `found` is NULL in a frame without geometry. */
INLINE void build_results(const struct crowd *crowd, uint32_t slot, const struct ground *found,
                          struct result_block *block) {
    const struct step_params *params = &crowd->params;
    const struct bodies own = load_block(&crowd->slots, slot, params->substeps & 1U);
    const words status = load_status(crowd, slot);
    lanes velocity[3], normal[3];
    const lanes mass = lanes_load(START(crowd, slot, mass));
    const words start = words_load(START(crowd, slot, flags_and_carry));
    const words carry = next_carry(crowd, slot, &own, start >> START_CARRY_SHIFT, status);
    const struct ground ground = found ? *found : flat_ground(status);
    to_game_axes(params, own.velocity, velocity);
    to_game_axes(params, ground.normal, normal);
    find_final_feet(crowd, slot, block->feet);
    block->is_still = words_have(start, START_MOTIONLESS) & words_equal(carry, start >> START_CARRY_SHIFT) &
                      is_zero3(own.velocity) & is_zero3(load3(STATE3(crowd, slot, moved)));

    const lanes pressure = lanes_load(STATE(crowd, slot, summed_load)) * params->pressure_scale * mass;
    rows_store2(block->velocity_xy, velocity);
    rows_store4(block->velocity_z_normal, (lanes[4]){velocity[2], normal[0], normal[1], normal[2]});
    rows_store4(block->tail,
                (lanes[4]){pressure, words_as_lanes(ground.id),
                           words_as_lanes((status & STATUS_RESULT_FLAGS) | (start & ORDER_RESULT_FLAGS)),
                           words_as_lanes(status >> STATUS_CONTACTS_SHIFT | carry << 16)});
}

/* Writes one lane's result, and returns its state hash. */
INLINE uint64_t write_result(jostle_result *results, struct sort_entry entry, const double *const feet[3],
                             const struct result_block *block, uint32_t lane, bool streams) {
    const double position[3] = {feet[0][lane], feet[1][lane], feet[2][lane]};
    const float velocity[3] = {block->velocity_xy[lane][0], block->velocity_xy[lane][1],
                               block->velocity_z_normal[lane][0]};
    uint64_t velocity_xy;
    memcpy(&velocity_xy, block->velocity_xy[lane], sizeof velocity_xy);
    const struct bytes16 parts[4] = {bytes16_of(double_bits(position[0]), double_bits(position[1])),
                                     bytes16_of(double_bits(position[2]), velocity_xy),
                                     bytes16_load(block->velocity_z_normal[lane]),
                                     bytes16_load(&block->tail[lane])};
    write_line(&results[entry.index], parts, streams);
    return state_hash(entry.id, position, velocity, (uint16_t)(block->tail[lane].contacts_and_carry >> 16));
}

/* Notes that the chosen lanes have not moved, and caches the results of those that were quiet. */
NEVER_INLINE static void note_still_lanes(struct crowd *crowd, uint32_t slot, uint32_t chosen,
                                          const double *const feet[3], const struct result_block *block) {
    const uint32_t unpushed = mask_bits(
        lanes_equal(lanes_load(STATE(crowd, slot, summed_load)), lanes_zero()) &
        is_zero3(load3(STATE3(crowd, slot, desired))) & ~has_status(crowd, slot, JOSTLE_RESULT_OVERCROWDED));
    crowd->batches[slot / TASK_SLOTS].still_count += count_bits(chosen & unpushed);
    FOR_EACH_BIT (lane, chosen) {
        const struct sort_entry entry = crowd->slots.entries[slot + lane];
        uint8_t outcome = 0;
        if (crowd->has.resting && (unpushed >> lane & 1U) &&
            crowd->slots.activity[slot + lane] <= ACTIVITY_NEIGHBOURED) {
            crowd->rest.hashes[entry.index] =
                write_result(crowd->rest.results, entry, feet, block, lane, false);
            outcome = OUTCOME_QUIET | (crowd->slots.activity[slot + lane] ? OUTCOME_NEIGHBOURED : 0) |
                      (block->tail[lane].flags & JOSTLE_RESULT_TOUCHED_AGENT ? OUTCOME_TOUCHING : 0);
        }
        crowd->input.changes[entry.index] = outcome | CHANGE_OTHER;
    }
}

/* Returns the lanes whose cached results hold. They have slots only as the neighbours of others. */
INLINE uint32_t cached_lanes(struct crowd *crowd, uint32_t slot, uint32_t live) {
    uint32_t cached = 0;
    FOR_EACH_BIT (lane, live & mask_bits(words_have(words_load(START(crowd, slot, flags_and_carry)),
                                                    START_WAS_RESTING)))
        cached |= (uint32_t)resting_is_cached(crowd, crowd->slots.entries[slot + lane].index) << lane;
    crowd->batches[slot / TASK_SLOTS].still_count += count_bits(cached);
    return cached;
}

INLINE uint64_t write_block(struct crowd *crowd, uint32_t slot, uint32_t end_slot,
                            const struct ground *ground, bool streams) {
    struct result_block block;
    build_results(crowd, slot, ground, &block);
    const double *const feet[3] = {block.feet[0], block.feet[crowd->params.y_axis],
                                   block.feet[crowd->params.z_axis]};
    const struct sort_entry *entries = &crowd->slots.entries[slot];
    jostle_result *results = crowd->frame.results;
    uint32_t written =
        first_lanes(end_slot - slot) &
        mask_bits(words_lack(words_load(START(crowd, slot, flags_and_carry)), JOSTLE_AGENT_GHOST));
    if (crowd->has.resting) written &= ~cached_lanes(crowd, slot, written);
    if (written & mask_bits(block.is_still))
        note_still_lanes(crowd, slot, written & mask_bits(block.is_still), feet, &block);
    const bool prefetches = !streams && slot + LANE_COUNT + PREFETCH_SLOTS <= end_slot;
    uint64_t hash = 0;
    FOR_EACH_BIT (lane, written) {
        if (prefetches) PREFETCH_TO_WRITE(&results[entries[lane + PREFETCH_SLOTS].index]);
        hash += write_result(results, entries[lane], feet, &block, lane, streams);
    }
    return hash;
}

void LANES_NAME(write_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    const bool streams = should_stream(crowd->frame.results, crowd->frame.counts.agents);
    struct ground grounds[TASK_SLOTS / LANE_COUNT];
    if (crowd->has.geometry) find_grounds(crowd, batch, grounds);
    uint64_t hash = 0;
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot += LANE_COUNT) {
        const struct ground *ground =
            crowd->has.geometry ? &grounds[(slot - batch->first_slot) / LANE_COUNT] : NULL;
        if (!ground) prefetch_groups(crowd, slot);
        hash += streams ? write_block(crowd, slot, batch->end_slot, ground, true)
                        : write_block(crowd, slot, batch->end_slot, ground, false);
    }
    if (streams) end_streaming();
    batch->hash = hash;
}
