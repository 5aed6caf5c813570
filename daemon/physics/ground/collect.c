/* Register's share of the scenery: each slot's short list of parts, and what it stands and leans on. */
#include <string.h>

#include "daemon/physics/compiler.h"
#include "daemon/physics/ground/slot_walker.h"

enum { MOST_LISTED = 256, GROUP_PIECES = 512, GAP_BOXES = 3 };

struct collector {
    struct crowd *crowd;
    struct batch *batch;
    uint32_t work;
    uint32_t mask; /* these two cover every profile */
    float highest_step;
    struct surroundings around;
    struct part_ref underfoot[MOST_PARTS];
};

static void find_walls(struct crowd *crowd, uint32_t slot, const struct walker *walker,
                       const struct surroundings *around) {
    struct surface_contact walls[MOST_WALLS];
    uint32_t count = 0;
    for (const struct part *part = around->parts; part < around->parts + around->count; part++) {
        if (part->kind == PART_FIELD) continue;
        const struct gap gap = part_gap(part, spine_at(walker, (vec3){0.0f, 0.0f, 0.0f}));
        const float depth = walker->radius - gap.distance;
        if (depth > walker->rules->touch_distance)
            *OWN(crowd, slot, status) |= STATUS_TANGLED;
        else if (depth > -0.1f * walker->rules->touch_distance && count < MOST_WALLS &&
                 fabsf(gap.normal.z) < LEAST_GROUND_NORMAL)
            walls[count++].normal = gap.normal;
    }
    if (count > 0) lean_on(crowd, slot, walls, count);
}

/* An agent that is `blind`, among too many parts to list, stands if it stood. */
static void find_ground(struct crowd *crowd, uint32_t slot, const struct walker *walker,
                        const struct surroundings *around, bool blind) {
    const float touch = walker->rules->touch_distance;
    const bool follows = (*START(crowd, slot, flags_and_carry) >> START_CARRY_SHIFT & CARRY_GROUNDED) &&
                         !walker->flying && walker->profile->motion.fall_speed > 0.0f;
    const float lowest = follows ? -walker->step - touch : -touch;
    const vec3 feet = {0.0f, 0.0f, 0.0f};
    struct support support =
        find_support(walker, around->parts, around->count, feet, 0.0f, lowest, walker->step + touch);
    if (follows && support.z < -touch) {
        /* It may be part way over an edge that it reached from the step below. */
        const struct support edge =
            find_support(walker, around->parts, around->count, feet, walker->radius, -touch, touch);
        if (edge.z >= -touch) support = edge;
    }
    if (blind && follows) support = (struct support){.walkable = true, .contact.normal = {0.0f, 0.0f, 1.0f}};
    const bool grounded = support.z >= lowest && keeps_to(walker, &support, crowd->slots.up[0][slot].vz);
    stand_on(crowd, slot, grounded ? &support : NULL);
}

/* With no pieces given, it searches for itself. */
static void collect_slot(struct collector *collector, uint32_t slot, const struct found_piece *pieces,
                         uint32_t piece_count) {
    struct crowd *crowd = collector->crowd;
    set_up_footing(crowd, slot);
    const struct walker walker = walker_of(crowd, slot);
    struct range range = listed_range(&walker, *FOOTING(crowd, slot, range));
    const uint32_t spare = BATCH_PARTS - collector->batch->part_count,
                   room = spare < MOST_LISTED ? spare : MOST_LISTED;
    *FOOTING(crowd, slot, first_part) = (uint16_t)collector->batch->part_count;
    struct part_ref *refs = listed_parts(crowd, slot);
    uint32_t count = pieces ? parts_among(&walker, &range, pieces, piece_count, refs, room)
                            : parts_near(&walker, &range, refs, room);
    collector->work += pieces && count <= room ? piece_count + 8 * count : 2 * MOST_PARTS;
    if (count == 0) return;
    if (count == 1 && room > 0 && refs[0].triangle == WHOLE_FIELD &&
        try_open_terrain(crowd, slot, refs[0].piece & PIECE_INDEX))
        return;
    *FOOTING(crowd, slot, part_count) = count <= room ? (uint16_t)count : PARTS_UNLISTED;
    if (count <= room) {
        collector->batch->part_count += count;
    } else {
        range = listed_range(&walker, 0.0f);
        count = parts_near(&walker, &range, refs = collector->underfoot, MOST_PARTS);
    }
    struct surroundings *around = &collector->around;
    surround(&walker, refs, count <= MOST_PARTS ? count : 0, around);

    if (refs != collector->underfoot && try_sliding(crowd, slot, &walker, around)) return;
    *OWN(crowd, slot, status) |= STATUS_AMONG_PARTS;
    find_ground(crowd, slot, &walker, around, count > MOST_PARTS);
    find_walls(crowd, slot, &walker, around);
}

/* For each slot of a group, a box that holds its range. */
struct group_boxes {
    int32_t low[3][GROUP_SLOTS], high[3][GROUP_SLOTS];
};

/* Inlined, so that the compiler takes a whole group in vectors. */
INLINE void find_boxes(const struct collector *collector, uint32_t first, uint32_t count,
                       struct group_boxes *restrict boxes) {
    const struct crowd *crowd = collector->crowd;
    const int32_t *x = crowd->footprints.x + first, *y = crowd->footprints.y + first;
    const float *reach = crowd->footprints.reach + first, *travel = OWN(crowd, first, travel);
    const struct extent *extents = crowd->extents + first;
    const float step = collector->highest_step, per_coarse_tick = crowd->rules.per_coarse_tick * 1.001f;
    for (size_t i = 0; i < count; i++) {
        const int32_t side = (int32_t)reach[i] + 2;
        const int32_t up = (int32_t)((step + travel[i]) * per_coarse_tick) + 2 +
                           (side >> 5); /* its radius may have given way */
        boxes->low[0][i] = x[i] - side;
        boxes->high[0][i] = x[i] + side;
        boxes->low[1][i] = y[i] - side;
        boxes->high[1][i] = y[i] + side;
        boxes->low[2][i] = extents[i].bottom - up;
        boxes->high[2][i] = extents[i].top + up;
    }
}

/* The end of the run of near neighbours that starts at a slot. A gap may hold a house, which none of them
 * touches. */
static uint32_t find_run(const struct group_boxes *boxes, uint32_t first, uint32_t count,
                         struct bounds *all) {
    *all = (struct bounds){{INT32_MAX, INT32_MAX, INT32_MAX}, {INT32_MIN, INT32_MIN, INT32_MIN}};
    uint32_t end = first;
    for (; end < count; end++) {
        const struct bounds box = {{boxes->low[0][end], boxes->low[1][end], boxes->low[2][end]},
                                   {boxes->high[0][end], boxes->high[1][end], boxes->high[2][end]}};
        const int64_t gap = GAP_BOXES * ((int64_t)box.high[0] - box.low[0]);
        if (end > first && (box.low[0] - gap > all->high[0] || box.high[0] + gap < all->low[0])) break;
        bounds_include(all, &box);
    }
    return end;
}

/* Counts the pieces that each box overlaps, and notes the last. */
static void match_boxes(const struct group_boxes *boxes, const struct found_piece *pieces,
                        uint32_t piece_count, uint32_t counts[restrict GROUP_SLOTS],
                        uint32_t lasts[restrict GROUP_SLOTS]) {
    for (uint32_t piece = 0; piece < piece_count; piece++) {
        const struct bounds bounds = pieces[piece].bounds;
        for (uint32_t i = 0; i < GROUP_SLOTS; i++) {
            const uint32_t overlaps =
                (uint32_t)((bounds.low[0] <= boxes->high[0][i]) & (boxes->low[0][i] <= bounds.high[0]) &
                           (bounds.low[1] <= boxes->high[1][i]) & (boxes->low[1][i] <= bounds.high[1]) &
                           (bounds.low[2] <= boxes->high[2][i]) & (boxes->low[2][i] <= bounds.high[2]));
            counts[i] += overlaps;
            lasts[i] = overlaps ? piece : lasts[i];
        }
    }
}

static void prefetch_triangles(const struct level *level, const struct found_piece *pieces, uint32_t count) {
    for (const struct found_piece *found = pieces; found < pieces + count; found++) {
        if (found->piece >> PIECE_KIND_SHIFT != PIECE_TRIANGLE) continue;
        PREFETCH(&level->triangles[found->piece & PIECE_INDEX].triangle);
        PREFETCH(&level->triangles[found->piece & PIECE_INDEX].mesh);
    }
}

/* A run shares one search of the scenery, unless that finds too much. Returns the run's end. */
static uint32_t collect_run(struct collector *collector, uint32_t first, const struct group_boxes *boxes,
                            uint32_t from, uint32_t count) {
    struct crowd *crowd = collector->crowd;
    struct bounds all;
    const uint32_t end = find_run(boxes, from, count, &all);
    struct found_piece pieces[GROUP_PIECES];
    const uint32_t found =
        scenery_find(&crowd->scenery, &crowd->rules, &all, collector->mask, pieces, GROUP_PIECES);
    const bool shared = found <= GROUP_PIECES;
    uint32_t counts[GROUP_SLOTS] = {0}, lasts[GROUP_SLOTS] = {0};
    if (shared) prefetch_triangles(crowd->scenery.level, pieces, found);
    if (shared) match_boxes(boxes, pieces, found, counts, lasts);

    /* Open terrain first, which gives the triangles time to arrive. */
    uint32_t others[GROUP_SLOTS], other_count = 0;
    for (uint32_t i = from; i < end; i++) {
        if ((shared && counts[i] == 0) || (crowd->slots.natures[first + i].traits & TRAIT_KINEMATIC)) continue;
        const bool only_field = counts[i] == 1 && pieces[lasts[i]].piece >> PIECE_KIND_SHIFT == PIECE_FIELD;
        if (!only_field || !try_open_terrain(crowd, first + i, pieces[lasts[i]].piece & PIECE_INDEX))
            others[other_count++] = i;
    }
    for (uint32_t i = 0; i < other_count; i++)
        collect_slot(collector, first + others[i], shared ? pieces : NULL, lasts[others[i]] + 1);
    return end;
}

static void collect_group(struct collector *collector, uint32_t first, uint32_t count) {
    struct crowd *crowd = collector->crowd;
    memset(&crowd->footing_groups[first / GROUP_SLOTS], 0, offsetof(struct footing_group, range));
    struct group_boxes boxes;
    memcpy(FOOTING(crowd, first, range), OWN(crowd, first, travel), sizeof(float[GROUP_SLOTS]));
    if (count == GROUP_SLOTS) {
        find_boxes(collector, first, GROUP_SLOTS, &boxes);
    } else {
        memset(&boxes, 0, sizeof boxes);
        find_boxes(collector, first, count, &boxes);
    }
    for (uint32_t from = 0; from < count;) from = collect_run(collector, first, &boxes, from, count);
}

void footing_collect(struct crowd *crowd, uint32_t batch) {
    struct collector collector;
    collector.crowd = crowd;
    collector.batch = &crowd->batches[batch];
    collector.work = collector.mask = 0;
    collector.highest_step = 0.0f;
    for (uint32_t i = 0; i < crowd->profile_count; i++) {
        collector.mask |= crowd->profiles[i].body.mask;
        collector.highest_step = most(collector.highest_step, crowd->profiles[i].body.step_height);
    }
    const uint32_t end = collector.batch->end_slot;
    uint32_t slot = batch_resume(collector.batch, 1);
    for (; slot < end && collector.work < SLICE_WORK; slot += GROUP_SLOTS)
        collect_group(&collector, slot, end - slot < GROUP_SLOTS ? end - slot : GROUP_SLOTS);
    batch_pause(crowd, collector.batch, slot);
}
