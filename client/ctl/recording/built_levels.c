#include "client/ctl/recording/built_levels.h"

/* The hashes are the recording's, which an earlier release may have computed in another way. */
struct kept_level {
    uint64_t hash, base_hash;
    struct level *level;
    struct level_edits *edits; /* a reference */
    bool is_used;
};

static struct kept_level *kept_at(const struct built_levels *built, size_t index) {
    return (struct kept_level *)built->kept.items + index;
}

/* Returns the level with this hash, or else the newest with the same base, or else NULL. */
static struct kept_level *find_nearest(const struct built_levels *built, uint64_t hash, uint64_t base_hash) {
    struct kept_level *nearest = NULL;
    for (size_t i = 0; i < built->kept.count && !(nearest && nearest->hash == hash); i++)
        if (kept_at(built, i)->base_hash == base_hash) nearest = kept_at(built, i);
    return nearest;
}

static struct level *make_level(const struct kept_level *parent, const struct recorded_level *recorded,
                                const struct world_settings *settings, struct error *error) {
    if (!parent) return level_build(recorded->geometry, settings->units_per_metre, settings->up_axis, error);
    struct array tiles = {0};
    struct level *level = NULL;
    if (edits_difference(parent->edits, recorded->edits, &tiles))
        level = level_patch(parent->level, tiles.items, tiles.count, error);
    else
        error_set(error, "out of memory");
    array_free(&tiles);
    return level;
}

/* A version's base must have been asked for first. */
static const struct level *use_level(struct built_levels *built, const struct recorded_level *recorded,
                                     const struct world_settings *settings, struct error *error) {
    struct kept_level *kept = find_nearest(built, recorded->hash, recorded->base_hash);
    if (!kept || kept->hash != recorded->hash) {
        struct level *level = make_level(kept, recorded, settings, error);
        if (!level) return NULL;
        kept = array_add(&built->kept, sizeof *kept);
        if (!kept) {
            (void)level_free(level);
            error_set(error, "out of memory");
            return NULL;
        }
        *kept = (struct kept_level){recorded->hash, recorded->base_hash, level, edits_retain(recorded->edits),
                                    false};
    }
    kept->is_used = true;
    return kept->level;
}

/* A base comes before its versions, and must be freed after them. */
static void free_unused(struct built_levels *built) {
    for (size_t i = built->kept.count; i-- > 0;) {
        struct kept_level *kept = kept_at(built, i);
        const bool is_used = kept->is_used;
        kept->is_used = false;
        if (is_used) continue;
        (void)level_free(kept->level);
        (void)edits_release(kept->edits);
        array_remove(&built->kept, i, sizeof *kept);
    }
}

static bool use_levels(struct built_levels *built, const struct recorded_level *recorded, size_t count,
                       const struct world_settings *settings, struct error *error) {
    for (const struct recorded_level *each = recorded; each < recorded + count; each++) {
        const struct recorded_level base = {
            .hash = each->base_hash, .base_hash = each->base_hash, .geometry = each->geometry};
        const struct level *level =
            use_level(built, &base, settings, error) ? use_level(built, each, settings, error) : NULL;
        if (!level) return false;
        const struct level **entry = array_add(&built->levels, sizeof(struct level *));
        if (!entry) return error_set(error, "out of memory");
        *entry = level;
    }
    return true;
}

bool built_levels_load(struct built_levels *built, struct recording *recording,
                       const struct recorded_frame *head, struct error *error) {
    const bool has_levels = head->flags & FRAME_HAS_LEVEL;
    if (has_levels && built->levels.count > 0 && built->hash == head->level_hash) return true;
    built->levels.count = 0;
    built->hash = head->level_hash;
    if (!has_levels) return true;
    size_t count = 0;
    const struct recorded_level *recorded = recording_levels(recording, head->level_hash, &count, error);
    const bool is_loaded =
        recorded && use_levels(built, recorded, count, &recording_info(recording)->world.settings, error);
    if (!is_loaded) built->levels.count = 0;
    free_unused(built);
    return is_loaded;
}

void built_levels_free(struct built_levels *built) {
    free_unused(built);
    array_free(&built->kept);
    array_free(&built->levels);
}
