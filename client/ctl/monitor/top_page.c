#include "client/ctl/monitor/top_page.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/monitor/watch.h"
#include "client/ctl/monitor/watch_stores.h"
#include "jostle/store_records.h"
#include "shm/base/clock.h"

enum column {
    COLUMN_ID,
    COLUMN_NAME,
    COLUMN_AGENTS,
    COLUMN_MEMBERS,
    COLUMN_RATE,
    COLUMN_P50,
    COLUMN_P99,
    COLUMN_PASSES,
    COLUMN_MEMBER_WAIT = COLUMN_PASSES + TIMED_PASS_COUNT,
    COLUMN_WORKER_WAIT,
    COLUMN_PARTIAL,
    COLUMN_REJECTED,
    COLUMN_COUNT
};

static const char *const titles[COLUMN_COUNT] = {"ID",    "NAME",  "AGENTS", "MEMB", "FPS",  "P50",
                                                 "P99",   "REG",   "GATH",   "STEP", "WRIT", "QUER",
                                                 "MWAIT", "WWAIT", "PART",   "REJ"};

/* In the order in which they go when the page is too narrow. */
static const int expendable[] = {COLUMN_PARTIAL,
                                 COLUMN_PASSES + TIMED_QUERY,
                                 COLUMN_PASSES + TIMED_WRITEBACK,
                                 COLUMN_PASSES + TIMED_GATHER,
                                 COLUMN_PASSES + TIMED_REGISTER,
                                 COLUMN_PASSES + TIMED_SUBSTEP,
                                 COLUMN_WORKER_WAIT,
                                 COLUMN_MEMBER_WAIT,
                                 COLUMN_MEMBERS,
                                 COLUMN_P50,
                                 COLUMN_RATE};

enum { LEAST_NAME_COLUMNS = 8, WIDE_STORE_COLUMNS = 64, LINE_BYTES = 4096 };

struct page {
    FILE *out;
    struct screen_size room;  /* its rows count down */
    int widths[COLUMN_COUNT]; /* 0: left out */
};

__attribute__((format(printf, 2, 3))) static void print_line(struct page *page, const char *format, ...) {
    if (page->room.rows == 0) return;
    page->room.rows--;
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    (void)fprintf(page->out, "%.*s\n", escaped_fit(line, page->room.columns).bytes, line);
}

/* ---- Cells */

static struct escaped whole(uint64_t number) {
    struct escaped cell;
    (void)snprintf(cell.text, sizeof cell.text, "%" PRIu64, number);
    return cell;
}

/* In four characters, as far as it fits. */
static struct escaped ratio(double amount, uint64_t count) {
    struct escaped cell = {"-"};
    if (count == 0) return cell;
    const double value = amount / (double)count;
    (void)snprintf(cell.text, sizeof cell.text, "%.*f", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value);
    return cell;
}

static struct escaped mean_ms(uint64_t total_ns, uint64_t count) {
    return ratio((double)total_ns / NS_PER_MS, count);
}

static struct escaped cell_of(const struct activity *activity, int column) {
    const struct world_row *row = activity->row;
    switch (column) {
    case COLUMN_ID:
        return whole(row->id);
    case COLUMN_NAME:
        return watch_name(row);
    case COLUMN_AGENTS:
        return whole(row->agent_count);
    case COLUMN_MEMBERS:
        return whole(row->member_count);
    case COLUMN_RATE:
        return ratio((double)activity->frame_count * NS_PER_S, activity->span_ns);
    case COLUMN_P50:
        return mean_ms(row->p50_ns, row->frame_count > 0);
    case COLUMN_P99:
        return mean_ms(row->p99_ns, row->frame_count > 0);
    case COLUMN_MEMBER_WAIT:
        return mean_ms(activity->totals.member_wait_ns, activity->frame_count);
    case COLUMN_WORKER_WAIT:
        return mean_ms(activity->totals.worker_wait_ns, activity->frame_count);
    case COLUMN_PARTIAL:
        return whole(row->totals.partial_count);
    case COLUMN_REJECTED:
        return whole(row->totals.rejected_count);
    default:
        return mean_ms(activity->totals.pass_ns[column - COLUMN_PASSES], activity->frame_count);
    }
}

/* ---- Columns */

static int columns_over(const struct page *page) {
    int total = -1;
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (page->widths[column] > 0) total += page->widths[column] + 1;
    return total - page->room.columns;
}

static void measure_columns(struct page *page, const struct activity *activities, uint32_t count) {
    for (int column = 0; column < COLUMN_COUNT; column++) {
        page->widths[column] = (int)strlen(titles[column]);
        for (uint32_t i = 0; i < count; i++) {
            const int needed = escaped_fit(cell_of(&activities[i], column).text, INT_MAX).columns;
            if (needed > page->widths[column]) page->widths[column] = needed;
        }
    }
}

static void fit_columns(struct page *page) {
    int *name = &page->widths[COLUMN_NAME];
    const int longest = *name;
    if (*name > LEAST_NAME_COLUMNS) *name = LEAST_NAME_COLUMNS;
    for (size_t i = 0; i < sizeof expendable / sizeof *expendable && columns_over(page) > 0; i++)
        page->widths[expendable[i]] = 0;
    const int spare = -columns_over(page);
    if (spare > 0) *name = spare < longest - *name ? *name + spare : longest;
}

/* Gives how many bytes it wrote. A name that is cut short ends with '>'. */
static int write_name(char *out, const char *name, int width) {
    const bool is_cut = name[escaped_fit(name, width).bytes] != '\0';
    const struct text_extent shown = escaped_fit(name, width - is_cut);
    return sprintf(out, "%.*s%-*s", shown.bytes, name, width - shown.columns, is_cut ? ">" : "");
}

/* With no activity, the titles. */
static void print_row(struct page *page, const struct activity *activity) {
    char line[LINE_BYTES] = "", *end = line;
    for (int column = 0; column < COLUMN_COUNT; column++) {
        const int width = page->widths[column];
        if (width == 0) continue;
        const struct escaped cell = activity ? cell_of(activity, column) : escape_text(titles[column], false);
        if (column > 0) *end++ = ' ';
        end +=
            column == COLUMN_NAME ? write_name(end, cell.text, width) : sprintf(end, "%*s", width, cell.text);
    }
    print_line(page, "%s", line);
}

static void print_worlds(struct page *page, const struct activity *activities, uint32_t count) {
    measure_columns(page, activities, count);
    fit_columns(page);
    print_row(page, NULL);
    for (uint32_t i = 0; i < count; i++) {
        const int kept_rows = i + 1 < count;
        if (page->room.rows <= kept_rows) {
            print_line(page, "and %u more", count - i);
            return;
        }
        print_row(page, &activities[i]);
        const struct notes notes = watch_notes(activities[i].row);
        for (int note = 0; note < notes.count && page->room.rows > kept_rows; note++)
            print_line(page, "%*s %s", page->widths[COLUMN_ID], "", notes.lines[note]);
    }
}

/* ---- Stores */

/* Stores that refuse commits come first, then the recovered, the open and the closed. */
enum { STORE_RANK_COUNT = 4 };
static int store_rank(const struct store_row *row) {
    if (row->flags & ~(uint32_t)JOSTLE_STORE_RECOVERED) return 0;
    if (row->flags) return 1;
    return watch_store_is_open(row) ? 2 : 3;
}

static void print_store_cells(struct page *page, const char *state, const struct words figures[4],
                              const char *name) {
    if (page->room.columns < WIDE_STORE_COLUMNS)
        print_line(page, "%-10s %s", state, name);
    else
        print_line(page, "%-10s %11s %10s %9s %9s  %s", state, figures[0].text, figures[1].text,
                   figures[2].text, figures[3].text, name);
}

/* False if the page is full. A last line is kept for the count of those that are left out. */
static bool print_store(struct page *page, const struct store_row *row, uint32_t left_count) {
    const int kept_rows = left_count > 1;
    if (page->room.rows <= kept_rows) {
        print_line(page, "and %u more", left_count);
        return false;
    }
    const struct words figures[] = {watch_store_figure(row, row->entity_count), words_bytes(row->file_bytes),
                                    watch_store_unsaved_ms(row), words_grouped(row->conflict_count)};
    print_store_cells(page, watch_store_state(row), figures,
                      escape_text(row->name, screen_has_unicode()).text);
    const struct store_text note = watch_store_note(row);
    if (note.text[0] && page->room.rows > kept_rows) print_line(page, "   %s", note.text);
    return true;
}

static void print_stores(struct page *page, const struct store_row *rows, uint32_t count) {
    if (count == 0) return;
    static const struct words store_titles[] = {{"ENTITIES"}, {"FILES"}, {"UNSAVED"}, {"CONFLICTS"}};
    print_store_cells(page, "STATE", store_titles, "STORE");
    uint32_t left_count = count;
    for (int rank = 0; rank < STORE_RANK_COUNT; rank++)
        for (uint32_t i = 0; i < count; i++)
            if (store_rank(&rows[i]) == rank && !print_store(page, &rows[i], left_count--)) return;
}

/* The lines that the worlds must leave free: what the stores need, but at most half of the room. */
static int rows_for_stores(const struct page *page, const struct daemon_status *status) {
    int needed = status->store_count > 0;
    for (uint32_t i = 0; i < status->store_count; i++)
        needed += watch_store_note(&status->stores[i]).text[0] ? 2 : 1;
    return needed < page->room.rows / 2 ? needed : page->room.rows / 2;
}

/* ---- The page */

static void print_store_sums(struct page *page, const struct store_sums *sums) {
    if (sums->stores.used == 0 && !sums->is_scanning) return;
    print_line(page, "%s%s, %s open, %s in files; %s, %s ms unsaved",
               words_counted(sums->stores.used, "store").text, sums->is_scanning ? " so far" : "",
               words_grouped(sums->open_count).text, words_bytes(sums->file_bytes).text,
               words_counted(sums->conflict_count, "conflict").text,
               words_grouped(sums->unsaved_age_ns / NS_PER_MS).text);
    for (int i = 0; i < STORE_CONDITION_COUNT; i++)
        if (watch_stores_in(sums, &store_conditions[i]) > 0)
            print_line(page, "Warning: %s", watch_stores_warning(sums, &store_conditions[i]).text);
}

static void print_summary(struct page *page, const struct daemon_summary *summary) {
    print_line(page, "jostled %s, pid %u, up for %s, %s; times in ms", summary->release, summary->pid,
               words_duration(summary->uptime_ns / NS_PER_S).text,
               words_counted(summary->worker_count, "worker").text);
    print_line(page, "%s, %s, %s refused; %s of %s agents reserved",
               words_counted(summary->worlds.used, "world").text,
               words_counted(summary->clients.used, "client").text,
               words_grouped(summary->refused_count).text, words_grouped(summary->agents.used).text,
               words_grouped(summary->agents.limit).text);
    print_store_sums(page, &summary->stores);
}

static void print_status(struct page *page, const struct daemon_status *status,
                         const struct activity *activities) {
    print_summary(page, &status->summary);
    const struct escaped hidden = watch_hidden_note(status);
    if (hidden.text[0]) print_line(page, "%s", hidden.text);
    const int store_rows = rows_for_stores(page, status);
    page->room.rows -= store_rows;
    print_worlds(page, activities, status->row_count);
    page->room.rows += store_rows;
    print_stores(page, status->stores, status->store_count);
}

bool top_page_print(FILE *out, struct screen_size size, const struct look *earlier, const struct look *later,
                    const char *absence) {
    struct page page = {.out = out, .room = size};
    if (absence) {
        print_line(&page, "Waiting for the daemon: %s", escape_text(absence, screen_has_unicode()).text);
        return true;
    }
    struct activity *activities = calloc(later->status.row_count + 1, sizeof *activities);
    if (!activities) return false;
    activity_between(earlier, later, activities);
    print_status(&page, &later->status, activities);
    free(activities);
    return true;
}
