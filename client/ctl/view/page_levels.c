/* A first pass over the frames surveys their levels, to share out the space. A second writes them.
 *
 * A piece is known by a hash of what it was made from. Two levels that differ in one heightfield therefore
 * share all their other heightfields. */
#include "client/ctl/view/page_levels.h"

#include <search.h>
#include <sys/param.h>
#include <zlib.h>

#include "client/ctl/view/derived/frame_geometry.h"
#include "client/ctl/view/page_patches.h"
#include "daemon/engine/physics/math/state_hash.h"

/* These are upper bounds on sizes in the page. */
enum { SPAN_SECTION_BYTES = 512, SPAN_BYTES = 21 };

/* Simplification gives up below this budget. */
enum { MIN_DETAIL_BYTES = 256 };

/* A level of the present frame. It has a span for each heightfield and then one for any solids, or none if it
 * did not fit. */
struct shown_level {
    uint64_t hash, base_hash;
    struct level_edits *edits; /* a reference */
    uint32_t first_span, span_count;
    bool is_continued; /* by a level of the next frame */
};

struct page_levels {
    const struct frame_range *range;
    struct page_output *output;
    struct level_report *report;
    struct map_axes axes;
    uint64_t budget_bytes; /* what remains of the levels' share of the page */
    uint64_t level_bytes;  /* what the new pieces of one level may take */

    void *surveyed, *written; /* tsearch trees of struct known */
    struct array sizes;       /* of uint64_t: the typical size of each surveyed level's new pieces */
    struct array shown, next; /* of struct shown_level */
    struct array spans;       /* of struct piece_span */
    struct page_patches patches;
};

/* ---- Maps from a hash to a written piece */

struct known {
    uint64_t hash;
    int32_t section;
    uint32_t stride;
};

static int compare_known(const void *left, const void *right) {
    const struct known *a = left, *b = right;
    return ORDER_OF(a->hash, b->hash);
}

static const struct known *recall(void *const *tree, uint64_t hash) {
    const struct known *const *found = tfind(&(struct known){.hash = hash}, tree, compare_known);
    return found ? *found : NULL;
}

/* Returns false if memory runs out. */
static bool remember(void **tree, struct known known) {
    struct known *entry = malloc(sizeof *entry);
    if (!entry) return false;
    *entry = known;
    const struct known *const *found = tsearch(entry, tree, compare_known);
    if (!found || *found != entry) free(entry);
    return found != NULL;
}

/* ---- The pieces of one level: its heightfields, and then any solids */

struct piece {
    struct known known; /* its section is NO_SECTION until it is written */
    struct section packed;
};

struct level_pieces {
    const jostle_geometry *level;
    struct piece *pieces;
    uint32_t count;
    uint64_t packed_bytes; /* of the pieces that are not in the page yet */
    struct simplification simplification;
};

static uint64_t hash_heightfield(const jostle_heightfield *field, uint32_t level_flags) {
    const size_t cell_count = (size_t)(field->columns - 1) * (field->rows - 1);
    uint64_t hash = hash_word(level_flags, (uint64_t)field->columns << 32 | field->rows);
    hash = hash_bytes(hash, field->position, sizeof field->position);
    hash = hash_bytes(hash, field->spacing, sizeof field->spacing);
    hash = hash_bytes(hash, field->heights, sizeof *field->heights * field->columns * field->rows);
    return field->holes ? hash_word(hash, crc32_z(0, field->holes, cell_count)) : hash;
}

static uint32_t piece_count(const jostle_geometry *level) {
    return level->heightfield_count +
           (level->plane_count > 0 || level->mesh_count > 0 || level->obstacle_count > 0);
}

static uint64_t piece_hash(const struct recorded_level *recorded, uint32_t index) {
    const jostle_geometry *level = recorded->geometry;
    return index < level->heightfield_count ? hash_heightfield(&level->heightfields[index], level->flags)
                                            : mix64(recorded->base_hash);
}

static bool pack_new_pieces(struct level_pieces *list, const struct map_axes *axes, uint64_t detail_bytes) {
    const struct level_detail detail = level_detail_within(list->level, detail_bytes);
    list->simplification = (struct simplification){0};
    list->packed_bytes = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        struct piece *piece = &list->pieces[i];
        if (piece->known.section != NO_SECTION) continue;
        const bool is_solids = i == list->level->heightfield_count;
        if (!(is_solids ? pack_solids(&piece->packed, list->level, axes, &detail, &list->simplification)
                        : pack_heightfield(&piece->packed, list->level, i, axes, detail.stride)))
            return false;
        if (!is_solids) list->simplification.skipped_samples = detail.stride - 1;
        piece->known.stride = detail.stride;
        list->packed_bytes += section_html_bytes(&piece->packed);
        array_free(&piece->packed.raw);
    }
    return true;
}

static bool write_pieces(struct page_levels *levels, struct level_pieces *list, uint32_t frame) {
    levels->budget_bytes -= list->packed_bytes + (uint64_t)SPAN_BYTES * list->count;
    for (struct piece *piece = list->pieces; piece < list->pieces + list->count; piece++) {
        if (piece->known.section == NO_SECTION)
            piece->known.section = output_write(levels->output, &piece->packed);
        struct piece_span *span = array_add(&levels->spans, sizeof *span);
        if (!span || !remember(&levels->written, piece->known)) return false;
        *span = (struct piece_span){piece->known.section, piece->known.stride, frame,
                                    (uint32_t)levels->range->count};
    }
    struct simplification *worst = &levels->report->simplification;
    worst->skipped_samples = MAX(worst->skipped_samples, list->simplification.skipped_samples);
    worst->grid_mm = MAX(worst->grid_mm, list->simplification.grid_mm);
    worst->dropped_shapes = MAX(worst->dropped_shapes, list->simplification.dropped_shapes);
    return true;
}

/* Halves the detail until the level fits in its share. At the least detail it may take any space that is
 * left. */
static bool fit_pieces(struct page_levels *levels, struct level_pieces *list, uint32_t frame) {
    const uint64_t reserved_bytes =
        page_patches_pending_bytes(&levels->patches) + (uint64_t)SPAN_BYTES * list->count;
    const uint64_t spare_bytes = levels->budget_bytes - MIN(reserved_bytes, levels->budget_bytes);
    const uint64_t share_bytes = MIN(levels->level_bytes, spare_bytes);
    for (uint64_t detail_bytes = MAX(share_bytes, MIN_DETAIL_BYTES);
         spare_bytes > 0 && detail_bytes >= MIN_DETAIL_BYTES; detail_bytes /= 2) {
        if (!pack_new_pieces(list, &levels->axes, detail_bytes)) return false;
        if (list->packed_bytes <= (detail_bytes / 2 < MIN_DETAIL_BYTES ? spare_bytes : share_bytes))
            return write_pieces(levels, list, frame);
    }
    levels->report->omits_level = true;
    return true;
}

static bool begin_spans(struct page_levels *levels, const struct recorded_level *recorded, uint32_t frame) {
    struct level_pieces list = {.level = recorded->geometry, .count = piece_count(recorded->geometry)};
    if (list.count == 0) return true;
    list.pieces = calloc(list.count, sizeof *list.pieces);
    if (!list.pieces) return false;
    for (uint32_t i = 0; i < list.count; i++) {
        const uint64_t hash = piece_hash(recorded, i);
        const struct known *known = recall(&levels->written, hash);
        list.pieces[i].known = known ? *known : (struct known){hash, NO_SECTION, 1};
    }
    const bool has_memory = fit_pieces(levels, &list, frame);
    for (uint32_t i = 0; i < list.count; i++) section_free(&list.pieces[i].packed);
    free(list.pieces);
    return has_memory;
}

/* ---- Visiting the frames */

struct frame_levels {
    uint32_t frame;
    const struct recorded_level *all;
    size_t count;
};

typedef bool levels_visitor(struct page_levels *levels, struct frame_levels found);

/* Visits each frame whose levels differ from those before it. A refused frame keeps those of the frame
 * before, and a frame with a damaged level has none. Stops if the visitor returns false. */
static bool visit_changes(struct page_levels *levels, levels_visitor *visit) {
    uint64_t key = NO_LEVELS;
    for (uint32_t frame = 0; frame < levels->range->count; frame++) {
        const struct recorded_frame *head = frame_header(levels->range, frame);
        if (head->flags & FRAME_REFUSED || frame_levels_key(head) == key) continue;
        key = frame_levels_key(head);
        struct error ignored;
        size_t count = 0;
        const struct recorded_level *all =
            key == NO_LEVELS ? NULL
                             : recording_levels(levels->range->recording, head->level_hash, &count, &ignored);
        levels->report->has_damaged_level |= key != NO_LEVELS && !all;
        if (!visit(levels, (struct frame_levels){frame, all, all ? count : 0})) return false;
    }
    return true;
}

/* ---- The survey */

static bool survey_level(struct page_levels *levels, const struct recorded_level *recorded) {
    const jostle_geometry *level = recorded->geometry;
    uint64_t *size_bytes = array_add(&levels->sizes, sizeof *size_bytes);
    if (!size_bytes) return false;
    *size_bytes = 0;
    for (uint32_t i = 0; i < piece_count(level); i++) {
        const uint64_t hash = piece_hash(recorded, i);
        if (recall(&levels->surveyed, hash)) continue;
        *size_bytes += i < level->heightfield_count ? typical_heightfield_bytes(&level->heightfields[i])
                                                    : typical_solids_bytes(level);
        if (!remember(&levels->surveyed, (struct known){.hash = hash})) return false;
    }
    return remember(&levels->surveyed, (struct known){.hash = recorded->base_hash});
}

static bool survey_frame(struct page_levels *levels, struct frame_levels found) {
    for (size_t i = 0; i < found.count; i++)
        if (!recall(&levels->surveyed, found.all[i].base_hash) && !survey_level(levels, &found.all[i]))
            return false;
    return true;
}

static int compare_sizes(const void *left, const void *right) {
    return ORDER_OF(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Max-min fair shares: small levels get all that they need, and the others share the rest equally. */
static uint64_t fair_share(struct array *sizes, uint64_t budget_bytes) {
    array_sort(sizes, sizeof(uint64_t), compare_sizes);
    const uint64_t *size_bytes = sizes->items;
    uint64_t share_bytes = budget_bytes;
    for (size_t i = 0; i < sizes->count; budget_bytes -= size_bytes[i++]) {
        share_bytes = budget_bytes / (sizes->count - i);
        if (size_bytes[i] > share_bytes) break;
    }
    return share_bytes;
}

/* ---- Following the levels from one frame to the next */

/* Finds a level that is not continued yet and has that base, and the hash too if `is_exact`. The search
 * starts at `index`, since the order seldom changes much. */
static struct shown_level *find_shown(const struct array *shown, const struct recorded_level *recorded,
                                      size_t index, bool is_exact) {
    for (size_t i = 0; i < shown->count; i++) {
        struct shown_level *level = (struct shown_level *)shown->items + (index + i) % shown->count;
        if (!level->is_continued && level->base_hash == recorded->base_hash &&
            (!is_exact || level->hash == recorded->hash))
            return level;
    }
    return NULL;
}

/* Adds the level to `next`. It takes over the spans of `earlier`, unless that is NULL. */
static bool show_level(struct page_levels *levels, const struct recorded_level *recorded,
                       struct shown_level *earlier, uint32_t frame) {
    struct shown_level *level = array_add(&levels->next, sizeof *level);
    if (!level) return false;
    *level = (struct shown_level){
        recorded->hash, recorded->base_hash, edits_retain(recorded->edits), (uint32_t)levels->spans.count, 0,
        false};
    if (earlier) {
        earlier->is_continued = true;
        level->first_span = earlier->first_span;
        level->span_count = earlier->span_count;
    } else {
        if (!begin_spans(levels, recorded, frame)) return false;
        level->span_count = (uint32_t)levels->spans.count - level->first_span;
    }
    const struct patched_level patched = {recorded->geometry, levels->spans.items, level->first_span};
    return level->span_count == 0 ||
           page_patches_add(&levels->patches, patched, earlier ? earlier->edits : NULL, recorded->edits,
                            frame);
}

static void release_levels(struct array *shown) {
    for (size_t i = 0; i < shown->count; i++)
        (void)edits_release(((struct shown_level *)shown->items)[i].edits);
    shown->count = 0;
}

/* Ends the spans of the levels that have gone, and makes `next` the present levels. */
static void advance(struct page_levels *levels, uint32_t frame) {
    const struct shown_level *shown = levels->shown.items;
    struct piece_span *spans = levels->spans.items;
    for (size_t i = 0; i < levels->shown.count; i++)
        for (uint32_t k = 0; k < shown[i].span_count && !shown[i].is_continued; k++)
            spans[shown[i].first_span + k].end_frame = frame;
    release_levels(&levels->shown);
    const struct array spare = levels->shown;
    levels->shown = levels->next;
    levels->next = spare;
}

/* A frame may have several versions of one base, so the unchanged levels are matched first. */
static bool write_frame(struct page_levels *levels, struct frame_levels found) {
    bool *is_unchanged = calloc(found.count + 1, sizeof *is_unchanged);
    bool has_memory = is_unchanged != NULL;
    for (size_t i = 0; has_memory && i < found.count; i++) {
        struct shown_level *same = find_shown(&levels->shown, &found.all[i], i, true);
        is_unchanged[i] = same != NULL;
        if (same) has_memory = show_level(levels, &found.all[i], same, found.frame);
    }
    for (size_t i = 0; has_memory && i < found.count; i++)
        if (!is_unchanged[i])
            has_memory = show_level(levels, &found.all[i],
                                    find_shown(&levels->shown, &found.all[i], i, false), found.frame);
    free(is_unchanged);
    advance(levels, found.frame);
    return has_memory;
}

/* ---- The whole */

static bool write_spans(struct page_levels *levels) {
    const struct piece_span *spans = levels->spans.items;
    const int32_t *patch_sections = levels->patches.sections.items;
    const size_t count = levels->spans.count;
    if (count == 0) return true;
    struct section section = {0};
    ADD_INTS(&section, "spanPiece", count, spans[i].section);
    ADD_UINTS(&section, "firstFrame", count, spans[i].first_frame);
    ADD_UINTS(&section, "endFrame", count, spans[i].end_frame);
    ADD_INTS(&section, "patchSections", levels->patches.sections.count, patch_sections[i]);
    const bool is_packed = section_compress(&section);
    if (is_packed) levels->report->span_section = output_write(levels->output, &section);
    section_free(&section);
    return is_packed;
}

/* A third of the budget is kept for patches and spans. */
static bool write_levels(struct page_levels *levels) {
    if (!visit_changes(levels, survey_frame)) return false;
    levels->level_bytes = fair_share(&levels->sizes, levels->budget_bytes / 3 * 2);
    return visit_changes(levels, write_frame) && page_patches_flush(&levels->patches) && write_spans(levels);
}

bool page_levels_write(struct page_output *output, const struct frame_range *range, uint64_t budget_bytes,
                       struct level_report *report) {
    *report = (struct level_report){.span_section = NO_SECTION};
    struct page_levels levels = {.range = range,
                                 .output = output,
                                 .report = report,
                                 .axes = map_axes_of(&recording_info(range->recording)->world.settings),
                                 .budget_bytes = budget_bytes - MIN(budget_bytes, SPAN_SECTION_BYTES)};
    levels.patches =
        (struct page_patches){.output = output, .axes = levels.axes, .budget_bytes = &levels.budget_bytes};
    const bool has_memory = write_levels(&levels);
    report->omits_patches = levels.patches.is_full;
    report->first_unpatched_frame = levels.patches.first_omitted_frame;
    tdestroy(levels.surveyed, free);
    tdestroy(levels.written, free);
    release_levels(&levels.shown);
    array_free(&levels.sizes);
    array_free(&levels.shown);
    array_free(&levels.next);
    array_free(&levels.spans);
    page_patches_free(&levels.patches);
    return has_memory;
}
