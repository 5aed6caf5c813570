/* Register's share of the scenery. A run of near neighbours shares one search of it. Lanes then tell which
 * pieces are near whom, and take those with nothing but open terrain; the rest are listed one at a time. */
#include "daemon/physics/ground/stride.h"
#include "daemon/physics/kernels/terrain_start.h"

enum {
    STRETCH_SLOTS = 64, /* a bit for each */
    RUN_PIECES = 256,
    MOST_FIELDS = STRETCH_SLOTS, /* on which some slot stands alone */
    GAP_REACHES = 10,            /* a wider gap ends a run */
};

/* What some runs' searches found, with the slots whose boxes overlap each piece. */
struct matches {
    uint32_t count, field_count;
    uint64_t near_any, near_several, near_field, near_fields;
    struct {
        uint32_t index;
        uint64_t slots;
    } fields[MOST_FIELDS];
    struct {
        uint16_t first, end;
    } of_slot[STRETCH_SLOTS]; /* the pieces of its run */
    struct found_piece pieces[2 * RUN_PIECES];
    uint64_t slots[2 * RUN_PIECES];
};

struct collector {
    struct crowd *crowd;
    uint32_t work;
    uint32_t mask; /* these two cover every profile */
    float highest_step;
    uint32_t longest_run; /* shrinks where the scenery is dense */

    /* Of the present stretch. Each slot has a box that holds its range. */
    uint32_t first_slot;
    uint64_t movers, run_starts;
    int32_t low[3][STRETCH_SLOTS + GROUP_SLOTS], high[3][STRETCH_SLOTS];
    struct matches matches;
    struct surroundings around;
};

INLINE uint64_t bits_between(uint32_t first, uint32_t end) {
    return first < end ? UINT64_MAX >> (64 - (end - first)) << first : 0;
}

INLINE words lanes_of_bits(uint64_t bits) {
    static const uint32_t powers[] = {1,   2,   4,    8,    16,   32,   64,    128,
                                      256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    return words_have(words_load(powers), (uint32_t)bits);
}

INLINE void find_boxes(struct collector *collector, uint32_t i) {
    const struct crowd *crowd = collector->crowd;
    const uint32_t slot = collector->first_slot + i;
    const lanes travel = lanes_load(OWN(crowd, slot, travel));
    const words side = lanes_truncate(lanes_load(&crowd->footprints.reach[slot])) + 2U;
    const words up =
        lanes_truncate((travel + collector->highest_step) * (crowd->rules.per_coarse_tick * 1.001f)) + 2U +
        (side >> 5); /* its radius may have given way */
    const words x = words_load(&crowd->footprints.x[slot]), y = words_load(&crowd->footprints.y[slot]);
    lanes extent[2];
    rows_load2(rows_at(&crowd->extents[slot], NULL, sizeof(struct extent)), extent);
    words_store(&collector->low[0][i], x - side);
    words_store(&collector->high[0][i], x + side);
    words_store(&collector->low[1][i], y - side);
    words_store(&collector->high[1][i], y + side);
    words_store(&collector->low[2][i], lanes_bits(extent[0]) - up);
    words_store(&collector->high[2][i], lanes_bits(extent[1]) + up);
    lanes_store(FOOTING(crowd, slot, range), travel);

    const words traits = load_block(&crowd->slots, slot, 0).traits;
    collector->movers |= (uint64_t)mask_bits(words_lack(traits, TRAIT_KINEMATIC)) << i;
}

/* The last of a stretch is compared with what lies past it, to no effect. */
INLINE void find_run_starts(struct collector *collector, uint32_t i) {
    const lanes dx =
        words_to_lanes(words_load(&collector->low[0][i + 1]) - words_load(&collector->low[0][i]));
    const lanes dy =
        words_to_lanes(words_load(&collector->low[1][i + 1]) - words_load(&collector->low[1][i]));
    const lanes widest_gap =
        lanes_load(&collector->crowd->footprints.reach[collector->first_slot + i]) * (float)GAP_REACHES;
    collector->run_starts |= (uint64_t)less_bits(widest_gap, lanes_max(lanes_abs(dx), lanes_abs(dy)))
                             << i << 1;
}

INLINE struct bounds bounds_of_run(const struct collector *collector, uint32_t first, uint32_t end) {
    struct bounds all = {{INT32_MAX, INT32_MAX, INT32_MAX}, {INT32_MIN, INT32_MIN, INT32_MIN}};
    for (uint32_t i = first; i < end; i++) {
        const struct bounds box = {{collector->low[0][i], collector->low[1][i], collector->low[2][i]},
                                   {collector->high[0][i], collector->high[1][i], collector->high[2][i]}};
        bounds_include(&all, &box);
    }
    return all;
}

INLINE uint64_t match_piece(const struct collector *collector, const struct bounds *bounds, uint32_t first,
                            uint32_t end) {
    uint64_t apart = 0;
    for (uint32_t i = first - first % LANE_COUNT; i < end; i += LANE_COUNT) {
        words beyond = words_splat(0);
#pragma GCC unroll 3
        for (uint32_t axis = 0; axis < 3; axis++)
            beyond |=
                words_less(words_load(&collector->high[axis][i]), words_splat((uint32_t)bounds->low[axis])) |
                words_less(words_splat((uint32_t)bounds->high[axis]), words_load(&collector->low[axis][i]));
        apart |= (uint64_t)mask_bits(beyond) << i;
    }
    return ~apart & bits_between(first, end) & collector->movers;
}

/* Returns which of the chosen stand on a field or level plane. Those that are `alone` with it are then done.
 */
static uint64_t try_ground(struct crowd *crowd, uint32_t first_slot, uint32_t piece, uint64_t chosen,
                           uint64_t alone) {
    const uint32_t index = piece & PIECE_INDEX;
    uint64_t open = 0;
    for (uint32_t i = 0; i < STRETCH_SLOTS; i += LANE_COUNT) {
        if ((chosen >> i & ALL_LANES) == 0) continue;
        const uint32_t slot = first_slot + i;
        prefetch_share(slot, &crowd->footing_groups[(slot + STRETCH_SLOTS) / GROUP_SLOTS].cells,
                       sizeof(struct footing_group) - offsetof(struct footing_group, cells));
        const words standing = piece >> PIECE_KIND_SHIFT == PIECE_FIELD
                                   ? start_on_terrain(crowd, slot, index, lanes_of_bits(chosen >> i))
                                   : start_on_plane(crowd, slot, &crowd->scenery.level->planes[index],
                                                    lanes_of_bits(chosen >> i));
        uint32_t *status = OWN(crowd, slot, status);
        words_store(status, words_load(status) | (standing & lanes_of_bits(alone >> i) &
                                                  (STATUS_OPEN_TERRAIN | STATUS_ON_GROUND)));
        open |= (uint64_t)mask_bits(standing) << i;
    }
    return open;
}

static void collect_slot(struct collector *collector, uint32_t i, bool on_open_terrain) {
    const struct matches *matches = &collector->matches;
    struct found_piece pieces[RUN_PIECES + 1];
    uint32_t count = 0;
    for (uint32_t piece = matches->of_slot[i].first; piece < matches->of_slot[i].end; piece++) {
        pieces[count] = matches->pieces[piece];
        count += (uint32_t)(matches->slots[piece] >> i) & 1U;
    }
    const struct prospect prospect = {collector->first_slot + i, pieces, count, on_open_terrain};
    collector->work += footing_collect(collector->crowd, &prospect, &collector->around);
}

INLINE void clear_matches(struct matches *matches) {
    matches->count = matches->field_count = 0;
    matches->near_any = matches->near_several = matches->near_field = matches->near_fields = 0;
}

/* Empties the matches. Open terrain goes first, which gives the other pieces time to arrive. */
static void collect_matched(struct collector *collector) {
    struct matches *matches = &collector->matches;
    for (uint64_t left = matches->near_several; left; left &= left - 1)
        PREFETCH_TO_WRITE(&collector->crowd->footings[collector->first_slot + lowest_bit(left)]);
    uint64_t open = 0;
    for (uint32_t i = 0; i < matches->field_count; i++)
        open |= try_ground(collector->crowd, collector->first_slot,
                           piece_of(PIECE_FIELD, matches->fields[i].index),
                           matches->fields[i].slots & ~matches->near_fields, ~matches->near_several);
    for (uint64_t left = matches->near_any & (matches->near_several | ~open); left; left &= left - 1)
        collect_slot(collector, lowest_bit(left), open >> lowest_bit(left) & 1U);
    clear_matches(matches);
}

INLINE void match_field(struct matches *matches, uint32_t index, uint64_t slots) {
    const uint64_t first_met = slots & ~matches->near_field;
    matches->near_fields |= matches->near_field & slots;
    matches->near_field |= slots;
    if (first_met == 0) return;
    if (matches->field_count == 0 || matches->fields[matches->field_count - 1].index != index) {
        matches->fields[matches->field_count].index = index;
        matches->fields[matches->field_count++].slots = 0;
    }
    matches->fields[matches->field_count - 1].slots |= first_met;
}

/* Takes those who are near nothing but a level plane, and stand on it, out of the matches. */
INLINE void settle_on_planes(struct collector *collector, uint32_t first_piece) {
    struct matches *matches = &collector->matches;
    for (uint32_t i = first_piece; i < matches->count; i++) {
        const uint32_t piece = matches->pieces[i].piece;
        if (piece >> PIECE_KIND_SHIFT != PIECE_PLANE ||
            !points_up(collector->crowd->scenery.level->planes[piece & PIECE_INDEX].normal))
            continue;
        const uint64_t alone = matches->slots[i] & ~matches->near_several;
        matches->near_any &= ~try_ground(collector->crowd, collector->first_slot, piece, alone, alone);
    }
}

/* Keeps those of the pieces just found that are near some slot of the run. */
INLINE void match_run(struct collector *collector, uint32_t found_count, uint32_t first, uint32_t end) {
    struct matches *matches = &collector->matches;
    const uint32_t first_piece = matches->count;
    for (uint32_t i = first_piece; i < first_piece + found_count; i++) {
        const struct found_piece piece = matches->pieces[i];
        const uint64_t slots = match_piece(collector, &piece.bounds, first, end);
        if (piece.piece >> PIECE_KIND_SHIFT == PIECE_FIELD)
            match_field(matches, piece.piece & PIECE_INDEX, slots);
        else
            prefetch_piece(&collector->crowd->scenery, piece.piece);
        matches->near_several |= matches->near_any & slots;
        matches->near_any |= slots;
        matches->slots[matches->count] = slots;
        matches->pieces[matches->count] = piece;
        matches->count += slots != 0;
    }
    for (uint32_t i = first; i < end; i++) {
        matches->of_slot[i].first = (uint16_t)first_piece;
        matches->of_slot[i].end = (uint16_t)matches->count;
    }
    settle_on_planes(collector, first_piece);
    collector->work += found_count;
}

/* Returns the end of the run that it took. */
static uint32_t search_run(struct collector *collector, uint32_t first, uint32_t end) {
    const struct crowd *crowd = collector->crowd;
    struct matches *matches = &collector->matches;
    if (matches->count > RUN_PIECES) collect_matched(collector);
    for (;;) {
        if (end - first > collector->longest_run) end = first + collector->longest_run;
        const struct bounds all = bounds_of_run(collector, first, end);
        const uint32_t count = scenery_find(&crowd->scenery, &crowd->rules, &all, collector->mask,
                                            &matches->pieces[matches->count], RUN_PIECES);
        if (count <= RUN_PIECES) {
            if (count < RUN_PIECES / 4 && collector->longest_run < STRETCH_SLOTS) collector->longest_run *= 2;
            match_run(collector, count, first, end);
            return end;
        }
        collector->work += RUN_PIECES;
        if (end - first == 1) break;
        collector->longest_run = (end - first) / 2;
    }
    const struct prospect alone = {.slot = collector->first_slot + first};
    if (collector->movers >> first & 1U)
        collector->work += footing_collect(collector->crowd, &alone, &collector->around);
    return end;
}

/* Returns how many slots it took: all, or whole groups. */
static uint32_t collect_stretch(struct collector *collector, uint32_t first_slot, uint32_t count) {
    collector->first_slot = first_slot;
    collector->movers = collector->run_starts = 0;
    collector->longest_run = STRETCH_SLOTS;
    for (uint32_t i = 0; i < count; i += GROUP_SLOTS) {
        struct footing_group *group = &collector->crowd->footing_groups[(first_slot + i) / GROUP_SLOTS];
        prefetch_lines(group + STRETCH_SLOTS / GROUP_SLOTS, offsetof(struct footing_group, cells));
        memset(group, 0, offsetof(struct footing_group, range));
    }
    for (uint32_t i = 0; i < count; i += LANE_COUNT) find_boxes(collector, i);
    for (uint32_t i = 0; i < count; i += LANE_COUNT) find_run_starts(collector, i);
    for (uint32_t first = 0; first < count;) {
        const uint64_t later_starts =
            collector->run_starts & bits_between(first, count) & ~(UINT64_C(1) << first);
        first = search_run(collector, first, later_starts ? lowest_bit(later_starts) : count);
        if (collector->work >= SLICE_WORK && round_up(first, GROUP_SLOTS) < count)
            count = round_up(first, GROUP_SLOTS);
    }
    collect_matched(collector);
    return count;
}

void LANES_NAME(collect_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    struct collector collector;
    collector.crowd = crowd;
    collector.work = collector.mask = 0;
    collector.highest_step = 0.0f;
    clear_matches(&collector.matches);
    memset(collector.low, 0, sizeof collector.low);
    for (uint32_t i = 0; i < crowd->profile_count; i++) {
        collector.mask |= crowd->profiles[i].body.mask;
        collector.highest_step = most(collector.highest_step, crowd->profiles[i].body.step_height);
    }
    uint32_t slot = batch_resume(batch, 1);
    while (slot < batch->end_slot && collector.work < SLICE_WORK)
        slot +=
            collect_stretch(&collector, slot,
                            batch->end_slot - slot < STRETCH_SLOTS ? batch->end_slot - slot : STRETCH_SLOTS);
    batch_pause(crowd, batch, slot);
}
