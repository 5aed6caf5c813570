/* The parts of a scene that need no daemon: its file, heightmaps, polygons, formations and obstacles. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/ctl/importer/ears.h"
#include "client/ctl/run/formation.h"
#include "client/ctl/run/heightmap.h"
#include "client/ctl/run/props.h"
#include "client/ctl/run/turn.h"
#include "config/scene/scene_keys.h"
#include "shm/base/mix.h"
#include "tests/support/test.h"
#include "tests/system/scenes/images.h"

#define GROUP "groups: {a: {count: 1}}\n"
#define assert_near(a, b) assert_true(fabs((double)(a) - (double)(b)) < 1e-5)

static struct scene_file *try_load(const char *text, struct error *error) {
    static char path[32];
    FILE *file = tmpfile();
    assert_true(file && fputs(text, file) >= 0 && fflush(file) == 0);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    struct scene_file *scene = scene_file_load(path, error);
    (void)fclose(file);
    return scene;
}

static struct scene_file *load(const char *text) {
    struct error error;
    struct scene_file *scene = try_load(text, &error);
    if (!scene) fail_msg("%s", error.text);
    return scene;
}

static void a_mistake_is_named_with_its_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", ":1: the scene has no agents"},
        {"groups:\n a:\n  count: 5\n  postion: [1, 2]",
         ":4: groups.a.postion: unknown key (did you mean \"position\"?)"},
        {"groups:\n- count: 5", ":1: groups: found a list"},
        {"groups:\n a: {team: 1}", ":2: groups.a: \"count\" is missing"},
        {"groups:\n a: {count: 1, formation: wegde}", "did you mean \"wedge\"?"},
        {"groups:\n a: {count: 1, formation: disc, columns: 2}", ":2: groups.a.columns: only a block"},
        {"groups:\n a: {count: 1, goal: [1,5, 2,5]}", "a list has 4 items"},
        {"groups:\n a: {count: 1, position: [1,000, 2]}", "a comma has split"},
        {"groups:\n a:\n  count: 1\n  goal: 1, 2", ":4: groups.a.goal: \"1, 2\" is not a list"},
        {"groups:\n a:\n  count: 1\n  waypoints:\n  - [1, 2]\n  - [3, x]",
         "in point 2, on line 6, \"x\" is not a number"},
        {"groups:\n a: {count: 1, waypoints: [1, 2]}", "in point 1"},
        {"groups:\n a: {count: 16M}\n b: {count: 1M}",
         ":3: groups.b: with this group the scene has 17000000"},
        {GROUP "duration: 2 h", ":2: duration: \"2 h\" needs a unit"},
        {GROUP "duration: 0", "too small"},
        {GROUP "duration: 0 s", "too small"},
        {GROUP "obstacles:\n o: {position: [0, 0], radius: 2}",
         ":3: obstacles.o.radius: a box has only a size"},
        {GROUP "obstacles:\n o: {position: [0, 0], size: [1, 1, 1], stop: 1}",
         "without a velocity or a spin"},
        {GROUP "obstacles:\n o: {position: [0, 0], size: [1, 1, 1], spin: 1, start: 2, stop: 1}",
         "later than start"},
        {GROUP "blasts:\n b: {time: 1, position: [0, 0], radius: 1}", "\"impulse\" is missing"},
        {GROUP "terrain: {file: a.png, size: 10}", ":2: terrain: \"heights\" is missing"},
        {GROUP "terrain: {file: a.png, size: 10, heights: 1, first_row: south}",
         "first_row: only an .r16 or .raw"},
        {GROUP "terrain: {file: a.raw, size: 10, heights: 1, pixels: [4, 2.5]}", "2.5 is not a whole number"},
        {GROUP "meshes:\n m: {file: a.obj, scale: [1, 0, 1]}", "a scale of 0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        if (try_load(cases[i][0], &error)) fail_msg("accepted: %s", cases[i][0]);
        assert_contains(error.text, cases[i][1]);
    }
}

static void short_forms_and_defaults_are_filled_in(void **state) {
    (void)state;
    struct scene_file *scene =
        load("duration: 1.5 min\nterrain: {file: a.png, size: 10, heights: 7}\n"
             "meshes: {m: {file: a.obj, scale: -2, rotation: 30}}\n"
             "groups:\n a: {count: 2k, radius: 2, start: 0.25, goal: &g [5, 6], waypoints: [[1, 2], *g]}");
    assert_int_equal(scene_frame_at(scene, scene->duration_ms), 5400);
    assert_memory_equal(scene->terrain.heights.at, ((float[]){0, 7}), 2 * sizeof(float));
    assert_memory_equal(scene->meshes[0].scale.at, ((float[]){-2, -2, -2}), 3 * sizeof(float));
    assert_memory_equal(scene->meshes[0].rotation.at, ((float[]){0, 0, 30}), 3 * sizeof(float));
    const struct scene_group *group = &scene->groups[0];
    assert_true(group->count == 2000 && group->start_ms == 250 && group->height == 9 && group->spacing == 5);
    assert_int_equal(group->route.count, 3);
    assert_memory_equal(group->route.points, ((float[]){1, 2, 5, 6, 5, 6}), 6 * sizeof(float));
    free(scene);
}

static void assert_documented(const struct setting *table, const char *manual) {
    for (; table->key; table++) {
        char quoted[64], indented[64];
        (void)snprintf(quoted, sizeof quoted, "`%s`", table->key);
        (void)snprintf(indented, sizeof indented, "\n%s:", table->key);
        if (!strstr(manual, quoted) && !strstr(manual, indented)) fail_msg("the manual lacks %s", quoted);
        if (table->members) assert_documented(table->members, manual);
    }
}

static void the_manual_has_every_key_and_its_example_loads(void **state) {
    (void)state;
    static char manual[1 << 15];
    FILE *file = fopen("docs/reference/scenes.md", "re");
    assert_true(file && fread(manual, 1, sizeof manual - 1, file) > 0);
    (void)fclose(file);
    assert_documented(scene_settings, manual);
    char *example = strstr(manual, "```yaml") + strlen("```yaml");
    *strstr(example, "```") = '\0';
    free(load(example));
}

static void assert_reads_back(struct image_kind kind) {
    FILE *file = tmpfile();
    assert_non_null(file);
    image_write(kind, file);
    const long size = ftell(file);
    rewind(file);
    struct heightmap map;
    struct error error;
    if (!heightmap_read(file, &map, &error)) fail_msg("%s", error.text);
    assert_true(map.columns == IMAGE_COLUMNS && map.rows == IMAGE_ROWS && !map.is_tinted);
    for (unsigned i = 0; i < IMAGE_COLUMNS * IMAGE_ROWS; i++)
        assert_true(fabs(map.levels[i] -
                         image_level(kind, i % IMAGE_COLUMNS, IMAGE_ROWS - 1 - i / IMAGE_COLUMNS)) < 1e-7);
    free(map.levels);

    FILE *half = fdopen(dup(fileno(file)), "r");
    assert_true(half && ftruncate(fileno(file), size - 24) == 0);
    rewind(half);
    assert_false(heightmap_read(half, &map, &error));
    assert_contains(error.text, "cut short");
    (void)fclose(half);
    (void)fclose(file);
}

static void every_kind_of_png_gives_its_stored_values(void **state) {
    (void)state;
    static const int kinds[][3] = {{PNG_COLOR_TYPE_GRAY, 1, 16},
                                   {PNG_COLOR_TYPE_PALETTE, 1, 8},
                                   {PNG_COLOR_TYPE_GRAY_ALPHA, 8, 16},
                                   {PNG_COLOR_TYPE_RGB, 8, 16},
                                   {PNG_COLOR_TYPE_RGB_ALPHA, 8, 16}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (int bits = kinds[i][1]; bits <= kinds[i][2]; bits *= 2)
            for (int interlaced = 0; interlaced < 2; interlaced++)
                assert_reads_back((struct image_kind){kinds[i][0], bits, interlaced});
}

/* A row of towers, with corners in line everywhere. Gives its area. */
static double draw_skyline(uint64_t seed, double (*points)[2], uint32_t *count) {
    const int width = 2 + (int)(mix64(seed) % 7);
    double area = 0;
    for (int x = 0; x <= width; x++, ++*count) points[*count][0] = x, points[*count][1] = 0;
    for (int x = width; x > 0; x--) {
        const double height = (double)(1 + mix64(seed * 16 + (uint64_t)x) % 3);
        for (int side = 0; side < 2; side++, ++*count)
            points[*count][0] = x - side, points[*count][1] = height;
        area += height;
    }
    return area;
}

static void concave_polygons_are_covered_exactly_once(void **state) {
    (void)state;
    for (uint32_t seed = 1; seed <= 2000; seed++) {
        double points[32][2], covered = 0;
        struct corner corners[32] = {{{0}, 0}};
        uint32_t count = 0, triangles[32][3];
        const double area = draw_skyline(seed, points, &count);
        const uint32_t x = seed % 3, y = (x + 1 + seed % 2) % 3;
        for (uint32_t i = 0; i < count; i++) {
            corners[i].position[x] = points[(i + seed) % count][0];
            corners[i].position[y] = points[(i + seed) % count][1];
        }
        clip_ears(corners, count, triangles);
        for (uint32_t i = 0; i + 2 < count; i++) {
            const double *a = corners[triangles[i][0]].position, *b = corners[triangles[i][1]].position;
            const double *c = corners[triangles[i][2]].position;
            covered += fabs((b[x] - a[x]) * (c[y] - a[y]) - (b[y] - a[y]) * (c[x] - a[x])) / 2;
        }
        if (covered != area) fail_msg("seed %u: %g of %g", seed, covered, area);
    }
}

static void headings_agree_with_libm_and_turns_go_x_then_y_then_z(void **state) {
    (void)state;
    for (int degrees = -1000; degrees < 1000; degrees += 7) {
        assert_true(fabs(heading_at(degrees).x - cos(degrees * RADIANS_PER_DEGREE)) < 1e-14);
        assert_true(fabs(heading_at(degrees).y - sin(degrees * RADIANS_PER_DEGREE)) < 1e-14);
    }
    const struct turn turn = turn_from_angles(90, 90, 180);
    double point[3] = {1, 2, 3}; /* to (1, -3, 2), to (2, -3, -1), to (-2, 3, -1) */
    turn_apply(&turn, point);
    assert_near(point[0], -2);
    assert_near(point[1], 3);
    assert_near(point[2], -1);
}

static void formations_keep_their_spacing_and_face_their_route(void **state) {
    (void)state;
    enum { COUNT = 203 };
    struct offset at[COUNT];
    for (uint32_t formation = FORMATION_BLOCK; formation <= FORMATION_RING; formation++) {
        const struct scene_group group = {.count = COUNT,
                                          .formation = formation,
                                          .spacing = 2,
                                          .inner_radius = formation == FORMATION_RING ? 9 : 0,
                                          .route = {1, {{0, 50}}}};
        formation_lay_out(&group, 1, at);
        double nearest = INFINITY;
        for (int i = 0; i < COUNT; i++) {
            assert_true(hypot(at[i].x, at[i].y) >= group.inner_radius && hypot(at[i].x, at[i].y) < 31);
            for (int k = 0; k < i; k++) nearest = fmin(nearest, hypot(at[i].x - at[k].x, at[i].y - at[k].y));
        }
        assert_true(nearest > 1.999 && nearest < 2.2);
        if (formation == FORMATION_WEDGE) assert_true(at[0].x == 0 && at[0].y == 14);
    }
}

static void an_obstacle_is_where_its_velocity_took_it(void **state) {
    (void)state;
    struct scene_file *scene = load(
        GROUP "obstacles: {o: {position: [1, 2], size: [8, 2, 1], rotation: [0, 90, 0], velocity: [3, 0],"
              " start: 1, reverse_every: 2, stop: 4.5}}");
    double x = 1;
    for (uint32_t frame = 0; frame < 400; frame++) {
        const jostle_obstacle obstacle = prop_at(scene, 0, 10, frame);
        assert_near(obstacle.position[0], x);
        assert_near(obstacle.position[2], 14);
        if (frame == 180) assert_near(x, 7);
        x += obstacle.velocity[0] / 60.0;
    }
    assert_near(x, 2.5);
    free(scene);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mistake_is_named_with_its_line),
        cmocka_unit_test(short_forms_and_defaults_are_filled_in),
        cmocka_unit_test(the_manual_has_every_key_and_its_example_loads),
        cmocka_unit_test(every_kind_of_png_gives_its_stored_values),
        cmocka_unit_test(concave_polygons_are_covered_exactly_once),
        cmocka_unit_test(headings_agree_with_libm_and_turns_go_x_then_y_then_z),
        cmocka_unit_test(formations_keep_their_spacing_and_face_their_route),
        cmocka_unit_test(an_obstacle_is_where_its_velocity_took_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
