/* Generates seeded worlds, profiles and agents. */
#include "tests/support/physics/random_scene.h"

#include <math.h>

#include "shm/base/integer_hash.h"

enum { PROFILE_COUNT = 6, CLUMP_COUNT = 4 };

/* Draw each random number in a separate statement, because C does not specify the order in which initialisers
 * are evaluated. */
struct generator {
    uint64_t state;
    uint32_t rarity; /* each unusual feature occurs in one agent out of this many */
    float metre;
    uint32_t y_axis, z_axis;
};

static bool one_in(struct generator *rng, uint32_t count) { return random_below(&rng->state, count) == 0; }
static bool rarely(struct generator *rng) { return one_in(rng, rng->rarity); }
static float random_float(struct generator *rng, float min, float max) {
    return random_between(&rng->state, min, max);
}

static void random_vector(struct generator *rng, float horizontal, float vertical, float out[3]) {
    out[0] = random_float(rng, -horizontal, horizontal) * rng->metre;
    out[rng->y_axis] = random_float(rng, -horizontal, horizontal) * rng->metre;
    out[rng->z_axis] = random_float(rng, -vertical, vertical) * rng->metre;
}

static jostle_profile random_profile(struct generator *rng) {
    jostle_profile profile = jostle_default_profile(rng->metre);
    if (one_in(rng, 3)) profile.layer = random_below(&rng->state, 4);
    if (one_in(rng, 3)) profile.mask = random_below(&rng->state, 4);
    if (one_in(rng, 3)) profile.max_speed = random_float(rng, 0, 10) * rng->metre;
    if (one_in(rng, 3)) profile.gravity_scale = random_float(rng, -1, 3);
    if (one_in(rng, 3)) profile.air_control = random_float(rng, 0, 1);
    if (one_in(rng, 3)) profile.friction = random_float(rng, 0, 1);
    if (one_in(rng, 3)) profile.restitution = random_float(rng, 0, 1);
    if (one_in(rng, 3)) profile.max_slope = random_float(rng, 0, 1.5f);
    if (one_in(rng, 4)) profile.push_resistance = one_in(rng, 2) ? 1e6f : 0.1f;
    if (one_in(rng, 2)) profile.ally_softness = one_in(rng, 2) ? 1 : random_float(rng, 0, 1);
    if (one_in(rng, 2)) profile.flags = JOSTLE_PROFILE_STACKS;
    return profile;
}

static void random_body(struct generator *rng, jostle_agent *agent) {
    agent->radius =
        (rarely(rng) ? random_float(rng, 0.05f, 1.2f) : random_float(rng, 0.3f, 0.45f)) * rng->metre;
    if (rarely(rng) && one_in(rng, 15)) agent->radius = random_float(rng, 2, 6) * rng->metre;
    agent->height = (rarely(rng) ? random_float(rng, 0, 4) : 1.8f) * rng->metre;
    agent->mass = rarely(rng) ? random_float(rng, 1, 5000) : 80;
    agent->profile = (uint16_t)(rarely(rng) ? random_below(&rng->state, PROFILE_COUNT) : 0);
    agent->team = (uint16_t)random_below(&rng->state, 3);
    if (rarely(rng))
        agent->flags = (uint16_t)(random_below(&rng->state, 16) & ~(uint32_t)JOSTLE_AGENT_DISABLED);
    if (rarely(rng)) agent->carry = (uint16_t)random_below(&rng->state, 65536);
    if (rarely(rng)) agent->position[rng->z_axis] = random_float(rng, -0.5f, 4) * rng->metre;
    const bool fast = rarely(rng) && one_in(rng, 3);
    random_vector(rng, fast ? 50.0f : 2.0f, fast ? 10.0f : 0.0f, agent->velocity);
}

static void random_handoff(struct generator *rng, jostle_handoff *handoff) {
    random_vector(rng, 4, 4, handoff->desired_velocity);
    handoff->max_acceleration = (!rarely(rng) ? 10.0f : one_in(rng, 2) ? 0.0f : 1e5f) * rng->metre;
    if (rarely(rng)) random_vector(rng, 400, 400, handoff->impulse);
    handoff->floor_height = random_float(rng, -1, 1) * rng->metre;
}

static void random_world(struct generator *rng, struct sim *sim) {
    struct world_settings *settings = &sim->setup.settings;
    if (one_in(rng, 2)) settings->substeps = 1 + random_below(&rng->state, 7);
    if (one_in(rng, 3)) settings->up_axis = JOSTLE_UP_Y;
    if (one_in(rng, 3)) settings->units_per_metre = one_in(rng, 2) ? 100 : 0.3f;
    if (one_in(rng, 6)) settings->flags = random_below(&rng->state, 4);
    if (one_in(rng, 3)) sim->dt = random_float(rng, 0.005f, 0.035f);
    settings->gravity *= settings->units_per_metre;
    rng->metre = settings->units_per_metre;
    rng->y_axis = settings->up_axis == JOSTLE_UP_Y ? 2 : 1;
    rng->z_axis = 3 - rng->y_axis;
    sim->profile_count = PROFILE_COUNT;
    sim->profiles[0] = jostle_default_profile(rng->metre);
    for (uint32_t i = 1; i < PROFILE_COUNT; i++) sim->profiles[i] = random_profile(rng);
}

struct sim *random_scene(uint64_t seed, uint32_t count) {
    struct sim *sim = sim_new(count);
    struct generator rng = {.state = mix64(seed), .rarity = seed % 3 == 0 ? 100 : seed % 3 == 1 ? 15 : 3};
    random_world(&rng, sim);

    /* Fixed-point positions wrap, so clumps that are a multiple of 4,096 m apart get the same coordinates.
     * The solver must still keep them apart. */
    const uint32_t clumps = one_in(&rng, 2) ? 1 : CLUMP_COUNT;
    const double clump_spacing = 4096.0 * random_below(&rng.state, 100) + 8192.0;
    const float half_side = sqrtf((float)count / (float)clumps) * random_float(&rng, 0.38f, 0.7f);
    for (uint32_t i = 0; i < count; i++) {
        jostle_agent *agent = &sim->agents[sim_add(sim, 0, 0, 0)];
        const uint32_t clump = i % clumps, clump_row = clump / 2;
        agent->id = mix64(seed * count + i + 1);
        agent->position[0] =
            (clump % 2 * clump_spacing + random_float(&rng, -half_side, half_side)) * rng.metre;
        agent->position[rng.y_axis] =
            (random_float(&rng, -half_side, half_side) - clump_row * clump_spacing) * rng.metre;
        if (i > 0 && one_in(&rng, 50)) {
            agent->position[0] = sim->agents[i - 1].position[0];
            agent->position[rng.y_axis] = sim->agents[i - 1].position[rng.y_axis];
        }
        random_body(&rng, agent);
        random_handoff(&rng, &sim->handoffs[i]);
    }
    return sim;
}
