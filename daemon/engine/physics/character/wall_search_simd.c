/* The narrow phase for walkers that stand on known ground and have other geometry nearby, with a walker in
 * each lane.
 *
 * Every part is convex, so its contact plane separates it from the walker for the whole frame. The planes of
 * up to two walls that are too tall to be steps become wall lines, and the other planes limit the clearance.
 * A walker that touches anything else is left to the character controller. An edge that supports the walker
 * at a walkable and gentle angle counts as its ground. On any other edge, the controller moves the walker
 * once, at the end of the frame.
 *
 * A walker's range is how far it is expected to move in the frame. A gentle face slopes by at most 49
 * degrees, and a boundary is an edge where a gentle surface ends. A tread is the top of a step. A groove is a
 * V of two steep faces that together support the walker. contact_cache.h and walkable.h define the other
 * terms. */
#include "daemon/engine/physics/character/ground_simd.h"
#include "daemon/engine/physics/geometry/level.h"
#include "daemon/engine/physics/geometry/triangles_simd.h"

/* A line extends past the end of its wall, and would deflect a walker that was about to clear the corner. So
 * a wall that is not yet touched gets a line only if it is a face, and the walker's range is under this. */
#define SPECULATIVE_RANGE_RADII 0.5f

struct walkers {
    const struct crowd *crowd;
    const struct near_walker *sources[LANE_COUNT];
    double origins[3][GROUP_SLOTS];
    struct split_positions feet;
    struct capsule_sizes capsule;
    lanes range, slope, step_height, slope_cosine, slope_tangent, friction;
    lanes gradient[2];
    lanes max_path; /* the longest path within the range, including the slope */
    words mask, counts, may_stand_on_edge;
    words follows_edge; /* the fast path can compute the walker's height on its edge */
};

/* The contact of each walker with one of its candidate parts. */
struct candidate_contacts {
    struct triangle_contacts contacts; /* the gap is FAR_GAP if there is no contact within reach */
    lanes3 corners[3];                 /* of a triangle */
    lanes top;                         /* the part rises at least this high without a tread */
    words id, refs, is_primitive;
    words is_touching; /* a moving primitive that may reach the walker where it stands */
    words is_steep;    /* a triangle that is too steep to walk on */
    words is_under;    /* a triangle wholly under the ground plane, which the controller would hide */
};

struct wall_choice {
    words is_found, candidate, id;
    lanes score, gap, top;
    lanes3 normal, point;
};

struct wall_search {
    struct walkers walkers;
    uint32_t candidate_count;
    words needs_controller;
    words touches_moving; /* the controller must move these walkers at the end of the frame */
    struct candidate_contacts candidates[MAX_CANDIDATES];
};

/* ---- Contacts ---- */

/* Lanes beyond `count` repeat the last walker, with no candidates. */
INLINE void load_walkers(const struct crowd *crowd, const struct near_walkers *all, const uint16_t *order,
                         uint32_t count, struct walkers *walkers) {
    float radii[LANE_COUNT], ranges[LANE_COUNT], slopes[LANE_COUNT], gradients[2][LANE_COUNT];
    uint32_t slots[LANE_COUNT], counts[LANE_COUNT], may_stand_on_edge[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        const struct near_walker *source = &all->list[order[lane < count ? lane : count - 1]];
        walkers->sources[lane] = source;
        slots[lane] = source->slot;
        counts[lane] = lane < count ? source->count : 0;
        slopes[lane] = source->slope;
        gradients[0][lane] = source->gradient[0];
        gradients[1][lane] = source->gradient[1];
        may_stand_on_edge[lane] = source->may_stand_on_edge;
        radii[lane] = *START(crowd, source->slot, radius);
        ranges[lane] = *GROUND(crowd, source->slot, limit);
        for (uint32_t axis = 0; axis < 3; axis++)
            walkers->origins[axis][lane] = *START(crowd, source->slot, feet[axis]);
    }
    lanes spine_traits[2];
    LOAD_ROWS2(crowd->slots.spine_traits, slots, spine_traits);
    const struct body_params body = load_body_params(crowd, lanes_bits(spine_traits[1]));
    walkers->crowd = crowd;
    walkers->feet = split_positions(&crowd->params, (const double(*)[GROUP_SLOTS])walkers->origins, 0);
    walkers->capsule = (struct capsule_sizes){lanes_load(radii), spine_traits[0]};
    walkers->range = lanes_load(ranges);
    walkers->slope = lanes_load(slopes);
    walkers->gradient[0] = lanes_load(gradients[0]);
    walkers->gradient[1] = lanes_load(gradients[1]);
    walkers->max_path = walkers->range * lanes_sqrt(1.0f + walkers->slope * walkers->slope);
    walkers->step_height =
        lanes_min(body.step_height, MAX_STEP_SHARE * (spine_traits[0] + 2.0f * lanes_load(radii)));
    walkers->slope_cosine = body.walkable_cosine;
    walkers->slope_tangent = body.walkable_tangent;
    walkers->friction = load_surface(crowd, lanes_bits(spine_traits[1])).friction;
    walkers->mask = body.mask;
    walkers->counts = words_load(counts);
    walkers->may_stand_on_edge = 0U - words_load(may_stand_on_edge);
    walkers->follows_edge = words_splat(0);
}

/* Gives face contacts the exact face normal. Rounding tilts the normal at an internal edge, which would leave
 * the rest of the wall in front of the contact plane. */
INLINE void snap_to_faces(const struct capsule_sizes *capsule, const struct triangles *triangles,
                          words chosen, struct triangle_contacts *contacts) {
    chosen &= words_equal(contacts->kind, words_splat(CONTACT_FACE));
    const lanes side =
        lanes_select(lanes_under(dot3(contacts->normal, triangles->normal), 0.0f), -lanes_one(), lanes_one());
    contacts->normal = select3(chosen, scale3(triangles->normal, side), contacts->normal);
    contacts->gap = lanes_select(chosen, gap_to_planes(capsule, triangles), contacts->gap);
}

/* A gentle ceiling may slope down from a boundary or a steep triangle above the head. To allow for that, the
 * gap is measured to the cone of that slope which fits over the capsule. Returns how much this removes. */
INLINE lanes ceiling_allowance(lanes radius, lanes3 normal) {
    return radius * lanes_max_zero(normal.z * (-1.0f / GENTLE_COSINE) - 1.0f);
}

/* How far such a ceiling can descend per unit of the walker's movement. */
INLINE lanes ceiling_slope(lanes3 normal) { return lanes_max_zero(-normal.z) * GENTLE_TANGENT; }

INLINE lanes max_projection(const lanes3 corners[3], lanes3 direction) {
    return max3(dot3(direction, corners[0]), dot3(direction, corners[1]), dot3(direction, corners[2]));
}

INLINE void collide_triangles(const struct walkers *walkers, words chosen,
                              struct candidate_contacts *candidate) {
    const words is_boundary = words_equal(candidate->refs >> PART_KIND_SHIFT, words_splat(PART_BOUNDARY));
    const words index = candidate->refs & PART_INDEX_MASK;
    const struct level_triangles loaded = load_level_triangles(
        walkers->crowd, words_select(is_boundary, index >> BOUNDARY_TRIANGLE_SHIFT, index), &walkers->feet,
        chosen);
    const struct triangles *triangles = &loaded.triangles;
    const struct edge_parameters edge_fractions = nearest_from_above(triangles);
    /* ceiling_allowance needs a convex part, which a triangle's boundary edges together are not. So a
     * triangle above the upper sphere is collided whole. */
    const lanes upper_centre = walkers->capsule.radius + walkers->capsule.spine;
    const words is_whole =
        ~is_boundary | lanes_under(triangles->height + triangles->normal.z * upper_centre, 0.0f);
    const struct nearest_points nearest =
        nearest_on_edges(&walkers->capsule, triangles, &edge_fractions, candidate->refs | is_whole);
    struct triangle_contacts contacts = capsule_contacts(&walkers->capsule, triangles, nearest, is_whole);
    snap_to_faces(&walkers->capsule, triangles, is_whole, &contacts);
    contacts.gap -= ceiling_allowance(walkers->capsule.radius, contacts.normal);
    contacts.gap = lanes_select(
        chosen & words_have_any(loaded.layer, walkers->mask) &
            lanes_less(contacts.gap, walkers->max_path + walkers->range * ceiling_slope(contacts.normal)),
        contacts.gap, lanes_splat(FAR_GAP));
    candidate->contacts = contacts;
    candidate->top = contacts.point.z;
    candidate->id = loaded.id;
    const lanes3 up = {-walkers->gradient[0], -walkers->gradient[1], lanes_one()};
    candidate->is_under =
        chosen & ~walkers->may_stand_on_edge &
        lanes_under(max_projection(triangles->corners, up), 0.5f * crack_width(&walkers->crowd->params));
    candidate->is_steep = chosen & words_have_any(loaded.layer, walkers->mask) &
                          lanes_less(triangles->normal.z, walkers->slope_cosine);
    for (uint32_t i = 0; i < 3; i++) candidate->corners[i] = triangles->corners[i];
}

INLINE void origin_of(const struct walkers *walkers, uint32_t lane, double origin[3]) {
    for (uint32_t axis = 0; axis < 3; axis++) origin[axis] = walkers->origins[axis][lane];
}

INLINE struct character_shape shape_in(const struct walkers *walkers, uint32_t lane) {
    return (struct character_shape){
        float_in(&walkers->capsule.radius, lane), float_in(&walkers->capsule.spine, lane),
        float_in(&walkers->slope_cosine, lane), float_in(&walkers->slope_tangent, lane)};
}

/* Returns a height up to which the primitive has no tread. If a convex primitive contains a point just behind
 * the contact plane, it rises all the way to that point, so a sloping side is tested at the step height. */
static float top_of_primitive(const struct walkers *walkers, uint32_t lane,
                              const struct posed_primitive *posed, const struct part_contact *contact) {
    if (is_static_prism(posed->primitive)) return posed->centre.z + posed->primitive->half.z;
    const float touch = walkers->crowd->params.touch_distance,
                planar_part = vec_planar_length(contact->normal);
    const float step_height = float_in(&walkers->step_height, lane);
    const float top =
        vec_planar_length(contact->point) * float_in(&walkers->slope, lane) + step_height + 2.0f * touch;
    if (contact->point.z >= top ||
        planar_part <= maxf(contact->normal.z * float_in(&walkers->slope_tangent, lane), MIN_SLOPE_NORMAL))
        return contact->point.z;
    const float run = (top - contact->point.z) * contact->normal.z / planar_part + 0.1f * step_height;
    vec3 behind = vec_add_scaled(contact->point, contact->normal, -run / planar_part);
    behind.z = top;
    return vec_length(offset_from_primitive(posed, behind)) == 0.0f ? top : contact->point.z;
}

/* An upper bound on how far a primitive's contact plane approaches the walker in this frame. It is exact for
 * a vertical side that does not rotate, and is then negative if the side moves away. */
static float approach_of(const struct step_params *params, const struct primitive *primitive, vec3 normal) {
    if (fabsf(normal.z) >= VERTICAL_WALL_NORMAL_Z || vec_dot(primitive->spin, primitive->spin) > 0.0f)
        return primitive_top_speed(primitive) * params->dt;
    const float approach = vec_dot(normal, primitive->velocity) * params->dt;
    return fabsf(approach) < params->fixed_unit ? 0.0f : approach;
}

/* A primitive that moves fast, or could drag the walker by friction, is reported as a deep overlap, which
 * sends the walker to the controller. One that only slides past counts as static. Any other moving one that
 * stays out of touch gets its gap at the end of the frame, and cannot be a wall. */
static void collide_primitive(const struct walkers *walkers, uint32_t lane, const struct primitive *primitive,
                              struct candidate_contacts *candidate) {
    double origin[3];
    origin_of(walkers, lane, origin);
    struct posed_primitive posed;
    pose_primitive(&posed, primitive, origin, 0.0f);
    const struct character_shape shape = shape_in(walkers, lane);
    const struct part_contact contact = primitive_contact(&posed, &shape, VEC_ZERO);
    const struct step_params *params = &walkers->crowd->params;
    const float travel = primitive_top_speed(primitive) * params->dt;
    if (contact.gap - travel >= float_in(&walkers->max_path, lane)) return;

    const float approach = primitive->moving ? approach_of(params, primitive, contact.normal) : 0.0f;
    const bool is_touching = approach > 0.0f && contact.gap - approach < LINE_GAP_RADII * shape.radius;
    const float gap =
        is_touching || contact.gap < -params->touch_distance ? contact.gap : contact.gap - approach;
    const float max_travel =
        float_in(&walkers->friction, lane) > 0.0f ? 0.0f : SLOW_PART_RADII * shape.radius;
    set_float_in(&candidate->contacts.gap, lane, travel > max_travel ? -FAR_GAP : gap);
    set_vector_in(&candidate->contacts.normal, lane, contact.normal);
    set_vector_in(&candidate->contacts.point, lane, contact.point);
    set_word_in(&candidate->contacts.kind, lane, contact.kind);
    set_word_in(&candidate->id, lane, primitive->id);
    set_word_in(&candidate->is_touching, lane, 0U - is_touching);
    const bool may_be_wall =
        contact.kind != CONTACT_INSIDE &&
        (is_touching ? !is_receding(contact.normal, primitive_point_velocity(&posed, contact.point, 0.0f))
                     : approach == 0.0f);
    set_float_in(&candidate->top, lane,
                 may_be_wall ? top_of_primitive(walkers, lane, &posed, &contact) : -FAR_GAP);
}

NEVER_INLINE static void collide_primitives(const struct walkers *walkers, uint32_t chosen,
                                            struct candidate_contacts *candidate) {
    FOR_EACH_BIT (lane, chosen) {
        const struct primitive *primitive =
            primitive_at(&walkers->crowd->geometry, word_in(&candidate->refs, lane));
        if (primitive->layer & word_in(&walkers->mask, lane))
            collide_primitive(walkers, lane, primitive, candidate);
    }
}

INLINE void collide_candidate(const struct walkers *walkers, uint32_t index,
                              struct candidate_contacts *candidate) {
    uint32_t refs[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) refs[lane] = walkers->sources[lane]->refs[index];
    const words listed = words_less(words_splat(index), walkers->counts),
                kind = words_load(refs) >> PART_KIND_SHIFT;
    const words is_primitive = listed & (words_equal(kind, words_splat(PART_PRIMITIVE)) |
                                         words_equal(kind, words_splat(PART_OBSTACLE)));
    if (!mask_any(listed & ~is_primitive))
        *candidate = (struct candidate_contacts){.contacts.gap = lanes_splat(FAR_GAP)};
    candidate->refs = words_load(refs);
    candidate->is_primitive = is_primitive;
    candidate->is_touching = words_splat(0);
    if (mask_any(listed & ~is_primitive)) collide_triangles(walkers, listed & ~is_primitive, candidate);
    if (mask_any(is_primitive)) collide_primitives(walkers, mask_bits(is_primitive), candidate);
}

/* ---- Edges ---- */

struct edge_choice {
    words is_found, id, is_steep;
    lanes3 normal, point, corners[3];
    lanes3 across; /* the horizontal unit vector away from the edge, on the walker's side */
    lanes slack;   /* how far the walker can move before it may pass an end of the edge */
};

/* Among the triangles that touch each walker from below, chooses the one with the most vertical normal. */
INLINE struct edge_choice choose_edge(const struct wall_search *search) {
    const float flush = crack_width(&search->walkers.crowd->params);
    struct edge_choice best = {.normal.z = lanes_splat(MIN_SLOPE_NORMAL)};
    for (uint32_t i = 0; i < search->candidate_count && mask_any(search->walkers.may_stand_on_edge); i++) {
        const struct candidate_contacts *candidate = &search->candidates[i];
        const struct triangle_contacts *contacts = &candidate->contacts;
        const words better = search->walkers.may_stand_on_edge &
                             lanes_under(lanes_abs(contacts->gap), flush) & ~candidate->is_primitive &
                             lanes_less(best.normal.z, contacts->normal.z);
        if (!mask_any(better)) continue;
        best.is_found |= better;
        best.id = words_select(better, candidate->id, best.id);
        best.is_steep = words_select(better, candidate->is_steep, best.is_steep);
        best.normal = select3(better, contacts->normal, best.normal);
        best.point = select3(better, contacts->point, best.point);
        for (uint32_t k = 0; k < 3; k++)
            best.corners[k] = select3(better, candidate->corners[k], best.corners[k]);
    }
    return best;
}

/* The edge is the triangle's side opposite the corner that is lowest along the normal. The slack is zero if
 * the contact is at a corner. */
INLINE void measure_edge(struct edge_choice *edge) {
    const lanes3 *corners = edge->corners;
    const lanes heights[3] = {dot3(edge->normal, corners[0]), dot3(edge->normal, corners[1]),
                              dot3(edge->normal, corners[2])};
    const lanes lowest = min3(heights[0], heights[1], heights[2]);
    const words omits_first = lanes_equal(heights[0], lowest);
    const lanes3 from = select3(omits_first, corners[1], corners[0]),
                 to = select3(omits_first | lanes_equal(heights[1], lowest), corners[2], corners[1]);
    const lanes3 perpendicular = {from.y - to.y, to.x - from.x, lanes_zero()};
    const lanes side =
        lanes_select(lanes_under(dot_of(true, perpendicular, edge->normal), 0.0f), -lanes_one(), lanes_one());
    edge->across = scale3(perpendicular, side / lanes_at_least(length_of(true, perpendicular), TINY_LENGTH));
    /* The edge may slope, so only this fraction of its length is sure to be horizontal. */
    edge->slack = lanes_min(length3(sub3(from, edge->point)), length3(sub3(to, edge->point))) * GENTLE_COSINE;
}

/* Hides the triangles that stay behind the contact plane, which turns about the edge as the walker moves. A
 * triangle that is behind the plane at both ends of the range is behind it throughout. */
INLINE void hide_under_edge(struct wall_search *search, words chosen, const struct edge_choice *edge) {
    const struct walkers *walkers = &search->walkers;
    const struct edges edges = {edge->normal, edge->across, walkers->capsule.radius};
    const lanes3 top_normal = normal_on_top(&edges);
    const lanes sine = roll_sine(&edges), turn = walkers->range / edges.radius;
    const lanes max_sine = cosine_from(min_edge_normal(walkers->slope_cosine));
    const lanes3 upper = normal_at_roll(&edges, top_normal, lanes_max_zero(sine - turn)),
                 lower = normal_at_roll(&edges, top_normal, lanes_min(sine + turn, max_sine));
    const float crack = crack_width(&walkers->crowd->params);
    for (struct candidate_contacts *candidate = search->candidates;
         candidate < search->candidates + search->candidate_count; candidate++) {
        const words others =
            chosen & ~candidate->is_primitive & lanes_under(candidate->contacts.gap, FAR_GAP);
        if (!mask_any(others)) continue;
        const words is_hidden =
            others & lanes_less(max_projection(candidate->corners, upper), dot3(upper, edge->point) + crack) &
            lanes_less(max_projection(candidate->corners, lower), dot3(lower, edge->point) + crack);
        candidate->contacts.gap = lanes_select(is_hidden, lanes_splat(FAR_GAP), candidate->contacts.gap);
    }
}

/* An edge that supports a walker at a walkable angle becomes its ground, with the contact plane as the ground
 * plane. Any other edge may be a step, which only the controller can decide. */
INLINE void follow_edges(struct wall_search *search, struct edge_choice *edge) {
    struct walkers *walkers = &search->walkers;
    const words chosen = edge->is_found & edge->is_steep &
                         lanes_less(min_edge_normal(walkers->slope_cosine), edge->normal.z) &
                         lanes_less(edge->point.z + walkers->max_path, walkers->step_height);
    if (!mask_any(chosen)) return;
    measure_edge(edge);
    hide_under_edge(search, chosen, edge);
    walkers->follows_edge = chosen;
    walkers->gradient[0] = lanes_select(chosen, -edge->normal.x / edge->normal.z, walkers->gradient[0]);
    walkers->gradient[1] = lanes_select(chosen, -edge->normal.y / edge->normal.z, walkers->gradient[1]);
}

/* ---- Wall lines ---- */

/* Returns where a part is too tall to be a step, even if the ground rises toward it at `slope`. */
INLINE words is_too_tall(const struct walkers *walkers, lanes3 point, lanes top, lanes slope) {
    return lanes_less(
        length_of(true, point) * slope + walkers->step_height + walkers->crowd->params.touch_distance, top);
}

/* On an edge that only the controller can follow, the height is unknown, so a wall must be vertical. */
INLINE words can_be_line(const struct walkers *walkers, const struct triangle_contacts *contacts) {
    const lanes radius = walkers->capsule.radius, abs_normal_z = lanes_abs(contacts->normal.z);
    const words may_speculate = lanes_less(walkers->range, SPECULATIVE_RANGE_RADII * radius) &
                                words_equal(contacts->kind, words_splat(CONTACT_FACE));
    const lanes max_gap = lanes_select(may_speculate, walkers->range, LINE_GAP_RADII * radius);
    const words may_lean =
        (~walkers->may_stand_on_edge | walkers->follows_edge) &
        lanes_less(abs_normal_z, lanes_at_most(walkers->slope_cosine, GENTLE_COSINE)) &
        lanes_over(contacts->gap, -2.0f * SLOP_SHARE * walkers->crowd->params.touch_distance);
    return lanes_less(contacts->gap, max_gap) &
           (lanes_under(abs_normal_z, VERTICAL_WALL_NORMAL_Z) | may_lean) &
           ~words_equal(contacts->kind, words_splat(CONTACT_FOOT_CONE));
}

INLINE words is_less3(lanes3 a, lanes3 b) {
    const words by_y = lanes_less(a.y, b.y) | (lanes_equal(a.y, b.y) & lanes_less(a.z, b.z));
    return lanes_less(a.x, b.x) | (lanes_equal(a.x, b.x) & by_y);
}

/* Chooses the nearest wall. Flush ones are ordered tall first, then faces, then by id and normal. */
INLINE struct wall_choice choose_wall(const struct wall_search *search) {
    const float slop = SLOP_SHARE * search->walkers.crowd->params.touch_distance;
    struct wall_choice best = {.score = lanes_splat(FAR_GAP)};
    for (uint32_t i = 0; i < search->candidate_count; i++) {
        const struct candidate_contacts *candidate = &search->candidates[i];
        const struct triangle_contacts *contacts = &candidate->contacts;
        if (!mask_any(lanes_under(contacts->gap, FAR_GAP))) continue;
        const words is_tall =
            is_too_tall(&search->walkers, contacts->point, candidate->top, search->walkers.slope);
        const lanes score =
            contacts->gap - lanes_where(is_tall, lanes_splat(2.0f * slop)) -
            lanes_where(words_equal(contacts->kind, words_splat(CONTACT_FACE)), lanes_splat(slop));
        const words wins_tie =
            words_less_unsigned(candidate->id, best.id) |
            (words_equal(candidate->id, best.id) & is_less3(contacts->normal, best.normal));
        const words better = can_be_line(&search->walkers, contacts) & (is_tall | candidate->is_steep) &
                             ~candidate->is_under &
                             (lanes_less(score, best.score) | (lanes_equal(score, best.score) & wins_tie));
        best = (struct wall_choice){best.is_found | better,
                                    words_select(better, words_splat(i), best.candidate),
                                    words_select(better, candidate->id, best.id),
                                    lanes_select(better, score, best.score),
                                    lanes_select(better, contacts->gap, best.gap),
                                    lanes_select(better, candidate->top, best.top),
                                    select3(better, contacts->normal, best.normal),
                                    select3(better, contacts->point, best.point)};
    }
    return best;
}

/* Raises the top of each chosen wall to where the steep triangles above its contact point end. */
NEVER_INLINE static void extend_wall_tops(const struct wall_search *search, words chosen,
                                          struct wall_choice *wall) {
    const lanes3 inward =
        scale3(wall->normal, -1.0f / lanes_at_least(length_of(true, wall->normal), TINY_LENGTH));
    struct slope_segment segments[LANE_COUNT][MAX_CANDIDATES];
    uint32_t counts[LANE_COUNT] = {0};
    for (const struct candidate_contacts *candidate = search->candidates;
         candidate < search->candidates + search->candidate_count; candidate++) {
        if (!mask_any(chosen & candidate->is_steep)) continue;
        const lanes3 corners[3] = {sub3(candidate->corners[0], wall->point),
                                   sub3(candidate->corners[1], wall->point),
                                   sub3(candidate->corners[2], wall->point)};
        const struct slope_segments cut = cut_triangles(corners, inward);
        FOR_EACH_BIT (lane, mask_bits(chosen & candidate->is_steep & lanes_over(cut.high.z, 0.0f)))
            segments[lane][counts[lane]++] = segment_in(&cut, lane);
    }
    FOR_EACH_BIT (lane, mask_bits(chosen)) {
        const struct cross_section_point end =
            follow_slope(&search->walkers.crowd->params, segments[lane], counts[lane],
                         (struct cross_section_point){0.0f, 0.0f});
        set_float_in(&wall->top, lane, float_in(&wall->point.z, lane) + end.z);
    }
}

/* Finds the nearest contact that can be a line, provided that it is too tall to be a step. */
INLINE struct wall_choice find_wall(const struct wall_search *search) {
    const struct walkers *walkers = &search->walkers;
    struct wall_choice wall = choose_wall(search);
    const words is_low = wall.is_found & ~is_too_tall(walkers, wall.point, wall.top, walkers->slope);
    if (!mask_any(is_low)) return wall;
    extend_wall_tops(search, is_low, &wall);
    wall.is_found &= is_too_tall(walkers, wall.point, wall.top, walkers->slope);
    return wall;
}

/* max_projection for the chosen lanes' primitives, over the whole frame. The other lanes return `others`. */
NEVER_INLINE static lanes project_primitives(const struct walkers *walkers,
                                             const struct candidate_contacts *candidate,
                                             const lanes3 *direction, uint32_t chosen, lanes others) {
    FOR_EACH_BIT (lane, chosen) {
        const struct primitive *primitive =
            primitive_at(&walkers->crowd->geometry, word_in(&candidate->refs, lane));
        const vec3 along = vector_in(direction, lane);
        double origin[3];
        origin_of(walkers, lane, origin);
        set_float_in(&others, lane,
                     vec_dot(along, vec_between(origin, primitive->centre)) +
                         primitive_extent(primitive, primitive->axes, along) +
                         primitive_top_speed(primitive) * walkers->crowd->params.dt);
    }
    return others;
}

/* Removes the wall's contact, and those of the parts behind its plane, which its line keeps out of reach. */
INLINE void hide_behind(struct wall_search *search, const struct wall_choice *wall) {
    const lanes plane = dot3(wall->normal, wall->point) + crack_width(&search->walkers.crowd->params);
    for (uint32_t i = 0; i < search->candidate_count; i++) {
        struct candidate_contacts *candidate = &search->candidates[i];
        const words is_wall = wall->is_found & words_equal(wall->candidate, words_splat(i));
        const words others = wall->is_found & ~is_wall & lanes_under(candidate->contacts.gap, FAR_GAP);
        lanes projection = max_projection(candidate->corners, wall->normal);
        if (mask_any(others & candidate->is_primitive))
            projection = project_primitives(&search->walkers, candidate, &wall->normal,
                                            mask_bits(others & candidate->is_primitive), projection);
        candidate->contacts.gap = lanes_select(is_wall | (others & lanes_less_equal(projection, plane)),
                                               lanes_splat(FAR_GAP), candidate->contacts.gap);
    }
}

/* ---- Clearance ---- */

/* A contact plane in each lane. The gap is FAR_GAP if there is none. */
struct contact_planes {
    lanes gap;
    lanes3 normal;
};

/* Chooses the nearest remaining contact. Ceiling triangles are skipped: see ceiling_allowance. */
INLINE struct contact_planes choose_nearest(const struct wall_search *search) {
    const float slop = SLOP_SHARE * search->walkers.crowd->params.touch_distance;
    struct contact_planes best = {.gap = lanes_splat(FAR_GAP)};
    for (const struct candidate_contacts *candidate = search->candidates;
         candidate < search->candidates + search->candidate_count; candidate++) {
        const lanes gap = candidate->contacts.gap;
        const lanes3 normal = candidate->contacts.normal;
        const words is_usable = ~candidate->is_under &
                                (candidate->is_primitive | ~lanes_under(normal.z, 0.0f)) &
                                lanes_over(gap, slop) & lanes_under(gap, FAR_GAP);
        const words better = is_usable & (lanes_less(gap, best.gap) |
                                          (lanes_equal(gap, best.gap) & is_less3(normal, best.normal)));
        best = (struct contact_planes){lanes_select(better, gap, best.gap),
                                       select3(better, normal, best.normal)};
    }
    return best;
}

/* Compares planes, not indices, because a part may be listed twice and its copy must have no effect. */
INLINE words has_plane(const struct triangle_contacts *contacts, const struct contact_planes *planes) {
    return lanes_equal(contacts->gap, planes->gap) & lanes_equal(contacts->normal.x, planes->normal.x) &
           lanes_equal(contacts->normal.y, planes->normal.y) &
           lanes_equal(contacts->normal.z, planes->normal.z);
}

/* The clearance, off_plane_clearance, min_clearance and nearest_normal_over_gap of struct walker_contacts. */
struct clearances {
    lanes on_plane, off_plane, min;
    lanes3 nearest_normal_over_gap;
};

/* How far a walker can move before touching one part: on its ground plane, and on uneven ground. */
INLINE void find_distances(const struct walkers *walkers, const struct candidate_contacts *candidate,
                           lanes *on_plane, lanes *off_plane) {
    const lanes3 normal = candidate->contacts.normal;
    const lanes ceiling = lanes_where(~candidate->is_primitive, ceiling_slope(normal));
    const lanes3 along_plane = {normal.x + normal.z * walkers->gradient[0],
                                normal.y + normal.z * walkers->gradient[1], lanes_zero()};
    /* Each divisor is the most that the gap can close per unit of planar movement. */
    *on_plane = candidate->contacts.gap / lanes_at_least(length_of(true, along_plane) + ceiling, 1e-6f);
    *off_plane =
        candidate->contacts.gap /
        lanes_at_least(length_of(true, normal) + lanes_abs(normal.z) * walkers->slope + ceiling, 1e-6f);
}

/* Only the controller can decide whether a steep part that touches a walker on a face is a step. */
INLINE words may_touch_step(const struct walkers *walkers, const struct triangle_contacts *contacts) {
    return ~walkers->may_stand_on_edge & lanes_less(contacts->gap, LINE_GAP_RADII * walkers->capsule.radius) &
           (lanes_less(contacts->normal.z, walkers->slope_cosine) |
            words_equal(contacts->kind, words_splat(CONTACT_FOOT_CONE)));
}

/* Uses the remaining contacts. Most walkers only pass the nearest part, so it is kept as a plane instead. */
INLINE struct clearances find_clearances(struct wall_search *search) {
    const struct walkers *walkers = &search->walkers;
    const struct contact_planes nearest = choose_nearest(search);
    struct clearances found = {walkers->range, walkers->range, walkers->range,
                               scale3(nearest.normal, 1.0f / nearest.gap)};
    for (const struct candidate_contacts *candidate = search->candidates;
         candidate < search->candidates + search->candidate_count; candidate++) {
        const words remains = lanes_under(candidate->contacts.gap, FAR_GAP),
                    is_over = remains & ~candidate->is_under;
        if (!mask_any(remains)) continue;
        const words is_other = ~has_plane(&candidate->contacts, &nearest);
        lanes on_plane, off_plane;
        find_distances(walkers, candidate, &on_plane, &off_plane);
        found.on_plane =
            lanes_select(is_over & is_other, lanes_min(on_plane, found.on_plane), found.on_plane);
        found.off_plane =
            lanes_select(remains & is_other, lanes_min(off_plane, found.off_plane), found.off_plane);
        found.min = lanes_select(remains, lanes_min(off_plane, found.min), found.min);
        search->needs_controller |= is_over & may_touch_step(walkers, &candidate->contacts);
    }
    return (struct clearances){
        lanes_select(search->touches_moving, -lanes_one(), lanes_max_zero(found.on_plane)),
        lanes_where(~search->touches_moving, lanes_max_zero(found.off_plane)),
        lanes_where(~search->touches_moving, lanes_max_zero(found.min)), found.nearest_normal_over_gap};
}

/* ---- A block ---- */

/* Unlike wall_along_ground, this gives a line at any angle, since parts have been hidden behind the wall. */
INLINE struct wall_line wall_line_in(const struct wall_choice *wall, uint32_t lane, const float gradient[2]) {
    const vec3 normal = vector_in(&wall->normal, lane),
               planar = {normal.x + normal.z * gradient[0], normal.y + normal.z * gradient[1], 0.0f};
    const float scale = 1.0f / maxf(vec_planar_length(planar), TINY_LENGTH);
    return (struct wall_line){
        .line = {vec_scale(planar, scale), -maxf(float_in(&wall->gap, lane), 0.0f) * scale},
        .gap_per_height = fabsf(normal.z) < VERTICAL_WALL_NORMAL_Z ? 0.0f : normal.z * scale,
        .point = vector_in(&wall->point, lane),
        .normal = normal,
        .id = word_in(&wall->id, lane)};
}

/* A steep edge may have ceased to be a step, so a negative clearance makes the controller check it even at
 * rest. Until then, its tread counts as horizontal. */
INLINE void stand_on_edge(const struct walkers *walkers, const struct edge_choice *edge, uint32_t lane,
                          struct walker_contacts *contacts) {
    const vec3 normal = vector_in(&edge->normal, lane), gradient = gradient_of(normal);
    const bool is_steep = normal.z < float_in(&walkers->slope_cosine, lane);
    contacts->follows_edge = word_in(&walkers->follows_edge, lane);
    const float slack = contacts->follows_edge ? float_in(&edge->slack, lane) : 0.0f;
    contacts->clearance = is_steep ? -1.0f : minf(contacts->clearance, slack);
    contacts->across_edge[0] = float_in(&edge->across.x, lane);
    contacts->across_edge[1] = float_in(&edge->across.y, lane);
    contacts->min_clearance = 0.0f;
    contacts->gradient[0] = gradient.x;
    contacts->gradient[1] = gradient.y;
    contacts->edge_normal = is_steep ? VEC_UP : normal;
    contacts->edge_id = word_in(&edge->id, lane);
}

/* Returns the lanes whose two walls form a groove, since only the controller can move a walker into one. */
INLINE words find_grooves(const struct walkers *walkers, const struct wall_choice walls[CACHED_WALLS]) {
    words found = words_splat(0);
    if (!mask_any(walls[1].is_found)) return found;
    const words may_support = walls[1].is_found & lanes_over(walls[0].normal.z + walls[1].normal.z, 0.0f);
    FOR_EACH_BIT (lane, mask_bits(may_support)) {
        const struct character_shape shape = shape_in(walkers, lane);
        if (forms_groove(&shape, vector_in(&walls[0].normal, lane), vector_in(&walls[1].normal, lane)))
            set_word_in(&found, lane, UINT32_MAX);
    }
    return found;
}

INLINE void store_contacts(struct crowd *crowd, const struct walkers *walkers, uint32_t lane,
                           const struct wall_choice walls[CACHED_WALLS], const struct edge_choice *edge,
                           const struct clearances *clearances) {
    const struct near_walker *source = walkers->sources[lane];
    struct walker_contacts contacts = {
        .clearance = float_in(&clearances->on_plane, lane),
        .off_plane_clearance = float_in(&clearances->off_plane, lane),
        .nearest_normal_over_gap = vector_in(&clearances->nearest_normal_over_gap, lane),
        .min_clearance = float_in(&clearances->min, lane),
        .gradient = {float_in(&walkers->gradient[0], lane), float_in(&walkers->gradient[1], lane)},
        .is_on_edge = source->may_stand_on_edge};
    for (uint32_t i = 0; i < CACHED_WALLS && word_in(&walls[i].is_found, lane); i++)
        contacts.walls[contacts.wall_count++] = wall_line_in(&walls[i], lane, contacts.gradient);
    if (source->may_stand_on_edge) stand_on_edge(walkers, edge, lane, &contacts);
    init_contacts(crowd, source->slot, &contacts);
}

/* The whole search for one block: contacts, supporting edge, up to two walls, and then clearance. */
INLINE void search_block(struct crowd *crowd, struct wall_search *search, struct character *character) {
    const struct walkers *walkers = &search->walkers;
    search->candidate_count = walkers->sources[0]->count;
    search->needs_controller = search->touches_moving = words_splat(0);
    for (uint32_t i = 0; i < search->candidate_count; i++) {
        collide_candidate(walkers, i, &search->candidates[i]);
        search->touches_moving |= search->candidates[i].is_touching;
        search->needs_controller |=
            ~search->candidates[i].is_under &
            lanes_under(search->candidates[i].contacts.gap, -crowd->params.touch_distance);
    }
    struct edge_choice edge = choose_edge(search);
    follow_edges(search, &edge);
    search->needs_controller |= walkers->may_stand_on_edge & ~edge.is_found;
    struct wall_choice walls[CACHED_WALLS] = {{.is_found = words_splat(0)}, {.is_found = words_splat(0)}};
    words may_be_step = words_splat(0);
    for (uint32_t i = 0; i < CACHED_WALLS; i++) {
        walls[i] = find_wall(search);
        walls[i].is_found &= walls[0].is_found;
        if (!mask_any(walls[i].is_found)) break;
        hide_behind(search, &walls[i]);
        may_be_step |=
            walls[i].is_found & ~is_too_tall(walkers, walls[i].point, walls[i].top, walkers->slope_tangent);
    }
    search->needs_controller |= find_grooves(walkers, walls);
    const struct clearances clearances = find_clearances(search);
    /* A part in front of a low wall may be a step from which the wall can be climbed. */
    const words is_limited = walkers->may_stand_on_edge | lanes_less(clearances.min, walkers->range),
                listed = words_have(walkers->counts, UINT32_MAX);
    const words controlled = listed & (search->needs_controller | (may_be_step & is_limited));

    FOR_EACH_BIT (lane, mask_bits(listed & ~controlled & (walls[0].is_found | is_limited)))
        store_contacts(crowd, walkers, lane, walls, &edge, &clearances);
    FOR_EACH_BIT (lane, mask_bits(controlled)) {
        const struct near_walker *source = walkers->sources[lane];
        init_contacts_with_controller(crowd, source->slot, source->base_ground, character);
    }
}

/* A counting sort by falling candidate count, so that the lanes of a block finish together. */
static void sort_walkers(const struct near_walkers *walkers, uint16_t order[NEAR_WALKER_CAPACITY]) {
    uint16_t starts[MAX_CANDIDATES + 1] = {0};
    for (uint32_t i = 0; i < walkers->count; i++) starts[walkers->list[i].count - 1]++;
    for (uint32_t i = MAX_CANDIDATES; i-- > 0;) starts[i] += starts[i + 1];
    for (uint32_t i = 0; i < walkers->count; i++) order[starts[walkers->list[i].count]++] = (uint16_t)i;
}

void LANES_NAME(search_walls)(struct crowd *crowd, struct near_walkers *walkers,
                              struct character *character) {
    uint16_t order[NEAR_WALKER_CAPACITY];
    sort_walkers(walkers, order);
    struct wall_search search;
    for (uint32_t first = 0; first < walkers->count; first += LANE_COUNT) {
        load_walkers(crowd, walkers, &order[first], walkers->count - first, &search.walkers);
        search_block(crowd, &search, character);
    }
    walkers->count = 0;
}
