#include "tests/support/physics/random_scene.h"

#include <math.h>

#include "shm/base/mix.h"

enum { PROFILE_COUNT = 6, CLUMP_COUNT = 4 };

/* Each draw is a statement of its own, because C leaves the order of a list of initialisers open. */
struct dice {
    uint64_t state;
    uint32_t oddity; /* one in so many agents has each unusual feature */
    float metre;
    uint32_t y_axis, z_axis;
};

static bool one_in(struct dice *dice, uint32_t count) { return random_below(&dice->state, count) == 0; }
static bool oddly(struct dice *dice) { return one_in(dice, dice->oddity); }
static float between(struct dice *dice, float min, float max) {
    return random_between(&dice->state, min, max);
}

static void random_vector(struct dice *dice, float across, float up, float out[3]) {
    out[0] = between(dice, -across, across) * dice->metre;
    out[dice->y_axis] = between(dice, -across, across) * dice->metre;
    out[dice->z_axis] = between(dice, -up, up) * dice->metre;
}

static jostle_profile random_profile(struct dice *dice) {
    jostle_profile profile = jostle_default_profile(dice->metre);
    if (one_in(dice, 3)) profile.layer = random_below(&dice->state, 4);
    if (one_in(dice, 3)) profile.mask = random_below(&dice->state, 4);
    if (one_in(dice, 3)) profile.max_speed = between(dice, 0, 10) * dice->metre;
    if (one_in(dice, 3)) profile.gravity_scale = between(dice, -1, 3);
    if (one_in(dice, 3)) profile.air_control = between(dice, 0, 1);
    if (one_in(dice, 3)) profile.friction = between(dice, 0, 1);
    if (one_in(dice, 3)) profile.restitution = between(dice, 0, 1);
    if (one_in(dice, 3)) profile.max_slope = between(dice, 0, 1.5f);
    if (one_in(dice, 4)) profile.push_resistance = one_in(dice, 2) ? 1e6f : 0.1f;
    if (one_in(dice, 2)) profile.ally_softness = one_in(dice, 2) ? 1 : between(dice, 0, 1);
    if (one_in(dice, 2)) profile.flags = JOSTLE_PROFILE_STACKS;
    return profile;
}

static void random_body(struct dice *dice, jostle_agent *agent) {
    agent->radius = (oddly(dice) ? between(dice, 0.05f, 1.2f) : between(dice, 0.3f, 0.45f)) * dice->metre;
    if (oddly(dice) && one_in(dice, 15)) agent->radius = between(dice, 2, 6) * dice->metre;
    agent->height = (oddly(dice) ? between(dice, 0, 4) : 1.8f) * dice->metre;
    agent->mass = oddly(dice) ? between(dice, 1, 5000) : 80;
    agent->profile = (uint16_t)(oddly(dice) ? random_below(&dice->state, PROFILE_COUNT) : 0);
    agent->team = (uint16_t)random_below(&dice->state, 3);
    if (oddly(dice))
        agent->flags = (uint16_t)(random_below(&dice->state, 16) & ~(uint32_t)JOSTLE_AGENT_DISABLED);
    if (oddly(dice)) agent->carry = (uint16_t)random_below(&dice->state, 65536);
    if (oddly(dice)) agent->position[dice->z_axis] = between(dice, -0.5f, 4) * dice->metre;
    const bool fast = oddly(dice) && one_in(dice, 3);
    random_vector(dice, fast ? 50.0f : 2.0f, fast ? 10.0f : 0.0f, agent->velocity);
}

static void random_handoff(struct dice *dice, jostle_handoff *handoff) {
    random_vector(dice, 4, 4, handoff->desired_velocity);
    handoff->max_acceleration = (!oddly(dice) ? 10.0f : one_in(dice, 2) ? 0.0f : 1e5f) * dice->metre;
    if (oddly(dice)) random_vector(dice, 400, 400, handoff->impulse);
    handoff->floor_height = between(dice, -1, 1) * dice->metre;
}

static void random_world(struct dice *dice, struct sim *sim) {
    struct world_settings *settings = &sim->setup.settings;
    if (one_in(dice, 2)) settings->substeps = 1 + random_below(&dice->state, 7);
    if (one_in(dice, 3)) settings->up_axis = JOSTLE_UP_Y;
    if (one_in(dice, 3)) settings->units_per_metre = one_in(dice, 2) ? 100 : 0.3f;
    if (one_in(dice, 6)) settings->flags = random_below(&dice->state, 4);
    if (one_in(dice, 3)) sim->dt = between(dice, 0.005f, 0.035f);
    settings->gravity *= settings->units_per_metre;
    dice->metre = settings->units_per_metre;
    dice->y_axis = settings->up_axis == JOSTLE_UP_Y ? 2 : 1;
    dice->z_axis = 3 - dice->y_axis;
    sim->profile_count = PROFILE_COUNT;
    sim->profiles[0] = jostle_default_profile(dice->metre);
    for (uint32_t i = 1; i < PROFILE_COUNT; i++) sim->profiles[i] = random_profile(dice);
}

struct sim *random_scene(uint64_t seed, uint32_t count) {
    struct sim *sim = sim_new(count);
    struct dice dice = {.state = mix64(seed), .oddity = seed % 3 == 0 ? 100 : seed % 3 == 1 ? 15 : 3};
    random_world(&dice, sim);

    /* Clumps a whole number of 4,096 m apart have the same wrapped ticks. */
    const uint32_t clumps = one_in(&dice, 2) ? 1 : CLUMP_COUNT;
    const double clump_spacing = 4096.0 * random_below(&dice.state, 100) + 8192.0;
    const float half_side = sqrtf((float)count / (float)clumps) * between(&dice, 0.38f, 0.7f);
    for (uint32_t i = 0; i < count; i++) {
        jostle_agent *agent = &sim->agents[sim_add(sim, 0, 0, 0)];
        const uint32_t clump = i % clumps, clump_row = clump / 2;
        agent->id = mix64(seed * count + i + 1);
        agent->position[0] = (clump % 2 * clump_spacing + between(&dice, -half_side, half_side)) * dice.metre;
        agent->position[dice.y_axis] =
            (between(&dice, -half_side, half_side) - clump_row * clump_spacing) * dice.metre;
        if (i > 0 && one_in(&dice, 50)) {
            agent->position[0] = sim->agents[i - 1].position[0];
            agent->position[dice.y_axis] = sim->agents[i - 1].position[dice.y_axis];
        }
        random_body(&dice, agent);
        random_handoff(&dice, &sim->handoffs[i]);
    }
    return sim;
}
