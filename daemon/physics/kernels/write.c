/* Writes the results of accepted agents to the game's memory. */
#include "daemon/physics/ghosts.h"
#include "daemon/physics/ground/footing.h"
#include "daemon/physics/kernels/block.h"
#include "daemon/physics/lanes/stream.h"
#include "daemon/physics/state_hash.h"

enum { PREFETCH_SLOTS = 32 };

/* How far each lane moved, and the rest of its result, in the game's axes. */
struct endings {
    float moved[3][GROUP_SLOTS];
    float first[LANE_COUNT][2], second[LANE_COUNT][4]; /* the velocity, then the ground's normal */
    struct {
        float pressure;
        uint32_t ground_id, flags, contacts_and_carry;
    } third[LANE_COUNT];
};
_Static_assert(offsetof(jostle_result, velocity) == 24 && offsetof(jostle_result, pressure) == 48 &&
                   offsetof(jostle_result, carry) == 62,
               "results moved");

INLINE void to_game_axes(const struct rules *rules, lanes3 vector, lanes out[3]) {
    /* Adding 0 turns -0 into 0, which short cuts in the kernels would otherwise have to preserve. */
    out[0] = vector.x + 0.0f;
    out[1] = (rules->z_axis == 2 ? vector.y : vector.z) + 0.0f;
    out[2] = (rules->z_axis == 2 ? vector.z : vector.y) + 0.0f;
}

INLINE words next_carry(const struct crowd *crowd, uint32_t slot, const struct bodies *own, words carry,
                        words status) {
    const lanes give = words_to_lanes(carry >> CARRY_GIVE_SHIFT);
    const lanes wanted =
        lanes_at_most(lanes_load(OWN(crowd, slot, squeeze)) * (0.5f * GIVE_SHARE / GIVE_STEP) / own->radius,
                      (float)MOST_GIVE);
    const words next = lanes_truncate(give + (wanted - give) * crowd->rules.give_rate);
    return (words_lack(own->traits, TRAIT_KINEMATIC) & next) << CARRY_GIVE_SHIFT |
           (words_have(status, STATUS_ON_FLOOR) & CARRY_ON_FLOOR) |
           (words_have(status, STATUS_ON_GROUND) & CARRY_ON_GROUND);
}

struct ground {
    lanes3 normal;
    words id;
};

INLINE struct ground find_ground(const struct crowd *crowd, uint32_t slot, words status) {
    const lanes3 level = {lanes_zero(), lanes_zero(),
                          lanes_where(words_have(status, JOSTLE_RESULT_GROUNDED), lanes_one())};
    if (!crowd->has_scenery) return (struct ground){level, words_splat(0)};
    const struct footing_group *group = &crowd->footing_groups[slot / GROUP_SLOTS];
    const words on_geometry = words_have(status, STATUS_ON_GROUND | JOSTLE_RESULT_ON_STEEP);
    return (struct ground){select3(on_geometry, load3(&group->ground_normal[0][slot % GROUP_SLOTS]), level),
                           on_geometry & words_load(FOOTING(crowd, slot, ground_id))};
}

INLINE void find_endings(const struct crowd *crowd, uint32_t slot, const uint32_t *indices,
                         struct endings *endings) {
    const struct rules *rules = &crowd->rules;
    const struct bodies own = load_block(&crowd->slots, slot, rules->substeps & 1U);
    const words status = words_load(OWN(crowd, slot, status));
    lanes staged[4], moved[3], velocity[3], normal[3];
    rows_load4(rows_at((const char *)crowd->staged + offsetof(struct staged, agent.height), indices,
                       sizeof(struct staged)),
               staged);
    const lanes mass = staged[1];
    const words carry = next_carry(crowd, slot, &own, lanes_bits(staged[3]) >> 16, status);
    const struct ground ground = find_ground(crowd, slot, status);
    to_game_axes(rules, load3(OWN3(crowd, slot, moved)), moved);
    to_game_axes(rules, own.velocity, velocity);
    to_game_axes(rules, ground.normal, normal);
    /* cppcheck-suppress uninitvar ; this only writes it */
    store3(endings->moved[0], (lanes3){moved[0], moved[1], moved[2]});

    const lanes pressure = lanes_load(OWN(crowd, slot, pushed)) * rules->pressure_scale * mass;
    rows_store2(endings->first, velocity);
    rows_store4(endings->second, (lanes[4]){velocity[2], normal[0], normal[1], normal[2]});
    rows_store4(endings->third,
                (lanes[4]){pressure, words_as_lanes(ground.id), words_as_lanes(status & STATUS_RESULT_FLAGS),
                           words_as_lanes(status >> STATUS_CONTACTS_SHIFT | carry << 16)});
}

/* Returns the agent's share of the hash. */
INLINE uint64_t write_result(const struct crowd *crowd, uint32_t slot, uint32_t index,
                             const struct endings *endings, bool streams) {
    const struct staged *staged = &crowd->staged[index];
    if (RARELY(is_ghost(staged))) return 0;
    const uint32_t lane = slot % LANE_COUNT, up = crowd->rules.z_axis;
    double position[3] = {staged->agent.position[0] + (double)endings->moved[0][lane],
                          staged->agent.position[1] + (double)endings->moved[1][lane],
                          staged->agent.position[2] + (double)endings->moved[2][lane]};
    /* A fall, as a float, need not end exactly on the floor. */
    if (RARELY(endings->moved[up][lane] != 0.0f && endings->moved[up][lane] == *OWN(crowd, slot, floor))) {
        const double floor = floor_of(&crowd->rules, staged);
        position[1] = up == 1 ? floor : position[1];
        position[2] = up == 2 ? floor : position[2];
    }
    const float velocity[3] = {endings->first[lane][0], endings->first[lane][1], endings->second[lane][0]};
    uint64_t level_velocity;
    memcpy(&level_velocity, endings->first[lane], sizeof level_velocity);
    const struct quarter quarters[4] = {quarter_of(double_bits(position[0]), double_bits(position[1])),
                                        quarter_of(double_bits(position[2]), level_velocity),
                                        quarter_at(endings->second[lane]), quarter_at(&endings->third[lane])};
    write_line(&crowd->frame.results[index], quarters, streams);
    return state_hash(staged->agent.id, position, velocity, (uint16_t)(endings->third[lane].contacts_and_carry >> 16));
}

void LANES_NAME(write_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    const uint32_t first = batch->first_slot, count = batch->end_slot - first;
    uint32_t indices[TASK_SLOTS + GROUP_SLOTS + PREFETCH_SLOTS];
    for (uint32_t i = 0; i < count; i++) indices[i] = crowd->members[first + i].index;
    for (uint32_t i = 0; i < GROUP_SLOTS + PREFETCH_SLOTS; i++)
        indices[count + i] = crowd->members[first].index;

    const bool streams = should_stream(crowd->frame.results, crowd->frame.agent_count);
    uint64_t hash = 0;
    for (uint32_t block = 0; block < count; block += LANE_COUNT) {
        struct endings endings;
        find_endings(crowd, first + block, &indices[block], &endings);
        for (uint32_t i = block; i < block + LANE_COUNT && i < count; i++) {
            const uint32_t coming = indices[i + PREFETCH_SLOTS];
            PREFETCH_FAR(&crowd->staged[coming].agent.id);
            PREFETCH_FAR(&crowd->staged[coming].agent.carry);
            if (!streams) PREFETCH(&crowd->frame.results[coming]);

            hash += write_result(crowd, first + i, indices[i], &endings, streams);
        }
    }
    if (streams) end_streaming();
    batch->hash = hash;
}
