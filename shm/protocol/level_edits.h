/* The samples that patches have changed in a level's heightfields. Edits are always relative to the base, the
 * level that jostle_create_level made, so their size depends on the area that was patched and not on the
 * number of patches.
 *
 * They are kept in tiles, in a persistent hash trie: a changed copy shares all its other tiles with the
 * original. NULL is the empty trie. One version is sent to the daemon, or stored in a recording, as the tiles
 * in which it differs from another.
 *
 * Threads: any may read, retain or release a trie. */
#pragma once
#include "jostle/geometry.h"
#include "shm/base/array.h"
#include "shm/base/error.h"

enum { EDIT_TILE_SHIFT = 4, EDIT_TILE_SIDE = 1 << EDIT_TILE_SHIFT };

/* All the edits in one square of samples. A sample that is not in the mask has the base's height. */
struct edit_tile {
    uint32_t heightfield;           /* an index into the geometry's */
    uint16_t column, row;           /* in tiles */
    uint16_t masks[EDIT_TILE_SIDE]; /* for each row, a bit for each column */
    float heights[EDIT_TILE_SIDE][EDIT_TILE_SIDE];
};
_Static_assert(sizeof(struct edit_tile) == 1064, "recordings store this layout");

struct level_edits;

struct level_edits *edits_retain(struct level_edits *edits);

/* Returns how many bytes it freed. */
size_t edits_release(struct level_edits *edits);

/* The next two replace the caller's reference with one to a changed trie. Without memory they return false,
 * and only some of the change is made. */

/* Replaces whole tiles, and adds the bytes that it allocates to `size_bytes` unless that is NULL. */
bool edits_put(struct level_edits **edits, const struct edit_tile *tiles, size_t count, size_t *size_bytes);

/* The patch must have passed check_patch. */
bool edits_add_patch(struct level_edits **edits, const jostle_patch *patch);

/* Appends the tiles that edits_put needs to turn `from` into `to`. It skips all that the two share. Returns
 * false without memory. */
bool edits_difference(const struct level_edits *from, const struct level_edits *to, struct array *tiles);

/* The numbers of samples in a heightfield. */
struct field_size {
    uint32_t columns, rows;
};

/* The error names patches[index]. */
bool check_patch(const jostle_patch *patch, uint32_t index, const struct field_size *fields,
                 uint32_t field_count, float units_per_metre, struct error *error);

/* Checks a tile from an untrusted source against its heightfield, whose size is 0 if it does not exist. */
bool check_edit_tile(const struct edit_tile *tile, struct field_size field, float units_per_metre,
                     struct error *error);
