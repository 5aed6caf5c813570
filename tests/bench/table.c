#include "tests/bench/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "client/ctl/bench/report.h"
#include "client/ctl/cli/words.h"
#include "tests/bench/service/bars.h"

#ifdef __clang__
#define COMPILER "clang " __clang_version__
#else
#define COMPILER "gcc " __VERSION__
#endif

enum { SIDE_WIDTH = 11, STUDY_WIDTH = 43 };

static void print_processor(void) {
    char line[256], name[128] = "an unnamed processor";
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && fgets(line, sizeof line, file))
        if (sscanf(line, "model name : %127[^\n]", name) == 1) break;
    if (file) (void)fclose(file);
    (void)fputs(name, stdout);
}

static void print_hardware(const struct daemon_summary *daemon) {
    struct utsname system = {0};
    uname(&system);
    printf("hardware: ");
    print_processor();
    printf(" (%s), %s on cores %s, %s; %s %s; %s\n", system.machine,
           words_counted(daemon->worker_count, "worker").text, daemon->cores, daemon->isa, system.sysname,
           system.release, COMPILER);
}

static void print_absent_peers(const struct plan *plan) {
    for (int kind = 0; kind < PEER_COUNT; kind++) {
        if (plan->peers_absent[kind])
            printf("absent:   %s, which is not measured; %s\n", peer_entries[kind].title,
                   peer_entries[kind].how_to_get);
    }
}

void table_print_heading(const struct plan *plan, const struct daemon_summary *daemon) {
    printf("jostle %s benchmark\n", daemon->release);
    print_hardware(daemon);
    printf("method:   the last %u of %s; each side's best median of %s\n",
           plan->frame_count < SCENE_TIMED_FRAMES ? plan->frame_count : SCENE_TIMED_FRAMES,
           words_counted(plan->frame_count, "frame").text, words_counted(plan->round_count, "round").text);
    if (!plan->peers_named)
        printf("          above %s agents only Box2D v3 and Box3D run, on swarm and for the bars; --peers "
               "lifts that\n",
               words_grouped(SMALL_CROWD).text);
    print_absent_peers(plan);
    (void)fflush(stdout);
}

static void print_titles(int width) {
    printf("  %-*s%10s%10s%11s%7s%10s", width, "", "median ms", "p99 ms", "overlap %", "p99 %", "core m/s");
}

static void print_figures(int width, const char *side, const struct figures *figures) {
    printf("  %-*s%10.2f%10.2f%11.2f%7.2f%10.3f", width, side, figures->median_ms, figures->p99_ms,
           figures->overlap.mean_percent, figures->overlap.p99_percent, figures->core_speed);
}

void table_print_contest(const struct contest *contest) {
    const struct outcome *jostle = &contest->jostle;
    printf("\n%s (jostle: %s, hash %016" PRIx64 ")\n", trial_label(&contest->trial).text,
           words_counted(jostle->substeps, "substep").text, jostle->hash);
    print_titles(SIDE_WIDTH);
    printf("%16s\n", "time / jostle's");
    print_figures(SIDE_WIDTH, "jostle", &jostle->figures);
    putchar('\n');
    for (int kind = 0; kind < PEER_COUNT; kind++) {
        if (!contest->peer_ran[kind]) continue;
        const struct figures *figures = &contest->peers[kind].figures;
        print_figures(SIDE_WIDTH, peer_entries[kind].title, figures);
        printf("%16.1f\n", figures->median_ms / jostle->figures.median_ms);
    }
    report_findings(&contest->trial, jostle);
    report_passes(&contest->trial, jostle);
    report_memory(jostle->resident_bytes, contest->trial.agent_count);
    (void)fflush(stdout);
}

static void print_study_row(const struct contest *contest) {
    char name[160];
    (void)snprintf(name, sizeof name, "%s, %s", trial_label(&contest->trial).text,
                   words_counted(contest->jostle.substeps, "substep").text);
    print_figures(STUDY_WIDTH, name, &contest->jostle.figures);
    putchar('\n');
}

void table_print_studies(const struct contest *contests, size_t contest_count) {
    if (contest_count == 0) return;
    puts("\nStudies");
    print_titles(STUDY_WIDTH);
    putchar('\n');
    for (size_t i = 0; i < contest_count; i++) print_study_row(&contests[i]);
    for (const struct contest *contest = contests; contest < contests + contest_count; contest++) {
        if (contest->trial.scene == SCENE_PRESS) continue;
        printf("\n%s\n", trial_label(&contest->trial).text);
        report_findings(&contest->trial, &contest->jostle);
        report_passes(&contest->trial, &contest->jostle);
    }
}

static void print_peer_settings(const struct contest *contests, size_t contest_count) {
    const char *heading = "\nPeers\n";
    for (int kind = 0; kind < PEER_COUNT; kind++) {
        size_t i = 0;
        while (i < contest_count && !contests[i].peer_ran[kind]) i++;
        if (i == contest_count) continue;
        printf("%s  %-12s%s\n", heading, peer_entries[kind].title, contests[i].peers[kind].description);
        heading = "";
    }
}

static void print_bar(const char *claim, struct judgement judgement) {
    static const char *const verdicts[] = {
        [VERDICT_MET] = "met", [VERDICT_MISSED] = "NOT MET", [VERDICT_NOT_JUDGED] = "not judged"};
    printf("  %s\n    %s: %s\n", claim, verdicts[judgement.verdict], judgement.evidence);
}

void table_print_ending(const struct contest *contests, size_t contest_count,
                        const struct findings *findings) {
    print_peer_settings(contests, contest_count);
    puts("\nBars");
    for (int i = 0; i < BAR_COUNT; i++)
        print_bar(bars[i].claim, bar_judge(&bars[i], contests, contest_count));
    for (enum scaling_bar bar = 0; bar < SCALING_BAR_COUNT; bar++)
        print_bar(scaling_claims[bar], scaling_bar_judge(bar, &findings->scaling));
    print_bar(walk_claim, walk_bar_judge(&findings->walk));
    for (enum levels_bar bar = 0; bar < LEVELS_BAR_COUNT; bar++)
        print_bar(levels_claims[bar], levels_bar_judge(bar, &findings->levels));
    for (int i = 0; i < SERVICE_BAR_COUNT; i++)
        print_bar(service_bars[i].claim, service_bar_judge(&service_bars[i], &findings->service));
    for (enum store_bar bar = 0; bar < STORE_BAR_COUNT; bar++)
        print_bar(store_claims[bar], store_bar_judge(bar, &findings->store));
    print_bar(embedded_claim, embedded_bar_judge(&findings->embedded));
    print_bar(recording_claim, recording_bar_judge(&findings->recording));
}
