#include "client/ctl/view/page_patches.h"

/* These are upper bounds on sizes in the page. A number takes up to 5 bytes, or 7 in base64. */
enum {
    SECTION_BYTES = 512,
    NUMBER_BYTES = 7,
    CHANGE_BYTES = 3 * NUMBER_BYTES,
    SAMPLE_BYTES = 2 * NUMBER_BYTES
};

/* The browser keeps every change in memory, at 12 bytes a sample. */
enum { SECTION_SAMPLES = 1 << 16, MAX_SAMPLES = 1 << 24 };

struct patch_change {
    uint32_t span, frame, sample_count;
};

struct patch_sample {
    uint32_t index; /* among the samples that the page keeps of its heightfield */
    int32_t up_mm;
};

/* ---- Sections */

uint64_t page_patches_pending_bytes(const struct page_patches *patches) {
    if (patches->changes.count == 0) return 0;
    return SECTION_BYTES + CHANGE_BYTES * patches->changes.count + SAMPLE_BYTES * patches->samples.count;
}

static bool pack_changes(struct page_patches *patches) {
    const size_t change_count = patches->changes.count, sample_count = patches->samples.count;
    const struct patch_change *changes = patches->changes.items;
    const struct patch_sample *samples = patches->samples.items;
    struct section *section = &patches->section;
    section_clear(section);
    ADD_UINTS(section, "span", change_count, changes[i].span);
    ADD_UINTS(section, "frame", change_count, changes[i].frame);
    ADD_UINTS(section, "sampleCount", change_count, changes[i].sample_count);
    ADD_UINTS(section, "sampleIndex", sample_count, samples[i].index);
    ADD_INTS(section, "sampleUp", sample_count, samples[i].up_mm);
    return section_compress(section);
}

/* The section's number is listed in another section. */
static uint64_t packed_bytes(const struct page_patches *patches) {
    return section_html_bytes(&patches->section) + NUMBER_BYTES;
}

static bool write_packed(struct page_patches *patches) {
    int32_t *number = array_add(&patches->sections, sizeof *number);
    if (!number) return false;
    *patches->budget_bytes -= packed_bytes(patches);
    *number = output_write(patches->output, &patches->section);
    patches->changes.count = patches->samples.count = 0;
    return true;
}

bool page_patches_flush(struct page_patches *patches) {
    return patches->changes.count == 0 || (pack_changes(patches) && write_packed(patches));
}

void page_patches_free(struct page_patches *patches) {
    array_free(&patches->sections);
    array_free(&patches->changes);
    array_free(&patches->samples);
    array_free(&patches->old_tiles);
    array_free(&patches->new_tiles);
    section_free(&patches->section);
}

/* ---- Differences */

static int compare_tiles(const void *left, const void *right) {
    const struct edit_tile *a = left, *b = right;
    if (a->heightfield != b->heightfield) return ORDER_OF(a->heightfield, b->heightfield);
    return a->row != b->row ? ORDER_OF(a->row, b->row) : ORDER_OF(a->column, b->column);
}

static bool list_tiles(const struct level_edits *from, const struct level_edits *to, struct array *tiles) {
    tiles->count = 0;
    if (!edits_difference(from, to, tiles)) return false;
    array_sort(tiles, sizeof(struct edit_tile), compare_tiles);
    return true;
}

/* The column and the row are the heightfield's, and must be in the tile. */
static int32_t edited_height(const struct map_axes *axes, const jostle_heightfield *field,
                             const struct edit_tile *tile, uint32_t column, uint32_t row) {
    const uint32_t x = column % EDIT_TILE_SIDE, y = row % EDIT_TILE_SIDE;
    const float height = tile->masks[y] >> x & 1U ? tile->heights[y][x]
                                                  : field->heights[(size_t)row * field->columns + column];
    return millimetres(axes, field->position[axes->up] + height);
}

static bool add_sample(struct page_patches *patches, struct patch_change change, struct patch_sample sample) {
    struct array *changes = &patches->changes;
    struct patch_change *last =
        changes->count > 0 ? (struct patch_change *)changes->items + changes->count - 1 : NULL;
    if (!last || last->span != change.span || last->frame != change.frame) {
        last = array_add(changes, sizeof *last);
        if (!last) return false;
        *last = change;
    }
    last->sample_count++;
    struct patch_sample *added = array_add(&patches->samples, sizeof *added);
    if (added) *added = sample;
    return added != NULL;
}

static bool add_tile(struct page_patches *patches, struct patched_level level, const struct edit_tile *before,
                     const struct edit_tile *after, uint32_t frame) {
    const jostle_heightfield *field = &level.base->heightfields[after->heightfield];
    const struct patch_change change = {level.first_span + after->heightfield, frame, 0};
    const uint32_t stride = level.spans[change.span].stride;
    for (uint32_t i = 0; i < EDIT_TILE_SIDE * EDIT_TILE_SIDE; i++) {
        const uint32_t column = (uint32_t)after->column * EDIT_TILE_SIDE + i % EDIT_TILE_SIDE;
        const uint32_t row = (uint32_t)after->row * EDIT_TILE_SIDE + i / EDIT_TILE_SIDE;
        struct patch_sample sample;
        if (!find_kept_sample(field, stride, column, row, &sample.index)) continue;
        sample.up_mm = edited_height(&patches->axes, field, after, column, row);
        if (sample.up_mm != edited_height(&patches->axes, field, before, column, row) &&
            !add_sample(patches, change, sample))
            return false;
    }
    return true;
}

/* The differences in the two directions are in the same tiles, and give their old and new contents. */
static bool add_difference(struct page_patches *patches, struct patched_level level,
                           const struct level_edits *before, const struct level_edits *after,
                           uint32_t frame) {
    if (!list_tiles(before, after, &patches->new_tiles) || !list_tiles(after, before, &patches->old_tiles))
        return false;
    const struct edit_tile *old_tiles = patches->old_tiles.items, *new_tiles = patches->new_tiles.items;
    for (size_t i = 0; i < patches->new_tiles.count; i++)
        if (!add_tile(patches, level, &old_tiles[i], &new_tiles[i], frame)) return false;
    return true;
}

bool page_patches_add(struct page_patches *patches, struct patched_level level,
                      const struct level_edits *from, const struct level_edits *to, uint32_t frame) {
    if (patches->is_full || from == to) return true;
    const size_t change_count = patches->changes.count, sample_count = patches->samples.count;
    if (!add_difference(patches, level, from, to, frame)) return false;
    patches->sample_count += patches->samples.count - sample_count;
    if (patches->sample_count <= MAX_SAMPLES) {
        if (page_patches_pending_bytes(patches) <= *patches->budget_bytes)
            return patches->samples.count < SECTION_SAMPLES || page_patches_flush(patches);
        if (!pack_changes(patches)) return false;
        if (packed_bytes(patches) <= *patches->budget_bytes) return write_packed(patches);
    }
    patches->changes.count = change_count;
    patches->samples.count = sample_count;
    patches->is_full = true;
    patches->first_omitted_frame = frame;
    return true;
}
