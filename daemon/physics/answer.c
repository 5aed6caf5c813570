#include "daemon/physics/answer.h"

#include "daemon/physics/kernels.h"
#include "daemon/physics/sweep.h"

enum { STACK_PICKS = 256, MOST_GEOMETRY_HITS = 1024 };

/* A search first goes so many times the reach of the usual agent, and further only if it must. */
#define FIRST_SPHERE_REACHES 16.0f
#define FIRST_SWEEP_REACHES 128.0f
#define ROUND_GROWTH 4.0f

struct geometry_hits {
    uint32_t count;
    bool cut_short;
    struct sweep_hit hits[MOST_GEOMETRY_HITS];
};

static void sweep_geometry(const struct hunt *hunt, struct geometry_hits *geometry) {
    const struct question *question = &hunt->question;
    const struct sweep sweep = {.from = {question->from[0], question->from[1], question->from[2]},
                                .direction = dvec_rounded(question->direction),
                                .distance = question->distance,
                                .radius = question->radius,
                                .mask = question->filter.mask};
    const uint32_t wanted = hunt->list.room + hunt->list.reports_more;
    const uint32_t room = wanted < MOST_GEOMETRY_HITS ? wanted : MOST_GEOMETRY_HITS;
    geometry->count = sweep_scenery(&hunt->crowd->scenery, &hunt->crowd->rules, &sweep, geometry->hits, room,
                                    &geometry->cut_short);
    if (room < wanted && geometry->count == room) geometry->cut_short = true;
}

static void start_round(struct hunt *hunt, const struct geometry_hits *geometry, float limit) {
    shortlist_restart(&hunt->list, limit);
    for (uint32_t i = 0; i < geometry->count; i++)
        shortlist_offer(&hunt->list,
                        (struct pick){geometry->hits[i].id, geometry->hits[i].distance, SOURCE_GEOMETRY | i});
}

/* Searches ever further, until the list closes. So a query costs by how far away its hits are, and not by how
 * far it was willing to look. */
static void hunt_in_rounds(struct hunt *hunt, const struct geometry_hits *geometry) {
    const struct crowd *crowd = hunt->crowd;
    const struct tier *tier = &crowd->grid.tiers[hunt->targets->main_tier];
    const float reaches =
        hunt->question.kind == JOSTLE_QUERY_SWEEP ? FIRST_SWEEP_REACHES : FIRST_SPHERE_REACHES;
    const float distance = hunt->question.distance;
    float limit = reaches * tier->widest * crowd->rules.tick * (float)(1 << COARSE_SHIFT);
    for (const int64_t steps = hunt->steps_left;; limit *= ROUND_GROWTH) {
        /* Once it has cost about what a look at everyone would, further rounds would only repeat that. */
        if (limit > distance || steps - hunt->steps_left > tier->count / 2) limit = distance;
        start_round(hunt, geometry, limit);
        isa_kernels(crowd->setup.isa)->hunt_agents(hunt);
        if (limit == distance || hunt->list.closed || hunt->steps_left < 0) return;
    }
}

static void write_hit(const struct hunt *hunt, const struct geometry_hits *geometry, const struct pick *pick,
                      jostle_hit *hit) {
    const struct rules *rules = &hunt->crowd->rules;
    double point[3];
    dvec3 normal;
    if (pick->source & SOURCE_GEOMETRY) {
        const struct sweep_hit *found = &geometry->hits[pick->source - SOURCE_GEOMETRY];
        memcpy(point, found->point, sizeof point);
        normal = dvec_from(found->normal);
        hit->kind = JOSTLE_KIND_GEOMETRY;
        hit->index = UINT32_MAX;
    } else {
        const struct target *target = &hunt->targets->exact[pick->source];
        question_contact(&hunt->question, &target->body, point, &normal);
        hit->kind = JOSTLE_KIND_AGENT;
        hit->index = target->index;
    }
    hit->id = pick->id;
    hit->distance = pick->distance;
    hit->point[0] = point[0];
    hit->point[rules->y_axis] = point[1];
    hit->point[rules->z_axis] = point[2];
    hit->normal[0] = (float)normal.x;
    hit->normal[rules->y_axis] = (float)normal.y;
    hit->normal[rules->z_axis] = (float)normal.z;
}

jostle_answer answer_query(const struct crowd *crowd, const struct targets *targets,
                           const jostle_query *query, struct hit_place place, struct pick *picks) {
    const uint32_t sweep_flags =
        query->kind == JOSTLE_QUERY_SWEEP ? query->flags : JOSTLE_QUERY_SKIP_GEOMETRY;
    const bool wants_all = query->kind != JOSTLE_QUERY_NEAREST && !(sweep_flags & JOSTLE_QUERY_FIRST_HITS);
    struct pick few_picks[STACK_PICKS];
    struct hunt hunt;
    hunt.crowd = crowd;
    hunt.targets = targets;
    hunt.steps_left = QUERY_STEPS + (int64_t)STEPS_PER_HIT * place.room;
    hunt.list = (struct shortlist){.picks = place.room <= STACK_PICKS ? few_picks : picks + place.first,
                                   .room = place.room,
                                   .reports_more = wants_all || place.room < hits_wanted(query)};
    question_from(&crowd->rules, query, &hunt.question);

    struct geometry_hits geometry;
    geometry.count = 0;
    geometry.cut_short = false;
    if (!(sweep_flags & JOSTLE_QUERY_SKIP_GEOMETRY)) sweep_geometry(&hunt, &geometry);
    if (crowd->batch_count > 0 && !(sweep_flags & JOSTLE_QUERY_SKIP_AGENTS))
        hunt_in_rounds(&hunt, &geometry);
    else
        start_round(&hunt, &geometry, hunt.question.distance);

    shortlist_sort(&hunt.list);
    for (uint32_t i = 0; i < hunt.list.count; i++)
        write_hit(&hunt, &geometry, &hunt.list.picks[i], &crowd->frame.hits[place.first + i]);
    const bool truncated =
        (hunt.list.has_more && hunt.list.reports_more) || hunt.steps_left < 0 || geometry.cut_short;
    return (jostle_answer){place.first, hunt.list.count, truncated ? JOSTLE_ANSWER_TRUNCATED : 0, 0};
}
