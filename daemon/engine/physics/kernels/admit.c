/* The only code that reads the game's agents and handoffs. */
#include <math.h>

#include "daemon/engine/physics/ghosts.h"
#include "daemon/engine/physics/kernels/launch.h"
#include "daemon/engine/physics/knocks.h"
#include "shm/validate/rejection.h"

/* Lanes run a stretch behind the copy, since loading what has only just been stored is slow. */
enum { STRETCH = 4 * GROUP_SLOTS };

/* Copies, which the compiler knows that no store changes. */
struct stager {
    struct crowd *crowd;
    struct rules rules;
    const jostle_agent *agents;
    const jostle_handoff *handoffs;
    uint64_t *ids;
    struct footprints inputs;
};

/* Copies one agent. Returns all ones if its id and position, which lanes cannot hold, are sound. */
INLINE uint32_t stage(const struct stager *stager, uint32_t index, struct staged *staged) {
    struct crowd *crowd = stager->crowd;
    const struct rules *rules = &stager->rules;
    memcpy(&staged->agent, &stager->agents[index], sizeof staged->agent);
    memcpy(&staged->handoff, &stager->handoffs[index], sizeof staged->handoff);
    /* The compiler must not go back to the game's memory in place of the copy. */
    atomic_signal_fence(memory_order_seq_cst);
    if (RARELY(is_ghost(staged))) {
        still_ghost(staged);
        if (!atomic_load_explicit(&crowd->has_ghosts, memory_order_relaxed))
            atomic_store_explicit(&crowd->has_ghosts, true, memory_order_relaxed);
    }

    const double *position = staged->agent.position;
    const double edge = MAX_COORDINATE_M * (double)rules->metre;
    stager->ids[index] = staged->agent.id;
    if (RARELY(!(fabs(position[0]) <= edge && fabs(position[1]) <= edge && fabs(position[2]) <= edge)))
        return 0;
    stager->inputs.x[index] = to_coarse(to_ticks(rules, position[0]));
    stager->inputs.y[index] = to_coarse(to_ticks(rules, position[rules->y_axis]));
    return staged->agent.id != 0 ? UINT32_MAX : 0;
}

INLINE words parts_within(lanes3 vector, lanes most) {
    return lanes_less_equal(lanes_abs(vector.x), most) & lanes_less_equal(lanes_abs(vector.y), most) &
           lanes_less_equal(lanes_abs(vector.z), most);
}

INLINE words are_sound(const struct crowd *crowd, const struct inputs *in) {
    const float metre = crowd->rules.metre, edge = (float)MAX_COORDINATE_M * metre;
    const float top_speed = crowd->rules.top_speed;
    const lanes speed = lanes_splat(MAX_INPUT_SPEED * metre);
    return words_lack(in->flags, ~(uint32_t)KNOWN_AGENT_FLAGS) &
           words_less(in->profile, words_splat(crowd->profile_count)) &
           lanes_within(in->radius, MIN_RADIUS_M * metre, MAX_RADIUS_M * metre) &
           lanes_within(in->height, 0.0f, MAX_HEIGHT_M * metre) &
           lanes_within(in->mass, MIN_MASS_KG, MAX_MASS_KG) &
           lanes_within(in->max_acceleration, 0.0f, MAX_ACCELERATION * metre) &
           parts_within(in->velocity, speed) & parts_within(in->desired, speed) &
           parts_within(in->impulse, speed * in->mass) &
           (words_lack(in->flags, JOSTLE_AGENT_OWN_FLOOR) | lanes_within(in->floor_height, -edge, edge)) &
           (words_lack(in->flags, JOSTLE_AGENT_KINEMATIC) |
            lanes_within(dot3(in->velocity, in->velocity), 0.0f, top_speed * top_speed));
}

INLINE void admit_stretch(const struct stager *stager, uint32_t first, uint32_t count) {
    const struct crowd *crowd = stager->crowd;
    struct staged *staged = &crowd->staged[first];
    uint32_t placed[STRETCH] = {0};
    for (uint32_t i = 0; i < count; i++) placed[i] = stage(stager, first + i, &staged[i]);
    if (crowd->frame.push_count + crowd->frame.blast_count > 0) knocks_apply(crowd, staged, count);

    for (uint32_t i = 0; i < count; i += LANE_COUNT) {
        /* Copying is all waiting, unless what it needs next has been asked for meanwhile. */
        prefetch_lines(&stager->agents[first + i + 2 * STRETCH], LANE_COUNT * sizeof(jostle_agent));
        prefetch_lines(&stager->handoffs[first + i + 2 * STRETCH], LANE_COUNT * sizeof(jostle_handoff));
        for (size_t offset = 0; offset < LANE_COUNT * sizeof *staged; offset += 64)
            PREFETCH_TO_WRITE((char *)&staged[i + STRETCH] + offset);
        struct inputs in = load_inputs(&stager->rules, &staged[i], NULL);
        const words sound = words_load(&placed[i]) & are_sound(crowd, &in);
        in.profile &= sound;
        const lanes reach = reach_of(&stager->rules, in.radius, launch_from(crowd, &in).travel);
        lanes_store(&stager->inputs.reach[first + i],
                    lanes_select(words_have(in.flags, JOSTLE_AGENT_DISABLED), lanes_splat(REACH_DISABLED),
                                 lanes_select(sound, reach, lanes_splat(REACH_REJECTED))));
    }
}

void LANES_NAME(admit_chunk)(struct crowd *crowd, uint32_t task) {
    const struct stager stager = {crowd,      crowd->rules, crowd->frame.agents, crowd->frame.handoffs,
                                  crowd->ids, crowd->inputs};
    const uint32_t end = chunk_end(crowd, task);
    for (uint32_t first = chunk_first(crowd, task); first < end; first += STRETCH)
        admit_stretch(&stager, first, end - first < STRETCH ? end - first : STRETCH);
}
