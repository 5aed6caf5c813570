#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "client/ctl/term/picture.h"

enum { WIDTH = 40, HEIGHT = 20 };

static struct picture picture_of(struct view view, double x, double y, float pressure) {
    const jostle_agent agent = {.radius = 0.4f, .mass = 80.0f, .team = 2};
    const jostle_result result = {.position = {x, y, 0.0}, .pressure = pressure};
    struct picture picture;
    assert_true(picture_create(&picture, WIDTH, HEIGHT));
    picture_draw(&picture, &view, &agent, &result, 1);
    return picture;
}

static double total_cover(const struct picture *picture) {
    double total = 0.0;
    for (int i = 0; i < WIDTH * HEIGHT; i++) total += picture_shade(picture, i % WIDTH, i / WIDTH).cover;
    return total;
}

static void an_agent_shows_where_it_stands_with_its_team_and_area(void **state) {
    (void)state;
    const struct view view = {.centre = {100, 0}, .extent = {WIDTH, HEIGHT}};
    const struct picture picture = picture_of(view, 110.5, 5.5, 0.0f);
    const struct shade shade = picture_shade(&picture, 30, 4);
    assert_int_equal(shade.team, 2);
    assert_true(fabs(shade.cover - M_PI * 0.16) < 1e-5 && fabs(total_cover(&picture) - shade.cover) < 1e-5);
    assert_true(shade.heat == 0.0f);
    picture_free(&picture);
}

static void a_tall_view_is_turned_to_fit_a_wide_picture(void **state) {
    (void)state;
    const struct picture picture = picture_of((struct view){.extent = {HEIGHT, WIDTH}}, 0.5, 15.5, 1e6f);
    assert_true(picture_shade(&picture, 35, 10).cover > 0.5f);
    assert_true(picture_shade(&picture, 35, 10).heat > 0.9f);
    picture_free(&picture);
}

static void agents_beyond_the_edge_are_cut_off(void **state) {
    (void)state;
    const struct view view = {.extent = {WIDTH, HEIGHT}};
    const double beyond[] = {21.5, -21.5, 1e300, NAN};
    for (size_t i = 0; i < sizeof beyond / sizeof *beyond; i++) {
        const struct picture picture = picture_of(view, beyond[i], 0.0, 0.0f);
        assert_true(total_cover(&picture) == 0.0);
        picture_free(&picture);
    }
    const struct picture corner = picture_of(view, WIDTH / 2.0, -HEIGHT / 2.0, 0.0f);
    assert_true(fabs(total_cover(&corner) - M_PI * 0.16 / 4) < 1e-5);
    picture_free(&corner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_agent_shows_where_it_stands_with_its_team_and_area),
        cmocka_unit_test(a_tall_view_is_turned_to_fit_a_wide_picture),
        cmocka_unit_test(agents_beyond_the_edge_are_cut_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
