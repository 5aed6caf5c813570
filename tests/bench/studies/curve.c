/* Prints the curve study's table, and draws it as an SVG plot. */
#include "tests/bench/studies/curve.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "client/ctl/cli/format.h"

enum { WIDTH = 640, HEIGHT = 400, LEFT = 76, RIGHT = 600, TOP = 44, BOTTOM = 350, LEGEND_PITCH = 18 };
#define TICK_AT_60_HZ_MS (1000.0 / 60.0)

/* The Okabe-Ito palette, which colour-blind readers can tell apart. */
static const char *const colours[PLOT_MAX_SERIES] = {"#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7"};

/* A logarithmic axis from 10^min_power to 10^max_power. */
struct axis {
    int min_power, max_power;
};

struct axes {
    struct axis agents, ms;
};

static void widen(struct axis *axis, double value) {
    axis->min_power = (int)fmin(axis->min_power, floor(log10(value)));
    axis->max_power = (int)fmax(fmax(axis->max_power, ceil(log10(value))), axis->min_power + 1);
}

static struct axes fit_axes(const struct series *series, size_t series_count) {
    struct axes axes = {{INT16_MAX, INT16_MIN}, {INT16_MAX, INT16_MIN}};
    widen(&axes.ms, TICK_AT_60_HZ_MS);
    for (size_t i = 0; i < series_count; i++) {
        for (size_t k = 0; k < series[i].count; k++) {
            widen(&axes.agents, series[i].points[k].agent_count);
            widen(&axes.ms, series[i].points[k].ms);
        }
    }
    return axes;
}

static double fraction_along(struct axis axis, double value) {
    return (log10(value) - axis.min_power) / (axis.max_power - axis.min_power);
}
static double x_of(struct axes axes, double agents) {
    return LEFT + (RIGHT - LEFT) * fraction_along(axes.agents, agents);
}
static double y_of(struct axes axes, double ms) {
    return BOTTOM - (BOTTOM - TOP) * fraction_along(axes.ms, ms);
}

static void write_text(FILE *out, double x, double y, const char *anchor, const char *text) {
    (void)fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">%s</text>\n", x, y, anchor, text);
}

static void write_grid(FILE *out, struct axes axes) {
    for (int power = axes.agents.min_power; power <= axes.agents.max_power; power++) {
        const double agents = pow(10, power), x = x_of(axes, agents);
        (void)fprintf(out, "<path d=\"M%.1f %dV%d\" stroke=\"#ddd\"/>\n", x, TOP, BOTTOM);
        write_text(out, x, BOTTOM + 18, "middle", format_number((uint64_t)llround(agents)).text);
    }
    write_text(out, (LEFT + RIGHT) / 2.0, BOTTOM + 38, "middle", "agents");
    for (int power = axes.ms.min_power; power <= axes.ms.max_power; power++) {
        const double ms = pow(10, power), y = y_of(axes, ms);
        char label[32];
        (void)snprintf(label, sizeof label, "%g ms", ms);
        (void)fprintf(out, "<path d=\"M%d %.1fH%d\" stroke=\"#ddd\"/>\n", LEFT, y, RIGHT);
        write_text(out, LEFT - 8, y + 4, "end", label);
    }
    const double y = y_of(axes, TICK_AT_60_HZ_MS);
    (void)fprintf(out, "<path d=\"M%d %.1fH%d\" stroke=\"#666\" stroke-dasharray=\"4\"/>\n", LEFT, y, RIGHT);
    write_text(out, LEFT + 6, y - 5, "start", "a tick at 60 Hz");
}

static void write_series(FILE *out, struct axes axes, const struct series *series, int legend_y) {
    const char *colour = colours[series->style];
    const struct plot_point *end = series->points + series->count;
    (void)fprintf(out, "<g stroke=\"%s\" fill=\"%s\" stroke-width=\"%s\">\n", colour, colour,
                  series->style ? "1.5" : "3");
    (void)fprintf(out, "<path d=\"M%d %dh24\"/>\n<polyline fill=\"none\" points=\"", RIGHT - 120, legend_y);
    for (const struct plot_point *point = series->points; point < end; point++)
        (void)fprintf(out, "%.1f,%.1f%s", x_of(axes, point->agent_count), y_of(axes, point->ms),
                      point + 1 < end ? " " : "\"/>\n");
    for (const struct plot_point *point = series->points; point < end; point++)
        (void)fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2\"/>\n", x_of(axes, point->agent_count),
                      y_of(axes, point->ms));
    (void)fputs("</g>\n", out);
    write_text(out, RIGHT - 88, legend_y + 4, "start", series->name);
}

/* The plot has a white background, so that it is legible on a dark page. The legend is at the lower right,
 * which rising lines leave empty. */
void plot_write(FILE *out, const char *title, const struct series *series, size_t series_count) {
    const struct axes axes = fit_axes(series, series_count);
    (void)fprintf(
        out,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" "
        "font-family=\"sans-serif\" font-size=\"13\" fill=\"#222\">\n<title>%s</title>\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
        WIDTH, HEIGHT, WIDTH, HEIGHT, title);
    write_text(out, LEFT, TOP - 18, "start", title);
    write_grid(out, axes);
    const int legend_top = BOTTOM - 4 - LEGEND_PITCH * (int)series_count;
    (void)fprintf(out, "<path d=\"M%d %dH%dV%dH%dz\" fill=\"#fff\"/>\n", RIGHT - 126, legend_top - 4,
                  RIGHT - 1, BOTTOM - 1, RIGHT - 126);
    for (size_t i = 0; i < series_count; i++)
        write_series(out, axes, &series[i], legend_top + LEGEND_PITCH * (int)i + LEGEND_PITCH / 2);
    (void)fputs("</svg>\n", out);
}

static void insert(struct series *series, uint32_t agent_count, double ms) {
    if (series->count == PLOT_MAX_POINTS) return;
    size_t at = series->count++;
    for (; at > 0 && series->points[at - 1].agent_count > agent_count; at--)
        series->points[at] = series->points[at - 1];
    series->points[at] = (struct plot_point){agent_count, ms};
}

size_t curve_collect(const struct comparison *comparisons, size_t comparison_count,
                     struct series series[1 + PEER_COUNT]) {
    size_t count = 0;
    for (int side = 0; side <= PEER_COUNT; side++) {
        series[count] =
            (struct series){.name = side ? peer_entries[side - 1].title : "jostle", .style = side};
        for (const struct comparison *comparison = comparisons; comparison < comparisons + comparison_count;
             comparison++) {
            if (comparison->spec.scene != SCENE_SWARM || (side && !comparison->peer_ran[side - 1])) continue;
            const struct run_stats *stats =
                side ? &comparison->peers[side - 1].stats : &comparison->jostle.stats;
            insert(&series[count], comparison->spec.agent_count, stats->median_ms);
        }
        count += series[count].count > 0;
    }
    return count;
}

/* The columns are jostle's crowd sizes. A peer has run a subset of them. */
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

bool curve_report(const struct plan *plan, const struct comparison *comparisons, size_t comparison_count,
                  struct error *error) {
    struct series series[1 + PEER_COUNT];
    const size_t count = curve_collect(comparisons, comparison_count, series);
    printf("\nMedian ms of swarm, by agents\n  %-11s", "");
    for (size_t i = 0; i < series[0].count; i++)
        printf("%11s", format_number(series[0].points[i].agent_count).text);
    putchar('\n');
    for (size_t i = 0; i < count; i++) print_row(&series[i], &series[0]);
    if (!plan->plot_path) return true;

    char title[96];
    (void)snprintf(title, sizeof title, "Time of a frame of swarm, on %s",
                   format_count(comparisons[0].worker_count, "core").text);
    FILE *file = fopen(plan->plot_path, "we");
    if (file) plot_write(file, title, series, count);
    if (!file || (ferror(file) | fclose(file)) != 0)
        return error_set(error, "--plot: cannot write %s: %s", plan->plot_path, strerror(errno));
    printf("  The plot is in %s\n", plan->plot_path);
    return true;
}
