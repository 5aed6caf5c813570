/* Groups of a scene file that find their own way: goals, waypoints, areas, timed obstacles and the report. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/system/scenes/run_scene.h"

/* Returns the group's line of the report. It is valid until the next call. */
static const char *line_of(const struct fixture *fixture, const char *group) {
    static char line[256];
    char label[64];
    (void)snprintf(label, sizeof label, "\n  %s ", group);
    assert_contains(&fixture->child.out, label);
    const char *start = strstr(fixture->child.out.bytes, label) + 1;
    (void)snprintf(line, sizeof line, "%.*s", (int)strcspn(start, "\n"), start);
    return line;
}

static double coordinate_of(const struct fixture *fixture, const char *group, int axis) {
    char *at = strchr(line_of(fixture, group), '[');
    assert_non_null(at);
    double value = 0;
    for (int i = 0; i <= axis; i++) value = strtod(at + 1, &at);
    return value;
}

static void assert_ends_near(const struct fixture *fixture, const char *group, double x, double y, double z) {
    if (hypot(coordinate_of(fixture, group, 0) - x, coordinate_of(fixture, group, 1) - y) > 1.2 ||
        fabs(coordinate_of(fixture, group, 2) - z) > 0.15)
        fail_msg("not near [%g, %g, %g]: %s", x, y, z, line_of(fixture, group));
}

static void groups_find_their_way_and_the_report_counts_arrivals_and_missing_routes(void **state) {
    struct fixture *fixture = *state;
    assert_runs(fixture,
                "duration: 20\nframe_rate: 20\nfloor: no\n"
                "obstacles:\n"
                "  slab: {position: [0, 0, -1], size: [200, 100, 2]}\n"
                "  wall: {position: [0, 0, 1], size: [10, 1, 2]}\n"
                "  second_wall: {position: [-30, 0, 1], size: [10, 1, 2]}\n"
                "groups:\n"
                "  round: {count: 4, position: [0, -5], goal: [0, 8]}\n"
                "  exits: {count: 1, position: [-30, -2], goal: [[-30, 2], [-30, -7]]}\n"
                "  archer: {count: 1, position: [30, -20], goal: [30, 20], goal_radius: 10}\n"
                "  late: {count: 1, position: [50, 30], goal: [59, 30], start: 20}\n"
                "  edge: {count: 1, position: [90, 30], goal: [150, 30]}\n",
                "");
    assert_ends_near(fixture, "round", 0, 8, 0);
    assert_contains(line_of(fixture, "round"), "; 4 arrived");
    assert_ends_near(fixture, "exits", -30, -7, 0);
    assert_ends_near(fixture, "archer", 30, 10.5, 0);
    assert_ends_near(fixture, "late", 50, 30, 0);
    assert_ends_near(fixture, "edge", 99.5, 30, 0);
    assert_contains(line_of(fixture, "edge"), "; 0 arrived; 1 had no route");
    assert_contains(&fixture->child.out, "  arrived     6 of 8; 1 had no route\n");
}

static void waypoints_are_passed_in_order_even_inside_an_obstacle(void **state) {
    struct fixture *fixture = *state;
    static const char scene[] =
        "duration: 30\nframe_rate: 20\n"
        "obstacles: {keep: {position: [50, 15], size: [12, 12, 5]}}\n"
        "groups:\n"
        "  led: {count: 1, waypoints: [[0, 15], [15, 15]], waypoint_radius: 1, goal: [3, 0]}\n"
        "  touring: {count: 1, position: [50, 0], waypoints: [[50, 15], [60, 0]]}\n";
    assert_runs(fixture, scene, "--frames 150");
    assert_real_in_range(coordinate_of(fixture, "led", 1), 13, 16);
    assert_contains(line_of(fixture, "led"), "; 0 past all waypoints; 0 arrived");
    assert_runs(fixture, scene, "");
    assert_ends_near(fixture, "led", 3, 0, 0);
    assert_ends_near(fixture, "touring", 60, 0, 0);
    assert_contains(&fixture->child.out, "  arrived     2 of 2; 0 had no route\n");
}

/* The ramp rises eastward from the floor to the deck, whose top is 3 m up. Nothing leads onto the roof. */
static void a_goal_is_on_the_highest_surface_with_a_route_unless_it_states_a_height(void **state) {
    struct fixture *fixture = *state;
    write_file(fixture, "ramp.obj", "v -10 -3 0\nv 0 -3 3\nv 0 3 3\nv -10 3 0\nf 1 2 3 4\n");
    assert_runs(
        fixture,
        "duration: 25\nframe_rate: 20\n"
        "meshes: {ramp: {file: ramp.obj, up: z}}\n"
        "obstacles:\n"
        "  deck: {position: [5, 0, 2.8], size: [10, 6, 0.4]}\n"
        "  roof: {position: [40, 0, 2.8], size: [6, 6, 0.4]}\n"
        "  fountain: {shape: cylinder, position: [60, 0], radius: 2, height: 1}\n"
        "groups:\n"
        "  above: {count: 1, position: [5, -10], goal: [5, 0]}\n"
        "  below: {count: 1, position: [8, -10], goal: [5, 0, 1]}\n"
        "  via_deck: {count: 1, position: [8, 10], waypoints: [[8, 0, 4]], goal: [8, 20], speed: 0.8}\n"
        "  sheltered: {count: 1, position: [40, -10], goal: [40, 0]}\n"
        "  roofer: {count: 1, position: [40, 10], goal: [40, 2, 5]}\n"
        "  thirsty: {count: 1, position: [60, -10], goal: [60, 0]}\n",
        "");
    assert_ends_near(fixture, "above", 5, 0, 3);
    assert_ends_near(fixture, "below", 5, 0, 0);
    assert_contains(line_of(fixture, "via_deck"), "; 0 past all waypoints");
    assert_ends_near(fixture, "sheltered", 40, 0, 0);
    assert_contains(line_of(fixture, "roofer"), "1 had no route");
    assert_ends_near(fixture, "thirsty", 60, -2.5, 0);
    assert_contains(&fixture->child.out, "  arrived     4 of 6; 1 had no route\n");
}

/* Three corridors are 4 m wide, with nothing beside them. */
static void obstacles_block_routes_only_between_appearing_and_disappearing(void **state) {
    struct fixture *fixture = *state;
    static const char scene[] = "duration: 16\nframe_rate: 20\nfloor: no\n"
                                "obstacles:\n"
                                "  first: {position: [0, 0, -1], size: [4, 30, 2]}\n"
                                "  door: {position: [0, 0, 1], size: [6, 1, 2], disappear: 6}\n"
                                "  second: {position: [20, 0, -1], size: [4, 30, 2]}\n"
                                "  barrier: {position: [20, 0, 1], size: [6, 1, 2], appear: 1}\n"
                                "  third: {position: [40, 0, -1], size: [4, 30, 2]}\n"
                                "  crate: {position: [40, -10, 1], size: [2, 2, 2], appear: 3}\n"
                                "groups:\n"
                                "  let_in: {count: 1, position: [0, -10], goal: [0, 10]}\n"
                                "  shut_out: {count: 1, position: [20, -10], goal: [20, 10]}\n"
                                "  early: {count: 1, position: [40, -10], goal: [40, 10]}\n";
    assert_runs(fixture, scene, "--frames 20");
    assert_contains(line_of(fixture, "let_in"), "1 had no route");
    assert_null(strstr(line_of(fixture, "shut_out"), "no route"));
    assert_runs(fixture, scene, "--frames 1");
    assert_ends_near(fixture, "early", 40, -10, 0);
    assert_runs(fixture, scene, "");
    assert_contains(line_of(fixture, "let_in"), "; 1 arrived");
    assert_ends_near(fixture, "shut_out", 20, -1.2, 0);
    assert_contains(line_of(fixture, "shut_out"), "; 0 arrived; 1 had no route");
}

/* Each walker is about halfway, where a detour is widest. */
static void routes_avoid_costly_and_barred_areas_which_are_not_solid(void **state) {
    struct fixture *fixture = *state;
    assert_runs(fixture,
                "duration: 4\nframe_rate: 20\n"
                "areas:\n"
                "  mud: {position: [0, 0], size: [4, 12], rotation: 90, cost: 20}\n"
                "  grass: {position: [40, 0], size: [20, 4], cost: 1.2}\n"
                "  pond: {position: [80, 0], radius: 5, cost: barred}\n"
                "  smoke: {position: [120, 0], radius: 5, heights: [5, 9], cost: barred}\n"
                "  lake: {position: [160, 0], radius: 5, cost: barred}\n"
                "groups:\n"
                "  dry: {count: 1, position: [1, -10], goal: [1, 10]}\n"
                "  direct: {count: 1, position: [40, -10], goal: [40, 10]}\n"
                "  ashore: {count: 1, position: [81, -10], goal: [81, 10]}\n"
                "  beneath: {count: 1, position: [120, -10], goal: [120, 10]}\n"
                "  wading: {count: 1, position: [160, -10], goal: [160, 10], pathfinding: no}\n",
                "");
    assert_real_in_range(coordinate_of(fixture, "dry", 0), 5.5, 8);
    assert_real_in_range(coordinate_of(fixture, "direct", 0), 37.5, 42.5);
    assert_real_in_range(coordinate_of(fixture, "ashore", 0), 84.5, 87);
    assert_real_in_range(coordinate_of(fixture, "beneath", 0), 118, 122);
    assert_ends_near(fixture, "wading", 160, 1.5, 0);
}

static void a_formation_is_kept_and_a_group_that_holds_is_not_pushed(void **state) {
    struct fixture *fixture = *state;
    assert_runs(
        fixture,
        "duration: 15\nframe_rate: 20\n"
        "obstacles: {wall: {position: [0, 0], size: [6, 1, 2]}}\n"
        "groups:\n"
        "  ranks: {count: 4, spacing: 10, position: [0, -10], goal: [0, 10], keep_formation: yes}\n"
        "  firm: {count: 1, jitter: 0, position: [40, 0], holds: yes}\n"
        "  loose: {count: 1, jitter: 0, position: [60, 0]}\n"
        "  ram: {count: 2, columns: 2, spacing: 20, jitter: 0, radius: 2, mass: 5000, position: [50, -6],"
        " goal: [50, 6], keep_formation: yes, avoidance: no}\n",
        "");
    assert_contains(line_of(fixture, "ranks"), "; 4 arrived");
    assert_real_in_range(strtod(strchr(line_of(fixture, "ranks"), ']') + 2, NULL), 0, 1);
    assert_contains(line_of(fixture, "firm"), "around [40.0, 0.0, 0.0]");
    assert_real_in_range(hypot(coordinate_of(fixture, "loose", 0) - 60, coordinate_of(fixture, "loose", 1)),
                         1, 20);

    assert_int_equal(run_scene(fixture,
                               "groups:\n a: {count: 900, spacing: 900, goal: [0, 0], keep_formation: yes}",
                               "--check"),
                     1);
    assert_contains(&fixture->child.err, "scene.yaml:2: groups.a: a formation that reaches over 10 km");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(groups_find_their_way_and_the_report_counts_arrivals_and_missing_routes),
        DAEMON_TEST(waypoints_are_passed_in_order_even_inside_an_obstacle),
        DAEMON_TEST(a_goal_is_on_the_highest_surface_with_a_route_unless_it_states_a_height),
        DAEMON_TEST(obstacles_block_routes_only_between_appearing_and_disappearing),
        DAEMON_TEST(routes_avoid_costly_and_barred_areas_which_are_not_solid),
        DAEMON_TEST(a_formation_is_kept_and_a_group_that_holds_is_not_pushed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
