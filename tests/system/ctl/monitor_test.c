/* Tests `jostlectl status`, `top` and `metrics` against a real daemon, and the text sanitiser that they use.
 * jq and promtool validate the output formats. */
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/bench/scene.h"
#include "client/ctl/monitor/describe.h"
#include "client/ctl/monitor/top.h"
#include "tests/support/child.h"
#include "tests/support/random.h"
#include "tests/support/wait.h"

enum { AGENTS = 10, MAX_WORLDS = 40 };

/* Awkward names, each with the form in which a UTF-8 terminal must show it. */
static const struct {
    const char *bytes, *shown;
} names[] = {
    {"arena 1", "arena 1"},
    {"\"},x=\"\\", "\"},x=\"\\\\"},
    {"a\nb", "a\\x0ab"},
    {"a\\x0ab", "a\\\\x0ab"},
    {"\033[2J\x7f\xc2\x9b", "\\x1b[2J\\x7f\\xc2\\x9b"},
    {"\xff", "\\xff"},
    {"\xfe", "\\xfe"},
    {"\xed\xa0\x80\xc0\xaf\xf4\x90\x80\x80\xe6\x97",
     "\\xed\\xa0\\x80\\xc0\\xaf\\xf4\\x90\\x80\\x80\\xe6\\x97"},
    {"x\xe2\x80\xaey\xe2\x80\xac\xe2\x80\xa8", "x\\xe2\\x80\\xaey\\xe2\\x80\\xac\\xe2\\x80\\xa8"},
    {"戦場戦場戦場戦場戦場戦場戦場戦場戦場戦場戦", "戦場戦場戦場戦場戦場戦場戦場戦場戦場戦場戦"},
    {"\xcc\x81o\xcc\x81😀", "\\xcc\\x81o\xcc\x81😀"},
    {" %n%s ", "\\x20%n%s\\x20"},
    {"-", "-"},
};
enum { NAME_COUNT = COUNT_OF(names) };

static jostle_world *worlds[MAX_WORLDS];
static size_t world_count;

static int tear_down(void **state) {
    while (world_count > 0) jostle_close(worlds[--world_count]);
    return fixture_tear_down(state);
}
#define monitor_test(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, tear_down)

static jostle_world *open_world(struct fixture *fixture, const char *name) {
    if (!fixture->daemon.pid) test_daemon_start(&fixture->daemon, NULL);
    const jostle_options options = {
        .size = sizeof options, .socket = fixture->daemon.socket, .name = name, .max_agents = AGENTS};
    assert_ok(jostle_open(&options, &worlds[world_count]));
    return worlds[world_count++];
}

static uint64_t submit(jostle_world *world, uint32_t bad_count) {
    jostle_frame *frame;
    assert_ok(jostle_begin_frame(world, &frame));
    frame->agent_count = AGENTS;
    scene_place(SCENE_MARCH, frame->agents, AGENTS);
    scene_steer(SCENE_MARCH, frame->agents, frame->handoffs, AGENTS);
    for (uint32_t i = 0; i < bad_count; i++) frame->agents[i].radius = NAN;
    uint64_t sequence;
    assert_ok(jostle_submit(world, &sequence));
    return sequence;
}

static void run_frames(jostle_world *world, int frame_count, uint32_t bad_count) {
    for (int i = 0; i < frame_count; i++) assert_ok(jostle_wait(world, submit(world, bad_count), -1, NULL));
}

static bool last_world_waits(const struct fixture *fixture) {
    struct daemon_status status;
    assert_ok(daemon_status_fetch(fixture->daemon.socket, &status));
    const bool waits = status.worlds[status.world_count - 1].awaited_count > 0;
    daemon_status_free(&status);
    return waits;
}

/* Opens world 1, which is private and has had agents rejected, and world 2, which is waiting for its second
 * member. */
static void open_unhealthy_worlds(struct fixture *fixture) {
    run_frames(open_world(fixture, NULL), 3, 2);
    jostle_world *submitter = open_world(fixture, "siege");
    open_world(fixture, "siege");
    submit(submitter, 0);
    AWAIT(last_world_waits(fixture));
}

static void open_oddly_named_worlds(struct fixture *fixture) {
    for (size_t i = 0; i < NAME_COUNT; i++) run_frames(open_world(fixture, names[i].bytes), 1, 0);
}

/* ---- Text */

static void escaping_keeps_only_visible_characters(void **state) {
    (void)state;
    for (size_t i = 0; i < NAME_COUNT; i++)
        assert_string_equal(escape_text(names[i].bytes, true).text, names[i].shown);
    assert_string_equal(escape_text("é", false).text, "\\xc3\\xa9");
    assert_int_equal(escaped_fit("戦場o\xcc\x81", 3).bytes, 3);
    assert_int_equal(escaped_fit("戦場o\xcc\x81", 5).bytes, 9);
}

static void the_other_forms_replace_only_what_they_must(void **state) {
    (void)state;
    char text[] = " é\\\033\xc2\x9b\xe2\x80\xa8\xff戦 unterminated";
    assert_string_equal(replace_invalid_utf8(text).text, " é\\\033\xc2\x9b\xe2\x80\xa8\ufffd戦 unterminated");
    make_printable(text, sizeof text - strlen(" unterminated"));
    assert_string_equal(text, " é\\???????戦");
}

static void unescape(const char *text, char *out) {
    for (; *text; out++) {
        const bool is_hex = text[0] == '\\' && text[1] == 'x';
        *out = (char)(is_hex ? strtol((char[]){text[2], text[3], 0}, NULL, 16) : *text);
        text += is_hex ? 4 : *text == '\\' ? 2 : 1;
    }
    *out = '\0';
}

static void escaping_is_visible_and_reversible_for_random_text(void **state) {
    (void)state;
    for (uint64_t seed = 1, round = 0; round < 3000; round++) {
        char text[ESCAPE_MAX_BYTES] = "", back[ESCAPE_MAX_BYTES];
        const char *source = "";
        for (uint32_t i = 0, length = random_below(&seed, sizeof text); i < length; i++) {
            if (!*source) source = names[random_below(&seed, NAME_COUNT)].bytes;
            text[i] = (char)(random_below(&seed, 4) ? *source++ : (int)(1 + random_below(&seed, 255)));
        }
        const struct escaped escaped = escape_text(text, round % 2);
        assert_int_equal(escaped_fit(escaped.text, INT_MAX).bytes, strlen(escaped.text));
        unescape(escaped.text, back);
        assert_string_equal(back, text);
    }
}

static void names_stay_text_in_every_output(void **state) {
    struct fixture *fixture = *state;
    open_oddly_named_worlds(fixture);
    static const char *const lines[] = {"bin/jostlectl status", "bin/jostlectl top --interval 10ms"};
    for (size_t line = 0; line < 2; line++) {
        fixture->environment[0] = NULL;
        assert_int_equal(child_run(fixture, lines[line]), 0);
        for (size_t i = 0; i < NAME_COUNT; i++) assert_contains(&fixture->child.out, names[i].shown);
        assert_contains(&fixture->child.out, " \\x2d");
        fixture->environment[0] = "LC_ALL=C";
        assert_int_equal(child_run(fixture, lines[line]), 0);
        assert_ascii_lines(&fixture->child.out);
    }
    const struct world_status row = {.last_fault = "id \033[31m\n\xff"};
    assert_string_equal(describe_world(&row).lines[0].text, "last fault: id \\x1b[31m\\x0a\\xff");
}

static void only_an_installed_utf8_locale_enables_unicode(void **state) {
    struct fixture *fixture = *state;
    open_world(fixture, "戦");
    assert_prints(fixture, "LC_ALL=C.UTF-8 ctl status | grep -c 戦", "1\n");
    assert_prints(fixture, "(LC_ALL=xx_XX.UTF-8 ctl status) 2>/dev/null | grep -c xe6.x88.xa6", "1\n");
}

/* ---- status */

static void status_shows_awaited_members_and_why_agents_were_rejected(void **state) {
    struct fixture *fixture = *state;
    open_unhealthy_worlds(fixture);
    assert_int_equal(child_run(fixture, "bin/jostlectl status"), 0);
    assert_contains(&fixture->child.out, "  -\n      last fault: ");
    assert_contains(&fixture->child.out, "radius");
    assert_int_equal((pid_t)number_after(&fixture->child.out, "siege\n      waiting for 1 member: pid"),
                     getpid());
}

static void json_has_each_worlds_counts(void **state) {
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    assert_prints(fixture, "ctl status --json | jq -c '[.worlds, .capacity.agents]'",
                  "[[],{\"used\":0,\"limit\":2000000}]\n");
    open_unhealthy_worlds(fixture);
    assert_prints(fixture,
                  "ctl status --json | jq -c '.worlds[] | [.id, .name, .members, .awaited_members, .agents, "
                  ".totals.frames, .totals.rejected_agents, .frame_p99_ns > 0, (.last_fault // \"\" | "
                  "test(\"radius\"))]'",
                  "[1,null,1,0,10,3,6,true,true]\n[2,\"siege\",2,1,0,0,0,false,false]\n");
}

static void json_round_trips_every_name(void **state) {
    struct fixture *fixture = *state;
    open_oddly_named_worlds(fixture);
    assert_int_equal(child_run(fixture, "bin/jostlectl status --json"), 0);
    assert_ascii_lines(&fixture->child.out);
    assert_contains(&fixture->child.out, "\"name\": \"\\uFFFD\",\n      \"name_hex\": \"fe\"");
    assert_int_equal(run_script(fixture, "ctl status --json | jq -j '.worlds[].name'"), 0);
    for (size_t i = 0; i < NAME_COUNT; i++)
        if (!strpbrk(names[i].bytes, "\xff\xfe\xc0")) assert_contains(&fixture->child.out, names[i].bytes);
}

/* ---- metrics */

static void metrics_have_the_right_values_and_no_duplicate_series(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    assert_int_equal(child_run(fixture, "bin/jostlectl metrics"), 3);
    assert_contains(out, "\njostle_up 0\n");
    open_unhealthy_worlds(fixture);
    open_world(fixture, NULL);
    open_oddly_named_worlds(fixture);
    assert_int_equal(child_run(fixture, "bin/jostlectl metrics"), 0);
    assert_contains(out, "\njostle_up 1\n");
    assert_contains(out, "\njostle_capacity_used{resource=\"clients\"} 17\n");
    assert_contains(out, "\njostle_world_rejected_agents_total{world=\"1\",name=\"\"} 6\n");
    assert_contains(out, "\njostle_world_frame_seconds_count{world=\"1\",name=\"\"} 3\n");
    assert_contains(out, "\njostle_world_awaited_members{world=\"2\",name=\"siege\"} 1\n");
    assert_contains(out, "\njostle_world_frame_seconds{world=\"2\",name=\"siege\",quantile=\"0.5\"} NaN\n");
    assert_contains(out, "\njostle_world_agents{world=\"6\",name=\"a\\\\x0ab\"} 10\n");
    assert_real_in_range(number_after(out, "{world=\"1\",name=\"\",pass=\"substep\"}"), 1e-9, INFINITY);
    assert_prints(fixture, "ctl metrics | grep -v '^#' | sed 's/ [^ ]*$//' | sort | uniq -d", "");
}

static void promtool_accepts_the_metrics(void **state) {
    struct fixture *fixture = *state;
    need_promtool();
    open_unhealthy_worlds(fixture);
    open_oddly_named_worlds(fixture);
    assert_prints(fixture, "ctl metrics | promtool check metrics", "");
}

/* ---- top */

static void piped_top_prints_snapshots_and_exits(void **state) {
    struct fixture *fixture = *state;
    assert_int_equal(child_run(fixture, "bin/jostlectl top"), 3);
    open_unhealthy_worlds(fixture);
    assert_int_equal(child_run(fixture, "bin/jostlectl top --interval 0.01"), 0);
    assert_ascii_lines(&fixture->child.out);
    assert_contains(&fixture->child.out, "2 worlds, 3 clients");
    assert_contains(&fixture->child.out, "waiting for 1 member");
    assert_contains(&fixture->child.out, " 6\n   last fault: ");
    assert_prints(fixture, "ctl top --interval 10ms --count 3 | grep -c AGENTS", "3\n");
    child_start_on_closed_pipe(fixture, "bin/jostlectl top --interval 10ms --count 0");
    assert_int_equal(child_finish(&fixture->child), -SIGPIPE);
}

static void live_top_follows_the_window_and_outlives_the_daemon(void **state) {
    struct fixture *fixture = *state;
    struct child *child = &fixture->child;
    jostle_world *world = open_world(fixture, "arena");
    open_oddly_named_worlds(fixture);
    child_start_on_terminal(fixture, "bin/jostlectl top --interval 20ms", 80, 6);
    child_await(child, "\033[6;1H\033[Kand 12 more");
    child_resize(child, 200, 40);
    child_await(child, names[9].shown);
    test_daemon_kill(&fixture->daemon);
    child_await(child, "Waiting for the daemon");
    test_daemon_start(&fixture->daemon, NULL);
    run_frames(world, 1, 0);
    child_await(child, "1 world, 1 client");
    assert_int_equal(write(child->out_fd, "q", 1), 1);
    assert_int_equal(child_finish(child), 0);
    assert_contains(&child->out, "\033[?1049l");
    assert_lacks(&child->out, "\033[2J");
}

static struct status_sample sample_at(struct world_status *rows, uint32_t count, uint64_t at_s,
                                      uint64_t uptime_s) {
    return (struct status_sample){
        .status = {.summary.uptime_ns = uptime_s * NS_PER_S, .worlds = rows, .world_count = count},
        .request_ns = at_s * NS_PER_S,
        .reply_ns = at_s * NS_PER_S};
}

static struct text render_page(struct screen_size size, struct status_sample previous,
                               struct status_sample current) {
    struct text text = {0};
    FILE *out = open_memstream(&text.bytes, &text.length);
    assert_true(top_page_print(out, size, &previous, &current, NULL));
    assert_int_equal(fclose(out), 0);
    return text;
}

static void rates_cover_the_interval_and_never_span_a_daemon_restart(void **state) {
    (void)state;
    struct world_status before = {.id = 1, .frame_count = 100, .totals.pass_ns = {900 * NS_PER_MS}};
    struct world_status after = {
        .id = 1,
        .agent_count = 7,
        .member_count = 3,
        .frame_count = 220,
        .p50_ns = 4 * NS_PER_MS,
        .p99_ns = 25 * NS_PER_MS,
        .totals = {.pass_ns = {1080 * NS_PER_MS}, .member_wait_ns = 60 * NS_PER_MS, .rejected_count = 5}};
    const struct screen_size size = {80, 24};
    struct text page = render_page(size, sample_at(&before, 1, 50, 1), sample_at(&after, 1, 52, 3));
    assert_contains(&page,
                    "ID NAME AGENTS MEMB  FPS  P50  P99  REG GATH STEP WRIT QUER MWAIT WWAIT PART REJ\n"
                    " 1 -         7    3 60.0 4.00 25.0 1.50 0.00 0.00 0.00 0.00  0.50  0.00    0   5\n");
    free(page.bytes);
    page = render_page(size, sample_at(&before, 1, 50, 1), sample_at(&after, 1, 60, 3));
    assert_contains(&page, " 3   - 4.00 25.0 4.91 ");
    free(page.bytes);
}

static void a_page_fits_any_size(void **state) {
    (void)state;
    struct world_status rows[NAME_COUNT];
    for (size_t i = 0; i < NAME_COUNT; i++) {
        rows[i] = (struct world_status){.id = i + 1, .agent_count = 1U << i, .awaited_count = i % 2};
        (void)snprintf(rows[i].name, sizeof rows[i].name, "%s", names[i].bytes);
        memset(rows[i].last_fault, '\n', i % 3 ? 0 : sizeof rows[i].last_fault - 1);
    }
    for (struct screen_size size = {1, 1}; size.columns < 160; size.rows = 1 + ++size.columns % 31) {
        const struct text page =
            render_page(size, (struct status_sample){0}, sample_at(rows, NAME_COUNT, 1, 1));
        int line_count = 0;
        for (const char *line = page.bytes; *line; line = strchr(line, '\n') + 1, line_count++)
            assert_int_equal(line[escaped_fit(line, size.columns).bytes], '\n');
        assert_in_range(line_count, 1, size.rows);
        if (size.columns >= 30 && size.rows >= 3) assert_contains(&page, "REJ\n");
        free(page.bytes);
    }
}

int main(void) {
    setenv("LC_ALL", "C.UTF-8", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escaping_keeps_only_visible_characters),
        cmocka_unit_test(the_other_forms_replace_only_what_they_must),
        cmocka_unit_test(escaping_is_visible_and_reversible_for_random_text),
        monitor_test(names_stay_text_in_every_output),
        monitor_test(only_an_installed_utf8_locale_enables_unicode),
        monitor_test(status_shows_awaited_members_and_why_agents_were_rejected),
        monitor_test(json_has_each_worlds_counts),
        monitor_test(json_round_trips_every_name),
        monitor_test(metrics_have_the_right_values_and_no_duplicate_series),
        monitor_test(promtool_accepts_the_metrics),
        monitor_test(piped_top_prints_snapshots_and_exits),
        monitor_test(live_top_follows_the_window_and_outlives_the_daemon),
        cmocka_unit_test(rates_cover_the_interval_and_never_span_a_daemon_restart),
        cmocka_unit_test(a_page_fits_any_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
