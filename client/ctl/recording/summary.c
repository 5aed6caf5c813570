/* Prints what a recording holds, and which of its frames are missing or damaged. */
#include "client/ctl/recording/summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/term/screen.h"
#include "shm/base/text.h"
#include "shm/base/version.h"

enum { SHOWN_GAPS = 8 };

static void print_frames(const struct recording *recording) {
    const size_t count = recording_info(recording)->frame_count;
    printf("%s", format_count(count, "frame").text);
    uint32_t max_agents = 0;
    for (size_t i = 0; i < count; i++)
        if (recording_head(recording, i)->agent_count > max_agents)
            max_agents = recording_head(recording, i)->agent_count;
    if (count > 0)
        printf(", %" PRIu64 " to %" PRIu64 ", of up to %s", recording_head(recording, 0)->tick,
               recording_head(recording, count - 1)->tick, format_count(max_agents, "agent").text);
    putchar('\n');
}

static void print_world(const struct recorded_world *world) {
    printf("  ");
    if (*world->name) printf("world \"%s\", ", escape_for_terminal(world->name).text);
    printf("%s of %s, by jostle %s with simulation version %u\n",
           format_substeps(world->settings.substeps).text, solver_display_name(world->settings.solver),
           world->release, world->simulation_version);
    if (world->simulation_version != SIMULATION_VERSION)
        printf("  another simulation version: this jostlectl has %d, which may give other results\n",
               SIMULATION_VERSION);
    else if (world->settings_hash != hash_world_settings(&world->settings))
        puts("  it has settings that this jostlectl does not know, which may give other results");
    if (world->max_rate) printf("  thinned to %s a second\n", format_count(world->max_rate, "frame").text);
}

void summary_print_losses(const struct recording_info *info) {
    for (size_t i = 0; i < info->gap_count && i < SHOWN_GAPS; i++)
        printf("  gap: frames %" PRIu64 " to %" PRIu64 " are missing; %s\n", info->gaps[i].first_tick,
               info->gaps[i].last_tick, gap_cause_text(info->gaps[i].cause));
    if (info->gap_count > SHOWN_GAPS)
        printf("  and %s\n", format_count(info->gap_count - SHOWN_GAPS, "more gap").text);
    if (info->skipped_bytes)
        printf("  damaged: %s skipped\n", format_count(info->skipped_bytes, "byte").text);
    if (!info->is_finished)
        puts("  cut short, or still being written: it is read up to its last whole frame");
}

void summary_print(const struct recording *recording, const char *label, const char *path) {
    printf("%s%s: ", label, escape_for_terminal(path).text);
    print_frames(recording);
    print_world(&recording_info(recording)->world);
    summary_print_losses(recording_info(recording));
    (void)fflush(stdout);
}

void note_damage(uint64_t *damaged_count, const struct error *failure) {
    if ((*damaged_count)++ > 0) return;
    struct error shown = *failure;
    make_printable(shown.text, sizeof shown.text);
    printf("Damaged: %s.\n", shown.text);
}
