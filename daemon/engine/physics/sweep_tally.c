#include "daemon/engine/physics/sweep_tally.h"

/* A step tries one box or piece, or looks through so many hits. */
enum { MOST_STEPS = 1 << 17, HITS_PER_STEP = 32 };

/* Hits are ordered by their distances as floats, so what rounds to the same float must still be tried. */
static double just_beyond(float distance) { return (double)distance * (1.0 + 1e-7); }

struct sweep_tally tally_begin(const struct sweep *sweep, float metre, struct sweep_hit *hits,
                               uint32_t room) {
    return (struct sweep_tally){.cast = cast_begin(sweep->from, sweep->direction, sweep->radius, metre),
                                .distance = sweep->distance,
                                .limit = just_beyond(sweep->distance),
                                .hits = hits,
                                .room = room,
                                .steps_left = MOST_STEPS};
}

/* The count if it has none. */
static uint32_t place_of(struct sweep_tally *tally, uint32_t id) {
    uint32_t place = 0;
    while (place < tally->count && tally->hits[place].id != id) place++;
    tally->steps_left -= tally->count / HITS_PER_STEP;
    return place;
}

double tally_limit_for(struct sweep_tally *tally, uint32_t id) {
    const uint32_t place = place_of(tally, id);
    if (place == tally->count) return tally->limit;
    return tally->hits[place].distance > 0.0f ? (double)tally->hits[place].distance : -1.0;
}

static bool precedes(const struct sweep_hit *a, const struct sweep_hit *b) {
    return a->distance != b->distance ? a->distance < b->distance : a->id < b->id;
}

void tally_add(struct sweep_tally *tally, const struct cast_touch *touch, uint32_t id) {
    const dvec3 point = dvec_add(tally->cast.from, touch->point);
    const struct sweep_hit hit = {
        {point.x, point.y, point.z}, dvec_rounded(touch->normal), (float)touch->distance, id};
    if (!(hit.distance <= tally->distance)) return;

    /* It takes the place of the hit on its id, or a new one, or the last. */
    uint32_t place = place_of(tally, id);
    if (place == tally->room) place--;
    if (place == tally->count)
        tally->count++;
    else if (!precedes(&hit, &tally->hits[place]))
        return;

    for (; place > 0 && precedes(&hit, &tally->hits[place - 1]); place--)
        tally->hits[place] = tally->hits[place - 1];
    tally->hits[place] = hit;
    if (tally->count == tally->room) tally->limit = just_beyond(tally->hits[tally->room - 1].distance);
}
