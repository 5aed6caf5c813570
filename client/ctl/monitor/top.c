/* jostlectl top: samples the daemon's status at an interval, and shows each sample either full-screen or as
 * plain text. A sample is laid out as a summary, a table of worlds and a table of stores. */
#include "client/ctl/monitor/top.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/cli/process.h"
#include "client/ctl/commands.h"
#include "client/ctl/monitor/describe.h"
#include "config/text/keyword.h"
#include "config/text/number.h"
#include "jostle/store_records.h"
#include "shm/base/array.h"

enum column {
    COLUMN_ID,
    COLUMN_NAME,
    COLUMN_AGENTS,
    COLUMN_MEMBERS,
    COLUMN_RATE,
    COLUMN_P50,
    COLUMN_P99,
    COLUMN_PASSES,
    COLUMN_MEMBER_WAIT = COLUMN_PASSES + PHASE_COUNT,
    COLUMN_WORKER_WAIT,
    COLUMN_PARTIAL,
    COLUMN_REJECTED,
    COLUMN_COUNT
};

static const char *const headings[COLUMN_COUNT] = {"ID",    "NAME",  "AGENTS", "MEMB", "FPS",  "P50",
                                                   "P99",   "REG",   "GATH",   "STEP", "WRIT", "QUER",
                                                   "MWAIT", "WWAIT", "PART",   "REJ"};

/* Columns are dropped in this order until the table fits the width of the page. */
static const int drop_order[] = {COLUMN_PARTIAL,
                                 COLUMN_PASSES + PHASE_QUERY,
                                 COLUMN_PASSES + PHASE_WRITEBACK,
                                 COLUMN_PASSES + PHASE_GATHER,
                                 COLUMN_PASSES + PHASE_REGISTER,
                                 COLUMN_PASSES + PHASE_SUBSTEP,
                                 COLUMN_WORKER_WAIT,
                                 COLUMN_MEMBER_WAIT,
                                 COLUMN_MEMBERS,
                                 COLUMN_P50,
                                 COLUMN_RATE};

enum { MIN_NAME_COLUMNS = 8, WIDE_STORE_COLUMNS = 64, LINE_BYTES = 4096 };

struct page {
    FILE *out;
    struct screen_size space; /* `rows` is the number still free */
    int widths[COLUMN_COUNT]; /* 0 for a dropped column */
};

__attribute__((format(printf, 2, 3))) static void print_line(struct page *page, const char *format, ...) {
    if (page->space.rows == 0) return;
    page->space.rows--;
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    (void)fprintf(page->out, "%.*s\n", escaped_fit(line, page->space.columns).bytes, line);
}

/* ---- Each world's activity between two samples */

struct world_delta {
    const struct world_status *row; /* in the current sample */
    uint64_t interval_ns; /* 0 if the previous sample lacks the world; the counts then cover its whole life */
    uint64_t frame_count;
    struct world_totals totals;
};

/* A restarted daemon numbers its worlds from 1 again, and in a container it has the same pid too. So a
 * restart is detected by an uptime that has grown by less than the time between the samples. */
static bool is_same_daemon(const struct status_sample *previous, const struct status_sample *current) {
    return current->status.summary.uptime_ns >=
           previous->status.summary.uptime_ns + (current->request_ns - previous->reply_ns);
}

static int compare_id(const void *id, const void *row) {
    return ORDER_OF(*(const uint64_t *)id, ((const struct world_status *)row)->id);
}

static struct world_delta delta_since(const struct status_sample *previous,
                                      const struct status_sample *current, const struct world_status *row) {
    struct world_delta delta = {.row = row, .frame_count = row->frame_count, .totals = row->totals};
    if (previous->status.world_count == 0 || !is_same_daemon(previous, current)) return delta;
    const struct world_status *before =
        bsearch(&row->id, previous->status.worlds, previous->status.world_count, sizeof *row, compare_id);
    if (!before) return delta;

    struct world_totals *totals = &delta.totals;
    delta.interval_ns = current->status.summary.uptime_ns - previous->status.summary.uptime_ns;
    delta.frame_count -= before->frame_count;
    totals->solve_ns -= before->totals.solve_ns;
    for (int pass = 0; pass < PHASE_COUNT; pass++) totals->pass_ns[pass] -= before->totals.pass_ns[pass];
    totals->member_wait_ns -= before->totals.member_wait_ns;
    totals->worker_wait_ns -= before->totals.worker_wait_ns;
    totals->partial_count -= before->totals.partial_count;
    totals->refused_count -= before->totals.refused_count;
    totals->rejected_count -= before->totals.rejected_count;
    return delta;
}

static bool needs_attention(const struct world_delta *delta) {
    const struct world_totals *totals = &delta->totals;
    const bool is_stalled = delta->row->awaited_count > 0 && delta->frame_count == 0;
    return is_stalled || totals->rejected_count > 0 || totals->refused_count > 0 || totals->partial_count > 0;
}

/* Worlds that need attention sort first, and then the worlds that used the most solver time. */
static int compare_priority(const void *left, const void *right) {
    const struct world_delta *a = left, *b = right;
    if (needs_attention(a) != needs_attention(b)) return needs_attention(a) ? -1 : 1;
    if (a->totals.solve_ns != b->totals.solve_ns) return ORDER_OF(b->totals.solve_ns, a->totals.solve_ns);
    return ORDER_OF(a->row->id, b->row->id);
}

/* ---- The cells of a world's row */

static struct escaped format_integer(uint64_t number) {
    struct escaped cell;
    (void)snprintf(cell.text, sizeof cell.text, "%" PRIu64, number);
    return cell;
}

/* Chooses the number of decimals so that a ratio below 10,000 takes at most four characters. */
static struct escaped format_ratio(double amount, uint64_t count) {
    struct escaped cell = {"-"};
    if (count == 0) return cell;
    const double value = amount / (double)count;
    (void)snprintf(cell.text, sizeof cell.text, "%.*f", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value);
    return cell;
}

static struct escaped format_mean_ms(uint64_t total_ns, uint64_t count) {
    return format_ratio((double)total_ns / NS_PER_MS, count);
}

static struct escaped format_cell(const struct world_delta *delta, int column) {
    const struct world_status *row = delta->row;
    switch (column) {
    case COLUMN_ID:
        return format_integer(row->id);
    case COLUMN_NAME:
        return describe_world_name(row);
    case COLUMN_AGENTS:
        return format_integer(row->agent_count);
    case COLUMN_MEMBERS:
        return format_integer(row->member_count);
    case COLUMN_RATE:
        return format_ratio((double)delta->frame_count * NS_PER_S, delta->interval_ns);
    case COLUMN_P50:
        return format_mean_ms(row->p50_ns, row->frame_count > 0);
    case COLUMN_P99:
        return format_mean_ms(row->p99_ns, row->frame_count > 0);
    case COLUMN_MEMBER_WAIT:
        return format_mean_ms(delta->totals.member_wait_ns, delta->frame_count);
    case COLUMN_WORKER_WAIT:
        return format_mean_ms(delta->totals.worker_wait_ns, delta->frame_count);
    case COLUMN_PARTIAL:
        return format_integer(row->totals.partial_count);
    case COLUMN_REJECTED:
        return format_integer(row->totals.rejected_count);
    default:
        return format_mean_ms(delta->totals.pass_ns[column - COLUMN_PASSES], delta->frame_count);
    }
}

/* ---- The table of worlds */

static int excess_width(const struct page *page) {
    int total = -1;
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (page->widths[column] > 0) total += page->widths[column] + 1;
    return total - page->space.columns;
}

static void measure_columns(struct page *page, const struct world_delta *deltas, uint32_t count) {
    for (int column = 0; column < COLUMN_COUNT; column++) {
        page->widths[column] = (int)strlen(headings[column]);
        for (uint32_t i = 0; i < count; i++) {
            const int needed = escaped_fit(format_cell(&deltas[i], column).text, INT_MAX).columns;
            if (needed > page->widths[column]) page->widths[column] = needed;
        }
    }
}

/* Shortens names first, then drops columns, and finally gives any spare width back to the names. */
static void fit_columns(struct page *page) {
    int *name = &page->widths[COLUMN_NAME];
    const int longest = *name;
    if (*name > MIN_NAME_COLUMNS) *name = MIN_NAME_COLUMNS;
    for (size_t i = 0; i < sizeof drop_order / sizeof *drop_order && excess_width(page) > 0; i++)
        page->widths[drop_order[i]] = 0;
    const int spare = -excess_width(page);
    if (spare > 0) *name = spare < longest - *name ? *name + spare : longest;
}

/* Returns the number of bytes written. A truncated name ends with '>'. */
static int write_name(char *out, const char *name, int width) {
    const bool is_truncated = name[escaped_fit(name, width).bytes] != '\0';
    const struct text_extent shown = escaped_fit(name, width - is_truncated);
    return sprintf(out, "%.*s%-*s", shown.bytes, name, width - shown.columns, is_truncated ? ">" : "");
}

/* Prints the headings if `delta` is NULL. */
static void print_row(struct page *page, const struct world_delta *delta) {
    char line[LINE_BYTES] = "", *end = line;
    for (int column = 0; column < COLUMN_COUNT; column++) {
        const int width = page->widths[column];
        if (width == 0) continue;
        const struct escaped cell = delta ? format_cell(delta, column) : escape_text(headings[column], false);
        if (column > 0) *end++ = ' ';
        end +=
            column == COLUMN_NAME ? write_name(end, cell.text, width) : sprintf(end, "%*s", width, cell.text);
    }
    print_line(page, "%s", line);
}

static void print_worlds(struct page *page, const struct world_delta *deltas, uint32_t count) {
    measure_columns(page, deltas, count);
    fit_columns(page);
    print_row(page, NULL);
    for (uint32_t i = 0; i < count; i++) {
        const int reserved_rows = i + 1 < count;
        if (page->space.rows <= reserved_rows) {
            print_line(page, "and %u more", count - i);
            return;
        }
        print_row(page, &deltas[i]);
        const struct world_details details = describe_world(deltas[i].row);
        for (int line = 0; line < details.count && page->space.rows > reserved_rows; line++)
            print_line(page, "%*s %s", page->widths[COLUMN_ID], "", details.lines[line].text);
    }
}

/* ---- The table of stores */

/* Stores that refuse commits come first, then recovered stores, open stores and closed stores. */
enum { STORE_RANK_COUNT = 4 };
static int store_rank(const struct store_status *row) {
    if (row->flags & ~(uint32_t)JOSTLE_STORE_RECOVERED) return 0;
    if (row->flags) return 1;
    return is_store_row_open(row) ? 2 : 3;
}

static void print_store_cells(struct page *page, const char *state, const struct formatted cells[4],
                              const char *name) {
    if (page->space.columns < WIDE_STORE_COLUMNS)
        print_line(page, "%-10s %s", state, name);
    else
        print_line(page, "%-10s %11s %10s %9s %9s  %s", state, cells[0].text, cells[1].text, cells[2].text,
                   cells[3].text, name);
}

/* Returns false if the page is full. The last line is reserved for the number of stores that did not fit. */
static bool print_store(struct page *page, const struct store_status *row, uint32_t remaining) {
    const int reserved_rows = remaining > 1;
    if (page->space.rows <= reserved_rows) {
        print_line(page, "and %u more", remaining);
        return false;
    }
    const struct formatted cells[] = {describe_store_count(row, row->entity_count),
                                      format_bytes(row->file_bytes), describe_unsaved_ms(row),
                                      format_number(row->conflict_count)};
    print_store_cells(page, describe_store_state(row), cells, escape_for_terminal(row->name).text);
    const struct detail_line detail = describe_store(row);
    if (detail.text[0] && page->space.rows > reserved_rows) print_line(page, "   %s", detail.text);
    return true;
}

static void print_stores(struct page *page, const struct store_status *rows, uint32_t count) {
    if (count == 0) return;
    static const struct formatted store_headings[] = {{"ENTITIES"}, {"FILES"}, {"UNSAVED"}, {"CONFLICTS"}};
    print_store_cells(page, "STATE", store_headings, "STORE");
    uint32_t remaining = count;
    for (int rank = 0; rank < STORE_RANK_COUNT; rank++)
        for (uint32_t i = 0; i < count; i++)
            if (store_rank(&rows[i]) == rank && !print_store(page, &rows[i], remaining--)) return;
}

/* Returns how many rows to reserve for stores: as many as they need, up to half of the free rows. */
static int rows_for_stores(const struct page *page, const struct daemon_status *status) {
    int needed = status->store_count > 0;
    for (uint32_t i = 0; i < status->store_count; i++)
        needed += describe_store(&status->stores[i]).text[0] ? 2 : 1;
    return needed < page->space.rows / 2 ? needed : page->space.rows / 2;
}

/* ---- The page */

static void print_store_sums(struct page *page, const struct store_sums *sums) {
    if (sums->stores.used == 0 && !sums->is_scanning) return;
    print_line(page, "%s%s, %s open, %s in files; %s, %s ms unsaved",
               format_count(sums->stores.used, "store").text, sums->is_scanning ? " so far" : "",
               format_number(sums->open_count).text, format_bytes(sums->file_bytes).text,
               format_count(sums->conflict_count, "conflict").text,
               format_number(sums->unsaved_age_ns / NS_PER_MS).text);
    for (int i = 0; i < STORE_CONDITION_COUNT; i++)
        if (count_stores_in(sums, &store_conditions[i]) > 0)
            print_line(page, "Warning: %s", describe_stores_in(sums, &store_conditions[i]).text);
}

static void print_summary(struct page *page, const struct daemon_summary *summary) {
    print_line(page, "jostled %s, pid %u, up for %s, %s; times in ms", summary->release, summary->pid,
               format_duration(summary->uptime_ns / NS_PER_S).text,
               format_count(summary->worker_count, "worker").text);
    print_line(page, "%s, %s, %s refused; %s of %s agents reserved",
               format_count(summary->worlds.used, "world").text,
               format_count(summary->clients.used, "client").text, format_number(summary->refused_count).text,
               format_number(summary->agents.used).text, format_number(summary->agents.limit).text);
    print_store_sums(page, &summary->stores);
}

static void print_status(struct page *page, const struct daemon_status *status,
                         const struct world_delta *deltas) {
    print_summary(page, &status->summary);
    const struct detail_line hidden = describe_hidden(status);
    if (hidden.text[0]) print_line(page, "%s", hidden.text);
    const int store_rows = rows_for_stores(page, status);
    page->space.rows -= store_rows;
    print_worlds(page, deltas, status->world_count);
    page->space.rows += store_rows;
    print_stores(page, status->stores, status->store_count);
}

bool top_page_print(FILE *out, struct screen_size size, const struct status_sample *previous,
                    const struct status_sample *current, const char *fetch_error) {
    struct page page = {.out = out, .space = size};
    if (fetch_error) {
        print_line(&page, "Waiting for the daemon: %s", escape_for_terminal(fetch_error).text);
        return true;
    }
    struct world_delta *deltas = calloc(current->status.world_count + 1, sizeof *deltas);
    if (!deltas) return false;
    for (uint32_t i = 0; i < current->status.world_count; i++)
        deltas[i] = delta_since(previous, current, &current->status.worlds[i]);
    qsort(deltas, current->status.world_count, sizeof *deltas, compare_priority);
    print_status(&page, &current->status, deltas);
    free(deltas);
    return true;
}

/* ---- Sampling */

/* Keys are not read during a fetch, so in full-screen mode a daemon that hangs is given only this long. */
#define LIVE_TIMEOUT_NS NS_PER_S

struct top {
    const char *socket;
    uint64_t interval_ns;
    uint32_t count; /* of snapshots to print; 0 means no limit */
    struct status_sample previous, current;
    jostle_status result; /* of fetching the current sample */
    struct error fetch_error;
};

static void take_sample(struct top *top, uint64_t timeout_ns) {
    daemon_status_free(&top->previous.status);
    top->previous = top->current;
    top->current = (struct status_sample){.request_ns = monotonic_ns()};
    top->result =
        daemon_status_fetch_before(top->socket, top->current.request_ns + timeout_ns, &top->current.status);
    top->current.reply_ns = monotonic_ns();
    if (top->result == JOSTLE_OK) return;
    const bool timed_out = top->current.reply_ns >= top->current.request_ns + timeout_ns;
    error_set(&top->fetch_error, "%s", timed_out ? "it does not answer" : jostle_last_error());
}

static bool print_page(FILE *out, struct screen_size size, const struct top *top) {
    return top_page_print(out, size, &top->previous, &top->current,
                          top->result == JOSTLE_OK ? NULL : top->fetch_error.text);
}

/* ---- Full-screen mode */

/* To avoid flicker, each line is erased just before it is rewritten, and the page is flushed in one write. */
static bool draw(const struct top *top, struct screen_size size) {
    char *text = NULL;
    size_t length = 0;
    FILE *page = open_memstream(&text, &length);
    if (!page) return false;
    const bool printed = print_page(page, size, top), composed = fclose(page) == 0 && printed;
    int row = 1;
    for (char *rest = text, *line; composed && (line = strsep(&rest, "\n")) && rest; row++)
        printf("\033[%d;1H\033[K%s", row, line);
    if (row <= size.rows) printf("\033[%d;1H\033[J", row);
    free(text);
    return composed && fflush(stdout) == 0;
}

enum interval_result { INTERVAL_ELAPSED, INTERVAL_QUIT, INTERVAL_FAILED };

static enum interval_result show_for_interval(const struct top *top, struct screen *screen) {
    const uint64_t due_ns = top->current.request_ns + top->interval_ns;
    struct screen_size drawn = {0};
    uint32_t open_count = screen->open_count;
    for (;;) {
        const char key = screen_poll(screen);
        if (key == 'q' || key == 'Q' || interrupt_pending()) return INTERVAL_QUIT;
        const struct screen_size size = screen_measure();
        const bool needs_redraw =
            size.columns != drawn.columns || size.rows != drawn.rows || open_count != screen->open_count;
        if (needs_redraw && !draw(top, size)) return INTERVAL_FAILED;
        drawn = size;
        open_count = screen->open_count;
        const uint64_t now_ns = monotonic_ns();
        if (now_ns >= due_ns) return INTERVAL_ELAPSED;
        sleep_until(due_ns - now_ns < SCREEN_POLL_NS ? due_ns : now_ns + SCREEN_POLL_NS);
    }
}

static enum exit_code show_live(struct top *top, struct error *error) {
    static char buffer[1 << 16];
    (void)setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    interrupt_catch();
    struct screen screen = {0};
    screen_open(&screen);
    enum interval_result result;
    while ((result = show_for_interval(top, &screen)) == INTERVAL_ELAPSED) take_sample(top, LIVE_TIMEOUT_NS);
    screen_close(&screen);
    if (result == INTERVAL_QUIT) return CODE_DONE;
    error_set(error, "cannot draw on the terminal");
    return CODE_FAILED;
}

/* ---- Plain snapshots */

static enum exit_code print_snapshots(struct top *top, struct error *error) {
    for (uint64_t done = 0; top->count == 0 || done < top->count; done++) {
        sleep_until(top->current.request_ns + top->interval_ns);
        take_sample(top, DAEMON_STATUS_TIMEOUT_NS);
        if (done > 0) putchar('\n');
        if (!print_page(stdout, (struct screen_size){INT_MAX, INT_MAX}, top)) {
            error_set(error, "out of memory");
            return CODE_FAILED;
        }
        if (fflush(stdout) != 0) return CODE_DONE; /* command_finish reports the write error */
    }
    return check_status(top->result, error);
}

/* ---- The command */

static bool read_interval(const char *text, uint64_t *interval_ns, struct error *error) {
    if (!text) return true;
    char number[64];
    (void)snprintf(number, sizeof number, "%s", text);
    char *unit = number + strcspn(number, "ms");
    const double per_second = strcmp(unit, "ms") == 0 ? 1000.0 : 1.0;
    if (strcmp(unit, "ms") == 0 || strcmp(unit, "s") == 0) *unit = '\0';
    float amount;
    struct error reason;
    if (*unit || !parse_real(number, 0.00999 * per_second, 3600.0 * per_second, &amount, &reason))
        return error_set(error, "--interval: '%s' is not a time from 10ms to 3600s, such as 2, 0.5 or 250ms",
                         text);
    *interval_ns = (uint64_t)(amount / per_second * NS_PER_S);
    return true;
}

static enum exit_code run_top(const struct arguments *arguments, struct error *error) {
    struct top top = {.socket = arguments_text(arguments, "--socket"), .interval_ns = NS_PER_S, .count = 1};
    if (!read_interval(arguments_text(arguments, "--interval"), &top.interval_ns, error) ||
        !arguments_count(arguments, "--count", 0, UINT32_MAX, &top.count, error))
        return CODE_USAGE;

    take_sample(&top, DAEMON_STATUS_TIMEOUT_NS);
    if (top.result != JOSTLE_OK) return check_status(top.result, error);
    /* Keep to this socket. While the daemon restarts, searching the default paths could find another daemon.
     */
    const struct socket_path socket = top.current.status.socket;
    top.socket = socket.text;

    const bool is_live = !arguments_text(arguments, "--count") && screen_available(STDOUT_FILENO);
    const enum exit_code code = is_live ? show_live(&top, error) : print_snapshots(&top, error);
    daemon_status_free(&top.previous.status);
    daemon_status_free(&top.current.status);
    return code;
}

const struct command top_command = {
    .name = "top",
    .summary = "Monitor each world's frame times, and the state of the stores",
    .details = "On a terminal it is live until q is pressed. Otherwise it prints one snapshot and exits.\n"
               "\n"
               "  MEMB, FPS       members, and frames a second\n"
               "  P50, P99        a frame's time in the daemon, over the last 512 frames\n"
               "  REG ... QUER    mean time in register, gather, substeps, writeback and queries\n"
               "  MWAIT, WWAIT    mean wait for the other members, and for a worker\n"
               "  PART, REJ       partial frames and rejected agents, since the world opened\n"
               "  UNSAVED         age of a store's oldest commit that is not on disk\n"
               "  CONFLICTS       region conflicts in a store, since the daemon started\n",
    .flags = {{"--interval", "TIME", "between updates, as 2 or 250ms (default: 1 second)", false},
              {"--count", "N", "print N plain snapshots, even on a terminal; 0 means no limit", false},
              SOCKET_FLAG},
    .run = run_top,
};
