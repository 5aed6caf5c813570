/* Sorts a frame's levels, compares them with the last frame's, and builds what the set has of its own. */
#include "daemon/engine/physics/geometry/level_set.h"

#include "daemon/engine/physics/geometry/bvh.h"
#include "daemon/engine/physics/math/float_mode.h"
#include "shm/validate/ranges.h"

_Static_assert(MAX_WORLD_PARTS + ((uint64_t)MAX_WORLD_LEVELS << PART_PAGE_SHIFT) <= PART_INDEX_MASK >>
                   BOUNDARY_TRIANGLE_SHIFT,
               "a boundary's ref must have enough bits for any triangle's index");

/* What the set remembers of one level. Only `level` is borrowed. */
struct member {
    const struct level *level;
    uint32_t source;
    uint32_t first_heightfield, heightfield_count;
    struct bounds bounds;
    uint64_t serial, hash, shape_hash;
    uint32_t history_count;
    struct patch_record *history;
};

/* The arrays that a rebuild replaces. */
struct contents {
    struct array members, part_levels, group_bounds, page_levels, planes, heightfields, proxies, grid;
};

struct owned_set {
    struct level_set set; /* must be first, since it is cast back */
    struct array serials; /* of the last update's levels, in its order */
    struct contents contents;
};

static struct member *members_of(const struct contents *contents) { return contents->members.items; }

static void free_members(struct array *members) {
    for (size_t i = 0; i < members->count; i++) free(((struct member *)members->items)[i].history);
    array_free(members);
}

static void free_contents(struct contents *contents) {
    free_members(&contents->members);
    array_free(&contents->part_levels);
    array_free(&contents->group_bounds);
    array_free(&contents->page_levels);
    array_free(&contents->planes);
    array_free(&contents->heightfields);
    array_free(&contents->proxies);
    array_free(&contents->grid);
}

static bool fail_without_memory(struct error *error) {
    return error_set_status(error, JOSTLE_E_SYSTEM, "there is not enough memory to join the frame's levels");
}

/* ---- The log ---- */

static void forget_changes(struct level_set *set) {
    static _Atomic uint64_t serial_count;
    set->serial = atomic_fetch_add(&serial_count, 1) + 1;
}

static void log_change(struct level_set *set, enum level_change_kind kind, struct bounds bounds,
                       int32_t margin) {
    set->changes[set->change_count++ % LOGGED_CHANGES] = (struct level_change){kind, bounds, margin};
}

static void log_patch(struct level_set *set, const struct level *level, uint32_t heightfield,
                      struct field_range cells) {
    const struct heightfield *field = &level->heightfields[heightfield];
    double low[3] = {0.0}, high[3] = {0.0};
    for (uint32_t axis = 0; axis < 2; axis++) {
        low[axis] = field->origin[axis] + cells.first[axis] * (double)field->spacing[axis];
        high[axis] = field->origin[axis] + (cells.last[axis] + 1) * (double)field->spacing[axis];
    }
    const float margin = ((1 << SQUARE_SHIFT) + SQUARE_CELL_MARGIN) *
                         maxf(field->spacing[0], field->spacing[1]) * level->params.coarse_per_unit;
    log_change(set, LEVEL_PATCHED, bounds_at_any_height(bounds_around(&level->params, low, high)),
               (int32_t)minf(margin, 0x1p30f));
}

/* Returns the hash of the level as it was before its latest `count` records. */
static uint64_t ancestor_of(const struct member *member, uint32_t count) {
    return count == 0 ? member->hash : member->history[count - 1].hash_before;
}

/* Two versions differ at most where either was patched since their common ancestor. */
static bool log_since_ancestor(struct level_set *set, const struct member *before,
                               const struct member *after) {
    for (uint32_t undone = 0; undone <= before->history_count; undone++) {
        for (uint32_t done = 0; done <= after->history_count && ancestor_of(before, undone) != 0; done++) {
            if (ancestor_of(before, undone) != ancestor_of(after, done)) continue;
            for (uint32_t i = 0; i < undone + done; i++) {
                const struct patch_record *record =
                    i < undone ? &before->history[i] : &after->history[i - undone];
                log_patch(set, after->level, record->heightfield, record->cells);
            }
            return true;
        }
    }
    return false;
}

/* The two have the same shape. */
static void log_new_heights(struct level_set *set, const struct member *before, const struct member *after) {
    if (log_since_ancestor(set, before, after)) return;
    for (uint32_t i = 0; i < after->heightfield_count; i++) {
        const struct heightfield *field = &after->level->heightfields[i];
        log_patch(set, after->level, i, (struct field_range){{0, 0}, {field->columns - 2, field->rows - 2}});
    }
}

static void log_field_change(struct level_set *set, const struct heightfield *before,
                             const struct heightfield *after) {
    if (before->is_two_sided != after->is_two_sided)
        log_change(set, LEVEL_ADDED, after->bounds, 0);
    else if (before->bounds.low[2] != after->bounds.low[2] || before->bounds.high[2] != after->bounds.high[2])
        log_change(set, LEVEL_RANGE, after->bounds, 0);
}

/* ---- Members ---- */

/* Orders by position, so that neighbours share a group, and then by shape. A patch changes neither. */
static int compare_shapes(const struct member *a, const struct member *b) {
    if (a->bounds.low[1] != b->bounds.low[1]) return ORDER_OF(a->bounds.low[1], b->bounds.low[1]);
    if (a->bounds.low[0] != b->bounds.low[0]) return ORDER_OF(a->bounds.low[0], b->bounds.low[0]);
    return ORDER_OF(a->shape_hash, b->shape_hash);
}

static int compare_members(const void *first, const void *second) {
    const struct member *a = first, *b = second;
    const int order = compare_shapes(a, b);
    return order != 0           ? order
           : a->hash != b->hash ? ORDER_OF(a->hash, b->hash)
                                : ORDER_OF(a->source, b->source);
}

static bool copy_history(struct member *member) {
    const size_t size_bytes = member->level->history_count * sizeof *member->history;
    if (size_bytes == 0) return true;
    member->history = malloc(size_bytes);
    if (!member->history) return false;
    memcpy(member->history, member->level->history, size_bytes);
    member->history_count = member->level->history_count;
    return true;
}

static bool list_members(struct array *members, const struct level *const levels[], uint32_t count) {
    if (!array_reserve(members, count, sizeof(struct member))) return false;
    struct member *all = members->items;
    for (uint32_t i = 0; i < count; i++)
        all[i] = (struct member){.level = levels[i],
                                 .source = i,
                                 .heightfield_count = levels[i]->heightfield_count,
                                 .bounds = levels[i]->bounds,
                                 .serial = levels[i]->serial,
                                 .hash = levels[i]->hash,
                                 .shape_hash = levels[i]->shape_hash};
    qsort(all, count, sizeof *all, compare_members);
    for (uint32_t i = 0, heightfield_count = 0; i < count; i++) {
        if (members->count > 0 && all[i].hash == all[members->count - 1].hash) continue;
        struct member *kept = &all[members->count++];
        *kept = all[i];
        kept->first_heightfield = heightfield_count;
        heightfield_count += kept->heightfield_count;
        if (!copy_history(kept)) return false;
    }
    return true;
}

static bool check_total(uint64_t total, uint32_t limit, const char *what, struct error *error) {
    return total <= limit || error_set_status(error, JOSTLE_E_CAPACITY,
                                              "the frame's levels have %llu %s together; the limit is %u",
                                              (unsigned long long)total, what, limit);
}

static uint32_t index_count(const struct level *level) {
    return max_u32(level->primitive_count, level->triangle_count);
}

static bool check_totals(const struct array *members, struct error *error) {
    uint64_t parts = 0, heightfields = 0;
    for (const struct member *member = members->items, *end = member + members->count; member < end;
         member++) {
        parts += index_count(member->level);
        heightfields += member->heightfield_count;
    }
    return (members->count <= MAX_WORLD_LEVELS ||
            error_set_status(error, JOSTLE_E_CAPACITY, "the frame has %zu different levels; the limit is %d",
                             members->count, MAX_WORLD_LEVELS)) &&
           check_total(parts, MAX_WORLD_PARTS, "triangles or obstacles", error) &&
           check_total(heightfields, MAX_LEVEL_HEIGHTFIELDS, "heightfields", error);
}

/* Whether another member has the same shape. Their order then depends on their heights. */
static bool has_twin(const struct array *members, size_t index) {
    const struct member *member = (const struct member *)members->items + index;
    return (index > 0 && compare_shapes(member - 1, member) == 0) ||
           (index + 1 < members->count && compare_shapes(member, member + 1) == 0);
}

/* Whether the second is the first, or a version of it that takes the same place in the order. */
static bool is_successor(const struct array *before, size_t i, const struct array *after, size_t j) {
    const struct member *a = (const struct member *)before->items + i,
                        *b = (const struct member *)after->items + j;
    return a->hash == b->hash || (compare_shapes(a, b) == 0 && !has_twin(before, i) && !has_twin(after, j));
}

/* ---- Building ---- */

static bool add_part_level(struct contents *contents, const struct level *level) {
    const size_t index = contents->part_levels.count;
    struct part_level *added = array_add(&contents->part_levels, sizeof *added);
    if (!added ||
        (index % PART_LEVEL_GROUP == 0 && !array_add(&contents->group_bounds, sizeof(struct bounds))))
        return false;
    *added = (struct part_level){bounds_at_any_height(level->parts.bounds),
                                 (uint32_t)contents->page_levels.count << PART_PAGE_SHIFT, level};
    struct bounds *group = (struct bounds *)contents->group_bounds.items + index / PART_LEVEL_GROUP;
    if (index % PART_LEVEL_GROUP == 0) *group = added->bounds;
    bounds_include(group, &added->bounds);
    for (uint32_t done = 0; done < index_count(level); done += 1 << PART_PAGE_SHIFT) {
        uint16_t *page = array_add(&contents->page_levels, sizeof *page);
        if (!page) return false;
        *page = (uint16_t)index;
    }
    return true;
}

static bool is_same_plane(const struct plane *a, const struct plane *b) {
    return memcmp((const char *)a, (const char *)b, offsetof(struct plane, layer) + sizeof a->layer) == 0;
}

/* Tiles often each have the same plane under them, which is kept once. */
static bool add_planes(struct contents *contents, const struct level *level, struct error *error) {
    const size_t earlier_count = contents->planes.count;
    for (uint32_t i = 0; i < level->plane_count; i++) {
        size_t same = 0;
        while (same < earlier_count &&
               !is_same_plane((struct plane *)contents->planes.items + same, &level->planes[i]))
            same++;
        if (same < earlier_count) continue;
        struct plane *plane = array_add(&contents->planes, sizeof *plane);
        if (!plane) return fail_without_memory(error);
        *plane = level->planes[i];
    }
    return contents->planes.count <= MAX_LEVEL_PLANES ||
           error_set_status(error, JOSTLE_E_CAPACITY, "the frame's levels have more than %d different planes",
                            MAX_LEVEL_PLANES);
}

static bool add_heightfields(struct contents *contents, const struct level *level) {
    for (uint32_t i = 0; i < level->heightfield_count; i++) {
        struct heightfield *field = array_add(&contents->heightfields, sizeof *field);
        struct part_proxy *proxy = array_add(&contents->proxies, sizeof *proxy);
        if (!field || !proxy) return false;
        *field = level->heightfields[i];
        heightfield_set_root(field, level_root(level, i), &level->params);
        *proxy = (struct part_proxy){bounds_at_any_height(field->bounds),
                                     part_ref(PART_HEIGHTFIELD, (uint32_t)contents->proxies.count - 1),
                                     field->layer};
    }
    return true;
}

static void outline_heightfield(const void *heightfields, uint32_t index, struct part_outline *outline) {
    const struct bounds bounds =
        bounds_at_any_height(((const struct heightfield *)heightfields)[index].bounds);
    outline_box(outline, &bounds);
    outline->ref = part_ref(PART_HEIGHTFIELD, index);
}

static bool index_heightfields(struct level_set *set, struct contents *contents) {
    const struct part_source source = {
        outline_heightfield, set->heightfields, set->heightfield_count, PART_CELL_MARGIN, {.per_part = 16}};
    struct part_grid_plan plan;
    part_grid_plan(&source, &plan);
    if (!array_reserve(&contents->grid, plan.size_bytes, 1) ||
        !array_reserve(&contents->proxies, 0, sizeof(struct part_proxy)))
        return false;
    part_grid_build(&set->heightfield_parts, contents->grid.items, &source, &plan);
    free(set->heightfield_bvh);
    set->heightfield_bvh = bvh_build(contents->proxies.items, set->heightfield_count);
    if (set->heightfield_bvh) mark_two_sided(set->heightfields, set->heightfield_count, set->heightfield_bvh);
    return set->heightfield_bvh != NULL;
}

/* Builds the rest of the contents from their members, and points the set at them. */
static bool build(struct level_set *set, struct contents *contents, struct error *error) {
    if (!array_reserve(&contents->part_levels, 0, sizeof(struct part_level)))
        return fail_without_memory(error);
    set->has_gentle_triangles = false;
    for (size_t i = 0; i < contents->members.count; i++) {
        const struct level *level = members_of(contents)[i].level;
        if (!add_planes(contents, level, error)) return false;
        if ((level_has_parts(level) && !add_part_level(contents, level)) ||
            !add_heightfields(contents, level))
            return fail_without_memory(error);
        set->has_gentle_triangles |= level->ground.tier_count > 0;
    }
    set->part_level_count = (uint32_t)contents->part_levels.count;
    set->plane_count = (uint32_t)contents->planes.count;
    set->heightfield_count = (uint32_t)contents->heightfields.count;
    set->part_levels = contents->part_levels.items;
    set->group_bounds = contents->group_bounds.items;
    set->page_levels = contents->page_levels.items;
    set->planes = contents->planes.items;
    set->heightfields = contents->heightfields.items;
    return index_heightfields(set, contents) || fail_without_memory(error);
}

static bool have_same_planes(const struct array *before, const struct array *after) {
    for (size_t i = 0; i < before->count && before->count == after->count; i++)
        if (!is_same_plane((struct plane *)before->items + i, (struct plane *)after->items + i)) return false;
    return before->count == after->count;
}

static void log_differences(struct level_set *set, const struct contents *before,
                            const struct contents *after) {
    if (!have_same_planes(&before->planes, &after->planes)) forget_changes(set);
    for (size_t i = 0, j = 0; i < before->members.count || j < after->members.count;) {
        const bool has_both = i < before->members.count && j < after->members.count;
        if (has_both && is_successor(&before->members, i, &after->members, j)) {
            const struct member *old = &members_of(before)[i++], *new = &members_of(after)[j++];
            log_new_heights(set, old, new);
            for (uint32_t k = 0; k < new->heightfield_count; k++)
                log_field_change(
                    set, (struct heightfield *)before->heightfields.items + old->first_heightfield + k,
                    &set->heightfields[new->first_heightfield + k]);
        } else if (has_both ? compare_members(&members_of(before)[i], &members_of(after)[j]) < 0
                            : i < before->members.count) {
            log_change(set, LEVEL_REMOVED, members_of(before)[i++].bounds, 0);
        } else {
            log_change(set, LEVEL_ADDED, members_of(after)[j++].bounds, 0);
        }
    }
}

/* ---- Patching in place, which rebuilds no index ---- */

static bool has_only_new_heights(const struct array *before, const struct array *after) {
    for (size_t i = 0; i < before->count && before->count == after->count; i++)
        if (!is_successor(before, i, after, i)) return false;
    return before->count == after->count && after->count > 0;
}

static void replace_versions(struct level_set *set, const struct array *before, const struct array *after) {
    struct part_level *part_level = set->part_levels;
    for (size_t i = 0; i < after->count; i++) {
        const struct member *old = (const struct member *)before->items + i,
                            *new = (const struct member *)after->items + i;
        if (level_has_parts(new->level)) (part_level++)->level = new->level;
        if (old->serial == new->serial) continue;
        log_new_heights(set, old, new);
        for (uint32_t k = 0; k < new->heightfield_count; k++) {
            struct heightfield *field = &set->heightfields[new->first_heightfield + k];
            const struct heightfield earlier = *field;
            heightfield_set_root(field, level_root(new->level, k), &new->level->params);
            log_field_change(set, &earlier, field);
        }
    }
}

/* ---- The interface ---- */

struct level_set *level_set_create(void) {
    struct owned_set *owned = calloc(1, sizeof *owned);
    return (struct level_set *)owned;
}

void level_set_destroy(struct level_set *set) {
    struct owned_set *owned = (struct owned_set *)set;
    if (!owned) return;
    free_contents(&owned->contents);
    array_free(&owned->serials);
    free(set->heightfield_bvh);
    free(owned);
}

bool level_set_is_current(const struct level_set *set, const struct level *const levels[], uint32_t count) {
    const struct array *serials = &((const struct owned_set *)set)->serials;
    for (uint32_t i = 0; i < count && count == serials->count; i++)
        if (levels[i]->serial != ((const uint64_t *)serials->items)[i]) return false;
    return count == serials->count;
}

uint32_t level_set_source(const struct level_set *set, uint32_t index) {
    return members_of(&((const struct owned_set *)set)->contents)[index].source;
}

static void fit_heightfield_bvh(struct level_set *set) {
    struct bvh *bvh = set->heightfield_bvh;
    bool has_changed = false;
    for (struct part_proxy *proxy = bvh->proxies; proxy < bvh->proxies + bvh->proxy_count; proxy++) {
        const struct bounds *bounds = &set->heightfields[proxy->ref & PART_INDEX_MASK].bounds;
        has_changed |= proxy->bounds.low[2] != bounds->low[2] || proxy->bounds.high[2] != bounds->high[2];
        proxy->bounds = *bounds;
    }
    if (has_changed) bvh_refit(bvh);
}

static void summarise(struct level_set *set, const struct array *members) {
    const struct member *all = members->items;
    set->level_count = (uint32_t)members->count;
    set->hash = set->level_count == 1 ? all[0].hash : 0;
    for (uint32_t i = 0; i < set->level_count && set->level_count > 1; i++) set->hash += mix64(all[i].hash);
    for (uint32_t i = 0; i < set->heightfield_count; i++) {
        if (i == 0) set->heightfield_bounds = set->heightfields[0].bounds;
        bounds_include(&set->heightfield_bounds, &set->heightfields[i].bounds);
    }
}

/* Leaves in `next` whatever is no longer needed. */
static bool update(struct owned_set *owned, struct contents *next, const struct level *const levels[],
                   uint32_t count, struct error *error) {
    struct level_set *set = &owned->set;
    const struct contents last = owned->contents;
    if (!array_reserve(&owned->serials, count, sizeof(uint64_t)) ||
        !list_members(&next->members, levels, count))
        return fail_without_memory(error);
    if (!check_totals(&next->members, error)) return false;
    if (has_only_new_heights(&last.members, &next->members)) {
        replace_versions(set, &last.members, &next->members);
        owned->contents.members = next->members;
        next->members = last.members;
    } else {
        if (!build(set, next, error)) return false;
        if (last.members.count == 0) forget_changes(set);
        log_differences(set, &last, next);
        owned->contents = *next;
        *next = last;
    }
    summarise(set, &owned->contents.members);
    fit_heightfield_bvh(set);
    for (uint32_t i = 0; i < count; i++) ((uint64_t *)owned->serials.items)[i] = levels[i]->serial;
    owned->serials.count = count;
    return true;
}

bool level_set_update(struct level_set *set, const struct level *const levels[], uint32_t count,
                      struct error *error) {
    struct owned_set *owned = (struct owned_set *)set;
    struct contents next = {.members.count = 0};
    const float_mode mode = float_mode_enter();
    const bool is_updated = update(owned, &next, levels, count, error);
    float_mode_leave(&mode);
    free_contents(&next);
    if (is_updated) return true;
    free_contents(&owned->contents);
    owned->serials.count = set->level_count = 0;
    return false;
}
