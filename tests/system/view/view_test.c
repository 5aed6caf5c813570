/* Tests the parts of `jostlectl view` that need no browser. page_check.js tests the page itself. */
#include <glob.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/term/picture.h"
#include "tests/system/recording/support.h"
#include "tests/system/view/page_reader.h"
#include "tests/system/view/sample.h"

static const struct sample plain = {.last_tick = 20, .agent_count = 3};
static const struct sample large = {.last_tick = 200, .agent_count = 500, .is_noisy = true};

static size_t size_of(const char *path) {
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return (size_t)status.st_size;
}

static void assert_no_page(void) {
    glob_t found;
    assert_int_equal(glob("*.html*", 0, NULL, &found), GLOB_NOMATCH);
    globfree(&found);
}

static void assert_column(int section, const char *name, int32_t first, int32_t second, int32_t third) {
    int32_t values[3] = {0};
    assert_int_equal(read_column(section, name, values, 3), 3);
    assert_memory_equal(values, ((int32_t[]){first, second, third}), sizeof values);
}

static void agents_are_sorted_by_id_and_in_millimetres_whatever_the_units_and_axes(void **state) {
    (void)state;
    enum { ATTRIBUTES = 1, MOTION };
    for (int is_in_centimetres = 0; is_in_centimetres <= 1; is_in_centimetres++) {
        struct sample sample = plain;
        sample.is_in_centimetres = is_in_centimetres;
        assert_true(sample_write("a.jrec", sample));
        assert_contains(ctl(0, "view", "a.jrec", "--from", "10", "--to", "12"), "Wrote a.html: 3 frames");
        assert_column(TIMELINE_SECTION, "solveUs", 10000, 11000, 12000);
        assert_column(ATTRIBUTES, "team", 1, 2, 3);
        assert_column(MOTION, "x", 0, 11000, 22000);
        assert_column(MOTION, "y", 0, 5000, 10000);
        assert_column(MOTION, "vx", 0, 100, 200);
        assert_column(MOTION, "up", 2000, 2000, 2000);
        assert_column(INDEX_SECTION, "snapshotAttributes", ATTRIBUTES, ATTRIBUTES, ATTRIBUTES);
    }
}

/* The walkable ground is the last section before the index. */
enum { GROUND_SECTION = -2, MAX_GROUND_ROWS = 1 << 14 };

static uint32_t read_ground(const char *name, int32_t *values) {
    return read_column(GROUND_SECTION, name, values, MAX_GROUND_ROWS);
}

/* Exactly one tile must cover the point in that snapshot. Cells are a quarter of a metre wide. */
static bool is_walkable(int32_t snapshot, double x_m, double y_m) {
    static int32_t tile_x[MAX_GROUND_ROWS], tile_y[MAX_GROUND_ROWS], widths[MAX_GROUND_ROWS],
        counts[MAX_GROUND_ROWS], firsts[MAX_GROUND_ROWS], ends[MAX_GROUND_ROWS], sides[4][MAX_GROUND_ROWS];
    static const char *const names[] = {"tileY",         "tileWidth",   "rectangleCount",
                                        "firstSnapshot", "endSnapshot", "lowX",
                                        "highX",         "lowY",        "highY"};
    int32_t *const columns[] = {tile_y, widths, counts, firsts, ends, sides[0], sides[1], sides[2], sides[3]};
    const uint32_t tile_count = read_ground("tileX", tile_x);
    for (size_t i = 0; i < COUNT_OF(names); i++) (void)read_ground(names[i], columns[i]);
    int covering_count = 0;
    bool is_found = false;
    for (int32_t tile = 0, first = 0; tile < (int32_t)tile_count; first += counts[tile++]) {
        const double x = 4 * x_m - tile_x[tile], y = 4 * y_m - tile_y[tile];
        if (snapshot < firsts[tile] || snapshot >= ends[tile] || x < 0 || y < 0 || x >= widths[tile] ||
            y >= widths[tile])
            continue;
        covering_count++;
        for (int32_t i = first; i < first + counts[tile]; i++)
            is_found |= x >= sides[0][i] && x < sides[1][i] && y >= sides[2][i] && y < sides[3][i];
    }
    assert_int_equal(covering_count, 1);
    return is_found;
}

/* The cube's northern face is at y = -8, and the agents' radius is 1 m. */
static void the_walkable_ground_follows_obstacles_whatever_the_units_and_axes(void **state) {
    (void)state;
    enum { MOTION = 2 };
    for (int is_in_centimetres = 0; is_in_centimetres <= 1; is_in_centimetres++) {
        assert_true(sample_write("a.jrec", (struct sample){.last_tick = 12,
                                                           .agent_count = 3,
                                                           .is_in_centimetres = is_in_centimetres,
                                                           .has_goals = true}));
        assert_null(strstr(ctl(0, "view", "a.jrec"), "Walkable"));
        assert_column(MOTION, "goalX", 10000, 20000, 30000);
        assert_column(MOTION, "goalY", 20000, 20000, 20000);
        assert_column(MOTION, "goalRadius", 2000, 2000, 2000);
        assert_false(is_walkable(4, 10, -7.4));
        assert_true(is_walkable(4, 10, -6.6));
        assert_true(is_walkable(5, 10, -7.4));
        assert_false(is_walkable(10, 10, -7.4));
        assert_true(is_walkable(10, -900000, 5000));
    }
}

static void walkable_ground_that_does_not_fit_is_kept_near_the_agents(void **state) {
    (void)state;
    FILE *scene = fopen("a.yaml", "we");
    assert_non_null(scene);
    (void)fputs("groups: {a: {count: 1, position: [210, 210], goal: [215, 210]}}\nobstacles:\n", scene);
    for (int i = 0; i < 400; i++)
        (void)fprintf(scene, " o%d: {shape: cylinder, position: [%d, %d], radius: 4, height: 3}\n", i,
                      i % 20 * 20, i / 20 * 20);
    assert_int_equal(fclose(scene), 0);
    (void)ctl(0, "run", "a.yaml", "--private", "--frames", "2", "--record", "a.jrec");
    assert_contains(ctl(0, "view", "a.jrec", "--max-size", "300000"), "Walkable ground incomplete");
    assert_in_range(size_of("a.html"), 1, 300000);
    assert_true(is_walkable(1, 210, 210));
    assert_false(is_walkable(1, 204.2, 200));
}

static void a_size_limit_keeps_evenly_spaced_frames_from_first_to_last(void **state) {
    (void)state;
    assert_true(sample_write("a.jrec", large));
    assert_null(strstr(ctl(0, "view", "a.jrec"), "Thinned"));
    static const char *const limits[] = {"300000", "400001", "700000"};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        assert_contains(ctl(0, "view", "a.jrec", "--max-size", limits[i]), " of 200 frames are shown");
        const size_t limit_bytes = strtoul(limits[i], NULL, 10);
        assert_in_range(size_of("a.html"), limit_bytes * 8 / 10, limit_bytes);
        int32_t frames[200] = {0};
        const uint32_t count = read_column(INDEX_SECTION, "snapshotFrame", frames, COUNT_OF(frames));
        assert_int_equal(frames[0], 0);
        assert_int_equal(frames[count - 1], 199);
        for (uint32_t k = 1; k < count; k++)
            assert_in_range(frames[k] - frames[k - 1], 1, 3 * 200 / count + 1);
    }
}

static bool has_snapshot(int32_t tick) {
    int32_t frames[200];
    const uint32_t count = read_column(INDEX_SECTION, "snapshotFrame", frames, COUNT_OF(frames));
    for (uint32_t i = 0; i < count; i++)
        if (frames[i] == tick - 1) return true;
    return false;
}

static void thinning_keeps_the_slowest_frames_the_highest_pressure_and_every_impulse(void **state) {
    (void)state;
    struct sample sample = large;
    sample.has_spikes = sample.has_impulses = true;
    assert_true(sample_write("a.jrec", sample));
    assert_contains(ctl(0, "view", "a.jrec", "--max-size", "350kB"), "Thinned");
    static const int32_t kept_ticks[] = {1, 50, 51, 77, 123, 171, 200};
    for (size_t i = 0; i < COUNT_OF(kept_ticks); i++) assert_true(has_snapshot(kept_ticks[i]));
    assert_int_equal(read_number(TIMELINE_SECTION, "peakPressureFrame"), 76);
    assert_false(has_snapshot(13) && has_snapshot(37) && has_snapshot(62));
    assert_column((int)read_number(INDEX_SECTION, "impulseSection"), "frame", 12, 36, 61);
}

static void impulses_beyond_their_share_of_the_page_lose_only_the_weakest(void **state) {
    (void)state;
    struct sample sample = large;
    sample.has_wind = sample.has_impulses = true;
    assert_true(sample_write("a.jrec", sample));
    assert_contains(ctl(0, "view", "a.jrec", "--max-size", "400kB"), " of 100,002 do not fit");
    assert_in_range(size_of("a.html"), 1, 400000);
    static int32_t kinds[1 << 14];
    const uint32_t count =
        read_column((int)read_number(INDEX_SECTION, "impulseSection"), "kind", kinds, COUNT_OF(kinds));
    uint32_t kind_counts[3] = {0};
    for (uint32_t i = 0; i < count; i++) kind_counts[kinds[i]]++;
    assert_true(kind_counts[0] > 1000 && kind_counts[1] == 1 && kind_counts[2] == 1);
}

/* The frames alone would take 24 MB, and so would the two levels. */
static void the_default_page_is_at_most_20_mb_even_with_large_levels(void **state) {
    (void)state;
    assert_true(sample_write(
        "a.jrec",
        (struct sample){.last_tick = 4000, .agent_count = 500, .terrain_side = 1500, .is_noisy = true}));
    const char *output = ctl(0, "view", "a.jrec");
    assert_contains(output, "Thinned");
    assert_contains(output, "Level simplified");
    assert_null(strstr(output, "Level missing"));
    assert_in_range(size_of("a.html"), 19000000, 20000000);
}

static void a_frame_that_cannot_fit_is_an_error_that_says_so(void **state) {
    (void)state;
    static const char scene[] = "groups: {a: {count: 60k}}\n";
    save_bytes("a.yaml", scene, strlen(scene));
    (void)ctl(0, "run", "a.yaml", "--private", "--frames", "1", "--record", "a.jrec");
    const char *output = ctl(1, "view", "a.jrec", "--max-size", "300kB");
    assert_contains(output, "one frame of 60,000 agents takes ");
    assert_contains(output, "does not fit in a page of 300 kB; raise --max-size");
    assert_no_page();
}

static void a_heightfield_that_two_levels_share_is_written_once(void **state) {
    (void)state;
    assert_true(
        sample_write("a.jrec", (struct sample){.last_tick = 20, .agent_count = 3, .terrain_side = 16}));
    (void)ctl(0, "view", "a.jrec", "--from", "10", "--to", "12");
    const int spans = (int)read_number(INDEX_SECTION, "spanSection");
    int32_t pieces[4], ends[4];
    assert_int_equal(read_column(spans, "spanPiece", pieces, 4), 4);
    assert_int_equal(pieces[0], pieces[2]);
    assert_int_not_equal(pieces[1], pieces[3]);
    (void)read_column(spans, "endFrame", ends, 4);
    assert_memory_equal(ends, ((int32_t[]){1, 1, 3, 3}), sizeof ends);
}

/* ---- Levels that change */

enum { MAX_PAGE_SAMPLES = 1025 * 1025, MAX_PATCH_ROWS = 1 << 17, MAX_SPANS = 1024 };

/* Applies the first span's changes up to that frame. */
static void apply_changes(int section, int32_t last_frame, int32_t *heights) {
    static int32_t spans[MAX_PATCH_ROWS], frames[MAX_PATCH_ROWS], counts[MAX_PATCH_ROWS],
        indices[MAX_PATCH_ROWS], ups[MAX_PATCH_ROWS];
    const uint32_t count = read_column(section, "span", spans, MAX_PATCH_ROWS);
    (void)read_column(section, "frame", frames, MAX_PATCH_ROWS);
    (void)read_column(section, "sampleCount", counts, MAX_PATCH_ROWS);
    (void)read_column(section, "sampleIndex", indices, MAX_PATCH_ROWS);
    (void)read_column(section, "sampleUp", ups, MAX_PATCH_ROWS);
    for (uint32_t i = 0, at = 0; i < count && frames[i] <= last_frame; i++)
        for (int32_t k = 0; k < counts[i]; k++, at++)
            if (spans[i] == 0) heights[indices[at]] = ups[at];
}

/* Returns the heights in a frame of the recording's plain, in mm. The caller frees them. */
static double *recorded_heights(size_t frame, uint32_t side) {
    struct recording *recording = must_open("a.jrec");
    struct error error;
    size_t count;
    const struct recorded_level *levels =
        recording_levels(recording, recording_head(recording, frame)->level_hash, &count, &error);
    struct array tiles = {0};
    double *heights = calloc((size_t)side * side, sizeof *heights);
    assert_true(levels && heights && edits_difference(NULL, levels->edits, &tiles));
    for (size_t i = 0; i < tiles.count; i++) {
        const struct edit_tile *tile = (const struct edit_tile *)tiles.items + i;
        for (size_t y = 0; y < EDIT_TILE_SIDE; y++)
            for (size_t x = 0; x < EDIT_TILE_SIDE; x++)
                if (tile->masks[y] >> x & 1)
                    heights[((size_t)tile->row * EDIT_TILE_SIDE + y) * side +
                            (size_t)tile->column * EDIT_TILE_SIDE + x] = 1000.0 * tile->heights[y][x];
    }
    array_free(&tiles);
    recording_close(recording);
    return heights;
}

/* The page starts at frame `first` of the recording. Each of its samples must be the nearest recorded one. */
static void assert_page_has_the_plain_of(size_t first, int32_t frame, uint32_t side) {
    static int32_t heights[MAX_PAGE_SAMPLES], sections[MAX_SPANS];
    const int spans = (int)read_number(INDEX_SECTION, "spanSection");
    (void)read_column(spans, "spanPiece", sections, MAX_SPANS);
    const uint32_t count = read_column(sections[0], "heights", heights, MAX_PAGE_SAMPLES);
    const uint32_t columns = (uint32_t)read_number(sections[0], "columns"), cells = columns - 1;
    const uint32_t section_count = read_column(spans, "patchSections", sections, MAX_SPANS);
    for (uint32_t i = 0; i < section_count; i++) apply_changes(sections[i], frame, heights);
    double *expected = recorded_heights(first + (size_t)frame, side);
    for (uint32_t i = 0; i < count; i++) {
        const size_t x = (i % columns * (side - 1) + cells / 2) / cells,
                     y = (i / columns * (side - 1) + cells / 2) / cells;
        assert_real_in_range(heights[i] - 2000 - expected[y * side + x], -0.51, 0.51);
    }
    free(expected);
}

static void every_frame_has_its_own_craters_even_after_a_rollback_or_when_simplified(void **state) {
    (void)state;
    assert_true(
        sample_write("a.jrec", (struct sample){.last_tick = 20, .agent_count = 3, .plain_side = 300}));
    assert_null(strstr(ctl(0, "view", "a.jrec"), "Level"));
    for (int32_t frame = 0; frame < 20; frame++) assert_page_has_the_plain_of(0, frame, 300);
    assert_contains(ctl(0, "view", "a.jrec", "--from", "9", "--to", "11", "--max-size", "300kB"),
                    "Level simplified");
    for (int32_t frame = 0; frame < 3; frame++) assert_page_has_the_plain_of(8, frame, 300);
    assert_column(TIMELINE_SECTION, "gameTickLow", 9, 10, 6);
}

static void a_crater_in_every_frame_of_a_large_heightfield_costs_only_its_samples(void **state) {
    (void)state;
    assert_true(
        sample_write("a.jrec", (struct sample){.last_tick = 2000, .agent_count = 3, .plain_side = 2049}));
    const char *output = ctl(0, "view", "a.jrec");
    assert_null(strstr(output, "missing"));
    assert_null(strstr(output, "Thinned"));
    assert_in_range(size_of("a.html"), 0, 3000000);
    assert_page_has_the_plain_of(0, 1999, 2049);
}

static void patches_that_do_not_fit_are_reported_and_the_earlier_ones_stay(void **state) {
    (void)state;
    assert_true(sample_write(
        "a.jrec", (struct sample){.last_tick = 1000, .agent_count = 1, .plain_side = 100, .is_noisy = true}));
    assert_contains(ctl(0, "view", "a.jrec", "--max-size", "300kB"),
                    "Patches missing: changes to the terrain from tick ");
    assert_in_range(size_of("a.html"), 0, 300000);
    assert_page_has_the_plain_of(0, 50, 100);
}

static void streamed_tiles_are_each_listed_once_and_share_a_small_page(void **state) {
    (void)state;
    enum { TICKS = 300, TILES = 300 };
    assert_true(sample_write(
        "a.jrec",
        (struct sample){.last_tick = TICKS, .agent_count = 3, .plain_side = 129, .tile_count = TILES}));
    assert_null(strstr(ctl(0, "view", "a.jrec"), "Level"));
    const char *output = ctl(0, "view", "a.jrec", "--max-size", "2MB");
    assert_contains(output, "Level simplified");
    assert_null(strstr(output, "missing"));
    assert_in_range(size_of("a.html"), 0, 2000000);
    static int32_t firsts[MAX_SPANS], ends[MAX_SPANS];
    const int spans = (int)read_number(INDEX_SECTION, "spanSection");
    assert_int_equal(read_column(spans, "firstFrame", firsts, MAX_SPANS), TICKS + TILES);
    (void)read_column(spans, "endFrame", ends, MAX_SPANS);
    for (int32_t frame = 0; frame < TICKS; frame++) {
        uint32_t count = 0;
        for (size_t i = 0; i < TICKS + TILES; i++) count += firsts[i] <= frame && frame < ends[i];
        assert_int_equal(count, 1 + TILES);
    }
}

/* Game tick 10 makes a crater at (8, -32), and the rollback at tick 11 takes it away. Tile 4 arrives at
 * tick 4. */
static void the_walkable_ground_follows_craters_and_tiles_and_keeps_the_rest(void **state) {
    (void)state;
    assert_true(sample_write(
        "a.jrec",
        (struct sample){
            .last_tick = 12, .agent_count = 3, .plain_side = 129, .tile_count = 1, .has_goals = true}));
    assert_null(strstr(ctl(0, "view", "a.jrec"), "Walkable"));
    for (int32_t snapshot = 8; snapshot <= 10; snapshot++)
        assert_int_equal(is_walkable(snapshot, 13.1, -32.1), snapshot != 9);
    for (int32_t snapshot = 2; snapshot <= 4; snapshot++)
        assert_int_equal(is_walkable(snapshot, 140.1, 110.1), snapshot == 3);
    static int32_t firsts[MAX_GROUND_ROWS], ends[MAX_GROUND_ROWS];
    const uint32_t count = read_ground("firstSnapshot", firsts);
    (void)read_ground("endSnapshot", ends);
    uint32_t lasting_count = 0;
    for (uint32_t i = 0; i < count; i++) lasting_count += firsts[i] == 0 && ends[i] == INT32_MAX;
    assert_true(lasting_count > 0);
}

/* ---- The terminal's picture, warnings and errors */

static void a_sensor_is_outlined_in_the_terminal_and_hides_no_agent(void **state) {
    (void)state;
    const jostle_obstacle boxes[] = {
        {.position = {-5}, .half_extents = {2.5f, 2.5f, 1}, .shape = JOSTLE_SHAPE_BOX},
        {.position = {5},
         .half_extents = {2.5f, 2.5f, 1},
         .shape = JOSTLE_SHAPE_BOX,
         .flags = JOSTLE_OBSTACLE_SENSOR}};
    const struct picture_content content = {.title = "",
                                            .status = "",
                                            .view.extent = {20, 8},
                                            .agents = &(jostle_agent){.radius = 0.4f, .mass = 80, .team = 1},
                                            .results = &(jostle_result){.position = {7.5, 0.5}},
                                            .count = 1,
                                            .obstacles = boxes,
                                            .obstacle_count = 2};
    FILE *out = fopen("picture", "we");
    assert_true(out && picture_print(out, (struct screen_size){.columns = 20, .rows = 6}, &content));
    assert_int_equal(fclose(out), 0);
    assert_contains(load_text("picture"), "  ======    ~~~~~~  \n  =    =    ~    x  \n");
}

static void each_defect_of_a_recording_gets_only_its_own_warning(void **state) {
    (void)state;
    static const struct {
        struct sample sample;
        const char *warning;
    } cases[] = {
        {{.gap_first = 5, .gap_last = 8}, "lacks 4 ticks, in 1 gap. It begins at tick 5"},
        {{.is_cut_short = true}, "Cut short"},
        {{.version_offset = 1000}, "Another version"},
        {{.damaged_tick = 20}, "Damaged: 1 frame"},
        {{.refused_tick = 3}, "refused 1 frame"},
        {{.tick_step = 5}, "at most 2 frames a second"},
        {{.has_rejects = true}, "Wrote"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = cases[i].sample;
        sample.last_tick = plain.last_tick;
        sample.agent_count = plain.agent_count;
        assert_true(sample_write("a.jrec", sample));
        const char *output = ctl(0, "view", "a.jrec");
        for (size_t k = 0; k + 1 < COUNT_OF(cases); k++)
            assert_int_equal(!!strstr(output, cases[k].warning), k == i);
    }
}

static void only_generated_pages_are_replaced_without_force(void **state) {
    (void)state;
    assert_true(sample_write("a.jrec", plain));
    save_bytes("a.html", "mine", 4);
    assert_contains(ctl(1, "view", "a.jrec"), "a.html exists; --force replaces it");
    assert_string_equal(load_text("a.html"), "mine");
    ctl(0, "view", "a.jrec", "--force");
    assert_contains(ctl(0, "view", "a.jrec", "--to", "2"), "2 frames");

    const size_t size_bytes = size_of("a.jrec");
    assert_contains(ctl(2, "view", "a.jrec", "--output", "./a.jrec", "--force"),
                    "would replace a.jrec itself");
    assert_int_equal(symlink("a.jrec", "link.html"), 0);
    assert_contains(ctl(2, "view", "a.jrec", "--output", "link.html", "--force"), "would replace");
    assert_int_equal(size_of("a.jrec"), size_bytes);
}

static void a_full_disk_keeps_the_earlier_page(void **state) {
    (void)state;
    assert_true(sample_write("a.jrec", large));
    ctl(0, "view", "a.jrec", "--to", "1");
    const size_t size_bytes = size_of("a.html");
    struct rlimit original;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &original), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){300000, original.rlim_max}), 0);
    const pid_t pid = ctl_start(LIST("view", "a.jrec"));
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &original), 0);
    assert_contains(ctl_finish(pid, 1), "cannot write the page: File too large");
    assert_int_equal(size_of("a.html"), size_bytes);
    assert_int_equal(unlink("a.html"), 0);
    assert_no_page();
}

static void errors_name_their_cause_and_leave_no_page(void **state) {
    (void)state;
    assert_true(sample_write("a.jrec", plain));
    save_bytes("scene.yaml", "groups: {}\n", 11);
    assert_contains(ctl(1, "view", "scene.yaml"), "scene.yaml is not a");
    assert_contains(ctl(1, "view", "absent.jrec"), "absent.jrec: No such file");
    assert_contains(ctl(1, "view", "a.jrec", "--from", "21"), "its ticks run from 1 to 20");
    assert_contains(ctl(2, "view", "a.jrec", "--from", "5", "--to", "4"), "after --to");
    assert_contains(ctl(2, "view", "a.jrec", "--max-size", "200kB"), "--max-size");
    assert_contains(ctl(1, "view", "a.jrec", "--output", "absent/a.html"), "cannot write absent/a.html");
    assert_no_page();
}

static void names_never_appear_as_markup(void **state) {
    (void)state;
    struct sample sample = plain;
    sample.name = "</script><marquee>";
    assert_true(sample_write("<blink>\033.jrec", sample));
    assert_contains(ctl(0, "view", "<blink>\033.jrec"), "Wrote <blink>\\x1b.html");
    const char *page = ctl(0, "view", "<blink>\033.jrec", "--output", "-");
    assert_contains(page, "</html>\n");
    assert_null(strstr(page, "marquee"));
    assert_null(strstr(page, "blink"));
}

static void a_page_is_as_private_as_its_recording(void **state) {
    (void)state;
    static const mode_t modes[][2] = {{0644, 0644}, {0600, 0600}, {0640, 0640}, {0400, 0600}, {0777, 0644}};
    const mode_t old_mask = umask(022);
    assert_true(sample_write("a.jrec", plain));
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        assert_int_equal(chmod("a.jrec", modes[i][0]), 0);
        (void)ctl(0, "view", "a.jrec");
        assert_int_equal(mode_of("a.html"), modes[i][1]);
    }
    /* Only root can give the recording a group that differs from the page's. */
    assert_int_equal(chmod("a.jrec", 0640), 0);
    if (chown("a.jrec", (uid_t)-1, 61003) == 0) {
        (void)ctl(0, "view", "a.jrec");
        assert_int_equal(mode_of("a.html"), 0600);
    }
    assert_int_equal(chmod("a.jrec", 0600), 0);
    assert_int_equal(chmod("printed", 0644), 0);
    (void)ctl(0, "view", "a.jrec", "--output", "-");
    assert_int_equal(mode_of("printed"), 0600);
    umask(old_mask);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(agents_are_sorted_by_id_and_in_millimetres_whatever_the_units_and_axes),
        RECORDING_TEST(the_walkable_ground_follows_obstacles_whatever_the_units_and_axes),
        RECORDING_TEST(walkable_ground_that_does_not_fit_is_kept_near_the_agents),
        RECORDING_TEST(a_size_limit_keeps_evenly_spaced_frames_from_first_to_last),
        RECORDING_TEST(thinning_keeps_the_slowest_frames_the_highest_pressure_and_every_impulse),
        RECORDING_TEST(impulses_beyond_their_share_of_the_page_lose_only_the_weakest),
        RECORDING_TEST(the_default_page_is_at_most_20_mb_even_with_large_levels),
        RECORDING_TEST(a_frame_that_cannot_fit_is_an_error_that_says_so),
        RECORDING_TEST(a_heightfield_that_two_levels_share_is_written_once),
        RECORDING_TEST(every_frame_has_its_own_craters_even_after_a_rollback_or_when_simplified),
        RECORDING_TEST(a_crater_in_every_frame_of_a_large_heightfield_costs_only_its_samples),
        RECORDING_TEST(patches_that_do_not_fit_are_reported_and_the_earlier_ones_stay),
        RECORDING_TEST(streamed_tiles_are_each_listed_once_and_share_a_small_page),
        RECORDING_TEST(the_walkable_ground_follows_craters_and_tiles_and_keeps_the_rest),
        RECORDING_TEST(a_sensor_is_outlined_in_the_terminal_and_hides_no_agent),
        RECORDING_TEST(each_defect_of_a_recording_gets_only_its_own_warning),
        RECORDING_TEST(only_generated_pages_are_replaced_without_force),
        RECORDING_TEST(a_full_disk_keeps_the_earlier_page),
        RECORDING_TEST(errors_name_their_cause_and_leave_no_page),
        RECORDING_TEST(names_never_appear_as_markup),
        RECORDING_TEST(a_page_is_as_private_as_its_recording),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
