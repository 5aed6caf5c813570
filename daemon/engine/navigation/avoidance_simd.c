/* Bends each avoiding agent's desired velocity around its neighbours, and finds which agents are blocked by
 * others at their goals. */
#include "daemon/engine/navigation/orders.h"
#include "daemon/engine/navigation/sidestep_probe.h"
#include "daemon/engine/physics/broadphase/neighbour_search_simd.h"
#include "daemon/engine/physics/character/contact_cache.h"

/* The flags of a neighbour_view, beside INTENT_PLACE and INTENT_SETTLED. */
enum {
    VIEW_AVOIDS = 1 << 12,
    VIEW_IMMOVABLE = 1 << 14,
    VIEW_IDLE = 1 << 15,
    VIEW_TEAM = 0xffff << TRAIT_TEAM_SHIFT
};

enum { MAX_SEEN = 128 };

#define IDLE_SPEED 0.05f
#define SUM_UNITS 16384.0f

/* ---- Loading */

static struct neighbour_view view_of(const struct crowd *crowd, uint32_t slot, uint32_t intent_flags) {
    const uint32_t traits = crowd->slots.spine_traits[slot].traits;
    const struct profile_params *profile = profile_of(crowd, slot);
    const bool is_kinematic = traits & TRAIT_KINEMATIC;
    const struct planar_state *state = &crowd->slots.planar[0][slot];
    const float x = is_kinematic ? state->vx : *STATE(crowd, slot, desired[0]),
                y = is_kinematic ? state->vy : *STATE(crowd, slot, desired[1]);
    const float idle_speed = IDLE_SPEED * crowd->params.metre;
    const uint32_t flags =
        (traits & (uint32_t)VIEW_TEAM) | (intent_flags & (INTENT_PLACE | INTENT_SETTLED)) |
        (profile->surface.flags & JOSTLE_PROFILE_AVOIDS && !(traits & TRAIT_IMMOVABLE) ? VIEW_AVOIDS : 0U) |
        (traits & TRAIT_IMMOVABLE ? VIEW_IMMOVABLE : 0U) |
        (x * x + y * y < idle_speed * idle_speed ? VIEW_IDLE : 0U);
    const struct height_extent extent = crowd->broad.extents[slot];
    return (struct neighbour_view){{x, y},
                                   *START(crowd, slot, radius),
                                   flags,
                                   extent.bottom,
                                   extent.top,
                                   profile->body.layer,
                                   profile->body.mask};
}

void LANES_NAME(load_views)(struct crowd *crowd, uint32_t task) {
    enum { PREFETCH_SLOTS = 16 };
    const struct batch *batch = &crowd->batches[task];
    const struct sort_entry *entries = crowd->slots.entries;
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot++) {
        if (crowd->has.orders && slot + PREFETCH_SLOTS < batch->end_slot)
            PREFETCH(&crowd->steering.intents[entries[slot + PREFETCH_SLOTS].index]);
        const struct intent intent =
            crowd->has.orders ? crowd->steering.intents[entries[slot].index] : (struct intent){.flags = 0};
        crowd->steering.slot_intents[slot] = intent;
        crowd->steering.views[slot] = view_of(crowd, slot, intent.flags);
    }
}

/* ---- Finding neighbours */

struct seen {
    uint32_t count; /* over MAX_SEEN if there are too many */
    uint32_t slots[MAX_SEEN + 2 * GROUP_SLOTS + TASK_SLOTS];
};

INLINE void scan_seen(const struct crowd *crowd, struct neighbour_search *search, uint32_t first,
                      uint32_t end) {
    for (; first < end && search->count <= MAX_SEEN; first += TASK_SLOTS)
        scan_slots(&crowd->broad.footprints, search, first, min_u32(first + TASK_SLOTS, end));
}

INLINE void search_tier(const struct crowd *crowd, const struct tier *tier, struct neighbour_search *search) {
    const struct grid *grid = &crowd->broad.grid;
    const uint32_t distance = (uint32_t)(search->reach + tier->max_reach) + 1;
    struct cell_range ranges[2];
    for (uint32_t axis = 0; axis < 2; axis++) {
        const int64_t offset = (int64_t)(axis ? search->y : search->x) - grid->low[axis],
                      span = grid->span[axis];
        const int64_t low = offset - distance, high = offset + distance;
        if (high < 0 || low > span) return;
        ranges[axis] = (struct cell_range){tier_cell(tier, axis, low > 0 ? (uint32_t)low : 0),
                                           tier_cell(tier, axis, (uint32_t)(high < span ? high : span))};
    }
    const struct cell_range columns = ranges[0], rows = ranges[1];
    if (rows.last - rows.first >= tier->count) {
        scan_seen(crowd, search, tier->first_slot, tier->first_slot + tier->count);
        return;
    }
    const bool crosses_tiles =
        ((columns.first ^ columns.last) | (rows.first ^ rows.last)) >> tier->tile_shift;
    for (uint32_t row = rows.first; row <= rows.last; row++)
        for (uint32_t column = columns.first; column <= columns.last;) {
            const struct cell_range run = {column, last_in_tile(tier, column, columns.last)};
            const uint32_t *starts = cell_starts(crowd, tier, column, row), before = search->count;
            scan_seen(crowd, search, starts[0], starts[run.last - run.first + 1]);
            if (crosses_tiles && search->count <= MAX_SEEN)
                drop_foreign_slots(crowd, tier, search, before, run, row);
            column = run.last + 1;
        }
}

struct avoider {
    uint32_t slot;
    struct planar_state state;
    struct neighbour_view view;
    struct intent intent;
    float speed, heading[2];
    float range, ahead; /* it sees those within `range` of a point that is `ahead` of it */
};

INLINE void find_seen(const struct crowd *crowd, struct batch *batch, const struct avoider *own,
                      struct seen *seen) {
    const float coarse = crowd->params.coarse_per_unit;
    struct neighbour_search search = search_from(crowd, own->slot, seen->slots, MAX_SEEN);
    search.x += (int32_t)(own->heading[0] * own->ahead * coarse);
    search.y += (int32_t)(own->heading[1] * own->ahead * coarse);
    search.reach = own->range * coarse;
    for (uint32_t i = 0; i < crowd->broad.grid.tier_count; i++)
        search_tier(crowd, &crowd->broad.grid.tiers[i], &search);
    batch->candidate_count += search.candidate_count;
    seen->count = search.count;
    words_store(&seen->slots[seen->count], words_splat(own->slot));
}

/* ---- One block of neighbours */

struct neighbours {
    words is_solid;
    lanes x, y, distance;
    lanes velocity[2], desired[2];
    lanes radius;
    words flags;
};

INLINE struct neighbours load_neighbours(const struct crowd *crowd, const struct avoider *own,
                                         const uint32_t *slots) {
    lanes planar[4], first[4], second[4];
    LOAD_ROWS4(crowd->slots.planar[0], slots, planar);
    rows_load4(rows_at(crowd->steering.views, slots, sizeof(struct neighbour_view)), first);
    rows_load4(rows_at(&crowd->steering.views->bottom, slots, sizeof(struct neighbour_view)), second);
    struct neighbours others = {
        .x = words_int_to_float(lanes_bits(planar[0]) - own->state.x) * crowd->params.fixed_unit,
        .y = words_int_to_float(lanes_bits(planar[1]) - own->state.y) * crowd->params.fixed_unit,
        .velocity = {planar[2], planar[3]},
        .desired = {first[0], first[1]},
        .radius = first[2],
        .flags = lanes_bits(first[3])};
    others.distance = lanes_sqrt(others.x * others.x + others.y * others.y);
    others.is_solid = ~words_equal(words_load(slots), words_splat(own->slot)) &
                      words_less(lanes_bits(second[0]), words_splat((uint32_t)own->view.top)) &
                      words_less(words_splat((uint32_t)own->view.bottom), lanes_bits(second[1])) &
                      words_have(lanes_bits(second[2]), own->view.mask) &
                      words_have(lanes_bits(second[3]), own->view.layer);
    return others;
}

INLINE words are_blockers(const struct avoider *own, const struct neighbours *others) {
    const lanes along = others->x * own->intent.heading[0] + others->y * own->intent.heading[1],
                radii = others->radius + own->view.radius;
    const words is_near = others->is_solid & lanes_less(others->distance, radii * 1.4f) &
                          lanes_less(others->distance * 0.3f, along);
    const words is_peer = words_equal(others->flags & (INTENT_PLACE | INTENT_SETTLED),
                                      words_splat((own->intent.flags & INTENT_PLACE) | INTENT_SETTLED));
    const lanes dx = others->x - own->intent.heading[0] * own->intent.distance,
                dy = others->y - own->intent.heading[1] * own->intent.distance;
    const words takes_place =
        lanes_less(dx * dx + dy * dy, radii * radii) & lanes_over(lanes_splat(own->intent.distance), 0.0f) &
        ~words_equal(others->flags & INTENT_PLACE, words_splat(own->intent.flags & INTENT_PLACE));
    return is_near & (1U | ((is_peer | takes_place) & 2U));
}

struct sums {
    words bend[2], wall[2], block;
};
#define C01(x) lanes_at_most(lanes_max_zero(x), 1.0f)
INLINE void add_neighbours(const struct crowd *crowd, const struct avoider *own, const struct neighbours *o,
                           struct sums *sums) {
    const float metre = crowd->params.metre;
    const bool idle = own->view.flags & VIEW_IDLE;
    const float hx = own->heading[0], hy = own->heading[1];
    const float held =
        idle ? 0.0f : clamp(1.0f - (own->state.vx * hx + own->state.vy * hy) / own->speed, 0.0f, 1.0f);
    const words other_idle = words_have(o->flags, VIEW_IDLE);
    const words allies = words_equal(o->flags >> 16, words_splat(own->view.flags >> 16));
    const words peer = words_equal(o->flags & INTENT_PLACE, words_splat(own->intent.flags & INTENT_PLACE)) &
                       words_have(words_splat(own->intent.flags), INTENT_HAS_ORDER);
    const words yields = words_have(o->flags, VIEW_AVOIDS) & allies;
    const float mix = idle ? 0.7f : 0.0f;
    const lanes rx = own->view.desired[0] - (o->velocity[0] + (o->desired[0] - o->velocity[0]) * mix),
                ry = own->view.desired[1] - (o->velocity[1] + (o->desired[1] - o->velocity[1]) * mix);
    const lanes speed = lanes_sqrt(rx * rx + ry * ry) + 1e-6f * metre, per = 1.0f / speed;
    const lanes ex = rx * per, ey = ry * per;
    const lanes along = o->x * ex + o->y * ey, side = o->y * ex - o->x * ey; /* positive: it is on the left */
    const lanes radii = (o->radius + own->view.radius), wide = radii * 1.11f;
    const lanes fx = o->x - hx * own->ahead, fy = o->y - hy * own->ahead;
    const lanes fade = C01((own->range + o->radius - lanes_sqrt(fx * fx + fy * fy)) * (1.33f / own->range));
    const lanes agree =
        (o->desired[0] * hx + o->desired[1] * hy) /
        (lanes_sqrt(o->desired[0] * o->desired[0] + o->desired[1] * o->desired[1]) + 1e-3f * metre);
    const lanes oncoming = lanes_max_zero(-agree), same = lanes_max_zero(agree);
    const lanes biased = side + radii * (0.02f + (0.42f + 1.7f * held) * oncoming);
    const lanes sign = lanes_at_least(lanes_at_most(biased / (radii * 0.05f), 1.0f), -1.0f);
    const lanes need = lanes_max_zero(wide - lanes_abs(side));
    const lanes urgency = C01(along / (radii * 0.25f)) / lanes_at_least(along * per, 0.7f);
    const lanes share =
        idle ? lanes_where(allies & ~other_idle & ~peer, lanes_splat(3.0f))
             : lanes_select(other_idle,
                            lanes_select(peer, lanes_splat(1.0f),
                                         lanes_select(yields, lanes_splat(3.0f), lanes_splat(1.0f))),
                            5.0f * (1.0f - same));
    lanes live = lanes_where(o->is_solid, fade);
    const lanes a = o->x * hx + o->y * hy;
    if (own->intent.distance > 0.0f && !idle) live = live * C01((own->intent.distance - a) / radii);
    const lanes amount = lanes_min(sign * need * urgency * share, speed) * live;
    const lanes keep = oncoming * C01(a / radii + 0.4f) * live * ((0.019f + 0.13f * held) * own->speed);
    const lanes perd = 1.0f / (o->distance + 1e-6f * metre), nx = o->x * perd, ny = o->y * perd;
    const lanes inside = lanes_max_zero(radii * 1.067f - o->distance);
    const lanes approach = lanes_max_zero((own->view.desired[0] - o->velocity[0]) * nx +
                                          (own->view.desired[1] - o->velocity[1]) * ny -
                                          lanes_max_zero(o->distance - radii) * 3.4f);
    lanes close;
    if (idle)
        close = lanes_where(
            allies, approach * lanes_select(peer, lanes_splat(0.3f),
                                            lanes_select(other_idle, lanes_splat(0.7f), lanes_splat(0.1f))));
    else
        close = (inside * 20.0f + approach * 0.8f * C01(a * perd * 4.0f)) *
                lanes_select(other_idle,
                             lanes_select(peer, lanes_splat(0.3f),
                                          lanes_select(yields, lanes_splat(0.8f), lanes_splat(0.8f))),
                             lanes_select(peer & lanes_over(lanes_splat(own->intent.distance), 0.0f) &
                                              lanes_under(lanes_splat(own->intent.distance), 8.0f),
                                          lanes_splat(0.7f), lanes_one()));
    if (!idle) {
        const words wall = o->is_solid & other_idle & (peer | words_have(o->flags, VIEW_IMMOVABLE));
        const lanes gap = (o->distance - radii) / radii;
        const lanes w = lanes_where(wall, lanes_max_zero(1.6f - gap)) * fade;
        sums->wall[0] += lanes_truncate(w * nx * SUM_UNITS);
        sums->wall[1] += lanes_truncate(w * ny * SUM_UNITS);
        lanes bl = C01((1.0f - lanes_abs(o->y * hx - o->x * hy) / radii) * 5.0f) *
                   C01((lanes_select(peer, lanes_splat(1.0f), lanes_splat(1.0f)) - gap) * 2.0f) *
                   C01(a * perd * 4.0f);
        if (own->intent.distance > 0.0f) bl = bl * C01((own->intent.distance - a) / radii - 0.5f);
        sums->block = words_max(
            sums->block,
            lanes_truncate(lanes_where(wall, bl * lanes_select(peer, lanes_splat(0.7f), lanes_one())) *
                           SUM_UNITS));
    }
    close = lanes_where(o->is_solid, close);
    const float unit = SUM_UNITS / metre;
    sums->bend[0] += lanes_truncate((amount * ey + keep * hy - close * nx) * unit);
    sums->bend[1] += lanes_truncate((-amount * ex - keep * hx - close * ny) * unit);
}

INLINE void bend(struct crowd *crowd, const struct avoider *own, const struct sums *sums,
                 struct character *character) {
    const float metre = crowd->params.metre, unit = metre / SUM_UNITS;
    vec3 b = {(float)(int32_t)words_sum(sums->bend[0]) * unit,
              (float)(int32_t)words_sum(sums->bend[1]) * unit, 0.0f};
    const bool idle = own->view.flags & VIEW_IDLE;
    const vec3 h = {own->heading[0], own->heading[1], 0.0f},
               u = {own->view.desired[0], own->view.desired[1], 0.0f},
               v = {own->state.vx, own->state.vy, 0.0f};
    uint32_t blocks[LANE_COUNT], block = 0;
    words_store(blocks, sums->block);
    for (int i = 0; i < LANE_COUNT; i++) block = max_u32(block, blocks[i]);
    if (block) {
        const vec3 n = vec_planar_direction((vec3){(float)(int32_t)words_sum(sums->wall[0]),
                                                   (float)(int32_t)words_sum(sums->wall[1]), 0}),
                   t = {n.y, -n.x, 0};
        const float sign = vec_dot(v, t) / own->speed + 0.3f * vec_dot(h, t) + 0.001f > 0 ? 1.0f : -1.0f;
        const vec3 along = vec_scale(vec_add_scaled(vec_scale(t, sign), n, 0.2f), own->speed);
        b = vec_add_scaled(b, vec_sub(along, u),
                           minf((float)block / SUM_UNITS, 1.0f) * clamp(vec_dot(h, n) * 4.0f, 0, 1));
    }
    vec3 w = vec_limit(vec_add(u, b), idle ? 1.5f * metre : own->speed);
    const float keep =
        idle ? 0.0f
             : minf(vec_length(b) / own->speed * 4.0f, 1.0f) * maxf(1.0f - crowd->params.dt / 0.06f, 0.0f);
    w = vec_add_scaled(w, vec_sub(v, w), keep);
    if (crowd->has.geometry) {
        const vec3 lateral = vec_add_scaled(w, h, -vec_dot(w, h));
        const float size = vec_length(lateral);
        if (size > 0.02f * metre) {
            const float length = minf(size * 0.1f + 0.25f * own->view.radius, own->view.radius * 1.2f);
            w = vec_add_scaled(
                w, lateral,
                clear_fraction(crowd, own->slot, vec_scale(lateral, length / size), character) - 1.0f);
        }
    }
    *STATE(crowd, own->slot, desired[0]) = w.x;
    *STATE(crowd, own->slot, desired[1]) = w.y;
}

/* ---- One agent */

INLINE void avoid(struct crowd *crowd, struct batch *batch, uint32_t slot, struct character *character) {
    struct avoider own = {slot, crowd->slots.planar[0][slot], crowd->steering.views[slot],
                          .intent = crowd->steering.slot_intents[slot]};
    const bool avoids = own.view.flags & VIEW_AVOIDS && crowd->has.pairs,
               needs_blocker = own.intent.flags & INTENT_NEEDS_BLOCKER;
    if (!(avoids || needs_blocker)) return;
    const float sight = minf(6.5f * own.view.radius, 2.6f * crowd->params.metre + 0.5f * own.view.radius);
    own.speed = sqrtf(own.view.desired[0] * own.view.desired[0] + own.view.desired[1] * own.view.desired[1]);
    own.range = avoids ? own.view.radius + 0.5f * sight : 2.0f * own.view.radius;
    if (avoids && !(own.view.flags & VIEW_IDLE)) {
        own.heading[0] = own.view.desired[0] / own.speed;
        own.heading[1] = own.view.desired[1] / own.speed;
        own.ahead = 0.35f * sight;
        own.range = own.view.radius + sight - own.ahead;
    }
    struct seen seen;
    seen.count = MAX_SEEN + 1;
    if (!(*STATE(crowd, slot, status) & JOSTLE_RESULT_OVERCROWDED)) find_seen(crowd, batch, &own, &seen);
    if (seen.count > MAX_SEEN) return;

    struct sums sums = {0};
    words blocked = words_splat(0);
    for (uint32_t i = 0; i < seen.count; i += LANE_COUNT) {
        const struct neighbours others = load_neighbours(crowd, &own, &seen.slots[i]);
        if (needs_blocker) blocked |= are_blockers(&own, &others);
        if (avoids) add_neighbours(crowd, &own, &others, &sums);
    }
    if (needs_blocker)
        order_set_blocked(crowd, crowd->slots.entries[slot].index,
                          mask_any(words_have(blocked, 2))   ? BLOCKED_AT_GOAL
                          : mask_any(words_have(blocked, 1)) ? BLOCKED_ON_THE_WAY
                                                             : NOT_BLOCKED);
    if (avoids && seen.count > 0) bend(crowd, &own, &sums, character);
}

void LANES_NAME(avoid_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    struct character character;
    character_for_frame(&character, crowd, &LANES_NAME(collider_kernels));
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot++)
        avoid(crowd, batch, slot, &character);
    batch->part_count += character_work(&character);
}
