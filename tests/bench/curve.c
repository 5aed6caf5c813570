#include "tests/bench/curve.h"

#include <errno.h>
#include <string.h>

#include "client/ctl/cli/words.h"

static void insert(struct series *series, uint32_t agent_count, double ms) {
    if (series->count == PLOT_MAX_POINTS) return;
    size_t at = series->count++;
    for (; at > 0 && series->points[at - 1].agent_count > agent_count; at--)
        series->points[at] = series->points[at - 1];
    series->points[at] = (struct plot_point){agent_count, ms};
}

size_t curve_collect(const struct contest *contests, size_t contest_count,
                     struct series series[1 + PEER_COUNT]) {
    size_t count = 0;
    for (int side = 0; side <= PEER_COUNT; side++) {
        series[count] =
            (struct series){.name = side ? peer_entries[side - 1].title : "jostle", .style = side};
        for (const struct contest *contest = contests; contest < contests + contest_count; contest++) {
            if (contest->trial.scene != SCENE_SWARM || (side && !contest->peer_ran[side - 1])) continue;
            const struct figures *figures =
                side ? &contest->peers[side - 1].figures : &contest->jostle.figures;
            insert(&series[count], contest->trial.agent_count, figures->median_ms);
        }
        count += series[count].count > 0;
    }
    return count;
}

/* A peer's sizes are among jostle's. */
static void print_row(const struct series *series, const struct series *jostle) {
    printf("  %-11s", series->name);
    for (size_t column = 0, i = 0; i < series->count; column++) {
        if (series->points[i].agent_count == jostle->points[column].agent_count)
            printf("%11.3f", series->points[i++].ms);
        else
            printf("%11s", "");
    }
    putchar('\n');
}

bool curve_report(const struct plan *plan, const struct contest *contests, size_t contest_count,
                  struct error *error) {
    struct series series[1 + PEER_COUNT];
    const size_t count = curve_collect(contests, contest_count, series);
    printf("\nMedian ms of swarm, by agents\n  %-11s", "");
    for (size_t i = 0; i < series[0].count; i++)
        printf("%11s", words_grouped(series[0].points[i].agent_count).text);
    putchar('\n');
    for (size_t i = 0; i < count; i++) print_row(&series[i], &series[0]);
    if (!plan->plot_path) return true;

    char title[96];
    (void)snprintf(title, sizeof title, "Time of a frame of swarm, on %s",
                   words_counted(contests[0].worker_count, "core").text);
    FILE *file = fopen(plan->plot_path, "we");
    if (file) plot_write(file, title, series, count);
    if (!file || (ferror(file) | fclose(file)) != 0)
        return error_set(error, "--plot: cannot write %s: %s", plan->plot_path, strerror(errno));
    printf("  The plot is in %s\n", plan->plot_path);
    return true;
}
