/* What one agent does to another in a substep. */
#include "tests/support/physics/oracle_body.h"

#define NEVER 2.0f

struct pair {
    const struct body *own, *other;
    vec apart, normal;
    float radius, depth, upward_part;
    bool sideways, standing;
};

static void add_whole(uint32_t sum[3], vec value) {
    sum[0] += whole(value.x);
    sum[1] += whole(value.y);
    sum[2] += whole(value.z);
}

static float spine_gap(const struct pair *pair, float z) {
    if (z - pair->other->spine > 0) return z - pair->other->spine;
    return z + pair->own->spine < 0 ? z + pair->own->spine : 0;
}

static float entry_time(vec from, vec step, float radius) {
    const float outside = dot(from, from) - radius * radius, inward = -dot(from, step);
    const float discriminant = inward * inward - dot(step, step) * outside;
    if (outside <= 0) return 0;
    if (inward <= 0 || discriminant <= 0) return NEVER;
    return fminf(outside / (inward + sqrtf(discriminant)), NEVER);
}

static float impact_time(const struct pair *pair, vec step) {
    vec from = pair->apart;
    const float side = entry_time((vec){from.x, from.y, 0}, (vec){step.x, step.y, 0}, pair->radius);
    const float gap = spine_gap(pair, from.z + step.z * side);
    if (gap == 0) return side;
    from.z = gap > 0 ? from.z - pair->other->spine : from.z + pair->own->spine;
    return entry_time(from, step, pair->radius);
}

/* False when the capsules are clear of each other along the way that they would part. */
static bool find_normal(const struct step_params *params, struct pair *pair) {
    const vec apart = pair->apart;
    const float gap = spine_gap(pair, apart.z), height = fabsf(gap), radius = pair->radius;
    const float across = sqrtf(apart.x * apart.x + apart.y * apart.y);
    const float distance = fmaxf(length((vec){apart.x, apart.y, gap}), TINY_LENGTH);
    float planar_normal[2] = {apart.x * (1 / across), apart.y * (1 / across)};
    if (across < 0.5f * params->fixed_unit) separation_direction(pair->own->agent->id, pair->other->agent->id, planar_normal);

    const struct body *upper = gap > 0 ? pair->own : pair->other;
    pair->upward_part = gap / distance;
    pair->sideways = gap == 0 || !(upper->flying || (upper->profile.surface.flags & JOSTLE_PROFILE_STACKS));
    if (pair->sideways) {
        pair->normal = (vec){planar_normal[0], planar_normal[1], 0};
        pair->depth = (gap == 0 ? radius : sqrtf(positive(radius * radius - height * height))) - across;
        return height < radius;
    }
    if (!upper->flying && upper->profile.surface.slope_cosine * distance <= height) {
        pair->standing = gap > 0;
        pair->normal = (vec){0, 0, gap > 0 ? 1.0f : -1.0f};
        pair->depth = sqrtf(positive(radius * radius - across * across)) - height;
        return across < radius;
    }
    pair->normal = (vec){planar_normal[0] * (across / distance), planar_normal[1] * (across / distance), gap / distance};
    pair->depth = radius - distance;
    return true;
}

static void add_drag(const struct step_params *params, vec drag, float share, struct sums *sums) {
    add_whole(sums->drag, scale(drag, params->per_fixed));
    sums->drag_share += whole(share * 65536);
}

static float add_push(const struct step_params *params, const struct pair *pair, float closing, float share,
                      struct sums *sums) {
    const float overlap = positive(pair->depth), coming = pair->depth + closing;
    if (fmaxf(pair->depth, coming) > -params->touch_distance) {
        sums->count++;
        sums->fastest = fmaxf(sums->fastest, planar_square(pair->other->velocity));
    }
    sums->deepest = fmaxf(sums->deepest, overlap);
    const float both = DAMPING * coming + (STIFFNESS - DAMPING) * overlap;
    if (both <= 0) return 0;

    const float parts = share * params->per_push_unit, push = fminf(both * parts, MAX_PUSH_UNITS);
    add_whole(sums->push, scale(pair->normal, push));
    add_whole(sums->closing, scale(pair->normal, (coming - overlap) * parts));
    sums->load += whole(fminf(push * pair->own->mass_ratio, MAX_PUSH_UNITS));
    sums->largest_share = fmaxf(sums->largest_share, share);
    return push * params->push_unit;
}

static void add_rubbing(const struct step_params *params, const struct pair *pair, vec approach, float push,
                        float share, struct sums *sums) {
    const float grip =
        push * (pair->own->profile.surface.friction + pair->other->profile.surface.friction) * 0.5f;
    if (grip > 0) {
        vec slip = sub(approach, scale(pair->normal, dot(approach, pair->normal)));
        if (pair->sideways) slip.z = 0;
        const float part = fminf(DAMPING * share, grip / fmaxf(length(slip), TINY_LENGTH));
        add_drag(params, scale(slip, part), part, sums);
    }
    const float up = fmaxf(fminf(pair->upward_part, SLIDE_NORMAL), -SLIDE_NORMAL), out = sqrtf(1 - up * up);
    const vec slope = {pair->normal.x * out, pair->normal.y * out, up};
    const float falling = fminf(dot(approach, slope), up * approach.z);
    if (pair->sideways && pair->depth > 0 && falling > 0)
        add_drag(params, scale(slope, falling * (params->slide_rate * share)), params->slide_rate * share, sums);
    if (pair->standing && pair->depth > -params->touch_distance) {
        sums->support_velocity[0] += whole(pair->other->velocity.x * (params->per_fixed / SUPPORT_VELOCITY_UNIT));
        sums->support_velocity[1] += whole(pair->other->velocity.y * (params->per_fixed / SUPPORT_VELOCITY_UNIT));
        sums->support_count++;
    }
}

/* 1 for agents that never touch. */
static float softness_of(const struct body *own, const struct body *other) {
    if (!(own->profile.body.layer & other->profile.body.mask)) return 1;
    if (!(own->profile.body.mask & other->profile.body.layer)) return 1;
    const bool allies = own->agent->team != 0 && own->agent->team == other->agent->team;
    return allies ? fminf(own->profile.surface.ally_softness, other->profile.surface.ally_softness) : 0;
}

static void add_ally_overlap(const struct step_params *params, const struct pair *pair, struct sums *sums) {
    const struct body *own = pair->own, *other = pair->other;
    const vec apart = pair->apart;
    const float gap = spine_gap(pair, apart.z), across = sqrtf(apart.x * apart.x + apart.y * apart.y);
    if (((gap > 0 ? own : other)->profile.surface.flags & JOSTLE_PROFILE_STACKS) && across < fabsf(gap))
        return;
    const float radius = own->radius + other->radius, share = other->mass / (own->mass + other->mass);
    const float overlap = positive(sqrtf(positive(radius * radius - gap * gap)) - across);
    const float parts = fminf(ALLY_STIFFNESS * overlap * share * params->per_push_unit, MAX_PUSH_UNITS);
    float planar_normal[2] = {apart.x * (1 / across), apart.y * (1 / across)};
    if (across < 0.5f * params->fixed_unit) separation_direction(own->agent->id, other->agent->id, planar_normal);
    add_whole(sums->ally_shift, scale((vec){planar_normal[0], planar_normal[1], 0}, parts));
}

void oracle_add_pair(const struct step_params *params, const struct body *own, const struct body *other,
                     struct sums *sums) {
    float apart[3];
    for (uint32_t axis = 0; axis < 3; axis++) {
        if (fabs(own->start[axis] - other->start[axis]) > 1000 * params->metre) return; /* ticks would wrap */
        apart[axis] = (float)(int32_t)(own->fixed[axis] - other->fixed[axis]) * params->fixed_unit;
    }
    const float softness = softness_of(own, other);
    struct pair pair = {.own = own,
                        .other = other,
                        .apart = {apart[0], apart[1], apart[2]},
                        .radius = (own->radius + other->radius) * (1 - softness)};
    if (softness == 1) return;
    if (softness > 0) add_ally_overlap(params, &pair, sums);

    const vec velocity = sub(other->velocity, own->velocity), approach = scale(velocity, params->h);
    const bool needs_ccd = dot(approach, approach) > (pair.radius * CCD_STEP) * (pair.radius * CCD_STEP);
    const float time = needs_ccd ? impact_time(&pair, scale(approach, -1)) : 0;
    pair.apart = sub(pair.apart, scale(approach, time));
    if (time >= 1 || !find_normal(params, &pair)) return;

    const float share = own->kinematic && other->kinematic ? 0 : other->mass / (own->mass + other->mass);
    const float closing = dot(velocity, pair.normal) * params->h, stop = closing * (1 - time) * share;
    if (needs_ccd && stop > 0) {
        add_drag(params, scale(pair.normal, stop), share, sums);
        sums->load += whole(fminf(stop * params->per_push_unit * own->mass_ratio, MAX_PUSH_UNITS));
    }
    if (time > 0) pair.depth = 0;
    add_rubbing(params, &pair, approach, add_push(params, &pair, needs_ccd ? 0 : closing, share, sums), share,
                sums);
}
