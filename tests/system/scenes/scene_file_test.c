/* Loading a scene file, and the formations and obstacle motions that it describes. These need no daemon. */
#include <math.h>
#include <stdlib.h>

#include "client/ctl/run/agents.h"
#include "client/ctl/run/obstacles.h"
#include "client/ctl/run/rotation.h"
#include "config/scene/scene_file.h"
#include "shm/base/text.h"
#include "tests/support/test.h"

#define GROUP "groups: {a: {count: 1}}\n"
#define assert_within(value, expected, error) \
    assert_real_in_range(value, (expected) - (error), (expected) + (error))
#define assert_near(value, expected) assert_within(value, expected, 1e-5)

static struct scene_file *try_load(const char *text, struct error *error) {
    static char path[32];
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_int_not_equal(fputs(text, file), EOF);
    assert_int_equal(fflush(file), 0);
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

static void a_mistake_is_reported_with_its_line(void **state) {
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
        {"groups:\n a: {count: 1, waypoints: gate}",
         ":2: groups.a.waypoints: \"gate\" is not a list; it must be"},
        {"groups:\n a: {count: 1, waypoints: [[1, [2]]]}",
         "in point 1, on line 2, an item is empty or nested"},
        {"groups:\n a: {count: 1, goal: [1, [2]]}", ":2: groups.a.goal: an item is empty or nested"},
        {"groups:\n a: {count: 1, goal: []}", ":2: groups.a.goal: a list has 0 items"},
        {"groups:\n a: {count: 1, goal: [[1, 2], 3]}", "in point 2, on line 2, \"3\" is not a list"},
        {"groups:\n a: {count: 1, pathfinding: yes}",
         ":2: groups.a.pathfinding: it has no effect without a goal"},
        {"groups:\n a: {count: 1, goal: [1, 2], goal_radius: 3, pathfinding: no}",
         ":2: groups.a.goal_radius: it has no effect without pathfinding"},
        {GROUP "obstacles:\n o: {position: [0, 0], size: [1, 1, 1], appear: 2, disappear: 2}",
         ":3: obstacles.o.disappear: it must be later than appear"},
        {GROUP "areas:\n a: {position: [0, 0], radius: 1}", ":3: areas.a: \"cost\" is missing"},
        {GROUP "areas:\n a: {position: [0, 0], cost: 2}", ":3: areas.a: \"size\" is missing"},
        {GROUP "areas:\n a: {position: [0, 0], radius: 1, cost: 0}", "barred, or a number from 0.125 to 100"},
        {GROUP "areas:\n a: {position: [0, 0], radius: 1, size: [1, 1], cost: 2}",
         ":3: areas.a.size: an area has a size or a radius"},
        {GROUP "areas:\n a: {position: [0, 0], radius: 1, heights: [2, 1], cost: 2}",
         ":3: areas.a.heights: the first height is not below the second"},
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
    assert_int_equal(group->count, 2000);
    assert_int_equal(group->start_ms, 250);
    assert_within(group->height, 9, 0);
    assert_within(group->spacing, 5, 0);
    assert_int_equal(group_point_count(group), 3);
    assert_memory_equal(group_point(group, 1)->at, ((float[]){5, 6}), 2 * sizeof(float));
    assert_memory_equal(group_point(group, 2)->at, ((float[]){5, 6}), 2 * sizeof(float));
    free(scene);
}

static void a_goal_turns_on_pathfinding_and_avoidance_unless_a_key_turns_them_off(void **state) {
    (void)state;
    struct scene_file *scene = load("groups:\n"
                                    " idle: {count: 1}\n"
                                    " sent: {count: 1, goal: [1, 2]}\n"
                                    " led: {count: 1, waypoints: [[1, 2]]}\n"
                                    " straight: {count: 1, goal: [1, 2], pathfinding: no}\n"
                                    " pushing: {count: 1, goal: [1, 2], avoidance: no}\n"
                                    " yielding: {count: 1, avoidance: yes}\n");
    static const bool pathfinding[] = {false, true, true, false, true, false};
    static const bool avoidance[] = {false, true, true, true, false, true};
    for (uint32_t i = 0; i < COUNT_OF(pathfinding); i++) {
        assert_int_equal(scene->groups[i].pathfinding, pathfinding[i]);
        assert_int_equal(group_profile(scene, i).flags, avoidance[i] ? JOSTLE_PROFILE_AVOIDS : 0);
    }
    free(scene);
}

static void areas_share_a_layer_for_each_cost_until_the_layers_run_out(void **state) {
    (void)state;
    static struct { char text[4096]; } yaml = {GROUP "areas:\n"};
    for (int i = 0; i < 40; i++)
        APPEND(&yaml, " a%d: {position: [0, 0], radius: 1, cost: %d}\n", i, 1 + i % 31);
    struct scene_file *scene = load(yaml.text);
    assert_int_equal(area_shape(scene, 30, 0, 0).layer, 1u << 31);
    assert_int_equal(area_shape(scene, 32, 0, 0).layer, cost_record(scene, 1).layer);
    assert_within(cost_record(scene, 1).cost, 2, 0);
    free(scene);

    struct error error;
    APPEND(&yaml, " lake: {position: [0, 0], radius: 1, cost: barred}\n");
    assert_null(try_load(yaml.text, &error));
    assert_contains(error.text, ":43: areas.lake: the areas may have at most 31 different costs");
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
    assert_non_null(file);
    assert_in_range(fread(manual, 1, sizeof manual - 1, file), 1, sizeof manual - 2);
    (void)fclose(file);
    assert_documented(scene_settings, manual);
    char *example = strstr(manual, "```yaml") + strlen("```yaml");
    *strstr(example, "```") = '\0';
    free(load(example));
}

static void directions_agree_with_libm_and_euler_angles_go_x_then_y_then_z(void **state) {
    (void)state;
    for (int degrees = -1000; degrees < 1000; degrees += 7) {
        assert_within(direction_at(degrees).x, cos(degrees * RADIANS_PER_DEGREE), 1e-14);
        assert_within(direction_at(degrees).y, sin(degrees * RADIANS_PER_DEGREE), 1e-14);
    }
    const struct quaternion rotation = quaternion_from_euler(90, 90, 180);
    double point[3] = {1, 2, 3}; /* becomes (1, -3, 2), then (2, -3, -1), then (-2, 3, -1) */
    quaternion_rotate(&rotation, point);
    assert_near(point[0], -2);
    assert_near(point[1], 3);
    assert_near(point[2], -1);
}

static void formations_keep_their_spacing_and_face_their_route(void **state) {
    (void)state;
    enum { COUNT = 203 };
    struct offset offsets[COUNT];
    for (uint32_t formation = FORMATION_BLOCK; formation <= FORMATION_RING; formation++) {
        const struct scene_group group = {.count = COUNT,
                                          .formation = formation,
                                          .spacing = 2,
                                          .inner_radius = formation == FORMATION_RING ? 9 : 0,
                                          .goals = {1, {{2, {0, 50}}}}};
        formation_offsets(&group, 1, offsets);
        double nearest = INFINITY;
        for (int i = 0; i < COUNT; i++) {
            assert_real_in_range(hypot(offsets[i].x, offsets[i].y), group.inner_radius, 31);
            for (int k = 0; k < i; k++)
                nearest = fmin(nearest, hypot(offsets[i].x - offsets[k].x, offsets[i].y - offsets[k].y));
        }
        assert_real_in_range(nearest, 1.999, 2.2);
        if (formation != FORMATION_WEDGE) continue;
        assert_within(offsets[0].x, 0, 0); /* The wedge's tip points north, at the route. */
        assert_within(offsets[0].y, 14, 0);
    }
}

static void an_obstacles_position_is_the_integral_of_its_velocity(void **state) {
    (void)state;
    struct scene_file *scene = load(
        GROUP "obstacles: {o: {position: [1, 2], size: [8, 2, 1], rotation: [0, 90, 0], velocity: [3, 0],"
              " start: 1, reverse_every: 2, stop: 4.5}}");
    double x = 1;
    for (uint32_t frame = 0; frame < 400; frame++) {
        const jostle_obstacle obstacle = obstacle_record(scene, 0, 10, frame);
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
        cmocka_unit_test(a_mistake_is_reported_with_its_line),
        cmocka_unit_test(short_forms_and_defaults_are_filled_in),
        cmocka_unit_test(a_goal_turns_on_pathfinding_and_avoidance_unless_a_key_turns_them_off),
        cmocka_unit_test(areas_share_a_layer_for_each_cost_until_the_layers_run_out),
        cmocka_unit_test(the_manual_has_every_key_and_its_example_loads),
        cmocka_unit_test(directions_agree_with_libm_and_euler_angles_go_x_then_y_then_z),
        cmocka_unit_test(formations_keep_their_spacing_and_face_their_route),
        cmocka_unit_test(an_obstacles_position_is_the_integral_of_its_velocity),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
