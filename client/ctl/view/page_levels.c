/* A piece is known by a hash of what it was made from. Two levels that differ in one heightfield therefore
 * share all their other heightfields. */
#include "client/ctl/view/page_levels.h"

#include <search.h>
#include <sys/param.h>
#include <zlib.h>

#include "client/ctl/view/derived/frame_geometry.h"
#include "daemon/engine/physics/math/state_hash.h"

/* An upper bound on the size of one number in the index. */
enum { INDEX_NUMBER_BYTES = 8 };

/* Simplification gives up below this budget. */
enum { MIN_DETAIL_BYTES = 256 };

/* ---- Maps from a hash to a number */

struct known {
    uint64_t hash;
    int32_t number;
};

static int compare_known(const void *left, const void *right) {
    const struct known *a = left, *b = right;
    return ORDER_OF(a->hash, b->hash);
}

/* Leaves the number unchanged if the tree lacks the hash. */
static bool recall(void *const *tree, uint64_t hash, int32_t *number) {
    const struct known *const *found = tfind(&(struct known){.hash = hash}, tree, compare_known);
    if (found) *number = (*found)->number;
    return found != NULL;
}

/* Returns false if memory runs out. */
static bool remember(void **tree, uint64_t hash, int32_t number) {
    struct known *entry = malloc(sizeof *entry);
    if (!entry) return false;
    *entry = (struct known){hash, number};
    const struct known *const *found = tsearch(entry, tree, compare_known);
    if (!found || *found != entry) free(entry);
    return found != NULL;
}

/* ---- The pieces of one level */

enum { SOLIDS = UINT32_MAX };

struct piece {
    uint64_t hash;
    uint32_t heightfield; /* its index in the level, or SOLIDS */
    int32_t number;       /* of its section, or NO_SECTION until it is written */
    struct section section;
};

struct level_pieces {
    const jostle_geometry *level;
    struct piece *pieces;
    size_t count;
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

static void list_pieces(const struct page_levels *levels, struct level_pieces *list, uint64_t level_hash) {
    const jostle_geometry *level = list->level;
    if (level->plane_count > 0 || level->mesh_count > 0 || level->obstacle_count > 0)
        list->pieces[list->count++] = (struct piece){.hash = level_hash, .heightfield = SOLIDS};
    for (uint32_t i = 0; i < level->heightfield_count; i++)
        list->pieces[list->count++] =
            (struct piece){.hash = hash_heightfield(&level->heightfields[i], level->flags), .heightfield = i};
    for (struct piece *piece = list->pieces; piece < list->pieces + list->count; piece++)
        if (!recall(&levels->known_pieces, piece->hash, &piece->number)) piece->number = NO_SECTION;
}

static bool pack_new_pieces(struct level_pieces *list, const struct map_axes *axes, uint64_t detail_bytes) {
    const struct level_detail detail = level_detail_within(list->level, detail_bytes);
    list->simplification = (struct simplification){0};
    list->packed_bytes = 0;
    for (struct piece *piece = list->pieces; piece < list->pieces + list->count; piece++) {
        if (piece->number != NO_SECTION) continue;
        const bool is_solids = piece->heightfield == SOLIDS;
        if (!(is_solids
                  ? pack_solids(&piece->section, list->level, axes, &detail, &list->simplification)
                  : pack_heightfield(&piece->section, list->level, piece->heightfield, axes, detail.stride)))
            return false;
        if (!is_solids) list->simplification.skipped_samples = detail.stride - 1;
        list->packed_bytes += section_html_bytes(&piece->section);
        array_free(&piece->section.raw);
    }
    return true;
}

static bool write_pieces(struct page_levels *levels, struct level_pieces *list) {
    for (struct piece *piece = list->pieces; piece < list->pieces + list->count; piece++) {
        if (piece->number == NO_SECTION) piece->number = output_write(levels->output, &piece->section);
        int32_t *member = array_add(&levels->set_members, sizeof *member);
        if (!member || !remember(&levels->known_pieces, piece->hash, piece->number)) return false;
        *member = piece->number;
    }
    struct simplification *worst = &levels->simplification;
    worst->skipped_samples = MAX(worst->skipped_samples, list->simplification.skipped_samples);
    worst->grid_mm = MAX(worst->grid_mm, list->simplification.grid_mm);
    worst->dropped_shapes = MAX(worst->dropped_shapes, list->simplification.dropped_shapes);
    return true;
}

/* Halves the detail until the level fits. One level may take two thirds of the space that levels have left,
 * so that there is some for the next. */
static bool fit_pieces(struct page_levels *levels, struct level_pieces *list, uint64_t reserved_bytes) {
    const uint64_t index_bytes = INDEX_NUMBER_BYTES * (list->count + 1);
    const uint64_t allowed_bytes =
        MIN(levels->budget_bytes * 2 / 3, output_spare_bytes(levels->output, reserved_bytes));
    for (uint64_t detail_bytes = allowed_bytes; detail_bytes >= MIN_DETAIL_BYTES; detail_bytes /= 2) {
        if (!pack_new_pieces(list, &levels->axes, detail_bytes)) return false;
        if (list->packed_bytes + index_bytes > allowed_bytes) continue;
        levels->budget_bytes -= list->packed_bytes + index_bytes;
        levels->output->free_bytes -= index_bytes;
        return write_pieces(levels, list);
    }
    levels->omits_level = true;
    return true;
}

/* ---- The set of one frame */

struct set_builder {
    struct page_levels *levels;
    uint64_t reserved_bytes;
    bool is_out_of_memory;
};

static void add_level(void *context, const jostle_geometry *level, uint64_t hash) {
    struct set_builder *builder = context;
    struct level_pieces list = {.level = level,
                                .pieces = calloc((size_t)level->heightfield_count + 1, sizeof *list.pieces)};
    if (list.pieces) list_pieces(builder->levels, &list, hash);
    builder->is_out_of_memory |= !list.pieces || !fit_pieces(builder->levels, &list, builder->reserved_bytes);
    for (size_t i = 0; i < list.count; i++) section_free(&list.pieces[i].section);
    free(list.pieces);
}

bool page_levels_add(struct page_levels *levels, const struct recording_frame *frame, uint64_t reserved_bytes,
                     int32_t *set) {
    const uint64_t key = frame_levels_key(frame);
    *set = NO_PIECE_SET;
    if (key == NO_LEVELS || recall(&levels->known_sets, key, set)) return true;

    struct set_builder builder = {.levels = levels, .reserved_bytes = reserved_bytes};
    const size_t first_member = levels->set_members.count;
    levels->has_damaged_level |= !frame_levels_visit(levels->recording, frame, add_level, &builder);
    if (builder.is_out_of_memory) return false;
    if (levels->set_members.count > first_member) {
        uint32_t *size = array_add(&levels->set_sizes, sizeof *size);
        if (!size) return false;
        *size = (uint32_t)(levels->set_members.count - first_member);
        *set = (int32_t)levels->set_sizes.count - 1;
    }
    return remember(&levels->known_sets, key, *set);
}

void page_levels_add_columns(const struct page_levels *levels, struct section *index) {
    const uint32_t *sizes = levels->set_sizes.items;
    const int32_t *members = levels->set_members.items;
    ADD_UINTS(index, "pieceSetSize", levels->set_sizes.count, sizes[i]);
    ADD_INTS(index, "pieceSetMember", levels->set_members.count, members[i]);
}

void page_levels_free(struct page_levels *levels) {
    tdestroy(levels->known_pieces, free);
    tdestroy(levels->known_sets, free);
    array_free(&levels->set_sizes);
    array_free(&levels->set_members);
}
