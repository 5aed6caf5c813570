/* Tests the rasteriser behind the terminal pictures of `jostlectl demo` and `jostlectl watch`. */
#include <math.h>
#include <stdlib.h>

#include "client/ctl/term/picture.h"
#include "tests/support/test.h"

enum { WIDTH = 40, HEIGHT = 20 };

/* In pixels, when one unit is one pixel. */
#define AGENT_AREA (M_PI * 0.4 * 0.4)

static struct raster draw_one_agent(struct view view, double x, double y, float pressure) {
    const jostle_agent agent = {.radius = 0.4f, .mass = 80.0f, .team = 2};
    const jostle_result result = {.position = {x, y, 0.0}, .pressure = pressure};
    const struct picture_content content = {.view = view, .agents = &agent, .results = &result, .count = 1};
    struct raster raster;
    assert_true(raster_draw(&raster, WIDTH, HEIGHT, &content));
    return raster;
}

static double total_coverage(const struct raster *raster) {
    double total = 0.0;
    for (int i = 0; i < WIDTH * HEIGHT; i++) total += raster_shade(raster, i % WIDTH, i / WIDTH).coverage;
    return total;
}

static void an_agent_is_drawn_at_its_position_with_its_team_and_area(void **state) {
    (void)state;
    const struct view view = {.centre = {100, 0}, .extent = {WIDTH, HEIGHT}};
    const struct raster raster = draw_one_agent(view, 110.5, 5.5, 0.0f);
    const struct shade shade = raster_shade(&raster, 30, 4);
    assert_int_equal(shade.team, 2);
    assert_real_in_range(shade.coverage - AGENT_AREA, -1e-5, 1e-5);
    assert_real_in_range(total_coverage(&raster) - shade.coverage, -1e-5, 1e-5);
    assert_real_in_range(shade.pressure, 0.0, 0.0);
    free(raster.pixels);
}

static void a_tall_view_is_rotated_to_fit_a_wide_picture(void **state) {
    (void)state;
    const struct raster raster = draw_one_agent((struct view){.extent = {HEIGHT, WIDTH}}, 0.5, 15.5, 1e6f);
    assert_real_in_range(raster_shade(&raster, 35, 10).coverage, 0.5, 1.0);
    assert_real_in_range(raster_shade(&raster, 35, 10).pressure, 0.9, 1.0);
    free(raster.pixels);
}

static void agents_are_clipped_at_the_edge(void **state) {
    (void)state;
    const struct view view = {.extent = {WIDTH, HEIGHT}};
    const double outside[] = {21.5, -21.5, 1e300, NAN};
    for (size_t i = 0; i < sizeof outside / sizeof *outside; i++) {
        const struct raster raster = draw_one_agent(view, outside[i], 0.0, 0.0f);
        assert_real_in_range(total_coverage(&raster), 0.0, 0.0);
        free(raster.pixels);
    }
    const struct raster corner = draw_one_agent(view, WIDTH / 2.0, -HEIGHT / 2.0, 0.0f);
    assert_real_in_range(total_coverage(&corner) - AGENT_AREA / 4, -1e-5, 1e-5);
    free(corner.pixels);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_agent_is_drawn_at_its_position_with_its_team_and_area),
        cmocka_unit_test(a_tall_view_is_rotated_to_fit_a_wide_picture),
        cmocka_unit_test(agents_are_clipped_at_the_edge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
