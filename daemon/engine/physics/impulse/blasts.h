/* Blasts, which are radial impulses: what one does to one agent, and the sum of a frame's blasts on an agent.
 * Sums are integers based on the fixed unit of params.h, so the order of the records cannot change them. */
#pragma once
#include "daemon/engine/physics/crowd.h"
#include "daemon/engine/physics/geometry/bounds_grid.h"
#include "daemon/engine/physics/query/query_kinds.h"
#include "daemon/engine/physics/query/shape_cast.h"

/* ---- One blast and one agent ---- */

struct blast {
    jostle_blast given;
    double centre[3]; /* in the solver's axes */
    struct filter filter;
};

/* The record must have passed check_blast. */
struct blast blast_from(const struct step_params *params, const struct hostilities *hostilities,
                        const jostle_blast *given);

/* True if the agent's fields that a blast reads are safe to use. Otherwise validation rejects the agent. */
bool can_be_blasted(const struct step_params *params, const jostle_agent *agent, uint32_t profile_count);

struct blast_effect {
    double strength;    /* the fraction that its falloff leaves */
    dvec3 direction;    /* away from the blast */
    int64_t delta_v[3]; /* see blast_impulse */
};

/* Returns false if the agent is out of range or the filter leaves it out. It ignores shielding. */
bool blast_reaches(const struct step_params *params, const struct blast *blast, const jostle_agent *agent,
                   uint32_t layer, struct blast_effect *effect);

/* Whether the blast is one that geometry can shield from, and does. Adds the work to `steps`. */
bool blast_is_blocked(const struct static_geometry *geometry, const struct step_params *params,
                      const struct blast *blast, const jostle_agent *agent, uint64_t *steps);

/* Converts a sum of delta_v to an impulse, in the solver's axes. */
dvec3 blast_impulse(const struct step_params *params, const jostle_agent *agent, const int64_t delta_v[3]);

/* ---- A frame's blasts ---- */

struct blasts {
    struct blast *all;
    struct bounds *bounds;
    struct bounds_grid grid;

    /* The shielded blasts are summed in a pass of their own, which can yield. These are in the game's order.
     */
    bool *has_shielded_sum;
    int64_t (*shielded_sums)[3];
    struct shield_progress *progress; /* for each task */
};

void blasts_allocate(struct blasts *blasts, struct bump_allocator *allocator,
                     const struct record_counts *counts);

/* One task copies, checks and indexes them, and sets their two crowd->has flags. A bad one fails the frame.
 */
void blasts_build(struct crowd *crowd);

/* PASS_SHIELDS, which needs the geometry. */
uint32_t blasts_plan_shields(struct crowd *crowd);
void blasts_sum_shielded(struct crowd *crowd, uint32_t task);

/* Adds the blasts' effect on a staged agent to `impulse`, in the game's axes. Returns false if none hits it.
 */
bool blasts_add(const struct crowd *crowd, uint32_t index, double impulse[3]);
