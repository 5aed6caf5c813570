#include "daemon/engine/physics/query/answer.h"

#include "daemon/engine/physics/simd/isa.h"
#include "shm/validate/queries.h"

enum { STACK_CANDIDATES = 256, MAX_GEOMETRY_HITS = 1024 };

/* A search's initial range, in multiples of the main tier's max_reach, and the factor by which it grows. */
#define INITIAL_SPHERE_REACHES 20.0f
#define INITIAL_SWEEP_REACHES 160.0f
#define UNRESOLVED_REACHES 3.2f /* a packet has already searched its nearest neighbours */
#define RADIUS_GROWTH 4.0f

#define LONG_CAST_M 100.0f

/* ---- Packets ---- */

static void look_from(const struct crowd *crowd, const struct query_job *job, struct viewpoint *viewpoint) {
    const struct step_params *params = &crowd->params;
    const double *position = job->query->position;
    *viewpoint = (struct viewpoint){
        {position[0], position[params->y_axis], position[params->z_axis] + (double)job->eye_height},
        {&crowd->geometry, params, params->dt, .mask = query_sight_mask(job->query)}};
}

static bool needs_confirming(const jostle_query *query) {
    return (query->flags & JOSTLE_QUERY_IN_SIGHT) | (query->filter.team_rule == JOSTLE_TEAM_HOSTILE);
}

static bool confirm_hit(struct query_packet *packet, const struct query_job *job, uint32_t slot) {
    const struct target *target = target_in(packet->targets, slot);
    const jostle_filter *filter = &job->query->filter;
    if (filter->team_rule == JOSTLE_TEAM_HOSTILE &&
        !is_hostile(&packet->crowd->hostilities, filter->team, target->team))
        return false;
    if (!(job->query->flags & JOSTLE_QUERY_IN_SIGHT)) return true;
    struct viewpoint viewpoint;
    look_from(packet->crowd, job, &viewpoint);
    const bool is_clear =
        line_is_clear(&viewpoint.sight, viewpoint.eye, capsule_head(&target->body), SIGHT_SKIPS_NO_ID);
    packet->steps += STEPS_PER_CAST_STEP * (uint32_t)viewpoint.sight.steps;
    return is_clear;
}

/* An output may overwrite its query, so the kernel's outputs are held back until they are confirmed. */
static void answer_and_confirm(struct query_packet *packet) {
    const struct query_job *jobs = packet->jobs;
    struct query_job held_jobs[PACKET_QUERIES];
    struct query_output held[PACKET_QUERIES];
    for (uint32_t i = 0; i < packet->count; i++) {
        held_jobs[i] = jobs[i];
        held_jobs[i].output = &held[i];
    }
    packet->jobs = held_jobs;
    packet->crowd->kernels->find_nearest(packet);
    packet->jobs = jobs;
    for (uint32_t i = 0; i < packet->count; i++) {
        if (!(packet->resolved >> i & 1U)) continue;
        if (held[i].answer.hit_count == 0)
            jobs[i].output->answer = held[i].answer;
        else if (confirm_hit(packet, &jobs[i], packet->slots[i]))
            *jobs[i].output = held[i];
        else
            packet->resolved ^= 1U << i;
    }
}

void answer_packet(struct query_packet *packet) {
    bool confirms = false;
    for (uint32_t i = 0; i < packet->count; i++) confirms |= needs_confirming(packet->jobs[i].query);
    if (confirms)
        answer_and_confirm(packet);
    else
        packet->crowd->kernels->find_nearest(packet);
}

/* ---- Geometry ---- */

struct geometry_hits {
    uint32_t count;
    bool truncated;
    uint64_t steps;
    struct shape_cast_hit hits[MAX_GEOMETRY_HITS];
};

/* The line rises with the eye at both ends, so that a bump in the ground does not hide the foot of a wall. */
static bool sees_geometry(void *context, const struct shape_cast_hit *hit) {
    struct agent_search *search = context;
    const double rise = search->viewpoint->eye.z - search->query.from[2];
    return search_sees(search, (dvec3){hit->point[0], hit->point[1], hit->point[2] + rise}, hit->id);
}

static void run_cast(const struct crowd *crowd, struct shape_cast *cast, uint32_t capacity,
                     struct geometry_hits *geometry) {
    uint64_t steps = 0;
    bool truncated = false;
    cast->steps_taken = &steps;
    geometry->count =
        cast_against_geometry(&crowd->geometry, &crowd->params, cast, geometry->hits, capacity, &truncated);
    cast->steps_taken = NULL;
    geometry->steps += steps;
    geometry->truncated |= truncated;
}

/* A long cast orders its hits by rounded distances, so a short one from just above its hit follows. */
static void find_ground(struct agent_search *search, uint32_t mask, struct geometry_hits *geometry) {
    struct prepared_query *query = &search->query;
    const float metre = search->crowd->params.metre,
                range = query->distance > 0.0f ? query->distance : MAX_QUERY_DISTANCE_M * metre;
    struct shape_cast cast = {.from = {query->from[0], query->from[1], query->from[2] + (double)range},
                              .direction = {0.0f, 0.0f, -1.0f},
                              .distance = 2.0f * range,
                              .mask = mask,
                              .skips_enclosing = true};
    const struct shape_cast_hit *hit = geometry->hits;
    run_cast(search->crowd, &cast, 1, geometry);
    if (geometry->count > 0 && hit->distance > LONG_CAST_M * metre) {
        const float margin = metre + hit->distance * 0x1p-21f;
        cast.from[2] = hit->point[2] + (double)margin;
        cast.distance = 2.0f * margin;
        run_cast(search->crowd, &cast, 1, geometry);
    }
    if (geometry->count > 0) geometry->hits[0].distance = (float)fabs(hit->point[2] - query->from[2]);
    query->distance = INFINITY;
}

static void find_geometry(struct agent_search *search, uint32_t mask, struct geometry_hits *geometry) {
    const struct prepared_query *query = &search->query;
    const dvec3 along = query->direction;
    struct convex box;
    if (query->kind == JOSTLE_QUERY_BOX)
        box = (struct convex){.shape = JOSTLE_SHAPE_BOX,
                              .half = query->half,
                              .axes = {along, {-along.y, along.x, 0.0}, {0.0, 0.0, 1.0}}};
    struct shape_cast cast = {.from = {query->from[0], query->from[1], query->from[2]},
                              .direction = query->kind == JOSTLE_QUERY_SWEEP ? dvec_rounded(along) : VEC_ZERO,
                              .distance = query->distance,
                              .radius = query->radius,
                              .mask = mask,
                              .within = query->kind == JOSTLE_QUERY_BOX ? &box : NULL,
                              .accepts = search->viewpoint ? sees_geometry : NULL,
                              .context = search};
    const uint32_t wanted = search->list.capacity + search->list.reports_overflow;
    const uint32_t capacity = min_u32(wanted, MAX_GEOMETRY_HITS);
    run_cast(search->crowd, &cast, capacity, geometry);
    geometry->truncated |= capacity < wanted && geometry->count == capacity;
}

/* ---- One query ---- */

INLINE void restart_hit_list(struct agent_search *search, const struct geometry_hits *geometry, float limit) {
    hit_list_restart(&search->list, limit);
    for (uint32_t i = 0; i < geometry->count; i++)
        hit_list_add(&search->list, (struct hit_candidate){geometry->hits[i].id, geometry->hits[i].distance,
                                                           SOURCE_GEOMETRY | i});
}

/* Chooses the initial range. The k nearest agents are usually within about sqrt(k) reaches. */
static float initial_reaches(const struct agent_search *search, const struct query_job *job) {
    if (search->query.kind == JOSTLE_QUERY_SWEEP) return INITIAL_SWEEP_REACHES;
    if (search->list.reports_overflow) return INITIAL_SPHERE_REACHES;
    if (starts_among_rejected(search->targets, job, &search->query.filter)) return INITIAL_SPHERE_REACHES;
    if (fits_packet(search->targets, job)) return UNRESOLVED_REACHES;
    return 0.6f + 1.25f * sqrtf((float)search->list.capacity);
}

/* Repeats the search with a growing range until the hit list closes. So a query's cost depends on how far
 * away its hits are, and not on its maximum distance. */
static void search_with_growing_radius(struct agent_search *search, const struct geometry_hits *geometry,
                                       float reaches) {
    const struct crowd *crowd = search->crowd;
    const struct tier *tier = &search->targets->grid.tiers[search->targets->main_tier];
    const float distance = search->query.distance;
    float limit = reaches * tier->max_reach * crowd->params.fixed_unit * (float)(1 << COARSE_SHIFT);
    const int64_t steps = search->steps_left;
    for (;;) {
        /* Once the cost approaches that of testing every agent, go straight to the full distance. */
        if (2.0f * limit > distance || steps - search->steps_left > tier->count / 2) limit = distance;
        restart_hit_list(search, geometry, limit);
        crowd->kernels->search_agents(search);
        if (limit == distance || search->list.closed || search->steps_left < 0) return;
        limit *= RADIUS_GROWTH;
    }
}

INLINE void write_contact(const struct step_params *params, const struct hit_candidate *candidate,
                          const double point[3], dvec3 normal, jostle_hit *hit) {
    hit->id = candidate->id;
    hit->distance = candidate->distance;
    position_to_game(params, dvec_at(point), hit->point);
    normal_to_game(params, normal, hit->normal);
}

static void write_hit(const struct agent_search *search, const struct geometry_hits *geometry,
                      const struct hit_candidate *candidate, jostle_hit *hit) {
    if (!(candidate->source & SOURCE_GEOMETRY)) {
        const struct target *target = target_in(search->targets, candidate->source);
        double point[3];
        dvec3 normal;
        query_contact(&search->query, &target->body, point, &normal);
        write_contact(&search->crowd->params, candidate, point, normal, hit);
        hit->kind = JOSTLE_KIND_AGENT;
        hit->index = hit_index(search->crowd, target);
        return;
    }
    const struct shape_cast_hit *found = &geometry->hits[candidate->source - SOURCE_GEOMETRY];
    write_contact(&search->crowd->params, candidate, found->point, dvec_from(found->normal), hit);
    hit->kind = JOSTLE_KIND_GEOMETRY;
    hit->index = UINT32_MAX;
}

/* Retries a truncated query as a packet of one. Its answer then cannot depend on how it was packed. */
static bool answer_exhaustively(const struct agent_search *search, const struct query_job *job) {
    if (!fits_packet(search->targets, job)) return false;
    struct query_packet packet = {search->crowd, search->targets, .count = 1, .exhaustive = true,
                                  .jobs = job};
    answer_packet(&packet);
    return packet.resolved;
}

static bool wants_all_hits(const jostle_query *query) {
    const bool may_keep_first = query->kind == JOSTLE_QUERY_SWEEP || query->kind == JOSTLE_QUERY_BOX;
    return query->kind != JOSTLE_QUERY_NEAREST && !(may_keep_first && query->flags & JOSTLE_QUERY_FIRST_HITS);
}

static void write_answer(struct agent_search *search, const struct geometry_hits *geometry,
                         const struct query_job *job) {
    hit_list_sort(&search->list);
    struct query_output *output = job->output;
    jostle_hit *hits =
        search->list.count > 1 ? &search->crowd->queries.request.hits[job->first_hit] : &output->single_hit;
    for (uint32_t i = 0; i < search->list.count; i++)
        write_hit(search, geometry, &search->list.candidates[i], &hits[i]);
    const bool truncated = (search->list.has_more && search->list.reports_overflow) ||
                           search->steps_left < 0 || geometry->truncated;
    output->answer =
        (jostle_answer){job->first_hit, search->list.count, truncated ? JOSTLE_ANSWER_TRUNCATED : 0, 0};
}

uint64_t answer_query(const struct crowd *crowd, const struct targets *targets, const struct query_job *job,
                      struct hit_candidate *candidates) {
    const jostle_query *query = job->query;
    struct hit_candidate stack_candidates[STACK_CANDIDATES];
    struct viewpoint viewpoint;
    struct agent_search search;
    search.crowd = crowd;
    search.targets = targets;
    const int64_t budget = search.steps_left = QUERY_STEPS + (int64_t)STEPS_PER_HIT * job->capacity;
    search.list = (struct hit_list){
        .candidates = job->capacity <= STACK_CANDIDATES ? stack_candidates : candidates + job->first_hit,
        .capacity = job->capacity,
        .reports_overflow = wants_all_hits(query) || job->capacity < hits_wanted(query)};
    search.team_bits = team_bits_of(crowd, &query->filter);
    search.viewpoint = NULL;
    if (query->flags & JOSTLE_QUERY_IN_SIGHT) {
        look_from(crowd, job, &viewpoint);
        search.viewpoint = &viewpoint;
    }
    query_prepare(&crowd->params, &crowd->hostilities, query, &search.query);

    struct geometry_hits geometry;
    geometry.count = 0;
    geometry.truncated = false;
    geometry.steps = 0;
    if (query_finds_geometry(query))
        (query->kind == JOSTLE_QUERY_GROUND ? find_ground
                                            : find_geometry)(&search, query_geometry_mask(query), &geometry);
    if (targets->count > 0 && query_finds_agents(query))
        search_with_growing_radius(&search, &geometry, initial_reaches(&search, job));
    else
        restart_hit_list(&search, &geometry, search.query.distance);
    if (search.viewpoint) {
        geometry.steps += search.viewpoint->sight.steps;
        geometry.truncated |= search.viewpoint->sight.is_truncated;
    }

    if (!((search.steps_left < 0 || geometry.truncated) && answer_exhaustively(&search, job)))
        write_answer(&search, &geometry, job);
    return (uint64_t)(budget - search.steps_left) + STEPS_PER_CAST_STEP * geometry.steps;
}
