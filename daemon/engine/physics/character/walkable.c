/* Classifies contacts as ground, steps, grooves and ledges, which walkable.h defines. Where the contacts
 * alone cannot decide, it lowers a probe, which is a small sphere, onto the geometry. */
#include "daemon/engine/physics/character/walkable.h"

enum { MAX_DROP_ITERATIONS = 10 };

/* A face with a smaller normal.z cannot support: lowering a shape by a step closes under a touch distance. */
#define MIN_SUPPORT_NORMAL 1e-3f

/* A tread is at least 15 cm deep, or in proportion to a small step height, but never under 0.1 radii. */
#define TREAD_DEPTH_M 0.15f
#define TREAD_DEPTH_PER_STEP_HEIGHT 0.43f
#define MIN_TREAD_RADII 0.1f

/* A boundary this near the feet supports them without a tread. Ledges stop the feet within this distance. */
#define UNDERFOOT_TOUCH_DISTANCES 4.0f

#define MAX_RISER_RUN 3.0f /* horizontal distance per unit of height */

/* Faces within this gap count as sides of one groove. The crease's sine may be this fraction of the slope
 * limit's sine. At the full slope limit, a walker could climb the inner corner between two cliffs. */
#define GROOVE_GAP_RADII NEAR_GAP_RADII
#define GROOVE_SLOPE_SHARE 0.7f

/* ---- Choosing contacts ---- */

/* Orders flush surfaces: moving parts first, so that platforms carry, and then faces, edges and the floor. */
static float flush_rank(const struct collider *collider, uint32_t index) {
    if (contact_moves(collider, index)) return -1.0f;
    if (contact_is_floor(collider, index)) return 1.0f;
    return collider->contacts.kind[index] == CONTACT_FEET ? 0.0f : 0.5f;
}

/* Returns whether contact `index` is redundant: it has the normal of `other`, or lies behind its plane. A
 * cone contact hides only other cone contacts, since steep faces collide with the whole capsule. */
static bool is_behind(const struct collider *collider, uint32_t index, uint32_t other) {
    const uint32_t *kinds = collider->contacts.kind;
    const vec3 normal = contact_normal(collider, other);
    const float agreement = vec_dot(normal, contact_normal(collider, index));
    const vec3 offset = vec_sub(contact_point(collider, index), contact_point(collider, other));
    return (agreement > 0.99999f) |
           ((agreement > 0.0f) & ((kinds[other] != CONTACT_FOOT_CONE) | (kinds[index] == CONTACT_FOOT_CONE)) &
            (vec_dot(normal, offset) <= SLOP_SHARE * collider->view->params->touch_distance));
}

/* Returns whether the contact is with an internal edge, which lies behind a deeper contact that is steep. */
static bool is_seam(const struct collider *collider, uint32_t index) {
    const struct part_contacts *contacts = &collider->contacts;
    if (contacts->kind[index] != CONTACT_EDGE) return false;
    for (uint32_t n = 0; n < collider->near_count; n++) {
        const uint32_t i = collider->near[n];
        if (contacts->gap[i] < contacts->gap[index] && contacts->kind[i] != CONTACT_FOOT_CONE &&
            !is_ground_contact(collider, i) && is_behind(collider, index, i))
            return true;
    }
    return false;
}

struct contact_choice nearest_ground(const struct collider *collider) {
    const struct part_contacts *contacts = &collider->contacts;
    const float flush = SLOP_SHARE * collider->view->params->touch_distance;
    struct contact_choice nearest = {NO_CONTACT, 0.5f * FAR_GAP};
    for (uint32_t n = 0; n < collider->near_count; n++) {
        const uint32_t i = collider->near[n];
        if (contacts->gap[i] >= FAR_GAP || !is_ground_contact(collider, i)) continue;
        const float score = contacts->gap[i] / contacts->normal[2][i] + flush * flush_rank(collider, i);
        if (score <= nearest.score && !is_seam(collider, i)) choose_min(collider, &nearest, i, score);
    }
    return nearest;
}

/* nearest_ground for surfaces that are too steep to be ground, within `distance` below. Their gaps are padded
 * by twice the slop, so that ground wins where the shape touches both. */
static struct contact_choice nearest_slope(const struct collider *collider, float distance) {
    const struct part_contacts *contacts = &collider->contacts;
    const float allowance = 2.0f * SLOP_SHARE * collider->view->params->touch_distance;
    struct contact_choice nearest = {NO_CONTACT, distance};
    for (uint32_t n = 0; n < collider->near_count; n++) {
        const uint32_t i = collider->near[n];
        const float normal_z = contacts->normal[2][i],
                    gap = maxf(contacts->gap[i], -0.5f * allowance) + allowance;
        if (gap < FAR_GAP && normal_z > MIN_SUPPORT_NORMAL && !is_ground_contact(collider, i))
            choose_min(collider, &nearest, i, gap / normal_z);
    }
    return nearest;
}

uint32_t list_touching(const struct collider *collider, float max_gap, bool with_ground,
                       uint32_t indices[MAX_SOLVER_PLANES]) {
    uint32_t pending[MAX_NEARBY_PARTS], pending_count = 0, count = 0;
    for (uint32_t n = 0; n < collider->near_count; n++) {
        const uint32_t i = pending[pending_count] = collider->near[n];
        const bool is_touching =
            (collider->contacts.gap[i] < max_gap) & (with_ground | !is_ground_contact(collider, i));
        pending_count += is_touching;
    }
    while (pending_count > 0 && count < MAX_SOLVER_PLANES) {
        struct contact_choice deepest = {NO_CONTACT, max_gap};
        for (uint32_t n = 0; n < pending_count; n++)
            choose_min(collider, &deepest, pending[n], collider->contacts.gap[pending[n]]);
        indices[count++] = deepest.index;
        uint32_t kept = 0;
        for (uint32_t n = 0; n < pending_count; n++) {
            const uint32_t i = pending[kept] = pending[n];
            const bool stays = (i != deepest.index) & !is_behind(collider, i, deepest.index);
            kept += stays;
        }
        pending_count = kept;
    }
    return count;
}

/* ---- Lowering a shape ---- */

/* Lowers the shape as far as `lowest`, and returns the contact that it rests on, or NO_CONTACT. Each
 * iteration descends by gap / normal.z, which is Newton's method and cannot overshoot on convex parts.
 * `character` is NULL for the probe, which needs less precision and stops as soon as it is over a face. */
static uint32_t lower_shape(struct character *character, struct collider *collider, float lowest) {
    const float slop = (character ? SLOP_SHARE : 1.0f) * collider->view->params->touch_distance;
    for (uint32_t i = 0; i < MAX_DROP_ITERATIONS; i++) {
        const float drop = collider->feet.z - lowest;
        const struct contact_choice ground = nearest_ground(collider),
                                    slope = nearest_slope(collider, ground.score);
        const uint32_t index = slope.index != NO_CONTACT ? slope.index : ground.index;
        if (index == NO_CONTACT) return NO_CONTACT;
        const float gap = collider->contacts.gap[index], distance = gap / collider->contacts.normal[2][index];
        if (index == slope.index && gap < slop) return index;
        if (distance > drop) return NO_CONTACT;

        const vec3 feet = vec_raised(collider->feet, -distance);
        if (fabsf(gap) < slop || (collider->contacts.kind[index] == CONTACT_FEET &&
                                  (!character || fabsf(distance) < collider->reach))) {
            collider_shift(collider, feet);
            return index;
        }
        if (!(character ? character_collide(character, feet, feet.z - lowest, collider->time)
                        : collider_collide(collider, feet, feet.z - lowest, collider->time)))
            return NO_CONTACT;
    }
    return NO_CONTACT;
}

/* ---- Probes ---- */

static float probe_radius(const struct character *character) {
    const float depth = minf(TREAD_DEPTH_M * character->view.params->metre,
                             TREAD_DEPTH_PER_STEP_HEIGHT * character->step_height);
    return 0.5f * maxf(depth, MIN_TREAD_RADII * character->body.shape.radius);
}

enum landing_kind {
    LANDING_BLOCKED,
    LANDING_NONE,
    LANDING_STEEP,
    LANDING_BOUNDARY, /* the probe's cone rests on the boundary of a walkable face */
    LANDING_EDGE,     /* an edge with a walkable normal */
    LANDING_FACE,
};

struct landing {
    enum landing_kind kind;
    vec3 feet, normal;
};

/* Makes the probe a sphere as wide as the smallest tread, and gathers parts from `start` down to `lowest`. */
static bool gather_for_probe(struct character *character, vec3 start, float lowest) {
    struct collider *probe = &character->probe;
    const float margin = 2.0f * touch_distance(character);
    probe->shape = character->body.shape;
    probe->shape.radius = probe_radius(character);
    probe->shape.spine = 0.0f;
    const struct collider_range range =
        range_around(probe, start, margin, margin, maxf(start.z - lowest, 0.0f));
    return collider_gather(probe, &range);
}

/* Lowers the probe from `start` to `lowest`. It is blocked if it starts inside a part or finds too many. */
static struct landing drop_probe(struct character *character, vec3 start, float lowest) {
    struct collider *probe = &character->probe;
    if (!gather_for_probe(character, start, lowest) ||
        !collider_collide(probe, start, maxf(start.z - lowest, 0.0f), character->body.time))
        return (struct landing){.kind = LANDING_BLOCKED};
    for (uint32_t n = 0; n < probe->near_count; n++) {
        const uint32_t i = probe->near[n];
        if (probe->contacts.gap[i] < -0.02f * probe->shape.radius)
            return (struct landing){.kind = LANDING_BLOCKED};
    }

    const uint32_t index = lower_shape(NULL, probe, lowest);
    if (index == NO_CONTACT) return (struct landing){.kind = LANDING_NONE};
    return (struct landing){probe->contacts.kind[index] == CONTACT_FEET        ? LANDING_FACE
                            : probe->contacts.kind[index] == CONTACT_FOOT_CONE ? LANDING_BOUNDARY
                            : is_ground_contact(probe, index)                  ? LANDING_EDGE
                                                                               : LANDING_STEEP,
                            probe->feet, contact_normal(probe, index)};
}

/* The height of the face that the probe landed on, extrapolated to `position`. */
static float height_at(const struct landing *landing, vec3 position) {
    if (landing->kind != LANDING_FACE) return landing->feet.z;
    return landing->feet.z + vec_dot(gradient_of(landing->normal), vec_sub(position, landing->feet));
}

/* ---- Steps ---- */

/* The front of a possible step, as far as one contact shows it. */
struct riser {
    vec3 point, outward;
    vec3 feet;        /* from which the step's height is measured */
    float run;        /* how far the riser leans back per unit of height */
    float max_base;   /* the highest that walkable ground could rise between the feet and the point */
    bool is_edge;     /* the shape touches the riser's upper edge */
    bool is_boundary; /* the contact is with the boundary of a walkable face */
};

static float capped_slope(const struct character *character) {
    return minf(character->body.shape.slope_tangent, MAX_FOLLOWED_TANGENT);
}

/* A flight of tiny steps is really a slope, so an edge counts as a tread only within the slope limit. */
static bool is_tread(const struct character *character, const struct riser *riser,
                     const struct landing *landing) {
    const float slope = capped_slope(character);
    const float max_rise = probe_radius(character) * (slope + sqrtf(1.0f + slope * slope) - 1.0f);
    return landing->kind == LANDING_FACE ||
           (landing->kind == LANDING_EDGE &&
            (!riser->is_edge || landing->feet.z <= riser->point.z + max_rise));
}

/* Where to probe for a tread: just behind the contact, and then farther up a riser that leans back. */
struct tread_search {
    uint32_t count;
    vec3 positions[3];
    float lowest;
};

static struct tread_search plan_tread_search(const struct character *character, const struct riser *riser,
                                             float max_top) {
    const struct character_shape *shape = &character->body.shape;
    const float radius = probe_radius(character);
    const float start = minf(riser->max_base + character->step_height + radius * capped_slope(character),
                             riser->feet.z + shape->spine + 2.0f * (shape->radius - radius));
    const vec3 over = {riser->point.x, riser->point.y, start + touch_distance(character)};
    const float run = riser->run * maxf(max_top - riser->point.z, 0.0f);
    struct tread_search search = {.count = run > 2.0f * radius   ? 3
                                           : run > 0.1f * radius ? 2
                                                                 : 1,
                                  .lowest = riser->point.z - 2.0f * radius};
    for (uint32_t i = 0; i < search.count; i++) {
        const float distance = 0.9f * radius + (i > 0 ? run * (float)i / (float)(search.count - 1) : 0.0f);
        search.positions[i] = vec_add_scaled(over, riser->outward, -distance);
    }
    return search;
}

struct cross_section_point follow_slope(const struct step_params *params,
                                        const struct slope_segment *segments, uint32_t count,
                                        struct cross_section_point start) {
    const float max_seam = 2.0f * params->touch_distance;
    for (struct cross_section_point end = start, next = end;; end = next) {
        for (const struct slope_segment *segment = segments; segment < segments + count; segment++) {
            const struct cross_section_point low = segment->low, high = segment->high;
            if (low.z > end.z + max_seam || high.z <= maxf(next.z, end.z + max_seam)) continue;
            const float rise = high.z - low.z;
            const float miss =
                (low.along - end.along) * rise + (high.along - low.along) * maxf(end.z - low.z, 0.0f);
            if (fabsf(miss) <= max_seam * rise) next = high;
        }
        if (next.z == end.z) return end;
    }
}

/* Runs follow_slope in the vertical plane through a riser. Coordinates are relative to the riser's point. */
static struct cross_section_point trace_slope(const struct collider *collider, const struct riser *riser,
                                              struct cross_section_point start) {
    struct slope_segment segments[MAX_SLOPE_SEGMENTS];
    const uint32_t count = collider->view->kernels->cut_slopes(collider, riser->point,
                                                               vec_scale(riser->outward, -1.0f), segments);
    return follow_slope(collider->view->params, segments, count, start);
}

/* Returns whether every probe of the search would land on a slope that stops at `end`. */
static bool covers_search(const struct character *character, const struct riser *riser,
                          const struct tread_search *search, struct cross_section_point end) {
    const vec3 farthest = vec_sub(search->positions[search->count - 1], riser->point);
    return end.z > farthest.z || end.along > vec_planar_length(farthest) + probe_radius(character);
}

/* Most leaning risers are the base of a long slope or a wall, and showing that from their triangles is
 * cheaper than probing. If the slope continues beyond the body's triangles, the probe gathers the rest. */
static bool is_long_slope(struct character *character, const struct riser *riser,
                          const struct tread_search *search) {
    /* Only a probe finds a tread beside the cross-section, which a ledge-bound walker may need to escape. */
    if (character->view.needs_ledges || character->body.count == character->body.first_triangle) return false;
    const struct cross_section_point end =
        trace_slope(&character->body, riser, (struct cross_section_point){0.0f, 0.0f});
    if (covers_search(character, riser, search, end)) return true;
    if (end.z == 0.0f) return false;
    const vec3 top =
        vec_add_scaled(search->positions[0], riser->outward, 0.9f * probe_radius(character) - end.along);
    return vec_planar_length(vec_sub(top, character->body.feet)) > character->body.planar_limit &&
           gather_for_probe(character, top, riser->point.z + end.z) &&
           covers_search(character, riser, search, trace_slope(&character->probe, riser, end));
}

/* Probes nearer to the riser, for a step with nothing behind it, such as a thin rail. At the tip of a face
 * the probe may just miss the face and land on its boundary, which counts too. */
static bool probe_narrow_top(struct character *character, const struct riser *riser, vec3 start, float lowest,
                             struct landing *landing) {
    *landing = drop_probe(character, start, lowest);
    if (landing->kind == LANDING_BOUNDARY && riser->is_boundary)
        *landing = (struct landing){LANDING_EDGE, landing->feet, {0.0f, 0.0f, 1.0f}};
    return is_tread(character, riser, landing);
}

static bool probe_tread(struct character *character, const struct riser *riser, float max_top,
                        struct landing *landing) {
    const struct tread_search search = plan_tread_search(character, riser, max_top);
    if (is_long_slope(character, riser, &search)) return false;
    for (const vec3 *position = search.positions; position < search.positions + search.count; position++) {
        *landing = drop_probe(character, *position, search.lowest);
        if (is_tread(character, riser, landing)) return true;
        if (landing->kind == LANDING_BLOCKED) return false;
        /* A plank may slope only along its edge, so the threshold keeps rounding from deciding this. */
        if (landing->kind == LANDING_NONE || vec_dot(landing->normal, riser->outward) < MIN_SLOPE_NORMAL)
            return probe_narrow_top(character, riser,
                                    vec_add_scaled(*position, riser->outward, 0.6f * probe_radius(character)),
                                    search.lowest, landing);
    }
    return false;
}

/* Returns the height of the ground at the base of the riser, or -FAR_GAP if there is none. */
static float probe_base(struct character *character, const struct riser *riser) {
    const vec3 feet = riser->feet;
    const float radius = probe_radius(character), distance = vec_planar_length(vec_sub(riser->point, feet));
    const float back =
        1.5f * radius + (riser->is_edge ? 0.0f : riser->run * maxf(riser->point.z - feet.z, 0.0f));
    vec3 position = vec_add_scaled(riser->point, riser->outward, back);
    position.z = riser->max_base + touch_distance(character);
    const struct landing landing =
        drop_probe(character, position, feet.z - distance * capped_slope(character));
    return landing.kind == LANDING_FACE ? minf(height_at(&landing, riser->point), riser->max_base) : -FAR_GAP;
}

/* Returns false if the contact alone shows that it cannot be with a step. */
static bool describe_riser(const struct character *character, uint32_t index, vec3 feet,
                           struct riser *riser) {
    const struct collider *body = &character->body;
    const vec3 normal = contact_normal(body, index), point = contact_point(body, index);
    const uint32_t kind = body->contacts.kind[index];
    const float planar_part = vec_planar_length(normal);
    if (character->flies || overlap_of(character, index) || normal.z < -MIN_SLOPE_NORMAL ||
        (kind != CONTACT_FOOT_CONE && planar_part == 0.0f))
        return false;
    *riser = (struct riser){
        .point = point,
        .feet = feet,
        .outward = vec_planar_direction(kind == CONTACT_FOOT_CONE ? vec_sub(feet, point) : normal),
        .run = kind == CONTACT_FOOT_CONE ? 0.0f : minf(maxf(normal.z, 0.0f) / planar_part, MAX_RISER_RUN),
        .max_base = feet.z + vec_planar_length(vec_sub(point, feet)) * capped_slope(character),
        .is_boundary = kind == CONTACT_FOOT_CONE,
        .is_edge = kind != CONTACT_FACE && normal.z > MIN_SLOPE_NORMAL};
    const struct primitive *primitive = contact_primitive(body, index);
    const float top = primitive && is_static_prism(primitive)
                          ? (float)(primitive->centre[2] - character->view.origin[2]) + primitive->half.z
                          : point.z;
    return top <= riser->max_base + character->step_height + touch_distance(character);
}

/* Returns whether the body touches a wall above the step height, which rules out a step without a probe. A
 * wall that is set back by a tread's depth does not count, since there may be a step in front of it. */
static bool touches_above(const struct character *character, const struct riser *riser) {
    const struct collider *body = &character->body;
    const float max_top = riser->max_base + character->step_height + touch_distance(character);
    for (uint32_t n = 0; n < body->near_count; n++) {
        const uint32_t i = body->near[n];
        if (body->contacts.point[2][i] > max_top &&
            body->contacts.gap[i] < NEAR_GAP_RADII * body->shape.radius &&
            vec_dot(contact_normal(body, i), riser->outward) > 0.95f &&
            vec_dot(vec_sub(riser->point, contact_point(body, i)), riser->outward) <
                2.0f * probe_radius(character))
            return true;
    }
    return false;
}

/* Feet that are almost exactly on a boundary can stand there, whatever a probe finds behind it. */
static bool is_boundary_underfoot(const struct character *character, const struct riser *riser) {
    return riser->is_boundary && vec_length(vec_sub(riser->point, character->body.feet)) <
                                     UNDERFOOT_TOUCH_DISTANCES * touch_distance(character);
}

/* Probes for a tread behind the contact, and checks that it is within the step height of its base. */
static bool measure_step(struct character *character, uint32_t index, vec3 feet, vec3 gradient,
                         struct tread *tread) {
    struct riser riser;
    if (!describe_riser(character, index, feet, &riser) || touches_above(character, &riser)) return false;
    const float step = character->step_height + touch_distance(character),
                rise = vec_dot(gradient, vec_sub(riser.point, feet));
    struct landing top;
    if (!probe_tread(character, &riser, feet.z + rise + step, &top)) {
        *tread = (struct tread){riser.point.z, {0.0f, 0.0f, 1.0f}};
        return is_boundary_underfoot(character, &riser);
    }

    /* A sloping tread is extrapolated only to its own front, since the riser's point may be far away. */
    const vec3 edge = vec_add_scaled(top.feet, riser.outward, 0.9f * probe_radius(character));
    *tread = (struct tread){maxf(height_at(&top, edge), riser.point.z), top.normal};
    const float expected_base = feet.z + minf(rise, 0.0f);
    if (tread->height <= expected_base + step) return true;
    const float base = probe_base(character, &riser);
    return base != -FAR_GAP && tread->height <= base + step;
}

bool find_tread(struct character *character, uint32_t index, vec3 gradient, struct tread *tread) {
    return measure_step(character, index, character->body.feet, gradient, tread);
}

bool find_tread_from_edge(struct character *character, uint32_t index, float height, struct tread *tread) {
    vec3 feet = character->body.feet;
    feet.z = maxf(feet.z, height);
    return measure_step(character, index, feet, VEC_ZERO, tread);
}

/* ---- Grooves ---- */

float max_groove_sine(const struct character_shape *shape) { return GROOVE_SLOPE_SHARE * slope_sine(shape); }

/* Projects unit gravity onto the planes. What remains points down the crease, and its length is the sine of
 * the crease's slope. The planes' total reaction is the groove's normal. */
bool find_groove(const struct half_space *planes, uint32_t count, float max_sine, struct half_space *groove) {
    const vec3 down = {0.0f, 0.0f, -1.0f};
    struct half_space directions[MAX_SOLVER_PLANES];
    for (uint32_t i = 0; i < count; i++) directions[i] = (struct half_space){planes[i].normal, 0.0f};
    struct plane_solution slide;
    if (count < 2 || !solve_planes(directions, count, down, 1e-6f, &slide) || slide.active_count < 2 ||
        vec_length(slide.point) > max_sine + GROOVE_SINE_SLACK)
        return false;

    float weights[3], offset = 0.0f;
    plane_weights(directions, down, &slide, weights);
    for (uint32_t i = 0; i < slide.active_count; i++) offset += weights[i] * planes[slide.active[i]].offset;
    const vec3 reaction = vec_sub(slide.point, down);
    const float scale = 1.0f / vec_length(reaction);
    *groove = (struct half_space){vec_scale(reaction, scale), offset * scale};
    return true;
}

bool forms_groove(const struct character_shape *shape, vec3 a, vec3 b) {
    struct half_space groove;
    return a.z + b.z > 0.0f &&
           find_groove((struct half_space[2]){{a, 0.0f}, {b, 0.0f}}, 2, max_groove_sine(shape), &groove);
}

static bool rests_in_groove(const struct collider *body, vec3 *normal) {
    uint32_t indices[MAX_SOLVER_PLANES];
    struct half_space planes[MAX_SOLVER_PLANES], groove;
    const uint32_t count = list_touching(body, GROOVE_GAP_RADII * body->shape.radius, false, indices);
    for (uint32_t i = 0; i < count; i++)
        planes[i] = (struct half_space){contact_normal(body, indices[i]), 0.0f};
    if (!find_groove(planes, count, max_groove_sine(&body->shape), &groove)) return false;
    *normal = groove.normal;
    return true;
}

/* ---- Support ---- */

/* Where triangles meet, rounding decides which is nearest, and they may disagree about a tread. So the
 * character stands if any contact that it rests on is a step. */
static bool rests_on_step(struct character *character, uint32_t nearest, vec3 *normal) {
    const struct collider *body = &character->body;
    const vec3 no_gradient = {0.0f, 0.0f, 0.0f};
    struct tread tread;
    if (find_tread(character, nearest, no_gradient, &tread)) {
        *normal = tread.normal;
        return true;
    }
    struct contact_choice step = {NO_CONTACT, FAR_GAP};
    for (uint32_t n = 0; n < body->near_count; n++) {
        const uint32_t i = body->near[n];
        const bool rests = body->contacts.gap[i] < 3.0f * character_slop(character) &&
                           body->contacts.normal[2][i] > MIN_SUPPORT_NORMAL;
        const bool is_duplicate = body->contacts.kind[i] == body->contacts.kind[nearest] &&
                                  vec_dot(contact_normal(body, i), contact_normal(body, nearest)) > 0.99999f;
        if (!rests || is_duplicate || !find_tread(character, i, no_gradient, &tread)) continue;
        choose_min(body, &step, i, body->contacts.gap[i]);
        if (step.index == i) *normal = tread.normal;
    }
    return step.index != NO_CONTACT;
}

struct support find_support(struct character *character, float drop) {
    struct collider *body = &character->body;
    const uint32_t index = lower_shape(character, body, body->feet.z - drop);
    if (index == NO_CONTACT) return (struct support){.kind = SUPPORT_NONE};
    struct support support = support_on(body, index, body->feet.z);
    if (is_ground_contact(body, index)) return support;
    if (character->flies) return (struct support){.kind = SUPPORT_NONE};

    if (rests_on_step(character, index, &support.normal)) return support;
    support.kind = rests_in_groove(body, &support.normal) ? SUPPORT_GROOVE
                   : support.normal.z >= MIN_SLOPE_NORMAL ? SUPPORT_STEEP
                                                          : SUPPORT_NONE;
    support.contact.normal = support.normal;
    return support;
}

/* A wall within NEAR_GAP_RADII can decide whether an edge is a step. This gathers again if the feet are so
 * near the limit of the gathered range that they could miss a wall that the next frame will find. */
static bool collide_with_near_gap(struct character *character, float drop) {
    struct collider *body = &character->body;
    const float near_gap = NEAR_GAP_RADII * body->shape.radius;
    if (body->planar_limit - body->shape.radius >= near_gap) return true;
    const vec3 feet = body->feet;
    const struct collider_range range = range_around(body, feet, 2.0f * near_gap, 2.0f * near_gap, drop);
    return collider_gather(body, &range) && character_collide(character, feet, drop, body->time);
}

struct support keep_support(struct character *character, float drop) {
    const struct collider *body = &character->body;
    if (character->view.needs_ledges && !collide_with_near_gap(character, drop))
        return (struct support){.kind = SUPPORT_NONE};
    struct support support = find_support(character, drop);
    const uint32_t face = body->face;
    if (support.kind != SUPPORT_STEEP || face == NO_CONTACT || body->contacts.kind[face] != CONTACT_FEET ||
        body->contacts.gap[face] > NEAR_GAP_RADII * body->shape.radius)
        return support;
    support.kind = SUPPORT_EDGE;
    support.normal = support.contact.normal = contact_normal(body, face);
    return support;
}

struct support find_support_again(struct character *character, float drop) {
    static const vec3 offsets[] = {{1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}, {0, 0, 1}};
    struct collider *body = &character->body;
    const vec3 feet = body->feet;
    struct support support = keep_support(character, drop);
    if (is_standing(&support) || !character->view.needs_ledges) return support;
    for (uint32_t i = 0; i < sizeof offsets / sizeof *offsets; i++) {
        const vec3 shifted = vec_add_scaled(feet, offsets[i], character_slop(character));
        if (!character_collide(character, shifted, drop, body->time)) break;
        support = keep_support(character, drop);
        if (!is_standing(&support) || fabsf(support.height - feet.z) > touch_distance(character)) continue;
        collider_shift(body, feet);
        support.height = feet.z;
        return support;
    }
    return character_collide(character, feet, drop, body->time) ? find_support(character, drop)
                                                                : (struct support){.kind = SUPPORT_NONE};
}

/* ---- Ledges ---- */

/* Finds the nearest boundary whose height is within the step height plus a radius of the feet. */
static bool find_boundary(const struct character *character, struct ledge *ledge) {
    const struct collider *body = &character->body;
    const float step = character->step_height + body->shape.radius;
    struct contact_choice nearest = {NO_CONTACT, body->shape.radius + step};
    ledge->touches = false;
    for (uint32_t i = 0; i < body->count; i++) {
        vec3 point;
        if (body->contacts.gap[i] >= FAR_GAP || body->contacts.kind[i] == CONTACT_FEET ||
            !collider_walkable_point(body, i, &point) || fabsf(point.z - body->feet.z) > step)
            continue;
        ledge->touches |= body->contacts.gap[i] < NEAR_GAP_RADII * body->shape.radius;
        const float distance = vec_planar_length(vec_sub(point, body->feet)),
                    off_slope = fabsf(point.z - body->feet.z) - distance * body->shape.slope_tangent;
        choose_min(body, &nearest, i, distance + 0.1f * maxf(off_slope, 0.0f));
        if (nearest.index != i) continue;
        ledge->point = point;
    }
    if (nearest.index == NO_CONTACT) return false;

    /* The lower sphere may rest on the steep face just beyond the boundary, so this goes by distance. */
    const float radius = body->shape.radius;
    ledge->supports = vec_length(vec_sub(vec_raised(body->feet, radius), ledge->point)) <
                          (1.0f + NEAR_GAP_RADII) * radius &&
                      ledge->point.z <= body->feet.z + character->step_height;
    return true;
}

/* Ground may continue past a bevel, or past a gap that is too narrow to fall through. A rail or a ridge
 * counts too, unless it is within the probe's radius, where it may be the boundary itself. A steep face that
 * rises away from the boundary is the far side of a groove. */
static bool has_ground_beyond(struct character *character, const struct ledge *ledge) {
    const struct character_shape *shape = &character->body.shape;
    const float step = character->step_height + touch_distance(character);
    const float farthest =
        minf(step / maxf(shape->slope_tangent, TINY_LENGTH) + probe_radius(character), 1.5f * shape->radius);
    for (uint32_t halves = 1; halves <= 2; halves++) {
        const float distance = 0.5f * (float)halves * farthest;
        const vec3 position = vec_add_scaled(ledge->point, ledge->outward, distance);
        const struct landing landing = drop_probe(character, vec_raised(position, step), position.z - step);
        if (landing.kind == LANDING_FACE ||
            (landing.kind == LANDING_EDGE && distance > probe_radius(character)) ||
            (landing.kind == LANDING_STEEP && vec_dot(landing.normal, ledge->outward) < 0.0f))
            return true;
    }
    return false;
}

bool find_ledge(struct character *character, struct ledge *ledge) {
    const struct collider *body = &character->body;
    const float touch = touch_distance(character),
                face = body->face != NO_CONTACT ? body->contacts.point[2][body->face] : -FAR_GAP;
    if (face >= body->feet.z - touch || !find_boundary(character, ledge) ||
        face >= ledge->point.z - character->step_height - touch)
        return false;
    const vec3 offset = vec_sub(body->feet, ledge->point);
    if (vec_planar_length(offset) < 0.01f * touch) return false;
    ledge->outward = vec_planar_direction(offset);
    return !has_ground_beyond(character, ledge);
}
