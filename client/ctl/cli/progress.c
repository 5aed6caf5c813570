#include "client/ctl/cli/progress.h"

#include "client/ctl/cli/words.h"
#include "client/ctl/term/screen.h"

enum { REWRITTEN_STEPS = 100 };

struct progress progress_begin(FILE *out, const char *label, uint32_t frame_count, uint32_t logged_steps) {
    struct progress progress = {.out = out,
                                .frame_count = frame_count,
                                .logged_steps = logged_steps,
                                .rewrites = screen_available(fileno(out))};
    (void)snprintf(progress.label, sizeof progress.label, "%s", label);
    return progress;
}

void progress_show(struct progress *progress, uint32_t frames_done) {
    const uint64_t steps = progress->rewrites ? REWRITTEN_STEPS : progress->logged_steps;
    const uint32_t step = (uint32_t)(frames_done * steps / progress->frame_count);
    if (step == progress->shown_step) return;
    progress->shown_step = step;

    char text[128];
    (void)snprintf(text, sizeof text, "frame %s of %s", words_grouped(frames_done).text,
                   words_grouped(progress->frame_count).text);
    progress_say(progress, text);
}

void progress_say(const struct progress *progress, const char *text) {
    /* A line that wrapped could not be rewritten. */
    (void)fprintf(progress->out, "%s%s: %s%s", progress->rewrites ? "\r\033[K" SCREEN_CLIP : "",
                  progress->label, text, progress->rewrites ? SCREEN_WRAP : "\n");
    (void)fflush(progress->out);
}

void progress_end(const struct progress *progress) {
    if (!progress->rewrites) return;
    (void)fputs("\r\033[K", progress->out);
    (void)fflush(progress->out);
}
