#include "client/ctl/bench/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "client/ctl/cli/words.h"

static void label(const char *text) { printf("  %-12s", text); }

void report_summary(const struct trial *trial, const struct outcome *outcome) {
    const struct figures *figures = &outcome->figures;
    label("agents");
    printf("%s\n", words_grouped(trial->agent_count).text);
    label("frames");
    printf("%s of %s, with %s of %s\n", words_grouped(outcome->frames_done).text, trial_name(trial),
           words_counted(outcome->substeps, "substep").text, trial_solver_name(outcome->solver));
    label("time");
    printf("%.2f ms per frame (median of the last %u; p99 %.2f ms)\n", figures->median_ms,
           outcome->frames_timed, figures->p99_ms);
    label("overlap");
    printf("%.2f%% mean, %.2f%% p99, over %s\n", figures->overlap.mean_percent, figures->overlap.p99_percent,
           words_counted(figures->overlap.pair_count, "pair").text);
    label("hash");
    printf("%016" PRIx64 "\n", outcome->hash);
}

void report_core_speed(const struct outcome *outcome) {
    label("core speed");
    printf("%.3f m/s\n", outcome->figures.core_speed);
}

void report_passes(const struct trial *trial, const struct outcome *outcome) {
    static const char *const names[PASS_COUNT] = {"register",  "gather",  "substeps",
                                                  "writeback", "queries", "transport"};
    label("passes, ms");
    for (int pass = 0; pass < PASS_COUNT; pass++)
        if (pass != PASS_QUERIES || trial->has_queries)
            printf("%s %.2f%s", names[pass], outcome->pass_ms[pass], pass + 1 < PASS_COUNT ? ", " : "\n");
}

void report_findings(const struct trial *trial, const struct outcome *outcome) {
    if (trial->scene == SCENE_SIEGE) {
        label("level");
        printf("%s on the ground, %s against a wall\n", words_grouped(outcome->grounded_count).text,
               words_grouped(outcome->walled_count).text);
    }
    if (trial->has_queries) {
        label("queries");
        printf("%s of %s found an enemy\n", words_grouped(outcome->answered_count).text,
               words_grouped(trial->agent_count).text);
    }
}

void report_memory(uint64_t resident_bytes, uint32_t agent_count) {
    if (resident_bytes == 0) return;
    label("memory");
    printf("%.1f MiB resident in the daemon with its rings, %s bytes an agent\n",
           (double)resident_bytes / (1 << 20), words_grouped(resident_bytes / agent_count).text);
}
