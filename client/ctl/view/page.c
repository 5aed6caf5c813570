#include "client/ctl/view/page.h"

#include <errno.h>
#include <sys/stat.h>

#include "client/ctl/cli/words.h"
#include "client/ctl/view/thinning.h"

#define PARCELS_MARK "<!-- parcels -->\n"
#define END_MARK "<div id=\"end\" hidden></div>\n"
#define SIGNATURE "<meta name=\"generator\" content=\"jostlectl view\">"

/* More than the last parcel takes: by itself, and for each still or damaged frame. */
enum { CONTENTS_BYTES = 8192, ENTRY_BYTES = 32, NO_PARCEL = -1 };

/* module.mk makes it from page/. */
extern const char page_template[];

/* A still's frame, and its parcels. A damaged frame has none. */
struct entry {
    size_t frame;
    int32_t roster, motion, detail, level;
    uint64_t level_hash;
};

struct page {
    FILE *out;
    const struct excerpt *excerpt;
    struct axes axes;
    struct findings *findings;
    uint64_t room_bytes, level_room_bytes;
    int32_t parcel_count;
    struct parcel scratch, roster; /* the roster that was written last */
    struct still still;
    struct entry stills[MOST_STILLS];
    struct buffer damaged; /* of ticks */
};

static bool refuse_memory(struct error *error) { return error_set(error, "out of memory"); }

static int32_t put(struct page *page, const struct parcel *parcel) {
    parcel_write(parcel, page->out);
    page->room_bytes -= parcel_page_bytes(parcel);
    page->findings->page_bytes += parcel_page_bytes(parcel);
    return page->parcel_count++;
}

/* ---- The timeline */

static uint64_t tick_step(const struct excerpt *excerpt, size_t frame) {
    return excerpt_head(excerpt, frame)->tick -
           (frame ? excerpt_head(excerpt, frame - 1)->tick : excerpt->first_tick);
}

static void add_gaps(struct parcel *parcel, const struct recording_info *info) {
    ADD_DOUBLES(parcel, "gapFirst", info->gap_count, info->gaps[i].first_tick);
    ADD_DOUBLES(parcel, "gapLast", info->gap_count, info->gaps[i].last_tick);
}

static bool put_timeline(struct page *page, struct error *error) {
    const struct excerpt *excerpt = page->excerpt;
    struct parcel *parcel = &page->scratch;
    const size_t count = excerpt->count;
    parcel_add_number(parcel, "firstTick", (double)excerpt->first_tick);
    parcel_add_number(parcel, "lastTick", (double)excerpt->last_tick);
    ADD_DOUBLES(parcel, "tickStep", count, tick_step(excerpt, i));
    ADD_FLOATS(parcel, "dt", count, excerpt_head(excerpt, i)->dt);
    ADD_INTS(parcel, "solveUs", count, nearest_int((double)excerpt_head(excerpt, i)->solve_ns / 1000));
    ADD_UINTS(parcel, "agentCount", count, excerpt_head(excerpt, i)->agent_count);
    add_gaps(parcel, recording_info(excerpt->recording));
    if (!parcel_seal(parcel)) return refuse_memory(error);
    if (parcel_page_bytes(parcel) > page->room_bytes / 2)
        return error_set(error,
                         "%s are too many for a page of %s; narrow --from and --to, or raise --max-size",
                         words_counted(count, "frame").text, words_bytes(page->findings->limit_bytes).text);
    put(page, parcel);
    return true;
}

/* ---- Levels */

static void keep_greater(uint32_t *kept, uint32_t value) {
    if (value > *kept) *kept = value;
}

/* Leaves so much of the room alone. False if memory runs out. */
static bool put_level(struct page *page, struct entry *entry, uint64_t kept_bytes) {
    struct findings *findings = page->findings;
    for (size_t i = findings->still_count; i-- > 0;) {
        if (page->stills[i].level_hash != entry->level_hash) continue;
        entry->level = page->stills[i].level;
        return true;
    }
    struct error unused;
    const jostle_geometry *level = recording_level(page->excerpt->recording, entry->level_hash, &unused);
    findings->has_damaged_level |= !level;
    if (!level) return true;

    struct coarsening coarsening;
    if (!scenery_pack_level(&page->scratch, level, &page->axes, page->level_room_bytes * 2 / 3, &coarsening))
        return false;
    const uint64_t size_bytes = parcel_page_bytes(&page->scratch);
    if (size_bytes > page->level_room_bytes || size_bytes + kept_bytes > page->room_bytes) {
        findings->lacks_level = true;
        return true;
    }
    page->level_room_bytes -= size_bytes;
    entry->level = put(page, &page->scratch);
    keep_greater(&findings->coarsening.skipped_samples, coarsening.skipped_samples);
    keep_greater(&findings->coarsening.grid_mm, coarsening.grid_mm);
    keep_greater(&findings->coarsening.dropped_shapes, coarsening.dropped_shapes);
    return true;
}

/* ---- Stills */

static bool note_damage(struct page *page, size_t frame) {
    const uint64_t tick = excerpt_head(page->excerpt, frame)->tick;
    const size_t count = page->findings->damaged_count;
    if (page->room_bytes < ENTRY_BYTES) return true;
    if (!buffer_reserve(&page->damaged, (count + 1) * sizeof tick)) return false;
    memcpy(page->damaged.bytes + count * sizeof tick, &tick, sizeof tick);
    page->room_bytes -= ENTRY_BYTES;
    page->findings->damaged_count++;
    return true;
}

static int32_t put_roster(struct page *page) {
    const struct parcel before = page->roster;
    page->roster = page->still.roster;
    page->still.roster = before;
    return put(page, &page->roster);
}

/* Unless it is the first, it must leave so many bytes for later stills. */
static bool put_still(struct page *page, size_t index, uint64_t later_bytes, struct error *error) {
    struct error unused;
    struct findings *findings = page->findings;
    const struct still *still = &page->still;
    const struct recording_frame *frame =
        recording_read(page->excerpt->recording, page->excerpt->first + index, &unused);
    if (!frame) return note_damage(page, index) || refuse_memory(error);
    if (!still_take(&page->still, frame, &page->axes)) return refuse_memory(error);

    const bool is_first = findings->still_count == 0,
               shares_roster = parcel_equals(&still->roster, &page->roster);
    const uint64_t size_bytes = ENTRY_BYTES + parcel_page_bytes(&still->motion) +
                                parcel_page_bytes(&still->detail) +
                                (shares_roster ? 0 : parcel_page_bytes(&still->roster));
    if (size_bytes + (is_first ? 0 : later_bytes) > page->room_bytes) {
        findings->is_thinned = true;
        return !is_first ||
               error_set(error, "one frame takes %s, and does not fit in a page of %s; raise --max-size",
                         words_bytes(size_bytes).text, words_bytes(findings->limit_bytes).text);
    }
    struct entry entry = {.frame = index, .level = NO_PARCEL};
    page->room_bytes -= ENTRY_BYTES;
    entry.roster = shares_roster ? page->stills[findings->still_count - 1].roster : put_roster(page);
    entry.motion = put(page, &still->motion);
    entry.detail = put(page, &still->detail);
    if (frame->head.flags & FRAME_HAS_LEVEL) {
        entry.level_hash = frame->head.level_hash;
        if (!put_level(page, &entry, later_bytes)) return refuse_memory(error);
    }
    page->stills[findings->still_count++] = entry;
    return true;
}

static bool put_stills(struct page *page, struct progress *progress, struct error *error) {
    struct thinning thinning;
    struct findings *findings = page->findings;
    if (!thinning_begin(&thinning, page->excerpt, &page->still)) return refuse_memory(error);
    const size_t last = page->excerpt->count - 1;
    for (size_t frame = 0, next; !ferror(page->out); frame = next) {
        if (!put_still(page, frame, frame < last ? thinning.last_bytes + ENTRY_BYTES : 0, error))
            return false;
        progress_show(progress, (uint32_t)frame + 1);
        if (frame == last) break;
        next = thinning_next(&thinning, frame, page->room_bytes, MOST_STILLS - findings->still_count);
        findings->is_thinned |= next > frame + 1;
    }
    return true;
}

/* ---- The contents */

static bool put_contents(struct page *page, struct error *error) {
    const struct recorded_world *world = &recording_info(page->excerpt->recording)->world;
    const struct findings *findings = page->findings;
    const uint64_t *damaged = (const void *)page->damaged.bytes;
    struct parcel *parcel = &page->scratch;
    parcel_clear(parcel);
    parcel_add_text(parcel, "fileName", notes_file_name(page->excerpt).text);
    parcel_add_text(parcel, "worldName", escape_text(world->name, true).text);
    parcel_add_text(parcel, "facts", notes_facts(page->excerpt).text);
    parcel_add_text(parcel, "notes", notes_caveats(page->excerpt, findings).text);
    parcel_add_number(parcel, "unitsPerMetre", world->settings.units_per_metre);
    parcel_add_number(parcel, "upAxis", page->axes.up);
    parcel_add_number(parcel, "topSpeed", spread_quantile(&page->still.speeds, 0.99));
    parcel_add_number(parcel, "topPressure", spread_quantile(&page->still.pressures, 0.995));
    ADD_UINTS(parcel, "stillFrame", findings->still_count, (uint32_t)page->stills[i].frame);
    ADD_INTS(parcel, "stillRoster", findings->still_count, page->stills[i].roster);
    ADD_INTS(parcel, "stillMotion", findings->still_count, page->stills[i].motion);
    ADD_INTS(parcel, "stillDetail", findings->still_count, page->stills[i].detail);
    ADD_INTS(parcel, "stillLevel", findings->still_count, page->stills[i].level);
    ADD_DOUBLES(parcel, "damagedTick", findings->damaged_count, damaged[i]);
    if (!parcel_seal(parcel)) return refuse_memory(error);
    put(page, parcel);
    return true;
}

static bool fill(struct page *page, struct progress *progress, struct error *error) {
    const char *mark = strstr(page_template, PARCELS_MARK), *tail = mark + strlen(PARCELS_MARK);
    page->findings->page_bytes = strlen(page_template) - strlen(PARCELS_MARK) + strlen(END_MARK);
    page->room_bytes = page->findings->limit_bytes - page->findings->page_bytes - CONTENTS_BYTES;
    page->level_room_bytes = page->room_bytes / 2;
    (void)fprintf(page->out, "%.*s", (int)(mark - page_template), page_template);
    if (!put_timeline(page, error) || (page->excerpt->count > 0 && !put_stills(page, progress, error)) ||
        !put_contents(page, error))
        return false;
    (void)fprintf(page->out, END_MARK "%s", tail);
    return (fflush(page->out) == 0 && !ferror(page->out)) ||
           error_set(error, "cannot write the page: %s", strerror(errno));
}

bool page_write(FILE *out, const struct excerpt *excerpt, uint64_t limit_bytes, struct progress *progress,
                struct findings *findings, struct error *error) {
    *findings = (struct findings){.limit_bytes = limit_bytes};
    struct page *page = calloc(1, sizeof *page);
    if (!page) return refuse_memory(error);
    page->out = out;
    page->excerpt = excerpt;
    page->axes = axes_of(&recording_info(excerpt->recording)->world.settings);
    page->findings = findings;
    const bool written = fill(page, progress, error);
    parcel_free(&page->scratch);
    parcel_free(&page->roster);
    still_free(&page->still);
    free(page->damaged.bytes);
    free(page);
    return written;
}

bool page_is_at(const char *path) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file) return false;
    char start[256];
    const size_t size_bytes = fread(start, 1, sizeof start, file);
    (void)fclose(file);
    return memmem(start, size_bytes, SIGNATURE, strlen(SIGNATURE)) != NULL;
}
