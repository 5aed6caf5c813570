#include "tests/bench/plot.h"

#include <math.h>

#include "client/ctl/cli/words.h"

enum { WIDTH = 640, HEIGHT = 400, LEFT = 76, RIGHT = 600, TOP = 44, BOTTOM = 350, LEGEND_PITCH = 18 };
#define TICK_AT_60_HZ_MS (1000.0 / 60.0)

/* Okabe and Ito's colours, which the colour-blind can tell apart. */
static const char *const colours[PLOT_MAX_SERIES] = {"#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7"};

/* Whole powers of ten. */
struct axis {
    int least, most;
};

struct axes {
    struct axis agents, ms;
};

static void widen(struct axis *axis, double value) {
    axis->least = (int)fmin(axis->least, floor(log10(value)));
    axis->most = (int)fmax(fmax(axis->most, ceil(log10(value))), axis->least + 1);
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

static double share_of(struct axis axis, double value) {
    return (log10(value) - axis.least) / (axis.most - axis.least);
}
static double x_of(struct axes axes, double agents) {
    return LEFT + (RIGHT - LEFT) * share_of(axes.agents, agents);
}
static double y_of(struct axes axes, double ms) { return BOTTOM - (BOTTOM - TOP) * share_of(axes.ms, ms); }

static void write_text(FILE *out, double x, double y, const char *anchor, const char *text) {
    (void)fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">%s</text>\n", x, y, anchor, text);
}

static void write_grid(FILE *out, struct axes axes) {
    for (int power = axes.agents.least; power <= axes.agents.most; power++) {
        const double agents = pow(10, power), x = x_of(axes, agents);
        (void)fprintf(out, "<path d=\"M%.1f %dV%d\" stroke=\"#ddd\"/>\n", x, TOP, BOTTOM);
        write_text(out, x, BOTTOM + 18, "middle", words_grouped((uint64_t)llround(agents)).text);
    }
    write_text(out, (LEFT + RIGHT) / 2.0, BOTTOM + 38, "middle", "agents");
    for (int power = axes.ms.least; power <= axes.ms.most; power++) {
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

/* It has a background of its own, so that it reads on a dark page too. The legend is at the lower right,
 * which rising lines leave free. */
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
