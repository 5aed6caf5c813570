/* Lists the parts of a part_grid that are near one character, without duplicates. */
#include "daemon/engine/physics/geometry/part_search_simd.h"

#include "daemon/engine/physics/geometry/collider.h"

/* A search gives up on a cell with more entries than this, since every agent there would read them all. */
enum { MAX_CELL_ENTRIES = 1 << 13 };

struct part_list {
    uint32_t *refs;
    uint32_t count, capacity; /* the count may pass the capacity by a vector's lanes */
};

/* Appends in rising order. Two cells of one part may share a bucket, and its entries then follow each other.
 */
INLINE void list_cell(const struct part_grid *grid, const struct part_tier *tier,
                      const struct part_search *search, int32_t column, int32_t row, struct part_list *list,
                      uint32_t *work) {
    const struct grid_bucket *bucket = &tier->buckets[bucket_index(tier, column, row)];
    const uint32_t starts[2] = {bucket[0].first + bucket->boundary_count, bucket[1].first};
    if (starts[0] == starts[1] || (bucket->tag && bucket->tag != CELL_TAG((uint32_t)column, (uint32_t)row)))
        return;
    if (starts[1] - starts[0] > MAX_CELL_ENTRIES) list->count = list->capacity + 1;
    struct cell_search in_cell = search_in_cell(search, tier, column, row);
    in_cell.key = key_of_search(&in_cell);
    const uint32_t found =
        list_matches(grid, &in_cell, starts[0], starts[1], list->refs, list->count, list->capacity);
    uint32_t count = tier->row_pitch == HASH_PITCH && found <= list->capacity ? list->count : found;
    for (uint32_t i = count, last = UINT32_MAX; i < found; i++) {
        const uint32_t ref = list->refs[i];
        list->refs[count] = ref;
        count += ref != last;
        last = ref;
    }
    list->count = count;
    *work += (starts[1] - starts[0]) / 16;
}

/* Adds to the list, which rises from `first` on, the pieces of another rising list that it lacks. */
static void merge_parts(struct part_list *list, uint32_t first, const struct part_list *other) {
    uint32_t added = 0;
    for (uint32_t i = first, j = 0; j < other->count; j++) {
        while (i < list->count && list->refs[i] < other->refs[j]) i++;
        if (i == list->count || list->refs[i] != other->refs[j]) other->refs[added++] = other->refs[j];
    }
    uint32_t kept = list->count;
    list->count += added;
    if (list->count > list->capacity) return;
    while (added > 0) {
        const bool from_list = kept > first && list->refs[kept - 1] > other->refs[added - 1];
        const uint32_t place = kept + added - 1;
        list->refs[place] = from_list ? list->refs[--kept] : other->refs[--added];
    }
}

/* For a cylinder that is wider than the apron, and so needs several cells. */
NEVER_INLINE static void list_cells(const struct part_grid *grid, const struct part_tier *tier,
                                    const struct part_search *search, struct part_list *list,
                                    uint32_t *work) {
    const int64_t beyond = search->radius - PART_CELL_MARGIN;
    const uint32_t first = list->count;
    uint32_t refs[MAX_NEARBY_PARTS + GROUP_SLOTS];
    for (int32_t row = part_cell(tier, search->y - beyond); row <= part_cell(tier, search->y + beyond);
         row++) {
        for (int32_t column = part_cell(tier, search->x - beyond);
             column <= part_cell(tier, search->x + beyond); column++) {
            struct part_list in_cell = {.refs = refs, .capacity = list->capacity};
            list_cell(grid, tier, search, column, row, &in_cell, work);
            if (in_cell.count > in_cell.capacity) list->count = list->capacity + 1;
            if (list->count > list->capacity) return;
            merge_parts(list, first, &in_cell);
            *work += list->count / 16;
        }
    }
}

uint32_t LANES_NAME(find_parts)(const struct part_grid *grid, const struct part_search *search,
                                uint32_t *refs, uint32_t capacity, uint32_t *work) {
    struct part_list list = {refs, 0, capacity};
    for (const struct part_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        if (search->radius > PART_CELL_MARGIN)
            list_cells(grid, tier, search, &list, work);
        else
            list_cell(grid, tier, search, part_cell(tier, search->x), part_cell(tier, search->y), &list,
                      work);
    }
    return list.count > capacity ? capacity + 1 : list.count;
}
