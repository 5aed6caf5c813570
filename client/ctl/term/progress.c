/* Prints progress lines, for a terminal or for a log. */
#include "client/ctl/term/progress.h"

#include "client/ctl/cli/format.h"
#include "client/ctl/term/screen.h"
#include "shm/base/clock.h"

enum { TERMINAL_STEPS = 100, TERMINAL_INTERVAL_MS = 100, LOG_INTERVAL_MS = 3000 };

struct progress progress_begin(FILE *out, const char *label, uint32_t frame_count, uint32_t logged_steps) {
    struct progress progress = {.out = out,
                                .frame_count = frame_count,
                                .logged_steps = logged_steps,
                                .rewrites = screen_available(fileno(out))};
    (void)snprintf(progress.label, sizeof progress.label, "%s", label);
    return progress;
}

void progress_show(struct progress *progress, uint32_t frames_done) {
    const uint64_t steps = progress->rewrites ? TERMINAL_STEPS : progress->logged_steps;
    const uint32_t step = (uint32_t)(frames_done * steps / progress->frame_count);
    if (step == progress->shown_step) return;
    progress->shown_step = step;

    char text[128];
    (void)snprintf(text, sizeof text, "frame %s of %s", format_number(frames_done).text,
                   format_number(progress->frame_count).text);
    progress_say(progress, text);
}

void progress_say(const struct progress *progress, const char *text) {
    /* Wrapping is turned off, because a carriage return would rewrite only the last row of a wrapped line. */
    (void)fprintf(progress->out, "%s%s: %s%s", progress->rewrites ? "\r\033[K" SCREEN_CLIP : "",
                  progress->label, text, progress->rewrites ? SCREEN_WRAP : "\n");
    (void)fflush(progress->out);
}

void progress_end(const struct progress *progress) {
    if (!progress->rewrites) return;
    (void)fputs("\r\033[K", progress->out);
    (void)fflush(progress->out);
}

struct meter meter_begin(const char *label) {
    return (struct meter){.line = progress_begin(stderr, label, 0, 0)};
}

void meter_show(struct meter *meter, uint64_t rows, uint64_t done, uint64_t total) {
    const uint64_t now_ns = monotonic_ns();
    if (now_ns < meter->next_update_ns || (rows == 0 && total == 0)) return;
    meter->next_update_ns =
        now_ns + (meter->line.rewrites ? TERMINAL_INTERVAL_MS : LOG_INTERVAL_MS) * NS_PER_MS;

    char percentage[16] = "", text[80];
    if (total > 0)
        (void)snprintf(percentage, sizeof percentage, "%u%%",
                       done < total ? (unsigned)(100 * done / total) : 100);
    (void)snprintf(text, sizeof text, "%s%s%s", rows ? format_count(rows, "row").text : "",
                   rows && total ? ", " : "", percentage);
    progress_say(&meter->line, text);
}

void meter_end(const struct meter *meter) { progress_end(&meter->line); }
