/* jostlectl view */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "client/ctl/cli/atomic_file.h"
#include "client/ctl/cli/words.h"
#include "client/ctl/commands.h"
#include "client/ctl/term/screen.h"
#include "client/ctl/view/page.h"
#include "client/lib/file_mode.h"

enum { LEAST_PAGE_BYTES = 200000, DEFAULT_PAGE_BYTES = 100 << 20, MOST_PAGE_BYTES = 1 << 30 };

struct order {
    const char *input;
    char output[PATH_MAX]; /* "-": standard output */
    uint64_t from, to;
    uint32_t limit_bytes;
    bool replaces;
};

static bool read_ticks(const struct arguments *arguments, struct order *order, struct error *error) {
    uint32_t from = 0, to = 0;
    if (!arguments_count(arguments, "--from", 0, UINT32_MAX, &from, error) ||
        !arguments_count(arguments, "--to", 0, UINT32_MAX, &to, error))
        return false;
    order->from = from;
    order->to = arguments_text(arguments, "--to") ? to : UINT64_MAX;
    return order->from <= order->to || error_set(error, "--from is %u, which is after --to, %u", from, to);
}

/* A count, which may end in B, as in 50MB or 50MiB. */
static bool read_limit(const char *text, uint32_t *limit_bytes, struct error *error) {
    *limit_bytes = DEFAULT_PAGE_BYTES;
    if (!text) return true;
    char count[64];
    const size_t length = strlen(text);
    (void)snprintf(count, sizeof count, "%.*s", (int)(length - (length > 1 && text[length - 1] == 'B')),
                   text);
    return argument_count("--max-size", count, LEAST_PAGE_BYTES, MOST_PAGE_BYTES, limit_bytes, error);
}

static bool name_output(const char *given, struct order *order, struct error *error) {
    const char *input = order->input, *slash = strrchr(input, '/'), *name = slash ? slash + 1 : input;
    const char *dot = strrchr(name, '.'), *end = dot && dot > name ? dot : name + strlen(name);
    if (!given && strcmp(input, "-") == 0) given = "-";
    const int length =
        given ? snprintf(order->output, sizeof order->output, "%s", given)
              : snprintf(order->output, sizeof order->output, "%.*s.html", (int)(end - input), input);
    if (length >= (int)sizeof order->output) return error_set(error, "the page's path is too long");
    if (strcmp(order->output, "-") == 0)
        return !isatty(STDOUT_FILENO) || error_set(error, "a page is not for a terminal; give --output PAGE");

    struct stat in, out;
    const bool is_input = stat(input, &in) == 0 && stat(order->output, &out) == 0 &&
                          in.st_dev == out.st_dev && in.st_ino == out.st_ino;
    return !is_input || error_set(error, "the page would replace %s itself; give another --output", input);
}

static bool write_to(FILE *out, const struct order *order, const struct excerpt *excerpt,
                     struct findings *findings, struct error *error) {
    struct progress progress = progress_begin(stderr, "packing", (uint32_t)excerpt->count, 0);
    const bool written = page_write(out, excerpt, order->limit_bytes, &progress, findings, error);
    progress_end(&progress);
    return written;
}

static bool has_access_list(const char *path) {
    return getxattr(path, "system.posix_acl_access", NULL, 0) > 0;
}

/* The most permissions with which the page is open to nobody who cannot read the recording. A pipe does not
 * tell who can, and with an access control list the mode does not. */
static mode_t widest_page_mode(const char *input, int page_fd) {
    const char *path = strcmp(input, "-") == 0 ? "/dev/stdin" : input;
    struct stat source, page;
    if (stat(path, &source) < 0 || fstat(page_fd, &page) < 0 || !S_ISREG(source.st_mode) ||
        has_access_list(path))
        return PRIVATE_MODE;
    const bool is_public = source.st_mode & S_IRGRP && source.st_mode & S_IROTH;
    return is_public || source.st_gid == page.st_gid ? PRIVATE_MODE | (source.st_mode & DEFFILEMODE)
                                                     : PRIVATE_MODE;
}

static FILE *open_draft(const struct draft *draft, const char *input) {
    const mode_t mask = umask(0);
    umask(mask);
    (void)fchmod(draft->fd, widest_page_mode(input, draft->fd) & ~mask);
    const int fd = dup(draft->fd);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (fd >= 0 && !out) close(fd);
    return out;
}

static bool write_file(const struct order *order, const struct excerpt *excerpt, struct findings *findings,
                       struct error *error) {
    struct draft draft;
    if (!draft_begin(&draft, order->output, order->replaces || page_is_at(order->output), error))
        return false;
    FILE *out = open_draft(&draft, order->input);
    const bool written = out ? write_to(out, order, excerpt, findings, error)
                             : error_set(error, "cannot write %s: %s", order->output, strerror(errno));
    if (out) (void)fclose(out); /* page_write has flushed it */
    if (written) return draft_publish(&draft, error);
    draft_discard(&draft);
    return false;
}

static bool make_page(const struct order *order, struct recording *recording, struct error *error) {
    struct excerpt excerpt;
    struct findings findings = {0};
    const bool is_piped = strcmp(order->output, "-") == 0;
    if (is_piped) (void)restrict_file_mode(STDOUT_FILENO, widest_page_mode(order->input, STDOUT_FILENO));
    if (!excerpt_choose(&excerpt, recording, order->input, order->from, order->to, error) ||
        !(is_piped ? write_to(stdout, order, &excerpt, &findings, error)
                   : write_file(order, &excerpt, &findings, error)))
        return false;
    (void)fputs(notes_caveats(&excerpt, &findings).text, stderr);
    if (!is_piped)
        printf("Wrote %s: %s in %s. Open it in a browser.\n",
               escape_text(order->output, screen_has_unicode()).text,
               words_counted(findings.still_count, "frame").text, words_bytes(findings.page_bytes).text);
    return true;
}

static enum exit_code run_view(const struct arguments *arguments, struct error *error) {
    struct order order = {.input = arguments_text(arguments, "--file"),
                          .replaces = arguments_text(arguments, "--force") != NULL};
    if (!read_ticks(arguments, &order, error) ||
        !read_limit(arguments_text(arguments, "--max-size"), &order.limit_bytes, error) ||
        !name_output(arguments_text(arguments, "--output"), &order, error))
        return CODE_USAGE;

    (void)signal(SIGXFSZ, SIG_IGN); /* which would leave the draft behind */
    struct recording *recording = recording_open(order.input, error);
    const bool made = recording && make_page(&order, recording, error);
    recording_close(recording);
    return made ? CODE_DONE : CODE_FAILED;
}

const struct command view_command = {
    .name = "view",
    .summary = "Turn a recording into a web page that plays it",
    .details =
        "The page is one file and needs no network. If not all frames fit, it is thinned, and says so.\n",
    .flags = {{"--file", "FILE", "a recording, or - for standard input", true},
              {"--output", "PAGE", "or - for standard output (default: FILE, ending in .html)", false},
              {"--from", "TICK", "the first to show (default: the recording's first)", false},
              {"--to", "TICK", "the last to show (default: the recording's last)", false},
              {"--max-size", "BYTES", "of the page, such as 20MB (default: 100MiB)", false},
              {"--force", NULL, "replace the output even if it is not an earlier page", false}},
    .required_operands = 1,
    .run = run_view,
};
