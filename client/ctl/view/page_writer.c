/* The page is the sources in page/, followed by data sections. The first section is the timeline, which lists
 * every frame. Any impulses follow, then the levels, the snapshots with their routes, and then any walkable
 * ground. The last section is the index, which says what the others are. page/recording.js reads them. */
#include "client/ctl/view/page_writer.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "client/ctl/term/progress.h"
#include "client/ctl/term/screen.h"
#include "client/ctl/view/derived/routes.h"
#include "client/ctl/view/derived/walkable_ground.h"
#include "client/ctl/view/page_levels.h"
#include "client/ctl/view/thinning.h"
#include "shm/base/text.h"
#include "shm/base/version.h"

/* module.mk generates this from page/ with embed.sh. */
extern const char page_template[];

/* The sections replace this line of the template. */
#define SECTIONS_MARKER "<!-- sections -->\n"
/* The page looks for this element to detect that its file has been truncated. */
#define END_MARKER "<div id=\"end\" hidden></div>\n"
#define GENERATOR_TAG "<meta name=\"generator\" content=\"jostlectl view\">"

/* The index is written last, so space is set aside for it: a fixed amount, plus some for each snapshot. Both
 * are upper bounds. */
enum { INDEX_BASE_BYTES = 12288, INDEX_ENTRY_BYTES = 48 };

struct index_entry {
    uint32_t frame;
    int32_t attributes, motion, detail, routes; /* section numbers */
    uint32_t first_route_node;
};

struct page_writer {
    struct page_output output;
    const struct frame_range *range;
    const struct recording_info *info;
    struct map_axes axes;
    uint64_t limit_bytes;
    struct timeline timeline;
    struct impulse_log impulses;
    struct thinning thinning;
    struct level_report levels;
    struct section scratch, last_attributes;
    struct snapshot snapshot;
    struct index_entry entries[MAX_SNAPSHOTS];
    size_t entry_count;
    int32_t impulse_section, ground_section;

    struct frame_geometry geometry;
    struct frame_orders orders;

    /* These are unused unless some frame has orders. */
    struct routes *routes;
    struct walkable_ground *ground;
    uint64_t route_bytes;  /* of the last snapshot */
    uint64_t ground_bytes; /* what has been set aside for it */
    bool omits_routes, omits_ground;
};

static bool out_of_memory(struct error *error) { return error_set(error, "out of memory"); }

struct formatted format_page_bytes(uint64_t bytes) {
    struct formatted size = {""};
    if (bytes < 1000000)
        APPEND(&size, "%.0f kB", (double)bytes / 1e3);
    else
        APPEND(&size, "%.1f MB", (double)bytes / 1e6);
    return size;
}

/* Another release may have recorded settings that this one refuses. Their units and axes are still valid. */
static bool begin_derivations(struct page_writer *page) {
    struct world_settings settings = page->info->world.settings;
    struct error ignored;
    if (!check_world_settings(&settings, &ignored))
        settings = (struct world_settings){.substeps = 1,
                                           .solver = JOSTLE_SOLVER_PBD,
                                           .units_per_metre = settings.units_per_metre,
                                           .up_axis = settings.up_axis};
    const struct record_counts max_counts = frame_range_max_counts(page->range);
    return frame_geometry_init(&page->geometry, &settings, page->range->recording, max_counts.obstacles) &&
           frame_orders_init(&page->orders, &settings, &max_counts);
}

/* ---- The timeline and the impulses, which cover every frame */

static bool write_timeline(struct page_writer *page, struct error *error) {
    page->impulses = impulse_log_begin(&page->geometry, page->output.free_bytes / 4);
    if (!timeline_read(&page->timeline, page->range, &page->impulses) ||
        !timeline_pack(&page->timeline, &page->scratch))
        return out_of_memory(error);
    if (section_html_bytes(&page->scratch) > page->output.free_bytes / 2)
        return error_set(
            error, "%s are too many for a page of %s; narrow --from and --to, or raise --max-size",
            format_count(page->range->count, "frame").text, format_page_bytes(page->limit_bytes).text);
    output_write(&page->output, &page->scratch);
    if (!impulse_log_pack(&page->impulses, &page->scratch)) return out_of_memory(error);
    if (page->impulses.impulses.count > 0)
        page->impulse_section = output_write(&page->output, &page->scratch);
    return true;
}

/* ---- Routes and walkable ground */

/* Returns the last frame with orders that can be read, or NULL. */
static const struct recording_frame *last_frame_with_orders(const struct page_writer *page) {
    for (size_t i = page->range->count; i-- > 0;) {
        const struct recorded_frame *head = frame_header(page->range, i);
        if (head->goal_count > 0 && !(head->flags & (FRAME_RESULTS_ONLY | FRAME_REFUSED)) &&
            !page->timeline.frames[i].is_damaged)
            return read_frame(page->range, i);
    }
    return NULL;
}

static bool begin_navigation(struct page_writer *page) {
    const struct world_settings *settings = &page->info->world.settings;
    const struct recording_frame *frame = last_frame_with_orders(page);
    struct error ignored;
    if (!frame || !check_world_settings(settings, &ignored)) return true;
    const struct record_counts max_counts = frame_range_max_counts(page->range);
    page->routes = routes_create(&page->geometry, &page->orders, &max_counts, page->output.free_bytes / 2);
    page->ground = walkable_ground_create(&page->geometry, frame, page->output.free_bytes / 4);
    return page->routes && page->ground;
}

static bool write_routes(struct page_writer *page, struct index_entry *entry, uint64_t reserved_bytes) {
    entry->routes = NO_SECTION;
    entry->first_route_node = page->routes ? routes_first_node(page->routes) : FIRST_ROUTE_NODE;
    if (!page->routes || !page->orders.frame) return true;
    const double progress = (double)entry->frame / (double)page->range->count;
    if (!routes_pack(page->routes, &page->snapshot.agents, progress, &page->scratch)) return false;
    page->route_bytes = section_html_bytes(&page->scratch);
    const bool fits = page->route_bytes <= output_spare_bytes(&page->output, reserved_bytes);
    if (fits) entry->routes = output_write(&page->output, &page->scratch);
    page->omits_routes |= !fits;
    routes_end_section(page->routes, fits);
    return true;
}

static bool add_ground(struct page_writer *page, const struct recording_frame *frame,
                       uint64_t reserved_bytes) {
    if (!page->ground) return true;
    if (!walkable_ground_add_snapshot(page->ground, frame)) return false;
    const uint64_t growth = MIN(walkable_ground_bytes(page->ground) - page->ground_bytes,
                                output_spare_bytes(&page->output, reserved_bytes));
    page->ground_bytes += growth;
    page->output.free_bytes -= growth;
    return true;
}

static bool write_ground(struct page_writer *page) {
    if (!page->ground) return true;
    if (!walkable_ground_pack(page->ground, &page->scratch)) return false;
    page->output.free_bytes += page->ground_bytes;
    page->omits_ground = section_html_bytes(&page->scratch) > page->output.free_bytes;
    if (!page->omits_ground) page->ground_section = output_write(&page->output, &page->scratch);
    return true;
}

/* ---- Snapshots */

static bool pack_frame(struct page_writer *page, const struct recording_frame *frame,
                       struct snapshot_size *size) {
    struct snapshot *snapshot = &page->snapshot;
    frame_orders_read(&page->orders, frame);
    if (!snapshot_pack(snapshot, frame, &page->orders, &page->axes)) return false;
    size->state_bytes =
        INDEX_ENTRY_BYTES + section_html_bytes(&snapshot->motion) + section_html_bytes(&snapshot->detail);
    size->attribute_bytes = section_html_bytes(&snapshot->attributes);
    return true;
}

static bool measure_frame(void *context, size_t index, struct snapshot_size *size) {
    struct page_writer *page = context;
    const struct recording_frame *frame = read_frame(page->range, index);
    return !frame || pack_frame(page, frame, size);
}

/* The buffers are swapped, so that the next snapshot's attributes can be compared with these without
 * a copy. */
static int32_t write_attributes(struct page_writer *page) {
    const struct section spare = page->last_attributes;
    page->last_attributes = page->snapshot.attributes;
    page->snapshot.attributes = spare;
    return output_write(&page->output, &page->last_attributes);
}

/* Returns false if memory runs out. */
static bool write_snapshot(struct page_writer *page, const struct chosen_frame *chosen) {
    struct snapshot *snapshot = &page->snapshot;
    const struct recording_frame *frame = read_frame(page->range, chosen->frame);
    struct snapshot_size size;
    if (!frame || page->entry_count == MAX_SNAPSHOTS) return true;
    if (!pack_frame(page, frame, &size)) return false;

    /* Only a pinned frame is worth having without its routes. */
    const bool reuses_attributes = section_equals(&snapshot->attributes, &page->last_attributes);
    const uint64_t size_bytes = size.state_bytes + (reuses_attributes ? 0 : size.attribute_bytes) +
                                (chosen->is_pinned ? 0 : 2 * page->route_bytes);
    if (size_bytes > output_spare_bytes(&page->output, chosen->reserved_bytes)) return true;

    const uint64_t free_bytes = page->output.free_bytes;
    struct index_entry *entry = &page->entries[page->entry_count++];
    page->output.free_bytes -= INDEX_ENTRY_BYTES;
    entry->frame = (uint32_t)chosen->frame;
    entry->attributes = reuses_attributes ? entry[-1].attributes : write_attributes(page);
    entry->motion = output_write(&page->output, &snapshot->motion);
    entry->detail = output_write(&page->output, &snapshot->detail);
    if (!write_routes(page, entry, chosen->pinned_bytes)) return false;
    thinning_observe(&page->thinning, chosen->frame, free_bytes - page->output.free_bytes);
    return add_ground(page, frame, chosen->pinned_bytes);
}

/* The levels leave space for the pinned frames. */
static bool write_levels(struct page_writer *page) {
    uint64_t pinned_bytes = 0;
    for (size_t i = 0; i < page->thinning.pinned_count; i++)
        pinned_bytes += page->thinning.pinned[i].size_bytes;
    const uint64_t budget_bytes =
        MIN(page->output.free_bytes / 2, output_spare_bytes(&page->output, pinned_bytes));
    return page_levels_write(&page->output, page->range, budget_bytes, &page->levels);
}

static bool write_snapshots(struct page_writer *page, struct error *error) {
    if (page->timeline.damaged_count == page->range->count) return true;
    if (!thinning_begin(&page->thinning, &page->timeline, (struct frame_measurer){measure_frame, page},
                        page->output.free_bytes))
        return out_of_memory(error);
    if (page->thinning.pinned_count == 0)
        return error_set(
            error, "one frame of %s takes %s, and does not fit in a page of %s; raise --max-size",
            format_count(page->timeline.frames[page->timeline.slowest_frame].agent_count, "agent").text,
            format_page_bytes(page->thinning.slowest_bytes).text, format_page_bytes(page->limit_bytes).text);
    if (!write_levels(page) || !begin_navigation(page)) return out_of_memory(error);

    struct progress progress = progress_begin(stderr, "packing", (uint32_t)page->range->count, 0);
    bool has_memory = true;
    for (struct chosen_frame chosen; has_memory && !ferror(page->output.file) &&
                                     thinning_next(&page->thinning, page->output.free_bytes, &chosen);) {
        has_memory = write_snapshot(page, &chosen);
        progress_show(&progress, (uint32_t)chosen.frame + 1);
    }
    progress_end(&progress);
    return (has_memory && write_ground(page)) || out_of_memory(error);
}

/* ---- The heading and the warnings */

/* The folders are left out, since the page may be sent to other people. */
static struct escaped file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    if (strcmp(path, "-") == 0) return (struct escaped){"standard input"};
    return escape_text(slash ? slash + 1 : path, true);
}

/* Returns a line such as "420 frames · 10,000 agents · PBD, 4 substeps". */
static struct page_text summarise(const struct timeline *timeline, const struct world_settings *settings) {
    const struct frame_range *range = timeline->range;
    uint32_t max_agents = 0;
    bool varies = false;
    for (size_t frame = 0; frame < range->count; frame++) {
        if (timeline->frames[frame].is_damaged) continue;
        const uint32_t count = timeline->frames[frame].agent_count;
        varies |= frame > timeline->first_frame && count != max_agents;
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
    if (page->entry_count + page->timeline.damaged_count < page->range->count)
        APPEND(warnings,
               "Thinned: %s of %s are shown, including the slowest. For more, narrow --from and --to, or "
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
               "are shown as recorded, and may differ if solved again. Routes are planned by this version.\n",
               info->world.simulation_version, SIMULATION_VERSION);
    if (!info->is_finished && range->first + range->count == info->frame_count)
        APPEND(warnings,
               "Cut short: the recording was not closed, either because of a crash or because it is "
               "still being written. It is shown up to its last complete frame.\n");
    if (page->timeline.damaged_count > 0)
        APPEND(warnings, "Damaged: %s could not be read.\n",
               format_count(page->timeline.damaged_count, "frame").text);
    if (refused_count > 0)
        APPEND(warnings, "Refused: the daemon refused %s; such a frame has no agents.\n",
               format_count(refused_count, "frame").text);
}

static void warn_of_agents(struct page_text *warnings, const struct page_writer *page) {
    const struct impulse_log *log = &page->impulses;
    if (log->impulses.count < log->total_count)
        APPEND(
            warnings,
            "Impulses omitted: %s of %s do not fit, each of which changes a speed by %.3g m/s or less. For "
            "all, narrow --from and --to, or raise --max-size.\n",
            format_number(log->total_count - log->impulses.count).text, format_number(log->total_count).text,
            (double)log->omitted_speed);
    if (page->omits_routes)
        APPEND(warnings, "Routes missing: those of some frames do not fit in the page; raise --max-size.\n");
    if (page->routes && routes_are_partial(page->routes))
        APPEND(warnings,
               "Routes incomplete: some are not traced to their end, to save time or space. For more, narrow "
               "--from and --to, or raise --max-size.\n");
}

static void warn_of_level(struct page_text *warnings, const struct page_writer *page) {
    const struct simplification *worst = &page->levels.simplification;
    if (page->levels.has_damaged_level) APPEND(warnings, "Level missing: it is damaged in the recording.\n");
    if (page->levels.omits_level)
        APPEND(warnings, "Level missing: it does not fit in the page; raise --max-size.\n");
    if (page->levels.omits_patches)
        APPEND(warnings,
               "Patches missing: changes to the terrain from tick %s on do not fit in the page; narrow "
               "--from and --to, or raise --max-size.\n",
               format_number(frame_header(page->range, page->levels.first_unpatched_frame)->tick).text);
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
    const struct snapshot *snapshot = &page->snapshot;
    const struct height_span heights =
        snapshot->supported_heights.is_set ? snapshot->supported_heights : snapshot->airborne_heights;
    struct section *section = &page->scratch;
    section_clear(section);
    section_add_text(section, "fileName", file_name(page->range->path).text);
    section_add_text(section, "worldName", escape_text(world->name, true).text);
    section_add_text(section, "summary", summarise(&page->timeline, &world->settings).text);
    section_add_text(section, "warnings", warnings);
    section_add_number(section, "unitsPerMetre", world->settings.units_per_metre);
    section_add_number(section, "upAxis", page->axes.up);
    section_add_number(section, "topSpeed", histogram_quantile(&snapshot->speeds, 0.99));
    section_add_number(section, "topPressure", histogram_quantile(&snapshot->pressures, 0.995));
    section_add_number(section, "hasGoals", snapshot->has_seen_goals);
    section_add_number(section, "hasInputs", page->impulses.has_inputs);
    section_add_number(section, "lowestUp", heights.low_mm);
    section_add_number(section, "highestUp", heights.high_mm);
    section_add_number(section, "sectionCount", page->output.section_count + 1);
    section_add_number(section, "impulseSection", page->impulse_section);
    section_add_number(section, "spanSection", page->levels.span_section);
    section_add_number(section, "walkableSection", page->ground_section);
    ADD_UINTS(section, "snapshotFrame", page->entry_count, page->entries[i].frame);
    ADD_INTS(section, "snapshotAttributes", page->entry_count, page->entries[i].attributes);
    ADD_INTS(section, "snapshotMotion", page->entry_count, page->entries[i].motion);
    ADD_INTS(section, "snapshotDetail", page->entry_count, page->entries[i].detail);
    ADD_INTS(section, "snapshotRoutes", page->entry_count, page->entries[i].routes);
    ADD_UINTS(section, "snapshotFirstNode", page->entry_count, page->entries[i].first_route_node);
    if (!section_compress(section)) return out_of_memory(error);
    page->output.free_bytes = page->limit_bytes - page->output.written_bytes;
    if (section_html_bytes(section) > page->output.free_bytes)
        return error_set(error, "the page's index does not fit in %s; raise --max-size",
                         format_page_bytes(page->limit_bytes).text);
    output_write(&page->output, section);
    return true;
}

static bool write_document(struct page_writer *page, struct page_report *report, struct error *error) {
    struct page_output *output = &page->output;
    const char *marker = strstr(page_template, SECTIONS_MARKER), *tail = marker + strlen(SECTIONS_MARKER);
    output->written_bytes = strlen(page_template) - strlen(SECTIONS_MARKER) + strlen(END_MARKER);
    output->free_bytes = page->limit_bytes - output->written_bytes - INDEX_BASE_BYTES;
    if (!begin_derivations(page)) return out_of_memory(error);
    (void)fprintf(output->file, "%.*s", (int)(marker - page_template), page_template);
    if (!write_timeline(page, error) || !write_snapshots(page, error)) return false;

    *report = (struct page_report){.snapshot_count = page->entry_count};
    warn_of_missing_frames(&report->warnings, page);
    warn_of_recording(&report->warnings, page);
    warn_of_agents(&report->warnings, page);
    warn_of_level(&report->warnings, page);
    if (!write_index(page, report->warnings.text, error)) return false;
    (void)fprintf(output->file, END_MARKER "%s", tail);
    report->page_bytes = output->written_bytes;
    return (fflush(output->file) == 0 && !ferror(output->file)) ||
           error_set(error, "cannot write the page: %s", strerror(errno));
}

bool page_write(FILE *out, const struct frame_range *range, uint64_t limit_bytes, struct page_report *report,
                struct error *error) {
    struct page_writer *page = calloc(1, sizeof *page);
    if (!page) return out_of_memory(error);
    page->output.file = out;
    page->range = range;
    page->info = recording_info(range->recording);
    page->axes = map_axes_of(&page->info->world.settings);
    page->limit_bytes = limit_bytes;
    page->impulse_section = page->ground_section = page->levels.span_section = NO_SECTION;
    const bool written = write_document(page, report, error);
    timeline_free(&page->timeline);
    impulse_log_free(&page->impulses);
    thinning_free(&page->thinning);
    section_free(&page->scratch);
    section_free(&page->last_attributes);
    snapshot_free(&page->snapshot);
    routes_free(page->routes);
    walkable_ground_free(page->ground);
    frame_orders_free(&page->orders);
    frame_geometry_free(&page->geometry);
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
