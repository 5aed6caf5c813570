/* jostlectl view: reads the command's flags, and creates the file that page_writer.h fills. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "client/ctl/cli/atomic_file.h"
#include "client/ctl/cli/format.h"
#include "client/ctl/commands.h"
#include "client/ctl/term/screen.h"
#include "client/ctl/view/page_writer.h"
#include "client/lib/file_mode.h"

/* Most bug trackers accept an attachment of the default size. */
enum { DEFAULT_PAGE_BYTES = 20000000, MAX_PAGE_BYTES = 1 << 30 };

struct view_options {
    const char *input;
    char output[PATH_MAX]; /* "-" means standard output */
    uint64_t from, to;
    uint32_t limit_bytes;
    bool force;
};

static bool read_ticks(const struct arguments *arguments, struct view_options *options, struct error *error) {
    uint32_t from = 0, to = 0;
    if (!arguments_count(arguments, "--from", 0, UINT32_MAX, &from, error) ||
        !arguments_count(arguments, "--to", 0, UINT32_MAX, &to, error))
        return false;
    options->from = from;
    options->to = arguments_text(arguments, "--to") ? to : UINT64_MAX;
    return options->from <= options->to ||
           error_set(error, "--from is %u, which is after --to, %u", from, to);
}

/* Accepts any count, optionally followed by B, as in 50MB or 50MiB. */
static bool read_max_size(const char *text, uint32_t *limit_bytes, struct error *error) {
    *limit_bytes = DEFAULT_PAGE_BYTES;
    if (!text) return true;
    char count[64];
    const size_t length = strlen(text);
    (void)snprintf(count, sizeof count, "%.*s", (int)(length - (length > 1 && text[length - 1] == 'B')),
                   text);
    return argument_count("--max-size", count, MIN_PAGE_BYTES, MAX_PAGE_BYTES, limit_bytes, error);
}

static bool choose_output_path(const char *given, struct view_options *options, struct error *error) {
    const char *input = options->input, *slash = strrchr(input, '/'), *name = slash ? slash + 1 : input;
    const char *dot = strrchr(name, '.'), *end = dot && dot > name ? dot : name + strlen(name);
    if (!given && strcmp(input, "-") == 0) given = "-";
    const int length =
        given ? snprintf(options->output, sizeof options->output, "%s", given)
              : snprintf(options->output, sizeof options->output, "%.*s.html", (int)(end - input), input);
    if (length >= (int)sizeof options->output) return error_set(error, "the page's path is too long");
    if (strcmp(options->output, "-") == 0)
        return !isatty(STDOUT_FILENO) ||
               error_set(error, "will not write a page to a terminal; give --output PAGE");

    struct stat in, out;
    const bool is_input = stat(input, &in) == 0 && stat(options->output, &out) == 0 &&
                          in.st_dev == out.st_dev && in.st_ino == out.st_ino;
    return !is_input || error_set(error, "the page would replace %s itself; give another --output", input);
}

static bool has_acl(const char *path) { return getxattr(path, "system.posix_acl_access", NULL, 0) > 0; }

/* Returns the widest mode with which only those who can read the recording can read the page. If the
 * recording comes through a pipe or has an ACL, its mode does not say who can read it, so the page is
 * private. */
static mode_t widest_page_mode(const char *input, int page_fd) {
    const char *path = strcmp(input, "-") == 0 ? "/dev/stdin" : input;
    struct stat source, page;
    if (stat(path, &source) < 0 || fstat(page_fd, &page) < 0 || !S_ISREG(source.st_mode) || has_acl(path))
        return PRIVATE_MODE;
    const bool is_public = source.st_mode & S_IRGRP && source.st_mode & S_IROTH;
    return is_public || source.st_gid == page.st_gid ? PRIVATE_MODE | (source.st_mode & DEFFILEMODE)
                                                     : PRIVATE_MODE;
}

static FILE *open_stream(const struct atomic_file *file, const char *input) {
    const mode_t mask = umask(0);
    umask(mask);
    (void)fchmod(file->fd, widest_page_mode(input, file->fd) & ~mask);
    const int fd = dup(file->fd);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (fd >= 0 && !out) close(fd);
    return out;
}

static bool write_file(const struct view_options *options, const struct frame_range *range,
                       struct page_report *report, struct error *error) {
    const bool replaces = options->force || is_generated_page(options->output);
    struct atomic_file file;
    if (!atomic_file_open(&file, options->output, replaces ? ATOMIC_FILE_REPLACE : 0, error)) return false;
    FILE *out = open_stream(&file, options->input);
    const bool written = out ? page_write(out, range, options->limit_bytes, report, error)
                             : error_set(error, "cannot write %s: %s", options->output, strerror(errno));
    if (out) (void)fclose(out); /* page_write has flushed it */
    if (written) return atomic_file_close(&file, error);
    atomic_file_discard(&file);
    return false;
}

static bool make_page(const struct view_options *options, struct recording *recording, struct error *error) {
    struct frame_range range;
    struct page_report report = {0};
    const bool is_piped = strcmp(options->output, "-") == 0;
    if (is_piped) (void)restrict_file_mode(STDOUT_FILENO, widest_page_mode(options->input, STDOUT_FILENO));
    if (!frame_range_select(&range, recording, options->input, options->from, options->to, error) ||
        !(is_piped ? page_write(stdout, &range, options->limit_bytes, &report, error)
                   : write_file(options, &range, &report, error)))
        return false;
    (void)fputs(report.warnings.text, stderr);
    if (!is_piped)
        printf("Wrote %s: %s in %s. Open it in a browser.\n", escape_for_terminal(options->output).text,
               format_count(report.snapshot_count, "frame").text, format_page_bytes(report.page_bytes).text);
    return true;
}

static enum exit_code run_view(const struct arguments *arguments, struct error *error) {
    struct view_options options = {.input = arguments_text(arguments, "--file"),
                                   .force = arguments_text(arguments, "--force") != NULL};
    if (!read_ticks(arguments, &options, error) ||
        !read_max_size(arguments_text(arguments, "--max-size"), &options.limit_bytes, error) ||
        !choose_output_path(arguments_text(arguments, "--output"), &options, error))
        return CODE_USAGE;

    (void)signal(SIGXFSZ, SIG_IGN); /* its default action would leave the temporary file behind */
    struct recording *recording = recording_open(options.input, error);
    const bool made = recording && make_page(&options, recording, error);
    recording_close(recording);
    return made ? CODE_DONE : CODE_FAILED;
}

const struct command view_command = {
    .name = "view",
    .summary = "Turn a recording into a web page that plays it",
    .details =
        "The page is one file and needs no network. If not all frames fit, it omits some and says so.\n",
    .flags = {{"--file", "FILE", "a recording, or - for standard input", true},
              {"--output", "PAGE", "the page, or - for standard output (default: FILE as .html)", false},
              {"--from", "TICK", "first tick to show (default: the recording's first)", false},
              {"--to", "TICK", "last tick to show (default: the recording's last)", false},
              {"--max-size", "BYTES", "size limit for the page, such as 100MB (default: 20MB)", false},
              {"--force", NULL, "replace the output even if it is not an earlier page", false}},
    .required_flag_count = 1,
    .run = run_view,
};
