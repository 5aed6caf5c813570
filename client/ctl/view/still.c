#include "client/ctl/view/still.h"

#include "client/ctl/view/scenery.h"
#include "shm/validate/ranges.h"

enum { LARGEST_HALF = 0x7f7f };

struct place {
    uint64_t id;
    uint32_t index;
};

/* The agents that can be drawn. */
struct cast {
    const struct recording_frame *frame;
    const struct place *places;
    size_t count, unplaced_count;
};

static const jostle_agent *agent_at(const struct cast *cast, size_t i) {
    return &cast->frame->agents[cast->places[i].index];
}

static const jostle_result *result_at(const struct cast *cast, size_t i) {
    return &cast->frame->results[cast->places[i].index];
}

static int by_id(const void *left, const void *right) {
    const struct place *a = left, *b = right;
    if (a->id != b->id) return a->id < b->id ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* A rejected agent may be anywhere, or at NaN. */
static bool is_on_map(const jostle_result *result, const struct axes *axes) {
    const double edge = 1.05 * MAX_COORDINATE_M / axes->metres_per_unit;
    return fabs(result->position[0]) <= edge && fabs(result->position[axes->y]) <= edge;
}

static struct cast gather(const struct recording_frame *frame, const struct axes *axes,
                          struct place *places) {
    struct cast cast = {.frame = frame, .places = places};
    bool is_sorted = true;
    for (uint32_t i = 0; i < frame->head.agent_count; i++) {
        if (frame->agents[i].flags & JOSTLE_AGENT_DISABLED) continue;
        if (!is_on_map(&frame->results[i], axes)) {
            cast.unplaced_count++;
            continue;
        }
        if (cast.count > 0 && frame->agents[i].id < places[cast.count - 1].id) is_sorted = false;
        places[cast.count++] = (struct place){frame->agents[i].id, i};
    }
    if (!is_sorted) qsort(places, cast.count, sizeof *places, by_id);
    return cast;
}

/* Good to 0.4%. */
static uint32_t half_of(float value) {
    if (!(value > 0.0f)) return 0;
    const uint32_t half = (bits_of_float(value) + 0x8000) >> 16;
    return half < LARGEST_HALF ? half : LARGEST_HALF;
}

float spread_quantile(const struct spread *spread, double share) {
    uint64_t total = 0, passed = 0;
    for (uint32_t half = 1; half <= LARGEST_HALF; half++) total += spread->counts[half];
    uint32_t half = 0;
    while ((double)passed < share * (double)total) passed += spread->counts[++half];
    const uint32_t bits = half << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void note_spreads(struct still *still, const struct cast *cast, const struct axes *axes) {
    for (size_t i = 0; i < cast->count; i++) {
        const jostle_result *result = result_at(cast, i);
        if (result->flags & JOSTLE_RESULT_REJECTED) continue;
        const float *v = result->velocity;
        still->speeds.counts[half_of(metres(axes, sqrtf(v[0] * v[0] + v[1] * v[1] + v[2] * v[2])))]++;
        still->pressures.counts[half_of(metres(axes, result->pressure))]++;
    }
}

static bool pack_roster(struct parcel *parcel, const struct cast *cast) {
    const size_t count = cast->count;
    parcel_clear(parcel);
    ADD_UINTS(parcel, "idHigh", count, (uint32_t)(cast->places[i].id >> 32));
    ADD_UINTS(parcel, "idLow", count, (uint32_t)cast->places[i].id);
    ADD_FLOATS(parcel, "ownRadius", count, agent_at(cast, i)->radius);
    ADD_FLOATS(parcel, "ownHeight", count, agent_at(cast, i)->height);
    ADD_FLOATS(parcel, "mass", count, agent_at(cast, i)->mass);
    ADD_INTS(parcel, "team", count, agent_at(cast, i)->team);
    ADD_INTS(parcel, "profile", count, agent_at(cast, i)->profile);
    ADD_INTS(parcel, "flags", count, agent_at(cast, i)->flags);
    return parcel_seal(parcel);
}

static bool pack_motion(struct parcel *parcel, const struct cast *cast, const struct axes *axes) {
    const size_t count = cast->count;
    parcel_clear(parcel);
    ADD_INTS(parcel, "x", count, millimetres(axes, result_at(cast, i)->position[0]));
    ADD_INTS(parcel, "y", count, millimetres(axes, result_at(cast, i)->position[axes->y]));
    ADD_INTS(parcel, "vx", count, centimetres(axes, result_at(cast, i)->velocity[0]));
    ADD_INTS(parcel, "vy", count, centimetres(axes, result_at(cast, i)->velocity[axes->y]));
    ADD_INTS(parcel, "vUp", count, centimetres(axes, result_at(cast, i)->velocity[axes->up]));
    ADD_HALVES(parcel, "pressure", count, half_of(metres(axes, result_at(cast, i)->pressure)));
    ADD_UINTS(parcel, "outcome", count, result_at(cast, i)->flags);
    parcel_add_number(parcel, "unplacedCount", (double)cast->unplaced_count);
    scenery_add_shapes(parcel, cast->frame->obstacles, cast->frame->head.obstacle_count, axes);
    return parcel_seal(parcel);
}

static bool pack_detail(struct parcel *parcel, const struct cast *cast, const struct axes *axes) {
    const jostle_handoff *handoffs = cast->frame->handoffs;
    const struct place *places = cast->places;
    const size_t count = cast->count, steered = handoffs ? count : 0;
    parcel_clear(parcel);
    ADD_INTS(parcel, "up", count, millimetres(axes, result_at(cast, i)->position[axes->up]));
    ADD_INTS(parcel, "contacts", count, result_at(cast, i)->contacts);
    ADD_UINTS(parcel, "groundId", count, result_at(cast, i)->ground_id);
    ADD_INTS(parcel, "wantX", steered, centimetres(axes, handoffs[places[i].index].desired_velocity[0]));
    ADD_INTS(parcel, "wantY", steered,
             centimetres(axes, handoffs[places[i].index].desired_velocity[axes->y]));
    ADD_INTS(parcel, "wantUp", steered,
             centimetres(axes, handoffs[places[i].index].desired_velocity[axes->up]));
    return parcel_seal(parcel);
}

bool still_take(struct still *still, const struct recording_frame *frame, const struct axes *axes) {
    if (!buffer_reserve(&still->places, frame->head.agent_count * sizeof(struct place))) return false;
    const struct cast cast = gather(frame, axes, (void *)still->places.bytes);
    note_spreads(still, &cast, axes);
    return pack_roster(&still->roster, &cast) && pack_motion(&still->motion, &cast, axes) &&
           pack_detail(&still->detail, &cast, axes);
}

void still_free(const struct still *still) {
    parcel_free(&still->roster);
    parcel_free(&still->motion);
    parcel_free(&still->detail);
    free(still->places.bytes);
}
