#include "client/ctl/store/meter.h"

#include "client/ctl/cli/words.h"
#include "shm/base/clock.h"

enum { REWRITE_EVERY_MS = 100, LOG_EVERY_MS = 3000 };

struct meter meter_begin(const char *label) {
    return (struct meter){.line = progress_begin(stderr, label, 0, 0)};
}

void meter_show(struct meter *meter, uint64_t rows, uint64_t done, uint64_t total) {
    const uint64_t now_ns = monotonic_ns();
    if (now_ns < meter->next_ns || (rows == 0 && total == 0)) return;
    meter->next_ns = now_ns + (meter->line.rewrites ? REWRITE_EVERY_MS : LOG_EVERY_MS) * NS_PER_MS;

    char share[16] = "", text[80];
    if (total > 0)
        (void)snprintf(share, sizeof share, "%u%%", done < total ? (unsigned)(100 * done / total) : 100);
    (void)snprintf(text, sizeof text, "%s%s%s", rows ? words_counted(rows, "row").text : "",
                   rows && total ? ", " : "", share);
    progress_say(&meter->line, text);
}

static void show_share(void *meter, uint64_t done, uint64_t total) { meter_show(meter, 0, done, total); }

struct store_progress meter_hook(struct meter *meter) {
    return (struct store_progress){show_share, meter};
}

void meter_end(const struct meter *meter) { progress_end(&meter->line); }
