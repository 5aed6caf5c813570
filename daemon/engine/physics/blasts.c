#include "daemon/engine/physics/blasts.h"

#include "daemon/engine/physics/filter.h"
#include "daemon/engine/physics/upright.h"
#include "shm/validate/gameplay_check.h"

enum {
    FINEST_SHIFT = 23, /* cells of 8 to 16 m; those of each further scale are four times as wide */
    MARKS_PER_BLAST = 4,
    BUCKETS_PER_BLAST = 8,
    LEAST_BUCKETS = 1024,
};

/* Changes of speed are summed in these parts of a tick a second, in which MAX_BLASTS of the greatest fit. */
#define SPEED_PARTS 256.0

/* A square on the ground, in ticks from far outside the world. */
struct patch {
    uint64_t low[2], high[2];
};

struct blast {
    struct patch patch;
    double centre[3]; /* in the solver's axes */
    float radius, impulse, lift;
    uint32_t flags;
    struct filter filter;
    uint32_t scale;
};

/* A blast's presence in one cell. */
struct blast_mark {
    uint64_t cell;
    uint32_t blast;
};

/* One agent, and what it has taken so far. */
struct victim {
    const jostle_agent *agent;
    struct upright body;
    struct patch patch;
    uint32_t layer;
    bool reached;
    int64_t speed[3];
};

void blasts_carve(struct blasts *blasts, struct carver *carver, uint32_t count) {
    blasts->bucket_count = count > 0 ? LEAST_BUCKETS + BUCKETS_PER_BLAST * count : 0;
    blasts->all = carve(carver, count, sizeof *blasts->all);
    blasts->marks = carve(carver, (size_t)count * MARKS_PER_BLAST, sizeof *blasts->marks);
    blasts->bucket_starts = carve(carver, blasts->bucket_count + 1, sizeof *blasts->bucket_starts);
    blasts->scales = 0;
}

static struct patch patch_around(const struct rules *rules, const double centre[3], float radius) {
    const int64_t origin = INT64_C(1) << 44, reach = to_ticks(rules, radius) + 4;
    const int64_t x = origin + to_ticks(rules, centre[0]), y = origin + to_ticks(rules, centre[1]);
    return (struct patch){{(uint64_t)(x - reach), (uint64_t)(y - reach)},
                          {(uint64_t)(x + reach), (uint64_t)(y + reach)}};
}

static uint32_t shift_of(uint32_t scale) { return FINEST_SHIFT + 2 * scale; }

static struct patch cells_of(const struct patch *patch, uint32_t scale) {
    const uint32_t shift = shift_of(scale);
    return (struct patch){{patch->low[0] >> shift, patch->low[1] >> shift},
                          {patch->high[0] >> shift, patch->high[1] >> shift}};
}

static uint64_t cell_key(uint32_t scale, uint64_t column, uint64_t row) {
    return (uint64_t)scale << 56 | row << 28 | column;
}

static uint32_t bucket_of(const struct blasts *blasts, uint64_t cell) {
    return (uint32_t)((mix64(cell) >> 32) * blasts->bucket_count >> 32);
}

static struct blast blast_from(const struct rules *rules, const jostle_blast *given) {
    struct blast blast = {
        .centre = {given->position[0], given->position[rules->y_axis], given->position[rules->z_axis]},
        .radius = given->radius,
        .impulse = given->impulse,
        .lift = given->lift,
        .flags = given->flags,
        .filter = filter_from(&given->filter),
    };
    blast.patch = patch_around(rules, blast.centre, blast.radius);
    /* No wider than a cell, it lies in four at most. */
    const uint64_t width = blast.patch.high[0] - blast.patch.low[0];
    while (width >> shift_of(blast.scale)) blast.scale++;
    return blast;
}

/* Counts a blast's marks, or once the counts are summed, places them. */
static void mark_cells(struct blasts *blasts, uint32_t index, bool placing) {
    const struct blast *blast = &blasts->all[index];
    const struct patch cells = cells_of(&blast->patch, blast->scale);
    for (uint64_t row = cells.low[1]; row <= cells.high[1]; row++) {
        for (uint64_t column = cells.low[0]; column <= cells.high[0]; column++) {
            const uint64_t cell = cell_key(blast->scale, column, row);
            uint32_t *start = &blasts->bucket_starts[bucket_of(blasts, cell)];
            if (placing)
                blasts->marks[--*start] = (struct blast_mark){cell, index};
            else
                ++*start;
        }
    }
}

static bool copy_blast(struct blasts *blasts, struct crowd *crowd, uint32_t index) {
    jostle_blast given;
    memcpy(&given, &crowd->frame.blasts[index], sizeof given);
    /* The compiler must not go back to the game's memory in place of the copy. */
    atomic_signal_fence(memory_order_seq_cst);
    struct error field, error;
    if (!check_blast(&given, crowd->rules.metre, &field)) {
        (void)error_set(&error, "blasts[%u].%s", index, field.text);
        crowd_refuse(crowd, &error);
        return false;
    }
    blasts->all[index] = blast_from(&crowd->rules, &given);
    blasts->scales |= 1U << blasts->all[index].scale;
    return true;
}

void blasts_build(struct blasts *blasts, struct crowd *crowd) {
    const uint32_t count = crowd->frame.blast_count;
    for (uint32_t i = 0; i < count; i++)
        if (!copy_blast(blasts, crowd, i)) return;

    uint32_t *starts = blasts->bucket_starts;
    memset(starts, 0, (blasts->bucket_count + 1) * sizeof *starts);
    for (uint32_t i = 0; i < count; i++) mark_cells(blasts, i, false);
    for (uint32_t bucket = 0; bucket < blasts->bucket_count; bucket++) starts[bucket + 1] += starts[bucket];
    for (uint32_t i = 0; i < count; i++) mark_cells(blasts, i, true);
}

/* Away from the blast. From a point on the agent's spine it is level, and follows from the agent's id. */
static dvec3 heading(const struct rules *rules, const struct victim *victim, dvec3 offset) {
    const dvec3 outward = upright_outward(&victim->body, offset);
    const double length = dvec_length(outward);
    if (length >= (double)rules->tick) return dvec_scale(outward, -1.0 / length);
    float level[2];
    parting_direction(victim->agent->id, 0, level);
    return (dvec3){level[0], level[1], 0.0};
}

static double speed_parts(const struct rules *rules, double speed) {
    const double most = MAX_INPUT_SPEED * rules->metre;
    return dclamp(speed, -most, most) * rules->per_tick * SPEED_PARTS;
}

static void strike(const struct rules *rules, const struct blast *blast, struct victim *victim) {
    const jostle_agent *agent = victim->agent;
    const dvec3 offset = upright_offset(&victim->body, blast->centre);
    const double distance = upright_distance(&victim->body, offset), radius = blast->radius;
    if (distance > radius || agent->id == blast->filter.ignore_id ||
        !filter_admits(&blast->filter, victim->layer, agent->team))
        return;

    double share = blast->flags & JOSTLE_BLAST_NO_FALLOFF ? 1.0 : 1.0 - distance / radius;
    if (!(blast->flags & JOSTLE_BLAST_IGNORE_MASS)) share /= (double)agent->mass;
    const dvec3 kick = dvec_scale(heading(rules, victim, offset), speed_parts(rules, share * blast->impulse));
    victim->speed[0] += (int64_t)kick.x;
    victim->speed[1] += (int64_t)kick.y;
    victim->speed[2] += (int64_t)(kick.z + speed_parts(rules, share * blast->lift));
    victim->reached = true;
}

/* With no branch, since each half of each axis is a toss-up. */
static bool overlap(const struct patch *a, const struct patch *b) {
    return (a->low[0] <= b->high[0]) & (b->low[0] <= a->high[0]) & (a->low[1] <= b->high[1]) &
           (b->low[1] <= a->high[1]);
}

static uint64_t later(uint64_t a, uint64_t b) { return a > b ? a : b; }

/* An agent and a blast may share several cells, and meet only in the first. */
static void strike_in_cell(const struct blasts *blasts, const struct rules *rules, uint64_t cell,
                           const struct patch *own_cells, struct victim *victim) {
    const uint32_t *starts = &blasts->bucket_starts[bucket_of(blasts, cell)];
    for (uint32_t i = starts[0]; i < starts[1]; i++) {
        const struct blast *blast = &blasts->all[blasts->marks[i].blast];
        if (!overlap(&blast->patch, &victim->patch) || blasts->marks[i].cell != cell) continue;
        const struct patch cells = cells_of(&blast->patch, blast->scale);
        const uint64_t first = cell_key(blast->scale, later(cells.low[0], own_cells->low[0]),
                                        later(cells.low[1], own_cells->low[1]));
        if (cell == first) strike(rules, blast, victim);
    }
}

bool blasts_add(const struct blasts *blasts, const struct crowd *crowd, const jostle_agent *agent,
                double impulse[3]) {
    const struct rules *rules = &crowd->rules;
    struct victim victim = {.agent = agent,
                            .body = upright_of(rules, agent),
                            .layer = crowd->profiles[agent->profile].body.layer};
    victim.patch = patch_around(rules, victim.body.feet, agent->radius);
    for (uint32_t scale = 0; blasts->scales >> scale; scale++) {
        if (!(blasts->scales >> scale & 1U)) continue;
        const struct patch cells = cells_of(&victim.patch, scale);
        for (uint64_t row = cells.low[1]; row <= cells.high[1]; row++)
            for (uint64_t column = cells.low[0]; column <= cells.high[0]; column++)
                strike_in_cell(blasts, rules, cell_key(scale, column, row), &cells, &victim);
    }
    if (!victim.reached) return false;

    const double unit = (double)agent->mass * rules->tick / SPEED_PARTS;
    impulse[0] += (double)victim.speed[0] * unit;
    impulse[rules->y_axis] += (double)victim.speed[1] * unit;
    impulse[rules->z_axis] += (double)victim.speed[2] * unit;
    return true;
}
