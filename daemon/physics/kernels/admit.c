/* The only code that reads the game's agents and handoffs. */
#include <math.h>

#include "daemon/physics/ghosts.h"
#include "daemon/physics/kernels/launch.h"
#include "daemon/physics/knocks.h"
#include "shm/rejection.h"

/* Copies one agent. Returns all ones if its id and position, which lanes cannot hold, are sound. */
INLINE uint32_t stage(struct crowd *crowd, uint32_t index) {
    const struct rules *rules = &crowd->rules;
    struct staged *staged = &crowd->staged[index];
    memcpy(&staged->agent, &crowd->frame.agents[index], sizeof staged->agent);
    memcpy(&staged->handoff, &crowd->frame.handoffs[index], sizeof staged->handoff);
    /* The compiler must not go back to the game's memory in place of the copy. */
    atomic_signal_fence(memory_order_seq_cst);
    if (RARELY(is_ghost(staged))) {
        still_ghost(staged);
        if (!atomic_load_explicit(&crowd->has_ghosts, memory_order_relaxed))
            atomic_store_explicit(&crowd->has_ghosts, true, memory_order_relaxed);
    }

    const double *position = staged->agent.position;
    const double edge = MAX_COORDINATE_M * (double)rules->metre;
    crowd->ids[index] = staged->agent.id;
    if (RARELY(!(fabs(position[0]) <= edge && fabs(position[1]) <= edge && fabs(position[2]) <= edge)))
        return 0;
    crowd->inputs.x[index] = to_coarse(to_ticks(rules, position[0]));
    crowd->inputs.y[index] = to_coarse(to_ticks(rules, position[rules->y_axis]));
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

void LANES_NAME(admit_chunk)(struct crowd *crowd, uint32_t task) {
    const uint32_t first = chunk_first(crowd, task), end = chunk_end(crowd, task);
    /* Lanes run a stretch behind the copy, since loading what has only just been stored is slow. */
    enum { STRETCH = 8 * GROUP_SLOTS };
    for (uint32_t from = first; from < end; from += STRETCH) {
        const uint32_t count = end - from < STRETCH ? end - from : STRETCH;
        uint32_t placed[STRETCH] = {0};
        for (uint32_t i = 0; i < count; i++) placed[i] = stage(crowd, from + i);
        if (crowd->frame.push_count + crowd->frame.blast_count > 0) knocks_apply(crowd, from, count);

        for (uint32_t i = 0; i < count; i += LANE_COUNT) {
            struct inputs in = load_inputs(&crowd->rules, &crowd->staged[from + i], NULL);
            const words sound = words_load(&placed[i]) & are_sound(crowd, &in);
            in.profile &= sound;
            const lanes reach = reach_of(&crowd->rules, in.radius, launch_from(crowd, &in).travel);
            lanes_store(&crowd->inputs.reach[from + i],
                        lanes_select(words_have(in.flags, JOSTLE_AGENT_DISABLED), lanes_splat(REACH_DISABLED),
                                     lanes_select(sound, reach, lanes_splat(REACH_REJECTED))));
        }
    }
}
