#include "client/ctl/view/notes.h"

#include <stdarg.h>

#include "client/ctl/bench/trial.h"
#include "client/ctl/cli/words.h"
#include "shm/base/version.h"

__attribute__((format(printf, 2, 3))) static void say(struct page_text *text, const char *format, ...) {
    const size_t length = strlen(text->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text->text + length, sizeof text->text - length, format, arguments);
    va_end(arguments);
}

struct escaped notes_file_name(const struct excerpt *excerpt) {
    const char *slash = strrchr(excerpt->path, '/');
    if (strcmp(excerpt->path, "-") == 0) return (struct escaped){"standard input"};
    return escape_text(slash ? slash + 1 : excerpt->path, true);
}

struct page_text notes_facts(const struct excerpt *excerpt) {
    const struct world_settings *settings = &recording_info(excerpt->recording)->world.settings;
    uint32_t most_agents = 0;
    bool varies = false;
    for (size_t frame = 0; frame < excerpt->count; frame++) {
        const uint32_t count = excerpt_head(excerpt, frame)->agent_count;
        varies |= frame > 0 && count != most_agents;
        if (count > most_agents) most_agents = count;
    }
    struct page_text facts = {{0}};
    say(&facts, "%s · %s%s · %s, %s", words_counted(excerpt->count, "frame").text, varies ? "up to " : "",
        words_counted(most_agents, "agent").text, trial_solver_name(settings->solver),
        words_substeps(settings->substeps).text);
    if (settings->units_per_metre != 1.0f)
        say(&facts, " · %g units to a metre", (double)settings->units_per_metre);
    return facts;
}

static void note_thinning(struct page_text *notes, const struct excerpt *excerpt,
                          const struct findings *findings) {
    const uint32_t max_rate = recording_info(excerpt->recording)->world.max_rate;
    if (findings->is_thinned)
        say(notes,
            "Thinned: %s of %s are shown, to keep the page small. For more, narrow --from and --to, or raise "
            "--max-size.\n",
            words_grouped(findings->still_count).text, words_counted(excerpt->count, "frame").text);
    if (max_rate)
        say(notes, "Sampled: at most %s a second were recorded.\n", words_counted(max_rate, "frame").text);
}

static void note_gaps(struct page_text *notes, const struct excerpt *excerpt) {
    const struct recording_info *info = recording_info(excerpt->recording);
    struct recording_gap first = {0};
    uint64_t gap_count = 0, tick_count = 0;
    for (size_t i = 0; i < info->gap_count; i++) {
        struct recording_gap gap = info->gaps[i];
        if (!excerpt_clip(excerpt, &gap)) continue;
        if (gap_count++ == 0) first = gap;
        tick_count += gap.last_tick - gap.first_tick + 1;
    }
    if (gap_count > 0)
        say(notes, "Gaps: the recording lacks %s, in %s. %s begins at tick %s: %s.\n",
            words_counted(tick_count, "tick").text, words_counted(gap_count, "gap").text,
            gap_count > 1 ? "The first" : "It", words_grouped(first.first_tick).text,
            gap_cause_words(first.cause));
}

static void note_file(struct page_text *notes, const struct excerpt *excerpt,
                      const struct findings *findings) {
    const struct recording_info *info = recording_info(excerpt->recording);
    size_t refused_count = 0;
    for (size_t frame = 0; frame < excerpt->count; frame++)
        refused_count += (excerpt_head(excerpt, frame)->flags & FRAME_REFUSED) != 0;
    if (info->world.simulation_version != SIMULATION_VERSION)
        say(notes,
            "Another version: recorded by simulation version %u, and this jostlectl has %d. The results are "
            "shown as "
            "recorded, and may differ if solved again.\n",
            info->world.simulation_version, SIMULATION_VERSION);
    if (!info->is_finished && excerpt->first + excerpt->count == info->frame_count)
        say(notes,
            "Cut short: the recording was not closed, as after a crash or while it is still being written. "
            "It is shown up to its last whole frame.\n");
    if (findings->damaged_count > 0)
        say(notes, "Damaged: %s could not be read.\n", words_counted(findings->damaged_count, "frame").text);
    if (refused_count > 0)
        say(notes, "Refused: the daemon refused %s; such a frame has no agents.\n",
            words_counted(refused_count, "frame").text);
}

static void note_level(struct page_text *notes, const struct findings *findings) {
    const struct coarsening *coarse = &findings->coarsening;
    if (findings->has_damaged_level) say(notes, "Level missing: it is damaged in the recording.\n");
    if (findings->lacks_level) say(notes, "Level missing: the page has no room for it; raise --max-size.\n");
    if (!coarse->skipped_samples && !coarse->grid_mm && !coarse->dropped_shapes) return;
    say(notes, "Level simplified:");
    if (coarse->skipped_samples)
        say(notes, " terrain keeps 1 sample in %u each way;", coarse->skipped_samples + 1);
    if (coarse->grid_mm) say(notes, " meshes are snapped to %s mm;", words_grouped(coarse->grid_mm).text);
    if (coarse->dropped_shapes)
        say(notes, " it lacks its %s;", words_counted(coarse->dropped_shapes, "smallest shape").text);
    say(notes, " agents are not affected.\n");
}

struct page_text notes_caveats(const struct excerpt *excerpt, const struct findings *findings) {
    struct page_text notes = {{0}};
    note_thinning(&notes, excerpt, findings);
    note_gaps(&notes, excerpt);
    note_file(&notes, excerpt, findings);
    note_level(&notes, findings);
    return notes;
}
