#include "daemon/engine/physics/knocks.h"

#include <math.h>

#include "daemon/engine/physics/blasts.h"
#include "daemon/engine/physics/pushes.h"

enum { PASS_COPY, PASS_MERGE };

struct knocks {
    alignas(64) struct pushes pushes;
    struct blasts blasts;
    bool has_bad_push;
};

static size_t lay_out(struct knocks *knocks, char *memory, uint32_t push_count, uint32_t blast_count) {
    struct carver carver = {memory, sizeof *knocks};
    blasts_carve(&knocks->blasts, &carver, blast_count);
    pushes_carve(&knocks->pushes, &carver, push_count);
    return carver.used_bytes;
}

size_t knocks_bytes(const struct solver_setup *setup) {
    struct knocks unused;
    return lay_out(&unused, NULL, setup->room.pushes, setup->room.blasts);
}

uint32_t knocks_plan_pass(struct crowd *crowd, uint32_t pass) {
    struct knocks *knocks = crowd->knocks;
    const uint32_t chunks = pushes_chunk_count(crowd->frame.push_count);
    if (pass == PASS_COPY) {
        (void)lay_out(knocks, (char *)knocks, crowd->frame.push_count, crowd->frame.blast_count);
        return chunks + (crowd->frame.blast_count > 0);
    }
    if (pass != PASS_MERGE) return 0;
    knocks->has_bad_push = atomic_load(&knocks->pushes.first_bad) != UINT32_MAX;
    return knocks->has_bad_push ? 1 : chunks;
}

void knocks_run_task(struct crowd *crowd, uint32_t pass, uint32_t task) {
    struct knocks *knocks = crowd->knocks;
    if (pass == PASS_MERGE && knocks->has_bad_push)
        pushes_refuse(&knocks->pushes, crowd);
    else if (pass == PASS_MERGE)
        pushes_merge_chunk(&knocks->pushes, crowd, task);
    else if (task < pushes_chunk_count(crowd->frame.push_count))
        pushes_copy_chunk(&knocks->pushes, crowd, task);
    else
        blasts_build(&knocks->blasts, crowd);
}

/* Whether the fields that a blast reads are in range. Admitting rejects the agent if they are not. */
static bool can_be_blasted(const struct crowd *crowd, const jostle_agent *agent) {
    const float metre = crowd->rules.metre;
    const double edge = MAX_COORDINATE_M * (double)metre;
    return fabs(agent->position[0]) <= edge && fabs(agent->position[1]) <= edge &&
           fabs(agent->position[2]) <= edge && agent->radius >= 0.0f &&
           agent->radius <= MAX_RADIUS_M * metre && agent->height <= MAX_HEIGHT_M * metre &&
           agent->mass >= MIN_MASS_KG && agent->profile < crowd->profile_count;
}

/* Leaves an impulse that is out of range as it is, and scales a sum that would be down into range. */
static void add_impulse(const struct rules *rules, struct staged *staged, const double added[3]) {
    if (!(staged->agent.mass >= MIN_MASS_KG && staged->agent.mass <= MAX_MASS_KG)) return;
    const double most = MAX_INPUT_SPEED * rules->metre * staged->agent.mass;
    float *impulse = staged->handoff.impulse;
    double sum[3], largest = most;
    for (uint32_t axis = 0; axis < 3; axis++) {
        if (!(fabs((double)impulse[axis]) <= most)) return;
        sum[axis] = (double)impulse[axis] + added[axis];
        if (fabs(sum[axis]) > largest) largest = fabs(sum[axis]);
    }
    for (uint32_t axis = 0; axis < 3; axis++) impulse[axis] = (float)(sum[axis] * (most / largest));
}

void knocks_apply(const struct crowd *crowd, struct staged *first, uint32_t count) {
    const bool has_pushes = crowd->frame.push_count > 0, has_blasts = crowd->frame.blast_count > 0;
    if (!has_pushes && !has_blasts) return;
    const struct knocks *knocks = crowd->knocks;
    pushes_prefetch(&knocks->pushes, crowd, first, count);
    for (struct staged *staged = first; staged < first + count; staged++) {
        const jostle_agent *agent = &staged->agent;
        if (agent->flags & (JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_DISABLED)) continue;
        double added[3] = {0.0, 0.0, 0.0};
        const bool pushed = has_pushes && pushes_add(&knocks->pushes, crowd, agent->id, added);
        const bool blasted =
            has_blasts && can_be_blasted(crowd, agent) && blasts_add(&knocks->blasts, crowd, agent, added);
        if (pushed || blasted) add_impulse(&crowd->rules, staged, added);
    }
}
