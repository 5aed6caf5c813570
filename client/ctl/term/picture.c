/* Rasterises agents, walls, sensors and goals, and converts the pixels to terminal text. */
#include "client/ctl/term/picture.h"

#include <math.h>
#include <stdlib.h>

/* Teams are coloured by their number modulo TEAM_COUNT. The title and status lines take TEXT_ROWS. */
enum { TEAM_COUNT = 4, TEXT_ROWS = 2 };

/* An agent's load is its pressure divided by its mass, in m/s². This load is shown at half brightness. It is
 * about the push of a few dozen agents in a row. */
#define HALF_BRIGHTNESS_LOAD 900.0f

/* A surface is drawn as a wall if the vertical component of its unit normal is less than this. */
#define MIN_FLOOR_NORMAL_UP 0.25

struct pixel {
    float coverage[TEAM_COUNT]; /* the fraction of its area under each team */
    float load;                 /* the sum of coverage × load over its agents */
    bool has_wall, has_sensor, has_goal;
};

/* ---- Projection */

/* A raster together with the mapping from the world to its pixels. */
struct canvas {
    struct raster raster;
    const struct view *view;
    int up_axis;
    double pixels_per_unit;
    bool is_rotated;
    bool draws_sensor; /* otherwise its lines are walls */
};

struct point2 {
    double x, y;
};

static struct canvas canvas_fit(struct raster raster, const struct view *view) {
    const double upright = fmin(raster.width / view->extent[0], raster.height / view->extent[1]);
    const double rotated = fmin(raster.width / view->extent[1], raster.height / view->extent[0]);
    const bool is_rotated = !view->keeps_north_up && rotated > upright;
    return (struct canvas){raster,     view, view->is_y_up ? 1 : 2, is_rotated ? rotated : upright,
                           is_rotated, false};
}

static struct point2 project(const struct canvas *canvas, const double position[3]) {
    const struct view *view = canvas->view;
    const double east = (position[0] - view->centre[0]) * canvas->pixels_per_unit;
    const double north = (view_north(view, position) - view->centre[1]) * canvas->pixels_per_unit;
    return (struct point2){canvas->raster.width / 2.0 + (canvas->is_rotated ? north : east),
                           canvas->raster.height / 2.0 + (canvas->is_rotated ? east : -north)};
}

/* ---- Agents */

/* Spreads the agent's area over nearby pixels with a tent filter, so that a crowd looks equally dense at any
 * scale and moves smoothly. The filter's radius is at least one pixel, or regular ranks would cause moiré. */
static void splat_agent(const struct canvas *canvas, const jostle_agent *agent, const jostle_result *result) {
    const int width = canvas->raster.width, height = canvas->raster.height;
    const struct point2 centre = project(canvas, result->position);
    const double radius = agent->radius * canvas->pixels_per_unit, reach = fmax(1.2 * radius, 1.0);
    const bool is_visible =
        centre.x > -reach && centre.x < width + reach && centre.y > -reach && centre.y < height + reach;
    if (!is_visible) return;

    const float units_per_metre = canvas->view->units_per_metre > 0.0f ? canvas->view->units_per_metre : 1.0f;
    const float load = result->pressure / agent->mass / units_per_metre;
    const double peak = M_PI * radius * radius / (reach * reach);
    const int left = (int)fmax(centre.x - reach, 0.0), right = (int)fmin(centre.x + reach, width - 1);
    const int top = (int)fmax(centre.y - reach, 0.0), bottom = (int)fmin(centre.y + reach, height - 1);
    for (int y = top; y <= bottom; y++) {
        const double row_peak = peak * fmax(1.0 - fabs(y + 0.5 - centre.y) / reach, 0.0);
        for (int x = left; x <= right; x++) {
            const float coverage = (float)(row_peak * fmax(1.0 - fabs(x + 0.5 - centre.x) / reach, 0.0));
            struct pixel *pixel = &canvas->raster.pixels[y * width + x];
            pixel->coverage[agent->team % TEAM_COUNT] += coverage;
            pixel->load += coverage * load;
        }
    }
}

/* ---- Walls: the edges of shapes, of steep planes and of steep triangles. Floors and terrain are omitted. */

/* Liang-Barsky clipping on one axis: narrows the range of t to where 0 <= start + t × delta <= size. */
static void clip_axis(double start, double delta, int size, double t_range[2]) {
    if (delta == 0.0) {
        if (start < 0.0 || start > size) t_range[1] = -1.0;
        return;
    }
    const double t_at_zero = -start / delta, t_at_size = (size - start) / delta;
    t_range[0] = fmax(t_range[0], fmin(t_at_zero, t_at_size));
    t_range[1] = fmin(t_range[1], fmax(t_at_zero, t_at_size));
}

/* The end points are in world coordinates, and may be far outside the view or NaN. */
static void draw_line(const struct canvas *canvas, const double from[3], const double to[3]) {
    const int width = canvas->raster.width, height = canvas->raster.height;
    const struct point2 a = project(canvas, from), b = project(canvas, to);
    const double dx = b.x - a.x, dy = b.y - a.y;
    double t_range[2] = {0.0, 1.0};
    clip_axis(a.x, dx, width, t_range);
    clip_axis(a.y, dy, height, t_range);
    if (!isfinite(dx + dy) || t_range[0] > t_range[1]) return;

    const double t_span = t_range[1] - t_range[0];
    const int steps = 1 + (int)fmin(t_span * fmax(fabs(dx), fabs(dy)), width + height);
    for (int step = 0; step <= steps; step++) {
        const double t = t_range[0] + t_span * step / steps, x = a.x + t * dx, y = a.y + t * dy;
        if (!(x >= 0.0 && x < width && y >= 0.0 && y < height)) continue;
        struct pixel *pixel = &canvas->raster.pixels[(int)y * width + (int)x];
        pixel->has_sensor |= canvas->draws_sensor;
        pixel->has_wall |= !canvas->draws_sensor;
    }
}

struct point3 {
    double at[3];
};

static struct point3 cross(const double a[3], const double b[3]) {
    return (struct point3){{a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]}};
}

static double length_squared(const double a[3]) { return a[0] * a[0] + a[1] * a[1] + a[2] * a[2]; }

static bool is_wall(const struct canvas *canvas, const double normal[3]) {
    return fabs(normal[canvas->up_axis]) < MIN_FLOOR_NORMAL_UP * sqrt(length_squared(normal));
}

/* Rotates by the quaternion q = (v, w), as p + 2 (w v × p + v × (v × p)) / |q|², and then translates. A
 * sphere is not rotated, so that its horizontal circle stays its silhouette. */
static struct point3 local_to_world(const jostle_obstacle *shape, struct point3 p) {
    const double v[3] = {shape->rotation[0], shape->rotation[1], shape->rotation[2]}, w = shape->rotation[3];
    const double norm = length_squared(v) + w * w;
    const double scale = norm > 0.0 && shape->shape != JOSTLE_SHAPE_SPHERE ? 2.0 / norm : 0.0;
    const struct point3 vp = cross(v, p.at), vvp = cross(v, vp.at);
    for (int i = 0; i < 3; i++) p.at[i] += shape->position[i] + scale * (w * vp.at[i] + vvp.at[i]);
    return p;
}

/* Bit i of a corner's index gives its sign on axis i, so an edge joins two indices that differ in one bit. */
static void draw_box(const struct canvas *canvas, const jostle_obstacle *box) {
    enum { CORNER_COUNT = 8 };
    struct point3 corners[CORNER_COUNT];
    for (int corner = 0; corner < CORNER_COUNT; corner++) {
        for (int i = 0; i < 3; i++)
            corners[corner].at[i] = (corner >> i & 1 ? 1.0 : -1.0) * box->half_extents[i];
        corners[corner] = local_to_world(box, corners[corner]);
        for (int bit = 1; bit < CORNER_COUNT; bit *= 2)
            if (corner & bit) draw_line(canvas, corners[corner - bit].at, corners[corner].at);
    }
}

enum { CIRCLE_VERTICES = 16 };

static struct point3 circle_vertex(int up_axis, const jostle_obstacle *shape, int vertex, double height) {
    const double angle = 2 * M_PI * vertex / CIRCLE_VERTICES;
    struct point3 point = {{shape->half_extents[0] * cos(angle)}};
    point.at[3 - up_axis] = shape->half_extents[0] * sin(angle);
    point.at[up_axis] = height;
    return local_to_world(shape, point);
}

/* A sphere is drawn as a cylinder of no height. */
static void draw_cylinder(const struct canvas *canvas, const jostle_obstacle *shape) {
    const int up = canvas->up_axis;
    const double half_height = shape->shape == JOSTLE_SHAPE_CYLINDER ? shape->half_extents[up] : 0.0;
    for (int vertex = 0; vertex < CIRCLE_VERTICES; vertex++) {
        const struct point3 top = circle_vertex(up, shape, vertex, half_height);
        const struct point3 bottom = circle_vertex(up, shape, vertex, -half_height);
        draw_line(canvas, top.at, bottom.at);
        draw_line(canvas, top.at, circle_vertex(up, shape, vertex + 1, half_height).at);
        draw_line(canvas, bottom.at, circle_vertex(up, shape, vertex + 1, -half_height).at);
    }
}

static void draw_shapes(const struct canvas *canvas, const jostle_obstacle *shapes, uint32_t count) {
    struct canvas pen = *canvas;
    for (uint32_t i = 0; i < count; i++) {
        pen.draws_sensor = shapes[i].flags & JOSTLE_OBSTACLE_SENSOR;
        (shapes[i].shape == JOSTLE_SHAPE_BOX ? draw_box : draw_cylinder)(&pen, &shapes[i]);
    }
}

/* A plane is infinite, so it is drawn as a horizontal line that is longer than any world. */
static void draw_plane(const struct canvas *canvas, const jostle_plane *plane) {
    const double normal[3] = {plane->normal[0], plane->normal[1], plane->normal[2]}, half_length = 1e11;
    if (!is_wall(canvas, normal)) return;
    struct point3 up = {{0}}, from, to;
    up.at[canvas->up_axis] = half_length / sqrt(length_squared(normal));
    const struct point3 along = cross(normal, up.at);
    for (int i = 0; i < 3; i++) {
        from.at[i] = plane->position[i] - along.at[i];
        to.at[i] = plane->position[i] + along.at[i];
    }
    draw_line(canvas, from.at, to.at);
}

static void draw_triangle(const struct canvas *canvas, const jostle_mesh *mesh, size_t triangle) {
    double corners[3][3], edges[2][3];
    for (size_t i = 0; i < 3; i++) {
        for (size_t k = 0; k < 3; k++)
            corners[k][i] =
                mesh->position[i] + mesh->vertices[3 * (size_t)mesh->indices[3 * triangle + k] + i];
        for (size_t k = 0; k < 2; k++) edges[k][i] = corners[k + 1][i] - corners[0][i];
    }
    if (!is_wall(canvas, cross(edges[0], edges[1]).at)) return;
    for (int k = 0; k < 3; k++) draw_line(canvas, corners[k], corners[(k + 1) % 3]);
}

static void draw_level(const struct canvas *canvas, const jostle_geometry *level) {
    draw_shapes(canvas, level->obstacles, level->obstacle_count);
    for (uint32_t i = 0; i < level->plane_count; i++) draw_plane(canvas, &level->planes[i]);
    for (uint32_t i = 0; i < level->mesh_count; i++)
        for (size_t triangle = 0; triangle < level->meshes[i].triangle_count; triangle++)
            draw_triangle(canvas, &level->meshes[i], triangle);
}

/* ---- The raster */

static void mark_goal(const struct canvas *canvas, const jostle_goal *goal) {
    const struct point2 at = project(canvas, goal->position);
    if (at.x >= 0.0 && at.x < canvas->raster.width && at.y >= 0.0 && at.y < canvas->raster.height)
        canvas->raster.pixels[(int)at.y * canvas->raster.width + (int)at.x].has_goal = true;
}

bool raster_draw(struct raster *raster, int width, int height, const struct picture_content *content) {
    *raster = (struct raster){width, height, calloc((size_t)width * (size_t)height, sizeof *raster->pixels)};
    if (!raster->pixels) return false;
    const struct canvas canvas = canvas_fit(*raster, &content->view);
    for (uint32_t i = 0; i < content->count; i++) {
        const jostle_agent *agent = &content->agents[i];
        const jostle_result *result = &content->results[i];
        if (!(agent->flags & JOSTLE_AGENT_DISABLED) && !(result->flags & JOSTLE_RESULT_REJECTED))
            splat_agent(&canvas, agent, result);
    }
    draw_shapes(&canvas, content->obstacles, content->obstacle_count);
    for (size_t i = 0; content->level_at && content->level_at(content->levels, i); i++)
        draw_level(&canvas, content->level_at(content->levels, i));
    for (uint32_t i = 0; i < content->goal_count; i++) mark_goal(&canvas, &content->goals[i]);
    return true;
}

struct shade raster_shade(const struct raster *raster, int x, int y) {
    const struct pixel *pixel = &raster->pixels[y * raster->width + x];
    struct shade shade = {
        .has_wall = pixel->has_wall, .has_sensor = pixel->has_sensor, .has_goal = pixel->has_goal};
    for (int team = 0; team < TEAM_COUNT; team++) {
        shade.coverage += pixel->coverage[team];
        if (pixel->coverage[team] > pixel->coverage[shade.team]) shade.team = team;
    }
    if (pixel->load > 0.0f)
        shade.pressure = pixel->load / (pixel->load + HALF_BRIGHTNESS_LOAD * shade.coverage);
    shade.coverage = fminf(shade.coverage, 1.0f);
    return shade;
}

/* ---- Colours */

struct colour {
    float red, green, blue; /* from 0 to 255 */
};

static const struct colour ground_colour = {18, 18, 18}, wall_colour = {175, 175, 135},
                           sensor_colour = {135, 95, 175}, goal_colour = {255, 255, 255};

static const struct {
    struct colour unpressed, pressed;
    char letters[5]; /* for a sparse cell, and then for low, medium and high pressure */
} team_styles[TEAM_COUNT] = {
    {{120, 130, 140}, {255, 255, 255}, ".:+#"},
    {{225, 40, 25}, {255, 245, 55}, ".xX#"},
    {{15, 95, 240}, {70, 255, 255}, ".oO@"},
    {{30, 160, 70}, {225, 255, 170}, ".vV%"},
};

static struct colour lerp(struct colour from, struct colour to, float t) {
    return (struct colour){from.red + t * (to.red - from.red), from.green + t * (to.green - from.green),
                           from.blue + t * (to.blue - from.blue)};
}

static struct colour team_colour(struct shade shade) {
    return lerp(team_styles[shade.team].unpressed, team_styles[shade.team].pressed, shade.pressure);
}

/* Agents pass through a sensor, so they are drawn over it. The square root keeps a lone agent visible,
 * although it covers little of a pixel. */
static struct colour pixel_colour(struct shade shade) {
    if (shade.has_goal) return goal_colour;
    if (shade.has_wall) return wall_colour;
    return lerp(shade.has_sensor ? sensor_colour : ground_colour, team_colour(shade),
                fminf(1.2f * sqrtf(shade.coverage), 1.0f));
}

/* Returns the index of the nearest level of xterm's 6×6×6 colour cube: 0, 95, 135, 175, 215 or 255. */
static int cube_level(float value) {
    if (value < 115.0f) return value < 48.0f ? 0 : 1;
    return (int)((value - 35.0f) / 40.0f);
}

/* Returns an index into the 256-colour palette, or else 0xRRGGBB. */
static int colour_code(enum colour_depth depth, struct colour colour) {
    if (depth != COLOURS_256) return (int)colour.red << 16 | (int)colour.green << 8 | (int)colour.blue;
    const int cube = 36 * cube_level(colour.red) + 6 * cube_level(colour.green) + cube_level(colour.blue);
    if (cube > 0) return 16 + cube;

    /* A colour too dark for the cube uses the grey ramp, which starts at level 8 and rises in steps of 10. */
    return 232 + (int)((colour.red + colour.green + colour.blue) / 30.0f);
}

/* ---- Terminal text */

#define UPPER_HALF_BLOCK "\xE2\x96\x80"

/* These are the SGR parameters that set each colour. */
enum layer { FOREGROUND = 38, BACKGROUND = 48 };

/* Tracks the terminal's current colours to avoid setting them again, since most cells match their neighbour.
 */
struct cell_writer {
    FILE *out;
    enum colour_depth depth;
    int foreground, background; /* as from colour_code, or -1 if unknown */
};

static void set_colour(struct cell_writer *writer, enum layer layer, struct colour colour) {
    const int code = colour_code(writer->depth, colour);
    int *current = layer == FOREGROUND ? &writer->foreground : &writer->background;
    if (writer->depth == COLOURS_NONE || code == *current) return;
    *current = code;
    if (writer->depth == COLOURS_256)
        (void)fprintf(writer->out, "\033[%d;5;%dm", (int)layer, code);
    else
        (void)fprintf(writer->out, "\033[%d;2;%d;%d;%dm", (int)layer, code >> 16, code >> 8 & 255,
                      code & 255);
}

static void write_half_block(struct cell_writer *writer, struct shade upper, struct shade lower) {
    set_colour(writer, BACKGROUND, pixel_colour(lower));
    const bool is_uniform = colour_code(writer->depth, pixel_colour(upper)) == writer->background;
    if (!is_uniform) set_colour(writer, FOREGROUND, pixel_colour(upper));
    (void)fputs(is_uniform ? " " : UPPER_HALF_BLOCK, writer->out);
}

static int agent_letter(struct shade shade) {
    const char *letters = team_styles[shade.team].letters;
    if (shade.coverage < 0.03f) return ' ';
    if (shade.coverage < 0.2f) return letters[0];
    if (shade.pressure < 0.2f) return letters[1];
    return letters[shade.pressure < 0.5f ? 2 : 3];
}

static void write_letter(struct cell_writer *writer, struct shade upper, struct shade lower) {
    const struct shade shade = upper.coverage > lower.coverage ? upper : lower;
    const bool has_wall = upper.has_wall || lower.has_wall;
    const bool has_goal = upper.has_goal || lower.has_goal;
    const bool shows_sensor = (upper.has_sensor || lower.has_sensor) && agent_letter(shade) == ' ';
    const int letter = has_goal ? '*' : has_wall ? '=' : shows_sensor ? '~' : agent_letter(shade);
    const struct colour colour = has_goal       ? goal_colour
                                 : has_wall     ? wall_colour
                                 : shows_sensor ? sensor_colour
                                                : team_colour(shade);
    set_colour(writer, BACKGROUND, ground_colour);
    if (letter != ' ') set_colour(writer, FOREGROUND, colour);
    (void)fputc(letter, writer->out);
}

static void write_row(struct cell_writer *writer, const struct raster *raster, int row, bool uses_blocks) {
    for (int x = 0; x < raster->width; x++)
        (uses_blocks ? write_half_block : write_letter)(writer, raster_shade(raster, x, 2 * row),
                                                        raster_shade(raster, x, 2 * row + 1));
}

/* The line is padded with spaces, because erasing it first would flicker. Screen rows count from 1. */
static void write_text_line(FILE *out, int row, int columns, const char *attributes, const char *text) {
    const struct text_extent extent = escaped_fit(text, columns);
    (void)fprintf(out, "\033[%d;1H\033[%sm%.*s%*s\033[0m", row, attributes, extent.bytes, text,
                  columns - extent.columns, "");
}

static bool write_screen(FILE *out, struct screen_style style, const struct picture_content *content) {
    const struct screen_size size = screen_measure();
    write_text_line(out, 1, size.columns, "1", content->title);
    write_text_line(out, size.rows, size.columns, "0", content->status);
    if (size.rows <= TEXT_ROWS) return true;

    struct raster raster;
    if (!raster_draw(&raster, size.columns, 2 * (size.rows - TEXT_ROWS), content)) return false;
    struct cell_writer writer = {.out = out, .depth = style.colours, .foreground = -1, .background = -1};
    for (int row = 0; row < size.rows - TEXT_ROWS; row++) {
        (void)fprintf(out, "\033[%d;1H", row + 2);
        write_row(&writer, &raster, row, style.unicode && style.colours != COLOURS_NONE);
    }
    (void)fputs("\033[0m", out);
    free(raster.pixels);
    return true;
}

bool picture_show(const struct screen *screen, const struct picture_content *content) {
    /* The text is built in memory and written at once, so that the terminal seldom shows half a picture. */
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out) return false;
    const bool built = write_screen(out, screen->style, content);
    const bool shown =
        fclose(out) == 0 && built && fwrite(text, 1, length, stdout) == length && fflush(stdout) == 0;
    free(text);
    return shown;
}

bool picture_print(FILE *out, struct screen_size size, const struct picture_content *content) {
    struct raster raster;
    if (!raster_draw(&raster, size.columns, 2 * (size.rows - TEXT_ROWS), content)) return false;
    struct cell_writer writer = {.out = out, .depth = COLOURS_NONE};
    (void)fprintf(out, "%s\n", content->title);
    for (int row = 0; row < size.rows - TEXT_ROWS; row++) {
        write_row(&writer, &raster, row, false);
        (void)fputc('\n', out);
    }
    (void)fprintf(out, "%s\n", content->status);
    free(raster.pixels);
    return true;
}
