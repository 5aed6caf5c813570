#include "daemon/engine/physics/impulse/blasts.h"

#include "daemon/engine/physics/resting/resting.h"
#include "shm/validate/records.h"

/* Velocity changes are summed in 1/256 fixed units per second, in which MAX_BLASTS cannot overflow. */
#define SPEED_UNITS_PER_FIXED 256.0

/* ---- One blast and one agent ---- */

struct blast blast_from(const struct step_params *params, const struct hostilities *hostilities,
                        const jostle_blast *given) {
    struct blast blast = {*given, .filter = filter_from(&given->filter, hostilities)};
    position_from_game(params, given->position, blast.centre);
    return blast;
}

bool can_be_blasted(const struct step_params *params, const jostle_agent *agent, uint32_t profile_count) {
    const float metre = params->metre;
    const double edge = MAX_COORDINATE_M * (double)metre;
    return fabs(agent->position[0]) <= edge && fabs(agent->position[1]) <= edge &&
           fabs(agent->position[2]) <= edge && agent->radius >= 0.0f &&
           agent->radius <= MAX_RADIUS_M * metre && agent->height <= MAX_HEIGHT_M * metre &&
           agent->mass >= MIN_MASS_KG && agent->profile < profile_count;
}

/* For a blast on the capsule's axis, the agent's id picks a direction. */
static dvec3 direction_from(const struct step_params *params, uint64_t id, dvec3 outward) {
    const double length = dvec_length(outward);
    if (length >= (double)params->fixed_unit) return dvec_scale(outward, -1.0 / length);
    float planar[2];
    separation_direction(id, 0, planar);
    return (dvec3){planar[0], planar[1], 0.0};
}

static double to_speed_units(const struct step_params *params, double speed) {
    const double max = MAX_INPUT_SPEED * params->metre;
    return dclamp(speed, -max, max) * params->per_fixed * SPEED_UNITS_PER_FIXED;
}

bool blast_reaches(const struct step_params *params, const struct blast *blast, const jostle_agent *agent,
                   uint32_t layer, struct blast_effect *effect) {
    const jostle_blast *given = &blast->given;
    const struct capsule body = capsule_from_agent(params, agent);
    const dvec3 offset = capsule_offset(&body, blast->centre);
    const double distance = capsule_distance(&body, offset), radius = given->radius;
    if (distance > radius || agent->id == blast->filter.ignore_id ||
        !filter_accepts(&blast->filter, layer, agent->team))
        return false;

    const double strength = given->flags & JOSTLE_BLAST_NO_FALLOFF ? 1.0 : 1.0 - distance / radius;
    const double share = given->flags & JOSTLE_BLAST_IGNORE_MASS ? strength : strength / (double)agent->mass;
    const dvec3 direction = direction_from(params, agent->id, capsule_outward(&body, offset));
    const dvec3 radial = dvec_scale(direction, to_speed_units(params, share * given->impulse));
    *effect = (struct blast_effect){strength,
                                    direction,
                                    {(int64_t)radial.x, (int64_t)radial.y,
                                     (int64_t)(radial.z + to_speed_units(params, share * given->lift))}};
    return true;
}

bool blast_is_blocked(const struct static_geometry *geometry, const struct step_params *params,
                      const struct blast *blast, const jostle_agent *agent, uint64_t *steps) {
    if (!(blast->given.flags & JOSTLE_BLAST_SHIELDED)) return false;
    struct sight sight = {geometry, params,
                          .mask = blast->given.geometry_mask ? blast->given.geometry_mask : UINT32_MAX};
    const struct capsule body = capsule_from_agent(params, agent);
    const bool is_clear =
        line_is_clear(&sight, dvec_at(blast->centre), capsule_middle(&body), SIGHT_SKIPS_NO_ID);
    *steps += sight.steps;
    return !is_clear;
}

dvec3 blast_impulse(const struct step_params *params, const jostle_agent *agent, const int64_t delta_v[3]) {
    return dvec_scale((dvec3){(double)delta_v[0], (double)delta_v[1], (double)delta_v[2]},
                      (double)agent->mass * params->fixed_unit / SPEED_UNITS_PER_FIXED);
}

/* ---- Building ---- */

enum { TASK_AGENTS = 1024 };

/* Where a task resumes: an agent, and an index into the blasts near it. */
struct shield_progress {
    uint32_t agent, item;
};

static uint32_t shield_tasks(uint32_t agent_count) { return (agent_count + TASK_AGENTS - 1) / TASK_AGENTS; }

void blasts_allocate(struct blasts *blasts, struct bump_allocator *allocator,
                     const struct record_counts *counts) {
    const uint32_t agent_count = counts->blasts > 0 ? counts->agents : 0;
    BUMP_ARRAY(allocator, blasts->all, counts->blasts);
    BUMP_ARRAY(allocator, blasts->bounds, counts->blasts);
    bounds_grid_allocate(&blasts->grid, allocator, counts->blasts);
    BUMP_ARRAY(allocator, blasts->progress, shield_tasks(agent_count));
    BUMP_ARRAY(allocator, blasts->has_shielded_sum, agent_count);
    BUMP_ARRAY(allocator, blasts->shielded_sums, agent_count);
}

static bool copy_blast(struct crowd *crowd, uint32_t index) {
    jostle_blast given;
    memcpy(&given, &crowd->frame.blasts[index], sizeof given);
    compiler_barrier();
    struct error detail, error;
    if (!check_blast(&given, crowd->params.metre, &detail)) {
        (void)error_set(&error, "blasts[%u].%s", index, detail.text);
        crowd_fail(crowd, &error);
        return false;
    }
    if (!crowd->has.geometry) given.flags &= ~(uint32_t)JOSTLE_BLAST_SHIELDED;
    crowd->has.shielded_blasts |= (given.flags & JOSTLE_BLAST_SHIELDED) != 0;
    crowd->has.reporting_blasts |= (given.flags & JOSTLE_BLAST_REPORTS) != 0;

    crowd->blasts->all[index] = blast_from(&crowd->params, &crowd->hostilities, &given);
    const double *centre = crowd->blasts->all[index].centre, radius = given.radius;
    crowd->blasts->bounds[index] =
        bounds_around(&crowd->params, (double[3]){centre[0] - radius, centre[1] - radius, centre[2] - radius},
                      (double[3]){centre[0] + radius, centre[1] + radius, centre[2] + radius});
    if (crowd->has.resting) resting_mark_blast(crowd, centre, given.radius);
    return true;
}

void blasts_build(struct crowd *crowd) {
    _Static_assert((int)MAX_BLASTS <= MAX_GRID_BOXES, "the grid holds them all");
    for (uint32_t i = 0; i < crowd->frame.counts.blasts; i++)
        if (!copy_blast(crowd, i)) return;
    bounds_grid_build(&crowd->blasts->grid, crowd->blasts->bounds, crowd->frame.counts.blasts);
}

/* ---- Summing ---- */

static uint32_t find_blasts(const struct crowd *crowd, const jostle_agent *agent,
                            uint16_t found[MAX_BLASTS]) {
    const struct step_params *params = &crowd->params;
    if (agent->flags & (JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_DISABLED | JOSTLE_AGENT_GHOST) ||
        !can_be_blasted(params, agent, crowd->profile_count))
        return 0;
    const struct bounds bounds =
        footprint_bounds(to_coarse(to_fixed(params, agent->position[0])),
                         to_coarse(to_fixed(params, agent->position[params->y_axis])),
                         agent->radius * params->coarse_per_unit + REACH_PADDING);
    return bounds_grid_find(&crowd->blasts->grid, &bounds, found);
}

/* Returns whether it hits the agent. */
static bool add_blast(const struct crowd *crowd, const struct blast *blast, const jostle_agent *agent,
                      int64_t sum[3], uint64_t *steps) {
    struct blast_effect effect;
    if (!blast_reaches(&crowd->params, blast, agent, crowd->profiles[agent->profile].body.layer, &effect) ||
        blast_is_blocked(&crowd->geometry, &crowd->params, blast, agent, steps))
        return false;
    for (uint32_t axis = 0; axis < 3; axis++) sum[axis] += effect.delta_v[axis];
    return true;
}

uint32_t blasts_plan_shields(struct crowd *crowd) {
    if (!crowd->has.shielded_blasts) return 0;
    const uint32_t task_count = shield_tasks(crowd->frame.counts.agents);
    for (uint32_t task = 0; crowd->stage == 0 && task < task_count; task++)
        crowd->blasts->progress[task] = (struct shield_progress){task * TASK_AGENTS, 0};
    return crowd->stage == 0 || atomic_exchange(&crowd->flags.unfinished, false) ? task_count : 0;
}

/* Returns false if it has stopped before the agent's last blast. A game that changes the record before it is
 * staged gets another impulse, and harms nothing else. */
static bool sum_shielded(const struct crowd *crowd, struct shield_progress *progress, uint64_t *steps) {
    const struct blasts *blasts = crowd->blasts;
    const jostle_agent agent = crowd->frame.agents[progress->agent];
    compiler_barrier();
    uint16_t found[MAX_BLASTS];
    const uint32_t count = find_blasts(crowd, &agent, found);
    int64_t *sum = blasts->shielded_sums[progress->agent];
    if (progress->item == 0) {
        blasts->has_shielded_sum[progress->agent] = false;
        if (count > 0) sum[0] = sum[1] = sum[2] = 0;
    }
    for (; progress->item < count; progress->item++) {
        if (++*steps > YIELD_WORK) return false;
        const struct blast *blast = &blasts->all[found[progress->item]];
        if (blast->given.flags & JOSTLE_BLAST_SHIELDED)
            blasts->has_shielded_sum[progress->agent] |= add_blast(crowd, blast, &agent, sum, steps);
    }
    return true;
}

void blasts_sum_shielded(struct crowd *crowd, uint32_t task) {
    struct shield_progress progress = crowd->blasts->progress[task];
    const uint32_t end = min_u32((task + 1) * TASK_AGENTS, crowd->frame.counts.agents);
    for (uint64_t steps = 0; progress.agent < end && sum_shielded(crowd, &progress, &steps);)
        progress = (struct shield_progress){progress.agent + 1, 0};
    crowd->blasts->progress[task] = progress;
    if (progress.agent < end) raise_flag(&crowd->flags.unfinished);
}

bool blasts_add(const struct crowd *crowd, uint32_t index, double impulse[3]) {
    const struct blasts *blasts = crowd->blasts;
    const jostle_agent *agent = &crowd->input.staged[index].agent;
    uint16_t found[MAX_BLASTS];
    const uint32_t count = find_blasts(crowd, agent, found);
    if (count == 0) return false;

    bool is_hit = crowd->has.shielded_blasts && blasts->has_shielded_sum[index];
    int64_t sum[3] = {0, 0, 0};
    if (is_hit) memcpy(sum, blasts->shielded_sums[index], sizeof sum);
    uint64_t unused_steps = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!(blasts->all[found[i]].given.flags & JOSTLE_BLAST_SHIELDED))
            is_hit |= add_blast(crowd, &blasts->all[found[i]], agent, sum, &unused_steps);
    if (!is_hit) return false;

    const dvec3 added = blast_impulse(&crowd->params, agent, sum);
    impulse[0] += added.x;
    impulse[crowd->params.y_axis] += added.y;
    impulse[crowd->params.z_axis] += added.z;
    return true;
}
