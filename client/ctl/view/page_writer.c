/* The page is the sources in page/, followed by data sections. The first section is the timeline, which lists
 * every frame. Snapshots and levels follow, and then any walkable ground. The last section is the index,
 * which says which sections make up each snapshot. page/recording.js reads them. */
#include "client/ctl/view/page_writer.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/term/progress.h"
#include "client/ctl/term/screen.h"
#include "client/ctl/view/page_data.h"
#include "client/ctl/view/walkable_ground.h"
#include "shm/base/text.h"
#include "shm/base/version.h"

/* module.mk generates this from page/ with embed.sh. */
extern const char page_template[];

/* The sections replace this line of the template. */
#define SECTIONS_MARKER "<!-- sections -->\n"
/* The page looks for this element to detect that its file has been truncated. */
#define END_MARKER "<div id=\"end\" hidden></div>\n"
#define GENERATOR_TAG "<meta name=\"generator\" content=\"jostlectl view\">"

/* The index is written last, so space is reserved for it: a fixed amount, plus some for each snapshot and
 * each damaged frame. Both are upper bounds. */
enum { INDEX_BASE_BYTES = 8192, INDEX_ENTRY_BYTES = 32 };
enum { MAX_SNAPSHOTS = 30000, NO_SECTION = -1 };

struct index_entry {
    size_t frame;
    int32_t attributes, motion, detail, level; /* section numbers */
    uint64_t level_hash;
};

struct page_writer {
    FILE *out;
    const struct frame_range *range;
    const struct recording_info *info;
    struct map_axes axes;
    uint64_t limit_bytes, written_bytes;
    uint64_t free_bytes, level_budget_bytes; /* what remains of the page, and of the levels' share of it */
    int32_t section_count;
    struct section scratch, last_attributes;
    struct snapshot snapshot;
    struct index_entry entries[MAX_SNAPSHOTS];
    size_t entry_count;
    struct walkable_ground *ground; /* NULL if the page has none */
    uint64_t ground_bytes;          /* what has been reserved for it */
    int32_t ground_section;

    /* These are reported as warnings. */
    struct array damaged_ticks; /* of uint64_t */
    bool omits_frames, omits_level, has_damaged_level, omits_ground;
    struct simplification simplification; /* the worst of any level */
};

static bool out_of_memory(struct error *error) { return error_set(error, "out of memory"); }

/* Returns the section's number. */
static int32_t write_section(struct page_writer *page, const struct section *section) {
    section_write_html(section, page->out);
    page->free_bytes -= section_html_bytes(section);
    page->written_bytes += section_html_bytes(section);
    return page->section_count++;
}

/* ---- The range of frames. From here on, frames are numbered from the start of the range. */

static const struct recorded_frame *frame_header(const struct frame_range *range, size_t frame) {
    return recording_head(range->recording, range->first + frame);
}

/* Returns NULL if the frame is damaged. */
static const struct recording_frame *read_frame(const struct frame_range *range, size_t frame) {
    struct error ignored;
    return recording_read(range->recording, range->first + frame, &ignored);
}

/* Clips the gap to the given ticks. Returns false if nothing of it remains. */
static bool clip_gap(struct recording_gap *gap, uint64_t from, uint64_t to) {
    gap->first_tick = MAX(gap->first_tick, from);
    gap->last_tick = MIN(gap->last_tick, to);
    return gap->first_tick <= gap->last_tick;
}

bool frame_range_select(struct frame_range *range, struct recording *recording, const char *path,
                        uint64_t from, uint64_t to, struct error *error) {
    const struct recording_info *info = recording_info(recording);
    const size_t first = recording_find(recording, from);
    const size_t end = to == UINT64_MAX ? info->frame_count : recording_find(recording, to + 1);
    *range = (struct frame_range){.recording = recording, .path = path, .first = first};
    if (info->frame_count == 0) return true;
    if (end <= first)
        return error_set(error, "%s has no frame in that range; its ticks run from %s to %s", path,
                         format_number(recording_head(recording, 0)->tick).text,
                         format_number(recording_head(recording, info->frame_count - 1)->tick).text);
    range->count = end - first;
    range->first_tick = frame_header(range, 0)->tick;
    range->last_tick = frame_header(range, range->count - 1)->tick;

    /* A gap before the first frame or after the last is part of the range too. */
    for (size_t i = 0; i < info->gap_count; i++) {
        struct recording_gap gap = info->gaps[i];
        if (!clip_gap(&gap, from, to)) continue;
        range->first_tick = MIN(range->first_tick, gap.first_tick);
        range->last_tick = MAX(range->last_tick, gap.last_tick);
    }
    return true;
}

/* ---- The timeline */

static uint64_t tick_delta(const struct frame_range *range, size_t frame) {
    return frame_header(range, frame)->tick -
           (frame ? frame_header(range, frame - 1)->tick : range->first_tick);
}

static int32_t microseconds(uint64_t ns) { return (int32_t)fmin(round((double)ns / 1000), INT32_MAX); }

static bool write_timeline(struct page_writer *page, struct error *error) {
    const struct frame_range *range = page->range;
    struct section *section = &page->scratch;
    section_add_number(section, "firstTick", (double)range->first_tick);
    section_add_number(section, "lastTick", (double)range->last_tick);
    ADD_DOUBLES(section, "tickDelta", range->count, tick_delta(range, i));
    ADD_FLOATS(section, "dt", range->count, frame_header(range, i)->dt);
    ADD_INTS(section, "solveUs", range->count, microseconds(frame_header(range, i)->solve_ns));
    ADD_UINTS(section, "agentCount", range->count, frame_header(range, i)->agent_count);
    ADD_DOUBLES(section, "gapFirst", page->info->gap_count, page->info->gaps[i].first_tick);
    ADD_DOUBLES(section, "gapLast", page->info->gap_count, page->info->gaps[i].last_tick);
    if (!section_compress(section)) return out_of_memory(error);
    if (section_html_bytes(section) > page->free_bytes / 2)
        return error_set(error,
                         "%s are too many for a page of %s; narrow --from and --to, or raise --max-size",
                         format_count(range->count, "frame").text, format_bytes(page->limit_bytes).text);
    write_section(page, section);
    return true;
}

/* ---- The walkable ground, which is found only if some frame has goals */

/* The class of walker is chosen from the last frame with goals that can be read. */
static bool begin_ground(struct page_writer *page) {
    struct error ignored;
    if (!check_world_settings(&page->info->world.settings, &ignored)) return true;
    for (size_t i = page->range->count; i-- > 0;) {
        const struct recorded_frame *head = frame_header(page->range, i);
        if (head->goal_count == 0 || head->flags & (FRAME_RESULTS_ONLY | FRAME_REFUSED)) continue;
        const struct recording_frame *frame = read_frame(page->range, i);
        if (!frame) continue;
        page->ground = walkable_ground_create(page->range->recording, frame, page->free_bytes / 4);
        return page->ground != NULL;
    }
    return true;
}

static bool add_ground(struct page_writer *page, const struct recording_frame *frame,
                       uint64_t reserved_bytes) {
    if (!page->ground) return true;
    if (!walkable_ground_add_snapshot(page->ground, frame)) return false;
    const uint64_t growth = MIN(walkable_ground_bytes(page->ground) - page->ground_bytes,
                                page->free_bytes - MIN(reserved_bytes, page->free_bytes));
    page->ground_bytes += growth;
    page->free_bytes -= growth;
    return true;
}

static bool write_ground(struct page_writer *page) {
    page->ground_section = NO_SECTION;
    if (!page->ground) return true;
    if (!walkable_ground_pack(page->ground, &page->scratch)) return false;
    page->free_bytes += page->ground_bytes;
    page->omits_ground = section_html_bytes(&page->scratch) > page->free_bytes;
    if (!page->omits_ground) page->ground_section = write_section(page, &page->scratch);
    return true;
}

/* ---- Snapshots and their levels */

/* Sets entry->level, writing the level unless an earlier snapshot has it. The level is omitted if it would
 * leave less than `reserved_bytes` free. Returns false if memory runs out. */
static bool write_level(struct page_writer *page, struct index_entry *entry, uint64_t reserved_bytes) {
    for (size_t i = page->entry_count; i-- > 0;) {
        if (page->entries[i].level_hash != entry->level_hash) continue;
        entry->level = page->entries[i].level;
        return true;
    }
    struct error ignored;
    size_t count;
    const struct recorded_level *levels =
        recording_levels(page->range->recording, entry->level_hash, &count, &ignored);
    const jostle_geometry *level = levels ? levels->geometry : NULL;
    page->has_damaged_level |= !level;
    if (!level) return true;

    struct simplification applied, *worst = &page->simplification;
    if (!pack_level(&page->scratch, level, &page->axes, page->level_budget_bytes * 2 / 3, &applied))
        return false;
    const uint64_t size_bytes = section_html_bytes(&page->scratch);
    if (size_bytes > page->level_budget_bytes || size_bytes + reserved_bytes > page->free_bytes) {
        page->omits_level = true;
        return true;
    }
    page->level_budget_bytes -= size_bytes;
    entry->level = write_section(page, &page->scratch);
    worst->skipped_samples = MAX(worst->skipped_samples, applied.skipped_samples);
    worst->grid_mm = MAX(worst->grid_mm, applied.grid_mm);
    worst->dropped_shapes = MAX(worst->dropped_shapes, applied.dropped_shapes);
    return true;
}

static bool add_damaged_frame(struct page_writer *page, size_t frame) {
    if (page->free_bytes < INDEX_ENTRY_BYTES) return true;
    uint64_t *tick = array_add(&page->damaged_ticks, sizeof *tick);
    if (!tick) return false;
    *tick = frame_header(page->range, frame)->tick;
    page->free_bytes -= INDEX_ENTRY_BYTES;
    return true;
}

/* The buffers are swapped, so that the next snapshot's attributes can be compared with these without
 * a copy. */
static int32_t write_attributes(struct page_writer *page) {
    const struct section spare = page->last_attributes;
    page->last_attributes = page->snapshot.attributes;
    page->snapshot.attributes = spare;
    return write_section(page, &page->last_attributes);
}

/* Any snapshot but the first is omitted if it would leave less than `reserved_bytes` free. */
static bool write_snapshot(struct page_writer *page, size_t index, uint64_t reserved_bytes,
                           struct error *error) {
    struct snapshot *snapshot = &page->snapshot;
    const struct recording_frame *frame = read_frame(page->range, index);
    if (!frame) return add_damaged_frame(page, index) || out_of_memory(error);
    if (!snapshot_pack(snapshot, frame, &page->axes)) return out_of_memory(error);

    const bool is_first = page->entry_count == 0;
    const bool reuses_attributes = section_equals(&snapshot->attributes, &page->last_attributes);
    const uint64_t size_bytes = INDEX_ENTRY_BYTES + section_html_bytes(&snapshot->motion) +
                                section_html_bytes(&snapshot->detail) +
                                (reuses_attributes ? 0 : section_html_bytes(&snapshot->attributes));
    if (size_bytes + (is_first ? 0 : reserved_bytes) > page->free_bytes) {
        page->omits_frames = true;
        return !is_first ||
               error_set(error, "one frame takes %s, and does not fit in a page of %s; raise --max-size",
                         format_bytes(size_bytes).text, format_bytes(page->limit_bytes).text);
    }
    struct index_entry entry = {.frame = index, .level = NO_SECTION};
    page->free_bytes -= INDEX_ENTRY_BYTES;
    entry.attributes =
        reuses_attributes ? page->entries[page->entry_count - 1].attributes : write_attributes(page);
    entry.motion = write_section(page, &snapshot->motion);
    entry.detail = write_section(page, &snapshot->detail);
    if (frame->head.flags & FRAME_HAS_LEVEL) {
        entry.level_hash = frame->head.level_hash;
        if (!write_level(page, &entry, reserved_bytes)) return out_of_memory(error);
    }
    page->entries[page->entry_count++] = entry;
    return add_ground(page, frame, reserved_bytes) || out_of_memory(error);
}

/* ---- Choosing frames
 *
 * If the frames do not all fit, they are taken at a roughly even stride. The range is divided into segments,
 * and one frame of each is packed on trial to estimate the sizes of the others. After each snapshot the
 * stride is recomputed as (estimated size of the remaining frames) / (free space), which corrects the
 * estimate. */

enum { SEGMENT_COUNT = 8 };

/* This is assumed for a segment whose trial frame is damaged. */
#define DEFAULT_BYTES_PER_WEIGHT 16.0

struct size_estimate {
    double bytes_per_weight[SEGMENT_COUNT];
    double remaining_bytes; /* for all the frames after the one chosen last */
    uint64_t
        last_frame_bytes; /* an upper bound, which is reserved so that the page always ends on that frame */
};

struct snapshot_size {
    uint64_t state_bytes, attribute_bytes; /* the state is the motion and detail sections */
};

/* A frame's size is taken to be proportional to its weight, in which an agent counts as 1. */
static double frame_weight(const struct frame_range *range, size_t frame) {
    enum { FIXED_WEIGHT = 40, OBSTACLE_WEIGHT = 2 };
    const struct recorded_frame *header = frame_header(range, frame);
    return FIXED_WEIGHT + (double)header->agent_count + OBSTACLE_WEIGHT * (double)header->obstacle_count +
           (double)header->goal_count;
}

static double estimated_bytes(const struct size_estimate *estimate, const struct frame_range *range,
                              size_t frame) {
    return frame_weight(range, frame) * estimate->bytes_per_weight[frame * SEGMENT_COUNT / range->count];
}

/* Leaves `size` unchanged if the frame is damaged. Returns false if memory runs out. */
static bool measure_frame(struct page_writer *page, size_t index, struct snapshot_size *size) {
    struct snapshot *snapshot = &page->snapshot;
    const struct recording_frame *frame = read_frame(page->range, index);
    if (!frame) return true;
    if (!snapshot_pack(snapshot, frame, &page->axes)) return false;
    size->state_bytes = section_html_bytes(&snapshot->motion) + section_html_bytes(&snapshot->detail);
    size->attribute_bytes = section_html_bytes(&snapshot->attributes);
    return true;
}

static bool estimate_sizes(struct page_writer *page, struct size_estimate *estimate) {
    const struct frame_range *range = page->range;
    struct snapshot_size size = {0};
    if (!measure_frame(page, 0, &size)) return false;
    for (size_t segment = 0; segment < SEGMENT_COUNT; segment++) {
        const size_t middle = (2 * segment + 1) * range->count / (2 * (size_t)SEGMENT_COUNT);
        const double weight = frame_weight(range, middle);
        const uint64_t previous_attribute_bytes = size.attribute_bytes;
        size.state_bytes = (uint64_t)(weight * DEFAULT_BYTES_PER_WEIGHT);
        if (!measure_frame(page, middle, &size)) return false;
        /* Attributes of an unchanged size are very likely identical, and so will be written only once. */
        if (size.attribute_bytes != previous_attribute_bytes)
            estimate->bytes_per_weight[segment] = (double)(size.state_bytes + size.attribute_bytes) / weight;
        else
            estimate->bytes_per_weight[segment] = (double)size.state_bytes / weight;
    }
    if (!measure_frame(page, range->count - 1, &size)) return false;
    estimate->last_frame_bytes = size.state_bytes + size.attribute_bytes;
    for (size_t frame = 1; frame < range->count; frame++)
        estimate->remaining_bytes += estimated_bytes(estimate, range, frame);
    return true;
}

static size_t choose_next_frame(const struct page_writer *page, struct size_estimate *estimate,
                                size_t frame) {
    const double remaining_frames = (double)(page->range->count - 1 - frame);
    const double stride = fmax(estimate->remaining_bytes / ((double)page->free_bytes + 1),
                               remaining_frames / (double)(MAX_SNAPSHOTS - page->entry_count));
    const size_t next = frame + (size_t)fmin(ceil(stride), remaining_frames);
    while (frame < next) estimate->remaining_bytes -= estimated_bytes(estimate, page->range, ++frame);
    return next;
}

static bool write_snapshots(struct page_writer *page, struct progress *progress, struct error *error) {
    if (page->range->count == 0) return true;
    struct size_estimate estimate = {0};
    if (!estimate_sizes(page, &estimate) || !begin_ground(page)) return out_of_memory(error);
    const size_t last = page->range->count - 1;
    for (size_t frame = 0, next; !ferror(page->out); frame = next) {
        if (!write_snapshot(page, frame, frame < last ? estimate.last_frame_bytes + INDEX_ENTRY_BYTES : 0,
                            error))
            return false;
        progress_show(progress, (uint32_t)frame + 1);
        if (frame == last) break;
        next = choose_next_frame(page, &estimate, frame);
        page->omits_frames |= next > frame + 1;
    }
    return true;
}

/* ---- The heading and the warnings */

/* The folders are left out, since the page may be sent to other people. */
static struct escaped file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    if (strcmp(path, "-") == 0) return (struct escaped){"standard input"};
    return escape_text(slash ? slash + 1 : path, true);
}

/* Returns a line such as "420 frames · 10,000 agents · PBD, 4 substeps". */
static struct page_text summarise(const struct frame_range *range, const struct world_settings *settings) {
    uint32_t max_agents = 0;
    bool varies = false;
    for (size_t frame = 0; frame < range->count; frame++) {
        const uint32_t count = frame_header(range, frame)->agent_count;
        varies |= frame > 0 && count != max_agents;
        max_agents = MAX(max_agents, count);
    }
    struct page_text summary = {""};
    APPEND(&summary, "%s · %s%s · %s, %s", format_count(range->count, "frame").text, varies ? "up to " : "",
           format_count(max_agents, "agent").text, solver_display_name(settings->solver),
           format_substeps(settings->substeps).text);
    if (settings->units_per_metre != 1.0f)
        APPEND(&summary, " · %g units per metre", (double)settings->units_per_metre);
    return summary;
}

static void warn_of_missing_frames(struct page_text *warnings, const struct page_writer *page) {
    if (page->omits_frames)
        APPEND(warnings,
               "Thinned: %s of %s are shown, to keep the page small. For more, narrow --from and --to, or "
               "raise --max-size.\n",
               format_number(page->entry_count).text, format_count(page->range->count, "frame").text);
    if (page->info->world.max_rate)
        APPEND(warnings, "Sampled: at most %s a second were recorded.\n",
               format_count(page->info->world.max_rate, "frame").text);

    struct recording_gap first = {0};
    uint64_t gap_count = 0, tick_count = 0;
    for (size_t i = 0; i < page->info->gap_count; i++) {
        struct recording_gap gap = page->info->gaps[i];
        if (!clip_gap(&gap, page->range->first_tick, page->range->last_tick)) continue;
        if (gap_count++ == 0) first = gap;
        tick_count += gap.last_tick - gap.first_tick + 1;
    }
    if (gap_count > 0)
        APPEND(warnings, "Gaps: the recording lacks %s, in %s. %s begins at tick %s: %s.\n",
               format_count(tick_count, "tick").text, format_count(gap_count, "gap").text,
               gap_count > 1 ? "The first" : "It", format_number(first.first_tick).text,
               gap_cause_text(first.cause));
}

static void warn_of_recording(struct page_text *warnings, const struct page_writer *page) {
    const struct recording_info *info = page->info;
    const struct frame_range *range = page->range;
    size_t refused_count = 0;
    for (size_t frame = 0; frame < range->count; frame++)
        refused_count += (frame_header(range, frame)->flags & FRAME_REFUSED) != 0;
    if (info->world.simulation_version != SIMULATION_VERSION)
        APPEND(warnings,
               "Another version: recorded by simulation version %u, and this jostlectl has %d. The results "
               "are shown as recorded, and may differ if solved again.\n",
               info->world.simulation_version, SIMULATION_VERSION);
    if (!info->is_finished && range->first + range->count == info->frame_count)
        APPEND(warnings,
               "Cut short: the recording was not closed, either because of a crash or because it is "
               "still being written. It is shown up to its last complete frame.\n");
    if (page->damaged_ticks.count > 0)
        APPEND(warnings, "Damaged: %s could not be read.\n",
               format_count(page->damaged_ticks.count, "frame").text);
    if (refused_count > 0)
        APPEND(warnings, "Refused: the daemon refused %s; such a frame has no agents.\n",
               format_count(refused_count, "frame").text);
}

static void warn_of_level(struct page_text *warnings, const struct page_writer *page) {
    const struct simplification *worst = &page->simplification;
    if (page->has_damaged_level) APPEND(warnings, "Level missing: it is damaged in the recording.\n");
    if (page->omits_level)
        APPEND(warnings, "Level missing: it does not fit in the page; raise --max-size.\n");
    if (page->omits_ground)
        APPEND(warnings, "Walkable ground missing: it does not fit in the page; raise --max-size.\n");
    else if (page->ground && walkable_ground_is_partial(page->ground))
        APPEND(warnings, "Walkable ground incomplete: part of it is hatched, because finding all of it would "
                         "take too long or too much of the page.\n");
    if (!worst->skipped_samples && !worst->grid_mm && !worst->dropped_shapes) return;
    APPEND(warnings, "Level simplified:");
    if (worst->skipped_samples)
        APPEND(warnings, " terrain keeps 1 sample in %u along each axis;", worst->skipped_samples + 1);
    if (worst->grid_mm) APPEND(warnings, " meshes are snapped to %s mm;", format_number(worst->grid_mm).text);
    if (worst->dropped_shapes)
        APPEND(warnings, " the page omits the %s;",
               format_count(worst->dropped_shapes, "smallest shape").text);
    APPEND(warnings, " agents are not affected.\n");
}

/* ---- The index, and the page as a whole */

static bool write_index(struct page_writer *page, const char *warnings, struct error *error) {
    const struct recorded_world *world = &page->info->world;
    const uint64_t *damaged_ticks = page->damaged_ticks.items;
    struct section *section = &page->scratch;
    section_clear(section);
    section_add_text(section, "fileName", file_name(page->range->path).text);
    section_add_text(section, "worldName", escape_text(world->name, true).text);
    section_add_text(section, "summary", summarise(page->range, &world->settings).text);
    section_add_text(section, "warnings", warnings);
    section_add_number(section, "unitsPerMetre", world->settings.units_per_metre);
    section_add_number(section, "upAxis", page->axes.up);
    section_add_number(section, "topSpeed", histogram_quantile(&page->snapshot.speeds, 0.99));
    section_add_number(section, "topPressure", histogram_quantile(&page->snapshot.pressures, 0.995));
    section_add_number(section, "hasGoals", page->snapshot.has_seen_goals);
    section_add_number(section, "walkableSection", page->ground_section);
    ADD_UINTS(section, "snapshotFrame", page->entry_count, (uint32_t)page->entries[i].frame);
    ADD_INTS(section, "snapshotAttributes", page->entry_count, page->entries[i].attributes);
    ADD_INTS(section, "snapshotMotion", page->entry_count, page->entries[i].motion);
    ADD_INTS(section, "snapshotDetail", page->entry_count, page->entries[i].detail);
    ADD_INTS(section, "snapshotLevel", page->entry_count, page->entries[i].level);
    ADD_DOUBLES(section, "damagedTick", page->damaged_ticks.count, damaged_ticks[i]);
    if (!section_compress(section)) return out_of_memory(error);
    write_section(page, section);
    return true;
}

static bool write_document(struct page_writer *page, struct progress *progress, struct page_report *report,
                           struct error *error) {
    const char *marker = strstr(page_template, SECTIONS_MARKER), *tail = marker + strlen(SECTIONS_MARKER);
    page->written_bytes = strlen(page_template) - strlen(SECTIONS_MARKER) + strlen(END_MARKER);
    page->free_bytes = page->limit_bytes - page->written_bytes - INDEX_BASE_BYTES;
    page->level_budget_bytes = page->free_bytes / 2;
    (void)fprintf(page->out, "%.*s", (int)(marker - page_template), page_template);
    if (!write_timeline(page, error) || !write_snapshots(page, progress, error)) return false;
    if (!write_ground(page)) return out_of_memory(error);

    *report = (struct page_report){.snapshot_count = page->entry_count};
    warn_of_missing_frames(&report->warnings, page);
    warn_of_recording(&report->warnings, page);
    warn_of_level(&report->warnings, page);
    if (!write_index(page, report->warnings.text, error)) return false;
    (void)fprintf(page->out, END_MARKER "%s", tail);
    report->page_bytes = page->written_bytes;
    return (fflush(page->out) == 0 && !ferror(page->out)) ||
           error_set(error, "cannot write the page: %s", strerror(errno));
}

bool page_write(FILE *out, const struct frame_range *range, uint64_t limit_bytes, struct page_report *report,
                struct error *error) {
    struct page_writer *page = calloc(1, sizeof *page);
    if (!page) return out_of_memory(error);
    page->out = out;
    page->range = range;
    page->info = recording_info(range->recording);
    page->axes = map_axes_of(&page->info->world.settings);
    page->limit_bytes = limit_bytes;
    struct progress progress = progress_begin(stderr, "packing", (uint32_t)range->count, 0);
    const bool written = write_document(page, &progress, report, error);
    progress_end(&progress);
    section_free(&page->scratch);
    section_free(&page->last_attributes);
    snapshot_free(&page->snapshot);
    walkable_ground_free(page->ground);
    array_free(&page->damaged_ticks);
    free(page);
    return written;
}

bool is_generated_page(const char *path) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file) return false;
    char start[256];
    const size_t size_bytes = fread(start, 1, sizeof start, file);
    (void)fclose(file);
    return memmem(start, size_bytes, GENERATOR_TAG, strlen(GENERATOR_TAG)) != NULL;
}
