#include "daemon/engine/physics/answer.h"

#include "daemon/engine/physics/kernels.h"
#include "daemon/engine/physics/party.h"
#include "daemon/engine/physics/sweep.h"

enum { STACK_PICKS = 256, MOST_GEOMETRY_HITS = 1024, ARMY_SLOTS = 8, STEPS_PER_SWEEP_STEP = 32 };

/* A search first goes so many times the reach of the usual agent, and further only if it must. */
#define FIRST_SPHERE_REACHES 16.0f
#define FIRST_SWEEP_REACHES 128.0f
#define ROUND_GROWTH 4.0f

struct geometry_hits {
    uint32_t count;
    bool cut_short;
    uint64_t steps;
    struct sweep_hit hits[MOST_GEOMETRY_HITS];
};

static void sweep_geometry(const struct hunt *hunt, struct geometry_hits *geometry) {
    const struct question *question = &hunt->question;
    const struct sweep sweep = {.from = {question->from[0], question->from[1], question->from[2]},
                                .direction = dvec_rounded(question->direction),
                                .distance = question->distance,
                                .radius = question->radius,
                                .mask = question->filter.mask,
                                .steps_taken = &geometry->steps};
    const uint32_t wanted = hunt->list.room + hunt->list.reports_more;
    const uint32_t room = wanted < MOST_GEOMETRY_HITS ? wanted : MOST_GEOMETRY_HITS;
    geometry->count = sweep_scenery(&hunt->crowd->scenery, &hunt->crowd->rules, &sweep, geometry->hits, room,
                                    &geometry->cut_short);
    if (room < wanted && geometry->count == room) geometry->cut_short = true;
}

INLINE void start_round(struct hunt *hunt, const struct geometry_hits *geometry, float limit) {
    shortlist_restart(&hunt->list, limit);
    for (uint32_t i = 0; i < geometry->count; i++)
        shortlist_offer(&hunt->list,
                        (struct pick){geometry->hits[i].id, geometry->hits[i].distance, SOURCE_GEOMETRY | i});
}

/* The nearest few are usually at arm's length, unless the query starts amid an army that it does not want. */
static float first_reaches(const struct hunt *hunt, uint32_t bucket) {
    if (hunt->question.kind == JOSTLE_QUERY_SWEEP) return FIRST_SWEEP_REACHES;
    if (hunt->list.reports_more) return FIRST_SPHERE_REACHES;
    const struct tier *tier = &hunt->crowd->grid.tiers[hunt->targets->main_tier];
    const uint32_t slot = hunt->crowd->bucket_starts[tier->first_bucket + bucket];
    if (targets_are_unwanted(hunt->targets, &hunt->question.filter, slot, ARMY_SLOTS))
        return FIRST_SPHERE_REACHES;
    return 0.5f + sqrtf((float)hunt->list.room);
}

/* Searches ever further, until the list closes. So a query costs by how far away its hits are, and not by how
 * far it was willing to look. */
static void hunt_in_rounds(struct hunt *hunt, const struct geometry_hits *geometry, float reaches) {
    const struct crowd *crowd = hunt->crowd;
    const struct tier *tier = &crowd->grid.tiers[hunt->targets->main_tier];
    const float distance = hunt->question.distance;
    float limit = reaches * tier->widest * crowd->rules.tick * (float)(1 << COARSE_SHIFT);
    const int64_t steps = hunt->steps_left;
    for (;;) {
        /* Once it has cost about what a look at everyone would, further rounds would only repeat that. */
        if (2.0f * limit > distance || steps - hunt->steps_left > tier->count / 2) limit = distance;
        start_round(hunt, geometry, limit);
        isa_kernels(crowd->setup.isa)->hunt_agents(hunt);
        if (limit == distance || hunt->list.closed || hunt->steps_left < 0) return;
        limit *= ROUND_GROWTH;
    }
}

INLINE void write_contact(const struct rules *rules, const struct pick *pick, const double point[3],
                          dvec3 normal, jostle_hit *hit) {
    hit->id = pick->id;
    hit->distance = pick->distance;
    hit->point[0] = point[0];
    hit->point[rules->y_axis] = point[1];
    hit->point[rules->z_axis] = point[2];
    hit->normal[0] = (float)normal.x;
    hit->normal[rules->y_axis] = (float)normal.y;
    hit->normal[rules->z_axis] = (float)normal.z;
}

INLINE void write_agent_hit(const struct crowd *crowd, const struct upright *body,
                            const struct question *question, const struct pick *pick, jostle_hit *hit) {
    double point[3];
    dvec3 normal;
    question_contact(question, body, point, &normal);
    write_contact(&crowd->rules, pick, point, normal, hit);
    const uint32_t own_index = crowd->members[pick->source].index - crowd->inquiry.first_agent;
    hit->kind = JOSTLE_KIND_AGENT;
    hit->index = own_index < crowd->inquiry.agent_count ? own_index : UINT32_MAX;
}

static void write_hit(const struct hunt *hunt, const struct geometry_hits *geometry, const struct pick *pick,
                      jostle_hit *hit) {
    if (!(pick->source & SOURCE_GEOMETRY)) {
        const struct upright body = final_body(hunt->crowd, pick->source);
        write_agent_hit(hunt->crowd, &body, &hunt->question, pick, hit);
        return;
    }
    const struct sweep_hit *found = &geometry->hits[pick->source - SOURCE_GEOMETRY];
    write_contact(&hunt->crowd->rules, pick, found->point, dvec_from(found->normal), hit);
    hit->kind = JOSTLE_KIND_GEOMETRY;
    hit->index = UINT32_MAX;
}

/* Returns a bit for each query that it answered. */
static uint32_t answer_in_lanes(struct party *party, const struct assignment *assignments) {
    /* cppcheck-suppress ctuuninitvar ; only what this fills in is unset */
    const struct crowd *crowd = party->crowd;
    for (uint32_t i = 0; i < party->count; i++)
        question_from(&crowd->rules, assignments[i].query, &party->questions[i]);
    isa_kernels(crowd->setup.isa)->find_nearest(party);
    for (uint32_t i = 0; i < party->count; i++) {
        if (!(party->settled >> i & 1U)) continue;
        const struct pick *pick = &party->picks[i];
        struct reply *reply = assignments[i].reply;
        reply->answer = (jostle_answer){assignments[i].first_hit, pick->distance < INFINITY, 0, 0};
        if (reply->answer.hit_count == 0) continue;
        write_agent_hit(crowd, &party->bodies[i], &party->questions[i], pick, &reply->lone_hit);
    }
    return party->settled;
}

/* A query whose search was cut short gets the answer that a party might have found for it. */
static bool answer_in_earnest(const struct hunt *hunt, const struct assignment *assignment) {
    struct party party = {.crowd = hunt->crowd, .targets = hunt->targets, .count = 1, .in_earnest = true};
    return suits_a_party(hunt->crowd, assignment) && answer_in_lanes(&party, assignment);
}

uint64_t answer_query(const struct crowd *crowd, const struct targets *targets,
                      const struct assignment *assignment, struct pick *picks) {
    const jostle_query *query = assignment->query;
    const uint32_t sweep_flags =
        query->kind == JOSTLE_QUERY_SWEEP ? query->flags : JOSTLE_QUERY_SKIP_GEOMETRY;
    const bool wants_all = query->kind != JOSTLE_QUERY_NEAREST && !(sweep_flags & JOSTLE_QUERY_FIRST_HITS);
    struct pick few_picks[STACK_PICKS];
    struct hunt hunt;
    hunt.crowd = crowd;
    hunt.targets = targets;
    const int64_t steps = hunt.steps_left = QUERY_STEPS + (int64_t)STEPS_PER_HIT * assignment->room;
    hunt.list = (struct shortlist){.picks = assignment->room <= STACK_PICKS ? few_picks
                                                                            : picks + assignment->first_hit,
                                   .room = assignment->room,
                                   .reports_more = wants_all || assignment->room < hits_wanted(query)};
    question_from(&crowd->rules, query, &hunt.question);

    struct geometry_hits geometry;
    geometry.count = 0;
    geometry.cut_short = false;
    geometry.steps = 0;
    if (!(sweep_flags & JOSTLE_QUERY_SKIP_GEOMETRY)) sweep_geometry(&hunt, &geometry);
    if (crowd->batch_count > 0 && !(sweep_flags & JOSTLE_QUERY_SKIP_AGENTS))
        hunt_in_rounds(&hunt, &geometry, first_reaches(&hunt, assignment->bucket));
    else
        start_round(&hunt, &geometry, hunt.question.distance);

    if (hunt.steps_left < 0 && answer_in_earnest(&hunt, assignment)) return (uint64_t)steps;

    shortlist_sort(&hunt.list);
    struct reply *reply = assignment->reply;
    jostle_hit *hits = hunt.list.count > 1 ? &crowd->inquiry.hits[assignment->first_hit] : &reply->lone_hit;
    for (uint32_t i = 0; i < hunt.list.count; i++) write_hit(&hunt, &geometry, &hunt.list.picks[i], &hits[i]);
    const bool truncated =
        (hunt.list.has_more && hunt.list.reports_more) || hunt.steps_left < 0 || geometry.cut_short;
    reply->answer =
        (jostle_answer){assignment->first_hit, hunt.list.count, truncated ? JOSTLE_ANSWER_TRUNCATED : 0, 0};
    return (uint64_t)(steps - hunt.steps_left) + STEPS_PER_SWEEP_STEP * geometry.steps;
}

uint32_t answer_party(const struct crowd *crowd, const struct targets *targets,
                      const struct assignment *assignments, uint32_t count, uint64_t *steps) {
    struct party party;
    party.crowd = crowd;
    party.targets = targets;
    party.count = count;
    party.in_earnest = false;
    const uint32_t settled = answer_in_lanes(&party, assignments);
    *steps += party.steps;
    return settled;
}
